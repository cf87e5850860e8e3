"""Import the modules named on stdin and describe them, as JSON.

It runs as a script in an interpreter of its own, where no library has patched them.
"""

import importlib
import inspect
import json
import sys
from enum import EnumType
from types import FunctionType

IMMUTABLE = 1 << 8  # the flag of a class written in C, which may have replaced its Python twin
FUNCTIONS = (FunctionType, staticmethod, classmethod)


def survey(names):
    modules = {}
    for name in names:
        try:
            modules[name] = importlib.import_module(name)
        except (ImportError, AttributeError, ValueError):  # it is for another platform
            continue
    return {
        name: {"names": list(vars(module)), "functions": functions(module), "classes": own(module)}
        for name, module in modules.items()
    }


def own(module):
    return {
        name: {
            "names": dir(value),
            "functions": functions(value),
            "order": [*map(id, value.__mro__)],
        }
        for name, value in vars(module).items()
        if isinstance(value, type)
        and (value.__module__, value.__qualname__) == (module.__name__, name)
        and not value.__flags__ & IMMUTABLE
    }


def functions(owner):
    found = {}
    for name, value in list(vars(owner).items()):
        if isinstance(owner, EnumType) and name == "__new__":  # the metaclass replaces it
            continue
        function = inspect.unwrap(value) if isinstance(value, FUNCTIONS) else None
        if isinstance(function, FunctionType) and function.__name__ != "_overload_dummy":
            found[name] = parameters(function)
    return found


def parameters(function):
    """Each one's name, kind, and whether it is required. `inspect.signature` can be overruled."""
    code = function.__code__
    names, star, double = inspect.getargs(code)
    required = code.co_argcount - len(function.__defaults__ or ())
    found = [
        (name, "positional" if index < code.co_posonlyargcount else "either", index < required)
        for index, name in enumerate(names[: code.co_argcount])
    ]
    found += [(star, "*", False)] if star else []
    optional = function.__kwdefaults__ or ()
    found += [(name, "keyword", name not in optional) for name in names[code.co_argcount :]]
    return found + ([(double, "**", False)] if double else [])


if __name__ == "__main__":
    json.dump(survey(sys.stdin.read().split()), sys.stdout)

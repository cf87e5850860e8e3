"""The definitions behind outside names, where a context root or the standard library has them.

A value such as `External("enum.Enum")` stays a name, so a library is recognised in the same way
whether or not its source is in view. Only the question "has it this member?" looks inside.
"""

from __future__ import annotations

import builtins
import re
from enum import Enum

from stages.model.library import BUILTIN_CLASSES, LIBRARY_NAMES, ONLY_IN_STUBS
from stages.model.reasons import Getattr, OutsideBase
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members, names
from stages.semantics.values import (
    Builtin,
    Class,
    External,
    Found,
    Function,
    Instance,
    Module,
    Table,
    Value,
    sole,
)
from stages.world import World, query
from stages.world.roots import STANDARD


class Lacks(Enum):
    SURELY = "its definition is in view, and has no such member"
    PERHAPS = "it cannot be seen, or it may have members that its definition does not show"


def member(world: World, outside: str, name: str) -> members.Place | Lacks:
    """A member of the class with a qualified name: `member(world, "pathlib.Path", "stem")`."""
    ref = class_named(world, outside)
    return member_of(world, ref, name) if ref else Lacks.PERHAPS


def may_be_in_view(world: World, value: Value) -> bool:
    """False if no root can have the class of a value. It opens no stub."""
    package = value.kind.partition(".")[0] if isinstance(value, Builtin) else ""
    is_plain = not package or package in BUILTIN_CLASSES
    return is_plain or world.is_context(package) or bool(world.module(f"{STANDARD}.{package}"))


def member_of_value(world: World, value: Value, name: str) -> members.Place | Lacks:
    """The same, for a builtin value or an instance of an outside class."""
    if isinstance(value, Instance):
        return member_of(world, value.ref, name)
    kind = "dict" if isinstance(value, Table) else getattr(value, "kind", "")
    known = BUILTIN_CLASSES.get(kind, (kind,))
    for outside in known if isinstance(value, Builtin) else known[:1]:
        if (found := member(world, outside, name)) is not Lacks.SURELY:
            return found
    return Lacks.SURELY


def member_of(world: World, ref: Ref, name: str) -> members.Place | Lacks:
    """The same, for a class of a context root."""
    found = members.find(world, ref, name, None, False)
    if isinstance(found, members.Place):
        return Lacks.SURELY if _is_only_in_stub(found) else found
    line, from_stub = classes.lineage(world, ref), is_stub(world, ref)
    if any(world.member(each, name) for each in line.refs):  # another version of Python has it
        return Lacks.PERHAPS
    is_private = name.startswith("_") and not name.endswith("__")
    # A stub leaves out private members, which only a class that is written in C is sure to lack.
    if name in members.OF_INSTANCES or (from_stub and is_private and not is_builtin(ref)):
        return Lacks.PERHAPS
    for cause in members.hidden(world, ref):
        if isinstance(cause, OutsideBase):
            if member(world, cause.name, name) is not Lacks.SURELY:
                return Lacks.PERHAPS
        elif not from_stub or isinstance(cause, Getattr):  # a stub shows what the others would add
            return Lacks.PERHAPS
    hooks = (world.member(each, "__getattribute__") for each in line.refs)
    return Lacks.PERHAPS if not is_builtin(ref) and any(hooks) else Lacks.SURELY


@query()
def class_named(world: World, outside: str) -> Ref | None:
    module, _, last = outside.rpartition(".")
    if not module or outside == "typing.Any":  # as a base, `Any` has every member
        return None
    if module == "typing" and isinstance(getattr(builtins, last.lower(), None), type):
        outside = f"builtins.{last.lower()}"
    value = _defined(world, outside if world.is_context(outside) else f"{STANDARD}.{outside}")
    if isinstance(value, External):  # one stub takes it from another
        return class_named(world, value.name)
    return value.ref if isinstance(value, Class) else None


def outside(world: World, name: str) -> Value:
    """The definition with a qualified name, in a context root or the standard library."""
    return _defined(world, name if world.is_context(name) else f"{STANDARD}.{name}")


def recognised(world: World, value: Class | Function) -> Value:
    """A context root's `torch.nn.Module` as the name that the library's tables know it by."""
    name = _library_names(world, value.ref.module.partition(".")[0]).get(value.ref)
    return External(name) if name else value


def derives_from(world: World, value: Value, base: Value) -> bool:
    """Whether a value's class is, or extends, that of another value, outside ones included."""
    wanted, pending = _class_of(world, base), [_class_of(world, value)]
    for ref in filter(None, pending):  # it grows as it is walked
        line = classes.lineage(world, ref)
        if wanted in line.refs:
            return True
        pending += {class_named(world, name) for name in line.outside}.difference(pending)
    return False


def is_stub(world: World, ref: Ref) -> bool:
    return (world.module(ref.module) or ("",))[0] == "stub"


def is_standard(ref: Ref) -> bool:
    return ref.module.startswith(STANDARD)


def is_builtin(ref: Ref) -> bool:
    return ref.module == f"{STANDARD}.builtins"


def _class_of(world: World, value: Value) -> Ref | None:
    if isinstance(value, Builtin):
        return class_named(world, BUILTIN_CLASSES.get(value.kind, (value.kind,))[0])
    return value.ref if isinstance(value, Instance) else None


def _is_only_in_stub(place: members.Place) -> bool:
    name = str(place.symbol).removeprefix(f"{STANDARD}.")
    return bool(re.fullmatch(ONLY_IN_STUBS, name))


@query({})
def _library_names(world: World, package: str) -> dict[Ref, str]:
    known = sorted({*LIBRARY_NAMES, *world.predicates})
    values = ((name, _defined(world, name)) for name in known if name.startswith(f"{package}."))
    return {value.ref: name for name, value in values if isinstance(value, Class | Function)}


def _defined(world: World, path: str) -> Value:
    value, rest = names.resolve_dotted(world, path)
    for name in rest:
        found = isinstance(value, Module) and names.attribute(world, value.name, name, False)
        value = sole(found.value) if isinstance(found, Found) else None
    return value

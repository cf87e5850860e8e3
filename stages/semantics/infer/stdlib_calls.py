"""Calls of builtins and the standard library whose results matter."""

from __future__ import annotations

import re
from collections.abc import Callable

from msgspec.structs import replace

from stages.model.expr import Call, Expr, Global, Op, Param
from stages.model.library import CONTAINERS, VERSION_PARSERS
from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.infer import classes, containers, evaluate, evident, probes, types
from stages.semantics.values import (
    UNDECIDED,
    Anonymous,
    Built,
    Builtin,
    Class,
    Const,
    External,
    Form,
    Function,
    Instance,
    Items,
    Mode,
    Module,
    Partial,
    Super,
    Table,
    Value,
    either,
    from_truth,
    present,
    sole,
    widen,
)

Handler = Callable[["evaluate.Scope", Call], Value]


def result(scope: evaluate.Scope, name: str, call: Call) -> Value:
    if handler := _HANDLERS.get(name):
        return handler(scope, call)
    if name in probes.CALLS:
        return probes.CALLS[name](scope, call)
    last = name.rpartition(".")[2]
    if name in constants.CONVERSIONS and len(call.args) == 1:
        value = _argument(scope, call)
        if last == "bool":
            return from_truth(scope.truth(call.args[0]))
        if constants.is_probe(value):
            return constants.fold(constants.CONVERSIONS[name], value)
    if name.startswith("builtins.") and last in ("list", "tuple", "set", "frozenset", "sorted"):
        value = _argument(scope, call)
        if isinstance(value, Items) and last != "sorted":
            return Items(CONTAINERS[last], value.items)
        if constants.is_probe(value):
            return constants.fold(tuple, value)
        return Builtin(CONTAINERS.get(last, "list"), (_element(scope, value),))
    if last in VERSION_PARSERS:
        return probes.parsed(scope, call)
    # Third parties that are given a version mostly compare it.
    suspect = scope.running or "vers" in name.lower() or name.startswith(("re.", "builtins."))
    if suspect and last != "isinstance" and takes_probe(scope, call):
        return UNDECIDED
    return None if scope.running else evident.of_call(name)


def takes_probe(scope: evaluate.Scope, call: Call) -> bool:
    return any(constants.is_probe(scope.value(arg)) for arg in call.args)


def is_int(scope: evaluate.Scope, function: Expr) -> bool:
    """Whether it is `int`, or a helper that gives `int(text)` and else the text itself."""
    value = scope.value(function)
    if not isinstance(value, Function) or not scope.world.function(value.ref).parameters:
        return value == External("builtins.int")
    given = Param(value.ref.name, scope.world.function(value.ref).parameters[0].name)
    results = [step.value for step in scope.world.steps(value.ref)]
    return results == [Call(Global("int"), (given,)), given]


def super_object(scope: evaluate.Scope, first: Expr, call: Call) -> Value:
    """`super()` in the function whose first parameter is `first`."""
    world = scope.world
    if len(call.args) == 2:
        after, receiver = scope.value(call.args[0]), scope.value(call.args[1])
    elif isinstance(first, Param) and (
        owner := world.function(Ref(scope.module, first.function)).owner
    ):
        after, receiver = Class(Ref(scope.module, owner)), scope.value(first)
    else:
        return None
    if not isinstance(after, Class):
        return None
    heirs = [  # in a mixin there may be several
        each
        for each in present(receiver)
        if isinstance(each, Instance | Class) and classes.is_subclass(world, each.ref, after.ref)
    ]
    return either(Super(after.ref, each) for each in heirs or [Instance(after.ref)])


def with_metaclass(scope: evaluate.Scope, call: Call) -> Value:
    return Built(tuple(map(scope.value, call.args[1:])), Table({}))


def _argument(scope: evaluate.Scope, call: Call, position: int = 0) -> Value:
    return scope.value(call.args[position]) if position < len(call.args) else None


def _element(scope: evaluate.Scope, value: Value) -> Value:
    return widen(either([containers.element(scope.world, option) for option in present(value)]))


def _partial(scope: evaluate.Scope, call: Call) -> Value:
    spread = any(isinstance(arg, Op) and arg.op == "star" for arg in call.args)
    keywords = tuple(name for name, _ in call.keywords)
    if spread or "" in keywords or not call.args:
        return None
    return Partial(_argument(scope, call), len(call.args) - 1, keywords)


def _as(mode: Mode) -> Handler:
    def handler(scope: evaluate.Scope, call: Call) -> Value:
        function = _argument(scope, call)
        if isinstance(function, Anonymous) and mode == "staticmethod":
            return Partial(function, 0, ())  # which is not bound
        if not isinstance(function, Function):
            return None
        settable = mode == "property" and (len(call.args) > 1 or bool(call.keywords))
        return replace(function, mode="cached property" if settable else mode)

    return handler


def _type(scope: evaluate.Scope, call: Call) -> Value:
    if len(call.args) == 3:
        bases = _argument(scope, call, 1)
        return Built(bases.items, _argument(scope, call, 2)) if isinstance(bases, Items) else None
    value = sole(_argument(scope, call))
    return Class(value.ref, False) if isinstance(value, Instance) else None


def _dict(scope: evaluate.Scope, call: Call) -> Value:
    first = _argument(scope, call)
    if isinstance(first, Builtin) and first.kind == "dict" and not call.keywords:
        return first
    table = containers.updated(Table({}), first) if call.args else Table({})
    for name, expr in call.keywords:
        table = containers.updated(
            table, Table({name: scope.value(expr)}) if name else scope.value(expr)
        )
    return table


def _zip(scope: evaluate.Scope, call: Call) -> Value:
    if any(isinstance(arg, Op) and arg.op == "star" for arg in call.args):
        return None
    items = tuple(_element(scope, scope.value(arg)) for arg in call.args)
    return Builtin("iterator", (Items("tuple", items),))


def _enumerate(scope: evaluate.Scope, call: Call) -> Value:
    pair = Items("tuple", (Builtin("int"), _element(scope, _argument(scope, call))))
    return Builtin("iterator", (pair,))


def _map(scope: evaluate.Scope, call: Call) -> Value:
    source = _argument(scope, call, 1)
    if not constants.is_probe(source):
        return None
    if is_int(scope, call.args[0]):
        return constants.fold(constants.integers, source)
    return UNDECIDED


def _split_by(split: Callable[[str, str], list[str]]) -> Handler:
    """`re.findall` or `re.split`, which take upstream's version apart."""

    def handler(scope: evaluate.Scope, call: Call) -> Value:
        pattern, version = _argument(scope, call), _argument(scope, call, 1)
        if len(call.args) == 2 and not call.keywords and constants.is_probe(version):
            return constants.fold(split, pattern, version)
        return UNDECIDED if takes_probe(scope, call) else None

    return handler


def _type_variable(scope: evaluate.Scope, call: Call) -> Value:
    return Form(types.declared(scope, dict(call.keywords).get("bound")))


def _wraps(scope: evaluate.Scope, call: Call) -> Value:
    return External("functools.update_wrapper")


def _iterator(scope: evaluate.Scope, call: Call) -> Value:
    return Builtin("iterator", (_element(scope, _argument(scope, call)),))


def _extreme(scope: evaluate.Scope, call: Call) -> Value:
    return _element(scope, _argument(scope, call)) if len(call.args) == 1 else None


def _chain(scope: evaluate.Scope, call: Call) -> Value:
    return Builtin("iterator", (either([_element(scope, scope.value(a)) for a in call.args]),))


def _filter(scope: evaluate.Scope, call: Call) -> Value:
    return Builtin("iterator", (_element(scope, _argument(scope, call, 1)),))


def _cast(scope: evaluate.Scope, call: Call) -> Value:
    """A cast to `Any` hides nothing of a module, class or function."""
    value = _argument(scope, call, 1)
    declared = types.declared(scope, call.args[0]) if call.args else None
    return value if declared is None and isinstance(value, Module | Class | Function) else declared


def _copy(scope: evaluate.Scope, call: Call) -> Value:
    value = _argument(scope, call)
    return None if isinstance(value, Const) else value


_HANDLERS: dict[str, Handler] = {
    "builtins.type": _type,
    "builtins.dict": _dict,
    "builtins.zip": _zip,
    "builtins.enumerate": _enumerate,
    "builtins.map": _map,
    "builtins.iter": _iterator,
    "builtins.reversed": _iterator,
    "builtins.next": lambda scope, call: _element(scope, _argument(scope, call)),
    "builtins.max": _extreme,
    "builtins.min": _extreme,
    "builtins.filter": _filter,
    "itertools.chain": _chain,
    "types.MethodType": lambda scope, call: Partial(_argument(scope, call), 1, ()),
    "asyncio.wait_for": _argument,
    "builtins.staticmethod": _as("staticmethod"),
    "builtins.classmethod": _as("classmethod"),
    "builtins.property": _as("property"),
    "builtins.super": lambda scope, call: super_object(scope, None, call),
    "functools.partial": _partial,
    "functools.wraps": _wraps,
    "re.findall": _split_by(re.findall),
    "re.split": _split_by(re.split),
    "typing.cast": _cast,
    "six.with_metaclass": with_metaclass,
    "typing.TypeVar": _type_variable,
    "typing.NewType": lambda scope, call: Form(types.instance_of(scope, _argument(scope, call, 1))),
    "asyncio.run": lambda scope, call: containers.awaited(scope.world, _argument(scope, call)),
    **dict.fromkeys(("copy.copy", "copy.deepcopy", "dataclasses.replace", "weakref.proxy"), _copy),
    "functools.update_wrapper": _copy,
}

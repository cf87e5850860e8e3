"""From annotations to the values that they promise."""

from __future__ import annotations

from stages.model.expr import Expr, Global, Op
from stages.model.library import CONTAINERS, SCALARS, TYPE_WRAPPERS
from stages.semantics.infer import evaluate, generics, members
from stages.semantics.values import (
    CUT,
    NOTHING,
    SELF,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Form,
    Instance,
    Items,
    Value,
    as_item,
    either,
    options,
    widen,
)
from stages.world import World

_STANDARD = ("typing.", "builtins.", "collections.", "contextlib.")
_SUBSCRIPTED_BASES = ("typing.Generic", "typing.Protocol")


def declared(scope: evaluate.Scope, annotation: Expr) -> Value:
    if annotation is None:
        return None
    scope = scope.as_types()
    return instance_of(scope, scope.value(annotation))


def instance_of(scope: evaluate.Scope, kind: Value) -> Value:
    match kind:
        case Class():
            return Instance(kind.ref)
        case Form():
            return kind.instance
        case Const(value=None):
            return NOTHING
        case Const(value=str(name)) if name.isidentifier():
            named = scope.as_types().value(Global(name))
            return None if isinstance(named, Const) else instance_of(scope, named)
        case Either():
            return either([instance_of(scope, option) for option in kind.options])
        case External():
            return _external(kind.name)
    return CUT if kind is CUT else None


def is_generic(world: World, base: Value) -> bool:
    """Whether indexing it makes a type, rather than looking something up."""
    if isinstance(base, Class):
        return not members.is_enum(world, base.ref)
    return not isinstance(base, External) or base.name.startswith(
        (*_STANDARD, "dataclasses.", "asyncio.")
    )


def subscripted(scope: evaluate.Scope, base: Value, index: Expr) -> Value:
    node = scope.node(index)
    parts = node.args if isinstance(node, Op) and node.op == "tuple" else (index,)
    if isinstance(base, Class) and scope.typed:
        given = generics.arguments([declared(scope, part) for part in parts])
        return Form(Instance(base.ref, args=given)) if given else base
    if not isinstance(base, External) or base.name in _SUBSCRIPTED_BASES:
        return base
    name = base.name.rpartition(".")[2]
    if name == "Literal":
        return Form(either([_literal(scope.value(part)) for part in parts]))
    if name in TYPE_WRAPPERS:
        return Form(declared(scope, parts[0]) if parts else None)
    if name == "Callable" and len(parts) == 2:
        taken = scope.node(parts[0])
        listed = isinstance(taken, Op) and taken.op == "list"
        count = Const(len(taken.args)) if listed and isinstance(taken, Op) else None
        return Form(Builtin("callable", (count, declared(scope, parts[1]))))
    args = tuple([as_item(declared(scope, part)) for part in parts])
    if name in ("Optional", "Union"):
        return Form(either([*args, NOTHING] if name == "Optional" else args))
    if name in ("type", "Type") and args:
        return Form(either([_class_of(option) for option in options(args[0])]))
    kind = "awaitable" if name in ("Future", "Task") else CONTAINERS.get(name)
    if kind == "tuple":
        if len(parts) == 2 and scope.value(parts[1]) == Const(...):
            return Form(Builtin("tuple", args[:1]))
        spread = any(_is_spread(scope, part) for part in parts)
        return Form(Builtin("tuple", (None,)) if spread else Items("tuple", args))
    return Form(Builtin(kind, args) if kind else None)


def _external(name: str) -> Value:
    last = name.rpartition(".")[2]
    if not name.startswith(_STANDARD):
        return Builtin(name)
    if last == "Self":
        return SELF
    if last in CONTAINERS:
        return Builtin(CONTAINERS[last])
    return Builtin(last) if last in SCALARS else None


def _literal(value: Value) -> Value:
    return widen(value) if isinstance(value, Const | Instance) else None


def _class_of(instance: Value) -> Value:
    return Class(instance.ref, False) if isinstance(instance, Instance) else None


def _is_spread(scope: evaluate.Scope, part: Expr) -> bool:
    node = scope.node(part)
    if isinstance(node, Op) and node.op == "index":
        return scope.value(node.args[0]) == External("typing.Unpack")
    return isinstance(node, Op) and node.op == "star"

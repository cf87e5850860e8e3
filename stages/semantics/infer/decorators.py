"""What a decorator puts in place of the function or class that it is given."""

from __future__ import annotations

from stages.model.expr import (
    Attr,
    Call,
    Choice,
    Def,
    Expr,
    Global,
    Lambda,
    Op,
    Param,
    children,
    dotted,
)
from stages.model.library import HARMLESS_CALLS
from stages.model.reasons import Decorator, Opaque
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate
from stages.semantics.values import External, Function, sole
from stages.world import World, query

_ANY_MEMBER = frozenset({"", "__bases__", "__getattr__", "__getattribute__", "__class__"})
_ANY_ARGUMENTS = frozenset({"__init__", "__new__"})  # these may set any attribute, too


def wrapper_of(world: World, module: str, decorator: Expr) -> tuple[Ref, Param] | bool:
    """The function that a decorator puts in place of its argument, and that argument.

    True if it gives back its argument, and False if it cannot be followed.
    """
    found = _applied(world, module, decorator)
    if found is None:
        return False
    ref, wrapped, values = found
    others = [value for value in values if value != wrapped]
    if not others:
        return True
    inner = [d for d in (others[0], *children(others[0])) if _is_function(d)]
    return (Ref(ref.module, dotted(inner[0])), wrapped) if inner else False


def is_idle(world: World, ref: Ref, cause: Opaque, name: str) -> bool:
    """Whether a cause is a decorator on a class or its bases that leaves a member alone."""
    return isinstance(cause, Decorator) and not any(
        _may_supply(world, each.module, decorator, name)
        for each in classes.lineage(world, ref).refs
        for decorator in world.class_facts(each).decorators
        if dotted(decorator).rpartition(".")[2] == cause.name
    )


def _may_supply(world: World, module: str, decorator: Expr, name: str) -> bool:
    """False if a decorator gives back its class, and is seen not to give it this member."""
    found = _applied(world, module, decorator)
    if found is None or any(value != found[1] for value in found[2]):
        return True
    names = set_on(world, found[0], found[1])
    return name in names or not names.isdisjoint(_ANY_MEMBER | _ANY_ARGUMENTS)


def _applied(world: World, module: str, decorator: Expr) -> tuple[Ref, Param, list[Expr]] | None:
    """The function that gets the decorated thing, its parameter for it, and what it returns."""
    callee = decorator.func if isinstance(decorator, Call) else decorator
    maker = sole(evaluate.Scope(world, module).value(callee))
    if not isinstance(maker, Function):
        return None
    ref, skip = maker.ref, int(maker.receiver is not None)
    values = _returned(world, ref)
    later = [value for value in values if _waits(world, ref, value, values)]
    now = [value for value in values if value not in later]
    made = {dotted(value) for value in values if _is_function(value)}
    if isinstance(decorator, Call) and not later:
        if len(made) != 1:
            return None
        ref, skip = Ref(ref.module, made.pop()), 0
        now = _returned(world, ref)
    # It hands the thing to a function of its own, as the decorator with arguments would.
    if len(now) == 1 and isinstance(now[0], Call) and _is_function(now[0].func):
        ref, skip = Ref(ref.module, dotted(now[0].func)), 0
        now = _returned(world, ref)
    parameters = world.function(ref).parameters[skip:]
    return (ref, Param(ref.name, parameters[0].name), now) if parameters and now else None


def _returned(world: World, ref: Ref) -> list[Expr]:
    """Each thing that a function may return, with its branches and casts taken apart."""
    found: list[Expr] = []
    pending = list(reversed(world.returns(ref).values))
    while pending:
        match value := pending.pop():
            case Choice():
                pending += (value.otherwise, value.then)
            case Op(op="either"):
                pending += reversed(value.args)
            case Op(op="typed", args=(_, inner)):
                pending.append(inner)
            case Call(args=(_, inner)) if dotted(value).rpartition(".")[2] == "cast":
                pending.append(inner)
            case _ if value not in found:
                found.append(value)
    return found


def _waits(world: World, ref: Ref, value: Expr, values: list[Expr]) -> bool:
    """Whether a decorator returns this when it has only its options, and not yet the function."""
    if len(values) == 1:
        return False
    if isinstance(value, Call):
        is_partial = dotted(value).rpartition(".")[2] == "partial"
        return is_partial and any(_names(arg, ref) or _is_function(arg) for arg in value.args[:1])
    if isinstance(value, Lambda):
        return [each.kind for each in value.parameters] == ["either"]
    if not isinstance(value, Def) or value.is_class:
        return False
    own = world.returns(Ref(ref.module, value.name)).values
    comes_back = bool(own) and all(isinstance(v, Call) and _names(v.func, ref) for v in own)
    return comes_back or any(isinstance(v, Call) and v.func == value for v in values)


def _names(expr: Expr, ref: Ref) -> bool:
    return isinstance(expr, Global | Def | Attr) and expr.name == ref.last


def _is_function(expr: Expr) -> bool:
    return isinstance(expr, Def) and not expr.is_class


@query(_ANY_MEMBER)
def set_on(world: World, ref: Ref, parameter: Param) -> frozenset[str]:
    """The attributes that a function sets on a parameter. An empty name stands for any."""
    uses = world.uses(ref.module, parameter.name)
    scope, found = evaluate.Scope(world, ref.module, rows=uses.nodes), set[str]()

    def is_it(expr: Expr) -> bool:
        while isinstance(node := scope.node(expr), Op) and node.op in ("narrow", "exclude"):
            expr = node.args[0]
        return node == parameter or (
            isinstance(node, Choice | Op) and parameter in map(scope.node, scope.parts(expr))
        )

    for node in uses.nodes:
        if isinstance(node, Op) and node.op == "store":
            target = scope.node(node.args[0])
            if isinstance(target, Attr) and is_it(target.base):
                found.add(target.name)
        elif isinstance(node, Call) and any(map(is_it, children(node)[1:])):
            callee = scope.value(node.func)
            if not (isinstance(callee, External) and callee.name in HARMLESS_CALLS):
                found.add("")
    return frozenset(found)

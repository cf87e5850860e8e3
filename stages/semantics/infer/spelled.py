"""The expression that a name stands for, where its value would lose how it was written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from stages.model.expr import UNBOUND, Attr, Call, Expr, Global, Import, Op, dotted
from stages.model.verdict import Ref
from stages.semantics.infer import evaluate, members, names
from stages.semantics.values import Class, External, Found, Function, Module, Value, sole
from stages.world import World, query


class Spelled(NamedTuple):
    module: str  # whose names it uses
    expr: Expr

    def at(self, expr: Expr) -> Spelled:
        return Spelled(self.module, expr)


@query(Spelled("", None))
def followed(world: World, start: Spelled) -> Spelled:
    """Through globals, imports and class attributes, to what was assigned. None if it is unsure."""
    scope = evaluate.Scope(world, start.module, True)
    leaves = names.reachable(scope, start.expr)[0]
    expr = leaves[0] if len(leaves) == 1 else None
    found: object = None
    match expr:
        case Op(op="typed"):
            return followed(world, start.at(expr.args[1]))
        case Global():
            found = names.bound(world, start.module, expr.name, True)
        case Import():
            found = names.imported(world, start.module, expr, True)
        case Attr() if isinstance(base := sole(scope.value(expr.base)), Module | Class):
            found = members.lookup(world, base, expr.name)
    if isinstance(found, members.Place) and not found.value:
        member = world.member(found.owner, found.symbol.last)
        return followed(world, Spelled(found.owner.module, member.value if member else None))
    if isinstance(found, Found) and not isinstance(found.value, External | Class | Function):
        assigned = _assigned(world, found.symbol)
        if assigned != UNBOUND:
            return followed(world, Spelled(found.symbol.module, assigned))
    return start.at(expr)


def value(world: World, spelled: Spelled) -> Value:
    return evaluate.Scope(world, spelled.module).value(spelled.expr)


def last_name(world: World, spelled: Spelled) -> str:
    """Of a name or a call's callee, as its own package has it, whatever it was imported as."""
    expr = spelled.expr.func if isinstance(spelled.expr, Call) else spelled.expr
    named = sole(value(world, spelled.at(expr)))
    if isinstance(named, Class | Function):
        return named.ref.last
    return (named.name if isinstance(named, External) else dotted(expr)).rpartition(".")[2]


def path(world: World, spelled: Spelled) -> str:
    """The full name by which something is imported, whether or not its source is in view."""
    expr = spelled.expr
    expr = world.binding(spelled.module, expr.name) if isinstance(expr, Global) else expr
    if isinstance(expr, Attr) and isinstance(base := value(world, spelled.at(expr.base)), Module):
        return names.external(f"{base.name}.{expr.name}").name
    if isinstance(expr, Import) and not expr.level:
        return names.external(f"{expr.module}.{expr.name}").name
    return ""


def metadata(world: World, annotation: Spelled) -> Iterator[Spelled]:
    """What `Annotated` attaches to a type, innermost first, also through type aliases."""
    layers: dict[Spelled, tuple[Expr, ...]] = {}
    while (annotation := followed(world, annotation)) not in layers:
        expr = annotation.expr
        if not (isinstance(expr, Op) and expr.op == "index"):
            break
        head, index = expr.args
        parts = index.args if isinstance(index, Op) and index.op == "tuple" else ()
        if parts and last_name(world, annotation.at(head)) == "Annotated":
            layers[annotation], annotation = parts[1:], annotation.at(parts[0])
        else:  # it may be a generic alias
            layers[annotation], annotation = (), annotation.at(head)
    for layer, parts in reversed(layers.items()):
        yield from (followed(world, layer.at(part)) for part in parts)


def _assigned(world: World, symbol: Ref) -> Expr:
    is_global = symbol.name and world.module(symbol.module)
    return world.binding(symbol.module, symbol.name) if is_global else UNBOUND

"""The conditions around a site that could not be evaluated, and what they are made from."""

from collections.abc import Iterator
from typing import get_args

from stages.model.expr import Attr, Call, Choice, Expr, Global, Import, Lit, Op, children
from stages.model.facts import UNGUARDED, When
from stages.model.manifest import Comparison
from stages.model.verdict import Ref
from stages.semantics import presence_tests
from stages.semantics.infer import evaluate, members, names
from stages.semantics.unit import Unit
from stages.semantics.values import MAYBE, NO, YES, External
from stages.world import Joined, OverBudget

Part = tuple[str, Expr]  # a tree of the module that is named or, with no name, a row of the unit

MAX_PARTS = 2000  # of one condition
_COMBINERS = {"and", "or", "not", "is", "is not", "narrow", "exclude", *get_args(Comparison)}
_KIND_TESTS = {
    External("builtins.callable"),
    *(
        External(f"inspect.is{kind}")
        for kind in ("method", "function", "routine", "datadescriptor")
    ),
}
_KINDS = (
    *(External(name) for name in ("builtins.property", "functools.cached_property")),
    *(External(name) for name in ("typing.Callable", "collections.abc.Callable")),
    *(External(name) for name in ("types.MethodType", "types.FunctionType")),
)


def open_tests(unit: Unit, site: int) -> Iterator[Expr]:
    """The tests around a site that are decided at run time, innermost first."""
    row = unit.uses.sites[site].guard
    while row != UNGUARDED:
        guard = unit.uses.guards[row]
        if isinstance(guard, When) and unit.gates.truth(guard.test) is MAYBE:
            yield guard.test
        row = guard.parent


def parts(unit: Unit, test: Expr) -> list[Part]:
    """A test, what it combines, and what downstream's flags in it stand for."""
    found, seen = [("", test)], {("", test)}
    for module, expr in found:  # it grows as it is walked
        scope = scope_of(unit, module)
        node = scope.node(expr)
        if isinstance(node, Choice) or (isinstance(node, Op) and node.op in _COMBINERS):
            inner = [(module, part) for part in live_children(scope, node)]
        elif isinstance(node, Call) and isinstance(scope.value(node.func), External):
            inner = [(module, part) for part in node.args[:1]]
        else:
            inner = bindings(scope, node)
        found += [part for part in dict.fromkeys(inner) if part not in seen]
        seen.update(inner)
        if len(found) > MAX_PARTS:
            raise OverBudget
    return found


def scope_of(unit: Unit, module: str) -> evaluate.Scope:
    return evaluate.Scope(unit.world, module) if module else unit.scope


def live_children(scope: evaluate.Scope, node: Expr) -> tuple[Expr, ...]:
    """Its children or, of a choice that is decided, only the branch that is taken."""
    if isinstance(node, Choice) and (answer := scope.truth(node.test)) in (YES, NO):
        return (node.then if answer is YES else node.otherwise,)
    return children(node)


def bindings(scope: evaluate.Scope, node: Expr) -> list[Part]:
    """What a name of downstream's is bound to."""
    if not isinstance(node, Global | Import) or not node.name:
        return []
    world, module = scope.world, scope.module
    home = names.absolute(world, module, node) if isinstance(node, Import) else module
    return [(home, world.binding(home, node.name))] if world.is_downstream(home) else []


def asks_kind(scope: evaluate.Scope, call: Call) -> bool:
    """Whether a call tells a method from a value, as `callable(x)` does."""
    callee = scope.value(call.func)
    if callee == External("builtins.isinstance") and len(call.args) == 2:
        return scope.value(call.args[1]) in _KINDS
    return isinstance(callee, External) and callee in _KIND_TESTS and bool(call.args)


def is_under_kind_test(unit: Unit, site: int, name: str) -> bool:
    """Whether a site runs under a test such as `if callable(x.name)`."""
    for module, expr in (part for test in open_tests(unit, site) for part in parts(unit, test)):
        scope = scope_of(unit, module)
        if isinstance(call := scope.node(expr), Call) and asks_kind(scope, call):
            for node in map(scope.node, presence_tests.forms(scope, call.args[0])):
                by_getattr = isinstance(node, Call) and node.args[1:2] == (Lit("str", name),)
                if by_getattr or (isinstance(node, Attr) and node.name == name):
                    return True
    return False


def replaces(side: Joined, function: Ref, name: str) -> bool:
    """Whether a function of downstream's overrides or patches one with that name."""
    world = side.world
    base = members.overridden(world, function) if world.function(function).owner else None
    replaced = side.host(function) or (base.symbol if base else None)
    return replaced is not None and replaced.last == name

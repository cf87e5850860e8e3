"""Conditions that could not be evaluated, and that ask about the very thing that changed."""

from collections.abc import Iterator
from itertools import islice

from stages.model.difference import Difference
from stages.model.expr import NONE, Attr, Call, Choice, Expr, Global, Import, Lit, Op, children
from stages.model.facts import UNGUARDED, When
from stages.rules import enums, presence
from stages.semantics import presence_tests
from stages.semantics.infer import containers, evaluate, names, probes
from stages.semantics.unit import Unit
from stages.semantics.values import (
    MAYBE,
    NO,
    UNSURE,
    YES,
    Builtin,
    External,
    Function,
    Instance,
    Items,
    Table,
    Truth,
    options,
    sole,
)

Part = tuple[str, Expr]  # a row of the unit, or a tree of the module that is named

_MAX_PARTS = 300
_COMBINERS = (
    "and",
    "or",
    "not",
    "is",
    "is not",
    "==",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "narrow",
    "exclude",
)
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
    row = unit.uses.sites[site].guard
    while row != UNGUARDED:
        guard = unit.uses.guards[row]
        if isinstance(guard, When) and unit.gates.truth(guard.test) is MAYBE:
            yield guard.test
        row = guard.parent


def is_provided_for(before: Unit, after: Unit, found: Difference) -> bool:
    """Whether downstream plainly has the change in hand."""
    rule = found.failure.rule
    if rule in ("call-not-callable", "member-became-method"):
        return _asks_kind_of(after, found.site, found.failure.symbol.last)
    if rule == "member-removed" and _is_filled_in(before, after, found.site):
        return True
    is_live = not before.gates.at(before.uses.sites[found.site].guard).dead
    tests = open_tests(after, found.site) if is_live else ()
    return any(_ends_fall_back(before, after, test) for test in tests)


def answers_differ(before: Unit, after: Unit, found: Difference, test: Expr) -> bool:
    """Whether a test searches for what only one world has, or inspects a builtin that changed."""
    site = after.uses.nodes[after.uses.sites[found.site].node]
    subject = site.base if isinstance(site, Attr) else None
    is_builtin = isinstance(sole(after.scope.value(subject)), Builtin | Items | Table)
    subjects = presence_tests.forms(after.scope, subject) if is_builtin else set()
    for module, expr in _parts(after, test):
        old, new = _scope(before, module), _scope(after, module)
        hits = presence_tests.hits(new, expr, True) | presence_tests.hits(new, expr, False)
        if any({_has(scope, *hit) for scope in (old, new)} == {YES, NO} for hit in hits):
            return True
        call = new.node(expr)
        if is_builtin and isinstance(call, Call) and call.args and _inspects(new, call):
            is_same = not subjects.isdisjoint(presence_tests.forms(new, call.args[0]))
            if is_same or old.value(call.args[0]) != new.value(call.args[0]):
                return True
    return False


def asks_kind(scope: evaluate.Scope, call: Call) -> bool:
    """Whether a call tells a method from a value."""
    callee = scope.value(call.func)
    if callee == External("builtins.isinstance") and len(call.args) == 2:
        return scope.value(call.args[1]) in _KINDS
    return isinstance(callee, External) and callee in _KIND_TESTS and bool(call.args)


def live_children(scope: evaluate.Scope, node: Expr) -> tuple[Expr, ...]:
    """Of a choice that is decided, only the branch that is taken."""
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


def _asks_kind_of(unit: Unit, site: int, name: str) -> bool:
    for module, expr in (part for test in open_tests(unit, site) for part in _parts(unit, test)):
        scope = _scope(unit, module)
        if isinstance(call := scope.node(expr), Call) and asks_kind(scope, call):
            for node in map(scope.node, presence_tests.forms(scope, call.args[0])):
                by_getattr = isinstance(node, Call) and node.args[1:2] == (Lit("str", name),)
                if by_getattr or (isinstance(node, Attr) and node.name == name):
                    return True
    return False


def _is_filled_in(before: Unit, after: Unit, row: int) -> bool:
    """Its function has set the attribute, under a guard that lets it only at new."""
    site = after.uses.sites[row]
    return any(
        (each.kind, each.scope) == ("store", site.scope)
        and children(after.uses.nodes[each.node])[0] == site.node
        and before.gates.at(each.guard).dead
        and not after.gates.at(each.guard).dead
        for each in after.uses.sites[:row]
    )


def _ends_fall_back(before: Unit, after: Unit, test: Expr) -> bool:
    """`getattr(x, "new", None) is None` held at old, and at new there is a value."""
    node = after.scope.node(test)
    if isinstance(node, Choice):  # what is left after an early return
        node = after.scope.node(node.test)
    if not isinstance(node, Op) or node.op not in ("is", "is not") or node.args[1] != NONE:
        return False
    is_set = all(
        type(o) in (Instance, Builtin, Items) for o in options(after.scope.value(node.args[0]))
    )
    return is_set and probes.is_default(before.scope, *node.args) is YES


def _parts(unit: Unit, test: Expr) -> list[Part]:
    """A test, what it combines, and what downstream's flags in it stand for."""
    found = [("", test)]
    for module, expr in islice(found, _MAX_PARTS):
        scope = _scope(unit, module)
        node = scope.node(expr)
        if isinstance(node, Choice) or (isinstance(node, Op) and node.op in _COMBINERS):
            found += [(module, part) for part in live_children(scope, node)]
        elif isinstance(node, Call) and isinstance(scope.value(node.func), External):
            found += [(module, part) for part in node.args[:1]]
        else:
            found += bindings(scope, node)
    return found


def _scope(unit: Unit, module: str) -> evaluate.Scope:
    return evaluate.Scope(unit.world, module) if module else unit.scope


def _inspects(scope: evaluate.Scope, call: Call) -> bool:
    callee = scope.value(call.func)
    if isinstance(callee, Function):
        return scope.world.is_downstream(callee.ref.module) and len(call.args) == 1
    return callee in (External("builtins.isinstance"), External("builtins.type"))


def _has(scope: evaluate.Scope, searched: Expr, name: str) -> Truth:
    world = scope.world
    for form in presence_tests.forms(scope, searched):
        if (listed := enums.lists(world, scope.value(form), name)) is not None:
            return YES if listed else NO
    value = containers.structure(world, sole(scope.value(searched)))
    if isinstance(value, Table) and name in value.items:
        return YES
    if isinstance(value, Table | Builtin | Items):
        has = presence.builtin_class(value, name) is not None
        return YES if has else MAYBE if isinstance(value, Table) and value.open else NO
    answer = probes.has_attribute(world, value, name) if name.isidentifier() else MAYBE
    return NO if answer is UNSURE else answer

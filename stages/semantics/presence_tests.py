"""Tests that search an object for an attribute or a key, and which object that is."""

from __future__ import annotations

from stages.model.expr import COMPREHENSIONS, NEVER, Attr, Call, Choice, Expr, Lit, Op, children
from stages.semantics.infer import classes, evaluate
from stages.semantics.values import Class, Const, External, Instance, Items, options, present
from stages.world import OverBudget

# What was searched, and the attribute's name or the key's `repr`. `None` stands for any object.
Hit = tuple[Expr, str]

MAX_TEST_PARTS = 2000
MAX_FORMS = 2000
_PROBES = ("hasattr", "getattr")
_LISTINGS = frozenset(
    {"keys", "copy", "__class__", "__dict__", "__members__"}
    | {"_member_names_", "_member_map_", "_value2member_map_"}
)
_CONVERTERS = ("list", "tuple", "set", "frozenset", "sorted", "dict", "type", "dir", "vars", "cast")
_VIEWS = ("narrow", "exclude", "assigned", "with", "without", "updated", "mutated")


def hits(scope: evaluate.Scope, test: Expr, holds: bool) -> frozenset[Hit]:
    """What must have been found, given that a test holds or does not."""
    found, seen, pending = set[Hit](), set[tuple[Expr, bool]](), [(test, holds)]
    while pending:
        if (part := pending.pop()) not in seen:
            seen.add(part)
            node = scope.node(part[0])
            direct = _direct(scope, node, part[1])
            found |= direct
            pending += () if direct else _implied(scope, node, part[1])
        if len(seen) > MAX_TEST_PARTS:
            raise OverBudget
    return frozenset(found)


def may_be_same(scope: evaluate.Scope, searched: Expr, used: Expr) -> bool:
    """Whether what a test found on one object tells anything about another."""
    if searched is None or used is None:
        return True
    first, second = forms(scope, searched), forms(scope, used)
    if not first.isdisjoint(second):
        return True
    ours, theirs = (
        {v.ref for e in each for v in present(scope.value(e)) if isinstance(v, Instance | Class)}
        for each in (first, second)
    )
    return any(
        classes.is_subclass(scope.world, a, b) or classes.is_subclass(scope.world, b, a)
        for a in ours
        for b in theirs
    )


def forms(scope: evaluate.Scope, expr: Expr) -> set[Expr]:
    """An expression, and all that it is a copy, a view or a listing of."""
    found, pending = set[Expr](), [expr]
    while pending:
        if len(found) > MAX_FORMS:
            raise OverBudget
        if (each := pending.pop()) is not None and not isinstance(each, Lit) and each not in found:
            found.add(each)
            pending += _sources(scope, scope.node(each))
    return found


def _sources(scope: evaluate.Scope, node: Expr) -> tuple[Expr, ...]:
    match node:
        case Attr() if node.name in _LISTINGS:
            return (node.base,)
        case Call() if _called(scope, node) in _CONVERTERS:
            return node.args[-1:]
        case Call() if isinstance(method := scope.node(node.func), Attr):
            return (method.base,) if method.name in _LISTINGS else ()
        case Choice():
            return node.then, node.otherwise
        case Op(op="or"):
            return node.args
        case Op(op="typed" | "list of" | "iterator of"):
            return node.args[1:]
        case Op() if node.op in _VIEWS:
            return node.args[:1]
    return ()


def _direct(scope: evaluate.Scope, node: Expr, holds: bool) -> frozenset[Hit]:
    if isinstance(node, Op) and node.op == ("in" if holds else "not in"):
        return _keys(scope, node.args[1], node.args[0])
    if isinstance(node, Op) and holds and node.op in ("<=", ">="):
        wanted, searched = node.args if node.op == "<=" else node.args[::-1]
        is_set = isinstance(scope.value(wanted), Items)
        return _keys(scope, searched, wanted) if is_set else frozenset()
    if not isinstance(node, Call) or not node.args or not holds:
        return frozenset()
    name, method, first = _called(scope, node), scope.node(node.func), scope.node(node.args[0])
    if name in _PROBES and len(node.args) > 1 and isinstance(node.args[1], Lit):
        return frozenset({(node.args[0], node.args[1].text)})
    if isinstance(method, Attr) and method.name == "get":
        defaults = map(scope.value, node.args[1:])
        is_false = all(isinstance(default, Const) and not default.value for default in defaults)
        return _keys(scope, method.base, node.args[0]) if is_false else frozenset()
    if name == "any" and isinstance(first, Op) and first.op in COMPREHENSIONS:
        test = scope.node(first.args[0])  # as in `any(m.value == "fast" for m in Mode)`
        sides = children(test) if isinstance(test, Op) and test.op == "==" else ()
        return frozenset().union(*(_keys(scope, first.args[1], side) for side in sides))
    return frozenset()


def _keys(scope: evaluate.Scope, searched: Expr, wanted: Expr) -> frozenset[Hit]:
    """A key counts as a name too, for enums and for objects that list their attributes."""
    value = scope.value(wanted)
    given = value.items if isinstance(value, Items) else options(value)
    keys = [each.value for each in given if isinstance(each, Const)]
    return frozenset((searched, spell(key)) for key in keys for spell in (repr, str))


def _called(scope: evaluate.Scope, call: Call) -> str:
    """The name of a builtin, or of a function of `typing`."""
    callee = scope.value(call.func)
    module, _, name = callee.name.rpartition(".") if isinstance(callee, External) else ("", "", "")
    return name if module in ("builtins", "typing") else ""


def _implied(scope: evaluate.Scope, node: Expr, holds: bool) -> list[tuple[Expr, bool]]:
    """The parts of a test that must hold or not, given that the whole does or does not."""
    inner = list[tuple[Expr, bool]]()
    if isinstance(node, Call) and len(node.args) == 1:
        name, given = _called(scope, node), scope.node(node.args[0])
        if name in ("callable", "bool"):
            inner = [(node.args[0], holds)]
        elif name == ("all" if holds else "any") and isinstance(given, Op):
            inner = [(given.args[0], holds)] if given.op in COMPREHENSIONS else []
    elif isinstance(node, Choice) and holds and NEVER in (node.then, node.otherwise):
        inner = [(node.test, node.otherwise == NEVER)]
    elif isinstance(node, Op) and node.op in ("not", "is"):
        inner = [(node.args[0], not holds)]
    elif isinstance(node, Op) and node.op in ("is not", "and" if holds else "or"):
        inner = [(arg, holds) for arg in node.args]
    return inner

"""Conditions that could not be evaluated, and yet plainly depend on what upstream is.

A guard that is not understood counts as none. These checks run only on what would otherwise be a
break, so they can afford to look at all that a condition is made from.
"""

import re

from stages.compare import questions
from stages.compare.delta import JOINED
from stages.model.difference import Difference
from stages.model.expr import Attr, Call, Choice, Def, Expr, Global, Import, Op, Param, children
from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.guards import UNDECIDED_GUARD, Gate, is_shared
from stages.semantics.infer import evaluate, members
from stages.semantics.unit import Unit
from stages.semantics.values import NO, YES, Const, Function, sole, text
from stages.world import World

MAX_STEPS = 300
_VERSION = re.compile(r"[<>=!~]=?\s*v?\d|\d+\.\d+")


def doubt(before: Unit, unit: Unit, found: Difference) -> str:
    site = unit.uses.sites[found.site]
    ran = not before.gates.at(site.guard).dead
    for test in questions.open_tests(unit, found.site):
        if _looks_at_version(unit.scope, test):
            return UNDECIDED_GUARD
        if ran and questions.answers_differ(before, unit, found, test):
            return UNDECIDED_GUARD
        if _tests_parameter(unit.scope, test, site.scope, found):
            return f"it runs under a test of `{found.failure.detail}`, which may be meant for old"
    node = unit.uses.nodes[site.node]
    name = (node.name if isinstance(node, Def) else site.scope).partition(".")[0]
    if name and (_is_passed_over(unit, name) or _has_only_dead_calls(unit, name)):
        return f"downstream uses `{name}` only where a guard rules that out"
    return ""


def replaces(world: World, function: Ref, name: str) -> bool:
    """Whether a function of downstream's overrides or patches one with that name."""
    base = members.overridden(world, function) if world.function(function).owner else None
    replaced = JOINED[world].host(function) or (base.symbol if base else None)
    return replaced is not None and replaced.last == name


def _looks_at_version(start: evaluate.Scope, test: Expr) -> bool:
    """Whether upstream's version goes into it somewhere without giving an answer."""
    pending, seen = [(start, test)], set[tuple[str, Expr]]()
    names_upstream = names_version = False
    while pending and len(seen) < MAX_STEPS:
        scope, expr = pending.pop()
        if (scope.module, expr) in seen:
            continue
        seen.add((scope.module, expr))
        node, value = scope.node(expr), scope.value(expr)
        if isinstance(value, Const) and value.probe and isinstance(value.value, bool | None):
            continue  # this part was answered
        if isinstance(node, Op) and node.op in ("succeeds", "narrow", "exclude", "assigned"):
            continue
        # As in `RequirementCache("up>=2")` and `compare_version("up", ge, "2.0")`.
        given = _texts_after_upstream(scope, node)
        if constants.is_probe(value) or (given is not None and _VERSION.search(given)):
            return True
        # As in `found, up_version = look_up("up")`.
        names_upstream |= given == ""
        names_version |= isinstance(node, Global | Import) and "version" in str(node.name).lower()
        is_flag = isinstance(node, Op) and node.op == "either"  # a function sets it
        if is_flag and any(scope.truth(part) in (YES, NO) for part in children(node)):
            return True
        pending += [(scope, child) for child in questions.live_children(scope, node)]
        pending += _definitions(scope, node)
    return names_upstream and names_version


def _definitions(scope: evaluate.Scope, node: Expr) -> list[tuple[evaluate.Scope, Expr]]:
    """What a name of downstream's is bound to, or what a function of downstream's returns."""
    world = scope.world
    if isinstance(node, Call) and isinstance(callee := sole(scope.value(node.func)), Function):
        module = callee.ref.module
        is_probe = world.is_downstream(module) and world.returns(callee.ref).probes
        found = [(module, expr) for expr in world.returns(callee.ref).values] if is_probe else []
    else:
        found = questions.bindings(scope, node)
    return [(evaluate.Scope(world, module), expr) for module, expr in found]


def _texts_after_upstream(scope: evaluate.Scope, node: Expr) -> str | None:
    """Of a call whose literal texts start with upstream's name, the rest of them."""
    if not isinstance(node, Call):
        return None
    given = " ".join(filter(None, (text(scope.value(part)) for part in children(node)[1:])))
    manifest = scope.world.roots.snapshots("upstream")[0].manifest
    known = {each.replace("-", "_").lower() for each in (manifest.name, *manifest.packages)}
    word = re.search(r"\w+", given.replace("-", "_").lower())
    return given[word.end() :] if word and word[0] in known else None


def _tests_parameter(scope: evaluate.Scope, test: Expr, function: str, found: Difference) -> bool:
    """An override that serves two releases tests for the parameter that only one of them passes."""
    rule, called = found.failure.rule, found.failure.symbol.last
    # Upstream no longer passes a parameter that it dropped, but anyone may to a constructor.
    is_dropped = rule == "call-unexpected-keyword" and called != "__init__"
    if rule != "call-missing-argument" and not (
        is_dropped and replaces(scope.world, Ref(scope.module, function), called)
    ):
        return False
    level = [test]
    for _ in range(4):
        if any(scope.node(each) == Param(function, found.failure.detail) for each in level):
            return True
        level = [child for each in level for child in children(scope.node(each))]
    return False


def _is_passed_over(unit: Unit, name: str) -> bool:
    """`Impl = Old if probe else New`, where nothing else names `Old`."""
    for user in unit.users.get(name, ()):
        taken = questions.live_children(unit.scope, user) if isinstance(user, Choice) else None
        if taken is None or any(_is(unit.scope.node(part), name) for part in taken):
            return False
    return name in unit.users and not is_shared(unit.world, Ref(unit.module, name))


def _has_only_dead_calls(unit: Unit, name: str) -> bool:
    """Of a module's function that other modules call."""
    world, gates = unit.world, list[Gate]()
    target, entries = Ref(unit.module, name), world.roots.modules("downstream")
    if not world.function(target).parameters and not world.returns(target).values:
        return False
    if world.function(target).decorators or not is_shared(world, target):
        return False
    for module in sorted(entries):
        if entries[module].kind == "source" and name.encode() in world.source(module):
            other = Unit(JOINED[world], module)
            rows = {row for row, node in enumerate(other.uses.nodes) if _is(node, name)}
            for node in other.uses.nodes:
                handed_on = children(node)[1:] if isinstance(node, Call) else children(node)
                if not rows.isdisjoint(handed_on):
                    return False
            calls = (s for s in other.uses.sites if s.kind == "call")
            guards = [s.guard for s in calls if children(other.uses.nodes[s.node])[0] in rows]
            gates += map(other.gates.at, guards)
    return bool(gates) and all(gate.dead for gate in gates)


def _is(node: Expr, name: str) -> bool:
    return isinstance(node, Def | Global | Import | Attr) and node.name == name

"""Conditions that could not be evaluated, and yet plainly depend on what upstream is.

A guard that is not understood counts as none. These checks run only on a finding, so they can
afford to look at all that a condition is made from.
"""

import re

from stages.evidence import conditions
from stages.evidence.budget import within_budget
from stages.model.difference import Difference, Ruling
from stages.model.expr import NONE, Attr, Call, Choice, Def, Expr, Global, Import, Op, children
from stages.model.reasons import Doubt, Reason
from stages.model.verdict import Ref
from stages.rules.family import Pair
from stages.semantics import constants, enum_members, presence_tests
from stages.semantics.guards import Gate, is_shared
from stages.semantics.infer import containers, definitions, evaluate, members, probes
from stages.semantics.unit import Unit
from stages.semantics.values import (
    MAYBE,
    NO,
    UNSURE,
    YES,
    Builtin,
    Const,
    External,
    Function,
    Instance,
    Items,
    Table,
    Truth,
    options,
    sole,
    text,
)
from stages.world import OverBudget

# These read string literals that a test is given, such as `"up>=2"`.
_REQUIREMENT = re.compile(r"[\w-]+")
_VERSION = re.compile(r"(\[.*\])?\s*([<>=!~]=?\s*v?\d|v?\d+\.\d)")


class Why(Reason):
    FALL_BACK_ENDED = "it is a fall-back for a name that new has, so new does not reach it"
    ONLY_DEAD_USES = "downstream uses `{}` only where a guard rules that out"


def confirm(pair: Pair, found: Difference) -> Ruling:
    """An introduced finding, unless a condition around it shows that downstream may be ready."""
    unit, site = pair.after, pair.site
    tests = list(conditions.open_tests(unit, found.site))
    ran = not pair.before.gates.at(site.guard).dead
    if ran and any(_ends_fall_back(pair, test) for test in tests):
        return found.dropped(Why.FALL_BACK_ENDED())
    if found.severity != "break":
        return found
    if any(_looks_at_version(unit.scope, t) or (ran and _answers_differ(pair, t)) for t in tests):
        return found.doubted(Doubt.UNDECIDED_GUARD())
    name = (pair.node.name if isinstance(pair.node, Def) else site.scope).partition(".")[0]
    if name and (_is_passed_over(unit, name) or _has_only_dead_calls(unit, name)):
        return found.doubted(Why.ONLY_DEAD_USES(name))
    return found


def _ends_fall_back(pair: Pair, test: Expr) -> bool:
    """Whether `getattr(x, "new", None) is None` held at old, and at new there is a value."""
    scope = pair.after.scope
    node = scope.node(test)
    if isinstance(node, Choice):  # what is left after an early return
        node = scope.node(node.test)
    if not isinstance(node, Op) or node.op not in ("is", "is not") or node.args[1] != NONE:
        return False
    is_set = all(type(o) in (Instance, Builtin, Items) for o in options(scope.value(node.args[0])))
    return is_set and probes.is_default(pair.before.scope, *node.args) is YES


def _looks_at_version(start: evaluate.Scope, test: Expr) -> bool:
    """Whether upstream's version goes into a test somewhere without giving an answer."""
    pending, seen = [(start, test)], set[tuple[str, Expr]]()
    names_upstream = names_version = False
    while pending:
        scope, expr = pending.pop()
        if (scope.module, expr) in seen:
            continue
        seen.add((scope.module, expr))
        if len(seen) > conditions.MAX_PARTS:
            raise OverBudget
        node, value = scope.node(expr), scope.value(expr)
        if isinstance(value, Const) and value.probe and isinstance(value.value, bool | None):
            continue  # this part was answered
        if isinstance(node, Op) and node.op in ("succeeds", "narrow", "exclude", "assigned"):
            continue
        # As in `RequirementCache("up>=2")` and `compare_version("up", ge, "2.0")`.
        given = _texts_after_upstream(scope, node)
        if constants.is_probe(value) or any(map(_VERSION.match, given or ())):
            return True
        # As in `found, up_version = look_up("up")`.
        names_upstream |= given == [""]
        names_version |= isinstance(node, Global | Import) and "version" in str(node.name).lower()
        is_flag = isinstance(node, Op) and node.op == "either"  # a function sets it
        if is_flag and any(scope.truth(part) in (YES, NO) for part in children(node)):
            return True
        pending += [(scope, child) for child in conditions.live_children(scope, node)]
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
        found = conditions.bindings(scope, node)
    return [(evaluate.Scope(world, module), expr) for module, expr in found]


def _texts_after_upstream(scope: evaluate.Scope, node: Expr) -> list[str] | None:
    """If a call's literal texts start with upstream's name, the rest of them."""
    if not isinstance(node, Call):
        return None
    given = list(filter(None, (text(scope.value(part)) for part in children(node)[1:])))
    word = _REQUIREMENT.match(given[0]) if given else None
    return (
        [given[0][word.end() :], *given[1:]]
        if word and scope.world.roots.upstream_named(word[0])
        else None
    )


def _answers_differ(pair: Pair, test: Expr) -> bool:
    """Whether a test searches for what only one world has, or inspects a builtin that changed."""
    after = pair.after
    subject = pair.node.base if isinstance(pair.node, Attr) else None
    is_builtin = isinstance(sole(after.scope.value(subject)), Builtin | Items | Table)
    subjects = presence_tests.forms(after.scope, subject) if is_builtin else set()
    for module, expr in conditions.parts(after, test):
        old, new = (conditions.scope_of(unit, module) for unit in (pair.before, after))
        hits = presence_tests.hits(new, expr, True) | presence_tests.hits(new, expr, False)
        if any({_has(scope, *hit) for scope in (old, new)} == {YES, NO} for hit in hits):
            return True
        call = new.node(expr)
        if is_builtin and isinstance(call, Call) and call.args and _inspects(new, call):
            is_same = not subjects.isdisjoint(presence_tests.forms(new, call.args[0]))
            if is_same or old.value(call.args[0]) != new.value(call.args[0]):
                return True
    return False


def _inspects(scope: evaluate.Scope, call: Call) -> bool:
    callee = scope.value(call.func)
    if isinstance(callee, Function):
        return scope.world.is_downstream(callee.ref.module) and len(call.args) == 1
    return callee in (External("builtins.isinstance"), External("builtins.type"))


def _has(scope: evaluate.Scope, searched: Expr, name: str) -> Truth:
    """Whether a value has an attribute, a key or an enum member by that name."""
    world = scope.world
    for form in presence_tests.forms(scope, searched):
        if (listed := enum_members.lists(world, scope.value(form), name)) is not None:
            return YES if listed else NO
    value = containers.structure(world, sole(scope.value(searched)))
    if isinstance(value, Table) and name in value.items:
        return YES
    if isinstance(value, Table | Builtin | Items):
        has = isinstance(definitions.member_of_value(world, value, name), members.Place)
        return YES if has else MAYBE if isinstance(value, Table) and value.open else NO
    answer = probes.has_attribute(world, value, name) if name.isidentifier() else MAYBE
    return NO if answer is UNSURE else answer


def _is_passed_over(unit: Unit, name: str) -> bool:
    """Whether all that names it is a branch not taken: `Impl = Old if probe else New`."""
    for user in unit.users.get(name, ()):
        taken = conditions.live_children(unit.scope, user) if isinstance(user, Choice) else None
        if taken is None or any(_is(unit.scope.node(part), name) for part in taken):
            return False
    return name in unit.users and not is_shared(unit.world, Ref(unit.module, name))


def _has_only_dead_calls(unit: Unit, name: str) -> bool:
    """Whether a function that other modules use is only ever called where a guard excludes that."""
    world, target, gates = unit.world, Ref(unit.module, name), list[Gate]()
    if not world.is_function(target) or world.function(target).decorators:
        return False
    if not is_shared(world, target):
        return False
    for module in within_budget(world.spelling("downstream", name)):
        other = Unit(unit.joined, module)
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

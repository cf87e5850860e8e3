"""Does a value whose type changed still support its operators, and what else is done with it?

Types are only declared or evident here, so a failure counts only where old is seen to have worked.
"""

from stages.evidence import conditions
from stages.model.difference import Difference, Ruling
from stages.model.expr import Call, Expr, Lit, Op, children
from stages.model.library import CONSUMERS, OPERATOR_METHODS
from stages.model.reasons import Reason
from stages.model.verdict import Absent, Fails, Ok, Ref, Shape, Verdict
from stages.rules import results, unions
from stages.rules.family import Effect, Family, Judgement, Pair, Rule, raises
from stages.semantics import kinds, presence_tests, shapes
from stages.semantics.infer import containers
from stages.semantics.unit import Unit
from stages.semantics.values import (
    Builtin,
    Const,
    Either,
    External,
    Instance,
    Items,
    Table,
    Value,
    has_unknown,
    present,
    sole,
    widen,
)
from stages.world import World

FAMILY = Family()
OPERATOR_UNSUPPORTED = FAMILY.rule(
    "operator-unsupported",
    "A value no longer supports an operator, `in` or an assignment to an item.",
    raises("TypeError"),
    needs_old=True,
)
NEVER_EQUAL = FAMILY.rule(
    "comparison-never-equal",
    "A value is now of a type that cannot equal the literal that it is compared with.",
    Effect("finds the two unequal, whatever the value"),
    silent=True,
    needs_old=True,
)
_TYPED = frozenset({Builtin, Const, Instance, Items, Table})
_SPECIAL = {
    "in": ("`in`", ("__contains__", "__iter__", "__getitem__")),
    "set item": ("an assignment to an item", ("__setitem__",)),
}
_TYPE_TESTS = [External(f"builtins.{name}") for name in ("isinstance", "type", "hasattr")]


class Why(Reason):
    NOT_SEEN_TO_WORK = "it is not seen to have worked at old, and a declared type proves no more"
    OTHER_OPERAND_CHANGED = "it is the other operand that changed"
    OTHER_OPERAND_UNKNOWN = "the other operand's type is not known, and may supply the operator"
    TYPE_IS_TESTED = "it runs under a test of the value's type, which may rule the new one out"
    REPORTED_AT_ITS_SOURCE = "it is an item of a result, whose new shape has a finding of its own"
    ONLY_ITEMS_DIFFER = "only the declared type of its items rules it out"
    COMPARED_OTHERWISE = "the value is also compared with something that may suit the new type"


def of_operand(unit: Unit, row: int, node: Op) -> Judgement | None:
    producer = unit.producer_of(node.args[0])  # it costs less than the value
    if producer is None:
        return None
    known = present(value := unit.scope.value(node.args[0]))
    if not any(type(each) in _TYPED for each in known):
        return None
    use, other = _use(node), unit.scope.value(node.args[1])
    verdicts = [_verdict(unit.world, producer, use, each, other) for each in known]
    answers = [(producer, verdict) if verdict else None for verdict in verdicts]
    undecided = isinstance(value, Either) and value.undecided
    return unions.combine(answers + [None] * has_unknown(value), undecided)


def _use(node: Expr) -> str:
    use = children(node)[2]
    assert isinstance(use, Lit)
    return use.text


def _verdict(world: World, producer: Ref, use: str, value: Value, other: Value) -> Verdict | None:
    def unless(answer: kinds.Answer, rule: Rule, problem: str) -> Verdict | None:
        if answer is not False:
            return Ok() if answer else None
        is_own = isinstance(value, Instance) and value.ref == producer
        what = "is an object" if is_own else f"gives {shapes.describe(world, value)}"
        message = f"`{producer.plain}` {what}, which {problem}"
        exception, remedy = "" if rule.silent else "TypeError", "Use it as what it now is."
        return Absent((rule.failure(producer, message, remedy, exception=exception),), ())

    if type(value) not in _TYPED:
        return None
    if use == "add item":
        items = shapes.nesting(world, containers.element(world, value))
        return Ok((), Shape((items,))) if kinds.kind(world, value) in ("list", "set") else None
    if use in ("index", "iterate", "async iterate", "enter", "async enter", "call builtin"):
        return _as_result(world, producer, use, value, other)
    if use in ("==", "among"):
        literals = [other] if use == "==" else getattr(other, "items", ())
        answers = {kinds.may_equal(world, value, each) for each in literals}
        answer = True if True in answers else False if answers == {False} else None
        return unless(answer, NEVER_EQUAL, "is never equal to what it is compared with")
    if use in _SPECIAL:
        words, methods = _SPECIAL[use]
        answers = {kinds.has_method(world, value, name) for name in methods}
        answer = True if True in answers else False if answers == {False} else None
        return unless(answer, OPERATOR_UNSUPPORTED, f"does not support {words}")
    symbol, is_left = use.removeprefix("r"), not use.startswith("r")
    if use == "+=":
        if kinds.kind(world, value) == "list" or kinds.has_method(world, value, "__iadd__"):
            return Ok()
        symbol = "+"
    other = sole(other)
    answer = kinds.operates(world, symbol, *((value, other) if is_left else (other, value)))
    if answer is None and other is None:
        answer = kinds.may_operate(world, symbol, value, is_left=is_left)
    partner = f" with {shapes.describe(world, other)}" if other else ""
    return unless(answer, OPERATOR_UNSUPPORTED, f"does not support `{symbol}`{partner}")


def _as_result(world: World, producer: Ref, use: str, value: Value, other: Value) -> Verdict | None:
    """What a call's result would have to support, asked of an attribute or a parameter."""
    is_builtin = use == "call builtin"
    if is_builtin:
        use = CONSUMERS.get(other.name, "") if isinstance(other, External) else ""
    is_seen = isinstance(value, Instance) or "." not in kinds.kind(world, value)
    if not use or not (is_seen or kinds.kind(world, value).startswith("pathlib.")):
        return None
    found = results.verdict(world, producer, use, widen(value), [other])
    if isinstance(found, Fails):
        return Absent(found.failures, ())
    return Ok() if is_builtin else found


@FAMILY.confirms(*FAMILY.rules, *results.FAMILY.rules)
def _if_its_type_changed(pair: Pair, found: Difference) -> Ruling:
    if pair.site.kind != "operand":
        return found
    if not (pair.old and isinstance(pair.old.verdict, Ok)):
        return found.dropped(Why.NOT_SEEN_TO_WORK())
    value, other, _ = children(pair.node)
    use, scope = _use(pair.node), pair.after.scope
    is_binary = OPERATOR_UNSUPPORTED.gave(found.failure) and use not in _SPECIAL
    if is_binary and _is_others_fault(pair, value, other, is_left=not use.startswith("r")):
        return found.dropped(Why.OTHER_OPERAND_CHANGED())
    if found.severity != "break":
        return found
    if is_binary and sole(scope.value(other)) is None:
        return found.doubted(Why.OTHER_OPERAND_UNKNOWN())
    own = sole(scope.value(value))
    if OPERATOR_UNSUPPORTED.gave(found.failure) and isinstance(own, Instance) and not own.exact:
        symbol = use.removeprefix("r").replace("+=", "+")
        method = OPERATOR_METHODS[symbol][use[0] == "r"] if is_binary else _SPECIAL[use][1][0]
        if doubt := results.heir_with(pair.after.world, own, method):
            return found.doubted(doubt)
    if _is_type_tested(pair.after, found.site, value):
        return found.doubted(Why.TYPE_IS_TESTED())
    return found


@FAMILY.confirms(NEVER_EQUAL)
def _unless_ready_for_both(pair: Pair, found: Difference) -> Ruling:
    unit, (value, literal, _) = pair.after, children(pair.node)
    world, scope = unit.world, unit.scope
    if results.is_reshaped(pair, value):
        return found.dropped(Why.REPORTED_AT_ITS_SOURCE())
    ours, theirs = (kinds.kind(world, sole(scope.value(each))) for each in (value, literal))
    if _use(pair.node) == "==" and ours == theirs:
        return found.doubted(found.doubt or Why.ONLY_ITEMS_DIFFER())
    for node in unit.uses.nodes:
        if isinstance(node, Op) and node.op in ("==", "!=", "is", "is not") and value in node.args:
            other = scope.value(node.args[node.args[0] == value])
            if present(other) and kinds.may_equal(world, sole(scope.value(value)), other):
                return found.doubted(found.doubt or Why.COMPARED_OTHERWISE())
    return found


def _is_others_fault(pair: Pair, value: Expr, other: Expr, *, is_left: bool) -> bool:
    """Both operands have a site, and one finding is enough."""
    ours, theirs = (
        widen(pair.before.scope.value(each)) != widen(pair.after.scope.value(each))
        for each in (value, other)
    )
    if ours != theirs:
        return theirs
    partner = sole(pair.after.scope.value(other))
    own = sole(pair.after.scope.value(value))
    if isinstance(partner, Instance) != isinstance(own, Instance) and not ours:
        return isinstance(partner, Instance)  # only a class can lose an operator
    return not is_left and pair.after.producer_of(other) is not None


def _is_type_tested(unit: Unit, site: int, value: Expr) -> bool:
    forms = presence_tests.forms(unit.scope, value)
    for test in conditions.open_tests(unit, site):
        for node in map(unit.scope.node, unit.scope.parts(test)):
            if (
                isinstance(node, Call)
                and not forms.isdisjoint(node.args[:1])
                and unit.scope.value(node.func) in _TYPE_TESTS
            ):
                return True
    return False

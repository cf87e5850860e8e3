"""A value that may be any of several things, of which only some fail. It concerns every rule."""

from msgspec.structs import replace

from stages.model.difference import Difference, Ruling
from stages.model.expr import Attr, Call, Choice, Expr, children
from stages.model.reasons import Doubt, Reason
from stages.model.verdict import Absent, Fails, Ok, failures_of
from stages.rules.family import Family, Judgement, Pair
from stages.semantics import shapes
from stages.semantics.infer import members
from stages.semantics.values import Class, Missing, present

FAMILY = Family()


class Why(Reason):
    GAINED_A_TYPE = "the value is a result that gained a possible type, and only that type fails"
    SOME_TYPES = "it fails for only some of the types that the value may have"
    SOME_DEFINITIONS = "it has a definition in each of several branches, and only some fail"


def combine(answers: list[Judgement | None], undecided: bool) -> Judgement | None:
    """One verdict from those on each thing that the value may be. None is an unknown thing."""
    given = [answer for answer in answers if answer]
    failing = [(symbol, v) for symbol, v in given if isinstance(v, Fails | Absent)]
    if not failing:
        return next((a for a in given if isinstance(a[1], Ok)), given[0] if given else None)
    symbol, verdict = failing[0]
    if len(failing) == len(answers):
        return symbol, verdict
    failures = tuple(replace(f, partial=True) for _, each in failing for f in each.failures)
    doubt = Doubt.UNDECIDED_VALUE if undecided else verdict.doubt
    return symbol, replace(verdict, failures=failures, doubt=doubt)


def subject(pair: Pair) -> Expr:
    """The receiver or result that a site uses: `x` in `x.a`, `x.a()` and `x[0]`."""
    node = pair.node
    if isinstance(node, Call) and isinstance(callee := pair.after.scope.node(node.func), Attr):
        node = callee
    return next(iter(children(node)), None)


@FAMILY.confirms()
def _one_of_several(pair: Pair, found: Difference) -> Ruling:
    if not found.failure.partial:
        return found
    has_more, is_result = _has_more_options(pair), _is_result(pair)
    if has_more and is_result:
        return found.dropped(Why.GAINED_A_TYPE())
    if found.severity != "break":
        return found
    scope, failure = pair.after.scope, found.failure
    types = len(present(scope.value(subject(pair))))
    failing = sum(
        (f.rule, f.detail) == (failure.rule, failure.detail) for f in failures_of(pair.new.verdict)
    )
    total = len(failures_of(pair.new.verdict))
    if types > 1 and (has_more or is_result or total < types):
        return found.doubted(Why.SOME_TYPES())
    callees = present(scope.value(pair.node.func)) if isinstance(pair.node, Call) else []
    if len(callees) > max(failing, 1):
        return found.doubted(Why.SOME_TYPES() if types > 1 else Why.SOME_DEFINITIONS())
    return found


def _is_result(pair: Pair) -> bool:
    """Whether the subject comes from a function, whose arguments may decide which type it gives."""
    scope = pair.after.scope
    call = scope.node(pair.after.call_of(subject(pair)))
    return isinstance(call, Call) and not isinstance(scope.value(call.func), Class)


def _has_more_options(pair: Pair) -> bool:
    """Whether the subject may be all that it could at old, none of which fails, and more."""
    value, world = subject(pair), pair.after.world
    if isinstance(pair.after.scope.node(value), Choice):
        return False  # downstream's own branches give the options
    if isinstance(pair.node, Attr):
        earlier = present(pair.before.scope.value(value))
        if any(isinstance(members.lookup(world, o, pair.node.name), Missing) for o in earlier):
            return False
    old, new = (
        {shapes.describe(unit.world, option) for option in present(unit.scope.value(value))}
        for unit in (pair.before, pair.after)
    )
    return bool(old) and old < new

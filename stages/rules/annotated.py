"""An annotation that was merely added or removed changes nothing that runs."""

from stages.model.difference import Difference, Ruling
from stages.model.expr import Expr, Op
from stages.model.facts import Member
from stages.model.reasons import Reason
from stages.model.verdict import Ref
from stages.rules import attributes, operands, overrides, patches, results, unions
from stages.rules.family import Family, Pair
from stages.semantics.infer import call_results, evaluate, narrowing
from stages.semantics.values import Function, widen
from stages.world import World

FAMILY = Family()


class Why(Reason):
    ONLY_ANNOTATED = "`{}` only gained or lost its annotation, and gives what it did"
    CALLERS_EDITED = "`{}` only gained or lost its annotation, but its callers were edited too"
    MORE_THAN_PROMISED = "a type guard names only a part of what the value is"


def is_only_annotated(pair: Pair, ref: Ref | None) -> bool:
    """Whether a function's result is declared in one world alone, and its body is the same."""
    old, new = pair.before.world, pair.after.world
    if ref is None or not (old.is_function(ref) and new.is_function(ref)):
        return ref is not None and _is_member_only_annotated(old, new, ref)
    was, now = old.function(ref), new.function(ref)
    if (was.annotation is None) == (now.annotation is None):
        return False
    if (was.is_async, was.decorators) != (now.is_async, now.decorators):
        return False
    if old.outline(ref).lines != new.outline(ref).lines:
        return False
    before, after = (widen(call_results.inferred(w, Function(ref), ())) for w in (old, new))
    return before == after


def _is_member_only_annotated(old: World, new: World, ref: Ref) -> bool:
    """The same of an attribute, which is given the same values, of the same types."""
    was, now = (world.member(ref.owner, ref.last) for world in (old, new))
    if not was or not now or _is_annotated(was) == _is_annotated(now) or _given(was) != _given(now):
        return False
    before, after = (
        [widen(evaluate.Scope(world, ref.module).value(each)) for each in _given(now)]
        for world in (old, new)
    )
    return before == after


def _is_annotated(member: Member) -> bool:
    return member.annotation is not None or _given(member)[1:] != [v for _, v in member.stores]


def _given(member: Member) -> list[Expr]:
    stored = (value for _, value in member.stores)
    return [
        member.value,
        *(v.args[1] if isinstance(v, Op) and v.op == "typed" else v for v in stored),
    ]


@FAMILY.confirms(overrides.RETURN_MISMATCH, patches.RETURN_MISMATCH)
def _unless_the_original_is_only_annotated(pair: Pair, found: Difference) -> Ruling:
    was, ref = pair.old and pair.old.contract, found.failure.symbol
    if not was or was.original != ref or not is_only_annotated(pair, ref):
        return found
    if pair.after.world.returns(ref).values or ref.last not in pair.change.edited_calls:
        return found.dropped(Why.ONLY_ANNOTATED(ref.plain))
    return found.doubted(Why.CALLERS_EDITED(ref.plain))


@FAMILY.confirms(attributes.MEMBER_REMOVED, *results.FAMILY.rules, *operands.FAMILY.rules)
def _unless_the_producer_is_only_annotated(pair: Pair, found: Difference) -> Ruling:
    subject = unions.subject(pair)
    ref = pair.after.producer_of(subject)
    is_retyped = pair.before.scope.value(subject) != pair.after.scope.value(subject)
    if (
        ref
        and is_retyped
        and ref == pair.before.producer_of(subject)
        and is_only_annotated(pair, ref)
    ):
        return found.dropped(Why.ONLY_ANNOTATED(ref.plain))
    return found


@FAMILY.confirms(attributes.MEMBER_REMOVED, any_status=True)
def _unless_more_than_promised(pair: Pair, found: Difference) -> Ruling:
    was_there = found.status == "introduced" and found.was and found.was.module
    if was_there or not narrowing.is_by_predicate(pair.after.scope, unions.subject(pair)):
        return found
    return found.dropped(Why.MORE_THAN_PROMISED())

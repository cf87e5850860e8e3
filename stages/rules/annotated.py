"""An annotation that was merely added or removed changes nothing that runs."""

from stages.model.difference import Difference, Ruling
from stages.model.reasons import Reason
from stages.model.verdict import Ref
from stages.rules import attributes, operands, overrides, patches, results, unions
from stages.rules.family import Family, Pair
from stages.semantics.infer import call_results, narrowing
from stages.semantics.values import Function, widen

FAMILY = Family()


class Why(Reason):
    ONLY_ANNOTATED = "`{}` only gained or lost its annotation, and returns what it did"
    CALLERS_EDITED = "`{}` only gained or lost its annotation, but its callers were edited too"
    MORE_THAN_PROMISED = "a type guard names only a part of what the value is"


def is_only_annotated(pair: Pair, ref: Ref | None) -> bool:
    """Whether a function's result is declared in one world alone, and its body is the same."""
    old, new = pair.before.world, pair.after.world
    if ref is None or not (old.is_function(ref) and new.is_function(ref)):
        return False
    was, now = old.function(ref), new.function(ref)
    if (was.annotation is None) == (now.annotation is None):
        return False
    if (was.is_async, was.decorators) != (now.is_async, now.decorators):
        return False
    if old.outline(ref).lines != new.outline(ref).lines:
        return False
    before, after = (widen(call_results.inferred(w, Function(ref), ())) for w in (old, new))
    return before == after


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

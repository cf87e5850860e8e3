"""Has the body of a function changed that downstream replaces, and may have copied?"""

from collections.abc import Iterator

from stages.model.difference import Difference
from stages.model.reasons import Reason
from stages.model.verdict import Ok
from stages.rules.family import Effect, Family, Pair

FAMILY = Family()
BODY_CHANGED = FAMILY.rule(
    "body-changed",
    "The body of an overridden or patched function changed upstream.",
    Effect("hides the new behaviour"),
    severity="note",
    silent=True,
)


class Why(Reason):
    OTHER_BODY = "it still fits, but the code that it replaces has changed"


@FAMILY.notes
def _body_changed(pair: Pair) -> Iterator[Difference]:
    assert pair.old
    was, now, contract = pair.old.symbol, pair.new.symbol, pair.new.contract
    if not (isinstance(pair.new.verdict, Ok) and contract and contract.takes is not None):
        return
    if pair.change.changed_set.isdisjoint((was.module, now.module)):
        return
    is_changed = pair.before.world.outline(was).lines != pair.after.world.outline(now).lines
    if is_changed and not pair.after.gates.at(pair.site.guard).dead:
        message = f"the body of `{now.plain}` changed"
        failure = BODY_CHANGED.failure(now, message, "See whether this needs the same change.")
        yield pair.finding(failure, Why.OTHER_BODY(), "note")

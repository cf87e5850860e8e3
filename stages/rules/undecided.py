"""Can a site that could be checked at old still be checked at new?"""

from msgspec.structs import replace

from stages.evidence import successors
from stages.model.difference import Difference, Ruling
from stages.model.reasons import Because, Doubt, Reason
from stages.model.verdict import Ok, Ref, Unknown
from stages.rules.family import Effect, Family, Pair

FAMILY = Family()
TARGET_UNDECIDED = FAMILY.rule(
    "target-undecided",
    "A target that could be checked at old cannot be at new.",
    Effect("may fail"),
    severity="review",
    needs_old=True,
)


class Why(Reason):
    NO_LONGER_DECIDED = "it worked at old, and something that it resolves through has changed"
    DECIDED_AGAIN = "it could not be checked at old, and can be at new"
    ONLY_LOST_ITS_TYPE = "its receiver lost its type, but the member is not seen to be gone"


def finding(pair: Pair, symbol: Ref, doubt: Because) -> Difference:
    """The review of a site that the change may reach, and that cannot be decided."""
    message = f"`{symbol.plain}` can no longer be checked"
    failure = TARGET_UNDECIDED.failure(symbol, message, "Check it by hand.")
    return replace(pair.finding(failure, Why.NO_LONGER_DECIDED()), was=symbol, now=symbol).doubted(
        doubt
    )


@FAMILY.compares
def _undecided(pair: Pair) -> Ruling | None:
    assert pair.old
    was, old, new = pair.old.symbol, pair.old.verdict, pair.new.verdict
    if isinstance(old, Ok) and isinstance(new, Unknown):
        if new.reason in (Doubt.NO_TYPE, Doubt.TOO_LARGE) and not _is_gone(pair, was):
            return pair.dropped(Why.ONLY_LOST_ITS_TYPE())
        return finding(pair, was, new.reason())
    if isinstance(old, Unknown) and not isinstance(new, Unknown) and was.module:
        found = finding(pair, pair.new.symbol, old.reason())
        return replace(found, status="fixed", because=Why.DECIDED_AGAIN())
    return None


def _is_gone(pair: Pair, member: Ref) -> bool:
    there = [successors.exists(unit.world, member) for unit in (pair.before, pair.after)]
    return there == [True, False] and getattr(pair.node, "name", member.last) == member.last

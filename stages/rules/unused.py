"""Does upstream still call the function that is overridden or patched?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import upstream_reads
from stages.evidence.change import Change
from stages.model.difference import Difference, Proof
from stages.model.reasons import Reason
from stages.model.verdict import Contract, Outcome
from stages.rules import contracts
from stages.rules.family import Effect, Family, Pair

FAMILY = Family()
TARGET_UNUSED = FAMILY.rule(
    "target-unused",
    "An overridden or patched function still exists, but upstream no longer calls it.",
    Effect("may no longer have an effect"),
    severity="review",
    silent=True,
    needs_old=True,
)


class Why(Reason):
    LAST_USE_CHANGED = "it fits in both worlds, but upstream uses it in only one of them"
    USERS_MAY_CALL = "upstream's own users may still call it"


def _is_toggled(change: Change, outcome: Outcome) -> bool:
    """Whether the edits add or drop a call of it, and some world may have none."""
    contract = outcome.contract
    if not (contract and contract.name in change.toggled_calls) or contract.name.startswith("__"):
        return False
    assert change.old
    worlds, nearby = (change.old.world, change.new.world), _nearby(change, contract)
    return any(upstream_reads.may_be_uncalled(world, contract.name, nearby) for world in worlds)


def _nearby(change: Change, contract: Contract) -> list[str]:
    return [contract.original.module, *change.edited_calls.get(contract.name, ())]


@FAMILY.watches(_is_toggled)
def _unused(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    both = contracts.standing(pair)
    if reported or not both or contracts.is_left_behind(*both):
        return
    contract, symbol = both[1], pair.new.symbol
    worlds, nearby = (pair.before.world, pair.after.world), _nearby(pair.change, contract)
    before, after = (upstream_reads.first_use(world, contract.name, nearby) for world in worlds)
    if bool(before) != bool(after):
        message = f"nothing in upstream calls `{symbol.plain}` any more"
        failure = TARGET_UNUSED.failure(
            symbol, message, "Override or patch what upstream calls now."
        )
        found = pair.finding(failure, Why.LAST_USE_CHANGED()).doubted(Why.USERS_MAY_CALL())
        if before:
            yield found.proved(Proof("old", *before, "upstream used it here"))
        else:
            yield replace(found, status="fixed")

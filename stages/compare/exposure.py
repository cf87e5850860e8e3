"""Which modules can have a finding although their outcomes are the same in both worlds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from stages.compare import second_look
from stages.evidence import new_uses, upstream_calls
from stages.evidence.change import CLASS_VARIABLE, Change
from stages.model.verdict import Outcome, failures_of
from stages.rules.catalog import FAMILIES
from stages.semantics.infer import classes
from stages.world import OverBudget, World

WATCHERS = [each for family in FAMILIES for each in family.edit_watchers]
SCANNERS = [each for family in FAMILIES for each in family.scanners]


def scanned(change: Change) -> set[str]:
    """The modules that some scan has to look through."""
    finders = (second_look.concerned, *(concerned for concerned, _ in SCANNERS))
    return set().union(*map(change.once, finders))


class Watched:
    """A module's overrides, patches and handed things, by the signs of an edit that concerns them.

    A sign is a name or a module. A history asks about each module at every commit, and most share
    no sign with it.
    """

    def __init__(self, world: World, outcomes: Sequence[Outcome]) -> None:
        self._by_sign: dict[str, list[Outcome]] = {}
        for outcome in outcomes:
            with suppress(OverBudget):  # its own verdict says so
                for sign in _signs(world, outcome) if outcome.contract or outcome.at else ():
                    self._by_sign.setdefault(sign, []).append(outcome)
        self.signs = frozenset(self._by_sign)

    def is_edited(self, change: Change) -> bool:
        shared = {id(e): e for sign in self.signs & change.once(signs) for e in self._by_sign[sign]}
        return any(is_edited(change, each) for each in shared.values() for is_edited, _ in WATCHERS)


def signs(change: Change) -> set[str]:
    tables = change.edited_calls, change.edited_functions, change.new_reads
    return set(change.changed).union(*tables, change.once(new_uses.by_maker))


def _signs(world: World, outcome: Outcome) -> Iterator[str]:
    yield outcome.part
    yield from (each.detail for each in failures_of(outcome.verdict))
    if contract := outcome.contract:
        yield from (contract.name, contract.original.module)
        yield from upstream_calls.call_words(world, contract)
        yield from [CLASS_VARIABLE] * (contract.name == "__init__")
        for owner in (contract.host, contract.original.owner):
            bases = classes.lineage(world, owner).refs if owner.name else ()
            yield from (each.module for each in bases)

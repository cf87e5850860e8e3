"""Pairing one module's outcomes in two worlds, with the guards that were left until now."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from stages.model.difference import Difference
from stages.model.reasons import Doubt, Shared
from stages.model.verdict import Absent, Dead, Fails, Ok, Outcome, Reach, Unknown, failures_of
from stages.rules.catalog import FAMILIES
from stages.rules.family import BySite, Pair
from stages.semantics.unit import Unit
from stages.world import OverBudget

Outcomes = dict[tuple[int, str], Outcome]

_OLD_RESTATEMENTS = [each for family in FAMILIES for each in family.old_restatements]
_NEW_RESTATEMENTS = [each for family in FAMILIES for each in family.new_restatements]


def by_site(unit: Unit, outcomes: Sequence[Outcome]) -> Outcomes:
    """The outcomes by site and question, under the guards around the imports of their module."""
    reach = unit.joined.reach(unit.module)
    return {
        (o.site, o.part): o if reach == "live" else _as_reached(unit, o, reach) for o in outcomes
    }


def restated(after: Unit, earlier: BySite, lost: Sequence[tuple[int, str]]) -> Outcomes:
    """New outcomes that the families supply for sites which have only an old one."""
    found: Outcomes = {}
    for key in lost:
        try:
            outcomes = (restate(after, earlier[key]) for restate in _NEW_RESTATEMENTS)
            outcome = next(filter(None, outcomes), None)
        except OverBudget:
            outcome = replace(earlier[key], verdict=Unknown(Doubt.TOO_DEEP))
        if outcome:
            found[key] = outcome
    return found


def guarded(pair: Pair) -> Pair:
    """The pair as the table takes it. A site that did not run at old is dead there."""
    if pair.is_audit:
        return pair
    was, now = pair.old and _if_absent(pair.before, pair.old), _if_absent(pair.after, pair.new)
    if _is_edited_and_fails(pair, was, now):
        return pair._replace(
            old=replace(was or now, verdict=Dead(failures_of(now.verdict), True)), new=now
        )
    is_unguarded = was is None or isinstance(was.verdict, Ok)
    if is_unguarded and not isinstance(now.verdict, Ok) and _is_dead(pair.before, now):
        was = replace(was or now, verdict=Dead())
    elif was is None or isinstance(was.verdict, Unknown):
        with suppress(OverBudget):  # it stays unknown at old, which makes a failure a review
            outcomes = (restate(pair.before, now) for restate in _OLD_RESTATEMENTS)
            was = next(filter(None, outcomes), was)
    return pair._replace(old=was, new=now)


def as_run(unit: Unit, outcome: Outcome) -> Outcome:
    """An outcome under all of its guards, even if it is ok."""
    is_dead = isinstance(outcome.verdict, Ok) and _is_dead(unit, outcome)
    return replace(outcome, verdict=Dead()) if is_dead else _if_absent(unit, outcome)


def unless_call_failed(pair: Pair, found: Difference) -> Difference:
    """A method that is gone is only a review on a line whose call of it failed already."""
    if (pair.site.kind, found.severity) != ("callee", "break"):
        return found
    if pair.before.world.is_edited(pair.after.module):
        return found
    rows = range(found.site, len(pair.before.uses.sites))
    call = next((row for row in rows if pair.before.calls(row, found.site)), -1)
    was = pair.earlier.get((call, ""))
    if was and isinstance(was.verdict, Fails) and not was.verdict.failures[0].partial:
        return found.doubted(Shared.ALREADY_FAILING())
    return found


def _is_edited_and_fails(pair: Pair, was: Outcome | None, now: Outcome) -> bool:
    """Whether it surely fails at new, and old says nothing of the line that was there before."""
    failures = now.verdict.failures if isinstance(now.verdict, Fails) else ()
    is_sure = any(not (each.partial or each.latent) for each in failures)
    is_unsuited = was is None or isinstance(was.verdict, Fails | Unknown)
    return is_sure and is_unsuited and pair.before.world.is_edited(pair.after.module)


def _as_reached(unit: Unit, outcome: Outcome, reach: Reach) -> Outcome:
    verdict = outcome.verdict
    if reach == "dead":
        verdict = Dead()
    elif isinstance(verdict, Fails | Absent):
        if reach == "doubt":
            verdict = replace(verdict, doubt=Doubt.UNDECIDED_GUARD)
        elif outcome.kind == "import" and not unit.uses.sites[outcome.site].scope:
            verdict = Dead(verdict.failures)
        elif outcome.kind == "call" and not verdict.failures[0].exception:
            verdict = Dead()  # a call of a name whose import is handled
    return replace(outcome, verdict=verdict)


def _if_absent(unit: Unit, outcome: Outcome) -> Outcome:
    if not isinstance(outcome.verdict, Absent):
        return outcome
    return replace(
        outcome, verdict=unit.gates.apply(unit.uses.sites[outcome.site], outcome.verdict)
    )


def _is_dead(unit: Unit, outcome: Outcome) -> bool:
    return unit.gates.at(unit.uses.sites[outcome.site].guard).dead

"""The compare stage: a ruling, with its reason, on each site's verdicts in two worlds.

1. `pairing.py` pairs the outcomes of the two worlds, and applies their guards.
2. `table.py` turns two verdicts into rows: introduced, pre-existing or fixed.
3. Each row's own family words it, and keeps, doubts or drops it.
4. `guard_doubts.py` does the same for conditions that could not be evaluated.
5. The families look for changes that are no failure, and for edits to upstream's callers.
6. `second_look.py` follows types to the untyped sites that spell a redefined name.
7. The families scan the module for what the change did to sites that have no verdict.
8. The families add their notes: all of them if they are wanted, else only the ranked ones.

A search that gives up, in any of these, leaves a review.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stages.compare import guard_doubts, pairing, second_look, table
from stages.compare.exposure import SCANNERS, WATCHERS
from stages.evidence.change import Change
from stages.model.difference import Compared, Difference, Dropped, Ruling, Wanted
from stages.model.reasons import Doubt, Reason
from stages.model.verdict import Absent, Dead, Fails, Ok, Outcome, Ref, Unknown, Verdict
from stages.rules import undecided
from stages.rules.catalog import FAMILIES, RULES
from stages.rules.family import Confirm, Pair, Scan
from stages.rules.sites import KINDS
from stages.semantics.infer import classes
from stages.semantics.unit import Unit
from stages.world import OverBudget

__all__ = ["Change", "compare", "coverage"]

_HINTS = [each for family in FAMILIES for each in family.hint_hooks]
_CONFIRMS = [each for family in FAMILIES for each in family.confirm_hooks]
_COMPARISONS = [each for family in FAMILIES for each in family.comparisons]
_RANKERS = [each for family in FAMILIES for each in family.ranked_notes]
_SITE_NOTES = [each for family in FAMILIES for each in family.site_notes]


class Why(Reason):
    GAVE_UP = "a search that would decide it reached its limit"


def compare(
    change: Change, module: str, old: Sequence[Outcome], new: Sequence[Outcome], wanted: Wanted
) -> Compared:
    """The rulings on one module. `old` and `new` are its outcomes from all three branches."""
    after = Unit(change.new, module)
    before = Unit(change.old, module) if change.old else after
    later = pairing.by_site(after, new)
    sites, unknown = _counted(after, later.values() if wanted.counts else ())
    earlier: pairing.Outcomes = {}
    if change.old:
        is_same = old == new and change.old.reach(module) == change.new.reach(module) == "live"
        earlier = later if is_same else pairing.by_site(before, old)
    lost = () if earlier is later else sorted(earlier.keys() - later.keys())
    later |= pairing.restated(after, earlier, lost)
    rulings, is_thorough = list[Ruling](), wanted.is_thorough
    for key, now in later.items():
        was = earlier.get(key)
        if (was is not now and was != now) or now.contract or now.at or is_thorough:
            rulings += _rulings(Pair(change, before, after, was, now, earlier, later), wanted)
    for key in (each for each in lost if each not in later):
        was = earlier[key]
        pair = Pair(change, before, after, was, replace(was, verdict=Ok()), earlier, later)
        rows = table.rows(was.verdict, Ok()) if isinstance(was.verdict, Fails) else ()
        rulings += [_difference(pair, row) for row in rows] or [
            pair.dropped(table.Why.LOST_SIGHT())
        ]
    for concerned, scan in ((second_look.spelling, _by_flow), *SCANNERS) if change.old else ():
        if module in change.once(concerned):
            rulings += _scanned(scan, change, before, after, rulings)
    # Notes come after the scans, which pass over a site that has a finding.
    for key, now in later.items() if wanted.notes or wanted.ranked else ():
        was = earlier.get(key)
        if was and (wanted.notes or _may_be_edited(change, was, now)):
            rulings += _notes(Pair(change, before, after, was, now, earlier, later), wanted)
    for family in FAMILIES if wanted.notes and change.old else ():
        rulings += (note for notes in family.module_notes for note in notes(before, after))
    differences = tuple(each for each in rulings if isinstance(each, Difference))
    dropped = tuple(each for each in rulings if wanted.reasons and isinstance(each, Dropped))
    return Compared(differences, sites, unknown, dropped)


def coverage(unit: Unit, outcomes: Sequence[Outcome]) -> tuple[int, dict[str, int]]:
    """The `sites` and `unknown` that an audit gives for one module."""
    return _counted(unit, pairing.by_site(unit, outcomes).values())


def _by_flow(
    change: Change, _: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    for pair, doubt in second_look.looks(change, after, reported):
        for each in _of_verdicts(pairing.guarded(pair), Wanted(), is_changed=True):
            if isinstance(each, Difference) and not (doubt and each.failure.partial):
                yield each.doubted(doubt) if each.severity != "note" else each


def _scanned(
    scan: Scan, change: Change, before: Unit, after: Unit, earlier: list[Ruling]
) -> list[Ruling]:
    found: list[Ruling] = []
    try:
        found.extend(scan(change, before, after, [d for d in earlier if isinstance(d, Difference)]))
    except OverBudget:  # no one site is to blame, so the review is on the module's first
        first = Outcome(0, "<scan>", "attribute", Ref(after.module), Ok())
        pair = Pair(change, before, after, first, first, {}, {})
        found.append(undecided.finding(pair, first.symbol, Why.GAVE_UP()))
    return found


def _rulings(pair: Pair, wanted: Wanted) -> list[Ruling]:
    rulings: list[Ruling] = []
    is_changed = pair.old != pair.new
    if is_changed or wanted.reasons or (wanted.preexisting and isinstance(pair.new.verdict, Fails)):
        rulings += _of_verdicts(pairing.guarded(pair), wanted, is_changed)
    if pair.old and (pair.new.contract or pair.new.at):
        rulings += _unless_given_up(pair, _of_edits(pair, rulings), rulings)
    return rulings


def _may_be_edited(change: Change, was: Outcome, now: Outcome) -> bool:
    if not (now.contract or now.kind == "call"):
        return False
    return was.symbol.module in change.changed_set or now.symbol.module in change.changed_set


def _notes(pair: Pair, wanted: Wanted) -> list[Difference]:
    assert pair.old
    ranked = _RANKERS if _may_be_edited(pair.change, pair.old, pair.new) else []
    notes: list[Difference] = []
    for hook in (ranked + _SITE_NOTES) if wanted.notes else ranked:
        with suppress(OverBudget):  # a note never decides a result
            notes += [note for note in hook(pair) if note.priority or wanted.notes]
    return notes


def _of_verdicts(pair: Pair, wanted: Wanted, is_changed: bool) -> list[Ruling]:
    old, new = pair.old.verdict if pair.old else None, pair.new.verdict
    rulings = [
        _settled(pair, _difference(pair, row))
        for row in (table.audit_rows(new) if pair.is_audit else table.rows(old, new))
        if row.status != "preexisting" or wanted.preexisting or pair.is_audit
    ]
    if pair.old and is_changed:
        rulings += _unless_given_up(
            pair, filter(None, (each(pair) for each in _COMPARISONS)), rulings
        )
    if wanted.reasons and not rulings:
        return [pair.dropped(table.why_no_row(old, pairing.as_run(pair.after, pair.new).verdict)())]
    return rulings


def _of_edits(pair: Pair, rulings: list[Ruling]) -> Iterator[Ruling]:
    reported = [each for each in rulings if isinstance(each, Difference)]
    for is_edited, watcher in WATCHERS:
        if is_edited(pair.change, pair.new) and not pair.after.gates.at(pair.site.guard).dead:
            yield from watcher(pair, reported)


def _unless_given_up(pair: Pair, rulings: Iterable[Ruling], earlier: list[Ruling]) -> list[Ruling]:
    """The rulings and, if they end in giving up, a review, unless the site has a finding anyway."""
    found: list[Ruling] = []
    try:
        found.extend(rulings)
    except OverBudget:
        said = (each for each in (*earlier, *found) if isinstance(each, Difference))
        if not any(each.status == "introduced" and each.severity != "note" for each in said):
            found.append(undecided.finding(pair, pair.new.symbol, Why.GAVE_UP()))
    return found


def _settled(pair: Pair, found: Difference) -> Ruling:
    """A row of the table, once its family and the guards have had their say."""
    is_new, is_note = found.status == "introduced", found.severity == "note"
    for hint in _HINTS if is_new else ():
        with suppress(OverBudget):  # it stands without the hint
            found = hint.run(pair, found) if hint.takes(found.failure) else found
    if is_note:
        return found
    steps: list[Confirm] = [
        step.run for step in _CONFIRMS if step.takes(found.failure) and (is_new or step.any_status)
    ]
    for step in [*steps, guard_doubts.confirm, pairing.unless_call_failed] if is_new else steps:
        try:
            ruling = step(pair, found)
        except OverBudget:
            ruling = found.doubted(found.doubt or Why.GAVE_UP())
        if isinstance(ruling, Dropped):
            return ruling
        found = ruling
    return found


def _difference(pair: Pair, row: table.Row) -> Difference:
    was, now, failure = pair.old, pair.new, row.failure
    if was and not failure.symbol.module:  # it no longer leads to upstream at all
        failure = replace(failure, symbol=was.symbol)
    symbol = failure.symbol
    earlier = was.symbol if was and _existed(was.verdict) else None
    is_missing = RULES[failure.rule].is_removal and now.kind != "result"
    host = now.contract.host if now.contract and now.kind == "override" else None
    return replace(
        pair.finding(failure, row.because(), row.severity),
        status=row.status,
        doubt=row.doubt,
        was=earlier if is_missing or (earlier and symbol == now.symbol) else symbol,
        now=None if is_missing and row.status != "fixed" else symbol,
        path=classes.path(pair.after.world, host, now.symbol.owner) if host else (),
    )


def _existed(verdict: Verdict) -> bool:
    return not verdict.swallowed if isinstance(verdict, Dead) else isinstance(verdict, Ok | Unknown)


def _counted(unit: Unit, outcomes: Iterable[Outcome]) -> tuple[int, dict[str, int]]:
    """How many sites depend on upstream, and how many of them are undecided, by reason."""
    counted, unknown = set(), Counter[str]()
    for outcome in outcomes:
        verdict = outcome.verdict
        is_addition = isinstance(verdict, Absent) and outcome.kind in ("override", "patch")
        is_idle = (
            isinstance(verdict, Ok) and not KINDS[unit.uses.sites[outcome.site].kind].is_counted
        )
        if not (is_addition or is_idle):
            counted.add((outcome.site, outcome.at))
            if isinstance(verdict, Unknown | Absent):
                unknown[str(verdict.reason if isinstance(verdict, Unknown) else Doubt.UNSEEN)] += 1
    return len(counted), dict(unknown)

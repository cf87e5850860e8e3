"""The compare stage: a finding is a difference between two worlds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stages.compare import (
    conditions,
    confirm,
    direct,
    hints,
    notes,
    questions,
    survival,
    table,
    vanished,
)
from stages.compare.delta import JOINED, Change
from stages.model.difference import Compared, Difference, Wanted
from stages.model.report import Status
from stages.model.verdict import Absent, Dead, Fails, Failure, Ok, Outcome, Reach, Unknown, Verdict
from stages.rules import overrides, presence
from stages.semantics.guards import UNDECIDED_GUARD
from stages.semantics.infer import names, patching
from stages.semantics.unit import TOO_DEEP, Unit
from stages.semantics.values import Found, Instance
from stages.world import OverBudget, World

__all__ = ["Change", "as_reached", "compare", "is_exposed"]

Outcomes = Sequence[Outcome]
BySite = dict[tuple[int, str], Outcome]
UNSEEN = "it may come from a base or decorator that cannot be seen"


def compare(delta: Change, module: str, old: Outcomes, new: Outcomes, wanted: Wanted) -> Compared:
    """`old` and `new` are one module's outcomes from all three branches."""
    after = _unit(delta.new, module)
    new = as_reached(after, new)
    if delta.old is None:
        found = list(_audit(delta, after, new))
    else:
        before = _unit(delta.old, module)
        found = list(_differences(delta, before, after, as_reached(before, old), new, wanted))
    unknown: Counter[str] = Counter()
    counted = set()
    for outcome in new:
        is_addition = outcome.kind in ("override", "patch") and isinstance(outcome.verdict, Absent)
        if not is_addition and not (
            isinstance(outcome.verdict, Ok)
            and after.uses.sites[outcome.site].kind in ("callee", "discard")
        ):
            counted.add((outcome.site, outcome.at))
            if isinstance(outcome.verdict, Unknown | Absent):
                unknown[getattr(outcome.verdict, "reason", UNSEEN)] += 1
    return Compared(tuple(found), len(counted), dict(unknown))


def is_exposed(delta: Change, outcomes: Outcomes) -> bool:
    """Whether a module whose verdicts are the same in both worlds can have a finding anyway."""
    return any(
        confirm.may_be_called_otherwise(delta, outcome) or vanished.may_be_unused(delta, outcome)
        for outcome in outcomes
    )


def _unit(world: World, module: str) -> Unit:
    return Unit(JOINED[world], module)


def as_reached(unit: Unit, outcomes: Outcomes) -> Outcomes:
    """Apply the guards around the imports of the module itself."""
    reach: Reach = unit.joined.reach(unit.module)
    if reach == "live":
        return outcomes
    found = []
    for outcome in outcomes:
        verdict = outcome.verdict
        if reach == "dead":
            verdict = Dead()
        elif isinstance(verdict, Fails | Absent):
            on_import = outcome.kind == "import" and not unit.uses.sites[outcome.site].scope
            if reach == "doubt":
                verdict = replace(verdict, doubt=UNDECIDED_GUARD)
            elif on_import:
                verdict = Dead(verdict.failures)
            elif outcome.kind == "call" and not verdict.failures[0].exception:
                verdict = Dead()  # a call of a name whose import is handled
        found.append(replace(outcome, verdict=verdict))
    return found


def _audit(delta: Change, unit: Unit, outcomes: Outcomes) -> Iterator[Difference]:
    for outcome in outcomes:
        for row in table.audit_rows(outcome.verdict):
            suspected = _difference(unit, None, outcome, row)
            found: Difference | None = suspected
            with suppress(OverBudget):
                found = confirm.confirmed(delta, unit, suspected, None, outcome)
            if found:
                yield found


def _differences(
    delta: Change, before: Unit, after: Unit, old: Outcomes, new: Outcomes, wanted: Wanted
) -> Iterator[Difference]:
    earlier = {(outcome.site, outcome.part): outcome for outcome in old}
    later = {(outcome.site, outcome.part): outcome for outcome in new}
    for key in sorted(earlier.keys() - later.keys()):
        with suppress(OverBudget):
            if lost := vanished.as_missing(after, earlier[key]):
                later[key] = lost
    disabled = _scopes_that_lost_a_patch(before, earlier, later)
    for key, now in later.items():
        was = earlier.get(key)
        if wanted.notes and was:
            with suppress(OverBudget):
                yield from notes.of_outcome(delta, after, was, now)
        reported = []
        if was != now or (wanted.preexisting and isinstance(now.verdict, Fails)):
            for found in _of_site(delta, before, after, was, now, wanted, disabled):
                reported.append(found)
                yield _unless_call_failed(before, earlier, found)
        if was and now.contract:
            with suppress(OverBudget):
                yield from _by_upstream_use(delta, after, was, now, reported)
    for key, was in earlier.items():
        if key not in later and isinstance(was.verdict, Fails):
            gone = replace(was, verdict=Ok())
            yield from (_difference(after, was, gone, row) for row in table.rows(was.verdict, Ok()))
    if wanted.notes:
        yield from notes.of_guards(before, after)


def _by_upstream_use(
    delta: Change, after: Unit, was: Outcome, now: Outcome, reported: list[Difference]
) -> Iterator[Difference]:
    """What follows for an override or patch from edits to its callers."""
    is_touched = was.symbol != now.symbol or is_exposed(delta, (now,))
    if not is_touched or after.gates.at(after.uses.sites[now.site].guard).dead:
        return
    if not reported:
        yield from vanished.unused(delta, after, was, now)
    if not confirm.may_be_called_otherwise(delta, now):
        return
    # A review does not speak for another parameter's break, nor a caller for the signature.
    told = {found.failure.detail for found in reported}
    told |= {failure.detail for failure in table.failures_of(now.verdict) if not failure.latent}
    was_failing = any(not failure.latent for failure in table.failures_of(was.verdict))
    is_broken = any((f.status, f.severity) == ("introduced", "break") for f in reported)
    for found in confirm.of_edited_calls(delta, after.module, now):
        if found.failure.detail in told or (found.status == "introduced" and is_broken):
            continue
        if found.status == "introduced" and was_failing:
            found = replace(found, severity="review", reason=table.ALREADY_FAILING)
        yield found


def _settled(delta: Change, before: Unit, after: Unit, found: Difference) -> Difference | None:
    """What is left of an introduced finding once both worlds have been looked at."""
    found = hints.with_hints(delta, before, after, found)
    if found.severity == "note":
        return found
    if survival.is_harmless(delta, before, after, found):
        return None
    if questions.is_provided_for(before, after, found):
        return None
    if found.severity == "break":
        reason = survival.one_of_several(before, after, found)
        reason = reason or conditions.doubt(before, after, found)
        return replace(found, severity="review", reason=reason) if reason else found
    return found


def _of_site(
    delta: Change,
    before: Unit,
    after: Unit,
    was: Outcome | None,
    now: Outcome,
    wanted: Wanted,
    disabled: set[str],
) -> Iterator[Difference]:
    site = after.uses.sites[now.site]
    was, now = was and _guarded(before, was), _guarded(after, now)
    unguarded = was is None or isinstance(was.verdict, Ok)  # their guards were left for now
    if unguarded and not isinstance(now.verdict, Ok) and before.gates.at(site.guard).dead:
        was = replace(was or now, verdict=Dead())
    elif now.kind == "call" and (was is None or isinstance(was.verdict, Unknown)):
        with suppress(OverBudget):
            was = _as_imported(before, now) or was
    for row in table.rows(was.verdict if was else None, now.verdict):
        if row.status == "preexisting" and not wanted.preexisting:
            continue
        suspected = _difference(after, was, now, row)
        found: Difference | None = suspected
        with suppress(OverBudget):  # it then stands without a proof or a hint
            found = confirm.confirmed(delta, after, suspected, was, now)
            if found and found.status == "introduced":
                found = _settled(delta, before, after, found)
        if found and found.severity == "note":
            found = _swallowed(found, site.scope in disabled or (not site.scope and bool(disabled)))
        if found:
            yield found
    if was is None:
        return
    match was.verdict, now.verdict:
        case Ok(), Unknown(reason=reason):
            # A receiver that merely lost its type is no news while the member is still there.
            there = [hints.exists(unit.world, was.symbol) for unit in (before, after)]
            name = getattr(after.uses.nodes[site.node], "name", was.symbol.last)
            if reason != presence.NO_TYPE or (there == [True, False] and name == was.symbol.last):
                yield _undecided(after, was, now, "introduced", reason)
        case Unknown(reason=reason), Ok() | Fails() | Absent() | Dead() if was.symbol.module:
            yield _undecided(after, now, now, "fixed", reason)
        case Ok(traits=old), Ok(traits=new) if old != new:
            try:
                yield from filter(None, [direct.between(before, after, was, now)])
            except OverBudget:
                yield _undecided(after, was, now, "introduced", TOO_DEEP)


def _guarded(unit: Unit, outcome: Outcome) -> Outcome:
    if not isinstance(outcome.verdict, Absent):
        return outcome
    site = unit.uses.sites[outcome.site]
    return replace(outcome, verdict=unit.gates.apply(site, outcome.verdict))


def _as_imported(before: Unit, now: Outcome) -> Outcome | None:
    """A call of a name whose import broke shares that verdict, whatever its signature was."""
    failures = table.failures_of(now.verdict)
    if not failures or failures[0].exception or failures[0].rule != "name-removed":
        return None
    found = names.attribute(before.world, now.symbol.module, now.symbol.name, False)
    if not isinstance(found, Found) or found.doubt:
        return None
    return replace(now, symbol=found.symbol, verdict=Ok(found.opaque))


def _unless_call_failed(before: Unit, earlier: BySite, found: Difference) -> Difference:
    """A method that is gone is no new break on a line whose call of it failed already."""
    sites = before.uses.sites
    if (sites[found.site].kind, found.status, found.severity) != ("callee", "introduced", "break"):
        return found
    call = next((row for row in range(found.site, len(sites)) if before.calls(row, found.site)), -1)
    was = earlier.get((call, ""))
    if was and isinstance(was.verdict, Fails) and not was.verdict.failures[0].partial:
        return replace(found, severity="review", reason=table.ALREADY_FAILING)
    return found


def _swallowed(found: Difference, disables_patch: bool) -> Difference:
    rule = "patch-disabled" if disables_patch else "failure-swallowed"
    found = replace(found, failure=replace(found.failure, rule=rule), repair=None)
    if disables_patch:
        return replace(found, severity="review", reason="a handler hides the failure")
    return found


def _undecided(unit: Unit, was: Outcome, now: Outcome, status: Status, reason: str) -> Difference:
    message = f"`{was.symbol.plain}` can no longer be checked"
    failure = Failure("target-undecided", "", was.symbol, message, "Check it by hand.", "")
    return _difference(unit, was, now, table.Row(failure, status, "review", reason))


def _scopes_that_lost_a_patch(before: Unit, earlier: BySite, later: BySite) -> set[str]:
    """Where the module applies fewer patches than it did, if it has none in their place."""
    old, new = (
        {key for key, o in each.items() if o.kind == "patch" and not isinstance(o.verdict, Dead)}
        for each in (earlier, later)
    )
    lost = [before.uses.sites[row] for row, _ in old - new] if new <= old else []
    return {
        site.scope
        for site in lost
        if not all(isinstance(a.owner, Instance) for a in patching.assignments(before.scope, site))
    }


def _difference(unit: Unit, was: Outcome | None, now: Outcome, row: table.Row) -> Difference:
    if was and not row.failure.symbol.module:  # it no longer leads to upstream at all
        row = row._replace(failure=replace(row.failure, symbol=was.symbol))
    symbol = row.failure.symbol
    earlier = was.symbol if was and _existed(was.verdict) else None
    is_missing = row.failure.rule.endswith("-removed") and now.kind != "result"
    host = now.contract.host if now.contract and now.kind == "override" else None
    return Difference(
        module=unit.module,
        site=now.site,
        kind=now.kind,
        failure=row.failure,
        severity=row.severity,
        status=row.status,
        reason=row.reason,
        at=now.at,
        was=earlier if is_missing or (earlier and symbol == now.symbol) else symbol,
        now=None if is_missing and row.status != "fixed" else symbol,
        path=overrides.path(unit.world, host, now.symbol.owner) if host else (),
    )


def _existed(verdict: Verdict) -> bool:
    return not verdict.swallowed if isinstance(verdict, Dead) else isinstance(verdict, Ok | Unknown)

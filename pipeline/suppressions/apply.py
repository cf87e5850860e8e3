"""Applying overrides, ignores and the baseline to a finished analysis."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from pipeline.config import Config
from pipeline.errors import KnockonError
from pipeline.suppressions.baseline import Accepted, Needs, accept, read_baseline, write_baseline
from pipeline.suppressions.comments import IgnoreComment
from pipeline.suppressions.ignores import hide_by_comments, hide_by_config
from pipeline.suppressions.results import Key, recount, tally, worst_first
from stages.model.reasons import Shared
from stages.model.report import Finding, History, Report, Severity

CONFIGURED = "configured"  # as a reason code, it keeps a history from raising a review to a break

R = TypeVar("R", Report, History)


def apply_suppressions(
    report: R,
    *,
    config: Config,
    comments: tuple[IgnoreComment, ...],
    baseline: str | None,
    update_baseline: bool,
    is_judged: Callable[[Accepted], bool] = lambda entry: True,
    given: Callable[[str], Needs] = lambda downstream: "",
    plainer: Sequence[tuple[Needs, Finding]] = (),
) -> R:
    """The report with severities overridden, then ignored and baseline findings taken out.

    Give it every status and the notes, or their suppressions look unused. `given` says what this
    run had for a downstream, and `plainer` is what runs with less find, the plainest first.
    """
    if update_baseline and baseline is None:
        raise KnockonError("--update-baseline has no file to write", "Add --baseline FILE.")
    entries = () if baseline is None else read_baseline(baseline, updating=update_baseline)
    if config.severity:
        report = _rewrite(
            report,
            lambda group: worst_first(
                (_overridden(finding, config.severity) for finding in group), report.sections
            ),
        )

    findings = _findings(report)
    complete = _complete(report)
    # An ignore may be there for a package that this change of a lock does not move.
    whole = set() if isinstance(report, Report) and report.is_of_locks else complete
    by_config, unused = hide_by_config(
        findings, config.ignore, complete=len(whole) == len(report.sections)
    )
    by_comment, unused_comments = hide_by_comments(
        findings, comments, complete=whole, several=len(report.sections) > 1
    )
    unused += unused_comments
    hidden = {findings[index] for index in by_config | by_comment}

    if baseline is not None:
        judged = {
            entry.key for entry in entries if entry.downstream in complete and is_judged(entry)
        }
        if update_baseline:
            shown = _without(report, hidden)
            ignored = set(map(_key, hidden))
            seen = {_key(f): needs for needs, f in reversed(plainer) if f.status != "fixed"}
            # What a plainer run finds is still needed, even if this one does not give it.
            judged -= seen.keys() - ignored
            before, entries = entries, _updated(entries, shown, judged, seen, given)
            write_baseline(baseline, entries)
            kept = {entry.key for entry in entries}
            unused += [
                _dropped(baseline, each) for each in sorted(set(before)) if each.key not in kept
            ]
        else:
            unused += _stale(baseline, entries, findings, judged)
        accepted = {entry.key for entry in entries}
        hidden.update(finding for finding in findings if _key(finding) in accepted)

    return replace(
        _without(report, hidden),
        suppressed=sum(f in hidden and _counts(f, report) for f in findings),
        unused_suppressions=tuple(unused),
    )


def _overridden(finding: Finding, overrides: Mapping[str, Severity]) -> Finding:
    if finding.reason_code == Shared.UNREACHED.tag:
        return finding
    severity = overrides.get(finding.rule, finding.severity)
    if severity == finding.severity:
        if overrides.get(finding.rule) == "review" and finding.reason:
            reason = f"{finding.reason}; the config sets this rule to review"
            return replace(finding, reason=reason, reason_code=CONFIGURED)
        return finding
    reason = finding.reason or f"the config sets this rule to {severity}"
    return replace(finding, severity=severity, reason=reason, reason_code=CONFIGURED)


def _complete(report: Report | History) -> set[str]:
    """The downstreams of which every site was checked, so that no finding means no failure."""
    if isinstance(report, History):
        if any(commit.unreadable for commit in report.commits):
            return set()
        may_skip = False
    else:
        may_skip = report.old is not None  # a check looks at no site if no Python changed
    return {
        section.downstream.name
        for section in report.sections
        if not section.unreadable and (section.sites or not may_skip)
    }


def _updated(
    entries: Sequence[Accepted],
    report: Report | History,
    judged: Collection[Key],
    seen: Mapping[Key, Needs],
    given: Callable[[str], Needs],
) -> tuple[Accepted, ...]:
    """Add what counts against the run, and drop only the entries that it proves needless."""
    last = {_key(finding): finding for finding in _findings(report)}
    if isinstance(report, History):
        # A history does not see what was broken before it began.
        failing = report.open
        needless = {key for key, finding in last.items() if finding.status == "fixed"}
    else:
        failing = tuple(finding for finding in report.findings if finding.status != "fixed")
        needless = set(judged)
    needless -= {_key(finding) for finding in failing}
    kept = {entry.key: entry for entry in entries if entry.key not in needless}
    for finding in failing:
        if _counts(finding, report):
            earlier = kept.get(_key(finding))
            needs = seen.get(_key(finding), given(finding.downstream))
            kept[_key(finding)] = accept(finding, earlier.reason if earlier else "", needs)
    return tuple(kept.values())


def _stale(
    path: str, entries: Sequence[Accepted], findings: Sequence[Finding], judged: Collection[Key]
) -> list[str]:
    failing = {_key(finding) for finding in findings if finding.status != "fixed"}
    unaccepted = sorted(failing - {entry.key for entry in entries})
    owners = {fingerprint: downstream for downstream, fingerprint in unaccepted}
    stale = []
    for entry in sorted(set(entries)):
        name = _name(path, entry)
        if entry.key in failing:
            continue
        if owner := owners.get(entry.fingerprint):  # the downstream was renamed, or misspelt
            stale.append(f"{name} is for the downstream {entry.downstream!r}, not {owner!r}")
        elif entry.key in judged:
            stale.append(f"{name} matches nothing")
    return stale


def _dropped(path: str, entry: Accepted) -> str:
    reason = f"; its reason was: {entry.reason}" if entry.reason else ""
    return f"{_name(path, entry)} was dropped, as it matches nothing{reason}"


def _name(path: str, entry: Accepted) -> str:
    about = f" ({entry.rule} in {entry.file})" if entry.rule and entry.file else ""
    return f"{path}: {entry.fingerprint}{about}"


def _key(finding: Finding) -> Key:
    return accept(finding).key


def _counts(finding: Finding, report: Report | History) -> bool:
    return finding.severity != "note" and (report.old is None or finding.status == "introduced")


def _findings(report: Report | History) -> tuple[Finding, ...]:
    if isinstance(report, Report):
        return report.findings
    return tuple(f for commit in report.commits for f in commit.findings + commit.since_old)


def _without(report: R, hidden: Collection[Finding]) -> R:
    return _rewrite(report, lambda group: tuple(f for f in group if f not in hidden))


def _rewrite(report: R, change: Callable[[tuple[Finding, ...]], tuple[Finding, ...]]) -> R:
    changed: Report | History
    if isinstance(report, Report):
        changed = recount(replace(report, findings=change(report.findings)))
    else:
        commits = tuple(
            replace(c, findings=change(c.findings), since_old=change(c.since_old))
            for c in report.commits
        )
        changed = tally(replace(report, commits=commits))
    assert isinstance(changed, type(report))
    return changed

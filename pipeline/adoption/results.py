"""What follows from a report's findings: its results, and what a history leaves open."""

from collections.abc import Iterable

from msgspec.structs import replace

from stages.model.report import Commit, Finding, History, Report, Section, result_of

Key = tuple[str, str]

_SEVERITIES = ("break", "review", "note")
_STATUSES = ("introduced", "preexisting", "fixed")


def tally(history: History) -> History:
    """Compute `open`, `open_breaks`, `last_safe` and every result from the commits' findings."""
    named = {file for section in history.sections for file in section.unreadable}
    always_blind = any(file.side == "downstream" for file in named)
    still_open: dict[Key, Finding] = {}
    commits = []
    last_safe = None
    breaks = 0
    for commit in history.commits:
        for finding in commit.findings:
            if finding.status == "fixed" and (gone := still_open.pop(key_of(finding), None)):
                breaks -= gone.severity == "break"
        for finding in commit.findings:
            earlier = still_open.get(key_of(finding))
            # A line that fails already stays with its first commit, unless it gets worse.
            if finding.status == "introduced" and (not earlier or _rank(finding) < _rank(earlier)):
                blame = Commit(commit.sha, commit.subject, commit.date, commit.pull_request)
                still_open[key_of(finding)] = replace(finding, commit=blame)
                breaks += finding.severity == "break"
        blind = always_blind or bool(commit.unreadable)
        result = result_of(commit.findings, unreadable=blind)
        commits.append(replace(commit, result=result, open_breaks=breaks))
        if not breaks and not blind:
            last_safe = commit.sha

    # A commit that could not be read may hide a break, whatever comes after it.
    unnamed = any(file not in named for commit in commits for file in commit.unreadable)
    findings = worst_first(still_open.values(), history.sections)
    return replace(
        history,
        result=result_of(findings, unreadable=unnamed or bool(named)),
        sections=_sections(history.sections, findings, unreadable=unnamed, audit=False),
        commits=tuple(commits),
        open=findings,
        last_safe=last_safe,
    )


def recount(report: Report) -> Report:
    """Compute the results of a check or an audit from its findings."""
    audit = report.old is None
    unreadable = any(section.unreadable for section in report.sections)
    return replace(
        report,
        result=result_of(report.findings, unreadable=unreadable, audit=audit),
        sections=_sections(report.sections, report.findings, unreadable=False, audit=audit),
    )


def key_of(finding: Finding) -> Key:
    return finding.downstream, finding.fingerprint


def worst_first(findings: Iterable[Finding], sections: tuple[Section, ...]) -> tuple[Finding, ...]:
    """By section, then worst first, a cause's findings together; ties keep their order."""
    place = {section.downstream.name: index for index, section in enumerate(sections)}
    causes: dict[Key, list[Finding]] = {}
    for finding in sorted(findings, key=lambda f: (place.get(f.downstream, 0), _rank(f))):
        causes.setdefault((finding.downstream, finding.cause), []).append(finding)
    return tuple(finding for group in causes.values() for finding in group)


def _rank(finding: Finding) -> tuple[int, int]:
    return _STATUSES.index(finding.status), _SEVERITIES.index(finding.severity)


def _sections(
    sections: tuple[Section, ...], findings: tuple[Finding, ...], *, unreadable: bool, audit: bool
) -> tuple[Section, ...]:
    return tuple(
        replace(
            section,
            result=result_of(
                tuple(f for f in findings if f.downstream == section.downstream.name),
                unreadable=unreadable or bool(section.unreadable),
                audit=audit,
            ),
        )
        for section in sections
    )

"""What follows from a report's findings: its results, and what a history leaves open."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from stages.model.reasons import Shared
from stages.model.report import Commit, CommitReport, Finding, History, Report, Section, result_of
from stages.rules.catalog import RULES

Key = tuple[str, str]
Line = tuple[str, str, int]

_SEVERITIES = ("break", "review", "note")
_STATUSES = ("introduced", "preexisting", "fixed")


def tally(history: History) -> History:
    """Compute `open`, `open_breaks`, `last_safe` and every result from the commits' findings."""
    named = {file for section in history.sections for file in section.unreadable}
    always_blind = any(file.side == "downstream" for file in named)
    running = OpenFindings()
    commits = []
    last_safe = None
    blind = False
    for commit in history.commits:
        running.enter(commit)
        running.correct(commit)
        # A commit that changes no Python names no file, and is as blind as the one before it.
        if commit.unreadable:
            blind = any(file.side != "old" for file in commit.unreadable)
        result = result_of(commit.findings, unreadable=always_blind or bool(commit.unreadable))
        commits.append(replace(commit, result=result, open_breaks=running.breaks))
        if not (running.breaks or running.uncovered or always_blind or blind or commit.unreadable):
            last_safe = commit.sha

    # A commit that could not be read may hide a break, whatever comes after it.
    unnamed = any(file not in named for commit in commits for file in commit.unreadable)
    findings = worst_first(running.open.values(), history.sections)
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
    unreadable |= any(each.old and each.name in report.unchecked for each in report.upstreams)
    return replace(
        report,
        result=result_of(report.findings, unreadable=unreadable, audit=audit),
        sections=_sections(report.sections, report.findings, unreadable=False, audit=audit),
    )


def key_of(finding: Finding) -> Key:
    return finding.downstream, finding.fingerprint


def worst_first(findings: Iterable[Finding], sections: tuple[Section, ...]) -> tuple[Finding, ...]:
    """By section, shipped files first, worst first, a cause together; ties keep their order."""
    place = {section.downstream.name: index for index, section in enumerate(sections)}
    causes: dict[tuple[str, bool, str], list[Finding]] = {}
    for finding in sorted(
        findings, key=lambda f: (place.get(f.downstream, 0), not f.shipped, _rank(f))
    ):
        causes.setdefault((finding.downstream, finding.shipped, finding.cause), []).append(finding)
    return tuple(finding for group in causes.values() for finding in group)


class OpenFindings:
    """What is open, commit by commit.

    A commit is compared with its parent, so a failure is only a review there if the parent hid it.
    Where the range itself did the hiding, the start of the range had no such excuse.
    """

    def __init__(self) -> None:
        self.open: dict[Key, Finding] = {}
        self.breaks = 0
        self.uncovered: set[Key] = set()  # they fail, and may have worked at the start
        self._broken_lines: Counter[Line] = Counter()

    def enter(self, commit: CommitReport) -> None:
        blame = Commit(commit.sha, commit.subject, commit.date, commit.pull_request)
        introduced = [
            replace(finding, severity="break", reason="", reason_code="")
            if finding.severity == "review"
            and finding.reason_code in (Shared.ALREADY_FAILING.tag, Shared.UNKNOWN_AT_OLD.tag)
            and RULES[finding.rule].severity == "break"
            and self._broken_lines[line_of(finding)]
            else finding
            for finding in commit.findings
            if finding.status == "introduced"
        ]
        breaks_before = self.breaks
        for finding in commit.findings:
            if finding.status == "fixed":
                self._close(key_of(finding))
        mends = self.breaks < breaks_before or any(f.side == "old" for f in commit.unreadable)
        for finding in introduced:
            key = key_of(finding)
            # A line that fails already stays with its first commit, unless it gets worse.
            if key not in self.open or _rank(finding) < _rank(self.open[key]):
                self._close(key)
                self.open[key] = replace(finding, commit=blame)
                self._count(finding, 1)
                if mends and finding.reason_code == Shared.UNKNOWN_AT_OLD.tag:
                    self.uncovered.add(key)

    def correct(self, commit: CommitReport) -> None:
        blame = Commit(commit.sha, commit.subject, commit.date, commit.pull_request)
        for finding in commit.since_old:
            self._close(key_of(finding))
            if finding.status == "introduced":
                self.open[key_of(finding)] = replace(finding, commit=blame)
                self._count(finding, 1)

    def _close(self, key: Key) -> None:
        if gone := self.open.pop(key, None):
            self._count(gone, -1)
            self.uncovered.discard(key)

    def _count(self, finding: Finding, step: int) -> None:
        if finding.severity == "break":
            self.breaks += step
            self._broken_lines[line_of(finding)] += step


def line_of(finding: Finding) -> Line:
    return finding.downstream, finding.file, finding.line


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

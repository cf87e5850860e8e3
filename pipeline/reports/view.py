"""How every format arranges a report: labels, causes, and the commits that matter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from stages.model.report import (
    CommitReport,
    Evidence,
    Finding,
    History,
    Report,
    Section,
    Unreadable,
)

Label = Literal["break", "review", "note", "preexisting", "fixed"]
LABELS: tuple[Label, ...] = ("break", "review", "note", "preexisting", "fixed")


class Cause(NamedTuple):
    """Findings of one root cause and status. The first is the worst, and speaks for all."""

    label: Label
    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        return self.findings[0]


class CauseEvent(NamedTuple):
    """A cause that one commit introduced or fixed."""

    cause: Cause
    other: CommitReport | None  # the commit in the range that later fixed it, or introduced it

    @property
    def came_and_went(self) -> bool:
        return self.other is not None and self.cause.label != "fixed"


def label_of(finding: Finding, report: Report | History) -> Label:
    """The finding's status if it is fixed, or pre-existing outside an audit; else its severity."""
    if finding.status == "fixed":
        return "fixed"
    if finding.status == "preexisting" and report.old is not None:
        return "preexisting"
    return finding.severity


def listed(report: Report | History) -> tuple[Finding, ...]:
    return report.findings if isinstance(report, Report) else report.open


def listed_in(section: Section, report: Report | History) -> tuple[Finding, ...]:
    if len(report.sections) == 1:
        return listed(report)
    return tuple(f for f in listed(report) if f.downstream == section.downstream.name)


def causes(findings: Iterable[Finding], report: Report | History) -> list[Cause]:
    """Worst first, and those outside the shipped packages after all the others."""
    groups: dict[tuple[str, str, str, bool], list[Finding]] = {}
    for f in sorted(findings, key=lambda f: (not f.shipped, LABELS.index(label_of(f, report)))):
        groups.setdefault((f.downstream, f.status, f.cause, f.shipped), []).append(f)
    return [Cause(label_of(group[0], report), tuple(group)) for group in groups.values()]


def beside_edit(finding: Finding) -> list[Evidence]:
    """Downstream's lines, to show beside upstream's edit."""
    return [line for line in finding.evidence if finding.change and line.side == "downstream"]


def stale_in(report: Report | History) -> list[Finding]:
    """The highest-ranked notes, to name in a line each, unless they are listed in full."""
    named = report.stale if isinstance(report, Report) else ()
    return [note for note in named if note not in listed(report)]


def foremost(findings: Sequence[Finding], report: Report | History, room: int) -> list[Finding]:
    """The `room` findings to keep where not all fit, in their own order.

    The worst are kept. Among equals, each cause gets one before any gets two.
    """
    seen: Counter[tuple[str, str, bool]] = Counter()
    ranks = []
    for index, f in enumerate(findings):
        key = f.downstream, f.cause, f.shipped
        seen[key] += 1
        ranks.append((LABELS.index(label_of(f, report)), not f.shipped, seen[key], index))
    return [findings[index] for index in sorted(rank[-1] for rank in sorted(ranks)[:room])]


def changes(history: History) -> list[tuple[CommitReport, list[CauseEvent]]]:
    """The commits that introduced or fixed something, or could not be read; oldest first."""
    other: dict[tuple[int, Finding], int] = {}
    waiting: dict[tuple[str, str], list[tuple[int, Finding]]] = {}
    told: list[list[Finding]] = []
    for index, commit in enumerate(history.commits):
        # Where the comparison with old disagrees with that with the parent, it has the last word.
        overruled = set(map(_key, commit.since_old))
        own = [f for f in commit.findings if _key(f) not in overruled]
        told.append(
            own + [f for f in commit.since_old if f.status != "fixed" or _key(f) in waiting]
        )
        for finding in sorted(told[-1], key=lambda f: f.status != "fixed"):
            key = _key(finding)
            if finding.status == "introduced":
                waiting.setdefault(key, []).append((index, finding))
            elif finding.status == "fixed":
                for earlier in waiting.pop(key, ()):
                    other[earlier] = index
                    other.setdefault((index, finding), earlier[0])
    story = []
    for index, commit in enumerate(history.commits):
        groups: dict[int | None, list[Finding]] = {}
        for finding in told[index]:
            groups.setdefault(other.get((index, finding)), []).append(finding)
        made = [
            CauseEvent(cause, None if partner is None else history.commits[partner])
            for partner, group in groups.items()
            for cause in causes(group, history)
        ]
        if made or commit.unreadable:
            made.sort(key=lambda c: (not c.cause.first.shipped, LABELS.index(c.cause.label)))
            story.append((commit, made))
    return story


def unreadable_in(section: Section, report: Report | History) -> list[Unreadable]:
    """The unreadable files to list under `section`.

    A history's commits do not say which downstream needed a file, so the first section lists those.
    """
    files = set(section.unreadable)
    if isinstance(report, History) and section is report.sections[0]:
        named = {file for each in report.sections for file in each.unreadable}
        files |= {file for commit in report.commits for file in commit.unreadable} - named
    return sorted(files)


def _key(finding: Finding) -> tuple[str, str]:
    return finding.downstream, finding.fingerprint

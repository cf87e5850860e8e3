"""What a report of `deps` has besides a check's: the table of packages, chains, and where a
finding in a dependency is placed."""

from collections import defaultdict
from typing import Literal, NamedTuple, TypeGuard, get_args

from pipeline.reports.escape import plain
from stages.model.report import Finding, History, Link, Report, Section, result_of

Verdict = Literal["breaks", "review", "not checked", "pass", "added"]  # worst first
HEADINGS = ("package", "old", "new", "verdict")
REACHED = "the project reaches it by"
_CELL = 60


class Row(NamedTuple):
    """A package that moved, as `plain` text."""

    package: str
    old: str
    new: str
    verdict: Verdict


class Anchor(NamedTuple):
    """A place in the project's repository. With no line, it is the whole file."""

    file: str
    line: int | None = None
    source: str = ""

    def __str__(self) -> str:
        return plain(self.file) + (f":{self.line}" if self.line else "")


def is_of_locks(report: Report | History) -> TypeGuard[Report]:
    return isinstance(report, Report) and report.is_of_locks


def rows(report: Report) -> list[Row]:
    """Worst first, then by name. A finding outweighs all else that may be said of a package."""
    caused: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        caused[finding.upstream].append(finding)
    found = []
    for each in report.upstreams:
        verdict: Verdict = result_of(tuple(caused[each.name]), unreadable=False)
        if verdict == "pass" and each.name in report.unchecked:
            verdict = "not checked"
        elif verdict == "pass" and each.old is None:
            verdict = "added"
        old = "none" if each.old is None else each.old
        new = "removed" if each.new is None else each.new
        found.append(Row(plain(each.name, _CELL), plain(old, _CELL), plain(new, _CELL), verdict))
    return sorted(found, key=lambda row: (get_args(Verdict).index(row.verdict), row.package))


def title(report: Report) -> str:
    """`3 packages moved in uv.lock`."""
    number, new = len(report.upstreams), plain(report.new.name)
    moved = f"{number:,} packages" if number > 1 else "1 package" if number else "no package"
    if report.old is None or report.old.name == report.new.name:
        return f"{moved} moved in {new}"
    return f"{moved} moved from {plain(report.old.name)} to {new}"


def compared(report: Report) -> str:
    """`compared uv.lock (HEAD) with uv.lock (on disk)`."""
    sides = (
        plain(side.name if side.label in ("", side.name) else f"{side.name} ({side.label})")
        for side in (report.old, report.new)
        if side
    )
    return f"compared {' with '.join(sides)}"


def advice(report: Report | History) -> list[str]:
    texts = (plain(each.text) for each in report.advice) if is_of_locks(report) else ()
    return list(dict.fromkeys(texts))


def is_dependency(section: Section, report: Report | History) -> bool:
    return is_of_locks(report) and section is not report.sections[0]


def dependency_of(finding: Finding, report: Report | History) -> str:
    """The name and version of the locked package that has the finding. Empty for any other."""
    if not is_of_locks(report) or finding.downstream == report.sections[0].downstream.name:
        return ""
    known = (s.downstream for s in report.sections if s.downstream.name == finding.downstream)
    version = next((each.version for each in known), None)
    return plain(f"{finding.downstream} {version}" if version else finding.downstream)


def anchor(finding: Finding, report: Report | History) -> Anchor | None:
    """What stands for a finding in a dependency, whose own file is not in the repository.

    That is the project's line which leads to it, or else the lock.
    """
    if not dependency_of(finding, report):
        return None
    first = finding.chain[0] if finding.chain else None
    if first and first.line and first.downstream == report.sections[0].downstream.name:
        return Anchor(first.file, first.line, first.source)
    return Anchor(report.new.name)


def chain(finding: Finding) -> list[str]:
    """A line of `plain` text for each link, the project's own first."""
    return [_link(link) for link in finding.chain]


def chain_in_message(finding: Finding) -> list[str]:
    return [f"reached by {line}" for line in chain(finding)]


def _link(link: Link) -> str:
    name, source = plain(link.downstream), plain(link.source.strip(), 140)
    start = (
        f"{plain(link.file)}:{link.line} in {name}" if link.line else f"an entry point of {name}"
    )
    return f"{start}, to {plain(link.leads_to)}" + (f": {source}" if source else "")

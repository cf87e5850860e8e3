"""The sentences that formats share. Each comes back as `plain` text on one line."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.reports import locks
from pipeline.reports.escape import plain
from pipeline.reports.view import Cause, CauseEvent, beside_edit, label_of, listed, unreadable_in
from stages.model.report import (
    Commit,
    CommitReport,
    Evidence,
    Finding,
    History,
    Report,
    Revision,
    Section,
    Unreadable,
)
from stages.model.usage import Dependent

UNSHIPPED = "outside the shipped packages"
STALE = "worth a look, though no break is proved"
STALE_HINT = "`--show notes` gives them all, with upstream's changes"


class Remark(NamedTuple):
    """A line of explanation, with the source line that it cites, if any."""

    text: str
    source: str = ""


def title(report: Report | History) -> str:
    if locks.is_of_locks(report):
        return locks.title(report)
    if report.old is None:
        return f"audit against {revision(report.new)}"
    new = plain(report.new.label) if report.new.name == report.old.name else revision(report.new)
    return f"{revision(report.old)} to {new}"


def revision(of: Revision) -> str:
    is_repeat = of.label.replace("-", "_") in ("", of.name.replace("-", "_"))
    return plain(of.name if is_repeat else f"{of.name} {of.label}")


def section_name(section: Section, report: Report | History) -> str:
    of = section.downstream
    if of.version and locks.is_dependency(section, report):
        return plain(f"{of.name} {of.version}")
    return revision(of)


def outcome(report: Report | History) -> str:
    """What follows the result: `3 breaks from 2 causes, 1 to review`."""
    findings = listed(report)
    tally = Counter(label_of(finding, report) for finding in findings)
    roots = {f.cause for f in findings if label_of(f, report) == "break"}
    unreadable = {file for section in report.sections for file in unreadable_in(section, report)}
    breaks = count(tally["break"], "break") if tally["break"] else "no breaks"
    if isinstance(report, History):
        breaks += " open"
    if tally["break"] > 1:
        breaks += f" from {count(len(roots), 'cause')}"
    parts = [
        (tally["review"], f"{tally['review']:,} to review"),
        (len(unreadable), count(len(unreadable), "unreadable file")),
        (tally["note"], count(tally["note"], "note")),
        (tally["preexisting"], f"{tally['preexisting']:,} pre-existing"),
        (tally["fixed"], f"{tally['fixed']:,} fixed"),
        (report.suppressed, f"{report.suppressed:,} suppressed"),
        (len(report.warnings), count(len(report.warnings), "warning")),
    ]
    return ", ".join([breaks, *(text for number, text in parts if number)])


def coverage(section: Section, report: Report | History) -> str:
    text = counted(section, section_name(section, report))
    if isinstance(report, Report) and report.passed and section is report.sections[0]:
        text += f"; nothing found in {count(len(report.passed), 'other package')}"
    return text


def counted(section: Section | Dependent, name: str) -> str:
    text = f"checked {count(section.sites, 'site')} in {name}"
    text += ", where the change may reach" * (isinstance(section, Section) and section.is_partial)
    if not section.unknown:
        return text
    reasons = sorted(section.unknown.items(), key=lambda item: (-item[1], item[0]))
    why = ", ".join(f"{plain(reason)}: {number:,}" for reason, number in reasons)
    return f"{text}; {sum(section.unknown.values()):,} unknown ({why})"


def unreadable_file(file: Unreadable) -> str:
    return f"cannot read {plain(file.file)} ({file.side}): {plain(file.reason)}"


def unreadable_of(section: Section, file: Unreadable, report: Report | History) -> str:
    """The same for a format with no sections, where a dependency's file needs its package."""
    is_foreign = file.side == "downstream" and locks.is_dependency(section, report)
    return f"in {section_name(section, report)}, " * is_foreign + unreadable_file(file)


def warnings(report: Report | History) -> list[str]:
    return [plain(warning) for warning in report.warnings]


def outside(finding: Finding) -> str:
    """What follows the place of a finding in a test or a script; nothing for the others."""
    return "" if finding.shipped else f" ({UNSHIPPED})"


def place(finding: Finding) -> str:
    return f"{plain(finding.file)}:{finding.line}"


def headline(finding: Finding, report: Report | History) -> str:
    """A finding in one line, for the formats that have no room for its source."""
    where = f" in {plain(finding.downstream)}" if len(report.sections) > 1 else ""
    tense = {"fixed": "before the fix, ", "preexisting": "already at old, "}
    when = tense.get(label_of(finding, report), "")
    happens = f"{plain(finding.effect)}{outside(finding)}"
    if dependency := locks.dependency_of(finding, report):
        return f"{plain(finding.message)}; {when}{place(finding)} in {dependency} {happens}"
    return f"{plain(finding.message)}; {when}this line{where} {happens}"


def stale(note: Finding, report: Report | History) -> str:
    """A ranked note in one line, after its place."""
    where = f" in {plain(note.downstream)}" if len(report.sections) > 1 else ""
    return f"{plain(note.message)}{where}{outside(note)}"


def effect(finding: Finding) -> str:
    return plain(
        f"before the fix: {finding.effect}" if finding.status == "fixed" else finding.effect
    )


def remarks(finding: Finding, beside: Sequence[Evidence] = ()) -> list[Remark]:
    """All that is known of a finding besides its message, line and signatures.

    `beside` is the evidence that the format shows in a place of its own.
    """
    found = []
    if finding.old:
        found.append(Remark(f"was defined at {plain(finding.old.file)}:{finding.old.line}"))
    if finding.new:
        verb = "is now" if finding.old else "is"
        found.append(Remark(f"{verb} defined at {plain(finding.new.file)}:{finding.new.line}"))
    return found + explanations(finding, beside)


def explanations(finding: Finding, beside: Sequence[Evidence] = ()) -> list[Remark]:
    found = []
    if finding.path:
        found.append(Remark(f"override path: {plain(', '.join(finding.path))}"))
    for line in (each for each in finding.evidence if each not in beside):
        where = f"{plain(line.file)}:{line.line} ({line.side})"
        found.append(Remark(f"{plain(line.label)}: {where}", plain(line.source.strip(), 140)))
    if finding.reason:
        kind = "review" if finding.severity == "review" else "note"
        found.append(Remark(f"{kind}: {plain(finding.reason)}"))
    if finding.commit:
        verb = "fixed" if finding.status == "fixed" else "introduced"
        found.append(Remark(f"{verb} by {commit_line(finding.commit)}"))
    if finding.help and finding.status != "fixed":
        found.append(Remark(f"help: {plain(finding.help)}"))
    return found


def besides_edit(finding: Finding) -> list[Remark]:
    """Its remarks, for a format that shows upstream's edit and the lines beside it."""
    return remarks(finding, beside_edit(finding))


def split(each: Sequence[list[Remark]]) -> tuple[list[Remark], list[list[Remark]]]:
    """The remarks that all of a cause's findings share, and the rest of each one's."""
    shared = [remark for remark in each[0] if all(remark in own for own in each)]
    return shared, [[remark for remark in own if remark not in shared] for own in each]


def by_site(
    cause: Cause, own: Sequence[list[Remark]], report: Report | History
) -> list[tuple[Finding, list[Remark]]]:
    """Each site once, with the remarks of all its findings: a call can lack four arguments."""
    sites: dict[object, tuple[Finding, list[Remark]]] = {}
    for finding, remarks in zip(cause.findings, own, strict=True):
        span = finding.file, finding.line, finding.column, finding.end_line, finding.end_column
        key = span, label_of(finding, report), finding.effect, finding.old, finding.new
        said = sites.setdefault(key, (finding, []))[1]
        heading = departure(finding, cause, report)
        said += [Remark(heading)] * bool(heading) + remarks
    return [(finding, [*dict.fromkeys(said)]) for finding, said in sites.values()]


def departure(finding: Finding, cause: Cause, report: Report | History) -> str:
    """A finding's own heading, where its cause's would misstate it."""
    label, first = label_of(finding, report), cause.first
    if (label, finding.rule, finding.message) == (cause.label, first.rule, first.message):
        return ""
    message = "" if finding.message == first.message else f": {plain(finding.message)}"
    return f"{label}[{plain(finding.rule)}]{message}"


def fate(change: CauseEvent) -> str:
    if change.other is None:
        return "was broken before this range" if change.cause.label == "fixed" else "still open"
    if change.came_and_went:
        return f"came and went: fixed by {short(change.other.sha)}"
    return f"introduced by {short(change.other.sha)}"


def last_safe(history: History) -> str:
    for index, commit in enumerate(history.commits):
        if commit.sha == history.last_safe:
            behind = len(history.commits) - 1 - index
            where = (
                f"{count(behind, history.step)} before the end"
                if behind
                else "the end of the range"
            )
            return f"{commit_line(commit)}, {where}"
    return f"none in this range; stay at {plain(history.old.label)}"


def commit_line(commit: Commit | CommitReport) -> str:
    if _is_version(commit.sha):
        return subject(commit) + (f" ({day(commit)})" if commit.date else "")
    return f"{short(commit.sha)} {day(commit)} {subject(commit)}"


def subject(commit: Commit | CommitReport) -> str:
    text = plain(commit.subject, 200)
    number = f"#{commit.pull_request}"
    return text if commit.pull_request is None or number in text else f"{text} ({number})"


def day(commit: Commit | CommitReport) -> str:
    return plain(commit.date[:10])


def short(sha: str) -> str:
    return plain(sha if _is_version(sha) else sha[:10])


def _is_version(sha: str) -> bool:
    """Whether the step is a release, which has its version in place of a commit's id."""
    return len(sha) < 40 and sha[:1].isdigit() and ("." in sha or sha.isdigit())


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    return f"{number:,} {noun}{ending}"

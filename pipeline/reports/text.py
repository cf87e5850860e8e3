"""The report for a terminal or a log. No line begins with text that came from the input."""

from collections.abc import Callable, Iterator

from pipeline.reports import locks, words
from pipeline.reports.code import edit, excerpt, quoted, shortened, signatures
from pipeline.reports.columns import padded
from pipeline.reports.escape import plain, width
from pipeline.reports.view import (
    Cause,
    causes,
    changes,
    label_of,
    listed_in,
    stale_in,
    unreadable_in,
)
from stages.model.report import Finding, History, Report

Paint = Callable[[str, str], str]

_STYLES = {
    "break": "1;31",
    "breaks": "1;31",
    "review": "1;33",
    "not checked": "1;33",
    "note": "1;36",
    "preexisting": "1;35",
    "fixed": "1;32",
    "pass": "1;32",
    "removed": "31",
    "added": "32",
    "frame": "1;34",
    "strong": "1",
    "faint": "2",
}


def render(report: Report | History, color: bool = False) -> str:
    paint = painter(color)
    lines = list(_story(report, paint)) if isinstance(report, History) else []
    lines += _moved(report, paint) if locks.is_of_locks(report) else ()
    stale = list(_stale(report, paint))
    for section in report.sections:
        if len(report.sections) > 1:
            heading = f"== {words.section_name(section, report)}: {section.result}"
            lines += [paint("strong", heading), ""]
        for cause in causes(listed_in(section, report), report):
            lines += [*diagnostic(cause, report, paint), ""]
        lines += stale if len(report.sections) == 1 else ()
        for file in unreadable_in(section, report):
            lines.append(f"{paint('review', 'unreadable')}: {words.unreadable_file(file)}")
        lines.append(paint("faint", words.coverage(section, report)))
        if len(report.sections) > 1:
            lines.append("")
    lines += stale if len(report.sections) > 1 else ()
    for unused in report.unused_suppressions:
        lines.append(f"{paint('note', 'unused suppression')}: {plain(unused)}")
    if isinstance(report, History):
        lines.append(f"{paint('strong', 'last safe ' + report.step)}: {words.last_safe(report)}")
    lines += [f"{paint('review', 'warning')}: {text}" for text in words.warnings(report)]
    lines.append(result_line(report, paint))
    return "\n".join(lines) + "\n"


def painter(color: bool) -> Paint:
    return _in_color if color else _as_is


def result_line(report: Report | History, paint: Paint | None = None) -> str:
    result = (paint or _as_is)(report.result, report.result)
    return f"{result}: {words.outcome(report)} ({words.title(report)})"


def diagnostic(cause: Cause, report: Report | History, paint: Paint | None = None) -> Iterator[str]:
    paint = paint or _as_is
    yield _heading(cause, cause.label, paint)
    shown, edits = None, set[tuple[str, ...]]()
    chain: list[str] = []
    shared, own = words.split([words.besides_edit(finding) for finding in cause.findings])
    gutter = len(str(max(finding.line for finding in cause.findings)))
    for finding, remarks in words.by_site(cause, own, report):
        pair = [side and side.signature for side in (finding.old, finding.new)]
        if pair != shown:
            yield from _signatures(finding, paint)
            shown = pair
        yield from site_lines(finding, label_of(finding, report), gutter, paint)
        if finding.change:
            yield from _edit(finding, finding.change not in edits, " " * (gutter + 1), paint)
            edits.add(finding.change)
        yield from remark_lines(remarks, " " * (gutter + 1), paint)
        before, chain = chain, locks.chain(finding)
        yield from _chain(chain, chain == before, " " * (gutter + 1), paint)
    yield from remark_lines(shared, "  ", paint)


def _moved(report: Report, paint: Paint) -> Iterator[str]:
    if rows := locks.rows(report):
        bar = paint("frame", "|")
        head, *body = padded([locks.HEADINGS, *rows])
        yield f"{bar} {paint('strong', '  '.join(head))}"
        for *cells, verdict in body:
            yield f"{bar} {'  '.join(cells)}  {paint(verdict, verdict)}"
    else:
        yield "no package moved"
    yield from (paint("faint", locks.compared(report)), "")
    if advice := locks.advice(report):
        yield from (f"{paint('strong', 'advice')}: {text}" for text in advice)
        yield ""


def _chain(links: list[str], is_repeat: bool, indent: str, paint: Paint) -> Iterator[str]:
    if links and is_repeat:
        yield f"{indent}{paint('frame', '=')} {locks.REACHED} the same lines"
    elif links:
        yield f"{indent}{paint('frame', '=')} {locks.REACHED}:"
        yield from (f"{indent}  {paint('frame', '|')} {link}" for link in links)


def _heading(cause: Cause, style: str, paint: Paint) -> str:
    tag = paint(style, f"{cause.label}[{plain(cause.first.rule)}]")
    return f"{tag}{paint('strong', ': ' + plain(cause.first.message))}"


def _signatures(finding: Finding, paint: Paint) -> Iterator[str]:
    for side, pieces in zip(("old", "new"), signatures(finding), strict=True):
        if pieces:
            yield f"  {paint('frame', side + ':')} {shortened(pieces)}"


def site_lines(finding: Finding, label: str, gutter: int, paint: Paint) -> Iterator[str]:
    where = f"{words.place(finding)}:{finding.column}{words.outside(finding)}"
    yield f"  {paint('frame', '-->')} {where}"
    before, site, after = excerpt(finding)
    bar = paint("frame", f"{'':{gutter}} |")
    carets = f"{'^' * max(width(site), 1)} {words.effect(finding)}".rstrip()
    yield bar
    yield f"{paint('frame', f'{finding.line:>{gutter}} |')} {before}{site}{after}"
    yield f"{bar} {' ' * width(before)}{paint(label, carets)}"


def remark_lines(remarks: list[words.Remark], indent: str, paint: Paint) -> Iterator[str]:
    for text, source in remarks:
        yield f"{indent}{paint('frame', '=')} {text}"
        if source:
            yield f"{indent}  {paint('frame', '|')} {source}"


def _edit(finding: Finding, is_first: bool, indent: str, paint: Paint) -> Iterator[str]:
    mark, bar = f"{indent}{paint('frame', '=')}", f"{indent}  {paint('frame', '|')}"
    if is_first:
        yield f"{mark} upstream's change:"
        for line in edit(finding):
            style = {"-": "removed", "+": "added", "@": "faint"}.get(line[:1])
            yield f"{bar} {paint(style, line) if style else line}"
    for heading, lines in quoted(finding):
        yield f"{mark} {heading}:"
        yield from (f"{indent}  {line}" for line in lines)


def _stale(report: Report | History, paint: Paint) -> Iterator[str]:
    if notes := stale_in(report):
        yield f"{paint('strong', words.STALE)} ({words.STALE_HINT}):"
        for note in notes:
            tag = paint("note", f"note[{plain(note.rule)}]")
            yield f"  {tag} {words.place(note)}: {words.stale(note, report)}"
        yield ""


def _story(history: History, paint: Paint) -> Iterator[str]:
    story = changes(history)
    for commit, made in story:
        yield f"{paint('strong', history.step)} {words.commit_line(commit)}"
        for change in made:
            style = "faint" if change.came_and_went else change.cause.label
            yield f"  {_heading(change.cause, style, paint)} ({words.fate(change)})"
            yield from dict.fromkeys(
                _mention(finding, change.cause, history, paint) for finding in change.cause.findings
            )
        for file in commit.unreadable:
            yield f"  {paint('review', 'unreadable')}: {words.unreadable_file(file)}"
        yield ""
    yield f"{words.count(len(history.commits), history.step)}, {len(story):,} with findings"
    if history.open:
        yield from ("", paint("strong", f"still open at {plain(history.new.label)}:"), "")


def _mention(finding: Finding, cause: Cause, history: History, paint: Paint) -> str:
    name = f" in {plain(finding.downstream)}" if len(history.sections) > 1 else ""
    own = f": {plain(finding.message)}" if finding.message != cause.first.message else ""
    return f"    {paint('frame', '-->')} {words.place(finding)}{name}{words.outside(finding)}{own}"


def _in_color(style: str, text: str) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def _as_is(style: str, text: str) -> str:
    return text

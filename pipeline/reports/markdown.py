"""GitHub-flavoured Markdown, for a pull request or a job summary.

A forge links `@name`, `#12` and URLs even where they are escaped. Only code is left alone, so
whatever might be taken for markup is set as code.
"""

import re
from collections.abc import Iterator, Sequence

from pipeline.reports import locks, words
from pipeline.reports.code import edit, excerpt, quoted, shortened, signatures
from pipeline.reports.escape import plain, width
from pipeline.reports.view import (
    LABELS,
    Cause,
    CauseEvent,
    causes,
    changes,
    foremost,
    listed,
    stale_in,
    unreadable_in,
)
from stages.model.report import CommitReport, Finding, History, Report

MAX_BYTES = 1_000_000  # GitHub drops a job summary over 1 MiB; a step may add a little of its own
_PLACES_IF_CUT = 20
_WORD = re.compile(r"`[^`]+`|[^ ]+")
_ORDINARY = re.compile(r"(?!www\.|gh-\d)(?:[^\W_]|[-.,;'\"/=])*", re.IGNORECASE)


def render(report: Report | History) -> str:
    document, room = _document(report, None), _longest_list(report)
    while room and (size := len(document.encode())) > MAX_BYTES:
        room = int(0.98 * room * MAX_BYTES / size)
        document = _document(report, room)
    return document


def _longest_list(report: Report | History) -> int:
    commits = report.commits if isinstance(report, History) else ()
    return max(
        len(listed(report)),
        sum(len(commit.findings) + len(commit.since_old) for commit in commits),
        sum(len(unreadable_in(section, report)) for section in report.sections),
        len(report.warnings),
        max(len(report.upstreams), len(report.advice)) if locks.is_of_locks(report) else 0,
        len(report.unused_suppressions),
    )


def _document(report: Report | History, room: int | None) -> str:
    """With `room`, it has at most that many findings, and that many items in any other list."""
    kept = listed(report) if room is None else foremost(listed(report), report, room)
    blocks = [
        f"## knockon: {report.result}",
        f"**{words.outcome(report).capitalize()}** ({prose(words.title(report))}).",
        "" if room is None else _cut(report, len(kept)),
        *(_moved(report, room) if locks.is_of_locks(report) else ()),
        bullets([f"warning: {text}" for text in words.warnings(report)], room),
    ]
    if isinstance(report, History):
        blocks += _history(report, room)
    for section in report.sections:
        is_alone = len(report.sections) == 1
        if not is_alone:
            name = prose(words.section_name(section, report))
            blocks.append(f"### In {name}: {section.result}")
        if isinstance(report, Report):
            own = [f for f in kept if is_alone or f.downstream == section.downstream.name]
            for cause in causes(own, report):
                blocks += _cause(cause, report)
        blocks.append(bullets([*map(words.unreadable_file, unreadable_in(section, report))], room))
        blocks.append(f"C{prose(words.coverage(section, report))[1:]}.")
    if notes := stale_in(report):
        blocks.append(f"**{words.STALE.capitalize()}.** {words.STALE_HINT}.")
        blocks.append("\n".join(_stale(note, report) for note in notes))
    unused = [f"unused suppression: {plain(text)}" for text in report.unused_suppressions]
    blocks.append(bullets(unused, room))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _moved(report: Report, room: int | None) -> Iterator[str]:
    rows = locks.rows(report)
    lines = [row(locks.HEADINGS), row(["---"] * len(locks.HEADINGS))]
    for *cells, verdict in rows[:room]:
        shown = verdict if verdict in ("pass", "added") else f"**{verdict}**"
        lines.append(row([*map(prose, cells), shown]))
    if rows:  # else the line above has said that none moved
        yield "\n".join(lines)
    if room is not None and room < len(rows):
        yield f"The table has the worst {room:,} of {len(rows):,} rows."
    yield f"C{prose(locks.compared(report))[1:]}."
    yield bullets([f"advice: {text}" for text in locks.advice(report)], room)


def _stale(note: Finding, report: Report | History) -> str:
    said = prose(words.stale(note, report))
    return f"- note {code(plain(note.rule))} at {code(words.place(note))}: {said}"


def _cut(report: Report | History, kept: int) -> str:
    total = len(listed(report))
    is_short = isinstance(report, Report) and kept < total
    share = f" It shows the worst {kept:,} of {total:,} findings." if is_short else ""
    return (
        f"**This report is cut** to fit GitHub's limit of 1 MiB.{share} "
        "The formats `text`, `html` and `json` are never cut."
    )


def _cause(cause: Cause, report: Report) -> Iterator[str]:
    first = cause.first
    level = "####" if len(report.sections) > 1 else "###"
    yield f"{level} {cause.label} {code(plain(first.rule))}: {prose(plain(first.message))}"
    shared, own = words.split([words.besides_edit(finding) for finding in cause.findings])
    shown, edits = None, set[tuple[str, ...]]()
    chain: list[str] = []
    for finding, remarks in zip(cause.findings, own, strict=True):
        old, new = map(shortened, signatures(finding))
        if (old, new) != shown and (old or new):
            marked = [("  ", old)] if old == new else [("- ", old), ("+ ", new)]
            yield fence("diff", [mark + text for mark, text in marked if text])
        shown = old, new
        where = code(words.place(finding)) + words.outside(finding)
        yield f"At {where}: {prose(words.effect(finding))}"
        before, site, after = excerpt(finding)
        number = str(finding.line)
        carets = " " * width(before) + "^" * max(width(site), 1)
        yield fence("text", [f"{number} | {before}{site}{after}", f"{'':{len(number)}} | {carets}"])
        if finding.change and finding.change not in edits:
            edits.add(finding.change)
            yield from ("Upstream's change:", fence("diff", edit(finding)))
        for heading, lines in quoted(finding):
            yield from (f"Downstream, {prose(heading)}:", fence("text", lines))
        earlier, chain = chain, locks.chain(finding)
        if chain and chain == earlier:
            yield f"{locks.REACHED.capitalize()} the same lines."
        elif chain:
            numbered = [f"{at}. {link}" for at, link in enumerate(chain, 1)]
            yield from (f"{locks.REACHED.capitalize()}:", fence("text", numbered))
        departure = words.departure(finding, cause, report)
        yield _remarks([words.Remark(departure), *remarks] if departure else remarks)
    if shared and len(cause.findings) > 1:
        yield "For all of these lines:"
    yield _remarks(shared)


def _history(history: History, room: int | None) -> Iterator[str]:
    story = changes(history)
    yield f"**Last safe {history.step}:** {prose(words.last_safe(history))}."
    events = [(commit, change) for commit, made in story for change in made]
    worst = sorted(range(len(events)), key=lambda index: _rank(events[index][1]))[:room]
    places = None if room is None else _PLACES_IF_CUT
    rows = [_row(*events[index], history, places) for index in sorted(worst)]
    if rows:
        step = history.step.capitalize()
        head = [f"| {step} | Date | Subject | Change | Lines | State |", "| --- " * 6 + "|"]
        yield "\n".join(head + rows)
    if len(rows) < len(events):
        yield f"The table has the worst {len(rows):,} of {len(events):,} rows."
    yield f"{words.count(len(history.commits), history.step)}, {len(story):,} with findings."


def _rank(change: CauseEvent) -> tuple[bool, int]:
    return change.other is not None, LABELS.index(change.cause.label)


def _row(commit: CommitReport, change: CauseEvent, history: History, room: int | None) -> str:
    first = change.cause.first
    lines = ", ".join(some([code(words.place(f)) for f in change.cause.findings], room))
    if len(history.sections) > 1:
        lines = f"{prose(plain(first.downstream))}: {lines}"
    still_open = change.other is None and change.cause.label != "fixed"
    cells = (
        code(words.short(commit.sha)),
        prose(words.day(commit)),
        code(words.subject(commit)),
        f"{change.cause.label} {code(plain(first.rule))}: {prose(plain(first.message))}",
        lines + words.outside(first),
        f"**{words.fate(change)}**" if still_open else words.fate(change),
    )
    return row(cells)


def row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _remarks(remarks: list[words.Remark]) -> str:
    return "\n".join(
        f"- {_item(text)}" + (f": {code(source)}" if source else "") for text, source in remarks
    )


def bullets(items: Sequence[str], room: int | None = None) -> str:
    return "\n".join(f"- {_item(item)}" for item in some(items, room))


def some(items: Sequence[str], room: int | None) -> Sequence[str]:
    if room is None or len(items) <= room:
        return items
    return [*items[:room], f"and {len(items) - room:,} more"]


def _item(text: str) -> str:
    """Text as Markdown for a list item, with a leading `-` or `1.` escaped."""
    return re.sub(r"^(\d*)([-.)])", r"\1\\\2", prose(text.strip()))


def prose(text: str) -> str:
    return _WORD.sub(_word, text)


def _word(match: re.Match[str]) -> str:
    word = match[0]
    if re.fullmatch("`[^`]+`", word):
        # Two code spans that touch would be read as one longer fence.
        touches = match.string[match.end() : match.end() + 1] not in ("", *" .,;:)")
        return code(word[1:-1]) + " " * touches
    start = len(word) - len(word.lstrip("("))
    core = word[start:].rstrip(".,;:" if "(" in word[start:] else ".,;:)")
    if _ORDINARY.fullmatch(core):
        return word
    return word[:start] + code(core) + word[start + len(core) :]


def code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " if not text or text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fence(language: str, lines: list[str]) -> str:
    ticks = "`" * max(_longest_run("\n".join(lines)) + 1, 3)
    return "\n".join([ticks + language, *lines, ticks])


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

"""GitHub-flavoured Markdown, for a pull request or a job summary.

A forge links `@name`, `#12` and URLs even where they are escaped. Only code is left alone, so
whatever might be taken for markup is set as code.
"""

import re
from collections.abc import Iterable, Iterator

from pipeline.reports import words
from pipeline.reports.code import excerpt, shortened, signatures
from pipeline.reports.escape import plain, width
from pipeline.reports.view import Cause, CauseEvent, causes, changes, listed_in, unreadable_in
from stages.model.report import CommitReport, History, Report

_WORD = re.compile(r"`[^`]+`|[^ ]+")
_ORDINARY = re.compile(r"(?!www\.|gh-\d)(?:[^\W_]|[-.,;'\"/=])*", re.IGNORECASE)


def render(report: Report | History) -> str:
    blocks = [
        f"## knockon: {report.result}",
        f"**{words.outcome(report).capitalize()}** ({_prose(words.title(report))}).",
        _list(f"warning: {text}" for text in words.warnings(report)),
    ]
    if isinstance(report, History):
        blocks += _history(report)
    for section in report.sections:
        if len(report.sections) > 1:
            blocks.append(f"### In {_prose(words.revision(section.downstream))}: {section.result}")
        if isinstance(report, Report):
            for cause in causes(listed_in(section, report), report):
                blocks += _cause(cause, report)
        blocks.append(_list(map(words.unreadable_file, unreadable_in(section, report))))
        blocks.append(f"C{_prose(words.coverage(section))[1:]}.")
    blocks.append(_list(f"unused suppression: {plain(t)}" for t in report.unused_suppressions))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cause(cause: Cause, report: Report) -> Iterator[str]:
    first = cause.first
    level = "####" if len(report.sections) > 1 else "###"
    yield f"{level} {cause.label} {_code(plain(first.rule))}: {_prose(plain(first.message))}"
    shared, own = words.split([words.remarks(finding) for finding in cause.findings])
    shown = None
    for finding, remarks in zip(cause.findings, own, strict=True):
        old, new = map(shortened, signatures(finding))
        if (old, new) != shown and (old or new):
            marked = [("  ", old)] if old == new else [("- ", old), ("+ ", new)]
            yield _fence("diff", [mark + text for mark, text in marked if text])
        shown = old, new
        where = _code(words.place(finding)) + words.outside(finding)
        yield f"At {where}: {_prose(words.effect(finding))}"
        before, site, after = excerpt(finding)
        number = str(finding.line)
        carets = " " * width(before) + "^" * max(width(site), 1)
        yield _fence(
            "text", [f"{number} | {before}{site}{after}", f"{'':{len(number)}} | {carets}"]
        )
        departure = words.departure(finding, cause, report)
        yield _remarks([words.Remark(departure), *remarks] if departure else remarks)
    if shared and len(cause.findings) > 1:
        yield "For all of these lines:"
    yield _remarks(shared)


def _history(history: History) -> Iterator[str]:
    story = changes(history)
    yield f"**Last safe commit:** {_prose(words.last_safe(history))}."
    rows = [_row(commit, change, history) for commit, made in story for change in made]
    if rows:
        head = ["| Commit | Date | Subject | Change | Lines | State |", "| --- " * 6 + "|"]
        yield "\n".join(head + rows)
    yield f"{words.count(len(history.commits), 'commit')}, {len(story):,} with findings."


def _row(commit: CommitReport, change: CauseEvent, history: History) -> str:
    first = change.cause.first
    lines = ", ".join(_code(words.place(finding)) for finding in change.cause.findings)
    if len(history.sections) > 1:
        lines = f"{_prose(plain(first.downstream))}: {lines}"
    still_open = change.other is None and change.cause.label != "fixed"
    cells = (
        _code(words.short(commit.sha)),
        _prose(words.day(commit)),
        _code(words.subject(commit)),
        f"{change.cause.label} {_code(plain(first.rule))}: {_prose(plain(first.message))}",
        lines + words.outside(first),
        f"**{words.fate(change)}**" if still_open else words.fate(change),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _remarks(remarks: list[words.Remark]) -> str:
    return "\n".join(
        f"- {_item(text)}" + (f": {_code(source)}" if source else "") for text, source in remarks
    )


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_item(item)}" for item in items)


def _item(text: str) -> str:
    """Text as Markdown for a list item, with a leading `-` or `1.` escaped."""
    return re.sub(r"^(\d*)([-.)])", r"\1\\\2", _prose(text.strip()))


def _prose(text: str) -> str:
    return _WORD.sub(_word, text)


def _word(match: re.Match[str]) -> str:
    word = match[0]
    if re.fullmatch("`[^`]+`", word):
        # Two code spans that touch would be read as one longer fence.
        touches = match.string[match.end() : match.end() + 1] not in ("", *" .,;:)")
        return _code(word[1:-1]) + " " * touches
    start = len(word) - len(word.lstrip("("))
    core = word[start:].rstrip(".,;:" if "(" in word[start:] else ".,;:)")
    if _ORDINARY.fullmatch(core):
        return word
    return word[:start] + _code(core) + word[start + len(core) :]


def _code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " if not text or text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _fence(language: str, lines: list[str]) -> str:
    ticks = "`" * max(_longest_run("\n".join(lines)) + 1, 3)
    return "\n".join([ticks + language, *lines, ticks])


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

"""The answer of `usage` as text, Markdown or JSON. No line begins with text from the input."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import get_args

import msgspec

from pipeline.errors import KnockonError
from pipeline.reports import USAGE_FORMATS, markdown, words
from pipeline.reports.escape import plain
from pipeline.reports.json import dumps
from pipeline.reports.text import Paint, painter
from stages.model.usage import How, Usage, Use, UsedName, looks_private

_CAUTION = (
    "a name that is not listed may still be used: at a site that is unknown, on a value with no "
    "known type, or by another dependent"
)
_LINES_IN_A_CELL = 8


def render(usage: Usage, format: str, color: bool) -> str:
    if format not in USAGE_FORMATS:
        raise KnockonError(
            f"usage has no format {format!r}", f"Choose from {', '.join(USAGE_FORMATS)}."
        )
    if format == "json":
        return dumps(msgspec.to_builtins(usage))
    return "\n".join(_text(usage, painter(color)) if format == "text" else _markdown(usage)) + "\n"


def _text(usage: Usage, paint: Paint) -> Iterator[str]:
    for name in usage.names:
        label = paint("review", "private") if name.private else paint("pass", "public")
        yield f"{label}: {paint('strong', plain(name.name))} ({_where(name)})"
        if paths := _paths(name):
            yield f"  imported as {', '.join(paths)}"
        for downstream, uses in _by_downstream(name):
            yield f"  in {downstream}: {_counts(uses)}"
            yield from (f"    {paint('frame', '-->')} {place}" for place in _places(uses))
        yield ""
    for section in usage.sections:
        for file in section.unreadable:
            yield f"{paint('review', 'unreadable')}: {words.unreadable_file(file)}"
        yield paint("faint", words.counted(section, words.revision(section.downstream)))
    yield f"{paint('note', 'note')}: {_CAUTION}"
    yield from (f"{paint('review', 'warning')}: {plain(text)}" for text in usage.warnings)
    yield f"{paint('strong', 'used')}: {_outcome(usage)} ({words.revision(usage.upstream)})"


def _markdown(usage: Usage) -> Iterator[str]:
    yield from (f"## knockon: usage of {markdown.prose(words.revision(usage.upstream))}", "")
    yield from (f"**{_outcome(usage).capitalize()}.** {_CAUTION.capitalize()}.", "")
    remarks = [f"warning: {plain(text)}" for text in usage.warnings]
    for section in usage.sections:
        remarks += map(words.unreadable_file, section.unreadable)
        remarks.append(words.counted(section, words.revision(section.downstream)))
    yield markdown.bullets(remarks)
    for title, is_private in ("Private names", True), ("Public names", False):
        if names := [name for name in usage.names if name.private == is_private]:
            yield from ("", f"### {title}", "")
            yield markdown.row(["Name", "Defined at", "Imported as", "Used by", "Lines"])
            yield markdown.row(["---"] * 5)
            yield from map(_row, names)


def _row(name: UsedName) -> str:
    users, lines = [], []
    for downstream, uses in _by_downstream(name):
        users.append(f"{markdown.prose(downstream)}: {_counts(uses)}")
        places = [*dict.fromkeys(f"{plain(use.file)}:{use.line}" for use in uses)]
        lines.append(", ".join(markdown.some([*map(markdown.code, places)], _LINES_IN_A_CELL)))
    cells = [
        markdown.code(plain(name.name)),
        markdown.prose(_where(name)),
        ", ".join(map(markdown.prose, _paths(name))),
        "; ".join(users),
        "; ".join(lines),
    ]
    return markdown.row(cells)


def _outcome(usage: Usage) -> str:
    """`12 names, 2 private, by 3 dependents`."""
    users = {downstream for name in usage.names for downstream in name.downstreams}
    private = sum(name.private for name in usage.names)
    unknown = sum(sum(section.unknown.values()) for section in usage.sections)
    text = f"{words.count(len(usage.names), 'name')}, {private:,} private" if users else "no names"
    share = f"{len(users):,} of " if 0 < len(users) < len(usage.sections) else ""
    text += f", by {share}{words.count(len(usage.sections), 'dependent')}"
    text += f"; {words.count(unknown, 'unknown site')}" if unknown else ""
    return text + (f"; {words.count(len(usage.warnings), 'warning')}" if usage.warnings else "")


def _where(name: UsedName) -> str:
    at = name.definition
    return f"{plain(at.file)}:{at.line}" if at else "no definition found"


def _paths(name: UsedName) -> list[str]:
    return [
        plain(path) + " (a private path)" * (looks_private(path) and not name.private)
        for path in name.paths
    ]


def _by_downstream(name: UsedName) -> list[tuple[str, list[Use]]]:
    return [(plain(key), [*uses]) for key, uses in groupby(name.uses, lambda use: use.downstream)]


def _counts(uses: Iterable[Use]) -> str:
    counts = Counter(use.how for use in uses)
    counted = (words.count(counts[how], how) for how in get_args(How) if counts[how])
    return ", ".join(counted)


def _places(uses: Iterable[Use]) -> Iterator[str]:
    """A line for each file: `app/cli.py:3, 40, 41`."""
    for (file, is_shipped), own in groupby(uses, lambda use: (use.file, use.shipped)):
        lines = ", ".join(dict.fromkeys(str(use.line) for use in own))
        yield f"{plain(file)}:{lines}" + ("" if is_shipped else f" ({words.UNSHIPPED})")

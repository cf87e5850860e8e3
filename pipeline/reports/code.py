"""Cutting source lines and signatures into the pieces that a format marks."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import NamedTuple

from pipeline.reports.escape import cells, plain
from pipeline.reports.view import beside_edit
from stages.model.report import Evidence, Finding

_WIDTH = 140
_LEAD = 40
_DIFF_LINES = 60


class Excerpt(NamedTuple):
    """A finding's line as `plain` text, cut at the site."""

    before: str
    site: str
    after: str


class Piece(NamedTuple):
    text: str
    changed: bool


def excerpt(finding: Finding) -> Excerpt:
    source = finding.source.rstrip()
    start = min(max(finding.column - 1, 0), len(source))
    end = finding.end_column - 1 if finding.end_line == finding.line else len(source)
    left = max(min(start - _LEAD, len(source) - _WIDTH), 0)
    right = left + _WIDTH
    shown = cells(source[left:right])
    start, end = start - left, max(end, start + 1) - left
    return Excerpt(
        ("..." if left else "") + "".join(shown[:start]),
        "".join(shown[start:end]),
        "".join(shown[end:]) + ("..." if right < len(source) else ""),
    )


def edit(finding: Finding) -> list[str]:
    """Upstream's edit as `plain` text: a diff's lines, each starting with its mark and a space."""
    lines = finding.change[:_DIFF_LINES]
    shown = [f"{plain(line[:1])} {_clipped(line, lines)}".rstrip() for line in lines]
    shown = ["@@" if text == "@ @" else text for text in shown]
    if left := len(finding.change) - len(lines):
        shown.append(f"@@ {left:,} more {'line is' if left == 1 else 'lines are'} in the JSON")
    return shown


def quoted(finding: Finding) -> list[tuple[str, list[str]]]:
    """Downstream's lines that go beside the edit, numbered, under a heading for each label."""
    groups: dict[str, list[Evidence]] = {}
    for line in beside_edit(finding):
        groups.setdefault(f"{plain(line.label)}, in {plain(line.file)}", []).append(line)
    return [(heading, _numbered(lines)) for heading, lines in groups.items()]


def _numbered(lines: list[Evidence]) -> list[str]:
    gutter = len(str(max(line.line for line in lines)))
    return [f"{line.line:>{gutter}} | {plain(line.source.strip(), _WIDTH)}" for line in lines]


def _clipped(line: str, lines: Sequence[str]) -> str:
    """A line without its mark. A long one is clipped around where it departs from its twin."""
    text = line[1:]
    other = {"-": "+", "+": "-"}.get(line[:1])
    twins = (each[1:] for each in lines if len(text) > _WIDTH and each[:1] == other)
    same = max((len(commonprefix([text, twin])) for twin in twins), default=0)  # noqa: RUF071
    if same < _WIDTH - _LEAD:
        return plain(text, _WIDTH)
    return f"{plain(text[:_LEAD])}...{plain(text[same - _LEAD :], _WIDTH - _LEAD)}"


def signatures(finding: Finding) -> tuple[list[Piece], list[Piece]]:
    """The old and the new signature as `plain` text, a parameter a piece. Either may be empty."""
    old, new = (
        re.findall(r"(?:[^(),]+|[(),])(?:, ?|\()?", plain(" ".join(side.signature.split()), 8000))
        if side
        else []
        for side in (finding.old, finding.new)
    )
    if not old or not new:
        return [Piece(text, False) for text in old], [Piece(text, False) for text in new]
    # A parameter is the same whether or not a comma follows it.
    old_bare, new_bare = ([text.rstrip(", ") for text in side] for side in (old, new))
    matcher = SequenceMatcher(None, old_bare, new_bare)
    before: list[Piece] = []
    after: list[Piece] = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        before += [Piece(text, tag != "equal") for text in old[old_start:old_end]]
        after += [Piece(text, tag != "equal") for text in new[new_start:new_end]]
    return before, after


def shortened(pieces: list[Piece]) -> str:
    """The signature as text. A long one has `...` for parameters far from those that changed."""
    whole = "".join(piece.text for piece in pieces)
    if len(whole) <= _WIDTH:
        return whole
    closing = max((i for i, piece in enumerate(pieces) if piece.text.startswith(")")), default=0)
    kept = {0, 1, closing - 1, len(pieces) - 2, len(pieces) - 1}
    for index, piece in enumerate(pieces):
        if piece.changed:
            kept |= {index - 1, index, index + 1}
    texts = [
        piece.text if index in kept else "..., " if index - 1 in kept else ""
        for index, piece in enumerate(pieces)
    ]
    return plain("".join(texts), 4 * _WIDTH)

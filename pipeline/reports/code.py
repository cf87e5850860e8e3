"""Cutting source lines and signatures into the pieces that a format marks."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from pipeline.reports.escape import cells, plain
from stages.model.report import Finding

_WIDTH = 140
_LEAD = 40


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

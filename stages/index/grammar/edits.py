"""Edits that move no other text: what follows one keeps its line and its byte column."""

import ast
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    head: str = ""  # written at the start; spaces fill the rest
    tail: str = ""  # written at the end
    # The head or tail may make a stand-in node, of this class and at this offset from the start.
    # `mend` is given that node in the parsed tree and returns the one that belongs there.
    stand_in: type[ast.AST] | None = None
    mend: Callable[[ast.AST], ast.AST] | None = None
    offset: int = 0
    is_bare_tuple: bool = False  # after `except`, where Python 2 meant something else


def apply(text: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    """`text[start:end]`, edited. An edit that lies inside another is dropped."""
    pieces: list[str] = []
    for edit in outermost(edits):
        pieces += (text[start : edit.start], _filling(text[edit.start : edit.end], edit))
        start = edit.end
    return "".join((*pieces, text[start:end]))


def outermost(edits: Iterable[Edit]) -> list[Edit]:
    kept: list[Edit] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if not kept or edit.start >= kept[-1].end:
            kept.append(edit)
    return kept


def _filling(old: str, edit: Edit) -> str:
    *earlier, last = old.split("\n")
    width = len(last.encode()) - len(edit.tail)
    if not earlier:
        return edit.head.ljust(width) + edit.tail
    return edit.head + " \\\n" * len(earlier) + " " * width + edit.tail

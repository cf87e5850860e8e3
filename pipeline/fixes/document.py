"""A source file as text to edit. Bytes outside an edit are never touched."""

import ast
import codecs
import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple, TypeVar

from stages.index.grammar.native import decode, encoding_of
from stages.index.parse import ParseFailure, parse
from stages.model.report import Finding

Placed = ast.expr | ast.stmt | ast.alias
_Node = TypeVar("_Node", bound=Placed)

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_ERRORS = "surrogateescape"  # Python lets a comment hold bytes that are not UTF-8


class CannotRepair(Exception):
    """Its text says why a finding is left."""


UNCERTAIN = "no repair is certain"
MISMATCH = "the code here is not what the finding describes"
OVERLAPS = "its repair overlaps another"


class Splice(NamedTuple):
    """Offsets are in `Document.text`, and line ends in `new` are line feeds."""

    start: int
    end: int
    new: str


class Document:
    def __init__(self, source: bytes) -> None:
        try:
            self.tree = parse(source)
        except ParseFailure as failure:
            raise CannotRepair(f"the file cannot be parsed: {failure.reason}") from None
        self._mark = codecs.BOM_UTF8 if source.startswith(codecs.BOM_UTF8) else b""
        self._encoding = encoding_of(source)
        self._saved = source[len(self._mark) :].decode(self._encoding, _ERRORS)
        if self._encode(self._saved) != source:
            raise CannotRepair(f"saving as {self._encoding} would change other text in the file")
        self.text = decode(source, _ERRORS)
        self._lines = self.text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._by_lines: dict[tuple[int, int | None], list[Placed]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, Placed):
                self._by_lines.setdefault((node.lineno, node.end_lineno), []).append(node)

    def site(self, finding: Finding, *kinds: type[_Node]) -> _Node:
        """The node that a finding spans."""
        for node in self._by_lines.get((finding.line, finding.end_line), ()):
            if isinstance(node, kinds) and self.span(node) == (
                self._starts[finding.line - 1] + finding.column - 1,
                self._starts[finding.end_line - 1] + finding.end_column - 1,
            ):
                return node
        raise CannotRepair(MISMATCH)

    def span(self, node: Placed) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def source_of(self, node: Placed) -> str:
        return self.text[slice(*self.span(node))]

    def around(self, node: Placed) -> tuple[str, str]:
        """The text before a node on its first line, and after it on its last."""
        start, end = self.span(node)
        first, last = node.lineno - 1, node.end_lineno or node.lineno
        return self.text[self._starts[first] : start], self.text[end : self._starts[last] - 1]

    def edited(self, splices: Iterable[Splice]) -> bytes:
        lines = _LINE.findall(self._saved)
        starts = list(accumulate(map(len, lines), initial=0))
        pieces: list[str] = []
        done = 0
        for start, end, new in sorted(set(splices)):
            first, last = (bisect_right(self._starts, at) - 1 for at in (start, end))
            start += starts[first] - self._starts[first]
            if start < done:
                raise CannotRepair(OVERLAPS)
            # The last line may have no end of its own to copy.
            ending = _ending(lines[first]) or _ending(lines[0]) or "\n"
            pieces += (self._saved[done:start], new.replace("\n", ending))
            done = end + starts[last] - self._starts[last]
        after = self._encode("".join((*pieces, self._saved[done:])))
        try:
            parse(after)
        except ParseFailure as failure:
            raise CannotRepair(f"the repaired file would not parse: {failure.reason}") from None
        return after

    def _offset(self, line: int, byte_column: int) -> int:
        text = self._lines[line - 1]
        if not text.isascii():
            byte_column = len(text.encode("utf-8", _ERRORS)[:byte_column].decode("utf-8", _ERRORS))
        return self._starts[line - 1] + byte_column

    def _encode(self, text: str) -> bytes:
        try:
            return self._mark + text.encode(self._encoding, _ERRORS)
        except UnicodeError:
            raise CannotRepair(f"the repair cannot be written in {self._encoding}") from None


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]

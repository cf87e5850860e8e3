"""Many modules' bytes as one text, in a layout that regular expressions can rely on."""

import re
from bisect import bisect_left, bisect_right
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from itertools import accumulate

from stages.index import tokens

Place = tuple[int, int]  # a start and an end

MAX_PLACES = 500  # of a word in a module; with more, the module is taken without a look at each

_LETTERS = rb"\w\x80-\xff"
_WORD_LINE = re.compile(rb"\n *+(?=[a-zA-Z])")
_DEFINES = b"def ", b"async def ", b"class "


def pattern(spelt: bytes) -> re.Pattern[bytes]:
    r"""Compiled so that `\w` also takes the letters outside ASCII."""

    def widened(part: re.Match[bytes]) -> bytes:
        return b"[%b]" % _LETTERS if part[0] == rb"\w" else part[0].replace(rb"\w", _LETTERS)

    return re.compile(re.sub(rb"\\.|\[(?:\\.|[^\]\\])+\]", widened, spelt))


def decoded(name: bytes) -> str:
    return name.decode("utf-8", "replace")


def plain(source: bytes) -> bytes:
    """With `\\n` for each line end, spaces for tabs, and continued lines joined."""

    def joined(end: re.Match[bytes]) -> bytes:
        line = source[source.rfind(b"\n", 0, end.start()) + 1 : end.start()]
        return end[0] if b"#" in line else b" "  # a comment is not continued

    source = source.removeprefix(BOM_UTF8)
    if b"\r" in source:
        source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    source = source.replace(b"\t", b" ").replace(b"\f", b"")
    return re.sub(rb"\\\n *", joined, source) if b"\\" in source else source


class Text:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        parts = [*map(plain, sources.values())]
        self.data = b"\n".join([b"", *parts, b""])
        self._modules = [*sources]
        self._numbers = {module: number for number, module in enumerate(sources)}
        self._places: dict[str, dict[str, list[Place]]] = {}
        self._outlines: dict[int, list[tuple[int, int, int]]] = {}
        self._starts = [*accumulate((len(each) + 1 for each in parts), initial=0)]

    def module_at(self, at: int) -> str:
        return self._modules[bisect_right(self._starts, at) - 1]

    def line_before(self, at: int) -> bytes:
        return self.data[self.data.rfind(b"\n", 0, at) + 1 : at]

    def code_before(self, at: int) -> bytes:
        """The same or, at the start of a line, the last line before it that has any code."""
        line = self.line_before(at)
        while not line.strip() and (at := self.data.rfind(b"\n", 0, at)) > 0:
            line = self.line_before(at).partition(b"#")[0]
        return line.strip()

    def is_in_function(self, at: int) -> bool:
        """Whether the nearest `def` or `class` around a place is a `def`."""
        nearest = next(self.definitions_around(at), None)
        return nearest is not None and not self.data.startswith(b"class ", nearest)

    def definitions_around(self, at: int) -> Iterator[int]:
        """Where each `def` or `class` around a place starts, the nearest first."""
        line = self.line_before(at)
        depth = len(line) - len(line.lstrip())
        lines = self._outline(bisect_right(self._starts, at) - 1) if depth else []
        number = bisect_left(lines, (at - len(line),)) - 1
        while number >= 0:
            start, indent, number = lines[number]
            if indent < depth and self.data.startswith(_DEFINES, start):
                yield start

    def _outline(self, module: int) -> list[tuple[int, int, int]]:
        """Each line that starts with a word: where, how far in, and the last line less far in."""
        if module not in self._outlines:
            lines = self._outlines[module] = []
            for match in _WORD_LINE.finditer(self.data, *self._starts[module : module + 2]):
                indent, above = len(match[0]) - 1, len(lines) - 1
                while above >= 0 and lines[above][1] >= indent:
                    above = lines[above][2]
                lines.append((match.end(), indent, above))
        return self._outlines[module]

    def is_in_braces(self, at: int) -> bool:
        start = self._starts[bisect_right(self._starts, at) - 1]
        return self.data.count(b"{", start, at) != self.data.count(b"}", start, at)

    def by_module(self, word: str) -> dict[str, list[Place]]:
        """Each time that it stands as a whole word."""
        if word not in self._places:
            found = self._places[word] = {}
            for place in self._within(word, 0, len(self.data)):
                found.setdefault(self.module_at(place[0]), []).append(place)
        return self._places[word]

    def places_in(self, module: str, word: str) -> Iterator[Place]:
        number = self._numbers[module]
        return self._within(word, self._starts[number], self._starts[number + 1])

    def _within(self, word: str, start: int, stop: int) -> Iterator[Place]:
        return tokens.places(self.data, word, start, stop) if word else iter(())

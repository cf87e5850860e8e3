"""Adding to and taking from a list in parentheses, in the layout that it has."""

import io
import re
import tokenize
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pipeline.fixes.document import MISMATCH, CannotRepair, Document, Splice

_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE)
_REST_OF_LINE = re.compile(r"[ \t]*,[ \t]*(#.*)?(?=\n)")


class Item(NamedTuple):
    start: int
    end: int


def items_at(document: Document, opening: int) -> list[Item]:
    """The parts between commas, in the parentheses that open at an offset."""
    reader, starts = io.StringIO(document.text[opening:]), [opening]

    def next_line() -> str:
        line = reader.readline()
        starts.append(starts[-1] + len(line))
        return line

    items: list[Item] = []
    depth, lambdas, is_open = 0, 0, False
    try:
        for token in tokenize.generate_tokens(next_line):
            mark = token.string if token.type in (tokenize.OP, tokenize.NAME) else ""
            depth += (mark in ("(", "[", "{")) - (mark in (")", "]", "}"))
            if depth == 0:
                return items
            if token.type in _LAYOUT or token.start == (1, 0):
                continue
            if depth == 1:
                lambdas = max(0, lambdas + (mark == "lambda") - (mark == ":"))
            if depth == 1 and mark == "," and not lambdas:
                is_open = False
                continue
            start, end = (starts[line - 1] + column for line, column in (token.start, token.end))
            items.append(Item(items.pop().start if is_open else start, end))
            is_open = True
    except (tokenize.TokenError, SyntaxError):
        pass
    raise CannotRepair(MISMATCH)


def edited(
    document: Document,
    opening: int,
    items: Sequence[Item],
    drop: Collection[int],
    add: Mapping[int, Sequence[str]],
) -> list[Splice]:
    """`add[n]` goes before item `n`, or at the end if there is no such item."""
    text = document.text
    indents = [text[text.rfind("\n", 0, item.start) + 1 : item.start] for item in items]
    is_tall = bool(items) and all(map(str.isspace, indents[len(items) > 1 :]))
    comma = f",\n{indents[-1]}" if is_tall else ", "

    def removal(start: int, end: int, new: str) -> Splice:
        edges = [start, *(at for item in items for at in item if start <= item.start < end), end]
        if any("#" in text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)):
            raise CannotRepair("a comment is beside what would be taken out")
        return Splice(start, end, new)

    def new_lines(after: Item | None, new: Sequence[str]) -> Splice | None:
        """They follow the line of an item, so that each comment stays with its own."""
        rest = _REST_OF_LINE.match(text, after.end) if after and is_tall else None
        lines = "".join(f"{comma[1:]}{each}," for each in new)
        return Splice(rest.end(), rest.end(), lines) if rest else None

    splices, waiting, first = list[Splice](), list[str](), 0
    last_kept: Item | None = None
    for at, item in enumerate(items):
        waiting += add.get(at, ())
        if at not in drop:
            if waiting and first == at and (lines := new_lines(last_kept, waiting)):
                splices.append(lines)
            elif waiting or first < at:
                new = "".join(each + comma for each in waiting)
                splices.append(removal(items[first].start, item.start, new))
            waiting, first, last_kept = [], at + 1, item
    waiting += add.get(len(items), ())
    if not waiting and first == len(items):
        return splices
    if last_kept is None:
        start, end = (items[0].start, items[-1].end) if items else (opening + 1, opening + 1)
        if not waiting and (trailing := re.compile(r"\s*,?\s*(?=\))").match(text, end)):
            start, end = opening + 1, trailing.end()
        elif not waiting:
            raise CannotRepair("a comment is beside what would be taken out")
        return [removal(start, end, comma.join(waiting))]
    if first == len(items) and (lines := new_lines(last_kept, waiting)):
        return [*splices, lines]
    return [*splices, removal(last_kept.end, items[-1].end, "".join(comma + e for e in waiting))]

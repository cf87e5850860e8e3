"""What calls pass, from code alone, to choose the modules that are worth parsing."""

import builtins
import re
from collections import Counter
from collections.abc import Iterable, Set
from functools import lru_cache
from itertools import chain
from keyword import iskeyword
from math import inf
from typing import Literal, NamedTuple

from stages.index import tokens

SPREAD = "*"  # among the keywords, it stands for arguments that cannot be counted
Kind = Literal["name", "attribute", "other"]  # the last is a local variable, a result or an item

# The commas of a lambda's parameters or a loop's variables cannot be told from a call's.
_MARK = re.compile(rb"[(,]\s*+\*|[()\[\]{},]|=(?<![=!<>:]=)(?!=)|lambda\b|for\b")
_LETTERS = bytes(each for each in range(256) if re.match(rb"[\w\x80-\xff]", bytes([each])))
_IMPORT = re.compile(rb"\bimport\b(?>[^\n(]++|\([^)]*+\))*+")
# What binds a variable, but for a parameter.
_BINDING = re.compile(
    rb"\n[ \t]++([\w, ()]*+)(?::[^=\n]*+)?=|\bas\s++(\w++)|for\s++([\w, ()]*?)\sin\b"
)
_PARAMETER = re.compile(rb"[(,]\s*+(\w++)\s*+(?=[,:=)])")
_START = re.compile(rb"\n([ \t]*+)(?=[acd])(?=(?:async\s+)?(?:def|class)\s)")
_NEAR = 200  # bytes before a bracket or an `=` in which its name is looked for


class Shape(NamedTuple):
    callee: str  # its last name; empty for a result or an item
    kind: Kind
    positional: int
    keywords: tuple[str, ...]

    def may_pass(self, name: str, position: int | None) -> bool:
        by_position = position is not None and self.positional > position
        return by_position or name in self.keywords or SPREAD in self.keywords


class Block(NamedTuple):
    """An outermost function or the head of a class, with all code up to the next one.

    That may hold further definitions, such as one under an `if`.
    """

    line: int
    code: bytes


def blocks(code: bytes) -> list[Block]:
    first, *pieces = _START.split(b"\n" + code.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    found, line, inside = [(0, [first])], first.count(b"\n") + 1, inf
    for indent, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if len(indent) <= inside:
            found.append((line, []))
            inside = inf if piece.startswith(b"class") else len(indent)
        found[-1][1].append(piece)
        line += piece.count(b"\n") + 1
    return [Block(line, b"\n".join(own)) for line, own in found]


def edited_blocks(old: bytes, new: bytes) -> tuple[list[Block], list[Block]]:
    """Those that only `old` has, and those that only `new` has."""
    before, after = blocks(old), blocks(new)
    was, now = (Counter(each.code for each in side) for side in (before, after))
    return (
        [each for each in before if was[each.code] > now[each.code]],
        [each for each in after if now[each.code] > was[each.code]],
    )


def lines_of(chosen: Iterable[Block]) -> tuple[int, ...]:
    """Their numbers, as a `Focus`."""
    return tuple(each.line + at for each in chosen for at in range(each.code.count(b"\n") + 1))


def named_in(code: bytes) -> set[str]:
    """What a module imports, and its functions."""
    return tokens.words(b" ".join(_IMPORT.findall(code))) | tokens.functions(code)


def may_be_variable(call: Shape, named: Set[str]) -> bool:
    """Whether the callee's name says nothing of what it is. `named` is `named_in` its module."""
    if call.kind != "name":
        return call.kind == "other"
    return not (call.callee in named or call.callee[0].isupper() or hasattr(builtins, call.callee))


@lru_cache(10_000)  # an edit of a module leaves most of its blocks as they were
def shapes(code: bytes) -> tuple[Shape, ...]:
    """Of the calls in a block."""
    variables = tokens.words(b" ".join(chain(*_BINDING.findall(code))))
    found, around = set[Shape](), list[tuple[int, int, list[str]]]()
    start, commas, keywords = 0, 0, list[str]()  # of the innermost open bracket
    for mark in _MARK.finditer(code):
        text, at = mark[0], mark.start()
        if text[0] in b"([{":
            around.append((start, commas, keywords))
            start, commas, keywords = at, 0, []
        if text == b",":
            commas += not keywords
        elif text == b"=":
            keywords.append(_name_before(code, at)[1])
        elif text.endswith((b"*", b"lambda", b"for")):
            keywords.append(SPREAD)
        elif text in b")]}" and around:
            before, name = _name_before(code, start) if text == b")" else (b"", "")
            if before.rsplit(None, 1)[-1:] in ([b"def"], [b"class"]):
                variables |= tokens.words(b" ".join(_PARAMETER.findall(code, start, at + 1)))
            elif kind := _kind(before, name):
                has_last = not (keywords or code[start:at].rstrip().endswith((b",", b"(")))
                found.add(Shape(name, kind, commas + has_last, tuple(keywords)))
            start, commas, keywords = around.pop()
    local = {each for each in found if each.kind == "name" and each.callee in variables}
    return *(found - local), *(each._replace(kind="other") for each in local)


def _kind(before: bytes, name: str) -> Kind | None:
    """None if the bracket is not a call's."""
    if not name:
        return "other" if before.endswith((b")", b"]")) else None
    return "attribute" if before.endswith(b".") else None if iskeyword(name) else "name"


def _name_before(code: bytes, at: int) -> tuple[bytes, str]:
    """The name that ends at a place, if any, and the code before it."""
    near = code[max(at - _NEAR, 0) : at].rstrip()
    before = near.rstrip(_LETTERS)
    return before.rstrip(), near[len(before) :].decode("utf-8", "replace")

"""What calls pass, from code alone, to choose the modules that are worth parsing."""

import builtins
import re
from keyword import iskeyword
from typing import Literal, NamedTuple

from stages.index import tokens

SPREAD = "*"  # among the keywords, it stands for a `*` or `**` argument
Kind = Literal["global", "attribute", "other"]

_MARK = re.compile(rb"[(,]\s*+\*|[()\[\]{},]|=(?<![=!<>:]=)(?!=)")
_LETTERS = bytes(each for each in range(256) if re.match(rb"[\w\x80-\xff]", bytes([each])))
_IMPORT = re.compile(rb"\bimport\b(?:[^\n(]++|\([^)]*+\))*+")
_NEAR = 200  # bytes before a bracket or an `=` in which its name is looked for


class Shape(NamedTuple):
    callee: str  # its last name; empty for a result or an item
    kind: Kind
    positional: int
    keywords: tuple[str, ...]

    def may_pass(self, name: str, position: int | None) -> bool:
        by_position = position is not None and self.positional > position
        return by_position or name in self.keywords or SPREAD in self.keywords


def shapes(code: bytes) -> set[Shape]:
    named = tokens.words(b" ".join(_IMPORT.findall(code))) | tokens.functions(code)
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
        elif text.endswith(b"*"):
            keywords.append(SPREAD)
        elif text in b")]}" and around:
            if text == b")" and (callee := _callee(code, start, named)):
                has_last = not (keywords or code[start:at].rstrip().endswith((b",", b"(")))
                found.add(Shape(*callee, commas + has_last, tuple(keywords)))
            start, commas, keywords = around.pop()
    return found


def _callee(code: bytes, bracket: int, named: set[str]) -> tuple[str, Kind] | None:
    before, name = _name_before(code, bracket)
    if not name:
        return ("", "other") if before.endswith((b")", b"]")) else None
    if before.endswith(b"."):
        return name, "attribute"
    if iskeyword(name) or before.rsplit(None, 1)[-1:] in ([b"def"], [b"class"]):
        return None
    is_global = name in named or name[0].isupper() or hasattr(builtins, name)
    return name, "global" if is_global else "other"


def _name_before(code: bytes, at: int) -> tuple[bytes, str]:
    """The name that ends at a place, if any, and the code before it."""
    near = code[max(at - _NEAR, 0) : at].rstrip()
    before = near.rstrip(_LETTERS)
    return before.rstrip(), near[len(before) :].decode("utf-8", "replace")


def edited_shapes(old: bytes, new: bytes) -> set[Shape]:
    """Of the calls in the statements that differ."""
    return shapes(b"\n".join(tokens.edited(old, new)).replace(b"\n", b" ;\n"))

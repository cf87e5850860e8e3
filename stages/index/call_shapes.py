"""What calls pass, from code alone, to choose the modules that are worth parsing."""

import builtins
import re
from itertools import chain
from keyword import iskeyword
from typing import Literal, NamedTuple

from stages.index import diffs, tokens

SPREAD = "*"  # among the keywords, it stands for arguments that cannot be counted
Kind = Literal["global", "attribute", "other"]

# The commas of a lambda's parameters or a loop's variables cannot be told from a call's.
_MARK = re.compile(rb"[(,]\s*+\*|[()\[\]{},]|=(?<![=!<>:]=)(?!=)|lambda\b|for\b")
_LETTERS = bytes(each for each in range(256) if re.match(rb"[\w\x80-\xff]", bytes([each])))
_IMPORT = re.compile(rb"\bimport\b(?>[^\n(]++|\([^)]*+\))*+")
# What binds a variable, but for a parameter.
_BINDING = re.compile(
    rb"\n[ \t]++([\w, ()]*+)(?::[^=\n]*+)?=|\bas\s++(\w++)|for\s++([\w, ()]*?)\sin\b"
)
_PARAMETER = re.compile(rb"[(,]\s*+(\w++)\s*+(?=[,:=)])")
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
    return _shapes(code, code)


def edited_shapes(old: bytes, new: bytes) -> set[Shape]:
    """Of the calls in the functions that differ."""
    pairs = zip(diffs.differing(old, new), (old, new), strict=True)
    return set().union(*(_shapes(b"\n".join(pieces), whole) for pieces, whole in pairs))


def _shapes(code: bytes, module: bytes) -> set[Shape]:
    named = tokens.words(b" ".join(_IMPORT.findall(module))) | tokens.functions(module)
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
            elif kind := _kind(before, name, named):
                has_last = not (keywords or code[start:at].rstrip().endswith((b",", b"(")))
                found.add(Shape(name, kind, commas + has_last, tuple(keywords)))
            start, commas, keywords = around.pop()
    local = {each for each in found if each.kind == "global" and each.callee in variables}
    return found - local | {each._replace(kind="other") for each in local}


def _kind(before: bytes, name: str, named: set[str]) -> Kind | None:
    """None if the bracket is not a call's."""
    if not name:
        return "other" if before.endswith((b")", b"]")) else None
    if before.endswith(b"."):
        return "attribute"
    is_global = name in named or name[0].isupper() or hasattr(builtins, name)
    return None if iskeyword(name) else "global" if is_global else "other"


def _name_before(code: bytes, at: int) -> tuple[bytes, str]:
    """The name that ends at a place, if any, and the code before it."""
    near = code[max(at - _NEAR, 0) : at].rstrip()
    before = near.rstrip(_LETTERS)
    return before.rstrip(), near[len(before) :].decode("utf-8", "replace")

"""What a module's calls pass, from its code alone, to choose the modules that are worth parsing."""

import builtins
import re
from collections import defaultdict
from keyword import iskeyword

from stages.index import tokens

UNNAMED = ""  # a callee that is a variable, or the result of an expression
ANY_ATTRIBUTE = "."
SPREAD = "*"  # among the keywords, it stands for a `*` or `**` argument

_MARK = re.compile(rb"[(,]\s*+\*|[()\[\]{},]|=(?<![=!<>:]=)(?!=)")
_LETTERS = bytes(each for each in range(256) if re.match(rb"[\w\x80-\xff]", bytes([each])))
_IMPORT = re.compile(rb"\bimport\b(?:[^\n(]++|\([^)]*+\))*+")
_NEAR = 200  # bytes before a bracket or an `=` in which its name is looked for


class Shape:
    """Of one call, or of all the calls of one callee."""

    def __init__(self) -> None:
        self.commas = 0  # before the first keyword; it has one more positional argument at most
        self.keywords: set[str] = set()

    def may_pass(self, name: str, position: int | None) -> bool:
        by_position = position is not None and self.commas >= position
        return by_position or name in self.keywords or SPREAD in self.keywords


def shapes(code: bytes) -> dict[str, Shape]:
    """By the last name of the callee."""
    named = tokens.words(b" ".join(_IMPORT.findall(code))) | tokens.functions(code)
    found, open_brackets = defaultdict[str, Shape](Shape), [(0, Shape())]
    for mark in _MARK.finditer(code):
        text, at = mark[0], mark.start()
        if text[0] in b"([{":
            open_brackets.append((at, Shape()))
        start, own = open_brackets[-1]
        if text.endswith(b"*"):
            own.keywords.add(SPREAD)
        elif text == b"=":
            own.keywords.add(_name_before(code, at)[1])
        elif text == b",":
            own.commas += not own.keywords
        elif text in b")]}" and open_brackets[1:]:
            open_brackets.pop()
            for callee in _callees(code, start, named) if text == b")" else ():
                found[callee].commas = max(found[callee].commas, own.commas)
                found[callee].keywords |= own.keywords
    return found


def _callees(code: bytes, bracket: int, named: set[str]) -> tuple[str, ...]:
    before, name = _name_before(code, bracket)
    if not name:
        return (UNNAMED,) if before.endswith((b")", b"]")) else ()
    if before.endswith(b"."):
        return name, ANY_ATTRIBUTE
    if iskeyword(name) or before.rsplit(None, 1)[-1:] in ([b"def"], [b"class"]):
        return ()
    is_global = name in named or name[0].isupper() or hasattr(builtins, name)
    return (name if is_global else UNNAMED,)


def _name_before(code: bytes, at: int) -> tuple[bytes, str]:
    """The name that ends at a place, if any, and the code before it."""
    near = code[max(at - _NEAR, 0) : at].rstrip()
    before = near.rstrip(_LETTERS)
    return before.rstrip(), near[len(before) :].decode("utf-8", "replace")

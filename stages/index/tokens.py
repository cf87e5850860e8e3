"""A blob's code without its comments and prose, and quick searches in it.

These searches only choose the files and functions that are worth parsing. They run on `code_of`
and allow any white space, so no comment, docstring or layout changes what they choose.
"""

import re
from collections import Counter
from typing import Literal

# How a word must stand: anywhere, after a dot, after `def`, before `=`, or as a callee.
Place = Literal["anywhere", "attribute", "definition", "assigned", "called"]

_LONG = rb'"""(?:[^"\\]++|\\.|"(?!""))*+"""' + rb"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"
_SHORT = rb'"(?:[^"\\\r\n]++|\\\r\n|\\.)*+"' + rb"|'(?:[^'\\\r\n]++|\\\r\n|\\.)*+'"
_FORMATTED = rb"(?:(?<=\W[fFtT])|(?<=\W[fFtT][rR])|(?<=\W[rR][fFtT]))(?:%b|%b)" % (_LONG, _SHORT)
_NAMED = rb'"(?!"")[\w.:+!\-\x80-\xff]*+"' + rb"|'(?!'')[\w.:+!\-\x80-\xff]*+'"
# Code that stays, and then a comment, a text that goes, or a quote that nothing closes.
_PIECE = re.compile(
    rb"""((?:[^#"']++|%b|%b)*+)(?:#[^\r\n]*+|(%b|%b|["'])|\Z)"""
    % (_NAMED, _FORMATTED, _LONG, _SHORT),
    re.DOTALL,
)
_ALL_BUT_LINE_ENDS = bytes(set(range(256)) - set(b"\r\n"))
_BEFORE = {"attribute": b".", "definition": b"def"}
_AFTER = {"assigned": rb"\s*=(?!=)", "called": rb"\s*\("}
_DEFINITION = re.compile(rb"\n[ \t]*(?:async\s+)?(?:def|class)\s+\w+")
_CALLEE = re.compile(rb"(\w+) ?(?:\[[^\]]*\] ?)?\(")


def code_of(source: bytes) -> bytes:
    """The same lines, less their comments and every string but a name or version.

    `f("a.b", "two words")  # why` becomes `f("a.b", "")  `. An f-string stays, as it holds code.
    """
    return b"".join(
        [
            b'%b""%b' % (code, text.translate(None, _ALL_BUT_LINE_ENDS)) if text else code
            for code, text in _PIECE.findall(source)
        ]
    )


def spells(code: bytes, word: str, place: Place = "anywhere") -> bool:
    """Whether `word` stands in `code` as a whole word."""
    needle = re.escape(word.encode())
    # The pattern starts with the word, since one that starts with a look-behind is far slower.
    found = re.finditer(rb"%b(?<!\w%b)%b" % (needle, needle, _AFTER.get(place, rb"(?!\w)")), code)
    if place == "called":
        return any(not _follows(code, each.start(), (b"def", b"class")) for each in found)
    if place not in _BEFORE:
        return any(found)
    return any(_follows(code, each.start(), _BEFORE[place]) for each in found)


def edited_calls(old: bytes, new: bytes) -> tuple[set[str], set[str]]:
    """The names that are called in the statements which only `old` has, and only `new` has."""
    before, after = (Counter(_DEFINITION.split(b"\n" + code)) for code in (old, new))
    earlier, later = (
        Counter(statement for body in bodies.elements() for statement in _statements(body))
        for bodies in (before - after, after - before)
    )
    lost, gained = (
        {name.decode() for statement in each for name in _CALLEE.findall(statement)}
        for each in (earlier - later, later - earlier)
    )
    return lost, gained


def _follows(code: bytes, at: int, token: bytes | tuple[bytes, ...]) -> bool:
    while code[at - 1 : at] in (b" ", b"\t", b"\r", b"\n", b"\\"):
        at -= 1
    return code.endswith(token, 0, at)


def _statements(code: bytes) -> list[bytes]:
    """Its logical lines, with a space only between two words."""
    found: list[bytes] = []
    pending: list[bytes] = []
    depth = 0
    for line in code.splitlines():
        pending += line.removesuffix(b"\\").split()
        depth += len(line.translate(None, b")]}")) - len(line.translate(None, b"([{"))
        if depth <= 0 and not line.endswith(b"\\"):
            found.append(b" ".join(pending))
            pending, depth = [], 0
    tight = re.sub(rb"(?<!\w) | (?!\w)|,(?= ?[)\]}])", b"", b"\n".join([*found, *pending]))
    return tight.replace(b"'", b'"').split(b"\n")

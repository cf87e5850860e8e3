"""Finding `# knockon: ignore[rule]` comments.

`tokenize` knows only the running Python's strings, and stops at what it does not know. Telling
comments from strings takes little, so this scans them itself, the same on every Python.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct


class IgnoreComment(Struct, frozen=True, order=True):
    downstream: str
    file: str
    line: int
    rules: tuple[str, ...]  # empty if it names none; it then hides nothing


def find_comments(downstream: str, file: str, source: bytes) -> tuple[IgnoreComment, ...]:
    if b"knockon:" not in source:
        return ()
    from stages.index.parse import decode_lines  # a check that changes no Python loads no parser

    text = "\n".join(decode_lines(source))
    found = []
    line, counted = 1, 0
    for offset, comment in _comments(text):
        for match in _IGNORE.finditer(comment):
            line += text.count("\n", counted, offset)
            counted = offset
            rules = dict.fromkeys((match[1] or "").replace(",", " ").split())
            found.append(IgnoreComment(downstream, file, line, tuple(rules)))
    return tuple(found)


_IGNORE = re.compile(r"#\s*knockon:\s*ignore\b(?:\s*\[([^\[\]]*)\])?")
_STRING = r"""(?:\b(?P<prefix>[A-Za-z]{1,2}))?(?P<quote>'''|\"\"\"|'|")"""
_IN_CODE = re.compile(rf"#.*|{_STRING}")
_IN_FIELD = re.compile(rf"#.*|{_STRING}|[()\[\]{{}}:]")
_IN_STRING = re.compile(r"""\\[^{}]|[{}'"\n]""")


class _Open(NamedTuple):
    """A construct that has begun and not ended."""

    kind: str  # "string", "template" (f- and t-strings), "field", "bracket" or "spec"
    quote: str = ""


def _comments(text: str) -> Iterator[tuple[int, str]]:
    stack: list[_Open] = []
    at = 0
    while True:
        in_string = bool(stack) and stack[-1].kind in ("string", "template", "spec")
        pattern = _IN_STRING if in_string else _IN_FIELD if stack else _IN_CODE
        match = pattern.search(text, at)
        if match is None:
            return
        at = match.end()
        if in_string:
            at = _step_in_string(stack, text, match)
        elif match[0].startswith("#"):
            yield match.start(), match[0]
        else:
            _step_in_code(stack, match)


def _step_in_code(stack: list[_Open], match: re.Match[str]) -> None:
    if match["quote"]:
        template = (match["prefix"] or "").lower() in ("f", "fr", "rf", "t", "tr", "rt")
        stack.append(_Open("template" if template else "string", match["quote"]))
    elif match[0] in "([{":
        stack.append(_Open("bracket"))
    elif match[0] != ":":
        stack.pop()
    elif stack[-1].kind == "field":
        stack[-1] = _Open("spec")


def _step_in_string(stack: list[_Open], text: str, match: re.Match[str]) -> int:
    kind, quote = stack[-1]
    if kind == "template" and text.startswith("{{", match.start()):
        return match.end() + 1
    if match[0] == "{" and kind != "string":
        stack.append(_Open("field"))
    elif kind == "spec":
        if match[0] == "}":
            stack.pop()
    elif text.startswith(quote, match.start()):
        stack.pop()
        return match.start() + len(quote)
    elif match[0] == "\n" and len(quote) == 1:  # never closed: the next line is code again
        stack.pop()
    return match.end()

"""Indexing a module from an earlier version of it, without parsing the functions that it kept.

A function whose lines are all as they were is swapped for a stub, and the interface takes the facts
that it had. Which lines make a function is only guessed here. The builder confirms each guess from
the tree, and if one is wrong the module is parsed whole, so the result is always that of `index`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from stages.index.interface import InterfaceBuilder, Known
from stages.index.parse import MAX_SOURCE_BYTES, ParseFailure, parse
from stages.model.facts import Interface

_DEFINITION = re.compile(rb"\n([ \t]*+)((?:async +)?def|class) +(\w+)")


class Version(NamedTuple):
    source: bytes
    functions: dict[str, Known]  # by qualified name


def reindexed(source: bytes, code: bytes, earlier: Version) -> tuple[Interface, Version] | None:
    """None if the module has to be parsed whole. `code` is `tokens.code_of` the source."""
    lines, before = source.splitlines(keepends=True), earlier.source.splitlines(keepends=True)
    if len(source) > MAX_SOURCE_BYTES or b"coding" in b"".join(lines[:2] + before[:2]):
        return None
    plain, stubs = code.splitlines(), dict[int, Known]()
    for at, name in _functions(code):
        known = earlier.functions.get(name)
        text = before[known.first - 1 : known.last] if known else []
        end = at + len(text)
        if not (known and len(text) > 1 and text == lines[at:end]):
            continue
        head = _DEFINITION.match(b"\n" + text[0])
        # It has gained lines if the next one is indented further, or continues its last.
        following = next(filter(bytes.strip, map(plain.__getitem__, range(end, len(plain)))), b"")
        indent = len(following) - len(following.lstrip())
        if head and indent <= len(head[1]) and not text[-1].rstrip().endswith(b"\\"):
            blank = [b"\n"] * (len(text) - 2)
            lines[at:end] = [head[0][1:] + b"():\n", *blank, head[1] + b" pass\n"]
            plain[at:end] = [b""] * len(text)  # the builder searches what is left
            stubs[at + 1] = known._replace(first=at + 1, last=end)
    if not stubs:
        return None
    try:
        builder = InterfaceBuilder(parse(b"".join(lines)), b"\n".join([*plain, b""]), stubs)
        interface = builder.build()
    except (ParseFailure, RecursionError):
        return None
    is_confirmed = all(builder.known.get(each.name) is each for each in stubs.values())
    return (interface, Version(source, builder.known)) if is_confirmed else None


def _functions(code: bytes) -> Iterator[tuple[int, str]]:
    """The row and the likely name of each function that no other holds."""
    around: list[tuple[int, str]] = []  # the indentation, and the name if it is a class
    counts, code, row, passed = Counter[str](), b"\n" + code, 0, 0
    for head in _DEFINITION.finditer(code):
        row, passed = row + code.count(b"\n", passed, head.start()), head.start()
        while around and around[-1][0] >= len(head[1]):
            around.pop()
        name = ""
        if not around or around[-1][1]:
            name = f"{around[-1][1]}.{head[3].decode()}" if around else head[3].decode()
            counts[name] += 1
            name += f"#{counts[name]}" if counts[name] > 1 else ""
        around.append((len(head[1]), name if head[2] == b"class" else ""))
        if name and head[2] != b"class":
            yield row, name

"""What differs between two versions of a module's code, by statement and by definition.

Like the searches of `tokens.py`, these run on `code_of`, and only choose what is worth parsing.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from stages.index.tokens import DEFINITION, LETTER, decoded, split

_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}\n"))
_ROUND = bytes.maketrans(b"[]{}", b"()()")
_START = re.compile(rb"\n[ \t]*+(?=[acd])(?=(?:async\s+)?(?:def|class)\s)")
_HEAD = re.compile(rb"(?:async\s+)?(?:def|class)[\s\\]+(%b+)" % LETTER)
_FUNCTION = re.compile(rb"\bdef\s+(\w+)((?>[^d]++|\Bd|d(?!ef\s))*+)")
_RESULT_HELD = re.compile(
    rb"(?<![\w.])(\w++)\s*+=[\s(]*+(?:await\s++)?(?>\w++\s*+\.\s*+)++(\w++)\s*+\("
)
_ONLY_PATHS = bytes(b if re.match(rb"[\w.]", bytes([b])) else ord(" ") for b in range(256))
_IDLE_SPACE = re.compile(rb" (?:(?<!\w )|(?!\w))")
_LAST_COMMA = re.compile(rb",(?=[)\]}])")
_UNNAMED_CALLEE = re.compile(rb"\((?:(?<=[])]\()|(?<=[cC]ls\()|(?<=[cC]lass\())")


def edited(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """The statements that only `old` has, and those that only `new` has, one to a line."""
    was, now = (Counter(chain(*map(_logical_lines, each))) for each in differing(old, new))
    earlier, later = (Counter(_tight(each.elements())) for each in (was - now, now - was))
    return b"\n".join(earlier - later), b"\n".join(later - earlier)


def statements(code: bytes) -> bytes:
    """All of them, as `edited` gives them."""
    return edited(b"", code)[1]


def edited_names(old: bytes, new: bytes) -> set[str]:
    """Of the functions and classes that differ."""
    return decoded(each[1] for each in map(_HEAD.match, chain(*differing(old, new))) if each)


def edited_without_return(old: bytes, new: bytes) -> set[str]:
    """The definitions of `old` that differ, and that have no `return`, as one with no body has."""
    pieces = (each for each in differing(old, new)[0] if b"return" not in split(each))
    return decoded(each[1] for each in map(_HEAD.match, pieces) if each)


def grown_variables(old: bytes, new: bytes) -> list[tuple[str, str, set[str], set[str]]]:
    """The variables of which an edited function reads a member more than it did.

    Each comes as the function, the variable, the members that were read on it, and the methods
    whose result it holds.
    """
    was, now = (_FUNCTION.findall(b"\n".join(sorted(each))) for each in differing(old, new))
    shared = {name for name, _ in was} & {name for name, _ in now}
    earlier, later = (_paired(_member_reads, each, shared) for each in (was, now))
    grown = sorted(key for key, reads in later.items() if reads - earlier.get(key, reads))
    makers = _paired(_RESULT_HELD.findall, now, {function for function, _ in grown})
    return [
        (key[0].decode(), key[1].decode(), decoded(earlier[key]), decoded(makers.get(key, ())))
        for key in grown
    ]


@lru_cache(32)  # several searches ask about one edit
def differing(old: bytes, new: bytes) -> tuple[list[bytes], list[bytes]]:
    """The pieces that only one has. A piece runs from one `def` or `class` to the next."""
    before, after = (Counter(_START.split(b"\n" + code)) for code in (old, new))
    return [*(before - after).elements()], [*(after - before).elements()]


def _member_reads(code: bytes) -> Iterator[list[bytes]]:
    """Each variable but `self` and `cls`, with a member that is read on it."""
    joined = b" ".join(code.split()).replace(b" .", b".").replace(b". ", b".")
    paths = (
        each.split(b".")[:2] for each in {*joined.translate(_ONLY_PATHS).split()} if b"." in each
    )
    return (each for each in paths if all(each) and each[0] not in (b"self", b"cls"))


def _paired(
    find: Callable[[bytes], Iterable[Sequence[bytes]]],
    functions: list[tuple[bytes, bytes]],
    names: set[bytes],
) -> dict[tuple[bytes, bytes], set[bytes]]:
    """By function and the first of each pair that is found in it, all the second ones."""
    found: dict[tuple[bytes, bytes], set[bytes]] = {}
    for function, body in functions:
        for variable, name in find(body) if function in names else ():
            found.setdefault((function, variable), set()).add(name)
    return found


def passed_to_unnamed(code: bytes) -> bytes:
    """The statements that call a result or a class variable, as `cls(size=1)` does."""
    return b"\n".join(
        statement
        for body in DEFINITION.split(code)
        if _UNNAMED_CALLEE.search(body.replace(b" ", b""))
        for statement in _tight(_logical_lines(body))
        if _UNNAMED_CALLEE.search(statement)
    )


def _logical_lines(code: bytes) -> list[bytes]:
    lines, found, start, depth = code.splitlines(), list[bytes](), 0, 0
    brackets = b"\n".join(lines).translate(_ROUND, _ALL_BUT_BRACKETS).split(b"\n")
    for end, (line, own) in enumerate(zip(lines, brackets, strict=False), 1):
        if own:
            depth += 2 * own.count(b"(") - len(own)
        if depth <= 0 and not line.endswith(b"\\"):
            found.append(line if end == start + 1 else b"\n".join(lines[start:end]))
            start, depth = end, 0
    return found + lines[start:]


def _tight(lines: Iterable[bytes]) -> list[bytes]:
    """Logical lines, with a space only between two words."""
    spaced = [b" ".join(each.replace(b"\\\n", b" ").split()) for each in lines]
    tight = _LAST_COMMA.sub(b"", _IDLE_SPACE.sub(b"", b"\n".join(spaced)))
    return tight.replace(b"'", b'"').split(b"\n") if spaced else []

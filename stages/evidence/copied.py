"""How much of an upstream function a replacement holds, and what upstream's edit left behind.

Bodies are compared as outlines, in which a statement is a line however it was laid out.
"""

from collections import Counter
from collections.abc import Iterable
from difflib import unified_diff
from typing import NamedTuple

from stages.index.excerpt import statements_in
from stages.model.facts import Outline
from stages.model.verdict import Ref
from stages.world import World

# Any two functions may share these.
_COMMON = {"else:", "try:", "finally:", "pass", "break", "continue", "raise", "..."}
_COMMON |= {"return", "return None", "return True", "return False"}
_CONTEXT = 2


class Likeness(NamedTuple):
    held: int  # how many of the old body's lines the replacement has
    size: int  # out of how many
    stale: tuple[str, ...]  # those of them that upstream changed or removed
    missing: tuple[str, ...]  # the lines that upstream added, and the replacement lacks

    @property
    def is_copy(self) -> bool:
        return 0 < self.size <= 2 * self.held


def likeness(old: Outline, new: Outline, own: Outline) -> Likeness:
    was, now, ours = (_telling(each.lines) for each in (old, new, own))
    return Likeness(
        held=(was & ours).total(),
        size=was.total(),
        stale=tuple(line for line in was - now if ours[line] > now[line]),
        missing=tuple(line for line in now - was if ours[line] < now[line]),
    )


def diff(old: Outline, new: Outline) -> tuple[str, ...]:
    """Upstream's edit, as a unified diff's lines. Its hunks are parted by a bare `@@`."""
    lines = list(unified_diff(old.body, new.body, n=_CONTEXT, lineterm=""))[3:]
    return tuple("@@" if line.startswith("@@") else line for line in lines)


def numbers_of(world: World, function: Ref, lines: Iterable[str]) -> list[int]:
    """Where some lines of its outline start in the file, to quote them."""
    wanted = set(map(_bare, lines))
    if not wanted:
        return []
    source, facts = world.source(function.module), world.interface(function.module)
    found = statements_in(source, facts, function.name)
    return sorted({number for number, text in found if text in wanted})


def _telling(lines: Iterable[str]) -> Counter[str]:
    return Counter(_bare(line) for line in lines if line not in _COMMON)


def _bare(line: str) -> str:
    """A test is the same test once another branch is put before it."""
    return line.removeprefix("el") if line.startswith("elif ") else line

"""Two worlds, and questions about the upstream text that differs between them."""

import re
from collections.abc import Hashable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from stages.model.verdict import Ref
from stages.world import Joined, World

JOINED: WeakKeyDictionary[World, Joined] = WeakKeyDictionary()

_CALLED = re.compile(rb"(?<!def )(?<!class )\b(\w+)(?:\[[^\n]*\])?\(")
_CONTINUES = (b"(", b",", b"[", b"{")
_MAX_LINES_UP = 80


class Change:
    """An audit has no old world."""

    def __init__(self, old: Joined | None, new: Joined, changed: list[str] | None = None) -> None:
        self.old = old.world if old else None
        self.new = new.world
        JOINED.update({each.world: each for each in (old, new) if each})
        self._sides = old, new
        if changed is not None:  # a history knows already
            self.changed = changed
        self.callers: dict[Hashable, list[Any]] = {}  # what `evidence` has found
        self.siblings: dict[Ref, tuple[set[str], int]] = {}  # names added, and how many removed
        self._hits: dict[tuple[bool, str], list[str]] = {}

    @cached_property
    def changed(self) -> list[str]:
        """Upstream modules that were added, removed or edited."""
        before = self.old.roots.modules("upstream") if self.old else {}
        after = self.new.roots.modules("upstream")
        return sorted({name for name, _ in before.items() ^ after.items()}) if self.old else []

    @cached_property
    def changed_set(self) -> frozenset[str]:
        return frozenset(self.changed)

    @property
    def edited_calls(self) -> dict[str, list[str]]:
        """For each name, the changed modules in which a changed line is part of a call of it."""
        return self._calls[0]

    @property
    def toggled_calls(self) -> set[str]:
        """The names that some changed module calls in only one of the worlds."""
        return self._calls[1]

    @cached_property
    def _calls(self) -> tuple[dict[str, list[str]], set[str]]:
        edited: dict[str, list[str]] = {}
        toggled: set[str] = set()
        for module in self.changed:
            assert self.old
            texts = source(self.old, module), source(self.new, module)
            before, after = map(bytes.splitlines, texts)
            lost, gained = _calls_at_changes(before, after), _calls_at_changes(after, before)
            for name in lost | gained:
                edited.setdefault(name.decode(), []).append(module)
                if name.lower().endswith((b"cls", b"class")) and name != b"cls":
                    edited.setdefault("cls", []).append(module)  # a class in a variable
            toggled.update(name.decode() for name in lost ^ gained)
        return edited, toggled

    def mentioning(self, world: World, word: str) -> list[str]:
        """The upstream modules whose bytes hold a word. It reads the whole snapshot."""
        key, needle = (world is self.new, word), word.encode()
        if key not in self._hits:
            modules = sorted(world.roots.modules("upstream"))
            self._hits[key] = [module for module in modules if needle in source(world, module)]
        return self._hits[key]


def source(world: World, module: str) -> bytes:
    entry = world.roots.modules("upstream").get(module)
    return world.source(module) if entry and entry.blob else b""


def _calls_at_changes(lines: list[bytes], others: list[bytes]) -> set[bytes]:
    """Lines are compared with the line before them, since `x=x,` may be in many calls."""
    known = set(zip([b"", *others], others, strict=False))
    names: set[bytes] = set()
    seen = -1
    for number, pair in enumerate(zip([b"", *lines], lines, strict=False)):
        if pair in known:
            continue
        first = number
        while first > max(seen + 1, number - _MAX_LINES_UP) and _continues(lines[first - 1]):
            first -= 1
        last = number + lines[number].rstrip().endswith(b"(")
        for line in lines[first : last + 1]:
            if not line.lstrip().startswith(b"#"):
                names.update(_CALLED.findall(line))
        seen = number
    return names


def _continues(line: bytes) -> bool:
    code = line.partition(b"#")[0].rstrip()
    return code.endswith(_CONTINUES) or (not code and b"#" in line)

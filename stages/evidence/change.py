"""Two worlds, and which of upstream's modules and calls differ between them."""

from functools import cached_property
from typing import NamedTuple

from stages.index import tokens
from stages.world import Joined


class Edits(NamedTuple):
    """What is spelt in the statements of upstream's that only one of the worlds has."""

    lost_words: frozenset[str]
    lost_texts: frozenset[str]
    gained_words: frozenset[str]
    gained_texts: frozenset[str]


class Change:
    """An audit has no old world. A history knows the `changed` modules already."""

    def __init__(self, old: Joined | None, new: Joined, changed: list[str] | None = None) -> None:
        self.old = old
        self.new = new
        if changed is not None:
            self.changed = changed

    @cached_property
    def changed(self) -> list[str]:
        """Upstream modules that were added, removed or edited."""
        if self.old is None:
            return []
        before, after = (side.world.roots.modules("upstream") for side in (self.old, self.new))
        return sorted({name for name, _ in before.items() ^ after.items()})

    @cached_property
    def changed_set(self) -> frozenset[str]:
        return frozenset(self.changed)

    @cached_property
    def statements(self) -> dict[str, tuple[bytes, bytes]]:
        """For each changed module, the statements that only old has, and only new has."""
        if self.old is None:
            return {}
        old, new = self.old.world, self.new.world
        return {each: tokens.edited(old.code(each), new.code(each)) for each in self.changed}

    @cached_property
    def edits(self) -> Edits:
        sides = (b"\n".join(each[side] for each in self.statements.values()) for side in (0, 1))
        readers = (tokens.words, tokens.texts)
        return Edits(*(frozenset(read(code)) for code in sides for read in readers))

    @property
    def edited_calls(self) -> dict[str, list[str]]:
        """For each name, the modules in which an edited statement calls it."""
        return self._calls[0]

    @property
    def toggled_calls(self) -> set[str]:
        """The names that some module's edited statements call in only one of the worlds."""
        return self._calls[1]

    @cached_property
    def _calls(self) -> tuple[dict[str, list[str]], set[str]]:
        edited: dict[str, list[str]] = {}
        toggled: set[str] = set()
        for module, statements in self.statements.items():
            lost, gained = map(tokens.callees, statements)
            names = lost | gained
            if any(map(is_class_variable, names)):
                names.add(CLASS_VARIABLE)
            for name in names:
                edited.setdefault(name, []).append(module)
            toggled |= lost ^ gained
        return edited, toggled


CLASS_VARIABLE = "cls"  # in `edited_calls` it stands for all of them


def is_class_variable(name: str) -> bool:
    """Whether a callee such as `worker_cls` may be a class that is chosen at run time."""
    return name.lower().endswith(("cls", "class"))

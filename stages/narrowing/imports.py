"""Which top-level names one module may take from another, their *home*, as its bytes tell."""

import re
from collections import defaultdict
from functools import cached_property

from stages.index import tokens
from stages.narrowing.kin import Kin, closure
from stages.narrowing.taints import Level, Taint
from stages.narrowing.text import MAX_PLACES, Text, decoded, pattern, plain
from stages.world import World

_GETTER = re.compile(rb"\ndef __getattr__\b.*+(?>\n(?!\w).*+)*+")
_LOOKED_IN = re.compile(rb"getattr\s*\(([^,]*),")
_STAR = re.compile(rb"import *\*")
# What may follow the name of a module.
_DOTS = re.compile(rb"\s*\.+")
_DOTTED = pattern(
    rb"[\"']?\s*+[.:,]\s*+[\"']?(\w+)"
)  # `home.word`, `"home:word"` or `home, "word"`
_LISTED = re.compile(rb"\s*import\s*(?:\((?>#[^\n]*+|[^)#])*+|[^\n(]*+)")
_HELD = re.compile(rb"[\"']|\s*[,)\]}]")
_ROOT = pattern(rb"(?<![\w.])(\w++)((?>\.\w++)*+)\.\Z")  # of a chain of attributes


class Imports:
    def __init__(self, world: World, text: Text, kin: Kin) -> None:
        self._world = world
        self._text = text
        self._kin = kin
        self._taken: dict[tuple[str, str], tuple[set[str], bool]] = {}

    def spellings(self, module: str) -> set[str]:
        """The names by which code may refer to a module."""
        return closure([module.rpartition(".")[2]], self._kin.aliases)

    def has_all_of(self, module: str, home: str) -> bool:
        """By a star import, or by a `__getattr__` that may look its argument up there."""
        spellings = self.spellings(home)
        return any(not spellings.isdisjoint(e.get(module, ())) for e in (self._stars, self._lazy))

    def having_all_of(self, home: str) -> set[str]:
        return {each for each in (*self._stars, *self._lazy) if self.has_all_of(each, home)}

    def takes(self, module: str, taint: Taint) -> bool:
        """Whether a module may take a top-level name from its home."""
        names, is_held = self.taken_from(module, taint.home)
        if taint.word in names or "*" in names:
            return True
        if taint.level is Level.SPELT and not is_held and not self._world.is_downstream(module):
            return False  # no line of upstream's that is as it was can have used a new name
        starts = [at for at, _ in self._text.places_in(module, taint.word)]
        return len(starts) > MAX_PLACES or any(
            self._may_be_of_a_module(module, at, is_held=is_held) for at in starts
        )

    def taken_from(self, module: str, home: str) -> tuple[set[str], bool]:
        """The names that follow a home's own, and whether it is passed on, or held by a string."""
        if (module, home) not in self._taken:
            self._taken[module, home] = self._following(module, home)
        return self._taken[module, home]

    def _may_be_of_a_module(self, module: str, at: int, *, is_held: bool) -> bool:
        """Whether a name is looked up on a value, since any value may be a module."""
        before = self._text.code_before(at)
        if self._text.data.endswith((b'"', b"'"), 0, at):
            return is_held or b"attr(" in before
        if not before.endswith(b".") or before.startswith((b"from ", b"import ", b"#")):
            return False
        root = _ROOT.search(before)
        if not root or is_held:
            return True
        name = decoded(root[1])
        if name in ("self", "cls"):
            return bool(root[2])
        is_imported = re.search(rb"(?m)^ *import %b$" % root[1], plain(self._world.source(module)))
        return not is_imported or self._world.roots.of(name) is not None

    def _following(self, module: str, home: str) -> tuple[set[str], bool]:
        data, names = self._text.data, set[str]()
        spelt = (self._text.places_in(module, name) for name in self.spellings(home))
        ends = [end for each in spelt for _, end in each]
        if module.startswith(f"{home}."):
            starts = self._text.places_in(module, "from")
            ends += (dots.end() for _, end in starts if (dots := _DOTS.match(data, end)))
        for end in ends:
            if dotted := _DOTTED.match(data, end):
                names.add(decoded(dotted[1]))
            if listed := _LISTED.match(data, end):
                names.update(tokens.words(listed[0]), "*" * (b"*" in listed[0]))
        return names, any(_HELD.match(data, end) for end in ends)

    @cached_property
    def _stars(self) -> dict[str, set[str]]:
        """For each module with star imports, the last names of their modules."""
        found: dict[str, set[str]] = defaultdict(set)
        for match in _STAR.finditer(self._text.data):
            module = self._text.module_at(match.start())
            path = self._text.line_before(match.start()).rpartition(b"from ")[2]
            found[module].update(tokens.words(path.rpartition(b".")[2]) or module.split("."))
        return found

    @cached_property
    def _lazy(self) -> dict[str, set[str]]:
        """For each module with a `__getattr__`, the names that this looks things up on."""
        text = self._text
        return {
            text.module_at(match.start() + 1): tokens.words(b" ".join(_LOOKED_IN.findall(match[0])))
            for match in _GETTER.finditer(text.data)
        }

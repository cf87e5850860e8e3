"""Searches in the bytes of a whole world, which choose the files that are worth parsing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from stages.index import tokens
from stages.narrowing import places
from stages.narrowing.kin import Kin, closure
from stages.narrowing.taints import Taint, TooWide
from stages.narrowing.text import Text, decoded, pattern, plain
from stages.world import World

MAX_CONTEXT = 6000  # modules; a whole environment would cost more to read than a check does

_STAR = re.compile(rb"import *\*")
# `type(x)` or `x.__class__` at the end of a line, and the assignment that may stand before it.
_CLASS_OF = (
    re.compile(rb"type\((?:[^()\n]|\([^()\n]*\))*\) *[\n#]"),
    re.compile(rb"\.__class__ *[\n#]"),
)
_ASSIGNED = pattern(rb"(?:self\.|cls\.)?(\w+) *(?::[^=]+)?= *[\w.()]*")


class Corpus:
    def __init__(self, world: World) -> None:
        self.world = world

    def source(self, module: str) -> bytes:
        return plain(self.world.source(module))

    @cached_property
    def own(self) -> Mapping[str, bytes]:
        """The source of each of downstream's modules."""
        return self.world.roots.downstream.sources()

    def holding(self, word: str) -> list[str]:
        """Those of them that have a word, be it in a comment."""
        return [module for module in self.own if word in self.world.words(module)]

    def heirs(self, name: str) -> Set[str]:
        """The names of the classes that extend one by this name, and its aliases."""
        return self._kin.heirs.get(name, frozenset())

    def homes(self, name: str) -> Set[str]:
        """The modules that define a class by this name."""
        return self._kin.homes.get(name, frozenset())

    def descendants(self, names: Iterable[str]) -> set[str]:
        return closure(names, self._kin.heirs)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        return closure(names, self._kin.bases)

    def spellings(self, module: str) -> set[str]:
        """The names by which code may refer to a module."""
        return closure([module.rpartition(".")[2]], self._kin.aliases)

    def may_carry(self, taint: Taint) -> list[str]:
        """The modules whose bytes leave room for a carrier."""
        text = self._text
        if taint.home:
            holding = {text.module_at(at) for at, _ in text.places(taint.word)}
            found = {m for m in holding if m == taint.home or self.takes(m, taint)}
            return sorted(found.union(m for m in self._stars if self.has_star_of(m, taint.home)))
        kin = self.ancestors(self.descendants([taint.owner])) if taint.owner else ()
        homes = {home for each in kin for home in self.homes(each)}
        is_class = any(map(self.homes, self.ancestors([taint.word])))
        found = set(self.homes(taint.owner))  # the body of its class has it as a bare name
        for start, end in text.places(taint.word):
            module = text.module_at(start)
            is_own = taint.owner and text.data.endswith((b"self.", b"cls."), 0, start)
            if module in found or (is_own and module not in homes):
                continue
            if places.may_carry(text, start, end, taint, is_class=is_class):
                found.add(module)
        return sorted(found)

    @cached_property
    def class_holders(self) -> set[str]:
        """The globals that hold the class of an instance, and the functions that return one."""
        text, found = self._text, set()
        for at in (match.start() for each in _CLASS_OF for match in each.finditer(text.data)):
            line = text.line_before(at)
            if line.split()[:1] == [b"return"] or b": return " in line:
                named = places.FUNCTION.match(text.data, text.data.rfind(b"def ", 0, at))
            else:
                named = _ASSIGNED.fullmatch(line.lstrip() if b"self." in line[:40] else line)
            if named:
                found.add(decoded(named[1]))
        return found

    def makers(self, name: str) -> Iterator[Taint]:
        """The methods of a class that give it as `cls`, or forward their arguments to it."""
        for owner in self.ancestors([name]):
            for home in self.homes(owner):
                yield from (
                    Taint(*each, owner=owner) for each in places.makers(self.source(home), owner)
                )

    def has_star_of(self, module: str, home: str) -> bool:
        return module in self._stars and not self._stars[module].isdisjoint(self.spellings(home))

    def takes(self, module: str, taint: Taint) -> bool:
        """Whether a module may take a top-level name from its home."""
        source = self.source(module)
        word = rb"(?<!\w)%b(?!\w)" % re.escape(taint.word.encode())
        home = b"(?:%b)" % b"|".join(
            re.escape(e.encode()) for e in sorted(self.spellings(taint.home))
        )
        if module.startswith(f"{taint.home}."):
            home = rb"(?:%b|from\s*\.+)" % home
        dotted = rb"\s*[.:,]?\s*[\"']?%b" % word  # `home.word`, `"home:word"` or `home, "word"`
        listed = rb"\s*import\s*(?:\((?:#[^\n]*+|[^)#])*?|[^\n(]*?)(?:%b|\*)" % word
        if re.search(rb"%b(?:%b|%b)" % (home, dotted, listed), source):
            return True
        is_held = re.search(rb"%b(?:[\"']|\s*[,)\]}])" % home, source)  # by a string, or passed on
        return bool(is_held and re.search(rb"[.\"']%b" % word, source))

    @cached_property
    def _text(self) -> Text:
        roots = self.world.roots
        if len(roots.modules("context")) > MAX_CONTEXT:
            raise TooWide
        found: dict[str, bytes] = {}
        for snapshot in (*roots.snapshots("context"), *roots.snapshots("upstream")):
            found.update(snapshot.sources())
        return Text({**found, **self.own})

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
    def _kin(self) -> Kin:
        return Kin(self._text)

"""Searches in the bytes of a whole world, which choose the files that are worth parsing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from stages.index import tokens
from stages.model.verdict import Ref
from stages.narrowing import places
from stages.narrowing.imports import Imports
from stages.narrowing.kin import Kin, closure
from stages.narrowing.taints import Taint, TooWide
from stages.narrowing.text import MAX_PLACES, Text, decoded, pattern, plain
from stages.world import World

MAX_CONTEXT = 6000  # modules; a whole environment would cost more to read than a check does

# What stands between two brackets on one line, five deep.
_BRACKETED = rb"(?>[^()\n]|\(" * 5 + rb"[^()\n]*" + rb"\))*+" * 5
# `type(x)` or `x.__class__` at the end of a line.
_CLASS_OF = (
    re.compile(rb"type\((?:(?<![\w.]type\()|(?<=builtins\.type\())%b\) *[\n#]" % _BRACKETED),
    re.compile(rb"\.__class__ *[\n#]"),
)
_ASSIGNED = pattern(rb"(?:self\.|cls\.)?(\w+) *(?::[^=]+)?= *[\w.()]*")


class Corpus:
    def __init__(self, world: World) -> None:
        self.world = world
        self._plain: dict[str, Text] = {}

    def source(self, module: str) -> bytes:
        return plain(self.world.source(module))

    @cached_property
    def own(self) -> Mapping[str, bytes]:
        """The source of each of downstream's modules."""
        return self.world.roots.downstream.sources()

    @cached_property
    def imports(self) -> Imports:
        return Imports(self.world, self._text, self._kin)

    def holding(self, word: str) -> list[str]:
        """Those of them that have a word, be it in a comment."""
        return sorted(self.world.roots.downstream.holding(word, None))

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

    def may_carry(self, taint: Taint) -> list[str]:
        """The modules whose bytes leave room for a carrier."""
        if taint.home:
            holding = self._text.by_module(taint.word)
            found = {m for m in holding if m == taint.home or self.imports.takes(m, taint)}
            return sorted(found | self.imports.having_all_of(taint.home))
        kin = self.ancestors(self.descendants([taint.owner])) if taint.owner else ()
        homes = {home for each in kin for home in self.homes(each)}
        is_class = any(map(self.homes, self.ancestors([taint.word])))

        def has_place(text: Text, start: int, end: int) -> bool:
            is_own = taint.owner and text.data.endswith((b"self.", b"cls."), 0, start)
            if is_own and text.module_at(start) not in homes:
                return False
            return places.may_carry(text, start, end, taint, is_class=is_class)

        found = set(self.homes(taint.owner))  # the body of its class has it as a bare name
        for module, own in self._text.by_module(taint.word).items():
            if module in found or len(own) > MAX_PLACES:
                found.add(module)
            elif any(has_place(self._text, *each) for each in own):
                code = self._without_prose(module)
                if any(has_place(code, *each) for each in code.places_in(module, taint.word)):
                    found.add(module)
        return sorted(found)

    def _without_prose(self, module: str) -> Text:
        if module not in self._plain:
            self._plain[module] = Text({module: tokens.without_prose(self.source(module))})
        return self._plain[module]

    @cached_property
    def class_holders(self) -> set[str]:
        """The names that hold the class of an instance, and the functions that return one."""
        text, found = self._text, set()
        for at in (match.start() for each in _CLASS_OF for match in each.finditer(text.data)):
            line = text.line_before(at)
            if line.split()[:1] == [b"return"] or b": return " in line:
                named = places.FUNCTION.match(text.data, text.data.rfind(b"def ", 0, at))
            else:
                is_local = b"self." not in line[:40] and text.is_in_function(at)
                named = None if is_local else _ASSIGNED.fullmatch(line.lstrip())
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

    def is_called_unbound(self, method: Ref) -> bool:
        """Whether downstream may take a method from its class."""
        owners = "|".join(map(re.escape, sorted(self.descendants([method.owner.last]))))
        taken = re.compile(rf"\b(?:{owners})\s*\.\s*{re.escape(method.last)}\b".encode())
        return any(taken.search(self.own[each]) for each in self.holding(method.last))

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
    def _kin(self) -> Kin:
        return Kin(self._text)

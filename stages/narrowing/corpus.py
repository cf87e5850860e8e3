"""Searches in the bytes of a whole world, which choose the files that are worth parsing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property

from stages.index import tokens
from stages.model.verdict import Ref
from stages.narrowing import places
from stages.narrowing.kin import Kin, closure
from stages.narrowing.taints import Level, Taint, TooWide
from stages.narrowing.text import Text, decoded, pattern, plain
from stages.world import World

MAX_CONTEXT = 6000  # modules; a whole environment would cost more to read than a check does
MAX_PLACES = 500  # of a word in a module; with more, the module is taken without a look at each

_GETTER = re.compile(rb"\ndef __getattr__\b.*+(?>\n(?!\w).*+)*+")
_LOOKED_IN = re.compile(rb"getattr\s*\(([^,]*),")
_STAR = re.compile(rb"import *\*")
# What stands between two brackets on one line, five deep.
_BRACKETED = rb"(?>[^()\n]|\(" * 5 + rb"[^()\n]*" + rb"\))*+" * 5
# `type(x)` or `x.__class__` at the end of a line.
_CLASS_OF = (
    re.compile(rb"type\((?:(?<![\w.]type\()|(?<=builtins\.type\())%b\) *[\n#]" % _BRACKETED),
    re.compile(rb"\.__class__ *[\n#]"),
)
# What may follow the name of a module.
_DOTS = re.compile(rb"\s*\.+")
_DOTTED = pattern(
    rb"[\"']?\s*+[.:,]\s*+[\"']?(\w+)"
)  # `home.word`, `"home:word"` or `home, "word"`
_LISTED = re.compile(rb"\s*import\s*(?:\((?>#[^\n]*+|[^)#])*+|[^\n(]*+)")
_HELD = re.compile(rb"[\"']|\s*[,)\]}]")
_ROOT = pattern(rb"(?<![\w.])(\w++)((?>\.\w++)*+)\.\Z")  # of a chain of attributes
_ASSIGNED = pattern(rb"(?:self\.|cls\.)?(\w+) *(?::[^=]+)?= *[\w.()]*")


class Corpus:
    def __init__(self, world: World) -> None:
        self.world = world
        self._taken: dict[tuple[str, str], tuple[set[str], bool]] = {}
        self._plain: dict[str, Text] = {}

    def source(self, module: str) -> bytes:
        return plain(self.world.source(module))

    @cached_property
    def own(self) -> Mapping[str, bytes]:
        """The source of each of downstream's modules."""
        return self.world.roots.downstream.sources()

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

    def spellings(self, module: str) -> set[str]:
        """The names by which code may refer to a module."""
        return closure([module.rpartition(".")[2]], self._kin.aliases)

    def may_carry(self, taint: Taint) -> list[str]:
        """The modules whose bytes leave room for a carrier."""
        if taint.home:
            holding = self._text.by_module(taint.word)
            found = {m for m in holding if m == taint.home or self.takes(m, taint)}
            passing = (m for m in (*self._stars, *self._lazy) if self.has_all_of(m, taint.home))
            return sorted(found.union(passing))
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

    def has_all_of(self, module: str, home: str) -> bool:
        """By a star import, or by a `__getattr__` that may look its argument up there."""
        spellings = self.spellings(home)
        return any(not spellings.isdisjoint(e.get(module, ())) for e in (self._stars, self._lazy))

    def takes(self, module: str, taint: Taint) -> bool:
        """Whether a module may take a top-level name from its home."""
        names, is_held = self.taken_from(module, taint.home)
        if taint.word in names or "*" in names:
            return True
        if taint.level is Level.SPELT and not is_held and module not in self.own:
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
        is_imported = re.search(rb"(?m)^ *import %b$" % root[1], self.source(module))
        return not is_imported or self.world.roots.of(name) is not None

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
    def _lazy(self) -> dict[str, set[str]]:
        """For each module with a `__getattr__`, the names that this looks things up on."""
        text = self._text
        return {
            text.module_at(match.start() + 1): tokens.words(b" ".join(_LOOKED_IN.findall(match[0])))
            for match in _GETTER.finditer(text.data)
        }

    @cached_property
    def _kin(self) -> Kin:
        return Kin(self._text)

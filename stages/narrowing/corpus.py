"""Searches in the bytes of a whole world, which choose the files that are worth parsing."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from itertools import accumulate

from stages.narrowing.taints import Level, Taint, TooWide
from stages.world import World

MAX_CONTEXT = 6000  # modules; a whole environment would cost more to read than a check does

_CLASS = re.compile(rb"class[ \t]+(\w+)[ \t]*(?:\[[^\n:]*?\])?(\((?:[^()]++|\([^()]*+\))*+\))?")
_RENAMED = re.compile(rb" as[ \t]++(\w++)")
_IMPORTED = re.compile(
    rb"\s*(?:.*?\bimport\b[\s(]*)?(?:[\w.]+(?:\s+as\s+\w+)?\s*,\s*)*(?:\w++\.)*+(\w++)\s*"
)
_ALIAS = re.compile(
    rb"\n(?:[ \t]++(?=_*+[A-Z][A-Z0-9]*+[a-z]))?+(\w++)[ \t]*+(?::[^=\n]*+)?=[ \t]*+([A-Za-z_(][^\n]*+)"
)
_WORD = re.compile(rb"[^\W\d]\w*")
_SPREADS = re.compile(rb"\s*\((?:[^()*]++|(?<![\s(,])\*|\((?:[^()]++|\([^()]*+\))*+\))*+\*")
_IN_ANNOTATION = re.compile(
    rb"(?:(?:[^\s\"'.]\w*:|->|\||(?<![tT]ype)\[)\s*[\"']?|isinstance\(.*)\Z"
)


class Corpus:
    def __init__(self, world: World) -> None:
        self.world = world

    def source(self, module: str) -> bytes:
        return self.world.source(module)

    @cached_property
    def own(self) -> Mapping[str, bytes]:
        """The source of each of downstream's modules."""
        return self.world.roots.downstream.sources()

    def holding(self, word: str) -> list[str]:
        """Those of them that have a word, be it in a comment."""
        return [module for module in self.own if word in self.world.words(module)]

    def heirs(self, name: str) -> Set[str]:
        """The names of the classes that extend one by this name, and its aliases."""
        return self._family.heirs.get(name, frozenset())

    def bases(self, name: str) -> Set[str]:
        return self._family.bases.get(name, frozenset())

    def homes(self, name: str) -> Set[str]:
        """The modules that define a class by this name."""
        return self._family.homes.get(name, frozenset())

    def descendants(self, names: Iterable[str]) -> set[str]:
        return _closure(names, self._family.heirs)

    def ancestors(self, names: Iterable[str]) -> set[str]:
        return _closure(names, self._family.bases)

    def spellings(self, module: str) -> set[str]:
        """The names by which code may refer to a module."""
        return _closure([module.rpartition(".")[2]], self._family.aliases)

    def may_carry(self, taint: Taint) -> list[str]:
        """The modules whose bytes leave room for a carrier."""
        text, found = self._text, dict[str, None]()
        if taint.home:
            holding = dict.fromkeys(m for _, m in self._places(taint.word))
            found |= {m: None for m in holding if m == taint.home or self.takes(m, taint)}
            names = self.spellings(taint.home)
            return [*found, *(m for m, sources in self._stars.items() if sources & names)]
        family = self.ancestors(self.descendants([taint.owner])) if taint.owner else ()
        homes = {home for each in family for home in self.homes(each)}
        for at, module in self._places(taint.word):
            if taint.owner and module not in homes and text.endswith((b"self.", b"cls."), 0, at):
                continue
            if module not in found and _may_carry(text, at, at + len(taint.word.encode()), taint):
                found[module] = None
        return [*found]

    def takes(self, module: str, taint: Taint) -> bool:
        """Whether a module may take a top-level name from its home."""
        source, word = self.source(module), re.escape(taint.word.encode())
        home = b"(?:%b)" % b"|".join(re.escape(e.encode()) for e in self.spellings(taint.home))
        if module.startswith(f"{taint.home}."):
            home = rb"(?:%b|from\s*\.+)" % home
        listed = rb"\s*import\s*(?:\([^)]*?|(?:[^\n(]|\\\r?\n)*?)(?:\b%b\b|\*)" % word
        if re.search(rb"%b(?:\s*[.:,]?\s*[\"']?%b\b|%b)" % (home, word, listed), source):
            return True
        is_held = re.search(rb"%b(?:[\"']|\s*[,)])" % home, source)  # by a string, or passed on
        return bool(is_held and re.search(rb"[.\"']%b\b" % word, source))

    def _places(self, word: str) -> Iterator[tuple[int, str]]:
        text, (starts, modules), needle = self._text, self._layout, word.encode()
        at = text.find(needle)
        while at >= 0:
            end = at + len(needle)
            if not (_is_letter(text[at - 1]) or _is_letter(text[end])):
                yield at, modules[bisect_right(starts, at) - 1]
            at = text.find(needle, end)

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        roots = self.world.roots
        if len(roots.modules("context")) > MAX_CONTEXT:
            raise TooWide
        found: dict[str, bytes] = {}
        for snapshot in (*roots.snapshots("context"), *roots.snapshots("upstream")):
            found.update(snapshot.sources())
        return {**found, **self.own}

    @cached_property
    def _text(self) -> bytes:
        return b"\n".join([b"", *self._sources.values(), b""])

    @cached_property
    def _layout(self) -> tuple[list[int], list[str]]:
        sizes = (len(each) + 1 for each in self._sources.values())
        return [*accumulate(sizes, initial=0)], [*self._sources]

    @cached_property
    def _stars(self) -> dict[str, set[str]]:
        """For each module with star imports, the last names of their modules."""
        found: dict[str, set[str]] = defaultdict(set)
        starts, modules = self._layout
        for match in re.finditer(rb"import[ \t\\\r\n]*\*", self._text):
            module = modules[bisect_right(starts, match.start()) - 1]
            before = self._text[max(match.start() - 200, 0) : match.start()].rpartition(b"from")[2]
            named = [each.decode() for each in _WORD.findall(before)[-1:]]
            found[module].update(named or module.split("."))
        return found

    @cached_property
    def _family(self) -> "_Family":
        family, (starts, modules), text = _Family(), self._layout, self._text
        for match in _CLASS.finditer(text):
            name = match[1].decode()
            family.homes[name].add(modules[bisect_right(starts, match.start()) - 1])
            family.join(name, match[2] or b"")
        for match in _RENAMED.finditer(text):
            line = text[text.rfind(b"\n", 0, match.start()) + 1 : match.start()]
            is_statement = b"import" in line or b" " not in line.strip().rpartition(b",")[2].strip()
            if is_statement and (named := _IMPORTED.fullmatch(line)):
                family.join(match[1].decode(), named[1], is_alias=True)
        for name, value in _ALIAS.findall(text):
            value = value.partition(b"#")[0].strip()
            if re.fullmatch(rb"[\w.]+", value):
                family.join(name.decode(), value.rpartition(b".")[2], is_alias=True)
            elif name.lstrip(b"_")[:1].isupper() and not name.isupper():  # a class that is chosen
                classes = (each for each in _WORD.findall(value) if each.decode() in family.homes)
                family.join(name.decode(), b" ".join(classes))
        return family


class _Family:
    """Which class extends which, by names alone."""

    def __init__(self) -> None:
        self.heirs: dict[str, set[str]] = defaultdict(set)
        self.bases: dict[str, set[str]] = defaultdict(set)
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.homes: dict[str, set[str]] = defaultdict(set)

    def join(self, name: str, spelt: bytes, *, is_alias: bool = False) -> None:
        for base in (each.decode() for each in _WORD.findall(spelt)):
            self.heirs[base].add(name)
            self.bases[name].add(base)
            if is_alias:
                self.aliases[base].add(name)


def _may_carry(text: bytes, start: int, end: int, taint: Taint) -> bool:
    """Whether a name, where it stands, can hand its taint on."""
    before = text[text.rfind(b"\n", 0, start) + 1 : start].strip()
    after = text[end : end + 40].lstrip(b" \t")
    if taint.owner and not before.endswith((b".", b'"', b"'", b"=")):
        return False
    if before.endswith((b"def", b"class")) or re.match(rb"=(?!=)", after) or before[:1] == b"#":
        return False
    if taint.level is Level.VALUE or before.startswith(b"@"):
        return True
    if after.startswith(b"("):
        return bool(_SPREADS.match(text, end))
    opening = text.rfind(b"(", max(start - 4000, 0), start)
    is_listed = text[opening - 8 : opening].rstrip().endswith(b"import")
    if before.startswith((b"from ", b"import ")) or (is_listed and b")" not in text[opening:start]):
        return False  # `heirs` has the names that it is imported as
    if taint.owner:
        return True
    return not (after.startswith(b".") or _IN_ANNOTATION.search(before))


def _is_letter(byte: int) -> bool:
    return byte == 95 or byte > 127 or chr(byte).isalnum()


def _closure(names: Iterable[str], edges: Mapping[str, Set[str]]) -> set[str]:
    found = set(names)
    pending = [*found]
    while pending:
        fresh = edges.get(pending.pop(), frozenset()) - found
        found |= fresh
        pending += fresh
    return found

"""Finding the modules of a project that hold a word, as its snapshots come and go."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from cachetools import LRUCache

from stages.index.tokens import Position, split
from stages.model.manifest import Entry

Modules = Mapping[str, Entry]
Reader = Callable[[Iterable[str]], dict[str, bytes]]  # from blobs to the source of each

# Searches of all the source after which its words are listed. To list them costs as much as these
# did, and then a search costs next to nothing.
_LISTED_AFTER = 25
_MANY = 200  # blobs, in such a search
_MAX_VERSIONS = 10  # of the average module; the list is then made afresh, so that it stays small


class Searches:
    def __init__(self) -> None:
        self._count = 0
        self._found: LRUCache[str, tuple[Modules, set[str]]] = LRUCache(600)  # by word
        self._verdicts: LRUCache[tuple[str, Position], dict[str, bool]] = LRUCache(1000)
        self._words = _Words()

    def holding(self, word: str, modules: Modules, read: Reader) -> set[str]:
        """The modules whose source has a word, and perhaps some that had it in another snapshot."""
        if self._count >= _LISTED_AFTER and word.isidentifier():
            if self._words.versions > _MAX_VERSIONS * max(len(modules), _MANY):
                self._words = _Words()
                self._verdicts.clear()
            return self._words.holding(word, modules, read) & modules.keys()
        searched, found = self._found.get(word) or ({}, set())
        if searched is not modules:
            others = _others(modules, searched)
            sources, needle = read(others.values()), word.encode()
            self._count += len(others) > _MANY
            found = found & modules.keys() - others.keys()
            found.update(module for module, blob in others.items() if needle in sources[blob])
            self._found[word] = modules, found
        return found

    def verdicts(self, word: str, position: Position) -> dict[str, bool]:
        """A place to keep, by blob, whether its code has the word in that position."""
        return self._verdicts.setdefault((word, position), {})


class _Words:
    """For each word, the modules that have it in any version so far."""

    def __init__(self) -> None:
        self._modules: dict[bytes, list[str]] = defaultdict(list)
        self._listed: set[tuple[str, str]] = set()  # a module and a blob
        self._sources: dict[str, bytes] = {}  # of each module's version that was listed last
        self._snapshots: list[Modules] = [{}]  # the last two, as questions go from old to new

    @property
    def versions(self) -> int:
        return len(self._listed)

    def holding(self, word: str, modules: Modules, read: Reader) -> set[str]:
        if not any(modules is each for each in self._snapshots):
            fresh = _others(modules, self._snapshots[-1]).items() - self._listed
            sources = read(blob for _, blob in fresh)
            for module, blob in fresh:
                self._add(module, sources[blob])
            self._listed |= fresh
            self._snapshots = [self._snapshots[-1], modules]
        return {*self._modules.get(word.encode(), ())}

    def _add(self, module: str, source: bytes) -> None:
        earlier, self._sources[module] = self._sources.get(module), source
        if earlier:  # only the paragraphs that are new
            source = b" ".join({*source.split(b"\n\n")}.difference(earlier.split(b"\n\n")))
        for word in {*split(source)}:
            self._modules[word].append(module)


def _others(modules: Modules, known: Modules) -> dict[str, str]:
    """The blob of each module that is not known as it is."""
    others = ((name, entry) for name, entry in modules.items() if entry is not known.get(name))
    return {name: entry.blob for name, entry in others if entry != known.get(name)}

"""What a worker remembers for one Session: in memory, bounded, and keyed by content.

It holds source and facts by blob, decoded payloads by key, and the last few worlds with the units
that were finished in them. Those worlds are what early cutoff works from.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache
from msgspec import msgpack

from pipeline.engine.cutoff import WorldState
from pipeline.engine.searches import Searches
from pipeline.engine.stages import STAGES
from pipeline.engine.timing import Clock
from pipeline.schedulers import lease
from pipeline.schedulers.payload import Payload
from stages.index import Parsed
from stages.index.excerpt import mentions_with, uses_with
from stages.index.tokens import code_of
from stages.index.unchanged import Version, reindexed
from stages.model.facts import Focus, Interface, Mention, Uses
from stages.world import World

K = TypeVar("K")
V = TypeVar("V")
Reader = Callable[[str], bytes]  # from a blob's id to its bytes
EncodedFacts = dict[str, tuple[bytes, bytes]]  # by blob: its interface, and any uses

MIB = 2**20
MAX_WORLDS = 3  # old, new, and a donor for old
_TREES = MIB  # of source; a tree is some 40 times as large
_MANY_BLOBS = 50  # are read together
_PARTS_OF_A_TREE = 8  # parses of a part of a file that cost more than one of all of it
_INTERFACES = msgpack.Decoder(Interface)
_USES = msgpack.Decoder(Uses)
_memos: dict[str, "Memo"] = {}
_memos_lock = threading.Lock()


def bounded(capacity: int, weigh: Callable[[V], int]) -> "LRUCache[K, V]":
    """A cache that drops the least recently used. A value heavier than all of it is kept alone."""
    return LRUCache(capacity, lambda value: min(weigh(value), capacity))


class Memo:
    """`on_parse` is told each blob that is parsed."""

    def __init__(self, on_parse: Callable[[str], object] | None = None) -> None:
        self.lock = threading.RLock()  # a cluster's worker may run several threads
        self._on_parse = on_parse
        self._parses = 0
        self._parsing_seconds = 0.0
        self._worlds: dict[tuple[str, str], WorldState] = {}  # least recently used first
        self._sources: LRUCache[str, bytes] = bounded(64 * MIB, _weight_of_bytes)
        self._code: LRUCache[str, bytes] = bounded(40 * MIB, _weight_of_bytes)
        self._encoded: LRUCache[str, tuple[bytes, bytes]] = bounded(
            128 * MIB, lambda pair: len(pair[0]) + len(pair[1])
        )
        self._interfaces: LRUCache[str, Interface] = bounded(
            36 * MIB, lambda facts: 300 * (len(facts.names) + len(facts.places)) + 1000
        )
        self._uses: LRUCache[tuple[str, Focus], Uses] = bounded(
            28 * MIB, lambda uses: 50 * len(uses.nodes) + 1000
        )
        self._versions: LRUCache[str, Version] = bounded(  # by module
            20 * MIB, lambda version: _weight_of_bytes(version.source)
        )
        self._mentions: LRUCache[tuple[str, str], tuple[Mention, ...]] = LRUCache(50_000)
        self.searches: dict[str, Searches] = defaultdict(Searches)  # by project
        self._parts: LRUCache[str, int] = LRUCache(100)  # how many of a blob were parsed
        self._kept: LRUCache[Hashable, Any] = LRUCache(5000)
        # These two have each value with the size of what it was made from.
        self._decoded: LRUCache[str, tuple[Any, int]] = bounded(64 * MIB, lambda pair: pair[1])
        self._trees: LRUCache[str, tuple[Parsed, int]] | None = None

    def state(self, family: str, key: str, fresh: World) -> WorldState:
        """The world with this key, or a new one. Those of one family can be each other's donors."""
        state = self._worlds.pop((family, key), None) or WorldState(fresh)
        state.world.roots = fresh.roots  # the same snapshots, but read from where they are now
        self._worlds[family, key] = state
        if len(self._worlds) > MAX_WORLDS:
            del self._worlds[next(iter(self._worlds))]
        return state

    def supersede(self, state: WorldState, later: WorldState) -> None:
        """Keep a later world of a history in the place of one, as a donor only."""
        for family, key in [each for each, known in self._worlds.items() if known is state]:
            del self._worlds[family, key]
            self._worlds.pop((family, ""), None)
            self._worlds[family, ""] = later

    def retire(self, blobs: Set[str]) -> None:
        """Drop what a history has passed, which would else crowd out what it still needs."""
        for blob in blobs:
            self._sources.pop(blob, None)
            self._code.pop(blob, None)
            self._interfaces.pop(blob, None)
        for key in [key for key in self._uses if key[0] in blobs]:
            del self._uses[key]

    def donor(self, family: str, state: WorldState) -> WorldState | None:
        """The other world of the family that has got furthest; of several, the latest."""
        others = [s for (own, _), s in self._worlds.items() if own == family and s is not state]
        return max(reversed(others), key=lambda each: each.stages_begun, default=None)

    def decoded(self, payload: Payload, kind: Any) -> Any:
        """A payload's contents, decoded once."""
        found = self._decoded.get(payload.key)
        if found is None:
            found = msgpack.decode(payload.data, type=kind), len(payload.data)
            self._decoded[payload.key] = found
        return found[0]

    def encoded(self, key: str, value: object) -> Payload:
        """A payload of `value`, which this worker will not need to decode."""
        data = msgpack.encode(value)
        self._decoded[key] = value, len(data)
        return Payload(key, data)

    def add_facts(self, facts: Payload) -> None:
        """Take in what an index task gave."""
        if facts.key not in self._decoded:
            self._decoded[facts.key] = None, 1000
            for blob, pair in msgpack.decode(facts.data, type=EncodedFacts).items():
                if pair[1] or blob not in self._encoded:
                    self._encoded[blob] = pair

    def source(self, blob: str, read: Reader) -> bytes:
        found = self._sources.get(blob)
        if found is None:
            found = self._sources[blob] = read(blob) if blob else b""
        return found

    def sources(
        self,
        blobs: Iterable[str],
        read: Reader,
        read_all: Callable[[list[str]], dict[str, bytes]] | None,
    ) -> dict[str, bytes]:
        """`read_all` reads many blobs faster than `read` does, and may leave some out."""
        found = {blob: self._sources.get(blob) for blob in blobs}
        missing = [blob for blob, source in found.items() if source is None]
        if read_all and len(missing) > _MANY_BLOBS:
            together = read_all(missing)
            found |= together
            self._sources.update(together)
        return {blob: each or self.source(blob, read) for blob, each in found.items()}

    def interface(self, blob: str, read: Reader, module: str = "") -> Interface:
        """With the module's name, what its last version had is not parsed again."""
        found = self._interfaces.get(blob)
        if found is None:
            encoded = self._encoded.get(blob)
            found = _INTERFACES.decode(encoded[0]) if encoded else self._indexed(blob, read, module)
            self._interfaces[blob] = found
        return found

    def uses(self, blob: str, focus: Focus, read: Reader, module: str = "") -> Uses:
        """Uses that were indexed whole serve only an empty focus, so a focus has one answer."""
        found = self._uses.get((blob, focus))
        if found is None:
            encoded = None if focus else self._encoded.get(blob)
            if encoded and encoded[1]:
                found = _USES.decode(encoded[1])
            elif focus:
                found = self._in_part(uses_with, blob, focus, read, module)
            if found is None:
                with self._parsing(blob, read) as parsed:
                    self._interfaces.setdefault(blob, parsed.interface)
                    found = parsed.uses(focus)
                    if focus and module:
                        self._versions[module] = parsed.version
            self._uses[blob, focus] = found
        return found

    def code(self, blob: str, read: Reader) -> bytes:
        found = self._code.get(blob)
        if found is None:
            found = self._code[blob] = code_of(read(blob))
        return found

    def kept(self, key: Hashable, make: Callable[[], V]) -> V:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]  # type: ignore[no-any-return]

    def mentions(self, blob: str, name: str, read: Reader, module: str = "") -> tuple[Mention, ...]:
        found = self._mentions.get((blob, name))
        if found is None:
            found = self._in_part(mentions_with, blob, name, read, module)
            if found is None:
                with self._parsing(blob, read) as parsed:
                    found = parsed.mentions(name)
            self._mentions[blob, name] = found
        return found

    @contextmanager
    def keeping_trees(self) -> Iterator[None]:
        """Keep syntax trees inside the block, for a search that asks about one file many times."""
        outer = self._trees
        if outer is None:
            self._trees = bounded(_TREES, lambda pair: pair[1])
        try:
            yield
        finally:
            self._trees = outer

    @contextmanager
    def counting(self, clock: Clock) -> Iterator[None]:
        """Count for the index stage the blobs that are parsed inside the block, and their time."""
        parses, seconds = self._parses, self._parsing_seconds
        try:
            yield
        finally:
            spent = self._parsing_seconds - seconds
            clock.count("index", seconds=spent, units=self._parses - parses)

    def _indexed(self, blob: str, read: Reader, module: str) -> Interface:
        found, earlier = None, self._versions.get(module)
        if earlier and blob not in (self._trees or ()):
            with self._timed():
                found = reindexed(read(blob), self.code(blob, read), earlier)
        if found:
            self._count(blob)
        else:
            with self._parsing(blob, read) as parsed:
                found = parsed.interface, parsed.version
        if module:
            self._versions[module] = found[1]
        return found[0]

    def _in_part(
        self,
        find: Callable[[bytes, bytes, Interface, K], V | None],
        blob: str,
        word: K,
        read: Reader,
        module: str,
    ) -> V | None:
        """From a part of a file whose interface comes cheap, unless its whole tree is at hand."""
        is_cheap = blob in self._interfaces or blob in self._encoded or module in self._versions
        facts = self.interface(blob, read, module) if is_cheap else None
        if facts is None or blob in (self._trees or ()):
            return None
        self._parts[blob] = self._parts.get(blob, 0) + 1
        if self._trees is not None and not self._parts[blob] % _PARTS_OF_A_TREE:
            return None  # it is asked about so often that its tree is worth keeping
        return find(read(blob), self.code(blob, read), facts, word)

    @contextmanager
    def _parsing(self, blob: str, read: Reader) -> Iterator[Parsed]:
        with self._timed():
            found = None if self._trees is None else self._trees.get(blob)
            if found is None:
                source = read(blob)
                self._count(blob)
                found = STAGES["index"].function(source, self._code.get(blob)), len(source) + 1000
                if self._trees is not None:
                    self._trees[blob] = found
            yield found[0]

    def _count(self, blob: str) -> None:
        self._parses += 1
        if self._on_parse:
            self._on_parse(blob)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._parsing_seconds += time.perf_counter() - started


def memo_of(session: str) -> Memo:
    with _memos_lock:
        if session not in _memos:
            _memos[session] = Memo()
            lease.on_expiry(partial(forget, session))  # a client that is killed cannot ask
        return _memos[session]


def forget(session: str) -> None:
    with _memos_lock:
        _memos.pop(session, None)


def _weight_of_bytes(data: bytes) -> int:
    return len(data) + 200

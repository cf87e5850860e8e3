"""The `Snapshot` that stages read, and the source packs that stand in for a repository."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TypeVar

from msgspec import msgpack

from pipeline.digests import digest
from pipeline.engine.memo import MIB, Memo
from pipeline.errors import KnockonError
from pipeline.schedulers.payload import Payload
from pipeline.sources import standard
from stages.index.tokens import Position, spells, words
from stages.model.facts import Focus, Interface, Mention, Uses
from stages.model.manifest import Manifest
from stages.model.snapshot import Vocabulary

T = TypeVar("T")

MAX_PACK_BYTES = 4 * MIB  # a cluster wants tasks under 10 MB
Pack = tuple[bool, dict[str, memoryview]]  # whether it is compressed, and the blobs


class StoredSnapshot:
    """For `read_all`, see `Memo.sources`."""

    def __init__(
        self,
        manifest: Manifest,
        memo: Memo,
        read: Callable[[str], bytes],
        read_all: Callable[[list[str]], dict[str, bytes]] | None = None,
    ) -> None:
        self._read_all = read_all
        self.manifest = manifest
        self._memo = memo
        self._read = read
        self._holding: dict[tuple[str, Vocabulary | None], list[str]] = {}

    def source(self, module: str) -> bytes:
        return self.read(self.manifest.modules[module].blob)

    def sources(self) -> dict[str, bytes]:
        blobs = {name: entry.blob for name, entry in self.manifest.modules.items() if entry.blob}
        sources = self.read_each(blobs.values())
        return {name: sources[blob] for name, blob in blobs.items()}

    def read_each(self, blobs: Iterable[str]) -> dict[str, bytes]:
        return self._memo.sources(blobs, self._read, self._read_all)

    def interface(self, module: str) -> Interface:
        return self._memo.interface(self.manifest.modules[module].blob, self.read, module)

    def stub(self, module: str) -> Interface:
        return self._memo.interface(self.manifest.modules[module].stub, self.read)

    def uses(self, module: str, focus: Focus = "") -> Uses:
        return self._memo.uses(self.manifest.modules[module].blob, focus, self.read, module)

    def code(self, module: str) -> bytes:
        return self._memo.code(self.manifest.modules[module].blob, self.read)

    def spelling(self, word: str, position: Position) -> Iterator[str]:
        searches, entries = self._memo.searches[self.manifest.name], self.manifest.modules
        known = searches.verdicts(word, position)
        for module in searches.holding(word, entries, self.read_each):
            if (entry := entries[module]).is_shipped:
                if entry.blob not in known:
                    known[entry.blob] = spells(self.code(module), word, position)
                if known[entry.blob]:
                    yield module

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        return self._memo.kept(key, make)

    def words(self, module: str) -> set[str]:
        return self._words[module] if self.manifest.modules[module].blob else set()

    def holding(self, word: str, among: Vocabulary | None) -> list[str]:
        found = self._holding.get((word, among))
        if found is None and word in self._by_word:
            found = self._by_word[word]
            found = [each for each in found if not among or word in self._of_code(among, each)]
            self._holding[word, among] = found
        return found or []

    @cached_property
    def _by_word(self) -> Mapping[str, list[str]]:
        def listed() -> dict[str, list[str]]:
            found = defaultdict(list)
            for module, own in self._words.items():
                for word in own:
                    found[word].append(module)
            return found

        return self.kept(("by word", *self.manifest.modules.items()), listed)

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        entries = self.manifest.modules
        return {
            module: self.kept((words, entries[module].blob, "source"), partial(words, source))
            for module, source in self.sources().items()
        }

    def _of_code(self, function: Callable[[bytes], T], module: str) -> T:
        key = function, self.manifest.modules[module].blob
        return self.kept(key, lambda: function(self.code(module)))

    def mentions(self, module: str, name: str) -> tuple[Mention, ...]:
        return self._memo.mentions(self.manifest.modules[module].blob, name, self.read, module)

    def read(self, blob: str) -> bytes:
        return self._memo.source(blob, self._read)


class StandardSnapshot(StoredSnapshot):
    """Every worker has the standard library's stubs, and lists them only if one is needed."""

    def __init__(self, memo: Memo) -> None:
        self._memo = memo
        self._read = standard.read

    @property
    def manifest(self) -> Manifest:  # type: ignore[override]
        return standard.manifest()


def packed(
    blobs: Iterable[str], read: Callable[[str], bytes], *, compress: bool
) -> Iterator[Payload]:
    pack: dict[str, bytes] = {}
    size = 0
    for blob in blobs:
        data = zlib.compress(read(blob), 1) if compress else read(blob)
        if pack and size + len(data) > MAX_PACK_BYTES:
            yield _payload_of(pack, compress)
            pack, size = {}, 0
        pack[blob] = data
        size += len(data)
    if pack:
        yield _payload_of(pack, compress)


def pack_reader(memo: Memo, packs: Sequence[Payload]) -> Callable[[str], bytes]:
    contents: list[Pack] = []

    def read(blob: str) -> bytes:
        if not contents:
            contents.extend(memo.decoded(pack, Pack) for pack in packs)
        for compressed, blobs in contents:
            if blob in blobs:
                return zlib.decompress(blobs[blob]) if compressed else bytes(blobs[blob])
        raise KnockonError(f"blob {blob} did not reach the worker")

    return read


def _payload_of(pack: dict[str, bytes], compressed: bool) -> Payload:
    return Payload(f"pack-{digest(str(compressed), *pack)}", msgpack.encode((compressed, pack)))

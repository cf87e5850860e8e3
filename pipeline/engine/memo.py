"""What a worker remembers for one Session: in memory, bounded, and keyed by content."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import msgpack

from pipeline.engine.lru import Lru
from pipeline.schedulers.payload import Payload
from stages.index import Parsed, index
from stages.index.tokens import code_of
from stages.model.facts import Interface, Mention, Uses

T = TypeVar("T")
Encoded = dict[str, tuple[bytes, bytes]]  # by blob: its interface, and any uses

MIB = 2**20
_TREES = 2 * MIB  # of source; a tree is some 40 times as large
_INTERFACES = msgpack.Decoder(Interface)
_USES = msgpack.Decoder(Uses)
_memos: dict[str, "Memo"] = {}
_memos_lock = threading.Lock()


class Memo:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # a cluster's worker may run several threads
        self.sources: Lru[str, bytes] = Lru(80 * MIB)
        self.worlds: Lru[str, Any] = Lru(3)
        self.indexed = 0  # blobs, ever
        self._encoded: Lru[str, tuple[bytes, bytes]] = Lru(128 * MIB)
        self._interfaces: Lru[str, Interface] = Lru(48 * MIB)  # weighed by their source
        self._uses: Lru[tuple[str, str], Uses] = Lru(48 * MIB)
        self._code: Lru[str, bytes] = Lru(48 * MIB)
        self._mentions: Lru[tuple[str, str], tuple[Mention, ...]] = Lru(50_000)
        self._parsed: Lru[str, Parsed] | None = None
        self._opened: Lru[str, Any] = Lru(64 * MIB)

    def opened(self, payload: Payload, kind: Any) -> Any:
        """A payload's contents, decoded once."""
        found = self._opened.get(payload.key)
        if found is None:
            found = self._opened.put(
                payload.key, msgpack.decode(payload.data, type=kind), len(payload.data)
            )
        return found

    def sealed(self, key: str, value: object) -> Payload:
        """A payload that this worker will not need to decode."""
        data = msgpack.encode(value)
        self._opened.put(key, value, len(data))
        return Payload(key, data)

    def absorb(self, facts: Payload) -> None:
        if facts.key not in self._opened:
            self._opened.put(facts.key, True, 1000)
            for blob, pair in msgpack.decode(facts.data, type=Encoded).items():
                known = self._encoded.get(blob)
                if known is None or pair[1]:
                    self._encoded.put(blob, pair, len(pair[0]) + len(pair[1]))

    def interface(self, blob: str, read: Callable[[str], bytes]) -> Interface:
        found = self._interfaces.get(blob)
        if found is not None:
            return found
        if encoded := self._encoded.get(blob):
            return self._interfaces.put(blob, _INTERFACES.decode(encoded[0]), 2 * len(encoded[0]))
        return self._interfaces.put(blob, self._parse(blob, read).interface, len(read(blob)) + 1000)

    def uses(self, blob: str, focus: str, read: Callable[[str], bytes]) -> Uses:
        """Uses that were indexed whole serve only an empty focus, so a focus has one answer."""
        found = self._uses.get((blob, focus))
        if found is not None:
            return found
        encoded = None if focus else self._encoded.get(blob)
        if encoded and encoded[1]:
            return self._uses.put((blob, ""), _USES.decode(encoded[1]), len(encoded[1]))
        parsed = self._parse(blob, read)
        if blob not in self._interfaces:
            self._interfaces.put(blob, parsed.interface, len(read(blob)) + 1000)
        uses = parsed.uses(focus)
        return self._uses.put((blob, focus), uses, 50 * len(uses.nodes) + 1000)

    def code(self, blob: str, read: Callable[[str], bytes]) -> bytes:
        found = self._code.get(blob)
        if found is None:
            found = code_of(read(blob))
            self._code.put(blob, found, len(found) + 200)
        return found

    def mentions(self, blob: str, name: str, read: Callable[[str], bytes]) -> tuple[Mention, ...]:
        found = self._mentions.get((blob, name))
        if found is None:
            found = self._mentions.put((blob, name), self._parse(blob, read).mentions(name))
        return found

    @contextmanager
    def keeping_trees(self) -> Iterator[None]:
        """For the search for proof, which asks about one file many times."""
        self._parsed = Lru(_TREES)
        try:
            yield
        finally:
            self._parsed = None

    def _parse(self, blob: str, read: Callable[[str], bytes]) -> Parsed:
        if self._parsed and (known := self._parsed.get(blob)):
            return known
        self.indexed += 1
        source = read(blob)
        parsed, weight = index(source), len(source) + 1000
        return self._parsed.put(blob, parsed, weight) if self._parsed else parsed


def memo_of(session: str) -> Memo:
    with _memos_lock:
        if session not in _memos:
            _memos[session] = Memo()
        return _memos[session]


def forget(session: str) -> None:
    with _memos_lock:
        _memos.pop(session, None)

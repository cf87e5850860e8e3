"""What a `Session` remembers of its sources."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from operator import itemgetter
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class SourceCache:
    """Listings of commits and unpacked archives, the least recently used dropped first."""

    def __init__(self, max_bytes: int = 256 * 2**20) -> None:
        self._items: LRUCache[Hashable, tuple[Any, int]] = LRUCache(max_bytes, itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        """The value kept under `key`, else that of `make`, which is kept at its `size` in bytes."""
        with self._lock:
            kept = self._items.get(key)
        value: T = kept[0] if kept else make()
        if not kept:
            entry = value, size(value)
            with self._lock, suppress(ValueError):  # it is larger than the whole cache
                self._items[key] = entry
        return value

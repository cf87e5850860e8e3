"""What a `Session` remembers of its sources."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class SourceCache:
    """Listings of commits and unpacked archives, the least recently used dropped first."""

    def __init__(self, max_bytes: int = 256 * 2**20) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._items: dict[Hashable, tuple[Any, int]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        value: T
        with self._lock:
            if key in self._items:
                self._items[key] = self._items.pop(key)
                value = self._items[key][0]
                return value
        value = make()
        with self._lock:
            if key not in self._items:
                self._items[key] = value, size(value)
                self._bytes += self._items[key][1]
            while self._bytes > self._max_bytes:
                self._bytes -= self._items.pop(next(iter(self._items)))[1]
        return value

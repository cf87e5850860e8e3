"""Pickles in which a payload that the other side holds is only a key."""

import io
import pickle
import traceback
from collections.abc import Callable
from typing import Any

from pipeline.schedulers.memory import shortage
from pipeline.schedulers.payload import Payload

_KEPT_RUNS = 16  # a check is several runs, and the next check wants the same payloads
_KEPT_BYTES = 96 << 20


def dumps(value: object, should_send: Callable[[Payload], bool]) -> bytes:
    """Pickle `value`, leaving out the bytes of each payload that `should_send` declines."""
    stream = io.BytesIO()
    _Pickler(stream, should_send).dump(value)
    return stream.getvalue()


def loads(message: bytes, held: dict[str, bytes]) -> Any:
    """Unpickle, taking left-out payloads from `held` and adding the others to it."""
    return _Unpickler(io.BytesIO(message), held).load()


def portable(error: BaseException) -> BaseException:
    """`error` with its traceback as a note, or a stand-in if it would not survive a pickle."""
    if lack := shortage(error):  # only this process can tell, and causes are not pickled
        return MemoryError(str(lack) or "in a worker")
    note = "In a worker:\n" + "".join(traceback.format_exception(error)).rstrip()
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return error


class HeldPayloads:
    """Which payloads the other side holds, least recently used first."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[int, int]] = {}  # key: size, and the last run to use it
        self._bytes = 0
        self._run = 0

    def record(self, payload: Payload) -> bool:
        """Note a use of `payload`, and say whether it is new."""
        known = self._entries.pop(payload.key, None)
        self._entries[payload.key] = len(payload.data), self._run
        self._bytes += len(payload.data) - (known[0] if known else 0)
        return known is None

    def end_run(self) -> None:
        self._run += 1

    def evict(self) -> list[str]:
        """Forget the payloads that are stale or over the bound, and give their keys."""
        evicted = []
        for key, (size, run) in self._entries.items():
            if self._bytes <= _KEPT_BYTES and self._run - run <= _KEPT_RUNS:
                break
            self._bytes -= size
            evicted.append(key)
        for key in evicted:
            del self._entries[key]
        return evicted


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, should_send: Callable[[Payload], bool]) -> None:
        super().__init__(stream, protocol=5)
        self._should_send = should_send

    def persistent_id(self, value: object) -> tuple[str, bytes | None] | None:
        if type(value) is not Payload:
            return None
        return value.key, value.data if self._should_send(value) else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, held: dict[str, bytes]) -> None:
        super().__init__(stream)
        self._held = held

    def persistent_load(self, reference: tuple[str, bytes | None]) -> Payload:
        key, data = reference
        return Payload(key, self._held[key] if data is None else self._held.setdefault(key, data))

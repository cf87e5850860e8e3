"""A pool of local workers that keeps lanes, survives a death and stops at once.

The standard pools do none of these: they cannot aim a task, a killed worker hangs or breaks them,
and they drain their queue before they stop.
"""

import heapq
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from pipeline import log
from pipeline.errors import KnockonError
from pipeline.schedulers import memory, process, wire, worker
from pipeline.schedulers.payload import Payload

_ANY = -1


class QueuedTask(NamedTuple):
    place: int  # the lowest goes first; no two are the same
    name: str
    lane: int
    function: Callable[..., Any]
    args: tuple[Any, ...]
    retried: bool = False


class Pool:
    """No thread of its own lives between runs, so the process can fork again."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: dict[int, _Worker] = {}
        self._queues: dict[int, list[QueuedTask]] = {slot: [] for slot in range(_ANY, size)}
        self._busy: dict[int, QueuedTask] = {}
        self._last: dict[int, int] = {}  # the place of each worker's latest task
        self._answered: SimpleQueue[int] = SimpleQueue()
        weakref.finalize(self, _stop_all, self._workers, os.getpid())  # also runs at exit

    @contextmanager
    def running(self) -> Iterator[None]:
        """One run: it starts with a full pool, and leaves no worker if it fails."""
        self._last.clear()
        try:
            for slot in range(self._size):
                self._revive(slot)
            yield
            for each in self._workers.values():
                each.held.end_run()
                each.evict()
        except BaseException:
            self.stop()
            raise

    def add(self, task: QueuedTask) -> None:
        heapq.heappush(self._queues[task.lane % self._size if task.lane >= 0 else _ANY], task)

    def next_result(self) -> Any:
        """Keep every worker busy until some task ends, and give its result."""
        while True:
            self._dispatch()
            try:
                slot = self._answered.get(timeout=0.1)  # on Windows, Ctrl-C ends no wait
            except Empty:
                continue
            task = self._busy.pop(slot)
            try:
                return self._workers[slot].result()
            except _Died:
                self._retry(task, self._workers[slot].stop())

    def stop(self) -> None:
        _stop_all(self._workers, os.getpid())
        self._busy.clear()
        self._answered = SimpleQueue()
        for queue in self._queues.values():
            queue.clear()

    def _dispatch(self) -> None:
        for slot in range(self._size):
            if slot not in self._busy and (task := self._take(slot)):
                self._busy[slot], self._last[slot] = task, task.place
                self._revive(slot).begin(task, slot, self._answered)

    def _take(self, slot: int) -> QueuedTask | None:
        """Its own lane comes first, since no other worker will take it.

        Of the other tasks it takes the nearest after its last one, which its memo serves best.
        """
        queue, last = self._queues[slot], self._last.get(slot, -1)
        if queue:
            return heapq.heappop(queue)
        queue = self._queues[_ANY]
        task = min(queue, key=lambda each: (each.place < last, each.place), default=None)
        if task:
            queue[:] = [each for each in queue if each is not task]
        return task

    def _revive(self, slot: int) -> "_Worker":
        current = self._workers.get(slot)
        if current is None or current.process.poll() is not None:
            if current is not None:
                current.stop()
            current = self._workers[slot] = _Worker()
        return current

    def _retry(self, task: QueuedTask, code: int) -> None:
        if code == memory.WORKER_EXIT:
            raise MemoryError("in a worker")
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        if task.retried:
            if code == -9:
                how += ", which the system sends when it is out of memory"
            raise KnockonError(
                f"two worker processes died while running {task.name} ({how})",
                "If memory is short, lower --jobs. --scheduler sync runs it in this process.",
            ) from None
        log.event("worker died", task=task.name, how=how)
        self.add(task._replace(retried=True))


class _Died(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        self.process, self._requests, self._replies = process.start()
        self.held = wire.HeldPayloads()
        self._thread: threading.Thread | None = None
        self._reply: bytes | MemoryError | None = None

    def begin(self, task: QueuedTask, slot: int, answered: SimpleQueue[int]) -> None:
        """Start `task`. A thread waits for the reply, as Windows cannot select on pipes."""
        self.evict()
        request = wire.dumps((task.function, task.args), self.held.record)

        def exchange() -> None:
            try:
                self._exchange(request)
            finally:
                answered.put(slot)

        self._thread = threading.Thread(target=exchange, name="knockon-worker", daemon=True)
        self._thread.start()

    def call(self, function: Callable[..., object], *args: object) -> None:
        """Call and wait. A death is left for the next task to find."""
        self._exchange(wire.dumps((function, args), self.held.record))
        with suppress(_Died):
            self.result()

    def result(self) -> Any:
        self._join()
        reply, self._reply = self._reply, None
        if reply is None:
            raise _Died
        if isinstance(reply, MemoryError):
            raise reply
        returned: dict[str, bytes] = {}
        result, error = wire.loads(reply, returned)
        for key, data in returned.items():
            self.held.record(Payload(key, data))
        if error is not None:
            raise error
        return result

    def evict(self) -> None:
        if keys := self.held.evict():
            self.call(worker.drop, keys)

    def stop(self) -> int:
        self.process.kill()
        code = self.process.wait()
        self._join()
        for stream in self._requests, self._replies:
            with suppress(OSError):
                stream.close()
        return code

    def _exchange(self, request: bytes) -> None:
        try:
            with suppress(OSError, EOFError, ValueError):  # ValueError: `stop` closed the streams
                worker.send(self._requests, request)
                self._reply = worker.receive(self._replies)
        except MemoryError as error:  # for the caller's thread to raise
            self._reply = error

    def _join(self) -> None:
        if self._thread is not None and self._thread.is_alive():
            self._thread.join()
        self._thread = None


def _stop_all(workers: dict[int, _Worker], owner: int) -> None:
    if os.getpid() != owner:  # a fork of the host program must leave them alone
        return
    for each in workers.values():
        each.process.kill()
    while workers:
        workers.popitem()[1].stop()

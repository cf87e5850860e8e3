"""A dask.distributed cluster. Its workers need knockon; its scheduler needs only dask."""

# Much of distributed has no annotations.
# mypy: allow-untyped-calls

import asyncio
import logging
import operator
import pickle
import pkgutil
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import ExitStack, contextmanager, suppress
from graphlib import TopologicalSorter
from typing import Any

import distributed
from dask.task_spec import DataNode, Task

from pipeline import log
from pipeline.errors import KnockonError
from pipeline.schedulers import Graph, Key, remote, wire
from pipeline.schedulers.payload import Payload
from pipeline.version import identity

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 3
_ANSWER_SECONDS = 60  # a scheduler that is silent for so long is lost
_RESTART_SECONDS = 15  # a nanny needs a while to replace a worker
_PAUSE_SECONDS = 15  # a paused worker may yet spill or collect enough to resume
_CLEAN_UP_SECONDS = 5
_ATTEMPTS = 3
_LOOK_AT_LOGS = "Look at the workers' logs. If memory is short, raise their --memory-limit."


class Cluster:
    shares_disk = False

    def __init__(self, scheduler: "str | distributed.Client") -> None:
        self._held = wire.HeldPayloads()
        self._payloads: dict[str, Any] = {}  # the cluster keeps each while its future is held
        self._checked: set[str] = set()
        self._lease: Any = None  # the future by which workers know that this client lives
        self._paused: dict[str, float] = {}  # since when each such worker has run nothing
        with ExitStack() as stack:
            self._client: Any = _connect(scheduler, stack)
            self._address: str = self._client.scheduler.address
            self._lanes = self._check_workers(_FIRST_WORKER_SECONDS)
            self._cleanup = stack.pop_all()
        self.workers = len(self._lanes)
        log.event("cluster", workers=self.workers)

    def run(self, graph: Graph, wanted: Sequence[Key], done: Callable[[Key], None]) -> list[Any]:
        results = {key: graph[key](()) for key in wanted if isinstance(graph[key], DataNode)}
        for key in results:
            done(key)
        try:
            for _ in range(_ATTEMPTS):
                self._attempt(graph, [key for key in wanted if key not in results], results, done)
                if all(key in results for key in wanted):
                    return [results[key] for key in wanted]
            raise KnockonError(
                f"the cluster's workers died or paused {_ATTEMPTS} times", _LOOK_AT_LOGS
            )
        finally:
            self._held.end_run()
            for stale in self._held.evict():
                self._payloads.pop(stale, None)

    def close(self, clean_up: Callable[[], object] | None = None) -> None:
        with self._cleanup:
            self._payloads.clear()
            self._lease = None
            self._held = wire.HeldPayloads()
            if clean_up is not None and self._client.status == "running":
                self._call_on_workers(clean_up)

    def _call_on_workers(self, function: Callable[[], object]) -> None:
        answers = {}
        # What cannot be reached is not live, or sees the lease expire.
        with suppress(KnockonError), self._talking():
            answers = self._client.run(
                remote.call,
                pickle.dumps(function),
                on_error="return",
                callback_timeout=_CLEAN_UP_SECONDS,
            )
        for address, answer in answers.items():
            failed = isinstance(answer, Exception) and not isinstance(answer, OSError)
            if failed and address in self._checked:
                raise answer

    def _attempt(
        self, graph: Graph, wanted: list[Key], results: dict[Key, Any], done: Callable[[Key], None]
    ) -> None:
        self._mend_lanes(self._check_workers(_RESTART_SECONDS))
        with self._talking():
            futures = self._submit(graph, wanted)
        aimed = {f.key: self._lanes[k[1] % self.workers] for k, f in futures.items() if k[1] >= 0}
        ours = {future.key for future in (*futures.values(), *self._payloads.values())}
        # Only the wanted are held, so that the cluster frees other results as it goes.
        futures = {key: futures[key] for key in wanted}
        try:
            for key, result in self._collect(futures, aimed, ours):
                results[key] = result
                futures.pop(key).release()
                done(key)
        finally:
            for future in futures.values():
                future.release()  # the scheduler cancels what no one waits for

    def _submit(self, graph: Graph, wanted: Sequence[Key]) -> dict[Key, Any]:
        # distributed answers a key that it has seen with the old result, whatever the arguments.
        run = uuid.uuid4().hex
        if self._lease is None or self._lease.status == "cancelled":  # as after a restart
            self._lease = self._client.submit(bytes, key=f"lease-{run}")
        # Found by name on the worker, since the scheduler unpickles whatever is in the graph.
        execute = Task(None, pkgutil.resolve_name, f"{remote.__name__}:execute")
        places = {key: place for place, key in enumerate(graph)}
        needs = _needed_tasks(graph, wanted, places)
        futures: dict[Key, Any] = {}
        for key in TopologicalSorter(needs).static_order():
            name, lane = key
            data = {each: graph[each](()) for each in graph[key].dependencies - set(needs[key])}
            message, payloads = self._pack((graph[key], data, needs[key]), run)
            aim = {"workers": [self._lanes[lane % self.workers]], "allow_other_workers": True}
            futures[key] = self._client.submit(
                operator.call,
                execute,
                identity(),
                self._lease.key.encode(),  # as text, dask would take it for the future
                message,
                payloads,
                [futures[each] for each in needs[key]],
                key=(f"{name}-{run}", lane),
                priority=-places[key],
                **(aim if lane >= 0 else {}),
            )
        return futures

    def _pack(self, value: object, run: str) -> tuple[bytes, dict[str, Any]]:
        """`value` pickled without its payloads, and the future of each payload, by key.

        Each payload is a task of its own: sent once, and made again if its worker dies.
        """
        used = {}

        def set_aside(payload: Payload) -> bool:
            self._held.record(payload)
            sent = self._payloads.get(payload.key)
            if sent is None or sent.status in ("cancelled", "error"):  # as after a restart
                self._payloads[payload.key] = self._client.submit(
                    bytes, payload.data, key=(f"payload-{run}", payload.key), priority=1
                )
            used[payload.key] = self._payloads[payload.key]
            return False

        return wire.dumps(value, set_aside), used

    def _collect(
        self, futures: dict[Key, Any], aimed: dict[Key, str], ours: set[Key]
    ) -> Iterator[tuple[Key, Any]]:
        """Results as they come, until all have or the rest never will."""

        async def fetch(future: Any) -> Any:
            return await self._client.gather(future, asynchronous=True)

        with self._talking():
            loop = self._client.loop.asyncio_loop
        pending = {asyncio.run_coroutine_threadsafe(fetch(f), loop): k for k, f in futures.items()}
        while pending:
            ended = wait(pending, timeout=0.5, return_when=FIRST_COMPLETED).done
            if not ended:
                live = self._check_workers(
                    _RESTART_SECONDS, lambda: any(each.done() for each in pending)
                )
                if self._is_stranded(aimed, live) or self._is_held_up(ours):
                    return
            for each in ended:
                key = pending.pop(each)
                with self._talking():
                    error = futures[key].exception() if futures[key].status == "error" else None
                    data = b"" if error else each.result()
                if error:
                    raise self._failure(error)
                yield key, pickle.loads(data)

    def _is_stranded(self, aimed: dict[Key, str], live: list[str]) -> bool:
        """Whether a task that was aimed at a worker now dead still waits for it.

        After a moment with no worker at all, distributed leaves such a task waiting for ever.
        """
        orphans = [key for key, address in aimed.items() if live and address not in live]
        with self._talking():
            states = self._ask_scheduler("get_task_status", keys=orphans) if orphans else {}
        return "no-worker" in states.values()

    def _is_held_up(self, ours: set[Key]) -> bool:
        """Whether a task waits on a worker that stays paused, from which dask may never take it."""
        now = time.monotonic()
        stalled = [each for each, since in self._paused.items() if now - since >= _PAUSE_SECONDS]
        if not stalled:
            return False
        with self._talking():
            given = self._ask_scheduler("processing")
        waiting = {key for address in stalled for key in given.get(address, ()) if key in ours}
        self._payloads = {name: f for name, f in self._payloads.items() if f.key not in waiting}
        return bool(waiting)

    def _failure(self, error: BaseException) -> BaseException:
        if isinstance(error, distributed.KilledWorker):
            return KnockonError(
                f"{error.allowed_failures + 1} of the cluster's workers died on one task",
                _LOOK_AT_LOGS,
            )
        if isinstance(error, ImportError | AttributeError):
            self._check_workers(_RESTART_SECONDS)  # a newcomer may have no knockon
        return error

    def _check_workers(self, patience: float, is_moot: Callable[[], bool] = bool) -> list[str]:
        """The addresses of the workers that can work. Any that does not match is refused.

        If there is none, one is awaited for `patience` seconds, or until `is_moot`.
        """
        deadline = time.monotonic() + patience
        while True:
            with self._talking():
                known = sorted(self._ask_scheduler("ncores"))
                if new := [address for address in known if address not in self._checked]:
                    self._vet(new)
                self._note_pauses(known)
            live = [address for address in known if address not in self._paused]
            if live or is_moot():
                return live
            if time.monotonic() > deadline:
                raise self._no_workers()
            time.sleep(0.1)

    def _note_pauses(self, known: list[str]) -> None:
        """A paused worker starts no task, but it ends the one that it has, and may then resume."""
        paused = set(known) - set(self._ask_scheduler("ncores_running"))
        workers = self._ask_scheduler("identity")["workers"] if paused else {}
        self._paused = {
            address: self._paused.get(address, time.monotonic())
            for address in paused & set(workers)
            if not workers[address]["metrics"].get("task_counts", {}).get("executing")
        }

    def _no_workers(self) -> KnockonError:
        if self._paused:
            return KnockonError(
                f"every worker of the dask scheduler at {self._address} is paused, "
                "as dask does to one that is nearly out of memory",
                "Restart the workers with a higher --memory-limit.",
            )
        return KnockonError(
            f"the dask scheduler at {self._address} has no workers",
            f"Start some with `dask worker {self._address} --nthreads 1`.",
        )

    def _vet(self, addresses: list[str]) -> None:
        faults = {}
        answers = self._client.run(
            identity, workers=addresses, on_error="return", callback_timeout=_ANSWER_SECONDS
        )
        for address, answer in sorted(answers.items()):
            if isinstance(answer, OSError):
                continue  # it has just died
            if isinstance(answer, MemoryError):
                raise MemoryError("in a worker")
            if isinstance(answer, Exception):
                faults[address] = f"cannot import knockon ({answer})"
            elif fault := remote.mismatch(answer, identity()):
                faults[address] = fault
            else:
                self._checked.add(address)
        if faults:
            known = self._ask_scheduler("identity")["workers"]
            names = {address: known.get(address, {}).get("name", address) for address in faults}
            raise remote.refusal([f"worker {names[a]} {fault}" for a, fault in faults.items()])

    def _mend_lanes(self, live: list[str]) -> None:
        """Give a dead worker's lane to a newcomer. Other lanes stay with their memos."""
        spare = [address for address in live if address not in self._lanes]
        for lane, address in enumerate(self._lanes):
            if spare and address not in live:
                self._lanes[lane] = spare.pop()

    def _ask_scheduler(self, question: str, **keywords: object) -> Any:
        ask = getattr(self._client.scheduler, question)
        return self._client.sync(ask, callback_timeout=_ANSWER_SECONDS, **keywords)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Around calls of the client: no warning gets out, and a lost scheduler is named."""
        lost = KnockonError(
            f"lost the connection to the dask scheduler at {self._address}",
            "Check that it is still running, then run again.",
        )
        if self._client.status != "running":
            raise lost
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise lost from error
            raise


class _Client(distributed.Client):
    """`timeout` does not cover the handshake, so a port that never answers would hang it."""

    def start(self, **keywords: Any) -> None:
        try:
            super().start(callback_timeout=_CONNECT_SECONDS + 1, **keywords)
        except Exception:
            _close(self)
            raise


def _connect(scheduler: "str | distributed.Client", stack: ExitStack) -> Any:
    """A client. One that is made here is silent, and is closed with `stack`."""
    if not isinstance(scheduler, str):
        if not isinstance(scheduler, distributed.Client):
            raise TypeError(f"scheduler must be text or a distributed.Client, not {scheduler!r}")
        if scheduler.status != "running" or scheduler.asynchronous:
            raise KnockonError(
                "the dask client is closed or asynchronous", "Give an open, synchronous Client."
            )
        return scheduler
    # distributed gives some of its loggers a handler of their own.
    for name in ("distributed", "tornado", "asyncio", *logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("distributed", "tornado", "asyncio"):
            stack.enter_context(_silenced(name))
    try:
        with warnings.catch_warnings(action="ignore"):
            client = _Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise KnockonError(
            f"cannot reach a dask scheduler at {scheduler} ({str(error) or type(error).__name__})",
            "Check the address, and that `dask scheduler` is running there.",
        ) from error
    stack.callback(_close, client)
    return client


def _close(client: Any) -> None:
    # A scheduler that hangs must not hold up the exit, nor one that is lost hide its own error.
    with suppress(Exception):
        client.close(timeout=0.5)
    # A close that timed out leaves a reconnection running, which would log its failure later.
    with suppress(Exception):
        client._loop_runner.stop(timeout=1)


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Keep a library's log off the console. Each failure that matters is raised instead."""
    logger = logging.getLogger(name)
    before = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before


def _needed_tasks(
    graph: Graph, wanted: Sequence[Key], places: dict[Key, int]
) -> dict[Key, list[Key]]:
    """Each task that `wanted` needs, with the tasks that it needs, in the graph's order."""
    needs: dict[Key, list[Key]] = {}
    stack = list(wanted)
    while stack:
        key = stack.pop()
        if key not in needs:
            tasks = [k for k in graph[key].dependencies if not isinstance(graph[k], DataNode)]
            needs[key] = sorted(tasks, key=places.__getitem__)
            stack += tasks
    return {key: needs[key] for key in graph if key in needs}

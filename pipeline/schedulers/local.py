"""dask's local scheduler, in this process or over a pool of our own."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.schedulers import Graph, Key

if TYPE_CHECKING:
    from pipeline.schedulers.pool import Pool

_MOST_BY_DEFAULT = 8  # each worker holds its own copy of the facts


def default_jobs() -> int:
    from dask.system import cpu_count

    return min(cpu_count(), _MOST_BY_DEFAULT)


class Local:
    shares_disk = True

    def __init__(self, jobs: int | None) -> None:
        self._jobs = jobs
        self._pool: Pool | None = None

    @cached_property
    def workers(self) -> int:
        return self._jobs or default_jobs()

    def run(self, graph: Graph, wanted: Sequence[Key], done: Callable[[Key], None]) -> list[Any]:
        from dask.local import get_sync
        from dask.task_spec import DataNode

        # Spelt out, so that a host program's dask settings and callbacks do not apply.
        settings: dict[str, Any] = {
            "callbacks": [(None, None, None, lambda key, *_: done(key), None)],
            "cache": {},
            "chunksize": 1,
            "rerun_exceptions_locally": False,
        }
        for key in dict.fromkeys(wanted):
            if isinstance(graph[key], DataNode):
                done(key)
        if not wanted:
            return []
        if self.workers == 1:
            return list(get_sync(graph, list(wanted), **settings))
        return self._run_on_pool(graph, list(wanted), settings)

    def close(self, clean_up: Callable[[], object] | None = None) -> None:
        if self._pool is not None:
            self._pool.stop()

    def _run_on_pool(self, graph: Graph, wanted: list[Key], settings: dict[str, Any]) -> list[Any]:
        from dask import local

        from pipeline.schedulers.pool import Pool, QueuedTask

        pool = self._pool = self._pool or Pool(self.workers)
        places = {key: place for place, key in enumerate(graph)}

        def submit(function: Callable[..., Any], batch: list[tuple[Any, ...]]) -> _Ticket:
            name, lane = key = batch[0][0]
            pool.add(QueuedTask(places[key], name, lane, function, (batch,)))
            return _Ticket(pool.next_result)

        # Claiming a worker for each task makes dask hand over all that are ready, so that the
        # pool can choose among them by lane.
        get_async: Callable[..., Any] = local.get_async
        with pool.running():
            return list(get_async(submit, len(graph), graph, wanted, **settings))


class _Ticket:
    """A future that is good for whichever task ends next, as dask's results name their own keys.

    dask's loop then drives the pool from the caller's thread, where an interrupt stops it.
    """

    def __init__(self, result: Callable[[], Any]) -> None:
        self.result = result

    def add_done_callback(self, callback: Callable[["_Ticket"], None]) -> None:
        callback(self)

"""Where a dask graph runs: in this process, on local processes or on a cluster."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from pipeline.errors import KnockonError

if TYPE_CHECKING:
    from dask.task_spec import DataNode, Task
    from distributed import Client

# A name and a lane. Tasks of one lane go to one worker, whose memo then serves them all.
# Lane -1 goes to whichever worker is free first, in the graph's order.
Key = tuple[str, int]
Graph: TypeAlias = Mapping[Key, "Task | DataNode"]


class Scheduler(Protocol):
    @property
    def workers(self) -> int: ...

    @property
    def shares_disk(self) -> bool:
        """Whether a task can read the files that this process can."""

    def run(self, graph: Graph, wanted: Sequence[Key], done: Callable[[Key], None]) -> list[Any]:
        """The results of `wanted`, in order. A task's exception is raised as itself.

        `done` is called in this thread, once for each wanted key, and perhaps for others.
        """

    def close(self, clean_up: Callable[[], object] | None = None) -> None:
        """Let go of the workers. Each that lives on, as a cluster's do, calls `clean_up`."""


def open_scheduler(scheduler: "str | Client | None", jobs: int | None) -> Scheduler:
    """A local scheduler imports dask and starts its workers only when it is first used."""
    if jobs is not None and jobs < 1:
        raise KnockonError(f"cannot run {jobs} jobs", "Give --jobs a number from 1 up.")
    if scheduler is None or scheduler in ("processes", "sync"):
        from pipeline.schedulers.local import Local

        return Local(1 if scheduler == "sync" else jobs)
    if isinstance(scheduler, str) and not re.fullmatch(r"\w+://.+|.+:\d+", scheduler):
        raise KnockonError(
            f"there is no scheduler {scheduler!r}",
            "Give sync, processes, or a dask scheduler's address such as tcp://127.0.0.1:8786.",
        )
    from pipeline.schedulers.cluster import Cluster

    return Cluster(scheduler)

"""How a cluster's worker lets go of what it keeps for a client that was killed.

The client holds one future, its lease, for as long as it lives. The scheduler forgets the futures
of a client that has gone, and the worker asks it now and then.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_POLL_SECONDS = 5.0
_current: ContextVar[str] = ContextVar("lease", default="")


@contextmanager
def held(key: str) -> Iterator[None]:
    """Around a task of the client whose lease has this key."""
    token = _current.set(key)
    try:
        yield
    finally:
        _current.reset(token)


def on_expiry(clean_up: Callable[[], object]) -> None:
    """Call `clean_up` once the running task's client has gone. Off a cluster, do nothing."""
    if key := _current.get():
        from distributed import get_worker

        worker = get_worker()
        worker.loop.add_callback(_watch, worker, key, clean_up)


async def _watch(worker: Any, key: str, clean_up: Callable[[], object]) -> None:
    import asyncio

    while True:
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(OSError):  # the scheduler may yet answer
            if not (await worker.scheduler.get_task_status(keys=[key]))[key]:
                clean_up()
                return

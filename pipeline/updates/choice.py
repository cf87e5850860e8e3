"""Which of a project's locks a change is about, when none is named."""

from collections.abc import Callable, Sequence

from pipeline.errors import KnockonError
from pipeline.locks.model import Lock
from pipeline.locks.read import read_lock

Reader = Callable[[str], bytes | None]


def changed_locks(paths: Sequence[str], before: Reader, now: Reader) -> list[str]:
    """Those with a file that differs, best first, less those that another of them includes."""

    def differs(path: str) -> bool:
        return (before(path) or b"").splitlines() != (now(path) or b"").splitlines()

    changed: dict[str, Lock | None] = {}
    for path in paths:
        try:
            lock = read_lock(path, now)
        except KnockonError:  # it is reported if this lock is the one that is taken
            lock = None
        if any(map(differs, lock.files if lock else [path])):
            changed[path] = lock

    def is_included(path: str) -> bool:
        own = changed[path]
        others = (lock for other, lock in changed.items() if lock and other != path)
        return any(
            own and path in each.files and own.pins.keys() <= each.pins.keys() for each in others
        )

    return [path for path in changed if not is_included(path)] or [*changed]

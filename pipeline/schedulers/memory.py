"""Telling that an exception is a lack of memory, in knockon's own process or in a worker.

Only sometimes is it a `MemoryError`. A library that cannot be mapped is an `ImportError`, a thread
without room for its stack a `RuntimeError`, and a failed allocation in C may be anything.
"""

import errno

from pipeline.errors import KnockonError, StageError

WORKER_EXIT = 71  # of a local worker that has too little memory even to answer
_LARGEST_MAPPING = 48 << 20  # more than any library that knockon loads
_NEXT_TO_NONE = 2 << 20


def shortage(error: BaseException) -> MemoryError | None:
    """`error` as a `MemoryError`, if that is what it or any of its causes comes to."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    for each in chain:
        if isinstance(each, MemoryError):
            return each
        if isinstance(each, OSError) and each.errno == errno.ENOMEM:
            return MemoryError(str(each))
        # No probe can confirm this one: another thread's start briefly reserves a large arena.
        if isinstance(each, RuntimeError) and str(each) == "can't start new thread":
            return MemoryError("no room for a thread, or the limit on processes is reached")
    if isinstance(error, KnockonError | ModuleNotFoundError) and not any(
        isinstance(each, StageError | SystemError) for each in chain
    ):
        return None  # it has a reason of its own
    maps = any(type(each) in (ImportError, SystemError) for each in chain)
    if not _can_have(_LARGEST_MAPPING if maps else _NEXT_TO_NONE):
        return MemoryError(f"{type(chain[-1]).__name__}: {chain[-1]}")
    return None


def _can_have(size: int) -> bool:
    try:
        bytes(size)  # reserved, and never touched
    except MemoryError:
        return False
    return True

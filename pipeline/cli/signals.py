"""SIGINT and SIGTERM: unwind, so that no file is left half written, and be gone within a second."""

import _thread
import os
import signal
import time
from contextlib import suppress

_GRACE_SECONDS = 0.7
_received = 0


class Signalled(BaseException):
    pass


def install() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _handle)


def exit_code() -> int:
    """130 after SIGINT, 143 after SIGTERM, else 0."""
    return _received and 128 + _received


def _handle(number: int, _frame: object) -> None:
    global _received
    if _received:
        return  # `timeout` and Ctrl-C can deliver it twice; the unwinding must go on
    _received = number
    # The exception may be swallowed, or the unwinding may block. Workers follow us out.
    with suppress(RuntimeError):  # no memory for a thread
        _thread.start_new_thread(_exit_soon, ())
    _end_git()
    raise Signalled


def _exit_soon() -> None:
    time.sleep(_GRACE_SECONDS)
    os._exit(exit_code())


def _end_git() -> None:
    """A fetch would outlive us. Other children may be the shell's, as in `knockon > >(tee log)`."""
    with suppress(Exception):
        import psutil

        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.name() in ("git", "git.exe"):
                    for each in [child, *child.children(recursive=True)]:
                        with suppress(psutil.Error):
                            each.terminate()

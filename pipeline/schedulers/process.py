"""Starting a worker: a fork where that is safe, else a new interpreter.

multiprocessing is not used: its spawn runs the user's script again, and its helpers outlive us.
"""

import gc
import os
import signal
import stat
import subprocess
import sys
import warnings
from contextlib import suppress
from typing import IO, Protocol

from pipeline.errors import KnockonError
from pipeline.schedulers import worker
from pipeline.version import PACKAGES, ROOT

_BOOTSTRAP = """\
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from pipeline.schedulers.worker import serve_standard_streams
serve_standard_streams()
"""


class Process(Protocol):
    """The part of `subprocess.Popen` that a forked worker has too."""

    pid: int

    def poll(self) -> int | None: ...
    def kill(self) -> None: ...
    def wait(self) -> int: ...


Started = tuple[Process, IO[bytes], IO[bytes]]  # with the streams of requests and of replies


def start() -> Started:
    try:
        _fill_standard_streams()
        return _fork() if _method() == "fork" else _spawn()
    except OSError as error:
        raise KnockonError(
            f"cannot start a worker process: {error}", "Try --jobs 1, which needs none."
        ) from error


def python_command(code: str) -> list[str]:
    """A command that runs `code` with this knockon, even from a folder with a `pipeline/`."""
    return [sys.executable, "-P", "-c", f"import sys; sys.path[:] = {_search_path()!a}\n{code}"]


def _fill_standard_streams() -> None:
    """Open the null device on each closed standard stream, so that no pipe gets its number."""
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)


def _method() -> str:
    methods = ("fork", "spawn") if hasattr(os, "fork") else ("spawn",)
    forced = os.environ.get("KNOCKON_START_METHOD")
    if not forced:
        # A lock that another thread holds would stay locked in the child for ever.
        return methods[0] if len(sys._current_frames()) == 1 else "spawn"
    if forced not in methods:
        raise KnockonError(
            f"KNOCKON_START_METHOD cannot be {forced!r} here",
            f"Set it to {' or '.join(methods)}, or unset it.",
        )
    return forced


def _spawn() -> Started:
    command = python_command(_BOOTSTRAP)
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout
    return process, process.stdin, process.stdout


def _search_path() -> list[str]:
    """Our `sys.path`, with this knockon ahead of any namesake."""
    path = [entry for entry in sys.path if entry and isinstance(entry, str)]
    names = [name + suffix for name in PACKAGES for suffix in ("", ".py")]
    for place, entry in enumerate(path):
        if any(os.path.exists(os.path.join(entry, name)) for name in names):
            return [*path[:place], ROOT, *path[place:]]
    return [*path, ROOT]


def _fork() -> Started:
    requests, replies = os.pipe(), os.pipe()
    # Until the child has its own handlers, a signal would run the parent's code in it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()  # Python also counts threads that have ended and are not yet gone
        if pid == 0:
            try:
                _leave_parent(requests[0], replies[1])
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                worker.serve(os.fdopen(requests[0], "rb"), os.fdopen(replies[1], "wb"))
            finally:
                os._exit(70)
        return _Forked(pid), os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")
    finally:
        os.close(requests[0])
        os.close(replies[1])
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _leave_parent(*keep: int) -> None:
    gc.freeze()  # the parent's objects stay shared, and its garbage is never finalised twice
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    worker.mute()
    # An inherited pipe would hide the parent's end from git and from other workers. It is
    # replaced rather than closed, since some object still believes that it owns the number.
    listed = os.path.isdir("/proc/self/fd")
    for descriptor in map(int, os.listdir("/proc/self/fd")) if listed else range(1024):
        if descriptor > 2 and descriptor not in keep:
            with suppress(OSError):
                mode = os.fstat(descriptor).st_mode
                if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                    os.dup2(0, descriptor, inheritable=False)


class _Forked:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        return self._reap(0) or 0

    def _reap(self, flags: int) -> int | None:
        if self._code is None:
            try:
                pid, status = os.waitpid(self.pid, flags)
            except ChildProcessError:  # the host program reaps its children itself
                pid, status = self.pid, 0
            if pid:
                self._code = os.waitstatus_to_exitcode(status)
        return self._code

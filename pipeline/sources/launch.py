"""Starting git, through GitPython, which is imported when the first process is needed.

Only `Git().execute` is used, with the repository named in the arguments. `Repo` and `Git(path)`
expand `$` in a path, and a `Repo` that crosses a thread or a fork returns wrong bytes.
"""

import errno
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, cast

from pipeline.errors import KnockonError

if TYPE_CHECKING:
    from git import Git


def start(arguments: Sequence[str], **variables: str) -> "subprocess.Popen[bytes]":
    """A git with all three streams piped. The caller must end it and wait for it."""
    program = _program()
    with _lock:
        runner = _runner(program)
        from git import GitCommandNotFound

        try:
            # GitPython can add to the environment that git inherits, but not take from it.
            with _environment(dict.fromkeys(_REDIRECTS)):
                handle = runner.execute(
                    [program, "-c", "core.fsmonitor=false", *arguments],
                    istream=subprocess.PIPE,
                    as_process=True,
                    shell=False,
                    env={"GIT_TERMINAL_PROMPT": "0", **variables},
                )
        except (GitCommandNotFound, OSError) as error:
            raise _cannot_run(error.__cause__ or error) from error
    # The handle would end the process when it is collected, even in a fork of this one.
    process, handle.proc = handle.proc, None
    return cast("subprocess.Popen[bytes]", process)


_INSTALL = "Install git. Folders, wheels, sdists and releases can be checked without it."
_LIMITS = (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
# The variables by which a git hook points at its own repository.
_REDIRECTS = tuple(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE"),
        *("GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE", "CONFIG"),
    )
)
_lock = threading.RLock()


def _program() -> str:
    # Windows would look in the current folder first, and that may be the code under analysis.
    for folder in filter(os.path.isabs, os.get_exec_path()):
        program = os.path.join(folder, "git.exe" if os.name == "nt" else "git")
        if os.path.isfile(program) and os.access(program, os.X_OK):
            return program
    raise KnockonError("git is not installed, or not on PATH", _INSTALL)


@cache
def _runner(program: str) -> "Git":
    # The import runs `git version`, by default with whichever `git` comes first, and fails without.
    chosen = os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", program)
    try:
        with _environment({"GIT_PYTHON_GIT_EXECUTABLE": chosen, "GIT_PYTHON_REFRESH": "quiet"}):
            from git import Git
    except ImportError as error:
        if error.__cause__ is None:  # GitPython itself is missing
            raise
        raise _cannot_run(error.__cause__) from error
    return Git()


def _cannot_run(cause: BaseException) -> KnockonError:
    is_limit = isinstance(cause, OSError) and cause.errno in _LIMITS
    return KnockonError(
        f"cannot run git: {' '.join(str(cause).split())}",
        "Lower --jobs, or raise the limit that was reached (`ulimit -a`)."
        if is_limit
        else _INSTALL,
    )


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set variables for the length of the block. None unsets one."""
    before = {name: os.environ.get(name) for name in values}
    try:
        _assign(values)
        yield
    finally:
        _assign(before)


def _assign(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is not None:
            os.environ[name] = value
        elif name in os.environ:
            del os.environ[name]


if hasattr(os, "register_at_fork"):
    # A child must inherit neither a held lock nor the environment as it is for that moment.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

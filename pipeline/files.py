"""Writing a file so that a failure leaves it as it was."""

import errno
import os
import stat
import sys
from contextlib import suppress

from pipeline.errors import KnockonError

_REMEDIES = {
    errno.ENOENT: "Create its folder first, or choose another path.",
    errno.ENOTDIR: "A part of the path is a file. Choose another path.",
    errno.EISDIR: "Name a file, not a folder.",
    errno.ENOSPC: "Free some space, or choose another disk.",
}


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file, or the one that it links to, whole or not at all; its mode is kept.

    A device, a pipe or an open descriptor is written in place. A closed pipe stays a
    BrokenPipeError, so that the caller can be silent about it.
    """
    name = os.fspath(path)
    try:
        _write(name, data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KnockonError(
            f"cannot write {name}: {error.strerror or error}",
            _REMEDIES.get(error.errno or 0, "Check that you may write there."),
        ) from error


def _write(name: str, data: bytes) -> None:
    if not os.path.basename(name):
        raise _error(errno.EISDIR)
    try:
        status = os.stat(name)
    except FileNotFoundError:
        _replace(os.path.realpath(name), data, None)
        return
    descriptor = _descriptor(name)
    if descriptor is not None:
        # Opening it again would truncate a log that the shell redirected it to.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        with open(descriptor, "wb", closefd=False) as file:
            file.write(data)
    elif not stat.S_ISREG(status.st_mode):
        with open(name, "wb") as file:
            file.write(data)
    elif not os.access(name, os.W_OK):  # a rename would pass over a read-only mark
        raise _error(errno.EACCES)
    else:
        _replace(os.path.realpath(name), data, status)


def _descriptor(name: str) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(40):  # the name was found, so its links end, unless they change meanwhile
        folder, base = os.path.split(name)
        if base.isdigit() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(base)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def _replace(target: str, data: bytes, status: os.stat_result | None) -> None:
    draft = os.path.join(os.path.dirname(target), f".knockon-{os.urandom(6).hex()}.tmp")
    mode = 0o666 if status is None else 0o600
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now
        if status is not None:
            if sys.platform != "win32":
                with suppress(OSError):  # only root can give a file back to its owner
                    os.chown(draft, status.st_uid, status.st_gid)
            os.chmod(draft, stat.S_IMODE(status.st_mode))
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))

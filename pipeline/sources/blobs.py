"""The stores that source bytes are read from, by blob id: git's, or for `DiskBlobs` a stamp."""

import atexit
import hashlib
import io
import os
import re
import select
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from pipeline.errors import KnockonError
from pipeline.sources import git, launch

MAX_FILE_BYTES = 64 * 2**20
_HEADER = re.compile(rb"(\w+) blob (\d+)\n")


class GitBlobs(NamedTuple):
    """A repository's object store. Each process reads it through one `cat-file` of its own."""

    git_dir: str

    def read(self, blob: str) -> bytes:
        said = bytearray()
        with _lock:
            reader = _reader_of(self.git_dir)
            try:
                data = _request(reader, blob, said)
                if data is not None:
                    return data
                ended = _last_words(reader, said)
            except BaseException:
                # An answer that is half read would be taken for the next one.
                _stop(_readers.pop(self.git_dir))
                raise
            _stop(_readers.pop(self.git_dir))
        raise _failure(self.git_dir, blob, ended)

    def read_all(self, blobs: Sequence[str]) -> dict[str, bytes]:
        """Those of many that one more `cat-file` gives whole. `read` says what ails any other."""
        answer = git.call(_cat_file(self.git_dir, "--batch", "--buffer"), "\n".join([*blobs, ""]))
        found, output, at = {}, answer.stdout, 0
        while header := _HEADER.match(output, at):
            at = header.end() + int(header[2]) + 1
            blob, data = header[1].decode(), output[header.end() : at - 1]
            if blob_id(data, len(blob)) == blob:
                found[blob] = data
        return found


class MemoryBlobs(NamedTuple):
    data: dict[str, bytes]

    def read(self, blob: str) -> bytes:
        try:
            return self.data[blob]
        except KeyError:
            raise KnockonError(f"blob {blob} is not in the snapshot") from None


class DiskBlobs(NamedTuple):
    """Files that are read only when they are needed, so their ids are stamps and not digests."""

    root: str

    def read(self, blob: str) -> bytes:
        name = blob.partition(":")[2]
        path = os.path.join(self.root, name)
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
            state = os.stat(path)
        except OSError as error:
            raise KnockonError(
                f"cannot read {path}: {error.strerror}", "Check the path and its permissions."
            ) from error
        if len(data) > MAX_FILE_BYTES:
            raise too_large(path)
        if stamp_of(name, state) != blob:
            raise KnockonError(f"{path} changed during the run", "Run it again.")
        return data


Blobs = GitBlobs | MemoryBlobs | DiskBlobs


def stamp_of(name: str, state: os.stat_result) -> str:
    """An id for `DiskBlobs`, which changes whenever the file is written or replaced."""
    return f"{state.st_ino:x}-{state.st_size:x}-{state.st_mtime_ns:x}-{state.st_ctime_ns:x}:{name}"


def blob_id(data: bytes, length: int = 40) -> str:
    """The id that git gives these bytes; `length` is 64 for a SHA-256 repository."""
    state = hashlib.sha256() if length == 64 else hashlib.sha1(usedforsecurity=False)
    state.update(b"blob %d\0" % len(data))
    state.update(data)
    return state.hexdigest()


def close_all() -> None:
    """End this process's `cat-file` children. A later read starts a new one."""
    with _lock:
        while _readers:
            _stop(_readers.popitem()[1])


def too_large(name: str) -> KnockonError:
    return KnockonError(
        f"{name} is larger than {MAX_FILE_BYTES // 2**20} MiB, the limit for one source file",
        "If it is a downstream file, add it to `exclude` in the configuration.",
    )


class _Reader(NamedTuple):
    process: subprocess.Popen[bytes]
    requests: io.FileIO
    answers: "io.BufferedReader[io.FileIO]"
    errors: io.FileIO


_MAX_READERS = 16
_KEPT_ERROR_BYTES = 4096
_lock = threading.RLock()
_readers: dict[str, _Reader] = {}
_inherited: list[_Reader] = []


def _reader_of(git_dir: str) -> _Reader:
    if reader := _readers.get(git_dir):
        if reader.process.poll() is None:
            return reader
        _stop(_readers.pop(git_dir))
    if len(_readers) >= _MAX_READERS:
        _stop(_readers.pop(next(iter(_readers))))
    # Only git for Windows knows this variable; elsewhere `_await_answer` empties the pipe.
    process = launch.start(_cat_file(git_dir, "--batch"), GIT_REDIRECT_STDERR="off")
    requests, answers, errors = (
        cast(io.FileIO, cast(io.BufferedIOBase, stream).detach())
        for stream in (process.stdin, process.stdout, process.stderr)
    )
    reader = _Reader(process, requests, io.BufferedReader(answers, 2**16), errors)
    _readers[git_dir] = reader
    return reader


def _cat_file(git_dir: str, *arguments: str) -> list[str]:
    return ["--no-replace-objects", f"--git-dir={git_dir}", "cat-file", *arguments]


def _request(reader: _Reader, blob: str, said: bytearray) -> bytes | None:
    """The blob, or None. The end of what git writes to stderr meanwhile is put in `said`."""
    try:
        reader.requests.write(f"{blob}\n".encode())
        _await_answer(reader, said)
        header = reader.answers.readline()
        if not re.fullmatch(rb"\w+ blob \d+\n", header):
            return None
        size = int(header.split()[2])
        if size > MAX_FILE_BYTES:
            raise too_large(f"blob {blob} (`git log --raw --find-object` names its file)")
        data = reader.answers.read(size)
        reader.answers.read(1)
    except OSError:
        return None
    # git does not check this itself, and wrong bytes would become wrong findings.
    return data if blob_id(data, len(blob)) == blob else None


def _await_answer(reader: _Reader, said: bytearray) -> None:
    """Read stderr meanwhile: GitPython always pipes it, and a full pipe would stop git."""
    if not hasattr(select, "poll"):
        return
    waiting = select.poll()
    waiting.register(reader.answers, select.POLLIN)
    waiting.register(reader.errors, select.POLLIN)
    while reader.errors.fileno() in dict(waiting.poll()) and (more := reader.errors.read(2**16)):
        said[:] = (said + more)[-_KEPT_ERROR_BYTES:]


def _last_words(reader: _Reader, said: bytearray) -> subprocess.CompletedProcess[bytes]:
    """How a `cat-file` that gave no blob ends, once it has no more requests to wait for."""
    reader.requests.close()
    with suppress(subprocess.TimeoutExpired):
        reader.process.wait(1)
    # Only what is there already: a helper of git's may still hold the pipe.
    with suppress(OSError, AttributeError):  # Windows before 3.12 has no `set_blocking`
        os.set_blocking(reader.errors.fileno(), False)
        said += reader.errors.read(2**16) or b""
    last = b"\n".join(bytes(said).splitlines()[-3:])
    return subprocess.CompletedProcess([], reader.process.returncode or 0, b"", last)


def _failure(git_dir: str, blob: str, ended: subprocess.CompletedProcess[bytes]) -> KnockonError:
    """The error for a blob that could not be read.

    git is asked again, since `--batch` calls a blob "missing" whatever kept it from reading it.
    """
    done = git.call(_cat_file(git_dir, "blob", "--end-of-options", blob))
    if done.returncode:
        reason, remedy = _cause(done)
    elif blob_id(done.stdout, len(blob)) != blob:
        reason, remedy = "its content does not match its id", git.REPAIR
    elif ended.returncode or ended.stderr:
        cause, remedy = _cause(ended)
        reason = f"git cat-file ended in mid-read: {cause}"
    else:
        reason, remedy = "git cat-file ended in mid-read", "Run the check again."
    return KnockonError(f"cannot read blob {blob} from {git_dir}: {reason}", remedy)


def _cause(done: subprocess.CompletedProcess[bytes]) -> tuple[str, str]:
    """Why git failed, and what to do. Only some failures are the repository's."""
    if done.returncode < 0:
        killed = f"git was ended by signal {-done.returncode}"
        return killed, "If memory is short, lower --jobs. Then run the check again."
    if re.search(rb"[mM]emory|mmap", done.stderr):
        return git.complaint(done), "Lower --jobs, or allow the process more memory."
    if b"Permission denied" in done.stderr:
        return git.complaint(done), "Check the permissions of the repository's files."
    return git.complaint(done), git.REPAIR


def _stop(reader: _Reader) -> None:
    reader.process.kill()
    reader.requests.close()
    reader.answers.close()
    reader.errors.close()
    reader.process.wait()


def _after_fork() -> None:
    """Let go of the parent's pipes: two processes on one `cat-file` get each other's bytes."""
    global _lock
    _lock = threading.RLock()
    for reader in _readers.values():
        reader.requests.close()
        reader.answers.raw.close()
        reader.errors.close()
        reader.process.poll()  # not our child, so this marks it as ended
    # Never finalised, as another thread may have held a buffer's lock at the fork.
    _inherited.extend(_readers.values())
    _readers.clear()


atexit.register(close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

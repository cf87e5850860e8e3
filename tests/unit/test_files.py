import errno
import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pipeline.errors import KnockonError
from pipeline.files import write_atomically

posix = pytest.mark.skip_on(os.name != "posix", reason="needs POSIX files")


def run(code, **options):
    code = f"from pipeline.files import write_atomically\n{code}"
    return subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], **options)


def test_bytes_are_written_as_given_under_the_longest_name(tmp_path):
    path = tmp_path / ("x" * 250)
    write_atomically(path, b"one")
    write_atomically(str(path), b"a\r\nb\n")
    assert path.read_bytes() == b"a\r\nb\n"
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_the_mode_and_a_link_are_kept(tmp_path):
    plain, real, link = tmp_path / "plain", tmp_path / "real", tmp_path / "link"
    plain.touch()
    write_atomically(real, b"old")
    assert real.stat().st_mode == plain.stat().st_mode
    real.chmod(0o751)
    link.symlink_to("real")
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (b"new", 0o751)


@pytest.mark.parametrize("name", ["missing/out", "folder", "new/", "file/out"])
def test_a_bad_path_is_refused(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(KnockonError, match="cannot write") as caught:
        write_atomically(f"{tmp_path}/{name}", b"x")
    assert caught.value.remedy
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


@pytest.mark.parametrize("step", ["fsync", "chmod", "replace"])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_fault_leaves_the_old_file(tmp_path, monkeypatch, step, fault):
    path = tmp_path / "out"
    path.write_bytes(b"old")

    def fail(*_):
        raise fault

    monkeypatch.setattr(os, step, fail)
    with pytest.raises(KnockonError if isinstance(fault, OSError) else KeyboardInterrupt):
        write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@posix
def test_a_write_that_stops_half_way_leaves_nothing(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    write = f"write_atomically({str(tmp_path / 'out')!r}, b'x' * 100_000)"
    assert b"KnockonError: cannot write" in run(f"{limit}\n{write}", capture_output=True).stderr
    assert not list(tmp_path.iterdir())


@posix
def test_standard_output_keeps_its_order_in_a_pipe_and_in_a_log(tmp_path):
    code = "print('a'); write_atomically('/dev/stdout', b'b\\n'); print('c')"
    assert run(code, capture_output=True).stdout == b"a\nb\nc\n"
    with open(tmp_path / "log", "wb") as log:
        run(code, stdout=log, check=True)
    assert (tmp_path / "log").read_bytes() == b"a\nb\nc\n"


@posix
def test_a_named_pipe_is_written_in_place(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=write_atomically, args=(pipe, b"x"))
    writer.start()
    assert pipe.read_bytes() == b"x"
    writer.join()
    assert pipe.is_fifo()


@posix
def test_a_closed_pipe_is_left_to_the_caller():
    reader, writer = os.pipe()
    os.close(reader)
    with pytest.raises(BrokenPipeError):
        write_atomically(f"/dev/fd/{writer}", b"x")
    os.close(writer)

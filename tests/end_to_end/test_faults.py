"""Signals, closed pipes, full disks and crashes: none may read as a break or leave a child."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.commands import (
    KNOCKON,
    START_METHODS,
    environment,
    gone,
    knockon,
    patched,
    until,
)
from tests.support.repos import write_files

posix = pytest.mark.skip_on(os.name != "posix", reason="needs POSIX signals and pipes")
full_disk = pytest.mark.skip_on(not os.path.exists("/dev/full"), reason="needs /dev/full")

# Adds a task to the engine's first graph, so that a fault lands in the middle of a real run.
EXTRA_TASK = """
from dask.task_spec import Task
from pipeline.schedulers.local import Local
from tests.support import jobs
def run(self, graph, wanted, done, original=Local.run):
    extra = Task(("extra", 0), {})
    heard = lambda key: key == extra.key or done(key)
    return original(self, {{extra.key: extra, **graph}}, [*wanted, extra.key], heard)[:-1]
Local.run = run
"""


def failing_with(statement):
    return patched(
        f"import pipeline\ndef check(*args, **options):\n    {statement}\n"
        "pipeline.Session.check = check"
    )


def start(command, pair, folder, *flags, **env):
    return subprocess.Popen(
        [*command, "check", *map(str, pair.breaking), *flags],
        cwd=folder,
        env=environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


@posix
@pytest.mark.parametrize("method", [*START_METHODS, "sync"])
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "Ctrl-C"])
def test_a_signal_ends_the_run_and_leaves_no_child(pair, tmp_path, method, how):
    command = patched(EXTRA_TASK.format("jobs.hang, 'hung'"))
    flags = ["--jobs", "1" if method == "sync" else "2", "--report", "json=out.json"]
    with start(command, pair, tmp_path, *flags, KNOCKON_START_METHOD=method) as process:
        until(lambda: (tmp_path / "hung").exists() or process.poll() is not None)
        children = psutil.Process(process.pid).children(recursive=True)
        number = signal.SIGTERM if how == "SIGTERM" else signal.SIGINT
        (os.killpg if how == "Ctrl-C" else os.kill)(process.pid, number)
        assert process.communicate(timeout=120) == (b"", b"")
    assert process.returncode == 128 + number
    assert children or method == "sync"
    until(lambda: all(gone(child.pid) for child in children))
    assert os.listdir(tmp_path) == ["hung"]


@posix
def test_a_signal_ends_even_code_that_swallows_it(pair, tmp_path):
    swallow = (
        "import contextlib; from tests.support import jobs\n    while True:\n"
        "        with contextlib.suppress(BaseException): jobs.hang('hung')"
    )
    with start(failing_with(swallow), pair, tmp_path) as process:
        until((tmp_path / "hung").exists)
        process.terminate()
        assert process.wait(timeout=120) == 143


@posix
def test_a_signal_ends_a_git_that_hangs_and_its_helpers(pair, tmp_path):
    write_files(tmp_path, {"bin/git": "#!/bin/sh\nsleep 600 &\n: > hung\nwait\n"})
    (tmp_path / "bin/git").chmod(0o755)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with start(KNOCKON, pair, tmp_path, PATH=path) as process:
        until((tmp_path / "hung").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert process.wait(timeout=120) == 143
    assert len(children) == 2
    until(lambda: all(gone(child.pid) for child in children))


@pytest.mark.parametrize("method", START_METHODS)
def test_a_killed_worker_changes_no_byte(pair, tmp_path, method):
    command = patched(EXTRA_TASK.format("jobs.die_once, 'died', None"))
    flags = ["check", *pair.breaking, "--jobs", "2"]
    done = knockon(*flags, command=command, cwd=tmp_path, KNOCKON_START_METHOD=method)
    assert (tmp_path / "died").exists()
    assert (done.returncode, done.stdout, done.stderr) == (1, knockon(*flags).stdout, "")


def test_workers_that_keep_dying_exit_2(pair):
    command = patched(EXTRA_TASK.format("jobs.die"))
    done = knockon("check", *pair.breaking, "--jobs", "2", command=command)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: two worker processes died")


@pytest.mark.parametrize(
    ("statement", "phrase"),
    [
        ("raise ValueError('\\x1b[2J')", "a bug in knockon"),
        ("raise BrokenPipeError(32, 'from git')", "from git"),
        ("raise SystemExit(1)", "a bug in knockon"),
        ("raise SystemExit(0)", "a bug in knockon"),
        ("raise EOFError", "a bug in knockon"),
        ('raise RuntimeError("can\'t start new thread")', "out of memory (no room for a thread"),
        ("raise MemoryError", "out of memory"),
        ("raise ImportError from OSError(12, 'Cannot allocate memory')", "out of memory"),
    ],
)
def test_any_unexpected_exception_exits_2(pair, statement, phrase):
    done = knockon("check", *pair.breaking, command=failing_with(statement))
    assert (done.returncode, done.stdout) == (2, "")
    assert phrase in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.skip_on(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.parametrize("statement", ["import libcst", "threading.Thread().start()"])
def test_a_library_or_thread_that_does_not_fit_is_a_lack_of_memory(pair, statement):
    limit = (
        "import psutil, resource, threading; size = psutil.Process().memory_info().vms + 2**21; "
        "resource.setrlimit(resource.RLIMIT_AS, (size, size))"
    )
    done = knockon("check", *pair.breaking, command=failing_with(f"{limit}; {statement}"))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: out of memory")


@pytest.mark.parametrize("task", ["jobs.fail, MemoryError", "__import__('os')._exit, 71"])
def test_a_worker_without_memory_says_so(pair, task):
    done = knockon("check", *pair.breaking, "-j2", command=patched(EXTRA_TASK.format(task)))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: out of memory")


@pytest.mark.parametrize("missing", ["click", "msgspec", "dask"])
def test_a_missing_dependency_exits_2(pair, missing):
    command = patched(f"import sys; sys.modules[{missing!r}] = None")
    done = knockon("check", *pair.breaking, command=command)
    assert (done.returncode, done.stdout) == (2, "")
    assert missing in done.stderr
    assert "Traceback" not in done.stderr


def into(stream, target, *args):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: target}
    return subprocess.run([*KNOCKON, *map(str, args)], env=environment(), **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_is_silent_and_keeps_the_report_file(pair, tmp_path, closed_pipe):
    report = ["--report", f"json={tmp_path / 'out'}"]
    for args in ["--help"], ["check", "-h"], ["schema"], ["check", *pair.breaking, *report]:
        done = into("stdout", closed_pipe, *args)
        assert (done.returncode, done.stderr) == (141, b"")
    assert b'"breaks"' in (tmp_path / "out").read_bytes()


def test_a_closed_stderr_changes_no_exit_code(pair, closed_pipe):
    assert into("stderr", closed_pipe, "chek").returncode == 2
    assert into("stderr", closed_pipe, "check", *pair.harmless, "-v", "--timings").returncode == 0


@full_disk
def test_a_full_disk_exits_2(pair):
    with open("/dev/full", "wb") as full:
        done = into("stdout", full, "check", *pair.harmless)
    assert (done.returncode, b"No space" in done.stderr) == (2, True)
    done = knockon("check", *pair.harmless, "--report", "json=/dev/full")
    assert (done.returncode, done.stdout, "No space" in done.stderr) == (2, "", True)


@pytest.mark.skip_on(sys.platform == "win32", reason="needs a limit on file size")
def test_a_report_that_does_not_fit_leaves_the_old_file(pair, tmp_path):
    write_files(tmp_path, {"out": "before"})
    limit = patched("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))")
    flags = ["check", *pair.breaking, "--report", "json=out"]
    done = knockon(*flags, command=limit, cwd=tmp_path, PYTHONDONTWRITEBYTECODE="1")
    assert (done.returncode, done.stdout) == (2, "")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "before")]

"""The local pool: its order, its payloads, and what is left after each kind of fault."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from dask.task_spec import Task, TaskRef

from pipeline.errors import KnockonError
from pipeline.schedulers import open_scheduler, wire, worker
from pipeline.schedulers.payload import Payload
from tests.support import jobs
from tests.support.commands import START_METHODS, environment, gone, run, task_graph, until
from tests.support.repos import write_files

posix = pytest.mark.skip_on(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(params=START_METHODS)
def method(request, monkeypatch):
    monkeypatch.setenv("KNOCKON_START_METHOD", request.param)
    return request.param


@pytest.fixture
def pool(method):
    opened = open_scheduler("processes", 2)
    yield opened
    opened.close()


def pids(pool):
    return run(pool, Task(("pid", 0), jobs.pid), Task(("pid", 1), jobs.pid))


def test_one_job_runs_in_this_process():
    assert pids(open_scheduler(None, 1)) == [os.getpid()] * 2


def test_the_default_is_the_usable_cpus_up_to_eight(monkeypatch):
    for cpus, expected in (3, 3), (64, 8):
        monkeypatch.setattr("dask.system.cpu_count", lambda cpus=cpus: cpus)
        assert open_scheduler(None, None).workers == expected


def test_free_tasks_pass_a_busy_worker_in_the_graphs_order(pool, tmp_path):
    order, gate = tmp_path / "order", tmp_path / "gate"
    free = [Task((name, -1), jobs.append, order, name) for name in "qazwsx"]
    run(pool, Task(("busy", 0), jobs.wait_for, gate), *free, Task(("last", -1), jobs.touch, gate))
    assert order.read_text() == "qazwsx"


def test_a_worker_goes_on_with_the_free_tasks_after_its_own(pool, tmp_path):
    order, gate = tmp_path / "order", tmp_path / "gate"
    first, own, last = (
        Task((name, lane), jobs.append, order, name)
        for name, lane in [("a", -1), ("b", 1), ("c", -1)]
    )
    release = Task(("release", -1), jobs.touch, gate)
    run(pool, Task(("busy", 0), jobs.wait_for, gate), first, release, own, last)
    assert order.read_text() == "bca"


def test_a_payload_is_sent_to_a_worker_once_and_never_back_to_its_maker(pool, monkeypatch):
    pids(pool)
    sizes, send = [], worker.send
    monkeypatch.setattr(worker, "send", lambda to, data: (sizes.append(len(data)), send(to, data)))
    given = ("given", Payload("given", b"y" * 1_000_000))
    made = Task(("make", 0), jobs.make, "made", 3_000_000)
    uses = [Task(("size", lane), jobs.size, TaskRef(made.key), given) for lane in range(6)]
    for _ in range(2):
        assert run(pool, made, *uses)[1:] == [4_000_000] * 6
    assert sorted(size // 1_000_000 for size in sizes if size > 10_000) == [1, 4]


def test_payloads_are_dropped_when_stale_or_over_the_bound(pool, monkeypatch):
    monkeypatch.setattr(wire, "_KEPT_RUNS", 2)
    monkeypatch.setattr(wire, "_KEPT_BYTES", 250)
    held = Task(("held", 0), jobs.held)
    uses = [Task((key, 0), jobs.size, ("", Payload(key, b"x" * 100))) for key in "abc"]
    assert run(pool, *uses, held) == [100, 100, 100, ["b", "c"]]
    assert run(pool, uses[1], held) == [100, ["b", "c"]]
    assert [run(pool, held) for _ in range(3)] == [[["b", "c"]], [["b"]], [[]]]
    assert run(pool, *uses) == [100] * 3


def test_a_killed_workers_task_is_run_again_with_its_payloads(pool, tmp_path):
    before = pids(pool)
    payload = Payload("key", b"data")
    assert run(pool, Task(("die", 0), jobs.die_once, tmp_path / "died", payload)) == [payload]
    after = pids(pool)
    assert gone(before[0]) and after[0] != before[0] and after[1] == before[1]


def test_a_task_that_kills_two_workers_is_an_error_and_the_pool_comes_back(pool):
    before = pids(pool)
    with pytest.raises(KnockonError, match="two worker processes died while running poison"):
        run(pool, Task(("poison", -1), jobs.die))
    assert all(map(gone, before))
    assert len(set(pids(pool))) == 2


def test_workers_killed_between_runs_are_replaced(pool):
    for pid in pids(pool):
        psutil.Process(pid).kill()
    assert len(set(pids(pool))) == 2


@pytest.mark.parametrize("in_caller", [False, True])
def test_a_failure_ends_the_run_without_waiting_and_leaves_no_child(pool, tmp_path, in_caller):
    before, threads = pids(pool), threading.active_count()
    quick = Task(("quick", 1), jobs.pid) if in_caller else Task(("quick", 1), jobs.refuse)
    graph = task_graph(Task(("hang", 0), jobs.hang, tmp_path / "hung"), quick)

    def interrupt(key):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt if in_caller else KnockonError):
        pool.run(graph, list(graph), interrupt)
    assert not any(map(psutil.pid_exists, before))
    assert threading.active_count() <= threads


@posix
def test_workers_ignore_sigint_and_keep_off_stdout(pool, capfd):
    pool.close()
    before = pids(pool)
    for pid in before:
        os.kill(pid, signal.SIGINT)
    run(pool, Task(("chatter", 0), jobs.chatter))
    assert pids(pool) == before
    assert capfd.readouterr() == ("", "")


def test_an_unknown_start_method_is_refused(monkeypatch):
    monkeypatch.setenv("KNOCKON_START_METHOD", "forkserver")
    with pytest.raises(KnockonError, match="KNOCKON_START_METHOD"):
        pids(open_scheduler(None, 2))


# It has no `__main__` guard, and never closes its scheduler.
SCRIPT = """
import os, sys, threading
from dask.task_spec import Task
from pipeline.schedulers import open_scheduler
from tests.support import jobs
from tests.support.commands import run

pool = open_scheduler(None, 2)
def pids():
    return run(pool, Task(("pid", 0), jobs.pid), Task(("pid", 1), jobs.pid))
"""


def script(folder, rest):
    write_files(folder, {"scripts/use.py": SCRIPT + rest})
    return [sys.executable, str(folder / "scripts" / "use.py")]


def test_an_unguarded_script_beside_another_pipeline_leaves_no_child(tmp_path, method):
    write_files(tmp_path, {"pipeline/__init__.py": "raise SystemExit('the wrong one')"})
    command = script(tmp_path, "sys.path.insert(0, os.getcwd())\nprint(*pids())")
    env = environment(KNOCKON_START_METHOD=method)
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert [psutil.pid_exists(int(pid)) for pid in done.stdout.split()] == [False, False]


def test_workers_exit_when_the_parent_is_killed(tmp_path, method):
    hang = "print(*pids(), flush=True)\nrun(pool, Task(('hang', 0), jobs.hang, 'hung'))"
    env = environment(KNOCKON_START_METHOD=method)
    with subprocess.Popen(
        script(tmp_path, hang), cwd=tmp_path, env=env, stdout=subprocess.PIPE
    ) as parent:
        busy, idle = map(int, parent.stdout.readline().split())
        until((tmp_path / "hung").exists)
        parent.kill()
    assert until(lambda: gone(busy) and gone(idle))


@posix
def test_it_forks_only_when_there_is_no_other_thread(tmp_path, monkeypatch):
    monkeypatch.delenv("KNOCKON_START_METHOD", raising=False)
    rest = """
def forked():
    pool.close()
    return run(pool, Task(("recall", 0), jobs.recall)) == [["inherited"]]
jobs.remember("inherited")
print(forked(), forked())
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(forked())
"""
    done = subprocess.run(script(tmp_path, rest), env=environment(), capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["True", "True", "False"], "")

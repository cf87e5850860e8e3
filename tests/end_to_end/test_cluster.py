"""A real cluster on loopback: who is refused, and what survives a death."""

import socket
import subprocess
import sys
import threading
from functools import partial

import distributed
import pytest
from dask.task_spec import Task, TaskRef

from pipeline.errors import KnockonError
from pipeline.schedulers import cluster as cluster_module
from pipeline.schedulers import open_scheduler
from pipeline.schedulers.payload import Payload
from tests.support import clusters, jobs
from tests.support.clusters import NO_KNOCKON, DaskCluster
from tests.support.commands import environment, knockon, patched, run, task_graph, until

OTHER_CODE = "import pipeline.version as v; v.code_digest = lambda: 'f' * 32\n"
OTHER_PYTHON = "import pipeline.version as v; v.PYTHON = '3.9'\n"


@pytest.fixture
def empty(tmp_path):
    with DaskCluster(tmp_path) as running:
        yield running


def test_the_callers_client_is_used_and_left_open(cluster):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        scheduler = open_scheduler(client, None)
        assert (scheduler.workers, scheduler.shares_disk) == (2, False)
        assert run(scheduler, Task(("size", 0), jobs.size, ("", Payload("p", b"abc")))) == [3]
        scheduler.close()
        assert client.submit(abs, -1).result() == 1
        until(lambda: not any(key[0].startswith("payload") for key in client.who_has()))
    with pytest.raises(KnockonError, match="closed"):
        open_scheduler(client, None)


def test_workers_that_live_on_are_cleaned_up(cluster):
    open_scheduler(cluster.address, None).close(partial(jobs.remember, "closed"))
    scheduler = open_scheduler(cluster.address, None)
    recalls = [Task(("recall", lane), jobs.recall) for lane in range(scheduler.workers)]
    assert run(scheduler, *recalls) == [["closed"], ["closed"]]
    scheduler.close()


def test_nothing_reaches_the_console_even_with_a_large_graph(cluster):
    code = f"""
from dask.task_spec import Task
from pipeline.schedulers.payload import Payload
from pipeline.schedulers import open_scheduler
from tests.support import commands, jobs
scheduler = open_scheduler({cluster.address!r}, None)
print(commands.run(scheduler, Task(("size", 0), jobs.size, ("", Payload("p", b"x" * 11_000_000)))))
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"[11000000]", b"")


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "never answers"])
def test_an_unreachable_scheduler_is_one_clear_error(pair, listening):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if listening:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = knockon("check", *pair.breaking, "--scheduler", address)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: cannot reach a dask scheduler at {address}")
    assert len(done.stderr.splitlines()) == 2


def test_no_workers_and_wrong_workers_are_refused(empty, monkeypatch):
    monkeypatch.setattr(cluster_module, "_FIRST_WORKER_SECONDS", 0)
    with pytest.raises(KnockonError, match="has no workers"):
        open_scheduler(empty.address, None)
    empty.add_workers("right")
    opened_before = open_scheduler(empty.address, None)
    for name, prelude in ("stale", OTHER_CODE), ("ancient", OTHER_PYTHON), ("bare", NO_KNOCKON):
        empty.add_workers(name, prelude=prelude)
    with pytest.raises(KnockonError) as caught:
        open_scheduler(empty.address, None)
    assert "worker stale has knockon 0.1.0 (code ffffffff)" in caught.value.problem
    assert "worker ancient runs Python 3.9" in caught.value.problem
    assert "worker bare cannot import knockon" in caught.value.problem
    assert "right" not in caught.value.problem
    with pytest.raises(KnockonError, match="worker stale"):
        run(opened_before, Task(("add", 0), jobs.add))
    opened_before.close()


def test_deaths_of_a_worker_of_all_workers_and_of_the_scheduler(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_RESTART_SECONDS", 0)
    empty.add_workers("first", "second")
    scheduler = open_scheduler(empty.address, None)

    # It dies holding a payload and a result, and both are made again.
    given = Task(("given", 0), jobs.size, ("", Payload("given", b"abc")))
    made = Task(("made", 0), jobs.make, "made", 10)
    dies = Task(("dies", 0), jobs.die_once, tmp_path / "died", TaskRef(made.key))
    last = Task(("last", 0), jobs.size, TaskRef(dies.key), TaskRef(made.key))
    assert run(scheduler, given) == [3]
    assert run(scheduler, made, dies, last)[2] == 20
    assert sum(empty.processes[name].poll() is None for name in ("first", "second")) == 1
    assert run(scheduler, given) == [3]

    with pytest.raises(KnockonError, match="has no workers"):
        run(scheduler, Task(("poison", -1), jobs.die))

    empty.add_workers("third")
    assert run(scheduler, given) == [3]
    hung = tmp_path / "hung"
    killer = threading.Thread(target=lambda: until(hung.exists) and empty.kill("scheduler"))
    killer.start()
    with pytest.raises(KnockonError, match="lost the connection"):
        run(scheduler, Task(("hang", -1), jobs.hang, hung))
    killer.join()
    scheduler.close(partial(jobs.remember, "nobody"))


def test_a_task_goes_to_the_replacement_of_the_only_worker(empty, tmp_path):
    empty.add_workers("only")
    scheduler = open_scheduler(empty.address, None)
    died = tmp_path / "died"
    nanny = threading.Thread(target=lambda: until(died.exists) and empty.add_workers("replacement"))
    nanny.start()
    dies = Task(("dies", 0), jobs.die_once, died, 5)
    after = Task(("after", -1), jobs.add, TaskRef(dies.key), 1)
    assert scheduler.run(task_graph(dies, after), [after.key], lambda key: None) == [6]
    nanny.join()
    scheduler.close()


def test_a_wrong_worker_that_joins_in_mid_run_is_refused(empty, tmp_path):
    empty.add_workers("right")
    scheduler = open_scheduler(empty.address, None)
    gate = tmp_path / "gate"

    def swap():
        empty.add_workers("stale", prelude=OTHER_CODE)
        empty.kill("right")
        gate.touch()

    swapper = threading.Thread(target=swap)
    swapper.start()
    with pytest.raises(KnockonError, match="worker stale has knockon"):
        run(scheduler, Task(("wait", 0), jobs.wait_for, gate))
    swapper.join()
    scheduler.close()


def test_paused_workers_are_passed_over_and_all_paused_is_an_error(empty, tmp_path, monkeypatch):
    for name in "_FIRST_WORKER_SECONDS", "_PAUSE_SECONDS", "_RESTART_SECONDS":
        monkeypatch.setattr(cluster_module, name, 0)
    empty.add_workers("first", "second")
    scheduler = open_scheduler(empty.address, None)
    with distributed.Client(empty.address, set_as_default=False) as client:

        def ask(question):
            return client.sync(getattr(client.scheduler, question))

        # One task waits behind another on a worker that pauses, and dask leaves it there.
        gate = tmp_path / "gate"
        pauses = Task(("pauses", 0), clusters.pause_own_worker, gate)
        behind = Task(("behind", 0), clusters.worker_name)
        opener = threading.Thread(
            target=lambda: until(lambda: len(ask("ncores_running")) == 1) and gate.touch()
        )
        opener.start()
        assert set(run(scheduler, pauses, behind)) <= {"first", "second"}
        opener.join()

        client.run(clusters.set_status, "paused")
        until(lambda: not ask("ncores_running"))
        with pytest.raises(KnockonError, match=r"is paused(.|\n)*--memory-limit"):
            run(scheduler, behind)
        with pytest.raises(KnockonError, match="is paused"):
            open_scheduler(empty.address, None)

        client.run(clusters.set_status, "running")
        until(lambda: len(ask("ncores_running")) == 2)
        also = Task(("also", 1), clusters.pause_own_worker, gate)
        last = Task(("last", -1), jobs.pid, TaskRef(pauses.key), TaskRef(also.key))
        with pytest.raises(KnockonError, match="is paused"):
            run(scheduler, pauses, also, last)
    scheduler.close()


def test_only_a_killed_clients_memo_expires(empty):
    eager = "from pipeline.schedulers import lease; lease._POLL_SECONDS = 0.05\n"
    empty.add_workers("only", prelude=eager)
    scheduler = open_scheduler(empty.address, None)
    run(scheduler, Task(("open", 0), clusters.open_memo, "alive"))
    code = f"""
from dask.task_spec import Task
from pipeline.schedulers import open_scheduler
from tests.support import clusters, commands, jobs
scheduler = open_scheduler({empty.address!r}, None)
commands.run(scheduler, Task(("open", 0), clusters.open_memo, "killed"))
print(commands.run(scheduler, Task(("list", 0), clusters.memos)), flush=True)
jobs.die()
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment(), capture_output=True)
    assert done.stdout.strip() == b"[['alive', 'killed']]"
    until(lambda: run(scheduler, Task(("list", 0), clusters.memos)) == [["alive"]])
    scheduler.close()


@pytest.mark.parametrize(
    ("lost", "words"), [("scheduler", "lost the connection"), ("only", "has no workers")]
)
def test_a_lost_scheduler_or_last_worker_is_two_lines(empty, pair, tmp_path, lost, words):
    hung = tmp_path / "hung"
    hangs = "import pipeline.schedulers.remote as r, tests.support.jobs as j\n"
    hangs += f"r.execute = lambda *_: j.hang({str(hung)!r})\n"
    empty.add_workers("only", prelude=hangs)
    killer = threading.Thread(target=lambda: until(hung.exists) and empty.kill(lost))
    killer.start()
    impatient = patched("from pipeline.schedulers import cluster; cluster._RESTART_SECONDS = 0")
    done = knockon("check", *pair.breaking, "--scheduler", empty.address, command=impatient)
    killer.join()
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 2

"""What holds on every scheduler."""

import threading

import pytest
from dask.task_spec import DataNode, List, Task, TaskRef

from pipeline.errors import KnockonError
from pipeline.schedulers import open_scheduler
from pipeline.schedulers.payload import Payload
from tests.support import jobs
from tests.support.commands import START_METHODS, run, task_graph


@pytest.fixture(scope="module", params=["sync", *START_METHODS, "cluster"])
def scheduler(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "cluster":
            opened = open_scheduler(request.getfixturevalue("cluster").address, None)
        elif request.param == "sync":
            opened = open_scheduler("sync", 2)
        else:
            patch.setenv("KNOCKON_START_METHOD", request.param)
            opened = open_scheduler(None, 2)
        yield opened
        opened.close()


def test_results_come_in_the_order_asked_and_each_is_announced_once(scheduler):
    a, b, c, d = ("a", -1), ("b", 0), ("c", 5), ("d", -1)
    graph = task_graph(
        DataNode(a, 1),
        Task(b, jobs.add, TaskRef(a), 10),
        Task(c, jobs.add, TaskRef(a), TaskRef(b)),
        Task(d, sum, List(TaskRef(b), TaskRef(c))),
        Task(("unwanted", -1), jobs.refuse),
    )
    seen = []
    results = scheduler.run(graph, [d, a, c], lambda key: seen.append((key, threading.get_ident())))
    assert results == [23, 1, 12]
    assert [[key for key, _ in seen].count(key) for key in (a, c, d)] == [1, 1, 1]
    assert {thread for _, thread in seen} == {threading.get_ident()}
    assert scheduler.run({}, [], seen.append) == []


def test_a_key_may_be_used_again_with_other_arguments(scheduler):
    assert [run(scheduler, Task(("same", 0), jobs.add, n)) for n in range(3)] == [[0], [1], [2]]


def test_a_lane_keeps_its_worker(scheduler):
    pids = [run(scheduler, Task(("pid", lane), jobs.pid))[0] for lane in range(6)]
    assert pids == pids[: scheduler.workers] * (6 // scheduler.workers)
    assert len(set(pids)) == scheduler.workers


def test_payloads_travel_both_ways(scheduler):
    given = ("given", Payload("given", b"y" * 3_000_000))
    made = Task(("make", 0), jobs.make, "made", 2_000_000)
    sizes = [Task(("size", n), jobs.size, TaskRef(made.key), given, given) for n in range(3)]
    for _ in range(2):
        assert run(scheduler, made, *sizes) == [jobs.make("made", 2_000_000), *[8_000_000] * 3]


@pytest.mark.parametrize("kind", [ValueError, OSError, ImportError])
def test_an_exception_is_raised_as_itself_and_the_next_run_works(scheduler, kind):
    failing = Task(("fail", 0), jobs.fail, kind)
    after = Task(("after", 1), jobs.add, TaskRef(failing.key))
    with pytest.raises(kind, match="it failed") as caught:
        scheduler.run(task_graph(failing, after), [after.key], lambda key: None)
    assert "jobs.py" in str(caught.getrepr(style="native"))
    assert run(scheduler, Task(("add", 0), jobs.add, 1, 2)) == [3]


def test_a_refusal_keeps_its_remedy(scheduler):
    with pytest.raises(KnockonError) as caught:
        run(scheduler, Task(("refuse", -1), jobs.refuse))
    assert (caught.value.problem, caught.value.remedy) == ("no good", "Try again.")


def test_an_exception_that_cannot_be_pickled_keeps_its_message(scheduler):
    with pytest.raises(Exception, match="will not travel"):
        run(scheduler, Task(("fail", -1), jobs.fail_unpicklably))


@pytest.mark.parametrize(
    ("name", "count", "message"), [("proceses", None, "no scheduler"), (None, 0, "0 jobs")]
)
def test_bad_settings_are_refused(name, count, message):
    with pytest.raises(KnockonError, match=message):
        open_scheduler(name, count)

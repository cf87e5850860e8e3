"""What a history would cost on a cluster, from the tasks that a cluster would be sent."""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from statistics import median
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.subject import Range, Subject
from pipeline import Session, log
from pipeline.engine.stages import ON_WORLDS
from pipeline.schedulers import Graph, Key, wire
from pipeline.schedulers.local import Local
from pipeline.schedulers.payload import Payload

COMMITS, WORKERS = 20_000, 64
_OF_A_CHECK = [stage.name for stage in ON_WORLDS]


class _Task(NamedTuple):
    stage: str
    seconds: float
    sent: int  # bytes, without the payloads
    returned: int


class _Recorder:
    """A scheduler that claims two workers with no disk, and runs their tasks in turn, here."""

    workers = 2
    shares_disk = False

    def __init__(self) -> None:
        self.tasks: list[_Task] = []
        self.payloads: dict[str, int] = {}
        self.serial = 0.0
        self._local = Local(1)
        self.close = self._local.close

    def run(self, graph: Graph, wanted: Sequence[Key], done: Callable[[Key], None]) -> list[Any]:
        sent = {key: len(wire.dumps(node, self._note)) for key, node in graph.items()}
        seconds: dict[Key, float] = {}
        stages: dict[Key, str] = {}
        last = time.perf_counter()

        def timed(key: Key) -> None:
            nonlocal last
            seconds[key] = time.perf_counter() - last
            with log.listening(lambda _, fields: stages.update({key: fields["stage"]})):
                done(key)
            last = time.perf_counter()

        results = self._local.run(graph, wanted, timed)
        for key, result in zip(wanted, results, strict=True):
            returned = len(pickle.dumps(result))
            self.tasks.append(_Task(stages[key], seconds[key], sent[key], returned))
        return results

    def seconds(self, *stages: str) -> float:
        return sum(task.seconds for task in self.tasks if task.stage in stages)

    def _note(self, payload: Payload) -> bool:
        self.payloads[payload.key] = len(payload.data)
        return False


def cost_model(subject: Subject, span: Range) -> Iterator[str]:
    """Markdown. What a range of no commits costs is fixed, and the rest is put down to commits."""
    for module in "dask.local", "pipeline.history.plan":  # else the first run would pay for them
        import_module(module)
    empty, full = _record(subject, span._replace(new=span.old)), _record(subject, span)
    commits = subject.commits(span)

    yield f"Tasks of a history of {commits:,} commits, as cut for {full.workers} workers:\n"
    yield "| stage | tasks | median time | longest | largest task | largest result |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for stage in dict.fromkeys(task.stage for task in full.tasks):
        _, seconds, sent, returned = zip(*(t for t in full.tasks if t.stage == stage), strict=True)
        times = f"{median(seconds):.2f} s | {max(seconds):.2f} s"
        yield f"| {stage} | {len(sent)} | {times} | {_size(max(sent))} | {_size(max(returned))} |"

    indexing, first_world = empty.seconds("index"), empty.seconds("segment")
    serial = max(full.serial - empty.serial, 0) / commits
    first_world += empty.seconds(*_OF_A_CHECK)  # whichever task comes first computes it
    parallel = max(full.seconds("segment") - empty.seconds("segment"), 0) / commits
    total = full.serial + sum(task.seconds for task in full.tasks)
    shipped, at_first = sum(full.payloads.values()), sum(empty.payloads.values())
    probes = full.seconds(*_OF_A_CHECK)
    unshortened = full.serial + first_world + probes
    shared = (indexing + parallel * COMMITS) / WORKERS
    estimate = empty.serial + serial * COMMITS + max(first_world + shared, probes)
    rows = {
        "serial share: time outside any task": f"{full.serial / total:.1%} of {total:.1f} s",
        "share that more workers cannot shorten: that, F and A": f"{unshortened / total:.1%}",
        "S, serial and fixed": f"{empty.serial:.2f} s",
        "s, serial for each commit": f"{serial * 1000:.2f} ms",
        "I, indexing, shared among the workers": f"{indexing:.2f} s",
        "F, the first world, paid by every worker": f"{first_world:.2f} s",
        "A, the checks from old, as if on one worker": f"{probes:.2f} s",
        "p, parallel for each commit": f"{parallel * 1000:.2f} ms",
        "source and facts in the graph": f"{_size(at_first)}, and "
        f"{_size((shipped - at_first) / commits)} for each commit",
        "largest payload": _size(max(full.payloads.values())),
        f"estimate for n = {COMMITS:,} commits on w = {WORKERS} workers, without the network: "
        "S + s n + max(F + (I + p n) / w, A)": f"{estimate:.0f} s",
    }
    yield "\n| term | value |\n| --- | --- |"
    yield from (f"| {term} | {value} |" for term, value in rows.items())


def _record(subject: Subject, span: Range) -> _Recorder:
    recorder = _Recorder()
    with mock.patch("pipeline.session.open_scheduler", return_value=recorder), Session() as session:
        started = time.perf_counter()
        session.history(**subject.options(span))
        recorder.serial = time.perf_counter() - started - sum(t.seconds for t in recorder.tasks)
    return recorder


def _size(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"

"""The dask graph of a run. Every key is a digest of the stage, the analyzer and the inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dask.task_spec import DataNode, List, Task, TaskRef
from msgspec import msgpack

from pipeline.digests import digest
from pipeline.engine import tasks
from pipeline.engine.tasks import Job, Located
from pipeline.schedulers import Key
from pipeline.schedulers.payload import Payload
from pipeline.version import code_digest

ANY_LANE = -1
INDEX_TASKS_PER_WORKER = 12  # small enough to even out files of very different sizes
MIN_INDEX_BATCH = 8


class GraphBuilder:
    def __init__(self, job: Job, workers: int) -> None:
        self.job = job
        self.workers = workers
        self.graph: dict[Key, Task | DataNode] = {}
        self.tasks: list[Key] = []
        located = (*job.upstream, job.downstream)
        self._inputs = digest(
            msgpack.encode((job.settings, job.exhaustive)), *(each.manifest for each in located)
        )

    def data(self, payloads: Iterable[Payload]) -> list[Key]:
        nodes = {(payload.key, ANY_LANE): payload for payload in payloads}
        self.graph.update({key: DataNode(key, payload) for key, payload in nodes.items()})
        return list(nodes)

    def task(
        self, stage: str, lane: int, inputs: Sequence[str], function: Callable[..., Any], *args: Any
    ) -> Key:
        name = f"{stage}-{digest(code_digest(), stage, *inputs)}"
        key = (name, lane)
        self.graph[key] = Task(key, function, name, self.job, *args)
        self.tasks.append(key)
        return key

    def index(
        self, cargo: list[Key], located: Located, blobs: dict[str, str], with_uses: bool
    ) -> list[Key]:
        """`blobs` maps each blob to a module that has it."""
        listed = list(blobs)
        count = min(INDEX_TASKS_PER_WORKER * self.workers, -(-len(listed) // MIN_INDEX_BATCH))
        batches = [listed[start::count] for start in range(count)]
        return [
            self.task(
                "index",
                ANY_LANE,
                [str(with_uses), *batch],
                tasks.index_task,
                refs(cargo),
                located,
                tuple(blobs[blob] for blob in batch),
                with_uses,
            )
            for batch in batches
        ]

    def check(self, cargo: list[Key], weights: Mapping[str, int]) -> Key:
        """From relate to merge. A module keeps its lane, so a worker's memo serves it again."""
        batches = lanes_of(weights, self.workers)
        related = {
            lane: self.task(
                "relate", lane, [self._inputs, *batch], tasks.relate_task, refs(cargo), batch
            )
            for lane, batch in batches.items()
        }
        joined = TaskRef(
            self.task("relate-join", 0, [self._inputs], tasks.join_task, refs(related.values()))
        )
        wanted, compared = str(self.job.wanted), []
        for lane, batch in batches.items():
            inputs = [self._inputs, *batch]
            imports = self.task(
                "import-check", lane, inputs, tasks.import_check_task, refs(cargo), batch, joined
            )
            calls = self.task(
                "call-discover", lane, inputs, tasks.call_discover_task, refs(cargo), batch, joined
            )
            branches = map(TaskRef, (related[lane], imports, calls))
            compared.append(
                self.task(
                    "compare",
                    lane,
                    [wanted, *inputs],
                    tasks.compare_task,
                    refs(cargo),
                    joined,
                    *branches,
                )
            )
        return self.task(
            "merge",
            0,
            [wanted, self._inputs],
            tasks.merge_task,
            refs(cargo),
            joined,
            refs(compared),
        )


def lanes_of(weights: Mapping[str, int], count: int) -> dict[int, tuple[str, ...]]:
    """Runs of modules of about equal weight. Neighbours ask about the same parts of upstream."""
    total, passed = sum(weights.values()) + 1, 0
    lanes: dict[int, list[str]] = {}
    for module in sorted(weights):
        lanes.setdefault((passed + weights[module] // 2) * count // total, []).append(module)
        passed += weights[module]
    return {lane: tuple(batch) for lane, batch in lanes.items()}


def refs(keys: Iterable[Key]) -> Any:
    return List(*map(TaskRef, keys))

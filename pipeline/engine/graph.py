"""Building a dask graph. Each task's key is a digest of its stage, the analyzer and its inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pipeline.digests import digest
from pipeline.engine.stages import ON_WORLDS, Stage, needs_of
from pipeline.engine.tasks import Job, SnapshotRef, TaskInputs, TaskResult, index_task, stage_task
from pipeline.schedulers import Key
from pipeline.schedulers.payload import Payload
from pipeline.version import code_digest

if TYPE_CHECKING:  # dask loads with the first task, since a small check has none
    from dask.task_spec import DataNode, Task

ANY_LANE = -1
INDEX_TASKS_PER_WORKER = 12  # small enough to even out files of very different sizes
MIN_INDEX_BATCH = 8
Lanes = dict[int, tuple[str, ...]]  # the modules of each


class InputKeys(NamedTuple):
    """The nodes that make a task's `TaskInputs`."""

    manifests: tuple[Key, ...] = ()
    packs: tuple[Key, ...] = ()
    facts: tuple[Key, ...] = ()

    def plus(self, other: "InputKeys") -> "InputKeys":
        pairs = zip(self, other, strict=True)
        return InputKeys(*(tuple(dict.fromkeys(mine + theirs)) for mine, theirs in pairs))


class TaskLabel(NamedTuple):
    """What a task is, for the log and for `knockon graph`."""

    stage: str
    digest: str
    modules: int = 0  # in its batch, if it has one
    snapshot: str = ""  # whose modules an index task reads


class GraphBuilder:
    def __init__(self, session: str, workers: int) -> None:
        self.workers = workers
        self.graph: dict[Key, Task | DataNode] = {}
        self.tasks: dict[Key, TaskLabel] = {}  # each comes after those that it needs
        self._session = session

    def payloads(self, payloads: Iterable[Payload]) -> tuple[Key, ...]:
        return self._data({payload.key: payload for payload in payloads})

    def facts(self, indexed: Iterable[TaskResult]) -> tuple[Key, ...]:
        """Nodes for what index tasks of earlier graphs gave, under those tasks' own keys."""
        return self._data({each.payload.key: TaskResult(each.payload) for each in indexed})

    def task(
        self,
        stage: str,
        content: Sequence[str],
        inputs: InputKeys,
        function: Callable[..., TaskResult],
        *args: Any,
        lane: int = ANY_LANE,
        modules: int = 0,
        snapshot: str = "",
    ) -> Key:
        """Add `function(key, inputs, *args)`. `content` must settle what it gives."""
        from dask.task_spec import Task

        label = TaskLabel(stage, digest(code_digest(), stage, *content), modules, snapshot)
        key = (f"{stage}-{label.digest}", lane)
        given = Task(None, TaskInputs, self._session, *map(_refs, inputs))
        self.graph[key] = Task(key, function, key[0], given, *args)
        self.tasks[key] = label
        return key

    def index(
        self, snapshot: str, ref: SnapshotRef, blobs: dict[str, str], inputs: InputKeys
    ) -> tuple[Key, ...]:
        """Add tasks that index `blobs`, each given with a module that has it.

        `snapshot` is "old", "new" or "downstream", and only the last has its uses indexed.
        """
        listed, with_uses = list(blobs), snapshot == "downstream"
        count = min(INDEX_TASKS_PER_WORKER * self.workers, -(-len(listed) // MIN_INDEX_BATCH))
        return tuple(
            self.task(
                "index",
                [str(with_uses), *batch],
                inputs,
                index_task,
                ref,
                tuple(blobs[blob] for blob in batch),
                with_uses,
                modules=len(batch),
                snapshot=snapshot,
            )
            for batch in (listed[start::count] for start in range(count))
        )

    def check(self, job: Job, lanes: Lanes, inputs: InputKeys) -> Key:
        """Add the stages after index over the modules of `lanes`. Gives the last one's key."""
        (last,) = self.stages(ON_WORLDS, job, lanes, inputs)[ON_WORLDS[-1].name].values()
        return last

    def stages(
        self, stages: Sequence[Stage], job: Job, lanes: Lanes, inputs: InputKeys
    ) -> dict[str, dict[int, Key]]:
        """Add some stages, each after those that it needs. Gives their keys, by stage and lane.

        A stage that works by module has a task in each lane, and any other has one in the first.
        A module keeps its lane, so its worker's memo serves it again.
        """
        content, first = job.digest, min(lanes, default=0)
        keys: dict[str, dict[int, Key]] = {}
        for stage in stages:
            keys[stage.name] = {}
            for lane, batch in (lanes if stage.is_per_module else {first: ()}).items():
                needed = [
                    key
                    for need in needs_of(stage)
                    for own, key in keys[need.name].items()
                    if own == lane or not (stage.is_per_module and need.is_per_module)
                ]
                keys[stage.name][lane] = self.task(
                    stage.name,
                    [content, *batch],
                    inputs,
                    stage_task,
                    job,
                    stage.name,
                    batch,
                    _refs(needed),
                    lane=lane,
                    modules=len(batch),
                )
        return keys

    def _data(self, values: Mapping[str, object]) -> tuple[Key, ...]:
        from dask.task_spec import DataNode

        nodes = {(name, ANY_LANE): DataNode((name, ANY_LANE), v) for name, v in values.items()}
        self.graph.update(nodes)
        return tuple(nodes)


def lanes_of(weights: Mapping[str, int], count: int) -> Lanes:
    """Runs of modules of about equal weight. Neighbours ask about the same parts of upstream."""
    total, passed = sum(weights.values()) + 1, 0
    lanes: dict[int, list[str]] = {}
    for module in sorted(weights):
        lanes.setdefault((passed + weights[module] // 2) * count // total, []).append(module)
        passed += weights[module]
    return {lane: tuple(batch) for lane, batch in lanes.items()}


def _refs(keys: Iterable[Key]) -> Any:
    from dask.task_spec import List, TaskRef

    return List(*map(TaskRef, keys))

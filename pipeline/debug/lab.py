"""Running a stage after verify in this process, from inputs that can be saved."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from pipeline.engine.cutoff import BRANCHES, Sweep, tuned
from pipeline.engine.memo import Memo
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot
from pipeline.errors import KnockonError
from pipeline.session import STAGES, Timing
from stages import world as world_
from stages.compare import Change, compare
from stages.index.parse import decode_lines
from stages.merge import Merged, merge
from stages.model.difference import Compared, Wanted
from stages.model.facts import Interface, Uses
from stages.model.manifest import Manifest, Settings
from stages.model.report import Unreadable
from stages.model.verdict import Outcome, Related, Relations
from stages.relate import join
from stages.world import Read, Reads, Roots, World

Side = Literal["old", "new"]
Outcomes = dict[Side, dict[str, tuple[Outcome, ...]]]


class Scene(Struct, frozen=True):
    """The worlds of a run. An audit has no old."""

    upstream: dict[Side, Manifest]
    downstream: Manifest
    settings: Settings
    wanted: Wanted

    @property
    def modules(self) -> tuple[str, ...]:
        entries = self.downstream.modules
        return tuple(sorted(name for name, entry in entries.items() if entry.kind == "source"))


class Task(Struct, frozen=True):
    """One stage over one module or all, with what the stages before it gave."""

    stage: str
    module: str | None = None
    side: Side | None = None
    relations: dict[Side, Relations] = {}
    outcomes: Outcomes = {}
    compared: dict[str, Compared] = {}
    unreadable: tuple[Unreadable, ...] = ()


class Facts(Struct, frozen=True):
    interface: Interface
    uses: Uses


class Joined(Struct, frozen=True):
    modules: dict[str, Related]
    join: Relations | None  # only of all modules


class Crash(Exception):
    """A fault in knockon itself. Its cause is the exception that the unit raised."""

    def __init__(self, task: Task) -> None:
        self.task = task


class Clock:
    """Each stage's time and units, for `--timings`."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.units: Counter[str] = Counter()

    @contextmanager
    def unit(self, stage: str, count: int = 1) -> Iterator[None]:
        """A blob is indexed when a unit asks for it, and that time is not the unit's."""
        started = time.perf_counter() - sum(self.seconds.values())
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - sum(self.seconds.values()) - started
            self.units[stage] += count

    def timings(self) -> tuple[Timing, ...]:
        return tuple(Timing(stage, self.seconds[stage], self.units[stage], 0) for stage in STAGES)


class Lab:
    """The worlds of a scene, with a record of the blobs and the names that were read."""

    def __init__(self, scene: Scene, read: Callable[[str], bytes], clock: Clock) -> None:
        self.scene = scene
        self.read = read
        self.blobs: dict[str, bytes] = {}
        self.indexed: set[str] = set()  # the other blobs were only searched or quoted
        self.reads: dict[Side, set[Read]] = {side: set() for side in scene.upstream}
        self._clock = clock
        self._lines: dict[str, list[str]] = {}
        self._memo = Memo()
        self.downstream = self._snapshot(scene.downstream)
        self.worlds = {
            side: World(
                Roots(
                    self.downstream, [self._snapshot(manifest)], (), StandardSnapshot(self._memo)
                ),
                scene.settings,
            )
            for side, manifest in scene.upstream.items()
        }
        self.joined: dict[Side, world_.Joined] = {}

    def prepare(self, task: Task) -> Task:
        """Run the stages that `task` stands on, and give it their results."""
        if task.stage in ("index", "relate"):
            return task
        if task.stage == "merge":
            earlier = self.prepare(Task("compare"))
            compared = self.run(earlier)
            unreadable = self._unreadable()
            return replace(
                task, relations=earlier.relations, compared=compared, unreadable=unreadable
            )
        related = self.related(task.side)
        task = replace(task, relations={side: each.join for side, each in related.items()})
        return self.with_outcomes(task, related) if task.stage == "compare" else task

    def related(self, side: Side | None = None) -> dict[Side, Joined]:
        """Relate over all modules, which every later stage needs."""
        self.run(Task("index"))  # whole at once; else a module that is imported is parsed twice
        joined: dict[Side, Joined] = self.run(Task("relate", side=side))
        return joined

    def with_outcomes(self, task: Task, related: dict[Side, Joined]) -> Task:
        """Give a compare task, which has its relations, the outcomes of all three branches."""
        imports = self.run(replace(task, stage="import-check"))
        calls = self.run(replace(task, stage="call-discover"))
        outcomes = {
            side: {
                module: each.modules[module].outcomes + imports[side][module] + calls[side][module]
                for module in self._modules(task)
            }
            for side, each in related.items()
        }
        return replace(task, outcomes=outcomes)

    def run(self, task: Task) -> Any:
        """The stage's output: by side and then by module, as far as the stage has either."""
        for side, relations in task.relations.items():
            self.joined[side] = world_.Joined(self.worlds[side], relations)
        if "new" in task.relations:
            self.delta = Change(self.joined.get("old"), self.joined["new"])
        sides = [task.side] if task.side else list(self.worlds)
        with tuned():
            match task.stage:
                case "index":
                    return self._index(task)
                case "relate":
                    return {side: self._relate(task, side) for side in sides}
                case "compare":
                    return self._compare(task)
                case "merge":
                    return self._merge(task)
            return {side: self._branch(task, side) for side in sides}

    def lines(self, module: str) -> list[str]:
        """The text of a downstream module."""
        if module not in self._lines:
            self._lines[module] = decode_lines(self.downstream.source(module))
        return self._lines[module]

    def _index(self, task: Task) -> dict[str, dict[str, Facts]]:
        snapshots = {
            side: world.roots.snapshots("upstream")[0] for side, world in self.worlds.items()
        }
        own = task.module in self.scene.downstream.modules if task.module else not task.side
        found: dict[str, dict[str, Facts]] = {}
        for side, snapshot in ({"downstream": self.downstream} if own else snapshots).items():
            entries = snapshot.manifest.modules
            for module in [task.module] if task.module else sorted(entries):
                if (own or task.side in (None, side)) and module in entries:
                    with self._unit(task, module):
                        uses = snapshot.uses(module) if own or task.module else Uses()
                        found.setdefault(side, {})[module] = Facts(snapshot.interface(module), uses)
        return found

    def _relate(self, task: Task, side: Side) -> Joined:
        related = self._branch(task, side)
        if task.module:
            return Joined(related, None)
        with self._unit(task, None):
            return Joined(related, join(related))

    def _branch(self, task: Task, side: Side) -> dict[str, Any]:
        return self._each(task, side, BRANCHES[task.stage])

    def _compare(self, task: Task) -> dict[str, Compared]:
        old, new = task.outcomes.get("old", task.outcomes["new"]), task.outcomes["new"]
        return self._each(
            task, "new", lambda _, m: compare(self.delta, m, old[m], new[m], self.scene.wanted)
        )

    def _merge(self, task: Task) -> Merged:
        with self._unit(task, None):
            return merge(self.worlds.get("old"), self.worlds["new"], task.compared, task.unreadable)

    def _each(self, task: Task, side: Side, unit: Callable[[Any, str], Any]) -> dict[str, Any]:
        world, results = self.worlds[side], {}
        within = world if task.stage == "relate" else self.joined[side]
        for module in self._modules(task):
            with self._unit(task, module):
                try:
                    results[module], _ = world.recorded(partial(unit, within, module))
                finally:  # what a unit read before it crashed is the best clue to why
                    self.reads[side].update(*world.sources)
        return results

    def _modules(self, task: Task) -> Sequence[str]:
        return [task.module] if task.module else self.scene.modules

    def _unreadable(self) -> tuple[Unreadable, ...]:
        reads: dict[Side, Reads] = {side: frozenset(each) for side, each in self.reads.items()}
        return tuple(
            file
            for side, world in self.worlds.items()
            for file in Sweep(world).unreadable(side, [reads[side]])
        )

    @contextmanager
    def _unit(self, task: Task, module: str | None) -> Iterator[None]:
        try:
            with self._clock.unit(task.stage, task.stage != "index"):
                yield
        except (KnockonError, MemoryError):
            raise
        except Exception as error:
            own = {
                side: {module: outcomes[module]} if module else outcomes
                for side, outcomes in task.outcomes.items()
            }
            raise Crash(replace(task, module=module, outcomes=own)) from error

    def _snapshot(self, manifest: Manifest) -> StoredSnapshot:
        return _Watched(manifest, self._memo, self._kept, self._indexing)

    def _indexing(self, blob: str) -> AbstractContextManager[None]:
        if blob in self.indexed:
            return nullcontext()
        self.indexed.add(blob)
        return self._clock.unit("index")

    def _kept(self, blob: str) -> bytes:
        self.blobs[blob] = self.read(blob)
        return self.blobs[blob]


class _Watched(StoredSnapshot):
    def __init__(
        self,
        manifest: Manifest,
        memo: Memo,
        read: Callable[[str], bytes],
        indexing: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        super().__init__(manifest, memo, read)
        self._indexing = indexing

    def interface(self, module: str) -> Interface:
        with self._indexing(self.manifest.modules[module].blob):
            return super().interface(module)

    def uses(self, module: str, focus: str = "") -> Uses:
        with self._indexing(self.manifest.modules[module].blob):
            return super().uses(module, focus)

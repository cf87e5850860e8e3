"""From a segment's diffs to the findings of each commit against its parent, in one task.

The stages are those of `check`, on the same runner. They share a task since a task for each would
cost more than its work: most commits change nothing that downstream reads.
"""

from collections.abc import Sequence

from msgspec import msgpack
from msgspec.structs import replace

from pipeline.engine.cutoff import WorldState
from pipeline.engine.inline import Runner
from pipeline.engine.results import Results
from pipeline.engine.stages import ON_WORLDS
from pipeline.engine.tasks import Job, TaskInputs, TaskResult, Workspace, workspace
from pipeline.errors import StageError
from pipeline.schedulers.payload import Payload
from pipeline.sources.log import CommitDiff
from stages.compare import exposure
from stages.merge import Merged
from stages.model.manifest import Manifest
from stages.world import Roots, World

_READ_AHEAD = 40  # commits
_IN_ONE_WORLD = [stage for stage in ON_WORLDS if stage.is_per_world]
_ACROSS_WORLDS = [stage for stage in ON_WORLDS if not stage.is_per_world]


def segment_task(key: str, inputs: TaskInputs, job: Job, diffs: bytes) -> TaskResult:
    """A `Merged` for each diff. The job's one upstream snapshot is the first commit's parent."""
    with workspace(inputs) as at, at.memo.keeping_trees():
        fold, results = _Fold(at, job), []
        commits = msgpack.decode(diffs, type=list[CommitDiff])
        for number, diff in enumerate(commits):
            if not number % _READ_AHEAD:
                fold.read_ahead(commits[number : number + _READ_AHEAD])
            try:
                results.append(fold.advance(diff))
            except StageError as fault:
                raise StageError(fault.stage, fault.module, fault.error, diff.commit.sha) from fault
        return TaskResult(Payload(key, msgpack.encode(results)), at.clock.timings())


def applied(manifest: Manifest, diffs: Sequence[CommitDiff]) -> Manifest:
    """The manifest after the diffs."""
    edits = {name: entry for diff in diffs for name, entry in diff.changed.items()}
    modules = manifest.modules
    if edits:
        modules = {name: entry for name, entry in (modules | edits).items() if entry}
    if not diffs:
        return manifest
    last = diffs[-1]
    return replace(manifest, modules=modules, version=last.version, requirements=last.requirements)


class _Fold:
    """The world of the last commit so far."""

    def __init__(self, at: Workspace, job: Job) -> None:
        self._at = at
        self._job = job
        runner = at.runner(job)
        self._state = runner.states["new"]
        self._modules = self._state.world.roots.downstream.manifest.checked_modules
        self._watched: dict[str, exposure.Watched] = {}
        self._watch(runner.run_each(_IN_ONE_WORLD, self._modules, Results()), self._modules)

    def read_ahead(self, diffs: Sequence[CommitDiff]) -> None:
        """Git gives many blobs at once faster than it gives them one by one."""
        entries = (entry for diff in diffs for entry in diff.changed.values() if entry)
        upstream = self._at.snapshot(self._job.upstream["new"][0])
        upstream.read_each(entry.blob for entry in entries)

    def advance(self, diff: CommitDiff) -> Merged:
        """Move on to a commit, and give its findings."""
        old, roots = self._state, self._state.world.roots
        manifest = roots.snapshots("upstream")[0].manifest
        is_alike = (diff.version, diff.requirements) == (manifest.version, manifest.requirements)
        if is_alike and not diff.changed:
            return Merged()
        upstream = self._at.snapshot(self._job.upstream["new"][0], applied(manifest, [diff]))
        roots = Roots(roots.downstream, [upstream], roots.snapshots("context"), roots.standard)
        new = self._state = WorldState(World(roots, self._job.settings))
        self._at.memo.supersede(old, new)  # the worker's next segment may start from it
        runner = self._runner(old, new, sorted(diff.changed))
        results = runner.run_each(_IN_ONE_WORLD, self._modules, Results())
        self._watch(results, sorted(new.computed))
        with new.world.detour():
            with self._at.clock.timed("compare"):
                modules = self._may_differ(runner, results)
            merged = _merged(runner, modules, results)
        passed = (manifest.modules.get(module) for module in diff.changed)
        self._at.memo.retire({entry.blob for entry in passed if entry})
        return merged

    def _runner(self, old: WorldState, new: WorldState, edited: list[str]) -> Runner:
        job, at = self._job, self._at
        return Runner(
            {"old": old, "new": new},
            replace(job.wanted, counts=False),
            at.memo,
            at.clock,
            exhaustive=job.exhaustive,
            edited=edited,
        )

    def _may_differ(self, runner: Runner, results: Results) -> Sequence[str]:
        """The modules in which compare can find anything."""
        if self._job.wanted.notes or self._job.wanted.preexisting:
            return self._modules
        before, after = (each.reach.items() for each in results.relations.values())
        change = runner.change(results)
        signs, scanned = change.once(exposure.signs), exposure.scanned(change)
        near = (module for module, own in self._watched.items() if not own.signs.isdisjoint(signs))
        watched = (module for module in near if self._watched[module].is_edited(change))
        reached = (module for module, _ in before ^ after)
        outcomes = results.outcomes
        differing = (m for m in self._state.computed if outcomes("old", m) != outcomes("new", m))
        return sorted({*differing, *reached, *watched, *scanned & self._watched.keys()})

    def _watch(self, results: Results, modules: Sequence[str]) -> None:
        world = self._state.world
        for module in modules:
            self._watched[module] = exposure.Watched(world, results.outcomes("new", module))


def _merged(runner: Runner, modules: Sequence[str], given: Results) -> Merged:
    merged = runner.run_each(_ACROSS_WORLDS, modules, given).merged
    assert merged is not None
    return merged

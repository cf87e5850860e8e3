"""The functions that dask runs, and what they are given. Each takes a batch through one stage."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace

from pipeline.digests import digest
from pipeline.engine.cutoff import WorldState, blamed_on
from pipeline.engine.inline import Runner, tuned
from pipeline.engine.memo import EncodedFacts, memo_of
from pipeline.engine.results import Results, Side, united
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot, pack_reader
from pipeline.engine.stages import ON_WORLDS, STAGES, Stage
from pipeline.engine.timing import Clock, Timing
from pipeline.schedulers.payload import Payload
from pipeline.sources.blobs import DiskBlobs, GitBlobs
from stages.model.difference import Wanted
from stages.model.expr import Import
from stages.model.facts import Uses
from stages.model.manifest import Earlier, Manifest, Settings
from stages.world import Roots, World


class SnapshotRef(NamedTuple):
    """How a worker finds a snapshot."""

    manifest: str  # the key of its payload
    store: GitBlobs | DiskBlobs | None  # else its bytes are in the packs


class Job(NamedTuple):
    """A `Question` as the workers get it."""

    upstream: dict[Side, tuple[SnapshotRef, ...]]
    downstream: SnapshotRef
    context: tuple[SnapshotRef, ...]
    settings: Settings
    wanted: Wanted
    exhaustive: bool
    earlier: Earlier | None = None
    concerned: tuple[str, ...] | None = None

    @property
    def digest(self) -> str:
        """Of its content, which is all but the stores."""
        roles = *self.upstream.values(), [self.downstream], self.context
        manifests = [[each.manifest for each in role] for role in roles]
        return digest(msgpack.encode((manifests, *self[3:])))


class BlobSummary(NamedTuple):
    """What planning needs to know of a downstream blob."""

    imports: tuple[str, ...]  # absolute, with the imported name
    sites: int


class TaskResult(Struct, frozen=True):
    payload: Payload
    timings: tuple[Timing, ...] = ()
    summaries: dict[str, BlobSummary | None] = {}  # of an index task, by blob


class TaskInputs(NamedTuple):
    """What every task is given: whose memo to use, and the snapshots with their facts."""

    session: str
    manifests: Sequence[Payload]
    packs: Sequence[Payload]
    facts: Sequence[TaskResult]


class Workspace:
    """A task's way to its worker's memo, and to the snapshots and worlds that its inputs make."""

    def __init__(self, inputs: TaskInputs) -> None:
        self.memo = memo_of(inputs.session)
        self.clock = Clock()
        self._manifests = {payload.key: payload for payload in inputs.manifests}
        self._read_packs = pack_reader(self.memo, inputs.packs)
        for each in inputs.facts:
            self.memo.add_facts(each.payload)

    def snapshot(self, ref: SnapshotRef, manifest: Manifest | None = None) -> StoredSnapshot:
        """With `manifest`, another snapshot whose bytes are in the same place."""
        manifest = manifest or self.memo.decoded(self._manifests[ref.manifest], Manifest)
        read = ref.store.read if ref.store else self._read_packs
        read_all = ref.store.read_all if isinstance(ref.store, GitBlobs) else None
        return StoredSnapshot(manifest, self.memo, read, read_all)

    def runner(self, job: Job) -> Runner:
        """For the job's worlds, with whatever this worker has finished in them before."""
        downstream, context = self.snapshot(job.downstream), [*map(self.snapshot, job.context)]
        fixed = job.settings, job.exhaustive, [ref.manifest for ref in job.context]
        states: dict[Side, WorldState] = {}
        families = []
        for side, refs in job.upstream.items():
            upstream = [*map(self.snapshot, refs)]
            roots = Roots(downstream, upstream, context, StandardSnapshot(self.memo))
            # A world does not record a module's role, so a donor must have the same packages.
            names = [(each.manifest.name, each.manifest.packages) for each in upstream]
            families.append(digest(msgpack.encode((fixed, names, downstream.manifest.name))))
            earlier = job.earlier if side == "old" else None
            manifests = (ref.manifest for ref in (*refs, job.downstream))
            key = digest(*manifests, digest(msgpack.encode(earlier)))
            states[side] = self.memo.state(families[-1], key, World(roots, job.settings, earlier))
        donor = self.memo.donor(families[0], next(iter(states.values())))
        return Runner(
            states, job.wanted, self.memo, self.clock, exhaustive=job.exhaustive, donor=donor
        )


@contextmanager
def workspace(inputs: TaskInputs) -> Iterator[Workspace]:
    with memo_of(inputs.session).lock, tuned():
        yield Workspace(inputs)


def index_task(
    key: str, inputs: TaskInputs, ref: SnapshotRef, modules: Sequence[str], with_uses: bool
) -> TaskResult:
    """The `EncodedFacts` of some modules, and `with_uses` a summary of each."""
    encoded: EncodedFacts = {}
    summaries: dict[str, BlobSummary | None] = {}
    with workspace(inputs) as at, at.clock.timed("index"), at.memo.counting(at.clock):
        snapshot = at.snapshot(ref)
        for module in modules:
            blob = snapshot.manifest.modules[module].blob
            with blamed_on("index", module):
                uses = snapshot.uses(module) if with_uses else None
                interface = msgpack.encode(snapshot.interface(module))
                encoded[blob] = (interface, msgpack.encode(uses) if uses else b"")
            summaries[blob] = _summary(uses) if uses else None
        payload = Payload(key, msgpack.encode(encoded))
    return TaskResult(payload, at.clock.timings(), summaries)


def stage_task(
    key: str,
    inputs: TaskInputs,
    job: Job,
    name: str,
    modules: Sequence[str],
    needed: Sequence[TaskResult],
) -> TaskResult:
    """The `Results` of a stage after index, from those of the tasks that it needs."""
    stage = STAGES[name]
    with workspace(inputs) as at:
        with at.clock.timed(stage.public_name):
            given = united(*(at.memo.decoded(each.payload, Results) for each in needed))
            if stage is ON_WORLDS[0]:
                _index_whole(at, job, modules)
            if job.concerned is not None and _has_same_relations(given):
                modules = [each for each in modules if each in job.concerned]
            results = at.runner(job).run(stage, modules, _with_repeats(given))
            payload = at.memo.encoded(key, _without_repeats(stage, results))
        return TaskResult(payload, at.clock.timings())


def _has_same_relations(given: Results) -> bool:
    """Else the change may concern any module, through a patch or a guard in another."""
    return bool(given.relations) and given.relations["old"] == given.relations["new"]


def _index_whole(at: Workspace, job: Job, modules: Sequence[str]) -> None:
    """Else a module that no index task took, and that another imports, is parsed twice."""
    downstream = at.snapshot(job.downstream)
    with at.memo.counting(at.clock):
        for module in modules:
            with blamed_on("index", module):
                downstream.uses(module)


def _summary(uses: Uses) -> BlobSummary:
    found = [node for node in uses.nodes if type(node) is Import and not node.level]
    imports = tuple(f"{each.module}.{each.name}" if each.name else each.module for each in found)
    return BlobSummary(imports, len(uses.sites))


def _without_repeats(stage: Stage, results: Results) -> Results:
    """For the wire: new keeps only the modules whose result is not old's, which are few."""
    output = results.of(stage)
    if stage.unit != "module in a world" or "old" not in output:
        return results
    old, new = output["old"], output["new"]
    differing = {module: each for module, each in new.items() if each != old[module]}
    return replace(results, **{stage.gives: {"old": old, "new": differing}})


def _with_repeats(results: Results) -> Results:
    for stage in STAGES.values():
        if stage.unit == "module in a world" and "old" in (output := results.of(stage)):
            whole = {"old": output["old"], "new": output["old"] | output["new"]}
            results = replace(results, **{stage.gives: whole})
    return results

"""The functions that dask runs. Each takes a batch of units through one stage."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct, msgpack

from pipeline.digests import digest
from pipeline.engine.cutoff import Sweep, blamed_on, tuned
from pipeline.engine.memo import Encoded, memo_of
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot, pack_reader
from pipeline.schedulers.payload import Payload
from pipeline.sources.blobs import GitBlobs
from stages.compare import Change, compare
from stages.merge import merge
from stages.model.difference import Compared, Wanted
from stages.model.expr import Import
from stages.model.manifest import Manifest, Settings
from stages.model.report import Unreadable
from stages.model.verdict import Outcome, Related, Relations
from stages.relate import join
from stages.world import Roots, World

Outcomes = tuple[Outcome, ...]


class Located(NamedTuple):
    manifest: str  # the key of its payload
    git: GitBlobs | None  # else its bytes are in the packs


class Job(NamedTuple):
    """What all tasks of a run share. Only `session` and `git` are not content."""

    session: str
    upstream: tuple[Located, ...]  # old and new, or new alone
    downstream: Located
    settings: Settings
    wanted: Wanted
    exhaustive: bool


class Work(NamedTuple):
    """What a task did for one stage. It never reaches a report."""

    stage: str
    seconds: float
    computed: tuple[str, ...] = ()
    hits: int = 0


class Summary(NamedTuple):
    """What the Session needs to know of a downstream blob."""

    imports: tuple[str, ...]  # absolute, with the imported name
    has_comments: bool
    sites: int


class Done(NamedTuple):
    payload: Payload
    work: tuple[Work, ...]
    summaries: dict[str, Summary | None] | None = None  # of an index task, for each blob


class RelatedBatch(Struct, frozen=True):
    worlds: list[dict[str, Related]]  # a later world holds only what differs
    unreadable: list[Unreadable]


class CheckedBatch(Struct, frozen=True):
    worlds: list[dict[str, Outcomes]]
    unreadable: list[Unreadable]


class ComparedBatch(Struct, frozen=True):
    modules: dict[str, Compared]
    unreadable: list[Unreadable]


Cargo = Sequence[Payload | Done]  # manifests, source packs and facts


class Bench:
    """A worker's view of a job."""

    def __init__(self, job: Job, cargo: Cargo) -> None:
        self.job = job
        self.memo = memo_of(job.session)
        self.started = time.perf_counter()
        payloads = [each.payload if isinstance(each, Done) else each for each in cargo]
        self._payloads = {payload.key: payload for payload in payloads}
        self._packs = pack_reader(self.memo, [p for p in payloads if p.key.startswith("pack-")])
        for payload in payloads:
            if payload.key.startswith("index-"):
                self.memo.absorb(payload)

    def snapshot(self, located: Located, manifest: Manifest | None = None) -> StoredSnapshot:
        manifest = manifest or self.memo.opened(self._payloads[located.manifest], Manifest)
        return StoredSnapshot(manifest, self.memo, located.git.read if located.git else self._packs)

    def sweeps(self) -> Iterator[tuple[Sweep, Sweep | None]]:
        """Each world of the job, with the world that it may take answers from."""
        job, earlier = self.job, None
        for located in job.upstream:
            upstream, downstream = self.snapshot(located), self.snapshot(job.downstream)
            names = upstream.manifest.name, *upstream.manifest.packages, downstream.manifest.name
            family = digest(msgpack.encode((job.settings, job.exhaustive, names)))
            key = digest(family, located.manifest, job.downstream.manifest)
            related = [s for s in self.memo.worlds.newest_first() if s.family == family]
            roots = Roots(downstream, [upstream], (), StandardSnapshot(self.memo))
            sweep = self.memo.worlds.get(key) or self.memo.worlds.put(
                key, Sweep(World(roots, job.settings), family)
            )
            sweep.world.roots = roots
            if earlier is None:
                earlier = max(
                    (s for s in related if s is not sweep),
                    key=lambda s: len(s.units["call-discover"]) > 0,
                    default=None,
                )
            yield sweep, None if job.exhaustive or earlier is sweep else earlier
            earlier = sweep

    def worlds(self, relations: Done) -> list[Sweep]:
        sweeps = [sweep for sweep, _ in self.sweeps()]
        for sweep, joined in zip(
            sweeps, self.memo.opened(relations.payload, list[Relations]), strict=True
        ):
            sweep.relations = joined
        return sweeps

    def done(self, key: str, value: object, computed: Iterable[str] = (), hits: int = 0) -> Done:
        payload = self.memo.sealed(key, value)
        stage = key.rpartition("-")[0].removesuffix("-join")
        return Done(
            payload, (Work(stage, time.perf_counter() - self.started, tuple(computed), hits),)
        )


@contextmanager
def bench(job: Job, cargo: Cargo) -> Iterator[Bench]:
    with memo_of(job.session).lock, tuned():
        yield Bench(job, cargo)


def index_task(
    key: str, job: Job, cargo: Cargo, located: Located, modules: Sequence[str], with_uses: bool
) -> Done:
    with bench(job, cargo) as at:
        snapshot, encoded, summaries = at.snapshot(located), Encoded(), dict[str, Summary | None]()
        for module in modules:
            blob = snapshot.manifest.modules[module].blob
            with blamed_on("index", module):
                uses = snapshot.uses(module) if with_uses else None
                interface = msgpack.encode(snapshot.interface(module))
                encoded[blob] = (interface, msgpack.encode(uses) if uses else b"")
            summaries[blob] = None
            if uses:
                found = [n for n in uses.nodes if type(n) is Import and not n.level]
                imports = tuple(f"{n.module}.{n.name}" if n.name else n.module for n in found)
                summaries[blob] = Summary(
                    imports, b"knockon:" in snapshot.source(module), len(uses.sites)
                )
        work = Work("index", time.perf_counter() - at.started, tuple(modules))
        return Done(Payload(key, msgpack.encode(encoded)), (work,), summaries)


def relate_task(key: str, job: Job, cargo: Cargo, modules: Sequence[str]) -> Done:
    with bench(job, cargo) as at:
        return _branch(at, key, "relate", modules, RelatedBatch)


def join_task(key: str, job: Job, related: Sequence[Done]) -> Done:
    with bench(job, ()) as at:
        batches = [at.memo.opened(each.payload, RelatedBatch) for each in related]
        with blamed_on("relate", ""):
            return at.done(key, [join(world) for world in _by_world(batches)])


def import_check_task(
    key: str, job: Job, cargo: Cargo, modules: Sequence[str], relations: Done
) -> Done:
    with bench(job, cargo) as at:
        at.worlds(relations)
        return _branch(at, key, "import-check", modules, CheckedBatch)


def call_discover_task(
    key: str, job: Job, cargo: Cargo, modules: Sequence[str], relations: Done
) -> Done:
    with bench(job, cargo) as at:
        at.worlds(relations)
        return _branch(at, key, "call-discover", modules, CheckedBatch)


def compare_task(
    key: str, job: Job, cargo: Cargo, relations: Done, related: Done, imports: Done, calls: Done
) -> Done:
    with bench(job, cargo) as at, at.memo.keeping_trees():
        *older, newer = at.worlds(relations)
        batches = [
            at.memo.opened(related.payload, RelatedBatch),
            *(at.memo.opened(each.payload, CheckedBatch) for each in (imports, calls)),
        ]
        by_stage = [_by_world([batch]) for batch in batches]
        delta = Change(older[0].joined() if older else None, newer.joined())
        compared, reads = {}, []
        for module in by_stage[0][0]:
            outcomes = [
                r[module].outcomes + i[module] + c[module]
                for r, i, c in zip(*by_stage, strict=True)
            ]
            with blamed_on("compare", module):
                unit = partial(compare, delta, module, outcomes[0], outcomes[-1], job.wanted)
                compared[module], read = newer.world.recorded(unit)
            reads.append(read)
        unreadable = [each for batch in batches for each in batch.unreadable]
        return at.done(
            key, ComparedBatch(compared, unreadable + newer.unreadable("new", reads)), compared
        )


def merge_task(key: str, job: Job, cargo: Cargo, relations: Done, compared: Sequence[Done]) -> Done:
    with bench(job, cargo) as at:
        *older, newer = at.worlds(relations)
        batches = [at.memo.opened(each.payload, ComparedBatch) for each in compared]
        modules = {module: found for batch in batches for module, found in batch.modules.items()}
        unreadable = [each for batch in batches for each in batch.unreadable]
        with blamed_on("merge", ""):
            merged = merge(older[0].world if older else None, newer.world, modules, unreadable)
        return at.done(key, merged, ["all"])


def _branch(
    at: Bench, key: str, stage: str, modules: Sequence[str], batch: Callable[..., object]
) -> Done:
    worlds: list[dict[str, Any]] = []
    computed: list[str] = []
    unreadable: list[Unreadable] = []
    sides = ("old", "new")[-len(at.job.upstream) :]
    for side, (sweep, earlier) in zip(sides, at.sweeps(), strict=True):
        needed = earlier and not sweep.units[stage].keys() >= set(modules)
        changed = sweep.inherit(earlier) if earlier and needed else set()
        computed += [f"{side} {module}" for module in sweep.run(stage, modules, earlier, changed)]
        units = {module: sweep.units[stage][module] for module in modules}
        first = worlds[0] if worlds else {}
        worlds.append(
            {m: u.result for m, u in units.items() if m not in first or first[m] != u.result}
        )
        unreadable += sweep.unreadable(side, (unit.reads for unit in units.values()))
    return at.done(
        key, batch(worlds, unreadable), computed, len(sides) * len(modules) - len(computed)
    )


def _by_world(batches: Sequence[RelatedBatch | CheckedBatch]) -> list[dict[str, Any]]:
    """Each world's results for all modules of the batches."""
    worlds: list[dict[str, Any]] = []
    for changes in zip(*(batch.worlds for batch in batches), strict=True):
        worlds.append(dict(worlds[-1]) if worlds else {})
        for each in changes:
            worlds[-1].update(each)
    return worlds

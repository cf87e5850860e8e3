"""One stretch of a history, folded commit by commit in one task.

The stages are those of `check`. They are fused here since a task for each would cost more than its
work: most commits change nothing that downstream reads.
"""

import gc
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain

from msgspec import Struct, msgpack
from msgspec.structs import replace

from pipeline.engine.cutoff import BRANCHES, Sweep, blamed_on
from pipeline.engine.tasks import Bench, Cargo, Done, Job, Outcomes, Work, bench
from pipeline.errors import StageError
from pipeline.schedulers.payload import Payload
from stages.compare import Change as Delta
from stages.compare import compare, is_exposed
from stages.merge import Merged, merge
from stages.model.difference import Compared
from stages.model.manifest import Entry, Manifest
from stages.model.verdict import Relations
from stages.relate import join
from stages.world import Read, Roots, World

COLLECT_EVERY = 200


class Change(Struct, frozen=True, array_like=True):
    modules: dict[str, Entry | None]
    version: str | None
    commit: str  # only to say where an internal error arose


def applied(manifest: Manifest, *changes: Change) -> Manifest:
    edits = {name: entry for change in changes for name, entry in change.modules.items()}
    modules = manifest.modules
    if edits:
        modules = {name: entry for name, entry in (modules | edits).items() if entry}
    return replace(manifest, modules=modules, version=changes[-1].version)


def changing(manifest: Manifest, changes: Sequence[Change]) -> list[int]:
    """The numbers of the changes that make another world."""
    versions = [manifest.version, *(change.version for change in changes)]
    return [n for n, each in enumerate(changes) if each.modules or each.version != versions[n]]


def segment_task(key: str, job: Job, cargo: Cargo, encoded: bytes, count_sites: bool) -> Done:
    """One `Merged` for each change, and with `count_sites` a last one that has the counts."""
    with bench(job, cargo) as at, at.memo.keeping_trees():
        fold = _Fold(at)
        results = []
        for number, change in enumerate(msgpack.decode(encoded, type=list[Change]), 1):
            try:
                results.append(fold.step(change))
            except StageError as fault:
                raise StageError(fault.stage, fault.module, fault.error, change.commit) from fault
            if not number % COLLECT_EVERY:
                gc.collect(0)
        if count_sites:
            results.append(fold.counts())
        return Done(Payload(key, msgpack.encode(results)), fold.work())


class _Fold:
    def __init__(self, at: Bench) -> None:
        self._at = at
        self._seconds: dict[str, float] = defaultdict(float)
        self._computed: dict[str, list[str]] = {}
        self._hits: Counter[str] = Counter()
        self._sweep, earlier = next(at.sweeps())
        entries = self._sweep.world.roots.modules("downstream")
        self._modules = sorted(name for name, entry in entries.items() if entry.kind == "source")
        self._previous: Sweep | None = None
        self._exposed: dict[str, Outcomes] = {}
        self._finish(self._sweep, earlier)
        self._note_exposed(self._modules)

    def step(self, change: Change) -> Merged:
        old, job = self._sweep, self._at.job
        roots = old.world.roots
        manifest = roots.snapshots("upstream")[0].manifest
        if not change.modules and change.version == manifest.version:
            return Merged()
        upstream = self._at.snapshot(job.upstream[0], applied(manifest, change))
        new = self._sweep = Sweep(
            World(Roots(roots.downstream, [upstream], (), roots.standard), job.settings), old.family
        )
        rerun = self._finish(new, None if job.exhaustive else old)
        self._note_exposed(sorted(rerun))
        with new.world.detour():
            return self._differences(old, new, change, rerun)

    def _differences(self, old: Sweep, new: Sweep, change: Change, rerun: set[str]) -> Merged:
        delta, wanted = (
            Delta(old.joined(), new.joined(), sorted(change.modules)),
            self._at.job.wanted,
        )
        with self._timed("compare"):
            reach = old.relations.reach.items() ^ new.relations.reach.items()
            rerun.update(module for module, _ in reach)
            rerun.update(m for m, outcomes in self._exposed.items() if is_exposed(delta, outcomes))
            modules = self._modules if wanted.notes or wanted.preexisting else sorted(rerun)
            compared, reads = self._compare(delta, old, new, modules)
        with self._timed("merge"), blamed_on("merge", ""):
            unreadable = old.unreadable("old", old.reads())
            unreadable += new.unreadable("new", chain(reads, new.reads()))
            return replace(merge(old.world, new.world, compared, unreadable), sites=0, unknown={})

    def counts(self) -> Merged:
        sweep = self._sweep
        compared, _ = self._compare(
            Delta(sweep.joined(), sweep.joined()), sweep, sweep, self._modules
        )
        return replace(merge(sweep.world, sweep.world, compared, ()), findings=())

    def work(self) -> tuple[Work, ...]:
        return tuple(
            Work(stage, seconds, tuple(self._computed.get(stage, ())), self._hits[stage])
            for stage, seconds in self._seconds.items()
        )

    def _finish(self, sweep: Sweep, earlier: Sweep | None) -> set[str]:
        """Run the three branches. Gives the modules for which any had to be computed."""
        with self._timed("index"):
            indexed = self._at.memo.indexed
            changed: set[Read] = sweep.inherit(earlier) if earlier else set()
            self._computed.setdefault("index", []).extend([""] * (self._at.memo.indexed - indexed))
        rerun: set[str] = set()
        for stage in BRANCHES:
            with self._timed(stage):
                computed = sweep.run(stage, self._modules, earlier, changed)
                if stage == "relate":
                    sweep.relations = self._joined(sweep, computed)
            self._computed.setdefault(stage, []).extend(computed)
            self._hits[stage] += len(self._modules) - len(computed)
            rerun.update(computed)
        self._previous = sweep
        return rerun

    def _joined(self, sweep: Sweep, computed: list[str]) -> Relations:
        units, previous = sweep.units["relate"], self._previous
        if previous and all(
            units[m].result == previous.units["relate"][m].result for m in computed
        ):
            return previous.relations
        return join({module: units[module].result for module in self._modules})

    def _note_exposed(self, modules: Sequence[str]) -> None:
        for module in modules:
            outcomes = self._sweep.units["relate"][module].result.outcomes
            self._exposed[module] = tuple(o for o in outcomes if o.contract)

    def _compare(
        self, delta: Delta, old: Sweep, new: Sweep, modules: Sequence[str]
    ) -> tuple[dict[str, Compared], list[frozenset[Read]]]:
        compared, reads = {}, []
        for module in modules:
            with blamed_on("compare", module):
                outcomes = _outcomes(old, module), _outcomes(new, module)
                unit = partial(compare, delta, module, *outcomes, self._at.job.wanted)
                compared[module], read = new.world.recorded(unit)
            reads.append(read)
        self._computed.setdefault("compare", []).extend(modules)
        return compared, reads

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - started


def _outcomes(sweep: Sweep, module: str) -> Outcomes:
    related, imports, calls = (sweep.units[stage][module].result for stage in BRANCHES)
    return (*related.outcomes, *imports, *calls)

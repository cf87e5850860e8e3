"""A question on the engine's runner, in this process, with a record of the source that it read."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from pipeline.engine.cutoff import WorldState, blamed_on
from pipeline.engine.inline import Runner, tuned
from pipeline.engine.memo import Memo, Reader
from pipeline.engine.question import Question
from pipeline.engine.results import Results, Side, inputs_of, united
from pipeline.engine.shipping import blobs_of
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot
from pipeline.engine.stages import ON_WORLDS, STAGES
from pipeline.engine.timing import Clock
from pipeline.locks.read import is_lock
from pipeline.request import Request
from pipeline.sources.load import Command, Inputs, SourceCache, load
from pipeline.updates.load import Update, load_update
from pipeline.updates.sides import is_about_own_lock
from stages.index.parse import decode_lines
from stages.model.difference import Wanted
from stages.model.facts import Interface, Uses
from stages.model.manifest import Earlier, Manifest, Settings
from stages.world import Read, Roots, World


class Setup(Struct, frozen=True):
    """A `Question` as data: it has manifests, and no way to their bytes."""

    upstream: dict[Side, tuple[Manifest, ...]]
    downstream: Manifest
    context: tuple[Manifest, ...]
    settings: Settings
    wanted: Wanted
    exhaustive: bool
    earlier: Earlier | None = None

    @property
    def manifests(self) -> tuple[Manifest, ...]:
        return *chain(*self.upstream.values()), self.downstream, *self.context


class Task(Results, frozen=True):
    """One stage over one module or all, with the results that it needs of the stages before."""

    stage: str
    module: str | None = None
    side: Side | None = None  # the only one to show


class Facts(Struct, frozen=True):
    interface: Interface
    uses: Uses


class Inspection:
    """The worlds of a setup. With `side`, only up to that one: new takes answers from old."""

    def __init__(self, setup: Setup, read: Reader, clock: Clock, side: Side | None = None) -> None:
        self.setup = setup
        self.read = read
        self.blobs: dict[str, bytes] = {}  # all that were read
        self.parsed: set[str] = set()  # the others were only searched or quoted
        self._clock = clock
        self._lines: dict[str, list[str]] = {}
        self._memo = Memo(self.parsed.add)
        self._modules = setup.downstream.checked_modules
        self.downstream = self._snapshot(setup.downstream)
        context, standard = [*map(self._snapshot, setup.context)], StandardSnapshot(self._memo)
        self.worlds = {
            own: World(
                Roots(self.downstream, map(self._snapshot, manifests), context, standard),
                setup.settings,
                setup.earlier if own == "old" else None,
            )
            for own, manifests in setup.upstream.items()
            if side != "old" or own == "old"
        }
        states = {own: WorldState(world) for own, world in self.worlds.items()}
        self._runner = Runner(states, setup.wanted, self._memo, clock, exhaustive=setup.exhaustive)

    def prepared(self, name: str, module: str | None = None, side: Side | None = None) -> Task:
        """Run the stages that one stands on, and give its task."""
        stage = STAGES[name]
        if stage not in ON_WORLDS:
            return Task(name, module, side)
        modules = self._covered(module)
        with tuned():
            # Whole and first, as in `check`. Else a module that is imported is parsed twice.
            for each in modules if stage is ON_WORLDS[0] else self._modules:
                self._facts(self.downstream, each, with_uses=True)
            results = self._runner.run_needs(stage, modules, self._modules)
        return Task(name, module, side, **inputs_of(stage, module, results))

    def results(self, task: Task) -> Results:
        """What a stage after index gives. Relate over all modules includes its join."""
        parts = [each for each in ON_WORLDS if each.public_name == task.stage]
        with tuned():
            stages = parts[:1] if task.module else parts
            return self._runner.run_each(stages, self._covered(task.module), united(task))

    def output(self, task: Task) -> Any:
        """The stage's own field of its `results`."""
        return self.results(task).of(STAGES[task.stage])

    def facts(self, module: str | None, side: Side | None) -> dict[str, dict[str, Facts]]:
        """What index gives, by snapshot and module: downstream's, unless upstream's is named."""
        snapshots: list[tuple[str, StoredSnapshot]] = [("downstream", self.downstream)]
        is_own = module in self.setup.downstream.modules if module else not side
        if not is_own:
            upstream = ((s, each) for s, own in self.setup.upstream.items() for each in own)
            snapshots = [(s, self._snapshot(each)) for s, each in upstream if side in (None, s)]
        found: dict[str, dict[str, Facts]] = {}
        with tuned():
            for name, snapshot in snapshots:
                for each in sorted(snapshot.manifest.modules):
                    if module in (None, each):
                        facts = self._facts(snapshot, each, with_uses=is_own or bool(module))
                        found.setdefault(name, {})[each] = facts
        return found

    def reads(self, side: Side) -> set[Read]:
        """Of every unit in a world, even one that crashed: that is the best clue to why."""
        return set().union(*self._runner.reads[side], *self.worlds[side].sources)

    def lines(self, module: str) -> list[str]:
        """The text of a downstream module."""
        if module not in self._lines:
            self._lines[module] = decode_lines(self.downstream.source(module))
        return self._lines[module]

    def _covered(self, module: str | None) -> Sequence[str]:
        return [module] if module else self._modules

    def _facts(self, snapshot: StoredSnapshot, module: str, *, with_uses: bool) -> Facts:
        with blamed_on("index", module), self._memo.counting(self._clock):
            uses = snapshot.uses(module) if with_uses else Uses()
            return Facts(snapshot.interface(module), uses)

    def _snapshot(self, manifest: Manifest) -> StoredSnapshot:
        return StoredSnapshot(manifest, self._memo, self._kept)

    def _kept(self, blob: str) -> bytes:
        self.blobs[blob] = self.read(blob)
        return self.blobs[blob]


def inspection_of(question: Question, clock: Clock, side: Side | None = None) -> Inspection:
    stores = {blob: source.blobs for source in question.sources for blob in blobs_of(source)}
    setup = Setup(
        {own: tuple(each.manifest for each in of) for own, of in question.upstream.items()},
        question.downstream.manifest,
        tuple(source.manifest for source in question.context),
        question.settings,
        question.wanted,
        question.exhaustive,
        question.earlier,
    )
    return Inspection(setup, lambda blob: stores[blob].read(blob), clock, side)


def command_of(request: Request) -> Command:
    """The command whose run is looked into."""
    has_old = {request.old, request.base} != {None} or is_of_locks(request)
    return "check" if has_old else "audit"


def is_of_locks(request: Request) -> bool:
    """Whether the run that is looked into is one of `deps`."""
    is_given = request.upstream is None and request.old is not None and is_lock(request.old)
    return is_given or request.lock is not None or is_about_own_lock(request)


def loaded(request: Request, clock: Clock) -> tuple[Inputs, Update | None]:
    clock.count("verify", units=1)
    with clock.timed("verify"):
        if is_of_locks(request):
            update = load_update(request, SourceCache(), None)
            return update.inputs, update
        return load(request, command_of(request), SourceCache()), None

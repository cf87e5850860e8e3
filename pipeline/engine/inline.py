"""Running the stages after index, in this process, as the table orders them.

This is the one place that calls their functions. A task of the graph runs one stage on a batch of
modules here, a history all of them on each commit, and `stage` and `explain` as many as they show.
"""

import gc
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from pipeline.engine.cutoff import WorldState, blamed_on
from pipeline.engine.memo import Memo
from pipeline.engine.results import Results, Side, results_of, united
from pipeline.engine.stages import ON_WORLDS, Stage, needs_of
from pipeline.engine.timing import Clock
from stages.compare import Change
from stages.model.difference import Compared, Wanted
from stages.model.report import Unreadable
from stages.world import Joined, Reads, World

RECURSION_LIMIT = 6000


class Runner:
    """Runs stages on old and new, or on one world.

    `donor` is the first world's, and each later world's is the one before it; when `exhaustive`,
    none has any. `edited` names the upstream modules that differ, if the caller knows them.
    """

    def __init__(
        self,
        states: Mapping[Side, WorldState],
        wanted: Wanted,
        memo: Memo,
        clock: Clock,
        *,
        exhaustive: bool,
        donor: WorldState | None = None,
        edited: list[str] | None = None,
    ) -> None:
        self.states = states
        self.reads: dict[Side, list[Reads]] = {side: [] for side in states}  # of every unit so far
        self._wanted = wanted
        self._memo = memo
        self._clock = clock
        self._edited = edited
        self._change: Change | None = None
        donors = [donor, *states.values()]
        self._donors = {} if exhaustive else dict(zip(states, donors, strict=False))

    def run(self, stage: Stage, modules: Sequence[str], given: Results) -> Results:
        """One stage's own results, from those of the stages that it needs."""
        with self._clock.timed(stage.public_name), self._memo.counting(self._clock):
            match stage.unit:
                case "module in a world":
                    output, unreadable = self._in_each_world(stage, modules, given)
                case "world":
                    output, unreadable = self._join(stage, given), []
                case "module":
                    output, unreadable = self._compare(stage, modules, given)
                case _:
                    output, unreadable = self._merge(stage, given), []
        return results_of(stage, output, [*given.unreadable, *unreadable])

    def run_each(self, stages: Iterable[Stage], modules: Sequence[str], given: Results) -> Results:
        """`given` with the results of `stages`, each run on those before it."""
        for stage in stages:
            given = united(given, self.run(stage, modules, given))
        return given

    def run_needs(self, stage: Stage, modules: Sequence[str], every: Sequence[str]) -> Results:
        """The results of all that must run before `stage` can run on `modules`.

        What a stage with no modules of its own needs, such as the join, runs on `every` module.
        """
        covers = {stage: modules}
        for later in reversed(ON_WORLDS):
            for need in needs_of(later) if later in covers else ():
                if covers.get(need) is not every:
                    covers[need] = covers[later] if later.is_per_module else every
        results = Results()
        for earlier in ON_WORLDS:
            if earlier in covers and earlier != stage:
                results = self.run_each([earlier], covers[earlier], results)
        return results

    def change(self, given: Results) -> Change:
        """The worlds as compare takes them. There is one, since it keeps what its searches find."""
        if self._change is None:
            joined = {s: Joined(each.world, given.relations[s]) for s, each in self.states.items()}
            self._change = Change(joined.get("old"), joined["new"], self._edited)
        return self._change

    def _in_each_world(
        self, stage: Stage, modules: Sequence[str], given: Results
    ) -> tuple[object, list[Unreadable]]:
        output, unreadable = {}, []
        for side, state in self.states.items():
            relations = given.relations[side] if needs_of(stage) else None
            units, computed = state.finish(stage, modules, relations, self._donors.get(side))
            self._clock.count(stage.name, units=computed, hits=len(modules) - computed)
            output[side] = {module: unit.result for module, unit in units.items()}
            reads = [unit.reads for unit in units.values()]
            self.reads[side] += reads
            unreadable += _unreadable(state.world, side, reads)
        return output, unreadable

    def _join(self, stage: Stage, given: Results) -> object:
        return {
            side: state.join(stage, given.related[side], self._donors.get(side))
            for side, state in self.states.items()
        }

    def _compare(
        self, stage: Stage, modules: Sequence[str], given: Results
    ) -> tuple[object, list[Unreadable]]:
        change, world, function = self.change(given), self.states["new"].world, stage.function
        compared: dict[str, Compared] = {}
        reads = []
        with self._memo.keeping_trees():
            for module in modules:
                outcomes = [given.outcomes(side, module) for side in self.states]
                unit = partial(function, change, module, outcomes[0], outcomes[-1], self._wanted)
                with blamed_on(stage.name, module):
                    compared[module], read = world.recorded(unit)
                reads.append(read)
        self._clock.count(stage.name, units=len(modules))
        self.reads["new"] += reads
        return compared, _unreadable(world, "new", reads)

    def _merge(self, stage: Stage, given: Results) -> object:
        worlds = {side: state.world for side, state in self.states.items()}
        self._clock.count(stage.name, units=1)
        with blamed_on(stage.name, ""):
            return stage.function(
                worlds.get("old"), worlds["new"], given.compared, given.unreadable
            )


@contextmanager
def tuned() -> Iterator[None]:
    """Set the interpreter up for stages: many small objects, next to no cycles, and deep trees."""
    collecting, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            if not gc.get_freeze_count():
                gc.freeze()  # with the next line, this makes all objects old without visiting them
                gc.unfreeze()
            gc.enable()


def _unreadable(world: World, side: Side, reads: Sequence[Reads]) -> list[Unreadable]:
    """The files that could not be parsed, among those that `reads` needed.

    Context is the same in every world, so its files are named once, under new.
    """
    found = []
    for key in world.unparsed():
        module, entry = key[1], world.roots.entry(key[1])
        if entry and any(key in each for each in reads):
            own = "new" if world.is_context(module) else side
            reason = world.header(module).error
            found.append(
                Unreadable("downstream" if world.is_downstream(module) else own, entry.path, reason)
            )
    return found

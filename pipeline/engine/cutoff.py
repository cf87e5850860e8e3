"""Running a stage over modules in one world, reusing what another world has proved."""

import gc
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pipeline.errors import KnockonError, StageError
from stages.call_discover import call_discover
from stages.import_check import import_check
from stages.model.report import Unreadable
from stages.model.verdict import Relations
from stages.relate import relate
from stages.world import Joined, Read, Reads, World, changed_relations

BRANCHES: dict[str, Callable[[Any, str], Any]] = {
    "relate": relate,
    "import-check": import_check,
    "call-discover": call_discover,
}
RECURSION_LIMIT = 6000


class Finished(NamedTuple):
    result: Any
    reads: Reads


class Sweep:
    """One world, and the units that have been finished in it."""

    def __init__(self, world: World, family: str = "") -> None:
        self.world = world
        self.relations = Relations()
        self.family = family  # worlds of one family can take over each other's answers
        self.units: dict[str, dict[str, Finished]] = {stage: {} for stage in BRANCHES}
        self._inherited: tuple[object, set[Read]] | None = None

    def inherit(self, earlier: "Sweep") -> set[Read]:
        """`World.inherit`, done again only if `earlier` has finished more units since."""
        state = weakref.ref(earlier), sum(map(len, earlier.units.values()))
        if self._inherited is None or self._inherited[0] != state:
            self._inherited = state, self.world.inherit(earlier.world)
        return self._inherited[1]

    def run(
        self, stage: str, modules: Iterable[str], earlier: "Sweep | None", changed: set[Read]
    ) -> list[str]:
        """Finish the units. Gives the modules that had to be computed.

        `changed` is what `inherit` gave for `earlier`.
        """
        mine, theirs = self.units[stage], earlier.units[stage] if earlier else {}
        if earlier and stage != "relate":
            changed = changed | changed_relations(earlier.relations, self.relations)
        computed, within = [], self.world if stage == "relate" else self.joined()
        for module in modules:
            if module in mine:
                continue
            known = theirs.get(module)
            if known is None or not changed.isdisjoint(known.reads):
                with blamed_on(stage, module):
                    known = Finished(*self.world.recorded(partial(BRANCHES[stage], within, module)))
                computed.append(module)
            mine[module] = known
        return computed

    def joined(self) -> Joined:
        return Joined(self.world, self.relations)

    def reads(self) -> Iterator[Reads]:
        return (unit.reads for units in self.units.values() for unit in units.values())

    def unreadable(self, side: str, reads: Iterable[Reads]) -> list[Unreadable]:
        """The files that could not be parsed, among those that were needed."""
        world, broken = self.world, self.world.unparsed()
        needed = {key for each in reads for key in broken if key in each} if broken else ()
        return [
            Unreadable(
                "downstream" if world.is_downstream(module) else side,  # type: ignore[arg-type]
                entry.path,
                world.header(module).error,
            )
            for _, module, _, _ in sorted(needed)
            if (entry := world.roots.entry(module))
        ]


@contextmanager
def blamed_on(stage: str, module: str) -> Iterator[None]:
    try:
        yield
    except (KnockonError, StageError, MemoryError):
        raise
    except Exception as error:
        raise StageError(stage, module, f"{type(error).__name__}: {error}") from error


@contextmanager
def tuned() -> Iterator[None]:
    """Stages make many small objects and next to no cycles, and follow deep syntax trees."""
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

"""Early cutoff: from a stage, some modules and a world to their results, computing few of them.

Terms:

- A *unit* is one call of a stage's function, here on one module in one world.
- Its *reads* name the facts that it looked at, failed look-ups included (`stages.world`).
- A world's *donor* is another world that has finished units: old for new, the parent for a
  commit, or a world of the Session's last call.

For each unit that a world has not finished:

1. Hold all that the donor's units have read against this world, which gives the reads that
   differ. The answers of queries that read none of them are taken over (`World.inherit`).
2. If the stage takes the relations, add the entries in which they differ from the donor's.
3. Take the donor's unit if none of its reads differs. Else run the function, and record its reads.
   Where the stage cuts a module into parts, the same holds for each part.
"""

import pkgutil
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from pipeline.engine.stages import Stage
from pipeline.errors import KnockonError, StageError
from stages.model.verdict import Related, Relations
from stages.world import Joined, Read, Reads, World, changed_relations


class Finished(NamedTuple):
    result: Any
    reads: Reads
    parts: Mapping[range, "Finished"] = {}


class _Units(NamedTuple):
    relations: Relations | None  # those that they hold under, if the stage takes any
    by_module: dict[str, Finished]


class WorldState:
    """One world, and the units that have been finished in it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.computed: set[str] = set()  # the modules with a unit that no donor had
        self._units: dict[str, _Units] = {}  # by stage
        self._needed: set[Read] = set()  # by its units, and perhaps by its donors'
        self._join: tuple[dict[str, Related], Relations] | None = None
        self._inherited: tuple[object, set[Read]] | None = None

    @property
    def stages_begun(self) -> int:
        return len(self._units)

    @property
    def computed_reads(self) -> list[Reads]:
        """Those of the units of the modules in `computed`."""
        stages = (each.by_module for each in self._units.values())
        return [units[module].reads for units in stages for module in self.computed & units.keys()]

    def finish(
        self,
        stage: Stage,
        modules: Sequence[str],
        relations: Relations | None,
        donor: "WorldState | None",
    ) -> tuple[dict[str, Finished], int]:
        """Each module's unit, and how many of them had to be computed."""
        mine = self._units.setdefault(stage.name, _Units(relations, {})).by_module
        missing = [module for module in modules if module not in mine]
        changed, spoilt = set[Read](), dict[str, Finished]()
        if missing and donor and (theirs := donor._units.get(stage.name)):
            with blamed_on(stage.name, ""):
                changed = self._inherit(donor)
            if relations is not None and theirs.relations is not None:
                changed = changed | changed_relations(theirs.relations, relations)
            for module in missing:
                if known := theirs.by_module.get(module):
                    (mine if changed.isdisjoint(known.reads) else spoilt)[module] = known
            missing = [module for module in missing if module not in mine]
        within = self.world if relations is None else Joined(self.world, relations)
        for module in missing:
            with blamed_on(stage.name, module):
                work = partial(stage.function, within, module)
                if stage.parts:
                    parts = pkgutil.resolve_name(stage.parts)(self.world, module)
                    mine[module] = self._in_parts(work, parts, spoilt.get(module), changed)
                else:
                    mine[module] = Finished(*self.world.recorded(work))
            self._needed |= mine[module].reads
        self.computed.update(missing)
        return {module: mine[module] for module in modules}, len(missing)

    def join(
        self, stage: Stage, related: dict[str, Related], donor: "WorldState | None"
    ) -> Relations:
        """The relations. The join reads nothing but `related`, so equal inputs share one."""
        joins = (each._join for each in (self, donor) if each and each._join)
        found = next((relations for given, relations in joins if given == related), None)
        if found is None:
            with blamed_on(stage.public_name, ""):
                found = stage.function(related)
        self._join = related, found
        return found

    def _in_parts(
        self,
        work: Callable[[range], tuple[Any, ...]],
        parts: Sequence[range],
        spoilt: Finished | None,
        changed: Set[Read],
    ) -> Finished:
        done: dict[range, Finished] = {}
        for part in parts:
            known = spoilt.parts.get(part) if spoilt else None
            if not (known and changed.isdisjoint(known.reads)):
                known = Finished(*self.world.recorded(partial(work, part)))
            done[part] = known
        results, reads, _ = zip(*done.values(), strict=True)
        return Finished(tuple(chain(*results)), frozenset().union(*reads), done)

    def _inherit(self, donor: "WorldState") -> set[Read]:
        """`World.inherit`, done again only if the donor has finished more units since."""
        state = weakref.ref(donor), sum(len(units.by_module) for units in donor._units.values())
        if self._inherited is None or self._inherited[0] != state:
            changed = self.world.inherit(donor.world, donor._needed)
            self._inherited = state, changed & donor._needed
            if self._needed is not donor._needed:  # shared, as a copy for each commit would be slow
                donor._needed |= self._needed
                self._needed = donor._needed
        return self._inherited[1]


@contextmanager
def blamed_on(stage: str, module: str) -> Iterator[None]:
    """Raise a fault inside the block as a `StageError`, whose cause it is."""
    try:
        yield
    except (KnockonError, StageError, MemoryError):
        raise
    except Exception as error:
        raise StageError(stage, module, f"{type(error).__name__}: {error}") from error

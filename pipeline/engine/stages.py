"""The table of stages. The graph, the runner, the timings and the command line all read it.

Functions are named and not imported, so that `--help` and a range with no Python change load none.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

# What one call of a stage's function covers. A module is one of downstream's.
UnitOfWork = Literal["run", "blob", "module in a world", "world", "module"]


class Stage(NamedTuple):
    name: str
    needs: tuple[str, ...]
    unit: UnitOfWork
    path: str  # of its function
    gives: str = ""  # its field of `Results`
    part_of: str = ""  # the stage that it counts as, outside the graph
    parts: str = ""  # the path of a function that cuts a module into parts, each a call of its own

    @property
    def function(self) -> Callable[..., Any]:
        found: Callable[..., Any] = pkgutil.resolve_name(self.path)
        return found

    @property
    def public_name(self) -> str:
        return self.part_of or self.name

    @property
    def is_per_module(self) -> bool:
        return self.unit in ("module in a world", "module")

    @property
    def is_per_world(self) -> bool:
        return self.unit in ("module in a world", "world")


_TABLE = (
    Stage("verify", (), "run", "stages.verify:verify"),
    Stage("index", ("verify",), "blob", "stages.index:index"),
    Stage("relate", ("index",), "module in a world", "stages.relate:relate", "related"),
    Stage("relate-join", ("relate",), "world", "stages.relate:join", "relations", "relate"),
    Stage(
        "import-check",
        ("relate-join",),
        "module in a world",
        "stages.import_check:import_check",
        "imports",
    ),
    Stage(
        "call-discover",
        ("relate-join",),
        "module in a world",
        "stages.call_discover:call_discover",
        "calls",
        parts="stages.call_discover:parts",
    ),
    Stage(
        "compare",
        ("relate", "relate-join", "import-check", "call-discover"),
        "module",
        "stages.compare:compare",
        "compared",
    ),
    Stage("merge", ("compare",), "run", "stages.merge:merge", "merged"),
)

STAGES = {stage.name: stage for stage in _TABLE}  # each comes after all that it needs
NAMES = tuple(dict.fromkeys(stage.public_name for stage in _TABLE))

# Verify and index hand on snapshots and facts. The stages after them hand on `Results`.
ON_WORLDS = tuple(stage for stage in _TABLE if stage.gives)


def needs_of(stage: Stage) -> list[Stage]:
    """The stages whose results `stage` takes."""
    return [STAGES[name] for name in stage.needs if STAGES[name].gives]

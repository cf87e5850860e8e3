"""The call-discover stage: a verdict for each call, attribute read and use of a result."""

from collections.abc import Set
from itertools import pairwise

from stages.model.expr import Call, Expr, Param
from stages.model.verdict import Outcome
from stages.rules.sites import judged
from stages.semantics.unit import Unit
from stages.world import Joined, World

_LEAST_PART = 100  # sites


def call_discover(joined: Joined, module: str, part: range | None = None) -> tuple[Outcome, ...]:
    return judged(Unit(joined, module), "call-discover", part)


def parts(world: World, module: str) -> list[range]:
    """The module's sites in runs of whole functions. An upstream edit spoils few of them."""
    return Unit(world, module).indexed(_parts)


def _parts(unit: Unit) -> list[range]:
    sites, starts = unit.uses.sites, [0]
    for row, (last, site) in enumerate(pairwise(sites), 1):
        if row - starts[-1] >= _LEAST_PART and site.scope != last.scope:
            starts.append(row)
    return [range(*each) for each in pairwise([*starts, len(sites)])]


def of_callees(joined: Joined, module: str, names: Set[str]) -> tuple[Outcome, ...]:
    """The same for only those calls whose callee has one of the names, or may have."""
    unit = Unit(joined, module)
    calls = ((row, unit.uses.nodes[site.node]) for row, site in enumerate(unit.uses.sites))
    callees = ((row, unit.scope.node(node.func)) for row, node in calls if type(node) is Call)
    rows = [row for row, callee in callees if _may_be(callee, names)]
    return judged(unit, "call-discover", rows if names else ())


def _may_be(callee: Expr, names: Set[str]) -> bool:
    name = getattr(callee, "name", None)
    return isinstance(callee, Param) or name is None or name in names or name == "__init__"

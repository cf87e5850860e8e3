"""Judging the untyped sites that the change may concern, with the types that flow to them."""

from collections.abc import Iterator, Sequence

from stages.compare import pairing
from stages.evidence.change import Change
from stages.evidence.reaching import Flow, is_vague
from stages.model.difference import Difference
from stages.model.expr import Attr, Op, children
from stages.model.verdict import Dead, Fails, Ok, Outcome, failures_of
from stages.rules.family import Pair
from stages.rules.sites import judged
from stages.semantics.unit import Unit
from stages.world import OverBudget


def is_concerned(change: Change, module: str) -> bool:
    world = change.new.world
    shared = change.redefined.keys() & world.words(module)
    return any(world.spells(module, name, "attribute") for name in shared)


def pairs(change: Change, unit: Unit, reported: Sequence[Difference]) -> Iterator[Pair]:
    """Those that are then decided in both worlds, and fail in only one."""
    assert change.old
    told = {unit.uses.sites[each.site].line for each in reported if each.status != "preexisting"}
    rows = [row for row in _rows(change, unit) if unit.uses.sites[row].line not in told]
    if not rows:
        return
    before, after = (Flow(side).unit(unit.module) for side in (change.old, change.new))
    earlier, later = (pairing.by_site(each, _outcomes(each, rows)) for each in (before, after))
    for key, now in later.items():
        was = earlier.get(key)
        if was is None or isinstance(now.verdict, Dead):
            continue
        is_broken = isinstance(was.verdict, Ok) and failures_of(now.verdict)
        if is_broken or (isinstance(was.verdict, Fails) and isinstance(now.verdict, Ok)):
            yield Pair(change, before, after, was, now, earlier, later)


def _outcomes(unit: Unit, rows: list[int]) -> tuple[Outcome, ...]:
    return judged(unit, "relate", rows) + judged(unit, "call-discover", rows)


def _rows(change: Change, unit: Unit) -> list[int]:
    """The sites that use a redefined name of an untyped value, or what comes from that."""
    alone, concerned = Unit(unit.world, unit.module), set[object]()
    for row, node in enumerate(unit.uses.nodes):
        if type(node) is Attr and _is_open(change, unit, node):
            concerned.add(row)
        elif type(node) is Op and node.op == "store":  # relate judged it, and with less to go on
            target = unit.scope.node(node.args[0])
            if isinstance(target, Attr) and _is_open(change, alone, target):
                concerned.add(row)
        elif concerned and not concerned.isdisjoint(children(node)[:1]):
            concerned.add(row)
    return [row for row, site in enumerate(unit.uses.sites) if site.node in concerned]


def _is_open(change: Change, unit: Unit, node: Attr) -> bool:
    if node.name not in change.redefined:
        return False
    try:
        return is_vague(unit.world, unit.scope.value(node.base)) and change.is_redefined(node.name)
    except OverBudget:  # the site's own verdict says so
        return False

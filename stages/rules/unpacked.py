"""The arguments that an override needs by position, although it takes them as `*args`."""

from msgspec.structs import replace

from stages.evidence import conditions
from stages.model.expr import Lit, Op, Param, Parameter
from stages.model.verdict import Contract, Ref
from stages.semantics.unit import Unit
from stages.semantics.values import Function, Value
from stages.world import World


def with_needed(world: World, contract: Contract, function: Value) -> Contract:
    """The contract, with a parameter for each item that `a, b = args` or `args[1]` always takes."""
    takes = contract.takes or ()
    at = next((at for at, each in enumerate(takes) if each.kind == "*"), None)
    if at is None or not isinstance(function, Function):
        return contract
    theirs = world.function(contract.original).parameters[1 + at :]
    names = [each.name for each in theirs[: _count(world, function.ref, takes[at].name)]]
    needed = tuple(Parameter(name, "positional", True) for name in names)
    if not needed:
        return contract
    return replace(contract, takes=takes[:at] + needed + takes[at:], exposed=True)


def _count(world: World, function: Ref, name: str) -> int:
    unit, count = Unit(world, function.module), 0
    for row, site in enumerate(unit.uses.sites):
        node = unit.uses.nodes[site.node] if site.scope == function.name else None
        if not isinstance(node, Op) or len(node.args) < 2:
            continue
        held, key, *rest = map(unit.scope.node, node.args)
        is_index = node.op == "index" or rest == [Lit("str", "index")]
        if held != Param(function.name, name) or not (is_index or node.op == "unpack"):
            continue
        gate = unit.gates.at(site.guard)
        is_sure = not (gate.dead or gate.doubt or gate.caught)
        is_sure = is_sure and not list(conditions.open_tests(unit, row))
        if is_sure and isinstance(key, Lit) and key.text.isdigit():
            count = max(count, int(key.text) + is_index)
    return count

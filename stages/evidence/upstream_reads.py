"""Upstream's reads of an attribute that downstream overrides, patches or leaves unset."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stages.evidence import dispatch, namesakes, successors
from stages.evidence.budget import within_budget
from stages.evidence.upstream_calls import likeliest, never_runs
from stages.model.expr import Attr
from stages.model.facts import Site
from stages.model.verdict import Contract, Ref
from stages.semantics.infer import classes
from stages.semantics.unit import Unit
from stages.semantics.values import Instance, sole
from stages.world import Joined, World


class Line(NamedTuple):
    module: str
    line: int


def reader(
    side: Joined,
    host: Ref,
    name: str,
    *,
    certain: bool = False,
    on_self: bool = True,
    in_replaced: bool = True,
    within: Sequence[str] = (),
    surviving_in: World | None = None,
) -> Line | None:
    """The first read of `name` on something that may be an instance of `host`.

    A read on an unknown receiver counts if the name has no namesake. With `certain`, only a read on
    `host` or one of its bases counts, and only if no test of upstream's features guards it.
    """
    target = dispatch.target(side, Contract(name, host.child(name), host))
    target = target._replace(by_protocol=not certain)
    for unit, site, node in _reads(side.world, target.contract, within, on_self=on_self):
        is_on_self = getattr(unit.scope.node(node.base), "name", "") == "self"
        if never_runs(unit, site) or (is_on_self and not on_self):
            continue
        if not in_replaced and dispatch.is_replaced(side, Ref(unit.module, site.scope), site):
            continue
        if surviving_in and not survives(side.world, surviving_in, Line(unit.module, site.line)):
            continue
        reaches = dispatch.by_attribute(unit, site, node, target)
        if certain:
            reaches = bool(reaches) and not unit.gates.at(site.guard).chosen
        if reaches or (reaches is None and not namesakes.has_namesake(side.world, host, name)):
            return Line(unit.module, site.line)
    return None


def survives(old: World, new: World, line: Line) -> bool:
    """Whether new still has the function that a line of old's is in."""
    facts = old.interface(line.module)
    spans = ((name, facts.places.get(name, (0, 0))) for name in facts.functions)
    around = [name for name, (first, last) in spans if first <= line.line <= last]
    return not around or successors.exists(new, Ref(line.module, min(around, key=len)))


def vague_readers(side: Joined, host: Ref, name: str) -> set[Ref]:
    """The functions that read `name` on a receiver of unknown type."""
    target = dispatch.target(side, Contract(name, host.child(name), host))
    return {
        Ref(unit.module, site.scope)
        for unit, site, node in _reads(side.world, target.contract)
        if dispatch.by_attribute(unit, site, node, target) is None and not never_runs(unit, site)
    }


def is_used_only_on_instances(side: Joined, contract: Contract) -> bool:
    """Whether upstream reads a member, and never from what may be the class itself."""
    target, found = dispatch.target(side, contract), False
    for unit, site, node in _reads(side.world, contract):
        if dispatch.by_attribute(unit, site, node, target) is not False:
            if not isinstance(sole(unit.scope.value(node.base)), Instance):
                return False
            found = True
    return found


def is_called_only_from_replaced(world: World, contract: Contract) -> bool:
    """Whether upstream's classes call it on `self`, in a method that the subclass replaces."""
    line = classes.lineage(world, contract.host).refs if contract.host.name else ()
    return any(
        site.kind == "callee" and dispatch.is_hidden(world, site, contract)
        for ref in line
        if world.is_upstream(ref.module)
        for site in reads_in_class(world, ref, contract.name)
    )


def reads_in_class(world: World, ref: Ref, name: str) -> Iterator[Site]:
    """The sites in a class's own methods that read an attribute by that name."""
    sites = _reads_in(Unit(world, ref.module, name), name)
    return (site for site, _ in sites if site.scope.startswith(f"{ref.name}."))


def quoting(world: World, host: Ref, name: str) -> Line | None:
    """A call that is given the name as a string, such as `run_hook("on_start")`."""
    for module in within_budget(world.spelling("upstream", name, "quoted")):
        for mention in world.mentions(module, name):
            if mention.kind == "argument":
                is_others = namesakes.has_namesake(world, host, name)
                return None if is_others else Line(module, mention.line)
    return None


def may_be_uncalled(world: World, name: str, nearby: list[str]) -> bool:
    """False if upstream plainly calls something by that name. It parses nothing."""
    is_near = any(world.spells(module, name, "called") for module in nearby)
    return not (is_near or world.is_spelt("upstream", name, "called"))


def first_use(world: World, name: str, nearby: list[str]) -> Line | None:
    """Any mention of a name but its definition or import. `nearby` modules are tried first."""
    modules = dict.fromkeys((*nearby, *world.spelling("upstream", name)))
    for module in within_budget(each for each in modules if world.spells(each, name)):
        for mention in world.mentions(module, name):
            if mention.kind in ("name", "attribute", "store", "argument", "text"):
                return Line(module, mention.line)
    return None


def _reads(
    world: World, contract: Contract, within: Sequence[str] = (), *, on_self: bool = True
) -> Iterator[tuple[Unit, Site, Attr]]:
    """The reads of an attribute with the member's name. Those on `self` may be done without."""

    def may_read(module: str) -> bool:
        is_other = on_self or world.spells(module, contract.name, "not on self")
        return is_other or world.spells(module, "self", "assigned")  # it is then a mere variable

    modules = within or likeliest(
        world, contract, filter(may_read, world.spelling("upstream", contract.name, "attribute"))
    )
    for module in within_budget(modules):
        unit = Unit(world, module, contract.name)
        yield from ((unit, site, node) for site, node in _reads_in(unit, contract.name))


def _reads_in(unit: Unit, name: str) -> Iterator[tuple[Site, Attr]]:
    for site in unit.uses.sites:
        node = unit.uses.nodes[site.node] if site.kind in ("attribute", "callee") else None
        if isinstance(node, Attr) and node.name == name:
            yield site, node

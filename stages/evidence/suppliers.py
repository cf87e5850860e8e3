"""What else may give an object a member that its own class lacks."""

from collections.abc import Iterator
from itertools import chain

from stages.evidence.budget import within_budget
from stages.evidence.mentions import mentions
from stages.model.expr import Attr, Call, Lit, Op, Param, children, dotted
from stages.model.verdict import Ref
from stages.semantics.infer import classes, functions, members
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Instance
from stages.world import Joined, Role, World


def heir(world: World, ref: Ref, name: str) -> Ref | None:
    """A subclass in upstream that has the member."""
    for other in heirs(world, ref):
        if world.member(other, name) and members.own(world, other, name):
            return other
    return None


def heirs(world: World, ref: Ref) -> Iterator[Ref]:
    """Upstream's subclasses of a class. The search spreads from each to those that name it."""
    words, seen = [ref.last], set[str]()

    def modules() -> Iterator[str]:
        for word in words:  # it grows as subclasses are found
            for module in world.spelling("upstream", word, "base"):
                if module not in seen:
                    seen.add(module)
                    yield module

    for module in within_budget(modules()):
        for name, facts in world.interface(module).classes.items():
            other = Ref(module, name)
            if facts.bases and other != ref and classes.is_subclass(world, other, ref):
                words += [other.last] * (other.last not in words)
                yield other


def setting_function(world: World, ref: Ref, name: str) -> Ref | None:
    """A plain function of upstream's that sets the attribute on its first argument."""
    for module in within_budget(world.spelling("upstream", name, "stored")):
        uses = world.uses(module, name)
        for site in uses.sites:
            store, function = uses.nodes[site.node], Ref(module, site.scope)
            if site.kind != "store" or not isinstance(store, Op):
                continue
            target = uses.nodes[store.args[0]] if isinstance(store.args[0], int) else None
            if not isinstance(target, Attr) or target.name != name:
                continue
            facts, base = world.function(function), target.base
            first = facts.parameters and Param(site.scope, facts.parameters[0].name)
            if first and not facts.owner and isinstance(base, int) and uses.nodes[base] == first:
                kind = functions.parameter(world, function, first.name)
                if kind is None or classes.is_instance(world, Instance(ref), kind):
                    return function
    return None


def installer(world: World, ref: Ref, name: str) -> Ref | None:
    """Where upstream sets it on the class from outside, as in `patch(Box, "size", 1)`."""
    modules = {m for at in ("stored", "quoted") for m in world.spelling("upstream", name, at)}
    line = classes.lineage(world, ref).refs
    naming = (m for m in sorted(modules) if any(world.spells(m, each.last) for each in line))
    for module in within_budget(naming):
        unit = Unit(world, module, name)
        for site in unit.uses.sites:
            node, owner = unit.uses.nodes[site.node], None
            if site.kind == "store":
                target = unit.scope.node(children(node)[0])
                owner = target.base if isinstance(target, Attr) and target.name == name else None
            elif isinstance(node, Call) and len(node.args) > 2:
                is_setter = "getattr" not in dotted(unit.scope.node(node.func))
                is_named = unit.scope.node(node.args[1]) == Lit("str", name)
                owner = node.args[0] if is_setter and is_named else None
            if isinstance(value := unit.scope.value(owner), Class) and value.ref in line:
                return Ref(module, site.scope)
    return None


def patched_setter(side: Joined, ref: Ref, name: str) -> Ref | None:
    """A function that downstream patches into the class, and that sets the attribute."""
    world = side.world
    for module in within_budget(world.spelling("downstream", name, "attribute")):
        for function in (Ref(module, each) for each in world.interface(module).functions):
            target = side.host(function) if name in world.touches(function).stores else None
            if target and target.owner.name and classes.is_subclass(world, ref, target.owner):
                return function
    return None


def is_assigned_somewhere(world: World, name: str) -> bool:
    """Whether downstream sets such an attribute on anything, or upstream on anything but `self`."""
    own = (mentions(world, "downstream", name, position) for position in ("attribute", "quoted"))
    return is_set_from_outside(world, name) or any(each.kind == "store" for _, each in chain(*own))


def is_set_from_outside(world: World, name: str, role: Role = "upstream") -> bool:
    """Whether one side has `x.name = ...` or `setattr(x, "name", ...)`."""
    found = chain(*(mentions(world, role, name, at) for at in ("stored", "quoted")))
    return any(each.kind == "store" and each.receiver != "self" for _, each in found)

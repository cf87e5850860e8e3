"""What else may give an object a member that its own class lacks."""

from collections.abc import Iterator
from itertools import chain

from stages.evidence.budget import within_budget
from stages.evidence.mentions import mentions
from stages.model.expr import Attr, Op, Param
from stages.model.verdict import Ref
from stages.semantics.infer import classes, functions, members
from stages.semantics.values import Instance
from stages.world import World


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


def is_assigned_somewhere(world: World, name: str) -> bool:
    """Whether downstream sets such an attribute on anything, or upstream on anything but `self`."""
    own = (mentions(world, "downstream", name, position) for position in ("attribute", "quoted"))
    return is_set_from_outside(world, name) or any(each.kind == "store" for _, each in chain(*own))


def is_set_from_outside(world: World, name: str) -> bool:
    """Whether upstream has `x.name = ...` or `setattr(x, "name", ...)`."""
    found = chain(*(mentions(world, "upstream", name, at) for at in ("stored", "quoted")))
    return any(each.kind == "store" and each.receiver != "self" for _, each in found)

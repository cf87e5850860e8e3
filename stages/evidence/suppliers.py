"""What else may give an object a member that its own class lacks."""

from stages.evidence.budget import within_budget
from stages.evidence.mentions import mentions
from stages.model.expr import Attr, Op, Param
from stages.model.facts import Mention
from stages.model.verdict import Ref
from stages.semantics.infer import classes, functions, members
from stages.semantics.values import Instance
from stages.world import World


def heir(world: World, ref: Ref, name: str) -> Ref | None:
    """A subclass in upstream that has the member."""
    naming = set(world.spelling("upstream", ref.last))
    modules = sorted(world.spelling("upstream", name), key=lambda module: module not in naming)
    for module in within_budget(modules):
        for owner, own in world.interface(module).members.items():
            other = Ref(module, owner)
            is_heir = name in own and classes.is_subclass(world, other, ref)
            if is_heir and members.own(world, other, name):
                return other
    return None


def setting_function(world: World, ref: Ref, name: str) -> Ref | None:
    """A plain function of upstream's that sets the attribute on its first argument."""
    storing = (m for m, each in mentions(world, "upstream", name) if _is_store_from_outside(each))
    for module in within_budget(dict.fromkeys(storing)):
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
    return any(each.kind == "store" for _, each in mentions(world, "downstream", name)) or any(
        _is_store_from_outside(each) for _, each in mentions(world, "upstream", name)
    )


def _is_store_from_outside(mention: Mention) -> bool:
    return mention.kind == "store" and mention.receiver != "self"

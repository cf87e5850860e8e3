"""The class of a value that nothing types, going by what downstream does with it.

A function that reads `box.lid` and `box.hinges` is taken to have a `Box`, if that class of
upstream's has both and no unrelated class that can be seen has. It is the last resort, after
annotations and callers.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from stages.evidence import namesakes, reaching
from stages.evidence.budget import within_budget
from stages.evidence.change import Change
from stages.evidence.mentions import mentions
from stages.model.expr import Attr, Expr
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members
from stages.semantics.unit import Unit
from stages.semantics.values import UNTYPED, Instance, Value, either, present
from stages.world import Role, World

MIN_SIGNS = 2  # names that must point to one class
_SIDES: tuple[Role, ...] = ("upstream", "downstream")


class Guess(NamedTuple):
    value: Value
    fitting: list[Ref]  # the classes that have every member in `used`
    used: set[str]  # the members that are read on it


def candidates(change: Change, unit: Unit, read: Attr) -> Guess | None:
    """What the receiver of a redefined member may be. `unit` is in the old world."""
    world, used = unit.world, _used(unit, read.base)
    owners = [
        Ref(module, owner)
        for module in change.redefined[read.name]
        for owner in world.holders(module, read.name)
    ]
    stray = {name for name in used if not any(_has_all(world, ref, {name}) for ref in owners)}
    if len(stray) == 1 and len(used) > MIN_SIGNS and _is_added(world, owners, min(stray)):
        used -= stray
    staying = filter(change.new.world.is_class, owners)  # what took another's place is not known
    fitting = [owner for owner in staying if _has_all(world, owner, used)]
    if not fitting or namesakes.is_common(world, *sorted(used)):
        return None
    return Guess(either(map(Instance, _outermost(world, fitting))), fitting, used)


def is_borne_out(unit: Unit, read: Attr, guess: Guess) -> bool:
    """Whether enough points to those classes, and no other fits. It may parse much of upstream."""
    world, (_, fitting, used) = unit.world, guess
    if not any(_signs(unit, read.base, used, owner) >= MIN_SIGNS for owner in fitting):
        return False
    others = (ref for role in _SIDES for ref in namesakes.owners(world, role, read.name))
    rivals = (
        ref
        for ref in _with_heirs(world, others)
        if _has_all(world, ref, used) and ref not in fitting
    )
    return all(any(classes.is_subclass(world, r, each) for each in fitting) for r in rivals)


def is_only_explanation(change: Change, module: str, read: Attr) -> bool:
    """Whether the member left upstream, and nothing else is seen that could supply it."""
    world, name = change.new.world, read.name
    if not namesakes.that_left(change, name):
        return False
    if world.holders(module, "__getattr__") or reaching.may_be_foreign(
        change.new, module, read.base
    ):
        return False
    own = chain(*(mentions(world, "downstream", name, at) for at in ("assigned", "quoted")))
    return not any(each.kind in ("store", "keyword", "text") for _, each in own)


def _used(unit: Unit, value: Expr) -> set[str]:
    """The members that are read on it and not set, less those that every object has."""
    nodes, sites = unit.uses.nodes, unit.uses.sites
    reads = (nodes[site.node] for site in sites if site.kind in ("attribute", "callee"))
    stores = (nodes[site.node] for site in sites if site.kind == "store")
    targets = (unit.scope.node(getattr(store, "args", (None,))[0]) for store in stores)
    read, stored = (
        {node.name for node in each if type(node) is Attr and node.base == value}
        for each in (reads, targets)
    )
    return read - stored - members.OF_INSTANCES


def _is_added(world: World, owners: list[Ref], name: str) -> bool:
    """Whether a module of upstream's that makes one of these classes sets `x.name`."""
    setting = within_budget(world.spelling("upstream", name, "stored"))
    return any(world.spells(module, ref.last, "called") for module in setting for ref in owners)


def _with_heirs(world: World, refs: Iterable[Ref]) -> Iterator[Ref]:
    """Downstream's own classes may have their members from several bases."""
    for ref in refs:
        yield ref
        naming = (
            world.spelling("downstream", ref.last, "base")
            if world.is_downstream(ref.module)
            else ()
        )
        others = (
            Ref(module, each) for module in naming for each in world.interface(module).classes
        )
        yield from (each for each in others if classes.is_subclass(world, each, ref))


def _has_all(world: World, ref: Ref, names: set[str]) -> bool:
    line = classes.lineage(world, ref).refs
    return all(
        any(world.member(each, name) for each in line)
        or members.is_inherited_from_outside(world, ref, name)
        for name in sorted(names)
    )


def _signs(unit: Unit, value: Expr, used: set[str], owner: Ref) -> int:
    """Each member that no outside class explains, an upstream source, and the holder's name."""
    world, node = unit.world, unit.scope.node(value)
    rare = (name for name in used if not namesakes.is_common(world, name))
    count = sum(not members.is_inherited_from_outside(world, owner, name) for name in rare)
    count += UNTYPED in present(unit.scope.value(value))
    if count == MIN_SIGNS - 1 and isinstance(node, Attr):
        count += _is_kept_as(world, owner, node.name)
    return count


def _is_kept_as(world: World, ref: Ref, attribute: str) -> bool:
    """Whether some class of upstream's has an instance of `ref` in an attribute by that name."""
    naming = (m for m in world.spelling("upstream", ref.last) if world.spells(m, attribute))
    return any(
        isinstance(value, Instance) and value.ref == ref
        for module in within_budget(naming)
        for owner in world.holders(module, attribute)
        for value in present(
            members.value_of(world, Instance(Ref(module, owner)), attribute, False)
        )
    )


def _outermost(world: World, refs: list[Ref]) -> list[Ref]:
    return [ref for ref in refs if set(classes.lineage(world, ref).refs[1:]).isdisjoint(refs)]

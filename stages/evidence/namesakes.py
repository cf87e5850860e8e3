"""Other classes with a member of the same name, which a value of unknown type may be instead."""

from collections.abc import Iterator

from stages.evidence.budget import within_budget
from stages.evidence.change import Change
from stages.model.library import COMMON_CLASSES
from stages.model.verdict import Ref
from stages.semantics.binding import Arguments, mismatches
from stages.semantics.infer import classes, definitions, members, signatures
from stages.semantics.values import Function, Instance, sole
from stages.world import Role, World, query


@query(False)
def is_common(world: World, *names: str) -> bool:
    """Whether an everyday class of the standard library has them all, as `dict` has `get`."""
    return "__init__" not in names and any(
        all(isinstance(definitions.member(world, outside, name), members.Place) for name in names)
        for outside in COMMON_CLASSES
    )


@query(False)
def has_namesake(world: World, host: Ref, name: str) -> bool:
    """Whether `x.name` may well mean something that has nothing to do with `host`."""
    if is_common(world, name):
        return True
    family = set(classes.lineage(world, host).refs)
    lines = (classes.lineage(world, each) for each in owners(world, "upstream", name))
    return any(family.isdisjoint(line.refs) and not line.is_protocol for line in lines)


@query(False)
def suits_a_namesake(world: World, host: Ref, name: str, arguments: Arguments) -> bool:
    """Whether an everyday class, or an unrelated one of upstream's, takes these keywords too."""
    for outside in COMMON_CLASSES if arguments.keywords and name != "__init__" else ():
        place = definitions.member(world, outside, name)
        if isinstance(place, members.Place) and isinstance(place.value, Function):
            taken = {each.name for each in world.function(place.value.ref).parameters}
            if taken.issuperset(arguments.keywords):
                return True
    family = {ref for ref in classes.lineage(world, host).refs if world.member(ref, name)}
    for owner in owners(world, "upstream", name, methods=True) if name != "__init__" else ():
        if family.isdisjoint(classes.lineage(world, owner).refs):
            method = sole(members.value_of(world, Instance(owner), name, False))
            found = signatures.signature(world, method)
            named = found and all(map(found.named, arguments.keywords))
            if found and named and not mismatches(found, arguments):
                return True
    return False


def that_left(change: Change, name: str) -> list[Ref]:
    """Old's members by that name, if upstream now has none, and reads or sets none on anything."""
    assert change.old
    old, new = change.old.world, change.new.world
    holders = (
        Ref(m, each) for m in change.undefined.get(name, ()) for each in old.holders(m, name)
    )
    found = [owner.child(name) for owner in holders if members.own(old, owner, name)]
    if not found or is_common(new, name):
        return []
    spelt = (new.is_spelt("upstream", name, at) for at in ("attribute", "definition"))
    return [] if any(spelt) or any(owners(new, "upstream", name)) else found


def owners(world: World, role: Role, name: str, *, methods: bool = False) -> Iterator[Ref]:
    """One side's classes that have a member by that name themselves."""
    defining = world.spelling(role, name, "definition")
    others = () if methods else world.spelling(role, name)
    for module in within_budget(dict.fromkeys((*defining, *others))):
        yield from (Ref(module, owner) for owner in world.holders(module, name))

"""Other classes with a member of the same name, which a value of unknown type may be instead."""

from collections.abc import Iterator

from stages.evidence.budget import within_budget
from stages.model.library import COMMON_CLASSES
from stages.model.verdict import Ref
from stages.semantics.binding import Arguments, mismatches
from stages.semantics.infer import classes, definitions, members, signatures
from stages.semantics.values import Function, Instance, sole
from stages.world import World, query


@query(False)
def is_common(world: World, name: str) -> bool:
    """Whether an everyday class of the standard library has it, as `dict` has `get`."""
    found = (definitions.member(world, outside, name) for outside in COMMON_CLASSES)
    return name != "__init__" and any(isinstance(each, members.Place) for each in found)


@query(False)
def has_namesake(world: World, host: Ref, name: str) -> bool:
    """Whether `x.name` may well mean something that has nothing to do with `host`."""
    if is_common(world, name):
        return True
    family = set(classes.lineage(world, host).refs)
    lines = (classes.lineage(world, each) for each in _owners(world, name, methods=False))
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
    for owner in _owners(world, name, methods=True) if name != "__init__" else ():
        if family.isdisjoint(classes.lineage(world, owner).refs):
            method = sole(members.value_of(world, Instance(owner), name, False))
            found = signatures.signature(world, method)
            named = found and all(map(found.named, arguments.keywords))
            if found and named and not mismatches(found, arguments):
                return True
    return False


def is_member(world: World, name: str) -> bool:
    """Whether upstream has a member by that name, or reads or sets one on anything."""
    spelt = (world.spelling("upstream", name, at) for at in ("attribute", "definition"))
    return any(spelt) or any(_owners(world, name, methods=False))


def _owners(world: World, name: str, *, methods: bool) -> Iterator[Ref]:
    """Upstream's classes that have a member by that name themselves."""
    defining = world.spelling("upstream", name, "definition")
    others = () if methods else world.spelling("upstream", name)
    for module in within_budget(dict.fromkeys((*defining, *others))):
        own = world.interface(module).members
        yield from (Ref(module, owner) for owner in own if name in own[owner])

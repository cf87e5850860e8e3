"""Can an attribute of one of upstream's objects still be assigned?"""

from stages.model.verdict import Fails, Ok, Ref, Verdict
from stages.rules.family import Family, raises
from stages.semantics.infer import members, records
from stages.semantics.infer.members import Place
from stages.semantics.values import Class, Instance
from stages.world import World

FAMILY = Family()
BECAME_READ_ONLY = FAMILY.rule(
    "member-became-read-only",
    "An attribute that is assigned can no longer be set.",
    raises("AttributeError"),
)


def of_store(world: World, owner: Instance, found: Place, name: str) -> Verdict:
    """The verdict on `owner.name = value`, where upstream defines that member at `found`."""
    is_frozen = records.is_frozen(world, Class(owner.ref)) or (
        records.is_sealed(world, found.owner) and name in world.layout(found.owner).annotated
    )
    if (found.settable and not is_frozen) or members.has_own_hook(world, owner.ref, "__setattr__"):
        return Ok()
    return refused(world, found.symbol, found.owner if is_frozen else None)


def refused(world: World, symbol: Ref, frozen: Ref | None) -> Verdict:
    """`frozen` is the record that refuses it, if it is not a property that does."""
    record = frozen and records.own_record(world, frozen)
    has_own_error = record and record.family in ("dataclass", "attrs")
    exception = "FrozenInstanceError" if has_own_error else "AttributeError"
    message, remedy = f"`{symbol.plain}` cannot be assigned", "Set it as upstream now does."
    failure = BECAME_READ_ONLY.failure(
        symbol, message, remedy, detail=symbol.last, exception=exception
    )
    return Fails((failure,))

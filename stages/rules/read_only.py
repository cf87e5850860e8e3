"""Can an attribute of one of upstream's objects still be assigned?"""

from stages.evidence import suppliers
from stages.model.verdict import Fails, Ok, Ref, Verdict
from stages.rules.family import Family, raises
from stages.semantics.infer import members, stores
from stages.semantics.infer.members import Place
from stages.semantics.values import Instance
from stages.world import World

FAMILY = Family()
BECAME_READ_ONLY = FAMILY.rule(
    "member-became-read-only",
    "An attribute that is assigned can no longer be set.",
    raises("AttributeError"),
)


def of_store(world: World, owner: Instance, found: Place, name: str) -> Verdict:
    """The verdict on `owner.name = value`, where upstream defines that member at `found`."""
    refusal = stores.refusal(world, owner, name)
    if refusal and (refusal.is_frozen or not _may_be_roomier(world, owner, name)):
        return refused(found.symbol, owner, refusal)
    if found.settable or members.has_own_hook(world, owner.ref, "__setattr__"):
        return Ok()
    return refused(found.symbol, owner, None)


def of_addition(world: World, owner: Instance, name: str, on_self: bool) -> stores.Refusal | None:
    """Why the object takes no attribute by a name that upstream does not define."""
    refusal = stores.refusal(world, owner, name)
    return None if refusal and not on_self and _may_be_roomier(world, owner, name) else refusal


def refused(symbol: Ref, owner: Instance, refusal: stores.Refusal | None) -> Verdict:
    """With no refusal, it is a property that has no setter."""
    message, remedy = f"`{symbol.plain}` cannot be assigned", "Set it as upstream now does."
    message += f": `{owner.ref.plain}` {refusal.why}" if refusal else ""
    exception = refusal.exception if refusal else "AttributeError"
    failure = BECAME_READ_ONLY.failure(
        symbol, message, remedy, detail=symbol.last, exception=exception
    )
    return Fails((failure,))


def _may_be_roomier(world: World, owner: Instance, name: str) -> bool:
    """Whether the value may be of a subclass that has the name. A plain one has a `__dict__`."""
    if owner.exact:
        return False
    return not stores.is_record(world, owner.ref) or bool(suppliers.heir(world, owner.ref, name))

"""Why an object refuses `obj.name = value`: it is frozen, or has no room for that name."""

from __future__ import annotations

from typing import NamedTuple

from stages.model.expr import UNBOUND, Expr, Lit, Op
from stages.model.library import (
    ATTRS_FROZEN,
    ATTRS_FROZEN_FIELD,
    DATACLASS_FROZEN,
    RECORD_BASES,
    VALIDATION_ERROR,
)
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members, models, records, spelled
from stages.semantics.infer.members import Place
from stages.semantics.infer.spelled import Spelled
from stages.semantics.values import Function, Instance, options
from stages.world import World, query


class Refusal(NamedTuple):
    exception: str
    why: str  # it follows the name of the class

    @property
    def is_frozen(self) -> bool:
        return self.why in (_FROZEN, _FROZEN_FIELD)


_FROZEN, _NO_ROOM = "is frozen", "takes no attribute that it does not declare"
_FROZEN_FIELD = "has frozen that field"


def refusal(world: World, owner: Instance, name: str) -> Refusal | None:
    """None if the store works, or something that cannot be followed has a say in it."""
    line = classes.lineage(world, owner.ref)
    hooked = (each for each in line.refs if not each.module.startswith("pydantic."))
    if name.startswith("__") or any(world.member(each, "__setattr__") for each in hooked):
        return None
    made = [(each, record) for each in line.refs if (record := records.own_record(world, each))]
    if made and made[0][1].family == "pydantic":
        return _of_model(world, owner.ref, name)
    for ref, record in made:
        if found := _if_frozen(world, owner, ref, record, name):
            return found
        if record.family == "msgspec" and "frozen" in dict(record.keywords):
            break  # a struct may thaw what its base froze
    if _is_managed(world, owner.ref, name):
        return None
    if made and (found := _of_field(world, *made[0], name)):
        return found
    slots = _slots(world, owner.ref)
    return None if slots is None or name in slots else Refusal("AttributeError", _NO_ROOM)


def is_record(world: World, ref: Ref) -> bool:
    """Whether it is a record, or extends one."""
    return any(records.own_record(world, each) for each in classes.lineage(world, ref).refs)


def _if_frozen(
    world: World, owner: Instance, ref: Ref, record: records.Record, name: str
) -> Refusal | None:
    is_field = _field(world, ref, name) is not None
    if record.family == "namedtuple":
        return Refusal("AttributeError", _FROZEN) if is_field else None
    if not records.is_frozen(world, ref):
        return None
    if record.family == "dataclass":  # a subclass that is not frozen itself may add attributes
        is_declared = isinstance(members.lookup(world, owner, name), Place)
        is_own = ref == owner.ref and (is_declared or bool(record.maker))
        return Refusal(DATACLASS_FROZEN, _FROZEN) if is_field or is_own else None
    return Refusal(ATTRS_FROZEN if record.family == "attrs" else "AttributeError", _FROZEN)


def _of_field(world: World, ref: Ref, record: records.Record, name: str) -> Refusal | None:
    """What the hooks of attrs, and a pydantic dataclass that validates assignments, refuse."""
    field = _field(world, ref, name)
    if record.family == "attrs" and field:
        hook = Spelled(ref.module, dict(record.keywords).get("on_setattr"))
        is_frozen = records.freezes(world, hook) if field.frozen is None else field.frozen
        return Refusal(ATTRS_FROZEN_FIELD, _FROZEN_FIELD) if is_frozen else None
    if not record.validates or models.major(world, ref) == 1:
        return None
    if not models.flag(world, models.settings(world, ref), "validate_assignment"):
        return None
    if field:
        return Refusal(VALIDATION_ERROR, _FROZEN_FIELD) if field.frozen else None
    is_closed = models.extra(world, ref) in ("ignore", "forbid")
    return Refusal(VALIDATION_ERROR, _NO_ROOM) if is_closed else None


def _of_model(world: World, ref: Ref, name: str) -> Refusal | None:
    """In the order of `BaseModel.__setattr__`."""
    if name.startswith("_"):
        return None
    field, place = _field(world, ref, name), members.find(world, ref, name, None, True)
    validates = models.flag(world, models.settings(world, ref), "validate_assignment")
    is_closed = models.extra(world, ref) in ("ignore", "forbid") and _is_in_view(world, ref)
    if models.major(world, ref) == 1:
        if field is None and is_closed:
            return Refusal("ValueError", _NO_ROOM)
        if models.is_frozen(world, ref):
            return Refusal("TypeError", _FROZEN)
        return Refusal("TypeError", _FROZEN_FIELD) if field and field.frozen and validates else None
    modes = _modes(place)
    if field is None and isinstance(place, Place) and name in world.layout(place.owner).annotated:
        return Refusal("AttributeError", "has it as a class variable")
    if "cached property" in modes:
        return None
    if models.is_frozen(world, ref):
        return Refusal(VALIDATION_ERROR, _FROZEN)
    if field:
        return Refusal(VALIDATION_ERROR, _FROZEN_FIELD) if field.frozen else None
    if _is_managed(world, ref, name) or not is_closed:
        return None
    return Refusal(VALIDATION_ERROR if validates else "ValueError", _NO_ROOM)


def _field(world: World, ref: Ref, name: str) -> records.Field | None:
    return next((field for field in records.fields(world, ref) if field.name == name), None)


def _modes(place: object) -> set[str]:
    values = options(place.value) if isinstance(place, Place) else ()
    return {each.mode for each in values if isinstance(each, Function)}


def _is_managed(world: World, ref: Ref, name: str) -> bool:
    """Whether the class has a property by that name, or what may be a descriptor."""
    place = members.find(world, ref, name, None, True)
    if not isinstance(place, Place) or _field(world, ref, name):
        return False
    if place.value:
        is_method = _modes(place) == {"function"} and isinstance(place.value, Function)
        return not is_method or bool(world.function(place.owner.child(name)).decorators)
    member = world.member(place.owner, name)
    return bool(member and member.value != UNBOUND and not isinstance(member.value, Lit))


def _is_in_view(world: World, ref: Ref) -> bool:
    """Whether all that makes the class is seen, or is a library whose ways are known."""
    line = classes.lineage(world, ref)
    known = [name for name in line.outside if name in RECORD_BASES]
    if len(known) < len(line.opaque):
        return False
    if line.metaclass and not line.metaclass.module.startswith(("pydantic.", "msgspec")):
        return False
    return not any(records.has_unknown_decorator(world, each) for each in line.refs)


@query()
def _slots(world: World, ref: Ref) -> frozenset[str] | None:
    """All that an instance has room for. None if it has a `__dict__`, or may have."""
    line, found = classes.lineage(world, ref), set[str]()
    if "typing.TypedDict" in line.outside or not _is_in_view(world, ref):
        return None
    for ancestor in line.refs:
        record, member = records.own_record(world, ancestor), world.member(ancestor, "__slots__")
        own: list[str | None] = []
        if record and record.slots:
            own += [field.name for field in records.fields(world, ancestor)]
        elif member is None:
            return None
        if member:
            own += _listed(spelled.followed(world, Spelled(ancestor.module, member.value)).expr)
        if None in own or "__dict__" in own:
            return None
        found.update(name for name in own if name)
        prefix = f"_{ancestor.last.lstrip('_')}"
        found.update(prefix + name for name in own if name and name.startswith("__"))
    return frozenset(found)


def _listed(slots: Expr) -> list[str | None]:
    """None stands for names that are computed."""
    if isinstance(slots, Op) and slots.op in ("tuple", "list", "set", "+", "dict"):
        parts = slots.args[:: 2 if slots.op == "dict" else 1]
        return [name for part in parts for name in _listed(part)]
    return [slots.text if isinstance(slots, Lit) and slots.kind == "str" else None]

"""The names and values of an enum whose members are all written out."""

from stages.model.expr import Call, Def, Expr, Lit
from stages.model.reasons import OutsideBase
from stages.model.verdict import Ref
from stages.semantics.infer import definitions, evaluate, members
from stages.semantics.values import Class, External, Value
from stages.world import World

_PLAIN_BASES = {
    OutsideBase(name)
    for name in ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "builtins.str", "builtins.int")
}


def lists(world: World, value: Value, key: str) -> bool | None:
    """Whether an enum has a member with this name or value. None for anything else."""
    if not (ref := plain_enum(world, value)):
        return None
    values = (each.text for each in values_of(world, ref) if isinstance(each, Lit))
    return key in world.layout(ref).bound or key in values


def values_of(world: World, ref: Ref) -> list[Expr]:
    is_named = OutsideBase("enum.StrEnum") in members.hidden(world, ref) and not defines(
        world, ref, "_generate_next_value_"
    )
    auto, scope = External("enum.auto"), evaluate.Scope(world, ref.module)
    return [
        Lit("str", name.lower())
        if is_named and isinstance(member.value, Call) and scope.value(member.value.func) == auto
        else member.value
        for name in world.layout(ref).bound
        if (member := world.member(ref, name)) and not isinstance(member.value, Def)
    ]


def defines(world: World, ref: Ref, hook: str) -> bool:
    found = members.find(world, ref, hook, None, True)
    return isinstance(found, members.Place) and not definitions.is_standard(found.owner)


def plain_enum(world: World, value: Value) -> Ref | None:
    """One of upstream's whose members are all in its own body."""
    if type(value) is not Class or not world.is_upstream(value.ref.module):
        return None
    ref = value.ref
    if not members.is_enum(world, ref) or not _PLAIN_BASES.issuperset(members.hidden(world, ref)):
        return None
    is_written_out = world.layout(ref).bound and not world.member(ref, "_ignore_")
    return ref if value.exact and is_written_out else None

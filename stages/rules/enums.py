"""Does an enum still have the member that is looked up by its name or value?"""

from stages.model.expr import UNBOUND, Call, Def, Expr, Lit, Op
from stages.model.reasons import OutsideBase
from stages.model.verdict import Fails, Ok, Ref
from stages.rules.family import Family, Judgement, raises
from stages.semantics.infer import definitions, evaluate, members
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Const, External, Value, text
from stages.world import World

FAMILY = Family()
ENUM_MEMBER_REMOVED = FAMILY.rule(
    "enum-member-removed",
    "An enum no longer has a member that is looked up by name or value.",
    raises("KeyError or ValueError"),
    is_removal=True,
)
_PLAIN_BASES = {
    OutsideBase(name)
    for name in ("enum.Enum", "enum.IntEnum", "enum.StrEnum", "builtins.str", "builtins.int")
}


def of_index(unit: Unit, node: Op) -> Judgement | None:
    """`Mode["FAST"]`."""
    if node.op != "index" or not (ref := _plain_enum(unit.world, unit.scope.value(node.args[0]))):
        return None
    name = text(unit.scope.value(node.args[1]))
    if name is None:
        return None
    if name in unit.world.layout(ref).bound:
        return ref.child(name), Ok()
    return _gone(ref.child(name), name, f"`{ref.plain}` has no `{name}`", "KeyError")


def of_call(unit: Unit, call: Call, callee: Class) -> Judgement | None:
    """`Mode("fast")`."""
    world, ref = unit.world, _plain_enum(unit.world, callee)
    given = unit.scope.value(call.args[0]) if len(call.args) == 1 else None
    if ref is None or not isinstance(given, Const) or type(given.value) not in (str, int):
        return None
    wanted = Lit("str" if isinstance(given.value, str) else "int", str(given.value))
    values = _values(world, ref)
    if wanted in values:
        return ref, Ok()
    if (
        _defines(world, ref, "_missing_")
        or _defines(world, ref, "__new__")
        or not all(
            value == UNBOUND or (isinstance(value, Lit) and value.kind in ("str", "int", "none"))
            for value in values
        )
    ):
        return None
    return _gone(
        ref, repr(given.value), f"`{ref.plain}` has no value {given.value!r}", "ValueError"
    )


def lists(world: World, value: Value, key: str) -> bool | None:
    """Whether an enum has a member with this name or value. None for anything else."""
    if not (ref := _plain_enum(world, value)):
        return None
    values = (each.text for each in _values(world, ref) if isinstance(each, Lit))
    return key in world.layout(ref).bound or key in values


def _values(world: World, ref: Ref) -> list[Expr]:
    is_named = OutsideBase("enum.StrEnum") in members.hidden(world, ref) and not _defines(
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


def _defines(world: World, ref: Ref, hook: str) -> bool:
    found = members.find(world, ref, hook, None, True)
    return isinstance(found, members.Place) and not definitions.is_standard(found.owner)


def _plain_enum(world: World, value: Value) -> Ref | None:
    """One of upstream's whose members are all in its own body."""
    if type(value) is not Class or not world.is_upstream(value.ref.module):
        return None
    ref = value.ref
    if not members.is_enum(world, ref) or not _PLAIN_BASES.issuperset(members.hidden(world, ref)):
        return None
    is_written_out = world.layout(ref).bound and not world.member(ref, "_ignore_")
    return ref if value.exact and is_written_out else None


def _gone(symbol: Ref, detail: str, message: str, exception: str) -> Judgement:
    remedy = "Look up a member that it has."
    failure = ENUM_MEMBER_REMOVED.failure(
        symbol, message, remedy, detail=detail, exception=exception
    )
    return symbol, Fails((failure,))

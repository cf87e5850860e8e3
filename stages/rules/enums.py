"""Does an enum still have the member that is looked up by its name or value?"""

from stages.model.expr import UNBOUND, Call, Lit, Op
from stages.model.verdict import Fails, Ok, Ref
from stages.rules.family import Family, Judgement, raises
from stages.semantics.enum_members import defines, plain_enum, values_of
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Const, text

FAMILY = Family()
ENUM_MEMBER_REMOVED = FAMILY.rule(
    "enum-member-removed",
    "An enum no longer has a member that is looked up by name or value.",
    raises("KeyError or ValueError"),
    is_removal=True,
)


def of_index(unit: Unit, node: Op) -> Judgement | None:
    """`Mode["FAST"]`."""
    if node.op != "index" or not (ref := plain_enum(unit.world, unit.scope.value(node.args[0]))):
        return None
    name = text(unit.scope.value(node.args[1]))
    if name is None:
        return None
    if name in unit.world.layout(ref).bound:
        return ref.child(name), Ok()
    return _gone(ref.child(name), name, f"`{ref.plain}` has no `{name}`", "KeyError")


def of_call(unit: Unit, call: Call, callee: Class) -> Judgement | None:
    """`Mode("fast")`."""
    world, ref = unit.world, plain_enum(unit.world, callee)
    given = unit.scope.value(call.args[0]) if len(call.args) == 1 else None
    if ref is None or not isinstance(given, Const) or type(given.value) not in (str, int):
        return None
    wanted = Lit("str" if isinstance(given.value, str) else "int", str(given.value))
    values = values_of(world, ref)
    if wanted in values:
        return ref, Ok()
    if (
        defines(world, ref, "_missing_")
        or defines(world, ref, "__new__")
        or not all(
            value == UNBOUND or (isinstance(value, Lit) and value.kind in ("str", "int", "none"))
            for value in values
        )
    ):
        return None
    return _gone(
        ref, repr(given.value), f"`{ref.plain}` has no value {given.value!r}", "ValueError"
    )


def _gone(symbol: Ref, detail: str, message: str, exception: str) -> Judgement:
    remedy = "Look up a member that it has."
    failure = ENUM_MEMBER_REMOVED.failure(
        symbol, message, remedy, detail=detail, exception=exception
    )
    return symbol, Fails((failure,))

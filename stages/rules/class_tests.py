"""Is what `isinstance` or a pattern is given still a class, and has it the pattern's fields?"""

from msgspec.structs import replace

from stages.model.expr import Lit, Op
from stages.model.library import PLAIN_DECORATORS
from stages.model.verdict import Absent, Fails, Ok, Ref
from stages.rules import attributes
from stages.rules.family import Effect, Family, Judgement, raises
from stages.semantics import shapes
from stages.semantics.infer import classes, functions, records
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Const, Function, Instance, Value, sole
from stages.world import World

FAMILY = Family()
NOT_A_CLASS = FAMILY.rule(
    "not-a-class",
    "What `isinstance`, `issubclass` or a class pattern is given is no longer a class.",
    raises("TypeError"),
)
FIELD_REMOVED = FAMILY.rule(
    "pattern-field-removed",
    "A class no longer has a field that a `case` pattern asks for.",
    Effect("never matches"),
    silent=True,
    needs_old=True,
)


def of_class(unit: Unit, row: int, node: Op) -> Judgement | None:
    world, value = unit.world, unit.scope.value(node.args[0])
    if isinstance(value, Class):
        return (value.ref, Ok()) if world.is_upstream(value.ref.module) else None
    symbol = unit.symbol_of(node.args[0]) if _is_no_class(world, value) else None
    if symbol is None:
        return None
    message = f"`{symbol.plain}` is {shapes.describe(world, value)}, and no class"
    remedy = "Test for the class of the objects that upstream now makes."
    return symbol, Fails((NOT_A_CLASS.failure(symbol, message, remedy, exception="TypeError"),))


def of_field(unit: Unit, row: int, node: Op) -> Judgement | None:
    """A named field, or the number of positional ones."""
    world, (instance, field) = unit.world, node.args
    value = sole(unit.scope.value(instance))
    if not isinstance(value, Instance) or not isinstance(field, Lit):
        return None
    if field.kind == "int":
        return _of_count(world, value.ref, int(field.text))
    symbol, verdict = attributes.of_attribute(unit, row, instance, field.text) or (None, None)
    if symbol and isinstance(verdict, Fails | Absent):
        message = f"`{value.ref.plain}` has no `{field.text}`"
        failure = FIELD_REMOVED.failure(
            symbol, message, "Match on a field that it has.", detail=field.text
        )
        return symbol, Absent((failure,), getattr(verdict, "opaque", ()))
    return (symbol, replace(verdict, trait=None)) if symbol and isinstance(verdict, Ok) else None


def _of_count(world: World, ref: Ref, count: int) -> Judgement | None:
    line = classes.lineage(world, ref)
    listed = next(filter(None, (world.member(each, "__match_args__") for each in line.refs)), None)
    record = records.own_record(world, ref)
    if listed and isinstance(listed.value, Op) and listed.value.op == "tuple":
        taken = len(listed.value.args)
    elif record and not listed and record.family in ("dataclass", "namedtuple", "attrs"):
        taken = sum(each.init and not each.keyword_only for each in records.fields(world, ref))
    elif not (
        listed or line.opaque or any(world.class_facts(each).decorators for each in line.refs)
    ):
        taken = 0
    else:
        return None
    if line.upstream is None or count <= taken:
        return (line.upstream, Ok()) if line.upstream else None
    message = (
        f"`{ref.plain}` has {taken} positional field{'s' * (taken != 1)}, and the pattern {count}"
    )
    failure = FIELD_REMOVED.failure(
        line.upstream, message, "Name the fields.", exception="TypeError"
    )
    return line.upstream, Absent((failure,), ())


def _is_no_class(world: World, value: Value) -> bool:
    if isinstance(value, Function):  # a decorator may make a class of it
        return PLAIN_DECORATORS.issuperset(functions.decorator_names(world, value.ref))
    if isinstance(value, Instance):
        line = classes.lineage(world, value.ref)
        return not (line.opaque or any(world.member(e, "__instancecheck__") for e in line.refs))
    return isinstance(value, Const) and value.value is not None

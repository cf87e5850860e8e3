"""Does a function or object that is passed to upstream still fit the parameter's declared type?"""

from collections.abc import Iterator

from stages.evidence import handed
from stages.model.expr import Attr, Call, Def, Expr, Global, Lambda, Param
from stages.model.verdict import Contract, Fails, Ok, Outcome, Ref
from stages.rules import contracts
from stages.rules.family import Effect, Family, Judgement
from stages.semantics import shapes
from stages.semantics.binding import Arguments, Slot, mismatches
from stages.semantics.infer import classes, functions, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Anonymous, Builtin, Const, Function, Instance, Value, sole
from stages.world import World

FAMILY = Family()
CALLBACK_MISMATCH = FAMILY.rule(
    "callback-mismatch",
    "What is passed to upstream no longer fits the declared callback or protocol.",
    Effect("fails when upstream calls it back"),
)
_MAKERS = (Def, Lambda, Global, Call)


def of_call(unit: Unit, row: int, call: Call) -> Iterator[Outcome]:
    """An outcome for each function or stand-in among the arguments, by its position."""
    scope, world = unit.scope, unit.world
    arguments: list[tuple[int | str, Expr]] = [*enumerate(call.args), *call.keywords]
    own = (
        (key, at, e)
        for key, arg in arguments
        for at, e in handed.items(unit, arg)
        if _is_own(unit, e)
    )
    given = [(key, at, scope.value(item)) for key, at, item in own]
    given = [each for each in given if _is_stand_in(unit, each[2])]
    found = signatures.signature(world, scope.value(call.func)) if given else None
    if found is None:
        return
    slots = dict(enumerate(found.positional))
    for key, at, value in given:
        slot = found.named(key) if isinstance(key, str) else slots.get(key)
        if slot and world.is_upstream(slot.symbol.module):
            wanted = None if at else functions.parameter(world, slot.symbol, slot.name)
            symbol, verdict = _of_argument(world, slot, wanted, value) or (slot.symbol, Ok())
            contract = Contract(slot.name, slot.symbol, Ref(unit.module))
            yield Outcome(row, f"{key}{at}", "call", symbol, verdict, contract=contract)


def argument(unit: Unit, call: Call, part: str) -> tuple[Expr, int]:
    """The argument that an outcome is about, and in how many containers it is."""
    arguments: list[tuple[int | str, Expr]] = [*enumerate(call.args), *call.keywords]
    parts = (
        (f"{key}{at}", each, at) for key, arg in arguments for at, each in handed.items(unit, arg)
    )
    return next((each, int(bool(at))) for name, each, at in parts if name == part)


def _is_own(unit: Unit, arg: Expr) -> bool:
    node = unit.scope.node(arg)
    if type(node) is not Attr:
        return type(node) in _MAKERS or (type(node) is Param and node.name == "self")
    base = unit.scope.value(node.base) if type(unit.scope.node(node.base)) is Param else None
    place = members.lookup(unit.world, base, node.name)
    return isinstance(place, members.Place) and isinstance(place.value, Function)


def _is_stand_in(unit: Unit, value: Value) -> bool:
    if isinstance(value, Instance):
        return classes.lineage(unit.world, value.ref).upstream is None
    return isinstance(value, Function | Anonymous)


def _of_argument(world: World, slot: Slot, wanted: Value, given: Value) -> Judgement | None:
    wanted = sole(wanted)
    if isinstance(wanted, Instance) and classes.lineage(world, wanted.ref).is_protocol:
        symbol, problems = wanted.ref, _of_protocol(world, wanted, given)
    elif isinstance(wanted, Builtin) and wanted.kind == "callable" and wanted.args:
        symbol, problems = slot.symbol, _of_callable(world, slot, wanted, given)
    else:
        return None
    failures = tuple(
        CALLBACK_MISMATCH.failure(symbol, message, "Change it to match.", detail=name)
        for name, message in problems.items()
    )
    return symbol, Fails(failures) if failures else Ok()


def _of_protocol(world: World, protocol: Instance, given: Value) -> dict[str, str]:
    """Only methods that both have: a protocol often lists more than one caller needs."""
    problems = {}
    for name in world.layout(protocol.ref).bound:
        theirs = members.value_of(world, protocol, name, False)
        ours = given if name == "__call__" else None
        if isinstance(given, Instance):
            ours = members.value_of(world, given, name, False)
        if isinstance(theirs, Function) and name != "__init__":
            found = [each for each in contracts.misfits(world, theirs, ours) if not each.latent]
            if found:
                subject: Ref = protocol.ref if name == "__call__" else theirs.ref
                problem = found[0].problem.format("this argument")
                problems[name] = f"`{subject.plain}` {problem}"
    return problems


def _of_callable(world: World, slot: Slot, wanted: Builtin, given: Value) -> dict[str, str]:
    (count, result), own = wanted.args, signatures.signature(world, given)
    if own and isinstance(count, Const) and mismatches(own, Arguments(count.value)):
        passed = f"{count.value} argument{'s' * (count.value != 1)}"
        problem = f"calls `{slot.name}` with {passed}, which the callback does not take"
    elif not shapes.fits(world, result, actual := contracts.given_result(world, given)):
        theirs, ours = shapes.describe(world, result), shapes.describe(world, actual)
        problem = f"expects {theirs} from `{slot.name}`, which gives {ours}"
    else:
        return {}
    return {"": f"`{slot.symbol.plain}` {problem}"}

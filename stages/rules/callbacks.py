"""Does a function or object that is passed to upstream still fit the parameter's declared type?"""

from stages.model.verdict import Fails, Failure, Ok, Ref
from stages.rules import contracts
from stages.rules.presence import Answer
from stages.semantics import shapes
from stages.semantics.binding import Arguments, Slot, mismatches
from stages.semantics.infer import classes, members, signatures
from stages.semantics.values import Builtin, Const, Function, Instance, Value, sole
from stages.world import World


def of_argument(world: World, slot: Slot, wanted: Value, given: Value) -> Answer | None:
    wanted = sole(wanted)
    if isinstance(wanted, Instance) and classes.lineage(world, wanted.ref).is_protocol:
        symbol, problems = wanted.ref, _of_protocol(world, wanted, given)
    elif isinstance(wanted, Builtin) and wanted.kind == "callable" and wanted.args:
        symbol, problems = slot.symbol, _of_callable(world, slot, wanted, given)
    else:
        return None
    failures = tuple(
        Failure("callback-mismatch", name, symbol, message, "Change it to match.", "")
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
                problem = found[0].problem.replace("the replacement", "this argument")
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

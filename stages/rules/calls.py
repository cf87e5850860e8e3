"""Do a call's arguments bind, and to the same parameters as before?"""

from msgspec.structs import replace

from stages.model.expr import Attr, Call, Def, Expr, Global, Import, Lambda, Lit
from stages.model.verdict import Absent, Fails, Failure, Ok, Ref, Unknown, Verdict
from stages.rules import contracts, presence
from stages.rules.presence import Answer
from stages.semantics import classes, functions, members, patching, shapes, signatures
from stages.semantics.binding import Arguments, Signature, mismatches
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
    Anonymous,
    Broken,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Function,
    Instance,
    Method,
    Missing,
    Value,
    is_none,
)

NO_SIGNATURE = "the signature of the target is not known"
REPLACED = "downstream replaces the target with something whose signature is not known"
_GETATTR = External("builtins.getattr")
_NOT_CALLABLE = ("sequence", "number", "text", "dict")


def of_call(unit: Unit, row: int, call: Call) -> Answer | None:
    callee = unit.scope.value(call.func)
    if callee is None or type(callee) is Method:
        return None
    if type(callee) is External:
        return _of_getattr(unit, row, call) if callee == _GETATTR else None
    if type(callee) is not Either:
        return _of_one(unit, call, callee)
    answers = [
        None if o is None else _of_one(unit, call, o) for o in callee.options if not is_none(o)
    ]
    return presence.combine(answers, callee.undecided)


def of_callbacks(unit: Unit, call: Call) -> list[tuple[str, Answer]]:
    """Functions that are passed to a parameter which declares how it will call them."""
    scope, world = unit.scope, unit.world
    arguments: list[tuple[int | str, Expr]] = [*enumerate(call.args), *call.keywords]
    given = [(key, arg) for key, arg in arguments if type(scope.node(arg)) in (Def, Lambda, Global)]
    found = signatures.signature(world, scope.value(call.func)) if given else None
    if found is None:
        return []
    answers = []
    for key, arg in given:
        slot = (
            found.named(key) if isinstance(key, str) else dict(enumerate(found.positional)).get(key)
        )
        callback = scope.value(arg)
        if (
            slot
            and world.is_upstream(slot.symbol.module)
            and isinstance(callback, Function | Anonymous)
        ):
            wanted = functions.parameter(world, slot.symbol, slot.name)
            if answer := contracts.of_callback(world, slot, wanted, callback):
                answers.append((str(key), answer))
    return answers


def drift(old: Ok, new: Ok) -> tuple[int, str, str] | None:
    """The first positional argument that lands elsewhere. A mere rename is harmless."""
    (landed, known), (lands, names) = _landing(old), _landing(new)
    for position, (before, after) in enumerate(zip(landed, lands, strict=False)):
        if before not in (after, "*") and (before in names or (after in known and after != "*")):
            return position, before, after
    return None


def landed(verdict: Ok) -> tuple[str, ...]:
    return _landing(verdict)[0]


def is_async(verdict: Ok) -> bool | None:
    return verdict.traits[0] == "async" if verdict.traits else None


def _landing(verdict: Ok) -> tuple[tuple[str, ...], tuple[str, ...]]:
    traits = verdict.traits
    if len(traits) < 2:
        return (), ()
    return tuple(traits[1].split()), tuple(traits[2].split())


def _of_one(unit: Unit, call: Call, callee: Value) -> Answer | None:
    world, scope = unit.world, unit.scope
    if isinstance(callee, Broken):
        if not callee.imported:  # the attribute's own site reports it
            return None
        return callee.missing.symbol, presence.missing(callee.missing, "")
    found = signatures.signature(world, callee)
    if found is None:
        return _without_signature(unit, call, callee)
    if found.upstream is None:
        return None
    arguments = signatures.arguments_of(scope, call)
    verdict = _bind(unit, found, arguments, callee)
    node = scope.node(call.func)
    replaced = patching.replacements(scope, node) if isinstance(node, Attr) else []
    if isinstance(node, Global | Import) and isinstance(callee, Function | Class):
        replaced = patching.of_definition(scope, callee.ref)
    for replacement in replaced:
        other = signatures.signature(world, replacement)
        if other is None:
            return found.upstream, Unknown(REPLACED)
        if other.upstream is None or not mismatches(other, arguments):
            return found.upstream, Ok()
    return found.upstream, verdict


def _bind(unit: Unit, found: Signature, arguments: Arguments, callee: Value) -> Verdict:
    wrong = mismatches(found, arguments)
    if not wrong:
        asynchronous = isinstance(callee, Function) and unit.world.function(callee.ref).is_async
        traits: tuple[str, ...] = ("async" if asynchronous else "sync",)
        if arguments.exact and not found.overloads:
            names = [slot.name for slot in found.positional[: arguments.exact]]
            names += ["*"] * (arguments.exact - len(names))
            traits += (" ".join(names), " ".join([slot.name for slot in found.slots]))
        return Ok(found.opaque, traits)
    failures = tuple(_failure(found, *each) for each in wrong)
    doubt = presence.UNDECIDED_VALUE if arguments.undecided else ""
    return Absent(failures, found.opaque, doubt) if found.opaque else Fails(failures, doubt)


def _failure(found: Signature, rule: str, name: str, symbol: Ref) -> Failure:
    target = (found.upstream or found.symbol).plain.removesuffix(".__init__")
    count = len(found.positional)
    message, remedy = {
        "call-unexpected-keyword": (f"does not take `{name}`", f"Stop passing `{name}`."),
        "call-missing-argument": (f"requires `{name}`", f"Pass `{name}`."),
        "call-too-many-arguments": (
            f"takes at most {count} positional argument{'s' * (count != 1)}",
            "Drop the argument that is gone, or pass it by keyword.",
        ),
        "call-duplicate-argument": (
            f"takes `{name}` where this call has a positional argument",
            "Drop or name the positional argument.",
        ),
    }[rule]
    return Failure(rule, name, symbol, f"`{target}` {message}", remedy)


def _without_signature(unit: Unit, call: Call, callee: Value) -> Answer | None:
    world = unit.world
    if isinstance(callee, Class) and members.is_enum(world, callee.ref):
        return None
    symbol = unit.symbol_of(call.func)
    if symbol is None and isinstance(callee, Instance) and callee.exact:
        symbol = classes.lineage(world, callee.ref).upstream
    if symbol is None:
        return None
    if isinstance(callee, Builtin) and callee.args[:1] == (Const(len(call.args)),):
        return symbol, Ok()  # a `Callable` that declares as many arguments
    plain = isinstance(callee, Instance) and members.lookup(world, callee, "__call__")
    if shapes.family(world, callee) in _NOT_CALLABLE or (
        isinstance(plain, Missing) and not plain.opaque
    ):
        message = f"`{symbol.plain}` is {shapes.describe(world, callee)}, which cannot be called"
        return symbol, Fails(
            (Failure("call-not-callable", "", symbol, message, "Read it instead."),)
        )
    known = callee is UNTYPED or isinstance(callee, Class | Instance | Builtin)
    return (symbol, Unknown(NO_SIGNATURE)) if known else None


def _of_getattr(unit: Unit, row: int, call: Call) -> Answer | None:
    name = call.args[1] if len(call.args) in (2, 3) else None
    if not isinstance(name, Lit) or name.kind != "str":
        return None
    answer = presence.of_attribute(unit, row, call.args[0], name.text)
    if answer and isinstance(answer[1], Ok):
        answer = answer[0], replace(answer[1], traits=())
    return presence.with_default(answer) if len(call.args) == 3 else answer

"""Do a call's arguments bind, and to the same parameters as before?"""

from msgspec.structs import replace

from stages.model.expr import (
    ANY_ARGUMENTS,
    Attr,
    Call,
    Def,
    Expr,
    Global,
    Import,
    Lambda,
    Lit,
    Op,
    Param,
    dotted,
)
from stages.model.library import AWAITERS, CONSUMERS, RUNNERS
from stages.model.verdict import Absent, Fails, Failure, Ok, Ref, Unknown, Verdict
from stages.rules import callbacks, enums, presence, results, subclasses
from stages.rules.presence import Answer
from stages.semantics import shapes
from stages.semantics.binding import Arguments, Signature, mismatches
from stages.semantics.infer import classes, functions, members, patching, signatures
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
    Module,
    Partial,
    Value,
    either,
    is_none,
    sole,
)
from stages.world import World

NO_SIGNATURE = "the signature of the target is not known"
REPLACED = "downstream replaces the target with something whose signature is not known"
_MAKERS = (Def, Lambda, Global, Call)
_FALLBACK = Const(None, True)
_NOT_CALLABLE = ("sequence", "number", "text", "dict")


def of_call(unit: Unit, row: int, call: Call) -> Answer | None:
    scope = unit.scope
    callee = scope.value(call.func)
    if callee is None:
        node = scope.node(call.func)
        is_executor = type(node) is Attr and node.name == "submit"
        return _of_deferred(unit, row, call) if is_executor else None
    if type(callee) is Method:
        return None
    if type(callee) is External:
        return _of_standard(unit, row, call, callee.name)
    if type(callee) is not Either:
        return _of_one(unit, row, call, callee)
    known = [option for option in callee.options if not is_none(option)]
    # One that only raises stands in for the others where they are not to be had.
    working = [o for o in known if not (isinstance(o, Function) and _refusal(unit.world, o))]
    answers = [option and _of_one(unit, row, call, option) for option in working or known]
    return presence.combine([answer or None for answer in answers], callee.undecided)


def of_callbacks(unit: Unit, call: Call) -> list[tuple[str, Answer]]:
    """Functions and objects that are passed to a parameter which declares how it will use them."""
    scope, world = unit.scope, unit.world
    arguments: list[tuple[int | str, Expr]] = [*enumerate(call.args), *call.keywords]
    given = [(key, scope.value(arg)) for key, arg in arguments if _is_own(unit, arg)]
    given = [(key, value) for key, value in given if _is_stand_in(unit, value)]
    found = signatures.signature(world, scope.value(call.func)) if given else None
    if found is None:
        return []
    answers, at = [], dict(enumerate(found.positional))
    for key, value in given:
        slot = found.named(key) if isinstance(key, str) else at.get(key)
        if slot and world.is_upstream(slot.symbol.module):
            wanted = functions.parameter(world, slot.symbol, slot.name)
            if answer := callbacks.of_argument(world, slot, wanted, value):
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


def _is_own(unit: Unit, arg: Expr) -> bool:
    node = unit.scope.node(arg)
    if type(node) is not Attr:
        return type(node) in _MAKERS
    base = unit.scope.value(node.base) if type(unit.scope.node(node.base)) is Param else None
    place = members.lookup(unit.world, base, node.name)
    return isinstance(place, members.Place) and isinstance(place.value, Function)


def _is_stand_in(unit: Unit, value: Value) -> bool:
    if isinstance(value, Instance):
        return classes.lineage(unit.world, value.ref).upstream is None
    return isinstance(value, Function | Anonymous)


def _of_standard(unit: Unit, row: int, call: Call, name: str) -> Answer | None:
    if name == "builtins.getattr":
        return _of_getattr(unit, row, call)
    if name == "importlib.import_module":
        return _of_import(unit, row)
    if name in AWAITERS and call.args and call.args[0] is not None:
        return results.of_use(unit, Op("await", call.args[:1]))
    if name in CONSUMERS:
        return results.of_argument(unit, call, CONSUMERS[name])
    if name in RUNNERS:
        return _of_deferred(unit, row, call)
    if name not in ("functools.partial", "dataclasses.replace") or not call.args:
        return None
    target, keywords = sole(unit.scope.value(call.args[0])), (*call.keywords, ("", None))
    if name == "dataclasses.replace":
        if not isinstance(target, Instance):
            return None
        return _of_one(unit, row, Call(None, (), keywords), Class(target.ref))
    if not isinstance(target, Function | Class):
        return None
    given = Call(call.args[0], (*call.args[1:], *ANY_ARGUMENTS), keywords)
    answer = _of_one(unit, row, given, target)
    is_called = unit.uses.sites[row].node in unit.callees  # then a failure is reported there
    return answer if answer and (isinstance(answer[1], Ok) or not is_called) else None


def _of_import(unit: Unit, row: int) -> Answer | None:
    value = unit.scope.value(unit.uses.sites[row].node)
    if isinstance(value, Broken):
        return value.missing.symbol, presence.missing(value.missing, "ModuleNotFoundError")
    is_upstream = isinstance(value, Module) and unit.world.is_upstream(value.name)
    return (Ref(value.name), Ok()) if isinstance(value, Module) and is_upstream else None


def _of_deferred(unit: Unit, row: int, call: Call) -> Answer | None:
    """A call that something else makes, given the function and its arguments."""
    target = sole(unit.scope.value(call.args[0])) if call.args else None
    if not isinstance(target, Function):
        return None
    answer = _of_one(unit, row, Call(call.args[0], call.args[1:], call.keywords), target)
    return answer and (answer[0], Ok(answer[1].opaque) if isinstance(answer[1], Ok) else answer[1])


def _of_broken(unit: Unit, row: int, call: Call, callee: Broken) -> Answer | None:
    node = unit.scope.node(call.func)
    if callee.imported:
        sites, nodes, name = unit.uses.sites, unit.uses.nodes, callee.missing.symbol.name
        imports = (at for at, site in enumerate(sites) if site.kind == "import")
        first = next((at for at in imports if dotted(nodes[sites[at].node]) == name), 0)
        if presence.is_put_back(unit, first, callee.missing):
            return None
        return callee.missing.symbol, presence.missing(callee.missing, "")
    # The attribute's own site reports it, unless downstream saved something under that name.
    saved = sole(either(patching.replacements(unit.scope, node))) if type(node) is Attr else None
    return _of_one(unit, row, call, saved) if isinstance(saved, Function) else None


def _of_one(unit: Unit, row: int, call: Call, callee: Value) -> Answer | None:
    world, scope = unit.world, unit.scope
    if isinstance(callee, Broken):
        return _of_broken(unit, row, call, callee)
    if callee == _FALLBACK:
        message = "the fall-back for a name that upstream lacks is None, which cannot be called"
        failure = Failure("call-not-callable", "", Ref(""), message, "Test for None first.")
        return Ref(""), Fails((failure,), "the call may be guarded in a way that cannot be seen")
    found = signatures.signature(world, callee)
    if found is None:
        return _without_signature(unit, call, callee)
    if found.upstream is None:
        return results.of_spread(unit, call, found)
    arguments = signatures.arguments_of(scope, call)
    if isinstance(callee, Partial):
        unknown = tuple(keyword for keyword in callee.keywords if not found.named(keyword))
        arguments = replace(arguments, keywords=(*arguments.keywords, *unknown))
    verdict = _bind(unit, found, arguments, callee)
    node = scope.node(call.func)
    replaced = patching.replacements(scope, node) if isinstance(node, Attr) else []
    if replaced and not unit.reads_callee(row):  # it calls what it saved before the patch
        replaced = []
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
    world = unit.world
    if not wrong and (refusal := _refusal(world, callee)):
        return Fails(refusal)
    if not wrong:
        asynchronous = isinstance(callee, Function) and world.function(callee.ref).is_async
        if asynchronous and isinstance(callee, Function):
            asynchronous = not functions.changes_result(world, callee.ref)
        traits: tuple[str, ...] = ("async" if asynchronous else "sync",)
        if arguments.exact and not found.overloads:
            names = [slot.name for slot in found.positional[: arguments.exact]]
            names += ["*"] * (arguments.exact - len(names))
            traits += (" ".join(names), " ".join([slot.name for slot in found.slots]))
        return Ok(found.opaque, traits)
    failures = tuple(_failure(found, *each) for each in wrong)
    doubt = presence.UNDECIDED_VALUE if arguments.undecided else ""
    return Absent(failures, found.opaque, doubt) if found.opaque else Fails(failures, doubt)


def _refusal(world: World, callee: Value) -> tuple[Failure, ...]:
    """Why a call that binds fails all the same."""
    if isinstance(callee, Class) and callee.exact and world.is_upstream(callee.ref.module):
        verdict = subclasses.abstract(world, callee.ref)
        lacking = verdict.failures[:1] if isinstance(verdict, Fails) else ()
        message, remedy = f"`{callee.ref.plain}` is abstract", "Use a subclass of it."
        return tuple(Failure("call-not-callable", "", callee.ref, message, remedy) for _ in lacking)
    facts = world.function(callee.ref) if isinstance(callee, Function) else None
    if isinstance(callee, Function) and facts and facts.only_raises and not facts.owner:
        message = f"`{callee.ref.plain}` does nothing but raise"
        failure = Failure("call-not-callable", "", callee.ref, message, "Stop using it.", "")
        return (
            ()
            if facts.decorators or dotted(facts.annotation).endswith(("NoReturn", "Never"))
            else (failure,)
        )
    return ()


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
        return enums.of_call(unit, call, callee)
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

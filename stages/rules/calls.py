"""Can the target be called, and do the call's arguments bind?"""

from msgspec.structs import replace

from stages.evidence import conditions
from stages.model.difference import Difference, Ruling
from stages.model.expr import (
    ANY_ARGUMENTS,
    Attr,
    Call,
    Global,
    Import,
    Lit,
    Op,
    Param,
    children,
    dotted,
)
from stages.model.library import AWAITERS, CONSUMERS, RUNNERS
from stages.model.reasons import Doubt, Reason
from stages.model.verdict import Absent, Binding, Fails, Failure, Ok, Ref, Unknown, Verdict
from stages.rules import attributes, enums, keywords, presence, results, subclasses, unions
from stages.rules.family import Family, Judgement, Pair, raises
from stages.semantics import shapes, spills
from stages.semantics.binding import Arguments, Mismatch, Signature, Wrong, mismatches, raised_by
from stages.semantics.infer import classes, functions, members, patching, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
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

FAMILY = Family()
_TYPE_ERROR = raises("TypeError")
UNEXPECTED_KEYWORD = FAMILY.rule(
    "call-unexpected-keyword", "A keyword is no longer taken.", _TYPE_ERROR
)
MISSING_ARGUMENT = FAMILY.rule(
    "call-missing-argument", "A required argument is not passed.", _TYPE_ERROR
)
TOO_MANY_ARGUMENTS = FAMILY.rule(
    "call-too-many-arguments", "Fewer positional arguments are taken.", _TYPE_ERROR
)
DUPLICATE_ARGUMENT = FAMILY.rule(
    "call-duplicate-argument",
    "A positional argument now fills a parameter that is also passed by keyword.",
    _TYPE_ERROR,
)
NOT_CALLABLE = FAMILY.rule(
    "call-not-callable",
    "The target can no longer be called.",
    _TYPE_ERROR,
    unraised=raises("an exception"),
)
_FALLBACK = Const(None, True)
_PLAIN_DATA = ("sequence", "number", "text", "dict")


class Why(Reason):
    HEIR_TAKES_THEM = "the receiver may be a `{}`, whose override takes these arguments"
    TESTS_PARAMETER = "it runs under a test of `{}`, which may be meant for old"
    TESTS_KIND = "it runs under a test of what kind of thing it calls"


def of_call(unit: Unit, row: int, call: Call) -> Judgement | None:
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
    return unions.combine([answer or None for answer in answers], callee.undecided)


def _of_standard(unit: Unit, row: int, call: Call, name: str) -> Judgement | None:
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
    target, named = sole(unit.scope.value(call.args[0])), (*call.keywords, ("", None))
    if name == "dataclasses.replace":
        if not isinstance(target, Instance):
            return None
        return _of_one(unit, row, Call(None, (), named), Class(target.ref))
    if not isinstance(target, Function | Class):
        return None
    given = Call(call.args[0], (*call.args[1:], *ANY_ARGUMENTS), named)
    answer = _of_one(unit, row, given, target)
    is_called = unit.uses.sites[row].node in unit.callees  # then a failure is reported there
    return answer if answer and (isinstance(answer[1], Ok) or not is_called) else None


def _of_import(unit: Unit, row: int) -> Judgement | None:
    value = unit.scope.value(unit.uses.sites[row].node)
    if isinstance(value, Broken):
        return value.missing.symbol, attributes.missing(value.missing, "ModuleNotFoundError")
    is_upstream = isinstance(value, Module) and unit.world.is_upstream(value.name)
    return (Ref(value.name), Ok()) if isinstance(value, Module) and is_upstream else None


def _of_deferred(unit: Unit, row: int, call: Call) -> Judgement | None:
    """A call that something else makes, given the function and its arguments."""
    target = sole(unit.scope.value(call.args[0])) if call.args else None
    if not isinstance(target, Function):
        return None
    answer = _of_one(unit, row, Call(call.args[0], call.args[1:], call.keywords), target)
    return answer and (answer[0], Ok(answer[1].opaque) if isinstance(answer[1], Ok) else answer[1])


def _of_broken(unit: Unit, row: int, call: Call, callee: Broken) -> Judgement | None:
    node = unit.scope.node(call.func)
    if callee.imported:
        sites, nodes, name = unit.uses.sites, unit.uses.nodes, callee.missing.symbol.name
        imports = (at for at, site in enumerate(sites) if site.kind == "import")
        first = next((at for at in imports if dotted(nodes[sites[at].node]) == name), 0)
        if presence.is_put_back(unit, first, callee.missing):
            return None
        return callee.missing.symbol, attributes.missing(callee.missing, "")
    # The attribute's own site reports it, unless downstream saved something under that name.
    saved = sole(either(patching.replacements(unit.scope, node))) if type(node) is Attr else None
    return _of_one(unit, row, call, saved) if isinstance(saved, Function) else None


def _of_one(unit: Unit, row: int, call: Call, callee: Value) -> Judgement | None:
    world, scope = unit.world, unit.scope
    if isinstance(callee, Broken):
        return _of_broken(unit, row, call, callee)
    if callee == _FALLBACK:
        message = "the fall-back for a name that upstream lacks is None, which cannot be called"
        failure = _not_callable(Ref(""), message, "Test for None first.")
        return Ref(""), Fails((failure,), Doubt.MAY_BE_GUARDED)
    found = signatures.signature(world, callee)
    if found is None:
        return _without_signature(unit, call, callee)
    if found.upstream is None:
        found = _through_upstream(world, callee, found)
    if found.upstream is None:
        return results.of_spread(unit, call, found)
    arguments = signatures.arguments_of(scope, call)
    if isinstance(callee, Partial):
        unknown = tuple(keyword for keyword in callee.keywords if not found.named(keyword))
        arguments = replace(arguments, keywords=(*arguments.keywords, *unknown))
    verdict = _bind(unit, call, found, arguments, callee)
    node = scope.node(call.func)
    replaced = patching.replacements(scope, node) if isinstance(node, Attr) else []
    if replaced and not unit.reads_callee(row):  # it calls what it saved before the patch
        replaced = []
    if isinstance(node, Global | Import) and isinstance(callee, Function | Class):
        replaced = patching.of_definition(scope, callee.ref)
    for replacement in replaced:
        other = signatures.signature(world, replacement)
        if other is None:
            return found.upstream, Unknown(Doubt.REPLACED)
        if other.upstream is None or not mismatches(other, arguments):
            return found.upstream, Ok()
    return found.upstream, verdict


def _bind(unit: Unit, call: Call, found: Signature, arguments: Arguments, callee: Value) -> Verdict:
    world = unit.world
    wrong = [e for e in mismatches(found, arguments) if not spills.is_swallowed(world, found, e)]
    if not wrong and (refusal := _refusal(world, callee)):
        return Fails(refusal)
    if not wrong:
        asynchronous = isinstance(callee, Function) and world.function(callee.ref).is_async
        if asynchronous and isinstance(callee, Function):
            asynchronous = not functions.changes_result(world, callee.ref)
        trait = Binding(
            asynchronous, declared=signatures.filled_annotations(world, found, arguments)
        )
        refused, trait = keywords.of_binding(unit, call, found, arguments, trait)
        if refused or not arguments.exact or found.overloads:
            return Fails(refused) if refused else Ok(found.opaque, trait)
        landed = [slot.name for slot in found.positional[: arguments.exact]]
        landed += ["*"] * (arguments.exact - len(landed))
        parameters = tuple([slot.name for slot in found.slots])
        gathers = next((slot.name for slot in found.slots if slot.kind == "*"), "")
        trait = replace(trait, landed=tuple(landed), parameters=parameters, gathers=gathers)
        return Ok(found.opaque, trait)
    written = [e for e in wrong if e.wrong is Wrong.UNEXPECTED and e.name in dict(call.keywords)]
    doubt = Doubt.UNDECIDED_VALUE if arguments.undecided and not written else None
    wrong = written if arguments.undecided and written else wrong  # these fail with any mapping
    certain = [each for each in wrong if not _may_be_option(found, each)]
    exception = raised_by(found, certain or wrong)
    failures = tuple(_failure(world, found, each, exception) for each in wrong)
    unseen = signatures.unseen(world, found, wrong)
    return Absent(failures, unseen, doubt) if unseen else Fails(failures, doubt)


def _refusal(world: World, callee: Value) -> tuple[Failure, ...]:
    """Why a call that binds fails all the same."""
    if isinstance(callee, Class) and callee.exact and world.is_upstream(callee.ref.module):
        verdict = subclasses.abstract(world, callee.ref)
        lacking = verdict.failures[:1] if isinstance(verdict, Fails) else ()
        message, remedy = f"`{callee.ref.plain}` is abstract", "Use a subclass of it."
        return tuple(_not_callable(callee.ref, message, remedy) for _ in lacking)
    facts = world.function(callee.ref) if isinstance(callee, Function) else None
    if isinstance(callee, Function) and facts and facts.only_raises and not facts.owner:
        message = f"`{callee.ref.plain}` does nothing but raise"
        failure = NOT_CALLABLE.failure(callee.ref, message, "Stop using it.")
        return (
            ()
            if facts.decorators or dotted(facts.annotation).endswith(("NoReturn", "Never"))
            else (failure,)
        )
    return ()


def _not_callable(symbol: Ref, message: str, remedy: str) -> Failure:
    return NOT_CALLABLE.failure(symbol, message, remedy, exception="TypeError")


def _through_upstream(world: World, callee: Value, found: Signature) -> Signature:
    """An outside base's method or constructor as upstream's, if one of its classes inherits it."""
    owner = callee.receiver if isinstance(callee, Function) else callee
    if not isinstance(owner, Instance | Class) or not world.is_context(found.symbol.module):
        return found
    nearest = classes.lineage(world, owner.ref).upstream
    return replace(found, upstream=nearest.child(found.symbol.last)) if nearest else found


def _may_be_option(found: Signature, mismatch: Mismatch) -> bool:
    """Any of Triton's backends may have options of its own. None is in upper case."""
    is_spare = found.binder == "launch" and mismatch.wrong is Wrong.UNEXPECTED
    return is_spare and not mismatch.name.isupper()


def _failure(world: World, found: Signature, mismatch: Mismatch, exception: str) -> Failure:
    _, name, symbol = mismatch
    if found.upstream and world.is_context(symbol.module):
        symbol = found.upstream
    target = (found.upstream or found.symbol).plain.removesuffix(".__init__")
    count = len(found.positional)
    keyword = next((slot.keyword for slot in found.slots if slot.name == name), name)
    rule, message, remedy = {
        Wrong.UNEXPECTED: (
            UNEXPECTED_KEYWORD,
            f"does not take `{name}`",
            f"Stop passing `{name}`.",
        ),
        Wrong.MISSING: (MISSING_ARGUMENT, f"requires `{keyword}`", f"Pass `{keyword}`."),
        Wrong.TOO_MANY: (
            TOO_MANY_ARGUMENTS,
            f"takes at most {count} positional argument{'s' * (count != 1)}",
            "Drop the argument that is gone, or pass it by keyword.",
        ),
        Wrong.DUPLICATE: (
            DUPLICATE_ARGUMENT,
            f"takes `{name}` where this call has a positional argument",
            "Drop or name the positional argument.",
        ),
    }[mismatch.wrong]
    message = f"`{target}` {message}"
    failure = rule.failure(symbol, message, remedy, detail=name, exception=exception)
    # It is a finding only if the kernel had that parameter at old, and it hides no other failure.
    is_open = _may_be_option(found, mismatch)
    return replace(failure, partial=True, latent="review") if is_open else failure


def _without_signature(unit: Unit, call: Call, callee: Value) -> Judgement | None:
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
    if shapes.family(world, callee) in _PLAIN_DATA or (
        isinstance(plain, Missing) and not plain.opaque
    ):
        message = f"`{symbol.plain}` is {shapes.describe(world, callee)}, which cannot be called"
        return symbol, Fails((_not_callable(symbol, message, "Read it instead."),))
    known = callee is UNTYPED or isinstance(callee, Class | Instance | Builtin)
    return (symbol, Unknown(Doubt.NO_SIGNATURE)) if known else None


def _of_getattr(unit: Unit, row: int, call: Call) -> Judgement | None:
    name = call.args[1] if len(call.args) in (2, 3) else None
    if not isinstance(name, Lit) or name.kind != "str":
        return None
    answer = attributes.of_attribute(unit, row, call.args[0], name.text)
    if answer and isinstance(answer[1], Ok):
        answer = answer[0], replace(answer[1], trait=None)
    return attributes.with_default(answer) if len(call.args) == 3 else answer


@FAMILY.confirms(*FAMILY.rules)
def _unless_overridden_to_fit(pair: Pair, found: Difference) -> Ruling:
    """A receiver of upstream's type may be downstream's subclass, which kept the old parameters."""
    unit, call = pair.after, pair.node
    callee = unit.scope.node(call.func) if isinstance(call, Call) else None
    if found.severity != "break" or not (isinstance(call, Call) and isinstance(callee, Attr)):
        return found
    world, receiver = unit.world, sole(unit.scope.value(callee.base))
    if not isinstance(receiver, Instance) or receiver.exact:
        return found
    for heir in (
        unit.joined.subclasses(receiver.ref) if world.is_upstream(receiver.ref.module) else ()
    ):
        own = signatures.signature(
            world, members.value_of(world, Instance(heir), callee.name, False)
        )
        arguments = signatures.arguments_of(unit.scope, call)
        if own and own.upstream is None and not mismatches(own, arguments):
            return found.doubted(Why.HEIR_TAKES_THEM(heir.plain))
    return found


@FAMILY.confirms(UNEXPECTED_KEYWORD, MISSING_ARGUMENT)
def _unless_parameter_is_tested(pair: Pair, found: Difference) -> Ruling:
    """An override that serves two releases tests for the parameter that only one of them passes."""
    unit, failure, function = pair.after, found.failure, pair.site.scope
    if found.severity != "break":
        return found
    if UNEXPECTED_KEYWORD.gave(failure):
        # Upstream no longer passes a parameter that it dropped, but anyone may to a constructor.
        own, called = Ref(unit.module, function), failure.symbol.last
        if called == "__init__" or not conditions.replaces(unit.joined, own, called):
            return found
    level = list(conditions.open_tests(unit, found.site))
    for _ in range(4):  # any deeper, and the test is about something that is made from it
        if any(unit.scope.node(each) == Param(function, failure.detail) for each in level):
            return found.doubted(Why.TESTS_PARAMETER(failure.detail))
        level = [child for each in level for child in children(unit.scope.node(each))]
    return found


@FAMILY.confirms(NOT_CALLABLE)
def _unless_kind_is_tested(pair: Pair, found: Difference) -> Ruling:
    is_tested = conditions.is_under_kind_test(pair.after, found.site, found.failure.symbol.last)
    return found.dropped(Why.TESTS_KIND()) if is_tested else found

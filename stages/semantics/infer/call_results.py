"""What calls give."""

from __future__ import annotations

from stages.model.expr import Attr, Call, Def, Expr, Global, Op, Param
from stages.model.library import CONTEXT_MANAGERS, METACLASS_HELPER, VERSION_PARSERS
from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.binding import POSITIONAL, mismatches
from stages.semantics.infer import (
    classes,
    containers,
    definitions,
    evaluate,
    functions,
    generics,
    interpret,
    patching,
    probes,
    signatures,
    stdlib_calls,
    types,
)
from stages.semantics.values import (
    SELF,
    UNDECIDED,
    UNTYPED,
    Anonymous,
    Bindings,
    Broken,
    Built,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Form,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Partial,
    Table,
    Value,
    either,
    is_none,
    options,
    or_else,
    present,
    widen,
)
from stages.world import World, query


def call_value(scope: evaluate.Scope, call: Call) -> Value:
    node = scope.node(call.func)
    if type(node) is Op and node.op == "super":
        return stdlib_calls.super_object(scope, node.args[0], call)
    callee = scope.value(call.func)
    if scope.joined and type(node) is Attr:
        callee = either(patching.replacements(scope, node)) or callee
    if type(callee) is not Either:
        return _result(scope, callee, call)
    found = [_result(scope, option, call) for option in callee.options if not is_none(option)]
    return either(found, callee.undecided)


@query()
def returned(world: World, function: Function, arguments: Bindings) -> Value:
    """The result of a call: what is declared, or else what the body returns."""
    ref, facts = function.ref, world.function(function.ref)
    if definitions.is_standard(ref):  # most results of its stubs are type variables
        return None
    variables = generics.bindings(world, function.receiver, ref.owner) if facts.annotation else ()
    value = types.declared(evaluate.Scope(world, ref.module, bindings=variables), facts.annotation)
    if function.receiver:
        own = (
            Instance(function.receiver.ref, args=getattr(function.receiver, "args", ()))
            if isinstance(function.receiver, Instance | Class)
            else None
        )
        first = facts.parameters[0] if facts.parameters else None
        if first and first.annotation is not None and first.annotation == facts.annotation:
            value = own
        value = either([own if option is SELF else option for option in options(value)])
        arguments += (((ref.name, first.name), function.receiver),) if first else ()
    if facts.decorators and functions.changes_result(world, ref):
        return None
    if facts.decorators and (wrapper := functions.builder(world, ref)):
        return returned(world, Function(wrapper), ())
    vague = _is_vague(value)
    # A decorator that cannot be followed may give something else than the body does.
    found = signatures.signature(world, function) if facts.decorators else None
    is_wrapped = bool(found and found.opaque)
    if (facts.annotation is None or vague or is_factory(world, ref)) and not is_wrapped:
        value = or_else(inferred(world, function, function.closure + arguments), value)
    names = functions.decorator_names(world, ref)
    if kind := next((CONTEXT_MANAGERS[name] for name in names if name in CONTEXT_MANAGERS), None):
        return Builtin(kind, (containers.element(world, value),))
    if facts.is_generator:
        kind = "async iterator" if facts.is_async else "iterator"
        return None if is_wrapped else Builtin(kind, (containers.element(world, value),))
    if facts.is_async and not (isinstance(value, Builtin) and value.kind == "async iterator"):
        return Builtin("awaitable" if is_wrapped else "coroutine", (value,))
    return value


def follows_body(world: World, ref: Ref) -> bool:
    """Whether what a function returns has a say in its result, besides its annotation."""
    annotation = world.function(ref).annotation
    declared = types.declared(evaluate.Scope(world, ref.module), annotation)
    return annotation is None or _is_vague(declared) or is_factory(world, ref)


@query(False)
def is_factory(world: World, ref: Ref) -> bool:
    """Whether it returns a function or class that it makes, which says more than an annotation."""
    scope = evaluate.Scope(world, ref.module)
    declared = types.declared(scope, world.function(ref).annotation)
    if not (declared is None or (isinstance(declared, Builtin) and declared.kind == "callable")):
        return False
    values = world.returns(ref).values
    return bool(values) and all(
        isinstance(value, Def) or (isinstance(value, Call) and value.func == Global("type"))
        for value in values
    )


def _is_vague(declared: Value) -> bool:
    if isinstance(declared, Items):  # `tuple[int]` is often meant as `tuple[int, ...]`
        return len(declared.items) == 1
    is_open = isinstance(declared, Builtin) and declared.kind in ("callable", "tuple")
    return isinstance(declared, Builtin) and is_open and not any(declared.args[:1])


def inferred(world: World, function: Function, bindings: Bindings) -> Value:
    ref, returns = function.ref, world.returns(function.ref)
    scope = evaluate.Scope(world, ref.module, bindings=bindings)
    if world.function(ref).is_generator:
        return Builtin("iterator", (either([widen(scope.value(v)) for v in returns.yields]),))
    found = either([_made(scope, value) for value in returns.values])
    if type(found) is not Either or found.undecided:
        return found
    if any(isinstance(o, Partial) and o.function == Function(ref) for o in found.options):
        return None  # a decorator with optional arguments, which give one result or the other
    return either(classes.narrowest(world, found.options))


def _made(scope: evaluate.Scope, expr: Expr) -> Value:
    value = scope.value(expr)
    if isinstance(expr, Def) and isinstance(value, Class):
        bases = scope.world.class_facts(value.ref).bases
        given = [scope.value(base) for base in bases if isinstance(base, Param)]
        if given:
            return Built((value, *given), Table({}))
    return value if isinstance(expr, Op) and expr.op == "dict" else widen(value)


def _result(scope: evaluate.Scope, callee: Value, call: Call) -> Value:
    world = scope.world
    match callee:
        case Function():
            return _function_result(scope, callee, call)
        case External():
            if callee.name in world.predicates:
                return probes.predicate(scope, callee.name, call)
            return stdlib_calls.result(scope, callee.name, call)
        case Class():
            if callee.ref.last in VERSION_PARSERS and (parsed := probes.parsed(scope, call)):
                return parsed
            return Instance(callee.ref, callee.exact)
        case Method():
            needed = callee.name in ("get", "pop") or isinstance(callee.receiver, Const)
            args = [scope.value(arg) for arg in call.args] if needed else []
            return containers.method_result(world, callee, args, scope.running)
        case Instance():
            method = signatures.call_method(world, callee)
            return method and _function_result(scope, method, call)
        case Anonymous():
            return widen(callee.result)
        case Partial():
            return either([_result(scope, option, call) for option in present(callee.function)])
        case Form():
            return callee.instance
        case Builtin(kind="callable") if callee.args:
            return callee.args[-1]
        case Broken() if scope.running:
            return callee
    if callee is UNDECIDED or (scope.running and stdlib_calls.takes_probe(scope, call)):
        return UNDECIDED
    return None


def _function_result(scope: evaluate.Scope, function: Function, call: Call) -> Value:
    world, ref = scope.world, function.ref
    if world.predicates and str(ref) in world.predicates:
        return probes.predicate(scope, str(ref), call)
    facts = world.function(ref)
    helper = (
        world.is_downstream(ref.module) and len(facts.parameters) < 4 and world.returns(ref).probes
    )
    if scope.running or helper:
        given = _known_arguments(scope, function, call)
        wanted = helper or any(constants.is_probe(value) for _, value in given)
        value = interpret.run(world, function, given) if wanted else None
        if (scope.running and wanted) or any(map(interpret.is_answer, options(value))):
            return value
    if ref.last in VERSION_PARSERS and (parsed := probes.parsed(scope, call)):
        return parsed
    if ref.name == METACLASS_HELPER:
        return stdlib_calls.with_metaclass(scope, call)
    if facts.overloads:
        value = _overloaded(scope, function, call)
    else:
        given = _known_arguments(scope, function, call, Table) if is_factory(world, ref) else ()
        value = returned(world, function, given)
    return UNTYPED if value is None and world.is_upstream(ref.module) else value


def _overloaded(scope: evaluate.Scope, function: Function, call: Call) -> Value:
    world, arguments = scope.world, signatures.arguments_of(scope, call)
    found = []
    for name in world.function(function.ref).overloads:
        overload = Function(Ref(function.ref.module, name), function.mode, function.receiver)
        own = signatures.declared(world, overload.ref)
        own = signatures.given(own, int(function.receiver is not None), ())
        if not mismatches(own, arguments):
            found.append(returned(world, overload, ()))
    return either(found)


def _known_arguments(
    scope: evaluate.Scope, function: Function, call: Call, *also: type
) -> Bindings:
    parameters = scope.world.function(function.ref).parameters[int(function.receiver is not None) :]
    names = [parameter.name for parameter in parameters if parameter.kind in POSITIONAL]
    given = [*zip(names, call.args, strict=False), *call.keywords]
    values = [((function.ref.name, name), scope.value(expr)) for name, expr in given]
    return tuple(
        (key, value) for key, value in values if _is_simple(value) or isinstance(value, also)
    )


def _is_simple(value: Value) -> bool:
    """Calls are followed once for each set of arguments, so those must not be able to grow."""
    if isinstance(value, Items):
        return all(isinstance(item, Const | Class) for item in value.items)
    return value is UNDECIDED or isinstance(
        value, Const | Module | Class | Function | Instance | External
    )

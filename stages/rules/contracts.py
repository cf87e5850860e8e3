"""Can downstream's function stand in for upstream's? Overrides, patches and callbacks all ask."""

from collections.abc import Mapping
from typing import NamedTuple

from stages.model.expr import Call, Expr, Global, Parameter
from stages.model.library import CONTEXT_MANAGERS
from stages.model.verdict import Absent, Contract, Fails, Failure, Ok, Ref
from stages.rules.family import Pair, Rule
from stages.rules.parameters import Misfit, MisfitKind, of_signatures
from stages.semantics import shapes
from stages.semantics.binding import Signature
from stages.semantics.infer import call_results, containers, evaluate, functions, signatures, types
from stages.semantics.values import (
    NO,
    Anonymous,
    Builtin,
    Function,
    Items,
    Partial,
    Value,
    either,
    is_none,
    options,
    present,
    sole,
    widen,
)
from stages.world import World


class Replacement(NamedTuple):
    """One way to stand in for upstream: what a message calls it, and the rule for each misfit."""

    noun: str
    rules: Mapping[MisfitKind, Rule]

    def failures(self, found: list[Misfit], symbol: Ref) -> tuple[Failure, ...]:
        return tuple(
            self.rules[each.kind].failure(
                symbol,
                f"`{symbol.plain}` {each.problem.format(self.noun)}",
                each.remedy,
                detail=each.name,
                latent=each.latent,
            )
            for each in found
        )


def misfits(world: World, original: Value, replacement: Value) -> list[Misfit]:
    """How a replacement fails to fit. Both are given as upstream calls them: methods are bound."""
    if _only_raises(world, replacement):
        return []
    expected, own = expected_signature(world, original), signatures.signature(world, replacement)
    found = of_signatures(expected, own) if expected and own else []
    if isinstance(original, Function):
        found += _of_results(world, original, replacement)
    return found


def expected_signature(world: World, original: Value) -> Signature | None:
    found = signatures.signature(world, original)
    return None if found is None or found.overloads else found


def contract(
    world: World, name: str, host: Ref, original: Value, replacement: Value
) -> Contract | None:
    expected, own = expected_signature(world, original), signatures.signature(world, replacement)
    if expected is None or expected.upstream is None:
        return None
    symbol = original.ref if isinstance(original, Function) else expected.upstream
    if own is None or _only_raises(world, replacement):
        return Contract(name, symbol, host)
    gives = sole(given_result(world, replacement))
    arity = len(gives.items) if isinstance(gives, Items) and gives.kind == "tuple" else None
    undeclared = isinstance(original, Function) and not present(
        call_results.returned(world, original, ())
    )
    exposed = (arity is not None and undeclared) or any(
        expected.has(kind) and not own.has(kind) for kind in ("*", "**")
    )
    takes = taken(world, replacement)
    return Contract(name, symbol, host, takes, arity, exposed or bool(of_signatures(expected, own)))


def taken(world: World, function: Value) -> tuple[Parameter, ...] | None:
    own = signatures.signature(world, function)
    return tuple(Parameter(s.name, s.kind, s.required) for s in own.slots) if own else None


def standing(pair: Pair) -> tuple[Contract, Contract] | None:
    """The old and new contracts of a replacement whose plain target exists in both worlds."""
    was, now = pair.old and pair.old.contract, pair.new.contract
    if not (pair.old and was and now and isinstance(pair.old.verdict, Ok | Fails)):
        return None
    is_special = now.name.startswith("__") or now.takes is None
    return None if isinstance(pair.new.verdict, Absent) or is_special else (was, now)


def is_left_behind(was: Contract, now: Contract) -> bool:
    """Whether the patched module used to define the function, and now only imports it."""
    return not now.host.name and was.original.module == now.host.module != now.original.module


def given_result(world: World, value: Value, exact: bool = False) -> Value:
    """What a function really returns; its annotation may be out of date.

    With `exact`, guards are followed, so that the returns for other versions do not count.
    """
    if isinstance(value, Partial):
        return given_result(world, sole(value.function), exact)
    if isinstance(value, Anonymous):
        return value.result
    if not isinstance(value, Function):
        return None
    facts = world.function(value.ref)
    if facts.is_generator or CONTEXT_MANAGERS.keys() & functions.decorator_names(world, value.ref):
        return call_results.returned(world, value, ())
    receiver = (
        (((value.ref.name, facts.parameters[0].name), value.receiver),)
        if value.receiver and facts.parameters
        else ()
    )
    scope = evaluate.Scope(world, value.ref.module, bindings=receiver)
    returned = world.returns(value.ref).values
    if exact and returned:
        live = [s for s in world.steps(value.ref) if NO not in map(scope.truth, s.tests)]
        returned = tuple(step.value for step in live if not step.raises)
    found = []
    for expr in returned:
        seen = widen(scope.value(expr))
        vague = not present(seen) or (isinstance(seen, Builtin) and not any(seen.args))
        declared = types.declared(scope, facts.annotation) if vague and not is_none(seen) else None
        # An annotation that allows several shapes does not say which this return has.
        found.append(declared if len(present(declared)) == 1 and not _passes_on(expr) else seen)
    result = either(found)
    return Builtin("coroutine", (result,)) if facts.is_async else result


def _only_raises(world: World, value: Value) -> bool:
    """Such a function fails whatever it is given, so its signature does not matter."""
    return isinstance(value, Function) and world.function(value.ref).only_raises


def _passes_on(expr: Expr) -> bool:
    """A result that comes straight from a call is whatever the callee now gives."""
    return isinstance(expr, Call) and expr.func != Global("tuple")


def _of_results(world: World, original: Function, replacement: Value) -> list[Misfit]:
    expected = call_results.returned(world, original, ())
    given = given_result(world, replacement)
    awaited, awaitable = is_awaitable(expected), is_awaitable(given)
    if awaited and not awaitable and _is_plain(world, replacement, given):
        problem = "is `async`, and {} is not"
        return [Misfit(MisfitKind.ASYNC, "", problem, "Make it `async`.")]
    is_async = isinstance(replacement, Function) and world.function(replacement.ref).is_async
    if is_async and awaitable and not awaited:
        if world.function(original.ref).is_generator and world.function(original.ref).is_async:
            problem = "is an asynchronous generator, and {} is a coroutine"
            return [Misfit(MisfitKind.RESULT, "", problem, "Yield its items.")]
        if world.function(original.ref).is_async:  # the stub of an asynchronous generator
            return []
        problem = "is not `async`, and {} is"
        return [Misfit(MisfitKind.ASYNC, "", problem, "Drop `async`.")]
    if isinstance(expected, Builtin) and expected.kind == "context" and is_none(given):
        problem = "gives a context manager, and {} gives None"
        return [Misfit(MisfitKind.RESULT, "", problem, "Make it a context manager.")]
    if _returns_fit(world, expected, given):
        return []
    given = given_result(world, replacement, True)
    if _returns_fit(world, expected, given):
        return []
    real = sole(given_result(world, original))
    if isinstance(real, Items) and isinstance(given, Items) and _returns_fit(world, real, given):
        return []  # upstream's annotation is wrong
    expected, given = _unwrapped(world, expected), _unwrapped(world, given)
    given = next((o for o in present(given) if not shapes.fits(world, expected, o)), given)
    theirs, ours = shapes.contrast(world, expected, given)
    problem = f"gives {theirs}, and {{}} gives {ours}"
    return [Misfit(MisfitKind.RESULT, "", problem, "Return what upstream now expects.")]


def _is_plain(world: World, replacement: Value, given: Value) -> bool:
    """Whether it is sure to give something that cannot be awaited."""
    if isinstance(replacement, Function) and not world.returns(replacement.ref).values:
        return any(not step.raises for step in world.steps(replacement.ref))  # its body is `...`
    return all(shapes.family(world, option) != shapes.UNKNOWN for option in options(given))


def _returns_fit(world: World, expected: Value, given: Value) -> bool:
    return shapes.fits(world, _unwrapped(world, expected), _unwrapped(world, given))


def _unwrapped(world: World, value: Value) -> Value:
    if isinstance(value, Builtin) and value.kind == "context":
        return None if is_none(entered := containers.entered(world, value)) else entered
    return containers.awaited(world, value) if is_awaitable(value) else value


def is_awaitable(value: Value) -> bool:
    return any(
        isinstance(o, Builtin) and o.kind in ("coroutine", "awaitable") for o in options(value)
    )

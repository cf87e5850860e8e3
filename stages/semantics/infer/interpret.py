"""Following a small function on known arguments: a `__getattr__`, or a guard's helper."""

from __future__ import annotations

from stages.model.expr import NEVER, TOO_LARGE, Choice, Expr, Op
from stages.model.facts import Step
from stages.model.verdict import Ref
from stages.semantics.infer import evaluate
from stages.semantics.values import (
    MAYBE,
    NO,
    UNDECIDED,
    UNSURE,
    YES,
    Bindings,
    Broken,
    Const,
    Function,
    Missing,
    Value,
    decided,
    either,
    sole,
)
from stages.world import World, query

_RAISES = Broken(Missing("name", Ref("")))
REFUSED = Broken(Missing("name", Ref("", "refused")))  # it picks this name out to raise for it


def serve(world: World, getter: Value, name: str) -> Value:
    """What a `__getattr__` gives for a name: `Broken` if it raises, `UNDECIDED` if unsure."""
    function = sole(getter)
    if not isinstance(function, Function):
        return UNDECIDED
    parameters = world.function(function.ref).parameters
    if not parameters:
        return UNDECIDED
    given = (((function.ref.name, parameters[-1].name), Const(name, True)),)
    return _follow(world, function, given, True)


def run(world: World, function: Function, arguments: Bindings) -> Value:
    serving = any(isinstance(value, Const) and value.probe for _, value in arguments)
    return _follow(world, function, arguments, serving)


def is_answer(value: Value) -> bool:
    return value is UNDECIDED or (isinstance(value, Const) and value.probe)


@query(UNDECIDED)
def _follow(world: World, function: Function, arguments: Bindings, serving: bool) -> Value:
    steps = world.steps(function.ref)
    if not steps or steps[0].value == TOO_LARGE:
        return UNDECIDED if serving or steps else None
    scope = evaluate.Scope(
        world, function.ref.module, bindings=function.closure + arguments, running=serving
    )
    values: list[Value] = []
    raises = unsure = chosen = False
    for position, step in enumerate(steps):
        answers = {scope.truth(test) for test in step.tests}
        chosen |= bool(answers & {YES, NO})
        if NO in answers:
            continue
        value = _RAISES if step.raises else scope.value(step.value)
        if serving and isinstance(value, Broken) and not value.missing.is_sure:
            value = UNDECIDED
        singled_out = any(_selects(test, True) for test in step.tests) and answers == {YES}
        if serving and step.raises and singled_out and not values:
            return REFUSED
        if isinstance(value, Broken):
            if not step.raises and any(map(_is_handler, steps[position + 1 :])):
                continue
            raises = True
        else:
            values.append(None if serving and singled_out and value is UNDECIDED else value)
        unsure |= UNSURE in answers
        if not answers & {MAYBE, UNSURE}:
            break
    if not values:
        return _RAISES if serving else None
    if serving and (raises or UNDECIDED in values):
        return UNDECIDED
    return decided(values[0]) if len(values) == 1 and chosen else either(values, unsure)


def _is_handler(step: Step) -> bool:
    return any(
        isinstance(test, Op) and test.op == "not" and getattr(test.args[0], "op", "") == "succeeds"
        for test in step.tests
    )


def _selects(test: Expr, holds: bool) -> bool:
    """Whether a test picks out certain names, rather than letting all others through."""
    if isinstance(test, Choice):
        return test.then == NEVER and _selects(test.test, not holds)
    if not isinstance(test, Op):
        return holds
    if test.op in ("not", "and", "or"):
        return any(_selects(arg, holds != (test.op == "not")) for arg in test.args)
    return test.op in (("==", "in", "is not") if holds else ("!=", "not in", "is"))

"""Is a result now a coroutine or a generator that nothing runs?"""

from typing import get_args

from stages.evidence import conditions
from stages.model.difference import Ruling
from stages.model.expr import Attr, Call, Expr, Op, UseOperator, children
from stages.model.reasons import Reason
from stages.model.verdict import Binding, Fails, Ref
from stages.rules.family import Effect, Family, Judgement, Pair
from stages.semantics.unit import Unit
from stages.semantics.values import Builtin, Function, Value, present
from stages.world import World

FAMILY = Family()
NOT_AWAITED = FAMILY.rule(
    "result-not-awaited",
    "A function now gives a coroutine or generator, and nothing runs it.",
    Effect("makes something that never runs"),
    silent=True,
)
_ASYNC_LIBRARIES = ("asyncio.", "inspect.", "anyio.", "trio.")


class Why(Reason):
    NOW_ASYNC = "the call binds in both worlds, but at new it only makes a coroutine"
    HAS_PLAIN_TWIN = "upstream chooses between an `async` function and a plain one, as at old"
    HANDED_BACK = "it returns the coroutine to upstream, which awaits it"


def never_run(world: World, producer: Ref, use: str, value: Value) -> tuple[str, str, str] | None:
    """If this use of a result leaves it unrun: the problem, the remedy and the exception."""
    if not isinstance(value, Builtin):
        return None
    if value.kind == "coroutine" and use != "await":
        return ", which must be awaited", "Await it.", "" if use == "discard" else "TypeError"
    if use == "discard" and world.function(producer).is_generator:
        return ", which does nothing until it is used", "Enter or iterate it.", ""
    return None


def of_attribute(unit: Unit, coroutine: Expr, name: str) -> Judgement | None:
    """`fetch().status`, where `fetch` is `async`."""
    is_own = name in ("close", "send", "throw") or name.startswith(("__", "cr_"))
    producer = None if is_own else unit.producer_of(coroutine)
    if producer is None:
        return None
    message = f"`{producer.plain}` gives a coroutine, which has no `{name}`"
    failure = NOT_AWAITED.failure(producer, message, detail=name, exception="AttributeError")
    return producer, Fails((failure,))


@FAMILY.compares
def _became_async(pair: Pair) -> Ruling | None:
    (old, new), symbol = pair.traits, pair.new.symbol
    if not (isinstance(old, Binding) and isinstance(new, Binding) and new.is_async > old.is_async):
        return None
    if not pair.runs_in_both or not _is_plain_value(pair):
        return None
    if _is_handed_back(pair):
        return pair.dropped(Why.HANDED_BACK())
    callees = present(pair.after.scope.value(children(pair.node)[0]))
    if any(type(c) is Function and not pair.after.world.function(c.ref).is_async for c in callees):
        return pair.dropped(Why.HAS_PLAIN_TWIN())
    failure = NOT_AWAITED.failure(symbol, f"`{symbol.plain}` is now `async`", "Await it.")
    return pair.finding(failure, Why.NOW_ASYNC()).doubted(pair.guard_doubt)


def _is_handed_back(pair: Pair) -> bool:
    """Whether a plain override or patch of the callee returns the call's result."""
    unit, site = pair.after, pair.site
    if all(each.value != site.node for each in unit.uses.exits.get(site.scope, ())):
        return False
    own = Ref(unit.module, site.scope)
    is_plain = not unit.world.function(own).is_async
    return is_plain and conditions.replaces(unit.joined, own, pair.new.symbol.last)


def _is_plain_value(pair: Pair) -> bool:
    """Whether a call's result is used as a value, in a way that has no site of its own."""
    scope, row = pair.after.scope, pair.site.node
    if getattr(pair.before.scope.value(row), "kind", "") in ("coroutine", "awaitable"):
        return False
    for node in (each for each in scope.rows if row in children(each)):
        if isinstance(node, Attr) or (isinstance(node, Op) and node.op in get_args(UseOperator)):
            return False
        if isinstance(node, Call):
            is_library = getattr(scope.value(node.func), "name", "").startswith(_ASYNC_LIBRARIES)
            if is_library or "await" in str(getattr(scope.node(node.func), "name", "")).lower():
                return False
    return True

"""Does each positional argument of a call still land on the parameter that it was meant for?"""

from typing import NamedTuple

from msgspec.structs import replace

from stages.evidence import handed
from stages.model.difference import Ruling
from stages.model.expr import Attr, Call, Global, Param
from stages.model.reasons import Because, Decorator, Reason
from stages.model.repairs import NameArguments, Repair
from stages.model.verdict import Binding
from stages.rules.family import Effect, Family, Pair
from stages.semantics.binding import Arguments, Signature, mismatches
from stages.semantics.infer import classes, definitions, functions, signatures
from stages.semantics.values import Builtin, Instance, sole, widen
from stages.world import World

FAMILY = Family()
POSITIONAL_DRIFT = FAMILY.rule(
    "call-positional-drift",
    "A call still binds, but an argument lands on another parameter.",
    Effect("passes an argument to the wrong parameter"),
    silent=True,
    assumes_old=True,
    needs_old=True,
)


class Why(Reason):
    SUPPLIED_BY_DECORATOR = "the parameters that moved follow those which a decorator supplies"
    LANDS_ELSEWHERE = "it runs in both worlds, but means something else at new"
    WRITTEN_FOR_NEW = "the argument has the name of the parameter that it now lands on"
    KEPT_AS_ALIAS = "`{}` was renamed, and upstream keeps the old name as a deprecated keyword"
    MAY_BE_ALIAS = "`{}` may be kept only as a deprecated spelling"
    MAY_BE_OLDER_SPELLING = "`{}` may have been an older spelling of `{}`"
    FROM_A_STUB = "the signature comes from a stub, and compiled code may go by types instead"


class _Moved(NamedTuple):
    position: int
    was: str
    now: str


@FAMILY.compares
def _drifted(pair: Pair) -> Ruling | None:
    was, now = pair.traits
    call, symbol = pair.node, pair.new.symbol
    if not (isinstance(was, Binding) and isinstance(now, Binding) and isinstance(call, Call)):
        return None
    old, new = pair.before.signature_of(call), pair.after.signature_of(call)
    moved = _reordered(was, now) or (old and new and _retyped(pair, call, old, new, was, now))
    moved = moved or (new and _ungathered(pair, call, new, was, now))
    if not moved or not pair.runs_in_both:
        return None
    given = call.args[moved.position] if moved.position < len(call.args) else None
    argument = pair.after.scope.node(given)
    if isinstance(argument, Param | Attr | Global) and argument.name.lstrip("_") == moved.now:
        return pair.dropped(Why.WRITTEN_FOR_NEW())
    if old and new and _is_kept_as_alias(pair.after.world, old, new, moved.was):
        return pair.dropped(Why.KEPT_AS_ALIAS(moved.was))
    if old and new and _was_supplied(old, new):
        return pair.dropped(Why.SUPPLIED_BY_DECORATOR())
    repair = new and _named_arguments(pair, call, new, moved.position, was.landed)
    failure = POSITIONAL_DRIFT.failure(
        symbol,
        f"`{symbol.plain}` now takes `{moved.now}` where this call passes `{moved.was}`",
        "Pass the arguments by keyword." if repair else f"Pass `{moved.now}` there.",
        detail=moved.was,
    )
    found = pair.finding(failure, Why.LANDS_ELSEWHERE())
    if doubt := old and new and _may_be_meant(pair.after.world, old, new, moved):
        return found.doubted(doubt)
    return replace(found, repair=repair).doubted(pair.guard_doubt)


def _reordered(old: Binding, new: Binding) -> _Moved | None:
    """The first argument that lands on another parameter. A mere rename is harmless."""
    for position, (was, now) in enumerate(zip(old.landed, new.landed, strict=False)):
        if now == "*" and was == new.gathers:
            continue  # it became `*args` under the same name
        is_other = was in new.parameters or (now in old.parameters and now != "*")
        if was not in (now, "*") and is_other:
            return _Moved(position, was, now)
    return None


def _retyped(
    pair: Pair, call: Call, old: Signature, new: Signature, was: Binding, now: Binding
) -> _Moved | None:
    """The first argument whose parameter has a new name and a class that the argument is not."""
    before, world = pair.before.world, pair.after.world
    for position, (name, other, arg) in enumerate(
        zip(was.landed, now.landed, call.args, strict=False)
    ):
        earlier, later = old.named(name), new.named(other)
        if name == other or not (earlier and later):
            continue
        taken = sole(functions.parameter(before, earlier.symbol, name))
        wanted = sole(functions.parameter(world, later.symbol, other))
        given = sole(pair.after.scope.value(arg))
        if isinstance(wanted, Instance) and isinstance(given, Instance):
            line = classes.lineage(world, wanted.ref)
            fits = classes.is_instance(world, given, wanted) or given.ref in line.refs
            if classes.is_instance(before, given, taken) and not (fits or line.is_protocol):
                return _Moved(position, name, other)
    return None


def _ungathered(
    pair: Pair, call: Call, new: Signature, was: Binding, now: Binding
) -> _Moved | None:
    """The first argument that `*args` took, and whose parameter needs a member that it lacks."""
    world = pair.after.world
    for position, (name, other, arg) in enumerate(
        zip(was.landed, now.landed, call.args, strict=False)
    ):
        slot = new.named(other) if name == "*" != other else None
        given = widen(sole(pair.after.scope.value(arg))) if slot else None
        uses = handed.of_parameter(world, slot.symbol, other) if slot and given else ()
        for use in uses if isinstance(given, Builtin) else ():
            found = use.is_direct and definitions.member_of_value(world, given, use.member)
            if use.member and found is definitions.Lacks.SURELY:
                return _Moved(position, f"*{was.gathers}", other)
    return None


def _was_supplied(old: Signature, new: Signature) -> bool:
    """Whether first parameters came or went together with a decorator that cannot be followed."""
    plain, wrapped = sorted((old, new), key=lambda each: len(each.positional))
    short, long = ([slot.name for slot in each.positional] for each in (plain, wrapped))
    is_wrapped = any(isinstance(e, Decorator) and e not in plain.opaque for e in wrapped.opaque)
    return is_wrapped and long[len(long) - len(short) :] == short


def _is_kept_as_alias(world: World, old: Signature, new: Signature, name: str) -> bool:
    """Whether the old name is now an optional keyword, with a deprecation warning about it."""
    now = new.named(name)
    if (
        not now
        or now.kind != "keyword"
        or now.required
        or len(old.positional) != len(new.positional)
    ):
        return False
    decorators = (each for each in new.opaque if isinstance(each, Decorator))
    return name in world.outline(now.symbol).deprecates or any(name in d.given for d in decorators)


def _may_be_meant(world: World, old: Signature, new: Signature, moved: _Moved) -> Because | None:
    was, now = old.named(moved.was), new.named(moved.was)
    if was and now and was.required and not now.required and now.kind == "keyword":
        return Why.MAY_BE_ALIAS(moved.was)
    earlier, later = old.named(moved.now), new.named(moved.now)
    were_optional = was and earlier and not (was.required or earlier.required)
    if were_optional and later and later.required and not now:
        return Why.MAY_BE_OLDER_SPELLING(moved.was, moved.now)
    kind = world.module(new.symbol.module)
    return Why.FROM_A_STUB() if kind and kind[0] == "stub" else None


def _named_arguments(
    pair: Pair, call: Call, found: Signature, first: int, landed: tuple[str, ...]
) -> Repair | None:
    """Keywords that send the arguments from `first` on to the parameters that they used to fill."""
    given, keywords = signatures.arguments_of(pair.after.scope, call), landed[first:]
    if (
        len(call.args) != given.count
        or given.more_positional
        or not all(map(found.named, keywords))
    ):
        return None
    repaired = Arguments(first, (*given.keywords, *keywords), more_keywords=given.more_keywords)
    return None if mismatches(found, repaired) else NameArguments(first, keywords)

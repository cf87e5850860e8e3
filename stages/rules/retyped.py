"""What a changed declaration means for a line that still binds and still finds its names."""

from collections.abc import Iterator

from stages.evidence import suppliers
from stages.model.difference import Ruling
from stages.model.expr import Attr, Call, Expr, leading
from stages.model.reasons import Reason
from stages.model.verdict import Binding, Fails, MemberKind
from stages.rules import attributes
from stages.rules.family import Effect, Family, Pair
from stages.semantics import kinds, shapes
from stages.semantics.binding import Signature, Slot
from stages.semantics.infer import classes, evaluate, members, signatures, types
from stages.semantics.unit import Unit
from stages.semantics.values import Instance, Value, sole

FAMILY = Family()
ARGUMENT_TYPE = FAMILY.rule(
    "call-argument-type",
    "An argument fitted its parameter's declared type, and cannot fit the new one.",
    Effect("gives upstream a value that it may not be able to use"),
    severity="review",
    silent=True,
    needs_old=True,
)


class Why(Reason):
    NO_LONGER_FITS = "the call binds in both worlds, but the parameter is of another type at new"
    ONLY_DECLARED = "nothing enforces an annotation, so look at what upstream does with the value"
    DEFAULT_GONE = "the class gave it a value at old, and only annotates it at new"
    NO_ASSIGNMENT = "no assignment to it was found, but something unseen may set it"


@FAMILY.compares
def _argument_retyped(pair: Pair) -> Ruling | None:
    (was, now), call = pair.traits, pair.node
    if not (isinstance(was, Binding) and isinstance(now, Binding) and isinstance(call, Call)):
        return None
    old, new = pair.before.signature_of(call), pair.after.signature_of(call)
    if was.declared == now.declared or not old or not new or old.overloads or new.overloads:
        return None
    before, after = pair.before, pair.after
    earlier = {key: slot for key, slot, _ in _filled(old, call)}
    for key, slot, argument in _filled(new, call):
        if key not in earlier or earlier[key].name != slot.name:
            continue  # it lands elsewhere, which is another rule's
        taken, wanted = _declared(before, earlier[key]), _declared(after, slot)
        given = after.scope.value(argument)
        fitted = kinds.accepts(before.world, taken, before.scope.value(argument))
        if fitted and kinds.accepts(after.world, wanted, given) is False and pair.runs_in_both:
            target = pair.new.symbol.plain.removesuffix(".__init__")
            theirs, ours = (shapes.spelled(after.world, each) for each in (wanted, given))
            message = f"`{target}` now takes `{theirs}` as `{slot.name}`, and is given `{ours}`"
            failure = ARGUMENT_TYPE.failure(
                pair.new.symbol, message, "Pass what it now declares.", detail=slot.name
            )
            return pair.finding(failure, Why.NO_LONGER_FITS()).doubted(Why.ONLY_DECLARED())
    return None


@FAMILY.compares
def _lost_its_value(pair: Pair) -> Ruling | None:
    """`size: int = 0` became `size: int`, in a class that makes no field of it."""
    node, world = pair.node, pair.after.world
    if pair.traits != (MemberKind(False), MemberKind(False, True)) or not isinstance(node, Attr):
        return None
    base = sole(pair.after.scope.value(node.base))
    place = members.lookup(world, base, node.name)
    if not isinstance(base, Instance) or not isinstance(place, members.Place) or place.on_class:
        return None
    line, name = classes.lineage(world, base.ref), node.name
    own = filter(None, (world.member(each, name) for each in line.refs))
    if any(each.stores for each in own) or line.is_protocol or members.hidden(world, base.ref):
        return None
    is_given = not base.exact and suppliers.heir(world, base.ref, name)
    if is_given or suppliers.is_assigned_somewhere(world, name) or not pair.runs_in_both:
        return None
    message = f"`{place.symbol.plain}` is now only declared, with no value"
    failure = attributes.MEMBER_REMOVED.failure(
        place.symbol, message, "Set it before it is read.", detail=name, exception="AttributeError"
    )
    if not isinstance(pair.after.gates.apply(pair.site, Fails((failure,))), Fails):
        return None
    return pair.finding(failure, Why.DEFAULT_GONE()).doubted(Why.NO_ASSIGNMENT())


def _filled(found: Signature, call: Call) -> Iterator[tuple[int | str, Slot, Expr]]:
    for at, (slot, argument) in enumerate(zip(found.positional, leading(call), strict=False)):
        yield at, slot, argument
    for name, argument in call.keywords:
        if named := found.named(name):
            yield name, named, argument


def _declared(unit: Unit, slot: Slot) -> Value:
    annotation = signatures.annotation(unit.world, slot)
    return types.declared(evaluate.Scope(unit.world, slot.symbol.module), annotation)

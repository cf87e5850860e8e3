"""Does each override still fit the upstream member that it hides?"""

from collections.abc import Iterator

from msgspec.structs import replace

from stages.model.verdict import Absent, Contract, Fails, Failure, Ok, Outcome, Ref, Verdict
from stages.rules import contracts, presence
from stages.semantics import shapes
from stages.semantics.infer import classes, members
from stages.semantics.infer.members import Place
from stages.semantics.values import (
    Anonymous,
    Class,
    Either,
    Function,
    Instance,
    Value,
    options,
    present,
)
from stages.world import World

RULES = {
    kind: f"override-{kind}"
    for kind in (
        "missing-parameter",
        "extra-parameter",
        "parameter-order",
        "async-mismatch",
        "return-mismatch",
    )
}
ON_CLASS = "on the class"  # the detail of a mismatch that no call on an instance meets
_NO_CONTRACT = ("__new__", "__init_subclass__", "__class_getitem__", "__slots__", "__post_init__")


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    if classes.BROKEN_BASE in line.opaque:
        return
    # With several bases, a mixin's method can override what the mixin itself never sees.
    owners = line.refs if len(world.class_facts(ref).bases) > 1 else (ref,)
    for owner in (each for each in owners if world.is_downstream(each.module)):
        for name in world.layout(owner).bound:
            own = members.find(world, ref, name, None, True)
            if name in _NO_CONTRACT or not isinstance(own, Place) or own.owner != owner or own.lazy:
                continue
            base = _overridden(world, line, owner, name)
            seen_by_owner = classes.lineage(world, owner).refs if owner != ref else ()
            if base is None:
                yield from _orphan(world, row, ref, own, name)
            elif base.owner not in seen_by_owner:
                yield from _against(world, row, ref, own, base, name)


def path(world: World, ref: Ref, owner: Ref) -> tuple[str, ...]:
    """The classes from `ref` up to `owner`, where others lie between."""
    order = classes.lineage(world, ref).refs
    between = order[: order.index(owner) + 1] if owner in order else ()
    chain = [each for each in between if each == ref or classes.is_subclass(world, each, owner)]
    return tuple(map(str, chain)) if len(chain) > 2 else ()


def _overridden(world: World, line: classes.Lineage, owner: Ref, name: str) -> Place | None:
    state = None
    for ancestor in line.refs[line.refs.index(owner) + 1 :]:
        place = members.own(world, ancestor, name) if world.is_upstream(ancestor.module) else None
        if place and place.on_class:
            return place
        state = state or place
    return state


def _orphan(world: World, row: int, ref: Ref, own: Place, name: str) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    supplied = name.endswith("__") or any(members.supplies(base, name) for base in line.opaque)
    if line.upstream and not supplied:
        symbol = line.upstream.child(name)
        failure = Failure(
            "override-target-removed",
            name,
            symbol,
            f"`{symbol.plain}` does not exist",
            exception="",
        )
        verdict = Absent((failure,), members.hidden(world, ref))
        yield Outcome(row, name, "override", symbol, verdict, _place_of(own))


def _against(
    world: World, row: int, ref: Ref, own: Place, base: Place, name: str
) -> Iterator[Outcome]:
    opaque = members.hidden(world, ref)
    undecided = isinstance(own.value, Either) and own.value.undecided
    originals = present(base.value)
    verdict: Verdict = Ok(opaque, () if own.value else ("data",))
    contract = Contract(name, base.symbol, ref)
    at = _place_of(own)
    if not own.value and (found := _of_data(world, ref, base, name)):
        verdict = Fails(found)
    for function in options(own.value):
        if not isinstance(function, Function | Anonymous) or len(originals) > 1:
            continue
        original = originals[0] if originals else None
        mode = function.mode if isinstance(function, Function) else "function"
        found = _of_kinds(world, mode, own, base, original)
        # On an instance, a method serves as well as a static or class method.
        is_bindable = mode == "function" and "property" not in getattr(original, "mode", "")
        if (not found or is_bindable) and isinstance(original, Function):
            theirs, ours = _as_called(world, original, ref), _as_called(world, function, ref)
            misfits = contracts.misfits(world, theirs, ours)
            if "property" in mode:  # nothing is passed to it
                misfits = [each for each in misfits if not each.name]
            if name == "__init__":  # it matters only if upstream is the one that constructs it
                misfits = [replace(each, latent="quiet") for each in misfits]
            if not found:
                found = contracts.failures(misfits, original.ref, RULES, "this override")
            elif all(each.latent for each in misfits):
                found = tuple(replace(each, detail=ON_CLASS) for each in found)
            contract = contracts.contract(world, name, ref, theirs, ours) or contract
        if found:
            verdict = Fails(found, presence.UNDECIDED_VALUE if undecided else "")
            at = _place_of(own, function)
            break
    yield Outcome(row, name, "override", base.symbol, verdict, at, contract)


def _as_called(world: World, function: Function | Anonymous, ref: Ref) -> Value:
    if isinstance(function, Function) and "property" in function.mode:
        return Function(function.ref, receiver=Instance(ref))
    return members.bind(world, function, Instance(ref))


def _of_kinds(
    world: World, mode: str, own: Place, base: Place, original: Value
) -> tuple[Failure, ...]:
    theirs: str
    ours = "property" if "property" in mode else mode
    if isinstance(original, Function):
        theirs = "property" if "property" in original.mode else original.mode
        fits = ours == theirs or ("property" not in (ours, theirs) and ours != "function")
    elif isinstance(original, Class) or original is not None:
        return ()
    else:
        theirs, member = "plain attribute", world.member(base.owner, base.symbol.last)
        value = members.value_of(world, Instance(base.owner), base.symbol.last, False)
        if ours == "property":
            fits = own.settable or not (member and member.stores)
        else:
            fits = shapes.family(world, value) in (shapes.UNKNOWN, "callable", "object", "none")
    if fits:
        return ()
    theirs, ours = (kind.replace("function", "method") for kind in (theirs, ours))
    message = f"`{base.symbol.plain}` is a {theirs}, and this override is a {ours}"
    remedy = (
        "Give the property a setter."
        if theirs == "plain attribute" and ours == "property"
        else f"Make it a {theirs}."
    )
    return (Failure("override-kind-mismatch", "", base.symbol, message, remedy, ""),)


def _of_data(world: World, ref: Ref, base: Place, name: str) -> tuple[Failure, ...]:
    is_method = isinstance(base.value, Function) and "property" not in base.value.mode
    value = members.value_of(world, Instance(ref), name, False) if is_method else None
    if shapes.family(world, value) not in ("sequence", "number", "text", "dict"):
        return ()
    message = f"`{base.symbol.plain}` is a method, and this override is a plain attribute"
    return (Failure("override-kind-mismatch", "", base.symbol, message, "Make it a method.", ""),)


def _place_of(own: Place, value: Value = None) -> Ref:
    """The `def` in the class, or the assignment there if the function comes from elsewhere."""
    for function in options(value or own.value):
        if isinstance(function, Function) and str(function.ref) == str(own.symbol):
            return function.ref
    return own.symbol

"""Does each override still fit the upstream member that it hides?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import upstream_calls, upstream_reads
from stages.evidence.budget import within_budget
from stages.evidence.change import Change
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import Attr, Call
from stages.model.library import AWAITS_IF_NEEDED
from stages.model.reasons import Doubt, Reason
from stages.model.verdict import (
    Absent,
    Contract,
    Fails,
    Failure,
    MemberKind,
    Ok,
    Outcome,
    Ref,
    Verdict,
)
from stages.rules import callers, contracts, orphans, refitting, unpacked
from stages.rules.family import Effect, Family, Pair, raises
from stages.rules.parameters import MisfitKind
from stages.semantics import shapes
from stages.semantics.infer import classes, members
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import (
    Anonymous,
    Class,
    Either,
    Function,
    Instance,
    Value,
    options,
    present,
    sole,
)
from stages.world import World

FAMILY = Family()
_WHEN_CALLED = raises("TypeError when upstream calls it")
MISSING_PARAMETER = FAMILY.rule(
    "override-missing-parameter",
    "An override does not take a parameter of the method that it overrides.",
    _WHEN_CALLED,
)
EXTRA_PARAMETER = FAMILY.rule(
    "override-extra-parameter",
    "An override requires an argument that upstream no longer passes.",
    _WHEN_CALLED,
)
PARAMETER_ORDER = FAMILY.rule(
    "override-parameter-order",
    "An override takes its parameters in another order than upstream passes them.",
    Effect("gets its arguments in the wrong order"),
    silent=True,
)
ASYNC_MISMATCH = FAMILY.rule(
    "override-async-mismatch",
    "One of an override and its base is `async` and the other is not.",
    Effect("gives upstream the wrong kind of result"),
)
KIND_MISMATCH = FAMILY.rule(
    "override-kind-mismatch",
    "An override and its base disagree on method, property, classmethod or staticmethod.",
    Effect("fails when upstream uses it"),
)
RETURN_MISMATCH = FAMILY.rule(
    "override-return-mismatch",
    "An override's result no longer has the shape that upstream expects.",
    Effect("gives upstream a result that it cannot use"),
)
_OVERRIDE = contracts.Replacement(
    "this override",
    {
        MisfitKind.MISSING_PARAMETER: MISSING_PARAMETER,
        MisfitKind.EXTRA_PARAMETER: EXTRA_PARAMETER,
        MisfitKind.PARAMETER_ORDER: PARAMETER_ORDER,
        MisfitKind.ASYNC: ASYNC_MISMATCH,
        MisfitKind.RESULT: RETURN_MISMATCH,
    },
)
_ON_CLASS = "on the class"  # the detail of a mismatch that no call on an instance meets
_NO_CONTRACT = ("__new__", "__init_subclass__", "__class_getitem__", "__slots__", "__post_init__")


class Why(Reason):
    NOT_CONSTRUCTED = "upstream was not found to construct it in a way that worked at old"
    DOWNSTREAM_PASSES_IT = "downstream passes it itself, in `{}`, through upstream's class"
    ONLY_ON_INSTANCES = "upstream was found to call it only on instances"
    AWAITS_EITHER = "upstream awaits the result only if it can be awaited"
    ANOTHER_CALL_SUITS = "upstream also calls it in a way that suits it, and may choose that"
    NOT_SEEN_AWAITED = "upstream was not found to await its result directly"
    NOW_AWAITED = "its base is now `async`, and it gives what suited a plain call at old"
    MAY_PASS_IT_ON = "it may return the result of another `{}`, which can be awaited"
    NEW_AND_UNUSED = "it overrode nothing at old, and upstream was not found to use it"


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    if line.is_broken or not line.upstream:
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
                yield from orphans.of_member(world, row, ref, name, _place_of(own))
            elif base.owner not in seen_by_owner:
                yield from _against(world, row, ref, own, base, name)


def _overridden(world: World, line: classes.Lineage, owner: Ref, name: str) -> Place | None:
    state = None
    for ancestor in line.refs[line.refs.index(owner) + 1 :]:
        place = members.own(world, ancestor, name) if world.is_upstream(ancestor.module) else None
        if place and place.on_class:
            return place
        state = state or place
    return state


def _against(
    world: World, row: int, ref: Ref, own: Place, base: Place, name: str
) -> Iterator[Outcome]:
    opaque = members.hidden(world, ref)
    undecided = isinstance(own.value, Either) and own.value.undecided
    originals = present(base.value)
    verdict: Verdict = Ok(opaque, MemberKind(is_method=bool(own.value)))
    contract = Contract(name, base.symbol, ref)
    at = _place_of(own)
    if not own.value and (found := _of_data(world, ref, base, name)):
        verdict = Fails(found)
    fitting = 0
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
                found = _OVERRIDE.failures(misfits, original.ref)
            elif all(each.latent for each in misfits):
                found = tuple(replace(each, detail=_ON_CLASS) for each in found)
            if not isinstance(verdict, Fails):
                contract = contracts.contract(world, name, ref, theirs, ours) or contract
                contract = unpacked.with_needed(world, contract, function)
        fitting += not found
        if found and not isinstance(verdict, Fails):
            verdict, at = Fails(found), _place_of(own, function)
    if isinstance(verdict, Fails) and own.value and (undecided or fitting):
        verdict = replace(verdict, doubt=Doubt.UNDECIDED_VALUE)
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
    return (KIND_MISMATCH.failure(base.symbol, message, remedy),)


def _of_data(world: World, ref: Ref, base: Place, name: str) -> tuple[Failure, ...]:
    is_method = isinstance(base.value, Function) and "property" not in base.value.mode
    value = members.value_of(world, Instance(ref), name, False) if is_method else None
    if shapes.family(world, value) not in ("sequence", "number", "text", "dict"):
        return ()
    message = f"`{base.symbol.plain}` is a method, and this override is a plain attribute"
    return (KIND_MISMATCH.failure(base.symbol, message, "Make it a method."),)


def _place_of(own: Place, value: Value = None) -> Ref:
    """The `def` in the class, or the assignment there if the function comes from elsewhere."""
    for function in options(value or own.value):
        if isinstance(function, Function) and str(function.ref) == str(own.symbol):
            return function.ref
    return own.symbol


FAMILY.hints(MISSING_PARAMETER, EXTRA_PARAMETER)(refitting.with_repair)


@FAMILY.confirms(MISSING_PARAMETER, EXTRA_PARAMETER, PARAMETER_ORDER, any_status=True)
def _by_callers(pair: Pair, found: Difference) -> Ruling:
    """A subclass may have a constructor of its own, unless upstream had a call that suited it."""
    old = pair.change.old
    contract = (pair.old and pair.old.contract) or pair.new.contract
    ruling = callers.by_callers(pair, found)
    is_open = isinstance(ruling, Difference) and found.failure.latent
    if is_open and old and contract and not callers.was_constructed(old, contract):
        return found.dropped(Why.NOT_CONSTRUCTED())
    return ruling


@FAMILY.confirms(EXTRA_PARAMETER)
def _unless_downstream_calls_it(pair: Pair, found: Difference) -> Ruling:
    """A plug-in that copied upstream's caller too may never meet the caller that changed."""
    contract, world = pair.new.contract, pair.after.world
    if contract is None:
        return found
    for module in within_budget(world.spelling("downstream", contract.name, "attribute")):
        scope = Unit(pair.change.new, module).scope
        for call in scope.rows:
            if isinstance(call, Call) and found.failure.detail in dict(call.keywords):
                callee = scope.node(call.func)
                is_it = isinstance(callee, Attr) and callee.name == contract.name
                receiver = (
                    sole(scope.value(callee.base)) if isinstance(callee, Attr) and is_it else None
                )
                if receiver == Instance(contract.original.owner):
                    return found.doubted(Why.DOWNSTREAM_PASSES_IT(module))
    return found


@FAMILY.confirms(KIND_MISMATCH)
def _unless_used_on_instances(pair: Pair, found: Difference) -> Ruling:
    contract = pair.new.contract if found.failure.detail == _ON_CLASS else None
    is_safe = contract and upstream_reads.is_used_only_on_instances(pair.change.new, contract)
    return found.doubted(Why.ONLY_ON_INSTANCES()) if is_safe else found


@FAMILY.confirms(ASYNC_MISMATCH)
def _unless_either_is_taken(pair: Pair, found: Difference) -> Ruling:
    """`result = self.hook()`, and then `if isawaitable(result)`, takes a method of either kind."""
    contract, world = pair.new.contract, pair.after.world
    for caller in upstream_calls.callers(pair.change.new, contract) if contract else ():
        names = world.outline(Ref(caller.module, caller.function)).names
        if not AWAITS_IF_NEEDED.isdisjoint(name.replace("_", "").lower() for name in names):
            return found.doubted(Why.AWAITS_EITHER())
    return found


@FAMILY.confirms(*FAMILY.rules)
def _if_upstream_uses_it(pair: Pair, found: Difference) -> Ruling:
    """Upstream gained a method with the name of downstream's own. It breaks only if used."""
    old, contract = pair.old, pair.new.contract
    was_own = old is not None and old.contract is None and isinstance(old.verdict, Absent)
    if not (was_own and contract) or found.severity != "break" or found.proofs:
        return found
    if not pair.after.world.is_function(contract.original):
        return found  # upstream's own assignment meets it
    if reader := upstream_reads.reader(pair.change.new, contract.host, contract.name):
        return found.proved(Proof("new", *reader, "upstream uses it here"))
    return found.doubted(Why.NEW_AND_UNUSED())


def _has_edited_calls(change: Change, outcome: Outcome) -> bool:
    return outcome.kind == "override" and callers.has_edited_calls(change, outcome)


@FAMILY.watches(_has_edited_calls)
def _of_edited_calls(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    return callers.of_edited_calls(pair, reported, _OVERRIDE)


def _may_be_newly_async(change: Change, outcome: Outcome) -> bool:
    is_edited = outcome.kind == "override" and outcome.part in change.edited_functions
    contract = outcome.contract if is_edited else None
    return contract is not None and change.new.world.function(contract.original).is_async


@FAMILY.watches(_may_be_newly_async)
def _now_awaited(pair: Pair, reported: Sequence[Difference]) -> Iterator[Ruling]:
    """The verdict cannot tell whether a result of unknown type can be awaited. The change can."""
    both, world = contracts.standing(pair), pair.after.world
    if reported or not both or pair.before.world.function(both[0].original).is_async:
        return
    name, base = both[1].name, both[1].original
    own = sole(members.value_of(world, Instance(both[1].host), name, False))
    if not isinstance(own, Function):
        return
    was_awaitable = contracts.is_awaitable(
        contracts.given_result(pair.before.world, Function(both[0].original))
    )
    is_stream = world.function(base).is_generator or not world.returns(own.ref).values
    if not (
        was_awaitable or is_stream or contracts.is_awaitable(contracts.given_result(world, own))
    ):
        message = f"`{base.plain}` is `async`, and this override is not"
        failure = ASYNC_MISMATCH.failure(base, message, "Make it `async`.")
        found = pair.finding(failure, Why.NOW_AWAITED()).doubted(pair.guard_doubt)
        if not upstream_calls.is_awaited(pair.change.new, both[1]):
            found = found.doubted(Why.NOT_SEEN_AWAITED())
        passes_on = name in world.outline(own.ref).names or world.function(own.ref).decorators
        yield _unless_either_is_taken(
            pair, found.doubted(Why.MAY_PASS_IT_ON(name) if passes_on else None)
        )


def _may_be_optional_hook(change: Change, outcome: Outcome) -> bool:
    """Whether an edited call of it is in a base's module, or in one that asks for it by name."""
    is_own = outcome.kind == "override" and outcome.contract is None
    world, edited = change.new.world, change.edited_calls.get(outcome.part, ()) if is_own else ()
    homes = classes.lineage(world, outcome.symbol.owner).refs if edited else ()
    return any(
        any(home.module == module for home in homes) or world.spells(module, outcome.part, "quoted")
        for module in edited
    )


@FAMILY.watches(_may_be_optional_hook)
def _of_optional_hook(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    """No base has the method, and upstream calls it on those subclasses that do."""
    was, now, world = pair.old, pair.new, pair.after.world
    method = sole(members.value_of(world, Instance(pair.defined), now.part, False))
    takes = contracts.taken(world, method) if isinstance(method, Function) else None
    if was and not (was.contract or reported) and takes is not None:
        contract = Contract(now.part, now.symbol, pair.defined, takes)
        was, now = (replace(each, verdict=Ok(), contract=contract) for each in (was, now))
        for found in callers.of_edited_calls(pair._replace(old=was, new=now), (), _OVERRIDE):
            calls = upstream_calls.callers_in(pair.change.new, contract, [found.proofs[0].module])
            is_chosen = found.status == "introduced" and any(not each.problems for each in calls)
            yield found.doubted(Why.ANOTHER_CALL_SUITS() if is_chosen else None)

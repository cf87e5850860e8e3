"""Does a monkey patch still have a target, and does its replacement still fit?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import getters, successors, upstream_calls
from stages.evidence.change import Change
from stages.evidence.mentions import mentions
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import Attr, Expr, Op, Param
from stages.model.facts import Site
from stages.model.reasons import Doubt, Reason, Shared
from stages.model.verdict import (
    Absent,
    Contract,
    Fails,
    Failure,
    Ok,
    Outcome,
    Patch,
    Ref,
    Unknown,
    Verdict,
)
from stages.rules import attributes, callers, contracts, presence, read_only, refitting
from stages.rules.family import Effect, Family, Judgement, Pair, raises
from stages.rules.initialisers import skipped_init
from stages.rules.parameters import MisfitKind
from stages.semantics.infer import classes, members, names, patching, records, stores
from stages.semantics.infer.members import Place
from stages.semantics.infer.patching import Assignment
from stages.semantics.unit import Unit
from stages.semantics.values import (
    Anonymous,
    Broken,
    Class,
    Either,
    Found,
    Function,
    Instance,
    Missing,
    Module,
    Partial,
    Value,
    present,
    sole,
)
from stages.world import World

FAMILY = Family()


class Why(Reason):
    MAY_ADD_THE_NAME = "the patch may be meant to add the name"
    SUCCESSOR_PATCHED = "downstream patches the name that took its place as well"
    CALLERS_MOVED = "the name is still there, but upstream's callers no longer go through it"


TARGET_REMOVED = FAMILY.rule(
    "patch-target-removed",
    "The name that a monkey patch replaces is gone.",
    Effect("succeeds and has no effect"),
    silent=True,
    is_removal=True,
    may_be_addition=True,
    audit_doubt=Why.MAY_ADD_THE_NAME(),
)
SIGNATURE_MISMATCH = FAMILY.rule(
    "patch-signature-mismatch",
    "A replacement cannot be called in the way that upstream calls the original.",
    raises("TypeError when upstream calls it"),
)
RETURN_MISMATCH = FAMILY.rule(
    "patch-return-mismatch",
    "A replacement's result no longer has the shape that upstream expects.",
    Effect("gives upstream a result that it cannot use"),
)
_PATCH = contracts.Replacement(
    "its replacement",
    dict.fromkeys(MisfitKind, SIGNATURE_MISMATCH) | {MisfitKind.RESULT: RETURN_MISMATCH},
)
_CALLABLE = (Function, Class, Anonymous, Partial, Instance)


def of_site(unit: Unit, row: int, node: Expr) -> Iterator[Outcome]:
    """An outcome for each attribute of upstream's that the site sets, with the patch it makes."""
    site = unit.uses.sites[row]
    for number, assignment in enumerate(patching.assignments(unit.scope, site)):
        part = f"{assignment.name} {number}" if number else assignment.name
        if isinstance(assignment.owner, Broken):
            missing = assignment.owner.missing
            exception = "ModuleNotFoundError" if missing.what == "module" else "AttributeError"
            if unit.world.is_upstream(missing.symbol.module):
                verdict = attributes.missing(missing, exception)
                yield Outcome(row, part, "patch", missing.symbol, verdict)
        elif answer := _of_assignment(unit, site, assignment):
            symbol, verdict, contract, replaced = answer
            if isinstance(assignment.owner, Instance) and contract is None:
                yield Outcome(row, part, "patch", symbol, verdict)
                continue
            gate, patch = unit.gates.at(site.guard), None
            if replaced and not (assignment.must_exist or gate.dead):
                backfill = gate.chosen and isinstance(verdict, Absent)
                patch = Patch(replaced[0], unit.module, row, replaced[1], backfill)
            verdict = unit.gates.apply(site, verdict)
            yield Outcome(row, part, "patch", symbol, verdict, contract=contract, patch=patch)


def _of_assignment(
    unit: Unit, site: Site, assignment: Assignment
) -> tuple[Ref, Verdict, Contract | None, tuple[Ref, Ref | None] | None] | None:
    world, owner, name = unit.world, assignment.owner, assignment.name
    found: Found | Place | Missing | None
    if isinstance(owner, Module) and world.is_upstream(owner.name):
        host = Ref(owner.name)
        found = names.attribute(world, owner.name, name, False)
    elif isinstance(owner, Class | Instance) and classes.lineage(world, owner.ref).upstream:
        host, found = owner.ref, members.find(world, owner.ref, name, None, False)
    else:
        return None
    if isinstance(owner, Instance):
        field = _field_behind(world, host, name, found)
        answer = _of_instance(unit, site, owner, name, field or found)
        if field and answer:
            return *answer, None, None
        if answer is None or not isinstance(answer[1], Ok):
            return answer and (*answer, None, None)
        if isinstance(found, Place) and not found.value:  # plain data
            return found.symbol, Ok(members.hidden(world, host)), None, None
    value = assignment.value
    patch = None if isinstance(owner, Instance) else _patch(world, host.child(name), value, found)
    if isinstance(found, Missing):
        return found.symbol, _gone(found, assignment.must_exist), None, patch
    if found is None or (isinstance(found, Place) and not world.is_upstream(found.owner.module)):
        return None
    if found.doubt:
        return found.symbol, Unknown(found.doubt), None, patch
    fits = [_fit(world, owner, host, name, each, value) for each in present(found.value)]
    failures, contract = next((each for each in fits if each[0]), fits[0] if fits else ((), None))
    hidden = found.opaque if isinstance(found, Found) else members.hidden(world, host)
    is_open = (isinstance(value, Either) and value.undecided) or not all(each for each, _ in fits)
    doubt = Doubt.UNDECIDED_VALUE if is_open else None
    return found.symbol, Fails(failures, doubt) if failures else Ok(hidden), contract, patch


def _field_behind(world: World, ref: Ref, name: str, found: object) -> Place | None:
    """The field of upstream's that a subclass's `self.x = ...` sets."""
    if not isinstance(found, Place) or found.on_class or world.is_upstream(found.owner.module):
        return None
    for ancestor in classes.lineage(world, ref).refs:
        if world.is_upstream(ancestor.module) and name in world.layout(ancestor).annotated:
            return (
                members.own(world, ancestor, name) if records.own_record(world, ancestor) else None
            )
    return None


def _gone(found: Missing, must_exist: bool) -> Verdict:
    """The verdict on a missing target. It is only absent, as the patch may add the name."""
    symbol = found.symbol
    message = f"`{symbol}` does not exist"
    exception = "AttributeError" if must_exist else ""
    failure = TARGET_REMOVED.failure(symbol, message, detail=symbol.last, exception=exception)
    return (
        Fails((failure,)) if must_exist and not found.opaque else Absent((failure,), found.opaque)
    )


def _of_instance(
    unit: Unit, site: Site, owner: Instance, name: str, found: object
) -> Judgement | None:
    world, store = unit.world, unit.uses.nodes[site.node]
    target = unit.scope.node(store.args[0]) if isinstance(store, Op) else None
    base = unit.scope.node(target.base) if isinstance(target, Attr) else None
    on_self = isinstance(base, Param) and base.name == "self"
    if isinstance(found, Missing) and isinstance(store, Op) and store.op == "update":
        return None  # its read has the finding
    is_own = isinstance(found, Place) and world.is_downstream(found.owner.module)
    if isinstance(found, Missing) or (is_own and isinstance(found, Place) and not found.value):
        return _of_addition(world, owner, name, found, on_self)
    if not isinstance(found, Place) or not world.is_upstream(found.owner.module):
        return None
    return found.symbol, read_only.of_store(world, owner, found, name)


def _of_addition(
    world: World, owner: Instance, name: str, found: Missing | Place, on_self: bool
) -> Judgement | None:
    """The verdict on setting an attribute that upstream's class does not have."""
    symbol = (classes.lineage(world, owner.ref).upstream or owner.ref).child(name)
    if refusal := read_only.of_addition(world, owner, name, on_self):
        if refusal.is_frozen and owner.exact and records.is_standard(world, owner.ref):
            return symbol, read_only.refused(symbol, owner, refusal)
        message = f"`{symbol}` does not exist, and `{owner.ref.plain}` {refusal.why}"
        failure = TARGET_REMOVED.failure(symbol, message, detail=name, exception=refusal.exception)
        return symbol, Fails((failure,))
    if isinstance(found, Place) or on_self:
        return (symbol, Ok()) if stores.is_record(world, owner.ref) else None
    verdict = _gone(found, False)
    assert isinstance(verdict, Absent)
    # It is partial, so that it is news if the class comes to refuse the store.
    failures = tuple(replace(each, partial=True) for each in verdict.failures)
    return found.symbol, Absent(failures, verdict.opaque, Doubt.SET_ON_INSTANCE)


def _patch(world: World, target: Ref, value: Value, found: object) -> tuple[Ref, Ref | None] | None:
    """The target and its replacement. None if this only puts back what upstream had."""
    value = sole(value)
    if isinstance(value, Function | Class):
        restores = world.is_upstream(value.ref.module) and not isinstance(found, Missing)
        return None if restores else (target, value.ref)
    return None if isinstance(value, Broken) else (target, None)


def _fit(
    world: World, owner: Value, host: Ref, name: str, original: Value, value: Value
) -> tuple[tuple[Failure, ...], Contract | None]:
    if not isinstance(original, Function | Class) or not world.is_upstream(original.ref.module):
        return (), None
    symbol = original.ref if isinstance(original, Function) else original.ref.child("__init__")
    contract: Contract | None = Contract(name, symbol, host)
    for replacement in present(value):
        if replacement == original or not isinstance(replacement, _CALLABLE):
            continue
        if _is_property(original) and _is_data(owner, replacement):
            continue
        theirs: Value = original
        ours: Value = replacement
        if not isinstance(owner, Module):
            if _is_property(original) != _is_property(replacement):
                kinds = [
                    "a property" if _is_property(each) else "a method"
                    for each in (original, replacement)
                ]
                message = f"`{symbol.plain}` is {kinds[0]}, and its replacement is {kinds[1]}"
                failure = SIGNATURE_MISMATCH.failure(symbol, message, f"Make it {kinds[0]}.")
                return (failure,), contract
            theirs = _as_called(world, original, host)
            # Upstream calls a static method on the class, where a plain function is not bound.
            is_static = isinstance(original, Function) and original.mode == "staticmethod"
            binds = isinstance(owner, Class) and not is_static
            ours = _as_called(world, replacement, host) if binds else replacement
        called = "__init__" if isinstance(original, Class) else name
        contract = contracts.contract(world, called, host, theirs, ours) or contract
        found = _PATCH.failures(contracts.misfits(world, theirs, ours), symbol)
        if name == "__init__" and isinstance(replacement, Function):
            found += tuple(skipped_init(world, host, replacement.ref))
        if found:
            return found, contract
    return (), contract


def _is_property(value: Value) -> bool:
    return isinstance(value, Function) and "property" in value.mode


def _is_data(owner: Value, value: Value) -> bool:
    """Whether a read gives the value as it was assigned. Only a function on a class is bound."""
    return isinstance(owner, Instance) or not isinstance(value, Function | Anonymous)


def _as_called(world: World, value: Value, host: Ref) -> Value:
    if isinstance(value, Function) and _is_property(value):
        return Function(value.ref, receiver=Instance(host))
    return members.bind(world, value, Instance(host))


@FAMILY.hints(TARGET_REMOVED)
def _where_it_went(pair: Pair, found: Difference) -> Difference:
    return presence.where_it_went(pair, found, "Patch what upstream uses now, or delete the patch.")


@FAMILY.confirms(TARGET_REMOVED)
def _unless_it_is_still_of_use(pair: Pair, found: Difference) -> Ruling:
    failure, old, new = found.failure, pair.before.world, pair.after.world
    if failure.exception:  # the patcher itself raises
        return found
    if failure.symbol.owner.name and getters.is_served(new, failure.symbol.owner, failure.detail):
        return found.dropped(attributes.Why.READ_BY_ITS_CLASS())
    later = successors.successors(old, new, found.was) if found.was and found.was.name else []
    later += [found.now] if found.now and not successors.exists(old, found.now) else []
    if any(map(pair.change.new.patches, later)):
        return found.dropped(Why.SUCCESSOR_PATCHED())
    if found.severity == "break" and failure.symbol.owner.name and not _served_upstream(pair):
        own = (each for _, each in mentions(new, "downstream", failure.detail, "attribute"))
        if any(each.kind == "attribute" and each.is_called for each in own):
            return found.doubted(Shared.DOWNSTREAMS_OWN())
    return found


def _served_upstream(pair: Pair) -> bool:
    """Whether at old it was called from a function that downstream does not patch."""
    old, new, was = pair.change.old, pair.change.new, pair.old and pair.old.contract
    calls = upstream_calls.callers(old, was) if old and was else ()
    users = (Ref(each.module, each.function) for each in calls if each.is_certain)
    return any(not new.patches(each) for each in users)


FAMILY.hints(SIGNATURE_MISMATCH)(refitting.with_repair)
FAMILY.confirms(SIGNATURE_MISMATCH, any_status=True)(callers.by_callers)


@FAMILY.compares
def _left_behind(pair: Pair) -> Ruling | None:
    """The patched module now only imports the function, and its callers went with it."""
    both, old, new = contracts.standing(pair), pair.change.old, pair.change.new
    if not (old and both and contracts.is_left_behind(*both)) or not pair.runs_in_both:
        return None
    was, now = both
    if new.patches(now.original) or any(upstream_calls.callers(new, now)):
        return None
    caller = next(upstream_calls.callers(old, was), None)
    if caller is None:
        return None
    message = f"`{now.name}` moved to `{now.original.module}`, and so did its callers"
    remedy = f"Patch `{now.original}`."
    failure = TARGET_REMOVED.failure(now.original, message, remedy, detail=now.name)
    proof = Proof("old", caller.module, caller.line, "upstream used it here")
    return pair.finding(failure, Why.CALLERS_MOVED()).proved(proof)


def _has_edited_calls(change: Change, outcome: Outcome) -> bool:
    return outcome.kind == "patch" and callers.has_edited_calls(change, outcome)


@FAMILY.watches(_has_edited_calls)
def _of_edited_calls(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    return callers.of_edited_calls(pair, reported, _PATCH)

"""Does a monkey patch still have a target, and does its replacement still fit?"""

from collections.abc import Iterator

from stages.model.expr import Attr, Op, Param
from stages.model.facts import Site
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
from stages.rules import contracts, presence
from stages.rules.initialisers import skipped_init
from stages.semantics.infer import classes, members, names, patching, records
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

RULES = {
    **dict.fromkeys(
        ("missing-parameter", "extra-parameter", "parameter-order", "async-mismatch"),
        "patch-signature-mismatch",
    ),
    "return-mismatch": "patch-return-mismatch",
}
_CALLABLE = (Function, Class, Anonymous, Partial, Instance)
ON_INSTANCE = "on most classes the assignment still works, and upstream no longer reads the value"


def of_site(unit: Unit, row: int, site: Site) -> Iterator[tuple[Outcome, Patch | None]]:
    for number, assignment in enumerate(patching.assignments(unit.scope, site)):
        part = f"{assignment.name} {number}" if number else assignment.name
        if isinstance(assignment.owner, Broken):
            missing = assignment.owner.missing
            exception = (
                "ModuleNotFoundError" if missing.rule == "module-removed" else "AttributeError"
            )
            if unit.world.is_upstream(missing.symbol.module):
                verdict = presence.missing(missing, exception)
                yield Outcome(row, part, "patch", missing.symbol, unit.guarded(site, verdict)), None
        elif answer := _of_assignment(unit, site, assignment):
            symbol, verdict, contract, patch = answer
            if isinstance(assignment.owner, Instance) and contract is None:
                yield Outcome(row, part, "patch", symbol, unit.guarded(site, verdict)), None
                continue
            gate, guarded = unit.gates.at(site.guard), unit.gates.apply(site, verdict)
            outcome = Outcome(row, part, "patch", symbol, guarded, contract=contract)
            if patch is None or assignment.must_exist or gate.dead:
                yield outcome, None
            else:
                backfill = gate.chosen and isinstance(verdict, Absent)
                yield outcome, Patch(patch[0], unit.module, row, patch[1], backfill)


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
    failures, contract = _fit(world, owner, host, name, sole(found.value), value)
    hidden = found.opaque if isinstance(found, Found) else members.hidden(world, host)
    doubt = presence.UNDECIDED_VALUE if isinstance(value, Either) and value.undecided else ""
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
    """Only an old world that had the name tells a lost target from a name that a patch adds."""
    symbol = found.symbol
    message = f"`{symbol}` does not exist"
    failure = Failure(
        "patch-target-removed",
        symbol.last,
        symbol,
        message,
        exception="AttributeError" if must_exist else "",
    )
    return (
        Fails((failure,)) if must_exist and not found.opaque else Absent((failure,), found.opaque)
    )


def _of_instance(
    unit: Unit, site: Site, owner: Instance, name: str, found: object
) -> presence.Answer | None:
    world, store = unit.world, unit.uses.nodes[site.node]
    target = unit.scope.node(store.args[0]) if isinstance(store, Op) else None
    base = unit.scope.node(target.base) if isinstance(target, Attr) else None
    on_self = isinstance(base, Param) and base.name == "self"
    if isinstance(found, Missing) and owner.exact and records.is_sealed(world, owner.ref):
        return found.symbol, _read_only(world, found.symbol, owner.ref)
    if isinstance(found, Missing):
        if isinstance(store, Op) and store.op == "update":
            return None  # its read has the finding
        verdict = _gone(found, False)
        assert isinstance(verdict, Absent)
        return (
            None
            if on_self
            else (found.symbol, Absent(verdict.failures, verdict.opaque, ON_INSTANCE))
        )
    if not isinstance(found, Place) or not world.is_upstream(found.owner.module):
        return None
    is_frozen = records.is_frozen(world, Class(owner.ref)) or (
        records.is_sealed(world, found.owner) and name in world.layout(found.owner).annotated
    )
    if (found.settable and not is_frozen) or members.has_own_hook(world, owner.ref, "__setattr__"):
        return found.symbol, Ok()
    return found.symbol, _read_only(world, found.symbol, found.owner if is_frozen else None)


def _read_only(world: World, symbol: Ref, frozen: Ref | None) -> Verdict:
    record = frozen and records.own_record(world, frozen)
    has_own_error = record and record.family in ("dataclass", "attrs")
    exception = "FrozenInstanceError" if has_own_error else "AttributeError"
    message, remedy = f"`{symbol.plain}` cannot be assigned", "Set it as upstream now does."
    failure = Failure("member-became-read-only", symbol.last, symbol, message, remedy, exception)
    return Fails((failure,))


def _patch(world: World, target: Ref, value: Value, found: object) -> tuple[Ref, Ref | None] | None:
    """Putting back what upstream had replaces nothing; saving it under a new name adds one."""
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
        theirs: Value = original
        ours: Value = replacement
        if not isinstance(owner, Module):
            if _is_property(original) != _is_property(replacement):
                kinds = [
                    "a property" if _is_property(each) else "a method"
                    for each in (original, replacement)
                ]
                message = f"`{symbol.plain}` is {kinds[0]}, and its replacement is {kinds[1]}"
                return (
                    Failure(
                        "patch-signature-mismatch", "", symbol, message, f"Make it {kinds[0]}.", ""
                    ),
                ), contract
            theirs = _as_called(world, original, host)
            # Upstream calls a static method on the class, where a plain function is not bound.
            is_static = isinstance(original, Function) and original.mode == "staticmethod"
            binds = isinstance(owner, Class) and not is_static
            ours = _as_called(world, replacement, host) if binds else replacement
        called = "__init__" if isinstance(original, Class) else name
        contract = contracts.contract(world, called, host, theirs, ours) or contract
        found = contracts.failures(
            contracts.misfits(world, theirs, ours), symbol, RULES, "its replacement"
        )
        if name == "__init__" and isinstance(replacement, Function):
            found += tuple(skipped_init(world, host, replacement.ref))
        if found:
            return found, contract
    return (), contract


def _is_property(value: Value) -> bool:
    return isinstance(value, Function) and "property" in value.mode


def _as_called(world: World, value: Value, host: Ref) -> Value:
    if isinstance(value, Function) and _is_property(value):
        return Function(value.ref, receiver=Instance(host))
    return members.bind(world, value, Instance(host))

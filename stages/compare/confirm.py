"""Settling the findings whose severity depends on what the rest of upstream does."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stages.compare import evidence, survival
from stages.compare.delta import JOINED, Change, source
from stages.compare.evidence import Caller
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr
from stages.model.verdict import Absent, Contract, Dead, Failure, Outcome, Ref
from stages.rules import overrides
from stages.semantics.infer import classes, functions, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Function
from stages.world import World

NOT_PASSED = "no upstream call that can reach it was found to pass the argument"
_DOWNSTREAMS_OWN = "downstream uses it too, so it may now be downstream's own"
_ARGUMENT_RULES = (
    "override-missing-parameter",
    "override-extra-parameter",
    "override-parameter-order",
    "patch-signature-mismatch",
)


def confirmed(
    delta: Change, unit: Unit, found: Difference, old: Outcome | None, new: Outcome
) -> Difference | None:
    settled = _by_rule(delta, unit, found, old, new)
    was_own = old is not None and old.contract is None and isinstance(old.verdict, Absent)
    if settled and was_own and new.kind == "override" and new.contract:
        return _if_upstream_uses(delta, settled, new.contract)
    return settled


def _if_upstream_uses(delta: Change, found: Difference, contract: Contract) -> Difference:
    """Downstream's own member has met a new one of upstream's, which may never be asked for."""
    if found.status != "introduced" or found.severity != "break" or found.proofs:
        return found
    if contract.original.name not in delta.new.interface(contract.original.module).functions:
        return found  # upstream's own assignment meets it
    if reader := next(evidence.readers(delta, delta.new, contract.host, contract.name), None):
        return replace(found, proofs=(Proof("new", *reader, "upstream uses it here"),))
    return _doubted(found, "it overrode nothing at old, and upstream was not found to use it")


def _by_rule(
    delta: Change, unit: Unit, found: Difference, old: Outcome | None, new: Outcome
) -> Difference | None:
    rule = found.failure.rule
    if rule in _ARGUMENT_RULES and found.failure.detail and new.contract:
        settled = _by_callers(delta, found, new.contract)
        if settled and found.failure.latent and found.kind == "override" and delta.old:
            earlier = old.contract if old and old.contract else new.contract
            settled = settled if _was_constructed(delta, delta.old, earlier) else None
        if settled and rule == "override-extra-parameter" and settled.status == "introduced":
            return _doubted(settled, survival.driven_by_downstream(delta.new, new.contract, found))
        return settled
    was_there = bool(found.was and found.was.module)
    never_seen = found.status == "preexisting" or (found.status == "introduced" and not was_there)
    if (
        rule == "member-removed"
        and never_seen
        and survival.comes_from_elsewhere(delta, unit, found)
    ):
        return None
    if rule == "abstract-method-added" and found.failure.latent:
        return _if_hook_is_called(delta, unit, found) if found.status == "introduced" else None
    if rule == "base-init-skipped" and found.failure.latent:
        return _with_outside_reader(delta, found, new) if found.status == "introduced" else None
    if found.status != "introduced" or delta.old is None or found.severity == "note":
        return found
    if rule == "override-target-removed" and old and old.contract:
        return _by_readers(delta, delta.old, found, old)
    if rule.startswith("call-") and found.severity == "break":
        return _doubted(found, survival.overridden_to_fit(unit, found))
    if rule.startswith("result-not-") and found.kind == "result" and found.severity == "break":
        return _doubted(found, survival.may_be_subclass(delta, unit, found))
    if rule == "abstract-method-added":
        return _if_instantiated(delta, unit, found)
    if rule == "patch-target-removed" and found.severity == "break" and not found.failure.exception:
        called = rb"\.%b\(" % re.escape(found.failure.detail.encode())
        is_used = found.failure.symbol.owner.name and survival.in_downstream(delta.new, called)
        return _doubted(found, _DOWNSTREAMS_OWN) if is_used else found
    if found.failure.detail == overrides.ON_CLASS and new.contract:
        is_safe = evidence.is_used_only_on_instances(delta, delta.new, new.contract)
        return _doubted(found, "upstream was found to call it only on instances" * is_safe)
    if rule == "override-async-mismatch" and new.contract:
        return _doubted(found, survival.takes_either(delta, new.contract))
    if rule == "base-init-skipped":
        is_left = new.part == "<__init__>" and new.at is None  # to a constructor it did not write
        if is_left and survival.is_initialised_by_heirs(unit.world, _class_of(unit, found)):
            return None
        return _with_reader(delta, found)
    if rule == "member-removed" and found.severity == "break" and found.was:
        return _doubted(found, survival.may_survive(delta, delta.old, unit, found))
    return found


def _doubted(found: Difference, reason: str) -> Difference:
    return replace(found, severity="review", reason=reason) if reason else found


def of_edited_calls(delta: Change, module: str, outcome: Outcome) -> Iterator[Difference]:
    """A definition that did not change, and a caller that did."""
    contract, old = outcome.contract, delta.old
    assert contract and old
    words = evidence.call_words(delta.new, contract) + ["cls"] * (contract.name == "__init__")
    modules = sorted({each for word in words for each in delta.edited_calls.get(word, ())})
    modules = [
        m
        for m in modules
        if contract.name != "__init__"
        or any(w.encode() in source(delta.new, m) for w in words[:-1])
    ]
    before, after = (
        {
            p: c
            for c in evidence.callers_in(delta, world, contract, modules[: evidence.MAX_MODULES])
            for p in c.problems
        }
        for world in (old, delta.new)
    )
    for problem in sorted(before.keys() ^ after.keys()):
        introduced = problem in after
        world, other = (delta.new, old) if introduced else (old, delta.new)
        if any(problem in c.problems for c in evidence.callers(delta, other, contract, problem[1])):
            continue
        caller = (after if introduced else before)[problem]
        if caller.text in source(other, caller.module):
            continue  # the call is the same, and only what is known of its receiver changed
        if outcome.kind == "override" and not _was_constructed(delta, other, contract):
            continue
        suited = evidence.callers_in(delta, other, contract, [caller.module])
        was_suited = any(not each.problems for each in suited)
        if _is_for_sibling(world, contract, caller, was_suited):
            continue
        is_sure = was_suited or caller.is_certain or problem[0] == "call-unexpected-keyword"
        yield Difference(
            module=module,
            site=outcome.site,
            kind=outcome.kind,
            failure=_failure(outcome, contract, problem, caller, world),
            severity="break" if is_sure else "review",
            status="introduced" if introduced else "fixed",
            reason="" if is_sure else "the receiver of upstream's call is not known",
            at=outcome.at,
            was=contract.original,
            now=contract.original,
            proofs=(
                Proof(
                    "new" if introduced else "old",
                    caller.module,
                    caller.line,
                    "upstream calls it here",
                ),
            ),
        )


def _is_for_sibling(world: World, contract: Contract, caller: Caller, was_suited: bool) -> bool:
    """A subclass may have parameters that its base lacks, and callers that only it suits."""
    base = signatures.declared(world, contract.original)
    declared = {slot.name for slot in base.slots}
    if base.slots and not base.has("**") and not declared.issuperset(caller.arguments.keywords):
        return bool(contract.host.name) and world.is_downstream(contract.host.module)
    lacking = {name for rule, name in caller.problems if rule == "call-missing-argument"}
    return not was_suited and len(lacking - declared) > 1


def _was_constructed(delta: Change, world: World, contract: Contract) -> bool:
    """A subclass may have a constructor of its own, unless upstream had a call that suited it."""
    if contract.name != "__init__":
        return True
    return any(not caller.problems for caller in evidence.callers(delta, world, contract))


def _failure(
    outcome: Outcome, contract: Contract, problem: tuple[str, str], caller: Caller, world: World
) -> Failure:
    rule, name = problem
    what = "this override" if outcome.kind == "override" else "its replacement"
    if rule == "unpack":
        kind, text = (
            "return-mismatch",
            f"unpacks another number of values than the {contract.arity} that {what} gives",
        )
    elif rule == "call-missing-argument":
        kind, text = "extra-parameter", f"does not pass `{name}`, which {what} requires"
    else:
        name = name or _surplus(world, contract, caller)
        kind, text = "missing-parameter", f"passes `{name}`, which {what} does not take"
    if outcome.kind == "patch" and rule != "unpack":
        kind = "signature-mismatch"
    message = f"a caller of `{contract.original.plain}` {text}"
    return Failure(
        f"{outcome.kind}-{kind}",
        name,
        contract.original,
        message,
        "Change it to suit that call.",
        "",
    )


def _surplus(world: World, contract: Contract, caller: Caller) -> str:
    """The name of the first positional argument that the replacement has no room for."""
    room = sum(parameter.kind in ("positional", "either") for parameter in contract.takes or ())
    theirs = _positional_names(world, contract)
    return theirs[room] if room < len(theirs) else "*args"


def _positional_names(world: World, contract: Contract) -> list[str]:
    names = [slot.name for slot in signatures.declared(world, contract.original).positional]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def _by_callers(delta: Change, found: Difference, contract: Contract) -> Difference | None:
    failure = found.failure
    if found.status == "fixed" or (found.status == "preexisting" and delta.old):
        return found
    name, theirs = failure.detail, _positional_names(delta.new, contract)
    position = theirs.index(name) if name in theirs else None
    own = [p.name for p in contract.takes or () if p.kind in ("positional", "either")]
    lands_on = own[position] if position is not None and position < len(own) else name
    for caller in evidence.callers(delta, delta.new, contract, name):
        if contract.name == "__init__" and not (caller.is_certain or caller.problems):
            continue
        by_position = position is not None and caller.arguments.count > position
        too_many = ("call-too-many-arguments", "") in caller.problems
        if (
            any(name == each for _, each in caller.problems)
            or (by_position and (too_many or (lands_on != name and lands_on in theirs)))
            or (caller.problems and not failure.latent)
        ):
            proof = Proof("new", caller.module, caller.line, "upstream calls it here")
            return replace(found, proofs=(proof,))
    if failure.latent == "quiet":
        return None
    if failure.latent:
        return _doubted(found, NOT_PASSED)
    if not any(evidence.callers(delta, delta.new, contract)) and (
        evidence.is_called_only_from_replaced(delta.new, contract)
    ):
        return _doubted(found, "upstream calls it only from methods that this class replaces")
    return found


def _by_readers(delta: Change, before: World, found: Difference, old: Outcome) -> Difference | None:
    assert old.contract
    host, name = old.contract.host, old.contract.name
    if next(evidence.readers(delta, delta.new, host, name), None):
        return None  # upstream still asks for it, so the override still has its effect
    reader = next(evidence.readers(delta, before, host, name), None)
    by_string = reader is None
    reader = reader or evidence.quoting(delta, before, name)
    is_data = getattr(old.verdict, "traits", ()) == ("data",)
    if reader is None:
        reason = "upstream was not found to use it at old"
        return None if is_data else replace(found, severity="review", reason=reason)
    proofs = (Proof("old", *reader, "upstream used it here"),)
    if survival.has_successor(delta, before, host, old.symbol):
        return None
    reason = found.reason
    if is_data:
        reason = "a value that upstream no longer reads may be harmless"
    elif by_string and evidence.quoting(delta, delta.new, name):
        reason = "upstream still has its name as a string, and may call it by that"
    elif _is_property(before, old.symbol) and survival.in_downstream(
        delta.new, rb"(?<!super\(\))\.%b\b" % re.escape(name.encode())
    ):
        reason = _DOWNSTREAMS_OWN
    return replace(found, severity="review" if reason else "break", reason=reason, proofs=proofs)


def _is_property(world: World, ref: Ref) -> bool:
    value = functions.defined(world, ref)
    return isinstance(value, Function) and "property" in value.mode


def _if_instantiated(delta: Change, unit: Unit, found: Difference) -> Difference | None:
    ref, world = _class_of(unit, found), unit.world
    is_called = survival.is_called(world, ref)
    if not is_called and JOINED[world].subclasses(ref):
        return None  # a mere base may stay abstract
    owner, name = found.failure.symbol.owner, found.failure.detail
    methods = [members.value_of(world, Class(owner), n, False) for n in world.layout(owner).bound]
    if is_called or any(isinstance(m, Function) and m.mode == "function" for m in methods):
        return found
    if any(m is None for m in methods) or next(evidence.readers(delta, world, ref, name), None):
        return found
    return _doubted(found, "the class may never be instantiated, and no call of it was found")


def _if_hook_is_called(delta: Change, unit: Unit, found: Difference) -> Difference | None:
    ref, name = _class_of(unit, found), found.failure.detail
    reader = next(evidence.readers(delta, delta.new, ref, name, certain=True), None)
    if reader is None or JOINED[delta.new].subclasses(ref):
        return None
    found = replace(found, proofs=(Proof("new", *reader, "upstream calls it here"),))
    return _doubted(found, "upstream may call it only for a feature that downstream does not use")


def _class_of(unit: Unit, found: Difference) -> Ref:
    node = unit.uses.nodes[unit.uses.sites[found.site].node]
    return Ref(unit.module, getattr(node, "name", ""))


def _with_outside_reader(delta: Change, found: Difference, new: Outcome) -> Difference | None:
    host = new.contract.host if new.contract else found.at and found.at.owner
    name = found.failure.detail
    reader = host and next(
        evidence.readers(delta, delta.new, host, name, certain=True, on_self=False), None
    )
    return replace(found, proofs=(Proof("new", *reader, "read here"),)) if reader else None


def _with_reader(delta: Change, found: Difference) -> Difference | None:
    """The readers were found by their text, so look at the code itself."""
    symbol = found.failure.symbol
    host = found.at and found.at.owner
    owner = host or symbol.owner
    for ref in classes.lineage(delta.new, owner).refs:
        uses = delta.new.uses(ref.module, f"self.{symbol.last}")
        for site in uses.sites:
            node = uses.nodes[site.node]
            reads = isinstance(node, Attr) and node.name == symbol.last
            if (
                reads
                and site.scope.startswith(f"{ref.name}.")
                and not site.scope.endswith("__init__")
            ):
                is_upstream = delta.new.is_upstream(ref.module)
                return replace(
                    found, proofs=(Proof("new", ref.module, site.line, "read here"),) * is_upstream
                )
    return None


def may_be_called_otherwise(delta: Change, outcome: Outcome) -> bool:
    contract = outcome.contract
    if contract is None or not contract.exposed or isinstance(outcome.verdict, Dead):
        return False
    words = evidence.call_words(delta.new, contract) + ["cls"] * (contract.name == "__init__")
    return any(word in delta.edited_calls for word in words)

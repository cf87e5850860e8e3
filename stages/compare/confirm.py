"""Settling the findings whose severity depends on what the rest of upstream does."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from stages.compare import evidence
from stages.compare.delta import Delta, source
from stages.compare.evidence import Caller
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr
from stages.model.verdict import Contract, Dead, Failure, Outcome, Ref
from stages.semantics import classes, members, signatures
from stages.semantics.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Instance, present
from stages.semantics.world import World

NOT_PASSED = "no upstream call that can reach it was found to pass the argument"
_ARGUMENT_RULES = (
    "override-missing-parameter",
    "override-extra-parameter",
    "override-parameter-order",
    "patch-signature-mismatch",
)


def confirmed(
    delta: Delta, unit: Unit, found: Difference, old: Outcome | None, new: Outcome
) -> Difference | None:
    rule = found.failure.rule
    if rule in _ARGUMENT_RULES and found.failure.detail and new.contract:
        return _by_callers(delta, found, new.contract)
    if found.status != "introduced" or delta.old is None or found.severity == "note":
        return found
    if rule == "override-target-removed" and old and old.contract:
        return _by_readers(delta, delta.old, found, old)
    if rule == "abstract-method-added":
        return None if _is_only_a_base(unit, found, new) else found
    if rule == "base-init-skipped":
        return _with_reader(delta, found)
    if rule == "member-removed" and found.severity == "break" and found.was:
        reason = _may_survive(delta, delta.old, unit, found)
        return replace(found, severity="review", reason=reason) if reason else found
    return found


def of_edited_calls(delta: Delta, module: str, outcome: Outcome) -> Iterator[Difference]:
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
            for c in evidence.callers_in(world, contract, modules[: evidence.MAX_MODULES])
            for p in c.problems
        }
        for world in (old, delta.new)
    )
    for problem in sorted(before.keys() ^ after.keys()):
        introduced = problem in after
        other = old if introduced else delta.new
        if any(problem in c.problems for c in evidence.callers(delta, other, contract, problem[1])):
            continue
        caller = (after if introduced else before)[problem]
        yield Difference(
            module=module,
            site=outcome.site,
            kind=outcome.kind,
            failure=_failure(outcome, contract, problem, caller, delta.new if introduced else old),
            severity="break",
            status="introduced" if introduced else "fixed",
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


def _by_callers(delta: Delta, found: Difference, contract: Contract) -> Difference | None:
    failure = found.failure
    if found.status == "fixed" or (found.status == "preexisting" and delta.old):
        return found
    name, theirs = failure.detail, _positional_names(delta.new, contract)
    position = theirs.index(name) if name in theirs else None
    for caller in evidence.callers(delta, delta.new, contract, name):
        by_position = position is not None and caller.arguments.count > position
        own = [p.name for p in contract.takes or () if p.kind in ("positional", "either")]
        lands_elsewhere = (
            by_position
            and position is not None
            and position < len(own)
            and own[position] in theirs
            and own[position] != name
        )
        too_many = ("call-too-many-arguments", "") in caller.problems
        concerned = any(name == each for _, each in caller.problems)
        if (
            concerned
            or lands_elsewhere
            or (too_many and by_position)
            or (caller.problems and not failure.latent)
        ):
            return replace(
                found, proofs=(Proof("new", caller.module, caller.line, "upstream calls it here"),)
            )
    if failure.latent == "quiet":
        return None
    return replace(found, severity="review", reason=NOT_PASSED) if failure.latent else found


def _by_readers(delta: Delta, before: World, found: Difference, old: Outcome) -> Difference | None:
    assert old.contract
    host, name = old.contract.host, old.contract.name
    if next(evidence.readers(delta, delta.new, host, name), None):
        return None  # upstream still asks for it, so the override still has its effect
    reader = next(evidence.readers(delta, before, host, name), None)
    is_data = getattr(old.verdict, "traits", ()) == ("data",)
    if reader is None:
        reason = "upstream was not found to use it at old"
        return None if is_data else replace(found, severity="review", reason=reason)
    proofs = (Proof("old", *reader, "upstream used it here"),)
    if is_data:
        return replace(
            found,
            severity="review",
            reason="a value that upstream no longer reads may be harmless",
            proofs=proofs,
        )
    return replace(found, proofs=proofs)


def _is_only_a_base(unit: Unit, found: Difference, new: Outcome) -> bool:
    """A class that is subclassed and never called may stay abstract."""
    node = unit.uses.nodes[unit.uses.sites[found.site].node]
    ref, world = Ref(unit.module, getattr(node, "name", "")), unit.world
    if not world.subclasses(ref):
        return False
    called = re.compile(rb"(?<!class )\b%b\(" % re.escape(ref.last.encode()))
    entries = world.downstream.manifest.modules
    return not any(called.search(world.downstream.source(m)) for m in entries if entries[m].blob)


def _with_reader(delta: Delta, found: Difference) -> Difference | None:
    """The readers were found by their text, so look at the code itself."""
    symbol = found.failure.symbol
    host = found.at and Ref(found.at.module, found.at.name.rpartition(".")[0])
    owner = host or Ref(symbol.module, symbol.name.rpartition(".")[0])
    for ref in classes.lineage(delta.new, owner).refs:
        uses = delta.new.snapshot(ref.module).uses(ref.module, f"self.{symbol.last}")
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


def _may_survive(delta: Delta, before: World, unit: Unit, found: Difference) -> str:
    """Why a member that its class no longer has may be there all the same."""
    assert found.was
    name, world = found.failure.detail, delta.new
    if name in before.touches(found.was).supers:
        return "upstream's version called `super()`, so a base that cannot be seen has it too"
    node = unit.uses.nodes[unit.uses.sites[found.site].node]
    receivers = present(unit.scope.value(node.base)) if isinstance(node, Attr) else []
    for receiver in receivers:
        if not isinstance(receiver, Instance | Class):
            continue
        was_method = (
            found.was.name
            in before.snapshot(found.was.module).interface(found.was.module).functions
        )
        if not was_method and any(
            o.startswith("computed") for o in members.hidden(world, receiver.ref)
        ):
            return "the constructor sets attributes by computed names"
        if (
            not receiver.exact
            and world.is_upstream(receiver.ref.module)
            and (heir := _heir(delta, receiver.ref, name))
        ):
            return f"the value may be a `{heir.plain}`, which has it"
    return ""


def _heir(delta: Delta, ref: Ref, name: str) -> Ref | None:
    world = delta.new
    for module in delta.mentioning(world, name)[: evidence.MAX_MODULES]:
        for owner, own in world.upstream.interface(module).members.items():
            heir = Ref(module, owner)
            if (
                name in own
                and classes.is_subclass(world, heir, ref)
                and isinstance(members.own(world, heir, name), Place)
            ):
                return heir
    return None


def may_be_called_otherwise(delta: Delta, outcome: Outcome) -> bool:
    contract = outcome.contract
    if contract is None or not contract.exposed or isinstance(outcome.verdict, Dead):
        return False
    words = evidence.call_words(delta.new, contract) + ["cls"] * (contract.name == "__init__")
    return any(word in delta.edited_calls for word in words)

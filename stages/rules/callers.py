"""Holding an override or a patch against upstream's own calls of it. Both families use this."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import upstream_calls, upstream_reads
from stages.evidence.change import CLASS_VARIABLE, Change
from stages.evidence.upstream_calls import Caller, Problem
from stages.model.difference import Difference, Proof, Ruling
from stages.model.reasons import Reason, Shared
from stages.model.verdict import Contract, Dead, Failure, Outcome, Ref, failures_of
from stages.rules import refitting
from stages.rules.contracts import Replacement
from stages.rules.family import Pair
from stages.rules.parameters import MisfitKind
from stages.semantics.binding import POSITIONAL, Wrong
from stages.semantics.infer import classes, signatures
from stages.world import Joined, World

CALLS_IT = "upstream calls it here"


class Why(Reason):
    NOT_PASSED = "no upstream call that can reach it was found to pass the argument"
    NO_FAILING_CALL = "no upstream call that can reach it was found to fail on it"
    CALLER_REPLACED = "upstream calls it only from methods that this class replaces"
    CALLER_EDITED = "the definitions are as they were, but upstream now calls it in another way"
    RECEIVER_UNKNOWN = "the receiver of upstream's call is not known"


def by_callers(pair: Pair, found: Difference) -> Ruling:
    """A finding about a parameter, with the call that proves it. Without one it may be less."""
    failure, contract, new = found.failure, pair.new.contract, pair.change.new
    is_old_news = found.status == "fixed" or (found.status == "preexisting" and not pair.is_audit)
    if not failure.detail or contract is None or is_old_news:
        return found
    name, theirs = failure.detail, _positional_names(new.world, contract)
    position = theirs.index(name) if name in theirs else None
    own = [p.name for p in contract.takes or () if p.kind in POSITIONAL]
    lands_on = own[position] if position is not None and position < len(own) else name
    is_called, doubtful = False, None
    if failure.latent and all(each.name != name for each in contract.takes or ()):
        calls = upstream_calls.passing(new, contract, name, position)
    else:
        calls = upstream_calls.callers(new, contract, name)
    for caller in calls:
        is_called = True
        if contract.name == "__init__" and not (caller.is_certain or caller.problems):
            continue
        by_position = position is not None and caller.arguments.count > position
        too_many = Problem(Wrong.TOO_MANY) in caller.problems
        if (
            any(problem.name == name for problem in caller.problems)
            or (by_position and (too_many or (lands_on != name and lands_on in theirs)))
            or (caller.problems and not failure.latent)
        ):
            proved = found.proved(Proof("new", caller.module, caller.line, CALLS_IT))
            if not (failure.latent and _may_miss_the_patch(contract, caller)):
                return proved
            doubtful = doubtful or proved.doubted(Why.RECEIVER_UNKNOWN())
    if doubtful:
        return doubtful
    if failure.latent == "quiet":
        return found.dropped(Why.NO_FAILING_CALL())
    if failure.latent:
        return found.doubted(Why.NOT_PASSED())
    if not is_called and upstream_reads.is_called_only_from_replaced(new.world, contract):
        return found.doubted(Why.CALLER_REPLACED())
    return found


def _may_miss_the_patch(contract: Contract, caller: Caller) -> bool:
    """A class in a variable need not have come through the name that is patched."""
    return contract.name == "__init__" and not contract.host.name and not caller.is_certain


def was_constructed(side: Joined, contract: Contract) -> bool:
    """Whether upstream had a call that suited a constructor. True of any other method."""
    return contract.name != "__init__" or any(
        not caller.problems for caller in upstream_calls.callers(side, contract)
    )


def has_edited_calls(change: Change, outcome: Outcome) -> bool:
    """Whether a call that may reach it was edited, and a call of the original can fail on it."""
    contract = outcome.contract
    if contract is None or not contract.exposed or isinstance(outcome.verdict, Dead):
        return False
    words = upstream_calls.call_words(change.new.world, contract)
    words += [CLASS_VARIABLE] if contract.name == "__init__" else []
    return any(word in change.edited_calls for word in words)


def of_edited_calls(
    pair: Pair, reported: Sequence[Difference], kind: Replacement
) -> Iterator[Difference]:
    """What the edited calls break or mend, beyond what the site's findings say already."""
    assert pair.old
    # A review does not speak for another parameter's break, nor a caller for the signature.
    told = {found.failure.detail for found in reported}
    told |= {failure.detail for failure in failures_of(pair.new.verdict) if not failure.latent}
    was_failing = any(not failure.latent for failure in failures_of(pair.old.verdict))
    is_broken = any((f.status, f.severity) == ("introduced", "break") for f in reported)
    for found in _changed_problems(pair, kind):
        is_new = found.status == "introduced"
        if found.failure.detail not in told and not (is_new and is_broken):
            yield found.doubted(Shared.ALREADY_FAILING()) if is_new and was_failing else found


def _changed_problems(pair: Pair, kind: Replacement) -> Iterator[Difference]:
    contract, old, new = pair.new.contract, pair.change.old, pair.change.new
    assert contract and old
    was = pair.old and pair.old.contract  # a guard may give it other parameters at old
    own = {
        old: replace(contract, takes=was.takes) if was and was.takes else contract,
        new: contract,
    }
    modules = _edited_modules(pair.change, contract)
    calls = (upstream_calls.edited_callers(pair.change, s, own[s], modules) for s in (old, new))
    before, after = ({p: caller for caller in each for p in caller.problems} for each in calls)
    for problem in sorted(before.keys() ^ after.keys(), key=str):
        is_new = problem in after
        side, other, caller = (new, old, after[problem]) if is_new else (old, new, before[problem])
        if upstream_calls.has_same_call(other.world, contract, caller):
            continue  # only what is known of its receiver changed
        suited = upstream_calls.callers_in(other, own[other], [caller.module])
        was_suited = any(not each.problems for each in suited)
        if _is_for_sibling(side.world, contract, caller, was_suited):
            continue
        if pair.new.kind == "override" and not was_constructed(other, contract):
            continue
        if problem.wrong is Wrong.UNEXPECTED:
            elsewhere = upstream_calls.passing(other, own[other], problem.name, None)
        else:
            elsewhere = upstream_calls.callers(other, own[other], problem.name)
        if any(problem in each.problems for each in elsewhere):
            continue
        found = replace(
            pair.finding(_failure(side.world, contract, problem, kind), Why.CALLER_EDITED()),
            status="introduced" if is_new else "fixed",
            was=contract.original,
            now=contract.original,
            proofs=(Proof("new" if is_new else "old", caller.module, caller.line, CALLS_IT),),
        )
        found = refitting.with_repair(pair, found)
        is_sure = was_suited or caller.is_certain or problem.wrong is Wrong.UNEXPECTED
        is_sure &= not _may_miss_the_patch(contract, caller)
        yield found if is_sure else found.doubted(Why.RECEIVER_UNKNOWN())


def _edited_modules(change: Change, contract: Contract) -> list[str]:
    world, edited = change.new.world, change.edited_calls
    words = upstream_calls.call_words(world, contract)
    if contract.name != "__init__":
        return sorted({module for word in words for module in edited.get(word, ())})
    modules = {module for word in (*words, CLASS_VARIABLE) for module in edited.get(word, ())}
    return sorted(m for m in modules if any(world.spells(m, word) for word in words))


def _is_for_sibling(world: World, contract: Contract, caller: Caller, was_suited: bool) -> bool:
    """Whether the call is meant for another subclass, with parameters that the base lacks."""
    base = signatures.declared(world, contract.original)
    declared = {slot.name for slot in base.slots}
    if base.slots and not base.has("**") and not declared.issuperset(caller.arguments.keywords):
        return bool(contract.host.name) and world.is_downstream(contract.host.module)
    if contract.name == "__init__" and not declared.issuperset(caller.arguments.keywords):
        maker = Ref(caller.module, caller.function).owner  # as a class that makes one of its kind
        ours, theirs = (classes.lineage(world, each).refs for each in (contract.host, maker))
        if maker.name and maker not in ours and not set(ours).isdisjoint(theirs):
            return True
    lacking = {problem.name for problem in caller.problems if problem.wrong is Wrong.MISSING}
    return not was_suited and len(lacking - declared) > 1


def _failure(world: World, contract: Contract, problem: Problem, kind: Replacement) -> Failure:
    name, misfit = problem.name, MisfitKind.MISSING_PARAMETER
    if problem.wrong is None:
        misfit = MisfitKind.RESULT
        text = f"unpacks another number of values than the {contract.arity} that {kind.noun} gives"
    elif problem.wrong is Wrong.MISSING:
        misfit = MisfitKind.EXTRA_PARAMETER
        text = f"does not pass `{name}`, which {kind.noun} requires"
    else:
        name = name or _surplus(world, contract)
        text = f"passes `{name}`, which {kind.noun} does not take"
    message = f"a caller of `{contract.original.plain}` {text}"
    rule = kind.rules[misfit]
    return rule.failure(contract.original, message, "Change it to suit that call.", detail=name)


def _surplus(world: World, contract: Contract) -> str:
    """The name of the first positional argument that the replacement has no room for."""
    room = sum(parameter.kind in POSITIONAL for parameter in contract.takes or ())
    theirs = _positional_names(world, contract)
    return theirs[room] if room < len(theirs) else "*args"


def _positional_names(world: World, contract: Contract) -> list[str]:
    names = [slot.name for slot in signatures.declared(world, contract.original).positional]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names

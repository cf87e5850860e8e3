"""Does what downstream hands to upstream still support all that upstream does with it?"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import handed, new_uses, suppliers
from stages.evidence.change import Change
from stages.evidence.handed import Use
from stages.model.difference import Difference, Proof
from stages.model.expr import Call
from stages.model.reasons import OutsideBase, Reason
from stages.model.verdict import Contract, Failure, Outcome, Ref
from stages.rules import callbacks, contracts
from stages.rules.family import Effect, Family, Pair
from stages.semantics.binding import Wrong, mismatches
from stages.semantics.infer import classes, definitions, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Function, Instance, Value, present, sole
from stages.world import World

FAMILY = Family()
STAND_IN_MISMATCH = FAMILY.rule(
    "stand-in-mismatch",
    "An object that downstream hands to upstream lacks what upstream now uses.",
    Effect("fails when upstream uses the object"),
    needs_old=True,
)
_WRONGS = {
    Wrong.UNEXPECTED: "with `{}`, which it does not take",
    Wrong.DUPLICATE: "with `{}` twice",
    Wrong.MISSING: "without `{}`, which it requires",
    Wrong.TOO_MANY: "with more arguments than it takes",
}


class Why(Reason):
    USED_OTHERWISE = "all that upstream did with it at old worked, and this use is new"
    USE_ENDED = "upstream no longer makes the use that failed"
    USE_MAY_NOT_RUN = "upstream's new use is under a condition, or in a method that may not be run"


def changed(
    pair: Pair,
    symbol: Ref,
    thing: Callable[[Unit], Value],
    uses: Callable[[Unit], Iterable[Use]],
) -> Iterator[Difference]:
    """The uses of a thing that fail in only one of the worlds."""
    found = [(unit, list(uses(unit))) for unit in (pair.before, pair.after)]
    before, after = (
        {f.detail: (f, use) for use in own for f in failures(unit.world, symbol, thing(unit), use)}
        for unit, own in found
    )
    for detail in sorted(before.keys() ^ after.keys()):
        is_new = detail in after
        failure, use = after[detail] if is_new else before[detail]
        others = found[not is_new][1]
        if any(_place(use) == _place(each) and _same_arguments(use, each) for each in others):
            continue  # only what is known of it changed
        is_sure = use.is_direct or any(_place(use) == _place(each) for each in others)
        proof = Proof("new" if is_new else "old", use.unit.module, use.site.line, "used here")
        because = Why.USED_OTHERWISE() if is_new else Why.USE_ENDED()
        made = replace(pair.finding(failure, because), status="introduced" if is_new else "fixed")
        made = replace(made, at=_definition(pair.after.world, thing(pair.after), use) or made.at)
        yield made.proved(proof).doubted(
            pair.guard_doubt or (None if is_sure else Why.USE_MAY_NOT_RUN())
        )


def _definition(world: World, thing: Value, use: Use) -> Ref | None:
    """The function, method or class that has to change."""
    is_object = isinstance(thing, Instance)
    method = members.value_of(world, thing, use.member or "__call__", False) if is_object else None
    for each in (method, thing):
        if isinstance(each, Instance | Function) and world.is_downstream(each.ref.module):
            return each.ref
    return None


def lacks(world: World, ref: Ref, name: str) -> bool:
    """Whether instances of a class of downstream's are sure not to have a member."""
    line = classes.lineage(world, ref)
    if line.is_broken or name in members.OF_INSTANCES:
        return False
    for cause in members.hidden(world, ref):
        found = isinstance(cause, OutsideBase) and definitions.member(world, cause.name, name)
        if found is not definitions.Lacks.SURELY:
            return False
    is_own = any(members.own(world, each, name) for each in line.refs)
    is_set = suppliers.is_set_from_outside
    return not (is_own or is_set(world, name, "upstream") or is_set(world, name, "downstream"))


def is_class_edited(change: Change, ref: Ref) -> bool:
    """Whether a module was edited that holds a function or class, or one of its bases."""
    bases = classes.lineage(change.new.world, ref).refs if ref.name else ()
    return any(each.module in change.changed_set for each in (ref, *bases))


def failures(
    world: World, symbol: Ref, thing: Value, use: Use, *, as_written: bool = False
) -> Iterator[Failure]:
    """With `as_written`, a decorator that cannot be followed is taken to keep the signature."""
    rule, subject, callee = callbacks.CALLBACK_MISMATCH, "it", thing
    if use.member:
        if not isinstance(thing, Instance):
            return
        rule, subject = STAND_IN_MISMATCH, f"`{thing.ref.plain}.{use.member}`"
        if lacks(world, thing.ref, use.member):
            message = f"upstream uses {subject}, which does not exist"
            yield rule.failure(symbol, message, f"Define `{use.member}`.", detail=use.member)
        callee = sole(members.value_of(world, thing, use.member, False))
    own = signatures.signature(world, callee) if use.call else None
    if use.call and own and (as_written or not own.opaque):
        for wrong, name, _ in mismatches(own, signatures.arguments_of(use.unit.scope, use.call)):
            message = f"upstream calls {subject} {_WRONGS[wrong].format(name)}"
            detail = f"{use.member}({name})"
            yield rule.failure(symbol, message, "Change it to suit that call.", detail=detail)


def _place(use: Use) -> tuple[str, str]:
    return Ref("", use.site.scope).last, use.member


def _same_arguments(*uses: Use) -> bool:
    given = {use.call and signatures.arguments_of(use.unit.scope, use.call) for use in uses}
    return len(given) == 1


def _is_receiver_edited(change: Change, outcome: Outcome) -> bool:
    contract = outcome.contract if outcome.kind == "call" else None
    return contract is not None and is_class_edited(change, contract.original.owner)


@FAMILY.watches(_is_receiver_edited)
def _of_argument(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    call, was, now = pair.node, pair.old and pair.old.contract, pair.new.contract
    if reported or not (was and now and isinstance(call, Call) and pair.runs_in_both):
        return
    argument, depth = callbacks.argument(pair.after, call, pair.new.part)

    def uses(unit: Unit) -> Iterator[Use]:
        contract = was if unit is pair.before else now
        return handed.of_parameter(unit.world, contract.original, contract.name, depth)

    def thing(unit: Unit) -> Value:
        value = unit.scope.value(argument)
        if isinstance(value, Instance) and not value.exact:  # a subclass may have more
            return None if unit.world.spelling("downstream", value.ref.last, "base") else value
        return value

    yield from changed(pair, now.original, thing, uses)


def _is_base_edited(change: Change, outcome: Outcome) -> bool:
    contract = outcome.contract if outcome.kind == "override" else None
    return bool(contract and _users(change, contract) and _stand_in(change.new.world, contract))


def _users(change: Change, contract: Contract) -> list[str]:
    """The edited modules that may make another use of an override's result."""
    others = change.once(new_uses.by_maker).get(contract.name, ())
    return sorted(change.changed_set & {contract.original.module, *others})


@FAMILY.watches(_is_base_edited)
def _of_result(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    was, now = pair.old and pair.old.contract, pair.new.contract
    if was and now and not reported and pair.runs_in_both:
        users = sorted({was.original.module, *_users(pair.change, now)})
        yield from changed(
            pair,
            now.original,
            lambda unit: _stand_in(unit.world, now),
            lambda unit: handed.of_result(unit.joined, was if unit is pair.before else now, users),
        )


def _stand_in(world: World, contract: Contract) -> Instance | None:
    """What an override returns, if that is of a class of downstream's with no upstream base."""
    method = sole(members.value_of(world, Instance(contract.host), contract.name, False))
    for value in present(contracts.given_result(world, method)):
        is_own = isinstance(value, Instance) and world.is_downstream(value.ref.module)
        if (
            isinstance(value, Instance)
            and is_own
            and not classes.lineage(world, value.ref).upstream
        ):
            return value
    return None

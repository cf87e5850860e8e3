"""Changes that no verdict shows: upstream lets go of something that is still there."""

import re
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from stages.compare import evidence
from stages.compare.delta import JOINED, Change, source
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr
from stages.model.verdict import Absent, Contract, Fails, Failure, Ok, Outcome, Ref
from stages.semantics.infer import members
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import sole
from stages.world import World

MAY_BE_SET = "downstream sets it too, in a method that may not have run"


def as_missing(unit: Unit, was: Outcome) -> Outcome | None:
    """A read that upstream served, and that only downstream's declaration or store now does."""
    world, site = unit.world, unit.uses.sites[was.site]
    node = unit.uses.nodes[site.node]
    if not isinstance(was.verdict, Ok) or not isinstance(node, Attr):
        return None
    place = members.lookup(world, sole(unit.scope.value(node.base)), node.name)
    if (
        not isinstance(place, Place)
        or not place.lazy
        or not world.is_downstream(place.owner.module)
    ):
        return None
    member = world.member(place.owner, node.name)
    setters = {method for method, _ in member.stores} if member else set()
    if not setters.isdisjoint(world.touches(place.owner.child("__init__")).loads):
        return None
    message = f"`{was.symbol.plain}` was removed"
    failure = Failure("member-removed", node.name, was.symbol, message, "", "AttributeError")
    doubt = MAY_BE_SET if setters - {Ref("", site.scope).last} else ""
    return replace(was, verdict=unit.gates.apply(site, Fails((failure,), doubt)))


def may_be_unused(delta: Change, outcome: Outcome) -> bool:
    return outcome.contract is not None and outcome.contract.name in delta.toggled_calls


def unused(delta: Change, unit: Unit, was: Outcome, now: Outcome) -> Iterator[Difference]:
    """An override or patch whose target is still there, with nothing left to call it."""
    old, contract = delta.old, now.contract
    if not (old and contract and was.contract and isinstance(was.verdict, Ok | Fails)):
        return
    if isinstance(now.verdict, Absent) or contract.name.startswith("__") or contract.takes is None:
        return
    found = Difference(
        module=unit.module,
        site=now.site,
        kind=now.kind,
        failure=Failure("", "", now.symbol, ""),
        severity="review",
        at=now.at,
        was=was.symbol,
        now=now.symbol,
    )
    if _is_left_behind(was.contract, contract):
        yield from _stale_patch(delta, old, found, was.contract, contract)
    elif may_be_unused(delta, now):
        before, after = (_first_use(delta, world, contract) for world in (old, delta.new))
        if bool(before) != bool(after):
            message = f"nothing in upstream calls `{now.symbol.plain}` any more"
            remedy = "Override or patch what upstream calls now."
            yield replace(
                found,
                failure=Failure("target-unused", "", now.symbol, message, remedy, ""),
                status="introduced" if before else "fixed",
                reason="upstream's own users may still call it",
                proofs=(Proof("old", *before, "upstream used it here"),) if before else (),
            )


def _is_left_behind(was: Contract, now: Contract) -> bool:
    """The patched module used to define the function, and now only imports it."""
    return not now.host.name and was.original.module == now.host.module != now.original.module


def _stale_patch(
    delta: Change, old: World, found: Difference, was: Contract, now: Contract
) -> Iterator[Difference]:
    if JOINED[delta.new].patches(now.original) or any(evidence.callers(delta, delta.new, now)):
        return
    if caller := next(evidence.callers(delta, old, was), None):
        message = f"`{now.name}` moved to `{now.original.module}`, and so did its callers"
        remedy = f"Patch `{now.original}`."
        yield replace(
            found,
            failure=Failure("patch-target-removed", now.name, now.original, message, remedy, ""),
            severity="break",
            proofs=(Proof("old", caller.module, caller.line, "upstream used it here"),),
        )


def _first_use(delta: Change, world: World, contract: Contract) -> tuple[str, int] | None:
    word = re.escape(contract.name.encode())
    # It starts with the word, since a pattern that starts with a look-behind is 50 times as slow.
    use = re.compile(rb"""%b(?:(?<!def %b)(?<!\w%b)[(\[]|(?<=[.'"=]%b)\b)""" % ((word,) * 4))
    nearby = (contract.original.module, *delta.edited_calls.get(contract.name, ()))
    for module in chain(nearby, sorted(world.roots.modules("upstream"))):
        if found := use.search(text := source(world, module)):
            return module, text.count(b"\n", 0, found.start()) + 1
    return None

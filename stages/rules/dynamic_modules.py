"""When names made at run time are no excuse for one that old had and new does not show."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence import lost_texts, successors
from stages.evidence.budget import within_budget
from stages.evidence.change import Change
from stages.model.difference import Difference
from stages.model.expr import Attr, Import
from stages.model.reasons import Reason, RuntimeNames, StarImport
from stages.model.verdict import Absent, Fails, Ok, Ref, failures_of
from stages.rules.family import Family, Pair
from stages.rules.presence import NAME_REMOVED, missing
from stages.semantics.infer import names
from stages.semantics.unit import Unit
from stages.semantics.values import Missing, Module, sole
from stages.world import World

FAMILY = Family()


class Why(Reason):
    LEFT_THE_STUB = "the module's stub had it at old and not at new"
    NOTHING_TO_MAKE_IT_FROM = "the module made names at old too, and nothing gives it this one"
    WAS_IN_A_TABLE = "the module served names from its tables at old, and this was in one"
    MAY_HAVE_BEEN_MADE = "old may have made it from a string, which nothing in upstream has now"


@FAMILY.confirms(NAME_REMOVED)
def _by_difference(pair: Pair, found: Difference) -> Difference:
    old, new, symbol = pair.old and pair.old.verdict, pair.new.verdict, found.failure.symbol
    if found.severity != "review" or not isinstance(new, Fails | Absent) or new.doubt:
        return found
    because = None
    if symbol.name and not symbol.owner.name:
        if isinstance(old, Ok) and isinstance(new, Absent):
            because = _why_not_made(pair, symbol, found.was, new)
        elif isinstance(old, Absent) and isinstance(new, Fails):
            because = _why_it_was_there(pair.before.world, pair.after.world, symbol)
    return replace(found, severity="break", doubt=None, because=because()) if because else found


@FAMILY.scans(lambda change: change.new.world.holding(lost_texts.candidates(change).made))
def _seen_in_neither(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    """A name that neither world shows, and whose string has left upstream."""
    made, taken = lost_texts.candidates(change).made, {each.site for each in reported}
    for row, site in enumerate(after.uses.sites):
        node = after.uses.nodes[site.node]
        if not isinstance(node, Import | Attr) or node.name not in made or row in taken:
            continue
        was, now = _lacked(before, node), _lacked(after, node)
        if not (was and was.opaque and now):
            continue
        name, exception = now.symbol.name, "ImportError" if type(node) is Import else ""
        verdict = missing(now, exception or "AttributeError")
        proof = lost_texts.left_upstream(change, before.world, name, None)
        if proof and (failures := failures_of(after.gates.apply(site, verdict))):
            yield Difference(
                module=after.module,
                site=row,
                kind="import" if exception else "attribute",
                failure=failures[0],
                because=Why.WAS_IN_A_TABLE(),
                severity="review",
                doubt=Why.MAY_HAVE_BEEN_MADE(),
                proofs=(proof,),
            )


def _lacked(unit: Unit, node: Import | Attr) -> Missing | None:
    world = unit.world
    if isinstance(node, Import):
        found = names.imported(world, unit.module, node, False)
    elif isinstance(base := sole(unit.scope.value(node.base)), Module):
        found = names.attribute(world, base.name, node.name, False)
    else:
        return None
    if not (isinstance(found, Missing) and found.what == "name"):
        return None
    return found if world.is_upstream(found.symbol.module) else None


def _why_not_made(pair: Pair, symbol: Ref, was: Ref | None, verdict: Absent) -> Why | None:
    old, new, module, name = pair.before.world, pair.after.world, symbol.module, symbol.name
    if not all(isinstance(each, RuntimeNames | StarImport) for each in verdict.opaque):
        return None
    if any(_spells(new, each.module, name) for each in (symbol, was or symbol)):
        return None
    if old.stub_has(module, name) and new.stub_has(module, name) is False:
        return Why.LEFT_THE_STUB
    unknown = names.attribute(old, module, "no name", False)
    if not (isinstance(unknown, Missing) and set(verdict.opaque) <= set(unknown.opaque)):
        return None  # what makes names is new, and may have taken this one over
    if was and was != symbol and successors.exists(new, was):
        return None
    holders = (each for each in pair.change.changed if new.spells(each, name))
    if any(not old.spells(each, name) for each in within_budget(holders)):
        return None
    return Why.NOTHING_TO_MAKE_IT_FROM


def _why_it_was_there(old: World, new: World, symbol: Ref) -> Why | None:
    """A table that new still has the name in may be one of names to refuse."""
    was, now = (
        any(each.kind == "text" for each in world.mentions(symbol.module, symbol.name))
        for world in (old, new)
    )
    return Why.WAS_IN_A_TABLE if was and not now else None


def _spells(world: World, module: str, name: str) -> bool:
    return world.spells(module, name) and bool(world.mentions(module, name))

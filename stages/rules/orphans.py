"""Is the member that an override used to hide gone, so that upstream no longer asks for it?"""

from collections.abc import Iterator

from msgspec.structs import replace

from stages.evidence import successors, upstream_reads
from stages.evidence.mentions import mentions
from stages.evidence.upstream_reads import Line
from stages.model.difference import Difference, Proof, Ruling
from stages.model.reasons import Because, Reason, Shared
from stages.model.verdict import Absent, MemberKind, Outcome, Ref
from stages.rules import attributes, presence
from stages.rules.family import Effect, Family, Pair
from stages.semantics.infer import classes, members
from stages.world import World

FAMILY = Family()
TARGET_REMOVED = FAMILY.rule(
    "override-target-removed",
    "The member that was overridden is gone.",
    Effect("is no longer used by upstream"),
    silent=True,
    is_removal=True,
    may_be_addition=True,
    needs_old=True,
)


class Why(Reason):
    STILL_ASKED_FOR = "upstream still asks for `{}` in {}, so the override keeps its effect"
    HAS_SUCCESSOR = "the class also overrides what took the place of `{}`"
    NEVER_READ = "upstream was not found to read `{}` at old either"
    UNUSED_AT_OLD = "upstream was not found to use it at old"
    ONLY_A_VALUE = "a value that upstream no longer reads may be harmless"
    MAY_STILL_BE_READ = "`{}` now reads that name on a value of unknown type"
    STILL_QUOTED = "upstream still has its name as a string, and may call it by that"


def of_member(world: World, row: int, ref: Ref, name: str, at: Ref) -> Iterator[Outcome]:
    """The outcome of a member of `ref` that hides nothing of upstream's, unless it is special."""
    nearest = classes.lineage(world, ref).upstream
    if nearest and not (name.endswith("__") or members.is_inherited_from_outside(world, ref, name)):
        symbol = nearest.child(name)
        failure = TARGET_REMOVED.failure(symbol, f"`{symbol.plain}` does not exist", detail=name)
        verdict = Absent((failure,), members.hidden(world, ref))
        yield Outcome(row, name, "override", symbol, verdict, at)


@FAMILY.hints(TARGET_REMOVED)
def _where_it_went(pair: Pair, found: Difference) -> Difference:
    remedy = "Override what upstream uses now, or delete the override."
    return presence.where_it_went(pair, found, remedy)


@FAMILY.confirms(TARGET_REMOVED)
def _by_readers(pair: Pair, found: Difference) -> Ruling:
    """It is a break if upstream used the member at old and does not at new."""
    if attributes.is_passed_to_base(pair, found):
        return found.dropped(attributes.Why.PASSED_TO_BASE())
    if not (pair.change.old and pair.old and pair.old.contract):
        return found
    host, name, old = pair.old.contract.host, pair.old.contract.name, pair.before.world
    if still := upstream_reads.reader(pair.change.new, host, name):
        return found.dropped(Why.STILL_ASKED_FOR(name, still.module))
    reader = upstream_reads.reader(pair.change.old, host, name, surviving_in=pair.after.world)
    reader = reader or upstream_reads.reader(pair.change.old, host, name)
    user = reader or upstream_reads.quoting(old, host, name)
    is_data = pair.traits[0] == MemberKind(is_method=False)
    if user is None:
        return (
            found.dropped(Why.NEVER_READ(name)) if is_data else found.doubted(Why.UNUSED_AT_OLD())
        )
    if successors.overrides_successor(old, pair.after.world, host, pair.old.symbol):
        return found.dropped(Why.HAS_SUCCESSOR(name))
    doubt = Why.ONLY_A_VALUE() if is_data else _other_use(pair, pair.old, user)
    found = replace(found, severity="break").doubted(doubt or found.doubt)
    return found.proved(Proof("old", *user, "upstream used it here"))


def _other_use(pair: Pair, was: Outcome, user: Line) -> Because | None:
    """Why the override may still be of use."""
    assert was.contract
    world, name = pair.after.world, was.contract.name
    if upstream_reads.quoting(world, was.contract.host, name):
        return Why.STILL_QUOTED()
    before, now = (
        upstream_reads.vague_readers(unit.joined, was.contract.host, name)
        for unit in (pair.before, pair.after)
    )
    if now - before:
        return Why.MAY_STILL_BE_READ(min(now - before))
    is_whole = name not in world.touches(was.contract.host.child(name)).supers
    if is_whole and not upstream_reads.survives(pair.before.world, world, user):
        host = was.contract.host  # its calls of itself are no use of it
        first, last = world.interface(host.module).places.get(host.child(name).name, (0, 0))
        own = (
            each
            for module, each in mentions(world, "downstream", name, "attribute")
            if each.receiver != "super"
            and not (module == host.module and first <= each.line <= last)
        )
        if any(each.kind in ("attribute", "store") for each in own):
            return Shared.DOWNSTREAMS_OWN()
    return None

"""Is a member that left upstream altogether still used on a value of unknown type?"""

from collections.abc import Iterator, Sequence

from stages.evidence import conditions, namesakes
from stages.evidence.change import Change
from stages.evidence.reaching import Flow, is_vague
from stages.index import tokens
from stages.model.difference import Difference
from stages.model.expr import Attr
from stages.model.reasons import Reason
from stages.model.verdict import Fails
from stages.rules import attributes
from stages.rules.family import Family
from stages.semantics import presence_tests
from stages.semantics.infer import classes, definitions, members
from stages.semantics.unit import Unit
from stages.semantics.values import UNTYPED, Super, present
from stages.world import OverBudget

FAMILY = Family()


class Why(Reason):
    NAME_LEFT = "upstream had a member by that name at old, and has or uses none at new"
    MAY_BE_ANOTHER = "the value's type is not known; see whether it can be a {}"


def _reading_a_lost_name(change: Change) -> set[str]:
    if change.new.world.settings.is_dependency:  # nobody would know the types there any better
        return set()
    world = change.new.world
    read = (name for name in change.undefined if world.holding([name], tokens.attributes))
    left = (name for name in read if not world.is_spelt("upstream", name, "attribute"))
    return world.holding(left, tokens.attributes)


@FAMILY.scans(_reading_a_lost_name)
def _of_module(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    sites, flow = after.uses.sites, Flow(change.new)
    told = {(sites[each.site].line, each.failure.detail) for each in reported}
    is_live = after.joined.reach(after.module) != "dead"
    for row in after.reading(change.undefined.keys()) if is_live else ():
        site = sites[row]
        node = after.uses.nodes[site.node] if site.kind in ("attribute", "callee") else None
        if not isinstance(node, Attr):
            continue
        if (site.line, node.name) in told or not _is_unknown(after, node):
            continue
        left = namesakes.that_left(change, node.name)
        if not left or not _is_unknown(flow.unit(after.module), node):
            continue
        gone, owners = left[0], " or ".join(f"`{each.owner.plain}`" for each in left[:3])
        message = f"`{gone.plain}` was removed, and nothing of upstream's has `{node.name}` now"
        failure = attributes.MEMBER_REMOVED.failure(
            gone, message, detail=node.name, exception="AttributeError"
        )
        is_live = isinstance(after.gates.apply(site, Fails((failure,))), Fails)
        if is_live and not _is_fall_back(after, row, node) and not before.gates.at(site.guard).dead:
            told.add((site.line, node.name))
            yield Difference(
                module=after.module,
                site=row,
                kind="call" if site.kind == "callee" else "attribute",
                failure=failure,
                because=Why.NAME_LEFT(),
                severity="review",
                doubt=Why.MAY_BE_ANOTHER(owners),
                was=gone,
            )


def _is_fall_back(unit: Unit, row: int, node: Attr) -> bool:
    """Whether a test around it asks the value for another member: `if hasattr(x, "new")`."""
    tests = conditions.open_tests(unit, row)
    hits = (
        presence_tests.hits(unit.scope, test, is_true)
        for test in tests
        for is_true in (True, False)
    )
    return any(searched == node.base for each in hits for searched, _ in each)


def _is_unknown(unit: Unit, node: Attr) -> bool:
    """Whether the receiver has no type, or only an outside one that lacks the member."""
    try:
        world, value = unit.world, unit.scope.value(node.base)
    except OverBudget:  # the site's own verdict says so
        return False
    if isinstance(value, Super):  # in a mixin, it is whatever the users mix it with
        line = classes.lineage(world, value.receiver.ref)
        is_known = line.upstream or line.opaque or members.lookup(world, value, node.name)
        return not (is_known or world.spelling("downstream", value.after.last, "base"))
    return is_vague(world, value) and all(
        each is UNTYPED
        or definitions.member_of_value(world, each, node.name) is definitions.Lacks.SURELY
        for each in present(value)
    )

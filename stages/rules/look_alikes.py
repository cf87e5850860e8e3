"""Does a class that imitates one of upstream's lack a member which upstream has begun to use?

`demands.py` follows an object from the call that hands it over. This goes by its members alone, so
it also covers one that arrives through `**kwargs`, a container or a patch, and only gives reviews.
"""

from collections.abc import Iterator, Sequence

from stages.evidence import by_use, handed, namesakes, new_uses
from stages.evidence.change import Change
from stages.evidence.mentions import is_called_downstream
from stages.evidence.new_uses import NewUse
from stages.index import tokens
from stages.model.difference import Difference, Proof
from stages.model.expr import Def
from stages.model.reasons import Reason
from stages.model.verdict import Ref
from stages.rules import demands
from stages.rules.family import Family
from stages.semantics.infer import classes, functions, members
from stages.semantics.unit import Unit
from stages.semantics.values import Instance, sole
from stages.world import World

FAMILY = Family()


class Why(Reason):
    HAD_ALL_IT_USED = "it has all that upstream used of that parameter at old, and this use is new"
    MAY_NOT_BE_PASSED = "downstream calls `{}`; see whether it passes this class as `{}`"


def _candidates(change: Change) -> dict[str, list[NewUse]]:
    """By module, the uses whose earlier members it all spells, and one of which it defines."""
    world, found = change.new.world, dict[str, list[NewUse]]()
    for each in change.once(new_uses.candidates):
        for module in world.holding(each.earlier, tokens.functions):
            if each.earlier <= world.words(module):
                found.setdefault(module, []).append(each)
    return found


@FAMILY.scans(lambda change: change.once(_candidates).keys())
def _of_module(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    world = after.world
    told = {(each.at, each.failure.detail) for each in reported}
    for row, site in enumerate(after.uses.sites):
        node = after.uses.nodes[site.node]
        if site.kind != "class" or not isinstance(node, Def) or after.gates.at(site.guard).dead:
            continue
        ref = Ref(after.module, node.name)
        for new in change.once(_candidates)[after.module] if _is_apart(after, ref) else ():
            for function, use in _unmet(before.world, world, ref, new):
                for failure in demands.failures(world, function, Instance(ref), use):
                    if (ref, failure.detail) not in told:
                        told.add((ref, failure.detail))
                        yield Difference(
                            module=after.module,
                            site=row,
                            part=f"<{failure.rule}>",
                            kind="class",
                            failure=failure,
                            because=Why.HAD_ALL_IT_USED(),
                            severity="review",
                            doubt=Why.MAY_NOT_BE_PASSED(function.last, new.variable),
                            at=ref,
                            now=function,
                            proofs=(Proof("new", new.module, use.site.line, "used here"),),
                        )


def _is_apart(unit: Unit, ref: Ref) -> bool:
    """Whether neither it nor a subclass has a base of upstream's."""
    return not (classes.lineage(unit.world, ref).upstream or unit.joined.subclasses(ref))


def _unmet(old: World, world: World, ref: Ref, new: NewUse) -> Iterator[tuple[Ref, handed.Use]]:
    """The new uses of a parameter, if the class suited all the old ones."""
    had = [members.lookup(world, Instance(ref), name) for name in sorted(new.earlier)]
    if not all(had) or namesakes.is_common(world, *sorted(new.earlier)):
        return
    names = world.interface(new.module).functions
    for function in (Ref(new.module, name) for name in names):
        if function.last == new.function and _may_meet(world, function, ref, new):
            earlier = {use.member for use in handed.of_parameter(old, function, new.variable)}
            uses = handed.of_parameter(world, function, new.variable) if earlier else ()
            direct = (use for use in uses if use.site.scope == function.name and use.member)
            yield from ((function, use) for use in direct if use.member not in earlier)


def _may_meet(world: World, function: Ref, ref: Ref, new: NewUse) -> bool:
    """Whether it looks enough like the parameter, and downstream calls both it and the function."""
    declared = sole(functions.parameter(world, function, new.variable))
    own = {*world.layout(ref).bound, *world.touches(ref.child("__init__")).stores}
    shared = {n for n in own if isinstance(members.lookup(world, declared, n), members.Place)}
    if len((shared | new.earlier) - members.OF_INSTANCES) < by_use.MIN_SIGNS:
        return False
    callee = function.owner if function.last == "__init__" else function
    return is_called_downstream(world, callee) and is_called_downstream(world, ref)

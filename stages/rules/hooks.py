"""Does a function that upstream finds by a mark or by its name still fit upstream's calls?"""

from collections.abc import Iterator, Sequence

from stages.evidence import by_name, handed
from stages.evidence.change import Change
from stages.index import diffs, tokens
from stages.model.difference import Difference, Proof
from stages.model.expr import Call, Def
from stages.model.facts import UNGUARDED, Body
from stages.model.reasons import Reason
from stages.model.verdict import Contract, Failure, Ok, Outcome, Ref
from stages.rules import demands
from stages.rules.family import Family, Pair, raises
from stages.semantics.guards import Gate
from stages.semantics.infer import classes, evaluate, functions, members
from stages.semantics.unit import Unit
from stages.semantics.values import Anonymous, Function, Instance, sole
from stages.world import World

FAMILY = Family()
HOOK_PARAMETER_REMOVED = FAMILY.rule(
    "hook-parameter-removed",
    "A plug-in's hook takes a parameter that the hook's specification no longer has.",
    raises("an error when the plug-in is registered"),
    keeps_effect=True,
    needs_old=True,
)
_MARKED = "<marked> "


class Why(Reason):
    SPECIFICATION_CHANGED = "its parameters suited the specification at old, and do not at new"
    MAY_BE_NO_HOOK = "only its name says that it implements `{}`"
    MAY_BE_FOR_OTHER_MARKS = "upstream's call may be for methods with another mark than `{}`"
    NO_CALL_SUITS = "one of upstream's calls of marked methods suited it at old, and none does now"
    NEWLY_NAMED = "upstream now has a method that this class lacks, and names it in a call"
    MAY_BE_SENT_ELSEWHERE = "`{}` may not send the name to this class"


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    """An outcome for each method of a subclass that one of upstream's decorators marks."""
    for name in world.layout(ref).bound if classes.lineage(world, ref).upstream else ():
        for decorator in world.function(ref.child(name)).decorators:
            maker = decorator.func if isinstance(decorator, Call) else decorator
            mark = sole(evaluate.Scope(world, ref.module).value(maker))
            if isinstance(mark, Function) and world.is_upstream(mark.ref.module):
                contract, at = Contract(name, mark.ref, ref), ref.child(name)
                yield Outcome(row, _MARKED + name, "class", mark.ref, Ok(), at, contract)
                break


def _is_base_edited(change: Change, outcome: Outcome) -> bool:
    contract = outcome.contract if outcome.part.startswith(_MARKED) else None
    return contract is not None and demands.is_class_edited(change, contract.host)


@FAMILY.watches(_is_base_edited)
def _of_marked(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    contract = pair.new.contract
    assert contract
    host, mark = contract.host, contract.original
    method = Function(host.child(contract.name), receiver=Instance(host))
    before, after = (
        [
            (use, list(demands.failures(unit.world, mark, method, use, as_written=True)))
            for use in handed.of_looked_up(unit.world, host)
            if not use.member
        ]
        for unit in (pair.before, pair.after)
    )
    # A dispatcher may have a call for each kind of mark, of which one must suit.
    suited, suits = ({use.site.scope for use, bad in each if not bad} for each in (before, after))
    failing = [(use, bad) for use, bad in after if use.site.scope in suited - suits]
    if failing and pair.runs_in_both:
        use, failures = min(failing, key=lambda each: len(each[1]))
        proof = Proof("new", use.unit.module, use.site.line, "upstream calls it here")
        found = pair.finding(failures[0], Why.NO_CALL_SUITS()).proved(proof)
        yield found.doubted(Why.MAY_BE_FOR_OTHER_MARKS(mark.plain))


def _using_an_edited_decorator(change: Change) -> set[str]:
    world = change.new.world
    modules = {module for each in change.edited_calls.values() for module in each}
    names = set[str]().union(*(world.of_code(tokens.functions, each) for each in modules))
    using = world.holding(names, tokens.decorators)
    return {module for module in using if not names.isdisjoint(_decorators(world, module))}


def _decorators(world: World, module: str) -> Iterator[str]:
    """Their last names, less those from a package that is not in view, as `@torch.no_grad()` is."""
    for package, name in world.of_code(tokens.decorators_by_package, module):
        if not package or world.roots.of(package):
            yield name


@FAMILY.scans(_using_an_edited_decorator)
def _of_decorated(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    """A function that upstream's decorator wraps or stores, against upstream's calls of it."""
    world = after.world
    for name, facts in world.interface(after.module).functions.items() if after.uses.sites else ():
        ref = Ref(after.module, name)
        slot = handed.decorator_of(world, ref) if facts.decorators else None
        if slot and slot.symbol.module in change.changed_set and not _gate(after, name).dead:
            outcome = Outcome(0, _MARKED + name, "override", slot.symbol, Ok(), ref)
            yield from demands.changed(
                Pair(change, before, after, outcome, outcome, {}, {}),
                slot.symbol,
                lambda _, own=facts.parameters: Anonymous(own, None),  # type: ignore[misc]
                lambda unit, ref=ref: handed.of_decorated(unit.world, ref),  # type: ignore[misc]
            )


def _gate(unit: Unit, function: str) -> Gate:
    """What the guards around a `def` come to."""
    if unit.joined.reach(unit.module) == "dead":
        return Gate(dead=True)
    bodies = (g for g in unit.uses.guards if isinstance(g, Body) and g.function == function)
    return unit.gates.at(next((each.parent for each in bodies), UNGUARDED))


def _defining_a_specified_name(change: Change) -> set[str]:
    holding = change.new.world.holding
    defined = (name for name in change.edited_functions if holding([name], tokens.functions))
    return holding((e for e in defined if any(_specifications(change, e, True))), tokens.functions)


@FAMILY.scans(_defining_a_specified_name)
def _against_specifications(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    old, new = before.world, after.world
    for name, facts in new.interface(after.module).functions.items() if after.uses.sites else ():
        ref = Ref(after.module, name)
        if ref.last not in change.edited_functions or "<locals>" in name:
            continue
        marks = functions.decorator_names(new, ref)
        is_marked = any("hookimpl" in mark for mark in marks)
        prefixes = tuple(f"{each.strip('_')}_" for each in new.roots.upstream_packages)
        is_named = ref.last.startswith(prefixes)
        if (facts.owner and members.overridden(new, ref)) or after.joined.host(ref):
            continue
        if (gate := _gate(after, name)).dead:
            continue
        wanted = {p.name for p in facts.parameters[bool(facts.owner) :] if p.required}
        for spec in _specifications(change, ref.last, is_marked or is_named):
            was, now = ({p.name for p in w.function(spec).parameters} for w in (old, new))
            for lost in sorted(wanted - now) if wanted <= was else ():
                message = f"the specification of `{ref.last}` no longer has `{lost}`"
                failure = HOOK_PARAMETER_REMOVED.failure(
                    spec, message, f"Drop `{lost}`, or take its successor.", detail=lost
                )
                found = _finding(after, 0, ref, failure, Why.SPECIFICATION_CHANGED)
                found = found.doubted(gate.doubt() if gate.doubt else None)
                yield found if is_marked or is_named else found.doubted(Why.MAY_BE_NO_HOOK(spec))


def _specifications(change: Change, name: str, may_be_method: bool) -> Iterator[Ref]:
    """Upstream's functions by that name that have no body in either world."""
    assert change.old
    modules = change.edited_functions[name]
    for module in (m for m in modules if name in change.of_edit(diffs.edited_without_return, m)):
        for each, facts in change.old.world.interface(module).functions.items():
            ref = Ref(module, each)
            if ref.last == name and (may_be_method or not facts.owner) and not facts.overloads:
                worlds = change.old.world, change.new.world
                if all(_is_empty(world, ref) for world in worlds):
                    yield ref


def _is_empty(world: World, ref: Ref) -> bool:
    is_stub = world.is_function(ref) and not world.returns(ref).values
    return is_stub and all(line.strip() in ("...", "pass") for line in world.outline(ref).lines)


def _extending_a_named_class(change: Change) -> set[str]:
    return change.new.world.holding(each.base.last for each in change.once(by_name.new_calls))


@FAMILY.scans(_extending_a_named_class)
def _by_string(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    """`self.send("tidy")` is new, and so is `tidy`, which only a sibling of this class has."""
    world = after.world
    for row, site in enumerate(after.uses.sites):
        node = after.uses.nodes[site.node]
        if site.kind != "class" or not isinstance(node, Def) or after.gates.at(site.guard).dead:
            continue
        ref = Ref(after.module, node.name)
        for base, method, sender, module in change.once(by_name.new_calls):
            name, is_leaf = method.last, not after.joined.subclasses(ref)
            if (
                classes.is_subclass(world, ref, base)
                and is_leaf
                and demands.lacks(world, ref, name)
            ):
                message = f"upstream calls `{name}` by name, and `{ref.plain}` does not have it"
                remedy = f"Define `{name}`, as `{method.owner.plain}` does."
                failure = demands.STAND_IN_MISMATCH.failure(method, message, remedy, detail=name)
                line = next(m.line for m in world.mentions(module, name) if m.kind == "argument")
                found = _finding(after, row, None, failure, Why.NEWLY_NAMED)
                proved = found.proved(Proof("new", module, line, "upstream names it here"))
                yield proved.doubted(Why.MAY_BE_SENT_ELSEWHERE(sender))


def _finding(unit: Unit, row: int, at: Ref | None, failure: Failure, because: Why) -> Difference:
    return Difference(
        module=unit.module,
        site=row,
        part=f"<{failure.rule}>",
        kind="override" if at else "class",
        failure=failure,
        because=because(),
        severity="break",
        at=at,
        was=failure.symbol if at else None,
        now=failure.symbol,
    )

"""Which upstream names downstream uses, from the outcomes of an audit's three branches.

1. `survey` names what the sites of some modules use, and describes each of those names.
2. `listed` joins the surveys of all downstreams.

An outcome's symbol is what a finding would blame, which is not always what the site spells. The
use of a result has the function that gave it, and a class has only its nearest upstream base.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import get_args

from msgspec import Struct

from stages.compare import coverage
from stages.index.parse import decode_lines
from stages.merge import definitions_of
from stages.model.expr import Attr, Call, Def, Expr, Import, Op
from stages.model.facts import Site
from stages.model.report import Definition
from stages.model.usage import How, Use, UsedName, looks_private
from stages.model.verdict import Dead, Fails, Outcome, Ref
from stages.semantics.infer import classes, members, names
from stages.semantics.unit import Unit
from stages.semantics.values import Found, Instance, Module, present
from stages.world import Joined, OverBudget, World

_HOWS: tuple[How, ...] = get_args(How)


class Described(Struct, frozen=True):
    is_private: bool
    definition: Definition | None


class Seen(Struct, frozen=True):
    name: str
    path: str  # as it is imported or read from a module; else empty
    use: Use


class Survey(Struct, frozen=True):
    """What some modules of one downstream use."""

    seen: tuple[Seen, ...]
    names: dict[str, Described]
    sites: int
    unknown: dict[str, int]


def survey(joined: Joined, outcomes: Mapping[str, Sequence[Outcome]]) -> Survey:
    """From each module's outcomes of all three branches."""
    world, sites, unknown = joined.world, 0, Counter[str]()
    found: list[tuple[Ref, Seen]] = []
    for module, own in outcomes.items():
        unit = Unit(joined, module)
        counted, undecided = coverage(unit, own)
        sites += counted
        unknown.update(undecided)
        found += _of_module(unit, own) if own else ()
    described = {
        str(ref): Described(_is_private(world, ref), definition)
        for ref, definition in definitions_of(world, sorted({ref for ref, _ in found})).items()
    }
    return Survey(tuple(seen for _, seen in found), described, sites, dict(unknown))


def listed(surveys: Iterable[Survey]) -> tuple[UsedName, ...]:
    """Each name once, with its uses in all of `surveys`, whatever their order."""
    described: dict[str, list[Described]] = defaultdict(list)
    seen: dict[str, list[Seen]] = defaultdict(list)
    for each in surveys:
        for name, description in each.names.items():
            described[name].append(description)
        for one in each.seen:
            seen[one.name].append(one)
    return tuple(_used(name, described[name], seen[name]) for name in sorted(seen))


def _used(name: str, described: Sequence[Described], seen: Sequence[Seen]) -> UsedName:
    uses = sorted(
        (each.use for each in seen),
        key=lambda use: (use.downstream, use.file, use.line, _HOWS.index(use.how)),
    )
    counts = Counter(use.how for use in uses)
    # A module and a function of its package can have one dotted name.
    definitions = (each.definition for each in described if each.definition)
    return UsedName(
        name=name,
        private=all(each.is_private for each in described),
        definition=min(definitions, key=lambda each: (each.file, each.line), default=None),
        paths=tuple(sorted({each.path for each in seen if each.path})),
        downstreams=tuple(dict.fromkeys(use.downstream for use in uses)),
        counts={how: counts[how] for how in _HOWS if counts[how]},
        uses=tuple(uses),
    )


def _of_module(unit: Unit, outcomes: Sequence[Outcome]) -> Iterator[tuple[Ref, Seen]]:
    world = unit.world
    # A call and the attribute that it calls are two sites, which start at one place.
    paths: dict[tuple[Ref, How, str, int, int], str] = {}
    for outcome in outcomes:
        site = unit.uses.sites[outcome.site]
        place = unit.module, site.line, site.column
        if outcome.kind == "override" and (at := outcome.at):
            place = at.module, world.interface(at.module).places.get(at.name, (1, 1))[0], 0
        with suppress(OverBudget):  # the site's own verdict says so, and is counted
            for ref, how, path in _of_outcome(unit, site, outcome):
                if ref.module and world.is_upstream(ref.module):
                    paths[ref, how, *place] = path or paths.get((ref, how, *place), "")
    lines = {module: decode_lines(world.source(module)) for module in {key[2] for key in paths}}
    for (ref, how, module, line, column), path in paths.items():
        entry = world.roots.entry(module)
        if entry and not (how == "read" and (ref, "call", module, line, column) in paths):
            use = Use(
                downstream=world.roots.downstream.manifest.name,
                file=entry.path,
                line=line,
                how=how,
                source="".join(lines[module][line - 1 : line]),
                shipped=entry.is_shipped,
            )
            yield ref, Seen(str(ref), path, use)


def _of_outcome(unit: Unit, site: Site, outcome: Outcome) -> Iterator[tuple[Ref, How, str]]:
    """Each name that the site uses, with how, and the path that it spells."""
    world, node, symbol = unit.world, unit.uses.nodes[site.node], outcome.symbol
    if outcome.kind == "import" and isinstance(node, Import) and not outcome.part:
        module = names.absolute(world, unit.module, node)
        yield symbol, "import", f"{module}.{node.name}" if node.name else module
    elif outcome.kind == "override" and _is_defined(world, symbol):
        yield symbol, "override", ""
    elif outcome.kind == "class" and isinstance(node, Def):
        yield from ((base, "subclass", "") for base in _bases(world, Ref(unit.module, node.name)))
    elif outcome.kind == "patch" and _is_real(world, outcome):
        yield symbol, "set" if _is_on_instance(unit, node) and not outcome.contract else "patch", ""
    elif site.kind in ("attribute", "callee") and isinstance(node, Attr):
        how: How = "call" if site.kind == "callee" else "read"
        yield from ((ref, how, path) for ref, path in _attributes(unit, node, outcome))
    elif site.kind == "call" and isinstance(node, Call) and not outcome.part:
        if named := unit.symbol_of(node.func):  # the class, where the symbol is its `__init__`
            yield named, "call", ""
        if _is_defined(world, symbol) and not _is_of_a_result(unit, node, symbol):
            is_getattr = getattr(unit.scope.node(node.func), "name", "") == "getattr"
            yield symbol, "read" if is_getattr else "call" if symbol.name else "import", ""
    elif site.kind in ("name", "class test", "field") and _is_defined(world, symbol):
        yield symbol, "read", ""


def _attributes(unit: Unit, node: Attr, outcome: Outcome) -> Iterator[tuple[Ref, str]]:
    """What an attribute is, on each type that its receiver may have."""
    for base in present(unit.scope.value(node.base)):
        found = members.lookup(unit.world, base, node.name)
        if isinstance(base, Module) and found:
            yield found.symbol, f"{base.name}.{node.name}"
        elif isinstance(found, members.Place):
            yield found.symbol, ""
    if outcome.symbol.last == node.name and _is_real(unit.world, outcome):
        yield outcome.symbol, ""


def _bases(world: World, ref: Ref) -> list[Ref]:
    """A class's upstream ancestors, less those that it has only through another of them."""
    own = [each for each in classes.lineage(world, ref).refs if world.is_upstream(each.module)]
    above = {each for base in own for each in classes.lineage(world, base).refs[1:]}
    return [base for base in own if base not in above]


def _is_of_a_result(unit: Unit, call: Call, symbol: Ref) -> bool:
    """Whether the symbol only gave an argument, as in `len(up.make())`."""
    return any(unit.producer_of(argument) == symbol for argument in call.args)


def _is_on_instance(unit: Unit, node: Expr) -> bool:
    target = unit.scope.node(node.args[0]) if isinstance(node, Op) else None
    owners = present(unit.scope.value(target.base)) if isinstance(target, Attr) else ()
    return any(isinstance(owner, Instance) for owner in owners)


def _is_real(world: World, outcome: Outcome) -> bool:
    """Whether its symbol is upstream's or is expected of it, and is no addition of downstream's."""
    return isinstance(outcome.verdict, Fails | Dead) or _is_defined(world, outcome.symbol)


def _is_defined(world: World, ref: Ref) -> bool:
    if not (ref.module and world.is_upstream(ref.module) and world.module(ref.module)):
        return False
    if ref.owner.name:
        return world.member(ref.owner, ref.last) is not None
    return not ref.name or isinstance(names.attribute(world, ref.module, ref.name, False), Found)


def _is_private(world: World, ref: Ref) -> bool:
    """A name in a private module is public all the same if a public module hands it on."""
    if not ref.name or looks_private(ref.plain):
        return looks_private(str(ref))
    if not looks_private(ref.module):
        return False
    outermost = Ref(ref.module, ref.name.partition(".")[0])
    for module in _facades(world, outermost):
        with suppress(OverBudget):
            if names.attribute(world, module, outermost.last, False).symbol == outermost:
                return False
    return True


def _facades(world: World, ref: Ref) -> Iterator[str]:
    """The public modules that may hand a name on: packages, and those that define nothing."""
    parts = ref.module.split(".")
    around = (".".join(parts[:end]) for end in range(1, len(parts)))
    yield from (each for each in around if not looks_private(each))
    for module in world.spelling("upstream", ref.last):
        if not looks_private(module) and (entry := world.roots.entry(module)):
            facts = world.interface(module)
            if entry.is_package or not (facts.functions or facts.classes):
                yield module

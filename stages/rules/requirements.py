"""Third packages: one that a module of upstream's now needs, and one that it no longer brings."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from stages.evidence.change import Change
from stages.model.difference import Difference, Ruling
from stages.model.expr import Import
from stages.model.library import may_supply
from stages.model.manifest import Manifest, Requirements
from stages.model.reasons import Installed, Reason
from stages.model.verdict import Absent, Ok, Outcome, Ref
from stages.rules.family import Family, Pair, raises
from stages.semantics.infer import names
from stages.semantics.unit import Unit
from stages.semantics.values import Found
from stages.world import World, query

FAMILY = Family()
MODULE_NEEDS_PACKAGE = FAMILY.rule(
    "module-needs-package",
    "A module now imports a package that upstream does not install.",
    raises("ImportError"),
    is_independent=True,
    needs_old=True,
)
REQUIREMENT_DROPPED = FAMILY.rule(
    "requirement-dropped",
    "Upstream no longer installs a package that downstream imports and does not declare.",
    raises("ModuleNotFoundError"),
    severity="review",
    needs_old=True,
)


class Why(Reason):
    NOBODY_INSTALLS_IT = "only an extra of upstream's installs it, and downstream asks for neither"
    DECLARED = "downstream declares it, or an extra of upstream's"
    WAS_REQUIRED = "upstream required it at old, and does not at new"
    OTHERS_MAY_BRING_IT = "it is there only if something else installs it; declare it"


def of_import(unit: Unit, row: int, node: Import) -> Iterator[Outcome]:
    world = unit.world
    module = names.absolute(world, unit.module, node)
    if not world.is_upstream(module):
        return
    if node.name and world.module(f"{module}.{node.name}"):
        module = f"{module}.{node.name}"
    for symbol, package in _lacking(world, module):
        message = f"module `{symbol.module}` needs the package `{package}`"
        remedy = "Declare that package, or the extra of upstream's that installs it."
        failure = MODULE_NEEDS_PACKAGE.failure(
            symbol, message, remedy, detail=package, exception="ImportError"
        )
        yield Outcome(row, package, "import", symbol, Absent((failure,), (Installed(package),)))


@query(())
def _lacking(world: World, module: str) -> tuple[tuple[Ref, str], ...]:
    """The packages that a module, or one above it, imports and that upstream does not install."""
    if not world.is_upstream(module):
        return ()
    found = {name: ref for ref, name in _lacking(world, module.rpartition(".")[0])}
    for package, is_explained in world.needs(module):
        if world.module(package) or world.is_upstream(package):
            continue
        stated = world.requirements(module.partition(".")[0]) or Requirements()
        is_extra = _is_among(package, stated.of_extras) and not _is_among(package, stated.marked)
        if (is_explained or is_extra) and not _is_among(package, stated.needed):
            found.setdefault(package, Ref(module))
    return tuple((ref, name) for name, ref in found.items())


@FAMILY.restates_old
def _needed_nothing(before: Unit, now: Outcome) -> Outcome | None:
    if not (isinstance(now.verdict, Absent) and MODULE_NEEDS_PACKAGE.gave(now.verdict.failures[0])):
        return None
    node = before.uses.nodes[before.uses.sites[now.site].node]
    assert isinstance(node, Import)
    found = names.imported(before.world, before.module, node, False)
    return replace(now, verdict=Ok()) if isinstance(found, Found) else None


@FAMILY.confirms(MODULE_NEEDS_PACKAGE)
def _unless_declared(pair: Pair, found: Difference) -> Ruling:
    world, package = pair.after.world, found.failure.detail
    root = world.roots.of(found.failure.symbol.module)
    own = world.roots.downstream.manifest.requirements
    theirs = root.snapshot.manifest.requirements if root else None
    if not (root and own):
        return found
    if _is_among(package, own.names) or any(map(root.is_named, own.with_extras)):
        return found.dropped(Why.DECLARED())
    is_alone = all(map(root.is_named, own.needed))  # else another requirement may bring it
    is_extra = theirs and _is_among(package, theirs.of_extras)
    is_open = isinstance(pair.new.verdict, Absent) and not pair.new.verdict.doubt
    if is_alone and is_extra and is_open and pair.runs_in_both:
        return replace(found, severity="break", doubt=None, because=Why.NOBODY_INSTALLS_IT())
    return found


def _dropped(change: Change) -> Iterator[tuple[Manifest, str]]:
    """Each upstream at new, with what it required at old and does not now."""
    assert change.old
    sides = (side.world.roots.snapshots("upstream") for side in (change.old, change.new))
    for old, new in zip(*sides, strict=False):
        was, now = old.manifest.requirements, new.manifest.requirements
        if was and now and was != now:
            kept = (*now.needed, *now.marked)
            yield from ((new.manifest, name) for name in was.needed if name not in kept)


@FAMILY.scans(lambda change: change.all_if(any(_dropped(change))))
def _undeclared(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    """One review for each package, on the module's first import of it."""
    world, seen = after.world, {""}
    own = world.roots.downstream.manifest.requirements or Requirements()
    for row, site in enumerate(after.uses.sites):
        node = after.uses.nodes[site.node]
        if site.kind != "import" or not isinstance(node, Import) or node.level:
            continue
        package = node.module.partition(".")[0]
        upstream = next((up for up, name in _dropped(change) if _is_among(package, (name,))), None)
        if upstream is None or package in seen or _is_among(package, own.names):
            continue
        if world.is_downstream(package) or world.roots.of(package):
            continue
        name = canonicalize_name(upstream.name).replace("-", "_")
        theirs = upstream.requirements or Requirements()
        if name in own.with_extras and _is_among(package, theirs.of_extras):
            continue
        if after.gates.reach(site.guard) == after.joined.reach(after.module) == "live":
            seen.add(package)
            message = f"`{upstream.name}` no longer installs `{package}`"
            failure = REQUIREMENT_DROPPED.failure(
                Ref(package), message, "Declare it.", exception="ModuleNotFoundError"
            )
            yield Difference(
                module=after.module,
                site=row,
                kind="import",
                failure=failure,
                because=Why.WAS_REQUIRED(),
                severity="review",
                doubt=Why.OTHERS_MAY_BRING_IT(),
            )


def _is_among(package: str, distributions: tuple[str, ...]) -> bool:
    return any(may_supply(each, package) for each in distributions)

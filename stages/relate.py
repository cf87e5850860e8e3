"""The relate stage: a module's classes and patches against upstream, and their join."""

from collections.abc import Mapping

from stages.model.expr import Call, Def, Import
from stages.model.facts import Site
from stages.model.verdict import Patch, Reach, Ref, Related, Relations
from stages.rules.sites import judged
from stages.semantics.infer import classes, names
from stages.semantics.unit import Unit
from stages.semantics.values import Module
from stages.world import OverBudget, World, relation_key

_REACHES: tuple[Reach, ...] = ("live", "doubt", "caught", "dead")


def relate(world: World, module: str) -> Related:
    unit = Unit(world, module)
    lineage = []
    imports: dict[tuple[str, Reach], None] = {}
    for site in unit.uses.sites:
        try:
            if site.kind == "class" and isinstance(node := unit.uses.nodes[site.node], Def):
                line = classes.lineage(world, Ref(module, node.name))
                if line.upstream and not unit.gates.at(site.guard).dead:
                    lineage.append((line.refs[0], line.refs[1:]))
            elif site.kind in ("import", "call") and (wanted := _imported(unit, site)):
                for target in _downstream_targets(unit, wanted):
                    imports[target, unit.gates.reach(site.guard)] = None
        except OverBudget:  # the site's own verdict says so
            continue
    role = world.is_shipped(module), world.is_entered(module)
    return Related(judged(unit, "relate"), tuple(lineage), tuple(imports), *role)


def join(related: Mapping[str, Related]) -> Relations:
    """The patches and subclasses of all modules by their target, and how each module is reached.

    Tests and scripts are left out: what they patch in would hide a break of the shipped code.
    """
    related = {module: each for module, each in related.items() if each.is_shipped}
    reach = _reach(related)
    by_target: dict[str, list[Patch]] = {}
    hosts: dict[str, Ref] = {}
    below: dict[str, list[Ref]] = {}
    for module in sorted(related):
        if reach.get(module) == "dead":
            continue
        for patch in related[module].patches:
            by_target.setdefault(relation_key(patch.target), []).append(patch)
            if patch.value and patch.value.module in related:
                hosts.setdefault(relation_key(patch.value), patch.target)
        for ref, ancestors in related[module].lineage:
            for ancestor in ancestors:
                below.setdefault(relation_key(ancestor), []).append(ref)
    return Relations(
        {key: tuple(found) for key, found in by_target.items()},
        hosts,
        {key: tuple(found) for key, found in below.items()},
        reach,
    )


def _imported(unit: Unit, site: Site) -> Import | None:
    node = unit.uses.nodes[site.node]
    if not isinstance(node, Call):
        return node if isinstance(node, Import) else None
    if getattr(unit.scope.node(node.func), "name", "") != "import_module":
        return None
    value = unit.scope.value(site.node)
    return Import(value.name) if isinstance(value, Module) else None


def _downstream_targets(unit: Unit, node: Import) -> list[str]:
    world, name = unit.world, names.absolute(unit.world, unit.module, node)
    if name.partition(".")[0] != unit.module.partition(".")[0]:
        return []
    name = f"{name}.{node.name}" if node.name else name
    found = []
    while name:  # importing a module imports its packages too
        if (
            not f"{unit.module}.".startswith(f"{name}.")
            and world.module(name)
            and world.is_downstream(name)
        ):
            found.append(name)
        name = name.rpartition(".")[0]
    return found


def _reach(related: Mapping[str, Related]) -> dict[str, Reach]:
    """How guarded the least guarded way to each module is. What nothing guards may be an entry."""
    behind_guard = {t for each in related.values() for t, how in each.imports if how != "live"}
    pending = list(behind_guard)
    while pending:
        for target, _ in related.get(pending.pop(), Related()).imports:
            if target not in behind_guard:
                behind_guard.add(target)
                pending.append(target)
    level = {m: 3 * (m in behind_guard and not each.is_entered) for m, each in related.items()}
    pending = [module for module in related if not level[module]]
    entered = set(pending)
    while pending:
        module = pending.pop()
        for target, how in related[module].imports:
            through = max(level[module], _REACHES.index(how))
            if target in level and (through < level[target] or target not in entered):
                level[target] = min(through, level[target])
                entered.add(target)
                pending.append(target)
    # Modules that only import each other have no known way in, so users must be the way in.
    return {m: _REACHES[level[m]] for m in sorted(level) if level[m] and m in entered}

"""Which packages are checked, on which of their modules, and against which of the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from msgspec.structs import replace

from stages.model.manifest import Manifest
from stages.updates.packages import Packages
from stages.updates.reach import Reach, Way


class Role(NamedTuple):
    """One downstream's view: the names of the packages that its imports lead to."""

    moved: tuple[str, ...]
    context: tuple[str, ...]
    leading: tuple[str, ...] = ()  # those of the context that lead to a moved one


class Roles:
    def __init__(self, reach: Reach, packages: Packages) -> None:
        self._reach = reach
        self._packages = packages
        self._changed = {n for n, (old, new) in packages.moved.items() if old.packages}
        # By package, or "" for the project. What a package imports only inside its functions is
        # seldom a part of what it offers to others.
        self._uses: dict[str, set[str]] = defaultdict(set)
        self._builds_on: dict[str, set[str]] = defaultdict(set)
        for module, targets in reach.imports.items():
            name = reach.owners.get(module, "")
            for target, is_top in targets.items():
                self._uses[name].add(other := reach.owner(target) or name)
                self._builds_on[name].add(other if is_top else name)

    def of(self, name: str) -> Role:
        """Of a package, or with no name of the project."""
        seen = sorted(closure(self._uses[name], self._builds_on) - {name})
        context = tuple(each for each in seen if each not in self._changed)
        leading = (each for each in context if closure([each], self._builds_on) & self._changed)
        return Role(tuple(each for each in seen if each in self._changed), context, tuple(leading))

    def dependents(self) -> list[Manifest]:
        """The packages that import a moved one, each with the modules to check.

        Those are the modules that build on a moved package, by top-level imports, and each that
        imports one of them or the package in any way.
        """
        reach, entered = self._reach, set()
        importers: dict[str, set[str]] = defaultdict(set)  # `<name>` stands for any moved package
        builders: dict[str, set[str]] = defaultdict(set)
        for module, targets in reach.imports.items():
            owner = reach.owners.get(module)
            for target, is_top in targets.items() if owner else ():
                other = reach.owner(target)
                if other == owner or other in self._changed:
                    key = target if other == owner else f"<{owner}>"
                    importers[key].add(module)
                    builders[key].update([module] * is_top)
        for module, step in reach.steps.items():
            if step.owner != reach.owners[module] and step.way <= Way.LATER:
                entered.add(module)
        found = []
        for name, manifest in sorted(self._packages.at_new.items()):
            building = closure([f"<{name}>"], builders) | importers[f"<{name}>"]
            leading = building.union(*(importers[each] for each in building)) - {f"<{name}>"}
            checked = sorted(each for each in leading if manifest.modules[each].kind == "source")
            if checked:
                own = {m: replace(manifest.modules[m], is_entered=True) for m in entered & leading}
                modules = manifest.modules | own
                found.append(replace(manifest, modules=modules, checked=tuple(checked)))
        return found


def closure(starts: Iterable[str], edges: Mapping[str, Set[str]]) -> set[str]:
    found = set(starts)
    pending = [*found]
    while pending:
        fresh = edges.get(pending.pop(), set()) - found
        found |= fresh
        pending += fresh
    return found

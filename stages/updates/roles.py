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
        self._uses: dict[str, set[str]] = defaultdict(set)  # by package; the project is ""
        for module, targets in reach.imports.items():
            self._uses[reach.owners.get(module, "")].update(filter(None, map(reach.owner, targets)))

    def of(self, name: str) -> Role:
        """Of a package, or with no name of the project."""
        seen = sorted(closure([name], self._uses) - {name})
        context = tuple(each for each in seen if each not in self._changed)
        leading = (each for each in context if closure([each], self._uses) & self._changed)
        return Role(tuple(each for each in seen if each in self._changed), context, tuple(leading))

    def dependents(self) -> list[Manifest]:
        """The packages that import a moved one, each with the modules that lead there to check."""
        reach, importers = self._reach, defaultdict(set)
        direct: dict[str, set[str]] = defaultdict(set)
        entered = set()
        for module, targets in reach.imports.items():
            owner = reach.owners.get(module)
            for target in targets:
                if (other := reach.owner(target)) == owner:
                    importers[target].add(module)
                elif owner and other in self._changed:
                    direct[owner].add(module)
        for module, step in reach.steps.items():
            if step.owner != reach.owners[module] and step.way <= Way.LATER:
                entered.add(module)
        found = []
        for name, manifest in sorted(self._packages.at_new.items()):
            leading = closure(direct[name], importers)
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

"""The roots of a world: its import packages, each with a role, a snapshot and a version."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate, chain
from typing import Literal, NamedTuple

from packaging.utils import canonicalize_name

from stages.model.manifest import Entry
from stages.model.snapshot import Snapshot

# Downstream's sites are checked, upstream's changes are blamed, and context is only looked into.
Role = Literal["downstream", "upstream", "context"]


class Root(NamedTuple):
    package: str
    role: Role
    snapshot: Snapshot
    is_main: bool  # the snapshot's version is this package's own; others may state another

    @property
    def version(self) -> str | None:
        return self.snapshot.manifest.version

    def is_named(self, distribution: str) -> bool:
        return canonicalize_name(distribution) == canonicalize_name(self.snapshot.manifest.name)


class Roots:
    """Finds the root of a module. As on `sys.path`, an earlier root hides a later one.

    The standard library is context too. It comes last, and only `infer.definitions` looks in it.
    """

    def __init__(
        self,
        downstream: Snapshot,
        upstream: Iterable[Snapshot],
        context: Iterable[Snapshot],
        standard: Snapshot,
    ) -> None:
        self.downstream = downstream
        self.standard = standard
        self._snapshots: dict[Role, tuple[Snapshot, ...]] = {
            "downstream": (downstream,),
            "upstream": tuple(upstream),
            "context": tuple(context),
        }
        self._own = downstream.manifest.modules
        self._by_package: dict[str, Root] = {}
        for role in ("upstream", "context"):
            for root in self.having(role):
                self._by_package.setdefault(root.package, root)
        self._found: dict[str, Root | None] = {}

    def of(self, module: str) -> Root | None:
        """The root that has the module or, outside downstream, would have it."""
        if module not in self._found:
            self._found[module] = self._search(module)
        return self._found[module]

    def having(self, role: Role) -> list[Root]:
        return [root for snapshot in self._snapshots[role] for root in _roots(snapshot, role)]

    def snapshots(self, role: Role) -> tuple[Snapshot, ...]:
        return self._snapshots[role]

    def entry(self, module: str) -> Entry | None:
        root = self.of(module)
        return root.snapshot.manifest.modules.get(module) if root else None

    def modules(self, role: Role) -> Mapping[str, Entry]:
        manifests = [snapshot.manifest.modules for snapshot in self._snapshots[role]]
        if len(manifests) == 1:
            return manifests[0]
        return {name: entry for each in reversed(manifests) for name, entry in each.items()}

    def edited_since(self, other: "Roots") -> set[str] | None:
        """The modules whose entries differ, and the folders that may. None unless in like roots."""
        ours, theirs = ([*chain(*each._snapshots.values())] for each in (self, other))
        if len(ours) != len(theirs):
            return None
        edited: set[str] = set()
        for one, another in zip(ours, theirs, strict=True):
            was, now = another.manifest.modules, one.manifest.modules
            if one.manifest.packages != another.manifest.packages:
                return None
            if was is not now:
                others = [module for module, entry in now.items() if entry is not was.get(module)]
                edited.update(module for module in others if now[module] != was.get(module))
                for module in was.keys() ^ now.keys():
                    edited.update(accumulate(module.split("."), "{}.{}".format))
        return edited

    def upstream_named(self, name: str) -> Root | None:
        """The upstream root with this distribution or package name, however it is spelt."""
        for root in self.having("upstream"):
            if root.is_named(name) or canonicalize_name(name) == canonicalize_name(root.package):
                return root
        return None

    @cached_property
    def upstream_packages(self) -> tuple[str, ...]:
        return tuple(root.package for root in self.having("upstream"))

    @cached_property
    def folders(self) -> set[str]:
        """Every package above a module. One with no entry of its own is a bare folder."""
        folders: set[str] = set()
        for role in self._snapshots:
            for module in self.modules(role):
                parent = module.rpartition(".")[0]
                while parent and parent not in folders:
                    folders.add(parent)
                    parent = parent.rpartition(".")[0]
        return folders

    def _search(self, module: str) -> Root | None:
        if module in self._own:
            return Root(module.partition(".")[0], "downstream", self.downstream, True)
        package = module
        while package and package not in self._by_package:
            package = package.rpartition(".")[0]
        if package:
            return self._by_package[package]
        if module.startswith(STANDARD):
            return Root(STANDARD, "context", self.standard, True)
        return None


# The standard library's modules are `<stdlib>.os` and so on, which no import can spell.
STANDARD = "<stdlib>"


def _roots(snapshot: Snapshot, role: Role) -> list[Root]:
    manifest = snapshot.manifest
    name = canonicalize_name(manifest.name)
    main = [each for each in manifest.packages if canonicalize_name(each) == name]
    return [
        Root(package, role, snapshot, package in main or len(manifest.packages) == 1)
        for package in manifest.packages
    ]

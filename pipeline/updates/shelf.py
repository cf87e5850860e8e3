"""The packages of two locks that are at hand, and the choice of those that are worth fetching."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set

from pipeline.locks.fetch import fetch
from pipeline.locks.model import Lock, Pin
from pipeline.sources.cache import SourceCache
from pipeline.sources.environment import site_folders
from pipeline.sources.load import Source
from stages.model.library import may_supply
from stages.updates.packages import manifest_of
from stages.updates.reach import EntryPoint
from stages.updates.roles import closure
from stages.verify.metadata import canonical

Progress = Callable[[str, int, int], None]


class Shelf:
    def __init__(
        self, old: Lock, new: Lock, root: str | None, cache: SourceCache, progress: Progress | None
    ) -> None:
        self.locks = old, new
        self.moved = sorted(
            name
            for name in old.pins.keys() | new.pins.keys()
            if _state(old.pins.get(name)) != _state(new.pins.get(name))
        )
        self.old: dict[str, Source] = {}  # of those that moved
        self.new: dict[str, Source] = {}
        self.entry_points: dict[str, tuple[EntryPoint, ...]] = {}
        self.obstacles = {
            name: pin.obstacle
            for pins in ({n: old.pins[n] for n in self.moved if n in old.pins}, new.pins)
            for name, pin in pins.items()
            if pin.obstacle
        }
        self._tried: set[str] = set()
        self._environments = _environments(root)
        self._cache = cache
        self._progress = progress or (lambda label, done, total: None)

    def first_needs(self) -> set[str]:
        """Those that moved, and all that may depend on one by what the lock says."""
        old, new = (each.pins for each in self.locks)
        changed = [name for name in self.moved if name in old]
        dependents = defaultdict(set)
        for pin in (*old.values(), *new.values()):
            for name in changed if pin.requires is None else pin.requires:
                dependents[name].add(pin.name)
        found = closure(changed, dependents)
        # A package that came in may supply what one that left did.
        added = self.moved if any(name not in new for name in changed) else ()
        return {*changed, *(n for n in (*found, *added) if n in new and new[n].applies)}

    def suppliers(self, unresolved: Iterable[tuple[str, str]], project: str) -> set[str]:
        """The packages not yet fetched that may have these modules. Each comes with its user."""
        pins = self.locks[1].pins
        rest = {canonical(name): name for name in pins if name not in self._tried}
        found: set[str] = set()
        for owner, top in {(owner, module.partition(".")[0]) for owner, module in unresolved}:
            likely = {name for key, name in rest.items() if may_supply(key, top)}
            if owner and not likely:
                among = pins if owner == project else pins[owner].requires or ()
                likely = {name for name in rest.values() if name in among and pins[name].applies}
            found |= likely
        return found

    def take(self, names: Set[str]) -> None:
        self._tried |= names
        wanted = [
            (sources, lock.pins[name], lock)
            for name in sorted(names - self.obstacles.keys())
            for sources, lock in zip((self.old, self.new), self.locks, strict=True)
            if name in lock.pins and (sources is self.new or name in self.moved)
        ]
        asked = [(pin, lock) for _, pin, lock in wanted]
        for (sources, pin, _), got in zip(wanted, self._fetched(asked), strict=True):
            if isinstance(got, str):
                self.obstacles[pin.name] = got
            else:
                sources[pin.name] = got[0]
                if sources is self.new:
                    self.entry_points[pin.name] = got[1]
        unlisted = self.unlisted()
        for name in self.old:
            if user := unlisted.get(canonical(name)):
                self.obstacles[name] = f"it is no longer pinned, and {user} still requires it"
        for name in self.obstacles:  # one side alone would look like a package that left
            self.old.pop(name, None)

    def unlisted(self) -> dict[str, str]:
        """What an installer adds to the new lock, by canonical name, with a package that asks."""
        lock = self.locks[1]
        listed = set(map(canonical, (*lock.pins, *lock.members)))
        return {
            needed: name
            for name, source in sorted(self.new.items(), reverse=True)
            if lock.is_open and lock.pins[name].applies and source.manifest.requirements
            for needed in source.manifest.requirements.needed
            if needed not in listed
        }

    def release(self, name: str, version: str) -> Source | None:
        """Another release of a locked package, from the same index."""
        lock = self.locks[1]
        pin = lock.pins[name]._replace(version=version, artifacts=(), hashes=(), site="")
        (got,) = self._fetched([(pin, lock)])
        return None if isinstance(got, str) else got[0]

    def warnings(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = defaultdict(list)
        for name, reason in sorted(self.obstacles.items()):
            by_reason[reason].append(name)
        for reason, names in by_reason.items():
            subject = f"{names[0]} is" if len(names) == 1 else f"each of {', '.join(names)} is"
            yield f"{subject} not checked, as {reason}."

    def _fetched(
        self, asked: list[tuple[Pin, Lock]]
    ) -> Iterator[tuple[Source, tuple[EntryPoint, ...]] | str]:
        found = fetch(asked, self._environments, self._cache, self._progress) if asked else []
        for (pin, _), got in zip(asked, found, strict=True):
            if isinstance(got, str):
                yield got
            else:
                manifest = manifest_of(pin.name, pin.version or "", got.tree.listing)
                points = tuple(EntryPoint(*each) for each in got.entry_points)
                yield Source(manifest, got.tree.blobs), points


def _state(pin: Pin | None) -> tuple[str | None, str] | None:
    return pin and (pin.version, pin.origin)


def _environments(root: str | None) -> list[str]:
    """The active environment and the project's own, whose files save a download."""
    places = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    places += [os.path.join(root, name) for name in (".venv", "venv")] if root else []
    found = (place for place in places if place and os.path.isdir(os.path.join(place, "lib")))
    return [place for place in dict.fromkeys(found) if site_folders(place)]

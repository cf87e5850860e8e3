"""From a format's entries, of which a package may have several, to one pin for each package."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from pipeline.locks.document import Document
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.target import allows
from pipeline.sources.redact import redact


class Edge(NamedTuple):
    """A dependency."""

    name: str  # normalised
    holds: bool = True  # its marker does
    range: str = ""  # which of the package's entries it means


class Entry(NamedTuple):
    pin: Pin  # `applies` is by its own marker alone
    edges: tuple[Edge, ...] = ()


def assemble(
    document: Document,
    python: str,
    entries: Sequence[Entry],
    roots: Sequence[Edge] | None = None,
    members: Iterable[str] = (),
) -> Lock:
    """The lock. `roots` are the project's own dependencies; without them any entry may be one."""
    own = sorted({canonicalize_name(each) for each in members if each})
    live = range(len(entries)) if roots is None else _live(entries, roots)
    versions = defaultdict(list)
    for at, (pin, _) in enumerate(entries):
        if pin.name not in own:
            versions[pin.name].append(pin._replace(applies=pin.applies and at in live))
    pins, warnings = {}, []
    for name, found in sorted(versions.items()):
        pins[name] = pin = max(found, key=lambda each: (each.applies, _order(each.version)))
        if others := sorted({_shown(each) for each in found} - {_shown(pin)}):
            warnings.append(
                f"{document.path} has several versions of {name}: {_shown(pin)} is taken, "
                f"for Python {python} on Linux x86-64, and not {' or '.join(others)}"
            )
    label = posixpath.basename(document.path)
    return Lock(
        label, pins, tuple(own), files=(document.path,), warnings=tuple(warnings), python=python
    )


def names_of(edges: Iterable[Edge]) -> tuple[str, ...]:
    return tuple(sorted({edge.name for edge in edges}))


def file_name(place: str) -> str:
    """The last part of a URL or a path."""
    return posixpath.basename(unquote(re.split("[?#]", place)[0]).replace("\\", "/").rstrip("/"))


def release_of(filename: str) -> tuple[str, str] | None:
    """The package and the version that the name of a wheel or an sdist gives."""
    try:
        parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
        name, version = parse(filename)[:2]
    except ValueError:
        return None
    return name, str(version)


def from_repository(pin: Pin, system: str, place: str, commit: str = "") -> Pin:
    found = re.search(r"[@#]([0-9a-f]{40,64})\b(?![^/]*@)", place.rpartition("/")[2])
    origin = commit or (found[1] if found else redact(place))
    return pin._replace(obstacle=f"it comes from {system}", origin=origin, index="", artifacts=())


def from_place(pin: Pin, place: str, hashes: tuple[str, ...] = ()) -> Pin:
    """The pin of a package at a URL or a path. Only a wheel there can be read as it is."""
    name = file_name(place)
    if name.endswith(".whl") and (release := release_of(name)):
        artifacts = (Artifact(name, place, hashes),)
        return pin._replace(version=pin.version or release[1], artifacts=artifacts, direct=True)
    kind = "URL" if "://" in place and not place.startswith("file:") else "path"
    return pin._replace(obstacle=f"it comes from a {kind}", origin=redact(place), artifacts=())


def _live(entries: Sequence[Entry], roots: Sequence[Edge]) -> set[int]:
    """The entries with a path on which every marker holds, or with no known path at all."""
    named = defaultdict(list)
    for at, entry in enumerate(entries):
        named[entry.pin.name].append(at)

    def reach(start: Iterable[Edge], everywhere: bool) -> set[int]:
        seen: set[int] = set()
        pending = list(start)
        while pending:
            edge = pending.pop()
            found = named[edge.name]
            if not everywhere:
                found = [at for at in found if edge.holds and entries[at].pin.applies]
                meant = [at for at in found if allows(edge.range, entries[at].pin.version or "0")]
                found = meant or found
            for at in set(found) - seen:
                seen.add(at)
                pending += entries[at].edges
        return seen

    known = reach(roots, True)
    strays = [Edge(entry.pin.name) for at, entry in enumerate(entries) if at not in known]
    return reach([*roots, *strays], False)


def _order(version: str | None) -> Version:
    try:
        return Version(version or "0")
    except InvalidVersion:
        return Version("0")


def _shown(pin: Pin) -> str:
    return pin.version or pin.origin or "any"

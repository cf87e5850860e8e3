"""`pylock.toml`, the standard lock of PEP 751."""

import posixpath
from collections.abc import Mapping

from packaging.pylock import Package, Pylock, PylockValidationError
from packaging.utils import canonicalize_name

from pipeline.locks.document import Document
from pipeline.locks.entries import (
    Entry,
    assemble,
    file_name,
    from_place,
    from_repository,
    release_of,
)
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.target import holds, python_for

_REMEDY = "Restore the file, or write it again with the tool that made it."


def parse(document: Document) -> Lock:
    try:
        lock = Pylock.from_dict(document.toml(_REMEDY))
    except PylockValidationError as error:
        raise document.malformed(str(error), _REMEDY) from None
    python = python_for(str(lock.requires_python or ""))
    # A tool that records dependencies may still leave the key out where there are none.
    has_edges = any(package.dependencies for package in lock.packages)
    entries = [Entry(_pin(document, package, python, has_edges)) for package in lock.packages]
    members = [package.name for package in lock.packages if _is_member(package)]
    return assemble(document, python, entries, members=members)


def _is_member(package: Package) -> bool:
    """Whether it is the project, or an editable folder inside it, as uv exports a workspace."""
    if not package.directory:
        return False
    path = posixpath.normpath(package.directory.path)
    return path == "." or bool(package.directory.editable and not path.startswith(("..", "/")))


def _pin(document: Document, package: Package, python: str, has_edges: bool) -> Pin:
    names = {str(each["name"]) for each in package.dependencies or () if "name" in each}
    pin = Pin(
        package.name,
        str(package.version) if package.version else None,
        requires=tuple(sorted(map(canonicalize_name, names))) if has_edges else None,
        applies=holds(str(package.marker or ""), python),
    )
    if vcs := package.vcs:
        return from_repository(pin, vcs.type, vcs.url or vcs.path or "", vcs.commit_id)
    if package.directory:
        return from_place(pin, package.directory.path)
    if archive := package.archive:
        place = archive.url or archive.path or ""
        place = document.beside(place) if place.endswith(".whl") else place
        return from_place(pin, place, _hashes(archive.hashes))
    artifacts = tuple(
        Artifact(
            each.name or file_name(each.path or each.url or ""),
            each.url or document.beside(each.path or ""),
            _hashes(each.hashes),
        )
        for each in (*(package.wheels or ()), *([package.sdist] if package.sdist else ()))
    )
    release = release_of(artifacts[0].filename) if artifacts else None
    version = pin.version or (release[1] if release else None)
    return pin._replace(version=version, index=package.index or "", artifacts=artifacts)


def _hashes(hashes: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{algorithm}:{digest}" for algorithm, digest in hashes.items())

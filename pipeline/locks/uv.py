"""`uv.lock`."""

from msgspec import Struct
from packaging.utils import canonicalize_name

from pipeline.locks.document import Document
from pipeline.locks.entries import (
    Edge,
    Entry,
    assemble,
    file_name,
    from_place,
    from_repository,
    names_of,
)
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.target import holds, python_for

_REMEDY = "Restore the file, or delete it and run `uv lock`."


class _Dependency(Struct):
    name: str
    version: str = ""
    marker: str = ""


class _File(Struct):
    url: str = ""
    path: str = ""
    filename: str = ""
    hash: str = ""


class _Package(Struct, rename="kebab"):
    name: str
    source: dict[str, str]
    version: str | None = None
    resolution_markers: tuple[str, ...] = ()
    dependencies: tuple[_Dependency, ...] = ()
    optional_dependencies: dict[str, tuple[_Dependency, ...]] = {}
    dev_dependencies: dict[str, tuple[_Dependency, ...]] = {}
    sdist: _File | None = None
    wheels: tuple[_File, ...] = ()


class _Manifest(Struct, rename="kebab"):
    members: tuple[str, ...] = ()
    requirements: tuple[_Dependency, ...] = ()
    dependency_groups: dict[str, tuple[_Dependency, ...]] = {}


class _Lock(Struct, rename="kebab"):
    version: int
    requires_python: str = ""
    manifest: _Manifest | None = None
    package: tuple[_Package, ...] = ()


def parse(document: Document) -> Lock:
    lock = document.typed(_Lock, _REMEDY)
    if lock.version != 1:
        raise document.error(
            1,
            f"version {lock.version} of uv's lock is not known",
            "Give the output of `uv export --format pylock.toml`.",
        )
    if not lock.package and not lock.requires_python:
        raise document.malformed("it has no [[package]]", _REMEDY)
    python = python_for(lock.requires_python)
    manifest = lock.manifest or _Manifest()
    members = [*manifest.members]
    members += [
        package.name
        for package in lock.package
        if "." in (package.source.get("editable"), package.source.get("virtual"))
    ]
    roots = [Edge(canonicalize_name(name)) for name in members]
    roots += _edges(python, manifest.requirements, *manifest.dependency_groups.values())
    entries = [_entry(document, at, each, python) for at, each in enumerate(lock.package)]
    return assemble(document, python, entries, roots, members)


def _edges(python: str, *groups: tuple[_Dependency, ...]) -> tuple[Edge, ...]:
    return tuple(
        Edge(canonicalize_name(each.name), holds(each.marker, python), each.version)
        for group in groups
        for each in group
    )


def _entry(document: Document, at: int, package: _Package, python: str) -> Entry:
    groups = *package.optional_dependencies.values(), *package.dev_dependencies.values()
    edges = _edges(python, package.dependencies, *groups)
    pin = Pin(
        canonicalize_name(package.name),
        package.version,
        requires=names_of(edges),
        applies=any(holds(marker, python) for marker in package.resolution_markers or [""]),
    )
    files = [*package.wheels, *filter(None, [package.sdist])]
    source = package.source
    if "git" in source:
        return Entry(from_repository(pin, "git", source["git"]), edges)
    if "registry" not in source:
        kinds = ("url", "path", "directory", "editable", "virtual")
        place = next((source[kind] for kind in kinds if kind in source), "")
        place = document.beside(place) if place.endswith(".whl") else place
        return Entry(from_place(pin, place, tuple(each.hash for each in files if each.hash)), edges)
    if not package.version:
        raise document.malformed(f"{package.name} has no version - at `$.package[{at}]`", _REMEDY)
    index = document.beside(source["registry"])
    artifacts = tuple(
        Artifact(
            each.filename or file_name(each.url or each.path),
            each.url or (each.path and document.beside(f"{source['registry']}/{each.path}")),
            (each.hash,) if each.hash else (),
        )
        for each in files
    )
    return Entry(pin._replace(index=index, artifacts=artifacts), edges)

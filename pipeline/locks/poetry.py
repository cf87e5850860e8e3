"""`poetry.lock`, in every layout since Poetry 0.12."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from packaging.utils import canonicalize_name

from pipeline.locks.document import Document, dig, project_name
from pipeline.locks.entries import Edge, Entry, assemble, from_place, from_repository, names_of
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.target import allows_python, holds, python_for

_REMEDY = "Restore the file, or delete it and run `poetry lock`."


class _File(Struct):
    file: str
    hash: str = ""


class _Source(Struct):
    type: str = ""
    url: str = ""
    reference: str = ""
    resolved_reference: str = ""


class _Package(Struct, rename="kebab"):
    name: str
    version: str
    python_versions: str = ""
    marker: str = ""  # until Poetry 1.0
    markers: str | dict[str, str] = ""  # since 2.0; a table is by group
    groups: tuple[str, ...] = ()
    files: tuple[_File, ...] = ()
    dependencies: dict[str, Any] = {}
    source: _Source | None = None


class _Metadata(Struct, rename="kebab"):
    python_versions: str = ""
    files: dict[str, tuple[_File, ...]] = {}  # until Poetry 1.3
    hashes: dict[str, tuple[str, ...]] = {}  # until 1.0


class _Lock(Struct):
    metadata: _Metadata
    package: tuple[_Package, ...] = ()


def parse(document: Document) -> Lock:
    lock = document.typed(_Lock, _REMEDY)
    python = python_for(lock.metadata.python_versions)
    files = {canonicalize_name(name): each for name, each in lock.metadata.files.items()}
    hashes = {canonicalize_name(name): each for name, each in lock.metadata.hashes.items()}
    entries = []
    for package in lock.package:
        name = canonicalize_name(package.name)
        edges = tuple(_edges(package.dependencies, python))
        pin = Pin(
            name,
            package.version,
            artifacts=tuple(
                Artifact(each.file, hashes=(each.hash,) if each.hash else ())
                for each in package.files or files.get(name, ())
            ),
            hashes=tuple(h if ":" in h else f"sha256:{h}" for h in hashes.get(name, ())),
            requires=names_of(edges),
            applies=_applies(package, python),
        )
        entries.append(Entry(_sourced(document, pin, package.source or _Source()), edges))
    # Since Poetry 2.0 an entry's marker sums up every path. Before, the paths start in the project.
    project = document.project()
    is_summed = any(package.groups for package in lock.package)
    roots = None if is_summed else list(_roots(project, python)) or None
    return assemble(document, python, entries, roots, [project_name(project)])


def _applies(package: _Package, python: str) -> bool:
    markers = package.markers
    if isinstance(markers, dict):
        return any(holds(markers.get(group, ""), python) for group in package.groups or markers)
    return holds(markers or package.marker, python) and (
        bool(package.groups) or allows_python(package.python_versions, python)
    )


def _sourced(document: Document, pin: Pin, source: _Source) -> Pin:
    if source.type in ("git", "hg"):
        commit = source.resolved_reference or source.reference
        return from_repository(pin, source.type, source.url, commit)
    if source.type in ("directory", "file", "url"):
        place = document.beside(source.url) if source.url.endswith(".whl") else source.url
        return from_place(pin, place, tuple(h for each in pin.artifacts for h in each.hashes))
    return pin._replace(index=source.url)


def _edges(dependencies: Any, python: str) -> Iterator[Edge]:
    for name, value in dependencies.items() if isinstance(dependencies, dict) else ():
        for each in value if isinstance(value, list) else [value]:
            table = each if isinstance(each, dict) else {"version": each}
            yield Edge(
                canonicalize_name(name),
                holds(str(table.get("markers", "")), python)
                and allows_python(str(table.get("python", "")), python)
                and table.get("platform", "linux") in ("linux", "*"),
                str(table.get("version", "")),
            )


def _roots(project: dict[str, Any], python: str) -> Iterator[Edge]:
    poetry = dig(project, "tool", "poetry")
    yield from _edges(dig(poetry, "dependencies"), python)
    yield from _edges(dig(poetry, "dev-dependencies"), python)
    for group in dig(poetry, "group"):
        yield from _edges(dig(poetry, "group", group, "dependencies"), python)
    for line in dig(project, "project", "dependencies"):
        yield Edge(canonicalize_name(re.split(r"[^\w.-]", str(line))[0]))

"""`pdm.lock`. It has an entry for a package, and another for each set of its extras."""

import os
import re
from typing import Any

from msgspec import Struct
from packaging.utils import canonicalize_name

from pipeline.locks.document import Document, dig, project_name
from pipeline.locks.entries import Entry, assemble, file_name, from_place, from_repository
from pipeline.locks.model import Artifact, Lock, Pin
from pipeline.locks.target import holds, python_for

_REMEDY = "Restore the file, or delete it and run `pdm lock`."


class _File(Struct):
    file: str = ""
    url: str = ""
    hash: str = ""


class _Package(Struct):
    name: str
    version: str | None = None
    marker: str = ""
    dependencies: tuple[str, ...] = ()
    files: tuple[_File, ...] = ()
    git: str = ""
    hg: str = ""
    svn: str = ""
    bzr: str = ""
    ref: str = ""
    revision: str = ""
    path: str = ""
    url: str = ""


class _Target(Struct):
    requires_python: str = ""


class _Metadata(Struct):
    targets: tuple[_Target, ...] = ()
    files: dict[str, tuple[_File, ...]] = {}  # in older locks, by "name version"


class _Lock(Struct):
    metadata: _Metadata
    package: tuple[_Package, ...] = ()


def parse(document: Document) -> Lock:
    lock = document.typed(_Lock, _REMEDY)
    project = document.project()
    targets = "||".join(target.requires_python for target in lock.metadata.targets)
    python = python_for(targets or str(dig(project, "project", "requires-python") or ""))
    files = {(_name(key), key.split(" ")[-1]): each for key, each in lock.metadata.files.items()}
    pins: dict[tuple[str, str | None], Pin] = {}
    for package in lock.package:
        key = canonicalize_name(package.name), package.version
        listed = package.files or files.get((key[0], key[1] or ""), ())
        pin = _pin(document, package, listed, python)
        first = pins.get(key, pin)
        pins[key] = first._replace(
            artifacts=first.artifacts or pin.artifacts,
            requires=tuple(sorted({*(first.requires or ()), *(pin.requires or ())} - {pin.name})),
            applies=first.applies or pin.applies,
        )
    entries = [Entry(pin) for pin in pins.values()]
    found = assemble(document, python, entries, members=[project_name(project)])
    return _with_sources(found, dig(project, "tool", "pdm", "source"))


def _name(requirement: str) -> str:
    egg = re.search(r"[#&]egg=([\w.-]+)", requirement)
    return canonicalize_name(egg[1] if egg else re.split(r"[^\w.-]", requirement)[0])


def _pin(document: Document, package: _Package, files: tuple[_File, ...], python: str) -> Pin:
    pin = Pin(
        canonicalize_name(package.name),
        package.version,
        artifacts=tuple(
            Artifact(each.file or file_name(each.url), each.url, (each.hash,) if each.hash else ())
            for each in files
        ),
        requires=tuple(map(_name, package.dependencies)),
        applies=holds(package.marker, python),
    )
    for system in ("git", "hg", "svn", "bzr"):
        if url := getattr(package, system):
            return from_repository(pin, system, url, package.revision or package.ref)
    if place := package.path or package.url.removeprefix("file:///${PROJECT_ROOT}/"):
        place = document.beside(place) if place.endswith(".whl") else place
        return from_place(pin, place, tuple(each.hash for each in files if each.hash))
    return pin if pin.version else pin._replace(obstacle="it is not pinned")


def _with_sources(lock: Lock, sources: Any) -> Lock:
    """PDM keeps its indexes in `pyproject.toml`, where the one named `pypi` is the default."""
    default, extra, links = "", [], []
    for source in sources:
        if url := os.path.expandvars(str(dig(source, "url") or "")):
            if dig(source, "type") == "find_links":
                links.append(url)
            elif dig(source, "name") == "pypi":
                default = url
            else:
                extra.append(url)
    indexes = (default, *extra) if default or extra else ()
    return lock._replace(indexes=indexes, find_links=tuple(links))

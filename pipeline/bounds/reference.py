"""Evidence for a release that works: what the project uses, or what its authors could have used."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from glob import glob
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from pipeline.bounds.declared import file_inside
from pipeline.errors import KnockonError
from pipeline.locks.installed import lock_of
from pipeline.locks.model import Lock
from pipeline.locks.read import find_locks, read_lock
from pipeline.sources.cache import SourceCache
from pipeline.sources.release import upload_times
from pipeline.sources.tree import Tree
from stages.model.bounds import Basis
from stages.verify.metadata import project_of


class Reference(NamedTuple):
    version: Version
    basis: Basis


class Evidence(NamedTuple):
    used: tuple[tuple[str, Reference], ...] = ()  # by dependency, the best evidence first
    released: datetime | None = None  # when downstream was, if it is a release
    warnings: tuple[str, ...] = ()


def evidence_in(tree: Tree, cache: SourceCache) -> Evidence:
    if tree.root is None:
        return Evidence(released=None if tree.repository else _released(tree, cache))
    used, warnings = [], []
    for basis, read in _locks(tree.root):
        try:
            pins = read().pins.values()
        except KnockonError as error:
            warnings.append(f"a lock cannot say which releases work: {error.problem}")
            continue
        for pin in pins:
            with suppress(InvalidVersion):
                version = Version(Version(pin.version or "").public)
                used.append((pin.name, Reference(version, basis)))
    return Evidence(tuple(used), None, tuple(warnings))


def reference_of(
    name: str,
    versions: Sequence[Version],
    yanked: Collection[Version],
    evidence: Evidence,
    cache: SourceCache,
) -> Reference | None:
    """One of `versions`, or a yanked one that is in use, if there is evidence that it works."""
    spelled = {each: each for each in (*versions, *yanked)}  # 1.0 equals 1.0.0
    for each, reference in evidence.used:
        if each == name and reference.version in spelled:
            return reference._replace(version=spelled[reference.version])
    if evidence.released is None:
        return None
    times = upload_times(name, cache)
    earlier = [each for each in versions if each in times and times[each] <= evidence.released]
    return Reference(max(earlier), "contemporary") if earlier else None


def _released(tree: Tree, cache: SourceCache) -> datetime | None:
    project = project_of(tree.listing)
    if project.name and project.version:
        with suppress(KnockonError, InvalidVersion):  # it may never have been published
            return upload_times(project.name, cache).get(Version(project.version))
    return None


def _locks(root: str) -> Iterator[tuple[Basis, Callable[[], Lock]]]:
    """A way to read each of the project's locks, and then its own environment."""
    names = [*os.listdir(root), *glob("requirements/*", root_dir=root)]
    for name in find_locks(each.replace(os.sep, "/") for each in names):
        yield "locked", partial(read_lock, name, partial(file_inside, root))
    for name in (".venv", "venv"):
        if os.path.isfile(os.path.join(root, name, "pyvenv.cfg")):
            yield "installed", partial(lock_of, os.path.join(root, name))

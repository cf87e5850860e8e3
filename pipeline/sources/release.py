"""A release from a package index: found, downloaded and checked, never built or installed."""

import hashlib
from datetime import datetime
from functools import partial
from typing import IO

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from unearth import Link, Package

from pipeline.errors import KnockonError
from pipeline.sources import archive
from pipeline.sources.cache import SourceCache
from pipeline.sources.choice import choose, is_pinned, usable_versions
from pipeline.sources.client import Client, connect
from pipeline.sources.indexes import configured_indexes
from pipeline.sources.redact import redact
from pipeline.sources.tree import Tree


def read_release(spec: str, version: str | None, cache: SourceCache) -> Tree:
    """`spec` is `NAME` or `NAME==VERSION`; `version` replaces its own. Neither: the newest."""
    name, wanted = _parse(spec, version)
    indexes = configured_indexes()

    def fetch() -> Tree:
        with connect(indexes, name) as client:
            package = choose(client.find(indexes, name), name, wanted)
            key = "download", package.link.url, str(package.link.hash_option)
            return cache.get(key, partial(_download, client, package), archive.size_of)

    if not is_pinned(wanted):
        return fetch()
    return cache.get(("release", name, str(wanted), indexes), fetch, archive.size_of)


def releases_of(name: str, cache: SourceCache) -> list[Version]:
    """A project's final releases for Python 3 that are not yanked, oldest first."""
    return final_releases(_files_of(name, cache))


def yanked_releases_of(name: str, cache: SourceCache) -> list[Version]:
    """The final releases that only a pin can get, oldest first."""
    files = _files_of(name, cache)
    yanked = {Version(each.version or "0") for each in files if each.link.is_yanked}
    finals = {each for each in yanked if not (each.is_prerelease or each.local)}
    return sorted(finals.difference(final_releases(files)))


def upload_times(name: str, cache: SourceCache) -> dict[Version, datetime]:
    """When each release's first file was uploaded, for those of which the index says so."""
    times: dict[Version, datetime] = {}
    for package in _files_of(name, cache):
        if time := package.link.upload_time:
            version = Version(package.version or "0")
            times[version] = min(time, times.get(version, time))
    return times


def final_releases(files: list[Package]) -> list[Version]:
    return [each for each in usable_versions(files) if not (each.is_prerelease or each.local)]


def digest(file: IO[bytes], algorithm: str) -> str | None:
    """The file's hash; None if the algorithm is not one that every Python has."""
    if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
        return None
    state = hashlib.new(algorithm)
    file.seek(0)
    while chunk := file.read(2**20):
        state.update(chunk)
    file.seek(0)
    return state.hexdigest()


def check_hashes(file: IO[bytes], link: Link) -> None:
    """Refuses a file that differs from what its index says."""
    for algorithm, expected in (link.hash_option or {}).items():
        if digest(file, algorithm) not in (None, *map(str.lower, expected)):
            raise KnockonError(
                f"{link.filename} does not have the {algorithm} hash that the index gives",
                "It is damaged or was tampered with. Try again, or tell the index's owner.",
            )


def _files_of(name: str, cache: SourceCache) -> list[Package]:
    indexes = configured_indexes()

    def listed() -> list[Package]:
        with connect(indexes, name) as client:
            return client.find(indexes, canonicalize_name(name))

    return cache.get(("files", name, indexes), listed, lambda found: 1500 * len(found))


def _parse(spec: str, version: str | None) -> tuple[str, SpecifierSet]:
    try:
        requirement = Requirement(spec)
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url:
        raise KnockonError(
            f"pypi:{redact(spec)} does not name a release", "Write pypi:NAME or pypi:NAME==VERSION."
        )
    try:
        wanted = requirement.specifier if version is None else SpecifierSet(f"=={Version(version)}")
    except InvalidVersion:
        raise KnockonError(
            f"{redact(str(version))!r} is not a version of {requirement.name}",
            "With a pypi: upstream, give --old and --new versions such as 1.2.0, or paths.",
        ) from None
    return canonicalize_name(requirement.name), wanted


def _download(client: Client, package: Package) -> Tree:
    with client.open(package.link, package.name) as file:
        check_hashes(file, package.link)
        return archive.unpack(file, package.link.filename, package.version)

"""The files of locked packages: from an installed environment, or else checked against the lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from msgspec.structs import replace
from packaging.utils import canonicalize_version
from packaging.version import InvalidVersion, Version
from unearth import Link

from pipeline.errors import KnockonError
from pipeline.locks import installed
from pipeline.locks.entry_points import entry_points_of
from pipeline.locks.model import Lock, Pin
from pipeline.locks.places import candidates, indexes_for, with_locks
from pipeline.sources import archive
from pipeline.sources.cache import SourceCache
from pipeline.sources.client import Client, Missing, connect
from pipeline.sources.environment import site_folders
from pipeline.sources.indexes import Indexes, configured_indexes
from pipeline.sources.release import check_hashes, digest, final_releases
from pipeline.sources.tree import Tree

_THREADS = 8


class Package(NamedTuple):
    tree: Tree
    entry_points: tuple[tuple[str, str, str, str], ...]  # group, name, module, the whole line


def fetch(
    wanted: Sequence[tuple[Pin, Lock]],
    environments: Sequence[str],
    cache: SourceCache,
    progress: Callable[[str, int, int], None],
) -> list[Package | str]:
    """Each pin's package, or the reason that it cannot be had, in the order asked."""
    sites = [site for path in environments for site in site_folders(path)]
    infos = {
        site: installed.infos_in(site) for site in {*sites, *(p.site for p, _ in wanted)} if site
    }
    found: dict[int, Package | str] = {}
    for at, (pin, _) in enumerate(wanted):
        places = [pin.site] if pin.site else sites
        package = _installed(pin, [i for site in places for i in infos[site].get(pin.name, ())])
        if result := package or _obstacle(pin):
            found[at] = result
            progress("fetching", len(found), len(wanted))
    if left := [at for at in range(len(wanted)) if at not in found]:
        settings = with_locks(configured_indexes(), [wanted[at][1] for at in left])
        with connect(settings, "the locked packages") as client:
            jobs: dict[tuple[Pin, Indexes], list[int]] = {}
            for at in left:
                pin, lock = wanted[at]
                indexes = indexes_for(pin, lock, settings, client.default_index)
                jobs.setdefault((pin._replace(requires=None), indexes), []).append(at)
            pool = ThreadPoolExecutor(_THREADS, "knockon-fetch")
            try:
                futures = {pool.submit(_released, *job, client, cache): job for job in jobs}
                for future in as_completed(futures):
                    found |= dict.fromkeys(jobs[futures[future]], future.result())
                    progress("fetching", len(found), len(wanted))
            finally:
                # Closing the client then ends the downloads that are under way.
                pool.shutdown(wait=False, cancel_futures=True)
    return [_with_source(found[at]) for at in range(len(wanted))]


def releases(pin: Pin, lock: Lock, cache: SourceCache) -> list[Version]:
    """The package's final releases for Python 3 that are not yanked, oldest first."""
    settings = with_locks(configured_indexes(), [lock])

    def listed() -> list[Version]:
        with connect(settings, pin.name) as client:
            indexes = indexes_for(pin, lock, settings, client.default_index)
            return final_releases(client.find(indexes, pin.name))

    key = "locked releases", pin.name, pin.index, lock.indexes, lock.no_index, settings
    return cache.get(key, listed, lambda found: 200 * len(found))


class _Unlisted(KnockonError):
    """A file's hash is not one of the lock's."""


def _obstacle(pin: Pin) -> str:
    if pin.obstacle or not pin.version:
        return pin.obstacle or "it is not pinned"
    if pin.site and pin.origin:
        return "it was installed from a repository, with no list of its files"
    try:
        Version(pin.version)
    except InvalidVersion:
        return f"its version {pin.version} is not a valid one"
    return ""


def _installed(pin: Pin, infos: list[Path]) -> Package | None:
    for each in filter(None, map(installed.describe, infos)):
        versions = {canonicalize_version(p.version or "") for p in (pin, each.pin)}
        # Of a package from a repository, the commit says which files it has.
        is_same = pin.origin == each.pin.origin and (len(versions) == 1 or bool(pin.origin))
        if is_same and not each.is_editable and (tree := installed.tree_of(each, not pin.site)):
            listed = installed.content(each.info / "entry_points.txt")
            return Package(tree, entry_points_of(listed, tree.listing))
    return None


def _released(pin: Pin, indexes: Indexes, client: Client, cache: SourceCache) -> Package | str:
    """The first of the pin's files that is there, and that the lock allows."""
    hashes_by_name = {each.filename.lower(): each.hashes for each in pin.artifacts}
    unlisted, gone, tried = "", "", set()
    for link in (each.link for each in candidates(pin, indexes, client)):
        if link.url in tried:
            continue
        tried.add(link.url)
        own = hashes_by_name.get(link.filename.lower())
        hashes = tuple(each.lower() for each in own or pin.hashes)
        try:
            if not own and _is_ruled_out(link, hashes):
                raise _Unlisted(link.filename)
            key = "locked", link.url, hashes, pin.version, _stamp(link)
            read = partial(_read, client, pin, link, hashes)
            return cache.get(key, read, lambda package: archive.size_of(package.tree))
        except Missing as error:
            gone = gone or error.problem
        except _Unlisted:
            unlisted = unlisted or link.filename
            if own:
                break  # else the lock may list the hash of another of the release's files
    if unlisted:
        raise KnockonError(
            f"{unlisted} does not have a hash that the lock gives for {pin.name} {pin.version}",
            "If the version was edited by hand, lock again. "
            "Else the file is damaged or was tampered with.",
        )
    if pin.artifacts:
        return gone or f"no index has a file that the lock names for version {pin.version}"
    return gone or f"no index has version {pin.version}"


def _is_ruled_out(link: Link, hashes: tuple[str, ...]) -> bool:
    """Whether the index's own hashes show that a file is not in the lock."""
    given = link.hash_option or {}
    said = {f"{algorithm}:{each}".lower() for algorithm in given for each in given[algorithm]}
    comparable = all(each.partition(":")[0] in given for each in hashes)
    return bool(hashes) and comparable and said.isdisjoint(hashes)


def _stamp(link: Link) -> tuple[int, ...]:
    if not (link.is_file and link.file_path.is_file()):
        return ()
    state = link.file_path.stat()
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def _read(client: Client, pin: Pin, link: Link, hashes: tuple[str, ...]) -> Package:
    with client.open(link, pin.name) as file:
        _check(file, link, hashes)
        tree, listed = archive.unpack_package(file, link.filename, pin.version)
    files = tree.listing.files
    if "PKG-INFO" in files and not tree.listing.is_wheel:
        listing = replace(tree.listing, files={**files, "METADATA": files["PKG-INFO"]})
        tree = tree._replace(listing=listing)
    return Package(tree, entry_points_of(listed, tree.listing))


def _check(file: IO[bytes], link: Link, hashes: tuple[str, ...]) -> None:
    algorithms = {each.partition(":")[0] for each in hashes}
    actual = {f"{name}:{found}" for name in algorithms if (found := digest(file, name))}
    if not actual:
        check_hashes(file, link)
    elif actual.isdisjoint(hashes):
        raise _Unlisted(link.filename)


def _with_source(found: Package | str) -> Package | str:
    if isinstance(found, str) or any(p.endswith((".py", ".pyi")) for p in found.tree.listing.files):
        return found
    return "it has no Python source"

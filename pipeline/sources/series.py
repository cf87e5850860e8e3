"""Many releases of one project: downloaded in parallel, and as the steps of a history."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from pipeline.errors import KnockonError
from pipeline.sources.blobs import Blobs, MemoryBlobs
from pipeline.sources.cache import SourceCache
from pipeline.sources.log import CommitDiff
from pipeline.sources.release import read_release, releases_of, upload_times
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest
from stages.model.report import Commit
from stages.verify.manifests import manifest_of

AT_ONCE = 8  # downloads; so few releases also stay in the cache until they are used


class Steps(NamedTuple):
    diffs: tuple[CommitDiff, ...]  # a release stands for a commit, and its version for the id
    blobs: MemoryBlobs  # those of old, and of every step
    warnings: tuple[str, ...]


def downloads(
    name: str, versions: Sequence[Version], cache: SourceCache
) -> Iterator[tuple[Version, Tree | KnockonError]]:
    """Each release in order, or why it cannot be had.

    No thread is left while the caller has one, since workers are forked only without threads.
    """

    def read(version: Version) -> Tree | KnockonError:
        try:
            return read_release(name, str(version), cache)
        except KnockonError as error:
            return error

    for first in range(0, len(versions), AT_ONCE):
        batch = versions[first : first + AT_ONCE]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            trees = list(pool.map(read, batch))
        yield from zip(batch, trees, strict=True)


def as_commit(name: str, version: Version, cache: SourceCache) -> Commit:
    """A release in the record that names the cause of a finding."""
    time = upload_times(name, cache).get(version)
    return Commit(str(version), f"{name} {version}", time.isoformat("T", "seconds") if time else "")


def steps_between(
    spec: str,
    old: tuple[Manifest, Blobs],
    new: tuple[Manifest, Blobs],
    cache: SourceCache,
    *,
    may_go_back: bool,
) -> Steps:
    """A step for each final release after old and before new, and one for new."""
    name, first, last = re.split(r"[^\w.-]", spec.strip())[0], _version(old[0]), _version(new[0])
    if last < first and not may_go_back:
        raise KnockonError(f"{name} {last} comes before {first}", "Swap --old and --new.")
    before = old[0]
    data = {b: old[1].read(b) for entry in before.modules.values() for b in entry.blobs if b}
    diffs, warnings = [], []

    def step(version: Version, after: Manifest, blobs: Blobs) -> None:
        nonlocal before
        names = sorted(before.modules.keys() | after.modules.keys())
        changed = {
            m: after.modules.get(m) for m in names if after.modules.get(m) != before.modules.get(m)
        }
        data.update({b: blobs.read(b) for e in changed.values() if e for b in e.blobs if b})
        commit = as_commit(name, version, cache)
        diffs.append(CommitDiff(commit, changed, after.version or commit.sha, after.requirements))
        before = after

    between = [each for each in releases_of(name, cache) if first < each < last]
    for version, tree in downloads(name, between, cache):
        if isinstance(tree, KnockonError):
            problem = tree.problem
        elif (manifest := manifest_of(tree.listing, before.packages)).modules:
            step(version, manifest, tree.blobs)
            continue
        else:
            problem = f"it has no module of {', '.join(before.packages)}"
        warnings.append(
            f"{name} {version} is left out, and its changes count as the next release's: {problem}"
        )
    if (first, before.modules) != (last, new[0].modules) or diffs:
        step(last, *new)
    return Steps(tuple(diffs), MemoryBlobs(data), tuple(warnings))


def _version(manifest: Manifest) -> Version:
    """What it states, else its label, which for a release is the index's version."""
    try:
        return Version(manifest.version or manifest.label)
    except InvalidVersion:
        raise KnockonError(
            f"{manifest.label} states no version, so it has no place among the releases",
            "Give --old-version or --new-version.",
        ) from None

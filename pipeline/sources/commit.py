"""A commit, read from the object store with no checkout."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.errors import KnockonError
from pipeline.sources import git
from pipeline.sources.blobs import GitBlobs
from pipeline.sources.cache import SourceCache
from pipeline.sources.tree import Gap, Tree, follow_links, matters, may_be_package
from stages.verify import Listing

LINK, SUBMODULE = "120000", "160000"


class Entries(NamedTuple):
    """A commit's tree as git has it: path -> object id, by kind."""

    files: dict[str, str]
    links: dict[str, str]
    submodules: dict[str, str]

    def of_mode(self, mode: str) -> dict[str, str]:
        return self.links if mode == LINK else self.submodules if mode == SUBMODULE else self.files

    def needed_blobs(self) -> set[str]:
        wanted = (blob for path, blob in self.files.items() if matters(path))
        return {*wanted, *self.links.values()}


def read_commits(
    repository: git.Repository, commits: Sequence[str], cache: SourceCache
) -> list[Tree]:
    """Several commits of one repository, so that a partial clone fetches once for all."""
    listed = [entries_of(repository, commit, cache) for commit in commits]
    git.fetch_missing(repository, commits, lambda: set().union(*(e.needed_blobs() for e in listed)))
    tags = git.tags_by_commit(repository)
    return [
        tree_of(repository, commit, entries, tags.get(commit, ()))[0]
        for commit, entries in zip(commits, listed, strict=True)
    ]


def entries_of(repository: git.Repository, commit: str, cache: SourceCache) -> Entries:
    return cache.get(
        ("commit", repository.git_dir, repository.prefix, commit),
        lambda: _list(repository, commit),
        lambda entries: 250 * len(entries.files) + 1000,
    )


def tree_of(
    repository: git.Repository, commit: str, entries: Entries, tags: tuple[str, ...]
) -> tuple[Tree, tuple[str, ...]]:
    """The tree, and the paths that its links lead to."""
    blobs = GitBlobs(repository.git_dir)
    followed = follow_links(
        entries.files, entries.links, lambda path: decode(blobs.read(entries.links[path]))
    )
    files = {path: blob for path, blob in entries.files.items() if matters(path)}
    files |= {path: entries.files[real] for path, real in followed.aliases.items()}
    gaps: dict[str, Gap] = {
        f"{path}/__init__.py": "submodule" for path in entries.submodules if may_be_package(path)
    }
    gaps |= followed.gaps
    listing = Listing(
        label=commit[:10],
        files=files,
        read=blobs.read,
        opaque=tuple(gaps),
        commit=commit,
        tags=tags,
    )
    origin = f"{repository.path} at {commit[:10]}"
    return Tree(listing, blobs, gaps, origin, repository=repository), followed.targets


def decode(output: bytes) -> str:
    """git's paths are bytes. One that is not UTF-8 is spelt with escapes, so it can be printed."""
    return output.decode("utf-8", "backslashreplace")


_ENTRY = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")


def _list(repository: git.Repository, commit: str) -> Entries:
    tree = f"{commit}:{repository.prefix}"
    if repository.prefix and git.ask(repository, "rev-parse", "--verify", tree).returncode:
        raise KnockonError(
            f"the folder {repository.prefix} is not in commit {commit[:10]} "
            f"of the repository {repository.git_dir}",
            "Give a folder that the commit has, or the root of the clone.",
        )
    entries = Entries({}, {}, {})
    output = decode(git.run(repository, "ls-tree", "-r", "-z", "--full-tree", tree))
    for mode, blob, path in _ENTRY.findall(output):
        entries.of_mode(mode)[path] = blob
    return entries

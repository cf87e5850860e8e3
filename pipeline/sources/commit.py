"""A commit, read from the object store with no checkout."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from pipeline.errors import KnockonError
from pipeline.sources import git
from pipeline.sources.blobs import GitBlobs
from pipeline.sources.cache import SourceCache
from pipeline.sources.tree import Tree, follow_links, is_other, matters
from stages.verify import Gap, Listing

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"


class PathEdit(NamedTuple):
    old_mode: str
    mode: str
    blob: str
    path: str


class Entries(NamedTuple):
    """A commit's tree as git has it: path -> object id, by kind."""

    files: dict[str, str]
    links: dict[str, str]
    submodules: dict[str, str]

    def of_mode(self, mode: str) -> dict[str, str]:
        return self.links if mode == LINK else self.submodules if mode == SUBMODULE else self.files

    def copy(self) -> "Entries":
        return Entries(dict(self.files), dict(self.links), dict(self.submodules))

    def apply(self, change: PathEdit) -> None:
        self.of_mode(change.old_mode).pop(change.path, None)
        if change.mode != ABSENT:
            self.of_mode(change.mode)[change.path] = change.blob

    def needed_blobs(self) -> set[str]:
        wanted = (blob for path, blob in self.files.items() if matters(path))
        return {*wanted, *self.links.values()}


def read_commits(
    repository: git.Repository, commits: Sequence[str], cache: SourceCache
) -> list[Tree]:
    """The tree of each commit. A partial clone fetches once for all of them."""
    listed = [entries_of(repository, commit, cache) for commit in commits]
    git.fetch_missing(repository, commits, lambda: set().union(*(e.needed_blobs() for e in listed)))
    tags = git.tags_by_commit(repository)
    return [
        tree_of(repository, commit, entries, tags.get(commit, ()))[0]
        for commit, entries in zip(commits, listed, strict=True)
    ]


def entries_of(repository: git.Repository, commit: str, cache: SourceCache) -> Entries:
    place = repository.git_dir, repository.prefix

    def size(entries: Entries) -> int:
        return 250 * len(entries.files) + 1000

    def make() -> Entries:
        # git lists a difference several times as fast as a tree, so only the first is listed.
        first, listed = cache.get(
            ("listed", place), lambda: (commit, _list(repository, commit)), lambda x: size(x[1])
        )
        if first == commit:
            return listed
        try:
            changes = changes_along(repository, [first, commit])[commit]
        except KnockonError:  # the first may have been pruned since
            return _list(repository, commit)
        entries = listed.copy()
        for change in changes:
            entries.apply(change)
        return entries if entries.files else _list(repository, commit)

    return cache.get(("commit", place, commit), make, size)


def changes_along(repository: git.Repository, commits: list[str]) -> dict[str, list[PathEdit]]:
    """What each commit changes against the one before it in the list."""
    pairs = "".join(f"{commit} {before}\n" for before, commit in pairwise(commits))
    options = ["--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames"]
    output = git.run(repository, "diff-tree", *options, "--ignore-submodules=none", stdin=pairs)
    changes: dict[str, list[PathEdit]] = {}
    current: list[PathEdit] = []
    for old_mode, mode, blob, path, commit in _CHANGE.findall(decode(output)):
        if commit:
            current = changes[commit] = []
        elif path.startswith(repository.prefix):
            current.append(PathEdit(old_mode, mode, blob, path[len(repository.prefix) :]))
    # git skips a commit that it cannot read, which must not pass for one that changes nothing.
    if unread := [commit for commit in commits[1:] if commit not in changes]:
        raise KnockonError(f"cannot read commit {unread[0]} in {repository.path}", git.REPAIR)
    return changes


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
    gaps: dict[str, Gap] = {f"{path}/__init__.py": "submodule" for path in entries.submodules}
    gaps |= followed.gaps
    listing = Listing(
        label=commit[:10],
        origin=f"{repository.path} at {commit[:10]}",
        files=files,
        read=blobs.read,
        gaps=gaps,
        commit=commit,
        tags=tags,
        is_project=True,
    )
    others = {p: partial(blobs.read, b) for p, b in entries.files.items() if is_other(p)}
    return Tree(listing, blobs, repository=repository, others=others), followed.targets


def decode(output: bytes) -> str:
    """A path from git as text, with escapes for the bytes that are not UTF-8."""
    return output.decode("utf-8", "backslashreplace")


_CHANGE = re.compile(r":(\d+) (\d+) \w+ (\w+) \w+\0([^\0]+)\0|([0-9a-f]+)\0")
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

"""From a request to its two locks: given by path, or the project's own at two revisions."""

import os
import posixpath
from collections.abc import Callable
from typing import NamedTuple

from pipeline.errors import KnockonError
from pipeline.locks.model import Lock
from pipeline.locks.read import find_locks, read_installed, read_lock
from pipeline.request import Request
from pipeline.sources import git
from pipeline.sources.folder import read_file
from pipeline.sources.redact import redact
from pipeline.sources.tree import Tree

Reader = Callable[[str], bytes | None]


class Side(NamedTuple):
    lock: Lock
    place: str  # where it was read, for people
    commit: str | None = None
    folder: str = ""  # where the paths of its files start, if they are on disk

    @property
    def paths(self) -> list[str]:
        return [] if self.commit else [os.path.join(self.folder, each) for each in self.lock.files]


def sides_of(request: Request, project: Tree) -> tuple[Side, Side]:
    for name in ("old", "new", "base", "lock"):
        # An unset variable in CI must not silently choose another range.
        if getattr(request, name) == "":
            raise KnockonError(f"--{name} is empty", "Give it a value, or leave it out.")
    if request.old and request.base:
        raise KnockonError("--base and --old both name the old side", "Give one of them.")
    if request.new and request.lock:
        raise KnockonError("--lock and --new both name the new lock", "Give one of them.")
    if request.new and not request.old:
        raise KnockonError(
            "--new needs --old", "To compare a lock with HEAD's, name it with --lock."
        )
    if request.old and request.new:
        return _at_path(request.old), _at_path(request.new)
    place = project.root or project.repository
    if place is None:
        raise KnockonError(
            f"{project.listing.origin} has no lock file", "Give two with --old and --new."
        )
    now = project.listing.commit
    path = _lock_path(request.lock, project)
    if now is None:
        new = Side(read_lock(path, _on_disk(str(place))), "on disk", folder=str(place))
    else:
        new = _at_commit(git.open_repository(place), now, path)
    if request.old:
        return _at_path(request.old), new
    try:
        repository = git.open_repository(place)
    except KnockonError as error:
        raise KnockonError(error.problem, "Give the earlier lock with --old.") from None
    return _at_commit(repository, _earlier(repository, request.base, now), path, is_old=True), new


def own_locks(project: Tree) -> list[str]:
    if project.root is not None:
        folders = (f for f in ("", "requirements") if os.path.isdir(os.path.join(project.root, f)))
        paths = (posixpath.join(f, n) for f in folders for n in os.listdir(f"{project.root}/{f}"))
        return find_locks(sorted(paths))
    if project.repository is None or project.listing.commit is None:
        return []
    tree = f"{project.listing.commit}:{project.repository.prefix}"
    listed = git.run(project.repository, "ls-tree", "-r", "-z", "--name-only", tree)
    return find_locks(os.fsdecode(listed).split("\0"))


def _lock_path(given: str | None, project: Tree) -> str:
    """From the project's root. A path that is given starts there, or in the current folder."""
    if given is None:
        if found := own_locks(project):
            return found[0]
        raise KnockonError(
            f"found no lock file in {project.listing.origin}",
            "Name it with --lock: uv.lock, poetry.lock, pdm.lock, pylock.toml or a requirements "
            "file. Or give two locks or environments with --old and --new.",
        )
    if project.root and os.path.exists(given):
        given = os.path.relpath(given, project.root)
    return posixpath.normpath(given.replace(os.sep, "/"))


def _earlier(repository: git.Repository, base: str | None, now: str | None) -> str:
    """The merge base. Else HEAD for the files on disk, and its parent for a commit."""
    if base is None:
        return git.resolve(repository, f"{now}^" if now else "HEAD")
    return git.merge_base(repository, git.branch_named(repository, base), now or "HEAD")


def _at_path(path: str) -> Side:
    if os.path.isdir(path):
        return Side(read_installed(path), path)
    if not os.path.exists(path):
        raise KnockonError(
            f"there is no file or folder {redact(path)}",
            "Give a lock file or an environment. For a revision, use --base.",
        )
    return Side(read_lock(path.replace(os.sep, "/"), _on_disk("")), path)


def _at_commit(repository: git.Repository, commit: str, path: str, *, is_old: bool = False) -> Side:
    def read(name: str) -> bytes | None:
        inside = posixpath.normpath(repository.prefix + name)
        if inside.startswith(("../", "/")) or not git.run(repository, "ls-tree", commit, inside):
            return None
        return git.run(repository, "cat-file", "blob", f"{commit}:{inside}")

    if read(path) is None:
        remedy = "Give the earlier lock with --old." if is_old else "Name the lock with --lock."
        raise KnockonError(f"commit {commit[:10]} has no {path}", remedy)
    return Side(read_lock(path, read), commit[:10], commit)


def _on_disk(root: str) -> Reader:
    def read(name: str) -> bytes | None:
        path = os.path.join(root, name)
        return read_file(path) if os.path.exists(path) else None

    return read

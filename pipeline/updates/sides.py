"""From a request to its two locks: given by path, or the project's own at two revisions."""

import os
import posixpath
from functools import cache
from typing import NamedTuple

from pipeline.config import named_config
from pipeline.errors import KnockonError
from pipeline.locks.model import Lock
from pipeline.locks.read import find_locks, read_installed, read_lock
from pipeline.request import Request
from pipeline.sources import git
from pipeline.sources.cache import SourceCache
from pipeline.sources.folder import read_file
from pipeline.sources.load import own_config
from pipeline.sources.redact import redact
from pipeline.sources.select import downstream_sources, open_source
from pipeline.sources.tree import Tree
from pipeline.updates.choice import Reader, changed_locks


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
    path = _lock_path(request.lock, project)
    if request.old:
        return _at_path(request.old), _current(path, project)
    try:
        repository = git.open_repository(place)
    except KnockonError as error:
        raise KnockonError(error.problem, "Give the earlier lock with --old.") from None
    commit = _earlier(repository, request.base, project.listing.commit)
    before, locks = _in_commit(repository, commit), own_locks(project)
    others: list[str] = []
    if request.lock is None and len(locks) > 1:
        path, *others = changed_locks(locks, before, _reader(project)) or [path]
    new = _current(path, project)
    warnings = [
        f"{each} changed too, and is not checked. Name each lock with --lock." for each in others
    ]
    if commit and before(path) is None:  # it may take the place of a lock in another format
        replaced = (each for each in _locks_at(repository, commit) if each not in locks)
        path = next(replaced, path) if path in locks else path
    if commit and before(path) is not None:
        old = Side(read_lock(path, before), commit[:10], commit)
    else:
        old = new
        warnings.append(f"{path} is new, so nothing is checked. Give an earlier lock with --old.")
    return old, new._replace(lock=new.lock._replace(warnings=(*new.lock.warnings, *warnings)))


def is_about_own_lock(request: Request) -> bool:
    """Whether a request names no upstream, not even in its config, and the project has a lock."""
    if request.upstream or request.old or request.new or (request.base and request.downstream):
        return False
    (source, revision), *others = downstream_sources(request)
    if others or not os.path.isdir(source):
        return False
    tree = open_source(source, revision, SourceCache())
    config = named_config(request.config) if request.config else own_config(source, tree)
    return not config.upstream and bool(own_locks(tree))


def own_locks(project: Tree) -> list[str]:
    if project.root is not None:
        folders = (f for f in ("", "requirements") if os.path.isdir(os.path.join(project.root, f)))
        paths = (posixpath.join(f, n) for f in folders for n in os.listdir(f"{project.root}/{f}"))
        return find_locks(sorted(paths))
    if project.repository is None or project.listing.commit is None:
        return []
    return _locks_at(project.repository, project.listing.commit)


def _locks_at(repository: git.Repository, commit: str) -> list[str]:
    listed = git.run(
        repository, "ls-tree", "-r", "-z", "--name-only", commit, f"./{repository.prefix}"
    )
    return find_locks(
        each.removeprefix(repository.prefix) for each in os.fsdecode(listed).split("\0")
    )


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


def _earlier(repository: git.Repository, base: str | None, now: str | None) -> str | None:
    """The merge base. Else the parent of a commit, or for the files on disk HEAD, if it exists."""
    if base is None:
        return git.resolve(repository, f"{now}^") if now else git.try_resolve(repository, "HEAD")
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


def _current(path: str, project: Tree) -> Side:
    read, commit = _reader(project), project.listing.commit
    if commit is None:
        return Side(read_lock(path, read), "on disk", folder=str(project.root))
    if read(path) is None:
        raise KnockonError(f"commit {commit[:10]} has no {path}", "Name the lock with --lock.")
    return Side(read_lock(path, read), commit[:10], commit)


def _reader(project: Tree) -> Reader:
    if project.repository and project.listing.commit:
        return _in_commit(project.repository, project.listing.commit)
    return _on_disk(str(project.root))


def _in_commit(repository: git.Repository, commit: str | None) -> Reader:
    @cache
    def read(name: str) -> bytes | None:
        inside = posixpath.normpath(repository.prefix + name)
        if commit is None or inside.startswith(("../", "/")):
            return None
        if not git.run(repository, "ls-tree", commit, inside):
            return None
        return git.run(repository, "cat-file", "blob", f"{commit}:{inside}")

    return read


def _on_disk(root: str) -> Reader:
    def read(name: str) -> bytes | None:
        path = os.path.join(root, name)
        return read_file(path) if os.path.exists(path) else None

    return read

"""A range of commits as a list of changes to upstream's modules."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from pipeline.errors import KnockonError
from pipeline.sources import git
from pipeline.sources.cache import SourceCache
from pipeline.sources.commit import (
    ABSENT,
    LINK,
    SUBMODULE,
    Entries,
    PathEdit,
    changes_along,
    entries_of,
    tree_of,
)
from pipeline.sources.tree import matters
from stages.model.manifest import Entry, Manifest, Requirements
from stages.model.report import Commit
from stages.verify.manifests import version_of
from stages.verify.metadata import METADATA_FILES, Project, project_of
from stages.verify.modules import Claims, entry_of, is_within, locate, module_at, paths_of, roots_of
from stages.verify.requirements import requirements_of


class CommitDiff(Struct, frozen=True):
    commit: Commit
    changed: dict[str, Entry | None]  # module -> its new entry; None if it is gone
    version: str | None
    requirements: Requirements | None = None


def walk(
    repository: git.Repository,
    old: Manifest,
    new: str,
    from_fork_point: bool,
    cache: SourceCache,
) -> list[CommitDiff]:
    """A diff for each first-parent commit after `old`, up to the commit `new`."""
    assert old.commit is not None
    commits, start = _first_parents(repository, old.commit, new)
    if start != old.commit:
        if not from_fork_point or (repository.shallow and not start):
            raise KnockonError(
                f"{old.label} is not on the first-parent chain of {new[:10]}",
                git.DEEPEN
                if repository.shallow
                else "Start from a commit of `git log --first-parent`, or use `check`.",
            )
        # When new is behind old, the whole difference is put down to new itself.
        commits = commits or _log(repository, "-1", new)[0]
    ids = [commit.sha for commit in commits]
    changes = changes_along(repository, [old.commit, *ids])
    git.fetch_missing(
        repository,
        ids,
        lambda: {
            c.blob for some in changes.values() for c in some if c.mode == LINK or matters(c.path)
        },
    )
    tags = git.tags_by_commit(repository)
    cursor = _Cursor(repository, old, entries_of(repository, old.commit, cache))
    diffs = []
    for commit in commits:
        changed = cursor.advance(changes[commit.sha])
        version = cursor.version(tags.get(commit.sha, ()))
        diffs.append(CommitDiff(commit, changed, version, cursor.requirements))
    return diffs


def pull_request_of(subject: str) -> int | None:
    """The number in a subject such as `Fix it (#12)` or `Merge pull request #12`, if any."""
    numbers = re.findall(r"^Merge pull request #(\d{1,9})\b", subject)
    numbers = numbers or re.findall(r"\(#(\d{1,9})\)", subject)
    return int(numbers[-1]) if numbers else None


def _first_parents(repository: git.Repository, old: str, new: str) -> tuple[list[Commit], str]:
    """The chain, oldest first, and the commit just before it."""
    commits, parent = _log(repository, f"{old}..{new}")
    return commits, parent if commits else new


def _log(repository: git.Repository, *range_: str) -> tuple[list[Commit], str]:
    # Plumbing, which the user's log settings cannot change.
    options = ["--first-parent", "--reverse", "--encoding=UTF-8", "--format=%P%x00%cI%x00%s%x00"]
    output = git.run(repository, "rev-list", *options, *range_, "--").decode("utf-8", "replace")
    records = re.findall(r"commit (\w+)\n([\w ]*)\0([^\0]*)\0([^\0]*)\0", output)
    commits = [
        # Newer versions of git write UTC as Z.
        Commit(sha, subject, date.replace("Z", "+00:00"), pull_request_of(subject))
        for sha, _, date, subject in records
    ]
    return commits, records[0][1].partition(" ")[0] if records else ""


class _Cursor:
    """One snapshot that moves from commit to commit, at the cost of what each one changes."""

    _project: Project
    requirements: Requirements | None

    def __init__(self, repository: git.Repository, start: Manifest, entries: Entries) -> None:
        self._repository = repository
        self._packages = start.packages
        self._entries = entries.copy()
        self._modules = dict(start.modules)
        self._survey()

    def advance(self, changes: list[PathEdit]) -> dict[str, Entry | None]:
        touched: set[str] = set()
        is_local = True
        for change in changes:
            self._entries.apply(change)
            is_local = is_local and self._apply(change, touched)
        if is_local and any(change.path in METADATA_FILES for change in changes):
            before, self._project = self._project, project_of(self._listing)
            self.requirements = requirements_of(self._listing)
            is_local = before.roots == self._project.roots
        if not is_local:
            self._survey()
            touched = {*self._modules, *self._claims}
        changed: dict[str, Entry | None] = {}
        for module in sorted(touched):
            claims = self._claims.get(module)
            entry = entry_of(claims, self._files) if claims else None
            if entry != self._modules.get(module):
                changed[module] = entry
                if entry is None:
                    del self._modules[module]
                else:
                    self._modules[module] = entry
        return changed

    def version(self, tags: tuple[str, ...]) -> str | None:
        listing = replace(self._listing, tags=tags)
        return version_of(listing, self._project, self._packages, self._modules)

    def _survey(self) -> None:
        """Work the layout out afresh, as `load` does."""
        tree, self._link_targets = tree_of(self._repository, "", self._entries, ())
        self._files = dict(tree.listing.files)
        # Every diff asks for the same few files that may hold the version.
        read = lru_cache(maxsize=64)(tree.listing.read)
        self._listing = replace(tree.listing, files=self._files, read=read)
        self._project = project_of(self._listing)
        self.requirements = requirements_of(self._listing)
        self._roots = roots_of(self._project)
        self._root_of: dict[str, str] = {}
        self._claims: Claims = {}
        paths = paths_of(self._listing)
        for package in self._packages:
            root, claims = locate(paths, self._roots, package)
            if package in claims or len(self._roots_with(paths, package)) == 1:
                self._root_of[package] = root
            self._claims |= claims

    def _roots_with(self, paths: list[str], package: str) -> list[str]:
        return [root for root in self._roots if locate(paths, (root,), package)[1]]

    def _apply(self, change: PathEdit, touched: set[str]) -> bool:
        """Apply a change that cannot move a package. False if this one might."""
        path = change.path
        if {change.old_mode, change.mode} & {LINK, SUBMODULE}:
            return change.old_mode == change.mode == SUBMODULE
        if any(f"{path}/".startswith(f"{target}/") for target in self._link_targets):
            return False
        if not matters(path):
            return True
        if change.mode == ABSENT:
            del self._files[path]
        else:
            self._files[path] = change.blob
        is_edit = ABSENT not in (change.old_mode, change.mode)
        for root in self._roots:
            module = module_at(path[len(root) :]) if path.startswith(root) else None
            package = next((p for p in self._packages if module and is_within(module, p)), None)
            if module is None or package is None:
                continue
            touched.add(module)
            if is_edit:
                continue
            if self._root_of.get(package) != root or module == package:
                return False
            if change.mode == ABSENT:
                self._claims[module].remove(path)
            else:
                self._claims.setdefault(module, []).append(path)
        return True

"""From the words of a request to trees: which source each option names."""

import os
from collections.abc import Iterable

from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources import git
from pipeline.sources.cache import SourceCache
from pipeline.sources.commit import read_commits
from pipeline.sources.environment import read_environment, site_folders
from pipeline.sources.folder import is_bare_repository, read_folder
from pipeline.sources.redact import redact
from pipeline.sources.tree import Tree

RELEASE = "pypi:"
ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar")


def upstream_trees(
    request: Request, default: str | None, mode: str, cache: SourceCache
) -> list[Tree]:
    """Old and new, or new alone for an audit. `default` is the configured upstream."""
    for name in ("upstream", "old", "new", "base"):
        # An unset variable in CI must not silently choose another range.
        if getattr(request, name) == "":
            raise KnockonError(f"--{name} is empty", "Give it a value, or leave it out.")
    if mode != "audit" and request.base and request.old:
        raise KnockonError("--base and --old both name the old side", "Give one of them.")
    if mode != "audit" and not (request.base or request.old):
        raise KnockonError(
            "nothing says what to compare with",
            "Give --old (a revision, version or path), or --base BRANCH for a pull request.",
        )
    base = None if mode == "audit" else request.base
    sides = [request.new] if mode == "audit" else [request.old, request.new]
    upstream = request.upstream
    if not upstream and not all(side and _is_source(side) for side in sides):
        upstream = default or (os.curdir if base else None)
    if upstream is None:
        return [open_source(_own_source(side), None, cache) for side in sides]
    if _is_packaged(upstream):
        if base:
            raise KnockonError(f"--base needs a git repository, not {upstream}", "Use --old.")
        return [_packaged_side(upstream, side, cache) for side in sides]
    if base:
        repository = git.open_repository(upstream)
        new = request.new or "HEAD"
        base = git.branch_named(repository, base)
        commits = git.merge_base(repository, base, new), git.resolve(repository, new)
        return read_commits(repository, commits, cache)
    if sides[-1] is None and (mode == "history" or is_bare_repository(upstream)):
        sides[-1] = "HEAD"
    return _repository_sides(upstream, sides, cache)


def downstream_sources(request: Request, *, earlier: bool = False) -> list[tuple[str, str | None]]:
    """Each downstream with its revision or, with `earlier`, its `--old-downstream-rev`."""
    sources = request.downstream or (os.curdir,)
    if "" in sources:
        raise KnockonError("--downstream is empty", "Give it a value, or leave it out.")
    now = _revisions(sources, request.downstream_rev, "--downstream-rev")
    before = _revisions(sources, request.old_downstream_rev, "--old-downstream-rev")
    distinct = dict(zip(zip(sources, now, strict=True), before, strict=True))
    return [(source, was if earlier else revision) for (source, revision), was in distinct.items()]


def _revisions(sources: tuple[str, ...], given: tuple[str, ...], flag: str) -> list[str | None]:
    """One for each source. Those that are given go to the folders, in order."""
    if "" in given:
        raise KnockonError(f"{flag} is empty", "Give it a value, or leave it out.")
    folders = [index for index, source in enumerate(sources) if not _is_packaged(source)]
    if len(given) == 1 and folders:
        given *= len(folders)
    if given and len(given) != len(folders):
        raise KnockonError(
            f"{flag} is given {len(given)} time(s) for {len(folders)} repositories",
            "Give one for each downstream repository, in the same order, or one for all.",
        )
    revision_at = dict(zip(folders, given, strict=False))
    return [revision_at.get(index) for index in range(len(sources))]


def context_trees(sources: Iterable[str], cache: SourceCache) -> list[Tree]:
    """A tree for each source of context, in order, and one for each folder of an environment."""
    trees = []
    for source in dict.fromkeys(sources):
        if not source:
            raise KnockonError("--context is empty", "Give it a value, or leave it out.")
        found = [read_environment(folder) for folder in site_folders(source)]
        # One of an environment's folders may be empty. If all are, verify says so.
        filled = [tree for tree in found if tree.listing.files] or found[:1]
        trees += filled or [open_source(source, None, cache)]
    return trees


def open_source(source: str, revision: str | None, cache: SourceCache) -> Tree:
    """A release, an archive, a folder, or a commit of the repository at `source`."""
    if source.startswith(RELEASE):
        from pipeline.sources.release import read_release

        return read_release(source.removeprefix(RELEASE), None, cache)
    if os.path.isfile(source):
        if source.endswith((".py", ".pyi")):
            raise KnockonError(f"{source} is one source file", "Give its project's root folder.")
        from pipeline.sources.archive import read_archive

        return read_archive(source, cache)
    if not os.path.isdir(source):
        raise KnockonError(
            f"there is no file or folder {redact(source)}",
            "Give a local clone, a folder, a wheel, an sdist, or pypi:NAME==VERSION.",
        )
    if revision is None and not is_bare_repository(source):
        return read_folder(source)
    repository = git.open_repository(source)
    return read_commits(repository, [git.resolve(repository, revision or "HEAD")], cache)[0]


def _is_packaged(source: str) -> bool:
    is_archive = source.lower().endswith(ARCHIVES) and not os.path.isdir(source)
    return source.startswith(RELEASE) or is_archive


def _is_source(word: str) -> bool:
    return _is_packaged(word) or os.path.exists(word)


def _own_source(side: str | None) -> str:
    if side is None:
        raise KnockonError(
            "nothing says where the new upstream is",
            "Give --upstream (a repository or pypi:NAME), or --new with a path.",
        )
    if not _is_source(side):
        raise KnockonError(
            f"there is no file or folder {redact(side)}",
            "For a revision or a version, also give --upstream (a repository or pypi:NAME).",
        )
    return side


def _packaged_side(upstream: str, side: str | None, cache: SourceCache) -> Tree:
    if side is None:
        return open_source(upstream, None, cache)
    is_version = side.lstrip("vV")[:1].isdigit() and not _is_packaged(side) and "/" not in side
    if not upstream.startswith(RELEASE) or (not is_version and _is_source(side)):
        return open_source(_own_source(side), None, cache)
    from pipeline.sources.release import read_release

    return read_release(upstream.removeprefix(RELEASE), side, cache)


def _repository_sides(upstream: str, sides: list[str | None], cache: SourceCache) -> list[Tree]:
    trees: dict[str | None, Tree] = {}
    commits: list[str] = []
    if revisions := [side for side in sides if side and not _is_packaged(side)]:
        repository = git.open_repository(upstream)
        commits = [git.resolve(repository, revision) for revision in revisions]
        trees.update(zip(revisions, read_commits(repository, commits, cache), strict=True))
    if None in sides and commits:
        trees[None] = read_folder(upstream, "working tree", len(commits[0]))
    return [trees.get(side) or open_source(side or upstream, None, cache) for side in sides]

"""The effects of the verify stage: from a request to pinned snapshots and a configuration."""

import os
from collections import Counter
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from pipeline.config import Config, found_config, named_config, with_flags
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources import unchecked
from pipeline.sources.blobs import Blobs
from pipeline.sources.cache import SourceCache
from pipeline.sources.folder import is_bare_repository, read_file
from pipeline.sources.git import Repository
from pipeline.sources.log import CommitDiff, walk
from pipeline.sources.select import RELEASE, downstream_sources, open_source, upstream_trees
from pipeline.sources.tree import Tree
from stages import verify
from stages.model.manifest import Manifest
from stages.verify.metadata import tagged_version

__all__ = ["CommitDiff", "Inputs", "Source", "SourceCache", "commit_diffs", "load", "load_config"]

T = TypeVar("T")


class Source(NamedTuple):
    manifest: Manifest
    blobs: Blobs
    root: str | None = None  # the folder on disk, for a working tree or folder
    repository: Repository | None = None  # for a commit


class Inputs(NamedTuple):
    old: Source | None
    new: Source
    downstreams: tuple[Source, ...]  # their manifests have distinct names
    config: Config  # with the flags applied
    flag_versions: tuple[str | None, str | None] = (None, None)
    warnings: tuple[str, ...] = ()


def load(
    request: Request, mode: Literal["check", "audit", "history"], cache: SourceCache
) -> Inputs:
    """Pin every snapshot that `request` names. An audit has no old."""
    sources = downstream_sources(request)
    config = named_config(request.config) if request.config is not None else None
    down_trees = [open_source(source, revision, cache) for source, revision in sources]
    config = with_flags(config or _own_config(sources[0][0], down_trees[0]), request)
    flag_versions = _version_flag(request.old_version), _version_flag(request.new_version)

    up_trees = upstream_trees(request, config.upstream, mode, cache)
    ups = list(_accept(verify.verify_upstream([_listing(t) for t in up_trees], config.package)))
    for index, given in enumerate(flag_versions[-len(ups) :]):
        ups[index] = replace(ups[index], version=ups[index].version or given)
    downs = _downstream_manifests(down_trees, config, ups)
    downs, ups = (
        [verify.share_namespaces([down], ups)[0] for down in downs],
        verify.share_namespaces(ups, downs),
    )
    upstream = [_source(tree, up) for tree, up in zip(up_trees, ups, strict=True)]
    downstreams = tuple(
        _source(tree, down, config.exclude)
        for tree, down in zip(down_trees, _named_apart(downs, down_trees), strict=True)
    )
    old = None if mode == "audit" else upstream[0]
    warnings = [*unchecked.of_upstream(up_trees[-1], ups[-1], config)]
    for tree, down in zip(down_trees, downs, strict=True):
        warnings += unchecked.of_downstream(tree, down, ups[-1], config)
    inputs = Inputs(old, upstream[-1], downstreams, config, flag_versions, tuple(warnings))
    if mode == "history" or (mode == "check" and request.blame):
        _repository_of(inputs)  # refuse now rather than after the analysis
    return inputs


def load_config(request: Request) -> Config:
    """The configuration that `load` would give, without listing a folder or downloading."""
    if request.config is not None:
        return with_flags(named_config(request.config), request)
    source, revision = downstream_sources(request)[0]
    is_folder = revision is None and os.path.isdir(source) and not is_bare_repository(source)
    cheap = is_folder or source.startswith(RELEASE)
    tree = None if cheap else open_source(source, revision, SourceCache())
    return with_flags(_own_config(source, tree), request)


def commit_diffs(
    inputs: Inputs, from_fork_point: bool = False, cache: SourceCache | None = None
) -> list[CommitDiff]:
    """Every first-parent commit after old up to new, oldest first, as changes to old's modules.

    With `from_fork_point`, an old that is off that chain is not refused: the first diff then goes
    from old's modules to the first commit that old does not contain.
    """
    repository = _repository_of(inputs)
    assert inputs.old is not None and inputs.new.manifest.commit is not None
    old, new = inputs.old.manifest, inputs.new.manifest.commit
    found = walk(repository, old, new, from_fork_point, cache or SourceCache())
    # The flags speak for the two ends, and for what lies between only if they agree.
    first, last = inputs.flag_versions
    between = last if first == last else None
    return [
        replace(diff, version=diff.version or (last if diff.commit.sha == new else between))
        for diff in found
    ]


def _own_config(source: str, tree: Tree | None) -> Config:
    if source.startswith(RELEASE):
        return Config()
    if tree is None or tree.root is not None:
        root = os.path.abspath(source)
        return found_config(lambda name: _file_inside(root, name), root, root)
    listing = tree.listing
    return found_config(
        lambda name: listing.content(name) if name in listing.files else None,
        tree.origin,
        tree.repository.path if tree.repository else None,
    )


def _file_inside(root: str, name: str) -> bytes | None:
    path = os.path.realpath(os.path.join(root, name))
    if not os.path.isfile(path):
        return None
    if path.startswith(os.path.join(os.path.realpath(root), "")):
        return read_file(path)
    if name == "pyproject.toml":
        return None
    raise KnockonError(
        f"{name} in {root} is a link that leads out of it", "Name the file with --config."
    )


def _version_flag(given: str | None) -> str | None:
    version = None if given is None else tagged_version([given.strip()])
    if given is not None and version is None:
        raise KnockonError(f"{given!r} is not a version", "Write it as a release is: 1.2.0rc1.")
    return version


def _listing(tree: Tree) -> verify.Listing:
    """Under the name that a refusal should use: a bare commit does not say whose it is."""
    return replace(tree.listing, label=tree.origin)


def _downstream_manifests(trees: list[Tree], config: Config, ups: list[Manifest]) -> list[Manifest]:
    """Among several downstreams, each takes those of the named packages that it holds."""
    names = config.downstream_package
    shares = [names] * len(trees)
    if len(trees) > 1:
        shares = [tuple(n for n in names if verify.holds(tree.listing, n)) for tree in trees]
        if lost := [name for name in names if not any(name in share for share in shares)]:
            raise KnockonError(
                f"there is no package {lost[0]!r} in any downstream",
                "Give --downstream-package an import name, or leave it out.",
            )
    return [
        _accept(verify.verify_downstream(_listing(tree), share, config.exclude, ups))
        for tree, share in zip(trees, shares, strict=True)
    ]


def _named_apart(manifests: list[Manifest], trees: list[Tree]) -> list[Manifest]:
    uses = Counter(manifest.name for manifest in manifests)
    seen: Counter[str] = Counter()
    named = []
    for manifest, tree in zip(manifests, trees, strict=True):
        name = manifest.name
        if uses[name] > 1:
            name = f"{name}@{tree.listing.label}"
        seen[name] += 1
        named.append(replace(manifest, name=name if seen[name] == 1 else f"{name}#{seen[name]}"))
    return named


def _source(tree: Tree, manifest: Manifest, exclude: tuple[str, ...] | None = None) -> Source:
    """`exclude` is given for a downstream, where code that is not read would pass unchecked."""
    for entry in manifest.modules.values() if tree.gaps else ():
        gap = tree.gaps.get(entry.path)
        if gap is None or verify.is_excluded(entry.path, exclude or ()):
            continue
        place = f"{entry.path.removesuffix('/__init__.py')} in {tree.origin}"
        if gap == "unreadable":
            raise KnockonError(f"cannot read the folder {place}", "Check its permissions.")
        if gap == "sparse":
            raise KnockonError(
                f"{entry.path} is missing from {tree.origin}, which is a sparse checkout",
                "Name a commit, with --new or --downstream-rev, or widen the checkout.",
            )
        if gap == "link" and exclude is not None:
            raise KnockonError(
                f"{place} is a symbolic link that leads out of the tree, or nowhere",
                "Add it to `exclude` in the configuration, or give a root that holds its target.",
            )
    return Source(
        replace(manifest, label=tree.listing.label), tree.blobs, tree.root, tree.repository
    )


def _repository_of(inputs: Inputs) -> Repository:
    repository = inputs.new.repository
    if repository is None or inputs.old is None or inputs.old.repository != repository:
        raise KnockonError(
            "history and blame need two commits of one git repository",
            "Give --upstream REPO with --old REV and --new REV (such as HEAD), or with --base.",
        )
    return repository


def _accept(answer: T | verify.Refusal) -> T:
    if isinstance(answer, verify.Refusal):
        raise KnockonError(answer.problem, answer.remedy)
    return answer

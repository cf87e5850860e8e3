"""The effects around the verify stage: from a request to pinned snapshots and a configuration."""

import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from pipeline.config import Config, found_config, named_config, with_flags
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources import ranges, standard, unchecked
from pipeline.sources.blobs import Blobs, MemoryBlobs, blob_id
from pipeline.sources.cache import SourceCache
from pipeline.sources.folder import read_file
from pipeline.sources.git import Repository
from pipeline.sources.log import CommitDiff, walk
from pipeline.sources.select import (
    RELEASE,
    context_trees,
    downstream_sources,
    open_source,
    upstream_trees,
)
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest
from stages.verify import Listings, Refusal, Verified, VerifyOptions, verify
from stages.verify.manifests import holds

__all__ = [
    "Command",
    "CommitDiff",
    "Inputs",
    "Source",
    "SourceCache",
    "accepted",
    "as_it_was",
    "commit_diffs",
    "listed",
    "load",
    "own_config",
    "with_edits",
]

Command = Literal["check", "audit", "history"]


class Source(NamedTuple):
    """A pinned snapshot, and where its bytes are."""

    manifest: Manifest
    blobs: Blobs
    root: str | None = None  # the folder on disk, for a working tree or folder
    repository: Repository | None = None  # for a commit


class Inputs(NamedTuple):
    old: Source | None
    new: Source
    downstreams: tuple[Source, ...]  # their manifests have distinct names
    context: dict[str, tuple[Source, ...]]  # by downstream's name
    config: Config  # with the flags applied
    flag_versions: tuple[str | None, str | None]
    warnings: tuple[str, ...]
    earlier: dict[str, Source]  # by downstream's name, with `--old-downstream-rev`
    is_range_sound: bool  # else old and new are the same, or swapped
    files: dict[str, frozenset[str]]  # by downstream's name, all its Python files, read or not
    # Of `deps`, whose `old` and `new` only describe the locks. By downstream's name, the packages
    # that moved and that it builds on, at old and at new.
    moved: dict[str, tuple[tuple[Source, Source], ...]] | None = None
    locks: tuple[str, ...] = ()  # the files on disk that those were read from
    releases: tuple[CommitDiff, ...] | None = None  # the steps of a history of `pypi:` releases

    def is_dependency(self, downstream: Source) -> bool:
        return self.moved is not None and downstream is not self.downstreams[0]

    def has_upstream(self, downstream: Source) -> bool:
        """Whether there is anything to check it against."""
        if self.moved is None:
            return True
        return bool(self.moved[downstream.manifest.name] and downstream.manifest.modules)

    @property
    def sources(self) -> list[Source]:
        context = (source for each in self.context.values() for source in each)
        return [*filter(None, [self.old]), self.new, *self.downstreams, *context]


class Listed(NamedTuple):
    """Every tree that a request names, before verify."""

    upstream: list[Tree]
    downstreams: list[Tree]
    context: list[Tree]
    config: Config
    options: VerifyOptions

    @property
    def listings(self) -> Listings:
        roles = self.upstream, self.downstreams, self.context
        ups, downs, context = (tuple(tree.listing for tree in trees) for trees in roles)
        return Listings(ups, downs, context)


def load(request: Request, command: Command, cache: SourceCache) -> Inputs:
    """Pin every snapshot that `request` names. An audit has no old."""
    trees = listed(request, command, cache)
    found, config = accepted(verify(trees.listings, trees.options)), trees.config
    upstream = _sources(trees.upstream, found.upstream)
    of_ends = [*ranges.of_ends(request, trees.upstream, found.upstream)]
    warnings = [
        *of_ends,
        *ranges.of_names(trees.upstream[0], request.old, request.new, request.base),
        *ranges.of_uncommitted(request, trees.upstream[-1], found.upstream[-1]),
        *unchecked.of_upstream(trees.upstream[-1], found.upstream[-1], config),
    ]
    pairs = list(zip(trees.downstreams, found.downstreams, strict=True))
    for tree, manifest in pairs:
        warnings += ranges.of_names(tree, *request.downstream_rev, *request.old_downstream_rev)
        warnings += unchecked.of_downstream(tree, manifest, found.upstream[-1], config)
    inputs = Inputs(
        None if command == "audit" else upstream[0],
        upstream[-1],
        _sources(trees.downstreams, found.downstreams),
        {name: _sources(trees.context, manifests) for name, manifests in found.context.items()},
        config,
        found.flag_versions,
        tuple(warnings),
        _earlier(request, command, trees, found, cache),
        not of_ends,
        {manifest.name: frozenset(tree.listing.files) for tree, manifest in pairs},
    )
    if command == "history" or (command == "check" and request.blame):
        if (config.upstream or "").startswith(RELEASE) and not inputs.new.repository:
            return _with_releases(inputs, command, cache)
        _repository_of(inputs)  # refuse now rather than after the analysis
    return inputs


def listed(request: Request, command: Command, cache: SourceCache) -> Listed:
    sources = downstream_sources(request)
    config = named_config(request.config) if request.config is not None else None
    downstreams = [open_source(source, revision, cache) for source, revision in sources]
    config = with_flags(config or own_config(sources[0][0], downstreams[0]), request)
    upstream = upstream_trees(request, config.upstream, command, cache)
    context = context_trees(config.context, cache)
    options = VerifyOptions(
        package=config.package,
        downstream_package=config.downstream_package,
        exclude=config.exclude,
        old_version=request.old_version,
        new_version=request.new_version,
        standard_modules=standard.top_level_modules() if context else (),
    )
    return Listed(upstream, downstreams, context, config, options)


def accepted(answer: Verified | Refusal) -> Verified:
    if isinstance(answer, Refusal):
        raise KnockonError(answer.problem, answer.remedy)
    return answer


def commit_diffs(
    inputs: Inputs, from_fork_point: bool = False, cache: SourceCache | None = None
) -> list[CommitDiff]:
    """Every first-parent commit after old up to new, oldest first, as changes to old's modules.

    With `from_fork_point`, an old that is off that chain is not refused: the first diff then goes
    from old's modules to the first commit that old does not contain.
    """
    if inputs.releases is not None:
        return list(inputs.releases)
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


def with_edits(source: Source, edits: Mapping[str, bytes]) -> Source:
    """A downstream with other bytes in some of its files, in memory."""
    data, modules = dict[str, bytes](), dict(source.manifest.modules)
    for name, entry in modules.items():
        if entry.path in edits:
            modules[name] = entry = replace(entry, blob=blob_id(edits[entry.path], len(entry.blob)))
            data[entry.blob] = edits[entry.path]
        data |= {b: source.blobs.read(b) for b in entry.blobs if b and b not in data}
    return source._replace(
        manifest=replace(source.manifest, modules=modules), blobs=MemoryBlobs(data)
    )


def _earlier(
    request: Request, command: Command, trees: Listed, found: Verified, cache: SourceCache
) -> dict[str, Source]:
    """Each downstream at its `--old-downstream-rev`, read as the present one is."""
    if request.old_downstream_rev and (command != "check" or request.blame):
        raise KnockonError(
            "--old-downstream-rev goes with a check, and not with --blame",
            "Leave it out: audit, history and blame read one version of downstream.",
        )
    earlier = {}
    for at, (source, revision) in enumerate(downstream_sources(request, earlier=True)):
        if revision is not None:
            tree = open_source(source, revision, cache)
            now = Source(found.downstreams[at], trees.downstreams[at].blobs)
            earlier[now.manifest.name] = as_it_was(now, tree, _manifest_then(now, tree, trees))
    return earlier


def _manifest_then(now: Source, tree: Tree, trees: Listed) -> Manifest:
    named = now.manifest.packages if trees.options.downstream_package else ()
    held = tuple(each for each in named if holds(tree.listing, each))
    if named and not held:
        return replace(now.manifest, modules={})
    listings = Listings(trees.listings.upstream, (tree.listing,))
    return accepted(verify(listings, replace(trees.options, downstream_package=held))).downstreams[
        0
    ]


def as_it_was(now: Source, tree: Tree, manifest: Manifest) -> Source:
    """A commit does not hold the files of its submodules, so those are taken to be as they are."""
    gaps = (path for path, gap in tree.listing.gaps.items() if gap == "submodule")
    folders = tuple(path.removesuffix("__init__.py") for path in gaps)
    borrowed = {m: e for m, e in now.manifest.modules.items() if e.path.startswith(folders)}
    manifest = replace(manifest, name=now.manifest.name, modules=manifest.modules | borrowed)
    if not borrowed:
        return Source(manifest, tree.blobs)
    stores = ((now if m in borrowed else tree, e) for m, e in manifest.modules.items())
    data = {b: each.blobs.read(b) for each, entry in stores for b in entry.blobs if b}
    return Source(manifest, MemoryBlobs(data))


def own_config(source: str, tree: Tree) -> Config:
    if source.startswith(RELEASE):
        return Config()
    if tree.root is not None:
        root = os.path.abspath(source)
        return found_config(lambda name: _file_inside(root, name), root, root)
    listing = tree.listing
    return found_config(
        lambda name: listing.content(name) if name in listing.files else None,
        listing.origin,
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


def _sources(trees: list[Tree], manifests: tuple[Manifest, ...]) -> tuple[Source, ...]:
    pairs = zip(trees, manifests, strict=True)
    return tuple(Source(each, tree.blobs, tree.root, tree.repository) for tree, each in pairs)


def _with_releases(inputs: Inputs, command: Command, cache: SourceCache) -> Inputs:
    """The inputs with a step for each release. Old then has the bytes of them all."""
    from pipeline.sources.series import steps_between

    assert inputs.old and inputs.config.upstream
    old, new, spec = inputs.old, inputs.new, inputs.config.upstream.removeprefix(RELEASE)
    steps = steps_between(spec, old[:2], new[:2], cache, may_go_back=command != "history")
    return inputs._replace(
        old=old._replace(blobs=steps.blobs),
        warnings=inputs.warnings + steps.warnings,
        releases=steps.diffs,
    )


def _repository_of(inputs: Inputs) -> Repository:
    repository = inputs.new.repository
    if repository is None or inputs.old is None or inputs.old.repository != repository:
        raise KnockonError(
            "history and blame need two commits of one git repository, or two releases",
            "Give --upstream REPO with --old REV and --new REV (such as HEAD), or with --base. "
            "Or give --upstream pypi:NAME with two versions.",
        )
    return repository

"""From a request for `deps` to the inputs of its checks: the project's, and each dependent's."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.config import Config, named_config, with_flags
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources import git, standard, unchecked
from pipeline.sources.blobs import MemoryBlobs
from pipeline.sources.cache import SourceCache
from pipeline.sources.commit import read_commits
from pipeline.sources.load import Inputs, Source, as_it_was, own_config
from pipeline.sources.select import downstream_sources, open_source
from pipeline.sources.tree import Tree
from pipeline.updates.shelf import Progress, Shelf
from pipeline.updates.sides import Side, sides_of
from stages.model.manifest import Manifest
from stages.updates.links import links_of
from stages.updates.packages import Packages, among, packages_of
from stages.updates.project import files_of, project_of
from stages.updates.reach import Installed, Reach
from stages.updates.roles import Roles
from stages.verify import Refusal, metadata


class Update(NamedTuple):
    """The first of the inputs' downstreams is the project."""

    inputs: Inputs
    shelf: Shelf
    packages: Packages
    reach: Reach


def load_update(request: Request, cache: SourceCache, progress: Progress | None) -> Update:
    (source, revision), *others = downstream_sources(request)
    if others:
        raise KnockonError("deps checks one project", "Give --downstream once.")
    tree = open_source(source, revision, cache)
    named = named_config(request.config) if request.config is not None else None
    config = with_flags(named or own_config(source, tree), request)
    old, new = sides_of(request, tree)
    bare = _project(tree, config, [])
    if new.lock.members and not metadata.project_of(tree.listing).name:  # a workspace's bare root
        bare = replace(bare, name=new.lock.members[0])
    shelf = Shelf(old.lock, new.lock, tree.root, cache, progress)
    packages, reach = _walked(shelf, tree, bare, config, with_notes="notes" in request.show)

    roles = Roles(reach, packages)
    own = roles.of("")
    leading = [packages.at_new[name] for name in (*own.moved, *own.leading)]
    installed = {*map(metadata.canonical, new.lock.pins), *shelf.unlisted()}
    manifest = among(replace(_project(tree, config, leading), name=bare.name), installed)
    project = Source(manifest, tree.blobs, tree.root, tree.repository)
    dependents = {each.name: among(each, installed) for each in roles.dependents()}
    views = {name: roles.of(name) for name in dependents} | {bare.name: own}
    moved = {name: _pair(shelf, *pair) for name, pair in packages.moved.items()}
    unmoved = {name: Source(each, shelf.new[name].blobs) for name, each in packages.unmoved.items()}
    paths = {name: frozenset(e.path for e in m.modules.values()) for name, m in dependents.items()}
    after = _described(new, packages)
    inputs = Inputs(
        old=_described(old, packages),
        new=after,
        downstreams=(project, *(Source(m, shelf.new[n].blobs) for n, m in dependents.items())),
        context={name: tuple(unmoved[n] for n in each.context) for name, each in views.items()},
        config=config,
        flag_versions=(None, None),
        warnings=(
            *new.lock.warnings,
            *shelf.warnings(),
            *unchecked.of_downstream(tree, manifest, after.manifest, config),
        ),
        earlier=_earlier(request, old, project, leading, config, cache) if own.moved else {},
        is_range_sound=True,
        files=paths | {bare.name: frozenset(tree.listing.files)},
        moved={name: tuple(moved[n] for n in each.moved) for name, each in views.items()},
        locks=(*old.paths, *new.paths),
    )
    return Update(inputs, shelf, packages, reach)


def _walked(
    shelf: Shelf, tree: Tree, project: Manifest, config: Config, *, with_notes: bool
) -> tuple[Packages, Reach]:
    """Fetch packages and follow imports in turn, until no import asks for another."""
    wanted, known = shelf.first_needs(), frozenset(standard.top_level_modules())
    files = files_of(tree.listing, project, config.exclude) if wanted else {}
    own = {part for path in files for part in path.removesuffix(".py").split("/")}
    scan = functools.cache(links_of)
    while True:
        shelf.take(wanted)
        before, after = (
            {n: s.manifest for n, s in each.items()} for each in (shelf.old, shelf.new)
        )
        packages = packages_of(before, after, project, known)
        installed = {
            name: Installed(each, _blobs(shelf.new, name).read, shelf.entry_points.get(name, ()))
            for name, each in packages.at_new.items()
        }
        reach = Reach(project.name, files, installed, scan)
        unresolved = (e for e in reach.unresolved if e[1].partition(".")[0] not in known)
        # A name of the project's own may be a package's too, but is no reason to fetch them all.
        unresolved = (("" if m.partition(".")[0] in own else by, m) for by, m in unresolved)
        if not (wanted := shelf.suppliers(unresolved, project.name)):
            break
    for module in sorted(reach.owners.keys() - reach.steps.keys()) if with_notes else ():
        reach.scan(module)
    return packages, reach


def _project(tree: Tree, config: Config, upstream: list[Manifest]) -> Manifest:
    found = project_of(tree.listing, config.downstream_package, config.exclude, upstream)
    if isinstance(found, Refusal):
        raise KnockonError(found.problem, found.remedy)
    return found


def _blobs(sources: Mapping[str, Source], name: str) -> MemoryBlobs:
    blobs = sources[name].blobs if name in sources else MemoryBlobs({})
    assert isinstance(blobs, MemoryBlobs)
    return blobs


def _pair(shelf: Shelf, old: Manifest, new: Manifest) -> tuple[Source, Source]:
    """Old may have modules from a package that this one replaced."""
    data, needed = (
        dict[str, bytes](),
        {blob for entry in old.modules.values() for blob in entry.blobs},
    )
    for name in shelf.old:
        held = _blobs(shelf.old, name).data
        data |= {blob: held[blob] for blob in needed & held.keys()}
    return Source(old, MemoryBlobs(data)), Source(new, _blobs(shelf.new, new.name))


def _described(side: Side, packages: Packages) -> Source:
    names = tuple(sorted({name for old, _ in packages.moved.values() for name in old.packages}))
    manifest = Manifest(side.lock.label, side.place, side.commit, None, names, {})
    return Source(manifest, MemoryBlobs({}))


def _earlier(
    request: Request,
    old: Side,
    project: Source,
    upstream: list[Manifest],
    config: Config,
    cache: SourceCache,
) -> dict[str, Source]:
    """The project as it was with the old lock, since the same change may mend its code."""
    ((source, revision),) = downstream_sources(request, earlier=True)
    if not (revision := revision or old.commit):
        return {}
    repository = git.open_repository(source)
    (before,) = read_commits(repository, [git.resolve(repository, revision)], cache)
    found = project_of(before.listing, config.downstream_package, config.exclude, upstream)
    manifest = replace(project.manifest, modules={}) if isinstance(found, Refusal) else found
    return {project.manifest.name: as_it_was(project, before, manifest)}

"""Code that a run leaves out, although it may matter. A pass says nothing about it."""

from collections.abc import Callable, Iterator

from pipeline.config import Config
from pipeline.errors import KnockonError
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest
from stages.verify.manifests import is_excluded
from stages.verify.packages import passed_over
from stages.verify.project import mentions_any, upstream_copies

MAX_NAMED = 20


def of_upstream(tree: Tree, manifest: Manifest, config: Config) -> Iterator[str]:
    if not config.package and (others := passed_over(tree.listing, manifest.packages)):
        yield (
            f"{tree.listing.origin} also holds {_listed(others)}, and only "
            f"{', '.join(manifest.packages)} is read. Name each package to read with --package."
        )


def of_downstream(tree: Tree, manifest: Manifest, up: Manifest, config: Config) -> Iterator[str]:
    listing, own = tree.listing, {entry.path for entry in manifest.modules.values()}
    folders = tuple({path.rpartition("/")[0] + "/" for path in own})
    copies = tuple(upstream_copies(listing, up.packages))

    def is_wanted(path: str) -> bool:
        is_named = not config.downstream_package or path in own or path.startswith(folders)
        return is_named and not (path.startswith(copies) or is_excluded(path, config.exclude))

    gaps = {path: gap for path, gap in sorted(listing.gaps.items()) if is_wanted(path)}
    for path in (path for path, gap in gaps.items() if gap == "submodule"):
        yield (
            f"the git submodule {path.removesuffix('/__init__.py')} in {listing.origin} is "
            "not checked. Give a working tree that has it, or add it to `exclude`."
        )
    # A link to a folder outside the packages is mostly to data.
    absent = [p for p, gap in gaps.items() if gap != "submodule" and p not in own]
    absent = [p for p in absent if gaps[p] != "link" or not p.endswith("/__init__.py")]
    if absent:
        yield (
            f"{_listed(absent)} in {listing.origin} cannot be read: a sparse checkout, a link or "
            "permissions hide it. Name a commit with --downstream-rev, or add it to `exclude`."
        )
    others = dict(tree.notebooks)
    others |= {p: lambda p=p: listing.content(p) for p in listing.files if p.endswith(".pyx")}
    if users := [p for p in sorted(others) if is_wanted(p) and _may_import(others[p], up)]:
        yield (
            f"{_listed(users)} in {listing.origin} may import {', '.join(up.packages)}, but "
            "notebooks and Cython are not read. Add them to `exclude` to accept that."
        )


def never_uses(source_of: Callable[[str], bytes], manifest: Manifest, up: Manifest) -> bool:
    """Whether no file of a downstream so much as names upstream."""
    blobs = (entry.blob for entry in manifest.modules.values() if entry.blob)
    return not any(mentions_any(source_of(blob), up.packages) for blob in blobs)


def _may_import(read: Callable[[], bytes], up: Manifest) -> bool:
    try:
        return mentions_any(read(), up.packages)
    except KnockonError:  # it is very large, or a partial clone lacks it
        return True


def _listed(names: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else ""
    return ", ".join(names[:MAX_NAMED]) + more

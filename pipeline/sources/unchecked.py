"""Code that a run leaves out, although it may matter. A pass says nothing about it."""

import re
from collections.abc import Callable, Iterator

from pipeline.config import Config
from pipeline.errors import KnockonError
from pipeline.sources.other_code import may_import
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest
from stages.verify.copies import copies_in, is_upstreams_name
from stages.verify.imports import mentions_any
from stages.verify.manifests import is_excluded
from stages.verify.packages import passed_over

MAX_NAMED = 20
_SETTING = re.compile(r"(?m)^\s*(path|url)\s*=\s*(.*\S)")


def of_upstream(tree: Tree, manifest: Manifest, config: Config) -> Iterator[str]:
    if not config.package and (others := passed_over(tree.listing, manifest.packages)):
        yield (
            f"{tree.listing.origin} also holds {_listed(others)}, and only "
            f"{', '.join(manifest.packages)} is read. Name each package to read with --package."
        )


def of_downstream(tree: Tree, manifest: Manifest, up: Manifest, config: Config) -> Iterator[str]:
    listing, own = tree.listing, {entry.path for entry in manifest.modules.values()}
    folders = tuple({path.rpartition("/")[0] + "/" for path in own})
    is_copy = copies_in(listing, [up])

    def is_wanted(path: str) -> bool:
        is_named = not config.downstream_package or path in own or path.startswith(folders)
        return is_named and not (is_copy(path) or is_excluded(path, config.exclude))

    gaps = {path: gap for path, gap in sorted(listing.gaps.items()) if is_wanted(path)}
    submodules = (p.removesuffix("/__init__.py") for p, gap in gaps.items() if gap == "submodule")
    for path in (p for p in submodules if not is_upstreams_name(_repository_at(p, tree), up)):
        yield (
            f"the git submodule {path} in {listing.origin} is "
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
    others = dict(tree.others)
    others |= {p: lambda p=p: listing.content(p) for p in listing.files if p.endswith(".pyx")}
    wanted = filter(is_wanted, sorted(others))
    if users := [path for path in wanted if may_import(path, others[path], up.packages)]:
        yield (
            f"{_listed(users)} in {listing.origin} may import {', '.join(up.packages)}, but "
            "notebooks, Cython and scripts without `.py` are not read. Add them to `exclude` to "
            "accept that."
        )


def never_uses(source_of: Callable[[str], bytes], manifest: Manifest, up: Manifest) -> bool:
    """Whether no file of a downstream so much as names upstream."""
    blobs = (entry.blob for entry in manifest.modules.values() if entry.blob)
    return not any(mentions_any(source_of(blob), up.packages) for blob in blobs)


def _repository_at(path: str, tree: Tree) -> str:
    """The name of a submodule's repository: the end of its URL, or else of its path."""
    try:
        listed = tree.others.get(".gitmodules", bytes)().decode(errors="replace")
    except KnockonError:  # a partial clone lacks it
        listed = ""
    sections = (dict(_SETTING.findall(each)) for each in re.split(r"(?m)^\s*\[", listed))
    url = next((each.get("url") for each in sections if each.get("path") == path), None)
    return re.split("[/:]", (url or path).rstrip("/"))[-1].removesuffix(".git")


def _listed(names: list[str] | tuple[str, ...]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else ""
    return ", ".join(names[:MAX_NAMED]) + more

"""Code that a run leaves out, although it may matter. A pass says nothing about it."""

import re
from collections.abc import Iterator

from pipeline.config import Config
from pipeline.sources.tree import Tree
from stages.model.manifest import Manifest
from stages.verify.manifests import is_excluded, manifest_of
from stages.verify.packages import passed_over


def of_upstream(tree: Tree, manifest: Manifest, config: Config) -> Iterator[str]:
    if not config.package and (
        others := passed_over(tree.listing, manifest.packages, modules=False)
    ):
        yield _not_checked(tree, others, manifest, "--package")


def of_downstream(tree: Tree, manifest: Manifest, up: Manifest, config: Config) -> Iterator[str]:
    for entry in manifest.modules.values() if tree.listing.gaps else ():
        is_submodule = tree.listing.gaps.get(entry.path) == "submodule"
        if is_submodule and not is_excluded(entry.path, config.exclude):
            folder = entry.path.removesuffix("/__init__.py")
            yield (
                f"the git submodule {folder} in {tree.listing.origin} is "
                "not checked. Give a working tree that has it, or add it to `exclude`."
            )
    if config.downstream_package:
        return
    others = passed_over(tree.listing, manifest.packages + up.packages, modules=True)
    if users := tuple(name for name in others if _imports(tree, name, up, config)):
        yield _not_checked(tree, users, manifest, "--downstream-package")


def _imports(tree: Tree, package: str, up: Manifest, config: Config) -> bool:
    names = "|".join(map(re.escape, up.packages)).encode()
    search = re.compile(rb"(?:import|from) +(?:%b)\b" % names).search
    entries = manifest_of(tree.listing, (package,), config.exclude).modules.values()
    return any(search(tree.listing.read(entry.blob)) for entry in entries if entry.blob)


def _not_checked(tree: Tree, others: tuple[str, ...], manifest: Manifest, flag: str) -> str:
    return (
        f"{tree.listing.origin} also holds {', '.join(others[:20])}, and only "
        f"{', '.join(manifest.packages)} is read. Name each package to read with {flag}."
    )

"""From paths to modules: which file is which module, and which of several files counts."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import lru_cache

from stages.model.manifest import Entry
from stages.verify.listing import Listing
from stages.verify.metadata import Project

Claims = dict[str, list[str]]  # module -> the paths that could be it


def roots_of(project: Project) -> tuple[str, ...]:
    """The folders in which to look for packages, best first."""
    return tuple(dict.fromkeys((*project.roots, "src/", "", "lib/", "python/")))


@lru_cache(maxsize=2**16)
def module_at(path: str) -> str | None:
    """The module that a path below a root stands for: `a/b.abi3.so` is `a.b`."""
    match = _MODULE_FILE.fullmatch(path)
    return match[1].removesuffix("/__init__").replace("/", ".") if match else None


def is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def outermost(modules: Iterable[str]) -> tuple[str, ...]:
    """Those that are inside no other, sorted."""
    found: list[str] = []
    for module in sorted(set(modules), key=lambda name: name.split(".")):
        if not found or not is_within(module, found[-1]):
            found.append(module)
    return tuple(sorted(found))


def paths_of(listing: Listing) -> list[str]:
    return sorted([*listing.files, *listing.gaps])


def locate(paths: list[str], roots: tuple[str, ...], package: str) -> tuple[str, Claims]:
    """The one root that supplies `package`, and its files. `paths` is from `paths_of`."""
    found = []
    for root in roots:
        claims: Claims = {}
        stem = root + package.replace(".", "/")
        # ".", "/" and "0" are neighbours, so this takes `stem.*` and `stem/*`.
        for path in paths[bisect_left(paths, f"{stem}.") : bisect_left(paths, f"{stem}0")]:
            if module := module_at(path[len(root) :]):
                claims.setdefault(module, []).append(path)
        if claims:
            found.append((root, claims))
    # As on `sys.path`, a regular package anywhere wins over a bare folder of that name.
    return min(found, key=lambda pair: package not in pair[1], default=("", {}))


def entry_of(paths: list[str], files: Mapping[str, str]) -> Entry:
    """The file that tells most about a module. A path that `files` lacks is opaque."""
    path = paths[0] if len(paths) == 1 else min(paths, key=_precedence)
    if path not in files or not path.endswith((".py", ".pyi")):
        return Entry(path, "", "compiled")
    if path.endswith(".pyi"):
        return Entry(path, files[path], "stub")
    return Entry(path, files[path], "source", files.get(f"{path}i", "") if paths[1:] else "")


_MODULE_FILE = re.compile(r"([^.]*[^./])\.(?:pyi?|pyx|(?:[\w-]+\.)?(?:so|pyd))")


def _precedence(path: str) -> tuple[int, bool, str]:
    kind = 0 if path.endswith(".py") else 1 if path.endswith(".pyi") else 2
    return kind, "/__init__." not in path, path

"""An installed environment, listed without reading it: most of it is never needed."""

import os
import stat
from collections.abc import Iterator
from glob import glob

from pipeline.errors import KnockonError
from pipeline.sources.blobs import DiskBlobs, stamp_of
from pipeline.sources.commit import decode
from pipeline.sources.folder import MARKS_ENVIRONMENT
from pipeline.sources.tree import MAX_FILES, Tree
from stages.verify import Gap, Listing
from stages.verify.metadata import METADATA_FILES
from stages.verify.modules import module_at

_NAMES = ("site-packages", "dist-packages")
_PLACES = ("lib/*/site-packages", "lib64/*/site-packages", "Lib/site-packages")


def site_folders(path: str) -> list[str]:
    """The folders of installed packages that `path` is or holds; none if it is no environment."""
    try:
        names = set(os.listdir(path))
    except OSError:
        return []  # the reader of folders and archives says what is wrong
    if "__init__.py" in names:
        return []
    if not names.isdisjoint(MARKS_ENVIRONMENT):
        found = [each for place in _PLACES for each in sorted(glob(place, root_dir=path))]
        problem = f"the environment {path} has no site-packages"
    elif {"os.py", "abc.py", "encodings"} <= names:
        found = [name for name in _NAMES if name in names]
        problem = f"{path} is the standard library, which is always context"
    else:
        has_installs = any(name.endswith(".dist-info") for name in names)
        is_named = os.path.basename(os.path.abspath(path)) in _NAMES
        return [path] if is_named or (has_installs and names.isdisjoint(METADATA_FILES)) else []
    if not found:
        raise KnockonError(problem, "Give --context a folder that packages are installed in.")
    return list(dict.fromkeys(os.path.realpath(os.path.join(path, each)) for each in found))


def read_environment(path: str) -> Tree:
    """The modules under a folder of installed packages. Links are followed, as Python does."""
    root = os.path.abspath(path)
    files: dict[str, str] = {}
    gaps: dict[str, Gap] = {}
    for name, state in _walk(root, "", (os.path.realpath(root),)):
        if state is None:
            gaps[name] = "unreadable"
        else:
            files[name] = stamp_of(name, state)
        if len(files) > MAX_FILES:
            raise KnockonError(
                f"{root} holds more than {MAX_FILES:,} Python files",
                "Give --context only the packages that matter, as folders or wheels.",
            )
    blobs = DiskBlobs(root)
    label = decode(os.fsencode(os.path.basename(root) or root))
    listing = Listing(
        label=label, origin=root, files=files, read=blobs.read, gaps=gaps, is_wheel=True
    )
    return Tree(listing, blobs, root=root)


def _walk(
    folder: str, prefix: str, above: tuple[str, ...]
) -> Iterator[tuple[str, os.stat_result | None]]:
    """Each module's path with its state, or None if it cannot be had.

    `above` has the root and the targets of the links that led here, so that a loop ends.
    """
    try:
        with os.scandir(folder) as scan:
            entries = [each for each in scan if each.name.partition(".")[0].isidentifier()]
    except OSError:
        yield f"{prefix}__init__.py", None
        return
    for entry in entries:
        path = prefix + entry.name
        if "." in entry.name:
            if module_at(path):
                yield path, _state(entry.path)
        elif entry.name != "__pycache__" and os.path.isdir(entry.path):
            if not entry.is_symlink():
                yield from _walk(entry.path, f"{path}/", above)
            elif not _leads_back(target := os.path.realpath(entry.path), folder, above):
                yield from _walk(entry.path, f"{path}/", (*above, target))


def _leads_back(target: str, folder: str, above: tuple[str, ...]) -> bool:
    inside = os.path.join(target, "")
    passed = (*above, os.path.realpath(folder))
    return any(os.path.join(each, "").startswith(inside) for each in passed)


def _state(path: str) -> os.stat_result | None:
    try:
        state = os.stat(path)
    except OSError:
        return None
    return state if stat.S_ISREG(state.st_mode) else None

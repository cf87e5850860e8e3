"""What every kind of source comes down to: the files that matter, with links followed."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import NamedTuple

from pipeline.errors import KnockonError
from pipeline.sources.blobs import Blobs
from pipeline.sources.git import Repository
from pipeline.sources.other_code import may_hold_code
from stages.verify import Gap, Listing
from stages.verify.metadata import METADATA_FILES

_TOP_FILES = frozenset((*METADATA_FILES, "knockon.toml"))
_SUFFIXES = (".py", ".pyi", ".pyx", ".so", ".pyd", "/pyproject.toml", "/setup.cfg")
MAX_FILES = 200_000
MAX_SOURCE_BYTES = 512 * 2**20  # of all the files of a folder or archive that are kept


class Tree(NamedTuple):
    listing: Listing
    blobs: Blobs
    root: str | None = None  # set for a folder on disk
    repository: Repository | None = None  # set for a commit
    others: Mapping[str, Callable[[], bytes]] = {}  # a way to read each file that `is_other`


class Followed(NamedTuple):
    aliases: dict[str, str]  # a path through a link -> the file's own path
    gaps: dict[str, Gap]
    targets: tuple[str, ...]  # every path that a link led to, whether it exists or not


def matters(path: str) -> bool:
    return path.endswith(_SUFFIXES) or path in _TOP_FILES


def is_other(path: str) -> bool:
    """Whether a file that is no module may show that a run leaves code out."""
    return path == ".gitmodules" or may_hold_code(path)


def may_be_package(path: str) -> bool:
    """Whether a link could be a folder of modules. LICENSE and README.md could not."""
    name = path.rpartition("/")[2]
    return "." not in name and not name.isupper()


def follow_links(
    files: Collection[str], links: Collection[str], target_of: Callable[[str], str]
) -> Followed:
    """Follow symbolic links inside a tree. One that leads out, or nowhere, is a gap."""
    aliases: dict[str, str] = {}
    gaps: dict[str, Gap] = {}
    targets = []
    pending: list[tuple[str, str, tuple[str, ...]]] = [(link, link, ()) for link in links]
    work = 0
    real_path = cache(lambda link: _real_path(link, links, target_of))
    sorted_files, sorted_links = (sorted(files), sorted(links)) if links else ([], [])
    while pending:
        seen_as, link, through = pending.pop()
        if not (matters(seen_as) or may_be_package(seen_as)):
            continue
        real = real_path(link)
        if real is not None:
            targets.append(real)
        if real in files:
            if matters(seen_as):
                aliases[seen_as] = str(real)
            continue
        folder = f"{real}/" if real else ""
        if real is not None and (link.startswith(folder) or link in through):
            continue  # a loop adds no code
        inside = _below(sorted_files, real) if real else []
        nested = _below(sorted_links, real) if real else []
        if not inside and not nested:
            gaps[seen_as if matters(seen_as) else f"{seen_as}/__init__.py"] = "link"
        aliases |= {f"{seen_as}/{path[len(folder) :]}": path for path in inside if matters(path)}
        pending += [(f"{seen_as}/{path[len(folder) :]}", path, (*through, link)) for path in nested]
        work += len(inside) + len(nested) * (1 + len(through))
        if work > MAX_FILES:
            raise KnockonError(
                f"symbolic links such as {link} lead to too many files",
                "Remove the links, or give a subfolder without them.",
            )
    return Followed(aliases, gaps, tuple(sorted(set(targets))))


def _below(ordered: list[str], folder: str) -> list[str]:
    # "0" is the character after "/".
    return ordered[bisect_left(ordered, f"{folder}/") : bisect_left(ordered, f"{folder}0")]


def _real_path(path: str, links: Collection[str], target_of: Callable[[str], str]) -> str | None:
    done: list[str] = []
    left = path.split("/")[::-1]
    hops = 0
    while left:
        part = left.pop()
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part not in ("", "."):
            here = "/".join([*done, part])
            if here not in links:
                done.append(part)
                continue
            target = target_of(here)
            hops += 1
            if hops > 40 or len(target) > 4096 or re.match(r"/|\\|[A-Za-z]:", target):
                return None
            left += target.split("/")[::-1]
    return "/".join(done)

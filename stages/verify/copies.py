"""The parts of a project that are not its own source: builds, environments and upstream's code."""

import re
from collections.abc import Callable, Iterator, Sequence

from stages.model.manifest import Manifest
from stages.verify.listing import Listing
from stages.verify.metadata import canonical, project_in, project_of
from stages.verify.modules import is_within, module_at, roots_of
from stages.verify.packages import subprojects

_ENVIRONMENT = re.compile(r"(^|/)(\.(eggs|tox|nox|venv)|site-packages|node_modules)/")


def copies_in(listing: Listing, upstream: Sequence[Manifest]) -> Callable[[str], bool]:
    """A test of whether a path is in a copy."""
    projects = ["", *(f"{folder}/" for folder in subprojects(listing))]
    builds = (f"{project}{name}/" for project in projects for name in ("build", "dist"))
    starts = (*builds, *_of_upstream(listing, upstream, projects[1:]))
    return lambda path: path.startswith(starts) or bool(_ENVIRONMENT.search(path))


def is_upstreams_name(name: str, up: Manifest) -> bool:
    """Whether a repository or a folder is called after upstream, as `python-up` is."""
    short = re.sub(r"^(python_|py_?)|(_python|_?py)$", "", canonical(name))
    return any(canonical(each) in (canonical(name), short) for each in (up.name, *up.packages))


def _of_upstream(
    listing: Listing, upstream: Sequence[Manifest], projects: list[str]
) -> Iterator[str]:
    """The starts of paths: a checkout as a whole, and of a vendored copy only the package."""
    roots = roots_of(project_of(listing))
    for package in sorted({name for up in upstream for name in up.packages}):
        stem = package.replace(".", "/")
        for path in (*listing.files, *listing.gaps):
            end = next(
                (e for e in ("/__init__.py", ".py") if f"/{path}".endswith(f"/{stem}{e}")), ""
            )
            if not end:
                continue
            folder, start = path.removesuffix(stem + end), path.removesuffix("__init__.py")
            if folder in roots:  # it is what the project itself imports by that name
                yield start
                continue
            is_alike = any(_is_alike(listing, folder, start, package, up) for up in upstream)
            if is_alike:
                yield start
            if home := max(filter(folder.startswith, projects), key=len, default=""):
                project = project_in(listing, home)
                is_named = any(is_upstreams_name(project.name or "", up) for up in upstream)
                is_its_own = folder.removeprefix(home) in roots_of(project)
                if is_its_own and (is_named if project.name else is_alike):
                    yield home


def _is_alike(listing: Listing, folder: str, start: str, package: str, up: Manifest) -> bool:
    """Whether half of its files are upstream's to the byte, or both have much the same modules."""
    paths = (path for path in listing.files if path.startswith(start) and path.endswith(".py"))
    mine = {name: path for path in paths if (name := module_at(path.removeprefix(folder)))}
    theirs = {name: e.blob for name, e in up.modules.items() if is_within(name, package)}
    filled = [name for name, path in mine.items() if listing.content(path).strip()]
    same = sum(listing.files[mine[name]] == theirs.get(name) for name in filled)
    shared = len(mine.keys() & theirs.keys())
    # A few names in common, such as `client` and `utils`, are what an adapter has too.
    return 0 < len(filled) <= 2 * same or (shared > 4 and 2 * shared > len(mine | theirs))

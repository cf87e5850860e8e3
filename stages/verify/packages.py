"""Package detection: which packages a snapshot ships."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from stages.verify.listing import Listing, Refusal
from stages.verify.metadata import METADATA_FILES, Project, canonical, project_of
from stages.verify.modules import module_at, roots_of


def detect(listing: Listing, flag: str, taken: tuple[str, ...] = ()) -> tuple[str, ...] | Refusal:
    """The packages of a snapshot, leaving out `taken`. `flag` is the option that names them."""
    if refusal := refusal_if_package(listing):
        return refusal
    project = project_of(listing)
    everything = _candidates(listing, project)
    found = [candidate for candidate in everything if candidate.package not in taken]
    if not found and everything:
        return Refusal(
            f"{listing.origin} holds only upstream's own package: {', '.join(_names(everything))}",
            "Name the project that depends on it with --downstream.",
        )
    if not found and (projects := subprojects(listing)):
        return Refusal(
            f"{listing.origin} has no package at its root, but holds projects: "
            + ", ".join(projects[:20]),
            "Give the folder of one of them.",
        )
    if not found:
        return Refusal(
            f"found no Python package in {listing.origin}",
            f"Give the project's root folder, or name the package with {flag}.",
        )
    if listing.is_wheel:
        return _names(found)
    if chosen := [candidate for candidate in found if _is_declared(candidate, project)]:
        # All that a folder such as src/ holds is shipped together.
        roots = {c.root for c in chosen if c.root and c.rank != _BARE_FOLDER}
        return _names(chosen + [c for c in found if c.root in roots and c.rank != _BARE_FOLDER])
    rank = min(candidate.rank for candidate in found)
    best = [candidate for candidate in found if candidate.rank == rank]
    if roots := {
        candidate.root for candidate in best if candidate.root in ("src/", *project.roots)
    }:
        return _names([c for c in found if c.root in roots and c.rank in (rank, _NESTED, _MODULE)])
    tops = {_top(candidate.package) for candidate in best}
    if len(tops) == 1:
        return _names([candidate for candidate in found if _top(candidate.package) in tops])
    return Refusal(
        f"cannot tell which package of {listing.origin} to check: {', '.join(_names(best))}",
        f"Name it with {flag}, which may be repeated.",
    )


def every_package(listing: Listing) -> tuple[str, ...]:
    """All the packages and loose modules of a snapshot, with no choice among them."""
    return _names(_candidates(listing, project_of(listing)))


def refusal_if_package(listing: Listing) -> Refusal | None:
    if "__init__.py" in listing.files and not any(name in listing.files for name in METADATA_FILES):
        return Refusal(f"{listing.origin} is itself a package", "Give the folder that holds it.")
    return None


def not_found(listing: Listing, package: str, flag: str) -> Refusal:
    """Say that `package` is not in the snapshot, and what is."""
    problem = f"there is no package {package!r} in {listing.origin}"
    if folder := _deeper_root(listing, package):
        return Refusal(problem, f"There is one in {folder}: give that folder as the source.")
    if names := _names(_candidates(listing, project_of(listing))):
        return Refusal(problem, f"Give {flag} an import name. It has: {', '.join(names[:20])}.")
    return Refusal(problem, "It has no Python package at all. Give the project's root folder.")


def passed_over(listing: Listing, packages: tuple[str, ...]) -> tuple[str, ...]:
    """The other regular packages beside those detected."""
    found, tops = _candidates(listing, project_of(listing)), set(map(_top, packages))
    return _names([c for c in found if c.rank == _REGULAR and _top(c.package) not in tops])


def subprojects(listing: Listing) -> list[str]:
    parts = (path.rpartition("/") for path in listing.files)
    return sorted({folder for folder, _, name in parts if folder and name in _BUILD_FILES})


def shipping_projects(listing: Listing) -> list[str]:
    """The folders of a workspace's members, each with its `/`. An example's project is none."""
    folders = (f"{each}/" for each in subprojects(listing))
    return [
        folder
        for folder in folders
        if f"{folder}__init__.py" not in listing.files
        and not any(_NOT_SHIPPED.fullmatch(part) or part[:1] == "." for part in folder.split("/"))
    ]


def has_other_packages(listing: Listing, package: str) -> bool:
    """Whether `package` gave way to others, rather than moved to where we do not look."""
    return not _deeper_root(listing, package) and bool(_candidates(listing, project_of(listing)))


_REGULAR, _NESTED, _BARE_FOLDER, _MODULE = range(4)

_MAX_NAMESPACE_DEPTH = 8
_BUILD_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_CONTAINERS = ("src", "lib", "libs", "python", "packages", "projects", "backend", "source")
_NOT_SHIPPED = re.compile(
    r"(unit_?|integration_|e2e_)?tests?|testing|test_\w+|\w+_tests?|e2e|docs?|docs_src"
    r"|documentation|examples?|samples?|demos?|tutorials?|notebooks|bench(es|marks?)?|asv_bench"
    r"|tools|scripts?|bin|ci|build|dist|debian|csrc|third_?party|requirements|changelog"
    r"|newsfragments|setup|conftest|noxfile|fabfile|dodo|tasks|manage|versioneer|runtests"
    r"|hatch_build|pdm_build|ez_setup|node_modules|venv|env|__\w+__",
    re.IGNORECASE,
)


class _Candidate(NamedTuple):
    package: str
    root: str
    rank: int


def _candidates(listing: Listing, project: Project) -> list[_Candidate]:
    roots = ("",) if listing.is_wheel else roots_of(project)
    found = []
    for root in roots:
        inner = tuple(other for other in roots if other != root and other.startswith(root))
        inner = tuple(other for other in inner if f"{other}__init__.py" not in listing.files)
        if root and f"{root}__init__.py" in listing.files and root not in project.roots:
            # With nothing but packages beside it, src/__init__.py is a stray file.
            loose = re.compile(rf"{re.escape(root)}(?!__init__)[^/]+")
            if any(loose.fullmatch(path) for path in listing.files):
                continue
        tops: dict[str, list[str]] = {}
        for path in listing.files:
            if path.startswith(root) and not path.startswith(inner):
                top = path[len(root) :].partition("/")[0].partition(".")[0]
                tops.setdefault(top, []).append(path)
        for top, paths in sorted(tops.items()):
            wanted = listing.is_wheel or _bears_name(top, project)
            if top.endswith("__mypyc") or not (wanted or not _NOT_SHIPPED.fullmatch(top)):
                continue
            found += _below(listing, project, root, top, paths)
    strays = {c.root.rstrip("/") for c in found}
    return [c for c in found if c.root or c.package not in strays]


def _below(
    listing: Listing, project: Project, root: str, top: str, paths: list[str]
) -> list[_Candidate]:
    """Descend through namespace folders to the first level that holds code."""
    found = []
    pending = [(top, paths)]
    while pending:
        package, paths = pending.pop()
        paths = [path for path in paths if module_at(path[len(root) :])]
        if not paths or not package.rpartition(".")[2].isidentifier():
            continue
        folder = f"{root}{package.replace('.', '/')}/"
        inside = [path for path in paths if path.startswith(folder)]
        own = [path for path in inside if "/" not in path[len(folder) :]]
        inits = [path for path in own if path.startswith(f"{folder}__init__.")]
        children: dict[str, list[str]] = {}
        for path in inside:
            if path not in inits:
                child = path[len(folder) :].partition("/")[0].partition(".")[0]
                children.setdefault(f"{package}.{child}", []).append(path)
        # A project called `a-b` whose a/ holds only b/ is the package `a.b`.
        name = f"{canonical(project.name or '')}_"
        leads_on = all(name.startswith(f"{canonical(child)}_") for child in children)
        is_namespace = children and all(_marks_namespace(listing, i, leads_on) for i in inits)
        if (
            not inits
            and inside
            and not listing.is_wheel
            and _is_container(listing, project, folder)
        ):
            continue
        if inits and not is_namespace:
            found.append(_Candidate(package, root, _NESTED if "." in package else _REGULAR))
        elif len(inside) < len(paths):
            found.append(_Candidate(package, root, _MODULE))
        elif len(own) > len(inits) and canonical(project.name or "") not in map(
            canonical, children
        ):
            found.append(_Candidate(package, root, _NESTED if inits else _BARE_FOLDER))
        elif package.count(".") >= _MAX_NAMESPACE_DEPTH:
            found.append(_Candidate(package, root, _BARE_FOLDER))
        else:
            pending += children.items()
    return found


def _is_container(listing: Listing, project: Project, folder: str) -> bool:
    """Whether a folder holds projects. Taken for a namespace, it would misname their packages."""
    name = folder.split("/")[-2]
    if name in _CONTAINERS and name not in canonical(project.name or "").split("_"):
        return True
    return any(f"{folder}{file}" in listing.files for file in _BUILD_FILES)


def _marks_namespace(listing: Listing, path: str, if_empty: bool) -> bool:
    """Whether an `__init__` only declares a namespace: in pkgutil style, or by being empty."""
    if not path.endswith((".py", ".pyi")):
        return False
    source = listing.content(path)
    if not re.search(rb"(?m)^[ \t]*[^#\s]", source):
        return if_empty or path.endswith(".pyi")
    if b"extend_path" not in source and b"declare_namespace" not in source:
        return False
    code = rb"(?m)^[ \t]*(def |class |(from|import) (?!pkgutil|pkg_resources)|(?!__path__)\w+ *=)"
    return not re.search(code, source)


def _is_declared(candidate: _Candidate, project: Project) -> bool:
    top = _top(candidate.package)
    if top in project.packages or _bears_name(candidate.package, project):
        return True
    # A pattern finds packages, not loose modules or folders.
    is_package = candidate.rank in (_REGULAR, _NESTED)
    return is_package and any(fnmatchcase(top, glob) for glob in project.packages)


def _bears_name(package: str, project: Project) -> bool:
    name = canonical(project.name or "")
    short = re.sub(r"^(python_|py_?)|(_python|_?py)$", "", name)
    return bool(name) and canonical(package).lstrip("_") in (name, short)


def _deeper_root(listing: Listing, package: str) -> str | None:
    ending = f"/{package.replace('.', '/')}/__init__.py"
    folders = (path.removesuffix(ending) for path in listing.files if path.endswith(ending))
    return min(sorted(folders), key=len, default=None)


def _top(package: str) -> str:
    return package.partition(".")[0]


def _names(candidates: list[_Candidate]) -> tuple[str, ...]:
    return tuple(sorted({candidate.package for candidate in candidates}))

"""A downstream that is a whole project: each package of a workspace, and its tests and scripts."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.model.manifest import Entry, Manifest
from stages.verify.listing import Listing, Refusal
from stages.verify.manifests import is_excluded, manifest_of, verify_downstream
from stages.verify.metadata import project_of
from stages.verify.modules import outermost
from stages.verify.packages import detect, every_package, refusal_if_package, shipping_projects

_COPIES = re.compile(r"(build|dist|\.(eggs|tox|nox|venv))/|.*/(site-packages|node_modules)/")


def verify_project(
    listing: Listing, exclude: tuple[str, ...], upstream: Sequence[Manifest]
) -> Manifest | Refusal:
    """The packages that it ships, and each other file that may lead to upstream."""
    theirs = tuple(name for up in upstream for name in up.packages)
    taken = tuple(name for up in upstream for name in up.packages if name in up.modules)
    main = verify_downstream(listing, (), exclude, upstream)
    if refusal_if_package(listing):
        return main
    copies = tuple(upstream_copies(listing, taken))
    if isinstance(main, Refusal):
        found = tuple(name for name in every_package(listing) if name not in taken)
        manifest = manifest_of(listing, outermost(found), exclude)
    else:
        manifest = main
    modules, packages = dict(manifest.modules), set(manifest.packages)
    for folder in shipping_projects(listing):
        if not folder.startswith(copies) and (member := _member(listing, folder, exclude, taken)):
            packages.update(member.packages)
            modules = member.modules | modules
    shipped = tuple({e.path.removesuffix("__init__.py") for e in modules.values() if e.is_package})
    known = {entry.path for entry in modules.values()}
    rest = [
        path
        for path in sorted(listing.files)
        if path.endswith(".py") and path not in known and not path.startswith(copies)
        if not _COPIES.match(path) and not is_excluded(path, exclude)
    ]
    homes = {e.path.removesuffix("__init__.py"): m for m, e in modules.items() if e.is_package}
    for path in _leading_to(listing, rest, {*theirs, *packages}, shipped):
        name, is_shipped = _named(path, homes)
        while name in modules or name.partition(".")[0] in theirs:
            name = f"%{name}"  # which no import can spell
        modules[name] = Entry(path, listing.files[path], is_shipped=is_shipped)
    if isinstance(main, Refusal) and not any(e.kind == "source" for e in modules.values()):
        return main
    return replace(manifest, packages=outermost(packages), modules=dict(sorted(modules.items())))


def upstream_copies(listing: Listing, packages: Sequence[str]) -> Iterator[str]:
    """The starts of the paths that are upstream's own code, such as a checkout in a subfolder."""
    roots = ("", "src/", "lib/", "python/", *project_of(listing).roots)
    for package in packages:
        stem = package.replace(".", "/")
        yield from (f"{root}{stem}{end}" for root in roots for end in ("/", ".py"))
        for path in listing.files:
            if path.endswith(f"/{stem}/__init__.py"):
                folder = path.removesuffix(f"{stem}/__init__.py")
                if folder not in roots and not re.search(r"(^|/)tests?/", folder):
                    is_inside = f"{folder}__init__.py" in listing.files
                    yield from () if is_inside else (re.sub(r"(?<=/)src/$", "", folder),)


def mentions_any(source: bytes, packages: Sequence[str]) -> bool:
    """Whether code may import one of the packages. It only chooses files to read, or to name."""
    names = "|".join(sorted({re.escape(each.partition(".")[0]) for each in packages})).encode()
    return bool(re.search(rb"(?:import\b[^\n]*|from[ \t]+|[\"'])\b(?:%b)\b" % names, source))


def _member(
    listing: Listing, folder: str, exclude: tuple[str, ...], taken: tuple[str, ...]
) -> Manifest | None:
    """The project in a subfolder, with paths from the root."""
    inside = (path for path in listing.files if path.startswith(folder))
    files = {
        p.removeprefix(folder): listing.files[p] for p in inside if not is_excluded(p, exclude)
    }
    own = replace(listing, files=files, gaps={})
    packages = detect(own, "", taken)
    if isinstance(packages, Refusal):
        return None
    manifest = manifest_of(own, outermost(packages))
    modules = {name: replace(e, path=folder + e.path) for name, e in manifest.modules.items()}
    return replace(manifest, modules=modules)


def _leading_to(
    listing: Listing, paths: list[str], packages: set[str], shipped: tuple[str, ...]
) -> list[str]:
    """Those that import the packages or lie in them, and those that may import one of these."""
    sources = {path: listing.content(path) for path in paths}
    direct = {p for p in paths if p.startswith(shipped) or mentions_any(sources[p], [*packages])}
    tops = [path.partition("/")[0].removesuffix(".py") for path in direct]
    return [
        path
        for path in paths
        if path in direct
        or (tops and (b"from ." in sources[path] or mentions_any(sources[path], tops)))
    ]


def _named(path: str, homes: dict[str, str]) -> tuple[str, bool]:
    """Its module, and whether that is in a package. A dot in a folder's name becomes `%2E`."""
    home = max((folder for folder in homes if path.startswith(folder)), key=len, default="")
    inner = path.removeprefix(home).removesuffix(".py").removesuffix("/__init__")
    parts = [homes[home]] if home else []
    return ".".join([*parts, *inner.replace(".", "%2E").split("/")]), bool(home)

"""A downstream that is a whole project: each package of a workspace, and its tests and scripts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from stages.index.parse import ParseFailure, parse
from stages.index.tokens import code_of
from stages.model.manifest import Entry, Manifest
from stages.verify.copies import copies_in
from stages.verify.imports import imports_in, mentions_any
from stages.verify.listing import Listing, Refusal
from stages.verify.manifests import is_excluded, manifest_of, verify_downstream
from stages.verify.metadata import project_in
from stages.verify.modules import is_within, module_at, outermost, roots_of
from stages.verify.packages import (
    detect,
    every_package,
    refusal_if_package,
    shipping_projects,
    subprojects,
)
from stages.verify.search_path import SearchPath


def verify_project(
    listing: Listing, exclude: tuple[str, ...], upstream: Sequence[Manifest]
) -> Manifest | Refusal:
    """The packages that it ships, and each other file that may lead to upstream."""
    theirs = tuple(name for up in upstream for name in up.packages)
    taken = tuple(name for up in upstream for name in up.packages if name in up.modules)
    main = verify_downstream(listing, (), exclude, upstream)
    if refusal_if_package(listing):
        return main
    is_copy = copies_in(listing, upstream)
    if isinstance(main, Refusal):
        found = tuple(name for name in every_package(listing) if name not in taken)
        manifest = manifest_of(listing, outermost(found), exclude)
    else:
        manifest = main
    folders = (folder for folder in shipping_projects(listing) if not is_copy(folder))
    members = [m for folder in folders if (m := _member(listing, folder, exclude, taken))]
    packages = outermost(name for each in (manifest, *members) for name in each.packages)
    shipped, namesakes = _shipped(manifest, members)
    known = {entry.path for entry in (*shipped.values(), *namesakes)}
    rest = [
        Entry(path, listing.files[path], is_shipped=False)
        for path in sorted(listing.files)
        if path.endswith(".py") and path not in known
        if not is_copy(path) and not is_excluded(path, exclude)
    ]
    modules = _with_names(_with_names(shipped, namesakes, theirs), rest, theirs)
    modules = _leading_to(listing, modules, known, packages, theirs)
    if isinstance(main, Refusal) and not any(e.kind == "source" for e in modules.values()):
        return main
    return replace(manifest, packages=packages, modules=dict(sorted(modules.items())))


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


def _shipped(main: Manifest, members: list[Manifest]) -> tuple[dict[str, Entry], list[Entry]]:
    """The modules by import name, and the files of the members' packages that clash in name."""
    paths = defaultdict(set)
    for manifest in (main, *members):
        for name, entry in manifest.modules.items():
            paths[name].add(entry.path)
    modules, namesakes = dict(main.modules), dict[str, Entry]()
    for member in members:
        for package in member.packages:
            own = {name: e for name, e in member.modules.items() if is_within(name, package)}
            if any(len(paths[name]) > 1 for name in own):
                namesakes |= {entry.path: entry for entry in own.values()}
            else:
                modules = own | modules
    named = {entry.path for entry in modules.values()}
    return modules, [entry for path, entry in namesakes.items() if path not in named]


def _with_names(
    modules: dict[str, Entry], entries: list[Entry], theirs: tuple[str, ...]
) -> dict[str, Entry]:
    """Adds files under names made of their paths. One in a package's folder is shipped."""
    homes = {e.path.rpartition("/")[0] + "/": m for m, e in modules.items() if e.is_package}
    # A member's folder is often called as its package is, and must not add modules to that.
    elsewhere = {m.partition(".")[0] for m, e in modules.items() if module_at(e.path) != m}
    elsewhere -= {m.partition(".")[0] for m, e in modules.items() if module_at(e.path) == m}
    modules = dict(modules)
    for entry in entries:
        home = max(filter(entry.path.startswith, homes), key=len, default="")
        inner = entry.path.removeprefix(home).rpartition(".")[0].removesuffix("/__init__")
        name = inner.replace(".", "%2E").replace("/", ".")
        if home:
            name, entry = f"{homes[home]}.{name}", replace(entry, is_shipped=True)
        elif name.partition(".")[0] in elsewhere:
            name = f"%{name}"  # which no import can spell
        while name in modules or name.partition(".")[0] in theirs:
            name = f"%{name}"
        modules[name] = entry
    return modules


def _leading_to(
    listing: Listing,
    modules: dict[str, Entry],
    known: set[str],
    packages: tuple[str, ...],
    theirs: tuple[str, ...],
) -> dict[str, Entry]:
    """The modules at `known` paths and those that may lead to upstream, with what they import.

    A chain of imports to upstream makes a file needed. One that merely names upstream or a
    package, or imports such a file, is read only if it parses.
    """
    installed = {package.partition(".")[0] for package in packages}
    search = SearchPath(listing, modules, _projects(listing), installed, theirs)
    importers, direct, naming, entries = defaultdict(list), set(), set(), {}
    for name, entry in modules.items():
        source = listing.read(entry.blob) if entry.blob else b""
        is_known = entry.path in known
        imports = imports_in(source if is_known else code_of(source))
        meant = search.meant(name, imports)
        entries[name] = replace(entry, meant=tuple(sorted(meant.items())))
        for loaded in search.loaded(name, imports, meant):
            importers[loaded].append(name)
        if any(each.reaches(theirs) for each in imports):
            direct.add(name)
        elif is_known or entry.is_shipped or mentions_any(source, (*theirs, *packages)):
            naming.add(name)
    needed = _with_importers(direct, importers.__getitem__)
    wanted = _with_importers(direct | naming, importers.__getitem__)
    return {
        name: entry
        for name, entry in entries.items()
        if entry.path in known or name in needed or (name in wanted and _parses(listing, entry))
    }


def _projects(listing: Listing) -> Mapping[str, tuple[str, ...]]:
    """For each project in a subfolder, the folders that may hold its packages."""
    return {
        folder: tuple(folder + root for root in roots_of(project_in(listing, folder)))
        for folder in (f"{each}/" for each in subprojects(listing))
        if f"{folder}__init__.py" not in listing.files
    }


def _with_importers(modules: set[str], importers: Callable[[str], list[str]]) -> set[str]:
    found, pending = set(modules), list(modules)
    while pending:
        more = set(importers(pending.pop())) - found
        found |= more
        pending += more
    return found


def _parses(listing: Listing, entry: Entry) -> bool:
    try:
        parse(listing.read(entry.blob))
    except ParseFailure:
        return False
    return True

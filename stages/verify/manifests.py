"""The manifests of upstream and of a downstream: their packages, modules and version."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from stages.model.library import VERSION_MODULES
from stages.model.manifest import Entry, Manifest
from stages.verify.listing import Listing, Refusal
from stages.verify.metadata import (
    Project,
    canonical,
    literal_version,
    project_of,
    tagged_version,
)
from stages.verify.modules import entry_of, is_within, locate, outermost, paths_of, roots_of
from stages.verify.packages import detect, has_other_packages, not_found
from stages.verify.requirements import requirements_of


def verify_upstream(
    listings: Sequence[Listing], named: tuple[str, ...] = ()
) -> tuple[Manifest, ...] | Refusal:
    """A manifest for each listing. All get the same packages, so a removal shows."""
    packages = named
    if not named:
        detected = [detect(listing, "--package") for listing in listings]
        packages = tuple(name for d in detected if not isinstance(d, Refusal) for name in d)
        if not packages and isinstance(detected[-1], Refusal):
            return detected[-1]
    manifests = tuple(manifest_of(listing, outermost(packages)) for listing in listings)
    for package in named:
        if not any(_has(manifest, package) for manifest in manifests):
            return not_found(listings[-1], package, "--package")
    for listing, manifest in zip(listings, manifests, strict=True):
        if manifest.modules:
            continue
        # Only new may lack them all, and only for a rename: else it is the wrong folder.
        if listing is not listings[-1] or not has_other_packages(listing, packages[0]):
            return not_found(listing, packages[0], "--package")
    return manifests


def verify_downstream(
    listing: Listing,
    named: tuple[str, ...] = (),
    exclude: tuple[str, ...] = (),
    upstream: Sequence[Manifest] = (),
) -> Manifest | Refusal:
    """A downstream's manifest. An excluded module stays in it, as one that cannot be read."""
    # A bare folder may be a namespace that both sides fill.
    taken = tuple(name for up in upstream for name in up.packages if name in up.modules)
    packages = named or detect(listing, "--downstream-package", taken)
    if isinstance(packages, Refusal):
        return packages
    manifest = manifest_of(listing, outermost(packages), exclude)
    for package in named:
        if not _has(manifest, package):
            return not_found(listing, package, "--downstream-package")
    if not any(entry.kind == "source" for entry in manifest.modules.values()):
        return Refusal(
            f"{listing.origin} has no Python source to check in {', '.join(packages)}",
            "Narrow `exclude` in the configuration." if exclude else "Give its source instead.",
        )
    return manifest


def manifest_of(
    listing: Listing, packages: tuple[str, ...], exclude: tuple[str, ...] = ()
) -> Manifest:
    project = project_of(listing)
    paths = paths_of(listing)
    modules: dict[str, Entry] = {}
    for package in packages:
        for module, claims in locate(paths, roots_of(project), package)[1].items():
            excluded = exclude and any(is_excluded(path, exclude) for path in claims)
            modules[module] = entry_of(claims, {} if excluded else listing.files)
    return Manifest(
        name=project.name or next(iter(packages), listing.label),
        label=listing.label,
        commit=listing.commit,
        version=version_of(listing, project, packages, modules),
        packages=packages,
        modules={module: modules[module] for module in sorted(modules)},
        requirements=requirements_of(listing),
    )


def version_of(
    listing: Listing, project: Project, packages: tuple[str, ...], modules: Mapping[str, Entry]
) -> str | None:
    """From metadata, else a literal `__version__`, else an exact tag."""
    if project.version:
        return project.version
    main = [name for name in packages if canonical(name) == canonical(project.name or "")]
    literals = set()
    for package in main or packages:
        entries = (modules.get(package + suffix) for suffix in VERSION_MODULES)
        found = (literal_version(listing.read(e.blob)) for e in entries if e and e.blob)
        literals.add(next(filter(None, found), None))
    literals.discard(None)
    return literals.pop() if len(literals) == 1 else tagged_version(listing.tags)


def share_namespaces(side: Sequence[Manifest], others: Sequence[Manifest]) -> list[Manifest]:
    """Narrow a bare folder to its children where the other side has code in it too."""
    modules = {module for manifest in side for module in manifest.modules}
    theirs = {name for manifest in others for name in manifest.packages}
    packages = []
    for package in side[0].packages:
        if package in modules or not any(is_within(name, package) for name in theirs):
            packages.append(package)
            continue
        depth = package.count(".") + 2
        inside = (module for module in modules if is_within(module, package))
        packages += {".".join(module.split(".")[:depth]) for module in inside}
    return [replace(manifest, packages=tuple(sorted(packages))) for manifest in side]


def holds(listing: Listing, package: str) -> bool:
    return bool(locate(paths_of(listing), roots_of(project_of(listing)), package)[1])


def is_excluded(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether a glob matches the path or a folder above it. `**/` may also match nothing."""
    for pattern in patterns:
        glob = pattern.replace("\\", "/").removeprefix("./").strip("/")
        for form in {glob, glob.replace("/**/", "/").removeprefix("**/")}:
            if fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*"):
                return True
    return False


def _has(manifest: Manifest, package: str) -> bool:
    return any(is_within(module, package) for module in manifest.modules)

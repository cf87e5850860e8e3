"""The manifests of context: all that a listing lets Python import, less what others hide."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from stages.model.manifest import Manifest
from stages.verify.listing import Listing, Refusal
from stages.verify.manifests import manifest_of
from stages.verify.metadata import project_of
from stages.verify.modules import Claims, entry_of, module_at, outermost, paths_of
from stages.verify.packages import every_package, refusal_if_package


def verify_context(listings: Sequence[Listing]) -> list[Manifest] | Refusal:
    manifests = []
    for listing in listings:
        if listing.is_wheel:
            manifest: Manifest | None = _installed(listing)
        elif refusal := refusal_if_package(listing):
            return refusal
        else:
            packages = outermost(every_package(listing))
            manifest = manifest_of(listing, packages) if packages else None
        if manifest is None or not manifest.modules:
            return Refusal(
                f"found no Python package in {listing.origin}",
                "Give --context a project's root folder, an environment, a wheel or an sdist.",
            )
        manifests.append(manifest)
    return manifests


def visible(
    context: Sequence[Manifest], others: Sequence[Manifest], standard: Collection[str]
) -> tuple[Manifest, ...]:
    """Each manifest without what `others`, the standard library or an earlier one supplies.

    A package is hidden whole, or an installed copy of upstream would bring back a module that new
    removed. A namespace has no entry of its own, so all can add to it.
    """
    if not context:
        return ()
    taken = {*standard, *(package for each in others for package in outermost(each.modules))}
    shown = []
    for manifest in context:
        modules = {name: e for name, e in manifest.modules.items() if not _is_taken(name, taken)}
        packages = outermost(modules)
        taken.update(packages)
        shown.append(replace(manifest, packages=packages, modules=modules))
    return tuple(shown)


def _installed(listing: Listing) -> Manifest:
    """The manifest of a wheel or an environment, where a path names its module. It reads none."""
    claims: Claims = {}
    for path in paths_of(listing):
        module = module_at(path)
        if module and module.partition(".")[0].isidentifier():
            claims.setdefault(module, []).append(path)
    modules = {module: entry_of(claims[module], listing.files) for module in sorted(claims)}
    project = project_of(listing)
    name = project.name or listing.label
    return Manifest(name, listing.label, None, project.version, outermost(modules), modules)


def _is_taken(module: str, taken: Collection[str]) -> bool:
    while module and module not in taken:
        module = module.rpartition(".")[0]
    return bool(module)

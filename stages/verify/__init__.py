"""The verify stage: from listings of files to pinned manifests, or a refusal."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from stages.model.manifest import Manifest
from stages.verify.context import verify_context, visible
from stages.verify.listing import Gap, Listing, Refusal
from stages.verify.manifests import (
    holds,
    is_excluded,
    share_namespaces,
    verify_downstream,
    verify_upstream,
)
from stages.verify.metadata import tagged_version
from stages.verify.project import verify_project

__all__ = ["Gap", "Listing", "Listings", "Refusal", "Verified", "VerifyOptions", "verify"]


class Listings(Struct, frozen=True):
    upstream: tuple[Listing, ...]  # old and new, or new alone
    downstreams: tuple[Listing, ...]
    context: tuple[Listing, ...] = ()


class VerifyOptions(Struct, frozen=True, kw_only=True):
    """The flags and keys that bear on a manifest, as they were given."""

    package: tuple[str, ...] = ()
    downstream_package: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    old_version: str | None = None
    new_version: str | None = None
    standard_modules: tuple[str, ...] = ()  # top-level names, which context cannot supply


class Verified(Struct, frozen=True):
    """A manifest for each listing, in the same order."""

    upstream: tuple[Manifest, ...]
    downstreams: tuple[Manifest, ...]  # with distinct names
    context: dict[str, tuple[Manifest, ...]]  # by downstream, since each hides its own packages
    flag_versions: tuple[str | None, str | None]  # the options' old and new, as releases spell them


def verify(listings: Listings, options: VerifyOptions) -> Verified | Refusal:
    flags = options.old_version, options.new_version
    old, new = (None if flag is None else tagged_version([flag.strip()]) for flag in flags)
    for flag, version in zip(flags, (old, new), strict=True):
        if flag is not None and version is None:
            return Refusal(f"{flag!r} is not a version", "Write it as a release is: 1.2.0rc1.")

    found = verify_upstream(listings.upstream, options.package)
    if isinstance(found, Refusal):
        return found
    stated = zip(found, (old, new)[-len(found) :], strict=True)
    ups = [replace(manifest, version=manifest.version or given) for manifest, given in stated]
    downs = _downstreams(listings.downstreams, options, ups)
    if isinstance(downs, Refusal):
        return downs
    ups, downs = share_namespaces(ups, downs), [share_namespaces([each], ups)[0] for each in downs]

    gaps = [_gap(*pair, None) for pair in zip(listings.upstream, ups, strict=True)]
    gaps += [_gap(*pair, options.exclude) for pair in zip(listings.downstreams, downs, strict=True)]
    if refusal := next(filter(None, gaps), None):
        return refusal

    context = verify_context(listings.context)
    if isinstance(context, Refusal):
        return context
    downs = _named_apart(downs)
    seen = {each.name: visible(context, [*ups, each], options.standard_modules) for each in downs}
    return Verified(tuple(ups), tuple(downs), seen, (old, new))


def _downstreams(
    listings: Sequence[Listing], options: VerifyOptions, upstream: Sequence[Manifest]
) -> list[Manifest] | Refusal:
    """Among several downstreams, each takes those of the named packages that it holds."""
    names = options.downstream_package
    shares = [names] * len(listings)
    if len(listings) > 1:
        shares = [tuple(name for name in names if holds(listing, name)) for listing in listings]
        if lost := [name for name in names if not any(name in share for share in shares)]:
            return Refusal(
                f"there is no package {lost[0]!r} in any downstream",
                "Give --downstream-package an import name, or leave it out.",
            )
    manifests = []
    for listing, share in zip(listings, shares, strict=True):
        if listing.is_project and not share:
            manifest = verify_project(listing, options.exclude, upstream)
        else:
            manifest = verify_downstream(listing, share, options.exclude, upstream)
        if isinstance(manifest, Refusal):
            return manifest
        manifests.append(manifest)
    return manifests


def _named_apart(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Two that are called `plugin` become `plugin@label`, and the second of those `…#2`."""
    uses = Counter(manifest.name for manifest in manifests)
    seen: Counter[str] = Counter()
    named = []
    for manifest in manifests:
        name = f"{manifest.name}@{manifest.label}" if uses[manifest.name] > 1 else manifest.name
        seen[name] += 1
        named.append(replace(manifest, name=name if seen[name] == 1 else f"{name}#{seen[name]}"))
    return named


def _gap(listing: Listing, manifest: Manifest, exclude: tuple[str, ...] | None) -> Refusal | None:
    """The refusal for a module that is there but cannot be read, if it must be.

    `exclude` is given for a downstream, where code that is not read would pass unchecked.
    """
    for entry in manifest.modules.values() if listing.gaps else ():
        gap = listing.gaps.get(entry.path)
        if gap is None or is_excluded(entry.path, exclude or ()):
            continue
        place = f"{entry.path.removesuffix('/__init__.py')} in {listing.origin}"
        if gap == "unreadable":
            return Refusal(f"cannot read the folder {place}", "Check its permissions.")
        if gap == "sparse":
            return Refusal(
                f"{entry.path} is missing from {listing.origin}, which is a sparse checkout",
                "Name a commit, with --new or --downstream-rev, or widen the checkout.",
            )
        if gap == "link" and exclude is not None:
            return Refusal(
                f"{place} is a symbolic link that leads out of the tree, or nowhere",
                "Add it to `exclude` in the configuration, or give a root that holds its target.",
            )
    return None

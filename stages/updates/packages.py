"""The manifests of locked packages, as one `sys.path` would show them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from stages.model.manifest import Manifest, Requirements
from stages.verify.context import verify_context
from stages.verify.listing import Listing, Refusal
from stages.verify.modules import outermost
from stages.verify.requirements import requirements_of


@dataclass(frozen=True)
class Packages:
    """By name. A package that moved has the same import packages on both sides."""

    moved: dict[str, tuple[Manifest, Manifest]]  # one that left has no modules at new
    unmoved: dict[str, Manifest]  # and those that were added, unless they replace another

    @cached_property
    def at_new(self) -> dict[str, Manifest]:
        return {name: new for name, (_, new) in self.moved.items()} | self.unmoved


def manifest_of(name: str, version: str, listing: Listing) -> Manifest:
    """One that has no Python, as a tool written in another language has none, has no modules."""
    found = verify_context([listing])
    if isinstance(found, Refusal):
        return Manifest(name, version, None, version, (), {})
    stated = requirements_of(listing)
    return replace(found[0], name=name, label=version, version=version, requirements=stated)


def packages_of(
    old: Mapping[str, Manifest],
    new: Mapping[str, Manifest],
    project: Manifest,
    standard: Collection[str],
) -> Packages:
    """`old` has the packages that moved or left, and `new` all that are at hand."""
    # Those that moved come first, so a file that two packages ship has one owner on both sides.
    before, after = (
        _installed(
            [side[n] for n in sorted(side, key=lambda n: (n not in old, n))], project, standard
        )
        for side in (old, new)
    )
    # What another package still supplies, as when `psycopg2-binary` replaces `psycopg2`, is that
    # package's own past.
    for name, manifest in [*before.items()]:
        for heir in (each for each in after.values() if each.name != name):
            tops = (*manifest.packages, *heir.packages)
            if taken := [p for p in tops if p in manifest.modules and p in heir.modules]:
                kept = after[name].packages if name in after else ()
                inner = [p for p in kept if _is_in(p, taken)]
                modules = {
                    m: e
                    for m, e in manifest.modules.items()
                    if _is_in(m, taken) and not _is_in(m, inner)
                }
                own = before.get(heir.name) or replace(manifest, name=heir.name, modules={})
                before[heir.name] = replace(own, modules=own.modules | modules)
                rest = {m: e for m, e in before[name].modules.items() if m not in modules}
                before[name] = replace(manifest, modules=rest)
    moved = {}
    for name, was in sorted(before.items()):
        now = after.get(name) or Manifest(name, "gone", None, None, (), {})
        packages = outermost([*was.modules, *now.modules])
        moved[name] = replace(was, packages=packages), replace(now, packages=packages)
    return Packages(moved, {name: each for name, each in after.items() if name not in moved})


def among(manifest: Manifest, installed: Collection[str]) -> Manifest:
    """A downstream that may count on these packages, by canonical name, as if it declared them."""
    names, own = tuple(sorted(installed)), manifest.requirements
    stated = replace(own, marked=(*own.marked, *names)) if own else Requirements(names)
    return replace(manifest, requirements=stated)


def _installed(
    manifests: Sequence[Manifest], project: Manifest, standard: Collection[str]
) -> dict[str, Manifest]:
    """Wheels unpack into one folder, so one may add modules to another's package."""
    found, hidden, taken = {}, {*standard, *outermost(project.modules)}, set[str]()
    for each in manifests:
        modules = {m: e for m, e in each.modules.items() if not (m in taken or _is_in(m, hidden))}
        taken.update(modules)
        found[each.name] = replace(each, packages=outermost(modules), modules=modules)
    return found


def _is_in(module: str, packages: Collection[str]) -> bool:
    while module and module not in packages:
        module = module.rpartition(".")[0]
    return bool(module)

"""The project whose lock changes. Unlike a plug-in, it may be no more than a script."""

import re
from collections.abc import Sequence

from stages.model.manifest import Manifest
from stages.verify import metadata
from stages.verify.copies import copies_in
from stages.verify.listing import Listing, Refusal
from stages.verify.manifests import is_excluded, verify_downstream
from stages.verify.project import verify_project

_SETTINGS = ("pyproject.toml", "setup.cfg")
_ENTRY_POINT = re.compile(rb"(?m)^(?:.*?=\s*[\"']?(\w[\w.]*:[\w.]+)[\"']?,?\s*?$)?.*")
# In a table of plug-ins, a module alone is an entry point too.
_PLUG_INS = re.compile(rb"\[(?:project\.entry-points|options\.entry_points|tool\.poetry\.plugins)")
_PLUG_IN = re.compile(rb"(?m)^(?:.*?=[ \t]*[\"']?(\w[\w.:]*)[\"']?,?\s*?$)?.*")


def project_of(
    listing: Listing, named: tuple[str, ...], exclude: tuple[str, ...], upstream: Sequence[Manifest]
) -> Manifest | Refusal:
    """Its packages, and each other file that may lead to `upstream`."""
    if named or not listing.is_project:
        return verify_downstream(listing, named, exclude, upstream)
    found = verify_project(listing, exclude, upstream)
    if isinstance(found, Refusal) and any(path.endswith(".py") for path in listing.files):
        name = metadata.project_of(listing).name or listing.label
        return Manifest(name, listing.label, listing.commit, None, (), {})
    return found


def files_of(listing: Listing, project: Manifest, exclude: tuple[str, ...]) -> dict[str, bytes]:
    """The code of all its files, the shipped ones first. Its entry points stand as strings."""
    is_copy = copies_in(listing, ())
    shipped = {entry.path for entry in project.modules.values() if entry.is_shipped}
    paths = (path for path in listing.files if not (is_copy(path) or is_excluded(path, exclude)))
    found = {}
    for path in sorted(paths, key=lambda each: (each not in shipped, each)):
        if path.endswith(".py"):
            found[path] = listing.content(path)
        elif path.endswith(_SETTINGS):
            tables = re.split(rb"(?m)^(?=\[)", listing.content(path))
            found[path] = b"".join(map(_entry_points, tables))
    return found


def _entry_points(table: bytes) -> bytes:
    pattern = _PLUG_IN if _PLUG_INS.match(table) else _ENTRY_POINT
    return pattern.sub(lambda line: b'"%s"' % line[1] if line[1] else b"", table)

"""The packages of an installed environment, by their own metadata."""

import csv
import json
import os
import re
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from pipeline.errors import KnockonError
from pipeline.locks.document import dig
from pipeline.locks.model import Lock, Pin
from pipeline.sources.blobs import MAX_FILE_BYTES, MemoryBlobs, blob_id, too_large
from pipeline.sources.environment import site_folders
from pipeline.sources.tree import Tree, matters
from stages.verify import Listing


class Installed(NamedTuple):
    pin: Pin
    info: Path  # its `.dist-info` or `.egg-info`
    is_editable: bool


def lock_of(path: str) -> Lock:
    sites = site_folders(path)
    if not sites:
        raise KnockonError(
            f"{path} is not an installed environment",
            "Give a virtual environment, or a folder that packages are installed in.",
        )
    found: dict[str, Installed] = {}
    warnings = []
    for site in sites:
        for name, infos in infos_in(site).items():
            for info in infos:
                if (each := describe(info)) is None:
                    warnings.append(f"{info} has no name or version, so {name} is left out")
                elif (
                    first := found.setdefault(each.pin.name, each).pin
                ).version != each.pin.version:
                    warnings.append(
                        f"{path} has several versions of {name}: "
                        f"{first.version} is taken, and not {each.pin.version}"
                    )
    members = {name for name, each in found.items() if each.is_editable}
    members |= {canonicalize_name(p.stem) for site in sites for p in Path(site).glob("*.egg-link")}
    pins = {name: found[name].pin for name in sorted(found.keys() - members)}
    label = os.path.basename(os.path.abspath(path))
    return Lock(label, pins, tuple(sorted(members)), warnings=tuple(warnings))


def infos_in(site: str) -> dict[str, list[Path]]:
    """The folders of metadata in a folder of installed packages, by package."""
    found: dict[str, list[Path]] = {}
    for pattern in ("[!~]*.dist-info", "*.egg-info"):  # pip leaves `~ame` if it is interrupted
        for info in sorted(Path(os.path.abspath(site)).glob(pattern)):
            found.setdefault(canonicalize_name(re.split(r"-\d", info.stem)[0]), []).append(info)
    return found


def describe(info: Path) -> Installed | None:
    headers = HeaderParser().parsestr(_metadata(info).decode(errors="replace"))
    if not (headers["Name"] and headers["Version"]):
        return None
    try:
        direct = json.loads(content(info / "direct_url.json") or "{}")
    except ValueError:
        direct = {}
    lines = headers.get_all("Requires-Dist", [])
    names = {canonicalize_name(re.split(r"[^\w.-]", line.strip())[0]) for line in lines}
    pin = Pin(
        canonicalize_name(headers["Name"].strip()),
        headers["Version"].strip(),
        origin=str(dig(direct, "vcs_info", "commit_id") or ""),
        requires=tuple(sorted(names)) if info.suffix == ".dist-info" else None,
        site=str(info.parent),
    )
    return Installed(pin, info, dig(direct, "dir_info", "editable") is True)


def tree_of(installed: Installed, whole: bool) -> Tree | None:
    """The files that `RECORD` lists. None without it, or if one is gone and `whole` is asked."""
    pin, info, _ = installed
    rows = csv.reader(content(info / "RECORD").decode(errors="replace").splitlines())
    paths = [row[0].replace("\\", "/") for row in rows if row]
    if not paths:
        return None
    contents = {"METADATA": _metadata(info)}
    for path in paths:
        if matters(path) and not re.match(r"\.\./|/|[A-Za-z]:", path):
            if (file := info.parent / path).is_file():
                contents[path] = b"" if path.endswith((".so", ".pyd", ".pyx")) else content(file)
            elif whole:
                return None
    files = {path: blob_id(data) for path, data in contents.items()}
    blobs = MemoryBlobs({blob: contents[path] for path, blob in files.items()})
    label = pin.version or ""
    listing = Listing(label=label, origin=str(info), files=files, read=blobs.read, is_wheel=True)
    return Tree(listing, blobs)


def content(path: Path) -> bytes:
    """A file's bytes; none if there is no such file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(str(path))
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise KnockonError(
            f"cannot read {path}: {error.strerror}", "Check the path and its permissions."
        ) from error


def _metadata(info: Path) -> bytes:
    if info.is_file():
        return content(info)
    return content(info / "METADATA") or content(info / "PKG-INFO")

"""What a project says about itself: name, version and layout. Nothing here runs its code."""

import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stages.index.tokens import code_of
from stages.verify.listing import Listing

METADATA_FILES = ("METADATA", "PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py")


class Project(Struct, frozen=True):
    name: str | None = None
    version: str | None = None
    roots: tuple[str, ...] = ()  # folders that hold packages, each ending in "/"
    packages: tuple[str, ...] = ()  # top-level names, or globs, that the build is told to ship


def project_of(listing: Listing) -> Project:
    """Merge the metadata files; an earlier one wins. One that is malformed says nothing."""
    parts = [
        _parse(name, listing.content(name)) for name in METADATA_FILES if name in listing.files
    ]
    return Project(
        next((part.name for part in parts if part.name), None),
        next((part.version for part in parts if part.version), None),
        tuple(root for part in parts for root in part.roots),
        tuple(package for part in parts for package in part.packages),
    )


def project_in(listing: Listing, folder: str) -> Project:
    """The project in a subfolder, whose name ends in `/`."""
    names = (name for name in METADATA_FILES if folder + name in listing.files)
    return project_of(replace(listing, files={n: listing.files[folder + n] for n in names}))


@lru_cache(maxsize=32)  # a history asks at every commit
def literal_version(source: bytes) -> str | None:
    """The value of a module's one unconditional `__version__ = "…"`."""
    if b"__version__" not in source:
        return None
    text = _text(code_of(source))
    assignments = _ASSIGNS_VERSION.findall(text)
    match = _LITERAL_VERSION.search(text)
    return _version(match[2]) if match and len(assignments) == 1 else None


def tagged_version(tags: Iterable[str]) -> str | None:
    versions = sorted({found for tag in tags if (found := _version(tag.lstrip("vV")))})
    if len(versions) < 2:
        return next(iter(versions), None)
    # A candidate that became the release carries both tags.
    from packaging.version import Version

    return max(versions, key=Version)


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


_VERSION = re.compile(
    r"(\d+!)?\d+(\.\d+)*([-_.]?(a|b|c|rc|alpha|beta|pre|preview)[-_.]?\d*)?"
    r"(-\d+|[-_.]?(post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(\+[a-z0-9]+([-_.][a-z0-9]+)*)?",
    re.IGNORECASE | re.ASCII,
)
_ASSIGNS_VERSION = re.compile(r"\b__version__[ \t]*(?::[\w .\[\]]{1,80})?\+?=(?!=)")
_LITERAL_VERSION = re.compile(
    r"""^(?:\w+ *= *)?__version__ *(?::[\w .\[\]]{1,80})?= *(?:\w+ *= *)?u?(["'])([^"'\n]+)\1"""
    r"[ \t]*(?:#.*)?$",
    re.MULTILINE,
)


def _version(value: object) -> str | None:
    # 0.0.0 is the placeholder of tools that fill the version in at build time.
    if not isinstance(value, str) or len(value) > 100 or value == "0.0.0":
        return None
    return value if _VERSION.fullmatch(value) else None


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


@lru_cache(maxsize=32)
def _parse(name: str, data: bytes) -> Project:
    parsers = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py}
    return parsers.get(name, _core_metadata)(_text(data))


def _core_metadata(text: str) -> Project:
    lines = (line.partition(":") for line in text.partition("\n\n")[0].split("\n"))
    fields = {key.lower(): value.strip() for key, _, value in lines}
    return Project(fields.get("name"), _version(fields.get("version")))


def _pyproject(text: str) -> Project:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError):
        return Project()

    def at(*keys: str) -> list[str]:
        return [text for key in keys for text in _strings(document, key.split("."))]

    folders = at("tool.hatch.build.targets.wheel.packages", "tool.hatch.build.packages")
    folders += at("tool.scikit-build.wheel.packages")
    folders = [folder.removeprefix("./").rstrip("/") for folder in folders]
    roots = at(
        "tool.setuptools.package-dir.",
        "tool.setuptools.packages.find.where",
        "tool.poetry.packages.from",
        "tool.maturin.python-source",
        "tool.pdm.build.package-dir",
        "tool.uv.build-backend.module-root",
    )
    packages = at(
        "project.import-names",
        "tool.setuptools.packages",
        "tool.setuptools.py-modules",
        "tool.setuptools.packages.find.include",
        "tool.poetry.packages.include",
        "tool.flit.module.name",
        "tool.uv.build-backend.module-name",
    )
    packages += [folder.rpartition("/")[2] for folder in folders]
    return Project(
        next(iter(at("project.name", "tool.poetry.name")), None),
        _version(next(iter(at("project.version", "tool.poetry.version")), None)),
        _roots(roots + [folder.rpartition("/")[0] for folder in folders]),
        _tops(packages) or ("*",) * _finds_all(document),
    )


def _finds_all(document: Any) -> bool:
    for key in ("tool", "setuptools", "packages", "find"):
        document = document.get(key) if isinstance(document, dict) else None
    return document is not None


def _strings(value: Any, keys: list[str]) -> list[str]:
    """The strings under `keys`, through any arrays on the way."""
    if isinstance(value, list):
        return [text for item in value for text in _strings(item, keys)]
    if not keys:
        return [value] if isinstance(value, str) else []
    return _strings(value.get(keys[0]), keys[1:]) if isinstance(value, dict) else []


def _setup_cfg(text: str) -> Project:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return Project()
    folders = parser.get("options", "package_dir", fallback="")
    listed = [parser.get("options", key, fallback="") for key in ("packages", "py_modules")]
    if listed[0].strip().endswith(":"):  # `find:` or `find_namespace:`
        listed[0] = parser.get("options.packages.find", "include", fallback="*")
    return Project(
        parser.get("metadata", "name", fallback=None),
        _version(parser.get("metadata", "version", fallback=None)),
        _roots(re.findall(r"^= *(\S+)", folders, re.MULTILINE)),
        _tops(" ".join(listed).replace(",", " ").split()),
    )


def _setup_py(text: str) -> Project:
    """Literal keywords that follow the last `setup(`, without those of nested calls."""
    calls = list(re.finditer(r"\bsetup\(", text))
    call = text[calls[-1].end() :] if calls else ""
    for _ in range(8):
        call = re.sub(r"\([^()]*\)", "…", call)

    def keyword(name: str) -> str | None:
        match = re.search(rf"""\b{name} *= *(["'])([^"'\n]+)\1\s*[,)]""", call)
        return match[2] if match else None

    roots = re.findall(r"""\bpackage_dir *= *\{\s*(?:""|'') *: *["']([^"'\n]+)""", call)
    lists = " ".join(re.findall(r"\b(?:packages|py_modules) *= *\[([^\]]*)", call))
    packages = _tops(re.findall(r"""["']([\w.]+)["']""", lists))
    packages += ("*",) * bool(re.search(r"\bpackages *= *[\w.]*find_\w*packages", call))
    return Project(keyword("name"), _version(keyword("version")), _roots(roots), packages)


def _tops(packages: Iterable[str]) -> tuple[str, ...]:
    return tuple(match[0] for package in packages if (match := re.match(r"[\w*]+", package)))


def _roots(folders: Iterable[str]) -> tuple[str, ...]:
    cleaned = (folder.removeprefix("./").rstrip("/") for folder in folders)
    return tuple(f"{folder}/" for folder in cleaned if folder not in ("", "."))

"""Which of a project's files to read. The choice is the same on every machine."""

import re

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version
from unearth import Link, Package

from pipeline.errors import KnockonError

_MINOR = 11  # wheels are ranked as for the oldest Python that knockon runs on


def choose(packages: list[Package], name: str, wanted: SpecifierSet) -> Package:
    """The file of the newest wanted release: a pure wheel, else any wheel, else the sdist."""
    usable = packages if is_pinned(wanted) else list(filter(_is_usable, packages))
    versions = sorted({Version(package.version or "0") for package in usable})
    matching = list(wanted.filter(versions))
    if not matching:
        newest = ", ".join(map(str, versions[-5:])) or "all yanked, or not for Python 3"
        raise KnockonError(f"found no release {name}{wanted}", f"The newest are: {newest}.")
    # `==1.0` also matches `1.0+cpu`.
    best = max(matching, key=lambda version: (Version(version.public), not version.local, version))
    return max((p for p in usable if Version(p.version or "0") == best), key=_preference)


def ranked(packages: list[Package]) -> list[Package]:
    """The files of one release, the best to read first."""
    return sorted(
        packages, key=lambda p: (not Version(p.version or "0").local, _preference(p)), reverse=True
    )


def usable_versions(packages: list[Package]) -> list[Version]:
    return sorted({Version(each.version or "0") for each in packages if _is_usable(each)})


def is_pinned(wanted: SpecifierSet) -> bool:
    return any(part.operator in ("==", "===") and "*" not in part.version for part in wanted)


def _is_usable(package: Package) -> bool:
    return not package.link.is_yanked and _is_for_python_3(package.link)


def _preference(package: Package) -> tuple[object, ...]:
    link = package.link
    build, tags = parse_wheel_filename(link.filename)[2:] if link.is_wheel else ((), frozenset())
    # As in pip, the build tag decides only between wheels that fit equally well.
    fit = max(map(_fit, tags), default=())
    return _is_for_python_3(link), not link.is_yanked, fit, build, link.filename


def _is_for_python_3(link: Link) -> bool:
    return not link.is_wheel or any(map(_fit, parse_wheel_filename(link.filename)[3]))


def _fit(tag: Tag) -> tuple[float, ...]:
    """Higher is better. Empty if the tag is not for Python 3."""
    match = re.fullmatch(r"([a-z]+)_?3_?(\d{0,3})", tag.interpreter)
    if not match:
        return ()
    minor = int(match[2]) if match[2] else _MINOR - 0.5  # pip's order is py311, py3, py310
    is_usual = match[1] in ("py", "cp")
    runs = minor == _MINOR or (minor < _MINOR and tag.abi in ("none", "abi3"))
    return (
        is_usual and tag.platform == "any",
        "linux" in tag.platform and "x86_64" in tag.platform,
        is_usual,
        runs,
        minor >= _MINOR,
        -abs(minor - _MINOR),
        match[1] == "cp",
    )

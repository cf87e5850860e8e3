"""The one platform that a lock is read for: CPython on Linux x86-64, at one version."""

import re
from functools import lru_cache

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

PYTHONS = tuple(f"3.{minor}" for minor in (*range(11, 25), *range(10, 4, -1)))  # best first
# Which extras and groups are installed is not known, so each may be, or not.
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CHOICE = re.compile(
    rf"\bextra\s*[=!]=\s*{_QUOTED}"
    rf"|{_QUOTED}\s*(?:[=!]=|in|not\s+in)\s*(?:extras?|dependency_groups)\b"
)


def python_for(*ranges: str) -> str:
    """The version within all `ranges` that is nearest to 3.11, later ones first."""
    named = re.findall(r"\b3\.\d+\.\d+", " ".join(ranges))
    for minor in PYTHONS:
        exact = [each for each in named if each.startswith(f"{minor}.")]
        for version in (f"{minor}.99", *exact, f"{minor}.0"):
            if all(allows(each, version) for each in ranges):
                return version.removesuffix(".99")
    return PYTHONS[0]


def allows_python(constraint: str, python: str) -> bool:
    return allows(constraint, _full(python))


def allows(constraint: str, version: str) -> bool:
    """Whether a range, as pip or Poetry writes it, has `version`. One that is unreadable has."""
    try:
        return any(
            SpecifierSet(_standard(part)).contains(version, prereleases=True)
            for part in re.split(r"\|+", constraint)
        )
    except (InvalidSpecifier, ValueError):
        return True


@lru_cache(4096)
def holds(marker: str, python: str) -> bool:
    """Whether a marker may hold. One that cannot be decided may."""
    environment = {
        "implementation_name": "cpython",
        "implementation_version": _full(python),
        "os_name": "posix",
        "platform_machine": "x86_64",
        "platform_python_implementation": "CPython",
        "platform_release": "6.0",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": _full(python),
        "python_version": ".".join(python.split(".")[:2]),
        "sys_platform": "linux",
    }
    try:
        return not marker or Marker(_CHOICE.sub("os_name == 'posix'", marker)).evaluate(environment)
    except (ValueError, KeyError):
        return True


def _full(python: str) -> str:
    """A minor version stands for its last release."""
    return python if python.count(".") > 1 else f"{python}.99"


def _standard(constraint: str) -> str:
    parts = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[^\s,]*)", constraint):
        if operator in ("^", "~"):
            numbers = [int(each) for each in re.findall(r"\d+", version)[:3]]
            leading = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            fixed = numbers[: leading + 1 if operator == "^" else 2]
            parts += [f">={version}", f"=={'.'.join(map(str, fixed))}.*"]
        elif operator in ("", "=", "==", "!="):
            parts.append(f"{'!=' if operator == '!=' else '=='}{version}")
        else:
            parts.append(operator + version.removesuffix(".*"))
    return ",".join(parts)

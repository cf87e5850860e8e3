"""Poetry's dependency table, as standard requirement lines."""

import re
from collections.abc import Iterator
from typing import Any

_PART = re.compile(r"(\^|~=|~|[<>]=?|[=!]?=)?\s*v?(\d[\w.*+!-]*)")


def requirement_lines(table: dict[str, Any]) -> Iterator[str]:
    """A line for each alternative of each dependency."""
    for name, value in table.items():
        for details in () if name == "python" else value if isinstance(value, list) else [value]:
            yield from _lines(name, details if isinstance(details, dict) else {"version": details})


def _lines(name: str, details: dict[str, Any]) -> Iterator[str]:
    if place := details.get("git") or details.get("url") or details.get("path"):
        yield f"{name} @ file:{re.sub(r'[^!-~]', '_', str(place))}"
        return
    extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    pythons = [
        " and ".join(f"python_version {sign} '{version}'" for sign, version in clauses)
        for clauses in _alternatives(details.get("python", ""))
    ]
    conditions = [each for each in (" or ".join(pythons), details.get("markers")) if each]
    marker = "; " + " and ".join(f"({each})" for each in conditions) if conditions else ""
    for clauses in _alternatives(details.get("version", "*")):
        yield name + extras + ",".join(map("".join, clauses)) + marker


def _alternatives(constraint: object) -> list[list[tuple[str, str]]]:
    return [
        [clause for sign, version in _PART.findall(text) for clause in _clauses(sign, version)]
        for text in re.split(r"\|\|?", str(constraint))
    ]


def _clauses(sign: str, version: str) -> list[tuple[str, str]]:
    if sign not in ("^", "~"):
        return [("==" if sign in ("", "=") else sign, version)]
    version = version.removesuffix(".*")
    numbers = [int(each) for each in re.split(r"[^\d.]", version)[0].split(".") if each]
    last = len(numbers) - 1
    at = min(1, last) if sign == "~" else next((i for i, n in enumerate(numbers) if n), last)
    return [(">=", version), ("<", ".".join(map(str, [*numbers[:at], numbers[at] + 1])))]

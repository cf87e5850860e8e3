"""The baseline file: findings that are known and accepted."""

import json
import os
import stat
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, Literal

import msgspec
from msgspec import Struct

from pipeline.errors import KnockonError
from pipeline.files import write_atomically
from pipeline.suppressions.results import Key
from stages.model.report import Finding

FORMAT = 1

# What a run must be given, besides new and downstream, to find an entry. An audit has neither.
Needs = Literal["", "old", "old-downstream-rev"]


class Accepted(Struct, frozen=True, kw_only=True, order=True, omit_defaults=True):
    """One entry. Only `downstream` and `fingerprint` match; the rest says what it is about."""

    downstream: str
    file: str = ""
    rule: str = ""
    symbol: str = ""
    fingerprint: str
    needs: Needs = ""
    reason: str = ""  # written by a person, and kept by an update

    @property
    def key(self) -> Key:
        return self.downstream, self.fingerprint


def accept(finding: Finding, reason: str = "", needs: Needs = "") -> Accepted:
    return Accepted(
        downstream=_valid(finding.downstream),
        file=_valid(finding.file),
        rule=finding.rule,
        symbol=_valid(finding.symbol),
        fingerprint=finding.fingerprint,
        needs=needs,
        reason=reason,
    )


def read_baseline(path: str, *, updating: bool) -> tuple[Accepted, ...]:
    try:
        if updating and stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFCHR, stat.S_IFIFO):
            return ()  # such as /dev/stdout, where a read would wait for ever
        with open(path, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        if updating:
            return ()
        raise KnockonError(
            f"the baseline {path} does not exist", "Create it with check --update-baseline."
        ) from None
    except OSError as error:
        raise KnockonError(
            f"cannot read the baseline {path}: {error.strerror}", "Name a readable file."
        ) from error
    if updating and not data.strip():
        return ()
    try:
        return _parse(data)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise KnockonError(
            f"{path} is not a valid baseline: {error}",
            "Correct it, or delete it and write it again with --update-baseline.",
        ) from error


def write_baseline(path: str, entries: Iterable[Accepted]) -> None:
    document = {"format": FORMAT, "findings": msgspec.to_builtins(sorted(set(entries)))}
    write_atomically(path, json.dumps(document, indent=2).encode("ascii") + b"\n")


class _Document(Struct):
    format: int
    findings: tuple[Accepted, ...]


def _parse(data: bytes) -> tuple[Accepted, ...]:
    if not data.strip():
        raise ValueError("it is empty")
    # Given bytes, `json` takes a BOM and UTF-16, as PowerShell writes them.
    document = json.loads(data, object_pairs_hook=_unique)
    if isinstance(document, dict):
        version = document.get("format", FORMAT)
        if version not in (FORMAT, str(FORMAT)):
            raise ValueError(f"its format is {version!r}, and this knockon reads format {FORMAT}")
        _check_keys(document, _Document.__struct_fields__, "$")
        entries = document.get("findings")
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(entry, dict):
                _check_keys(entry, Accepted.__struct_fields__, f"$.findings[{index}]")
    return msgspec.convert(document, _Document, strict=False).findings


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object's pairs as a dict, without nulls. A key that a bad merge repeated raises."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice in one object")
        table[key] = value
    return {key: value for key, value in table.items() if value is not None}


def _check_keys(table: dict[str, Any], valid: tuple[str, ...], where: str) -> None:
    for key in table:
        if key not in valid:
            (nearest,) = get_close_matches(key.lower(), valid, n=1, cutoff=0)
            raise ValueError(f"unknown key {key!r} at `{where}`; the nearest is {nearest!r}")


def _valid(text: str) -> str:
    """`text` with lone surrogates, from a path that is not UTF-8, spelt as escapes."""
    return text.encode("utf-8", "backslashreplace").decode()

"""The answer of `bounds`. These records are public: they are its JSON output, field for field."""

from typing import Literal

from msgspec import Struct

from stages.model.report import Finding, Result, Revision

Basis = Literal["given", "locked", "installed", "contemporary", "fewest-failures"]


class Release(Struct, frozen=True):
    version: str
    result: Result | Literal["unchecked"]
    yanked: bool = False  # no range installs it, so it counts only if it works

    @property
    def counts(self) -> bool:
        return self.result == "pass" or not self.yanked


class Dependency(Struct, frozen=True, kw_only=True):
    """One dependency's final releases, inside the range that downstream declares."""

    name: str
    declared: str  # the specifiers; empty if any release will do
    result: Result | Literal["unused", "unchecked"]
    oldest: str | None = None  # the ends of the run of releases that work, around the reference
    newest: str | None = None
    reference: str | None = None  # the release that is taken to work
    basis: Basis | None = None  # why that one
    requirements: tuple[str, ...] = ()  # the lines to declare, if a release breaks
    releases: tuple[Release, ...] = ()  # oldest first
    findings: tuple[Finding, ...] = ()  # each names its release in `commit`


class Bounds(Struct, frozen=True, kw_only=True):
    """The answer of `bounds`. It is `breaks` if a declared range holds a release that breaks."""

    schema: int = 1
    result: Result
    downstream: Revision
    dependencies: tuple[Dependency, ...]  # by name
    warnings: tuple[str, ...] = ()

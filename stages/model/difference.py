"""What compare gives: findings that do not yet have their text and upstream lines."""

from typing import Literal

from msgspec import Struct

from stages.model.report import Repair, Severity, SiteKind, Status
from stages.model.verdict import Failure, Ref


class Proof(Struct, frozen=True, array_like=True):
    """A line that shows a failure will happen."""

    side: Literal["old", "new", "downstream"]
    module: str
    line: int
    label: str


class Difference(Struct, frozen=True, kw_only=True):
    module: str
    site: int
    kind: SiteKind
    failure: Failure
    severity: Severity
    status: Status = "introduced"
    reason: str = ""
    at: Ref | None = None
    was: Ref | None = None  # the symbol at old, if it was there
    now: Ref | None = None
    path: tuple[str, ...] = ()
    proofs: tuple[Proof, ...] = ()
    repair: Repair | None = None


class Compared(Struct, frozen=True):
    """One module's differences, and the count of its sites in the newer world."""

    differences: tuple[Difference, ...] = ()
    sites: int = 0
    unknown: dict[str, int] = {}


class Wanted(Struct, frozen=True):
    """The findings that cost extra work, and whether to do it."""

    preexisting: bool = False
    notes: bool = False

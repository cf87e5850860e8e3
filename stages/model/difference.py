"""What compare gives: a ruling on each pair of verdicts, with its reason."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stages.model.reasons import Because
from stages.model.repairs import Repair, UnsafeRepair
from stages.model.report import Severity, SiteKind, Status
from stages.model.verdict import Failure, Ref


class Proof(Struct, frozen=True, array_like=True):
    """A line that shows a failure will happen."""

    side: Literal["old", "new", "downstream"]
    module: str
    line: int
    label: str


class Dropped(Struct, frozen=True, array_like=True):
    """The ruling that one question of a site gives no finding."""

    site: int
    part: str
    because: Because


class Difference(Struct, frozen=True, kw_only=True):
    """The ruling that a site has a finding. Merge adds its text and upstream's lines."""

    module: str
    site: int
    part: str = ""
    kind: SiteKind
    failure: Failure
    because: Because  # why the two verdicts make a finding
    severity: Severity
    status: Status = "introduced"
    doubt: Because | None = None  # why it is only a review
    at: Ref | None = None
    was: Ref | None = None  # the symbol at old, if it was there
    now: Ref | None = None
    path: tuple[str, ...] = ()
    proofs: tuple[Proof, ...] = ()
    repair: Repair | None = None
    unsafe_repair: UnsafeRepair | None = None
    change: tuple[str, ...] = ()
    priority: int = 0

    def doubted(self, doubt: Because | None) -> "Difference":
        """As a review, if there is a doubt."""
        return replace(self, severity="review", doubt=doubt) if doubt else self

    def dropped(self, because: Because) -> Dropped:
        return Dropped(self.site, self.part, because)

    def proved(self, *proofs: Proof) -> "Difference":
        return replace(self, proofs=proofs)


Ruling = Difference | Dropped


class Compared(Struct, frozen=True):
    """One module's rulings, and the count of its sites in the newer world."""

    differences: tuple[Difference, ...] = ()
    sites: int = 0
    unknown: dict[str, int] = {}
    dropped: tuple[Dropped, ...] = ()  # only if `Wanted.reasons`


class Wanted(Struct, frozen=True):
    """The rulings that cost extra work, and whether to do it."""

    preexisting: bool = False
    notes: bool = False
    reasons: bool = False  # why each of the other sites has no finding
    fixed: bool = False  # else a check may pass over the modules that the change can only mend
    ranked: bool = False  # of the notes, those that have a priority
    counts: bool = True  # of the sites, which a history does not give for each commit

    @property
    def is_thorough(self) -> bool:
        """Whether a site that the change cannot concern may have a ruling."""
        return self.preexisting or self.notes or self.reasons

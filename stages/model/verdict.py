"""What a site comes to in one world. Nothing here holds an upstream line number."""

import re
from typing import Literal

from msgspec import Struct

from stages.model.expr import Parameter
from stages.model.report import SiteKind

_BOOKKEEPING = re.compile(r"#\d+|<locals>\.")


class _Record(Struct, frozen=True, array_like=True, gc=False):
    pass


class Ref(_Record, frozen=True, order=True, cache_hash=True):
    """A name at its defining place. With no name, the module."""

    module: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.module}.{self.plain}" if self.name else self.module

    @property
    def plain(self) -> str:
        """`Class.method`, as a person would write it."""
        return _BOOKKEEPING.sub("", self.name) or self.module

    @property
    def last(self) -> str:
        return self.plain.rpartition(".")[2]

    @property
    def owner(self) -> "Ref":
        """The class that it is in, or else its module."""
        return Ref(self.module, self.name.rpartition(".")[0])

    def child(self, name: str) -> "Ref":
        return Ref(self.module, f"{self.name}.{name}" if self.name else name)


class Failure(_Record, frozen=True):
    """Two failures are the same failure if their rule and detail are."""

    rule: str
    detail: str  # the name or parameter concerned
    symbol: Ref
    message: str
    help: str = ""
    exception: str = "TypeError"  # what a handler must catch; empty if nothing is raised here
    partial: bool = False  # only some of a union's members fail
    # It fails only if upstream makes a certain call. With no such call it is a review, or nothing.
    latent: Literal["", "review", "quiet"] = ""


class Ok(_Record, frozen=True, tag="ok"):
    opaque: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()  # for the rules that compare two worlds directly


class Fails(_Record, frozen=True, tag="fails"):
    failures: tuple[Failure, ...]
    doubt: str = ""  # a guard around it could not be decided
    traits: tuple[str, ...] = ()


class Absent(_Record, frozen=True, tag="absent"):
    """It fails by all that can be seen, but something in `opaque` might supply it."""

    failures: tuple[Failure, ...]
    opaque: tuple[str, ...]
    doubt: str = ""


class Unknown(_Record, frozen=True, tag="unknown"):
    reason: str


class Dead(_Record, frozen=True, tag="dead"):
    """A guard excludes the site, or, with `swallowed`, handles its failure."""

    swallowed: tuple[Failure, ...] = ()


Verdict = Ok | Fails | Absent | Unknown | Dead


class Contract(_Record, frozen=True):
    """Something of downstream's stands where upstream expects `original`."""

    name: str  # what upstream calls; `__init__` for a class
    original: Ref
    host: Ref  # the class that has it, or the module
    takes: tuple[Parameter, ...] | None = None  # after its receiver
    arity: int | None = None  # of the tuple that it returns
    exposed: bool = False  # a call that suits the original may still fail on the replacement


class Outcome(_Record, frozen=True):
    site: int  # its row in the module's uses
    part: str  # which of the site's questions: a class has one for each override
    kind: SiteKind
    symbol: Ref
    verdict: Verdict
    at: Ref | None = None  # the downstream definition to point at, if not the site itself
    contract: Contract | None = None


Reach = Literal["live", "doubt", "caught", "dead"]


class Patch(_Record, frozen=True):
    target: Ref  # the module or class that is assigned to, and the name
    module: str
    site: int
    value: Ref | None  # the replacement, if it is a function or class
    backfill: bool = False  # it is made because upstream lacks the name


class Related(_Record, frozen=True):
    """What relate finds in one module."""

    outcomes: tuple[Outcome, ...] = ()
    patches: tuple[Patch, ...] = ()
    lineage: tuple[tuple[Ref, tuple[Ref, ...]], ...] = ()  # its classes that stand on upstream
    imports: tuple[tuple[str, Reach], ...] = ()  # of other downstream modules


class Relations(Struct, frozen=True, array_like=True):
    """The join of all modules' `Related`. Keys are `module:name`."""

    patches: dict[str, tuple[Patch, ...]] = {}  # by target
    hosts: dict[str, Ref] = {}  # the target of each patched-in function
    subclasses: dict[str, tuple[Ref, ...]] = {}
    reach: dict[str, Reach] = {}  # modules that only guards import

"""What a site comes to in one world. Nothing here holds an upstream line number."""

import re
from typing import Literal

from msgspec import Struct

from stages.model.expr import Expr, Parameter
from stages.model.reasons import Doubt, Opaque
from stages.model.report import SiteKind

# It fails only if upstream makes a certain call. With no such call it is a review, or nothing.
Latent = Literal["", "review", "quiet"]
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
        is_marked = "#" in self.name or "<" in self.name
        return (_BOOKKEEPING.sub("", self.name) if is_marked else self.name) or self.module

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
    latent: Latent = ""


class Binding(_Record, frozen=True, tag="binding"):
    """How a call's arguments bind."""

    is_async: bool
    landed: tuple[str, ...] = ()  # the parameter of each positional argument; `*` for `*args`
    parameters: tuple[str, ...] = ()
    spilled: tuple[tuple[str, str, str], ...] = ()  # keywords in `**kwargs`, their end, and where
    owed: tuple[str, ...] = ()  # required parameters that only a `**mapping` can fill
    gathers: str = ""  # the name of its `*args`
    declared: tuple[Expr, ...] = ()  # the annotations of the parameters that are filled


class MemberKind(_Record, frozen=True, tag="member-kind"):
    is_method: bool
    is_lazy: bool = False  # neither the class nor its constructor sets it


class Shape(_Record, frozen=True, tag="shape"):
    """What a use takes out of a result. A nesting is families from the outside in."""

    nestings: tuple[tuple[str, ...], ...]
    is_tuple: bool = False  # there is one nesting for each of its items, in order


# What can differ between two worlds although the site works in both.
Trait = Binding | MemberKind | Shape


class Ok(_Record, frozen=True, tag="ok"):
    opaque: tuple[Opaque, ...] = ()
    trait: Trait | None = None


class Fails(_Record, frozen=True, tag="fails"):
    failures: tuple[Failure, ...]
    doubt: Doubt | None = None


class Absent(_Record, frozen=True, tag="absent"):
    """It fails by all that can be seen, but something in `opaque` might supply it."""

    failures: tuple[Failure, ...]
    opaque: tuple[Opaque, ...]
    doubt: Doubt | None = None


class Unknown(_Record, frozen=True, tag="unknown"):
    reason: Doubt


class Dead(_Record, frozen=True, tag="dead"):
    """A guard excludes the site, or, with `swallowed`, handles its failure."""

    swallowed: tuple[Failure, ...] = ()
    is_edited: bool = False  # at old only: the line that ran was an earlier downstream's


Verdict = Ok | Fails | Absent | Unknown | Dead


def failures_of(verdict: Verdict | None) -> tuple[Failure, ...]:
    return verdict.failures if isinstance(verdict, Fails | Absent) else ()


class Contract(_Record, frozen=True):
    """Something of downstream's stands where upstream expects `original`."""

    name: str  # what upstream calls; `__init__` for a class
    original: Ref
    host: Ref  # the class that has it, or the module
    takes: tuple[Parameter, ...] | None = None  # after its receiver
    arity: int | None = None  # of the tuple that it returns
    exposed: bool = False  # a call that suits the original may still fail on the replacement


class Patch(_Record, frozen=True):
    target: Ref  # the module or class that is assigned to, and the name
    module: str
    site: int
    value: Ref | None  # the replacement, if it is a function or class
    backfill: bool = False  # it is made because upstream lacks the name


class Outcome(_Record, frozen=True):
    site: int  # its row in the module's uses
    part: str  # which of the site's questions: a class has one for each override
    kind: SiteKind
    symbol: Ref
    verdict: Verdict
    at: Ref | None = None  # the downstream definition to point at, if not the site itself
    contract: Contract | None = None
    patch: Patch | None = None  # what the site puts in place, if it runs


Reach = Literal["live", "doubt", "caught", "dead"]


class Related(_Record, frozen=True):
    """What relate finds in one module."""

    outcomes: tuple[Outcome, ...] = ()
    lineage: tuple[tuple[Ref, tuple[Ref, ...]], ...] = ()  # its classes that stand on upstream
    imports: tuple[tuple[str, Reach], ...] = ()  # of other downstream modules
    is_shipped: bool = True
    is_entered: bool = False

    @property
    def patches(self) -> list[Patch]:
        return [outcome.patch for outcome in self.outcomes if outcome.patch]


class Relations(Struct, frozen=True, array_like=True):
    """The join of all modules' `Related`. Keys are `module:name`."""

    patches: dict[str, tuple[Patch, ...]] = {}  # by target
    hosts: dict[str, Ref] = {}  # the target of each patched-in function
    subclasses: dict[str, tuple[Ref, ...]] = {}
    reach: dict[str, Reach] = {}  # modules that only guards import

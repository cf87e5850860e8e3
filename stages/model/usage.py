"""The answer of `usage`. These records are public: they are the JSON output, field for field."""

from typing import Literal

from msgspec import Struct

from stages.model.report import Definition, Revision, Unreadable

How = Literal["import", "call", "read", "set", "subclass", "override", "patch"]


class Use(Struct, frozen=True, kw_only=True):
    """One place where a downstream uses an upstream name."""

    downstream: str
    file: str
    line: int
    how: How
    source: str  # the text of the line
    shipped: bool  # else its file is outside downstream's packages, as a test is


class UsedName(Struct, frozen=True, kw_only=True):
    """An upstream name, at its defining place, and all its uses."""

    name: str
    private: bool
    definition: Definition | None  # None if upstream's source does not show one
    paths: tuple[str, ...]  # by which it is imported, or read from a module
    downstreams: tuple[str, ...]
    counts: dict[How, int]
    uses: tuple[Use, ...]  # by downstream, file and line


class Dependent(Struct, frozen=True, kw_only=True):
    """How much of one downstream could be read and decided."""

    downstream: Revision
    sites: int  # those that depend on upstream
    unknown: dict[str, int]  # how many of them could not be decided, by reason
    unreadable: tuple[Unreadable, ...]


class Usage(Struct, frozen=True, kw_only=True):
    """The upstream names that downstreams use. That a name is absent proves nothing."""

    schema: int = 1
    upstream: Revision
    sections: tuple[Dependent, ...]
    names: tuple[UsedName, ...]  # by name
    warnings: tuple[str, ...] = ()


def looks_private(dotted: str) -> bool:
    """Whether any part starts with `_`, other than a name such as `__init__`."""
    return any(part[:1] == "_" and not part[:2] == part[-2:] == "__" for part in dotted.split("."))

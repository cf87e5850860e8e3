"""What verify pins: the modules of one snapshot, and the settings that stages read."""

from typing import Literal

from msgspec import Struct

from stages.model.expr import Import

Comparison = Literal["==", "!=", "<", "<=", ">", ">="]


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """One module's file. A compiled module with a `.pyi` beside it is a `stub`."""

    path: str  # relative to the snapshot's root, with forward slashes
    blob: str  # the git blob id of its bytes; empty when there is nothing to read
    kind: Literal["source", "stub", "compiled"] = "source"
    stub: str = ""  # the blob id of a `.pyi` beside the source
    is_shipped: bool = True  # else it is a test or a script, and no other module's verdict sees it
    meant: tuple[tuple[str, str], ...] = ()  # a name that it imports, and the module that this is
    is_entered: bool = False  # another package imports it, whatever guards its own package has

    @property
    def blobs(self) -> tuple[str, ...]:
        return (self.blob, self.stub) if self.stub else (self.blob,)

    @property
    def is_package(self) -> bool:
        return self.path.rpartition("/")[2].partition(".")[0] == "__init__"


class Requirements(Struct, frozen=True, array_like=True):
    """The distributions that a project asks for, by their names in lower case with underscores."""

    needed: tuple[str, ...] = ()
    marked: tuple[str, ...] = ()  # needed on some platforms or versions of Python
    of_extras: tuple[str, ...] = ()
    with_extras: tuple[str, ...] = ()  # those of all these that it asks for as `name[extra]`

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.needed, *self.marked, *self.of_extras)


class Manifest(Struct, frozen=True):
    """One pinned snapshot. Folders without an `__init__` have no entry of their own."""

    name: str  # the distribution's name if known, else the first package's
    label: str  # what a person calls it: a short commit, a version or a file name
    commit: str | None
    version: str | None
    packages: tuple[str, ...]  # dotted roots: `httpx`, `six`, `opentelemetry.sdk`
    modules: dict[str, Entry]
    requirements: Requirements | None = None  # None if it does not state them
    checked: tuple[str, ...] | None = None  # of a downstream: its modules to check, if not all

    @property
    def checked_modules(self) -> tuple[str, ...]:
        """The modules that the stages run on, sorted."""
        if self.checked is not None:
            return self.checked
        return tuple(sorted(name for name, each in self.modules.items() if each.kind == "source"))


class Earlier(Struct, frozen=True):
    """How downstream differs from its earlier version. Only the old world has one."""

    edited: tuple[str, ...]  # its modules
    moves: tuple[tuple[Import, Import], ...]  # an import, and the one that it replaced


class Predicate(Struct, frozen=True):
    """A function whose call means `upstream's version <comparison> its first argument`."""

    function: str
    comparison: Comparison = "=="


class Settings(Struct, frozen=True):
    """The configuration that can change a verdict."""

    predicates: tuple[Predicate, ...] = ()
    unversioned_is_unreleased: bool = False  # a snapshot with no version then equals no version
    never_runs: tuple[str, ...] = ()  # patterns for upstream functions whose calls prove nothing
    is_dependency: bool = False  # downstream is a package of a project's lock, and not the project

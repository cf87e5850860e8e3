"""Python's binding of arguments to parameters."""

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from stages.model.expr import Kind
from stages.model.reasons import Opaque
from stages.model.verdict import Ref

POSITIONAL = ("positional", "either")
NAMED = ("either", "keyword")


class Slot(Struct, frozen=True):
    name: str
    kind: Kind
    required: bool
    symbol: Ref  # the function that declares it, or the field
    alias: str = ""  # another keyword that fills it


class Signature(Struct, frozen=True, dict=True):
    slots: tuple[Slot, ...]
    symbol: Ref
    upstream: Ref | None = None  # the first upstream function that has a say in it
    opaque: tuple[Opaque, ...] = ()  # decorators and bases that may change it unseen
    overloads: tuple["Signature", ...] = ()

    @property
    def positional(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.kind in POSITIONAL]

    def has(self, kind: Kind) -> bool:
        return any(slot.kind == kind for slot in self.slots)

    def named(self, name: str) -> Slot | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Slot]:
        named = [slot for slot in reversed(self.slots) if slot.kind in NAMED]
        return {name: slot for slot in named for name in (slot.name, slot.alias) if name}


class Arguments(Struct, frozen=True):
    count: int = 0
    keywords: tuple[str, ...] = ()
    more_positional: bool = False  # a `*x` of unknown length
    more_keywords: bool = False
    exact: int = 0  # how many of the positional ones come before any `*x`
    undecided: bool = False


class Wrong(Enum):
    """The ways in which arguments fail to bind."""

    TOO_MANY = auto()
    UNEXPECTED = auto()
    DUPLICATE = auto()
    MISSING = auto()


class Mismatch(NamedTuple):
    wrong: Wrong
    name: str  # the keyword or parameter concerned
    symbol: Ref  # who declares it


def mismatches(signature: Signature, arguments: Arguments) -> list[Mismatch]:
    """Why the call raises TypeError. With overloads: why the nearest one does, if all do."""
    if signature.overloads:
        return min((mismatches(each, arguments) for each in signature.overloads), key=len)
    found: list[Mismatch] = []
    symbol = signature.upstream or signature.symbol
    positional = signature.positional
    if arguments.count > len(positional) and not signature.has("*"):
        found.append(Mismatch(Wrong.TOO_MANY, "", symbol))
    filled = {slot.name for slot in positional[: arguments.count]}
    by_position = set(filled)
    for keyword in arguments.keywords:
        slot = signature.named(keyword)
        if slot is None:
            if not signature.has("**"):
                found.append(Mismatch(Wrong.UNEXPECTED, keyword, symbol))
        elif slot.name in by_position:
            found.append(Mismatch(Wrong.DUPLICATE, keyword, slot.symbol))
        else:
            filled.add(slot.name)
    for slot in signature.slots:
        if slot.required and slot.name not in filled:
            perhaps = (arguments.more_positional and slot.kind in POSITIONAL) or (
                arguments.more_keywords and slot.kind in NAMED
            )
            if not perhaps:
                found.append(Mismatch(Wrong.MISSING, slot.name, slot.symbol))
    return found


def supplied(
    slots: tuple[Slot, ...], count: int, keywords: tuple[str, ...] = ()
) -> tuple[Slot, ...]:
    """The slots that are left once some arguments are given."""
    left = []
    for slot in slots:
        if count and slot.kind in POSITIONAL:
            count -= 1
        elif slot.name in keywords and slot.kind in NAMED:
            left.append(Slot(slot.name, slot.kind, False, slot.symbol, slot.alias))
        else:
            left.append(slot)
    return tuple(left)


def spelled(signature: Signature) -> str:
    parts, starred = [], False
    for slot in signature.slots:
        if slot.kind == "keyword" and not starred:
            parts.append("*")
        starred |= slot.kind in ("*", "keyword")
        stars = slot.kind if slot.kind in ("*", "**") else ""
        parts.append(f"{stars}{slot.name}{'' if slot.required or stars else '=...'}")
    return f"({', '.join(parts)})"

"""Python's binding of arguments to parameters."""

from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stages.model.expr import Kind
from stages.model.library import VALIDATION_ERROR
from stages.model.reasons import Opaque
from stages.model.verdict import Ref

POSITIONAL = ("positional", "either")
NAMED = ("either", "keyword")
COMPUTED = "?"  # in place of an alias that cannot be read
# Who holds the arguments against the parameters. A model leaves the positional ones to Python.
Binder = Literal["python", "model", "validated dataclass", "launch"]
_REFUSALS = {  # of a keyword that is not taken
    "python": "TypeError",
    "model": VALIDATION_ERROR,
    "validated dataclass": VALIDATION_ERROR,
    "launch": "KeyError",
}


class Slot(Struct, frozen=True):
    name: str
    kind: Kind
    required: bool
    symbol: Ref  # the function that declares it, or the field
    aliases: tuple[str, ...] = ()  # the keywords that fill it, if its name is not the only one
    is_validated: bool = False  # it is pydantic that misses it

    @property
    def keywords(self) -> tuple[str, ...]:
        return self.aliases or (self.name,)

    @property
    def keyword(self) -> str:
        """The one to tell a person of."""
        return self.name if self.keywords[0] == COMPUTED else self.keywords[0]


class Signature(Struct, frozen=True, dict=True):
    slots: tuple[Slot, ...]
    symbol: Ref
    upstream: Ref | None = None  # the first upstream function that has a say in it
    opaque: tuple[Opaque, ...] = ()  # decorators and bases that may change it unseen
    overloads: tuple["Signature", ...] = ()
    binder: Binder = "python"
    also_takes: frozenset[str] = frozenset()  # keywords that something may take out first
    relay: Ref | None = None  # the last function of downstream's that passes the arguments on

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
        return {name: slot for slot in named for name in slot.keywords}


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
    """Why the call does not bind. With overloads: why the nearest one does, if all do."""
    if signature.overloads:
        return min((mismatches(each, arguments) for each in signature.overloads), key=len)
    found: list[Mismatch] = []
    symbol = signature.upstream or signature.symbol
    positional = signature.positional
    if arguments.count > len(positional) and not signature.has("*"):
        found.append(Mismatch(Wrong.TOO_MANY, "", symbol))
    filled = {slot.name for slot in positional[: arguments.count]}
    by_position = set(filled)
    guessed = _by_computed_alias(signature, arguments, by_position)
    for keyword in arguments.keywords:
        slot = signature.named(keyword) or guessed.get(keyword)
        if slot is None:
            if not signature.has("**") and keyword not in signature.also_takes:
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
            # Several paths into one argument may each fill a field.
            if not perhaps and not any(each in arguments.keywords for each in slot.aliases):
                found.append(Mismatch(Wrong.MISSING, slot.name, slot.symbol))
    return found


def raised_by(signature: Signature, wrong: list[Mismatch]) -> str:
    """The exception of a call with these mismatches. Python's own come before a library's."""
    validated = {slot.name for slot in signature.slots if slot.is_validated}
    refusal = _REFUSALS[signature.binder]

    def of(mismatch: Mismatch) -> str:
        if mismatch.wrong is Wrong.UNEXPECTED:
            return refusal
        if mismatch.wrong is Wrong.TOO_MANY:
            return refusal if signature.binder == "validated dataclass" else "TypeError"
        return VALIDATION_ERROR if mismatch.name in validated else "TypeError"

    raised = [of(each) for each in wrong] or [VALIDATION_ERROR if validated else "TypeError"]
    return "TypeError" if "TypeError" in raised else raised[0]


def _by_computed_alias(
    signature: Signature, arguments: Arguments, filled: set[str]
) -> dict[str, Slot]:
    """Each keyword that nothing names may fill one field whose alias is computed."""
    free = [s for s in signature.slots if COMPUTED in s.aliases and s.name not in filled]
    if not free:
        return {}
    free = [s for s in free if not any(each in arguments.keywords for each in s.aliases)]
    spare = [keyword for keyword in arguments.keywords if not signature.named(keyword)]
    pairs = [(keyword, slot) for slot in free for keyword in spare]
    # Required fields go first, so that one is missed only if the keywords are too few.
    pairs.sort(key=lambda p: (not p[1].required, _letters(p[1].name) not in _letters(p[0])))
    found: dict[str, Slot] = {}
    for keyword, slot in pairs:
        if keyword not in found and slot not in found.values():
            found[keyword] = slot
    return found


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def supplied(
    slots: tuple[Slot, ...], count: int, keywords: tuple[str, ...] = ()
) -> tuple[Slot, ...]:
    """The slots that are left once some arguments are given."""
    left = []
    for slot in slots:
        if count and slot.kind in POSITIONAL:
            count -= 1
        elif slot.kind in NAMED and any(each in keywords for each in (slot.name, *slot.aliases)):
            left.append(replace(slot, required=False))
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

"""What an expression can be. `None` is a value that nothing is known about.

Values name things and hold no facts, so they mean the same in any world.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from stages.model.expr import Parameter
from stages.model.reasons import Doubt, Opaque, StubOf
from stages.model.verdict import Ref

MAX_OPTIONS = 12
MAX_NESTED = 200  # parts of a container that is itself an item

Mode = Literal["function", "staticmethod", "classmethod", "property", "cached property"]


class _Value(Struct, frozen=True):
    pass


class Module(_Value, frozen=True):
    name: str


class Class(_Value, frozen=True):
    ref: Ref
    exact: bool = True  # else it may be a subclass


class Instance(_Value, frozen=True):
    ref: Ref
    exact: bool = False
    args: tuple[Value, ...] = ()  # of a generic class
    behind: Instance | None = None  # it is a proxy, and is declared as this


class Function(_Value, frozen=True):
    ref: Ref
    mode: Mode = "function"
    receiver: Value = None  # set once it is bound
    launch: bool = False  # `kernel[grid]`
    closure: Bindings = ()


class Generated(_Value, frozen=True):
    """The `__init__` that a class gets from its fields, or from `object`."""

    ref: Ref
    bound: bool = False


class Anonymous(_Value, frozen=True):
    parameters: tuple[Parameter, ...]
    result: Value


class Partial(_Value, frozen=True):
    function: Value
    count: int
    keywords: tuple[str, ...]


class Super(_Value, frozen=True):
    after: Ref
    receiver: Instance | Class


class Built(_Value, frozen=True):
    """A class made by calling `type`."""

    bases: tuple[Value, ...]
    namespace: Value


class External(_Value, frozen=True):
    """A name in neither side: a builtin, the standard library or a third party."""

    name: str


class Builtin(_Value, frozen=True):
    """An instance of a container, a scalar or an external class. A tuple here has any length."""

    kind: str
    args: tuple[Value, ...] = ()


class Items(_Value, frozen=True):
    """A tuple or list of known length."""

    kind: str
    items: tuple[Value, ...]


class Table(_Value, frozen=True):
    """A dict with known keys. An open one may have others."""

    items: dict[Any, Value]
    open: bool = False
    probe: bool = False

    def __hash__(self) -> int:
        return hash((len(self.items), self.open))


class Const(_Value, frozen=True):
    """Only a `probe`, which follows from what upstream is, decides a guard."""

    value: Any
    probe: bool = False


class Method(_Value, frozen=True):
    """A method of a constant or container."""

    receiver: Value
    name: str


class Form(_Value, frozen=True):
    """A type expression, such as `list[A]`, and what an instance of it is."""

    instance: Value


class Either(_Value, frozen=True):
    options: tuple[Value, ...]
    undecided: bool = False  # which one depends on upstream in a way that cannot be decided


class Broken(_Value, frozen=True):
    """The result of a look-up that fails."""

    missing: Missing
    imported: bool = False


class Mark(Enum):
    UNDECIDED = "depends on upstream's version or features in a way that cannot be followed"
    UNTYPED = "comes from upstream with no known type"
    SELF = "the receiver's own type"
    CUT = "has too many parts to follow"

    def __bool__(self) -> bool:
        """`CUT` counts as a value that nothing is known about, until a site names it."""
        return self is not Mark.CUT


Value: TypeAlias = (
    Module
    | Class
    | Instance
    | Function
    | Generated
    | Anonymous
    | Partial
    | Super
    | Built
    | External
    | Builtin
    | Items
    | Table
    | Const
    | Method
    | Form
    | Either
    | Broken
    | Mark
    | None
)
Bindings: TypeAlias = tuple[tuple[tuple[str, str], Value], ...]  # by function and parameter


class Found(_Value, frozen=True):
    """A name that exists or, with a `doubt`, might."""

    value: Value
    symbol: Ref
    doubt: Doubt | None = None
    opaque: tuple[Opaque, ...] = ()


class Missing(_Value, frozen=True):
    what: Literal["module", "name", "member"]
    symbol: Ref  # where it was looked for
    opaque: tuple[Opaque, ...] = ()

    @property
    def is_sure(self) -> bool:
        """Whether nothing may supply it, if stubs are believed."""
        return all(isinstance(each, StubOf) for each in self.opaque)


class Truth(Enum):
    YES = "true"
    NO = "false"
    MAYBE = "decided at run time"
    UNSURE = "depends on upstream and cannot be decided"


UNDECIDED, UNTYPED, SELF, CUT = Mark.UNDECIDED, Mark.UNTYPED, Mark.SELF, Mark.CUT
YES, NO, MAYBE, UNSURE = Truth.YES, Truth.NO, Truth.MAYBE, Truth.UNSURE
NOTHING = Const(None)
_CONTAINERS = frozenset({Items, Builtin, Either, Table, Form, Partial, Method})


def options(value: Value) -> tuple[Value, ...]:
    return value.options if type(value) is Either else (value,)


def present(value: Value) -> list[Value]:
    """The options that are known and are not `None`: code that uses a value has ruled that out."""
    if type(value) is not Either:
        return [] if not value or (type(value) is Const and value.value is None) else [value]
    return [o for o in value.options if o and not is_none(o)]


def has_unknown(value: Value) -> bool:
    """Whether it may be something that nothing is known about."""
    return not all(options(value))


def or_else(value: Value, fallback: Value) -> Value:
    """`value` if anything is known of it, else `fallback`. A `CUT` outlasts a mere unknown."""
    return value or fallback or (CUT if CUT in (value, fallback) else None)


def sole(value: Value) -> Value:
    if type(value) is not Either:
        return value
    known = present(value)
    return known[0] if len(known) == 1 else None


def is_none(value: Value) -> bool:
    return type(value) is Const and value.value is None


def either(values: Iterable[Value], undecided: bool = False) -> Value:
    given = list(values)
    if len(given) == 1 and type(given[0]) is not Either:
        return given[0]
    flat: list[Value] = []
    for value in given:
        undecided |= type(value) is Either and value.undecided
        for option in options(value):
            if option not in flat:
                flat.append(option)
        if len(flat) > MAX_OPTIONS:
            return UNDECIDED if undecided else CUT
    tables = [option for option in flat if type(option) is Table]
    if len(tables) > 1 and not undecided:
        items = {key: item for table in tables for key, item in table.items.items()}
        flat = [option for option in flat if type(option) is not Table]
        flat.append(Table(items, any(table.open for table in tables)))
    if len(flat) <= 1:
        return flat[0] if flat else None
    return Either(tuple(flat), undecided)


def as_item(value: Value) -> Value:
    """`CUT` for a large container inside another, since `v = (v, v)` would double the work."""
    if type(value) not in _CONTAINERS:
        return value
    pending, budget = [value], MAX_NESTED
    while pending and budget > 0:
        budget -= 1
        match pending.pop():
            case Items(items=parts) | Builtin(args=parts) | Either(options=parts):
                pending += parts
            case Table(items=items):
                pending += items.values()
            case Form(instance=part) | Partial(function=part) | Method(receiver=part):
                pending.append(part)
    return CUT if pending else value


def decided(value: Value) -> Value:
    """A value that a probe selected is a probe too."""
    return Const(value.value, True) if type(value) is Const else value


def widen(value: Value) -> Value:
    """What stays true of a stored value, which other code may change."""
    match value:
        case Const(probe=False) if value.value is not None:
            return Builtin(type(value.value).__name__)
        case Items(kind="list"):
            return Builtin("list", (either(map(widen, value.items)),))
        case Items():
            return Items(value.kind, tuple(map(widen, value.items)))
        case Table(probe=False):
            return Builtin("dict", (None, either(map(widen, value.items.values()))))
        case Either():
            return either(map(widen, value.options), value.undecided)
        case Instance(exact=True):
            return Instance(value.ref, False, value.args, value.behind)
        case Broken():
            return None
    return value


def truth(value: Value, constants: bool = False) -> Truth:
    """With `constants`, any constant decides: the function is being run on known arguments."""
    match value:
        case None:
            return MAYBE
        case Const() if value.probe or constants:
            return YES if value.value else NO
        case Either():
            answers = {truth(option, constants) for option in value.options}
            if len(answers) == 1 and answers != {MAYBE}:
                return answers.pop()
            return UNSURE if value.undecided or UNSURE in answers else MAYBE
        case Module() | Class(exact=True) | Function():
            return YES
        case Mark.UNDECIDED:
            return UNSURE
    return MAYBE


def from_truth(answer: Truth) -> Value:
    if answer in (YES, NO):
        return Const(answer is YES, True)
    return UNDECIDED if answer is UNSURE else None


def text(value: Value) -> str | None:
    return value.value if type(value) is Const and isinstance(value.value, str) else None

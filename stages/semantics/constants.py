"""Arithmetic on constants, enough to follow version checks and look-up tables.

Only the operations listed here are ever applied, and only to literals.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from packaging.version import Version

from stages.semantics.values import (
    CUT,
    MAYBE,
    NO,
    UNDECIDED,
    UNSURE,
    YES,
    Builtin,
    Class,
    Const,
    External,
    Function,
    Items,
    Module,
    Table,
    Truth,
    Value,
    is_none,
)

MAX_LENGTH = 1000
VARIES: Any = object()

STRING_METHODS = frozenset(
    {"split", "rsplit", "partition", "rpartition", "startswith", "endswith", "lower", "upper"}
    | {"strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "replace", "join", "isdigit"}
)
VERSION_FIELDS = frozenset(
    {"major", "minor", "micro", "release", "base_version", "public", "is_prerelease"}
    | {"is_devrelease"}
)
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "builtins.int": int,
    "builtins.float": float,
    "builtins.str": str,
    "builtins.bool": bool,
    "builtins.len": len,
    "builtins.tuple": tuple,
    "builtins.list": tuple,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.eq,
    "is not": operator.ne,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}


def constant(value: Value) -> Any:
    """The Python value, or `VARIES`."""
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Items):
        items = tuple(map(constant, value.items))
        return VARIES if any(item is VARIES for item in items) else items
    if isinstance(value, Table) and not value.open:
        return tuple(value.items)
    return VARIES


def is_probe(value: Value) -> bool:
    """Whether it is, or came from, upstream's version or a description of its features."""
    if type(value) is Const:
        return value.probe and value.value is not None and not isinstance(value.value, bool)
    if type(value) is Items:
        return any(map(is_probe, value.items))
    return value is UNDECIDED or (type(value) is Table and value.probe)


def fold(operation: Callable[..., Any], *values: Value) -> Value:
    probe = any(map(is_probe, values))
    operands = list(map(constant, values))
    if not any(operand is VARIES for operand in operands):
        try:
            result = operation(*operands)
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError, re.error):
            pass
        else:
            result = tuple(result) if isinstance(result, list) else result
            if isinstance(result, str | tuple) and len(result) > MAX_LENGTH:
                return UNDECIDED if probe else CUT
            return Const(result, probe or any(isinstance(v, Const) and v.probe for v in values))
    return UNDECIDED if probe else None


def add(left: Any, right: Any) -> Any:
    return left + right


def integers(parts: Any) -> tuple[int, ...]:
    return tuple(map(int, parts))


def formatted(parts: list[Value]) -> Value:
    return fold(lambda *items: "".join(map(str, items)), *parts) or Builtin("str")


def compare(op: str, left: Value, right: Value, running: bool) -> Truth:
    positive = op in ("==", "is", "in")
    if op in ("is", "is not", "==", "!=") and is_none(right) and not isinstance(left, Const):
        exists = isinstance(left, Module | Function) or (isinstance(left, Class) and left.exact)
        if exists or (running and isinstance(left, Items | Table | External)):
            return NO if positive else YES
        return UNSURE if left is UNDECIDED else MAYBE
    probe = any(is_probe(v) or (isinstance(v, Const) and v.probe) for v in (left, right))
    if not (probe or running):
        return MAYBE
    if op in ("in", "not in") and isinstance(left, Const) and isinstance(right, Table):
        if left.value in right.items:
            return YES if positive else NO
        if not right.items and not right.probe:  # it is filled at run time
            return MAYBE
    a, b = constant(left), constant(right)
    if a is VARIES or b is VARIES:
        return UNSURE if is_probe(left) or is_probe(right) else MAYBE
    try:
        if isinstance(a, Version) != isinstance(b, Version) and op not in ("in", "not in"):
            a, b = (Version(side) if isinstance(side, str) else side for side in (a, b))
        return YES if COMPARISONS[op](a, b) else NO
    except (TypeError, ValueError):
        return UNSURE

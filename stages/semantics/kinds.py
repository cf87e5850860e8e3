"""Whether values of two types go together: as operands, or one in the place of the other.

Each answer is True, False or None for "cannot tell".
"""

from collections.abc import Iterable

from stages.model.library import ENUM_BASES, NUMBER_CLASSES, OPERATOR_METHODS, PLAIN_CLASSES
from stages.model.reasons import ComputedNames, Getattr, OutsideBase, StubOf
from stages.semantics.infer import classes, containers, definitions, members
from stages.semantics.values import (
    Builtin,
    Const,
    Instance,
    Items,
    Missing,
    Table,
    Value,
    has_unknown,
    is_none,
    options,
    present,
)
from stages.world import World

Answer = bool | None

_TEXTS = ("str", "bytes")
_SEQUENCES = (*_TEXTS, "list", "tuple")
_COLLECTIONS = ("list", "tuple", "sequence", "set", "iterator", "iterable")
_BUILTIN = frozenset({"number", "dict", *_TEXTS, *_COLLECTIONS})
_CONCRETE = frozenset({"number", "dict", "set", *_SEQUENCES})
_ORDERINGS = ("<", "<=", ">", ">=")
_READ_ONLY = frozenset({"__contains__", "__iter__", "__getitem__"})
_ITEM_METHODS = _READ_ONLY | {"__setitem__", "__iadd__"}
# These answers need no stub.
_BUILTIN_METHODS = {
    **dict.fromkeys(("str", "bytes", "tuple"), _READ_ONLY),
    "list": _ITEM_METHODS,
    "dict": _ITEM_METHODS - {"__iadd__"},
    "set": _READ_ONLY - {"__getitem__"},
    "number": frozenset(),
}
_DEPTH = 3  # of containers in containers


def kind(world: World, value: Value) -> str:
    """A builtin's name, with `number` for all numbers, or an outside class's. Else it is empty."""
    match value := containers.structure(world, value):
        case Const():
            name = type(value.value).__name__
        case Builtin() | Items():
            name = value.kind
        case Table():
            name = "dict"
        case _:
            name = ""
    return "number" if name in NUMBER_CLASSES else name


def operates(world: World, symbol: str, left: Value, right: Value) -> Answer:
    """Whether `left + right`, or the same with another operator, has a meaning."""
    ours, theirs = kind(world, left), kind(world, right)
    if ours in _CONCRETE and theirs in _CONCRETE:
        return _of_builtins(symbol, ours, theirs)
    forward, reflected = OPERATOR_METHODS[symbol]
    if ours in _CONCRETE:
        # It takes no object of another class, unless that extends a builtin.
        if ours in _TEXTS and symbol == "%":
            return True
        is_plain = not isinstance(right, Instance) or _is_plain(world, right)
        has = has_method(world, right, reflected)
        return None if has is False and not is_plain else has
    first, second = has_method(world, left, forward), has_method(world, right, reflected)
    second = False if theirs in _CONCRETE else second
    return first or second or (None if None in (first, second) else False)


def may_operate(world: World, symbol: str, value: Value, *, is_left: bool) -> Answer:
    """Whether it has an operator of its own, whatever the other operand is."""
    if (name := kind(world, value)) not in _CONCRETE:
        return has_method(world, value, OPERATOR_METHODS[symbol][not is_left])
    pairs = ((name, other) if is_left else (other, name) for other in _CONCRETE)
    return any(_of_builtins(symbol, *pair) for pair in pairs)


def has_method(world: World, value: Value, name: str) -> Answer:
    """Whether an object's class has a special method, apart from those of `object`."""
    if isinstance(value, Instance):
        line = classes.lineage(world, value.ref)
        if name in members.OF_INSTANCES:  # a decorator or an outside base may order it
            if any(world.member(each, name) for each in line.refs):
                return True
            is_bare = not any(world.class_facts(each).decorators for each in line.refs)
            return False if is_bare and _is_plain(world, value) else None
        found = members.find(world, value.ref, name, None, False)
        if not isinstance(found, Missing):
            return True if found else None
        harmless = ComputedNames | Getattr | StubOf
        return False if all(isinstance(each, harmless) for each in found.opaque) else None
    if (own := _BUILTIN_METHODS.get(kind(world, value))) is not None and name in _ITEM_METHODS:
        return name in own
    if not definitions.may_be_in_view(world, value) or not isinstance(
        value, Builtin | Items | Table
    ):
        return None
    answer = definitions.member_of_value(world, value, name)
    return None if answer is definitions.Lacks.PERHAPS else answer is not definitions.Lacks.SURELY


def accepts(world: World, wanted: Value, given: Value, depth: int = _DEPTH) -> Answer:
    """True if all that `given` may be is of the type `wanted`, and False if nothing is."""
    allowed = [option for option in options(wanted) if not is_none(option)]
    if not allowed or not depth:
        return None
    answers = {
        _any(_accepts(world, each, option, depth) for each in allowed) for option in present(given)
    }
    if has_unknown(given) and False in answers:
        return None
    return answers.pop() if len(answers) == 1 else None


def may_equal(world: World, value: Value, literal: Value) -> Answer:
    """Whether a value can be equal to a constant, or to a display of them."""
    ours, theirs = kind(world, value), kind(world, literal)
    if isinstance(value, Instance) and has_method(world, value, "__eq__"):
        return None
    if ours not in _BUILTIN and not isinstance(value, Instance):
        return False if PLAIN_CLASSES.get(ours) else None
    if {ours, theirs} == {"list", "tuple"}:
        return False
    if isinstance(literal, Items) and not literal.items:
        return ours == theirs or None
    return accepts(world, value, literal)


def _any(answers: Iterable[Answer]) -> Answer:
    found = set(answers)
    return True if True in found else None if None in found else False


def _accepts(world: World, wanted: Value, given: Value, depth: int) -> Answer:
    theirs, ours = kind(world, wanted), kind(world, given)
    if isinstance(wanted, Instance):
        line = classes.lineage(world, wanted.ref)
        if classes.is_instance(world, given, wanted):
            return True
        if (
            line.is_protocol
            or line.is_broken
            or (theirs and not isinstance(given, Instance) and ours == theirs)
        ):
            return None
        if isinstance(given, Instance):
            is_base = given.ref in line.refs and not given.exact
            return None if is_base or classes.lineage(world, given.ref).is_protocol else False
        return (
            False
            if (ours in _CONCRETE or ours in PLAIN_CLASSES) and _is_plain(world, wanted)
            else None
        )
    if not (theirs in _BUILTIN or theirs in PLAIN_CLASSES):
        return True if theirs and theirs == ours else None
    if isinstance(given, Instance) and not ours:
        is_duck = theirs not in _CONCRETE and theirs not in PLAIN_CLASSES
        is_open = is_duck or classes.lineage(world, given.ref).is_protocol
        return False if not is_open and _is_plain(world, given) else None
    if not (ours in _BUILTIN or ours in PLAIN_CLASSES):
        return None
    if theirs in _COLLECTIONS and ours in _COLLECTIONS:
        return _of_items(world, wanted, given, depth)
    if theirs == ours:
        if theirs == "dict" and isinstance(wanted, Builtin) and any(wanted.args[1:]):
            held = containers.item(world, given, None)
            return accepts(world, wanted.args[1], held, depth - 1) is not False
        return True
    is_loose = theirs in ("sequence", "iterable") and ours != "number"
    is_kin = "." in theirs and theirs.partition(".")[0] == ours.partition(".")[0]
    return None if is_loose or is_kin or ours in ("sequence", "iterable") else False


def _of_items(world: World, wanted: Value, given: Value, depth: int) -> Answer:
    """One kind of collection mostly serves for another, so only the items count."""
    wanted, given = containers.structure(world, wanted), containers.structure(world, given)
    if isinstance(wanted, Items) and isinstance(given, Items):
        if len(wanted.items) != len(given.items):
            return None if len(wanted.items) == 1 else False
        pairs = list(zip(wanted.items, given.items, strict=True))
    else:
        pairs = [(containers.element(world, wanted), containers.element(world, given))]
    return all(accepts(world, one, other, depth - 1) is not False for one, other in pairs)


def _is_plain(world: World, value: Instance) -> bool:
    """Whether it is no builtin or outside class underneath."""
    mixed_in = ENUM_BASES - {"enum.Enum", "enum.Flag"}
    return all(
        isinstance(base, OutsideBase) and base.name in ENUM_BASES - mixed_in
        for base in classes.lineage(world, value.ref).opaque
    )


def _of_builtins(symbol: str, left: str, right: str) -> bool:
    if left == right == "number":
        return symbol != "@"
    if symbol == "%":
        return left in _TEXTS
    if symbol == "*":
        return "number" in (left, right) and (left in _SEQUENCES or right in _SEQUENCES)
    if left != right:
        return False
    if left in _SEQUENCES:
        return symbol in ("+", *_ORDERINGS)
    return symbol in (("|",) if left == "dict" else ("|", "&", "-", "^", *_ORDERINGS))

"""Coarse shapes of values: enough to say that a result no longer fits, and no more."""

from stages.model.library import SCALARS
from stages.semantics.infer import classes, containers, members
from stages.semantics.values import (
    Anonymous,
    Builtin,
    Const,
    Either,
    Function,
    Instance,
    Items,
    Missing,
    Table,
    Value,
    is_none,
    options,
    present,
    sole,
    widen,
)
from stages.world import World

_FAMILIES = {
    **dict.fromkeys(("tuple", "list", "sequence"), "sequence"),
    **dict.fromkeys(("int", "float", "bool"), "number"),
    **dict.fromkeys(("str", "bytes"), "text"),
    "dict": "dict",
    "callable": "callable",
}
UNKNOWN = "?"
_ITERABLE = ("set", "iterable", "iterator")


def family(world: World, value: Value) -> str:
    value = containers.structure(world, value)
    match value:
        case Items():
            return _FAMILIES.get(value.kind, UNKNOWN)
        case Table():
            return "dict"
        case Const():
            return "none" if value.value is None else family(world, widen(Const(value.value)))
        case Builtin():
            return _FAMILIES.get(value.kind, "object" if "." in value.kind else UNKNOWN)
        case Function() | Anonymous():
            return "callable"
        case Instance():
            acts_as_more = ("__iter__", "__getitem__", "__call__")
            plain = all(
                isinstance(members.find(world, value.ref, name, None, False), Missing)
                for name in acts_as_more
            )
            return "object" if plain else UNKNOWN
    return UNKNOWN


def fits(world: World, expected: Value, actual: Value) -> bool:
    """False only if something that `actual` may be fits nothing that is `expected`."""
    wanted = [option for option in options(expected) if not is_none(option)]
    if not wanted:
        return True
    if is_none(actual):
        is_vague = all(family(world, w) == UNKNOWN and not _is_set(w) for w in wanted)
        return is_vague or len(wanted) < len(options(expected))
    return all(any(_fits(world, each, option) for each in wanted) for option in present(actual))


def nesting(world: World, value: Value, depth: int = 3) -> tuple[str, ...]:
    """The families from the outside in, as `("sequence", "sequence", "object")`."""
    value = containers.structure(world, sole(value))
    outer = family(world, value)
    if outer != "sequence" or not depth:
        return (outer,)
    return outer, *nesting(world, containers.element(world, value), depth - 1)


def nestings_differ(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    for before, after in zip(old, new, strict=False):
        if {before, after} & {UNKNOWN, "none"}:
            return False
        if before != after:
            return True
    return False


def describe(world: World, value: Value) -> str:
    known = present(value)
    match known[0] if known else value:
        case Items(kind=kind, items=items):
            return f"a {kind} of {len(items)}"
        case Instance(ref=ref):
            shape = containers.structure(world, Instance(ref))
            return f"`{ref.plain}`" + (
                f", a tuple of {len(shape.items)}" if isinstance(shape, Items) else ""
            )
        case Builtin(kind="context" | "async context" as kind):
            return f"{'an' if kind[0] == 'a' else 'a'} {kind} manager"
        case Builtin(kind="tuple"):
            return "a tuple of any length"
        case Builtin(kind=kind):
            return (
                f"`{kind}`"
                if kind in SCALARS or "." in kind
                else f"{'an' if kind[0] in 'ai' else 'a'} {kind}"
            )
        case Table():
            return "a dict"
        case Const(value=constant):
            return "None" if constant is None else f"`{type(constant).__name__}`"
    return "a function"


def spelled(world: World, value: Value, depth: int = 3) -> str:
    """As an annotation would have it."""
    parts: tuple[Value, ...] = ()
    match value := widen(value):
        case Either():
            return " | ".join(dict.fromkeys(spelled(world, o, depth) for o in value.options))
        case Instance():
            return value.ref.plain
        case Builtin():
            name, parts = value.kind, value.args
        case Items():
            name, parts = value.kind, value.items
        case _:
            name = "None" if is_none(value) else "Any"
    inner = ", ".join(spelled(world, part, depth - 1) for part in parts) if depth else ""
    return f"{name}[{inner}]" if any(parts) and inner else name


def contrast(world: World, expected: Value, actual: Value) -> tuple[str, str]:
    """Both in words. Where it is an item that does not fit, that is named too."""
    theirs, ours = describe(world, expected), describe(world, actual)
    wanted, given = (containers.structure(world, sole(each)) for each in (expected, actual))
    if isinstance(wanted, Items) and isinstance(given, Items | Builtin):
        items = given.items if isinstance(given, Items) else given.args[:1] * len(wanted.items)
        pairs = zip(wanted.items, items, strict=True) if len(items) == len(wanted.items) else ()
        for at, (one, other) in enumerate(pairs):
            if not _inner(world, one, other):
                return (
                    f"{theirs} with {describe(world, one)} at index {at}",
                    f"{describe(world, other)} there",
                )
    return theirs, ours


def _fits(world: World, expected: Value, actual: Value) -> bool:
    wanted, given = family(world, expected), family(world, actual)
    if isinstance(expected, Instance) and isinstance(containers.structure(world, expected), Items):
        actual = containers.structure(world, actual)
    expected, actual = containers.structure(world, expected), containers.structure(world, actual)
    if isinstance(expected, Builtin) and isinstance(actual, Builtin):
        streams = expected.kind in (*_ITERABLE, "coroutine") and actual.kind in (
            *_ITERABLE,
            "coroutine",
        )
        if streams and expected.args and actual.args:
            return _inner(world, expected.args[0], actual.args[0])
    if (
        isinstance(expected, Instance)
        and wanted == "object"
        and isinstance(actual, Builtin)
        and actual.kind == "iterator"
    ):
        return classes.lineage(world, expected.ref).is_protocol or bool(
            classes.lineage(world, expected.ref).opaque
        )
    if UNKNOWN in (wanted, given):
        return True
    if wanted != given:
        # An external class may be an alias of a scalar, or be callable.
        return not {wanted, given} & {"sequence", "dict"}
    if isinstance(expected, Items) and isinstance(actual, Items):
        pairs = zip(expected.items, actual.items, strict=False)
        return len(expected.items) == len(actual.items) and all(
            _inner(world, *pair) for pair in pairs
        )
    if isinstance(expected, Items) and isinstance(actual, Builtin) and actual.args:
        return all(_inner(world, item, actual.args[0]) for item in expected.items)
    return True


def _inner(world: World, expected: Value, actual: Value) -> bool:
    return is_none(actual) or fits(world, expected, actual)


def _is_set(value: Value) -> bool:
    return isinstance(value, Builtin) and value.kind == "set"

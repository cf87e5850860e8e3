"""What indexing, iterating, awaiting and entering a value give."""

from __future__ import annotations

from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.infer import call_results, evident, members, records
from stages.semantics.values import (
    CUT,
    NOTHING,
    UNDECIDED,
    Broken,
    Builtin,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Method,
    Missing,
    Partial,
    Table,
    Value,
    decided,
    either,
    is_none,
    options,
    present,
    text,
    widen,
)
from stages.world import World

SEQUENCES = ("list", "tuple", "sequence")
ITERABLES = (*SEQUENCES, "set", "dict", "iterator", "iterable", "async iterator")


def structure(world: World, value: Value) -> Value:
    """A named tuple as its items, a typed dict as its keys, anything else as it is."""
    return records.contents(world, value.ref) or value if type(value) is Instance else value


def item(world: World, base: Value, key: Value, running: bool = False) -> Value:
    return either([_item(world, o, key, running) for o in options(base) if not is_none(o)])


def sliced(world: World, base: Value, bounds: list[Value]) -> Value:
    if isinstance(base, Const) or base is UNDECIDED:
        return constants.fold(lambda value, *rest: value[slice(*rest)], base, *bounds)
    base = structure(world, base)
    if isinstance(base, Items):
        limits = list(map(constants.constant, bounds))
        if all(limit is None or isinstance(limit, int) for limit in limits) and limits[2] != 0:
            return Items(base.kind, base.items[slice(*limits)])
        return Builtin(base.kind, (either(base.items),))
    return base if isinstance(base, Builtin) and base.kind in SEQUENCES else None


def unpacked(world: World, base: Value, position: Value) -> Value:
    found = []
    for option in options(base):
        shape = structure(world, option)
        if isinstance(shape, Items | Const) and not is_none(shape):
            found.append(_item(world, shape, position, False))
        elif not is_none(shape):
            found.append(element(world, shape))
    return either(found)


def element(world: World, value: Value) -> Value:
    value = structure(world, value)
    match value:
        case Items():
            return either(value.items)
        case Table() if not value.probe:
            return either(map(Const, value.items)) if not value.open else None
        case Builtin() if value.kind in ITERABLES and value.args:
            return value.args[0]
        case Class() if members.is_enum(world, value.ref):
            return Instance(value.ref)
        case Instance():
            for start, step in (("__iter__", "__next__"), ("__aiter__", "__anext__")):
                iterator = called(world, value, start)
                if isinstance(iterator, Instance):
                    found = called(world, iterator, step)
                    return awaited(world, found) if start == "__aiter__" else found
                if isinstance(iterator, Builtin):
                    return element(world, iterator)
    return UNDECIDED if constants.is_probe(value) else CUT if value is CUT else None


def awaited(world: World, value: Value) -> Value:
    if isinstance(value, Builtin) and value.kind in ("coroutine", "awaitable") and value.args:
        return value.args[-1]
    return None


def entered(world: World, value: Value) -> Value:
    if isinstance(value, Builtin) and value.kind in ("context", "async context") and value.args:
        return value.args[0]
    if isinstance(value, Instance):
        return called(world, value, "__enter__") or awaited(
            world, called(world, value, "__aenter__")
        )
    return None


def called(world: World, receiver: Instance, method: str) -> Value:
    function = members.value_of(world, receiver, method, False)
    return call_results.returned(world, function, ()) if isinstance(function, Function) else None


def updated(table: Table, other: Value) -> Table:
    if isinstance(other, Table):
        return Table(table.items | other.items, table.open or other.open)
    return Table(table.items, True)


def edited(op: str, value: Value, args: list[Value]) -> Value:
    """A local container after a statement that changes it."""
    key = args[0] if args else None
    untyped = isinstance(value, Builtin) and value.kind == "dict" and not any(value.args)
    if untyped and op in ("with", "updated"):
        value = Table({}, True)
    if isinstance(value, Table):
        if op == "updated":
            return updated(value, key)
        if not isinstance(key, Const) or op == "mutated":
            return Table(value.items, True) if op == "with" else None  # any key may be gone
        if op == "with":
            return Table({**value.items, key.value: args[1]}, value.open)
        return Table({k: v for k, v in value.items.items() if k != key.value}, value.open)
    if isinstance(value, Items):
        value = Builtin(value.kind, (widen(either(value.items)),))
    if isinstance(value, Builtin) and value.kind == "list" and op == "mutated" and present(key):
        return value if any(value.args) else Builtin("list", (widen(key),))
    if isinstance(value, Builtin) and op == "with" and value.args and type(args[1]) is Instance:
        return Builtin(value.kind, (*value.args[:-1], either([value.args[-1], widen(args[1])])))
    return None if isinstance(value, Const) else value


def method_result(world: World, method: Method, args: list[Value], running: bool) -> Value:
    receiver, name = method.receiver, method.name
    if isinstance(receiver, Const):
        folded = None
        if name in constants.STRING_METHODS:
            folded = constants.fold(lambda text, *rest: getattr(text, name)(*rest), receiver, *args)
        return folded if folded is not None or running else evident.of_method(Builtin("str"), name)
    if isinstance(receiver, Function):  # its `__get__`
        return Partial(receiver, 1, ())
    if isinstance(receiver, Table):
        key = args[0] if args else None
        if name == "get" and not (running or receiver.probe) and text(key) in receiver.items:
            return receiver.items[text(key)]
        if name in ("get", "pop") and isinstance(key, Const) and (running or receiver.probe):
            if key.value in receiver.items:
                return Const(True, True) if receiver.probe else decided(receiver.items[key.value])
            if not receiver.open and (receiver.items or receiver.probe):
                return decided(args[1] if len(args) > 1 else NOTHING)
            return UNDECIDED
        if name in ("keys", "copy"):
            return receiver
        if receiver.probe:
            return UNDECIDED
        receiver = widen(receiver)
    if not isinstance(receiver, Builtin):
        return None
    if name == "copy":
        return receiver
    if receiver.kind == "dict" and len(receiver.args) == 2:
        views = {
            "keys": receiver.args[0],
            "values": receiver.args[1],
            "items": Items("tuple", receiver.args),
        }
        if name in views:
            return Builtin("iterable", (views[name],))
        return receiver.args[1] if name in ("get", "pop", "setdefault") else None
    if name in ("pop", "popleft"):
        return element(world, receiver)
    return None if running else evident.of_method(receiver, name)


def _item(world: World, base: Value, key: Value, running: bool) -> Value:
    base = structure(world, base)
    match base:
        case Items():
            if isinstance(key, Const) and isinstance(key.value, int):
                inside = -len(base.items) <= key.value < len(base.items)
                return base.items[key.value] if inside else None
            return either(base.items)
        case Table():
            if not isinstance(key, Const):
                return either(base.items.values())
            if key.value in base.items:
                return decided(base.items[key.value]) if running else base.items[key.value]
            if running:
                closed = base.items and not base.open
                return Broken(Missing("name", Ref(""))) if closed else UNDECIDED
        case Builtin() if base.args:
            if base.kind == "dict" or base.kind in SEQUENCES:
                return base.args[-1]
        case Const():
            return constants.fold(lambda value, index: value[index], base, key)
        case Instance():
            return called(world, base, "__getitem__")
        case Function():  # only a kernel can be indexed
            return Function(base.ref, base.mode, base.receiver, launch=True)
        case Class() if members.is_enum(world, base.ref):
            return Instance(base.ref)
        case Broken():
            return base
    return base if base is UNDECIDED or base is CUT else None

"""Can a call's result still be used as downstream uses it?"""

from stages.model.expr import Call, Op
from stages.model.verdict import Fails, Failure, Ok, Ref, Verdict
from stages.rules import presence
from stages.rules.presence import Answer
from stages.semantics import shapes
from stages.semantics.binding import Signature, mismatches
from stages.semantics.infer import containers, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
    Builtin,
    Const,
    Either,
    Instance,
    Items,
    Missing,
    Table,
    Value,
    is_none,
    options,
    present,
)
from stages.world import World

# For each use: the rule, what the result cannot do, and the methods that would let it.
_NEEDS = {
    "unpack": ("result-not-iterable", "be unpacked", ("__iter__", "__getitem__")),
    "iterate": ("result-not-iterable", "be iterated", ("__iter__", "__getitem__")),
    "async iterate": ("result-not-iterable", "be used in `async for`", ("__aiter__",)),
    "next": ("result-not-iterable", "be given to `next`", ("__next__",)),
    "len": ("result-not-sized", "be given to `len`", ("__len__",)),
    "index": ("result-not-subscriptable", "be indexed", ("__getitem__",)),
    "await": ("result-not-awaitable", "be awaited", ("__await__",)),
    "enter": ("result-not-context-manager", "be used in `with`", ("__enter__",)),
    "async enter": ("result-not-context-manager", "be used in `async with`", ("__aenter__",)),
}
_EACH = "each"  # the traits after it are those of the items of a tuple, in order
_INDEXED = ("unpack", "iterate", "index", "len")
_SUPPORTS = {
    **dict.fromkeys(("tuple", "list", "sequence", "dict", "str", "bytes"), _INDEXED),
    "set": ("unpack", "iterate", "len"),
    "iterator": ("unpack", "iterate", "next"),
    **dict.fromkeys(("int", "float", "bool", "NoneType", "callable"), ()),
    **dict.fromkeys(("coroutine", "awaitable"), ("await",)),
    "async iterator": ("async iterate",),
    "context": ("enter",),
    "async context": ("async enter",),
}


def of_use(unit: Unit, node: Op) -> Answer | None:
    producer = unit.producer_of(node.args[0])
    if producer is None:
        return None
    value, *rest = map(unit.scope.value, node.args)
    use = node.op
    if use in ("iterate", "enter") and rest == [Const(True)]:
        use = f"async {use}"
    known = present(value) or ([value] if is_none(value) else [])
    answers: list[Answer | None] = [
        (producer, _verdict(unit.world, producer, use, option, rest)) for option in known
    ]
    answers += [None] * (None in options(value))
    undecided = isinstance(value, Either) and value.undecided
    return presence.combine(answers, undecided) or (producer, Ok())


def of_argument(unit: Unit, call: Call, use: str) -> Answer | None:
    """A result that a builtin is given."""
    if len(call.args) != 1 or type(unit.scope.node(call.args[0])) is not Call:
        return None
    answer = of_use(unit, Op(use, call.args))
    return (answer[0], Ok()) if answer and isinstance(answer[1], Ok) else answer


def of_spread(unit: Unit, call: Call, own: Signature) -> Answer | None:
    """A tuple that is spread over the parameters of a function of downstream's."""
    spread = [arg.args[0] for arg in call.args if type(arg) is Op and arg.op == "star"]
    producer = unit.producer_of(spread[0]) if len(spread) == 1 else None
    shape = containers.structure(unit.world, unit.scope.value(spread[0])) if producer else None
    if producer is None or not isinstance(shape, Items) or own.opaque:
        return None
    if not mismatches(own, signatures.arguments_of(unit.scope, call)):
        return producer, Ok()
    given, taker = shapes.describe(unit.world, shape), own.symbol.plain.removesuffix(".__init__")
    message = f"`{producer.plain}` gives {given}, and `{taker}` takes another number"
    remedy = "Unpack it, and pass the items that the function takes."
    return producer, Fails((Failure("result-unpack-mismatch", "", producer, message, remedy),))


def methods_for(rule: str) -> list[str]:
    """The special methods of which a result lacks one, when it breaks the rule."""
    return [methods[0] for name, _, methods in _NEEDS.values() if name == rule]


def reshaped(old: Ok, new: Ok) -> str:
    """If what the use takes out of the result is now another kind of thing, both in words."""
    if (old.traits[:1] == (_EACH,)) != (new.traits[:1] == (_EACH,)):
        return ""  # only one of them is a tuple of known length, so items cannot be paired
    earlier = old.traits * len(new.traits) if len(old.traits) == 1 else old.traits
    for before, after in zip(earlier, new.traits, strict=False):
        if shapes.nestings_differ(before, after):
            was, now = (each.removesuffix(f"/{shapes.UNKNOWN}") for each in (before, after))
            return f"`{now}` in place of `{was}`".replace("/", " of ")
    return ""


def _verdict(world: World, producer: Ref, use: str, value: Value, rest: list[Value]) -> Verdict:
    def fails(rule: str, detail: str, problem: str, remedy: str, exception: str) -> Verdict:
        message = f"`{producer.plain}` gives {shapes.describe(world, value)}{problem}"
        if isinstance(value, Instance) and value.ref == producer:
            message = f"`{producer.plain}` makes an object{problem}"
        return Fails((Failure(rule, detail, producer, message, remedy, exception),))

    is_coroutine = isinstance(value, Builtin) and value.kind == "coroutine"
    if is_coroutine and use != "await":
        return fails(
            "result-not-awaited",
            "",
            ", which must be awaited",
            "Await it.",
            "" if use == "discard" else "TypeError",
        )
    if use == "discard" and isinstance(value, Builtin) and world.function(producer).is_generator:
        problem = ", which does nothing until it is used"
        return fails("result-not-awaited", "", problem, "Enter or iterate it.", "")
    if use == "discard" or value is UNTYPED:
        return Ok()
    shape = containers.structure(world, value)
    rule, ability, methods = _NEEDS[use]
    if _lacks(world, shape, use, methods):
        return fails(
            rule, "", f", which cannot {ability}", "Use it as what it now is.", "TypeError"
        )
    if use == "unpack" and isinstance(shape, Items):
        count, starred = (getattr(each, "value", 0) for each in rest)
        if len(shape.items) < count or (len(shape.items) > count and not starred):
            return fails(
                "result-unpack-mismatch",
                "",
                f", and {count} are unpacked",
                f"Unpack {len(shape.items)} values.",
                "ValueError",
            )
        nestings = (shapes.nesting(world, item) for item in shape.items)
        return Ok((), () if starred else (_EACH, *nestings))
    key = rest[0] if use == "index" else None
    if isinstance(key, Const):
        if isinstance(shape, Items) and isinstance(key.value, str):
            return fails(rule, "", ", which has no keys", "Use it as what it now is.", "TypeError")
        if _has_no(shape, key.value):
            exception = "IndexError" if isinstance(shape, Items) else "KeyError"
            return fails(
                "result-item-removed",
                repr(key.value),
                f", with no item {key.value!r}",
                "",
                exception,
            )
        return Ok((), (shapes.nesting(world, containers.item(world, shape, key)),))
    if use in ("iterate", "unpack"):
        items = shape.items if isinstance(shape, Items) else (containers.element(world, shape),)
        return Ok((), tuple(dict.fromkeys(shapes.nesting(world, item) for item in items)))
    return Ok()


def _lacks(world: World, shape: Value, use: str, methods: tuple[str, ...]) -> bool:
    if isinstance(shape, Instance):
        found = [members.find(world, shape.ref, method, None, False) for method in methods]
        return all(isinstance(each, Missing) and not _is_opaque(each) for each in found)
    kind = ""
    if isinstance(shape, Items | Builtin):
        kind = shape.kind
    elif isinstance(shape, Table | Const):
        kind = "dict" if isinstance(shape, Table) else type(shape.value).__name__
    return kind in _SUPPORTS and use not in _SUPPORTS[kind]


def _is_opaque(missing: Missing) -> bool:
    """Special methods are looked up on the class, so computed attributes cannot supply them."""
    return any(not each.startswith(("computed", members.SERVED)) for each in missing.opaque)


def _has_no(shape: Value, key: object) -> bool:
    if isinstance(shape, Items):
        return isinstance(key, int) and not -len(shape.items) <= key < len(shape.items)
    return isinstance(shape, Table) and not shape.open and key not in shape.items

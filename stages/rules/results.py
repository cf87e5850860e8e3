"""Can a call's result still be used as downstream uses it?"""

from msgspec.structs import replace

from stages.evidence import suppliers
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import Attr, Call, Expr, Op
from stages.model.reasons import Because, ComputedNames, Getattr, Reason, StubOf
from stages.model.verdict import Fails, Ok, Ref, Shape, Verdict
from stages.rules import awaiting, unions
from stages.rules.family import Effect, Family, Judgement, Pair, Rule, raises
from stages.semantics import kinds, shapes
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
    has_unknown,
    is_none,
    present,
    sole,
)
from stages.world import World

FAMILY = Family()
_TYPE_ERROR = raises("TypeError")
UNPACK_MISMATCH = FAMILY.rule(
    "result-unpack-mismatch",
    "A result has another number of items than are unpacked.",
    raises("ValueError"),
)
NOT_SUBSCRIPTABLE = FAMILY.rule(
    "result-not-subscriptable", "A result cannot be indexed.", _TYPE_ERROR
)
ITEM_REMOVED = FAMILY.rule(
    "result-item-removed", "A result no longer has a literal index or key.", raises("LookupError")
)
NOT_ITERABLE = FAMILY.rule("result-not-iterable", "A result cannot be iterated.", _TYPE_ERROR)
NOT_SIZED = FAMILY.rule("result-not-sized", "A result has no `len`.", _TYPE_ERROR)
NOT_AWAITABLE = FAMILY.rule("result-not-awaitable", "A result cannot be awaited.", _TYPE_ERROR)
NOT_CONTEXT_MANAGER = FAMILY.rule(
    "result-not-context-manager", "A result cannot be used in `with`.", _TYPE_ERROR
)
SHAPE_CHANGED = FAMILY.rule(
    "result-shape-changed",
    "A result can still be indexed or iterated, but its items are now other things.",
    Effect("reads the wrong item"),
    silent=True,
    assumes_old=True,
    needs_old=True,
)


class Why(Reason):
    HEIR_SUPPORTS_IT = "the result may be a `{}`, which has `{}`"
    OTHER_ITEMS = "it runs in both worlds, but takes other things out of the result at new"
    MAY_SUIT_BOTH = "what is done with the items here may suit both kinds"
    SUITS_NEW_ITEMS = "downstream reads a member that the new kind of item has"


# For each use: the rule, what the result cannot do, and the methods that would let it.
_NEEDS = {
    "unpack": (NOT_ITERABLE, "be unpacked", ("__iter__", "__getitem__")),
    "iterate": (NOT_ITERABLE, "be iterated", ("__iter__", "__getitem__")),
    "async iterate": (NOT_ITERABLE, "be used in `async for`", ("__aiter__",)),
    "next": (NOT_ITERABLE, "be given to `next`", ("__next__",)),
    "len": (NOT_SIZED, "be given to `len`", ("__len__",)),
    "index": (NOT_SUBSCRIPTABLE, "be indexed", ("__getitem__",)),
    "await": (NOT_AWAITABLE, "be awaited", ("__await__",)),
    "enter": (NOT_CONTEXT_MANAGER, "be used in `with`", ("__enter__",)),
    "async enter": (NOT_CONTEXT_MANAGER, "be used in `async with`", ("__aenter__",)),
}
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


def of_use(unit: Unit, node: Op, use: str = "") -> Judgement | None:
    """`use` is one of `_NEEDS`, where that is not the operator itself."""
    producer = unit.producer_of(node.args[0])
    if producer is None:
        return None
    value, *rest = map(unit.scope.value, node.args)
    use = use or node.op
    if use in ("iterate", "enter") and rest == [Const(True)]:
        use = f"async {use}"
    known = present(value) or ([value] if is_none(value) else [])
    answers: list[Judgement | None] = [
        (producer, verdict(unit.world, producer, use, option, rest)) for option in known
    ]
    answers += [None] * has_unknown(value)
    undecided = isinstance(value, Either) and value.undecided
    return unions.combine(answers, undecided) or (producer, Ok())


def of_argument(unit: Unit, call: Call, use: str) -> Judgement | None:
    """A result that a builtin is given."""
    if len(call.args) != 1 or type(unit.scope.node(call.args[0])) is not Call:
        return None
    answer = of_use(unit, Op("iterate", call.args), use)
    return (answer[0], Ok()) if answer and isinstance(answer[1], Ok) else answer


def of_spread(unit: Unit, call: Call, own: Signature) -> Judgement | None:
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
    return producer, Fails(
        (UNPACK_MISMATCH.failure(producer, message, remedy, exception="TypeError"),)
    )


def verdict(world: World, producer: Ref, use: str, value: Value, rest: list[Value]) -> Verdict:
    def fails(rule: Rule, detail: str, problem: str, remedy: str, exception: str) -> Verdict:
        message = f"`{producer.plain}` gives {shapes.describe(world, value)}{problem}"
        if isinstance(value, Instance) and value.ref == producer:
            message = f"`{producer.plain}` makes an object{problem}"
        return Fails((rule.failure(producer, message, remedy, detail=detail, exception=exception),))

    if never_run := awaiting.never_run(world, producer, use, value):
        return fails(awaiting.NOT_AWAITED, "", *never_run)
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
                UNPACK_MISMATCH,
                "",
                f", and {count} are unpacked",
                f"Unpack {len(shape.items)} values.",
                "ValueError",
            )
        nestings = tuple(shapes.nesting(world, item) for item in shape.items)
        return Ok() if starred else Ok((), Shape(nestings, is_tuple=True))
    key = rest[0] if use == "index" else None
    if isinstance(key, Const):
        if isinstance(shape, Items) and isinstance(key.value, str):
            return fails(rule, "", ", which has no keys", "Use it as what it now is.", "TypeError")
        if _has_no(shape, key.value):
            exception = "IndexError" if isinstance(shape, Items) else "KeyError"
            return fails(
                ITEM_REMOVED,
                repr(key.value),
                f", with no item {key.value!r}",
                "",
                exception,
            )
        return Ok((), Shape((shapes.nesting(world, containers.item(world, shape, key)),)))
    if use in ("iterate", "unpack"):
        items = shape.items if isinstance(shape, Items) else (containers.element(world, shape),)
        return Ok((), Shape(tuple(dict.fromkeys(shapes.nesting(world, item) for item in items))))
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
    if kind.startswith("pathlib."):
        return use != "enter"
    return kind in _SUPPORTS and use not in _SUPPORTS[kind]


def _is_opaque(missing: Missing) -> bool:
    """Whether something unseen may supply a special method. Only what is on the class can."""
    return any(not isinstance(each, ComputedNames | Getattr | StubOf) for each in missing.opaque)


def _has_no(shape: Value, key: object) -> bool:
    if isinstance(shape, Items):
        return isinstance(key, int) and not -len(shape.items) <= key < len(shape.items)
    return isinstance(shape, Table) and not shape.open and key not in shape.items


@FAMILY.confirms(*(rule for rule, _, _ in _NEEDS.values()))
def _unless_a_subclass_can(pair: Pair, found: Difference) -> Ruling:
    """A result that is declared as a base may be of a subclass that can be used so."""
    value = sole(pair.after.scope.value(unions.subject(pair)))
    if (
        not isinstance(value, Instance)
        or value.exact
        or (found.kind, found.severity) != ("result", "break")
    ):
        return found
    for rule, _, (method, *_) in _NEEDS.values():
        if rule.gave(found.failure) and (doubt := heir_with(pair.after.world, value, method)):
            return found.doubted(doubt)
    return found


def heir_with(world: World, value: Instance, method: str) -> Because | None:
    """A subclass of upstream's that has a special method, perhaps from a builtin base."""
    for heir in suppliers.heirs(world, value.ref):
        if kinds.has_method(world, Instance(heir), method):
            return Why.HEIR_SUPPORTS_IT(heir.plain, method)
    return None


@FAMILY.compares
def _reshaped(pair: Pair) -> Ruling | None:
    (old, new), unit, symbol = pair.traits, pair.after, pair.new.symbol
    contrast = isinstance(old, Shape) and isinstance(new, Shape) and _contrast(old, new)
    if not contrast or pair.new.kind != "result" or not pair.runs_in_both:
        return None
    if _suits_new(unit, pair.site.node):
        return pair.dropped(Why.SUITS_NEW_ITEMS())
    message = f"`{symbol.plain}` gives items of another kind: {contrast}"
    failure = SHAPE_CHANGED.failure(
        symbol, message, "Take the result apart as upstream now builds it."
    )
    found = pair.finding(failure, Why.OTHER_ITEMS()).doubted(pair.guard_doubt)
    if pair.site.kind == "operand":
        return found.doubted(Why.MAY_SUIT_BOTH())
    call = unit.call_behind(pair.new.site)
    if call is None or unit.uses.sites[call].line == pair.site.line:
        return found
    # Nothing fails at any one use, and the call is where all of them are mended.
    proof = Proof("downstream", unit.module, pair.site.line, "its items are read here")
    return replace(found, site=call).proved(proof)


def is_reshaped(pair: Pair, item: Expr) -> bool:
    """Whether an expression takes an item out of a result, and that is reported as changed."""
    for key, now in pair.later.items():
        site, was = pair.after.uses.sites[now.site], pair.earlier.get(key)
        if was and site.node == item:
            old, new = (getattr(each.verdict, "trait", None) for each in (was, now))
            if isinstance(old, Shape) and isinstance(new, Shape) and _contrast(old, new):
                return True
    return False


def _contrast(old: Shape, new: Shape) -> str:
    """The first item that is now another kind of thing, in words. Empty if there is none."""
    if old.is_tuple != new.is_tuple:
        return ""  # their items cannot be paired
    is_uniform = len(old.nestings) == 1 and not old.is_tuple
    earlier = old.nestings * len(new.nestings) if is_uniform else old.nestings
    for pair in zip(earlier, new.nestings, strict=False):
        if shapes.nestings_differ(*pair):
            was, now = (" of ".join(f for f in each if f != shapes.UNKNOWN) for each in pair)
            return f"`{now}` in place of `{was}`"
    return ""


def _suits_new(unit: Unit, item: int) -> bool:
    """Whether downstream reads, on an item of a result, a member that the new kind of item has."""
    value = sole(unit.scope.value(item))
    reads = (node for node in unit.uses.nodes if isinstance(node, Attr) and node.base == item)
    return any(isinstance(members.lookup(unit.world, value, r.name), members.Place) for r in reads)

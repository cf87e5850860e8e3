"""What a subclass owes its upstream bases, apart from overrides."""

from collections.abc import Iterator

from stages.evidence import upstream_reads
from stages.evidence.budget import within_budget
from stages.evidence.mentions import is_called_downstream
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import Call, Expr, Op, children, dotted
from stages.model.reasons import Doubt, Reason, Shared
from stages.model.verdict import Absent, Fails, Failure, Latent, Ok, Outcome, Ref, Verdict
from stages.rules.family import Family, Pair, raises
from stages.semantics.binding import Arguments, Wrong, mismatches
from stages.semantics.infer import classes, evaluate, members, records, signatures
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import Class, External, Function
from stages.world import World

FAMILY = Family()
_ON_CREATION = raises("TypeError when the class is created")
ABSTRACT_METHOD_ADDED = FAMILY.rule(
    "abstract-method-added",
    "A subclass lacks a method that is now abstract.",
    raises("TypeError when instantiated"),
)
BASE_ORDER_CONFLICT, BASE_REJECTS_CLASS, FIELD_ORDER_CONFLICT = (
    FAMILY.rule(name, summary, _ON_CREATION, on_creation=True, keeps_effect=True)
    for name, summary in (
        ("base-order-conflict", "A class's bases no longer have a consistent order."),
        (
            "base-rejects-class",
            "A base is no longer a class, or takes other type arguments or class keywords.",
        ),
        (
            "field-order-conflict",
            "A dataclass field without a default now follows an inherited one with a default.",
        ),
    )
)
_GENERIC = External("typing.Generic")
_ABSTRACT_MARKS = frozenset({"abc.ABC", "abc.ABCMeta", "typing.Protocol"})


class Why(Reason):
    ONLY_A_BASE = "the class is only subclassed, so it may stay abstract"
    MAY_NOT_BE_BUILT = "the class may never be instantiated, and no call of it was found"
    HOOK_NOT_CALLED = "the class has subclasses, or upstream was not found to call `{}` on it"
    HOOK_MAY_BE_OPTIONAL = "upstream may call it only for a feature that downstream does not use"


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    if line.is_broken:
        return
    rejected = list(_rejections(world, ref, line))
    if line.upstream is None:
        if rejected:
            yield Outcome(row, "<creation>", "class", rejected[0].symbol, _verdict(rejected))
        return
    created = _verdict(rejected or _creation(world, ref, line))
    yield Outcome(row, "<creation>", "class", line.upstream, created)
    if not world.layout(ref).abstract:
        yield Outcome(row, "<abstract>", "class", line.upstream, abstract(world, ref))
        yield Outcome(row, "<hooks>", "class", line.upstream, _verdict(_hooks(world, ref, line)))


def _verdict(failures: list[Failure]) -> Verdict:
    return Fails(tuple(failures)) if failures else Ok()


def _creation(world: World, ref: Ref, line: classes.Lineage) -> list[Failure]:
    assert line.upstream
    if not line.consistent:
        message = (
            f"the bases of `{ref.plain}` have no consistent order with `{line.upstream.plain}`"
        )
        remedy = "Reorder or drop a base."
        return [BASE_ORDER_CONFLICT.failure(line.upstream, message, remedy, exception="TypeError")]
    record = records.own_record(world, ref)
    if not record or not record.init or record.family not in ("dataclass", "attrs", "msgspec"):
        return []
    bases = [(each, records.own_record(world, each)) for each in line.refs[1:]]
    frozen = {
        each: records.is_frozen(world, each) or base.frozen
        for each, base in bases
        if base and base.family == "dataclass"
    }
    is_frozen = records.is_frozen(world, ref) or record.frozen
    is_known = record.family == "dataclass" and None not in (is_frozen, *frozen.values())
    if is_known and frozen and any(frozen.values()) != is_frozen:
        base = next(each for each in frozen if frozen[each] != is_frozen)
        problem = "is not frozen, and this is" if is_frozen else "is frozen, and this is not"
        if world.is_upstream(base.module) and record.maker and not record.is_wrapped:
            return [_rejected(base, problem, "Make them agree.", "frozen")]
    optional = None
    for field in records.fields(world, ref):
        if field.keyword_only or not field.init:
            continue
        if field.ends_required:
            optional = field
        elif optional:
            blamed = optional if world.is_upstream(optional.owner.module) else field
            symbol = blamed.owner.child(blamed.name)
            earlier = optional.owner.child(optional.name).plain
            message = f"`{field.name}` has no default, and follows `{earlier}`, which has one"
            remedy = f"Give `{field.name}` a default, or make the class `kw_only`."
            return [
                FIELD_ORDER_CONFLICT.failure(
                    symbol, message, remedy, detail=field.name, exception="TypeError"
                )
            ]
    return []


def abstract(world: World, ref: Ref) -> Verdict:
    line = classes.lineage(world, ref)
    if _ABSTRACT_MARKS.isdisjoint(line.marks) or line.is_protocol:
        return Ok(line.opaque)
    failures, hidden = [], False
    for position, ancestor in enumerate(line.order):
        for name in world.layout(ancestor).abstract if isinstance(ancestor, Ref) else ():
            place = members.find(world, ref, name, None, True)
            if isinstance(place, Place) and place.owner == ancestor:
                if not world.is_upstream(place.owner.module):
                    return Ok(line.opaque)  # downstream leaves it abstract on purpose
                hidden |= any(not isinstance(earlier, Ref) for earlier in line.order[:position])
                message = (
                    f"`{place.symbol.plain}` is abstract, and `{ref.plain}` does not define it"
                )
                failures.append(_undefined(place.symbol, message))
    if not failures:
        return Ok(line.opaque)
    return (
        Absent(tuple(failures), line.opaque, Doubt.BASE_MAY_DEFINE)
        if hidden
        else Fails(tuple(failures))
    )


def _hooks(world: World, ref: Ref, line: classes.Lineage) -> list[Failure]:
    """Inherited methods that only raise. They matter if upstream calls them."""
    failures = []
    for ancestor in (each for each in line.refs if world.is_upstream(each.module)):
        for name in world.layout(ancestor).hooks:
            place = members.find(world, ref, name, None, True)
            if isinstance(place, Place) and place.owner == ancestor:
                message = (
                    f"`{place.symbol.plain}` only raises, and `{ref.plain}` does not define it"
                )
                failures.append(_undefined(place.symbol, message, latent="quiet"))
    return failures


def _rejections(world: World, ref: Ref, line: classes.Lineage) -> Iterator[Failure]:
    """The ways in which the `class` statement no longer suits its bases."""
    facts, scope = world.class_facts(ref), evaluate.Scope(world, ref.module)
    for expr in facts.bases:
        generic = expr if isinstance(expr, Op) and expr.op == "index" else None
        base = scope.value(generic.args[0] if generic else expr)
        if not isinstance(base, Function | Class) or not world.is_upstream(base.ref.module):
            continue
        if isinstance(base, Function):
            if not world.function(base.ref).decorators:
                yield _rejected(base.ref, "is a function, not a class", "Extend what it makes.")
        elif generic and (count := _type_parameters(world, base.ref)) not in (
            None,
            _count(generic),
        ):
            problem = f"takes {count or 'no'} type argument{'s' * (count != 1)}"
            yield _rejected(base.ref, problem, "Give it as many." if count else "Drop them.")
    keywords = tuple(name for name, _ in facts.keywords if name != "metaclass")
    hook = members.find(world, ref, "__init_subclass__", ref, True) if line.upstream else None
    if isinstance(hook, Place) and not line.metaclass and "" not in keywords:
        found = signatures.signature(world, members.bind(world, hook.value, Class(ref)))
        for wrong, name, symbol in mismatches(found, Arguments(0, keywords)) if found else ():
            verb = "requires" if wrong is Wrong.MISSING else "does not take"
            yield _rejected(symbol, f"{verb} `{name}`", "Change the class's keywords.", name)


def _rejected(symbol: Ref, problem: str, remedy: str, detail: str = "") -> Failure:
    message = f"`{symbol.plain}` {problem}"
    return BASE_REJECTS_CLASS.failure(symbol, message, remedy, detail=detail, exception="TypeError")


def _undefined(method: Ref, message: str, latent: Latent = "") -> Failure:
    remedy = f"Define `{method.last}`."
    return ABSTRACT_METHOD_ADDED.failure(method, message, remedy, detail=method.last, latent=latent)


def _type_parameters(world: World, ref: Ref) -> int | None:
    """How many it takes: none, or those in `Generic[...]` if none is optional or variadic."""
    scope, line = evaluate.Scope(world, ref.module), classes.lineage(world, ref)
    if not (
        members.hidden(world, ref) or line.marks - {"abc.ABC", "abc.ABCMeta", "builtins.object"}
    ):
        is_generic = any(
            world.class_facts(each).is_generic or world.member(each, "__class_getitem__")
            for each in line.refs
        )
        return None if is_generic else 0
    for base in world.class_facts(ref).bases:
        if isinstance(base, Op) and base.op == "index" and scope.value(base.args[0]) == _GENERIC:
            made = [world.binding(ref.module, dotted(each)) for each in _items(base)]
            plain = all(
                isinstance(call, Call)
                and dotted(call).endswith("TypeVar")
                and "default" not in dict(call.keywords)
                for call in made
            )
            return len(made) if plain else None
    return None


def _items(subscript: Op) -> tuple[Expr, ...]:
    index = subscript.args[1]
    return index.args if isinstance(index, Op) and index.op == "tuple" else (index,)


def _count(subscript: Op) -> int:
    return len(_items(subscript))


@FAMILY.confirms(ABSTRACT_METHOD_ADDED, any_status=True)
def _if_it_is_needed(pair: Pair, found: Difference) -> Ruling:
    if found.status != "introduced":
        return found.dropped(Shared.LATENT_AND_OLD()) if found.failure.latent else found
    return (_if_hook_is_called if found.failure.latent else _if_instantiated)(pair, found)


def _if_instantiated(pair: Pair, found: Difference) -> Ruling:
    side, world, ref = pair.change.new, pair.after.world, pair.defined
    is_called = is_called_downstream(world, ref)
    if not is_called and side.subclasses(ref):
        return found.dropped(Why.ONLY_A_BASE())
    owner = found.failure.symbol.owner
    methods = [members.value_of(world, Class(owner), n, False) for n in world.layout(owner).bound]
    is_for_instances = any(m is None or getattr(m, "mode", "") == "function" for m in methods)
    is_marker = not (world.layout(ref).bound or world.class_facts(ref).decorators)
    if is_marker and not is_called and not _is_handed_on(world, ref):
        return found.doubted(Why.MAY_NOT_BE_BUILT())
    if is_called or is_for_instances or upstream_reads.reader(side, ref, found.failure.detail):
        return found
    return found.doubted(Why.MAY_NOT_BE_BUILT())


def _is_handed_on(world: World, ref: Ref) -> bool:
    """Whether downstream passes, stores or returns the class, or has its name in a string."""
    for module in within_budget(world.spelling("downstream", ref.last)):
        if any(each.kind in ("text", "argument") for each in world.mentions(module, ref.last)):
            return True
        unit, interface = Unit(world, module), world.interface(module)
        held = [arg for node in unit.uses.nodes for arg in _held(node)]
        held += [exit.value for exits in unit.uses.exits.values() for exit in exits]
        held += [m.value for each in interface.members.values() for m in each.values()]
        if any(getattr(unit.scope.node(each), "name", "") == ref.name for each in held):
            return True
    return False


def _held(node: Expr) -> tuple[Expr, ...]:
    if isinstance(node, Op) and node.op in ("store", "dict", "list", "tuple"):
        return node.args
    return children(node)[1:] if isinstance(node, Call) else ()


def _if_hook_is_called(pair: Pair, found: Difference) -> Ruling:
    side, ref, name = pair.change.new, pair.defined, found.failure.detail
    reader = None if side.subclasses(ref) else upstream_reads.reader(side, ref, name, certain=True)
    if reader is None:
        return found.dropped(Why.HOOK_NOT_CALLED(name))
    proved = found.proved(Proof("new", *reader, "upstream calls it here"))
    return proved.doubted(Why.HOOK_MAY_BE_OPTIONAL())

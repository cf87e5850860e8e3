"""What a value takes when it is called, through constructors, decorators and forwarding."""

from __future__ import annotations

from msgspec.structs import replace

from stages.model.expr import Attr, Call, Expr, Kind, Lit, Op, Param, children, dotted
from stages.model.facts import Forward
from stages.model.library import (
    ARGUMENT_SUPPLIERS,
    BACKEND_OPTIONS,
    CALL_METHODS,
    LAUNCH_OPTIONS,
    PLAIN_DECORATORS,
    RECORD_BASES,
)
from stages.model.reasons import Decorator, Metaclass, Opaque, OutsideBase, OwnNew
from stages.model.verdict import Ref
from stages.semantics.binding import (
    COMPUTED,
    NAMED,
    POSITIONAL,
    Arguments,
    Binder,
    Mismatch,
    Signature,
    Slot,
    Wrong,
    supplied,
)
from stages.semantics.infer import (
    classes,
    containers,
    decorators,
    evaluate,
    members,
    models,
    records,
    types,
)
from stages.semantics.values import (
    Anonymous,
    Class,
    Either,
    Function,
    Generated,
    Instance,
    Items,
    Partial,
    Super,
    Table,
    Value,
    has_unknown,
    is_none,
    options,
    present,
    sole,
)
from stages.world import World, query

_ANY_KEYWORD = "kwargs"


def arguments_of(scope: evaluate.Scope, call: Call) -> Arguments:
    count, exact, more_positional = 0, 0, False
    for arg in call.args:
        if type(arg) is Op and arg.op == "star":
            spread = containers.structure(scope.world, scope.value(arg.args[0]))
            more_positional |= not isinstance(spread, Items)
            count += len(spread.items) if isinstance(spread, Items) else 0
        else:
            count += 1
        exact = exact if more_positional else count
    keywords: list[str] = []
    more_keywords = undecided = False
    for name, expr in call.keywords:
        if name:
            keywords.append(name)
            continue
        value = scope.value(expr)
        undecided |= isinstance(value, Either) and value.undecided
        tables = [option for option in present(value) if isinstance(option, Table)]
        more_keywords |= not isinstance(value, Table) or value.open
        tables = [] if has_unknown(value) else tables
        keywords += [key for table in tables for key in table.items if isinstance(key, str)]
    return Arguments(
        count, tuple(dict.fromkeys(keywords)), more_positional, more_keywords, exact, undecided
    )


@query()
def signature(world: World, value: Value) -> Signature | None:
    match value:
        case Function():
            return _function(world, value)
        case Class():
            return _constructor(world, value.ref)
        case Generated():
            made = _generated(world, value.ref)
            own = () if value.bound else (Slot("self", "positional", True, made.symbol),)
            return replace(made, slots=own + made.slots)
        case Instance():
            return signature(world, call_method(world, value))
        case Anonymous():
            here = Ref("", "<lambda>")
            return Signature(
                tuple(Slot(p.name, p.kind, p.required, here) for p in value.parameters), here
            )
        case Partial():
            inner = signature(world, sole(value.function))
            return inner and given(inner, value.count, value.keywords)
    return None


def call_method(world: World, instance: Instance) -> Function | None:
    bases = classes.lineage(world, instance.ref).outside
    for name in ("__call__", *(CALL_METHODS[base] for base in bases if base in CALL_METHODS)):
        if isinstance(method := members.value_of(world, instance, name, False), Function):
            return method
    return None


def declared(world: World, ref: Ref) -> Signature:
    """A function's own parameter list, and nothing more."""
    slots = tuple([Slot(p.name, p.kind, p.required, ref) for p in world.function(ref).parameters])
    return Signature(slots, ref, ref if world.is_upstream(ref.module) else None)


def filled_annotations(world: World, found: Signature, arguments: Arguments) -> tuple[Expr, ...]:
    """Those of the parameters that a call fills, as they are spelled."""
    slots = (*found.positional[: arguments.exact], *map(found.named, arguments.keywords))
    return tuple([annotation(world, slot) for slot in slots if slot])


def annotation(world: World, slot: Slot) -> Expr:
    if not slot.symbol.module:
        return None
    if not world.is_function(slot.symbol):
        field = world.member(slot.symbol.owner, slot.symbol.last)
        return field.annotation if field else None
    for parameter in world.function(slot.symbol).parameters:
        if parameter.name == slot.name:
            return parameter.annotation
    return None


def _function(world: World, function: Function) -> Signature:
    ref, facts = function.ref, world.function(function.ref)
    found = declared(world, ref)
    if forward := world.forward(ref):
        bindings = function.closure
        if function.receiver and facts.parameters:
            bindings += (((ref.name, facts.parameters[0].name), function.receiver),)
        scope = evaluate.Scope(world, ref.module, bindings=bindings)
        inner = _target(scope, forward.call.func)
        if inner := inner or _last_constructor(scope, forward.call.func):
            relay = inner.relay or (ref if world.is_downstream(ref.module) else None)
            found = replace(_forwarded(found, forward, inner), relay=relay)
    takes_anything = found.has("*") and found.has("**")
    if facts.overloads and (takes_anything or ref.name in facts.overloads):
        overloads = tuple(declared(world, Ref(ref.module, name)) for name in facts.overloads)
        found = replace(found, overloads=overloads)
    for decorator in reversed(facts.decorators):
        found = _decorated(world, ref, found, decorator)
    if function.launch:
        launch = [
            Slot(name, "keyword", False, ref) for name in LAUNCH_OPTIONS if not found.named(name)
        ]
        slots = found.slots + tuple(launch)
        found = replace(found, slots=slots, binder="launch", also_takes=BACKEND_OPTIONS)
    return given(found, 1, ()) if function.receiver else found


def _target(scope: evaluate.Scope, callee: Expr) -> Signature | None:
    """A class that an attribute holds may be a subclass, which supplies what its base requires."""
    value = sole(scope.value(callee))
    found = signature(scope.world, value)
    if found and isinstance(value, Class) and not value.exact and isinstance(callee, Attr):
        return given(found, 0, tuple(slot.name for slot in found.slots))
    return found


def _last_constructor(scope: evaluate.Scope, callee: Expr) -> Signature | None:
    """What `super().__init__` takes where it is a model's, or `object`'s."""
    base = (
        scope.value(callee.base) if isinstance(callee, Attr) and callee.name == "__init__" else None
    )
    if not isinstance(base, Super) or not scope.world.is_upstream(base.after.module):
        return None
    ref, line = base.receiver.ref, classes.lineage(scope.world, base.receiver.ref)
    record = records.own_record(scope.world, ref)
    if record and record.family == "pydantic":
        return _generated(scope.world, ref)
    is_mixin = "mixin" in base.after.last.lower()
    return None if line.opaque or is_mixin else Signature((), base.after.child("__init__"))


def given(found: Signature, count: int, keywords: tuple[str, ...]) -> Signature:
    overloads = tuple(given(each, count, keywords) for each in found.overloads)
    return replace(found, slots=supplied(found.slots, count, keywords), overloads=overloads)


def _decorated(world: World, ref: Ref, found: Signature, decorator: Expr) -> Signature:
    name = dotted(decorator).rpartition(".")[2]
    if name in ARGUMENT_SUPPLIERS:
        keys = _keys_in(decorator)
        if name == "autotune":  # its configurations are often built elsewhere
            keys += tuple(slot.name for slot in found.slots if slot.name.isupper())
        return given(found, 0, keys)
    if name in PLAIN_DECORATORS:
        return found
    wrapper = decorators.wrapper_of(world, ref.module, decorator)
    if wrapper is True:
        return found
    if wrapper is not False:
        outer, forward = declared(world, wrapper[0]), world.forward(wrapper[0])
        adapts = not forward and not outer.has("**") and len(outer.positional) > 1
        if adapts or not (outer.has("*") or outer.has("**")):
            return replace(outer, symbol=found.symbol, upstream=found.upstream or outer.upstream)
        if forward and isinstance(forward.call.func, Param) and forward.call.func == wrapper[1]:
            merged = _forwarded(outer, forward, found)
            return replace(merged, symbol=found.symbol, upstream=found.upstream or outer.upstream)
    return replace(found, opaque=(*found.opaque, Decorator(name, tuple(_texts_in(decorator)))))


def _forwarded(outer: Signature, forward: Forward, inner: Signature) -> Signature:
    """Put the callee's remaining parameters in place of `*args` and `**kwargs`."""
    if inner.overloads:
        return outer
    fixed = {name for name, _ in forward.call.keywords}
    own = {slot.name for slot in outer.slots if slot.kind in NAMED}
    rest = supplied(inner.slots, len(forward.call.args), forward.given)
    slots = [slot for slot in outer.slots if slot.kind in POSITIONAL]
    later = [slot for slot in outer.slots if slot.kind == "keyword"]
    later += [Slot(name, "keyword", False, outer.symbol) for name in forward.taken]
    by_position = forward.args
    for slot in rest:
        by_name = forward.kwargs and slot.kind in NAMED and slot.name not in (*own, *forward.taken)
        if slot.name in fixed:
            by_position = False
        elif slot.kind == "*":
            slots += [slot] if forward.args else []
        elif slot.kind == "**":
            later += [slot] if forward.kwargs else []
        elif by_position and slot.kind in POSITIONAL:
            slots.append(slot if by_name else replace(slot, kind="positional"))
        elif by_name:
            later.append(replace(slot, kind="keyword"))
    slots += [slot for slot in outer.slots if slot.kind == "*" and not forward.args]
    later += [slot for slot in outer.slots if slot.kind == "**" and not forward.kwargs]
    upstream = outer.upstream or inner.upstream
    found = Signature((*slots, *later), outer.symbol, upstream, outer.opaque + inner.opaque)
    if not forward.kwargs:
        return found
    is_outer = inner.binder == "validated dataclass" and not forward.args
    return replace(found, binder="model" if is_outer else inner.binder, also_takes=inner.also_takes)


def _constructor(world: World, ref: Ref) -> Signature | None:
    line = classes.lineage(world, ref)
    if members.is_enum(world, ref):
        return None
    maker = line.metaclass and signature(world, call_method(world, Instance(line.metaclass)))
    if maker and not (maker.has("*") or maker.has("**")):
        return maker
    init = sole(members.value_of(world, Instance(ref), "__init__", False))
    hidden = (
        each for each in members.hidden(world, ref) if isinstance(each, Decorator | Metaclass)
    )
    opaque = list[Opaque](
        each for each in hidden if not decorators.is_idle(world, ref, each, "__init__")
    )
    new = members.find(world, ref, "__new__", None, True)
    if isinstance(new, members.Place) and isinstance(new.value, Function):
        if init is None or (isinstance(init, Generated) and not init.ref.module):
            init = Function(new.value.ref, receiver=Class(ref))
        else:  # it may give an object of another class, with another `__init__`
            opaque.append(OwnNew(new.symbol.plain))
    found = signature(world, init)
    if found is None:
        return None
    symbol = found.symbol if found.symbol.module else (line.upstream or ref).child("__init__")
    upstream = found.upstream or (symbol if world.is_upstream(symbol.module) else None)
    return replace(found, symbol=symbol, upstream=upstream, opaque=(*found.opaque, *opaque))


def _generated(world: World, ref: Ref) -> Signature:
    record = records.own_record(world, ref) if ref.module else None
    if record is None:
        return Signature((), ref)
    line, symbol = classes.lineage(world, ref), ref.child("__init__")
    binder = _binder(world, ref, record)
    is_validated = binder != "python"
    handled = models.handled_keys(world, ref) if is_validated else frozenset()
    slots = []
    for field in records.fields(world, ref):
        name, aliases = field.name, models.keywords(world, ref, field) if is_validated else ()
        if record.family == "attrs":
            aliases = field.aliases if COMPUTED in field.aliases else ()
            name = field.aliases[0] if field.aliases and not aliases else name.lstrip("_")
        if field.init:
            kind: Kind = "keyword" if field.keyword_only else "either"
            required = field.required and handled.isdisjoint(aliases or (name,))
            declarer = field.owner.child(field.name)
            slots.append(Slot(name, kind, required, declarer, aliases, is_validated))
    slots.sort(key=lambda slot: slot.kind == "keyword")
    lenient = record.validates and _takes_extras(world, ref, record)
    if lenient or record.family == "typeddict":
        slots.append(Slot(_ANY_KEYWORD, "**", False, symbol))
    if record.family == "typeddict":
        slots.insert(0, Slot("items", "positional", False, symbol))
    upstream = line.upstream and line.upstream.child("__init__")
    return Signature(tuple(slots), symbol, upstream, line.opaque, (), binder, handled)


def unseen(world: World, found: Signature, wrong: list[Mismatch]) -> tuple[Opaque, ...]:
    """What may make a call bind after all. The ways of a base that makes records are known.

    The exception is a missing field that admits None, which has a default in pydantic 1.
    """
    lacking = {each.name for each in wrong if each.wrong is Wrong.MISSING}
    for slot in (slot for slot in found.slots if slot.is_validated and slot.name in lacking):
        scope = evaluate.Scope(world, slot.symbol.module)
        kind = types.declared(scope, annotation(world, slot))
        if has_unknown(kind) or any(map(is_none, options(kind))):
            return found.opaque
    known = {OutsideBase(name) for name in RECORD_BASES}
    return () if known.issuperset(found.opaque) else found.opaque


def _binder(world: World, ref: Ref, record: records.Record) -> Binder:
    if record.family == "pydantic":
        return "model"
    return "validated dataclass" if record.validates and models.major(world, ref) > 1 else "python"


def _takes_extras(world: World, ref: Ref, record: records.Record) -> bool:
    """A decorator that wraps pydantic's is held to the fields, as a type checker would hold it."""
    extra = models.extra(world, ref)
    return extra != "forbid" if extra or record.family == "pydantic" else False


def _keys_in(expr: Expr) -> tuple[str, ...]:
    own = expr.args[::2] if isinstance(expr, Op) and expr.op == "dict" else ()
    keys = tuple(key.text for key in own if isinstance(key, Lit))
    return keys + tuple(key for child in children(expr) for key in _keys_in(child))


def _texts_in(expr: Expr) -> list[str]:
    """The names that a decorator is given: one that renames a keyword must differ by them."""
    if isinstance(expr, Lit):
        return [expr.text] if expr.text.isidentifier() and expr.kind == "str" else []
    keywords = [name for name, _ in expr.keywords] if isinstance(expr, Call) else []
    return keywords + [text for child in children(expr) for text in _texts_in(child)]

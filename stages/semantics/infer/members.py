"""Attributes of classes, instances and other values."""

from __future__ import annotations

from fnmatch import fnmatchcase

from msgspec import Struct

from stages.model.expr import DELETED, UNBOUND, Call, Def, Op, dotted
from stages.model.facts import Member
from stages.model.library import (
    BASE_MEMBERS,
    DESCRIPTIONS,
    ENUM_BASES,
    PLAIN_DECORATORS,
    RECORD_BASES,
)
from stages.model.reasons import (
    ComputedNames,
    Decorator,
    Doubt,
    Getattr,
    Metaclass,
    Opaque,
    OutsideBase,
    StubOf,
)
from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.infer import (
    call_results,
    classes,
    decorators,
    definitions,
    evaluate,
    generics,
    interpret,
    names,
    probes,
    proxies,
    records,
    types,
)
from stages.semantics.values import (
    CUT,
    SELF,
    UNDECIDED,
    UNTYPED,
    Anonymous,
    Broken,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Found,
    Function,
    Generated,
    Instance,
    Items,
    Method,
    Missing,
    Module,
    Partial,
    Super,
    Table,
    Value,
    either,
    is_none,
    options,
    present,
    widen,
)
from stages.world import World, query

OF_INSTANCES = frozenset(
    {*dir(object), "__dict__", "__module__", "__weakref__", "__annotations__", "__slots__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__attrs_attrs__", "__match_args__"}
    | {"__orig_bases__", "__abstractmethods__", "__parameters__", "__type_params__"}
    | {"__firstlineno__", "__static_attributes__", "__final__"}
)
_OF_CLASSES = frozenset({*dir(type), *OF_INSTANCES, "__class_getitem__"})
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


class Place(Struct, frozen=True):
    """Where a member is defined. `value` is set for what has no per-instance state."""

    owner: Ref
    symbol: Ref
    value: Value = None  # a function or a class
    on_class: bool = True
    settable: bool = True
    lazy: bool = False  # it is only declared, or set by methods other than the constructor
    doubt: Doubt | None = None


def lookup(world: World, base: Value, name: str) -> Place | Found | Missing | None:
    """Whether one value has an attribute, without working out its type. None: nobody can tell."""
    if type(base) is Instance:
        ref = proxies.holder(world, base, name).ref if base.behind else base.ref
        return find(world, ref, name, None, False)
    if type(base) is Module:
        return names.attribute(world, base.name, name, False)
    if type(base) is Class:
        return find(world, base.ref, name, None, True)
    if type(base) is Super:
        return find(world, base.receiver.ref, name, base.after, True)
    return None


def value_of(world: World, base: Value, name: str, typed: bool) -> Value:
    match base:
        case Instance() | Class() | Super():
            return _bound(world, base, name)
        case Module():
            found = names.attribute(world, base.name, name, typed)
            if isinstance(found, Missing):
                return Broken(found)
            if type(found.value) is Instance:  # other modules may put another in its place
                return widen(found.value)
            return UNTYPED if found.value is None and world.is_upstream(base.name) else found.value
        case Either():
            values = [value_of(world, o, name, typed) for o in base.options if not is_none(o)]
            working = [value for value in values if not isinstance(value, Broken)]
            return either(working or values, base.undecided)
        case External():
            return names.external(f"{base.name}.{name}")
        case Builtin(kind="signature" | "code"):
            return probes.signature_attribute(base, name)
        case Builtin() | Table() | Items():
            return Method(base, name)
        case Const(value=str()) if name in constants.STRING_METHODS or not base.probe:
            return Method(base, name)
        case Const(probe=True) if base.value is not None:
            return probes.version_field(base, name)
        case Function():
            return probes.function_attribute(world, base, name)
    return UNDECIDED if base is UNDECIDED else None


@query()
def find(
    world: World, ref: Ref, name: str, after: Ref | None, on_class: bool
) -> Place | Missing | None:
    """Search the C3 order of `ref`, past `after`. With `on_class`, leave out instance state."""
    line = classes.lineage(world, ref)
    order = line.order[line.order.index(after) + 1 :] if after in line.order else line.order
    state: Place | None = None
    for ancestor in order:
        if not isinstance(ancestor, Ref):
            if _is_listed(ancestor, name):
                return state
            if (outside := _outside_member(world, ancestor, name)) or name == "__init__":
                return state or outside
        elif place := own(world, ancestor, name):
            if place.on_class and place.lazy:  # it is described for type checkers
                state = state or place
            elif place.on_class:
                return place if place.value or not state or state.on_class else state
            elif not on_class and (state is None or (state.lazy and not place.lazy)):
                state = place
    if state:
        return state
    nearest = next((a for a in order if isinstance(a, Ref) and world.is_upstream(a.module)), None)
    if name == "__init__" and nearest:
        return Place(nearest, nearest.child(name), Generated(Ref("")))
    if name in (_OF_CLASSES if on_class else OF_INSTANCES) or line.is_broken:
        return None
    if on_class and line.metaclass and not after:
        inherited = find(world, line.metaclass, name, None, False)
        if not isinstance(inherited, Missing):
            return inherited and Place(inherited.owner, inherited.symbol, doubt=inherited.doubt)
    if nearest is None:
        return None
    able = [each for each in hidden(world, ref) if not decorators.is_idle(world, ref, each, name)]
    causes = tuple(filter(None, [_if_it_may_supply(world, each, name) for each in able]))
    missing = Missing("member", nearest.child(name), causes)
    if any(fnmatchcase(name, pattern) for pattern in line.patterns):
        return Place(nearest, missing.symbol, on_class=on_class, doubt=Doubt.COMPUTED)
    if Getattr() not in missing.opaque:
        return missing
    is_served = not on_class and name != "__getattr__"
    getter = find(world, ref, "__getattr__", None, True) if is_served else None
    if isinstance(getter, Place):
        served = interpret.serve(world, bind(world, getter.value, Instance(ref)), name)
        if served is UNDECIDED:
            return missing
        if not isinstance(served, Broken):
            return Place(getter.owner, missing.symbol)
    return Missing("member", missing.symbol, tuple(o for o in causes if o != Getattr()))


def overridden(world: World, method: Ref) -> Place | None:
    """The member of a base that a method hides."""
    found = find(world, method.owner, method.last, method.owner, True)
    return found if isinstance(found, Place) else None


def has_own_hook(world: World, ref: Ref, name: str) -> bool:
    """Whether a class gets a special method from downstream."""
    found = find(world, ref, name, None, True)
    return isinstance(found, Place) and world.is_downstream(found.owner.module)


def own(world: World, ref: Ref, name: str) -> Place | None:
    """A class's own definition of a member."""
    return _own(world, ref, name) if world.member(ref, name) or name == "__init__" else None


@query()
def _own(world: World, ref: Ref, name: str) -> Place | None:
    member = world.member(ref, name)
    if member is None:
        generated = name == "__init__" and records.generates_init(world, ref)
        return Place(ref, ref.child(name), Generated(ref)) if generated else None
    scope = evaluate.Scope(world, ref.module)
    leaves, _, unsure = names.reachable(scope, member.value)
    bound = [leaf for leaf in leaves if leaf not in (UNBOUND, DELETED)]
    described = not bound and not member.stores and not member.declared
    if described:
        scope = scope.as_types()  # described for type checkers, so supplied in some other way
        leaves = bound = [
            e for e in names.reachable(scope, member.value)[0] if e not in (UNBOUND, DELETED)
        ]
        if not bound:
            return None
    if not bound:
        is_field = member.declared and (member.shared or records.own_record(world, ref))
        constructed = is_field or any(method in _CONSTRUCTORS for method, _ in member.stores)
        lazy = not constructed and not member.shared
        return Place(ref, ref.child(name), on_class=member.shared, lazy=lazy)
    doubt = Doubt.CONDITIONAL if len(bound) < len(leaves) and not member.stores else None
    is_data = member.declared or (member.stores and not isinstance(bound[0], Def))
    value = None if is_data else either(map(scope.value, bound), unsure)
    if not all(isinstance(o, Function | Class | Anonymous | Partial) for o in options(value)):
        return Place(ref, ref.child(name), lazy=described, doubt=doubt)
    read_only = isinstance(value, Function) and value.mode == "property" and not member.settable
    return Place(ref, ref.child(name), value, True, not read_only, described, doubt)


@query(())
def hidden(world: World, ref: Ref) -> tuple[Opaque, ...]:
    """All that might give a class members which its own source does not show."""
    line = classes.lineage(world, ref)
    found = list[Opaque](line.opaque)
    for ancestor in line.refs:
        facts = world.class_facts(ancestor)
        if world.member(ancestor, "__getattr__"):
            found.append(Getattr())
        if facts.dynamic:
            found.append(ComputedNames(ancestor.plain))
        if not records.own_record(world, ancestor):
            names = [dotted(decorator).rpartition(".")[2] for decorator in facts.decorators]
            found += [Decorator(name) for name in names if name not in PLAIN_DECORATORS]
    if line.metaclass:
        found.append(Metaclass(line.metaclass.plain))
    return tuple(sorted(dict.fromkeys(found), key=str))


def is_enum(world: World, ref: Ref) -> bool:
    return not ENUM_BASES.isdisjoint(classes.lineage(world, ref).outside)


def is_inherited_from_outside(world: World, ref: Ref, name: str) -> bool:
    """Whether a base that is neither upstream's nor downstream's is known to have a member."""
    line = classes.lineage(world, ref)
    return any(_is_listed(b, name) or _outside_member(world, b, name) for b in line.opaque) or any(
        own(world, each, name) for each in line.refs if world.is_context(each.module)
    )


def _is_listed(base: Opaque, name: str) -> bool:
    return isinstance(base, OutsideBase) and name in BASE_MEMBERS.get(base.name, ())


def _outside_member(world: World, base: Opaque, name: str) -> Place | None:
    """Of what every object has, only `__init__` is looked for, and not in a maker of records."""
    if not isinstance(base, OutsideBase):
        return None
    if name in OF_INSTANCES and (name != "__init__" or base.name in RECORD_BASES):
        return None
    found = definitions.member(world, base.name, name)
    return found if isinstance(found, Place) else None


def _if_it_may_supply(world: World, cause: Opaque, name: str) -> Opaque | None:
    if not isinstance(cause, OutsideBase):
        return cause
    if definitions.member(world, cause.name, name) is not definitions.Lacks.SURELY:
        return cause
    ref = definitions.class_named(world, cause.name)
    return StubOf(cause.name) if ref and definitions.is_stub(world, ref) else None


@query()
def _bound(world: World, base: Instance | Class | Super, name: str) -> Value:
    base = proxies.holder(world, base, name) if isinstance(base, Instance) else base
    receiver = base.receiver if isinstance(base, Super) else base
    if name == "__class__":
        return Class(receiver.ref, receiver.exact) if isinstance(receiver, Instance) else None
    if name in probes.FIELD_LISTS and (fields := probes.field_names(world, receiver.ref)):
        return fields
    place = lookup(world, base, name)
    if not isinstance(place, Place):
        return Broken(place) if isinstance(place, Missing) else None
    if not DESCRIPTIONS.isdisjoint(classes.lineage(world, place.owner).outside):
        return None
    if place.value:
        undecided = isinstance(place.value, Either) and place.value.undecided
        value = either([bind(world, o, receiver) for o in options(place.value)], undecided)
    else:
        value = _of_argument(world, receiver, place) or _state(world, receiver.ref, name)
        value = Instance(receiver.ref) if value is SELF else value
    return UNTYPED if value is None and world.is_upstream(place.owner.module) else value


def bind(world: World, value: Value, receiver: Instance | Class) -> Value:
    """What a class attribute becomes when it is read from `receiver`."""
    on_instance = isinstance(receiver, Instance)
    if isinstance(value, Generated):
        return Generated(value.ref, on_instance)
    if isinstance(value, Anonymous) and on_instance:
        return Partial(value, 1, ())
    if not isinstance(value, Function) or value.mode == "staticmethod" or value.receiver:
        return value
    if value.mode == "classmethod":
        return Function(value.ref, value.mode, Class(receiver.ref, receiver.exact))
    if value.ref.name.endswith("__new__"):
        return value
    if not on_instance:
        return value if value.mode == "function" else None
    method = Function(value.ref, "function", receiver, closure=value.closure)
    return method if value.mode == "function" else widen(call_results.returned(world, method, ()))


def _of_argument(world: World, receiver: Instance | Class, place: Place) -> Value:
    """The type of a data attribute that a generic class declares, with the class's arguments."""
    variables = generics.bindings(world, receiver, place.owner)
    member = world.member(place.owner, place.symbol.last) if variables else None
    if member is None:
        return None
    scope = evaluate.Scope(world, place.owner.module, bindings=variables)
    declared = types.declared(scope, member.annotation)
    return None if _is_descriptor(world, declared) else declared


@query()
def _state(world: World, ref: Ref, name: str) -> Value:
    """The type of a data attribute: what the nearest class declares, or else stores."""
    inferred, cut = True, None
    for ancestor in classes.lineage(world, ref).refs:
        member = world.member(ancestor, name)
        if member is None:
            continue
        scope = evaluate.Scope(world, ancestor.module)
        if not member.stores and is_enum(world, ancestor) and not name.startswith("_"):
            return Instance(ancestor)
        typed = [s.args[0] for _, s in member.stores if isinstance(s, Op) and s.op == "typed"]
        for annotation in (member.annotation, *typed):
            if present(declared := types.declared(scope, annotation)):
                if annotation is member.annotation and _is_descriptor(world, declared):
                    return None
                stored = _stored(scope, member) if declared == Builtin("bool") else None
                return stored if isinstance(stored, Const) or stored is UNDECIDED else declared
        stored = _stored(scope, member) if inferred else None
        if present(stored):
            return stored
        # A subclass that stores something unknown may have replaced what its base stores.
        inferred = inferred and is_none(stored)
        cut = CUT if CUT in options(stored) else cut
    return cut


def _stored(scope: evaluate.Scope, member: Member) -> Value:
    values = [widen(scope.value(expr)) for _, expr in member.stores]
    if member.shared:  # a function that is stored on the class would be bound
        values = [None if _holds(value, Function, Anonymous) else value for value in values]
    if member.value != UNBOUND:
        value = widen(scope.value(member.value))
        is_field = isinstance(member.value, Call) and member.declared
        values.append(None if is_field or _is_descriptor(scope.world, value) else value)
    if any(_holds(value, Function, Class, Module) for value in values):
        values.append(None)  # it may be replaced, so it decides no guard
    return either(values)


def _holds(value: Value, *kinds: type) -> bool:
    return any(isinstance(option, kinds) for option in options(value))


def _is_descriptor(world: World, value: Value) -> bool:
    """Whether reading it from a class may give something else."""
    return isinstance(value, Instance) and any(
        isinstance(find(world, value.ref, method, None, True), Place)
        for method in ("__get__", "__set_name__")
    )

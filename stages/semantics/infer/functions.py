"""Functions as values, their decorators, and the types of their parameters."""

from __future__ import annotations

from stages.model.expr import Call, Parameter, dotted
from stages.model.library import CACHED_PROPERTIES, CONTEXT_MANAGERS, PLAIN_DECORATORS, PROPERTIES
from stages.model.verdict import Ref
from stages.semantics.infer import classes, decorators, definitions, evaluate, members, types
from stages.semantics.values import (
    SELF,
    Builtin,
    Class,
    Function,
    Instance,
    Mode,
    Module,
    Value,
    either,
    present,
)
from stages.world import Joined, World, query

_IMPLICIT_CLASSMETHODS = ("__init_subclass__", "__class_getitem__")


def decorator_names(world: World, ref: Ref) -> list[str]:
    return [dotted(decorator).rpartition(".")[2] for decorator in world.function(ref).decorators]


@query()
def defined(world: World, ref: Ref) -> Value:
    """What a `def` statement binds."""
    facts = world.function(ref)
    mode: Mode = "classmethod" if facts.owner and ref.last in _IMPLICIT_CLASSMETHODS else "function"
    for decorator, name in zip(facts.decorators, decorator_names(world, ref), strict=True):
        if name in PROPERTIES:
            return Function(ref, "property")
        if name in CACHED_PROPERTIES or name.lower().endswith("property"):
            return Function(ref, "cached property")
        if name.endswith(("staticmethod", "classmethod")):
            mode = "staticmethod" if name.endswith("staticmethod") else "classmethod"
        elif name not in PLAIN_DECORATORS:
            maker = evaluate.Scope(world, ref.module).value(decorator)
            if isinstance(maker, Class):
                getter = members.find(world, maker.ref, "__get__", None, True)
                caller = members.find(world, maker.ref, "__call__", None, True)
                if not isinstance(caller, members.Place):
                    is_descriptor = isinstance(getter, members.Place)
                    return None if is_descriptor else Instance(maker.ref, True)
    return Function(ref, mode)


@query(False)
def changes_result(world: World, ref: Ref) -> bool:
    """Whether a decorator's wrapper makes a coroutine function of a plain one, or the reverse."""
    facts = world.function(ref)
    for decorator, name in zip(facts.decorators, decorator_names(world, ref), strict=True):
        wrapper = name not in PLAIN_DECORATORS and decorators.wrapper_of(
            world, ref.module, decorator
        )
        if isinstance(wrapper, tuple) and world.function(wrapper[0]).is_async != facts.is_async:
            values = world.returns(wrapper[0]).values
            passes_on = all(isinstance(v, Call) and v.func == wrapper[1] for v in values)
            if not (facts.is_async and passes_on):
                return True
    return False


@query(None)
def builder(world: World, ref: Ref) -> Ref | None:
    """A decorator's wrapper that gives an object of its own making in place of the result."""
    facts = world.function(ref)
    for decorator, name in zip(facts.decorators, decorator_names(world, ref), strict=True):
        if name in CONTEXT_MANAGERS:
            return None
        wrapper = name not in PLAIN_DECORATORS and decorators.wrapper_of(
            world, ref.module, decorator
        )
        if isinstance(wrapper, tuple) and (values := world.returns(wrapper[0]).values):
            scope = evaluate.Scope(world, wrapper[0].module)
            if all(isinstance(v, Call) and isinstance(scope.value(v.func), Class) for v in values):
                return wrapper[0]
    return None


@query()
def parameter(world: World, ref: Ref, name: str) -> Value:
    facts = world.function(ref)
    position = next((i for i, p in enumerate(facts.parameters) if p.name == name), None)
    if position is None or definitions.is_standard(ref):
        return None
    own = facts.parameters[position]
    if own.kind in ("*", "**"):
        item = types.declared(evaluate.Scope(world, ref.module), own.annotation)
        if not isinstance(item, Instance):
            return Builtin("tuple" if own.kind == "*" else "dict")
        return Builtin("tuple", (item,)) if own.kind == "*" else Builtin("dict", (None, item))
    owner = Ref(ref.module, facts.owner)
    if facts.owner and position == 0:
        function = defined(world, ref)
        mode = function.mode if isinstance(function, Function) else "function"
        if mode == "classmethod" or ref.last == "__new__":
            return Class(owner, False)
        if mode != "staticmethod":
            return Instance(owner)
    if own.annotation is not None:
        declared = types.declared(evaluate.Scope(world, ref.module), own.annotation)
        return (Instance(owner) if facts.owner else None) if declared is SELF else declared
    base = members.overridden(world, ref) if facts.owner else None
    if base and isinstance(base.value, Function):
        by_position = ref.last != "__init__"
        return _counterpart(world, facts.parameters, position, base.value.ref, by_position)
    return None


@query()
def patched_parameter(world: World, ref: Ref, name: str, target: Ref) -> Value:
    """A parameter of a function that downstream assigns to `target`."""
    parameters = world.function(ref).parameters
    owner_name, _, attribute = target.name.rpartition(".")
    host = Ref(target.module, owner_name)
    is_receiver = bool(owner_name and parameters and parameters[0].name == name)
    declared = parameter(world, ref, name)
    if is_receiver and name in ("self", "cls"):
        if isinstance(declared, Instance | Class) and classes.is_subclass(
            world, declared.ref, host
        ):
            return declared
        return Instance(host) if name == "self" else Class(host, False)
    if present(declared):
        return declared
    base: Value = Class(host) if owner_name else Module(host.module)
    original = members.value_of(world, base, attribute, False)
    position = next((i for i, p in enumerate(parameters) if p.name == name), None)
    if not isinstance(original, Function) or position is None:
        return None
    if is_receiver and original.mode == "function":
        return Instance(host)
    return _counterpart(world, parameters, position, original.ref, True)


def mixed_in(joined: Joined, receiver: Instance | Class) -> Value:
    """In a mixin, `self` or `cls` is one of the classes that mix it with upstream's."""
    if classes.lineage(joined.world, receiver.ref).upstream:
        return receiver
    hosts = joined.subclasses(receiver.ref)
    return either(type(receiver)(host, False) for host in hosts) or receiver


def inherited(world: World, ref: Ref, name: str, original: Ref) -> Value:
    """The type that a parameter has in the function which `ref` overrides or replaces."""
    parameters = world.function(ref).parameters
    position = [each.name for each in parameters].index(name)
    return _counterpart(world, parameters, position, original, True)


def _counterpart(
    world: World, parameters: tuple[Parameter, ...], position: int, other: Ref, by_position: bool
) -> Value:
    """The type of the same parameter of `other`: by name, or else by position."""
    theirs = [p.name for p in world.function(other).parameters if p.kind not in ("*", "**")]
    name = parameters[position].name
    if name not in theirs:
        renamed = by_position and len(theirs) == len(parameters)
        if not renamed or theirs[position] in [p.name for p in parameters]:
            return None
        name = theirs[position]
    return parameter(world, other, name)

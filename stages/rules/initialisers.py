"""Does a constructor that skips its base's leave unset something that upstream reads?"""

from stages.model.expr import UNBOUND, Attr, Param
from stages.model.verdict import Failure, Ref
from stages.semantics.infer import classes, evaluate, members, records
from stages.semantics.infer.members import Place
from stages.semantics.values import Function, Generated, Instance, present
from stages.world import World


def skipped_init(world: World, ref: Ref, init: Ref, kind: str = "__init__") -> list[Failure]:
    """The attributes that only a constructor which `init` never calls would set."""
    ran = _constructors_run(world, ref, init)
    if ran is None or _has_any_attribute(world, ref, init):
        return []
    return _unset(world, ref, ran, kind)


def unwritten_init(world: World, ref: Ref) -> list[Failure] | None:
    """The same for a class whose `__init__` is generated, or a mixin's. None for any other."""
    place = members.find(world, ref, "__init__", None, True)
    if not isinstance(place, Place) or not world.is_downstream(place.owner.module):
        return None
    if isinstance(place.value, Function):
        is_mixin = classes.lineage(world, place.owner).upstream is None
        return skipped_init(world, ref, place.value.ref) if is_mixin else None
    if place.value != Generated(ref) or not records.is_standard(world, ref):
        return None
    if members.has_own_hook(world, ref, "__getattr__"):
        return []
    after = _methods(world, ref, ["__post_init__"], None)
    found = skipped_init(world, ref, after[0]) if after else _unset(world, ref, set(), "__init__")
    fields = {field.name for field in records.fields(world, ref)}
    return [failure for failure in found if failure.detail not in fields]


def _unset(world: World, ref: Ref, ran: set[Ref], kind: str) -> list[Failure]:
    line = classes.lineage(world, ref)
    failures: dict[str, Failure] = {}
    for ancestor in line.refs:
        skipped = ancestor.child(kind)
        if skipped in ran or not world.is_upstream(ancestor.module):
            continue
        setters = [skipped, *_own_helpers(world, skipped)]
        for name in (name for each in setters for name in world.touches(each).stores):
            if name not in failures and not _set_elsewhere(world, line, name, ran, setters):
                failures[name] = _failure(ancestor.child(name), skipped, _reader(world, ref, name))
    return list(failures.values())


def _failure(attribute: Ref, skipped: Ref, reader: Ref | None) -> Failure:
    """With no reader in the class, it fails only if other code of upstream's reads it."""
    name, who = attribute.last, f"`{reader.plain}`" if reader else "upstream"
    message = f"{who} reads `{name}`, which only `{skipped.plain}` sets"
    remedy = f"Set `self.{name}`, or call the base's `{skipped.last}`."
    failure = ("base-init-skipped", name, attribute, message, remedy, "")
    return Failure(*failure, latent="" if reader else "quiet")


def _has_any_attribute(world: World, ref: Ref, init: Ref) -> bool:
    """Copied state and proxies are the usual reasons to skip a constructor."""
    return (
        members.has_own_hook(world, ref, "__getattr__")
        or world.class_facts(init.owner).dynamic
        or "__dict__" in world.touches(init).stores
    )


def _constructors_run(world: World, ref: Ref, init: Ref) -> set[Ref] | None:
    """None if it hands `self` to something that cannot be followed."""
    ran, pending = set(), [init]
    while pending:
        current = pending.pop()
        if current in ran:
            continue
        ran.add(current)
        facts, touches = world.function(current), world.touches(current)
        if not facts.parameters or not (facts.owner or facts.parameters[0].name == "self"):
            return None
        receiver = (current.name, facts.parameters[0].name), Instance(ref)
        scope = evaluate.Scope(world, current.module, bindings=(receiver,))
        for expr in touches.delegates:
            callees = present(scope.value(expr))
            is_init = isinstance(expr, Attr) and expr.name == "__init__"
            if not callees and (isinstance(expr, Param) or (not is_init and current == init)):
                return None
            if is_init and not callees and "__init__" not in touches.supers:
                return None
            pending += [callee.ref for callee in callees if isinstance(callee, Function)]
            generated = [c.ref for c in callees if isinstance(c, Generated) and c.ref.module]
            pending += _methods(world, ref, ["__post_init__"] * bool(generated), None)
        if "__post_init__" in touches.supers:
            pending += _methods(world, ref, ["__post_init__"], current.owner)
        if current == init or current.last in ("__init__", "__post_init__"):
            pending += _methods(world, ref, list(touches.loads), None)
    return ran


def _methods(world: World, ref: Ref, names: list[str], after: Ref | None) -> list[Ref]:
    places = (members.find(world, ref, name, after, True) for name in names)
    return [p.value.ref for p in places if isinstance(p, Place) and isinstance(p.value, Function)]


def _own_helpers(world: World, constructor: Ref) -> list[Ref]:
    """The private methods that, in their class, only the constructor calls."""
    owner = constructor.owner
    private = [name for name in world.touches(constructor).loads if name.startswith("_")]
    helpers = [name for name in private if name in world.layout(owner).bound]
    return [owner.child(name) for name in helpers if _users(world, owner, name) == [constructor]]


def _users(world: World, ref: Ref, name: str) -> list[Ref]:
    methods = [ref.child(method) for method in world.layout(ref).bound]
    return [method for method in methods if name in world.touches(method).loads]


def _set_elsewhere(
    world: World, line: classes.Lineage, name: str, ran: set[Ref], skipped: list[Ref]
) -> bool:
    if any(name in world.touches(function).stores for function in ran):
        return True
    setters = {"__init__", *(each.last for each in skipped)}
    for ancestor in line.refs:
        member = world.member(ancestor, name)
        if member and (
            member.value != UNBOUND or any(by not in setters for by, _ in member.stores)
        ):
            return True
        if member and member.declared and skipped[0].last == "__post_init__":  # a field
            return True
    return any(members.supplies(base, name) for base in line.opaque)


def _reader(world: World, ref: Ref, name: str) -> Ref | None:
    """A method that instances of `ref` really have and use, and that reads the attribute."""
    hidden: set[str] = {"__init__", "__post_init__"}
    live: list[Ref] = []
    for ancestor in classes.lineage(world, ref).refs:
        for method in world.layout(ancestor).bound:
            if method not in hidden:
                live.append(ancestor.child(method))
                if method not in world.touches(live[-1]).supers:
                    hidden.add(method)
    for reader in live:
        if name in world.touches(reader).loads:
            is_private = reader.last.startswith("_") and not reader.last.endswith("__")
            users = _users(world, reader.owner, reader.last) if is_private else []
            if not users or any(reader.last in world.touches(each).loads for each in live):
                return reader
    return None

"""What a subclass owes its upstream bases, apart from overrides."""

from collections.abc import Iterator

from stages.model.expr import UNBOUND, Attr, Param
from stages.model.verdict import Absent, Fails, Failure, Ok, Outcome, Ref, Verdict
from stages.semantics import classes, evaluate, members, records
from stages.semantics.members import Place
from stages.semantics.values import Function, Generated, Instance, present, sole
from stages.semantics.world import World

_ABSTRACT_MARKS = frozenset({"abc.ABC", "abc.ABCMeta", "typing.Protocol"})


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    if line.upstream is None or classes.BROKEN_BASE in line.opaque:
        return
    yield Outcome(row, "<creation>", "class", line.upstream, _verdict(_creation(world, ref, line)))
    if not world.layout(ref).abstract:
        yield Outcome(row, "<abstract>", "class", line.upstream, _abstract(world, ref, line))
    init = members.own(world, ref, "__init__")
    function = sole(init.value) if init else None
    if isinstance(function, Function) and world.is_downstream(function.ref.module):
        verdict = _verdict(skipped_init(world, ref, function.ref))
        yield Outcome(row, "<init>", "class", line.upstream, verdict, function.ref)


def skipped_init(world: World, ref: Ref, init: Ref) -> list[Failure]:
    """Attributes that only a constructor which `init` never calls would set, and that are read."""
    line, ran = classes.lineage(world, ref), _constructors_run(world, ref, init)
    if ran is None:
        return []
    failures: list[Failure] = []
    for ancestor in line.refs:
        skipped = ancestor.child("__init__")
        if skipped in ran or not world.is_upstream(ancestor.module):
            continue
        for name in world.touches(skipped).stores:
            reader = None if _set_elsewhere(world, line, name, ran) else _reader(world, ref, name)
            if reader and all(failure.detail != name for failure in failures):
                message = f"`{reader.plain}` reads `{name}`, which only `{skipped.plain}` sets"
                remedy = f"Set `self.{name}`, or call the base's `__init__`."
                failures.append(
                    Failure("base-init-skipped", name, ancestor.child(name), message, remedy, "")
                )
    return failures


def _verdict(failures: list[Failure]) -> Verdict:
    return Fails(tuple(failures)) if failures else Ok()


def _creation(world: World, ref: Ref, line: classes.Lineage) -> list[Failure]:
    assert line.upstream
    if not line.consistent:
        message = (
            f"the bases of `{ref.plain}` have no consistent order with `{line.upstream.plain}`"
        )
        return [
            Failure("base-order-conflict", "", line.upstream, message, "Reorder or drop a base.")
        ]
    record = records.own_record(world, ref)
    if not record or not record.init or record.family not in ("dataclass", "attrs", "msgspec"):
        return []
    optional = None
    for field in records.fields(world, ref):
        if field.keyword_only or not field.init:
            continue
        if not field.required:
            optional = field
        elif optional:
            blamed = optional if world.is_upstream(optional.owner.module) else field
            symbol = blamed.owner.child(blamed.name)
            earlier = optional.owner.child(optional.name).plain
            message = f"`{field.name}` has no default, and follows `{earlier}`, which has one"
            remedy = f"Give `{field.name}` a default, or make the class `kw_only`."
            return [Failure("field-order-conflict", field.name, symbol, message, remedy)]
    return []


def _abstract(world: World, ref: Ref, line: classes.Lineage) -> Verdict:
    if _ABSTRACT_MARKS.isdisjoint(line.marks) or line.is_protocol:
        return Ok(line.opaque)
    failures, hidden = [], False
    for position, ancestor in enumerate(line.order):
        for name in world.layout(ancestor).abstract if isinstance(ancestor, Ref) else ():
            place = members.find(world, ref, name, None, True)
            if isinstance(place, Place) and place.owner == ancestor:
                if not world.is_upstream(place.owner.module):
                    return Ok(line.opaque)  # downstream leaves it abstract on purpose
                hidden |= any(isinstance(earlier, str) for earlier in line.order[:position])
                message = (
                    f"`{place.symbol.plain}` is abstract, and `{ref.plain}` does not define it"
                )
                failures.append(
                    Failure(
                        "abstract-method-added",
                        name,
                        place.symbol,
                        message,
                        f"Define `{name}`.",
                        "",
                    )
                )
    if not failures:
        return Ok(line.opaque)
    doubt = "a base that cannot be seen may define it" if hidden else ""
    return Absent(tuple(failures), line.opaque, doubt) if hidden else Fails(tuple(failures))


def _constructors_run(world: World, ref: Ref, init: Ref) -> set[Ref] | None:
    """None if it hands `self` to something that cannot be followed."""
    ran, pending = set(), [init]
    while pending:
        current = pending.pop()
        if current in ran:
            continue
        ran.add(current)
        parameters, touches = world.function(current).parameters, world.touches(current)
        if not parameters or not (world.function(current).owner or parameters[0].name == "self"):
            return None
        scope = evaluate.Scope(
            world, current.module, bindings=(((current.name, parameters[0].name), Instance(ref)),)
        )
        for expr in touches.delegates:
            callees = present(scope.value(expr))
            pending += [callee.ref for callee in callees if isinstance(callee, Function)]
            is_init = isinstance(expr, Attr) and expr.name == "__init__"
            if not callees and (isinstance(expr, Param) or (not is_init and current == init)):
                return None
            if is_init and not callees and "__init__" not in touches.supers:
                return None
            for callee in callees:
                if isinstance(callee, Generated) and callee.ref.module:
                    pending.append(callee.ref.child("__post_init__"))
        for name in touches.loads if current == init or current.last == "__init__" else ():
            helper = members.find(world, ref, name, None, True)
            if isinstance(helper, Place) and isinstance(helper.value, Function):
                pending.append(helper.value.ref)
    return ran


def _set_elsewhere(world: World, line: classes.Lineage, name: str, ran: set[Ref]) -> bool:
    if any(name in world.touches(function).stores for function in ran):
        return True
    for ancestor in line.refs:
        member = world.member(ancestor, name)
        if member and (member.value != UNBOUND or any(by != "__init__" for by, _ in member.stores)):
            return True
    return any(members.supplies(base, name) for base in line.opaque)


def _reader(world: World, ref: Ref, name: str) -> Ref | None:
    """A method that instances of `ref` really have, and that reads the attribute."""
    hidden: set[str] = {"__init__"}
    for ancestor in classes.lineage(world, ref).refs:
        for method in world.layout(ancestor).bound:
            if method in hidden:
                continue
            touches = world.touches(ancestor.child(method))
            if name in touches.loads:
                return ancestor.child(method)
            if method not in touches.supers:
                hidden.add(method)
    return None

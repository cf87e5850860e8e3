"""What upstream does with a function or object that downstream hands it.

The thing is followed by name alone: through local variables, attributes of `self`, containers and
the arguments of upstream's own functions. Whatever else happens to it is not seen.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stages.evidence import conditions, upstream_calls
from stages.model.expr import Attr, Call, Choice, Expr, Global, Lit, Op, Param, children, leading
from stages.model.facts import Site
from stages.model.verdict import Contract, Ref
from stages.semantics.binding import Slot
from stages.semantics.infer import classes, evaluate, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Function, Instance, sole
from stages.world import Joined, World

MAX_HANDOVERS = 12  # parameters and attributes through which one thing is followed

_SAME = ("either", "or", "and", "typed", "assigned", "declared", "exclude", "await")
ADDING = ("append", "appendleft", "add", "insert", "setdefault")
COPYING = ("list", "tuple", "reversed", "sorted", "values", "copy")
Depths = dict[Expr, int]  # for each row that holds the thing, in how many containers it is


class Use(NamedTuple):
    unit: Unit
    site: Site
    member: str  # empty if the thing itself is called
    call: Call | None
    is_direct: bool  # it was not stored on the way, and no condition is around the use


class _Holder(NamedTuple):
    """A parameter of a function, an attribute of a class's instances, or a global."""

    owner: Ref
    name: str
    depth: int = 0
    is_direct: bool = True


def of_parameter(world: World, function: Ref, name: str, depth: int = 0) -> Iterator[Use]:
    """With a `depth`, of a container's items. Given a class or module, of its attribute."""
    return _followed(world, [_Holder(function, name, depth)])


def decorator_of(world: World, function: Ref) -> Slot | None:
    """The parameter to which the decorator next to a function is given it."""
    for decorator in world.function(function).decorators[-1:]:
        maker = sole(evaluate.Scope(world, function.module).value(decorator))
        found = signatures.signature(world, maker) if isinstance(maker, Function) else None
        return next(iter(found.positional), None) if found else None
    return None


def of_decorated(world: World, function: Ref) -> Iterator[Use]:
    slot = decorator_of(world, function)
    return of_parameter(world, slot.symbol, slot.name) if slot else iter(())


def of_result(side: Joined, contract: Contract, modules: Iterable[str]) -> Iterator[Use]:
    """The uses of what an override returns, from its calls in the given modules."""
    world, pending = side.world, list[_Holder]()
    for module in modules:
        lines = {each.line for each in upstream_calls.callers_in(side, contract, [module])}
        unit = Unit(world, module, contract.name)
        calls = (s.node for s in unit.uses.sites if s.kind == "call" and s.line in lines)
        rows = [row for row in calls if _callee(unit, row) == contract.name]
        yield from _uses(unit, dict.fromkeys(rows, 0).get, True, pending)
    yield from _followed(world, pending)


def of_looked_up(world: World, host: Ref) -> Iterator[Use]:
    """The uses of `getattr(self, name)` with a computed name, in upstream's bases of a class."""
    for ref in classes.lineage(world, host).refs:
        if world.is_upstream(ref.module) and world.spells(ref.module, "getattr"):
            unit = Unit(world, ref.module, "getattr")
            rows = {at for at, node in enumerate(unit.uses.nodes) if _looks_up(unit, node, ref)}
            yield from _uses(unit, dict.fromkeys(rows, 0).get, False, [])


def items(unit: Unit, argument: Expr) -> Iterator[tuple[str, Expr]]:
    """An argument or, of a literal list, each item with its index: `[0]`."""
    node = unit.scope.node(argument)
    if isinstance(node, Op) and node.op in ("list", "tuple", "set"):
        yield from ((f"[{at}]", item) for at, item in enumerate(node.args))
    else:
        yield "", argument


def given(unit: Unit, call: Call) -> Iterator[tuple[Ref, str, Expr]]:
    """The function and the parameter that each argument of a call goes to."""
    found = signatures.signature(unit.world, sole(unit.scope.value(call.func)))
    if found is None:
        return
    slots = [*zip(found.positional, leading(call), strict=False)]
    slots += [(slot, arg) for key, arg in call.keywords if (slot := found.named(key))]
    yield from ((slot.symbol, slot.name, arg) for slot, arg in slots)


def _followed(world: World, pending: list[_Holder]) -> Iterator[Use]:
    seen = set[tuple[Ref, str]]()
    for holder in pending:  # it grows as it is walked
        if holder[:2] in seen or len(seen) == MAX_HANDOVERS:
            continue
        seen.add(holder[:2])
        is_function = world.is_function(holder.owner)
        is_class = world.is_class(holder.owner)
        owners = [holder.owner] if not is_class else classes.lineage(world, holder.owner).refs
        for module in dict.fromkeys(ref.module for ref in owners):
            if (is_function or world.is_upstream(module)) and world.spells(module, holder.name):
                unit = Unit(world, module, holder.name)
                rows = (at for at in range(len(unit.uses.nodes)) if _is(unit, at, holder))
                depth_of = dict.fromkeys(rows, holder.depth).get
                yield from _uses(unit, depth_of, holder.is_direct, pending)


def _is(unit: Unit, row: int, holder: _Holder) -> bool:
    node = unit.uses.nodes[row]
    if isinstance(node, Attr) and node.name == holder.name and (own := _self(unit, node.base)):
        return classes.is_subclass(unit.world, holder.owner, own)
    return node == (
        Param(holder.owner.name, holder.name) if holder.owner.name else Global(holder.name)
    )


def _uses(
    unit: Unit, depth_of: Callable[[int], int | None], is_direct: bool, pending: list[_Holder]
) -> Iterator[Use]:
    depths = _depths(unit, depth_of)
    for row, site in enumerate(unit.uses.sites):
        node = unit.uses.nodes[site.node]
        used: tuple[str, Call | None] | None = None
        if site.kind == "attribute" and isinstance(node, Attr) and depths.get(node.base) == 0:
            used = node.name, None
        elif site.kind == "call" and isinstance(node, Call):
            callee = unit.scope.node(node.func)
            if depths.get(node.func) == 0:
                used = "", node
            elif isinstance(callee, Attr) and depths.get(callee.base) == 0:
                used = callee.name, node
        is_passed = site.kind in ("call", "store") and any(a in depths for a in children(node)[1:])
        if not (used or is_passed):
            continue
        gate, tests = unit.sure_gate(site), list(conditions.open_tests(unit, row))
        is_called = used is not None and not used[0]
        is_asked = any(_asks_about(unit, test, depths, is_called) for test in tests)
        if gate.dead or gate.caught & {"AttributeError", "TypeError"} or is_asked:
            continue
        if used and not upstream_calls.never_runs(unit, site):
            yield Use(unit, site, *used, is_direct and not tests)
        if is_passed:
            pending += _holders(unit, node, depths, is_direct and not tests)


def _depths(unit: Unit, depth_of: Callable[[int], int | None]) -> Depths:
    depths: Depths = {}
    for row, node in enumerate(unit.uses.nodes):
        parts, change = children(node), None
        if isinstance(node, Choice):
            parts, change = parts[1:], 0
        elif isinstance(node, Op) and node.op in _SAME:
            parts, change = parts[:1] if node.op == "exclude" else parts, 0
        elif isinstance(node, Op) and node.op in ("list", "tuple", "set"):
            change = 1
        elif isinstance(node, Op) and node.op in ("iterate", "index"):
            parts, change = parts[:1], -1
        elif isinstance(node, Call) and (name := _callee(unit, row)) in (*COPYING, "get", "pop"):
            inner = children(unit.scope.node(node.func)) or node.args[:1]
            parts, change = tuple(p for p in inner if depths.get(p)), -(name not in COPYING)
        held = [depths[p] + change for p in parts if p in depths] if change is not None else []
        depth = depth_of(row)
        if depth is not None or (held and min(held) >= 0):
            depths[row] = min(held) if depth is None else depth
    return depths


def _holders(unit: Unit, node: Expr, depths: Depths, is_direct: bool) -> Iterator[_Holder]:
    """Where a store or a call puts the thing."""
    target, *values = map(unit.scope.node, children(node))
    depth = min(depths[each] for each in children(node)[1:] if each in depths)
    if isinstance(node, Call) and isinstance(target, Attr) and target.name in ADDING:
        target, depth = unit.scope.node(target.base), depth + 1
    elif isinstance(node, Call):
        for function, name, argument in given(unit, node):
            is_seen = unit.world.is_function(function) and not unit.world.is_context(
                function.module
            )
            if argument in depths and is_seen:
                yield _Holder(function, name, depths[argument], is_direct)
        return
    if values and isinstance(target, Attr) and (own := _self(unit, target.base)):
        yield _Holder(own, target.name, depth, is_direct=False)
    elif values and isinstance(target, Global):
        yield _Holder(Ref(unit.module), target.name, depth, is_direct=False)


def _asks_about(unit: Unit, test: Expr, depths: Depths, is_called: bool) -> bool:
    """Whether a test gives the thing to a function, such as `hasattr` or `isinstance`.

    An attribute of a function is a mark, and says nothing of what it takes.
    """
    calls = (node for node in map(unit.scope.node, unit.scope.parts(test)) if type(node) is Call)
    marks = (Global("getattr"), Global("hasattr")) if is_called else ()
    asking = (call for call in calls if unit.scope.node(call.func) not in marks)
    return any(depths.get(argument) == 0 for call in asking for argument in call.args)


def _looks_up(unit: Unit, node: Expr, ref: Ref) -> bool:
    if not isinstance(node, Call) or unit.scope.node(node.func) != Global("getattr"):
        return False
    is_computed = len(node.args) > 1 and not isinstance(unit.scope.node(node.args[1]), Lit)
    return is_computed and _self(unit, node.args[0]) == ref


def _self(unit: Unit, expr: Expr) -> Ref | None:
    node = unit.scope.node(expr)
    value = unit.scope.value(expr) if isinstance(node, Param) and node.name == "self" else None
    return value.ref if isinstance(value, Instance) else None


def _callee(unit: Unit, row: int) -> str:
    return getattr(unit.scope.node(children(unit.uses.nodes[row])[0]), "name", None) or ""

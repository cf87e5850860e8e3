"""The types that reach a value which declares none, from callers on either side of the boundary.

This costs searches, so the verdict stages do without it. Compare asks for it at the sites that the
change may concern.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain

from stages.evidence import dispatch, handed
from stages.model.expr import Attr, Call, Expr, Param, children, leading
from stages.model.facts import Site
from stages.model.library import CONTEXT_MANAGERS
from stages.model.verdict import Contract, Ref
from stages.semantics.binding import POSITIONAL
from stages.semantics.guards import Gates
from stages.semantics.infer import classes, evaluate, functions, members, signatures
from stages.semantics.local_calls import Calls, by_name
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
    Builtin,
    Class,
    Const,
    External,
    Function,
    Instance,
    Items,
    Module,
    Value,
    either,
    present,
    widen,
)
from stages.world import Joined, OverBudget, World

MAX_HOPS = 6  # parameters, attributes and results between a site and the value's origin
MAX_CALLING_MODULES = 8  # looked into for one parameter; a type from any of them is a true one
_YIELDING = [Builtin(kind, (None,)) for kind in ("iterator", *CONTEXT_MANAGERS.values())]
_FOREIGN = External("<foreign>")
_SAYING_NOTHING = ("typing", "builtins.object")
Reaching = tuple[Unit, Call, bool]  # a call of a function, and whether it gives that a receiver


class Flow:
    """One world, seen with these types."""

    def __init__(self, side: Joined, *, marks_foreign: bool = False) -> None:
        self.side = side
        self.marks_foreign = marks_foreign  # what an outside call gives is `_FOREIGN`
        self._world = side.world
        self._units: dict[tuple[str, str], Unit] = {}
        self._known: dict[Hashable, Value] = {}
        self._gates: dict[Unit, Gates] = {}
        self._hops = 0

    def unit(self, module: str, focus: str = "") -> Unit:
        if (module, focus) not in self._units:
            unit = self._units[module, focus] = Unit(self.side, module, focus)
            unit.scope = _Scope(self, module, unit.uses.nodes)
        return self._units[module, focus]

    def assuming(self, module: str, row: Expr, value: Value) -> Unit:
        """A fresh unit, in which one row has a given value."""
        unit = Unit(self.side, module)
        unit.scope = _Scope(self, module, unit.uses.nodes, {row: value})
        return unit

    def reaching(self, scope: evaluate.Scope, node: Expr) -> Value:
        """What reaches a parameter, an attribute or the result of a call."""
        if isinstance(node, Param):
            return self._once(self._passed, Ref(scope.module, node.function), node.name)
        if isinstance(node, Attr):
            owners = (o for o in present(scope.value(node.base)) if isinstance(o, Instance))
            return self._known_of(self._once(self._stored, o.ref, node.name) for o in owners)
        assert isinstance(node, Call)
        callees = (c for c in present(scope.value(node.func)) if isinstance(c, Function))
        return self._known_of(self._once(self._returned, c.ref, "") for c in callees)

    def _once(self, find: Callable[[Ref, str], Iterable[Value]], ref: Ref, name: str) -> Value:
        key = find.__name__, ref, name
        if key not in self._known and self._hops < MAX_HOPS:
            self._known[key] = None  # a cycle adds nothing
            self._hops += 1
            try:
                self._known[key] = self._known_of(find(ref, name))
            except OverBudget:  # it stays unknown, as it was
                pass
            finally:
                self._hops -= 1
        return self._known.get(key)

    def _known_of(self, values: Iterable[Value]) -> Value:
        known = (each for value in values for each in present(value) if each is not UNTYPED)
        return either(map(widen, known)) or None

    def _stored(self, ref: Ref, name: str) -> Iterator[Value]:
        for owner in classes.lineage(self._world, ref).refs:
            if (member := self._world.member(owner, name)) and member.annotation is None:
                scope = _Scope(self, owner.module)
                yield from (scope.value(value) for _, value in member.stores)
                if isinstance(functions.defined(self._world, owner.child(name)), Function):
                    yield from self._returned(owner.child(name), "property")

    def _returned(self, ref: Ref, decorator: str) -> Iterator[Value]:
        facts, names = self._world.function(ref), functions.decorator_names(self._world, ref)
        scope, returns = _Scope(self, ref.module), self._world.returns(ref)
        if facts.is_generator and not decorator and facts.annotation is None:
            kinds = [CONTEXT_MANAGERS.get(name) for name in names] or ["iterator"]
            if kinds[0] and not kinds[1:]:
                yield Builtin(kinds[0], (self._known_of(map(scope.value, returns.yields)),))
            return
        is_plain = all(name.endswith(decorator or "method") for name in names)
        is_plain &= facts.annotation is None or self._world.is_downstream(ref.module)
        if is_plain and (names or not decorator) and not (facts.is_async or facts.is_generator):
            yield from map(scope.value, returns.values)

    def _passed(self, ref: Ref, name: str) -> Iterator[Value]:
        world, facts = self._world, self._world.function(ref)
        if all(each.name != name or each.kind in ("*", "**") for each in facts.parameters):
            return
        contract = self._contract(ref)
        declared = functions.inherited(world, ref, name, contract.original) if contract else None
        if leads_upstream(world, declared):
            yield declared
            return
        if _names_a_type(world, ref, name) or (
            contract and _names_a_type(world, contract.original, name)
        ):
            return
        names = [each.name for each in facts.parameters if each.kind in POSITIONAL]
        wrapped = list(self._decorators_calls(ref))
        is_shifted = any(leading(call) for _, call, _ in wrapped)  # the callers' arguments move up
        for unit, call, is_bound in chain(
            wrapped, () if is_shifted else self._calls(ref, contract)
        ):
            given = dict(zip(names[is_bound:], leading(call), strict=False))
            yield unit.scope.value((given | dict(call.keywords)).get(name))

    def _decorators_calls(self, ref: Ref) -> Iterator[Reaching]:
        """The calls that the decorator next to a function makes of it."""
        uses = handed.of_decorated(self._world, ref)
        return ((use.unit, use.call, False) for use in uses if use.call and not use.member)

    def _contract(self, ref: Ref) -> Contract | None:
        """What a function of downstream's overrides or is patched over."""
        world = self._world
        if not world.is_downstream(ref.module) or ref.last == "__init__":
            return None
        if target := self.side.host(ref):
            return Contract(target.last, target, target.owner)
        base = members.overridden(world, ref) if world.function(ref).owner else None
        while base and world.is_downstream(base.owner.module):
            base = members.overridden(world, base.symbol)
        is_upstream = base and world.is_upstream(base.owner.module)
        return Contract(ref.last, base.symbol, ref.owner) if base and is_upstream else None

    def _calls(self, ref: Ref, contract: Contract | None) -> Iterator[Reaching]:
        """The calls that reach a function."""
        world = self._world
        word = ref.owner.last if ref.last in ("__init__", "__call__") else ref.last
        own = world.naming(word) if world.is_downstream(ref.module) else ()
        for module in dict.fromkeys((ref.module, *own[:MAX_CALLING_MODULES])):
            unit = self.unit(module, "" if world.is_downstream(module) else word)
            for site, call in _naming_calls(unit, word):
                if self._is_dead(unit, site):
                    continue
                if getattr(unit.scope.node(call.func), "name", "") in (word, ref.last):
                    yield from ((unit, call, bound) for bound in self._binds(unit, call, ref))
                elif world.is_downstream(module):
                    yield from self._called_back(unit, call, ref)
        if contract:
            target = dispatch.target(self.side, contract)
            line = classes.lineage(world, contract.host).refs if contract.host.name else ()
            homes = dict.fromkeys(each.module for each in (contract.original, *line))
            for module in filter(world.is_upstream, homes):
                unit = self.unit(module, contract.name)
                for site, call in _naming_calls(unit, contract.name):
                    is_named = getattr(unit.scope.node(call.func), "name", "") == contract.name
                    if is_named and dispatch.by_call(unit, site, call, target):
                        yield unit, call, bool(contract.host.name)

    def _is_dead(self, unit: Unit, site: Site) -> bool:
        if unit not in self._gates:  # without flow, which would spread to every condition
            self._gates[unit] = Gates(
                evaluate.Scope(self._world, unit.module, rows=unit.uses.nodes),
                unit.uses,
                Calls(unit.uses, partial(by_name, unit.uses)),
            )
        is_dead = self._gates[unit].at(site.guard).dead
        return is_dead and (not unit.focus or unit.sure_gate(site).dead)

    def _binds(self, unit: Unit, call: Call, ref: Ref) -> Iterator[bool]:
        """Nothing if the call does not reach the function; else whether it is bound."""
        world, callees = self._world, present(unit.scope.value(call.func))
        is_method = bool(world.function(ref).owner)
        for callee in callees:
            if isinstance(callee, Class):
                callee = members.value_of(world, Instance(callee.ref), "__init__", False)
            if isinstance(callee, Function) and (
                callee.ref == ref
                or (
                    is_method
                    and callee.ref.last == ref.last != "__init__"
                    and isinstance(callee.receiver, Instance)
                    and classes.is_subclass(world, ref.owner, callee.receiver.ref)
                )
            ):
                yield callee.receiver is not None

    def _called_back(self, unit: Unit, call: Call, ref: Ref) -> Iterator[Reaching]:
        for function, parameter, argument in handed.given(unit, call):
            for at, node in handed.items(unit, argument):
                is_named = _spelt(unit, node).rpartition(".")[2] in (ref.last, ref.owner.last)
                value = unit.scope.value(node) if is_named else None
                if isinstance(value, Instance):
                    value = signatures.call_method(self._world, value)
                if isinstance(value, Function) and value.ref == ref:
                    for use in handed.of_parameter(self._world, function, parameter, int(bool(at))):
                        if use.call and not use.member:
                            yield use.unit, use.call, value.receiver is not None


class _Scope(evaluate.Scope):
    def __init__(
        self, flow: Flow, module: str, rows: tuple[Expr, ...] = (), known: Mapping[Expr, Value] = {}
    ) -> None:
        super().__init__(flow.side.world, module, rows=rows, joined=flow.side)
        self._flow: Flow = weakref.proxy(flow)  # a cycle would keep its world: nothing collects
        self._known = dict(known)  # else each link of a chain would double the work

    def value(self, expr: Expr) -> Value:
        if expr not in self._known:
            self._known[expr] = self._followed(expr)
        return self._known[expr]

    def _followed(self, expr: Expr) -> Value:
        value, node = super().value(expr), self.node(expr)
        if self._flow.marks_foreign and not present(value) and type(node) in (Param, Attr, Call):
            is_made = isinstance(node, Call) and _is_foreign(self.value(node.func))
            return _FOREIGN if is_made else self._flow.reaching(self, node)
        # A flag may hold the answer of a test of such a value.
        is_flag = value == Builtin("bool") and type(node) is not Param
        is_flag &= self.world.is_downstream(self.module)
        is_open = (
            is_flag or is_vague(self.world, value) or (type(node) is Call and value in _YIELDING)
        )
        if type(node) not in (Param, Attr, Call) or not is_open:
            return value
        reaching = self._flow.reaching(self, node)
        is_answer = type(node) is not Param and isinstance(reaching, Const) and reaching.probe
        return reaching if is_answer or leads_upstream(self.world, reaching) else value


def may_be_foreign(side: Joined, module: str, expr: Expr) -> bool:
    """Whether an untyped value is seen to come from the standard library or a third party."""
    flow = Flow(side, marks_foreign=True)
    scope = flow.unit(module).scope
    while expr is not None and not _is_foreign(scope.value(expr)):
        expr = next(iter(children(scope.node(expr))), None)
    return expr is not None


def _is_foreign(value: Value) -> bool:
    return any(type(v) is External and not v.name.startswith("builtins.") for v in present(value))


def is_vague(world: World, value: Value) -> bool:
    """Whether it has no type or an outside one, and so may be upstream's after all."""
    return all(
        each is UNTYPED
        or (isinstance(each, Builtin) and "." in each.kind)
        or (isinstance(each, Instance) and world.is_context(each.ref.module))
        for each in present(value)
    )


def leads_upstream(world: World, value: Value) -> bool:
    """Whether it is, or holds, something that either side defines."""
    return any(
        any(leads_upstream(world, part) for part in each.args)
        if isinstance(each, Builtin)
        else any(leads_upstream(world, part) for part in each.items)
        if isinstance(each, Items)
        else isinstance(each, Instance | Class | Module | Function)
        for each in present(value)
    )


def _names_a_type(world: World, function: Ref, name: str) -> bool:
    """Whether a parameter is declared as something outside, such as a tensor, and not as `Any`."""
    scope = evaluate.Scope(world, function.module).as_types()
    declared = (p.annotation for p in world.function(function).parameters if p.name == name)
    kinds = (scope.value(part) for part in scope.parts(*declared) if not children(part)[1:])
    return any(
        isinstance(kind, External) and not kind.name.startswith(_SAYING_NOTHING) for kind in kinds
    )


def _naming_calls(unit: Unit, word: str) -> Iterator[tuple[Site, Call]]:
    """The calls that name a word, as their callee or as an argument."""
    known = unit.indexed(_calls_by_name)
    for row in sorted({*known.get(word, ()), *known.get("__init__", ())}):
        site = unit.uses.sites[row]
        call = unit.uses.nodes[site.node]
        assert isinstance(call, Call)
        yield site, call


def _calls_by_name(unit: Unit) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for row, site in enumerate(unit.uses.sites):
        if site.kind == "call" and isinstance(call := unit.uses.nodes[site.node], Call):
            for item in (item for part in children(call) for _, item in handed.items(unit, part)):
                found.setdefault(_spelt(unit, item).rpartition(".")[2], []).append(row)
    return found


def _spelt(unit: Unit, expr: Expr) -> str:
    """The last name in it; of a call, that of its callee."""
    node = unit.scope.node(expr)
    node = unit.scope.node(node.func) if isinstance(node, Call) else node
    return getattr(node, "name", None) or ""

"""One module in one world: what a stage works on."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import takewhile
from typing import TypeVar

from msgspec.structs import replace

from stages.model.expr import Attr, Call, Choice, Def, Expr, Global, Import, Op, Param, children
from stages.model.facts import Focus, Site
from stages.model.verdict import Absent, Ok, Ref, Verdict
from stages.semantics.binding import Signature
from stages.semantics.guards import Gate, Gates
from stages.semantics.infer import classes, evaluate, members, names, signatures
from stages.semantics.local_calls import Calls, by_name
from stages.semantics.values import (
    Class,
    External,
    Found,
    Function,
    Instance,
    Method,
    Module,
    Value,
    present,
    sole,
)
from stages.world import Joined, OverBudget, World

T = TypeVar("T")

MAX_SOURCES = 2000  # expressions that one value may come from
_PASSING_ON = [External(f"builtins.{name}") for name in ("enumerate", "list", "sorted", "reversed")]


class Unit:
    """Relate has no relations yet, and upstream's own code is read without them."""

    def __init__(self, within: World | Joined, module: str, focus: Focus = "") -> None:
        joined = within if isinstance(within, Joined) else None
        world = self.world = within.world if isinstance(within, Joined) else within
        self.module = module
        self.focus = focus
        uses = self.uses = world.uses(module, focus)
        key, kept = (by_name, world.blob(module), focus), world.roots.downstream.kept
        self._calls = Calls(uses, partial(kept, key, partial(by_name, uses)))
        self._sources: dict[Expr, tuple[Ref | None, Expr]] = {}
        passed = self._calls.passed if joined else None
        self.scope = evaluate.Scope(world, module, rows=uses.nodes, joined=joined, passed=passed)

    @property
    def joined(self) -> Joined:
        assert self.scope.joined, "this stage is not given the relations"
        return self.scope.joined

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.scope, self.uses, self._calls)

    def sure_gate(self, site: Site) -> Gate:
        """A site's gate in the whole module, which may take a parse.

        A private function's callers guard it too, and with a focus `gates` sees only some of them.
        So it may also take a public function for one that is only patched in, and never runs.
        """
        gate = self.gates.at(site.guard)
        is_private = any(each[:1] == "_" and each[-2:] != "__" for each in site.scope.split("."))
        if not (self.focus and site.scope and (is_private or gate.dead or gate.caught)):
            return gate
        return self._whole.gates.at(self._whole.indexed(Unit._guards_by_place)[_place(site)])

    @cached_property
    def _whole(self) -> "Unit":
        return Unit(self.world, self.module)

    def _guards_by_place(self) -> dict[Site, int]:
        return {_place(site): site.guard for site in self.uses.sites}

    @cached_property
    def callees(self) -> set[Expr]:
        """The rows that are called."""
        return {node.func for node in self.uses.nodes if type(node) is Call}

    @cached_property
    def users(self) -> dict[str, list[Expr]]:
        """For each of the module's names, the expressions that it is a part of."""
        found: dict[str, list[Expr]] = {}
        for node in self.uses.nodes:
            for part in map(self.scope.node, children(node)):
                if isinstance(part, Def | Global):
                    found.setdefault(part.name, []).append(node)
        return found

    def indexed(self, index: Callable[["Unit"], T]) -> T:
        """A function of the module's own facts alone, which all worlds that have its blob share."""
        key = index, self.world.blob(self.module), self.focus
        return self.world.roots.downstream.kept(key, lambda: index(self))

    def reading(self, names: Iterable[str]) -> list[int]:
        """The sites that read one of these attributes, or store to it, in order."""
        known = self.indexed(Unit._by_attribute)
        return sorted(row for name in known.keys() & names for row in known[name])

    def _by_attribute(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for row, site in enumerate(self.uses.sites):
            node = self.uses.nodes[site.node]
            node = self.scope.node(children(node)[0]) if site.kind == "store" else node
            if type(node) is Attr:
                found.setdefault(node.name, []).append(row)
        return found

    def guarded(self, site: Site, verdict: Verdict) -> Verdict:
        """A failing verdict under its guards. Other verdicts wait until compare needs theirs."""
        return verdict if type(verdict) in (Ok, Absent) else self.gates.apply(site, verdict)

    def signature_of(self, call: Call) -> Signature | None:
        return signatures.signature(self.world, sole(self.scope.value(call.func)))

    def symbol_of(self, expr: Expr) -> Ref | None:
        """The upstream definition that a name or attribute stands for."""
        world, node = self.world, self.scope.node(expr)
        while isinstance(node, Op) and node.op in ("narrow", "exclude"):
            node = self.scope.node(node.args[0])
        found: object = None
        if isinstance(node, Global):
            found = names.bound(world, self.module, node.name, False)
        elif isinstance(node, Import):
            found = names.imported(world, self.module, node, False)
        elif isinstance(node, Attr):
            for base in present(self.scope.value(node.base)):
                if not isinstance(base, Module) or world.is_upstream(base.name):
                    found = found or members.lookup(world, base, node.name)
        if isinstance(found, Found | members.Place) and world.is_upstream(found.symbol.module):
            return found.symbol
        return None

    def producer_of(self, expr: Expr) -> Ref | None:
        """The upstream function or class whose result an expression is, or is part of."""
        return (self._sources.get(expr) or self._source(expr))[0]

    def calls(self, row: int, callee: int) -> bool:
        """Whether one site is the call of another."""
        site, other = self.uses.sites[row], self.uses.sites[callee]
        return site.kind == "call" and (site.line, site.column) == (other.line, other.column)

    def reads_callee(self, row: int) -> bool:
        """Whether a call reads its attribute there and then, rather than from a variable."""
        sites = self.uses.sites
        inside = takewhile(lambda at: sites[at].line >= sites[row].line, range(row, -1, -1))
        return any(sites[at].kind != "call" and self.calls(row, at) for at in inside)

    def call_of(self, expr: Expr) -> Expr:
        """The row of the upstream call whose result an expression is, or is part of."""
        _, row = self._source(expr)
        return row if isinstance(self.scope.node(row), Call) else None

    def call_behind(self, row: int) -> int | None:
        """The site of the call whose result another site uses."""
        sites, call = self.uses.sites, self.call_of(self.uses.sites[row].node)
        earlier = (at for at in range(row, -1, -1) if sites[at].kind == "call")
        return next((at for at in earlier if sites[at].node == call), None)

    def _source(self, expr: Expr) -> tuple[Ref | None, Expr]:
        if expr not in self._sources:
            self._sources[expr] = self._search_source(expr)
        return self._sources[expr]

    def _search_source(self, expr: Expr) -> tuple[Ref | None, Expr]:
        pending, seen = [expr], set[Expr]()
        while pending:
            if (known := self._sources.get(expr := pending.pop())) and known[0]:
                return known
            if known or expr in seen:
                continue
            seen.add(expr)
            if len(seen) > MAX_SOURCES:
                raise OverBudget
            match node := self.scope.node(expr):
                case Call(func=func):
                    for callee in present(self.scope.value(func)):
                        if found := self._upstream_of(callee):
                            return found, expr
                        if isinstance(callee, Method) or callee in _PASSING_ON:
                            pending += (
                                node.args
                                if callee in _PASSING_ON
                                else children(self.scope.node(func))
                            )
                case Attr() if found := self.symbol_of(expr):
                    return found, expr
                case Attr() | Global() if found := self._kept(node):
                    return found, expr
                case Param() if found := self._declarer_of(node):
                    return found, expr
                case Choice(then=then, otherwise=otherwise):
                    pending += [otherwise, then]
                case Op(op=op, args=args) if args:
                    pending.append(args[op == "typed"])
        return None, None

    def _kept(self, node: Attr | Global) -> Ref | None:
        """The upstream function or attribute that gives a global or attribute its only value."""
        world, module = self.world, self.module
        if isinstance(node, Global):
            given = [world.binding(module, node.name)]
        else:
            place = members.lookup(world, sole(self.scope.value(node.base)), node.name)
            member = isinstance(place, members.Place) and world.member(place.owner, node.name)
            if not isinstance(place, members.Place) or not member:
                return None
            module, given = place.owner.module, [value for _, value in member.stores]
        if len(given) == 1 and isinstance(read := given[0], Attr):  # `self.root = job.root`
            bases = present(evaluate.Scope(world, module).value(read.base))
            held = members.lookup(world, bases[0], read.name) if len(bases) == 1 else None
            is_data = isinstance(held, members.Place) and world.is_upstream(held.owner.module)
            return held.symbol if isinstance(held, members.Place) and is_data else None
        if len(given) != 1 or not isinstance(given[0], Call):
            return None
        callee = evaluate.Scope(world, module).value(given[0].func)
        return self._upstream_of(callee) if isinstance(callee, Function) else None

    def _declarer_of(self, parameter: Param) -> Ref | None:
        """The upstream class or overridden method that gives a parameter its type."""
        world, ref = self.world, Ref(self.module, parameter.function)
        value = sole(self.scope.value(parameter))
        if isinstance(value, Instance):
            return value.ref if world.is_upstream(value.ref.module) else None
        base = members.overridden(world, ref) if value else None
        return base.symbol if base and world.is_upstream(base.owner.module) else None

    def _upstream_of(self, callee: Value) -> Ref | None:
        world = self.world
        if isinstance(callee, Class):
            return classes.lineage(world, callee.ref).upstream
        if isinstance(callee, Instance):
            callee = signatures.call_method(world, callee)
        if not isinstance(callee, Function):
            return None
        if world.is_upstream(callee.ref.module):
            return callee.ref
        match world.returns(callee.ref).values:  # a wrapper of downstream's
            case [Call(func=func)] if world.function(callee.ref).annotation is None:
                inner = evaluate.Scope(world, callee.ref.module).value(func)
                if isinstance(inner, Function) and world.is_upstream(inner.ref.module):
                    return inner.ref
        return None


def _place(site: Site) -> Site:
    """Without the numbers of its rows, which depend on the focus."""
    return replace(site, node=0, guard=0)

"""One module in one world: what a stage works on."""

from functools import cached_property

from stages.model.expr import Attr, Call, Choice, Expr, Global, Import, Op
from stages.model.facts import Site, Uses
from stages.model.verdict import Ok, Ref, Verdict
from stages.semantics import classes, evaluate, members, names, signatures
from stages.semantics.callers import Calls
from stages.semantics.guards import Gates
from stages.semantics.values import Class, Found, Function, Instance, Module, Value, present
from stages.semantics.world import World

TOO_DEEP = "a chain of definitions is too long to follow"
_MAX_STEPS = 40


class Unit:
    def __init__(self, world: World, module: str, uses: Uses, *, joined: bool) -> None:
        self.world = world
        self.module = module
        self.uses = uses
        self.scope = evaluate.Scope(world, module, rows=uses.nodes)
        self._calls = Calls(uses)
        self.scope.joined = joined
        self.scope.passed = self._calls.passed if joined else None

    @cached_property
    def gates(self) -> Gates:
        return Gates(self.scope, self.uses, self._calls)

    @cached_property
    def callees(self) -> set[Expr]:
        """The rows that are called."""
        return {node.func for node in self.uses.nodes if type(node) is Call}

    def guarded(self, site: Site, verdict: Verdict) -> Verdict:
        """Most sites are fine, and the guards of those are left until a comparison needs them."""
        return verdict if type(verdict) is Ok else self.gates.apply(site.guard, verdict)

    def symbol_of(self, expr: Expr) -> Ref | None:
        """The upstream definition that a name or attribute stands for."""
        world, node = self.world, self.scope.node(expr)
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
        return self._source(expr)[0]

    def calls(self, row: int, callee: int) -> bool:
        """Whether one site is the call of another."""
        site, other = self.uses.sites[row], self.uses.sites[callee]
        return site.kind == "call" and (site.line, site.column) == (other.line, other.column)

    def call_behind(self, row: int) -> int | None:
        """The site of the call whose result another site uses."""
        sites = self.uses.sites
        _, call = self._source(sites[row].node)
        earlier = (at for at in range(row, -1, -1) if sites[at].kind == "call")
        return next((at for at in earlier if sites[at].node == call), None)

    def _source(self, expr: Expr) -> tuple[Ref | None, Expr]:
        pending = [expr]
        for _ in range(_MAX_STEPS):
            if not pending:
                break
            match self.scope.node(expr := pending.pop()):
                case Call(func=func):
                    for callee in present(self.scope.value(func)):
                        if found := self._upstream_of(callee):
                            return found, expr
                case Choice(then=then, otherwise=otherwise):
                    pending += [otherwise, then]
                case Op(op=op, args=args) if args:
                    pending.append(args[op == "typed"])
        return None, None

    def _upstream_of(self, callee: Value) -> Ref | None:
        world = self.world
        if isinstance(callee, Class):
            return classes.lineage(world, callee.ref).upstream
        if isinstance(callee, Instance):
            callee = signatures.call_method(world, callee)
        is_upstream = isinstance(callee, Function) and world.is_upstream(callee.ref.module)
        return callee.ref if isinstance(callee, Function) and is_upstream else None

"""A module's calls of its own functions, which give types to parameters that declare none."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from stages.model.expr import Attr, Call, Def, Expr, Global, Param, leading
from stages.model.facts import Site, Uses
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate
from stages.semantics.values import CUT, Class, Instance, Module, Value, either, options, widen

MAX_OPEN = 32  # parameters that wait for each other


class Calls:
    """The calls in a module's uses. `find` gives `by_name` of those, when it is first needed."""

    def __init__(self, uses: Uses, find: Callable[[], dict[str, list[Site]]]) -> None:
        self._uses = uses
        self._find = find
        self._open: set[Param] = set()

    def of(self, function: str, *, methods: bool) -> list[Site]:
        """With `methods`, `self.m()` in the same class counts too."""
        return self._by_name.get(function, []) if methods or "." not in function else []

    def passed(self, scope: evaluate.Scope, parameter: Param) -> Value:
        """What these calls pass, of the things that upstream defines. Others may pass more."""
        sites = self.of(parameter.function, methods=True)
        if not sites or parameter in self._open:
            return None
        if len(self._open) >= MAX_OPEN:
            return CUT
        facts = scope.world.function(Ref(scope.module, parameter.function))
        names = [each.name for each in facts.parameters if each.kind in ("positional", "either")]
        if facts.decorators:
            return None
        self._open.add(parameter)
        try:
            given = [self._argument(site, names[bool(facts.owner) :], parameter) for site in sites]
            values = [v for expr in dict.fromkeys(given) for v in options(scope.value(expr))]
        finally:
            self._open.discard(parameter)
        rest = CUT if CUT in values else None
        return either([*(widen(value) for value in values if _is_upstream(scope, value)), rest])

    def _argument(self, site: Site, positional: list[str], parameter: Param) -> Expr:
        call = self._uses.nodes[site.node]
        assert isinstance(call, Call)
        given = dict(zip(positional, leading(call), strict=False))
        return (given | dict(call.keywords)).get(parameter.name)

    @cached_property
    def _by_name(self) -> dict[str, list[Site]]:
        return self._find()


def by_name(uses: Uses) -> dict[str, list[Site]]:
    rows, found = uses.nodes, dict[str, list[Site]]()
    for site in uses.sites:
        call = rows[site.node] if site.kind == "call" else None
        callee = rows[call.func] if type(call) is Call and type(call.func) is int else None
        if type(callee) is Global or type(callee) is Def:
            found.setdefault(callee.name, []).append(site)
        elif type(callee) is Attr and type(callee.base) is int:
            base = rows[callee.base]
            if type(base) is Param and base.name == "self":
                owner = base.function.rpartition(".")[0]
                found.setdefault(f"{owner}.{callee.name}", []).append(site)
    return found


def _is_upstream(scope: evaluate.Scope, value: Value) -> bool:
    if isinstance(value, Instance | Class):
        return classes.lineage(scope.world, value.ref).upstream is not None
    return isinstance(value, Module) and scope.world.is_upstream(value.name)

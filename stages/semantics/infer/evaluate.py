"""From expressions to values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from stages.model.expr import (
    UNBOUND,
    Attr,
    Call,
    Choice,
    Def,
    Expr,
    Global,
    Import,
    Lambda,
    Lit,
    Op,
    Param,
    children,
)
from stages.model.library import ALIASES, CONSTANTS
from stages.model.verdict import Ref
from stages.semantics.infer import (
    call_results,
    definitions,
    functions,
    generics,
    members,
    names,
    operators,
)
from stages.semantics.values import (
    NO,
    NOTHING,
    UNDECIDED,
    UNSURE,
    YES,
    Anonymous,
    Bindings,
    Broken,
    Builtin,
    Class,
    Const,
    External,
    Function,
    Instance,
    Missing,
    Module,
    Truth,
    Value,
    decided,
    either,
    or_else,
    truth,
)
from stages.world import Joined, World

_PENDING: Any = object()
_CATCH_UP_DEPTH = 300


class Scope:
    """Evaluates the expressions of one module.

    With `rows` it belongs to a unit of work, and may consult the join. Queries never do.
    """

    assumed: Mapping[int, Value] = {}

    def __init__(
        self,
        world: World,
        module: str,
        typed: bool = False,
        bindings: Bindings = (),
        rows: tuple[Expr, ...] = (),
        running: bool = False,
        joined: Joined | None = None,
        passed: Callable[[Scope, Param], Value] | None = None,
    ) -> None:
        self.world: World = world
        self.module = module
        self.typed = typed
        self.bindings = bindings
        self.rows = rows
        self.running = running  # a function is being run on known arguments
        self.joined = joined
        self.passed = passed  # the types that calls give to a parameter which declares none
        self._values: list[Value] = [_PENDING] * len(rows)
        self._depth = 0
        self._as_types: Scope | None = None

    def value(self, expr: Expr) -> Value:
        if type(expr) is not int:
            return None if expr is None else _EVALUATORS[type(expr)](self, expr)
        value = self._values[expr]
        if value is _PENDING:
            if self._depth == _CATCH_UP_DEPTH:
                self._catch_up(expr)
            node = self.rows[expr]
            self._depth += 1
            try:
                value = self._values[expr] = _EVALUATORS[type(node)](self, node)
            finally:
                self._depth -= 1
        return value

    def truth(self, expr: Expr) -> Truth:
        return truth(self.value(expr), self.running)

    def node(self, expr: Expr) -> Expr:
        return self.rows[expr] if type(expr) is int else expr

    def parts(self, *exprs: Expr) -> list[Expr]:
        """The expressions and all that they are made from, each once, nearest first."""
        found, seen = list(exprs), set(exprs)
        for expr in found:  # it grows as it is walked
            for part in children(self.node(expr)):
                if part not in seen:
                    seen.add(part)
                    found.append(part)
        return found

    def assuming(self, row: int, value: Value) -> Scope:
        """A fresh scope in which one row has a given value."""
        scope = Scope(self.world, self.module, self.typed, self.bindings, self.rows)
        scope.assumed = {**self.assumed, row: value}
        for each, assumed in scope.assumed.items():
            scope._values[each] = assumed
        return scope

    def as_types(self) -> Scope:
        """The same scope, as annotations see it."""
        if self.typed:
            return self
        if self._as_types is None:
            self._as_types = Scope(self.world, self.module, True, self.bindings, self.rows)
        return self._as_types

    def _catch_up(self, row: int) -> None:
        """Rows refer only to earlier rows, so taking them in order needs no recursion."""
        depth, self._depth = self._depth, 0
        try:
            for earlier in range(row):
                self.value(earlier)
        finally:
            self._depth = depth


def _literal(scope: Scope, node: Lit) -> Value:
    match node.kind:
        case "str":
            return Const(node.text)
        case "none":
            return NOTHING
        case "int":
            return Const(int(node.text))
        case "bool":
            return Const(node.text == "True")
        case "ellipsis":
            return Const(...)
    return Builtin("str" if node.kind == "text" else node.kind)


def _global(scope: Scope, node: Global) -> Value:
    if node.name == "TYPE_CHECKING":
        return Const(scope.typed, True)
    for key, value in scope.bindings if scope.typed else ():
        if key == (generics.OWNER, node.name):
            return value
    return _known(scope, names.global_value(scope.world, scope.module, node.name, scope.typed))


def _import(scope: Scope, node: Import) -> Value:
    found = names.imported(scope.world, scope.module, node, scope.typed)
    return Broken(found, True) if isinstance(found, Missing) else _known(scope, found.value)


def _attribute(scope: Scope, node: Attr) -> Value:
    base = scope.value(node.base)
    if base is None:
        return None
    if type(base) is External:
        name = f"{base.name}.{node.name}"
        return _known(scope, names.external(name) if name in ALIASES else External(name))
    value = members.value_of(scope.world, base, node.name, scope.typed)
    return _known(scope, value) if type(base) is Module and scope.world.has_context else value


def _known(scope: Scope, value: Value) -> Value:
    """The few external names whose values are known, and the definitions that have such names."""
    if scope.world.has_context and isinstance(value, Class | Function):
        is_context = scope.world.is_context(value.ref.module)
        return definitions.recognised(scope.world, value) if is_context else value
    if type(value) is not External:
        return value
    if value.name == "typing.TYPE_CHECKING":
        return Const(scope.typed, True)
    name = value.name.lower()
    if "version" in name and any(each in name for each in scope.world.roots.upstream_packages):
        return UNDECIDED  # another package tells upstream's version
    return Const(CONSTANTS[value.name], True) if value.name in CONSTANTS else value


def _definition(scope: Scope, node: Def) -> Value:
    ref = Ref(scope.module, node.name)
    if node.is_class:
        return Class(ref)
    value = functions.defined(scope.world, ref)
    if scope.bindings and isinstance(value, Function) and "<locals>" in node.name:
        return Function(ref, value.mode, closure=scope.bindings)
    return value


def _parameter(scope: Scope, node: Param) -> Value:
    for key, value in scope.bindings:
        if key == (node.function, node.name):
            return value
    ref = Ref(scope.module, node.function)
    if scope.joined and (target := scope.joined.host(ref)):
        return functions.patched_parameter(scope.world, ref, node.name, target)
    value = functions.parameter(scope.world, ref, node.name)
    is_own = isinstance(value, Instance | Class) and value.ref == ref.owner
    if scope.joined and is_own and scope.world.function(ref).parameters[0].name == node.name:
        assert isinstance(value, Instance | Class)
        return functions.mixed_in(scope.joined, value)
    return or_else(scope.passed(scope, node), value) if not value and scope.passed else value


def _choice(scope: Scope, node: Choice) -> Value:
    then, otherwise = scope.value(node.then), scope.value(node.otherwise)
    if then is None and otherwise is None:
        return None
    answer = scope.truth(node.test)
    if answer is YES or answer is NO:
        return decided(then if answer is YES else otherwise)
    if UNBOUND in (node.then, node.otherwise):
        value = otherwise if node.then == UNBOUND else then
        return either((value, None), answer is UNSURE) if type(value) in (Const, Broken) else value
    return either((then, otherwise), answer is UNSURE)


_EVALUATORS: dict[type, Callable[[Scope, Any], Value]] = {
    Lit: _literal,
    Global: _global,
    Import: _import,
    Def: _definition,
    Param: _parameter,
    Attr: _attribute,
    # These two modules import this one, so their functions are looked up at the call.
    Call: lambda scope, node: call_results.call_value(scope, node),
    Op: lambda scope, node: operators.operate(scope, node),
    Choice: _choice,
    Lambda: lambda scope, node: Anonymous(node.parameters, scope.value(node.body)),
}

"""The table of a module's expressions, with its sites and guards, and what tests narrow."""

import ast
from collections.abc import Callable

from stages.index.env import Env
from stages.index.syntax import is_name, last_name
from stages.index.trees import Trees
from stages.model.expr import (
    Attr,
    Call,
    Choice,
    EditOperator,
    Expr,
    Global,
    Op,
    Operator,
    UseOperator,
    children,
)
from stages.model.facts import UNGUARDED, Guard, Site, SyntaxKind, When

Positioned = ast.expr | ast.stmt | ast.alias
_SAMENESS = {"is": True, "==": True, "in": True, "is not": False, "!=": False, "not in": False}
_BUILTINS = frozenset({"hasattr", "getattr", "callable", "issubclass", "len", "any", "all", "bool"})
_PASSES_RESULT = frozenset({"await", "iterate", "enter", "item", "index", "typed", "assigned"})


class Rows:
    """Equal expressions share a row.

    `env` maps a local to its value, and an attribute's row to what is known of it here.
    """

    def __init__(self) -> None:
        self.nodes: list[Expr] = []
        self.guards: list[Guard] = []
        self.sites: list[Site] = []
        self.env: Env[str | int] = Env()
        self.outer: Callable[[str], Expr] = self.global_name
        self.guard = UNGUARDED
        self.scope = ""
        self.owner = ""
        self.results: set[Expr] = set()  # rows that come from a call
        self.from_outside: dict[int, bool] = {}  # whether upstream may decide a row's type
        self.narrowed: dict[Expr, Expr] = {}
        self._rows: dict[Expr, int] = {}

    def row(self, expr: Expr) -> int:
        row = self._rows.setdefault(expr, len(self.nodes))
        if row == len(self.nodes):
            self.nodes.append(expr)
        return row

    def site(self, kind: SyntaxKind, row: int, at: Positioned) -> None:
        self.sites.append(
            Site(
                kind,
                row,
                self.guard,
                self.scope,
                at.lineno,
                at.col_offset,
                at.end_lineno or at.lineno,
                at.end_col_offset or 0,
            )
        )

    def push(self, guard: Guard) -> int:
        self.guards.append(guard)
        self.guard = len(self.guards) - 1
        return self.guard

    def assume(self, node: ast.expr, test: Expr, expected: bool) -> None:
        """Go on under a condition."""
        if test is not None:
            self.push(When(self.guard, test, expected))
        self.narrow(node, test, expected)

    def global_name(self, name: str) -> Expr:
        return self.row(Global(name))

    def lookup(self, name: str) -> Expr:
        values = self.env.values
        return values[name] if name in values else self.outer(name)

    def trees(self) -> Trees:
        return Trees(self.lookup, self.owner)

    def choose(self, test: Expr, then: Expr, otherwise: Expr) -> Expr:
        plain = self.narrowed.get(then, then)
        if plain == self.narrowed.get(otherwise, otherwise):
            shared = self._narrowed_in_both(then, otherwise)
            return shared if (shared in self.results) == (plain in self.results) else plain
        row = self.row(Choice(test, then, otherwise))
        if then in self.results or otherwise in self.results:
            self.results.add(row)
        return row

    def _narrowed_in_both(self, one: Expr, other: Expr) -> Expr:
        """What two narrowings of a value share: the tests that were made before they parted."""
        while one != other:
            if one not in self.narrowed or (other in self.narrowed and _row(other) > _row(one)):
                one, other = other, one
            one = children(self.nodes[_row(one)])[0]
        return one

    def derive(self, op: Operator, value: Expr, *rest: Expr) -> Expr:
        if value is None:
            return None
        row = self.row(Op(op, (value, *rest)))
        if value in self.results and op in _PASSES_RESULT:
            self.results.add(row)
        return row

    def use(self, kind: UseOperator, value: Expr, at: Positioned, *rest: Expr) -> Expr:
        """An operation that a call's result must support."""
        row = self.derive(kind, value, *rest)
        if isinstance(row, int) and value in self.results:
            self.site(kind, row, at)
        return row

    def edit(self, node: ast.expr, op: EditOperator, *args: Expr) -> None:
        """Follow a change to a local list or dict."""
        if isinstance(node, ast.Name) and node.id in self.env.values:
            self.env.set(node.id, self.derive(op, *args))

    def narrow(self, node: ast.expr, test: Expr, expected: bool) -> None:
        expr = self.nodes[test] if isinstance(test, int) else None
        if isinstance(node, ast.UnaryOp) and isinstance(expr, Op) and expr.op == "not":
            self.narrow(node.operand, expr.args[0], not expected)
        elif isinstance(node, ast.BoolOp) and isinstance(expr, Op):
            if isinstance(node.op, ast.And) == expected:
                for operand, row in zip(node.values, expr.args, strict=False):
                    self.narrow(operand, row, expected)
        elif isinstance(node, ast.Call) and isinstance(expr, Call):
            tests_type = last_name(node.func) == "isinstance" and len(expr.args) == 2
            if tests_type:
                self.refine(node.args[0], expr.args[0], expr.args[1], expected)
            elif node.args and _may_be_type_guard(node) and isinstance(expr.args[0], int):
                predicate = self.row(Op("predicate", (expr.func,)))
                row = self.refine(node.args[0], expr.args[0], predicate, expected)
                if expr.args[0] in self.results:
                    self.results.add(row)
        elif isinstance(node, ast.Compare) and isinstance(expr, Op) and expr.op in _SAMENESS:
            left = self.nodes[expr.args[0]] if isinstance(expr.args[0], int) else None
            is_type = isinstance(node.left, ast.Call) and is_name(node.left.func, "type")
            if is_type and isinstance(left, Call) and len(left.args) == 1:
                assert isinstance(node.left, ast.Call)
                is_same = expected == _SAMENESS[expr.op]
                self.refine(node.left.args[0], left.args[0], expr.args[1], is_same)

    def refine(self, node: ast.expr, value: Expr, classes: Expr, expected: bool) -> int:
        row = self.row(Op("narrow" if expected else "exclude", (value, classes)))
        plain = self.narrowed[row] = self.narrowed.get(value, value)
        if isinstance(node, ast.Name | ast.NamedExpr):
            self.env.set((node.target if isinstance(node, ast.NamedExpr) else node).id, row)
        elif isinstance(node, ast.Attribute) and isinstance(plain, int):
            known = self.nodes[plain]
            key = known.args[1] if isinstance(known, Op) and known.op == "assigned" else plain
            if isinstance(key, int) and isinstance(self.nodes[key], Attr):
                self.env.set(key, row)
        elif isinstance(node, ast.Subscript) and expected and isinstance(plain, int):
            # Only `args[0]`: an edit of a local gives it a new row, which ends the narrowing.
            is_local = getattr(node.value, "id", "") in self.env.values
            if is_local and type(getattr(node.slice, "value", None)) is int:
                self.env.set(plain, row)
        return row

    def narrowed_as(self, expr: Expr, otherwise: int) -> Expr:
        """What a test has left of an expression that has a row already."""
        known = self.env.values.get(self._rows.get(expr, -1))
        return known if known in self.narrowed else otherwise


def _row(expr: Expr) -> int:
    assert isinstance(expr, int)
    return expr


def _may_be_type_guard(call: ast.Call) -> bool:
    """No builtin is one, and a method's own receiver keeps its class."""
    subject = call.args[0]
    if not isinstance(subject, ast.Name | ast.Attribute) or getattr(subject, "id", "") in (
        "self",
        "cls",
    ):
        return False
    return not (isinstance(call.func, ast.Name) and call.func.id in _BUILTINS)

"""Sites for what is done with a value besides reading its attributes and calling it."""

import ast

from stages.index.rows import Positioned, Rows
from stages.index.trees import literal
from stages.model.expr import NONE, Attr, Call, Choice, Expr, Global, Import, Lit, Op, Param

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitOr: "|",
    ast.BitAnd: "&",
    ast.BitXor: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_HOLDERS = frozenset({Attr, Call, Choice, Global, Import, Param})
_PASSING = frozenset(
    {"await", "iterate", "enter", "item", "index", "typed", "narrow", "exclude", "or"}
)
_GENERICS = frozenset({"list", "dict", "tuple", "set", "frozenset", "type"})


def may_be_upstreams(rows: Rows, value: Expr) -> bool:
    """False for what the module plainly builds itself."""
    if type(value) is not int:
        return False
    node = rows.nodes[value]
    return type(node) in _HOLDERS or (type(node) is Op and node.op in _PASSING)


def used(rows: Rows, use: str, value: Expr, at: Positioned, other: Expr = None) -> None:
    """`use` is an operator's symbol, with `r` before it for the right operand, or a name."""
    if may_be_upstreams(rows, value):
        rows.site("operand", rows.row(Op("operand", (value, other, Lit("str", use)))), at)


def binary(rows: Rows, node: ast.BinOp, left: Expr, right: Expr) -> None:
    symbol = SYMBOLS.get(type(node.op))
    if symbol and NONE not in (left, right):  # which would make it a type
        used(rows, symbol, left, node.left, right)
        used(rows, f"r{symbol}", right, node.right, left)


def compared(rows: Rows, node: ast.Compare, values: list[Expr]) -> None:
    places = (node.left, *node.comparators)
    for at, op in enumerate(node.ops):
        left, right = values[at : at + 2]
        if symbol := SYMBOLS.get(type(op)):
            used(rows, symbol, left, places[at], right)
            used(rows, f"r{symbol}", right, places[at + 1], left)
        elif isinstance(op, ast.Eq | ast.NotEq):
            if _is_literal(places[at + 1]):
                used(rows, "==", left, places[at], right)
            elif _is_literal(places[at]):
                used(rows, "==", right, places[at + 1], left)
        elif isinstance(op, ast.In | ast.NotIn):
            if _is_literal(places[at + 1]):
                used(rows, "among", left, places[at], right)
            else:
                used(rows, "in", right, places[at + 1])


def indexed(rows: Rows, node: ast.Subscript, value: Expr, key: Expr) -> None:
    name = getattr(node.value, "id", "")
    is_type = name in _GENERICS or (name[:1].isupper() and not name.isupper())
    if value not in rows.results and not is_type:
        used(rows, "index", value, node, key)


def class_tested(rows: Rows, node: ast.expr, classes: Expr) -> None:
    """The second argument of `isinstance`, or the class of a pattern."""
    known = rows.nodes[classes] if isinstance(classes, int) else None
    if isinstance(node, ast.Tuple) and isinstance(known, Op):
        for item, row in zip(node.elts, known.args, strict=True):
            class_tested(rows, item, row)
    elif isinstance(node, ast.BinOp) and isinstance(known, Op) and known.op == "|":
        class_tested(rows, node.left, known.args[0])
        class_tested(rows, node.right, known.args[1])
    elif isinstance(known, Attr | Global | Import):
        rows.site("class test", rows.row(Op("class test", (classes,))), node)


def matched(rows: Rows, pattern: ast.MatchClass, classes: Expr) -> None:
    """A class pattern: its class, the number of its positional fields, and each named one."""
    class_tested(rows, pattern.cls, classes)
    if isinstance(classes, int):
        instance = rows.row(Op("narrow", (None, classes)))
        fields = [literal(len(pattern.patterns))] if pattern.patterns else []
        for field in (*fields, *map(literal, pattern.kwd_attrs)):
            rows.site("field", rows.row(Op("field", (instance, field))), pattern.cls)


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, bool | None)
    return isinstance(node, ast.List | ast.Tuple | ast.Set)

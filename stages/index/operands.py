"""Sites for what is done with a value besides reading its attributes and calling it."""

import ast

from stages.index.rows import Positioned, Rows
from stages.index.trees import literal
from stages.model.expr import NONE, Attr, Call, Choice, Expr, Global, Import, Lit, Op, Param
from stages.model.library import SCALARS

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
# The right operand of another operator is a site only beside a literal, as there are so many.
_SELECTIVE = ("+", "-", "/", "|")
_HOLDERS = frozenset({Attr, Global, Import, Param})
_PASSING = frozenset(
    {"await", "iterate", "enter", "item", "index", "typed", "narrow", "exclude", "or"}
)
_OWN_RESULTS = frozenset({"len", "range", "int", "float", "str", "min", "max", "sum", "zip", "set"})
_GENERICS = frozenset({"list", "dict", "tuple", "set", "frozenset", "type"})
_BUILTIN_TYPES = _GENERICS | SCALARS


def used(rows: Rows, use: str, value: Expr, at: Positioned, other: Expr = None) -> None:
    """`use` is an operator's symbol, with `r` before it for the right operand, or a name."""
    if type(value) is int and _may_be_upstreams(rows, value):
        rows.site("operand", rows.row(Op("operand", (value, other, Lit("str", use)))), at)


def binary(rows: Rows, node: ast.BinOp, left: Expr, right: Expr) -> None:
    symbol = SYMBOLS.get(type(node.op))
    if symbol and NONE not in (left, right):  # which would make it a type
        used(rows, symbol, left, node.left, right)
        if symbol in _SELECTIVE or type(left) is Lit:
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
    # No builtin takes several indices, so no change from one of those can be seen.
    if value not in rows.results and not is_type and type(node.slice) is not ast.Tuple:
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


def is_builtin_type(annotation: ast.expr | None) -> bool:
    """Whether a parameter that is declared so is of the same type whatever upstream does."""
    if isinstance(annotation, ast.BinOp):
        return is_builtin_type(annotation.left) and isinstance(annotation.right, ast.Constant)
    named = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return isinstance(named, ast.Name) and named.id in _BUILTIN_TYPES


def _may_be_upstreams(rows: Rows, row: int) -> bool:
    """False for what the module plainly makes itself, which saves most of these sites."""
    if (known := rows.from_outside.get(row)) is not None:
        return known
    node = rows.nodes[row]
    sources: tuple[Expr, ...] = ()
    if type(node) is Call:
        callee = rows.nodes[node.func] if type(node.func) is int else None
        known = not (type(callee) is Global and callee.name in _OWN_RESULTS)
    elif type(node) is Choice:
        sources = (node.then, node.otherwise)
    elif type(node) is Op:
        sources = node.args[node.op == "typed" :][:1] if node.op in _PASSING else ()
    else:
        known = type(node) in _HOLDERS
    if known is None:  # only one step is taken, so that a long chain costs no more
        known = any(
            type(each) is int and rows.from_outside.get(each, _is_open(rows.nodes[each]))
            for each in sources
        )
    rows.from_outside[row] = known
    return known


def _is_open(node: Expr) -> bool:
    return type(node) is not Op or node.op in _PASSING


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, bool | None)
    return isinstance(node, ast.List | ast.Tuple | ast.Set)

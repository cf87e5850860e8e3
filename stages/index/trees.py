"""From `ast` expressions to position-free trees."""

import ast
from collections.abc import Callable

from stages.index.grammar.native import parse_quietly
from stages.index.syntax import DOTTED_NAME, last_name, mangled
from stages.model.expr import (
    ANY_ARGUMENTS,
    FALSE,
    NONE,
    TOO_LARGE,
    TRUE,
    Attr,
    Call,
    Choice,
    Expr,
    Kind,
    Lambda,
    Lit,
    Op,
    Operator,
    Parameter,
)

MAX_TEXT = 200  # a longer literal that is no dotted name is known only as a `str`
MAX_DEPTH = 40

OPERATORS: dict[type, Operator] = {
    ast.Add: "+",
    ast.BitOr: "|",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.And: "and",
    ast.Or: "or",
    ast.Tuple: "tuple",
    ast.List: "list",
    ast.Set: "set",
}

# Inside function bodies only these calls keep their arguments, since their results depend on them.
_TRANSPARENT = frozenset(
    {"cast", "partial", "getattr", "super", "type", "list", "tuple", "sorted", "dict", "copy"}
    | {
        "deepcopy",
        "replace",
        "wraps",
        "update_wrapper",
        "import_module",
        "proxy",
        "next",
        "__new__",
    }
)


class Trees:
    """Converts the expressions of one scope. `name` says what a name means there."""

    def __init__(self, name: Callable[[str], Expr], owner: str, *, brief: bool = False) -> None:
        self.name = name
        self.owner = owner
        self._brief = brief
        self._depth = 0
        self._quoted = False

    def tree(self, node: ast.expr | None) -> Expr:
        if type(node) is ast.Name:
            return self.name(node.id)
        if type(node) is ast.Attribute and type(node.value) is ast.Name:
            base = self.name(node.value.id)
            return None if base is None else Attr(base, mangled(node.attr, self.owner))
        if type(node) is ast.Constant:
            if self._quoted and isinstance(node.value, str):
                return self._unquote(node.value)
            return literal(node.value)
        if node is None or self._depth > MAX_DEPTH:
            return TOO_LARGE if node else None
        self._depth += 1
        expr = self._compound(node)
        self._depth -= 1
        return expr

    def annotation(self, node: ast.expr | None) -> Expr:
        if node is None:
            return None
        quoted, self._quoted = self._quoted, True
        expr = self.tree(node)
        self._quoted = quoted
        return expr

    def value(self, node: ast.expr | None) -> Expr:
        """A value, even when it is reached from an annotation."""
        quoted, self._quoted = self._quoted, False
        expr = self.tree(node)
        self._quoted = quoted
        return expr

    def parameters(self, node: ast.arguments) -> tuple[Parameter, ...]:
        found = []
        only = len(node.posonlyargs)
        positional = node.posonlyargs + node.args
        required = len(positional) - len(node.defaults)
        for index, arg in enumerate(positional):
            kind: Kind = "positional" if index < only else "either"
            found.append(
                Parameter(arg.arg, kind, index < required, self.annotation(arg.annotation))
            )
        if node.vararg:
            found.append(
                Parameter(node.vararg.arg, "*", False, self.annotation(node.vararg.annotation))
            )
        for arg, default in zip(node.kwonlyargs, node.kw_defaults, strict=True):
            found.append(
                Parameter(arg.arg, "keyword", not default, self.annotation(arg.annotation))
            )
        if node.kwarg:
            found.append(
                Parameter(node.kwarg.arg, "**", False, self.annotation(node.kwarg.annotation))
            )
        return tuple(found)

    def call(self, node: ast.Call) -> Call:
        args = tuple([self.value(arg) for arg in node.args])
        keywords = tuple([(k.arg or "", self.value(k.value)) for k in node.keywords])
        return Call(self.tree(node.func), args, keywords)

    def _compound(self, node: ast.expr) -> Expr:
        tree = self.tree
        match node:
            case ast.Attribute():
                base = tree(node.value)
                return None if base is None else Attr(base, mangled(node.attr, self.owner))
            case ast.Call():
                if self._brief and last_name(node) not in _TRANSPARENT:
                    func = tree(node.func)
                    return None if func is None else Call(func, ANY_ARGUMENTS)
                return self.call(node)
            case ast.Subscript():
                literal_type = last_name(node.value) == "Literal"
                index = self.value(node.slice) if literal_type else tree(node.slice)
                return Op("index", (tree(node.value), index))
            case ast.Tuple() | ast.List() | ast.Set():
                return Op(OPERATORS[type(node)], tuple([tree(item) for item in node.elts]))
            case ast.BinOp() if type(node.op) in OPERATORS:
                return Op(OPERATORS[type(node.op)], (tree(node.left), tree(node.right)))
            case ast.BinOp(op=ast.Div()):  # only a path's type is kept, so the rest is left out
                left = tree(node.left)
                return None if left is None else Op("/", (left, None))
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return dictionary([(tree(k) if k else Op("star"), tree(v)) for k, v in pairs])
            case ast.IfExp():
                test = None if self._brief else tree(node.test)
                return Choice(test, tree(node.body), tree(node.orelse))
            case ast.BoolOp():
                return Op(OPERATORS[type(node.op)], tuple([tree(v) for v in node.values]))
            case ast.Compare() if not self._brief:
                return comparison(node, [tree(v) for v in (node.left, *node.comparators)])
            case ast.UnaryOp(op=ast.Not()):
                return Op("not", (tree(node.operand),))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return literal(-number)
            case ast.Starred():
                return Op("star", (tree(node.value),))
            case ast.Slice():
                bounds = (node.lower, node.upper, node.step)
                return Op("slice", tuple([tree(b) if b else NONE for b in bounds]))
            case ast.Await():
                return Op("await", (tree(node.value),))
            case ast.NamedExpr():
                return tree(node.value)
            case ast.Lambda():
                return Lambda(self.parameters(node.args))
            case ast.JoinedStr():
                return Lit("text")
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.DictComp():
                return Op("dict of", (None, None))
        return None

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Expr:
        outer, loop = self.name, node.generators[0]
        source = self.tree(loop.iter)
        item: Expr = Op("iterate", (source,))
        local: dict[str, Expr] = {
            name.id: item if name is loop.target else None
            for generator in node.generators
            for name in ast.walk(generator.target)
            if isinstance(name, ast.Name)
        }
        self.name = lambda name: local[name] if name in local else outer(name)
        element = self.tree(node.elt)
        self.name = outer
        return Op("list of" if isinstance(node, ast.ListComp) else "iterator of", (element, source))

    def _unquote(self, text: str) -> Expr:
        if text.isidentifier():
            return NONE if text == "None" else self.name(text)
        try:
            body = parse_quietly(f"({text}\n)".encode("utf-8", "replace")).body
        except (SyntaxError, ValueError):
            return None
        except RecursionError:
            return TOO_LARGE
        return self.tree(body[0].value) if isinstance(body[0], ast.Expr) else None


def literal(value: object) -> Lit:
    if isinstance(value, str):
        is_kept = value.isprintable() if len(value) <= MAX_TEXT else DOTTED_NAME.match(value)
        return Lit("str", value) if is_kept else Lit("text")
    if value is None:
        return NONE
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if isinstance(value, int) and value.bit_length() < 64:
        return Lit("int", str(value))
    if value is ...:
        return Lit("ellipsis")
    return Lit("bytes" if isinstance(value, bytes) else "float")


def dictionary(pairs: list[tuple[Expr, Expr]]) -> Op:
    """Keys and values in turn. The key of `**other` is `Op("star")`."""
    return Op("dict", tuple([part for pair in pairs for part in pair]))


def comparison(node: ast.Compare, operands: list[Expr]) -> Op:
    parts = [Op(OPERATORS[type(op)], tuple(operands[i : i + 2])) for i, op in enumerate(node.ops)]
    return parts[0] if len(parts) == 1 else Op("and", tuple(parts))


def unpacked(value: Expr, target: ast.Tuple | ast.List) -> list[Expr]:
    """What each item of a target list gets. After a starred item, positions count from the end."""
    items: list[Expr] = []
    offset = 0
    for index, item in enumerate(target.elts):
        if isinstance(item, ast.Starred):
            offset = len(target.elts)
        known = value is not None and not isinstance(item, ast.Starred)
        items.append(Op("item", (value, literal(index - offset))) if known else None)
    return items

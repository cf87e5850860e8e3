"""Visiting expressions in order of execution, for their rows and the sites among them."""

import ast
from collections.abc import Callable
from typing import Any

from stages.index import operands
from stages.index.rows import Positioned, Rows
from stages.index.syntax import DOTTED_NAME, last_name, mangled, target_names, text_of
from stages.index.trees import OPERATORS, comparison, dictionary, literal, unpacked
from stages.model.expr import NONE, Attr, Call, Expr, Global, Lambda, Lit, Op, Operator, UseOperator
from stages.model.facts import Body, SyntaxKind
from stages.model.library import CONSUMERS, MUTATORS, PATCHER_NAMES

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_ADDERS = frozenset({"append", "extend", "insert", "add"})
_USERS = _ADDERS | {"isinstance", "issubclass", *(name.rpartition(".")[2] for name in CONSUMERS)}


class Expressions(Rows):
    def __init__(self) -> None:
        super().__init__()
        self.has_star = False
        self.mentions: dict[str, list[tuple[int, bool]]] = {}
        self._visitors: dict[type, Callable[[Any], Expr]] = {
            ast.Constant: lambda node: literal(node.value),
            ast.Attribute: self._attribute,
            ast.Call: self._call,
            ast.Subscript: self._subscript,
            ast.BinOp: self._binary,
            ast.BoolOp: self._boolean,
            ast.UnaryOp: self._unary,
            ast.Compare: self._compare,
            ast.IfExp: self._conditional,
            ast.Dict: self._dict,
            ast.Slice: self._slice,
            ast.Starred: lambda node: Op("star", (self._spread(node),)),
            ast.YieldFrom: self._yield_from,
            ast.Await: lambda node: self.use("await", self.visit(node.value), node.value),
            ast.NamedExpr: self._walrus,
            ast.Lambda: self._lambda,
            ast.JoinedStr: self._format,
            **dict.fromkeys((ast.Tuple, ast.List, ast.Set), self._sequence),
            **dict.fromkeys(Comprehension.__args__, self._comprehension),
        }

    def visit(self, node: ast.expr) -> Expr:
        if type(node) is not ast.Name:
            return self._visitors.get(type(node), self._other)(node)
        name, values = node.id, self.env.values
        if name in self.mentions:
            self.mentions[name].append((self.guard, False))
        if name in values:
            return values[name]
        row = self.outer(name)
        if self.has_star and type(row) is int and type(self.nodes[row]) is Global:
            self.site("name", row, node)
        return row

    def assign(self, target: ast.expr, value: Expr, at: Positioned, whole: Positioned) -> None:
        """Bind a target. `at` is the value's place, and `whole` the statement's."""
        match target:
            case ast.Name():
                self.env.set(target.id, value)
            case ast.Attribute():
                self._store(target, value, whole)
            case ast.Tuple() | ast.List():
                starred = any(isinstance(item, ast.Starred) for item in target.elts)
                shape = literal(len(target.elts) - starred), literal(starred)
                if isinstance(row := self.derive("unpack", value, *shape), int):
                    self.site("unpack", row, at)
                for item, part in zip(target.elts, unpacked(value, target), strict=True):
                    known = self.derive("item", *part.args) if isinstance(part, Op) else None
                    self.assign(item, known, at, whole)
            case ast.Starred():
                self.assign(target.value, None, at, whole)
            case ast.Subscript():
                container = self.visit(target.value)
                operands.used(self, "set item", container, target)
                key = self.visit(target.slice)
                if type(container) is int and type(key) is Lit and key.kind == "str":
                    self.site("key", self.row(Op("with", (container, key, None))), target)
                self.edit(target.value, "with", container, key, value)

    def protocol(self, use: UseOperator, value: Expr, at: ast.expr, is_async: bool) -> Expr:
        """What `for` or `with` takes from a value."""
        if value not in self.results:
            operands.used(self, f"async {use}" if is_async else use, value, at)
        return self.use(use, value, at, literal(is_async))

    def _attribute(self, node: ast.Attribute, kind: SyntaxKind = "attribute") -> Expr:
        base, name = self.visit(node.value), node.attr
        if name[0] == "_":
            if name in self.mentions:
                self.mentions[name].append((self.guard, False))
            name = mangled(name, self.owner)
        if base is None:
            return None
        row = self.row(Attr(base, name))
        known = self.env.values.get(row, row)
        if known == row and base in self.narrowed:  # it may have been tested before its base was
            known = self.narrowed_as(Attr(self.narrowed[base], name), row)
        if known != row and isinstance(known, int):
            stored = self.nodes[known]
            if isinstance(stored, Op) and stored.op == "assigned":
                return known
        if type(base) is int:
            self.site(kind, row, node)
        return known

    def _store(self, target: ast.Attribute, value: Expr, whole: Positioned) -> None:
        base = self.visit(target.value)
        if base is not None:
            row = self.row(Attr(base, mangled(target.attr, self.owner)))
            self.site("store", self.row(Op("store", (row, value))), whole)
            known = self.row(Op("assigned", (value, row)))
            if value in self.results:
                self.results.add(known)
            self.env.set(row, known)

    def _call(self, node: ast.Call) -> Expr:
        callee, visit = node.func, self.visit
        if type(callee) is ast.Attribute:
            func, name = self._attribute(callee, "callee"), callee.attr
        else:
            func, name = visit(callee), last_name(callee)
        if self.mentions.get(name):
            self.mentions[name][-1] = (self.guard, True)
        args = tuple([visit(arg) for arg in node.args])
        keywords = tuple(
            [(k.arg or "", visit(k.value)) for k in node.keywords] if node.keywords else ()
        )
        if func is None:
            return None
        row = self.row(Call(func, args, keywords))
        self.results.add(row)
        self.site("call", row, node)
        if name in PATCHER_NAMES or (len(args) + len(keywords) > 2 and _names_a_target(node)):
            self.site("patcher", row, node)
        if name in _USERS and args:
            self._hand_over(node, name, func, args)
        if name in MUTATORS and isinstance(callee, ast.Attribute):
            self._mutate(callee, args, keywords)
        return row

    def _hand_over(self, node: ast.Call, name: str, func: Expr, args: tuple[Expr, ...]) -> None:
        """A builtin that makes use of its argument, or a method that adds to a container."""
        method = self.nodes[func] if isinstance(func, int) else None
        if isinstance(method, Attr):
            if name in _ADDERS:
                operands.used(self, "add item", method.base, node)
        elif name in ("isinstance", "issubclass"):
            operands.class_tested(self, node.args[-1], args[-1])
        elif (
            isinstance(first := args[0], int)
            and type(self.nodes[first]) is not Call
            and not args[1:]
        ):
            operands.used(self, "call builtin", first, node, func)

    def _mutate(
        self, callee: ast.Attribute, args: tuple[Expr, ...], keywords: tuple[tuple[str, Expr], ...]
    ) -> None:
        local = callee.value
        if not isinstance(local, ast.Name):
            return
        value, first = self.env.values.get(local.id), args[0] if args else None
        if callee.attr == "update":
            pairs: list[tuple[Expr, Expr]] = [(Op("star"), arg) for arg in args]
            pairs += [(literal(key) if key else Op("star"), item) for key, item in keywords]
            self.edit(local, "updated", value, self.row(dictionary(pairs)))
        elif callee.attr == "setdefault":
            self.edit(local, "with", value, first, None)
        elif callee.attr == "pop":
            self.edit(local, "without", value, first)
        else:
            self.edit(local, "mutated", value, first if callee.attr in ("append", "add") else None)

    def _spread(self, node: ast.Starred | ast.YieldFrom) -> Expr:
        value = self.visit(node.value)
        if value in self.results:
            self.use("iterate", value, node.value, literal(False))
        else:
            operands.used(self, "iterate", value, node.value)
        return value

    def _yield_from(self, node: ast.YieldFrom) -> None:
        self._spread(node)

    def _subscript(self, node: ast.Subscript) -> Expr:
        value, key = self.visit(node.value), self.visit(node.slice)
        row = self.use("index", value, node, key)
        operands.indexed(self, node, value, key)
        if isinstance(row, int) and type(key) is Lit and key.kind == "str":
            name = last_name(node.value)
            if value not in self.results and name[:1].isupper() and not name.isupper():
                self.site("index", row, node)  # it may be an enum
            elif value not in self.results:
                self.site("key", row, node)
        return self.env.values.get(row, row) if isinstance(row, int) else row

    def _slice(self, node: ast.Slice) -> Expr:
        bounds = (node.lower, node.upper, node.step)
        return Op("slice", tuple([self.visit(bound) if bound else NONE for bound in bounds]))

    def _sequence(self, node: ast.Tuple | ast.List | ast.Set) -> Expr:
        return self.row(Op(OPERATORS[type(node)], tuple([self.visit(item) for item in node.elts])))

    def _dict(self, node: ast.Dict) -> Expr:
        pairs = zip(node.keys, node.values, strict=True)
        return self.row(
            dictionary([(self.visit(k) if k else Op("star"), self.visit(v)) for k, v in pairs])
        )

    def _binary(self, node: ast.BinOp) -> Expr:
        spine = [node]
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        value = self.visit(spine[-1].left)
        for step in reversed(spine):
            right, op = self.visit(step.right), OPERATORS.get(type(step.op))
            operands.binary(self, step, value, right)
            value = self.derive(op, value, right) if op and right is not None else None
        return value

    def _unary(self, node: ast.UnaryOp) -> Expr:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.USub) and isinstance(operand, Lit) and operand.kind == "int":
            return literal(-int(operand.text))
        return self.derive("not", operand) if isinstance(node.op, ast.Not) else None

    def _compare(self, node: ast.Compare) -> Expr:
        values = [self.visit(operand) for operand in (node.left, *node.comparators)]
        operands.compared(self, node, values)
        return self.row(comparison(node, values)) if int in map(type, values) else None

    def _boolean(self, node: ast.BoolOp) -> Expr:
        guard, start = self.guard, self.env.mark()
        values = []
        for operand in node.values:
            values.append(self.visit(operand))
            if operand is not node.values[-1]:
                self.assume(operand, values[-1], isinstance(node.op, ast.And))
        self._leave(guard, start)
        return self.row(Op(OPERATORS[type(node.op)], tuple(values)))

    def _conditional(self, node: ast.IfExp) -> Expr:
        test = self.visit(node.test)
        guard, values = self.guard, []
        for expected, arm in ((True, node.body), (False, node.orelse)):
            start = self.env.mark()
            self.assume(node.test, test, expected)
            values.append(self.visit(arm))
            self._leave(guard, start)
        return self.choose(test, *values)

    def _leave(self, guard: int, start: int) -> None:
        """End a condition. What `:=` bound under it stays; what it narrowed does not."""
        self.guard = guard
        for key, value in self.env.rewind(start).items():
            plain = self.narrowed.get(value, value)
            if isinstance(key, str) and plain != self.narrowed.get(
                self.lookup(key), self.lookup(key)
            ):
                self.env.set(key, plain)

    def _walrus(self, node: ast.NamedExpr) -> Expr:
        value = self.visit(node.value)
        self.env.set(node.target.id, value)
        return value

    def _lambda(self, node: ast.Lambda) -> Expr:
        for default in (*node.args.defaults, *node.args.kw_defaults):
            if default:
                self.visit(default)
        parameters = self.trees().parameters(node.args)
        guard, scope, start = self.guard, self.scope, self.env.mark()
        self.scope = scope or "<lambda>"
        self.push(Body(guard, ""))
        for parameter in parameters:
            self.env.set(parameter.name, None)
        body = self.visit(node.body)
        self.env.rewind(start)
        self.guard, self.scope = guard, scope
        return self.row(Lambda(parameters, body))

    def _format(self, node: ast.JoinedStr) -> Expr:
        parts = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                value = self.visit(part.value)
                if part.format_spec:
                    self.visit(part.format_spec)
                parts.append(None if part.format_spec or part.conversion != -1 else value)
            else:
                parts.append(self.visit(part))
        return Lit("text") if None in parts else self.row(Op("format", tuple(parts)))

    def _comprehension(self, node: Comprehension) -> Expr:
        guard, start = self.guard, self.env.mark()
        sources = []
        for loop in node.generators:
            sources.append(self.visit(loop.iter))
            item = self.protocol("iterate", sources[-1], loop.iter, bool(loop.is_async))
            self.assign(loop.target, item, loop.iter, loop.iter)
            for test in loop.ifs:
                self.assume(test, self.visit(test), True)
        if isinstance(node, ast.DictComp):
            made = Op("dict of", (self.visit(node.key), self.visit(node.value)))
        else:
            op: Operator = "iterator of" if isinstance(node, ast.GeneratorExp) else "list of"
            made = Op(op, (self.visit(node.elt), sources[0]))
        own = {name for loop in node.generators for name in target_names(loop.target)}
        for key, value in self.env.rewind(start).items():
            if isinstance(key, str) and key not in own and value not in self.narrowed:
                self.env.set(key, None)
        self.guard = guard
        return self.row(made)

    def _other(self, node: ast.AST) -> Expr:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.visit(child)
        return None


def _names_a_target(node: ast.Call) -> bool:
    """A patcher under another name still takes the name of its target as a string."""
    for arg in (*node.args, *node.keywords)[:2]:
        value = arg.value if isinstance(arg, ast.keyword) else arg
        if type(value) is ast.Constant and DOTTED_NAME.match(text_of(value) or ""):
            return True
    return False

"""What a function's body adds to its module's interface, from a walk over its statements.

The walk ignores order: a local stands for all that is ever assigned to it.
"""

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from stages.index.forwarding import forward_of
from stages.index.syntax import (
    FunctionNode,
    bound_by,
    imports,
    is_name,
    last_name,
    lines_with,
    mangled,
    statements,
    text_of,
    walk_lines,
)
from stages.index.trees import Trees, unpacked
from stages.model.expr import NONE, TOO_LARGE, Call, Choice, Expr, Global, Lit, Op, Param
from stages.model.facts import Forward, Returns, Touches
from stages.model.library import ATTRIBUTE_SETTERS, PROBE_WORDS

MAX_CANDIDATES = 8  # values of one local
MAX_RETURNS = 16
MAX_INLINED = 24  # locals expanded in one expression

_HELPER_SIZE = 50  # statements; a longer function is no guard's helper
# These run on `tokens.code_of` the source, which has no comments or docstrings.
_SELF_LOAD = re.compile(rb"self\s*\.(\w+)\b(?!\s*(?::[^=\n]+)?=[^=])")
_SELF_PROBE = re.compile(rb"hasattr\(\s*self,\s*['\"](\w+)")
_SUPER = re.compile(rb"super\s*\([\w,\s]*\)\s*\.(\w+)")
_ADDS_EXPORT = re.compile(rb"(?<![.\w])__all__\s*\.\s*(?:append|extend)\b")
_NO_VALUE, _ONLY_NONE, _NO_TOUCHES = Returns(), Returns((NONE,)), Touches()
_BIND_NOTHING = frozenset({ast.If, ast.Assert, ast.Raise, ast.Try, ast.Pass, ast.Continue})
_HIDE_YIELDS = (*FunctionNode.__args__, ast.Lambda, ast.ClassDef, ast.Yield, ast.YieldFrom)


class BodyFacts(NamedTuple):
    receiver: str
    is_generator: bool
    only_raises: bool
    returns: Returns
    forward: Forward | None
    adds_exports: bool  # to `__all__`
    supplied: tuple[Expr, ...]  # on which it sets computed names
    globals: tuple[tuple[str, Expr], ...]
    touches: Touches
    computed: tuple[str, ...]
    stores: tuple[tuple[str, Expr, bool], ...]


class FunctionBody:
    def __init__(
        self,
        node: FunctionNode,
        name: str,
        text: bytes,
        outer: Callable[[str], Expr],
        owner: str,
        receiver: str,
    ) -> None:
        self.node = node
        self.text = text
        self.trees = Trees(self.name, owner, brief=not _may_store_a_guard(text))
        self.definitions: list[FunctionNode | ast.ClassDef] = []
        self.globals: list[str] = []
        self.computed: set[str] = set()  # patterns of the names that it sets on its receiver
        self.supplied: set[str] = set()  # other names on whose values it sets computed names
        self._qualified = name
        self._outer = outer
        self.receiver = receiver
        self._locals: dict[str, list[Any]] = {}  # `ast` values and finished expressions
        self._declared: dict[str, ast.expr] = {}
        self._stores: list[tuple[str, Any, ast.expr | None, bool]] = []
        self._returns: list[ast.expr | None] = []
        self._delegates: list[ast.expr] = []
        self._open: set[str] = set()
        self._budget = MAX_INLINED
        args = node.args
        for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg):
            if arg:
                self._locals[arg.arg] = [Param(name, arg.arg)]
        self._statements = statements(node.body)
        for statement in self._statements:
            if type(statement) is ast.Assign:  # most are, and a call costs more than they do
                for target in statement.targets:
                    if type(target) is ast.Name:
                        self._locals.setdefault(target.id, []).append(statement.value)
                    else:
                        self._assign(target, statement.value)
            elif type(statement) not in _BIND_NOTHING:
                self._visit(statement)
        self._yields = self._find_yields() if b"yield" in text else []

    def facts(self, *, is_method: bool) -> BodyFacts:
        args, text = self.node.args, self.text
        return BodyFacts(
            self.receiver,
            bool(self._yields),
            self._only_raises(),
            self.returns(),
            self.forward() if args.vararg or args.kwarg else None,
            not is_method and b"__all__" in text and bool(_ADDS_EXPORT.search(text)),
            tuple(map(self.name, self.supplied)),
            tuple([(each, self.assigned(each)) for each in self.globals]),
            self.touches() if self.receiver else _NO_TOUCHES,
            tuple(self.computed),
            tuple(self.stores()) if is_method else (),
        )

    def _only_raises(self) -> bool:
        *docstring, last = self.node.body
        return isinstance(last, ast.Raise) and all(
            isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant)
            for each in docstring
        )

    def define(self, name: str, value: Expr) -> None:
        self._locals.setdefault(name, []).append(value)

    def name(self, name: str) -> Expr:
        if name == "super" and self.receiver:
            return Op("super", (Param(self._qualified, self.receiver),))
        if name not in self._locals or name in self.globals:
            return self._outer(name)
        return self.assigned(name)

    def assigned(self, name: str) -> Expr:
        candidates = self._locals.get(name, ())
        if len(candidates) == 1 and isinstance(candidates[0], Param):
            return candidates[0]
        if not self._open:
            self._budget = MAX_INLINED
        self._budget -= 1
        if name in self._open:
            return None
        if self._budget < 0 or len(candidates) > MAX_CANDIDATES:
            return TOO_LARGE
        self._open.add(name)
        values = tuple(dict.fromkeys([self._convert(candidate) for candidate in candidates]))
        value = values[0] if len(values) == 1 else Op("either", values)
        if isinstance(value, Op) and value.op in ("list", "dict", "set"):
            value = Op("mutated", (value,))
        if name in self._declared:
            value = Op("typed", (self.trees.annotation(self._declared[name]), value))
        self._open.discard(name)
        return value

    def stores(self) -> list[tuple[str, Expr, bool]]:
        """Each attribute that it sets on its receiver, its value, and whether on the class."""
        found = []
        for attribute, source, annotation, shared in self._stores:
            value = self._convert(source)
            if annotation:
                value = Op("typed", (self.trees.annotation(annotation), value))
            found.append((attribute, value, shared))
        return found

    def returns(self) -> Returns:
        if not self._returns and not self._yields:
            return _NO_VALUE if self._is_stub() else _ONLY_NONE
        values = [self.trees.tree(v) if v else NONE for v in self._returns[:MAX_RETURNS]]
        values += [TOO_LARGE] * (len(self._returns) > MAX_RETURNS)
        if not values and not self._is_stub():
            values.append(NONE)
        yields = [self._yielded(node) for node in self._yields[:MAX_RETURNS]]
        yields += [TOO_LARGE] * (len(self._yields) > MAX_RETURNS)
        short = bool(self._returns) and self._size() <= _HELPER_SIZE
        probes = short and any(map(self.text.__contains__, PROBE_WORDS))
        return Returns(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(yields)), probes)

    def touches(self) -> Touches:
        loads = set(_SELF_LOAD.findall(self.text))
        if b"hasattr" in self.text:
            loads.difference_update(_SELF_PROBE.findall(self.text))
        supers = _SUPER.findall(self.text) if b"super" in self.text else ()
        return Touches(
            tuple(sorted({store[0] for store in self._stores})),
            tuple(b" ".join(sorted(loads)).decode().split()),
            tuple(sorted({name.decode() for name in supers})),
            tuple([self.trees.tree(callee) for callee in self._delegates]),
        )

    def forward(self) -> Forward | None:
        args, kwargs = self.node.args.vararg, self.node.args.kwarg
        star, double = args.arg if args else "", kwargs.arg if kwargs else ""
        if not any(name and self.text.count(name.encode()) > 1 for name in (star, double)):
            return None
        if any(name and len(self._locals[name]) > 1 for name in (star, double)):
            return None
        found = forward_of(self.node, self.text, self.trees, star, double)
        return found if found and not self._retries() else None

    def _size(self) -> int:
        return len(self._statements) - (ast.get_docstring(self.node, False) is not None)

    def _retries(self) -> bool:
        """Whether it has `except TypeError`, and so may call again with other arguments."""
        return any(is_name(getattr(each, "type", None), "TypeError") for each in self._statements)

    def _visit(self, node: ast.AST) -> None:
        match node:
            case ast.Expr():
                if type(node.value) is ast.Call:
                    self._call(node.value)
            case ast.Return():
                self._returns.append(node.value)
                if type(node.value) is ast.Call:
                    self._call(node.value)
            case ast.AnnAssign():
                if isinstance(node.target, ast.Name):
                    self._declared[node.target.id] = node.annotation
                self._assign(node.target, node.value, node.annotation)
            case ast.For() | ast.AsyncFor():
                self._assign(node.target, ("iterate", node.iter))
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    if item.optional_vars:
                        self._assign(item.optional_vars, ("enter", item.context_expr))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.definitions.append(node)
            case ast.Import() | ast.ImportFrom():
                for name, value, _ in imports(node):
                    self.define(name, value)
            case ast.Global():
                self.globals += node.names
            case _:
                for name in bound_by(node):
                    self.define(name, None)

    def _assign(self, target: ast.expr, source: Any, annotation: ast.expr | None = None) -> None:
        if isinstance(target, ast.Name):
            self._locals.setdefault(target.id, []).append(source)
        elif isinstance(target, ast.Attribute):
            base, name = target.value, mangled(target.attr, self.trees.owner)
            if is_name(base, self.receiver):
                if not _reads_back(source, self.receiver, target.attr):
                    self._stores.append((name, source, annotation, self.receiver == "cls"))
            elif last_name(base) in ("type", "__class__", self.trees.owner or "type"):
                self._stores.append((name, source, annotation, True))
            elif self.node.name == "__new__" and isinstance(base, ast.Name):
                self._stores.append((name, source, annotation, False))
        elif isinstance(target, ast.Tuple | ast.List):
            for index, item in enumerate(target.elts):
                inner = item.value if isinstance(item, ast.Starred) else item
                self._assign(inner, ("item", source, target, index))
        elif isinstance(target, ast.Subscript) and last_name(target.value) == "__dict__":
            self._set_by_name(target.slice, source)

    def _call(self, node: ast.Call) -> None:
        name, args = last_name(node.func), node.args
        on_self = bool(args) and is_name(_uncast(args[0]), self.receiver)
        if name in ATTRIBUTE_SETTERS:
            rest = args[1:] if on_self else args
            method_of = node.func.value if isinstance(node.func, ast.Attribute) else None
            if on_self or (method_of and last_name(method_of) in (self.receiver, "super")):
                key = rest[0] if rest else next((k.value for k in node.keywords), None)
                self._set_by_name(key, rest[1] if len(rest) > 1 else None)
            elif len(args) == 3 and isinstance(args[0], ast.Name) and not text_of(args[1]):
                self.supplied.add(args[0].id)
        elif name == "update" and isinstance(node.func, ast.Attribute):
            if last_name(node.func.value) in ("__dict__", "vars"):
                self.computed.add("*")
        elif name == "__init__" or on_self:
            self._delegates.append(node.func)

    def _set_by_name(self, key: ast.expr | None, source: Any) -> None:
        if name := text_of(key):
            self._stores.append((name, source, None, False))
        else:
            parts = key.values if isinstance(key, ast.JoinedStr) else [key]
            pattern = "".join(text_of(part) or "*" for part in parts)
            self.computed.add(pattern if pattern.strip("*") else "*")

    def _convert(self, source: Any) -> Expr:
        if isinstance(source, ast.expr):
            return self.trees.value(source)
        if not isinstance(source, tuple):
            return source  # type: ignore[no-any-return]
        inner = self._convert(source[1])
        if source[0] == "item":
            return unpacked(inner, source[2])[source[3]]
        return None if inner is None else Op(source[0], (inner,))

    def _find_yields(self) -> list[ast.Yield | ast.YieldFrom]:
        lines = lines_with(self.text, [b"yield"], self.node.lineno)
        nodes = walk_lines(self.node.body, lines, _HIDE_YIELDS)
        return [node for node in nodes if isinstance(node, ast.Yield | ast.YieldFrom)]

    def _yielded(self, node: ast.Yield | ast.YieldFrom) -> Expr:
        value = self.trees.tree(node.value) if node.value else NONE
        return Op("iterate", (value,)) if isinstance(node, ast.YieldFrom) else value

    def _is_stub(self) -> bool:
        last = self.node.body[-1]
        if isinstance(last, ast.Expr):
            return isinstance(last.value, ast.Constant)
        return isinstance(last, ast.Raise) or (isinstance(last, ast.Pass) and self._abstract())

    def _abstract(self) -> bool:
        names = [last_name(decorator) for decorator in self.node.decorator_list]
        return any(name.startswith("abstract") or name == "overload" for name in names)


def _may_store_a_guard(text: bytes) -> bool:
    # Five searches take a fraction of the time of one regular expression.
    return (
        b"ersion" in text
        or b"VERSION" in text
        or b"hasattr" in text
        or b"find_spec" in text
        or b"signature" in text
    )


def _uncast(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Call) and node.args and last_name(node.func) == "cast":
        return node.args[-1]
    return node


def _reads_back(source: Any, receiver: str, attribute: str) -> bool:
    """`self.x = wrap(self.x)` needs `x` rather than defining it."""
    if not isinstance(source, ast.Call | ast.BinOp):
        return False
    for part in source.args if isinstance(source, ast.Call) else (source.left, source.right):
        if isinstance(part, ast.Attribute) and part.attr == attribute:
            return is_name(part.value, receiver)
    return False


def slots_of(value: Expr) -> list[str | None]:
    """The names in `__slots__`. None stands for those that are computed."""
    match value:
        case Lit():
            return [value.text] if value.kind == "str" else []
        case Call(func=Global(name="dict"), args=()):
            return [name or None for name, _ in value.keywords]
        case Op(op="dict"):
            parts = value.args[::2]
        case Op(op="tuple" | "list" | "set" | "+"):
            parts = value.args
        case Choice():
            parts = (value.then, value.otherwise)
        case _:
            return [None]
    return [name for part in parts for name in slots_of(part)]

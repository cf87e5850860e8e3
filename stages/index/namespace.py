"""The final namespace of a module or class body."""

import ast
from collections.abc import Callable, Sequence

from stages.index.env import MAX_ARMS, Env
from stages.index.sizes import Sizes
from stages.index.syntax import (
    FunctionNode,
    arms_of,
    bound_by,
    imports,
    is_plain,
    last_name,
    mangled,
    reraises,
    target_names,
)
from stages.index.trees import Trees, literal, unpacked
from stages.index.tuples import as_class
from stages.index.unroll import unrolled
from stages.model.expr import (
    DELETED,
    NEVER,
    TOO_LARGE,
    UNBOUND,
    Attr,
    Choice,
    Def,
    Expr,
    Global,
    Lambda,
    Op,
)
from stages.model.library import MUTATORS

MAX_INLINED = 400  # nodes of an earlier value that a later one may repeat
MAX_INLINED_DEPTH = 200  # the encoder of facts recurses
MAX_PROBES = 12
MAX_EDITS = 40  # of one list or dict
MAX_CHOICES = 60  # inside each other

Define = Callable[["Namespace", FunctionNode | ast.ClassDef], Expr]
Arm = tuple[Expr, dict[str, Expr]]


class Namespace:
    """Runs a body's statements for what they bind. A star import is bound to `*1`, `*2` and on."""

    def __init__(
        self, prefix: str, owner: str, outer: Callable[[str], Expr], define: Define
    ) -> None:
        self.prefix = prefix
        self.env: Env[str] = Env()
        self.trees = Trees(self.name, owner)
        self.outer = outer
        self.annotations: dict[str, Expr] = {}
        self.lines: dict[str, int] = {}
        self.attached: list[tuple[str, str, Expr]] = []  # `Class.name = value`
        self.handed: list[str] = []  # `add_to(Class, ...)`, which may give it any member
        # Names that are looked up in the final namespace. The others are bound more than once, so
        # a use of them stands for the value that they have at that point.
        self.final: set[str] = set()
        self.walrus_lines: set[int] = set()
        self._define = define
        self._sizes = Sizes()
        self._stars = 0
        self._deleted: dict[str, None] = {}  # on any branch

    def name(self, name: str) -> Expr:
        if name in self.final or name not in self.env.values:
            return self.outer(name)
        value = self.env.values[name]
        if value in (UNBOUND, DELETED):
            return self.outer(name)
        return self._within(MAX_INLINED, value)

    def run(self, body: Sequence[ast.stmt]) -> bool:
        """Whether the block can reach its end."""
        return all(self._statement(node) for node in body)

    def _statement(self, node: ast.stmt) -> bool:
        if self.walrus_lines:
            self._walruses(node)
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._bind(node.name, self._define(self, node), node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.Assign():
                value = self._assigned(node)
                for target in node.targets:
                    self._assign(target, value)
            case ast.AnnAssign():
                self._annotate(node)
            case ast.Expr(value=ast.Call() as call):
                self._hand_over(call)
                self._mutate(call)
            case ast.Expr():
                pass
            case ast.AugAssign(target=ast.Name() as target):
                operands = (self._current(target.id), self.trees.tree(node.value))
                self._assign(target, Op("+", operands) if isinstance(node.op, ast.Add) else None)
            case ast.If():
                return self._if(node)
            case ast.Try() | ast.TryStar():
                return self._try(node) and self.run(node.finalbody)
            case ast.Delete():
                for name in bound_by(node):
                    self._delete(name)
            case ast.Raise() | ast.Break() | ast.Continue():
                return not isinstance(node, ast.Raise)
            case ast.With() | ast.AsyncWith():
                self._bind_unknown(bound_by(node), node)
                if any(last_name(item.context_expr) == "suppress" for item in node.items):
                    self._maybe([node.body], node)
                else:
                    self.run(node.body)
            case ast.For(iter=ast.Tuple(elts=[_, *_]) | ast.List(elts=[_, *_])):  # it runs
                self._bind_unknown(bound_by(node), node)
                self._maybe([node.body, node.orelse], node)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._maybe([node.body, node.orelse], node)
            case ast.Match():
                for case in node.cases:
                    self._maybe([case.body], case)
            case _:
                self._bind_unknown(bound_by(node), node)
        return True

    def _assigned(self, node: ast.Assign) -> Expr:
        target = node.targets[0]
        made = as_class(target.id, node.value) if type(target) is ast.Name else None
        if made:
            return self._define(self, made)
        if self.prefix and type(node.value) is ast.Lambda:  # a method, whose result matters
            body = node.value.body
            result = literal(body.value) if type(body) is ast.Constant else None
            return Lambda(self.trees.parameters(node.value.args), result)
        value = unrolled(node.value) or self.trees.tree(node.value)
        return self._within(MAX_INLINED, value) if len(node.targets) > 4 else value

    def _bind(self, name: str, value: Expr, node: ast.AST) -> None:
        name = mangled(name, self.trees.owner)
        self.env.set(name, value)
        self.lines.setdefault(name, getattr(node, "lineno", 1))

    def _bind_unknown(self, names: list[str], node: ast.AST) -> None:
        for name in names:
            self._bind(name, None, node)

    def _delete(self, name: str) -> None:
        self.env.set(name, DELETED)
        self._deleted[name] = None

    def _current(self, name: str) -> Expr:
        value = self.env.values.get(name)
        return None if value == UNBOUND else self._within(10 * MAX_INLINED, value)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, (name, value, _) in zip(node.names, imports(node), strict=True):
            if name == "*":
                later = Op("starred", (literal(self._stars),)) if self._stars else UNBOUND
                for key in self._deleted:
                    if self.env.values.get(key) == DELETED:
                        self.env.set(key, later)
                self._stars += 1
                name = f"*{self._stars}"
            self._bind(name, value, alias)

    def _assign(self, target: ast.expr, value: Expr) -> None:
        match target:
            case ast.Name():
                self._bind(target.id, value, target)
            case ast.Tuple() | ast.List():
                shared = self._within(MAX_INLINED, value)
                for item, part in zip(target.elts, unpacked(shared, target), strict=True):
                    self._assign(item, part)
            case ast.Starred():
                self._assign(target.value, None)
            case ast.Attribute(value=ast.Name(id=name)):
                owner = self.env.values.get(name)
                if isinstance(owner, Def) and owner.is_class:
                    self.attached.append((owner.name, target.attr, value))
            case ast.Subscript(value=ast.Name(id=name)) if name in self.env.values:
                key = self.trees.tree(target.slice)
                self._edit(name, Op("with", (self._current(name), key, value)))

    def _annotate(self, node: ast.AnnAssign) -> None:
        annotation = self.trees.annotation(node.annotation)
        if not isinstance(node.target, ast.Name):
            return self._assign(node.target, self.trees.tree(node.value))
        name = mangled(node.target.id, self.trees.owner)
        self.annotations[name] = annotation
        self.lines.setdefault(name, node.lineno)
        if node.value and last_name(node.annotation) == "TypeAlias":
            self._assign(node.target, self.trees.annotation(node.value))
        elif node.value:
            value = self.trees.tree(node.value)
            self._assign(node.target, value if self.prefix else Op("typed", (annotation, value)))

    def _hand_over(self, call: ast.Call) -> None:
        if len(call.args) > 1 and isinstance(call.args[0], ast.Name):
            given = self.env.values.get(call.args[0].id)
            if isinstance(given, Def) and given.is_class:
                self.handed.append(given.name)

    def _mutate(self, call: ast.Call) -> None:
        if not (isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Name)):
            return
        name, method = call.func.value.id, call.func.attr
        if name not in self.env.values or method not in MUTATORS:
            return
        current = self._current(name)
        added = self.trees.tree(call.args[0]) if len(call.args) == 1 else None
        if method in ("append", "extend"):
            self._edit(
                name, Op("+", (current, Op("list", (added,)) if method == "append" else added))
            )
        elif method == "update" and not call.keywords:
            self._edit(name, Op("|", (current, added)))
        else:
            self._edit(name, Op("mutated", (current,)))

    def _edit(self, name: str, edited: Op) -> None:
        value = self.env.values[name]
        if isinstance(value, Op) and value not in (UNBOUND, DELETED, TOO_LARGE):
            self.env.set(name, TOO_LARGE if self._sizes.of(edited).depth > MAX_EDITS else edited)

    def _walruses(self, node: ast.stmt) -> None:
        for field in ("value", "test"):
            part = getattr(node, field, None)
            if part and not self.walrus_lines.isdisjoint(range(part.lineno, part.end_lineno + 1)):
                for inner in ast.walk(part):
                    if isinstance(inner, ast.NamedExpr):
                        self._bind_unknown(target_names(inner.target), inner)

    def _if(self, node: ast.If) -> bool:
        branches, otherwise = arms_of(node)
        arms: list[Arm] = []
        for branch in branches:
            if self.walrus_lines and branch is not node:
                self._walruses(branch)
            self._arm(arms, self.trees.tree(branch.test), branch.body)
        self._arm(arms, None, otherwise)
        return self._merge(arms)

    def _try(self, node: ast.Try | ast.TryStar) -> bool:
        handlers = [handler for handler in node.handlers if not reraises(handler)]
        if not handlers:
            return self.run(node.body) and self.run(node.orelse)
        if flag := _build_flag(node):
            self._bind(flag, NEVER, node)
            return True
        types = Op("tuple", tuple(self._caught(handler) for handler in handlers))
        start = self.env.mark()
        probes: list[Expr] = []
        partial: list[Arm] = []  # what stays bound when a later statement fails
        test: Expr = None
        ends = True
        for statement in node.body:
            probes += self._probes(statement)
            test = Op("succeeds", (types, *probes)) if len(probes) <= MAX_PROBES else None
            before = self.env.mark()
            ends = ends and self._statement(statement)
            partial.append((test, self.env.since(before)))
        ends = ends and self.run(node.orelse)
        changes = self.env.rewind(start)
        arms: list[Arm] = [(test, changes)] if ends else []
        single = len(node.body) == 1 and isinstance(node.body[0], ast.Import | ast.ImportFrom)
        if single or len(handlers) > MAX_ARMS:  # so many arms are joined without their tests
            partial = []
        for handler in handlers:
            for reached, bound in partial:
                self._merge([(reached, bound), (None, {})])
            if self.run(handler.body):
                if handler.name:
                    self._delete(handler.name)
                arms.append((None, self.env.since(start)))
            self.env.rewind(start)
        return self._merge(arms)

    def _caught(self, handler: ast.ExceptHandler) -> Expr:
        return self.trees.tree(handler.type) if handler.type else Global("BaseException")

    def _probes(self, node: ast.stmt) -> list[Expr]:
        """What must exist for a statement to succeed. None stands for any other risk."""
        if isinstance(node, ast.Import | ast.ImportFrom):
            return [whole for _, _, whole in imports(node)]
        value = getattr(node, "value", None)
        found = self.trees.tree(value) if isinstance(value, ast.expr) else None
        if is_plain(node):
            return [found] if isinstance(found, Attr) else []
        return [None] if self._within(20, found) in (None, TOO_LARGE) else [found, None]

    def _maybe(self, blocks: list[list[ast.stmt]], node: ast.AST) -> None:
        for block in blocks:
            start = self.env.mark()
            if not isinstance(node, ast.With | ast.AsyncWith):
                self._bind_unknown(bound_by(node), node)
            for statement in block:
                self._statement(statement)
            self._merge([(None, self.env.rewind(start)), (None, {})])

    def _arm(self, arms: list[Arm], test: Expr, body: list[ast.stmt]) -> None:
        start = self.env.mark()
        ends = self.run(body)
        changes = self.env.rewind(start)
        if ends:
            arms.append((test, changes))

    def _merge(self, arms: list[Arm]) -> bool:
        if arms:
            self.env.merge(arms, lambda _: UNBOUND, self._choose)
        return bool(arms)

    def _choose(self, test: Expr, then: Expr, otherwise: Expr) -> Expr:
        choice = Choice(test, then, otherwise)
        size = self._sizes.of(choice)
        if size.depth <= MAX_CHOICES and size.nodes <= 20 * MAX_INLINED:
            return choice
        return Choice(None, TOO_LARGE, UNBOUND) if size.may_be_unbound else TOO_LARGE

    def _within(self, limit: int, value: Expr) -> Expr:
        size = self._sizes.of(value)
        return value if size.nodes <= limit and size.depth <= MAX_INLINED_DEPTH else TOO_LARGE


def _build_flag(node: ast.Try | ast.TryStar) -> str:
    """`try: __X_SETUP__` with `except NameError: __X_SETUP__ = False`: only a build sets it."""
    match node.body, node.handlers[0].body:
        case [ast.Expr(ast.Name(name))], [ast.Assign([ast.Name(bound)], ast.Constant(False))]:
            return name if name == bound and name.endswith("_SETUP__") else ""
    return ""

"""A module's uses: its statements in order, with the guards around each site."""

import ast
from collections.abc import Callable

from msgspec.structs import replace

from stages.index import operands
from stages.index.deep import on_fresh_stack, unlimited
from stages.index.env import Env
from stages.index.flow import Flow
from stages.index.syntax import (
    FunctionNode,
    bound_by,
    imports,
    is_exit,
    last_name,
    release,
    statements,
)
from stages.model.expr import NONE, UNBOUND, Attr, Call, Def, Expr, Op, Param
from stages.model.facts import Body, Exit, Site, Uses, When
from stages.model.library import SKIPPERS

Deferred = tuple[FunctionNode, int, str, dict[str, Expr]]
Wanted = Callable[[int, int], bool]  # of a definition's first and last line


def uses_of(tree: ast.Module, qualified: dict[ast.AST, str], wanted: Wanted) -> Uses:
    """`qualified` names the definitions. One that is not `wanted` is bound, and not looked into."""
    walk = _Walk(qualified, wanted)
    try:
        walk.module(tree)
    except RecursionError:
        walk = _Walk(qualified, wanted)
        walk.visit = unlimited(walk.visit)  # type: ignore[method-assign,assignment]
        on_fresh_stack(lambda: walk.module(tree))
    exits = {name: tuple(found) for name, found in walk.exits.items()}
    uses = Uses(tuple(walk.nodes), tuple(walk.guards), tuple(walk.sites), exits)
    release(walk)
    return uses


class _Walk(Flow):
    def __init__(self, qualified: dict[ast.AST, str], wanted: Wanted) -> None:
        super().__init__()
        self.exits: dict[str, list[Exit]] = {}
        self._qualified = qualified
        self._wanted = wanted
        self._deferred: list[Deferred] = []
        self._bodies: list[tuple[int, FunctionNode]] = []
        self._patched_in: dict[str, int] = {}
        self._lazy_annotations = False
        self._handlers = {
            **self._handlers,
            ast.Assign: self._assign,
            ast.AnnAssign: self._annotated,
            ast.AugAssign: self._augmented,
            ast.Expr: self._expression,
            ast.Return: lambda node: self._exit(node.value, raises=False),
            ast.Raise: lambda node: self._exit(node.exc, raises=True),
            ast.Assert: self._assert,
            ast.Delete: self._delete,
            ast.ClassDef: self._class,
            **dict.fromkeys((ast.Import, ast.ImportFrom), self._import),
            **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), self._function),
        }

    def module(self, tree: ast.Module) -> None:
        for node in self._qualified:
            if isinstance(node, FunctionNode) and not node.name.endswith("__"):
                self.mentions[node.name] = []
        self._block(tree.body)
        self._run_deferred(self.global_name)
        for guard, node in self._bodies:
            mentions = self.mentions.get(node.name)
            private = node.name.startswith("_") or "<locals>" in self._qualified[node]
            if mentions and (private or self._patched_in.get(node.name) == len(mentions)):
                self.guards[guard] = replace(
                    self.guards[guard], mentions=tuple(sorted(set(mentions)))
                )

    def _assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value, node.value, node)
            if isinstance(target, ast.Attribute) and isinstance(node.value, ast.Name):
                self._patched_in[node.value.id] = self._patched_in.get(node.value.id, 0) + 1

    def _annotated(self, node: ast.AnnAssign) -> None:
        if not (self.scope or self._lazy_annotations):
            self.visit(node.annotation)
        value = self.visit(node.value) if node.value else None
        typed = self.row(Op("typed", (self.trees().annotation(node.annotation), value)))
        if value in self.results:
            self.results.add(typed)
        if node.value:
            self.assign(node.target, typed, node.value, node)
        elif self.scope and isinstance(node.target, ast.Name):
            self.env.set(node.target.id, typed)

    def _augmented(self, node: ast.AugAssign) -> None:
        current, added = self.visit(node.target), self.visit(node.value)
        if isinstance(node.op, ast.Add):
            operands.used(self, "+=", current, node.target, added)
        if isinstance(node.target, ast.Attribute):
            known = self.nodes[current] if isinstance(current, int) else None
            if isinstance(known, Attr):
                self.site("store", self.row(Op("update", (current, None))), node)
        elif isinstance(node.op, ast.BitOr):
            self.edit(node.target, "updated", current, added)
        else:
            self.edit(node.target, "mutated", current, None)

    def _expression(self, node: ast.Expr) -> bool:
        call = node.value
        value = self.visit(call)
        if type(call) is not ast.Call:
            return True
        self.use("discard", value, call)
        if type(call.func) is ast.Name and call.func.id != "print":
            for arg in call.args:  # a helper that is given a dict may change it
                row = self.env.values.get(arg.id) if type(arg) is ast.Name else None
                if isinstance(row, int) and getattr(self.nodes[row], "op", "") in ("dict", "with"):
                    self.edit(arg, "mutated", row, None)
        return not is_exit(call) or self._exit(None, raises=True)

    def _exit(self, node: ast.expr | None, *, raises: bool) -> bool:
        value = self.visit(node) if node else NONE
        self.exits.setdefault(self.scope, []).append(Exit(self.guard, value, raises))
        return False

    def _assert(self, node: ast.Assert) -> None:
        # It narrows but guards nothing: code after an assertion that fails is broken all the same.
        test = self.visit(node.test)
        if node.msg:
            self.visit(node.msg)
        self.narrow(node.test, test, True)

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self.edit(
                    target.value, "without", self.visit(target.value), self.visit(target.slice)
                )
            elif isinstance(target, ast.Attribute):
                self.visit(target)
        self._unknown(node)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            self._lazy_annotations |= any(alias.name == "annotations" for alias in node.names)
        for alias, (name, value, whole) in zip(node.names, imports(node), strict=True):
            self.has_star |= name == "*"
            self.site("import", self.row(whole), alias)
            self.env.set(name, self.row(value))

    def _function(self, node: FunctionNode) -> None:
        args, is_wanted = node.args, self._wanted(node.lineno, node.end_lineno or 0)
        evaluated = [*args.defaults, *args.kw_defaults] if is_wanted else []
        if is_wanted and not self._lazy_annotations:
            evaluated += [a.annotation for a in (*args.posonlyargs, *args.args, *args.kwonlyargs)]
            evaluated.append(node.returns)
        plain = (ast.Constant,) if self.has_star else (ast.Name, ast.Constant)
        rows = {decorator: self._decorator(decorator) for decorator in node.decorator_list}
        rows |= {part: self.visit(part) for part in evaluated if part and type(part) not in plain}
        guard = self.guard
        for decorator in node.decorator_list:
            row = rows.get(decorator) if last_name(decorator) in SKIPPERS else None
            if isinstance(row, int) and isinstance(skip := self.nodes[row], Call) and skip.args:
                self.push(When(self.guard, skip.args[0], SKIPPERS[last_name(decorator)]))
        inside, self.guard = self.guard, guard
        name = self._qualified.get(node)
        self.env.set(node.name, self.row(Def(name)) if name else None)
        if name and is_wanted:
            self._deferred.append((node, inside, self.owner, self._saved(args, rows)))

    def _decorator(self, node: ast.expr) -> Expr:
        """A bare decorator is a call with one argument."""
        value = self.visit(node)
        if value is not None and not isinstance(node, ast.Call):
            self.site("call", self.row(Call(value, (None,))), node)
        return value

    def _saved(self, args: ast.arguments, rows: dict[ast.expr, Expr]) -> dict[str, Expr]:
        """Private parameters whose default is an attribute, as in `_original=module.function`."""
        positional = zip(reversed(args.args), reversed(args.defaults), strict=False)
        defaults = (*positional, *zip(args.kwonlyargs, args.kw_defaults, strict=True))
        return {
            arg.arg: rows[default]
            for arg, default in defaults
            if arg.arg.startswith("_") and type(default) is ast.Attribute
        }

    def _run_deferred(self, outer: Callable[[str], Expr]) -> None:
        """Visit the bodies of a scope's functions, which see the scope as it ends."""
        deferred, self._deferred = self._deferred, []
        for node, guard, owner, saved in deferred:
            self.scope, self.owner, self.outer = self._qualified[node], owner, outer
            self.env = Env()
            body = self.push(Body(guard, self.scope))
            if not node.decorator_list:
                self._bodies.append((body, node))
            args = node.args
            for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg):
                if arg:
                    row = self.row(Param(self.scope, arg.arg))
                    self.env.set(arg.arg, saved.get(arg.arg, row))
                    if operands.is_builtin_type(arg.annotation) or not (arg.annotation or owner):
                        self.from_outside[row] = False
            if first := next(iter(args.posonlyargs or args.args), None):
                self.env.set("super", self.row(Op("super", (Param(self.scope, first.arg),))))
            if self._block(node.body):
                self._exit(None, raises=False)
            if self._deferred:
                self._run_deferred(self._closure(node, outer))

    def _closure(self, node: FunctionNode, outer: Callable[[str], Expr]) -> Callable[[str], Expr]:
        local: dict[str | int, Expr] = {
            name: None for statement in statements(node.body) for name in bound_by(statement)
        }
        local |= self.env.last | {k: v for k, v in self.env.values.items() if v != UNBOUND}
        return lambda name: local[name] if name in local else outer(name)

    def _class(self, node: ast.ClassDef) -> None:
        for decorator in node.decorator_list:
            self._decorator(decorator)
        is_wanted = self._wanted(node.lineno, node.end_lineno or 0)
        for part in (*node.bases, *(k.value for k in node.keywords)) if is_wanted else ():
            self.visit(part)
        name = self._qualified.get(node)
        made = self.row(Def(name, True)) if name else None
        if isinstance(made, int):
            start, end = node.col_offset, node.col_offset + len(f"class {node.name}".encode())
            self.sites.append(
                Site("class", made, self.guard, self.scope, node.lineno, start, node.lineno, end)
            )
        owner, guard, mark = self.owner, self.guard, self.env.mark()
        self.owner = node.name
        self._block(node.body if is_wanted else [])
        self.env.rewind(mark)
        self.owner, self.guard = owner, guard
        self.env.set(node.name, made)

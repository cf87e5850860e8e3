"""A module's uses: its statements in order, with the guards around each site."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from stages.index.env import MAX_ARMS, Env
from stages.index.rows import Rows
from stages.index.syntax import (
    FunctionNode,
    arms_of,
    bound_by,
    captures,
    imports,
    is_plain,
    last_name,
    release,
    reraises,
    statements,
)
from stages.index.trees import literal
from stages.model.expr import ALWAYS, NEVER, NONE, UNBOUND, Call, Def, Expr, Op, Param
from stages.model.facts import Body, Catch, Exit, Site, Uses, When

MAX_PROBES = 64

# A branch: its test, what it bound, and the condition for reaching its end (NEVER if it never does).
Arm = tuple[Expr, dict[str | int, Expr], Expr]
Deferred = tuple[FunctionNode, int, str]


def uses_of(
    tree: ast.Module, qualified: dict[ast.AST, str], wanted: Callable[[FunctionNode], bool]
) -> Uses:
    """`qualified` names the definitions. Only the bodies of `wanted` functions are visited."""
    walk = _Walk(qualified, wanted)
    walk.module(tree)
    exits = {name: tuple(found) for name, found in walk.exits.items()}
    uses = Uses(tuple(walk.nodes), tuple(walk.guards), tuple(walk.sites), exits)
    release(walk)
    return uses


class _Walk(Rows):
    def __init__(
        self, qualified: dict[ast.AST, str], wanted: Callable[[FunctionNode], bool]
    ) -> None:
        super().__init__()
        self.exits: dict[str, list[Exit]] = {}
        self._qualified = qualified
        self._wanted = wanted
        self._deferred: list[Deferred] = []
        self._bodies: list[tuple[int, FunctionNode]] = []
        self._patched_in: dict[str, int] = {}
        self._lazy_annotations = False
        self._handlers: dict[type, Callable[[Any], bool | None]] = {
            ast.Assign: self._assign,
            ast.AnnAssign: self._annotated,
            ast.AugAssign: self._augmented,
            ast.Expr: self._expression,
            ast.If: self._if,
            ast.Return: lambda node: self._exit(node.value, raises=False),
            ast.Raise: lambda node: self._exit(node.exc, raises=True),
            ast.Assert: self._assert,
            ast.Delete: self._delete,
            ast.ClassDef: self._class,
            ast.Match: self._match,
            **dict.fromkeys((ast.Break, ast.Continue), lambda _: False),
            **dict.fromkeys((ast.Import, ast.ImportFrom), self._import),
            **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef), self._function),
            **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), self._loop),
            **dict.fromkeys((ast.With, ast.AsyncWith), self._with),
            **dict.fromkeys((ast.Try, ast.TryStar), self._try),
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

    def _block(self, body: Sequence[ast.stmt]) -> bool:
        """Whether the block can reach its end."""
        handlers = self._handlers
        for node in body:
            if handlers.get(type(node), self._unknown)(node) is False:
                return False
        return True

    def _unknown(self, node: ast.stmt) -> None:
        for name in bound_by(node):
            self.env.set(name, None)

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
        if isinstance(node.op, ast.BitOr):
            self.edit(node.target, "updated", current, added)
        else:
            self.edit(node.target, "mutated", current, None)

    def _expression(self, node: ast.Expr) -> None:
        value = self.visit(node.value)
        if type(node.value) is ast.Call:
            self.use("discard", value, node.value)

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
            self.site("import", self.row(whole), alias)
            self.env.set(name, self.row(value))

    def _function(self, node: FunctionNode) -> None:
        args = node.args
        evaluated = [*node.decorator_list, *args.defaults, *args.kw_defaults]
        if not self._lazy_annotations:
            evaluated += [a.annotation for a in (*args.posonlyargs, *args.args, *args.kwonlyargs)]
            evaluated.append(node.returns)
        for part in evaluated:
            if part and type(part) not in (ast.Name, ast.Constant):
                self.visit(part)
        name = self._qualified.get(node)
        self.env.set(node.name, self.row(Def(name)) if name else None)
        if name and self._wanted(node):
            self._deferred.append((node, self.guard, self.owner))

    def _run_deferred(self, outer: Callable[[str], Expr]) -> None:
        """Visit the bodies of a scope's functions, which see the scope as it ends."""
        deferred, self._deferred = self._deferred, []
        for node, guard, owner in deferred:
            self.scope, self.owner, self.outer = self._qualified[node], owner, outer
            self.env = Env()
            body = self.push(Body(guard, self.scope))
            if not node.decorator_list:
                self._bodies.append((body, node))
            args = node.args
            for arg in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg):
                if arg:
                    self.env.set(arg.arg, self.row(Param(self.scope, arg.arg)))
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
        for part in (*node.decorator_list, *node.bases, *(k.value for k in node.keywords)):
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
        self._block(node.body)
        self.env.rewind(mark)
        self.owner, self.guard = owner, guard
        self.env.set(node.name, made)

    def _if(self, node: ast.If) -> bool:
        branches, otherwise = arms_of(node)
        guard, start = self.guard, self.env.mark()
        arms: list[Arm] = []
        for branch in branches:
            test = self.visit(branch.test)
            if isinstance(branch.test, ast.Constant):
                test = ALWAYS if branch.test.value else NEVER
            elif isinstance(test, int):
                self.site("test", test, branch.test)
            before, mark = self.guard, self.env.mark()
            self.assume(branch.test, test, True)
            ends = self._ending(branch.body)
            # Each arm of a short chain also carries what the tests before it bound or narrowed.
            arms.append((test, self.env.since(start if len(arms) < MAX_ARMS else mark), ends))
            self.env.rewind(mark)
            self.guard = before
            self.assume(branch.test, test, False)
        ends = self._ending(otherwise)
        arms.append((None, self.env.rewind(start), ends))
        return self._join(guard, arms)

    def _ending(self, body: Sequence[ast.stmt]) -> Expr:
        """Run a block, and give the condition on which it reaches its end."""
        start = self.guard
        if not self._block(body):
            return NEVER
        tests = self._tests_since(start)
        return self.row(Op("and", tuple(tests))) if tests else ALWAYS

    def _tests_since(self, start: int) -> list[Expr]:
        tests: list[Expr] = []
        row = self.guard
        while row > start:
            guard = self.guards[row]
            if isinstance(guard, When):
                tests.append(guard.test if guard.expected else self.row(Op("not", (guard.test,))))
            row = guard.parent
        return tests

    def _join(self, guard: int, arms: list[Arm]) -> bool:
        self.guard = guard
        going_on = [(test, changes) for test, changes, ends in arms if ends != NEVER]
        if not going_on:
            return False
        self.env.merge(going_on, self._unset, self.choose)
        reached = arms[-1][2]
        for test, _, ends in reversed(arms[:-1]):
            reached = self.choose(test, ends, reached)
        if reached != ALWAYS:
            self.push(When(guard, reached, True))
        return True

    def _unset(self, key: str | int) -> Expr:
        return key if isinstance(key, int) else UNBOUND

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        guard = self.guard
        if isinstance(node, ast.While):
            test = self.visit(node.test)
            start = self.env.mark()
            self.assume(node.test, test, True)
        else:
            is_async = literal(isinstance(node, ast.AsyncFor))
            item = self.use("iterate", self.visit(node.iter), node.iter, is_async)
            start = self.env.mark()
            self.assign(node.target, item, node.iter, node.iter)
        self._block(node.body)
        self._perhaps(guard, start)
        start = self.env.mark()
        self._block(node.orelse)
        self._perhaps(guard, start)

    def _perhaps(self, guard: int, start: int) -> None:
        self._join(guard, [(None, self.env.rewind(start), ALWAYS), (None, {}, ALWAYS)])

    def _with(self, node: ast.With | ast.AsyncWith) -> bool:
        is_async = literal(isinstance(node, ast.AsyncWith))
        caught: list[Expr] = []
        for item in node.items:
            manager = self.visit(item.context_expr)
            value = self.use("enter", manager, item.context_expr, is_async)
            if item.optional_vars:
                self.assign(item.optional_vars, value, item.context_expr, item.context_expr)
            call = self.nodes[manager] if isinstance(manager, int) else None
            if isinstance(call, Call) and last_name(item.context_expr) in ("suppress", "raises"):
                caught += call.args
        if not caught:
            return self._block(node.body)
        guard, start = self.guard, self.env.mark()
        test, ends = self._protected(node.body, tuple(caught), tuple(caught))
        return self._join(
            guard, [(test, self.env.rewind(start), ALWAYS if ends else NEVER), (None, {}, ALWAYS)]
        )

    def _try(self, node: ast.Try | ast.TryStar) -> bool:
        types = [
            self.visit(h.type) if h.type else self.global_name("BaseException")
            for h in node.handlers
        ]
        # A handler that raises again takes its types away from the handlers after it.
        handled = tuple(
            Op("not", (caught,)) if reraises(handler) else caught
            for caught, handler in zip(types, node.handlers, strict=True)
        )
        guard, start = self.guard, self.env.mark()
        test, ends = self._protected(node.body, tuple(types), handled)
        tests = self._tests_since(guard) if ends else []
        self.guard = guard
        reached: Expr = NEVER
        if ends:
            self.push(When(guard, self.row(Op("and", (test, *tests))), True))
            reached = self._ending(node.orelse)
        arms: list[Arm] = [(test, self.env.rewind(start), reached)]
        for caught, handler in zip(types, node.handlers, strict=True):
            self.guard = guard
            self.push(When(guard, self._retyped(test, caught), False))
            if handler.name:
                self.env.set(handler.name, self.row(Op("narrow", (None, caught))))
            reached = self._ending(handler.body)
            # Code after a handler that raises again is broken, not guarded.
            changes = self.env.rewind(start)
            if not reraises(handler):
                arms.append((None, changes, reached))
        goes_on = self._join(guard, arms)
        after, self.guard = self.guard, guard
        goes_on = self._block(node.finalbody) and goes_on
        self.guard = after
        return goes_on

    def _protected(
        self, body: list[ast.stmt], types: tuple[Expr, ...], handled: tuple[Expr, ...]
    ) -> tuple[Expr, bool]:
        """Run a block under handlers. Gives the test that it succeeds, and whether it can end."""
        if not types:
            return ALWAYS, self._block(body)
        self.push(Catch(self.guard, handled))
        kinds = self.row(Op("tuple", types))
        probes: list[Expr] = []
        ends = True
        for statement in body:
            first, guard = len(self.sites), self.guard
            ends = self._block([statement])
            found: list[Expr] = [
                site.node
                for site in self.sites[first:]
                if site.guard == guard and site.kind in ("import", "attribute", "callee", "call")
            ]
            plain = is_plain(statement) or isinstance(getattr(statement, "value", 0), ast.Constant)
            probes += found if plain else [*found, None]
            if not ends:
                break
            if found and is_plain(statement) and statement is not body[-1]:
                rest = self.row(Op("succeeds", (self.row(Op("tuple", handled)), *found)))
                self.push(When(self.guard, rest, True))
        if len(probes) > MAX_PROBES:
            probes[MAX_PROBES:] = [None]
        return self.row(Op("succeeds", (kinds, *dict.fromkeys(probes)))), ends

    def _retyped(self, test: Expr, caught: Expr) -> Expr:
        succeeds = self.nodes[test] if isinstance(test, int) else None
        assert isinstance(succeeds, Op)
        return self.row(Op("succeeds", (caught, *succeeds.args[1:])))

    def _match(self, node: ast.Match) -> bool:
        subject, guard = self.visit(node.subject), self.guard
        arms: list[Arm] = []
        for case in node.cases:
            start = self.env.mark()
            for name in captures(case.pattern):
                self.env.set(name, None)
            for part in ast.walk(case.pattern):
                if isinstance(part, ast.MatchValue):
                    self.visit(part.value)
                elif isinstance(part, ast.MatchClass):
                    classes = self.visit(part.cls)
                    if part is case.pattern:
                        self.refine(node.subject, subject, classes, True)
            if case.guard:
                self.assume(case.guard, self.visit(case.guard), True)
            ends = ALWAYS if self._block(case.body) else NEVER
            arms.append((None, self.env.rewind(start), ends))
            self.guard = guard
        return self._join(guard, [*arms, (None, {}, ALWAYS)])

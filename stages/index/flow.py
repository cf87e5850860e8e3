"""Compound statements: the guards that they put on sites, and how their branches join."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from stages.index import patterns
from stages.index.env import MAX_ARMS
from stages.index.expressions import Expressions
from stages.index.syntax import (
    arms_of,
    bound_by,
    is_plain,
    last_name,
    reraises,
)
from stages.model.expr import ALWAYS, NEVER, TOO_LARGE, UNBOUND, Call, Expr, Op
from stages.model.facts import Catch, When

MAX_PROBES = 64
_PROBING = ("import", "attribute", "callee", "call")

# A branch: its test, what it bound, and the condition for reaching its end, which may be NEVER.
Arm = tuple[Expr, dict[str | int, Expr], Expr]


class Flow(Expressions):
    def __init__(self) -> None:
        super().__init__()
        # A handler gives False for a statement that never goes on to the next.
        self._handlers: dict[type, Callable[[Any], bool | None]] = {
            ast.If: self._if,
            ast.Match: self._match,
            **dict.fromkeys((ast.Break, ast.Continue), lambda _: False),
            **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), self._loop),
            **dict.fromkeys((ast.With, ast.AsyncWith), self._with),
            **dict.fromkeys((ast.Try, ast.TryStar), self._try),
        }

    def _block(self, body: Sequence[ast.stmt]) -> bool:
        """Whether the block can reach its end."""
        handlers = self._handlers
        for node in body:  # noqa: SIM110  (a generator is slower, and this is the hot path)
            if handlers.get(type(node), self._unknown)(node) is False:
                return False
        return True

    def _unknown(self, node: ast.stmt) -> None:
        for name in bound_by(node):
            self.env.set(name, None)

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
            is_async = isinstance(node, ast.AsyncFor)
            item = self.protocol("iterate", self.visit(node.iter), node.iter, is_async)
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
        is_async = isinstance(node, ast.AsyncWith)
        caught: list[Expr] = []
        for item in node.items:
            manager = self.visit(item.context_expr)
            value = self.protocol("enter", manager, item.context_expr, is_async)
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
        # A handler may see what the statements before the last have bound.
        early = (name for statement in node.body[:-1] for name in bound_by(statement))
        midway = {name: self.env.values.get(name) for name in early}
        tests = self._tests_since(guard) if ends else []
        self.guard = guard
        reached: Expr = NEVER
        if ends:
            self.push(When(guard, self.row(Op("and", (test, *tests))), True))
            reached = self._ending(node.orelse)
        arms: list[Arm] = [(test, self.env.rewind(start), reached)]
        for caught, handler in zip(types, node.handlers, strict=True):
            self.guard = guard
            for name in filter(self.env.values.__contains__, midway):
                self.env.set(name, self.choose(None, midway[name], self.env.values[name]))
            entered = self.env.mark()
            self.push(When(guard, self._retyped(test, caught), False))
            if handler.name:
                self.env.set(handler.name, self.row(Op("narrow", (None, caught))))
            reached = self._ending(handler.body)
            # Code after a handler that raises again is broken, not guarded.
            changes = self.env.rewind(entered)
            self.env.rewind(start)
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
                if site.guard == guard and site.kind in _PROBING
            ]
            plain = is_plain(statement) or isinstance(getattr(statement, "value", 0), ast.Constant)
            probes += found if plain else [*found, None]
            if not ends:
                break
            if found and is_plain(statement) and statement is not body[-1]:
                rest = self.row(Op("succeeds", (self.row(Op("tuple", handled)), *found)))
                self.push(When(self.guard, rest, True))
        if len(probes) > MAX_PROBES:
            probes[MAX_PROBES:] = [TOO_LARGE]
        return self.row(Op("succeeds", (kinds, *dict.fromkeys(probes)))), ends

    def _retyped(self, test: Expr, caught: Expr) -> Expr:
        succeeds = self.nodes[test] if isinstance(test, int) else None
        assert isinstance(succeeds, Op)
        return self.row(Op("succeeds", (caught, *succeeds.args[1:])))

    def _match(self, node: ast.Match) -> bool:
        subject, guard = self.visit(node.subject), self.guard
        arms: list[Arm] = []
        first, goes_on = self.env.mark(), True
        for case in node.cases:
            before, start = self.guard, self.env.mark()
            test, classes = patterns.match(self, node.subject, subject, case.pattern)
            if test not in (None, ALWAYS):
                self.push(When(self.guard, test, True))
            if case.guard:
                condition = self.visit(case.guard)
                self.assume(case.guard, condition, True)
                test = self.row(Op("and", (test, condition)))
            ends = ALWAYS if self._block(case.body) else NEVER
            arms.append((test, self.env.rewind(start), ends))
            self.guard = before
            if test is not None:
                self.push(When(before, test, False))
            if case.guard:
                continue
            is_bare = isinstance(case.pattern, ast.MatchClass) and not case.pattern.kwd_patterns
            if is_bare and len(arms) < MAX_ARMS:
                self.refine(node.subject, subject, classes, False)
                subject = self.row(Op("exclude", (subject, classes)))
            goes_on &= not (isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern)
        self.env.rewind(first)
        return self._join(guard, [*arms, (None, {}, ALWAYS)] if goes_on else arms)

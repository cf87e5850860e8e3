"""Walking an expression that is deeper than Python lets one thread recurse."""

import ast
import sys
from collections.abc import Callable
from typing import TypeVar

from stages.model.expr import Expr

T = TypeVar("T")

_FRAMES_PER_LEVEL = 10  # of a tree; it leaves room for the statements around


def on_fresh_stack(work: Callable[[], T]) -> T:
    """Run `work` and wait for it. Each thread counts its own depth."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def unlimited(visit: Callable[[ast.expr], Expr]) -> Callable[[ast.expr], Expr]:
    """`visit`, for recursive calls to go through, which changes stacks as it descends."""
    depth, levels = 0, sys.getrecursionlimit() // _FRAMES_PER_LEVEL

    def counted(node: ast.expr) -> Expr:
        nonlocal depth
        depth += 1
        value = visit(node) if depth % levels else on_fresh_stack(lambda: visit(node))
        depth -= 1
        return value

    return counted

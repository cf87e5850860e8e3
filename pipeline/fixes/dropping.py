"""Which expressions can be taken out with no change to the code around them."""

import ast
from collections.abc import Iterable

from pipeline.fixes.document import CannotRepair


def check_droppable(nodes: Iterable[ast.AST], what: str) -> None:
    """Raises if one of `nodes` binds a name in the scope around it, or suspends that scope."""
    pending = list(nodes)
    for node in pending:  # it grows as it is walked
        if act := _act(node):
            raise CannotRepair(f"{what} that would be dropped {act}")
        # A lambda's body is a scope of its own, but its defaults are evaluated here.
        pending += [node.args] if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node)


def _act(node: ast.AST) -> str | None:
    match node:
        case ast.NamedExpr(target=ast.Name(id=name)):
            return f"binds `{name}`"
        case ast.Yield() | ast.YieldFrom():
            return "yields"
        case ast.Await() | ast.comprehension(is_async=1):
            return "awaits"
    return None

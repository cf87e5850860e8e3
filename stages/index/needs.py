"""The packages that a module cannot be imported without."""

import ast
import sys
from collections.abc import Sequence

from stages.index.syntax import last_name, text_of


def needs_of(body: Sequence[ast.stmt]) -> tuple[tuple[str, bool], ...]:
    """Each top-level package, and whether the module raises an error of its own without it."""
    found: dict[str, bool] = {}
    for node in body:
        if type(node) is ast.Try and node.handlers and all(map(_only_raises, node.handlers)):
            found |= {name: True for each in node.body for name in _imported(each)}
        elif type(node) is ast.If and _only_raises(node):
            found |= dict.fromkeys(_sought(node.test), True)
        elif type(node) in (ast.Import, ast.ImportFrom):
            found = dict.fromkeys(_imported(node), False) | found
    return tuple(sorted(each for each in found.items() if each[0] not in sys.stdlib_module_names))


def _only_raises(block: ast.ExceptHandler | ast.If) -> bool:
    return isinstance(block.body[-1], ast.Raise)


def _imported(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [node.module.partition(".")[0]] if node.module and not node.level else []
    return [a.name.partition(".")[0] for a in node.names] if isinstance(node, ast.Import) else []


def _sought(test: ast.expr) -> list[str]:
    """`not find_spec("name")`, or `find_spec("name") is None`."""
    match test:
        case ast.UnaryOp(ast.Not(), call) | ast.Compare(call, [ast.Is()], [ast.Constant(None)]):
            if isinstance(call, ast.Call) and last_name(call) == "find_spec" and call.args:
                return [name.partition(".")[0] for name in [text_of(call.args[0])] if name]
    return []

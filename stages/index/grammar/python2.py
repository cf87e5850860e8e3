"""Telling Python 2's `except E, name:` from Python 3.14's `except A, B:`."""

import ast
import builtins

from stages.index.grammar.native import ParseFailure

_PYTHON_3_ONLY = (
    ast.JoinedStr,
    ast.AnnAssign,
    ast.AsyncFunctionDef,
    ast.Match,
    ast.NamedExpr,
    ast.Nonlocal,
    ast.TryStar,
    ast.YieldFrom,
)


def refuse_python_2(tree: ast.Module, bare: list[ast.Tuple]) -> None:
    """`bare` are the tuples that follow `except` without parentheses.

    The text is valid in both languages, so the second item decides: an exception class is built
    in, or is something that the file defines, while Python 2's target is a plain variable.
    """
    pairs = [caught for caught in bare if len(caught.elts) == 2]
    if not pairs:
        return
    classes = {*dir(builtins), "WindowsError", "PythonFinalizationError", "ImportCycleError"}
    for node in ast.walk(tree):
        if isinstance(node, _PYTHON_3_ONLY) or _is_annotated(node):
            return
        if isinstance(node, ast.alias):
            classes.add(node.asname or node.name)
        elif isinstance(node, ast.ClassDef):
            classes.add(node.name)
    for caught in pairs:
        if _is_variable(caught.elts[1], classes):
            raise ParseFailure("`except E, name:` is Python 2", caught.lineno)


def _is_annotated(node: ast.AST) -> bool:
    return bool(getattr(node, "annotation", None) or getattr(node, "returns", None))


def _is_variable(node: ast.expr, classes: set[str]) -> bool:
    match node:
        case ast.Name(id=name):
            return name not in classes and (len(name) == 1 or name == name.lower())
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return any(_is_variable(item, classes) for item in items)
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return name == name.lower()
    return False

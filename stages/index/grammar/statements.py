"""What libcst finds in one statement that Python 3.11 cannot read, as edits to its text."""

import ast
from collections.abc import Callable, Iterator
from functools import partial

import libcst as cst

from stages.index.grammar.concrete import Concrete, read
from stages.index.grammar.edits import Edit
from stages.index.grammar.native import type_alias

ReadSpan = Callable[[int, int], ast.expr]


def statement_edits(statement: str, expression: ReadSpan) -> list[Edit]:
    """`expression` gives the tree for a span of `statement`. It is called only by `mend`."""
    tree = read(statement)
    return [edit for node in tree.walk() for edit in _edits(tree, node, expression)]


def _edits(tree: Concrete, node: cst.CSTNode, expression: ReadSpan) -> Iterator[Edit]:
    match node:
        case cst.TypeParameters():  # PEP 695 and 696
            yield Edit(*tree.span(node))
        case cst.TypeAlias():  # `type X = V` is read as `_ =  X = V`
            start, _ = tree.span(node)
            yield Edit(start, start + len("type"), "_ =", "", ast.Assign, _alias)
        case cst.LazyImport() | cst.LazyImportFrom():  # PEP 810; the indent must not grow
            keyword = "import" if isinstance(node, cst.LazyImport) else "from"
            start, _ = tree.span(node)
            yield Edit(start, tree.text.index(keyword, start) + len(keyword), keyword)
        case (  # PEP 758
            cst.ExceptHandler(type=cst.Tuple(lpar=[]) as caught, name=None)
            | cst.ExceptStarHandler(type=cst.Tuple(lpar=[]) as caught, name=None)
        ):
            start, end = tree.span(caught)
            mend = partial(_exceptions, expression, start, end)
            yield Edit(start, end, "[", "]", ast.List, mend, is_bare_tuple=True)
        case (  # PEP 798
            cst.ListComp(elt=cst.StarredElement(value=value) as star)
            | cst.SetComp(elt=cst.StarredElement(value=value) as star)
            | cst.GeneratorExp(elt=cst.StarredElement(value=value) as star)
        ):
            start, end = tree.span(star)[0], _end(tree, value)
            mend = partial(_starred, expression, start + len("*"), end)
            yield Edit(start, end, "[", "]", ast.List, mend)
        case cst.StarredDictComp():  # `{**d for …}` is read as `{0: *d for …}`
            start, end = tree.span(node.lbrace.whitespace_after)[1], _end(tree, node.value)
            mend = partial(_starred, expression, start + len("**"), end)
            yield Edit(start, end, "0:_", "", ast.Name, mend, offset=len("0:"))
        case cst.MatchValue(value=number) | cst.MatchMappingElement(key=number):  # `case +1`
            first = number.left if isinstance(number, cst.BinaryOperation) else number
            if isinstance(first, cst.UnaryOperation) and isinstance(first.operator, cst.Plus):
                start, _ = tree.span(first)
                yield Edit(start, start + 1)


def _end(tree: Concrete, node: cst.BaseExpression) -> int:
    return tree.span(node.rpar[-1] if node.rpar else node)[1]


def _alias(node: ast.AST) -> ast.AST:
    assert isinstance(node, ast.Assign) and isinstance(node.targets[1], ast.Name)
    return type_alias(node, node.targets[1], node.value)


def _exceptions(expression: ReadSpan, start: int, end: int, place: ast.AST) -> ast.AST:
    return ast.copy_location(expression(start, end), place)


def _starred(expression: ReadSpan, start: int, end: int, place: ast.AST) -> ast.AST:
    return ast.copy_location(ast.Starred(expression(start, end), ast.Load()), place)

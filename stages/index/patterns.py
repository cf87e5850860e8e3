"""The patterns of a `match` statement, as tests and bindings."""

import ast

from stages.index import operands
from stages.index.expressions import Expressions
from stages.index.syntax import captures
from stages.index.trees import literal
from stages.model.expr import ALWAYS, Call, Expr, Op


def match(
    rows: Expressions, node: ast.expr, subject: Expr, pattern: ast.pattern
) -> tuple[Expr, Expr]:
    """Bind a pattern's names. Gives the test that it matches, and the class that it asks for."""
    visited: dict[ast.AST, Expr] = {
        part: rows.visit(part.value if isinstance(part, ast.MatchValue) else part.cls)
        for part in ast.walk(pattern)
        if isinstance(part, ast.MatchValue | ast.MatchClass)
    }
    for part, row in visited.items():
        if isinstance(part, ast.MatchClass):
            operands.matched(rows, part, row)
    whole = pattern.pattern if isinstance(pattern, ast.MatchAs) else pattern
    classes = visited[whole] if isinstance(whole, ast.MatchClass) else None
    if classes is not None:
        rows.refine(node, subject, classes, True)
    for name in captures(pattern):
        rows.env.set(name, None)
    test = _test(rows, subject, pattern, visited)
    if classes is not None and isinstance(pattern, ast.MatchAs) and pattern.name:
        rows.env.set(pattern.name, rows.row(Op("narrow", (None, classes))))
    return test, classes


def _test(
    rows: Expressions, subject: Expr, pattern: ast.pattern, visited: dict[ast.AST, Expr]
) -> Expr:
    """None where only running it can tell."""
    match pattern:
        case ast.MatchAs(pattern=None):
            if pattern.name:
                rows.env.set(pattern.name, subject)
            return ALWAYS
        case ast.MatchAs(pattern=ast.pattern() as inner):
            return _test(rows, subject, inner, visited)
        case _ if subject is None:
            return None
        case ast.MatchValue():
            return rows.row(Op("==", (subject, visited[pattern])))
        case ast.MatchOr():
            tests = [_test(rows, subject, each, visited) for each in pattern.patterns]
            for name in captures(pattern):  # each alternative binds it to something else
                rows.env.set(name, None)
            return rows.row(Op("or", tuple(tests)))
        case ast.MatchSequence():
            return _sequence(rows, subject, pattern.patterns, visited)
        case ast.MatchClass():
            return rows.row(Call(rows.global_name("isinstance"), (subject, visited[pattern])))
        case ast.MatchMapping():
            keys = [literal(key.value) for key in pattern.keys if isinstance(key, ast.Constant)]
            tests = [rows.row(Op("in", (key, subject))) for key in keys]
            return rows.row(Op("and", (*tests, None)))
    return None


def _sequence(
    rows: Expressions, subject: Expr, parts: list[ast.pattern], visited: dict[ast.AST, Expr]
) -> Expr:
    stars = [at for at, part in enumerate(parts) if isinstance(part, ast.MatchStar)]
    length = rows.row(Call(rows.global_name("len"), (subject,)))
    tests: list[Expr] = [
        rows.row(Op(">=" if stars else "==", (length, literal(len(parts) - len(stars)))))
    ]
    for at, part in enumerate(parts):
        if at not in stars:
            position = literal(at - len(parts) if stars and at > stars[0] else at)
            tests.append(_test(rows, rows.row(Op("item", (subject, position))), part, visited))
    return rows.row(Op("and", tuple(tests)))

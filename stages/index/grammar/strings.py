"""F-strings (PEP 701) and t-strings (PEP 750), both built as `ast.JoinedStr` from their tokens.

libcst is no help here: it rejects adjacent t-strings and misplaces what follows `{x!r }`.
"""

import ast
import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from stages.index.grammar.edits import Edit
from stages.index.grammar.native import parse_quietly
from stages.index.grammar.scan import Field, Token

ReadExpression = Callable[[list[Token]], ast.expr]

_ESCAPE = re.compile(r"""\\(?:([0-7]{1,3})|N\{[^}]*\}|x..|u.{4}|U.{8}|[\n\\'"abfnrtvNxuU])""")


def string_edits(text: str, tokens: list[Token], expression: ReadExpression) -> Iterator[Edit]:
    """An empty list stands in for each run of adjacent strings that has an f- or t-string."""
    for is_string, group in groupby(tokens, lambda token: token.is_string):
        run = list(group)
        if is_string and any(token.parts is not None for token in run):
            mend = partial(_joined, text, run, expression)
            yield Edit(run[0].start, run[-1].end, "[", "]", ast.List, mend)


def _joined(text: str, run: list[Token], expression: ReadExpression, place: ast.AST) -> ast.AST:
    kinds = {("b" in token.text.lower(), "t" in token.text.lower()) for token in run}
    if len(kinds) > 1:
        raise SyntaxError("cannot mix these kinds of string literal")
    values: list[str | ast.expr] = []
    for token in run:
        if token.parts is None:
            statement = parse_quietly(text[token.start : token.end]).body[0]
            assert isinstance(statement, ast.Expr)
            values.append(ast.literal_eval(statement.value))
        else:
            values += _values(token.parts, "r" in token.text.lower(), expression, place)
    return _join(values, place)


def _values(
    parts: tuple[str | Field, ...], raw: bool, expression: ReadExpression, place: ast.AST
) -> Iterator[str | ast.expr]:
    for part in parts:
        if isinstance(part, str):
            yield part if raw else _ESCAPE.sub(_unescape, part)
            continue
        yield part.echo
        spec = part.spec and _join(_values(part.spec, raw, expression, place), place)
        letter = part.conversion or ("r" if part.echo and not spec else "")
        node = ast.FormattedValue(
            expression(part.tokens), ord(letter) if letter else -1, spec or None
        )
        yield ast.copy_location(node, place)


def _join(values: Iterable[str | ast.expr], place: ast.AST) -> ast.JoinedStr:
    nodes: list[ast.expr] = []
    for _, group in groupby(values, type):
        run = list(group)
        if literal := "".join(value for value in run if isinstance(value, str)):
            nodes.append(ast.copy_location(ast.Constant(literal), place))
        nodes += (value for value in run if not isinstance(value, str))
    return ast.copy_location(ast.JoinedStr(nodes), place)


def _unescape(match: re.Match[str]) -> str:
    if match[1]:
        return chr(int(match[1], 8))
    try:
        return codecs.decode(match[0], "unicode_escape")
    except UnicodeDecodeError:
        raise SyntaxError(f"invalid escape {match[0]!r}") from None

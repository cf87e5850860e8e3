"""Reads a file that the running Python rejects.

Each construct that is too new is overwritten with a stand-in of the same size, the running Python
parses the result, and the stand-ins are replaced in the tree. So every position is the original's.
"""

import ast
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from stages.index.grammar.edits import Edit, apply, outermost
from stages.index.grammar.native import ParseFailure, parse_quietly
from stages.index.grammar.python2 import refuse_python_2
from stages.index.grammar.scan import Token, logical_lines, tokens_between
from stages.index.grammar.strings import string_edits

# What a clause needs before and after it to be a program by itself.
_SURROUNDINGS = {
    "elif": ("if 0:0\n", ""),
    "else": ("if 0:0\n", ""),
    "try": ("", "\nfinally:0"),
    "except": ("try:0\n", ""),
    "finally": ("try:0\n", ""),
    "@": ("", "\ndef f():0"),
}


def parse_lowered(text: str) -> ast.Module:
    """Raises SyntaxError at the first line that is wrong in every grammar."""
    source = _Source(text)
    edits: list[Edit] = []
    try:
        for tokens, before, after in _statements(source):
            strings = list(string_edits(text, tokens, partial(_expression, source)))
            edits += strings
            edits += _grammar_edits(source, tokens, strings, before, after)
    except SyntaxError:
        pass  # The parse below stops at the same statement, and has the better message.
    tree = parse_quietly(apply(text, 0, len(text), edits))
    _mend(source, tree, edits)
    refuse_python_2(tree, _bare_tuples(source, tree, edits))
    return tree


class _Source:
    """A text, with the means to turn its offsets into `ast`'s positions."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        self._last = (0, 0, 0)

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        # Measuring from the last answer keeps a long line with many strings linear.
        known, column = self._last[1:] if self._last[0] == line else (self._starts[line - 1], 0)
        column += len(self.text[known:offset].encode()) - len(self.text[offset:known].encode())
        self._last = (line, offset, column)
        return line, column


def _statements(source: _Source) -> Iterator[tuple[list[Token], str, str]]:
    """Each logical line, with the text before and after it that makes it a program."""
    matches: list[int] = []  # the indents of the open `match` statements
    cases: dict[int, int] = {}  # and of their clauses, since `case [x]: y` is also an annotation
    for tokens in logical_lines(source.text):
        first, is_header = tokens[0].text, tokens[-1].text == ":"
        _, indent = source.position(tokens[0].start)
        while matches and matches[-1] >= indent:
            cases.pop(matches.pop(), None)
        before, after = _SURROUNDINGS.get(first, ("", ""))
        if matches and cases.setdefault(matches[-1], indent) == indent:
            before = "match 0:\n "
        if first == "match" and is_header:
            matches.append(indent)
            after = "\n case _:0"
        elif is_header:
            after = "0" + after
        yield tokens, before, after


def _grammar_edits(
    source: _Source, tokens: list[Token], strings: list[Edit], before: str, after: str
) -> list[Edit]:
    """Edits for what is too new in `tokens`, their strings aside."""
    start, end = tokens[0].start, tokens[-1].end
    code = apply(source.text, start, end, strings)
    if _is_native(before + code + after):
        return []

    from stages.index.grammar.statements import statement_edits

    # libcst's offsets must be the source's, so here a string is hidden character for character.
    pieces: list[str] = []
    at = start
    for string in strings:
        pieces += (source.text[at : string.start], "[", " " * (string.end - string.start - 2), "]")
        at = string.end
    code = "".join((*pieces, source.text[at:end]))
    shift = start - len(before)
    try:
        edits = statement_edits(before + code + after, partial(_span, source, shift))
    except ParseFailure as failure:
        raise ParseFailure(failure.reason, source.position(start)[0]) from None
    return [edit._replace(start=edit.start + shift, end=edit.end + shift) for edit in edits]


def _is_native(program: str) -> bool:
    try:
        parse_quietly(program)
    except SyntaxError:
        return False
    return True


def _span(source: _Source, shift: int, start: int, end: int) -> ast.expr:
    return _expression(source, tokens_between(source.text, start + shift, end + shift))


def _expression(source: _Source, tokens: list[Token]) -> ast.expr:
    """The tree of one expression, at its place in the file."""
    start, end = tokens[0].start, tokens[-1].end
    edits = list(string_edits(source.text, tokens, partial(_expression, source)))
    edits += _grammar_edits(source, tokens, edits, "(", ")")
    statement = parse_quietly(f"({apply(source.text, start, end, edits)})").body[0]
    assert isinstance(statement, ast.Expr)
    line, column = source.position(start)
    for node in ast.walk(statement):
        for row, offset in (("lineno", "col_offset"), ("end_lineno", "end_col_offset")):
            if hasattr(node, row):
                if getattr(node, row) == 1:
                    setattr(node, offset, getattr(node, offset) + column - len("("))
                setattr(node, row, getattr(node, row) + line - 1)
    value = statement.value
    if (value.lineno, value.col_offset) < (line, column):  # a tuple took our parentheses
        value.col_offset = column
        value.end_lineno, value.end_col_offset = source.position(end)
    _mend(source, statement, edits)
    return statement.value


def _mend(source: _Source, tree: ast.AST, edits: list[Edit]) -> None:
    mends = {}
    for edit in outermost(edits):
        if edit.mend:
            line, column = source.position(edit.start)
            mends[edit.stand_in, line, column + edit.offset] = edit.mend
    # Children first: an alias is turned into text, so its value must be whole by then.
    for parent, field, index, node in reversed(list(_children(tree)) if mends else []):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            continue
        if mend := mends.pop((type(node), node.lineno, node.col_offset), None):
            try:
                mended = mend(node)
            except SyntaxError as error:
                raise ParseFailure(error.msg, node.lineno) from None
            if index is None:
                setattr(parent, field, mended)
            else:
                getattr(parent, field)[index] = mended
    if mends:  # A stand-in was read as a target or a pattern, where the original cannot be.
        raise ParseFailure("invalid syntax", min(line for _, line, _ in mends))


def _children(tree: ast.AST) -> Iterator[tuple[ast.AST, str, int | None, ast.expr | ast.stmt]]:
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            for index, node in enumerate(value) if isinstance(value, list) else [(None, value)]:
                if isinstance(node, ast.expr | ast.stmt):
                    yield parent, field, index, node


def _bare_tuples(source: _Source, tree: ast.Module, edits: list[Edit]) -> list[ast.Tuple]:
    lowered = {source.position(edit.start) for edit in edits if edit.is_bare_tuple}
    return [
        node.type
        for node in (ast.walk(tree) if lowered else ())
        if isinstance(node, ast.ExceptHandler)
        and isinstance(node.type, ast.Tuple)
        and (node.type.lineno, node.type.col_offset) in lowered
    ]

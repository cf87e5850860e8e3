"""The one door to libcst's parser, which can crash the process on deep code.

Callers pass one statement at a time, so that neither the cost nor the limits depend on the rest
of the file.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from stages.index.grammar.native import ParseFailure, require_memory
from stages.index.grammar.scan import CLOSING, OPENING, Field, Token, logical_lines

MAX_DEPTH = 1_000  # tokens on the deepest path through one statement
MAX_STATEMENT_CHARACTERS = 500_000

# These nest what follows them, even past a comma.
_NESTS_THE_REST = ("lambda", "for")


@dataclass(frozen=True)
class Concrete:
    """A libcst tree, and where its nodes are in the text that it was read from."""

    text: str
    module: cst.Module
    _ranges: Mapping[cst.CSTNode, CodeRange]
    _line_starts: tuple[int, ...]
    _exact_until: int

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """Offsets in `text`. An expression's span leaves out its own parentheses."""
        where = self._ranges[node]
        start = self._line_starts[where.start.line - 1] + where.start.column
        end = self._line_starts[where.end.line - 1] + where.end.column
        if end > self._exact_until:
            raise ParseFailure("libcst does not keep this statement's spacing")
        return start, end

    def walk(self) -> Iterator[cst.CSTNode]:
        pending: list[cst.CSTNode] = [self.module]
        while pending:
            node = pending.pop()
            yield node
            pending += node.children


def read(text: str) -> Concrete:
    """Raises SyntaxError if libcst rejects `text`, and ParseFailure if it is past a limit."""
    if len(text) > MAX_STATEMENT_CHARACTERS:
        raise ParseFailure(f"a statement is longer than {MAX_STATEMENT_CHARACTERS:,} characters")
    too_deep = ParseFailure("a statement is chained or nested too deeply for libcst")
    if any(_depth(iter(tokens)) > MAX_DEPTH for tokens in logical_lines(text)):
        raise too_deep
    require_memory(2**21 + 2000 * len(text))  # libcst aborts the process if it runs out
    try:
        module = cst.parse_module(text)
        ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        printed = module.code
    except RecursionError:
        raise too_deep from None
    except (cst.ParserSyntaxError, cst.CSTLogicError, cst.CSTValidationError) as error:
        raise SyntaxError("libcst cannot read this statement") from error

    # Positions come from printing the tree, and libcst drops a few spaces (`except E :`).
    differences = (at for at, (a, b) in enumerate(zip(text, printed, strict=False)) if a != b)
    starts = accumulate((len(line) + 1 for line in printed.split("\n")), initial=0)
    return Concrete(text, module, ranges, tuple(starts), next(differences, len(text)))


def _depth(tokens: Iterator[Token]) -> int:
    """An upper bound on the tree's depth, up to the bracket that closes this one."""
    deepest = carried = run = inner = 0
    for token in tokens:
        if token.text in CLOSING:
            break
        if token.text == ",":
            run = inner = 0
        elif token.text in OPENING:
            inner = max(inner, _depth(tokens))
        elif token.parts:
            inner = max(inner, _depth_of_parts(token.parts))
        run += 1
        carried += token.text in _NESTS_THE_REST
        deepest = max(deepest, carried + run + inner)
    return deepest + 1


def _depth_of_parts(parts: tuple[str | Field, ...]) -> int:
    fields = [part for part in parts if isinstance(part, Field)]
    depths = (max(_depth(iter(f.tokens)), _depth_of_parts(f.spec or ())) for f in fields)
    return max(depths, default=0) + 1

"""The running Python's parser, and its view of a file's text."""

import ast
import codecs
import io
import re
import sys
import threading
import tokenize
import warnings

_FILENAME = "<knockon>"
_QUIET = ("ignore", None, Warning, re.compile(_FILENAME), 0)

# An upper bound on what a parse takes. The densest code takes about 900 bytes a character.
_PARSE_BYTES, _PARSE_BYTES_PER_CHARACTER = 8 << 20, 1250
_BLOCK_BYTES = 256 << 20

# Early 3.11 and 3.12 releases keep the parser's depth in state that all threads share.
_PARSING = threading.Lock()


class ParseFailure(Exception):
    """A file cannot be read as Python. `reason` is for people."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        self.reason = f"line {line}: {reason}" if line and line > 0 else reason
        super().__init__(self.reason)


def parse_quietly(source: bytes | str) -> ast.Module:
    """Code that is too deep is always a RecursionError, and a MemoryError always means memory."""
    with _PARSING:
        # `catch_warnings` is not safe in threads. This filter stays, and matches only our parses.
        if warnings.filters[:1] != [_QUIET]:
            warnings.filterwarnings("ignore", module=_FILENAME)
        try:
            return ast.parse(source, _FILENAME)
        except MemoryError as error:
            # The parser also raises this when its own stack is full, and says so only from 3.12.
            if "too complex" not in str(error):
                if sys.version_info >= (3, 12, 1):
                    raise
                require_memory(_PARSE_BYTES + _PARSE_BYTES_PER_CHARACTER * len(source))
    raise RecursionError("the parser's stack is full")


def require_memory(size: int) -> None:
    """Raises MemoryError unless `size` more bytes can be had. They are reserved, never touched."""
    # In blocks, since a system that overcommits refuses a single request for more than it has.
    blocks = [bytes(min(_BLOCK_BYTES, size - start)) for start in range(0, size, _BLOCK_BYTES)]
    blocks.clear()


def encoding_of(source: bytes) -> str:
    """The codec that the coding line names, else UTF-8. An unknown one is a SyntaxError.

    A byte-order mark is the caller's to strip.
    """
    # As ASCII: the parser takes any byte in a comment and any line end, and tokenize does not.
    lines = io.TextIOWrapper(io.BytesIO(source), "ascii", "replace")
    return tokenize.detect_encoding(lambda: lines.readline().encode("ascii", "replace"))[0]


def decode(source: bytes, errors: str = "strict", encoding: str | None = None) -> str:
    """The text, with every line ended by a line feed."""
    source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return source.removeprefix(codecs.BOM_UTF8).decode(encoding or encoding_of(source), errors)


def type_alias(statement: ast.stmt, name: ast.Name, value: ast.expr) -> ast.AnnAssign:
    """`name: "TypeAlias" = "value"`: like the `type` statement, it evaluates nothing."""
    annotation = ast.copy_location(ast.Constant("TypeAlias"), name)
    text = ast.copy_location(ast.Constant(_unparse(value)), value)
    return ast.copy_location(ast.AnnAssign(name, annotation, text, simple=1), statement)


def _unparse(value: ast.expr) -> str:
    try:
        return ast.unparse(value)
    except ValueError:  # an f-string that this Python has no way to write
        return "..."

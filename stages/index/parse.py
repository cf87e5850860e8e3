"""Source bytes to a syntax tree, or a reason why not."""

import ast
import codecs
import re
import threading
import warnings

MAX_SOURCE_BYTES = 16 * 2**20

_FILENAME = "<knockon>"
_QUIET = ("ignore", None, Warning, re.compile(_FILENAME), 0)
_PARSING = threading.Lock()
_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")


class ParseFailure(Exception):
    """A file cannot be read as Python. `reason` is for people."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def parse(source: bytes) -> ast.Module:
    if len(source) > MAX_SOURCE_BYTES:
        raise ParseFailure(f"larger than {MAX_SOURCE_BYTES // 2**20} MiB")
    try:
        with _PARSING:
            if warnings.filters[:1] != [_QUIET]:
                warnings.filterwarnings("ignore", module=_FILENAME)
            return ast.parse(source, _FILENAME)
    except SyntaxError as error:
        raise ParseFailure(f"line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ParseFailure("nested too deeply for Python's parser") from None
    except ValueError as error:
        raise ParseFailure(str(error)) from None


def decode_lines(source: bytes) -> list[str]:
    """The text without line ends; item `n - 1` is what `ast` calls line `n`."""
    source = source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    coding = _CODING.match(source)
    try:
        text = source.decode(coding[1].decode() if coding else "utf-8", "replace")
    except (LookupError, ValueError):
        text = source.decode("utf-8", "replace")
    return text.removesuffix("\n").split("\n") if text else []

"""Source bytes to a syntax tree, or a reason why not."""

import ast
import re
import sys

from stages.index.grammar.native import ParseFailure, decode, parse_quietly, type_alias

__all__ = ["MAX_SOURCE_BYTES", "ParseFailure", "decode_lines", "parse"]

MAX_SOURCE_BYTES = 32 * 2**20

_MAY_HOLD_ALIAS = re.compile(rb"type[\s\\]+[\w\x80-\xff]+[\s\\]*[\[=]")


def parse(source: bytes) -> ast.Module:
    """The tree of `source`, in any grammar up to Python 3.15.

    A fault of the file is a `ParseFailure`. A `MemoryError` is no fault of the file, and gets out.
    On every interpreter `type X = V` comes back as `X: "TypeAlias" = "V"`.
    """
    if len(source) > MAX_SOURCE_BYTES:
        raise ParseFailure(f"the file is larger than {MAX_SOURCE_BYTES // 2**20} MiB")
    try:
        return _parse(source)
    except SyntaxError as error:
        raise ParseFailure(error.msg, error.lineno) from None
    except RecursionError:
        raise ParseFailure("the code is nested too deeply for Python's parser") from None
    except ValueError as error:
        raise ParseFailure(str(error)) from None


def decode_lines(source: bytes) -> list[str]:
    """The text without line ends; item `n - 1` is what `ast` calls line `n`. Never raises."""
    try:
        text = decode(source, "replace")
    except (SyntaxError, LookupError, ValueError):
        text = decode(source, "replace", "utf-8")
    return text.removesuffix("\n").split("\n") if text else []


def _parse(source: bytes) -> ast.Module:
    try:
        tree = parse_quietly(source)
    except (SyntaxError, ValueError) as error:
        if (null := source.find(b"\0")) >= 0:
            line = len(source[: null + 1].splitlines())
            raise ParseFailure("a null byte (binary, or saved as UTF-16?)", line) from None
        try:
            text = decode(source)
        except UnicodeDecodeError as bad:
            line = bad.object.count(b"\n", 0, bad.start) + 1
            raise ParseFailure(f"a byte that is not valid {bad.encoding}", line) from None
        except (SyntaxError, LookupError, ValueError):
            raise error from None
    else:
        if sys.version_info >= (3, 12) and _MAY_HOLD_ALIAS.search(source):
            _lower_aliases(tree)
        return tree

    from stages.index.grammar.lower import parse_lowered

    tree = parse_lowered(text)
    _lower_aliases(tree)
    return tree


def _lower_aliases(tree: ast.Module) -> None:
    """Where the interpreter reads `type X = V` itself, give it the shape that lowering gives."""
    if sys.version_info >= (3, 12):
        pending: list[ast.AST] = [tree]
        while pending:
            parent = pending.pop()
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                block = getattr(parent, field, [])
                for at, node in enumerate(block):
                    if isinstance(node, ast.TypeAlias):
                        block[at] = type_alias(node, node.name, node.value)
                pending += block

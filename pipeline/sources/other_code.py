"""Python that is in no `.py` file: notebooks, Cython, and scripts that only a first line marks."""

import json
import re
from collections.abc import Callable, Sequence

from pipeline.errors import KnockonError
from stages.index.tokens import code_of
from stages.verify.imports import imports_in, mentions_any

_SUFFIXES = (".ipynb", ".pyx", ".pyw", ".wsgi")
_SHEBANG = re.compile(rb"#![^\n]*\b(python|pypy|uv run|pipx run)")


def may_hold_code(path: str) -> bool:
    """By its name alone. The `.2` of `tool-1.2` is no extension."""
    _, dot, end = path.rpartition("/")[2].rpartition(".")
    return not dot or end.isdigit() or path.endswith(_SUFFIXES)


def may_import(path: str, read: Callable[[], bytes], packages: Sequence[str]) -> bool:
    try:
        source = read()
    except KnockonError:  # it is very large, or a partial clone lacks it
        return path.endswith(_SUFFIXES) or bool(re.search(r"(^|/)(bin|scripts?)/", path))
    if path.endswith(".ipynb"):
        try:
            parts = _code_cells(source)
        except (ValueError, TypeError, AttributeError, RecursionError):  # a merge may break one
            return mentions_any(source, packages)
    else:
        parts = [source] if path.endswith(_SUFFIXES) or _SHEBANG.match(source) else []
    return any(each.reaches(packages) for part in parts for each in imports_in(code_of(part)))


def _code_cells(source: bytes) -> list[bytes]:
    notebook = json.loads(source)
    sheets = notebook.get("worksheets", [notebook])  # format 3 has these, and `input`
    cells = (cell for sheet in sheets for cell in sheet.get("cells", ()))
    code = (cell for cell in cells if cell.get("cell_type", "code") == "code")
    return ["".join(c.get("source", c.get("input", ""))).encode(errors="replace") for c in code]

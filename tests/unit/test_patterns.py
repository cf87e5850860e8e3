"""Regular expressions must match alike on every supported Python.

Before 3.11.5, as on Debian 12, `(?:ab?c)*+` keeps the part of a repetition that failed (CPython
issue 100061). With an atomic group, `(?>ab?c)*+`, it does not.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BRACKETS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?>)?|\)(?:[*+?]\+)?")


def repeats_a_plain_group(pattern):
    opened = []
    for mark in BRACKETS.findall(pattern):
        if mark.startswith("("):
            opened.append(mark)
        elif mark.startswith(")") and opened and opened.pop() == "(" and mark != ")":
            return True
    return False


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(?:ab?c)*+", True),
        (r"(?>(a|[()])++b)", True),
        (r"(?>a(?:b)?c)*+", False),
        (r"(?:ab)*[a-z]++\)*+", False),
    ],
)
def test_a_plain_group_is_recognised(pattern, expected):
    assert repeats_a_plain_group(pattern) == expected


def test_each_possessive_group_is_atomic():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for package in ("stages", "pipeline")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(text := node.value, str | bytes)
        if repeats_a_plain_group(text if isinstance(text, str) else text.decode("latin-1"))
    ]
    assert found == []

"""The searches that choose candidates see code, and no comment, docstring or layout."""

import pytest

from stages.index import index
from stages.index.call_shapes import blocks, edited_blocks, lines_of, shapes
from stages.index.diffs import edited
from stages.index.tokens import callees, code_of, outer_words, spells


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x.go()", True),
        ("run('go')", True),
        ("load('a.b:go')", True),
        ("f'{x.go} left'", True),
        ("rf'''\n{x.go} # left'''", True),
        ("a = '#'; go()", True),
        ("a = 'it\\'s'; go()", True),
        ("a = ''; b = \"\"; go()", True),
        ("f'{x:#x} {go}'", True),
        ("f'go {x} {{go}}'", False),
        ("# go()", False),
        ("'''go'''", False),
        ('"call go now"', False),
        ("if'go on': pass", False),
        ("going, ago", False),
    ],
)
def test_a_word_counts_only_in_code(source, expected):
    assert spells(code_of(f"\n{source}".encode()), "go") is expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_code_keeps_its_lines(end):
    source = end.join(['"""One', 'two"""  # three', "x = 'a \\", "b'", "go()"]).encode()
    assert code_of(source).splitlines()[4:] == [b"go()"]
    assert [each.line for each in index(source).mentions("go")] == [5]


def test_only_an_edit_of_a_statement_edits_its_calls():
    old = b"def f():\n    keep(1, 2)\n    change(\n        a=1,\n    )\n    drop()\n"
    new = b"def f():\n    keep(\n        1,\n        2,\n    )\n    change(\n        a=2,\n    )\n"
    assert list(map(callees, edited(old, new))) == [{"change", "drop"}, {"change"}]


def test_mentions_say_how_a_name_is_used():
    source = b"""\
from a import go
def go(): "go"
go = Other
self.go = 1
super().go()
setattr(x, "go", 1)
hook("go")
make(go=1)
["a.go"]
"""
    found = [(m.kind, m.is_called, m.receiver, m.other) for m in index(source).mentions("go")]
    assert found == [
        ("import", False, "other", ""),
        ("definition", False, "other", ""),
        ("binding", False, "other", "Other"),
        ("store", False, "self", ""),
        ("attribute", True, "super", ""),
        ("store", False, "other", ""),
        ("argument", False, "other", ""),
        ("keyword", False, "other", "make"),
        ("text", False, "other", ""),
    ]


def test_a_focus_on_an_edit_takes_in_the_functions_that_differ():
    old = (
        b"def kept(): a()\nclass C:\n def _edited(self):\n  def inner(): c()\n  b()\n"
        b" def kept(self): a()\ndef user(c): c._edited()\n"
    )
    new = old.replace(b"b()", b"b(1)")
    sites = index(new).uses(lines_of(edited_blocks(old, new)[1])).sites
    assert {each.scope for each in sites} == {"", "C._edited", "C._edited.<locals>.inner"}


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_block_is_an_outermost_function_or_the_head_of_a_class(end):
    lines = [b"x = 1", b"class C:", b" def f():", b"  class D:", b"   def g(): 1", b" def h(): 2"]
    assert [each.line for each in blocks(end.join(lines))] == [0, 2, 3, 6]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Box(size=1)", {"Box"}),
        ("a.Box (\n size = 1)", {"Box"}),
        ("Box(1, 2, 3)", {"Box"}),
        ("Box(1, **more)", {"Box"}),
        ("Box(*more)", {"Box"}),
        ("def f(maker): maker(size=1)", {"maker"}),
        ("table[key](size=1)", {""}),
        ("from a import (b,\n make)\nmake(size=1)", {"make"}),
        ("Box(Bag(size=1), 2)", {"Bag"}),
        ("Box(1, a=2, b=3)", set()),
        ("Box([1, 2, 3], size == 1)", set()),
        ("Box(1, (2, 3),\n)", set()),
        ("Box(1, 2, ())", {"Box"}),
        ("Box(a * b)", set()),
        ("def Box(a, b, size=1, **more): ...", set()),
        ("if (1, 2, 3): ...", set()),
    ],
)
def test_a_shape_tells_which_callees_may_be_passed_a_third_parameter(source, expected):
    found = shapes(code_of(source.encode()))
    assert {each.callee for each in found if each.may_pass("size", 2)} == expected


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["    ", "\t"])
def test_the_outer_words_have_every_member_of_a_class_and_no_variable_of_a_function(end, indent):
    source = """def first():
    hidden = 1
class Box:
    before = 1
    async def method(
        self, hidden
    ):
        '''Some
prose.'''

        hidden = 2
    if True:
        after = 1
    def maker(self):
        class Inner:
            inside = 1
"""
    found = outer_words(code_of(source.replace("    ", indent).replace("\n", end).encode()))
    assert found >= {"before", "after", "inside"}
    assert "hidden" not in found

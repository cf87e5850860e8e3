"""Ranked notes: their order, what they quote, and where each format puts them."""

import pytest

import pipeline
from pipeline.reports import assemble, code, render
from tests.support.reports_samples import finding, report

BODY = """\
        n = n * {}
        if n > 100:
            n = 100
        return n + 1
"""
UP = f"""\
def connect(timeout={{0}}): ...

class Pool:
    def size(self, n):
{BODY.format("{0}")}"""
DOWN = f"""\
import up

class Other(up.Pool):
    def size(self, n):
        return 0

class Fallback(up.Pool):
    def size(self, n):
        if not n:
            return super().size(n)
{BODY.format(2)}
class Copy(up.Pool):
    def size(self, n):
        # A comment.
        n = (
            n*2
        )
        return n + 1

up.connect()
up.connect()
"""


def check(folder, down=DOWN, old=UP.format(2), new=UP.format(4), **options):  # noqa: B008
    for side, package, text in (("old", "up", old), ("new", "up", new), ("down", "down", down)):
        (folder / side / package).mkdir(parents=True, exist_ok=True)
        (folder / side / package / "__init__.py").write_text(text)
    with pipeline.Session(scheduler="sync") as session:
        sides = {side: str(folder / side) for side in ("old", "new")}
        return session.check(**sides, downstream=str(folder / "down"), **options)


def test_notes_are_ranked(tmp_path):
    found = check(tmp_path, show=["notes"]).findings
    assert [(f.rule, f.line, f.priority) for f in found] == [
        ("body-changed", 17, 449),
        ("body-changed", 8, 299),
        ("body-changed", 4, 0),
        ("default-changed", 24, 300),
        ("default-changed", 25, 300),
    ]
    assert found[0].change == ("-n = n * 2", "+n = n * 4", " if n > 100:", "     n = 100")
    assert [(each.side, each.line) for each in found[0].evidence] == [("downstream", 19)]


def test_a_default_check_names_the_top_notes_and_passes(tmp_path):
    found = check(tmp_path)
    assert (found.result, found.findings) == ("pass", ())
    assert render(found, "text").splitlines()[1:3] == [
        "  note[body-changed] down/__init__.py:17: the body of `Pool.size` changed",
        "  note[default-changed] down/__init__.py:24: "
        "the default of `timeout` in `connect` changed from `2` to `4`",
    ]
    assert found.stale == check(tmp_path, show=["notes"]).stale
    for format in ("markdown", "html"):
        assert "down/__init__.py:17" in render(found, format)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_the_edit_is_shown_with_the_stale_lines(tmp_path, format):
    output = render(check(tmp_path, show=["notes"]), format)
    assert output.index("- n = n * 2") < output.index("+ n = n * 4") < output.index("19 | n = (")
    assert "no break is proved" not in output  # they are listed in full


def test_a_new_raise_is_quoted(tmp_path):
    old = "class A:\n    def f(self, n):\n        return n\n"
    new = old.replace("return n", "if n:\n            raise KeyError(n)")
    down = "import up\nclass B(up.A):\n    def f(self, n):\n        return super().f(n)\n"
    (note,) = check(tmp_path, down, old, new).stale
    assert [(each.side, each.source.strip()) for each in note.evidence] == [
        ("downstream", "return super().f(n)"),
        ("new", "raise KeyError(n)"),
    ]


def test_only_the_top_five_are_named_and_shipped_ones_first():
    notes = [
        finding(severity="note", line=n, priority=n, message=f"m{n}", shipped=n != 7)
        for n in range(1, 8)
    ]
    assert [note.line for note in assemble.shown(report(*notes), ()).stale] == [6, 5, 4, 3, 2]


def test_a_long_line_is_clipped_around_its_change():
    start = "call(" + "argument, " * 30
    old, new = code.edit(finding(change=(f"-{start}old)", f"+{start}new)")))
    assert old.startswith("- call(") and old.endswith("old)") and new.endswith("new)")
    assert len(old) < 150


def test_a_long_edit_says_what_it_leaves_out():
    assert code.edit(finding(change=("+x",) * 70))[60:] == ["@@ 10 more lines are in the JSON"]


@pytest.mark.xfail(reason="statements are compared as text, with their names", strict=True)
def test_a_copy_that_renames_its_variables_is_ranked(tmp_path):
    body = BODY.format(2).replace(" n ", " count ")
    down = f"import up\nclass Copy(up.Pool):\n    def size(self, count):\n{body}"
    assert [note.rule for note in check(tmp_path, down).stale] == ["body-changed"]

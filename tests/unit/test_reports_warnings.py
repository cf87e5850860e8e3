"""Warnings, and findings outside the shipped packages, in every format."""

import pytest

from pipeline.reports import FORMATS, render
from tests.support.reports_samples import commit, finding, history, report

WARNINGS = ("old and new are the same", "nothing in down uses up")
MARK = "(outside the shipped packages)"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("make", [report, history])
def test_every_format_has_the_warnings(make, format):
    output = render(make(warnings=WARNINGS), format)
    assert [output.count(text) for text in WARNINGS] == [1, 1]


def test_the_last_line_counts_the_warnings():
    assert render(report(warnings=WARNINGS), "text").splitlines()[-3:] == [
        "warning: old and new are the same",
        "warning: nothing in down uses up",
        "pass: no breaks, 2 warnings (up 1.0 to 2.0)",
    ]


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"json"}))
def test_only_a_finding_outside_the_shipped_packages_is_marked(format):
    for shipped in (True, False):
        one = finding(shipped=shipped)
        for given in (report(one), history(commit(0, one))):
            assert (MARK in render(given, format)) is not shipped


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_break_in_a_test_comes_after_a_shipped_review(format):
    given = report(
        finding(file="down/a.py"),
        finding(file="down/b.py", severity="review", cause="other"),
        finding(file="tests/c.py", shipped=False),
    )
    output = render(given, format)
    assert output.index("down/a.py") < output.index("down/b.py") < output.index("tests/c.py")
    assert output.count(MARK) == 1

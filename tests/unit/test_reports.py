"""What holds for every format, and the formats for people."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pipeline.errors import KnockonError
from pipeline.reports import FORMATS, render
from stages.model.report import Definition, Unreadable
from tests.support import reports_samples as samples
from tests.support.reports_samples import commit, finding, history, report

ROUGH = [
    "::error::x",
    " \t::stop-commands::x",
    "a\n::warning::b\r+++ c\x85--- d\u2028~~~ e",
    "--- a",
    "a ##[error]b ###[error]c #\u200b#[error]d ##vso[task.x]e",
    "\x1b[31ma\x1b]1338;url=x\x07\x9b0m\x00\x7f\x08",
    "a\u202eb\u2066c\u200f\ufffe",
    "a\udcff\ud800",
    "</script><img src=x><!-- ]]> &lt; \"'",
    "[a](b) ![c](d) *e* _f_ ~~g~~ | h \\| i www.a.example @j #1",
    "``` `a``b` `<i>`` ` <b> ` \\` <u>",
    "a`b `<i>``c` (`) # x",
    "1. a",
]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("text", ROUGH, ids=ascii)
def test_text_stays_text_in_a_terminal_or_a_log(text, format):
    for given in samples.filled_with(text):
        output = render(given, format)
        assert output.endswith("\n")
        assert output.replace("\n", "").isprintable()
        for line in output.splitlines():
            assert not re.search(r"##\w*\[|^(---|\+\+\+|~~~|\^\^\^)", line)
            if line.lstrip().startswith("::"):
                assert format == "github"
                assert re.match(r"::(error|warning|notice) [^:]*title=knockon [^:]*::", line)


@pytest.mark.parametrize("text", ROUGH, ids=ascii)
def test_text_stays_text_in_markdown(text):
    def shape(given):
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(render(given, "markdown"))
        inline = [child for token in tokens for child in token.children or ()]
        assert not [t.content for t in inline if t.type == "text" and re.search("[@#<]", t.content)]
        return [t.type for t in tokens + inline if t.type not in ("text", "code_inline")]

    for rough, tame in zip(samples.filled_with(text), samples.filled_with("tame"), strict=True):
        assert shape(rough) == shape(tame)


@pytest.mark.parametrize("format", FORMATS)
def test_empty_reports(format):
    for given in (report(), report(old=None), history(), history(commit(0))):
        assert re.search(r"pass|no findings|^\[\]$", render(given, format))


def test_an_unknown_format_is_refused():
    with pytest.raises(KnockonError, match="sarif"):
        render(report(), "view")


def test_text_and_json_load_no_other_format():
    code = """
import sys
from pipeline.reports import render
from tests.support.reports_samples import report
render(report(), "text"), render(report(), "json")
print([m for m in ("jinja2", "rich", "xml.etree", "pipeline.reports.sarif") if m in sys.modules])
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"[]"


def test_text_of_one_cause():
    given = report(
        samples.keyword(30, "    return Client(url, proxies=proxies)"),
        samples.keyword(402, "Client(proxies={})", file="down/b.py", severity="review"),
        sections=(samples.section(unknown={"opaque base": 2}),),
        suppressed=1,
    )
    assert render(given, "text") == (
        "break[call-unexpected-keyword]: Client no longer takes `proxies`\n"
        "  old: def __init__(self, url, *, proxies=None, timeout: float = 5.0)\n"
        "  new: def __init__(self, url, *, proxy=None, timeout: float = 5.0)\n"
        "  --> down/app.py:30:12\n"
        "    |\n"
        " 30 |     return Client(url, proxies=proxies)\n"
        "    |            ^^^^^^ raises TypeError\n"
        "  --> down/b.py:402:1\n"
        "    |\n"
        "402 | Client(proxies={})\n"
        "    | ^^^^^^ raises TypeError\n"
        "    = review[call-unexpected-keyword]\n"
        "  = was defined at up/client.py:40\n"
        "  = is now defined at up/client.py:44\n"
        "  = help: pass `proxy` instead\n"
        "\n"
        "checked 12 sites in down main; 2 unknown (opaque base: 2)\n"
        "breaks: 1 break, 1 to review, 1 suppressed (up 1.0 to 2.0)\n"
    )


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_nothing_is_left_out(format):
    output = render(samples.everything(), format)
    for part in (
        *("down.Base", "called here", "t.send(r, **kwargs)", "passes it only", "1a2b3c4d5e"),
        *("Retry failed", "#42", "up/odd.py", "invalid syntax", "star import: 30", "1,234 sites"),
        *("2 suppressed", "matches nothing", "other main", "1 fixed", "1 pre-existing"),
    ):
        assert part in output


@pytest.mark.parametrize(
    ("source", "site", "indent", "carets"),
    [
        ("\t\tup.gone()", "up.gone", 8, 7),
        ("'\u4e2d\u6587', up.\u540d()", "up.\u540d", 8, 5),
        ("'e\u0301', up.gone", "up.gone", 5, 7),
        ("'\x1b##[', up.gone", "up.gone", 14, 7),
        ("a," * 5000 + "up.gone" + ",b" * 5000, "up.gone", 43, 7),
    ],
    ids=["tabs", "wide", "combining", "escaped", "long"],
)
def test_carets(source, site, indent, carets):
    lines = render(report(finding(source, site)), "text").splitlines()
    assert lines[4] == f"  | {' ' * indent}{'^' * carets} raises AttributeError"
    assert len(lines[3]) <= 150


def test_a_span_over_several_lines_is_marked_to_the_end_of_its_first():
    assert "  |     ^^^^^^^^ raises" in render(
        report(finding("x = up.gone(", end_line=9, end_column=2)), "text"
    )


def test_a_long_signature_keeps_its_change_in_view():
    old = f"def f({', '.join(f'p{n}: int = 0' for n in range(100))})"
    sides = {"old": Definition("a", 1, old), "new": Definition("a", 1, old.replace("p50", "q"))}
    lines = render(report(finding(**sides)), "text").splitlines()
    assert "..., p49: int = 0, p50: int = 0, p51: int = 0, ..., " in lines[1]
    assert "..., p49: int = 0, q: int = 0, p51: int = 0, ..., " in lines[2]


def test_colour_only_when_asked_and_red_only_for_breaks():
    given = samples.everything()
    assert re.sub(r"\x1b\[[\d;]*m", "", render(given, "text", color=True)) == render(given, "text")
    assert "\x1b[1;31mbreak[" in render(given, "text", color=True)
    calm = report(finding(status="fixed"), finding(severity="note"), finding(status="preexisting"))
    assert "31m" not in render(calm, "text", color=True)
    assert "break[" not in render(calm, "text")


def test_an_audit_answers_for_what_is_preexisting():
    output = render(report(finding(status="preexisting"), old=None), "text")
    assert output.startswith("break[")
    assert output.endswith("breaks: 1 break (audit against up 2.0)\n")


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_history_tells_its_story(format):
    given = samples.story()
    output = render(given, format).replace("`", "")
    broke, mended = (each.sha[:10] for each in given.commits[1:3])
    assert f"came and went: fixed by {mended}" in output
    assert f"introduced by {broke}" in output
    assert "still open" in output
    assert re.search(f"ast safe commit:\\W+{mended} .*2 commits before the end", output)
    stuck = history(commit(0, finding(), unreadable=(Unreadable("new", "odd.py", "why"),)))
    assert "stay at 1.0" in render(stuck, format)
    assert "odd.py" in render(stuck, format)


def test_a_break_that_returns_is_open_again():
    given = history(commit(0, finding()), commit(1, finding(status="fixed")), commit(2, finding()))
    rows = [line for line in render(given, "markdown").splitlines() if line.startswith("| `")]
    states = [row.split(" | ")[-1][:13] for row in rows]
    assert states == ["came and went", "introduced by", "**still open*"]


def test_findings_on_one_site_share_its_excerpt():
    findings = [samples.finding(message=f"it requires {n}", help=f"Pass {n}.") for n in "ab"]
    text, page = (render(samples.report(*findings), format) for format in ("text", "html"))
    assert text.count("-->") == page.count('class="site ') == 1
    assert "&middot; 1 line<" in page
    for phrase in ("it requires a", "it requires b", "Pass a.", "Pass b."):
        assert phrase in text and phrase in page

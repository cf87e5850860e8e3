"""The page, as markup and in headless Chromium."""

import base64
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from pipeline.reports import render
from stages.model.repairs import Move
from stages.model.report import Definition
from tests.support import reports_samples as samples

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script></title><img src=x onerror=alert(1)>\"'><b id=x>&lt;<!--"
HELPERS = """
const seen = (selector) => all(selector).filter((each) => each.checkVisibility()).length;
const enter = (selector, value) => {
  one(selector).value = value;
  one(selector).dispatchEvent(new Event("input", { bubbles: true }));
};
const out = {};
"""


@pytest.fixture
def browse(tmp_path):
    """Open a report, run a probe in it, and give back what the probe put in `out`."""
    if CHROMIUM is None:
        pytest.skip("no chromium on PATH; install it to test the page in a browser")

    def run(given, probe, width=1200):
        script = f"{HELPERS}{probe}\ndocument.body.dataset.out = JSON.stringify(out);"
        mark = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        page = render(given, "html").replace("script-src", f"script-src 'sha256-{mark}'")
        file = tmp_path / "report.html"
        file.write_text(page.replace("</body>", f"<script>{script}</script></body>"), "ascii")
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            f"--user-data-dir={tmp_path / 'profile'}",
            f"--window-size={width},900",
        ]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        command = [CHROMIUM, *flags, "--dump-dom", file.as_uri()]
        dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
        return json.loads(html.unescape(re.search('<body data-out="([^"]*)"', dom)[1]))

    return run


def tags(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_text_adds_no_markup():
    def shape(given):
        # Signatures are cut into spans at their commas and brackets.
        every = tags(render(given, "html"))
        return [(tag, list(names)) for tag, names in every if tag not in ("span", "mark")]

    for rough, tame in zip(samples.filled_with(MARKUP), samples.filled_with("tame"), strict=True):
        assert shape(rough) == shape(tame)


@pytest.mark.parametrize("given", [samples.everything(), samples.story()])
def test_the_page_stands_alone(given):
    page = render(given, "html")
    assert page.isascii()
    assert not re.search(r"url\(|@import|https?:", page)
    ids = {f"#{attributes.get('id')}" for _, attributes in tags(page)}
    for _, attributes in tags(page):
        assert "src" not in attributes
        assert "href" not in attributes or attributes["href"] in ids


def test_filters_and_theme(browse):
    probe = """
    out.changed = all(".cause:first-of-type .side mark").slice(0, 2).map((m) => m.textContent);
    out.all = seen(".site");
    one(".chip.break input").click(); out.noBreaks = seen(".site");
    one(".chip.break input").click();
    enter("[type=search]", "TESTING.py proxies"); out.search = [seen(".site"), seen(".cause")];
    enter("[type=search]", "no such thing"); out.none = [seen(".cause"), seen("#nothing")];
    enter("[type=search]", ""); enter("select", "other"); out.other = seen(".site");
    const ground = () => getComputedStyle(document.body).backgroundColor;
    const before = ground(); one("#theme").click(); out.themed = ground() !== before;
    out.fits = document.documentElement.scrollWidth <= innerWidth;
    """
    assert browse(samples.everything(), probe, width=500) == {
        "changed": ["proxies=None, ", "proxy=None, "],
        "all": 8,
        "noBreaks": 5,
        "search": [1, 1],
        "none": [0, 1],
        "other": 1,
        "themed": True,
        "fits": True,
    }


def test_the_timeline_of_a_long_history(browse):
    given = samples.long_history()
    probe = """
    const mark = all(".row.break a").at(-1);
    mark.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
    out.tip = [one("#cursor b").textContent, one("#cursor span").textContent.slice(0, 10)];
    enter("[type=search]", "no such thing");
    mark.click();
    out.reached = seen(mark.hash);
    out.fits = document.documentElement.scrollWidth <= innerWidth;
    """
    last = [c for c in given.commits if c.result == "breaks"][-1]
    assert browse(given, probe) == {
        "tip": [f"{last.open_breaks} open breaks", last.sha[:10]],
        "reached": 1,
        "fits": True,
    }


def test_a_module_that_moved_is_shown_by_its_two_names():
    moved = samples.finding(
        rule="module-removed",
        repair=Move("up.a", "up.b"),
        old=Definition("up/a.py", 3, "def gone()"),
        new=Definition("up/b.py", 1, ""),
    )
    page = render(samples.report(moved), "html")
    assert all(f"<span>up</span><mark>.{name}</mark>" in page for name in "ab")

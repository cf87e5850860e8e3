"""GitHub's limits: a report that would pass one keeps its worst findings, and says so."""

import json
import re

from pipeline.digests import digest
from pipeline.reports import markdown, render, sarif
from tests.support import reports_samples as samples
from tests.support.reports_samples import commit, finding, history, report, section

MIB = 1024 * 1024


def many(number, **fields):
    return [finding("x = up.gone()  # " + "中" * 100, line=n + 1, **fields) for n in range(number)]


def test_markdown_fits_a_job_summary_in_bytes():
    output = render(report(*many(5000, help="Use the other one.")), "markdown")
    assert 0.9 * MIB < len(output.encode()) <= MIB
    assert f"shows the worst {output.count('At `down/app.py:'):,} of 5,000 findings" in output
    assert "**5,000 breaks from 1 cause**" in output
    assert "Use the other one." in output and output.endswith("Checked 12 sites in down main.\n")


def test_markdown_keeps_the_worst_of_every_downstream_and_cause(monkeypatch):
    monkeypatch.setattr(markdown, "MAX_BYTES", 5000)
    given = report(
        *many(100),
        finding(cause="rare", file="down/rare.py"),
        *many(100, severity="review", cause="r", file="down/review.py"),
        finding(downstream="other", file="other/x.py"),
        sections=(section(), section("other")),
        warnings=("old and new are swapped",),
    )
    output = render(given, "markdown")
    assert len(output.encode()) <= 5000
    assert {*re.findall(r"At `([^:]+)", output)} == {"down/app.py", "down/rare.py", "other/x.py"}
    assert "old and new are swapped" in output


def test_a_cut_history_keeps_what_is_still_open(monkeypatch):
    monkeypatch.setattr(markdown, "MAX_BYTES", 5000)
    flips = [commit(n, finding(status=("introduced", "fixed")[n % 2])) for n in range(200)]
    output = render(history(*flips, commit(200, *many(500, cause="last"))), "markdown")
    assert len(output.encode()) <= 5000
    assert "This report is cut" in output and " of 201 rows." in output
    assert "and 480 more | **still open** |" in output


def test_other_lists_are_cut_too(monkeypatch):
    monkeypatch.setattr(markdown, "MAX_BYTES", 5000)
    output = render(report(unused_suppressions=("matches nothing",) * 1000), "markdown")
    assert len(output.encode()) <= 5000
    assert output.endswith(f"- and {1000 - output.count('matches nothing')} more\n")


def test_a_report_that_fits_is_not_called_cut():
    for format in ("markdown", "sarif"):
        assert "is cut" not in render(samples.everything(), format)


def test_sarif_keeps_the_worst_results(monkeypatch):
    assert sarif.MAX_RESULTS == 25_000
    monkeypatch.setattr(sarif, "MAX_RESULTS", 3)
    given = report(*many(4, severity="review", cause="r"), finding(), finding(status="fixed"))
    (run,) = json.loads(render(given, "sarif"))["runs"]
    assert [result["level"] for result in run["results"]] == ["error", "warning", "warning"]
    assert run["properties"]["omitted"] == 2
    (notification,) = run["invocations"][0]["toolExecutionNotifications"]
    assert "the worst 3 of 5 results" in notification["message"]["text"]


def test_sarif_leaves_the_line_hash_to_github():
    (result,) = json.loads(render(report(finding()), "sarif"))["runs"][0]["results"]
    assert result["partialFingerprints"] == {"knockon/v1": digest("down", "f7")}
    assert result["properties"]["fingerprint"] == "f7"

import json

import pytest
from msgspec.structs import replace

from pipeline.config import Config, Ignore
from pipeline.errors import KnockonError
from pipeline.suppressions import IgnoreComment, apply_suppressions, tally
from stages.model.report import Unreadable
from tests.support.reports_samples import commit, finding, history, report, section, story

BAD = (Unreadable("new", "up/x.py", "invalid syntax"),)


def run(given, *comments, baseline=None, update=False, **config):
    path = baseline and str(baseline)
    return apply_suppressions(
        given, config=Config(**config), comments=comments, baseline=path, update_baseline=update
    )


def comment(line, *rules, downstream="down"):
    return IgnoreComment(downstream, "down/app.py", line, rules)


def entries(path):
    return [(e["downstream"], e["fingerprint"]) for e in json.loads(path.read_text())["findings"]]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baseline.json"


@pytest.mark.parametrize("given", [report(finding()), story()])
def test_with_nothing_to_apply_nothing_changes(given):
    assert run(given) == given


def test_an_override_changes_results_and_order():
    given = report(finding(), finding(line=9, rule="patch-disabled", severity="review", cause="b"))
    softer = run(given, severity={"name-removed": "note"})
    assert (softer.result, softer.sections[0].result) == ("review", "review")
    assert [(f.line, f.severity) for f in softer.findings] == [(9, "review"), (7, "note")]
    assert "config" in softer.findings[1].reason
    assert run(softer, severity={"patch-disabled": "break"}).result == "breaks"


@pytest.mark.parametrize(
    ("fields", "hides"),
    [
        ({"rule": "name-removed"}, True),
        ({"rule": "name-*"}, True),
        ({"symbol": "up.*"}, True),
        ({"symbol": "up.go"}, False),
        *(({"path": p}, True) for p in ("down", "./down/", "down\\app.py", "*.py", "down/**")),
        *(({"path": p}, True) for p in ("**/app.py", "**/down/*.py", "down/**/app.py")),
        *(({"path": p}, False) for p in ("dow", "app.py", "**/pp.py", "Down/*")),
        ({"rule": "name-removed", "path": "other/*"}, False),
    ],
)
def test_config_ignores(fields, hides):
    done = run(report(finding()), ignore=(Ignore(**fields),))
    outcome = done.result, done.suppressed, len(done.unused_suppressions)
    assert outcome == (("pass", 1, 0) if hides else ("breaks", 0, 1))


@pytest.mark.parametrize(("line", "hides"), [(6, False), (7, True), (9, True), (10, False)])
def test_a_comment_covers_the_span(line, hides):
    done = run(report(finding(end_line=9)), comment(line, "name-removed"))
    assert (not done.findings, not done.unused_suppressions) == (hides, hides)


def test_each_rule_of_a_comment_answers_for_itself():
    done = run(
        report(finding()), comment(7, "name-removed", "member-removed", "name-remove"), comment(8)
    )
    assert done.unused_suppressions == (
        "down/app.py:7: ignore[member-removed] matches nothing",
        "down/app.py:7: ignore[name-remove] is no rule; the nearest is name-removed",
        "down/app.py:8: ignore names no rule; write ignore[rule]",
    )


def test_a_comment_stays_in_its_downstream():
    given = report(finding(), finding(downstream="b"), sections=(section(), section("b")))
    done = run(given, comment(7, "name-removed", downstream="b"))
    assert [each.result for each in done.sections] == ["breaks", "pass"]


def test_what_would_not_have_failed_uses_a_suppression_but_is_not_counted():
    old = finding(status="preexisting")
    check = run(report(old), comment(7, "name-removed"))
    assert (check.suppressed, check.unused_suppressions) == (0, ())
    assert run(report(old, old=None)).result == "breaks"
    assert run(report(old, old=None), comment(7, "name-removed")).suppressed == 1


@pytest.mark.parametrize("partial", [section(sites=0), section(unreadable=BAD)])
def test_a_run_that_did_not_see_every_site_calls_nothing_unused(partial, file):
    run(report(finding()), baseline=file, update=True)
    given = report(sections=(partial,))
    done = run(given, comment(7, "name-removed"), ignore=(Ignore(path="x"),), baseline=file)
    assert done == given
    run(given, baseline=file, update=True)
    assert entries(file) == [("down", "f7")]


def test_a_baseline_hides_what_it_holds_wherever_it_moves(file):
    assert run(report(finding(), finding(line=8)), baseline=file, update=True).result == "pass"
    done = run(report(finding(line=70, fingerprint="f7"), finding(line=9)), baseline=file)
    assert ([f.line for f in done.findings], done.suppressed) == ([9], 1)
    assert done.unused_suppressions == (
        f"{file}: f8 (name-removed in down/app.py) matches nothing",
    )


def test_an_update_keeps_reasons_other_downstreams_and_what_still_fails(file):
    held = [{"downstream": "down", "fingerprint": f"f{n}", "reason": "known"} for n in (1, 2, 3, 4)]
    held.append({"downstream": "another", "fingerprint": "x"})
    file.write_text(json.dumps({"format": 1, "findings": held}))
    given = report(
        finding(line=9),
        finding(line=8),
        finding(line=1),
        finding(line=2, status="preexisting"),
        finding(line=3, status="fixed"),
        finding(line=5, severity="note"),
    )
    run(given, comment(8, "name-removed"), baseline=file, update=True)
    assert [name for _, name in entries(file)] == ["x", "f2", "f1", "f9"]
    assert file.read_text().count("known") == 2
    before = file.read_bytes()
    backwards = replace(given, findings=given.findings[::-1])
    run(backwards, comment(8, "name-removed"), baseline=file, update=True)
    assert file.read_bytes() == before


def test_names_that_are_not_utf8_survive_the_baseline(file):
    given = report(finding(file="\udcff.py", downstream="\udcfe"), sections=(section("\udcfe"),))
    run(given, baseline=file, update=True)
    assert run(given, baseline=file).suppressed == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ordinary_variants_of_a_baseline_are_read(file, encoding):
    run(report(finding()), baseline=file, update=True)
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert run(report(finding()), baseline=file).result == "pass"


def test_an_entry_under_another_name_hides_nothing_and_says_so(file):
    entry = {"downstream": "Down", "fingerprint": "f7", "reason": None}
    file.write_text(json.dumps({"format": "1", "findings": [entry]}))
    done = run(report(finding()), baseline=file)
    assert done.result == "breaks"
    assert done.unused_suppressions == (f"{file}: f7 is for the downstream 'Down', not 'down'",)


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (b'{"format": 1, "finding": []}', "'finding'.*nearest is 'findings'"),
        (b'{"format": 1, "findings": [{"fingerprnt": ""}]}', r"findings\[0\].*'fingerprint'"),
        (b'{"format": 1, "findings": [{"downstream": "d"}]}', "missing.*fingerprint"),
        (b'{"format": 1, "findings": [], "findings": []}', "given twice"),
        (b'{"format": 2, "other": []}', "format is 2"),
        (b'{"findings": []}', "missing.*format"),
        (b'{"format": 1, "findings": 3}', "findings"),
        (b'{\n<<<<<<< HEAD\n"format": 1}', "line 2"),
        (b"[]", "object"),
        (b"\xff\x00\xfe", "decode"),
        pytest.param(b"[" * 100_000, "recursion|Expecting", id="deep"),
    ],
)
def test_a_wrong_baseline_is_named_and_kept(file, text, problem, update):
    file.write_bytes(text)
    with pytest.raises(KnockonError, match=rf"baseline\.json.*({problem})"):
        run(report(finding()), baseline=file, update=update)
    assert file.read_bytes() == text


def test_a_baseline_must_be_a_file(file):
    with pytest.raises(KnockonError, match="does not exist"):
        run(report(), baseline=file)
    with pytest.raises(KnockonError, match="cannot read"):
        run(report(), baseline=file.parent, update=True)
    with pytest.raises(KnockonError, match="--baseline FILE"):
        run(report(), update=True)


def test_tally():
    done = story()
    assert [c.open_breaks for c in done.commits] == [0, 1, 0, 1, 1]
    assert [c.result for c in done.commits] == ["pass", "breaks", "pass", "breaks", "pass"]
    assert [(f.severity, f.commit.sha) for f in done.open] == [
        ("break", done.commits[3].sha),
        ("review", done.commits[3].sha),
    ]
    assert (done.result, done.sections[0].result) == ("breaks", "breaks")
    assert done.last_safe == done.commits[2].sha
    assert tally(done) == done


def test_a_fix_closes_only_its_own_finding():
    fixes = finding(status="fixed", downstream="b"), finding(status="fixed", line=8)
    done = history(commit(0, finding()), commit(1, *fixes), sections=(section(), section("b")))
    assert (done.commits[1].open_breaks, done.last_safe) == (1, None)
    assert [each.result for each in done.sections] == ["breaks", "pass"]


def test_an_open_finding_can_get_worse_but_not_better():
    steps = ["review", "break", "review", "break"]
    done = history(*(commit(n, finding(severity=s)) for n, s in enumerate(steps)))
    assert [c.open_breaks for c in done.commits] == [0, 1, 1, 1]
    assert [(f.severity, f.commit.sha) for f in done.open] == [("break", done.commits[1].sha)]


def test_an_unreadable_commit_is_not_safe():
    done = history(commit(0), commit(1, unreadable=BAD))
    assert (done.commits[1].result, done.result, done.sections[0].result) == ("review",) * 3
    assert done.last_safe == done.commits[0].sha
    blind = section(unreadable=(Unreadable("downstream", "a.py", "invalid syntax"),))
    assert history(commit(0), sections=(blind,)).last_safe is None


def test_a_history_is_tallied_again(file):
    done = run(story(), severity={"call-unexpected-keyword": "review"})
    assert (done.result, done.last_safe) == ("review", done.commits[-1].sha)
    done = run(story(), comment(7, "name-removed"))
    assert ([c.open_breaks for c in done.commits], done.suppressed) == ([0, 0, 0, 1, 1], 1)
    run(report(finding(), finding(line=1)), baseline=file, update=True)
    assert run(story(), baseline=file, update=True).open == ()
    assert {name for _, name in entries(file)} == {"f1", "f30", "f120"}

"""The rule reference, and the case format that it shares with the harness."""

from types import SimpleNamespace

import pytest

from pipeline.errors import KnockonError
from pipeline.rulebook import Expectation, describe, examples, markdown, parse_cases
from stages.rules.catalog import RULES
from tests.cases.test_cases import disagreements
from tests.support import harness
from tests.support.witness import run_downstream

DOWN = "```py down:down/__init__.py\nimport up\nup.f()  # break: name-removed\n```\n"


def test_the_reference_in_docs_is_current():
    assert (harness.ROOT / "docs" / "rules.md").read_text("utf-8") == markdown(), (
        "run: .venv/bin/python -m pipeline.rulebook > docs/rules.md"
    )


def test_there_is_one_example_and_one_look_alike_for_each_rule():
    headings = [heading for name in RULES for heading in (name, f"{name}, harmless")]
    assert sorted(case.heading for case in examples()) == sorted(headings)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_is_shown_by_its_examples(rule):
    cases = {case.heading: case for case in examples()}
    example, look_alike = cases[rule.name], cases[f"{rule.name}, harmless"]
    assert {(e.kind, e.rule) for e in example.expected} == {(rule.severity, rule.name)}
    assert not look_alike.expected
    text = " ".join(describe(rule.name).split())
    for case in (example, look_alike):
        assert case.old != case.new
        assert not case.not_run
        assert case.prose[0] in text
    assert f"# {rule.severity}: {rule.name}" in text


def test_an_upstream_change_is_shown_as_a_diff():
    change = "    -def connect(host): ...\n    +def connect(host, port): ...\n"
    assert change in describe("call-missing-argument")
    assert "up/tools.py (deleted)" in describe("module-removed")


def test_the_list_has_a_line_for_each_rule():
    rows = [line.split()[:2] for line in describe(None).splitlines()]
    assert rows == [[rule.name, rule.severity] for rule in RULES.values()]


@pytest.mark.parametrize("typo", ["member-remove", "MEMBER_REMOVED"])
def test_an_unknown_rule_names_the_nearest(typo):
    with pytest.raises(KnockonError) as raised:
        describe(typo)
    assert typo in raised.value.problem
    assert "member-removed" in raised.value.remedy


def test_a_case_is_parsed():
    (case,) = parse_cases(
        "# Title\n\n## Heading\n\nWhy.\n\nVersions: 1.0 to 2.0\n\nNot run: it\ncannot be.\n\n"
        "```py up:up/a.py\n## no heading\n```\n\n```py new:up/b.py\n```\n\n"
        "```toml config\nformat = 1\n```\n\n"
        "```py down:down/__init__.py\n\nf()  # break: a, b  # note: c\n```\n",
        "x.md",
    )
    assert (case.origin, case.heading, case.prose) == ("x.md:3", "Heading", ("Why.",))
    assert case.old == {"up/a.py": "## no heading\n"}
    assert case.new == {**case.old, "up/b.py": ""}
    assert (case.versions, case.not_run) == (("1.0", "2.0"), "it cannot be.")
    assert case.config == "format = 1\n"
    kinds = [("break", "a"), ("break", "b"), ("note", "c")]
    assert case.expected == {Expectation("down/__init__.py", 2, *kind) for kind in kinds}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (DOWN, "before the first"),
        ("## A\n", "no `down:` block"),
        ("## A\n" + DOWN + DOWN, "given twice"),
        ("## A\n```py olde:up/a.py\n```\n" + DOWN, "unknown block"),
        ("## A\nVersions: 1.0\n" + DOWN, "OLD to NEW"),
    ],
)
def test_a_slip_in_a_case_is_refused(text, problem):
    with pytest.raises(ValueError, match=problem):
        parse_cases(text, "x.md")


def test_the_harness_reports_unmet_and_unexpected_findings():
    (case,) = parse_cases("## A\n" + DOWN, "x.md")

    def states(*lines):
        same = {"file": "down/__init__.py", "status": "introduced", "message": "m", "reason": ""}
        found = [
            SimpleNamespace(line=line, rule="name-removed", severity="break", **same)
            for line in lines
        ]
        report = harness.mismatches(case, found, {"break"})
        return [line.partition(":")[0] for line in report if not line.startswith(" ")]

    assert states(2) == states(2, 2) == []
    assert states() == ["unmet"]
    assert states(1, 2) == ["unexpected", "met"]


@pytest.mark.parametrize(
    ("upstream", "problem"),
    [("def f(): ...", "nothing fails"), ("raise ValueError", "no comment expects it")],
)
def test_the_witness_refuses_a_wrong_comment(upstream, problem, tmp_path):
    (case,) = parse_cases(f"## A\n```py up:up/__init__.py\n{upstream}\n```\n{DOWN}", "x.md")
    folders = harness.write_case(tmp_path, case)
    failures = run_downstream(folders.down, folders.new)
    assert problem in " ".join(disagreements(case.expected, failures))

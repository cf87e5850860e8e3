"""Every Markdown case, in several ways. `tests/cases/README.md` describes the format."""

import pytest

import pipeline
from stages.rules.catalog import RULES
from tests.support import harness, restyle
from tests.support.witness import run_downstream

CASES = harness.all_cases()
each_case = pytest.mark.parametrize("case", CASES, ids=harness.case_id)
# A known fault must fail, so that its mark goes once it is mended.
each_case_or_fault = pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=pytest.mark.xfail(reason=case.known_fault, strict=True))
        if case.known_fault
        else case
        for case in CASES
    ],
    ids=harness.case_id,
)


@pytest.fixture(scope="module")
def session():
    # One memo for all cases: they share module names, so a key that misses an input shows up.
    with pipeline.Session(scheduler="sync") as shared:
        yield shared


@each_case_or_fault
def test_findings(case, session, tmp_path):
    folders = harness.write_case(tmp_path, case)
    old_version, new_version = case.versions or (None, None)
    kinds = {"break", "review"} | {expectation.kind for expectation in case.expected}
    options = {
        "old_version": old_version,
        "new_version": new_version,
        "show": ["notes", *sorted(kinds & {"fixed", "preexisting"})],
    }

    report = harness.check(session, folders, **options)
    # Only an exhaustive run promises to look at sites that the change does not touch.
    fail_on(case, harness.mismatches(case, report.findings, kinds - {"preexisting"}))
    if case.heading.endswith(", harmless"):  # a rule's look-alike, even if the rule is a note
        assert case.heading.partition(",")[0] not in {f.rule for f in changes(report)}, case.origin
    assert report.result == expected_result(case), case.origin
    unreadable = {each.file for section in report.sections for each in section.unreadable}
    assert unreadable == set(case.unreadable), case.origin

    exhaustive = harness.check(session, folders, **options, exhaustive=True)
    fail_on(case, harness.mismatches(case, exhaustive.findings, kinds), "with exhaustive=True")
    assert changes(exhaustive) == changes(report), case.origin
    assert exhaustive.result == report.result, case.origin


@each_case
@pytest.mark.parametrize("style", [restyle.commented, restyle.documented, restyle.reformatted])
def test_only_code_decides(case, style, session, tmp_path):
    def said(case, folder):
        folders = harness.write_case(tmp_path / folder, case)
        report = session.check(
            **harness.inputs_of(folders, case), show=["notes", "fixed"], exhaustive=True
        )
        fields = ("file", "rule", "status", "severity", "symbol", "message", "reason", "help")
        found = [(*(getattr(f, name) for name in fields), repr(f.repair)) for f in report.findings]
        return sorted(found), report.result, report.sections[0].sites, report.sections[0].unknown

    assert said(restyle.applied(style, case), "restyled") == said(case, "plain"), case.origin


@each_case
def test_unchanged(case, session, tmp_path):
    folders = harness.write_case(tmp_path, case)
    version = case.versions[0] if case.versions else None
    report = harness.check(
        session,
        folders._replace(new=folders.old),
        old_version=version,
        new_version=version,
        show=["notes", "fixed"],
        exhaustive=True,  # or identical trees would not be analysed at all
    )
    lines = [f"{f.file}:{f.line} {f.status} {f.rule}: {f.message}" for f in changes(report)]
    fail_on(case, lines, "old against old")


@pytest.mark.parametrize("case", [c for c in CASES if not c.not_run], ids=harness.case_id)
def test_witness(case, tmp_path):
    folders = harness.write_case(tmp_path, case)
    worlds = [("old", {"preexisting", "fixed"}), ("new", {"preexisting", "break"})]
    for (side, kinds), version in zip(worlds, case.versions or (None, None), strict=True):
        libraries = harness.write_libraries(tmp_path / f"lib-{side}", case, version)
        failures = run_downstream(folders.down, getattr(folders, side), libraries)
        expected = [expectation for expectation in case.expected if expectation.kind in kinds]
        fail_on(case, disagreements(expected, failures), f"CPython against {side}")


def test_a_builtin_result_is_described_and_not_taken_for_a_lost_name(session, tmp_path):
    [case] = [each for each in CASES if each.heading.endswith("result becomes another builtin")]
    [finding] = harness.check(session, harness.write_case(tmp_path, case)).findings
    assert finding.message == "`names` gives a set, which has no `sort`"


def test_cases_have_distinct_names_and_known_rules():
    names = [harness.case_id(case) for case in CASES]
    assert sorted(names) == sorted(set(names))
    assert {e.rule for case in CASES for e in case.expected} <= RULES.keys()


def test_every_review_pins_its_reason():
    reviews = [(case.origin, e) for case in CASES for e in case.expected if e.kind == "review"]
    assert [origin for origin, expectation in reviews if not expectation.reason] == []


def test_every_rule_has_a_case_beside_its_example():
    own = [case for case in CASES if case.origin.startswith("tests/")]
    assert {e.rule for case in own for e in case.expected} == RULES.keys()


def disagreements(expected, failures):
    if not expected:
        return [f"no break is expected, but {sorted(f.lines)} raises {f.error}" for f in failures]
    if not failures:
        return ["a break is expected, but nothing fails"]
    # Where a rule raises on the line that it reports, hold each comment to its own failure.
    direct = {(e.file, e.line) for e in expected if raises_in_place(e.rule)}
    failing = {line for failure in failures for line in failure.lines}
    problems = [f"{file}:{line} does not fail" for file, line in sorted(direct - failing)]
    if all(raises_in_place(e.rule) for e in expected):
        problems += [
            f"{sorted(f.lines)} raises {f.error}, and no comment expects it"
            for f in failures
            if not f.lines & direct
            and not f.error.startswith("NameError")  # follows an earlier one
        ]
    return problems


def raises_in_place(rule):
    families = ("module-", "name-", "member-", "enum-", "call-", "result-")
    return rule.startswith(families) and not RULES[rule].silent


def expected_result(case):
    kinds = {expectation.kind for expectation in case.expected}
    if "break" in kinds:
        return "breaks"
    return "review" if "review" in kinds or case.unreadable else "pass"


def changes(report):
    return [finding for finding in report.findings if finding.status != "preexisting"]


def fail_on(case, problems, how=""):
    if problems:
        title = f"{case.origin}: {case.heading}" + (f" ({how})" if how else "")
        pytest.fail("\n".join([title, *problems]), pytrace=False)

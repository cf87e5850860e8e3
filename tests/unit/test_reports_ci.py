"""The formats for machines, each against what its reader requires."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import msgspec
import pytest

from pipeline.reports import render
from pipeline.reports.schema import json_schema
from tests.support import reports_samples as samples
from tests.support.reports_samples import finding, report

ODD = "a b,c:%0A#?{0}[x](y)<&>\u4e2d ##[error]\u202e\x1b\U0001f600"
SAMPLES = [samples.everything(), samples.story(), report(), *samples.filled_with(ODD)]


def load(given, format):
    return msgspec.json.decode(render(given, format).encode("ascii"))


def errors(given):
    """How many errors each format shows."""
    return [
        render(given, "github").count("::error "),
        sum(issue["severity"] == "critical" for issue in load(given, "gitlab")),
        sum(result["level"] == "error" for result in load(given, "sarif")["runs"][0]["results"]),
        len(ElementTree.fromstring(render(given, "junit")).findall(".//failure")),
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (samples.everything(), 3),
        (samples.story(), 1),
        (report(finding(status="preexisting"), old=None), 1),
        (report(finding(status="preexisting")), 0),
        (report(finding(status="fixed"), finding(severity="note"), finding(severity="review")), 0),
    ],
)
def test_only_breaks_that_count_are_errors(given, expected):
    assert errors(given) == [expected] * 4


@pytest.mark.parametrize("format", ["github", "gitlab", "sarif", "junit"])
def test_an_unreadable_file_is_named(format):
    assert "cannot read up/odd.py" in render(samples.everything(), format)


@pytest.mark.parametrize("given", SAMPLES)
def test_json_reads_back_and_fits_its_schema(given):
    assert msgspec.json.decode(render(given, "json"), type=type(given)) == given
    jsonschema.validate(load(given, "json"), json_schema(type(given).__name__.lower()))


def test_json_spells_out_lone_surrogates():
    assert load(report(finding(file="\udcff.py")), "json")["findings"][0]["file"] == "\\udcff.py"


def test_the_config_schema_tells_right_from_wrong():
    validator = jsonschema.Draft202012Validator(json_schema("config"))
    assert validator.is_valid({"severity": {"name-removed": "review"}})
    assert not validator.is_valid({"severity": {"name-removed": "fatal"}})


def test_github_commands():
    lines = render(report(finding(file="a,b:%0A.py", help="50%")), "github").splitlines()
    assert lines[0] == (
        "::error file=a%2Cb%3A%250A.py,line=7,endLine=7,col=5,endColumn=12,"
        "title=knockon break[name-removed]::a,b:%250A.py:7: up.gone was removed; "
        "this line raises AttributeError%0A= help: 50%25"
    )
    assert "col=" not in render(report(finding(end_line=8)), "github")


def test_gitlab_issues():
    issues = load(samples.everything(), "gitlab")
    assert len({issue["fingerprint"] for issue in issues}) == len(issues) == 8
    assert issues[0]["location"] == {"path": "down/app.py", "lines": {"begin": 30}}
    for issue in issues:
        assert set(issue) == {"description", "check_name", "fingerprint", "severity", "location"}
        assert issue["severity"] in ("info", "minor", "major", "critical", "blocker")


@pytest.mark.parametrize("given", SAMPLES)
def test_sarif_has_what_code_scanning_requires(given):
    document = load(given, "sarif")
    (run,) = document["runs"]
    assert document["$schema"] and document["version"] == "2.1.0"
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    marks = {result["partialFingerprints"]["knockon/v1"] for result in run["results"]}
    assert len(marks) == len(run["results"])
    for result in run["results"]:
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rules[result["ruleId"]][key]["text"]) <= 1024
        place = result["locations"][0]["physicalLocation"]
        assert set(place["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}
        assert re.fullmatch(r"[\w./%~-]+", place["artifactLocation"]["uri"], re.ASCII)


def test_sarif_text_is_no_link_or_placeholder():
    given = report(finding(file=ODD, message="{0} [x](1)"))
    (result,) = load(given, "sarif")["runs"][0]["results"]
    assert result["message"]["text"].startswith("{{0}} \\[x\\](1)")
    assert unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == ODD


@pytest.mark.skipif(
    not os.path.isfile(os.environ.get("SARIF_SCHEMA", "")),
    reason="no file at $SARIF_SCHEMA; scripts/test gets one if npm is on PATH",
)
@pytest.mark.parametrize("given", SAMPLES)
def test_sarif_fits_its_schema(given):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes())
    jsonschema.validate(load(given, "sarif"), schema)


@pytest.mark.parametrize("given", [*SAMPLES, report(finding(), finding())])
def test_junit_counts_its_cases(given):
    root = ElementTree.fromstring(render(given, "junit").encode("ascii"))
    assert len(root) == len(given.sections)
    for suite in root:
        names = [case.get("name") for case in suite.iter("testcase")]
        assert int(suite.get("tests")) == len(set(names)) == len(names) > 0
        assert int(suite.get("failures")) == len(list(suite.iter("failure")))
        assert int(suite.get("skipped")) == len(list(suite.iter("skipped")))

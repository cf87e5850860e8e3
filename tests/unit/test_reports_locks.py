"""The report of `deps`, in every format."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from msgspec.structs import replace

from pipeline.reports import FORMATS, render
from pipeline.reports.schema import json_schema
from stages.model.report import Advice, Evidence, Finding, Link, Report, Unreadable, Upstream
from tests.support.reports_samples import everything, finding, of_locks, section

CHAIN = (
    Link("app", "app/main.py", 3, "import sdk", "sdk"),
    Link("sdk", "sdk/__init__.py", 9, "    from . import client", "sdk.client"),
)
ENTRY = (Link("app", "pyproject.toml", 0, "run = sdk.client:main", "sdk.client"),)
IN_SDK = finding(downstream="sdk", file="sdk/client.py", upstream="up", chain=CHAIN)
MOVED = (
    Upstream("calm", "1.0", "1.1"),
    Upstream("fresh", None, "0.3"),
    Upstream("left", "2.0", None),
    Upstream("private", "1", "2"),
    Upstream("up", "1.0", "2.0"),
)
FULL = of_locks(
    finding(downstream="app", file="app/x.py", upstream="left", severity="review"),
    finding(downstream="app", file="app/y.py", upstream="calm", status="preexisting"),
    IN_SDK,
    upstreams=MOVED,
    unchecked=("private",),
    advice=(Advice("up", "sdk", "Keep up at 1.9, or take sdk 1.6.", "1.9", "1.6"),),
)
FOR_PEOPLE = ["text", "markdown", "html"]


def prose(given, format):
    """The words of a document, without its markup."""
    output = render(given, format).rpartition("</style>")[2]
    return " ".join(re.sub(r"<[^<>]*>|[|*`]", " ", output).split())


def test_text_opens_with_the_table_and_ends_with_the_result():
    lines = render(FULL, "text").splitlines()
    assert lines[:9] == [
        "| package  old   new      verdict",
        "| up       1.0   2.0      breaks",
        "| left     2.0   removed  review",
        "| private  1     2        not checked",
        "| calm     1.0   1.1      pass",
        "| fresh    none  0.3      added",
        "compared uv.lock (HEAD) with uv.lock (on disk)",
        "",
        "advice: Keep up at 1.9, or take sdk 1.6.",
    ]
    assert lines[-1] == "breaks: 1 break, 1 to review, 1 pre-existing (5 packages moved in uv.lock)"
    assert re.sub(r"\x1b\[[\d;]*m", "", render(FULL, "text", color=True)).splitlines() == lines


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_the_table_comes_first_then_the_advice_then_the_chains(format):
    output = prose(FULL, format)
    parts = [
        "package old new verdict",
        "up 1.0 2.0 breaks left 2.0 removed review private 1 2 not checked calm 1.0 1.1 pass",
        "Keep up at 1.9",
        "app/x.py:7",
        "sdk 1.5",
        "sdk/client.py:7",
        "app/main.py:3 in app, to sdk: import sdk",
        "sdk/__init__.py:9 in sdk, to sdk.client: from . import client",
    ]
    places = [output.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_no_rows_and_many(format):
    empty = prose(of_locks(sections=(section("app"),)), format)
    assert "no package moved in uv.lock" in empty and "verdict" not in empty
    many = [Upstream(f"p{n:03}", "1", "2") for n in range(100)]
    output = prose(of_locks(IN_SDK, upstreams=(*many, MOVED[-1])), format)
    assert "up 1.0 2.0 breaks p000 1 2 pass" in output and "p099 1 2 pass" in output


def test_a_finding_outweighs_added_and_not_checked():
    given = of_locks(IN_SDK, upstreams=(Upstream("up", None, "2.0"),), unchecked=("up",))
    assert "up none 2.0 breaks" in prose(given, "text")
    assert render(given, "text").endswith("breaks: 1 break (1 package moved in uv.lock)\n")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_chain_is_not_repeated_for_the_next_line(format):
    output = render(of_locks(IN_SDK, replace(IN_SDK, line=8, end_line=8)), format)
    assert output.count("app/main.py:3") == output.count("by the same lines") == 1


def placed(given):
    """Where each format for machines puts the one finding, and its message."""
    (result,) = json.loads(render(given, "sarif"))["runs"][0]["results"]
    at = result["locations"][0]["physicalLocation"]
    yield at["artifactLocation"]["uri"], at["region"]["startLine"], result["message"]["text"]
    (issue,) = json.loads(render(given, "gitlab"))
    yield issue["location"]["path"], issue["location"]["lines"]["begin"], issue["description"]
    file, line, text = re.match(
        r"::\w+ file=(.*?),line=(\d+).*?::(.*)", render(given, "github")
    ).groups()
    yield file, int(line), text
    case = ElementTree.fromstring(render(given, "junit")).find(".//failure/..")
    file, _, line = case.get("name").split()[1].partition(":")
    yield file, int(line or 1), case[0].get("message")


@pytest.mark.parametrize(
    ("chain", "place"),
    [(CHAIN, ("app/main.py", 3)), (ENTRY, ("uv.lock", 1)), ((), ("uv.lock", 1))],
)
def test_a_finding_in_a_dependency_is_placed_in_the_repository(chain, place):
    evidence = (Evidence("downstream", "sdk/other.py", 2, "x", "set here"),)
    given = of_locks(replace(IN_SDK, chain=chain, evidence=evidence))
    for file, line, message in placed(given):
        assert (file, line) == place
        assert "sdk/client.py:7 in sdk 1.5 raises AttributeError" in message
    assert '"uri": "sdk/' not in render(given, "sarif")


def test_the_projects_own_finding_stays_on_its_line():
    given = of_locks(finding(downstream="app", file="app/x.py", upstream="up"))
    assert {each[:2] for each in placed(given)} == {("app/x.py", 7)}


def test_an_unreadable_file_of_a_dependency_is_placed_on_the_lock():
    bad = section("sdk", unreadable=(Unreadable("downstream", "sdk/odd.py", "why"),))
    given = of_locks(sections=(section("app"), bad))
    assert "::warning file=uv.lock,title=knockon unreadable::in sdk" in render(given, "github")
    assert json.loads(render(given, "gitlab"))[0]["location"]["path"] == "uv.lock"


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"json"}))
def test_a_check_does_not_show_its_one_upstream(format):
    bare = everything()
    named = tuple(replace(each, upstream="up") for each in bare.findings)
    assert render(replace(bare, upstreams=MOVED[-1:], findings=named), format) == render(
        bare, format
    )


def test_the_schema_and_the_manual_have_every_field():
    schema, document = json_schema("report"), json.loads(render(FULL, "json"))
    jsonschema.validate(document, schema)
    manual = (Path(__file__).parents[2] / "docs" / "reports.md").read_text("utf-8")
    for record in (Report, Finding, Link, Upstream, Advice):
        fields = record.__struct_fields__
        assert tuple(schema["$defs"][record.__name__]["properties"]) == fields
        assert [name for name in fields if f"`{name}`" not in manual] == []
    document["findings"][-1]["chain"][0]["line"] = "3"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)

"""A program written against the Python API of 0.1.0."""

import inspect
import json
import sys

import msgspec
import pytest

import pipeline
from tests.end_to_end.released.surface import RELEASED, Project, gate_items
from tests.support.commands import knockon


@pytest.fixture(scope="module")
def inputs(project):
    sides = {"upstream": project.up.path, "downstream": str(project.down.path)}
    return sides | {"old": project.old, "new": project.new}


@pytest.fixture(scope="module")
def report(inputs):
    return pipeline.check(**inputs, blame=True, show="notes", jobs=1)


@pytest.fixture(scope="module")
def history(inputs):
    return pipeline.history(**inputs, jobs=1, scheduler="sync")


def test_every_name_is_there():
    names = {"check", "audit", "history", "render", "Session", "Timing", "KnockonError"}
    names |= {"Report", "History", "Finding", "__version__"}
    assert names <= set(pipeline.__all__) & set(dir(pipeline))
    assert all(getattr(pipeline, name) for name in names)


def test_every_keyword_is_taken(project, tmp_path):
    (tmp_path / "empty.toml").touch()
    report = pipeline.check(
        upstream=project.up.path,
        old=project.old,
        new=project.new,
        base=None,
        downstream=[project.down.path],
        downstream_rev="HEAD",
        package=["up"],
        downstream_package="down",
        old_version="1.0",
        new_version="2.0",
        config=tmp_path / "empty.toml",
        baseline=tmp_path / "baseline.json",
        update_baseline=True,
        show=["preexisting", "fixed", "notes"],
        exhaustive=True,
        blame=False,
        jobs=2,
        scheduler="processes",
    )
    assert (report.result, report.old.version, report.new.version) == ("pass", "1.0", "2.0")
    assert report.suppressed == len(
        json.loads((tmp_path / "baseline.json").read_bytes())["findings"]
    )


def test_a_pull_request_is_checked_from_its_base(project):
    report = pipeline.check(
        upstream=project.up.path, base=project.safe, downstream=project.down.path, jobs=1
    )
    assert (report.result, report.old.commit, report.new.commit) == (
        "breaks",
        project.safe,
        project.new,
    )


def test_an_audit_has_no_old(inputs):
    report = pipeline.audit(**inputs | {"old": None}, scheduler="sync")
    assert (report.result, report.old) == ("breaks", None)
    assert {finding.status for finding in report.findings} == {"preexisting"}


def test_a_finding_is_read_by_its_fields(project, report):
    found = next(each for each in report.findings if each.file == "down/renames.py")
    assert isinstance(report, pipeline.Report) and isinstance(found, pipeline.Finding)
    assert (found.rule, found.severity, found.status, found.site, found.consequence) == (
        ("call-unexpected-keyword", "break", "introduced", "call", "reached")
    )
    assert (found.line, found.column, found.end_line, found.end_column) == (4, 9, 4, 30)
    assert (found.downstream, found.symbol) == ("down", "up.renames.fetch")
    assert (found.old.file, found.old.line, found.new.signature) == (
        ("up/renames.py", 1, "def fetch(url, proxy=...)")
    )
    assert (found.repair.old, found.repair.new) == ("proxies", "proxy")
    assert (found.commit.sha, found.commit.pull_request) == (project.new, 7)
    with pytest.raises(AttributeError):
        found.line = 1


def test_a_history_is_read_by_its_fields(project, history):
    assert isinstance(history, pipeline.History)
    assert (history.result, history.last_safe) == ("breaks", project.safe)
    assert [(commit.sha, commit.result) for commit in history.commits] == [
        (project.safe, "pass"),
        (project.new, "breaks"),
    ]
    assert {finding.commit.sha for finding in history.open} == {project.new}


@pytest.mark.parametrize("kind", ["report", "history"])
def test_every_field_is_in_the_record_and_in_its_json(kind, request):
    def check(record, data, names):
        """The sample has no value for some lists and options; the schema's test holds those."""
        if isinstance(data, list):
            for pair in zip(record, data, strict=True):
                check(*pair, names)
        elif isinstance(data, dict) and names and "kind" not in data:  # repairs differ by kind
            check(getattr(record, names[0]), data[names[0]], names[1:])
        else:
            assert json.loads(msgspec.json.encode(record)) == data

    record = request.getfixturevalue(kind)
    data = json.loads(pipeline.render(record, "json"))
    assert data["schema"] == 1
    for path in {line.partition(":")[0] for line in RELEASED["fields"][kind]}:
        check(record, data, [name.rstrip("[]{}") for name in path.split(".")])


@pytest.mark.parametrize(
    "format", ["text", "markdown", "json", "sarif", "github", "gitlab", "junit", "html"]
)
def test_every_format_renders(format, report, history):
    for record in report, history:
        assert "call-unexpected-keyword" in pipeline.render(record, format, color=False)


def test_text_has_colour_when_asked(report):
    assert "\x1b[" in pipeline.render(report, format="text", color=True)


def test_a_session_gives_progress_and_timings(inputs, report):
    heard = []
    with pipeline.Session(jobs=1, scheduler="sync", progress=lambda *a: heard.append(a)) as session:
        assert session.check(**inputs, blame=True, show="notes") == report
        assert session.audit(**inputs | {"old": None}).result == "breaks"
        assert session.history(**inputs).result == "breaks"
        timings = session.timings
    session.close()
    assert {tuple(map(type, call)) for call in heard} == {(str, int, int)}
    stages = {"verify", "index", "relate", "import-check", "call-discover", "compare", "merge"}
    assert stages <= {timing.stage for timing in timings}
    for timing in timings:
        assert isinstance(timing, pipeline.Timing)
        assert tuple(timing) == (timing.stage, timing.seconds, timing.units, timing.memo_hits)


def test_an_error_has_a_problem_and_a_remedy(inputs):
    with pytest.raises(pipeline.KnockonError) as raised:
        pipeline.check(**inputs | {"old": "nonesuch"}, jobs=1)
    assert "nonesuch" in raised.value.problem and raised.value.remedy


def test_history_is_still_the_function_after_one_has_run(project):
    program = (
        "import sys, pipeline\n"
        "for _ in range(2):\n"
        "    from pipeline import history\n"
        "    assert history is pipeline.history\n"
        "    up, old, down = sys.argv[1:]\n"
        "    print(history(upstream=up, old=old, new='HEAD', downstream=down, jobs=1).result)\n"
    )
    given = project.up.path, project.old, project.down.path
    done = knockon(*given, command=[sys.executable, "-P", "-c", program])
    assert (done.stdout.split(), done.stderr) == (["breaks", "breaks"], "")


@pytest.fixture(scope="module")
def vllm(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("gate"), "vllm", "vllm_ascend")


def test_vllms_ci_calls_its_entry(vllm, capsys, monkeypatch):
    from pipeline.vllm_ci import check_pull_request

    monkeypatch.delenv("BUILDKITE_PULL_REQUEST_BASE_BRANCH", raising=False)
    assert list(inspect.signature(check_pull_request).parameters)[:2] == [
        "vllm_root",
        "ascend_root",
    ]
    vllm.up.git("branch", "base", vllm.old)
    roots = {"vllm_root": vllm.up.path, "ascend_root": str(vllm.down.path)}
    check_pull_request(**roots, remote=".")
    assert "**Result: PASS**" in capsys.readouterr().out
    with pytest.raises(pytest.fail.Exception, match="interface break in vllm-ascend"):
        check_pull_request(**roots, base="base", remote=".")
    assert f"vllm_pr_base_sha={vllm.old}\n" in capsys.readouterr().out


def test_the_gate_counts_the_same_findings_under_the_same_headings(vllm):
    assert gate_items(vllm) == RELEASED["gate"]
    assert set(gate_items(vllm, "--all-rules")) >= set(RELEASED["gate --all-rules"])

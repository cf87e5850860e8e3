"""`analyze-range` and the pytest entry: the wording and exit codes that pipelines rely on."""

import re
import sys
from types import SimpleNamespace

import pytest

from pipeline.errors import KnockonError
from pipeline.vllm_ci import checkout, summary
from stages.model.report import Definition, Finding, Report, Revision, Section, Unreadable
from tests.support.commands import ROOT, knockon, overridden, patched
from tests.support.repos import Repo, write_files

OLD = "def gather(x): ...\n\nclass Config:\n    size = 1\n"
USER = "from vllm.ops import Config, gather\n\ngather(1)\ngather(2)\nConfig.size\n"
BREAK, FAILED = "interface break in vllm-ascend", "interface analysis failed with exit code"


def repositories(folder, changed):
    vllm, ascend = Repo(folder / "vllm"), Repo(folder / "ascend")
    old = vllm.commit({"vllm/__init__.py": "", "vllm/ops.py": OLD})
    vllm.git("switch", "--create", "pull")
    new = vllm.commit({"vllm/ops.py": changed})
    sha = ascend.commit({"vllm_ascend/__init__.py": "", "vllm_ascend/use.py": USER})
    flags = ["analyze-range", "--vllm-root", vllm.path, "--ascend-root", ascend.path]
    flags += ["--old", old, "--new", new, "--expect-ascend-sha", sha, "--stdout-summary"]
    return SimpleNamespace(vllm=vllm, ascend=ascend, old=old, new=new, sha=sha, flags=flags)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return repositories(tmp_path_factory.mktemp("gate"), "class Config: ...\n")


def test_a_removed_name_is_three_breaks_from_one_change(gate, tmp_path):
    done = knockon(*gate.flags, cwd=tmp_path)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    item = (
        "### {}. P1 {}\n\n- vLLM API changed by this PR: `vllm/ops.py:gather`\n"
        "- Affected vllm-ascend code: `vllm_ascend/use.py:{}`\n- Compatibility impact: ...\n\n"
    )
    assert re.sub(r"impact: .+\.\n", "impact: ...\n", done.stdout) == (
        "# vLLM PR Compatibility with vllm-ascend\n\n**Result: BREAKS FOUND**\n\n"
        f"- This PR: `{gate.old}` -> `{gate.new}`\n- vllm-ascend revision: `{gate.sha}`\n"
        "- Breaks introduced by this PR: 3\n- Distinct vLLM API changes causing breaks: 1\n"
        "- Items for review: 0\n- Distinct vLLM API changes for review: 0\n\n"
        "## Breaks introduced by this PR\n\n"
        + item.format(1, "direct_import / symbol_presence", 1)
        + item.format(2, "direct_call / call_target_presence", 3)
        + item.format(3, "direct_call / call_target_presence", 4)
        + "## Items for review\n\nNo items need review.\n"
    )


def test_workers_and_timings_change_no_byte(gate):
    flags = [*gate.flags, "--fail-on", "introduced"]
    one = knockon(*flags, "--index-workers", "1", VLLM_INTERFACE_TIMINGS="1")
    many = knockon(*flags, "--index-workers", "4", "--analysis-workers", "3")
    assert (one.returncode, many.returncode, one.stdout) == (1, 1, many.stdout)
    assert re.findall(r"^\[vllm-interface\] (\w+): \d+\.\d{3}s$", one.stderr, re.MULTILINE) == [
        "input_verification",
        "repository_indexing",
        "relation_comparison",
        "direct_import_analysis",
        "direct_call_discovery",
        "direct_call_comparison",
    ]


def test_a_timing_line_comes_as_its_phase_ends(gate):
    tell = """
import sys
from pipeline import log
def event(name, original=log.event, **fields):
    if name == "task finished":
        print("finished", fields["stage"], file=sys.stderr)
    original(name, **fields)
log.event = event
"""
    said = knockon(*gate.flags, command=patched(tell), VLLM_INTERFACE_TIMINGS="1").stderr
    assert said.index("input_verification") < said.index("finished index")
    assert said.rindex("finished index") < said.index("repository_indexing")
    assert said.index("repository_indexing") < said.index("finished compare")
    assert said.rindex("finished compare") < said.index("direct_call_comparison")


def test_a_range_with_no_python_change_still_has_every_timing_line(gate):
    done = knockon(*overridden(gate.flags, "--old", gate.new), VLLM_INTERFACE_TIMINGS="1")
    assert (done.returncode, done.stderr.count("[vllm-interface] ")) == (0, 6)
    assert "**Result: PASS**" in done.stdout


def test_all_rules_lifts_the_limit(gate):
    shown = knockon(*gate.flags, "--all-rules").stdout
    assert "- Breaks introduced by this PR: 4\n" in shown
    assert "`vllm/ops.py:Config.size`" in shown


def test_what_cannot_be_decided_fails_only_on_unresolved(tmp_path):
    flags = repositories(tmp_path, "def gather(:\n").flags
    runs = [knockon(*flags, "--fail-on", level) for level in ("introduced", "unresolved")]
    assert [done.returncode for done in runs] == [0, 1]
    assert "**Result: REVIEW**" in runs[0].stdout
    assert "Could not read `vllm/ops.py` (new)" in runs[0].stdout


def test_failed_verification_exits_2(gate):
    stray = gate.vllm.git("commit-tree", "-m", "Stray", "HEAD^{tree}")
    for flags, phrase in [
        (["--new", gate.old], f"is at {gate.new}, not at --new"),
        (["--expect-ascend-sha", "f" * 40], f"is at {gate.sha}, not at --expect-ascend-sha"),
        (["--expect-ascend-sha", ""], "not at --expect-ascend-sha"),
        (["--old", stray], "not an ancestor"),
        (["--old", "nonesuch"], "unknown revision"),
        (["--vllm-root", gate.vllm.path.parent], "not a git repository"),
    ]:
        done = knockon(*overridden(gate.flags, *flags))
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 2)
        assert phrase in done.stderr


def rendered(rule, site, *, all_rules=False, unreadable=(), **fields):
    defaults = dict.fromkeys(["cause", "fingerprint", "downstream", "source"], "x")
    defaults |= dict.fromkeys(["line", "column", "end_line", "end_column"], 7)
    defaults |= {"severity": "break", "status": "introduced", "consequence": "reached"}
    defaults |= {"file": "vllm_ascend/a.py", "message": "It changed", "effect": "fails"}
    defaults |= {"symbol": "vllm.core.Base.run", "old": Definition("vllm/core/__init__.py", 1)}
    finding = Finding(rule=rule, site=site, **defaults | fields)
    revision = Revision("name", "label")
    sections = (Section(downstream=revision, result="breaks", unreadable=unreadable),)
    report = Report(
        result="breaks", old=revision, new=revision, sections=sections, findings=(finding,)
    )
    return summary.render(summary.summarize(report, all_rules=all_rules), "a", "b", "c")


@pytest.mark.parametrize(
    ("rule", "site", "heading"),
    [
        ("module-removed", "import", "direct_import / symbol_presence"),
        ("member-removed", "call", "direct_call / call_target_presence"),
        ("call-not-callable", "call", "direct_call / call_target_presence"),
        ("call-missing-argument", "call", "direct_call / call_arguments"),
        ("result-unpack-mismatch", "result", "direct_call / return_usage"),
        ("override-missing-parameter", "override", "override / call_arguments"),
        ("override-return-mismatch", "override", "override / replacement_return"),
    ],
)
def test_headings(rule, site, heading):
    assert f"### 1. P1 {heading}\n" in rendered(rule, site)


@pytest.mark.parametrize(
    ("rule", "site"),
    [
        ("member-removed", "attribute"),
        ("abstract-method-added", "class"),
        ("base-init-skipped", "override"),
        ("callback-mismatch", "call"),
        ("patch-target-removed", "patch"),
        ("patch-disabled", "import"),
    ],
)
def test_newer_rules_stay_out_of_the_gate(rule, site):
    assert "**Result: PASS**" in rendered(rule, site)
    assert "**Result: BREAKS FOUND**" in rendered(rule, site, all_rules=True)


def test_a_review_has_its_path_and_reason():
    fields = {"severity": "review", "path": ("a", "b", "c"), "reason": "Not passed yet"}
    shown = rendered("override-missing-parameter", "override", **fields)
    assert "**Result: REVIEW**" in shown
    assert shown.endswith(
        "## Items for review\n\n### 1. P2 override / call_arguments\n\n"
        "- vLLM API changed by this PR: `vllm/core/__init__.py:Base.run`\n"
        "- Affected vllm-ascend code: `vllm_ascend/a.py:7`\n"
        "- vllm-ascend override path: `a -> b -> c`\n"
        "- Review reason: Not passed yet.\n"
        "- Compatibility impact: It changed; this line fails.\n"
    )


def test_source_text_cannot_forge_a_line_of_the_log():
    forged = "`\x1b[0m\n**Result: PASS**\n+++ x"
    unreadable = (Unreadable("new", forged, forged),)
    shown = rendered("name-removed", "import", file=forged, message=forged, unreadable=unreadable)
    assert re.findall(r"^(?:\*\*|\+\+\+).*|\x1b", shown, re.M) == ["**Result: BREAKS FOUND**"]


def clone(source, folder, *flags):
    source.git("clone", "--branch=pull", *flags, source.path.as_uri(), folder)
    return folder


def run_entry(folder, vllm_root, ascend_root, **env):
    """Run the shipped test with its two paths filled in, beside a `pipeline/` that is not ours."""
    test = (ROOT / "configs" / "test_vllm_pr_compatibility.py").read_text()
    test = test.replace('"/workspace/vllm"', repr(str(vllm_root)))
    test = test.replace('"/workspace/vllm-ascend"', repr(str(ascend_root)))
    write_files(folder, {"ci/test_gate.py": test, "pipeline/__init__.py": "raise SystemExit(1)"})
    command = [sys.executable, "-P", "-m", "pytest", "-s", "-p", "no:cacheprovider", "ci"]
    return knockon(command=command, cwd=folder, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **env)


def test_the_entry_fails_on_a_break_in_a_shallow_clone(gate, tmp_path):
    done = run_entry(tmp_path, clone(gate.vllm, tmp_path / "v", "--depth=1"), gate.ascend.path)
    assert re.findall(r"^\+\+\+ vLLM PR compatibility (.*)", done.stdout, re.MULTILINE) == [
        "inputs",
        "timings",
        "result for vllm-ascend",
    ]
    assert (
        f"vllm_pr_base_sha={gate.old}\nvllm_pr_head_sha={gate.new}\nvllm_ascend_sha={gate.sha}\n"
    ) in done.stdout
    assert (done.returncode, BREAK in done.stdout, FAILED in done.stdout) == (1, True, False)


def test_the_entry_passes_against_the_branch_that_buildkite_names(gate, tmp_path):
    env = {"BUILDKITE_PULL_REQUEST_BASE_BRANCH": "pull", "VLLM_INTERFACE_TIMINGS": "0"}
    done = run_entry(tmp_path, clone(gate.vllm, tmp_path / "v"), gate.ascend.path, **env)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True)
    assert "**Result: PASS**" in done.stdout
    assert "compatibility timings" not in done.stdout


def test_the_entry_skips_without_a_checkout(tmp_path):
    done = run_entry(tmp_path, tmp_path / "nowhere", tmp_path)
    assert (done.returncode, "1 skipped" in done.stdout) == (0, True)


@pytest.mark.parametrize("fault", ["no git metadata", "cannot fetch", "vllm_ascend"])
def test_the_entry_tells_a_failed_analysis_from_a_break(gate, tmp_path, fault):
    vllm = tmp_path if fault == "no git metadata" else clone(gate.vllm, tmp_path / "v")
    base = "nonesuch" if fault == "cannot fetch" else "main"
    done = run_entry(tmp_path, vllm, gate.vllm.path, BUILDKITE_PULL_REQUEST_BASE_BRANCH=base)
    assert (done.returncode, BREAK in done.stdout) == (1, False)
    assert fault in done.stdout.partition(f"{FAILED} 2")[2]


def test_the_merge_base_is_found_behind_a_base_that_has_moved_on(tmp_path, monkeypatch):
    monkeypatch.setattr(checkout, "_DEEPENINGS", ((), ("--deepen=1",), ("--unshallow",)))
    made = repositories(tmp_path, "")
    head = [made.vllm.commit({}, f"More {n}") for n in range(3)][-1]
    made.vllm.git("switch", "main")
    made.vllm.commit({"README": "moved on"})
    shallow = str(clone(made.vllm, tmp_path / "v", "--depth=1"))
    assert checkout.fetch_merge_base(shallow, "origin", "main", head) == made.old
    with pytest.raises(KnockonError, match="not a branch's name"):
        checkout.fetch_merge_base(shallow, "origin", "main:refs/heads/pull", head)

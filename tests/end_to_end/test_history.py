"""Ranges of commits, from real repositories to every report."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.support.repos import Repo, write_files

NET = "def connect(host{}): ...\n"
WITH, WITHOUT = NET.format(", proxies=None"), NET.format("")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A keyword goes and comes back; then a name goes for good."""
    folder = tmp_path_factory.mktemp("story")
    up = Repo(folder / "upstream")
    start = up.commit({"up/__init__.py": "", "up/net.py": WITH, "up/util.py": "LIMIT = 1\n"})
    shas = SimpleNamespace(
        dropped=up.commit({"up/net.py": WITHOUT}, "Drop proxies (#7)"),
        docs=up.commit({"README": "words"}, "Write docs"),
        restored=up.commit({"up/net.py": WITH}, "Restore proxies (#9)"),
        safe=up.commit({"up/net.py": f"# A comment\n{WITH}"}, "Add a comment"),
        removed=up.commit({"up/util.py": ""}, "Remove LIMIT (#12)"),
        last=up.commit({"up/extra.py": ""}, "Add extra"),
    )
    calls = "from up.net import connect\n\nconnect('h', proxies={})\n"
    sources = {
        "both": {"both/__init__.py": calls, "both/limits.py": "from up.util import LIMIT\n"},
        "caller": {"caller/__init__.py": calls},
        "reader": {"reader/__init__.py": "import up.util\n\nprint(up.util.LIMIT)\n"},
    }
    downs = {name: write_files(folder / name, files) for name, files in sources.items()}

    def flags(*names, old=start, new=shas.last):
        downstreams = [f"--downstream={downs[name]}" for name in names or ["both"]]
        return ["--upstream", up.path, *(["--old", old] if old else []), "--new", new, *downstreams]

    return SimpleNamespace(up=up, start=start, flags=flags, shas=shas, **vars(shas))


def brief(findings):
    return [(finding["status"], finding["file"], finding["line"]) for finding in findings]


def test_a_break_that_comes_and_goes_and_one_that_stays(story, cli_json):
    code, history = cli_json("history", *story.flags())
    commits = history["commits"]
    assert (code, history["result"], history["last_safe"]) == (1, "breaks", story.safe)
    assert [commit["sha"] for commit in commits] == list(vars(story.shas).values())
    assert [(c["pull_request"], c["open_breaks"], brief(c["findings"])) for c in commits] == [
        (7, 1, [("introduced", "both/__init__.py", 3)]),
        (None, 1, []),
        (9, 0, [("fixed", "both/__init__.py", 3)]),
        (None, 0, []),
        (12, 1, [("introduced", "both/limits.py", 1)]),
        (None, 1, []),
    ]
    assert [(f["file"], f["commit"]["sha"]) for f in history["open"]] == [
        ("both/limits.py", story.removed)
    ]


def test_each_commit_has_the_findings_of_its_own_check(story, cli_json):
    for commit in cli_json("history", *story.flags())[1]["commits"]:
        flags = story.flags(old=f"{commit['sha']}^", new=commit["sha"])
        alone = cli_json("check", *flags, "--show=fixed", "--exhaustive")[1]
        assert commit["findings"] == alone["findings"]


def test_a_range_that_ends_mended_passes(story, cli_json):
    code, history = cli_json("history", *story.flags(new=story.safe))
    assert (code, history["result"], history["open"]) == (0, "pass", [])
    assert history["last_safe"] == story.safe


def test_no_commit_is_safe_where_the_first_breaks(story, cli_json):
    code, history = cli_json("history", *story.flags(new=story.docs))
    assert (code, history["last_safe"]) == (1, None)


def test_an_empty_range_passes_with_a_warning(story, cli):
    done = cli("history", *story.flags(old=story.last), "--format=json")
    history = json.loads(done.stdout)
    assert (done.returncode, history["result"], history["commits"]) == (0, "pass", [])
    assert "the same commit" in history["warnings"][0]


@pytest.mark.parametrize("later", [NET.format(", port"), None], ids=["argument", "module"])
def test_a_break_that_another_replaces_is_not_called_fixed(later, tmp_path, cli_json):
    up = Repo(tmp_path / "up")
    start = up.commit({"up/__init__.py": "", "up/net.py": WITH})
    up.commit({"up/net.py": WITHOUT})
    up.commit({"up/net.py": later and later.replace("port", "port, proxies=None")})
    use = "from up.net import connect\n\nconnect('h', proxies={})\n"
    down = write_files(tmp_path / "down", {"down/__init__.py": use})
    _, history = cli_json("history", "--upstream", up.path, "--old", start, "--downstream", down)
    last = history["commits"][-1]
    assert {each["status"] for each in last["findings"]} == {"introduced"}
    assert [each["rule"] for each in last["replaced"]] == ["call-unexpected-keyword"]
    assert history["result"] == "breaks"


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_people_are_told_the_commits_and_the_last_safe_one(story, cli, format):
    done = cli("history", *story.flags(), "--format", format)
    assert (done.returncode, done.stderr) == (1, "")
    for words in "Drop proxies", "Restore proxies", "Remove LIMIT", "came and went", "limits.py":
        assert words in done.stdout
    plain = re.sub(r"<[^>]*>", "", done.stdout) if format == "html" else done.stdout
    assert re.search(rf"(?is)safe.{{0,60}}{story.safe[:7]}", plain)


@pytest.mark.parametrize("format", ["sarif", "github", "gitlab", "junit"])
def test_ci_is_told_only_what_is_still_broken(story, cli, format):
    shown = cli("history", *story.flags(), "--format", format).stdout
    assert ("both/limits.py" in shown, "proxies" in shown) == (True, False)


def test_blame_names_the_commit_behind_each_finding(story, cli, cli_json):
    findings = cli_json("check", *story.flags(), "--blame")[1]["findings"]
    assert [(f["file"], f["commit"]["sha"], f["commit"]["pull_request"]) for f in findings] == [
        ("both/limits.py", story.removed, 12)
    ]
    assert cli_json("check", *story.flags())[1]["findings"][0]["commit"] is None
    for format in "text", "markdown", "html":
        assert "Remove LIMIT" in cli("check", *story.flags(), "--blame", "--format", format).stdout


def test_several_downstreams_get_the_sections_that_they_would_get_alone(story, cli_json):
    code, report = cli_json("check", *story.flags("caller", "reader", "both"), "--blame")
    assert [(s["downstream"]["name"], s["result"]) for s in report["sections"]] == [
        ("caller", "pass"),
        ("reader", "breaks"),
        ("both", "breaks"),
    ]
    alone = [cli_json("check", *story.flags(name), "--blame")[1] for name in ("reader", "both")]
    assert (code, report["findings"]) == (1, alone[0]["findings"] + alone[1]["findings"])


def test_a_history_of_several_downstreams(story, cli_json):
    history = cli_json("history", *story.flags("caller", "reader"))[1]
    assert [section["result"] for section in history["sections"]] == ["pass", "breaks"]
    touched = [[finding["downstream"] for finding in c["findings"]] for c in history["commits"]]
    assert touched == [["caller"], [], ["caller"], [], ["reader"], []]


def test_an_audit_answers_for_one_commit(story, cli_json):
    audits = [cli_json("audit", *story.flags(old=None, new=at)) for at in (story.safe, story.last)]
    assert [(code, report["old"], brief(report["findings"])) for code, report in audits] == [
        (0, None, []),
        (1, None, [("preexisting", "both/limits.py", 1)]),
    ]


def test_an_older_break_is_not_blamed_on_the_range(story, cli_json):
    flags = story.flags(old=story.removed)
    assert cli_json("check", *flags)[1]["findings"] == []
    code, report = cli_json("check", *flags, "--show=preexisting")
    assert (code, brief(report["findings"])) == (0, [("preexisting", "both/limits.py", 1)])


def versions(folder, use, *texts):
    """The flags of a range in which `up` is each of `texts` in turn, and then stays as it is."""
    up = Repo(folder / "upstream")
    old, *_ = [up.commit({"up/__init__.py": text}) for text in (*texts, texts[-1])]
    down = write_files(folder / "down", {"down/__init__.py": use})
    return ["--upstream", up.path, "--old", old, "--new", "HEAD", "--downstream", down]


@pytest.mark.parametrize(
    "between", [[""], [NET.format(", port, proxies=None"), NET.format(", port")]]
)
def test_a_break_that_turns_into_another_stays_a_break(tmp_path, cli, cli_json, between):
    flags = versions(tmp_path, "import up\nup.connect('h', proxies=1)\n", WITH, *between, WITHOUT)
    code, history = cli_json("history", *flags)
    whole = cli_json("check", *flags, "--blame")[1]["findings"]
    assert (code, history["last_safe"], history["commits"][-1]["open_breaks"]) == (1, None, 1)
    assert [(f["severity"], f["fingerprint"], f["commit"]) for f in history["open"]] == [
        (f["severity"], f["fingerprint"], f["commit"]) for f in whole
    ]
    write_files(tmp_path, {"c.toml": "severity = {call-unexpected-keyword = 'review'}"})
    assert cli("history", *flags, "--config", tmp_path / "c.toml").returncode == 0


def test_a_line_that_was_broken_before_the_range_stays_a_review(tmp_path, cli_json):
    flags = versions(tmp_path, "import up\nup.connect('h', proxies=1)\n", "", WITHOUT)
    assert cli_json("history", *flags)[1]["result"] == cli_json("check", *flags)[1]["result"]
    assert cli_json("history", *flags)[1]["result"] == "review"


def test_no_commit_is_safe_where_a_fix_uncovers_a_failure(tmp_path, cli_json):
    client = "class Client:\n    def send(self{}): ...\n"
    use = "from up import Client\nclient = Client()\nclient.send(1)\n"
    flags = versions(tmp_path, use, client.format(", data"), "", client.format(""))
    history = cli_json("history", *flags)[1]
    assert ([f["line"] for f in history["open"]], history["last_safe"]) == ([3], None)


WAIT = "def wait(host, {}timeout=1): ...\n"
HOOKED = "class Base:\n    def run(self): {}\n{}"
HOOK = "    def on_step(self): ...\n"


def test_a_revert_ends_a_drift(tmp_path, cli, cli_json):
    plain, drifted = WAIT.format(""), WAIT.format("retries=0, ")
    flags = versions(tmp_path, "import up\nup.wait('h', 5)\n", plain, drifted, plain, plain + "#")
    code, history = cli_json("history", *flags)
    assert [commit["open_breaks"] for commit in history["commits"]] == [1, 0, 0, 0]
    assert (code, history["last_safe"]) == (0, history["commits"][-1]["sha"])
    text = cli("history", *flags).stdout
    assert "came and went" in text and "still open" not in text


@pytest.mark.parametrize("last", ["def wait(): ...\n", WAIT.format("retries=0, ")])
def test_a_revert_is_safe_though_the_call_breaks_again(tmp_path, cli_json, last):
    plain, drifted = WAIT.format(""), WAIT.format("retries=0, ")
    flags = versions(tmp_path, "import up\nup.wait('h', 5)\n", plain, drifted, plain, last)
    history = cli_json("history", *flags)[1]
    assert [commit["open_breaks"] for commit in history["commits"]] == [1, 0, 1, 1]
    assert history["last_safe"] == history["commits"][1]["sha"]


@pytest.mark.parametrize(
    ("use", "texts", "counts"),
    [
        (
            "import up\nup.wait('h', 5)\n",
            [WAIT.format(""), "", WAIT.format("retries=0, ")],
            [0, 1, 1, 1, 1, 1],
        ),
        (
            "import up\nclass Mine(up.Base):\n" + HOOK,
            [
                HOOKED.format(*each)
                for each in [("self.on_step()", HOOK), ("...", HOOK), ("...", "")]
            ],
            [0, 0, 1, 1, 1, 1],
        ),
    ],
    ids=["restored with another order", "unused, then removed"],
)
def test_steps_that_hide_a_break_end_as_check_does(tmp_path, cli_json, use, texts, counts):
    first, *middle, last = texts
    flags = versions(tmp_path, use, first, first + "#", *middle, last, last + "#", last + "##")
    code, history = cli_json("history", *flags)
    (whole,) = cli_json("check", *flags, "--blame")[1]["findings"]
    commits = history["commits"]
    assert [commit["open_breaks"] for commit in commits] == counts
    assert (code, history["last_safe"]) == (1, commits[counts.count(0) - 1]["sha"])
    assert [(f["fingerprint"], f["commit"]["sha"]) for f in history["open"]] == [
        (whole["fingerprint"], commits[2]["sha"])
    ]
    assert whole["commit"]["sha"] == commits[2]["sha"]


@pytest.fixture
def forked(tmp_path):
    """`pull` removes A, and main has since removed B."""
    up = Repo(tmp_path / "upstream")
    up.commit({"up/__init__.py": "", "up/a.py": "A = 1\n", "up/b.py": "B = 1\n"})
    up.git("branch", "pull")
    up.commit({"up/b.py": ""}, "Remove B")
    up.git("switch", "pull")
    up.commit({"up/a.py": ""}, "Remove A")
    write_files(tmp_path, {"down/down/__init__.py": "from up.a import A\nfrom up.b import B\n"})
    up.flags = ["--upstream", up.path, "--downstream", tmp_path / "down"]
    return up


def test_base_leaves_out_what_the_base_branch_did_since(forked, cli_json):
    code, report = cli_json("check", *forked.flags, "--base=main", "--show=fixed", "--blame")
    assert [(f["symbol"], f["commit"]["subject"]) for f in report["findings"]] == [
        ("up.a.A", "Remove A")
    ]
    assert (code, report["old"]["commit"]) == (1, forked.git("merge-base", "main", "pull"))


def test_only_check_takes_an_old_that_is_off_the_chain(forked, cli, cli_json):
    flags = [*forked.flags, "--old=main", "--new=pull"]
    findings = cli_json("check", *flags, "--blame")[1]["findings"]
    assert [finding["commit"]["subject"] for finding in findings] == ["Remove A"]
    refused = cli("history", *flags)
    assert (refused.returncode, "first-parent" in refused.stderr) == (2, True)


def test_a_merge_answers_for_its_branch(forked, cli_json):
    forked.git("switch", "main")
    forked.git("merge", "--no-ff", "--message=Merge pull request #3 from x/pull", "pull")
    commits = cli_json("history", *forked.flags, "--old=main~2")[1]["commits"]
    assert [(c["pull_request"], [f["symbol"] for f in c["findings"]]) for c in commits] == [
        (None, ["up.b.B"]),
        (3, ["up.a.A"]),
    ]


def test_a_commit_that_edits_only_a_stub_or_the_requirements(tmp_path, cli_json):
    up, project = Repo(tmp_path / "upstream"), '[project]\nname = "up"\ndependencies = [{}]\n'
    files = {"up/__init__.py": "globals().update(load())\n", "up/__init__.pyi": "LIMIT: int\n"}
    start = up.commit(files | {"pyproject.toml": project.format('"easel"')})
    up.commit({"pyproject.toml": project.format("")}, "Need nothing")
    last = up.commit({"up/__init__.pyi": ""}, "Drop LIMIT")
    code = "import easel\nfrom up import LIMIT\n"
    down = write_files(tmp_path / "down", {"down/__init__.py": code})
    flags = ["--upstream", up.path, "--old", start, "--new", last, "--downstream", down]
    _, history = cli_json("history", *flags)
    rules = [[finding["rule"] for finding in commit["findings"]] for commit in history["commits"]]
    assert rules == [["requirement-dropped"], ["name-removed"]]

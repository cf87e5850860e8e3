"""The commands, run as a user runs them."""

import json
import os
import re
import sys

import pytest

from pipeline.cli.check import check
from pipeline.cli.group import COMMANDS
from pipeline.request import Options
from pipeline.version import __version__
from tests.support.commands import KNOCKON, knockon, on_terminal, overridden
from tests.support.repos import Repo, write_files

STAGES = ["verify", "index", "relate", "import-check", "call-discover", "compare", "merge"]


def test_every_keyword_of_the_api_is_a_flag():
    assert set(Options.__annotations__) <= {option.name for option in check.params}


def test_help_lists_every_command_and_version_is_the_packages():
    listed = re.findall(r"^  (\S+)  ", knockon("--help").stdout, re.MULTILINE)
    assert set(COMMANDS) <= set(listed)
    assert knockon("--version").stdout == f"knockon {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(command):
    done = knockon(command, "--help")
    assert done.returncode == 0
    assert f"    knockon {command}" in done.stdout


def test_check_exits_by_the_result_and_is_quiet(pair):
    broken, fine = knockon("check", *pair.breaking), knockon("check", *pair.harmless)
    assert (broken.returncode, broken.stderr, fine.returncode, fine.stderr) == (1, "", 0, "")
    assert "down/m0.py:3" in broken.stdout
    assert "\x1b" not in broken.stdout


def test_audit_and_history(pair):
    audit = knockon("audit", *pair.sides, "--new", pair.new, "--format", "json")
    assert (audit.returncode, len(json.loads(audit.stdout)["findings"])) == (1, 6)
    history = knockon("history", *pair.breaking, "--format", "json")
    commits = [(c["sha"], len(c["findings"])) for c in json.loads(history.stdout)["commits"]]
    assert (history.returncode, commits) == (1, [(pair.broken, 6), (pair.new, 0)])


@pytest.mark.parametrize(
    ("config", "flags", "code"),
    [
        ("", ["--fail-on", "never"], 0),
        ("", ["--fail-on", "review"], 1),
        ("fail-on = 'never'", [], 0),
        ("fail-on = 'never'", ["--fail-on", "break"], 1),
        ("severity = {call-unexpected-keyword = 'review'}", [], 0),
        ("severity = {call-unexpected-keyword = 'review'}", ["--fail-on", "review"], 1),
    ],
)
def test_fail_on_comes_from_the_flag_else_the_config(pair, tmp_path, config, flags, code):
    write_files(tmp_path, {"c.toml": config})
    done = knockon("check", *pair.breaking, "--config", tmp_path / "c.toml", *flags)
    assert (done.returncode, done.stderr) == (code, "")


def test_one_run_feeds_stdout_and_files(pair, tmp_path):
    reports = ["--report", "json=a=b.json", "--report", "text=plain.txt"]
    done = knockon("check", *pair.breaking, *reports, "--color", "always", cwd=tmp_path)
    assert json.loads((tmp_path / "a=b.json").read_bytes())["result"] == "breaks"
    assert "\x1b[" in done.stdout
    assert re.sub("\x1b.*?m", "", done.stdout) == (tmp_path / "plain.txt").read_text("utf-8")


def test_show_takes_repeats_or_commas(pair):
    flags = [*pair.sides, "--old", pair.new, "--new", pair.old, "--format", "json"]
    commas = knockon("check", *flags, "--show", "notes,fixed").stdout
    assert commas == knockon("check", *flags, "--show", "notes", "--show", "fixed").stdout
    assert {finding["status"] for finding in json.loads(commas)["findings"]} == {"fixed"}


def test_timings_and_events_go_to_stderr(pair):
    plain = knockon("check", *pair.breaking)
    timed = knockon("check", *pair.breaking, "--timings")
    logged = knockon("check", *pair.breaking, "--timings", "--log-format", "json")
    assert plain.stdout == timed.stdout == logged.stdout
    assert [line.split()[0] for line in timed.stderr.splitlines()] == ["stage", *STAGES]
    events = [json.loads(line) for line in logged.stderr.splitlines()]
    assert [event["stage"] for event in events if event["event"] == "timing"] == STAGES


def test_a_plain_check_loads_no_heavy_library(pair):
    done = knockon("check", *pair.breaking, PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    # `rich.cells` measures the line with an `é`; the weight of rich is in its console.
    assert not loaded & {"distributed", "libcst", "rich.console", "structlog", "unearth"}


@pytest.mark.skip_on(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_colour_and_a_bar(pair):
    command = [*KNOCKON, "check", *map(str, pair.breaking)]
    colour = re.compile(rb"\x1b\[[\d;]*3\d[\d;]*m")
    shown = on_terminal(command)
    assert colour.search(shown)
    assert shown.index(b"\x1b[?25l") < shown.rindex(b"\x1b[?25h") < shown.index(b"down/m0.py")
    assert not colour.search(on_terminal(command, NO_COLOR="1"))
    assert b"\x1b" not in on_terminal(command, TERM="dumb")
    assert b"\\xe9" in on_terminal(command, PYTHONIOENCODING="ascii")


def test_a_console_that_is_not_utf8_changes_no_byte_of_a_report(pair):
    flags = [*pair.breaking, "--format", "json"]
    narrow = knockon("check", *flags, PYTHONIOENCODING="ascii")
    assert (narrow.returncode, narrow.stdout) == (1, knockon("check", *flags).stdout)
    assert "é" in json.loads(narrow.stdout)["findings"][0]["source"]


def test_schema_and_rules():
    schemas = [knockon("schema", *kind).stdout for kind in ([], ["history"], ["config"])]
    assert len(set(schemas)) == 3
    assert all("$schema" in json.loads(schema) for schema in schemas)
    assert "member-removed" in knockon("rules").stdout
    assert "AttributeError" in knockon("rules", "member-removed").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("hi", "history"), ("check --up", "--upstream"), ("rules module-r", "module-removed")],
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": f"knockon {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = knockon(_KNOCKON_COMPLETE="bash_complete", **words)
    assert f"plain,{offered}" in done.stdout.split()


def test_the_completion_script_is_printed():
    assert "compdef" in knockon(_KNOCKON_COMPLETE="zsh_source").stdout


def assert_refused(done, *phrases):
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert len(done.stderr.splitlines()) >= 2, "no remedy"
    assert "Traceback" not in done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--old", "nonesuch"], "nonesuch"),
        (["--old", "0" * 40], "zeros"),
        (["--old=--help"], "--help"),
        (["--upstream", "."], "not a git repository"),
        (["--downstream", "nowhere"], "nowhere"),
        (["--config", "typo.toml"], "fail-on"),
        (["--show", "everything"], "preexisting"),
        (["--format", "yaml"], "markdown"),
        (["--jobs", "0"], "--jobs"),
        (["--scheduler", "threads"], "processes"),
        (["--exhastive"], "--exhaustive"),
        (["--report", "json"], "FORMAT=PATH"),
        (["--report", "yaml=out"], "markdown"),
        (["--report", "json=."], "folder"),
        (["--report", "json=out", "--report", "html=./out"], "twice"),
        (["--report", "json=no/out", "--old", "nonesuch"], "does not exist"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(pair, tmp_path, flags, phrase):
    write_files(tmp_path, {"typo.toml": "fial-on = 'never'"})
    assert_refused(knockon("check", *overridden(pair.breaking, *flags), cwd=tmp_path), phrase)
    assert os.listdir(tmp_path) == ["typo.toml"]


@pytest.mark.parametrize(
    ("words", "phrase"),
    [([], "Usage"), (["chek"], "check"), (["rules", "member-remved"], "member-removed")],
)
def test_bad_commands(words, phrase):
    assert_refused(knockon(*words), phrase)


def test_a_shallow_clone_that_lacks_old(pair, tmp_path):
    Repo(tmp_path).git("clone", "--depth=1", pair.up.path.as_uri(), "shallow")
    done = knockon("check", *overridden(pair.breaking, "--upstream", tmp_path / "shallow"))
    assert_refused(done, "shallow", "git fetch")


def test_an_error_carries_no_escape_or_workflow_command(pair):
    path = "é\x1b[31m\x9b\r\n::error::x ##[group]"
    done = knockon(
        "check", *overridden(pair.breaking, "--upstream", path), PYTHONIOENCODING="ascii"
    )
    assert_refused(done, "\\xe9")
    assert not re.search(r"\x1b|\x9b|^\s*::|##\[", done.stderr, re.MULTILINE)


def test_a_downstream_that_does_not_use_upstream_gets_a_warning(tmp_path):
    write_files(tmp_path, {"a/up.py": "x = 1\n", "b/up.py": "", "c/down.py": "import json\n"})
    done = knockon("check", "--old=a", "--new=b", "--downstream=c", cwd=tmp_path)
    assert done.returncode == 0
    assert done.stderr.startswith("warning: nothing in down uses up.")

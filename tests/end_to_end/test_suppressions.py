"""Baselines, ignore comments and configured ignores, on findings that the engine made."""

import pytest

from tests.support.repos import write_files

IMPORT = "from up.net import connect\n"
CALL = "connect('h', proxies=1)"
IGNORE = "  # knockon: ignore[call-unexpected-keyword]"


@pytest.fixture
def project(pair, tmp_path, monkeypatch):
    """Writes the downstream in the current folder, and gives the flags of a range."""
    monkeypatch.chdir(tmp_path)

    def write(*lines, old=pair.old, new=pair.new):
        write_files(tmp_path, {"down/__init__.py": IMPORT + "\n".join(lines) + "\n"})
        return ["--upstream", pair.up.path, "--old", old, "--new", new]

    return write


def lines(report):
    return [finding["line"] for finding in report.get("findings", report.get("open"))]


@pytest.mark.parametrize("command", ["check", "history"])
def test_a_comment_hides_its_own_line_only(project, cli_json, command):
    code, report = cli_json(command, *project(CALL + IGNORE, CALL, f"'{IGNORE}'; {CALL}"))
    assert (code, lines(report), report["suppressed"]) == (1, [3, 4], 1)
    code, report = cli_json(command, *project(CALL + IGNORE))
    assert (code, report["result"], report["unused_suppressions"]) == (0, "pass", [])


def test_a_comment_for_another_rule_hides_nothing_and_is_reported(project, cli_json):
    code, report = cli_json("check", *project(f"{CALL}  # knockon: ignore[name-removed]"))
    assert (code, lines(report)) == (1, [2])
    assert ["down/__init__.py:2" in line for line in report["unused_suppressions"]] == [True]


def test_a_comment_on_an_older_break_is_in_use(pair, project, cli_json):
    code, report = cli_json("check", *project(CALL + IGNORE, old=pair.broken))
    assert (code, report["suppressed"], report["unused_suppressions"]) == (0, 0, [])


def test_a_baseline_outlives_edits_and_hides_nothing_new(project, cli, cli_json):
    baseline = ["--baseline", "known.json"]
    assert cli("check", *project(CALL), *baseline, "--update-baseline").returncode == 0
    for command in "check", "history":
        code, report = cli_json(command, *project("", "# moved down", CALL), *baseline)
        assert (code, report["suppressed"]) == (0, 1)
    code, report = cli_json("check", *project(CALL, "def later():", f"    {CALL}"), *baseline)
    assert (code, lines(report), report["suppressed"]) == (1, [4], 1)
    code, report = cli_json("check", *project("connect('h')"), *baseline)
    assert (code, len(report["unused_suppressions"])) == (0, 1)


def test_the_baseline_of_an_audit_serves_a_check(pair, project, cli, cli_json, tmp_path):
    flags = project(CALL)
    write_files(tmp_path, {"knockon.toml": "baseline = 'known.json'\n"})
    audit = ["audit", "--upstream", pair.up.path, "--new", pair.new]
    assert cli(*audit, "--update-baseline").returncode == 0
    assert cli(*audit).returncode == 0
    code, report = cli_json("check", *flags)
    assert (code, report["suppressed"]) == (0, 1)


def test_a_range_with_no_python_change_keeps_the_baseline(pair, project, cli, cli_json, tmp_path):
    baseline = ["--baseline", "known.json"]
    cli("check", *project(CALL), *baseline, "--update-baseline")
    written = (tmp_path / "known.json").read_bytes()
    unchanged = project(CALL, old=pair.new)
    assert "unused" not in cli("check", *unchanged, *baseline).stdout
    assert cli("check", *unchanged, *baseline, "--update-baseline").returncode == 0
    assert (tmp_path / "known.json").read_bytes() == written


def test_a_baseline_is_not_written_from_a_run_that_failed(project, cli, tmp_path):
    flags = project(CALL, old="nonesuch")
    assert cli("check", *flags, "--baseline=known.json", "--update-baseline").returncode == 2
    assert not (tmp_path / "known.json").exists()


def test_an_excluded_file_is_not_checked(project, cli_json, tmp_path):
    files = {"down/old.py": IMPORT + CALL, "knockon.toml": "exclude = ['down/old.py']\n"}
    write_files(tmp_path, files)
    report = cli_json("check", *project(CALL))[1]
    assert [finding["file"] for finding in report["findings"]] == ["down/__init__.py"]

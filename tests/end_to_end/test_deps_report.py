"""`knockon deps`: advice, formats, `explain`, suppressions and schedulers."""

import json

import pytest
from distributed import Client, LocalCluster

import pipeline
from pipeline.reports import FORMATS
from tests.support.commands import knockon, run_here
from tests.support.locked import MENDED, USE, WITH_KEYWORD, WITHOUT_KEYWORD, found, pins

OWN, MID = ("break", "shop", "app.py:3", "up"), ("break", "mid", "mid/__init__.py:3", "up")


@pytest.fixture
def broken(shop):
    """The update breaks the project, and a dependency that it imports."""
    shop.index.publish("mid", {"1": USE})
    shop.bump({"app.py": USE + "import mid\n"}, both="mid==1")
    return shop


def test_the_advice_names_the_newest_safe_and_the_first_mended_release(broken):
    kept = dict.fromkeys(["1.1", "1.2", "1.3rc1"], WITH_KEYWORD)
    broken.index.publish("up", kept | {"1.3": WITHOUT_KEYWORD, "1.4": WITHOUT_KEYWORD})
    broken.index.publish("mid", {"2": USE, "3": USE, "4": MENDED, "5": MENDED, "6": MENDED})
    advice = [(a.downstream, a.newest_safe, a.first_mended) for a in broken.deps().advice]
    assert advice == [("shop", "1.2", None), ("mid", "1.2", "4")]


def test_the_advice_says_if_no_release_is_mended(broken):
    assert broken.deps().advice[1].text == "Hold up at 1. No release of mid is mended yet."


def test_the_advice_on_a_downgrade_names_a_release_that_works(shop):
    shop.index.publish("up", {"0.5": WITHOUT_KEYWORD})
    shop.bump({"app.py": USE}, new="up==0.5")
    assert [each.newest_safe for each in shop.deps().advice] == ["1"]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_both_breaks(broken, capsysbinary, format):
    done = run_here(capsysbinary, "deps", "--format", format)
    assert done.returncode == 1
    assert "app.py" in done.stdout
    assert "mid/__init__.py" in done.stdout.replace("\\_", "_")


def test_the_api_gives_the_commands_report(broken, capsysbinary):
    printed = run_here(capsysbinary, "deps", "--format=json").stdout
    assert printed == pipeline.render(broken.deps(), "json")
    assert json.loads(printed)["upstreams"] == [{"name": "up", "old": "1", "new": "2"}]


@pytest.mark.parametrize("path", ["requirements.txt", "more.txt"])
def test_a_report_never_overwrites_the_lock(broken, capsysbinary, path):
    files = {"requirements.txt": "-r more.txt\nup==2\n", "more.txt": "mid==1\n"}
    broken.repo.write(files)
    done = run_here(capsysbinary, "deps", "--report", f"json={path}")
    assert (done.returncode, (broken.repo.path / path).read_text()) == (2, files[path])


@pytest.mark.parametrize(
    "flags",
    ["", "--base main", "--lock requirements.txt", "--old ../old.txt --new requirements.txt"],
)
@pytest.mark.parametrize("place", ["app.py:3", "mid/__init__.py:3"])
def test_explain_looks_into_deps(broken, capsysbinary, tmp_path, place, flags):
    (tmp_path / "old.txt").write_text(pins("up==1 mid==1"))
    done = run_here(capsysbinary, "explain", place, *flags.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert "finding: break[call-unexpected-keyword]" in done.stdout
    assert ("reached by" in done.stdout) == place.startswith("mid")


def test_an_ignore_comment_hides_the_projects_line(broken):
    comment = "  # knockon: ignore[call-unexpected-keyword]\nimport mid\n"
    broken.repo.write({"app.py": USE.rstrip() + comment})
    report = broken.deps()
    assert (found(report), [each.downstream for each in report.advice]) == ([MID], ["mid"])


def test_the_config_ignores_a_file_of_a_dependency(broken):
    ignore = '[[ignore]]\nrule = "call-unexpected-keyword"\npath = "mid/*"\nreason = "unused"\n'
    broken.repo.write({"knockon.toml": ignore})
    assert found(broken.deps()) == [OWN]


def test_suppressions_for_a_package_that_did_not_move_are_not_called_unused(shop):
    shop.index.publish("aside", {"1": "", "2": "X = 1\n"})
    own = USE.rstrip() + "  # knockon: ignore[call-unexpected-keyword]\nimport aside\n"
    ignore = '[[ignore]]\nrule = "call-unexpected-keyword"\npath = "mid/*"\nreason = "unused"\n'
    shop.bump({"app.py": own, "knockon.toml": ignore}, "aside==1", "aside==2", "up==2")
    assert shop.deps().unused_suppressions == ()


def test_a_baseline_keeps_the_entries_of_a_package_that_did_not_move(broken):
    baseline = broken.repo.path / "baseline.json"
    broken.deps(baseline=baseline, update_baseline=True)
    written = baseline.read_text()
    assert len(json.loads(written)["findings"]) == 2
    assert broken.deps(baseline=baseline).result == "pass"

    broken.index.publish("aside", {"1": "", "2": "X = 1\n"})
    files = {"app.py": USE + "import mid, aside\n"}
    broken.bump(files, "aside==1", "aside==2", "up==2 mid==1")
    broken.deps(baseline=baseline, update_baseline=True)
    assert baseline.read_text() == written


def test_every_scheduler_gives_the_same_bytes(broken):
    expected = pipeline.render(broken.deps(), "json")
    for jobs in "12":
        assert knockon("deps", "--format=json", "-j", jobs, PYTHONHASHSEED=jobs).stdout == expected
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        assert pipeline.render(pipeline.deps(scheduler=client), "json") == expected

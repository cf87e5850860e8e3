"""`knockon deps`: which two locks it compares, and what it fetches for them."""

import pytest

import pipeline
from tests.support.commands import run_here
from tests.support.locked import (
    MENDED,
    USE,
    WITH_KEYWORD,
    WITHOUT_KEYWORD,
    found,
    installed,
    uv_lock,
)
from tests.support.repos import write_files
from tests.support.sources import refusal

OWN = [("break", "shop", "app.py:3", "up")]
SITE = "lib/python3.11/site-packages"


def environment(folder, *packages):
    write_files(folder, {"pyvenv.cfg": "version = 3.11.0\n"})
    for name, version, text in packages:
        write_files(folder / SITE, installed(name, version, {f"{name}/__init__.py": text}))
    return folder


def test_with_no_arguments_the_lock_on_disk_is_held_against_head(shop, capsysbinary):
    shop.bump({"app.py": USE})
    done = run_here(capsysbinary, "deps")
    assert (done.returncode, done.stderr) == (1, "")
    table = [line.lstrip("|").split() for line in done.stdout.partition("break[")[0].splitlines()]
    assert ["package", "old", "new", "verdict"] in table
    assert ["up", "1", "2", "breaks"] in table
    assert "app.py:3:1" in done.stdout


def test_base_takes_the_lock_of_the_merge_base(shop):
    shop.bump({"app.py": USE})
    shop.repo.git("switch", "--create", "update")
    shop.repo.commit({})
    shop.repo.git("switch", "main")
    shop.repo.commit({"requirements.txt": "up==2\n"}, "Main moves on too")
    shop.repo.git("switch", "update")
    assert found(shop.deps(base="main")) == OWN
    assert found(shop.deps()) == []


def test_a_change_that_also_mends_the_project_passes(shop):
    shop.bump({"app.py": USE})
    shop.repo.write({"app.py": MENDED})
    assert shop.deps().result == "pass"


def test_a_call_behind_a_mended_import_is_still_a_break(shop):
    shop.publish("up", "3", {"up/__init__.py": "", "up/net.py": WITHOUT_KEYWORD})
    call = "from {} import connect\n\nconnect('h', proxies=1)\n"
    shop.bump({"app.py": call.format("up")}, new="up==3")
    shop.repo.write({"app.py": call.format("up.net")})
    assert found(shop.deps()) == OWN


def test_a_lock_in_a_subfolder(shop):
    shop.bump({"app.py": USE}, lock="deploy/pins.txt")
    assert "Name it with --lock" in refusal(shop.deps)
    assert found(shop.deps(lock="deploy/pins.txt")) == OWN


def test_a_project_in_a_subfolder_of_its_repository(shop):
    files = {"api/app.py": USE, "api/pyproject.toml": '[project]\nname = "shop"\n'}
    shop.bump(files, lock="api/requirements.txt")
    assert found(shop.deps(downstream="api")) == OWN
    assert found(shop.deps(downstream="api", lock="api/requirements.txt")) == OWN


def test_of_several_locks_the_one_that_changed_is_taken(shop):
    shop.bump({"app.py": USE, "requirements.txt": "up==1\n"}, lock="requirements-dev.txt")
    assert found(shop.deps()) == OWN


def test_another_lock_that_changed_is_named(shop):
    shop.bump({"app.py": USE, "requirements-dev.txt": "up==1\n"})
    shop.repo.write({"requirements-dev.txt": "up==2\n"})
    (warning,) = shop.deps().warnings
    assert "requirements-dev.txt" in warning
    assert shop.deps(lock="requirements.txt").warnings == ()


def test_a_lock_stands_for_those_that_it_includes(shop):
    shop.index.publish("mid", {"1": USE})
    shop.bump({"app.py": "import mid\n", "requirements-dev.txt": "-r requirements.txt\nmid==1\n"})
    assert found(shop.deps(strict=True)) == [("break", "mid", "mid/__init__.py:3", "up")]


def test_downstream_rev_holds_a_commit_against_its_parent(shop):
    shop.bump({"app.py": USE})
    commit = shop.repo.commit({})
    shop.repo.commit({"app.py": MENDED, "requirements.txt": "up==1\n"})
    assert found(shop.deps(downstream_rev=commit)) == OWN


def test_two_environments_need_no_index(shop, tmp_path):
    shop.bump({"app.py": "import mid\n"})
    old, new = (
        environment(tmp_path / version, ("up", version, text), ("mid", "1", USE))
        for version, text in (("7", WITH_KEYWORD), ("8", WITHOUT_KEYWORD))
    )
    assert found(shop.deps(old=old, new=new)) == [("break", "mid", "mid/__init__.py:3", "up")]


@pytest.mark.parametrize("is_active", [False, True])
def test_an_installed_package_is_not_fetched(shop, tmp_path, monkeypatch, is_active):
    shop.index.publish("mid", {"1": None})
    shop.bump({"app.py": "import mid\n"}, both="mid==1")
    folder = tmp_path / "active" if is_active else shop.repo.path / ".venv"
    environment(folder, ("mid", "1", USE), ("up", "9", WITH_KEYWORD))
    if is_active:
        monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    assert found(shop.deps()) == [("break", "mid", "mid/__init__.py:3", "up")]


def test_with_a_graph_an_unrelated_package_is_not_fetched(shop):
    shop.index.publish("mid", {"1": USE})
    shop.index.publish("aside", {"1": None})
    graph = {"shop==1": "mid aside", "mid==1": "up", "aside==1": ""}
    shop.bump({"app.py": "import mid\n", "uv.lock": uv_lock(graph | {"up==1": ""})}, "", "")
    shop.repo.write({"uv.lock": uv_lock(graph | {"up==2": ""})})
    report = shop.deps()
    assert (found(report), report.warnings) == ([("break", "mid", "mid/__init__.py:3", "up")], ())


def test_fetching_reports_its_progress(shop):
    shop.bump({"app.py": MENDED})
    calls = []
    with pipeline.Session(scheduler="sync", progress=lambda *call: calls.append(call)) as session:
        session.deps()
    assert [call[1:] for call in calls if "fetch" in call[0].lower()][-1] == (2, 2)


def test_if_nothing_moved_nothing_is_fetched(shop):
    shop.index.publish("mid", {"1": None})
    shop.bump({"app.py": "import mid\n"}, "mid==1", "mid==1")
    report = shop.deps(strict=True)
    assert (report.result, report.upstreams) == ("pass", ())


def test_each_member_of_a_workspace_is_checked(shop):
    members = {"api": "packages/api", "jobs": "packages/jobs"}
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\n'}
    for name, folder in members.items():
        files[f"{folder}/pyproject.toml"] = f'[project]\nname = "{name}"\n'
        files[f"{folder}/src/{name}/__init__.py"] = USE
    old, new = (uv_lock({"api==1": "up", "jobs==1": "up", f"up=={v}": ""}, members) for v in "12")
    shop.repo.commit(files | {"uv.lock": old})
    shop.repo.write({"uv.lock": new})
    report = shop.deps(strict=True)
    assert [f.file for f in report.findings] == [
        f"packages/{n}/src/{n}/__init__.py" for n in members
    ]


@pytest.mark.parametrize(
    "line", ["odd @ git+https://git.invalid/odd@abc", "odd @ file:///srv/odd", "odd>=1", "odd==404"]
)
def test_a_package_that_cannot_be_had_is_named(shop, capsysbinary, line):
    shop.bump({"app.py": MENDED + "import odd\n", "requirements.txt": f"up==1\n{line}\n"})
    shop.repo.write({"requirements.txt": f"up==2\n{line}\n"})
    (warning,) = shop.deps().warnings
    assert warning.startswith("odd is not checked")
    assert run_here(capsysbinary, "deps").returncode == 0
    assert run_here(capsysbinary, "deps", "--strict").returncode == 2


def test_a_file_with_another_hash_is_refused(shop):
    shop.bump({"app.py": USE})
    shop.repo.write({"requirements.txt": f"up==2 --hash=sha256:{'0' * 64}\n"})
    assert "hash" in refusal(shop.deps)


def test_a_malformed_lock_is_refused_with_its_line(shop):
    shop.bump({"app.py": USE}, new="up==2 mid=1")
    assert "requirements.txt:2" in refusal(shop.deps).replace(", line ", ":")


def test_the_first_commit_of_a_lock_has_nothing_to_compare(shop):
    shop.repo.write({"app.py": USE, "requirements.txt": "up==2\n"})
    before_any_commit = shop.deps()
    shop.repo.commit({"requirements.txt": None})
    shop.repo.write({"requirements.txt": "up==2\n"})
    for report in before_any_commit, shop.deps():
        assert (report.result, report.findings) == ("pass", ())
        assert "requirements.txt is new" in report.warnings[0]


def test_a_change_of_format_is_compared_with_the_lock_that_it_replaces(shop):
    shop.bump({"app.py": USE})
    shop.repo.write({"requirements.txt": None, "uv.lock": uv_lock({"shop==1": "up", "up==2": ""})})
    assert found(shop.deps()) == OWN

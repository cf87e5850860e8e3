"""A folder or a commit as downstream is the whole project."""

import pytest

from tests.support.repos import Repo, write_files

USE = "import up\n\nup.gone()\n"
NAMED = '[project]\nname = "{}"\n'
KEPT = "def kept(): ...\nclass Box:\n    def open(self): ...\n"
OLD = f"{KEPT}    size = 1\ndef gone(): ...\n"
SAFE = {"down/__init__.py": "import up\n\nup.kept()\n"}


@pytest.fixture
def found(tmp_path, cli_json):
    old = write_files(tmp_path / "old", {"up/__init__.py": OLD})
    new = write_files(tmp_path / "new", {"up/__init__.py": KEPT})
    down = Repo(tmp_path / "down")

    def run(files, *flags):
        """The files with a finding and whether each is shipped, on disk and in the commit."""
        down.commit(files)
        check = ["check", "--old", old, "--new", new, "--downstream", down.path, *flags]
        reports = [cli_json(*check, *where)[1] for where in ([], ["--downstream-rev=HEAD"])]
        on_disk, committed = ([(f["file"], f["shipped"]) for f in r["findings"]] for r in reports)
        assert on_disk == committed
        assert all(each["severity"] == "break" for each in reports[0]["findings"])
        return on_disk

    return run


@pytest.mark.parametrize(
    "path",
    ["tests/test_a.py", "scripts/run-me.py", "manage.py", ".github/job.py", "my docs/v1.2/a.b.py"],
)
def test_a_file_outside_the_packages_is_checked_and_marked(found, path):
    assert found(SAFE | {path: USE}) == [(path, False)]


def test_a_folder_in_a_package_need_not_be_an_identifier(found):
    assert found(SAFE | {"down/qwen2.5/m.py": USE}) == [("down/qwen2.5/m.py", True)]


def test_shipped_files_come_first(found):
    files = {"down/__init__.py": USE, "a_script.py": "from up import gone\n"}
    assert found(files) == [("down/__init__.py", True), ("a_script.py", False)]


def test_each_member_of_a_workspace_is_shipped(found):
    files = {
        "pyproject.toml": "[tool.uv.workspace]\n",
        "packages/one/pyproject.toml": NAMED.format("one"),
        "packages/one/src/one/__init__.py": "import up as library\n",
        "packages/two/pyproject.toml": NAMED.format("two"),
        "packages/two/two/__init__.py": "from one import library\n\nlibrary.gone()\n",
        "packages/two/tests/test_two.py": USE,
    }
    assert found(files) == [
        ("packages/two/two/__init__.py", True),
        ("packages/two/tests/test_two.py", False),
    ]


def test_a_project_of_scripts_alone(found):
    assert found({"scripts/job.py": USE}) == [("scripts/job.py", False)]


def test_a_test_reaches_upstream_through_its_helper(found):
    files = {"tests/base.py": "import up\n", "tests/test_a.py": "from .base import up\nup.gone\n"}
    assert found(SAFE | files) == [("tests/test_a.py", False)]


def test_what_a_test_patches_in_hides_no_break(found):
    files = {"down/__init__.py": USE, "tests/conftest.py": "import up\n\nup.gone = print\n"}
    assert ("down/__init__.py", True) in found(files)


@pytest.mark.parametrize(("folder", "root"), [("upstream", ""), ("third_party/up-1.0", "src/")])
def test_a_checkout_of_upstream_is_not_checked(found, folder, root):
    files = {"pyproject.toml": NAMED.format("up"), f"{root}up/__init__.py": USE, "x.py": USE}
    assert found(SAFE | {f"{folder}/{path}": text for path, text in files.items()}) == []


def test_a_package_name_or_exclude_narrows_it(found):
    assert found(SAFE | {"tests/test_a.py": USE}, "--downstream-package=down") == []
    assert found({"knockon.toml": 'exclude = ["tests"]'}) == []


def test_a_call_on_an_unknown_receiver_proves_nothing_of_a_class_in_a_test(tmp_path, cli_json):
    base = "class Op:\n    def native(self, **options): ...\ndef run(op):\n    op.native({})\n"
    mine = "import up\nclass Mine(up.Op):\n    def native(self): ...\n"
    sides = {"old": {"up.py": base.format("")}, "new": {"up.py": base.format("size=1")}}
    sides["downstream"] = {"down/__init__.py": mine, "tests/test_a.py": mine}
    flags = (f"--{name}={write_files(tmp_path / name, files)}" for name, files in sides.items())
    assert [each["file"] for each in cli_json("check", *flags)[1]["findings"]] == [
        "down/__init__.py"
    ]


HELPER = "import up\n\ndef make():\n    return up.Box()\n"
OWN = "import up\n\nclass Box:\n    size = 1\ndef make():\n    return Box()\n"


@pytest.mark.parametrize(
    ("helper", "user", "code", "beside"),
    [
        ("tests/helpers.py", "tests/test_a.py", "from helpers import up\nup.gone()", ""),
        ("scripts/helpers.py", "scripts/a-b.py", "import os, helpers\nhelpers.make().size", ""),
        ("v1.2/helpers.py", "v1.2/a.py", "from helpers import *\nmake().size", "v1.2/__init__.py"),
        ("tests/kit/box.py", "tests/test_a.py", "from kit import (\n  box,\n)\nbox.up.gone", ""),
        ("tests/kit/box.py", "tests/test_a.py", "import kit.box\nkit.box.up.gone", ""),
        ("tests/kit.py", "tests/a/test_a.py", "import kit\nkit.up.gone", "tests/conftest.py"),
        ("tests/kit.py", "tests/a/test_a.py", "import kit\nkit.up.gone", "tests/a/__init__.py"),
        (
            "tests/kit.py",
            "tests/test_a.py",
            "import importlib\nimportlib.import_module('kit').up.gone",
            "",
        ),
    ],
)
def test_a_break_passes_through_a_sibling(found, helper, user, code, beside):
    files = {helper: HELPER, user: code, beside or "README": ""}
    assert found(SAFE | files) == [(user, False)]


def test_a_break_passes_through_a_chain_of_siblings(found):
    files = {f"ci/m{n + 1}.py": f"from m{n} import make\n" for n in range(3)}
    files |= {"ci/m0.py": HELPER, "ci/job.py": "from m3 import make\nmake().size\n"}
    assert found(SAFE | files) == [("ci/job.py", False)]


def test_a_sibling_hides_a_script_at_the_root_but_no_package(found):
    files = {
        "down/__init__.py": HELPER,
        "tasks.py": HELPER,
        "tests/tasks.py": OWN,
        "tests/test_a.py": "import up, tasks\ntasks.make().size\n",
        "tests/up.py": "",
        "tests/down/__init__.py": "",
        "tests/test_b.py": "import down\ndown.make().size\n",
        "tests/test_c.py": USE,
    }
    assert sorted(found(files)) == [("tests/test_b.py", False), ("tests/test_c.py", False)]


@pytest.mark.parametrize("package", ["app", "src/app", "tests"])
@pytest.mark.parametrize(("broken", "sound"), [("a/", "b/"), ("b/", "a/"), ("", "b/"), ("b/", "")])
def test_members_with_a_package_of_one_name_do_not_cross(found, package, broken, sound):
    use = f"from {package.removeprefix('src/')}.kit import make\nmake().size\n"
    files = {}
    for folder, kit in (broken, HELPER), (sound, OWN):
        files[f"{folder}pyproject.toml"] = NAMED.format(f"project-{folder[:1]}x")
        files |= {f"{folder}{package}/__init__.py": "", f"{folder}{package}/kit.py": kit}
        files |= {f"{folder}{package}/use.py": use, f"{folder}scripts/job.py": use}
    assert set(found(files)) == {
        (f"{broken}{package}/use.py", package != "tests"),
        (f"{broken}scripts/job.py", False),
    }


def test_a_folder_that_only_bears_upstreams_name_is_checked(found):
    files = {"examples/up/__init__.py": USE, "examples/other.py": USE}
    assert sorted(found(SAFE | files)) == [(path, False) for path in sorted(files)]


def test_what_lies_beside_a_vendored_copy_is_checked(found):
    files = {"tools/up/__init__.py": OLD, "tools/up/extra.py": USE, "tools/job.py": USE}
    assert found(SAFE | files) == [("tools/job.py", False)]


@pytest.mark.parametrize("member", ["", "packages/one/"])
def test_a_build_is_not_checked(found, member):
    files = {"pyproject.toml": NAMED.format("one"), "one/__init__.py": USE}
    files |= {"build/lib/one/__init__.py": USE, "scripts/build/job.py": USE}
    assert found({member + path: text for path, text in files.items()}) == [
        (f"{member}one/__init__.py", True),
        (f"{member}scripts/build/job.py", False),
    ]


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("from .other import x", "pass"),
        ("import scripts.other", "pass"),
        ("# import up\nprint 'up to date', 'scripts'", "pass"),
        ("import os  # set up", "pass"),
        ("name = 'down'\nfrom down import version", "pass"),
        ("import os, up", "review"),
        ("from kit import make", "review"),
        ("from . import kit", "review"),
        ("from down.core import make", "review"),
        ("mock.patch('up.gone')", "review"),
    ],
)
def test_a_file_that_does_not_parse_counts_if_it_leads_to_upstream(
    tmp_path, cli_json, code, result
):
    files = {"down/__init__.py": "version = 1\n", "down/core.py": HELPER, "scripts/other.py": ""}
    files |= {"scripts/kit.py": HELPER, "scripts/old.py": f"{code}\nprint 'two'\n"}
    sides = {"old": {"up.py": OLD}, "new": {"up.py": KEPT}, "downstream": files}
    flags = (f"--{name}={write_files(tmp_path / name, files)}" for name, files in sides.items())
    assert cli_json("check", *flags)[1]["result"] == result

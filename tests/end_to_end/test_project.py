"""A folder or a commit as downstream is the whole project."""

import pytest

from tests.support.repos import Repo, write_files

USE = "import up\n\nup.gone()\n"
NAMED = '[project]\nname = "{}"\n'
SAFE = {"down/__init__.py": "import up\n\nup.kept()\n"}


@pytest.fixture
def found(tmp_path, cli_json):
    kept = "def kept(): ...\nclass Box:\n    def open(self): ...\n"
    old = write_files(
        tmp_path / "old", {"up/__init__.py": f"{kept}    size = 1\ndef gone(): ...\n"}
    )
    new = write_files(tmp_path / "new", {"up/__init__.py": kept})
    down = Repo(tmp_path / "down")

    def run(files, *flags):
        """The files with a finding and whether each is shipped, on disk and in the commit."""
        down.commit(files)
        check = ["check", "--old", old, "--new", new, "--downstream", down.path, *flags]
        reports = [cli_json(*check, *where)[1] for where in ([], ["--downstream-rev=HEAD"])]
        on_disk, committed = ([(f["file"], f["shipped"]) for f in r["findings"]] for r in reports)
        assert on_disk == committed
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


@pytest.mark.parametrize("folder", ["upstream", "third_party/up-1.0/src", "build/lib"])
def test_a_copy_of_upstream_or_of_a_build_is_not_checked(found, folder):
    package = "down" if folder.startswith("build") else "up"
    assert found(SAFE | {f"{folder}/{package}/__init__.py": USE, f"{folder}/x.py": USE}) == []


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

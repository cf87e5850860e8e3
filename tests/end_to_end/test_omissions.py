"""Code that is not read is named, or refused: a pass must not seem to cover it."""

import os
import subprocess
import sys

import pytest

from pipeline.schedulers.process import python_command
from tests.support.repos import Repo, write_files

NAMED = '[project]\nname = "{}"\n'


@pytest.fixture
def up(tmp_path):
    repo = Repo(tmp_path / "up")
    repo.commit({"up/__init__.py": "", "up/a/__init__.py": "", "up/b/__init__.py": "X = 1\n"})
    repo.commit({"up/__init__.py": "Y = 1\n"})
    return repo


@pytest.fixture
def down(tmp_path):
    repo = Repo(tmp_path / "down")
    repo.commit({"down/__init__.py": "import up.b\n", "down/a/__init__.py": ""})
    return repo


@pytest.fixture
def flags(up, down):
    return ["check", "--upstream", up.path, "--old", "HEAD~1", "--downstream", down.path]


def test_a_notebook_that_imports_upstream_is_named(cli, flags, down):
    cell = '{{"cells": [{{"source": ["import {}\\n"]}}]}}'
    down.commit({"demo.ipynb": cell.format("up"), "other.ipynb": cell.format("json")})
    for where in [], ["--downstream-rev", "HEAD"]:
        said = cli(*flags, *where).stderr
        assert "demo.ipynb" in said and "other.ipynb" not in said
    assert cli(*flags, "--downstream-package", "down").stderr == ""


def test_an_empty_submodule_of_a_working_tree_is_named(cli, flags, down):
    down.write({".gitmodules": '[submodule "x"]\n\tpath = extras/x\n'})
    (down.path / "extras/x").mkdir(parents=True)
    assert "submodule extras/x" in cli(*flags).stderr


def test_another_package_of_upstream_is_named(cli, flags, up):
    up.commit({"pyproject.toml": NAMED.format("up")})
    up.commit({"up_extra/__init__.py": "", "up/__init__.py": ""})
    assert "also holds up_extra, and only up is read" in cli(*flags).stderr


def test_a_submodule_in_a_commit_of_downstream_is_named(cli, flags, down):
    down.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},down/vendor")
    down.git("commit", "--quiet", "--message=Add a submodule")
    done = cli(*flags, "--downstream-rev", "HEAD")
    assert done.returncode == 0 and "submodule down/vendor" in done.stderr


@pytest.mark.parametrize("side", ["up", "down"])
def test_a_sparse_checkout_that_lacks_source_is_refused(cli, flags, side, request):
    repo = request.getfixturevalue(side)
    repo.git("sparse-checkout", "set", "--cone", f"{side}/b")
    done = cli(*flags)
    assert done.returncode == 2 and f"{side}/a/__init__.py is missing" in done.stderr
    assert cli(*flags, "--new", "HEAD", "--downstream-rev", "HEAD").returncode == 0


def test_one_source_file_is_no_downstream(cli, flags, tmp_path):
    write_files(tmp_path, {"app.py": "import up\n"})
    done = cli(*flags[:-1], tmp_path / "app.py")
    assert done.returncode == 2 and "Give its project's root folder" in done.stderr


@pytest.mark.skip_on(sys.platform == "win32", reason="it closes a descriptor before the start")
def test_workers_start_with_stdin_closed(flags):
    command = [*python_command("from pipeline.cli import main; main()"), *flags, "--jobs=2"]
    done = subprocess.run(command, capture_output=True, preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr) == (0, b"")

"""`knockon fix`: where its diff, its writes and its leftovers go."""

import shlex

import pytest

from tests.support.commands import knockon
from tests.support.repos import Repo, write_files

MOVED = "class Cache:\n    def get(self, key):\n        return key\n"
USE = "from up.old import Cache  # é\n"


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    up = Repo(tmp_path_factory.mktemp("up"))
    old = up.commit({"up/__init__.py": "", "up/old.py": MOVED + "\ndef gone(): ...\n"})
    new = up.commit({"up/old.py": "", "up/new.py": MOVED})
    return ["--upstream", up.path, "--old", old, "--new", new]


@pytest.fixture
def down(tmp_path):
    repo = Repo(tmp_path / "one")
    repo.commit({"down/__init__.py": USE})
    return repo


def source(repo):
    return (repo.path / "down" / "__init__.py").read_text("utf-8")


def test_it_prints_a_diff_that_git_applies(flags, down, tmp_path):
    done = knockon("fix", *flags, cwd=down.path)
    assert (done.returncode, source(down)) == (0, USE)
    assert "can repair 1 finding in 1 file; 0 left" in done.stderr
    (tmp_path / "patch").write_bytes(done.stdout.encode())
    down.git("apply", tmp_path / "patch")
    assert source(down) == USE.replace("old", "new")


def test_write_makes_check_pass_and_a_second_run_changes_nothing(flags, down):
    assert knockon("fix", *flags, "--write", "--keep-old", cwd=down.path).returncode == 0
    assert "up.old" in source(down) and "up.new" in source(down)
    assert knockon("check", *flags, cwd=down.path).returncode == 0
    again = knockon("fix", *flags, "--write", cwd=down.path)
    assert (again.stdout, again.stderr) == ("", "no change; 0 left\n")


def test_what_is_left_is_named_and_sets_the_exit_code(flags, down):
    down.write({"down/more.py": "from up.old import gone\n"})
    done = knockon("fix", *flags, cwd=down.path)
    assert done.returncode == 1
    assert "left down/more.py:1 [name-removed]: no repair is certain (`gone`" in done.stderr
    assert knockon("fix", *flags, "--fail-on", "never", cwd=down.path).returncode == 0


def test_a_downstream_that_does_not_use_upstream_gets_a_warning(flags, down):
    down.write({"down/__init__.py": "import json\n"})
    assert "warning: nothing in down uses up." in knockon("fix", *flags, cwd=down.path).stderr


def test_each_downstream_is_repaired(flags, down, tmp_path):
    other = Repo(tmp_path / "two")
    other.commit({"down/__init__.py": "\n" + USE})
    knockon("fix", *flags, "--write", "--downstream", down.path, "--downstream", other.path)
    assert (source(down), source(other)) == (USE.replace("old", "new"), "\n" + source(down))


def test_a_commit_gives_a_diff_but_cannot_be_written(flags, down):
    flags = [*flags, "--downstream-rev", "HEAD"]
    assert "+from up.new import Cache" in knockon("fix", *flags, cwd=down.path).stdout
    done = knockon("fix", *flags, "--write", cwd=down.path)
    assert (done.returncode, done.stdout, source(down)) == (2, "", USE)
    assert "--write needs" in done.stderr


def test_write_prints_a_command_that_checks_the_result(flags, down):
    last = knockon("fix", *flags, "--write", cwd=down.path).stderr.splitlines()[-1]
    command = shlex.split(last.removeprefix("Check the result with: "))
    assert command[:2] + command[-2:] == ["knockon", "check", "--old-downstream-rev", "HEAD"]
    assert knockon(*command[1:], cwd=down.path).returncode == 0


def test_it_says_what_unsafe_would_repair_and_what_that_leaves_to_do(tmp_path):
    work = "def work(a{0}): return a\ndef drive(): return work(1{0})\n"
    write_files(tmp_path / "old", {"up/__init__.py": work.format("")})
    write_files(tmp_path / "new", {"up/__init__.py": work.format(", b=2")})
    write_files(
        tmp_path / "d", {"down/__init__.py": "import up\ndef f(a): return a\nup.work = f\n"}
    )
    flags = ["fix", "--old", "old", "--new", "new", "--downstream", "d", "--write"]
    done = knockon(*flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "its repair needs --unsafe" in done.stderr
    assert "--unsafe would repair 1 more" in done.stderr
    done = knockon(*flags, "--unsafe", cwd=tmp_path)
    assert done.returncode == 0 and "+def f(a, b=2): return a" in done.stdout
    assert done.stderr.splitlines() == [
        "look at down/__init__.py:2: `f` now takes `b`, and does nothing with that",
        "repaired 1 finding in 1 file; 0 left",
    ]

import errno
import os
import random
import shutil

import pytest

from pipeline.sources import blobs, launch
from pipeline.sources.load import SourceCache, commit_diffs
from pipeline.sources.log import pull_request_of
from tests.support.repos import Repo, write_files
from tests.support.sources import loader, posix_only, refusal


@pytest.fixture
def load(tmp_path):
    return loader(tmp_path)


def assert_steps_match_load(load, repo, inputs, found):
    modules = dict(inputs.old.manifest.modules)
    for diff in found:
        assert all(modules.get(name) != entry for name, entry in diff.changed.items())
        modules = {name: entry for name, entry in (modules | diff.changed).items() if entry}
        there = load("audit", upstream=repo.path, new=diff.commit.sha, package="up").new.manifest
        assert (modules, diff.version) == (there.modules, there.version), diff.commit.subject


@posix_only
@pytest.mark.parametrize("seed", range(3))
def test_steps_agree_with_load_over_random_edits(tmp_path, load, seed):
    rng = random.Random(seed)
    names = ["__init__.py", "a.py", "a.pyi", "a/__init__.py", "b.so", "b.pyi", "_version.py"]
    paths = [f"{root}up/{name}" for root in ("", "", "src/", "code/") for name in names]
    paths += ["up.py", "shared/m.py", "tests/t.py", "README.md", "pyproject.toml", "up/link"]
    projects = ["[project]\nversion = '5'", "[tool.setuptools.package-dir]\n'' = 'code'", ""]
    repo = Repo(tmp_path / "up")
    old = repo.commit({"up/__init__.py": "", "up/keep.py": ""})
    for number in range(25):
        for path in set(rng.choices(paths, k=rng.randrange(4))):
            if os.path.lexists(repo.path / path) and (path == "up/link" or rng.random() < 0.5):
                repo.write({path: None})
            elif path == "up/link":
                (repo.path / path).symlink_to("../shared")
            else:
                text = rng.choice(projects) if "toml" in path else f"__version__ = '{number}.1'"
                repo.write({path: text})
        repo.commit({}, f"Edit {number}")
        if rng.random() < 0.3:
            repo.git("tag", f"v{number}")
    inputs = load("history", upstream=repo.path, old=old, package="up")
    found = commit_diffs(inputs, cache=SourceCache())
    assert [diff.commit.subject for diff in found] == [f"Edit {n}" for n in range(25)]
    assert_steps_match_load(load, repo, inputs, found)


@posix_only
def test_an_edit_behind_a_link_changes_the_module(tmp_path, load):
    repo = Repo(tmp_path / "up")
    repo.write({"up/__init__.py": "", "shared/m.py": ""})
    (repo.path / "up/link").symlink_to("../shared")
    old = repo.commit({})
    repo.commit({"shared/m.py": "x = 1"})
    (diff,) = commit_diffs(load("history", upstream=repo.path, old=old))
    assert list(diff.changed) == ["up.link.m"]


@pytest.fixture
def merged(tmp_path):
    repo = Repo(tmp_path / "up")
    repo.root = repo.commit({"up/__init__.py": ""})
    repo.git("checkout", "--quiet", "-b", "side")
    repo.side = repo.commit({"up/side.py": ""})
    repo.tip = repo.commit({"up/unmerged.py": ""})
    repo.git("checkout", "--quiet", "main")
    repo.commit({"up/main.py": ""}, "Add é (#7)")
    repo.git("merge", "--quiet", "--no-ff", "--message=Merge pull request #8 from x", repo.side)
    repo.commit({"notes.txt": ""}, "Write")
    return repo


def test_a_merge_is_one_step(merged, load):
    found = commit_diffs(load("history", upstream=merged.path, old=merged.root, new_version="2"))
    assert [(s.commit.pull_request, list(s.changed), s.version) for s in found] == [
        (7, ["up.main"], None),
        (8, ["up.side"], None),
        (None, [], "2"),
    ]
    assert found[0].commit.subject == "Add é (#7)"
    assert found[0].commit.date == "2023-11-15T02:13:20+00:00"


def test_an_empty_range_has_no_steps(merged, load):
    assert commit_diffs(load("history", upstream=merged.path, old="HEAD")) == []


@pytest.mark.parametrize(("old", "new"), [("side~1", "main"), ("side", "main"), ("main", "main~2")])
def test_an_old_off_the_chain_needs_the_fork_point(merged, load, old, new):
    inputs = load(upstream=merged.path, old=old, new=new)
    assert "first-parent" in refusal(commit_diffs, inputs)
    found = commit_diffs(inputs, from_fork_point=True)
    assert found[-1].commit.sha == inputs.new.manifest.commit
    assert_steps_match_load(load, merged, inputs, found)


def test_folders_have_no_history(tmp_path, load):
    folder = write_files(tmp_path / "up", {"up/__init__.py": ""})
    assert "git repository" in refusal(load, "history", old=folder, new=folder)
    assert "git repository" in refusal(commit_diffs, load(old=folder, new=folder))


def test_pull_request_numbers():
    assert pull_request_of('Revert "Fix it (#1)" (#2)') == 2
    assert pull_request_of("Fix #3") is None


@posix_only
@pytest.mark.parametrize(
    ("command", "fault", "words"),
    [
        ("rev-list", "echo 'fatal: disk on fire' >&2; exit 128", "disk on fire"),
        ("diff-tree", "echo 'fatal: disk on fire' >&2; exit 128", "disk on fire"),
        ("--batch", "echo 'fatal: disk on fire' >&2; exit 128", "mid-read: disk on fire"),
        ("--batch", "read id; echo $id blob 9; echo 'fatal: cut' >&2; exit 1", "mid-read: cut"),
        ("--batch", "read id; kill -9 $$", "signal 9\nIf memory is short"),
        ("cat-file", "echo 'fatal: Out of memory' >&2; exit 128", "Out of memory\nLower --jobs"),
    ],
)
def test_a_failure_of_git_has_its_cause(tmp_path, load, monkeypatch, command, fault, words):
    repo = Repo(tmp_path / "up")
    old = repo.commit({"up/__init__.py": ""})
    repo.commit({"up/__init__.py": "x = 1"})
    inputs = load("history", upstream=repo.path, old=old)
    script = f'#!/bin/sh\ncase " $* " in *" {command} "*) {fault};; esac\n'
    folder = write_files(tmp_path / "bin", {"git": f'{script}exec {shutil.which("git")} "$@"\n'})
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    blobs.close_all()
    assert words in refusal(commit_diffs, inputs)


def test_a_git_that_cannot_start_for_a_limit_is_not_called_missing(monkeypatch):
    def execute(*args, **options):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(type(launch._runner(launch._program())), "execute", execute)
    assert "Too many open files\nLower --jobs" in refusal(launch.start, ["version"])

import os
import pickle
import shutil
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pipeline.sources import blobs, git, launch
from pipeline.sources.load import SourceCache, commit_diffs
from tests.support.commands import gone, knockon, until
from tests.support.repos import Repo, write_files
from tests.support.sources import loader, posix_only, refusal, texts


@pytest.fixture
def load(tmp_path):
    yield loader(tmp_path)
    blobs.close_all()


def history(path, *init_args, under=""):
    repo = Repo(path, *init_args)
    repo.old = repo.commit({f"{under}up/__init__.py": "a = 1", f"{under}up/gone.py": "b = 1"})
    repo.new = repo.commit({f"{under}up/__init__.py": "a = 2", f"{under}up/gone.py": None})
    return repo


@pytest.fixture
def repo(tmp_path):
    return history(tmp_path / "up")


def assert_history(inputs):
    assert texts(inputs.old) == {"up": "a = 1", "up.gone": "b = 1"}
    assert texts(inputs.new) == {"up": "a = 2"}


def clone(repo, *flags):
    target = repo.path.parent / "clone"
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("config", "uploadpack.allowAnySHA1InWant", "true")
    repo.git("clone", "--quiet", *flags, repo.path.as_uri(), target)
    return target


def loose(repo, name):
    blob = repo.git("rev-parse", name)
    path = repo.path / ".git" / "objects" / blob[:2] / blob[2:]
    path.chmod(0o644)
    return path


@pytest.mark.parametrize(
    "shape",
    ["plain", "bare", "no config", "git folder", "worktree", "detached", "sha256", "subfolder"],
)
def test_repositories_as_ci_has_them(tmp_path, load, shape):
    repo = history(
        tmp_path / "a $HOME é",
        *(["--object-format=sha256"] if shape == "sha256" else []),
        under="libs/core/" if shape == "subfolder" else "",
    )
    path = {"git folder": repo.path / ".git", "subfolder": repo.path / "libs/core"}.get(
        shape, repo.path
    )
    if shape in ("bare", "no config"):
        path = clone(repo, "--bare")
    if shape == "no config":
        (path / "config").unlink()
    if shape == "worktree":
        repo.git("worktree", "add", "--quiet", "--detach", path := tmp_path / "linked")
    if shape == "detached":
        repo.git("checkout", "--quiet", "--detach")
    pinned = load("history", upstream=path, old="HEAD~1")
    assert_history(pinned)
    assert pinned.new.manifest.commit == repo.new
    assert [set(step.changed) for step in commit_diffs(pinned)] == [{"up", "up.gone"}]
    # The working tree, or HEAD where there is none, has the commit's own blob ids.
    assert load(upstream=path, old=repo.old).new.manifest.modules == pinned.new.manifest.modules


def test_no_new_means_the_working_tree(repo, load):
    repo.write({"up/__init__.py": "a = 3"})
    new = load(upstream=repo.path, old="HEAD").new
    assert (texts(new), new.root, new.manifest.commit) == ({"up": "a = 3"}, str(repo.path), None)
    assert "two commits" in refusal(load, upstream=repo.path, old="HEAD", blame=True)


def test_base_is_the_merge_base_even_as_a_remote_branch(repo, load):
    repo.git("checkout", "--quiet", "-b", "trunk", repo.old)
    repo.commit({"up/later.py": ""})
    repo.git("checkout", "--quiet", "main")
    assert_history(load(upstream=repo.path, base="trunk"))
    assert_history(load(upstream=(copy := clone(repo)), base="trunk"))
    assert "origin/trunk" in refusal(load, upstream=copy, old="trunk")
    assert git.merge_base(repo.path, "trunk", "main") == repo.old
    assert git.is_ancestor(repo.path, repo.old, git.head(repo.path))
    assert not git.is_ancestor(repo.path, "trunk", "main")


def test_versions_come_from_exact_tags_then_flags(repo, load):
    repo.git("tag", "--annotate", "--message=x", "v1.0", repo.old)
    options = {"upstream": repo.path, "old": "v1.0", "new": "HEAD"}
    assert load(**options).new.manifest.version is None
    inputs = load(**options, old_version="9", new_version="v2.0")
    assert (inputs.old.manifest.version, inputs.new.manifest.version) == ("1.0", "2.0")
    assert "not a version" in refusal(load, **options, new_version="next")


def test_an_audit_has_no_old(repo, load):
    inputs = load("audit", upstream=repo.path, new=repo.old)
    assert inputs.old is None
    assert "up.gone" in inputs.new.manifest.modules


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"old": "nope"}, "unknown revision 'nope'"),
        ({"old": "0" * 40}, "--base"),
        ({"old": "f" * 40}, "unknown revision"),
        ({"old": "--output=x"}, "unknown revision"),
        ({"old": "^HEAD"}, "unknown revision"),
        ({"old": "HEAD~1..HEAD"}, "unknown revision"),
        ({"old": "HEAD^{tree}"}, "unknown revision"),
        ({"old": "a\0b"}, "unknown revision"),
        ({"base": "-h"}, "unknown revision"),
        ({"old": "HEAD", "new": ""}, "--new is empty"),
        ({"old": "HEAD", "base": "main"}, "one of them"),
        ({}, "--old"),
        ({"old": "HEAD", "upstream": None}, "--upstream"),
        ({"old": "HEAD", "upstream": "https://me:secret@host.invalid/x"}, "***@host.invalid"),
        ({"old": "HEAD", "downstream": "missing"}, "no file or folder missing"),
        ({"old": "HEAD", "downstream_rev": "HEAD"}, "not a git repository"),
        ({"old": "HEAD", "downstream_rev": ["a", "b"]}, "one for each"),
    ],
)
def test_bad_requests(repo, load, options, words):
    assert words in refusal(load, **{"upstream": repo.path} | options)


def test_a_subfolder_that_the_commit_lacks(repo, load):
    repo.commit({"sub/up/__init__.py": ""})
    for old, new in (("HEAD~1", "HEAD"), ("HEAD", "HEAD~1")):
        assert "not in commit" in refusal(load, upstream=repo.path / "sub", old=old, new=new)


def test_a_shallow_clone_is_told_to_deepen(repo, load):
    repo.git("branch", "base", repo.old)
    path = clone(repo, "--depth=1", "--no-single-branch")
    assert_history(inputs := load(upstream=path, old=repo.old, new="HEAD"))
    assert "--unshallow" in refusal(load, upstream=path, old="HEAD~1")
    assert "--unshallow" in refusal(load, upstream=path, base="base")
    assert "--unshallow" in refusal(commit_diffs, inputs, from_fork_point=True)


def test_a_partial_clone_fetches_in_batches(repo, load):
    for number in range(3):
        repo.commit({f"up/m{i}.py": f"x = {number, i}" for i in range(4)} | {"big.bin": "b"})
    path = clone(repo, "--bare", "--filter=blob:none")
    inputs = load("history", upstream=path, old=repo.old)
    found = commit_diffs(inputs)
    assert len(list(path.glob("objects/pack/*.pack"))) == 3  # the clone, the two ends, the rest
    repo.path.rename(repo.path.with_name("unreachable"))
    assert inputs.new.blobs.read(found[2].changed["up.m3"].blob) == b"x = (1, 3)"
    assert "cannot read blob" in refusal(inputs.new.blobs.read, blobs.blob_id(b"b"))


def test_a_partial_clone_that_cannot_reach_its_remote(repo, load):
    path = clone(repo, "--bare", "--filter=blob:none")
    repo.path.rename(repo.path.with_name("unreachable"))
    assert "reach its remote" in refusal(load, upstream=path, old="HEAD~1")


def test_a_hook_s_variables_do_not_redirect(tmp_path, repo, load, monkeypatch):
    other = Repo(tmp_path / "other")
    other.commit({"x/__init__.py": ""})
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other.path))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(other.path / ".git/objects"))
    before = dict(os.environ)
    assert_history(load(upstream=repo.path, old="HEAD~1"))
    assert dict(os.environ) == before


def fresh(code, *args, cwd=None, **env):
    """What `code` prints in an interpreter that has not imported GitPython."""
    prelude = "import os, sys\nfrom pipeline.sources import folder, git\n"
    command = [sys.executable, "-P", "-W", "error", "-c", prelude + code]
    done = knockon(*args, command=command, cwd=cwd, **env)
    return done.stdout + done.stderr


def test_gitpython_is_loaded_for_a_repository_only_and_leaves_no_variable(repo, tmp_path):
    code = """
before = dict(os.environ)
for path in sys.argv[1:]:
    folder.read_folder(path)
    print("git" in sys.modules, dict(os.environ) == before)
"""
    plain = write_files(tmp_path / "plain", {"up.py": ""})
    assert fresh(code, plain, repo.path).split() == ["False", "True", "True", "True"]


@posix_only
def test_a_git_in_the_current_folder_is_never_run(repo):
    repo.write({"git": "#!/bin/sh\n: > ran\n"})
    (repo.path / "git").chmod(0o755)
    path = os.pathsep.join([".", os.environ["PATH"]])
    assert fresh("print(git.head('.'))", cwd=repo.path, PATH=path).strip() == repo.new
    assert not (repo.path / "ran").exists()


@posix_only
@pytest.mark.parametrize("script", ["#!/bin/sh\nexit 3\n", "#!/no/such/shell\n", "no program"])
def test_a_git_that_does_not_work_is_named_and_spares_folders(repo, tmp_path, script):
    tools = write_files(tmp_path / "bin", {"git": script})
    (tools / "git").chmod(0o755)
    code = "print(list(folder.read_folder('.').listing.files)); git.head('.')"
    said = fresh(code, cwd=repo.path, PATH=str(tools))
    assert said.startswith("['up/__init__.py']")
    assert "KnockonError: cannot run git" in said


@posix_only
def test_a_cat_file_that_warns_at_length_still_answers(repo, tmp_path):
    noisy = f'#!/bin/sh\nhead -c 1000000 /dev/zero >&2\nexec "{shutil.which("git")}" "$@"\n'
    tools = write_files(tmp_path / "bin", {"git": noisy})
    (tools / "git").chmod(0o755)
    code = "from pipeline.sources.blobs import *; print(GitBlobs('.git').read(blob_id(b'a = 2')))"
    path = os.pathsep.join([str(tools), os.environ["PATH"]])
    assert fresh(code, cwd=repo.path, PATH=path).strip() == "b'a = 2'"


def test_a_repository_of_another_user(repo, load, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "--add safe.directory" in refusal(load, upstream=repo.path, old="HEAD")


def test_without_git_only_folders_work(repo, load, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "not installed" in refusal(load, upstream=repo.path, old="HEAD")
    assert texts(load(old=repo.path, new=repo.path).new) == {"up": "a = 2"}


def test_a_submodule_is_there_but_opaque(repo, load):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{repo.old},up/vendor")
    repo.git("commit", "--quiet", "--message=Add a submodule")
    entry = load(upstream=repo.path, old="HEAD", new="HEAD").new.manifest.modules["up.vendor"]
    assert (entry.kind, entry.is_package) == ("compiled", True)


@pytest.mark.skip_on(sys.platform != "linux", reason="needs arbitrary bytes in file names")
def test_odd_paths_can_be_printed(repo, load):
    repo.commit({os.fsdecode(b"up/caf\xe9.py"): "", "up/é\t\n.py": "", "up/dir.py/x.txt": ""})
    inputs = load(upstream=repo.path, old="HEAD")
    assert inputs.old.manifest.modules == inputs.new.manifest.modules
    assert list(inputs.old.manifest.modules) == ["up", "up.caf\\xe9", "up.é\t\n"]


def test_several_downstreams(tmp_path, repo, load):
    one = Repo(tmp_path / "one")
    first = one.commit({"a/__init__.py": "1", "noise/__init__.py": ""})
    second = one.commit({"a/__init__.py": "2"})
    two = Repo(tmp_path / "two")
    two.commit({"b/__init__.py": "3"})
    options = {"upstream": repo.path, "old": "HEAD", "downstream": [one.path, two.path, one.path]}
    found = load(**options, downstream_rev=[first, "HEAD", second], downstream_package="a")
    assert [(source.manifest.name, texts(source)) for source in found.downstreams] == [
        (f"a@{first[:10]}", {"a": "1"}),
        ("b", {"b": "3"}),
        (f"a@{second[:10]}", {"a": "2"}),
    ]
    assert "'c' in any downstream" in refusal(load, **options, downstream_package=["a", "c"])


def test_a_session_lists_a_repository_once(repo, load, monkeypatch):
    cache, commands, call = SourceCache(), [], git.call
    monkeypatch.setattr(git, "call", lambda args, *rest: commands.extend(args) or call(args, *rest))
    for _ in range(2):
        assert_history(load(cache=cache, upstream=repo.path, old=repo.old, new="HEAD"))
    assert (commands.count("ls-tree"), commands.count("diff-tree")) == (1, 1)


def test_a_session_outlives_the_commit_that_it_first_listed(repo, load):
    cache = SourceCache()
    pruned = repo.commit({"up/extra.py": ""})
    load("audit", cache=cache, upstream=repo.path, new=pruned)
    repo.git("reset", "--quiet", "--hard", repo.new)
    loose(repo, pruned).unlink()
    assert_history(load(cache=cache, upstream=repo.path, old=repo.old, new=repo.new))


def test_the_cache_is_bounded():
    cache, made = SourceCache(max_bytes=10), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key), lambda _: 4)
    assert made == list("abcb")


@pytest.mark.parametrize("fault", ["truncated", "missing", "wrong content", "garbage"])
def test_a_damaged_blob_is_an_error(repo, load, fault):
    repo.commit({"up/big.py": "".join(f"x{i} = {i * i}\n" for i in range(20_000))})
    new = load("audit", upstream=repo.path, new="HEAD").new
    path = loose(repo, "HEAD:up/big.py")
    if fault == "missing":
        path.unlink()
    else:
        wrong = {"wrong content": zlib.compress(b"blob 1\0x"), "garbage": b"garbage"}
        path.write_bytes(wrong.get(fault, path.read_bytes()[:50_000]))
    assert "git fsck" in refusal(new.blobs.read, new.manifest.modules["up.big"].blob)
    assert new.blobs.read(new.manifest.modules["up"].blob) == b"a = 2"


@pytest.mark.parametrize("name", ["HEAD:up", "HEAD~1:up", "HEAD~1"])
def test_a_damaged_tree_or_commit_is_an_error(repo, load, name):
    path = loose(repo, name)
    path.write_bytes(path.read_bytes()[:30])
    assert "git fsck" in refusal(load, upstream=repo.path, old=repo.old, new=repo.new)


def cat_files(repo):
    """The running `git cat-file --batch` children of this process that read `repo`."""
    words = {"cat-file", "--batch", f"--git-dir={repo.path / '.git'}"}
    running = (child for child in psutil.Process().children() if not gone(child.pid))
    return [child for child in running if words <= set(child.cmdline())]


def test_a_dead_cat_file(repo, load, monkeypatch):
    new = load("audit", upstream=repo.path, new="HEAD").new
    blob = new.manifest.modules["up"].blob
    [idle] = cat_files(repo)
    idle.kill()
    until(lambda: gone(idle.pid))
    assert new.blobs.read(blob) == b"a = 2"  # it died while idle, so nothing was lost

    def start_and_kill(arguments, start=launch.start, **variables):
        process = start(arguments, **variables)
        if "--batch" in arguments:
            process.kill()
            process.wait()
        return process

    blobs.close_all()
    monkeypatch.setattr(launch, "start", start_and_kill)
    assert "ended in mid-read" in refusal(new.blobs.read, blob)


def test_a_huge_blob_is_refused_unread(repo, load, monkeypatch):
    old = load(upstream=repo.path, old=repo.old).old
    monkeypatch.setattr(blobs, "MAX_FILE_BYTES", 2)
    assert "larger than" in refusal(old.blobs.read, old.manifest.modules["up"].blob)


def test_threads_get_their_own_bytes_and_loading_starts_none(repo, load):
    repo.commit({f"up/m{i}.py": f"x = {i}\n" * i for i in range(60)})
    before = set(threading.enumerate())
    new = load("audit", upstream=repo.path, new="HEAD").new
    assert set(threading.enumerate()) <= before
    assert {pickle.loads(pickle.dumps(new.blobs))} == {new.blobs}
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(texts, [new] * 8)) == [texts(new)] * 8
    [process] = cat_files(repo)
    blobs.close_all()
    assert not process.is_running()  # ended and waited for


FORKS = """
import os, sys, psutil
from pipeline.sources import blobs

store, ids = blobs.GitBlobs(sys.argv[1]), sys.argv[2:]
expected = [store.read(blob) for blob in ids]
[mine] = psutil.Process().children()
child = os.fork()
assert all([store.read(blob) for blob in ids] == expected for _ in range(100))
assert not child or os.waitpid(child, 0)[1] == 0
[reader] = psutil.Process().children()
assert (reader == mine) == bool(child) and reader.status() != psutil.STATUS_ZOMBIE
"""


@posix_only
def test_a_forked_child_gets_its_own_cat_file(repo):
    ids = [blobs.blob_id(text) for text in (b"a = 1", b"a = 2", b"b = 1")]
    command = [sys.executable, "-W", "error", "-c", FORKS, str(repo.path / ".git"), *ids]
    done = subprocess.run(command, capture_output=True, cwd=os.path.dirname(__file__) + "/../..")
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_release_inside_a_repository_ignores_its_rules(repo, load):
    repo.commit({".gitignore": "build/\n_version.py\n"})
    files = {"up/__init__.py": "", "up/build/x.py": "", "up/_version.py": "__version__ = '7'"}
    for folder in ("unpacked", "build/unpacked"):
        found = load("audit", new=write_files(repo.path / folder, files)).new.manifest
        assert (len(found.modules), found.version) == (3, "7")
    shutil.rmtree(repo.path / "unpacked")
    repo.write(files)
    found = load("audit", upstream=repo.path).new.manifest
    assert (list(found.modules), found.version) == (["up"], None)

"""Questions to git. Nothing here writes to a working tree or moves a ref."""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pipeline.errors import KnockonError
from pipeline.sources import launch
from pipeline.sources.redact import redact


class Repository(NamedTuple):
    path: str  # the folder that was given, made absolute
    git_dir: str
    objects: str
    prefix: str  # where `path` is in the working tree: "" or "sub/folder/"
    bare: bool
    shallow: bool


_BAD_NAME = re.compile(rb"upstream|no such branch|log for|only has|does not point to|relative path")
_BROKEN = re.compile(rb"corrupt|[mM]emory|mmap|packfile|inflate|Permission denied|Input/output")
Where = Repository | str | os.PathLike[str]


def open_repository(where: Where) -> Repository:
    """The repository that holds a folder. Every function here also takes the folder itself."""
    if isinstance(where, Repository):
        return where
    path = os.path.abspath(where)
    if not os.path.isdir(path):
        raise KnockonError(
            f"there is no folder {redact(os.fspath(where))}", "Give the path of a local clone."
        )
    questions = ["--is-inside-work-tree", "--is-shallow-repository", "--absolute-git-dir"]
    done = call(["-C", path, "rev-parse", *questions, "--git-path", "objects", "--show-prefix"])
    refuse_untrusted(path, done)
    if done.returncode and b"not a git repository" not in done.stderr:
        raise KnockonError(f"git rev-parse failed in {path}: {complaint(done)}", REPAIR)
    if done.returncode:
        raise KnockonError(
            f"{path} is not a git repository: {complaint(done)}",
            "Revisions need a clone. Give folders, wheels or sdists by their paths alone.",
        )
    inside, shallow, git_dir, objects, prefix = [*os.fsdecode(done.stdout).split("\n"), ""][:5]
    objects = os.path.join(path, objects)
    return Repository(path, git_dir, objects, prefix, inside != "true", shallow == "true")


def refuse_untrusted(path: str, done: subprocess.CompletedProcess[bytes]) -> None:
    if b"safe.directory" in done.stderr:
        top = re.search(r"safe\.directory (.+)", os.fsdecode(done.stderr))
        raise KnockonError(
            f"git does not trust {path}, which belongs to another user",
            f"If you trust it: git config --global --add safe.directory {top[1] if top else path}",
        )


def resolve(where: Where, revision: str) -> str:
    """The full id of the commit that `revision` names."""
    repository = open_repository(where)
    if commit := try_resolve(repository, revision):
        return commit
    if re.fullmatch("0{40,64}", revision):
        remedy = "CI sends zeros for a new branch. Use --base with the branch that it came from."
    elif try_resolve(repository, f"origin/{revision}"):
        remedy = f"Did you mean origin/{revision}?"
    elif repository.shallow:
        remedy = DEEPEN
    else:
        remedy = "Give a commit, branch or tag that the clone has; `git fetch` may bring it."
    raise KnockonError(f"unknown revision {revision!r} in {repository.path}", remedy)


def try_resolve(where: Where, revision: str) -> str | None:
    if not revision or revision.startswith("-") or "\0" in revision:
        return None
    done = ask(where, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
    # For a name that it does not know, git is silent or says why. Anything else is its own failure.
    is_fatal = done.returncode not in (0, 1) and not _BAD_NAME.search(done.stderr)
    if is_fatal or _BROKEN.search(done.stderr):
        raise _failure(open_repository(where), "rev-parse", done)
    answer = done.stdout.decode("ascii", "replace").strip()
    return answer if done.returncode == 0 and re.fullmatch("[0-9a-f]+", answer) else None


def branch_named(where: Where, name: str) -> str:
    """CI checks out one branch, and has the others only as the remote's."""
    is_remote = not try_resolve(where, name) and try_resolve(where, f"origin/{name}")
    return f"origin/{name}" if is_remote else name


def head(where: Where) -> str:
    return resolve(where, "HEAD")


def is_ancestor(where: Where, ancestor: str, descendant: str) -> bool:
    """Whether `ancestor` is `descendant` or comes before it, in the history that was fetched."""
    repository = open_repository(where)
    commits = resolve(repository, ancestor), resolve(repository, descendant)
    done = ask(repository, "merge-base", "--is-ancestor", *commits)
    if done.returncode not in (0, 1):
        raise _failure(repository, "merge-base", done)
    return done.returncode == 0


def merge_base(where: Where, one: str, other: str) -> str:
    repository = open_repository(where)
    done = ask(repository, "merge-base", resolve(repository, one), resolve(repository, other))
    if done.returncode == 1:
        raise KnockonError(
            f"{one} and {other} have no common ancestor in {repository.path}",
            DEEPEN if repository.shallow else "Give the two commits with --old and --new.",
        )
    if done.returncode:
        raise _failure(repository, "merge-base", done)
    return done.stdout.decode().strip()


def uncommitted(repository: Repository) -> list[str]:
    """The paths, from the folder that was given, that differ on disk from HEAD."""
    if repository.bare:
        return []
    options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all"]
    lines = os.fsdecode(run(repository, "--no-optional-locks", "status", *options)).split("\0")
    paths = (line[3:] for line in lines if line[3:].startswith(repository.prefix))
    return sorted(path.removeprefix(repository.prefix) for path in paths if path)


def tags_by_commit(repository: Repository) -> dict[str, tuple[str, ...]]:
    done = ask(repository, "show-ref", "--tags", "--dereference")
    if done.returncode not in (0, 1):
        raise _failure(repository, "show-ref", done)
    tags: dict[str, tuple[str, ...]] = {}
    for commit, name in re.findall(r"(\w+) refs/tags/([^\s^]+)", os.fsdecode(done.stdout)):
        tags[commit] = (*tags.get(commit, ()), name)
    return tags


def fetch_missing(
    repository: Repository, commits: Sequence[str], needed: Callable[[], set[str]]
) -> None:
    """In a partial clone, fetch in one batch the `needed` blobs of `commits` that it lacks.

    A failure is left to the read of a blob that is really needed, which reports it.
    """
    remote = _promisor_remote(repository)
    if remote is None:
        return
    walk = ["rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", "--stdin"]
    listed = ask(repository, *walk, stdin="".join(f"{commit}\n" for commit in commits))
    missing = sorted(needed().intersection(re.findall(r"\?(\w+)", listed.stdout.decode())))
    if missing:
        ask(
            repository,
            *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags"),
            *("--no-write-fetch-head", "--recurse-submodules=no", "--no-auto-gc"),
            *("--filter=blob:none", "--stdin", "--", remote),
            stdin="".join(f"{blob}\n" for blob in missing),
        )


def run(where: Where, *arguments: str, stdin: str = "") -> bytes:
    """The output of a git command that must succeed."""
    repository = open_repository(where)
    done = ask(repository, *arguments, stdin=stdin)
    if done.returncode:
        raise _failure(repository, arguments[0], done)
    return done.stdout


def ask(where: Where, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    """Run a git command whose exit code is part of the answer."""
    repository = open_repository(where)
    # From the top, so that paths mean the same in a subfolder.
    top = os.path.join(repository.path, *[os.pardir] * repository.prefix.count("/"))
    return call(["-C", top, *arguments], stdin)


def call(arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    with launch.start(arguments) as process:
        try:
            output, errors = process.communicate(stdin.encode())
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode("utf-8", "replace").strip().splitlines()
    said = "; ".join(re.sub("^(fatal|error): ", "", line) for line in lines[:3] if line)
    code = done.returncode
    return redact(said) or (f"it was killed by signal {-code}" if code < 0 else f"exit code {code}")


DEEPEN = "The clone is shallow: run `git fetch --unshallow` (in GitHub Actions, fetch-depth: 0)."
REPAIR = "Run `git fsck`, or clone it again. A partial clone must be able to reach its remote."


def _promisor_remote(repository: Repository) -> str | None:
    try:
        packs = os.listdir(os.path.join(repository.objects, "pack"))
    except OSError:
        return None
    if not any(name.endswith(".promisor") for name in packs):
        return None
    keys = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    settings = os.fsdecode(ask(repository, "config", "--get-regexp", keys).stdout)
    found = re.search(r"remote\.(.+)\.promisor true|partialclone (.+)", settings)
    return (found[1] or found[2]) if found else None


def _failure(
    repository: Repository, name: str, done: subprocess.CompletedProcess[bytes]
) -> KnockonError:
    is_starved = re.search(rb"[mM]emory|mmap", done.stderr)
    remedy = "Allow the process more memory." if is_starved else REPAIR
    return KnockonError(f"git {name} failed in {repository.path}: {complaint(done)}", remedy)

"""What the gate asks of a checkout: where its HEAD is, and what that is based on."""

import os
import re
import subprocess

from pipeline.errors import KnockonError

_FETCH_SECONDS = 600
_DEEPENINGS = ("--deepen=100", "--deepen=1000", "--unshallow")
# Set in git hooks, these would aim every command at the hook's repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def verify_range(root: str, old: str, new: str) -> tuple[str, str]:
    """The commits of a range that ends at HEAD."""
    first, last = commit_of(root, old), verify_head(root, new, "--new")
    if _git(root, "merge-base", "--is-ancestor", first, last, may_fail=True) is None:
        raise KnockonError(
            f"--old {old} is not an ancestor of --new {new}",
            "Give the pull request's merge-base as --old. In a shallow clone, run "
            "`git fetch --unshallow` first.",
        )
    return first, last


def verify_head(root: str, expected: str, flag: str) -> str:
    head = commit_of(root, "HEAD")
    if head != commit_of(root, expected):
        raise KnockonError(
            f"the checkout at {root} is at {head}, not at {flag} {expected}",
            f"Check out that commit, or correct {flag}.",
        )
    return head


def commit_of(root: str, revision: str) -> str:
    ask = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    commit = _git(root, *ask, may_fail=True)
    if commit is None or not re.fullmatch(r"[0-9a-f]+", commit):
        fetch = "git fetch --unshallow" if _is_shallow(root) else "git fetch"
        raise KnockonError(
            f"{root} has no commit {revision!r}", f"Check the spelling, or run `{fetch}` there."
        )
    return commit


def fetch_merge_base(root: str, remote: str, branch: str, head: str) -> str:
    """Fetch `branch`, and deepen a shallow clone until its merge-base with `head` is certain."""
    source = ("--no-tags", "--no-recurse-submodules", "--", remote, f"refs/heads/{branch}")
    if ":" in branch:  # as a refspec, it would overwrite a local branch
        raise KnockonError(f"{branch!r} is not a branch's name", "Name the base branch.")
    for deepening in ((), *((flag,) for flag in _DEEPENINGS)):
        _git(root, "fetch", "--quiet", *deepening, *source)
        tip = commit_of(root, "FETCH_HEAD")
        base = _git(root, "merge-base", tip, head, may_fail=True)
        if not _is_shallow(root):
            break
        # A cut above the base could hide a later one.
        if base and not _git(root, "rev-list", "--max-parents=0", tip, head, f"^{base}"):
            break
    if not base:
        raise KnockonError(
            f"HEAD shares no history with {branch}",
            "Name the pull request's base branch, and clone with enough history.",
        )
    return base


def _is_shallow(root: str) -> bool:
    return _git(root, "rev-parse", "--is-shallow-repository") == "true"


def _git(root: str, *arguments: str, may_fail: bool = False) -> str | None:
    """git's output. With `may_fail`, None for exit 1, which is its way of saying no."""
    if not os.path.isdir(root):
        raise KnockonError(f"there is no folder {root}", "Give the root of the checkout.")
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    environment["GIT_TERMINAL_PROMPT"] = "0"
    try:
        done = subprocess.run(
            ["git", "-C", root, *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_FETCH_SECONDS,
        )
    except FileNotFoundError:
        raise KnockonError("git is not installed", "Install git, and put it on PATH.") from None
    except subprocess.TimeoutExpired:
        raise KnockonError(f"git {arguments[0]} timed out", "Check the remote.") from None
    if done.returncode == 0:
        return done.stdout.strip()
    if may_fail and done.returncode == 1:
        return None
    reason = re.sub(r"://[^/\s]*@", "://***@", done.stderr.strip())
    raise KnockonError(
        f"git {arguments[0]} failed in {root}: {reason}",
        "Check the remote and the base branch."
        if arguments[0] == "fetch"
        else "Give the root of a git checkout that you may read.",
    )

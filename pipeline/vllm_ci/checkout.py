"""What the gate asks of a checkout: where its HEAD is, and what that is based on."""

from pipeline.errors import KnockonError
from pipeline.sources import git

_DEEPENINGS = ((), ("--deepen=100",), ("--deepen=1000",), ("--unshallow",))


def verify_range(root: str, old: str, new: str) -> tuple[str, str]:
    """The commits of a range that ends at HEAD."""
    repository = git.open_repository(root)
    first, last = git.resolve(repository, old), verify_head(repository, new, "--new")
    if not git.is_ancestor(repository, first, last):
        raise KnockonError(
            f"--old {old} is not an ancestor of --new {new}",
            git.DEEPEN if repository.shallow else "Give the pull request's merge-base as --old.",
        )
    return first, last


def verify_head(where: git.Where, expected: str, flag: str) -> str:
    repository = git.open_repository(where)
    head = git.head(repository)
    if head != git.try_resolve(repository, expected):
        raise KnockonError(
            f"the checkout at {repository.path} is at {head}, not at {flag} {expected}",
            f"Check out that commit, or correct {flag}.",
        )
    return head


def fetch_merge_base(root: str, remote: str, branch: str, head: str) -> str:
    """Fetch `branch`, and deepen a shallow clone until its merge-base with `head` is certain."""
    reference = f"refs/heads/{branch}"
    if git.ask(root, "check-ref-format", reference).returncode:  # a refspec could move a branch
        raise KnockonError(f"{branch!r} is not a branch's name", "Name the base branch.")
    for deepening in _DEEPENINGS:
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", *deepening)
        done = git.ask(root, "fetch", *flags, "--", remote, reference)
        if done.returncode:
            raise KnockonError(
                f"cannot fetch {branch}: {git.complaint(done)}",
                "Check the remote and the name of the base branch.",
            )
        repository = git.open_repository(root)
        tip = git.resolve(repository, "FETCH_HEAD")
        if not repository.shallow or _is_deep_enough(repository, tip, head):
            break
    return git.merge_base(repository, tip, head)


def _is_deep_enough(repository: git.Repository, tip: str, head: str) -> bool:
    base = git.ask(repository, "merge-base", tip, head).stdout.decode().strip()
    # History that is cut off above this base could hide a later one.
    return bool(base) and not git.run(
        repository, "rev-list", "--max-parents=0", tip, head, f"^{base}"
    )

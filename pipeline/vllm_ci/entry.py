"""The body of the one pytest test that vLLM's CI runs."""

import os
import subprocess
import sys
from typing import NoReturn

from pipeline.errors import KnockonError
from pipeline.reports.escape import plain
from pipeline.request import Where
from pipeline.sources import git
from pipeline.vllm_ci import checkout, phases
from pipeline.vllm_ci.summary import TITLE


def check_pull_request(
    vllm_root: Where, ascend_root: Where, *, base: str | None = None, remote: str = "origin"
) -> None:
    """Fail the calling test if the pull request checked out at `vllm_root` breaks vllm-ascend.

    `base` is a branch of `remote`: by default the one that Buildkite names, else `main`.
    """
    import pytest

    vllm, ascend = os.fspath(vllm_root), os.fspath(ascend_root)
    if not os.path.isdir(vllm):
        pytest.skip(f"there is no vLLM checkout at {vllm}")
    base = base or os.environ.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH") or "main"
    try:
        old, new, ascend_sha = _inputs(vllm, ascend, remote, base)
    except KnockonError as error:
        problem = str(error)
    else:
        _analyse(vllm, ascend, old, new, ascend_sha)
        return
    _fail_analysis(2, problem)


def _inputs(vllm: str, ascend: str, remote: str, base: str) -> tuple[str, str, str]:
    if not os.path.exists(os.path.join(vllm, ".git")):
        raise KnockonError(
            f"the vLLM checkout at {vllm} has no git metadata",
            "Keep its .git in the image, or mount the checkout.",
        )
    head, ascend_sha = git.head(vllm), git.head(ascend)
    return checkout.fetch_merge_base(vllm, remote, base, head), head, ascend_sha


def _analyse(vllm: str, ascend: str, old: str, new: str, ascend_sha: str) -> None:
    import pytest

    from pipeline.schedulers.process import python_command

    shas = [f"vllm_pr_base_sha={old}", f"vllm_pr_head_sha={new}", f"vllm_ascend_sha={ascend_sha}"]
    _section("inputs", shas)
    done = subprocess.run(
        [
            *python_command("from pipeline.cli import main; main()"),
            *("analyze-range", "--vllm-root", vllm, "--ascend-root", ascend),
            *("--old", old, "--new", new, "--expect-ascend-sha", ascend_sha),
            *("--fail-on", "introduced", "--stdout-summary"),
        ],
        env={"VLLM_INTERFACE_TIMINGS": "1", **os.environ, "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    lines = done.stderr.splitlines()
    if timings := [line for line in lines if line.startswith(phases.PREFIX)]:
        _section("timings", timings)
    messages = [line for line in lines if not line.startswith(phases.PREFIX)]
    _section("result for vllm-ascend", done.stdout.splitlines() + messages)
    # Python also exits 1 when it cannot start, and that is no break.
    if done.returncode not in (0, 1) or not done.stdout.startswith(TITLE):
        _fail_analysis(done.returncode, "\n".join(messages))
    if done.returncode == 1:
        pytest.fail("This vLLM PR introduces an interface break in vllm-ascend.", pytrace=False)


def _fail_analysis(code: int, detail: str) -> NoReturn:
    import pytest

    # With no traceback pytest quotes no source, so a log holds only the phrase that applies.
    lines = [f"vLLM interface analysis failed with exit code {code}", *detail.splitlines()]
    pytest.fail("\n".join(map(plain, lines)), pytrace=False)


def _section(title: str, lines: list[str]) -> None:
    # The first line feed ends pytest's line of dots: Buildkite sees `+++` only at a line's start.
    text = "\n".join([f"\n+++ vLLM PR compatibility {title}", *lines])
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)

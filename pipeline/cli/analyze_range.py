"""`analyze-range`: the flags, exit codes and log of the check that vLLM's CI runs."""

import os

import click

from pipeline import log
from pipeline.cli.options import warn_of_omissions
from pipeline.cli.terminal import emit, say
from pipeline.vllm_ci import checkout, summary
from pipeline.vllm_ci.phases import Phases

_FAILING = {"never": (), "introduced": ("BREAKS FOUND",), "unresolved": ("BREAKS FOUND", "REVIEW")}
_FOLDER = click.Path(file_okay=False)


@click.command("analyze-range")
@click.option("--vllm-root", required=True, type=_FOLDER, help="The vLLM checkout.")
@click.option("--ascend-root", required=True, type=_FOLDER, help="The vllm-ascend checkout.")
@click.option("--old", required=True, metavar="REV", help="An ancestor of --new.")
@click.option("--new", required=True, metavar="REV", help="The vLLM checkout's HEAD.")
@click.option("--expect-ascend-sha", metavar="SHA", help="The vllm-ascend checkout's HEAD.")
@click.option("--index-workers", type=click.IntRange(1), metavar="N", help="At most N workers.")
@click.option("--analysis-workers", type=click.IntRange(1), metavar="N", help="At most N workers.")
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILING)),
    default="never",
    show_default=True,
    help="introduced exits 1 on a break; unresolved also on what could not be decided.",
)
@click.option("--all-rules", is_flag=True, help="Not only imports, overrides and calls.")
@click.option("--stdout-summary", is_flag=True, expose_value=False, help="Has no effect.")
def analyze_range(
    vllm_root: str,
    ascend_root: str,
    old: str,
    new: str,
    expect_ascend_sha: str | None,
    index_workers: int | None,
    analysis_workers: int | None,
    fail_on: str,
    all_rules: bool,
) -> None:
    """Check a vLLM pull request against vllm-ascend.

    \b
    Example:
      knockon analyze-range --vllm-root vllm --ascend-root vllm-ascend \\
          --old "$BASE" --new "$HEAD" --expect-ascend-sha "$ASCEND" --fail-on introduced
    """
    from pipeline import Session
    from pipeline.schedulers.local import default_jobs

    phases = Phases(say if os.environ.get("VLLM_INTERFACE_TIMINGS") == "1" else lambda line: None)
    old, new = checkout.verify_range(vllm_root, old, new)
    expected = "HEAD" if expect_ascend_sha is None else expect_ascend_sha
    ascend = checkout.verify_head(ascend_root, expected, "--expect-ascend-sha")

    bounds = [bound for bound in (index_workers, analysis_workers) if bound]
    jobs = min(*bounds, default_jobs()) if bounds else None
    with log.listening(phases.hear), Session(jobs=jobs) as session:
        report = session.check(
            upstream=vllm_root,
            old=old,
            new=new,
            downstream=ascend_root,
            downstream_rev=ascend,
            package="vllm",
            downstream_package="vllm_ascend",
            config="vllm-ascend",
        )
    phases.finish()
    warn_of_omissions(session)
    found = summary.summarize(report, all_rules=all_rules)
    emit(summary.render(found, old, new, ascend))
    if found.result in _FAILING[fail_on]:
        raise click.exceptions.Exit(1)

"""`fix`: repair what is certain, and say what is left."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import terminal
from pipeline.cli.options import (
    FAILING,
    check_options,
    emit,
    fail_on_option,
    run_context,
    warn_of_omissions,
)
from pipeline.errors import KnockonError
from pipeline.reports.escape import plain
from pipeline.reports.words import count, place, unreadable_file
from stages.model.report import Report, result_of

if TYPE_CHECKING:
    from pipeline.fixes import Plan
    from pipeline.sources.load import Source

_NOT_ON_DISK = (
    "--write needs a downstream that is a folder on disk",
    "Give --downstream a working tree, with no --downstream-rev; or drop --write for the diff.",
)
_COLORS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@check_options
@click.option("--write", is_flag=True, help="Change the files, as well as printing the diff.")
@click.option("--keep-old", is_flag=True, help="Write imports that work with old and with new.")
@fail_on_option
def fix(write: bool, keep_old: bool, **kwargs: Any) -> None:
    """Repair the findings whose repair is certain.

    The diff goes to stdout. What is left goes to stderr, and decides the exit code.

    \b
    Examples:
      knockon fix --upstream ../library --old v1.4 --new main
      knockon fix --upstream ../library --old v1.4 --new main --keep-old --write
    """
    from pipeline import fixes

    if write and (kwargs["downstream_rev"] or any(map(_is_archive, kwargs["downstream"]))):
        raise KnockonError(*_NOT_ON_DISK)
    with run_context(kwargs) as (session, options):
        report = session.check(**options)
        inputs = session.inputs
        if write and any(source.root is None for source in inputs.downstreams):
            raise KnockonError(*_NOT_ON_DISK)
        plans = [(source, _plan(report, source, keep_old)) for source in inputs.downstreams]
        for source, plan in plans:
            if write and source.root is not None:
                fixes.write(plan, source.root)
        unreadable = {file for section in report.sections for file in section.unreadable}
        for source, plan in plans:
            name = plain(source.manifest.name) if len(plans) > 1 else ""
            _show_diff(fixes.diff(plan), name, kwargs["color"])
            _show_outcome(plan, name, written=write)
        for file in sorted(unreadable):
            terminal.say(unreadable_file(file))
        warn_of_omissions(session)
    left = tuple(each.finding for _, plan in plans for each in plan.left)
    result = result_of(left, unreadable=bool(unreadable))
    if result in FAILING[kwargs["fail_on"] or inputs.config.fail_on]:
        raise click.exceptions.Exit(1)


def _is_archive(source: str) -> bool:
    return source.startswith("pypi:") or os.path.isfile(source)


def _plan(report: Report, source: "Source", keep_old: bool) -> "Plan":
    from pipeline import fixes

    # The bytes that were analysed, so that `write` notices a file that has changed since.
    blobs = {entry.path: entry.blob for entry in source.manifest.modules.values()}
    findings = [f for f in report.findings if f.downstream == source.manifest.name]
    return fixes.plan(findings, lambda file: source.blobs.read(blobs[file]), keep_old=keep_old)


def _show_diff(diff: bytes, name: str, color: str) -> None:
    """Byte for byte, unless it is for people: then as inert text."""
    if diff and name:
        emit(f"In {name}:")  # `git apply` passes over such a line
    colored = terminal.wants_color(color, sys.stdout)
    if not colored and not (sys.stdout and sys.stdout.isatty()):
        emit(diff)
        return
    lines = [plain(line.decode("utf-8", "backslashreplace")) for line in diff.splitlines()]
    if colored:
        lines = [click.style(line, fg=_COLORS.get(line[:1])) for line in lines]
    emit("\n".join(lines))


def _show_outcome(plan: "Plan", name: str, *, written: bool) -> None:
    for left in plan.left:
        finding = left.finding
        why = f"{plain(left.why)} ({plain(finding.message)})"
        terminal.say(f"left {place(finding)} [{finding.rule}]: {why}")
    done = f"{count(len(plan.repaired), 'finding')} in {count(len(plan.edits), 'file')}"
    outcome = f"{'repaired' if written else 'can repair'} {done}" if plan.edits else "no change"
    hint = ". Add --write to apply the diff." if plan.edits and not written else ""
    terminal.say(f"{name}{': ' if name else ''}{outcome}; {len(plan.left):,} left{hint}")

"""`fix`: repair what is certain, and say what is left."""

import os
import shlex
import sys
from collections.abc import Sequence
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
from pipeline.request import Options, flags_of, request_from
from stages.model.repairs import FitSignature
from stages.model.report import Finding, Report, result_of

if TYPE_CHECKING:
    from pipeline import Session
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
@click.option("--unsafe", is_flag=True, help="Also follow likely renames and changed parameters.")
@fail_on_option
def fix(write: bool, keep_old: bool, unsafe: bool, **kwargs: Any) -> None:
    """Repair the findings whose repair is certain, and check the result before it is shown.

    The diff goes to stdout. What is left goes to stderr, and decides the exit code.

    \b
    Examples:
      knockon fix --upstream ../library --old v1.4 --new main
      knockon fix --upstream ../library --old v1.4 --new main --keep-old --write
      knockon fix --upstream ../library --old v1.4 --new main --unsafe
    """
    from pipeline import fixes

    if write and (kwargs["downstream_rev"] or any(map(_is_archive, kwargs["downstream"]))):
        raise KnockonError(*_NOT_ON_DISK)
    with run_context(kwargs) as (session, options):
        report = session.check(**options)
        inputs = session.inputs
        if write and any(source.root is None for source in inputs.downstreams):
            raise KnockonError(*_NOT_ON_DISK)
        plans = [
            (source, *_plan(session, report, source, write=write, keep_old=keep_old, unsafe=unsafe))
            for source in inputs.downstreams
        ]
        for source, plan, _ in plans:
            if write and source.root is not None:
                fixes.write(plan, source.root)
        unreadable = {file for section in report.sections for file in section.unreadable}
        for source, plan, more in plans:
            name = plain(source.manifest.name) if len(plans) > 1 else ""
            _show_diff(fixes.diff(plan), name, kwargs["color"])
            _show_outcome(plan, name, more, written=write)
        if write and any(plan.edits for _, plan, _ in plans):
            _show_check(options, inputs.downstreams)
        for file in sorted(unreadable):
            terminal.say(unreadable_file(file))
        warn_of_omissions(session)
    left = tuple(each.finding for _, plan, _ in plans for each in plan.left)
    result = result_of(left, unreadable=bool(unreadable))
    if result in FAILING[kwargs["fail_on"] or inputs.config.fail_on]:
        raise click.exceptions.Exit(1)


def _is_archive(source: str) -> bool:
    return source.startswith("pypi:") or os.path.isfile(source)


def _plan(
    session: "Session",
    report: Report,
    source: "Source",
    *,
    write: bool,
    keep_old: bool,
    unsafe: bool,
) -> tuple["Plan", int]:
    """The repairs that a check confirms, and how many more findings `--unsafe` would repair."""
    from pipeline import fixes

    def own(report: Report) -> list[Finding]:
        return [finding for finding in report.findings if finding.downstream == name]

    name = source.manifest.name
    # The bytes that were analysed, so that `write` notices a file that has changed since.
    blobs = {entry.path: entry.blob for entry in source.manifest.modules.values()}
    downstream = fixes.Downstream(
        blobs,
        lambda file: source.blobs.read(blobs[file]),
        lambda files: own(session.recheck({name: files})),
    )
    done = fixes.advance(fixes.begin(own(report)), downstream, keep_old=keep_old, unsafe=unsafe)
    further = fixes.advance(done, downstream, keep_old=keep_old, unsafe=True)
    plan = fixes.as_plan(done, further, downstream, is_written=write)
    return plan, len(further.repaired) - len(done.repaired)


def _show_check(options: Options, downstreams: Sequence["Source"]) -> None:
    """The command that holds the edited files against the commit from before the edits."""
    from pipeline.sources import git

    try:
        if not all(each.root and git.try_resolve(each.root, "HEAD") for each in downstreams):
            return
    except KnockonError:  # a folder that is in no repository
        return
    request = request_from(options)
    flags = [*flags_of(request), *([f"--baseline={request.baseline}"] if request.baseline else [])]
    flags += [] if request.old_downstream_rev else ["--old-downstream-rev", "HEAD"]
    terminal.say(f"Check the result with: {plain(shlex.join(['knockon', 'check', *flags]))}")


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


def _show_outcome(plan: "Plan", name: str, more: int, *, written: bool) -> None:
    for left in plan.left:
        finding = left.finding
        why = f"{plain(left.why)} ({plain(finding.message)})"
        terminal.say(f"left {place(finding)} [{finding.rule}]: {why}")
    for repair in dict.fromkeys(finding.unsafe_repair for finding in plan.repaired):
        if isinstance(repair, FitSignature) and repair.add and not repair.delegations:
            names = ", ".join(f"`{new.name}`" for new in repair.add)
            what = f"`{repair.function}` now takes {names}, and does nothing with that"
            terminal.say(plain(f"look at {repair.file}:{repair.line}: {what}"))
    done = f"{count(len(plan.repaired), 'finding')} in {count(len(plan.edits), 'file')}"
    outcome = f"{'repaired' if written else 'can repair'} {done}" if plan.edits else "no change"
    hint = ". Add --write to apply the diff." if plan.edits and not written else ""
    terminal.say(f"{name}{': ' if name else ''}{outcome}; {len(plan.left):,} left{hint}")
    if more:
        terminal.say(f"--unsafe would repair {more:,} more; read its diff before you apply it.")

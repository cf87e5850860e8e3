"""`check`, `audit`, `history` and `deps`: the commands that end in a report."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from pipeline.cli import terminal
from pipeline.cli.options import (
    FAILING,
    Function,
    audit_options,
    check_options,
    deps_options,
    emit,
    fail_on_option,
    history_options,
    run_context,
    warn_of_omissions,
)
from pipeline.files import write_atomically
from pipeline.reports import FORMATS, render


def _report_options(command: Function) -> Function:
    command = fail_on_option(command)
    command = click.option(
        "--report",
        metavar="FORMAT=PATH",
        multiple=True,
        callback=_report_files,
        help="Also write the report to a file. Repeatable.",
    )(command)
    return click.option(
        "--format", type=click.Choice(FORMATS), default="text", help="The format of stdout."
    )(command)


def _report_files(_context: object, _option: object, values: Sequence[str]) -> dict[str, str]:
    """Each path with its format. A mistake is refused now, rather than after a long run."""
    files: dict[str, str] = {}
    for value in values:
        format, _, given = value.partition("=")
        if not given:
            raise click.BadParameter(f"{value!r} is not FORMAT=PATH, such as json=report.json.")
        if format not in FORMATS:
            raise click.BadParameter(f"{format!r} is not one of {', '.join(FORMATS)}.")
        path = os.path.expanduser(given)  # a shell leaves a `~` after `=` alone
        if fault := _unwritable(path):
            raise click.BadParameter(f"cannot write {given}: {fault}.")
        if any(_same_path(path, other) for other in files):
            raise click.BadParameter(f"{given} is named twice.")
        files[path] = format
    return files


def _unwritable(path: str) -> str:
    if os.path.isdir(path) or not os.path.basename(path):
        return "it names a folder"
    if os.path.exists(path):
        return "" if os.access(path, os.W_OK) else "it is read-only"
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        return "its folder does not exist"
    return "" if os.access(folder, os.W_OK) else "its folder is read-only"


def _same_path(one: str, other: str) -> bool:
    return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))


@click.command()
@check_options
@_report_options
def check(**kwargs: Any) -> None:
    """Find what an upstream change breaks downstream.

    \b
    Examples:
      knockon check --upstream ../library --old v1.4 --new main
      knockon check --upstream . --base main --downstream ../plugin
      knockon check --old a.whl --new b.whl --downstream c.whl --report html=report.html
      knockon check --upstream pypi:httpx --old 0.27.2 --new 0.28.0 \\
          --downstream pypi:starlette==0.32.0.post1
    """
    _analyse("check", kwargs)


@click.command()
@audit_options
@_report_options
def audit(**kwargs: Any) -> None:
    """Find what is broken against one version of upstream.

    \b
    Examples:
      knockon audit --upstream ../library --new main
      knockon audit --upstream pypi:httpx --new 0.28.0
    """
    _analyse("audit", kwargs)


@click.command()
@history_options
@_report_options
def history(**kwargs: Any) -> None:
    """Find what each upstream commit broke and fixed.

    \b
    Examples:
      knockon history --upstream ../library --old v1.4 --new main
      knockon history --upstream ../library --old v1.4 --new main --format markdown
    """
    _analyse("history", kwargs)


@click.command()
@deps_options
@_report_options
def deps(**kwargs: Any) -> None:
    """Find what a change of a lock file breaks, in a project and its dependencies.

    \b
    Examples:
      knockon deps
      knockon deps --base main --format markdown
      knockon deps --old before/uv.lock --new uv.lock
      knockon deps --old venv-before --new venv-after --downstream ../project
    """
    _analyse("deps", kwargs)


def _analyse(method: str, kwargs: dict[str, Any]) -> None:
    from pipeline.sources.guard import refuse_input

    with run_context(kwargs) as (session, options):
        report = getattr(session, method)(**options)
        terminal.clear_progress()
        color = terminal.wants_color(kwargs["color"], sys.stdout)
        # Files come first: a reader that leaves early must not cost the artifact, and a log must
        # not say "pass" above a failed write.
        inputs = session.inputs
        for path in kwargs["report"]:
            refuse_input(path, session.request, inputs.config, inputs.sources, inputs.locks)
        for path, format in kwargs["report"].items():
            try:
                write_atomically(path, render(report, format).encode("utf-8", "backslashreplace"))
            except BrokenPipeError as error:
                raise terminal.PipeClosed from error
        emit(render(report, kwargs["format"], color=color))
        if kwargs["format"] != "text" or not terminal.is_terminal(sys.stdout):
            warn_of_omissions(session)  # else they are on the screen already
        fail_on = kwargs["fail_on"] or session.inputs.config.fail_on
    if report.result in FAILING[fail_on]:
        raise click.exceptions.Exit(1)

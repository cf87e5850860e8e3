"""`bounds`: whether the declared ranges of a project's dependencies are true."""

import sys
from typing import Any, cast

import click

from pipeline.cli import terminal
from pipeline.cli.options import (
    FAILING,
    bounds_options,
    emit,
    fail_on_option,
    run_context,
    warn_of_omissions,
)
from pipeline.reports import BOUNDS_FORMATS, render
from pipeline.request import BoundsOptions


@click.command()
@bounds_options
@click.option(
    "--format", type=click.Choice(BOUNDS_FORMATS), default="text", help="The format of stdout."
)
@fail_on_option
def bounds(**kwargs: Any) -> None:
    """Find which releases of each dependency work.

    \b
    Examples:
      knockon bounds
      knockon bounds --upstream pypi:click
      knockon bounds --downstream pypi:typer==0.15.1 --upstream pypi:click==8.1.7
    """
    with run_context(kwargs | {"timings": False}) as (session, options):
        answer = session.bounds(**cast(BoundsOptions, options))
        color = terminal.wants_color(kwargs["color"], sys.stdout)
        emit(render(answer, kwargs["format"], color=color))
        if kwargs["format"] != "text" or not terminal.is_terminal(sys.stdout):
            warn_of_omissions(session)  # else they are on the screen already
        # No check has run if nothing is imported, or each range holds one release.
        inputs = getattr(session, "inputs", None)
        fail_on = kwargs["fail_on"] or (inputs.config.fail_on if inputs else "break")
    if answer.result in FAILING[fail_on]:
        raise click.exceptions.Exit(1)

"""`usage`: the command for an upstream's maintainer."""

import sys
from typing import Any, cast

import click

from pipeline.cli import terminal
from pipeline.cli.options import emit, run_context, usage_options, warn_of_omissions
from pipeline.reports import USAGE_FORMATS, render


@click.command()
@usage_options
@click.option(
    "--format", type=click.Choice(USAGE_FORMATS), default="text", help="The format of stdout."
)
def usage(**kwargs: Any) -> None:
    """List the upstream names that its dependents use.

    With no --upstream, it is the current folder.

    \b
    Examples:
      knockon usage --downstream ../plugin --downstream pypi:other-plugin
      knockon usage --upstream pypi:click --downstream pypi:flask --format markdown
    """
    with run_context(kwargs) as (session, options):
        found = session.usage(**cast(Any, options))
        color = terminal.wants_color(kwargs["color"], sys.stdout)
        emit(render(found, kwargs["format"], color=color))
        if kwargs["format"] != "text" or not terminal.is_terminal(sys.stdout):
            warn_of_omissions(session)  # else they are on the screen already

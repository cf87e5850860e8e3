"""`rules` and `schema`: the commands that describe knockon itself."""

import json
from typing import Literal

import click

from pipeline.cli.terminal import emit


def _offer_rules(_context: object, _argument: object, typed: str) -> list[str]:
    from stages.rules.catalog import RULES

    return [name for name in RULES if name.startswith(typed)]


@click.command()
@click.argument("name", required=False, shell_complete=_offer_rules)
def rules(name: str | None) -> None:
    """List the rules, or explain one with an example.

    \b
    Examples:
      knockon rules
      knockon rules member-removed
    """
    from pipeline.rulebook import describe

    emit(describe(name))


@click.command()
@click.argument(
    "kind", type=click.Choice(["report", "history", "bounds", "usage", "config"]), default="report"
)
def schema(kind: Literal["report", "history", "bounds", "usage", "config"]) -> None:
    """Print the JSON Schema of a report or of the config.

    \b
    Examples:
      knockon schema
      knockon schema config > knockon.schema.json
    """
    from pipeline.reports.schema import json_schema

    emit(json.dumps(json_schema(kind), indent=2))

"""The `knockon` command itself. A subcommand's module is imported only when it is named."""

import os
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from importlib import import_module

import click

from pipeline.cli.terminal import emit
from pipeline.errors import KnockonError
from pipeline.version import __version__

# Each command is the function of its name in this module of `pipeline.cli`.
COMMANDS = {
    "check": "check",
    "deps": "check",
    "audit": "check",
    "history": "check",
    "usage": "usage",
    "bounds": "bounds",
    "fix": "fix",
    "explain": "debug",
    "stage": "debug",
    "graph": "debug",
    "rules": "reference",
    "schema": "reference",
    "analyze-range": "analyze_range",
}
_COMPLETE = "_KNOCKON_COMPLETE"


def dispatch(arguments: Sequence[str]) -> int:
    """In place of click's own `main`, which exits 1 on an interrupt or any broken pipe."""
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        if shell_complete(knockon, {}, "knockon", _COMPLETE, instruction):
            raise KnockonError(
                f"{_COMPLETE} cannot be {instruction!r}",
                "Set it to bash_source, zsh_source or fish_source.",
            )
        return 0
    try:
        with knockon.make_context("knockon", list(arguments)) as context:
            knockon.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        raise KnockonError(f"no command was given\n\n{error.format_message()}") from None
    except click.ClickException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "knockon")
        raise KnockonError(error.format_message(), f"See `{path} --help`.") from None
    return 0


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            module = import_module(f"pipeline.cli.{COMMANDS[cmd_name]}")
            self.add_command(_help(getattr(module, cmd_name.replace("-", "_"))), cmd_name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            near = get_close_matches(args[0], COMMANDS, n=1)
            ctx.fail(f"No such command {args[0]!r}." + "".join(f" Did you mean {n}?" for n in near))
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, ctx, rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    """Click would keep the last value of an option that takes one."""
    context = click.Context(command, parent, command.name, resilient_parsing=True)
    _, _, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if (
            count > 1
            and isinstance(option, click.Option)
            and not (option.multiple or option.is_flag)
        ):
            flag = max(option.opts, key=len)
            raise click.UsageError(f"{flag} takes one value, and is given {count} times.", context)


def _show(context: click.Context, option: click.Parameter, given: bool) -> None:
    if given and not context.resilient_parsing:
        emit(context.get_help() if option.name == "help" else f"knockon {__version__}")
        context.exit()


# Our own, so that they go through `emit`, which knows a closed pipe.
_switch = partial(click.option, is_flag=True, is_eager=True, expose_value=False, callback=_show)
_help = _switch("-h", "--help", help="Show this message and exit.")


@click.group(cls=_LazyGroup, context_settings={"help_option_names": [], "max_content_width": 100})
@_switch("--version", help="Show the version and exit.")
@_help
def knockon() -> None:
    """Tell which lines of a downstream Python package an upstream change breaks.

    \b
    Examples:
      knockon check --upstream ../library --old v1.4 --new main
      knockon history --upstream ../library --old v1.4 --new main
      knockon fix --upstream ../library --old v1.4 --new main --write

    Exit 0: nothing to fail on. 1: findings. 2: no valid analysis.
    """

"""The options that every analysing command shares, and the session that they describe."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args

import click
from click.shell_completion import CompletionItem

from pipeline import log
from pipeline.cli import terminal
from pipeline.cli.terminal import emit
from pipeline.errors import KnockonError
from pipeline.reports.escape import plain
from pipeline.request import BoundsOptions, DepsOptions, Extra, Options, Request

if TYPE_CHECKING:
    from pipeline import Session

__all__ = [
    "audit_options",
    "bounds_options",
    "check_options",
    "debug_options",
    "deps_options",
    "emit",
    "fail_on_option",
    "history_options",
    "run_context",
    "usage_options",
    "warn_of_omissions",
]

Function = TypeVar("Function", bound=Callable[..., Any])

# The results that exit 1 under each `--fail-on`.
FAILING = {"break": ("breaks",), "review": ("breaks", "review"), "never": ()}


def check_options(command: Function) -> Function:
    """Add the input and run options of `check`. Give them all to `run_context`."""
    return _add(command, _OPTIONS)


def audit_options(command: Function) -> Function:
    """The same, less those that need an old snapshot."""
    needs_old = ("--old", "--base", "--old-version", "--old-downstream-rev", "--blame")
    options = _OPTIONS | _ONE_SIDE
    return _add(command, {flag: how for flag, how in options.items() if flag not in needs_old})


def history_options(command: Function) -> Function:
    """Those of `check`. It takes `--old-downstream-rev` only to say where that belongs."""
    hidden = _OPTIONS["--old-downstream-rev"] | {"hidden": True}
    return _add(command, _OPTIONS | {"--old-downstream-rev": hidden})


def debug_options(command: Function) -> Function:
    """Those of `check`, and `--lock`, to look into a run of `deps`."""
    lock = _path("FILE", "Look into a run of deps on this lock. Or give locks to --old and --new.")
    idle = _flag("No effect here. It is taken so that a run's flags can be pasted whole.")
    return _add(command, _OPTIONS | {"--lock": lock, "--strict": idle, "--update-baseline": idle})


def deps_options(command: Function) -> Function:
    own = {
        "--lock": _path("FILE", "The project's lock. [default: its only one, or the changed one]"),
        "--base": _option("BRANCH", "Compare with the lock at the merge-base. [default: at HEAD]"),
        "--old": _path("LOCK", "The lock before: a file, or an installed environment."),
        "--new": _path("LOCK", "The lock after: a file, or an installed environment."),
        "--downstream": _path(
            "SOURCE", "The project: a folder or a repository. [default: the current folder]"
        ),
    }
    taken = [f"--{name.replace('_', '-')}" for name in DepsOptions.__annotations__]
    taken += ["-j --jobs", "--scheduler", "--timings", "-v --verbose", "--log-format", "--color"]
    return _add(command, {flag: (_OPTIONS | own)[flag] for flag in taken})


def usage_options(command: Function) -> Function:
    """Those of `audit`, less those that are about findings."""
    unused = ("--old", "--base", "--blame", "--update-baseline", "--show", "--exhaustive")
    options = _OPTIONS | _ONE_SIDE
    return _add(command, {f: how for f, how in options.items() if not f.startswith(unused)})


def bounds_options(command: Function) -> Function:
    """Those that `bounds` takes, and the run options but for `--timings`."""
    taken = [f"--{name.replace('_', '-')}" for name in BoundsOptions.__annotations__]
    taken += ["-j --jobs", "--scheduler", "-v --verbose", "--log-format", "--color"]
    own = {
        "--upstream": _option(
            "pypi:NAME",
            "One dependency; with ==VERSION, a release of it that works. [default: all of them]",
        ),
        "--downstream": _path(
            "SOURCE",
            "A folder, repository, wheel, sdist or pypi:NAME==VERSION. "
            "[default: the current folder]",
        ),
    }
    return _add(command, {flag: how for flag, how in (_OPTIONS | own).items() if flag in taken})


def fail_on_option(command: Function) -> Function:
    help = "What exits 1. [default: the config's, else break]"
    return click.option("--fail-on", type=click.Choice(list(FAILING)), help=help)(command)


@contextmanager
def run_context(kwargs: Mapping[str, Any]) -> Iterator[tuple["Session", Options]]:
    """Set up logging and progress, and give a session with the keywords for its methods.

    `kwargs` may hold other options too. `--timings` are printed when the block ends.
    """
    from pipeline import Session

    color = terminal.wants_color(kwargs["color"], sys.stderr)
    log.configure(kwargs["verbose"], kwargs["log_format"], color=color)
    logging = kwargs["verbose"] or kwargs["log_format"] == "json"
    bar = terminal.is_terminal(sys.stderr) and not logging
    progress = partial(terminal.show_progress, color=color) if bar else None
    given = {name: kwargs.get(name) for name in Request.__struct_fields__ if name != "strict"}
    options = {name: value for name, value in given.items() if value not in (None, (), False)}
    try:
        with Session(jobs=kwargs["jobs"], scheduler=kwargs["scheduler"], progress=progress) as run:
            yield run, cast(Options, options)
            if kwargs["timings"]:
                _print_timings(run, as_events=kwargs["log_format"] == "json")
            if kwargs["strict"] and run.warnings:  # the report has been written all the same
                raise KnockonError(
                    "--strict refuses a run with warnings", "Mend what they name, or drop --strict."
                )
    finally:
        terminal.clear_progress()


def _print_timings(session: "Session", *, as_events: bool) -> None:
    lines = [f"{'stage':<14}{'seconds':>9}{'units':>10}{'memo hits':>11}"]
    for t in session.timings:
        if as_events:
            log.event(
                "timing", stage=t.stage, seconds=t.seconds, units=t.units, memo_hits=t.memo_hits
            )
        lines.append(f"{t.stage:<14}{t.seconds:>9.3f}{t.units:>10}{t.memo_hits:>11}")
    if not as_events:
        terminal.say("\n".join(lines))


def _add(command: Function, options: dict[str, dict[str, Any]]) -> Function:
    for flags, settings in reversed(options.items()):
        command = click.option(*flags.split(), **settings)(command)
    return command


def _extras(_context: object, _option: object, values: Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() for value in values for name in value.split(",")]
    for name in names:
        if name not in get_args(Extra):
            raise click.BadParameter(f"{name!r} is not one of {', '.join(get_args(Extra))}.")
    return tuple(dict.fromkeys(names))


def _offer(*words: str) -> Callable[[object, object, str], list[str]]:
    return lambda _context, _option, typed: [word for word in words if word.startswith(typed)]


def _offer_files(_context: object, _option: object, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def _option(metavar: str, help: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **settings}


def _flag(help: str) -> dict[str, Any]:
    return {"is_flag": True, "help": help}


_path = partial(_option, shell_complete=_offer_files)

_OPTIONS: dict[str, dict[str, Any]] = {
    "--upstream": _path("SOURCE", "Upstream's git repository, or pypi:NAME."),
    "--old": _path("REV", "Upstream before: a revision, a version, a wheel, an sdist or a folder."),
    "--new": _path("REV", "Upstream after: a revision, a version, a wheel, an sdist or a folder."),
    "--base": _option("BRANCH", "Check a pull request: from its merge-base with BRANCH to HEAD."),
    "--downstream": _path(
        "SOURCE",
        "A folder, repository, wheel, sdist or pypi:NAME==VERSION. Repeatable. "
        "[default: the current folder]",
        multiple=True,
    ),
    "--downstream-rev": _option(
        "REV", "Read this commit of the downstream, not its files on disk.", multiple=True
    ),
    "--old-downstream-rev": _option(
        "REV",
        "For the pull request that upgrades: the downstream before it, which worked with old.",
        multiple=True,
    ),
    "--package": _option("NAME", "Upstream's import package. Repeatable.", multiple=True),
    "--downstream-package": _option(
        "NAME", "The downstream's import package. Repeatable.", multiple=True
    ),
    "--context": _path(
        "SOURCE",
        "Other packages to look into: a folder, environment, wheel, sdist or pypi:NAME==VERSION. "
        "Repeatable.",
        multiple=True,
    ),
    "--old-version": _option("VERSION", "Upstream's version at old, if it does not state one."),
    "--new-version": _option("VERSION", "Upstream's version at new, if it does not state one."),
    "--config": _path(
        "FILE",
        "A config file, or a preset's name. "
        "[default: knockon.toml or [tool.knockon] in the downstream]",
    ),
    "--baseline": _path("FILE", "Leave out the findings that FILE lists."),
    "--update-baseline": _flag("Write this run's findings to the baseline."),
    "--show": _option(
        "WHAT",
        "Also list preexisting, fixed or notes. Repeat it, or use commas.",
        multiple=True,
        callback=_extras,
        shell_complete=_offer(*get_args(Extra)),
    ),
    "--strict": _flag("Exit 2 if the report has a warning."),
    "--exhaustive": _flag("Take no shortcut: index everything, and check every site."),
    "--blame": _flag("Name the upstream commit behind each finding."),
    "-j --jobs": _option(
        "N", "Local worker processes. [default: the usable CPUs, at most 8]", type=click.IntRange(1)
    ),
    "--scheduler": _option(
        "WHERE",
        "sync, processes, or a dask scheduler's address. [default: processes]",
        shell_complete=_offer("sync", "processes"),
    ),
    "--timings": _flag("Print each stage's time, units and memo hits on stderr."),
    "-v --verbose": _flag("Log events on stderr."),
    "--log-format": {
        "type": click.Choice(["console", "json"]),
        "default": "console",
        "help": "How events are logged. json implies -v.",
    },
    "--color": {
        "type": click.Choice(["auto", "always", "never"]),
        "default": "auto",
        "help": "auto colours a terminal, unless NO_COLOR is set.",
    },
}
_ONE_SIDE = {
    "--new": _path("REV", "Upstream: a revision, a version, a wheel, an sdist or a folder.")
}


def warn_of_omissions(session: "Session") -> None:
    """A pass that left code out, or checked nothing, most likely comes from a wrong flag."""
    for warning in session.warnings:
        terminal.say(f"warning: {plain(warning)}")

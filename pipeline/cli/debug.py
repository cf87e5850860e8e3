"""`explain`, `stage` and `graph`: the commands that look inside a run."""

import re
import shlex
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import terminal
from pipeline.cli.options import debug_options, emit, run_context
from pipeline.engine.stages import NAMES
from pipeline.engine.timing import Clock
from pipeline.errors import KnockonError, StageError
from pipeline.request import Request, flags_of, request_from

if TYPE_CHECKING:
    from pipeline.debug.stage import Ending
    from pipeline.engine.results import Side


@click.command()
@click.argument("place", metavar="FILE:LINE")
@debug_options
def explain(place: str, **kwargs: Any) -> None:
    """Show why a line is or is not a finding.

    For each site on the line: how its name resolved, its guards, its verdict in each world, and
    what follows from them. With no --old or --base, it explains an audit. With no upstream, in a
    project that has a lock, it explains deps.

    \b
    Examples:
      knockon explain plugin/model.py:42 --upstream ../library --old v1.4 --new main
      knockon explain plugin/model.py:42 --upstream ../library --new main
      knockon explain starlette/testclient.py:402 --lock uv.lock --base main
    """
    from pipeline.debug.explain import explained
    from pipeline.debug.inspection import Task
    from pipeline.debug.stage import Ending
    from pipeline.debug.tree import drawn

    given = re.fullmatch(r"(.+?):([0-9]{1,9})(?::[0-9]+)?:?", place, re.DOTALL)
    if given is None:
        raise click.UsageError(f"{place!r} is not FILE:LINE, such as plugin/model.py:42.")
    with _running(kwargs) as (request, clock):
        try:
            emit(drawn(explained(request, given[1], int(given[2]), clock)))
        except StageError as fault:
            ending = Ending(Task(fault.stage, fault.module or None), None, fault.__cause__)
            raise _failure(ending, _how_to_report(ending, request)) from None


@click.command(epilog=f"NAME is {', '.join(NAMES[:-1])} or {NAMES[-1]}.")
@click.argument("name", metavar="NAME", type=click.Choice(NAMES))
@click.option("--module", metavar="M", help="Only this module, by its name or its path.")
@click.option("--side", type=click.Choice(["old", "new"]), help="Only this world.")
@click.option(
    "--format", type=click.Choice(["text", "json"]), default="text", help="The format of stdout."
)
@click.option(
    "--dump",
    type=click.Path(dir_okay=False),
    help="Save the unit's inputs and the source that it reads, even if it crashes.",
)
@click.option(
    "--replay", type=click.Path(dir_okay=False), help="Run a saved unit again, from the file alone."
)
@click.option("--pdb", is_flag=True, help="With --replay: stop at the start, and at a crash.")
@debug_options
def stage(
    name: str,
    module: str | None,
    side: "Side | None",
    format: str,
    dump: str | None,
    replay: str | None,
    pdb: bool,
    **kwargs: Any,
) -> None:
    """Run up to one stage, in one process, and print its output.

    \b
    Examples:
      knockon stage verify --upstream ../library --old v1.4 --new main
      knockon stage compare --module plugin.model --upstream ../library --old v1.4 --dump unit.json
      knockon stage compare --replay unit.json --pdb
    """
    from pipeline.debug import stage as staging
    from pipeline.debug.inspection import Task
    from pipeline.debug.tree import drawn
    from pipeline.reports.json import dumps

    if pdb and replay is None:
        raise click.UsageError("--pdb needs --replay. Save the unit with --dump first.")
    with _running(kwargs) as (request, clock):
        if replay is None:
            endings = staging.run(request, Task(name, module, side), dump, clock)
        elif module or side or dump or request != Request():
            raise click.UsageError("--replay takes its inputs from the file. Leave out the others.")
        else:
            endings = [_replayed(name, replay, clock, pdb)]
        last = endings[-1]
        if dump is not None:
            several = len(endings) > 1 and not last.error
            terminal.say(
                f"saved {'the first downstream' if several else 'the unit'}, with the source that "
                f"it read. Run it again with:\n{_command(last.task.stage, '--replay', dump)}"
            )
        if last.error:
            saved = dump or replay
            raise _failure(last, f"with {saved}." if saved else _how_to_report(last, request))
        for view in filter(None, (ending.view for ending in endings)):
            emit(dumps(view.document) if format == "json" else drawn(view.tree))


@click.command()
@click.option(
    "--format", type=click.Choice(["mermaid", "dot"]), default="mermaid", help="The language."
)
@debug_options
def graph(format: str, **kwargs: Any) -> None:
    """Print the graph of the tasks that check would run.

    \b
    Examples:
      knockon graph --upstream ../library --old v1.4 --new main --jobs 2
      knockon graph --upstream ../library --old v1.4 --format dot | dot -Tsvg > graph.svg
    """
    from pipeline.debug import diagram
    from pipeline.engine.plan import Engine
    from pipeline.schedulers import open_scheduler

    with _running(kwargs) as (request, clock):
        scheduler = open_scheduler(kwargs["scheduler"], kwargs["jobs"])
        with closing(Engine(uuid.uuid4().hex, scheduler, clock)) as engine:
            diagrams = diagram.planned(request, engine, clock)
        emit(diagram.dot(diagrams) if format == "dot" else diagram.mermaid(diagrams))


@contextmanager
def _running(kwargs: Mapping[str, Any]) -> Iterator[tuple[Request, Clock]]:
    clock = Clock()
    with run_context({**kwargs, "scheduler": "sync"}) as (session, options):
        yield request_from(options), clock
        session.timings = clock.timings()


def _replayed(name: str, path: str, clock: Clock, debugging: bool) -> "Ending":
    import pdb

    from pipeline.debug import dump
    from pipeline.debug import stage as staging

    saved = dump.load(path)
    if saved.task.stage != name:
        raise KnockonError(
            f"{path} holds a unit of {saved.task.stage}, not of {name}",
            f"Run `{_command(saved.task.stage, '--replay', path)}`.",
        )
    debugger = pdb.Pdb(stdout=sys.stderr, nosigint=True) if debugging else None

    def call(unit: Callable[[], Any]) -> Any:
        output = debugger.runcall(unit) if debugger else unit()
        if output is None:
            raise KnockonError("the debugger ended the replay")
        return output

    ending = staging.replay(saved, clock, call)
    if debugger and ending.error and ending.traceback:
        terminal.say(ending.problem)
        debugger.reset()
        debugger.interaction(None, ending.error.__traceback__)
    terminal.say(staging.comparison(saved, ending))
    return ending


def _failure(ending: "Ending", how: str) -> KnockonError:
    if isinstance(ending.error, KnockonError):
        return ending.error
    terminal.say("\n".join(ending.traceback))
    return KnockonError(ending.problem, f"This is a fault in knockon. Report it {how}")


def _how_to_report(ending: "Ending", request: Request) -> str:
    module = ["--module", ending.task.module] if ending.task.module else []
    command = _command(
        ending.task.stage, *module, *flags_of(request), "--dump", "knockon-dump.json"
    )
    return f"with the file that this writes:\n{command}"


def _command(*arguments: str) -> str:
    return shlex.join(("knockon", "stage", *arguments))

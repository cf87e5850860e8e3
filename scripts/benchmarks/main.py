"""The command line of `scripts/bench`."""

import compileall
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks.cost import cost_model
from benchmarks.generate import generate
from benchmarks.locked import SERVICE, locked
from benchmarks.rows import Measurements, deps_rows, wheel_rows
from benchmarks.subject import Range, Subject
from pipeline import KnockonError
from pipeline.schedulers.local import default_jobs
from pipeline.version import PACKAGES, ROOT

PARTS = ("check", "history", "warm", "unchanged", "memory", "workers", "scale", "cluster")
_HEAD = "| measure | figure | target |\n| --- | --- | --- |"
_CLONE = click.Path(exists=True, file_okay=False)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_RANGE: dict[str, Any] = {"nargs": 3, "metavar": "OLD NEW DOWNSTREAM_REV"}


def main() -> int:
    try:
        return bench(prog_name="scripts/bench")
    except (KnockonError, subprocess.CalledProcessError) as error:
        click.echo(f"error: {error}", err=True)
        return 2


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--upstream", type=_CLONE, help="A clone; a bare one will do.")
@click.option("--downstream", type=_CLONE, help="A clone; a bare one will do.")
@click.option("--package", multiple=True, help="As for knockon.")
@click.option("--downstream-package", multiple=True, help="As for knockon.")
@click.option("--config", help="As for knockon.")
@click.option("--check", "checks", multiple=True, help="A pull request. Repeatable.", **_RANGE)
@click.option("--history", help="A long range.", **_RANGE)
@click.option(
    "--release",
    "releases",
    multiple=True,
    nargs=3,
    metavar="OLD NEW DOWNSTREAM",
    type=click.Path(exists=True),
    help="Three wheels, for the CPU time of their check and nothing else. Repeatable.",
)
@click.option("--only", multiple=True, type=click.Choice([*PARTS, "deps"]), help="Repeatable.")
@click.option("--runs", default=3, type=click.IntRange(1), help="A time is the median of so many.")
@click.option("--modules", default=400, type=click.IntRange(4), help="Of a generated upstream.")
@click.option("--commits", default=300, type=click.IntRange(3), help="Of a generated upstream.")
@click.option("--ty", metavar="PROGRAM", help="The type checker.  [default: ty, if installed]")
@click.option("--project", type=_CLONE, help="For deps: a folder with old.txt and new.txt.")
@click.option("--wheels", type=_FOLDER, help="For deps: keep the wheels here, for the next run.")
def bench(
    checks: tuple[tuple[str, str, str], ...],
    history: tuple[str, str, str] | None,
    releases: tuple[tuple[str, str, str], ...],
    only: tuple[str, ...],
    runs: int,
    modules: int,
    commits: int,
    ty: str | None,
    project: str | None,
    wheels: Path | None,
    **sources: Any,
) -> None:
    """Measure knockon, and print the figures as Markdown.

    With no clones, it measures generated repositories. `scale` always does, at the size given and
    at ten times that. `deps` runs only with `--only deps`, since it first downloads the wheels of a
    small Django service. Keep the machine otherwise idle.

    \b
    Examples:
      scripts/bench
      scripts/bench --only deps --wheels ../wheels
      scripts/bench --upstream ../library --downstream ../plugin \\
          --check main~1 main HEAD --history v1.4 main HEAD
    """
    if releases:
        click.echo(f"{_setting(None, runs)}\n\n{_HEAD}")
        for row in (row for each in releases for row in wheel_rows(*each, runs)):
            click.echo(f"| {' | '.join(row)} |")
        return
    named = bool(checks or history or any(sources.values()))
    if named and not (sources["upstream"] and sources["downstream"] and (checks or history)):
        raise click.UsageError("Clones need --upstream, --downstream, and --check or --history.")
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    program = shutil.which(ty or "ty", path=path)
    if ty and not program:
        raise click.UsageError(f"There is no program {ty}.")
    program = program and os.path.abspath(program)

    with tempfile.TemporaryDirectory(prefix="knockon-bench-") as scratch:
        if named:
            subject = Subject(sources, [Range(*c) for c in checks], history and Range(*history))
        else:
            subject = generate(Path(scratch), modules, commits)
        for span in filter(None, [*subject.checks, subject.history]):
            subject.inputs(span)  # refuse a wrong range now, rather than minutes from now
        if subject.history and not subject.commits(subject.history):
            raise click.UsageError("The range of --history has no commits.")

        # As an installed wheel is, even where PYTHONDONTWRITEBYTECODE is set.
        for package in PACKAGES:
            compileall.compile_dir(os.path.join(ROOT, package), quiet=2)
        click.echo(_setting(program, runs))
        table = Measurements(subject, Path(scratch), program, runs, (modules, commits))
        parts = [part for part in (*PARTS, "deps") if part in (only or PARTS)]
        if timed := [part for part in parts if part != "cluster"]:
            click.echo(f"\n{_HEAD}")
        for part in timed:
            if part == "deps":
                service = locked(Path(project or SERVICE), wheels or Path(scratch, "wheels"))
                rows = deps_rows(service, runs)
            else:
                rows = getattr(table, part)()
            for row in rows:
                click.echo(f"| {' | '.join(row)} |")
        if "cluster" in parts and subject.history:
            click.echo("\n" + "\n".join(cost_model(subject, subject.history)))


def _setting(ty: str | None, runs: int) -> str:
    peer = subprocess.check_output([ty, "--version"], text=True).strip() if ty else "no ty"
    return (
        f"{platform.system()} on {platform.machine()}, {default_jobs()} workers, "
        f"Python {platform.python_version()}, {peer}. Times are medians of {runs}."
    )

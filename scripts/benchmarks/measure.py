"""Wall time and memory of commands."""

import os
import shlex
import subprocess
import sys
import time
import venv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.subject import Range, Subject
from pipeline.schedulers.process import python_command
from pipeline.sources.load import Source

MEMORY_KIND = "PSS" if sys.platform == "linux" else "RSS"
_SAMPLE_SECONDS = 0.05


def knockon(*arguments: str) -> list[str]:
    main = python_command("from pipeline.cli import main; main()")
    return [*main, *arguments, "--format=json"]


def seconds(
    command: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True)
    elapsed = time.perf_counter() - started
    _require_analysis(command, done.returncode, done.stderr.decode(errors="replace"))
    return elapsed


def cpu_seconds(command: Sequence[str]) -> float:
    """Of a process and all below it."""
    before = os.times()
    seconds(command)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def peak_bytes(command: Sequence[str], env: Mapping[str, str] | None = None) -> int:
    """Of a process and all below it, git included. Sampling slows it, so it is not timed too."""
    peak = 0
    with psutil.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(map(_held, [process, *process.children(recursive=True)])))
            time.sleep(_SAMPLE_SECONDS)
        _require_analysis(command, process.poll())
    return peak


class TypeChecker:
    """What people do without knockon: `ty` on the downstream, against old and against new."""

    def __init__(self, program: str, subject: Subject, span: Range, folder: Path) -> None:
        inputs = subject.inputs(span)
        self._downstream = _export(inputs.downstreams[0], folder / "downstream")
        # knockon sees no third-party package, so neither does ty.
        venv.create(folder / "empty")
        flags = ["--python", str(folder / "empty"), "--warn=all", "--output-format=gitlab"]
        self._commands = [
            [program, "check", *flags, "--extra-search-path", str(_export(side, folder / at)), "."]
            for side, at in ((inputs.old, "old"), (inputs.new, "new"))
        ]

    def seconds(self) -> float:
        """Without the export of the trees."""
        return sum(seconds(command, self._downstream) for command in self._commands)


def _export(source: Source, folder: Path) -> Path:
    for module, entry in source.manifest.modules.items():
        if entry.kind == "source":
            name = module.replace(".", "/") + ("/__init__.py" if entry.is_package else ".py")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source.blobs.read(entry.blob))
    return folder


def _held(process: psutil.Process) -> int:
    # RSS counts a page that forked workers share once for each of them.
    with suppress(psutil.Error):
        return process.memory_full_info().pss if MEMORY_KIND == "PSS" else process.memory_info().rss
    return 0


def _require_analysis(command: Sequence[str], code: int, said: str = "") -> None:
    if code not in (0, 1):
        sys.exit(f"{said}error: exit {code} from {shlex.join(command)}")

"""Running knockon as a user does, and watching its processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from pipeline import cli
from tests.support.repos import Repo

ROOT = Path(__file__).parents[2]
KNOCKON = [sys.executable, "-P", "-c", "from pipeline.cli import main; main()"]
START_METHODS = ["fork", "spawn"] if hasattr(os, "fork") else ["spawn"]


def environment(**extra):
    unwanted = ("VLLM_", "GIT_", "NO_COLOR", "FORCE_COLOR", "BUILDKITE")
    unwanted += ("PYTHONDONTWRITEBYTECODE",)  # compiling is a third of a short run
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return kept | {"PYTHONPATH": str(ROOT)} | extra


def knockon(*args, cwd=None, command=KNOCKON, **env):
    return subprocess.run(
        [*command, *map(str, args)],
        cwd=cwd,
        env=environment(**env),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=300,
    )


def run_here(capsysbinary, *args):
    """As `knockon`, but in this process and with no workers, which is several times as fast."""
    code = cli.run([str(args[0]), "--scheduler=sync", *map(str, args[1:])])
    out, err = (stream.decode() for stream in capsysbinary.readouterr())
    return subprocess.CompletedProcess(args, code, out, err)


def patched(prelude):
    """The command for a knockon in which `prelude` has run first, to plant a fault."""
    return [*KNOCKON[:-1], f"{prelude}\n{KNOCKON[-1]}"]


def on_terminal(command, **env):
    """All that `command` writes to a pseudo-terminal."""
    ours, theirs = os.openpty()
    env = environment(**{"TERM": "xterm"} | env)
    shown = b""
    with subprocess.Popen(command, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown


def until(condition):
    """Wait for something that must happen. The limit only turns a hang into a failure."""
    deadline = time.monotonic() + 120
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return outcome


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def task_graph(*tasks):
    return {task.key: task for task in tasks}


def run(scheduler, *tasks):
    return scheduler.run(task_graph(*tasks), [task.key for task in tasks], lambda key: None)


class Pair:
    """An upstream whose second commit of three removes a keyword, and a downstream that uses it."""

    def __init__(self, folder):
        self.up, self.down = Repo(folder / "upstream"), Repo(folder / "downstream")
        net = "def connect(host{}): ...\n"
        self.old = self.up.commit(
            {"up/__init__.py": "", "up/net.py": net.format(", proxies=None")}, "Start"
        )
        self.broken = self.up.commit({"up/net.py": net.format("")}, "Drop proxies (#7)")
        self.new = self.up.commit({"up/extra.py": "X = 1\n"}, "Add extra")
        use = "from up.net import connect\n\nconnect('é{}', proxies={{}})\n"
        modules = {f"down/m{n}.py": use.format(n) for n in range(6)}
        self.down.commit({"down/__init__.py": "", **modules})
        self.sides = ["--upstream", self.up.path, "--downstream", self.down.path]
        self.breaking = [*self.sides, "--old", self.old, "--new", self.new]
        self.harmless = [*self.sides, "--old", self.broken, "--new", self.new]


def overridden(flags, *others):
    """`flags` and then `others`, which replace those of the same name: none may be repeated."""
    kept = list(flags)
    for name in others:
        if str(name).startswith("--") and (name := name.partition("=")[0]) in kept:
            del kept[kept.index(name) : kept.index(name) + 2]
    return [*kept, *others]

"""Real `dask scheduler` and `dask worker` processes, on loopback only."""

import json
import subprocess
import sys

import psutil
from distributed import Status, get_worker

from pipeline.engine import memo
from tests.support.commands import ROOT, environment, until
from tests.support.repos import write_files

# Loaded into every process. It stands for another machine: folders named `upstream` and
# `downstream` cannot be read, git cannot be run, and nothing may connect beyond loopback.
_GUARD = """
import os, sys

def guard(event, args):
    if event == "socket.connect" and isinstance(args[1], tuple) and args[1][0] != "127.0.0.1":
        raise PermissionError(f"only loopback may be reached, not {args[1]}")
    if event in ("open", "os.scandir", "os.listdir") and isinstance(args[0], (str, os.PathLike)):
        if {"upstream", "downstream"} & set(str(args[0]).split(os.sep)):
            raise PermissionError(f"no shared disk: {args[0]}")
    if event == "subprocess.Popen" and "git" in os.path.basename(str(args[1][0])):
        raise PermissionError("no git here")

sys.addaudithook(guard)
"""
NO_KNOCKON = "sys.modules['pipeline'] = None\n"


def set_status(name, dask_worker):
    dask_worker.status = Status[name]


def pause_own_worker(gate):
    """A task that goes on, until `gate` exists, on a worker that dask has paused."""
    worker = get_worker()
    worker.loop.add_callback(set_status, "paused", worker)
    until(gate.exists)
    return worker.name


def worker_name():
    return get_worker().name


def open_memo(session):
    memo.memo_of(session)


def memos():
    return sorted(memo._memos)


class DaskCluster:
    def __init__(self, folder):
        self.folder = folder
        self.processes = {}

    def __enter__(self):
        found = self.folder / "scheduler.json"
        flags = ["--port", "0", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", found]
        self._start("scheduler", ["scheduler", *flags], NO_KNOCKON)
        try:
            until(lambda: found.exists() and found.read_text().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(found.read_text())["address"]
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def add_workers(self, *names, prelude=""):
        """`prelude` is Python that runs first in each."""
        for name in names:
            flags = ["--name", name, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
            flags += ["--dashboard-address", "127.0.0.1:0", "--local-directory", self.folder]
            self._start(name, ["worker", self.address, *flags], prelude)
        for name in names:
            until(lambda name=name: "Registered to" in (self.folder / name / "log").read_text())

    def kill(self, name):
        process = self.processes.pop(name)
        if process.poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
        process.wait()

    def _start(self, name, arguments, prelude):
        launch = _GUARD + prelude + "from dask.__main__ import main\nmain()\n"
        home = write_files(self.folder / name, {"launch.py": launch})
        command = [sys.executable, "launch.py", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        with open(home / "log", "wb") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=home,
                env=environment(PYTHONPATH=str(ROOT)),
                stdout=log,
                stderr=log,
            )

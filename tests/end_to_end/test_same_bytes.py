"""A report does not depend on where it was computed."""

import json

import pytest

from tests.support.clusters import DaskCluster
from tests.support.commands import START_METHODS, knockon
from tests.support.repos import write_files

# A worker that dies as it ends its first task, holding payloads that others need.
DIES_IN_FIRST_TASK = """
from pipeline.schedulers import remote
def execute(*args, original=remote.execute):
    original(*args)
    os._exit(9)
remote.execute = execute
"""


def report(pair, command, *flags, **env):
    done = knockon(command, *pair.breaking, "--format", "json", *flags, **env)
    assert (done.returncode, done.stderr) == (1, "")
    assert json.loads(done.stdout)["result"] == "breaks"
    return done.stdout


@pytest.mark.parametrize("command", ["check", "history"])
def test_every_scheduler_gives_the_same_bytes(pair, cluster, command):
    expected = report(pair, command, "--scheduler", "sync", PYTHONHASHSEED="1")
    for count, method in enumerate(START_METHODS, 2):
        assert report(pair, command, "--jobs", count, KNOCKON_START_METHOD=method) == expected
    assert report(pair, command, "--scheduler", cluster.address) == expected


@pytest.mark.parametrize("folder", ["lib", "site-packages"])
def test_context_reaches_every_worker(cluster, tmp_path, folder):
    engine = "from base import Module\nclass Engine(Module):\n    def {}(self): ...\n"
    files = {
        "old/up/__init__.py": engine.format("stop"),
        "new/up/__init__.py": engine.format("other"),
        "downstream/down/__init__.py": "from up import Engine\nEngine().stop()\n",
        f"{folder}/base.py": "class Module:\n    def stop(self): ...\n",
    }
    write_files(tmp_path, files)
    flags = [f"--{side}={tmp_path / side}" for side in ("old", "new", "downstream")]
    assert knockon("check", *flags, "--scheduler=sync").returncode == 1
    for where in "--jobs=2", f"--scheduler={cluster.address}":
        done = knockon("check", *flags, f"--context={tmp_path / folder}", where)
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("command", ["check", "history"])
def test_a_cluster_worker_that_dies_in_mid_run_changes_no_byte(pair, tmp_path, command):
    expected = report(pair, command, "--scheduler", "sync")
    with DaskCluster(tmp_path) as cluster:
        cluster.add_workers("steady")
        cluster.add_workers("doomed", prelude=DIES_IN_FIRST_TASK)
        assert report(pair, command, "--scheduler", cluster.address) == expected
        assert cluster.processes["doomed"].poll() == 9

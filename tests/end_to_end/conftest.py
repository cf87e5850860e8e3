import json
from functools import partial

import pytest

from tests.support.clusters import DaskCluster
from tests.support.commands import Pair, run_here
from tests.support.locked import Shop


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return Pair(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers, for tests that leave them as they are."""
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as running:
        running.add_workers("first", "second")
        yield running


@pytest.fixture
def cli(capsysbinary):
    return partial(run_here, capsysbinary)


@pytest.fixture
def cli_json(cli):
    """The exit code and the report of a command that must have nothing to say on stderr."""

    def run(*args):
        done = cli(*args, "--format=json")
        assert done.stderr == ""
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.fixture
def shop(tmp_path, monkeypatch):
    return Shop(tmp_path, monkeypatch)

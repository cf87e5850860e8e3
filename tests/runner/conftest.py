import pytest

from tests.runner.clusters import DaskCluster
from tests.runner.support import Pair


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    return Pair(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers, for tests that leave them as they are."""
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as running:
        running.add_workers("first", "second")
        yield running

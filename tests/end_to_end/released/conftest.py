import pytest

from tests.end_to_end.released.surface import Project


@pytest.fixture(scope="package")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("released"))

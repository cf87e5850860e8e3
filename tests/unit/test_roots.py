"""Each package of a snapshot has its own version, and a stub proves no older failure."""

import pytest

import pipeline
from tests.support.repos import write_files


@pytest.mark.parametrize("version", ["other.__version__", "metadata.version('other')"])
@pytest.mark.parametrize(("bound", "result"), [("6", "pass"), ("7", "breaks")])
def test_a_second_package_has_its_own_version(version, bound, result, tmp_path):
    old = {"up/__init__.py": "", "other/__init__.py": "__version__ = '5.0'\ndef f(): ...\n"}
    new = {"up/__init__.py": "", "other/__init__.py": "__version__ = '6.0'\n"}
    use = f"import other\nfrom importlib import metadata\nif {version} < '{bound}': other.f()\n"
    report = pipeline.check(
        old=write_files(tmp_path / "old", old),
        new=write_files(tmp_path / "new", new),
        downstream=write_files(tmp_path / "down", {"down/__init__.py": use}),
        package=["up", "other"],
        old_version="1.0",
        new_version="1.1",
        scheduler="sync",
    )
    assert report.result == result


def test_an_audit_does_not_go_by_what_a_stub_leaves_out(tmp_path):
    upstream = (
        "import random, unittest\nclass R(random.Random): ...\nclass T(unittest.TestCase): ..."
    )
    use = "import up\nup.R().gauss_next\nup.T().assertEquals\nup.gone\n"
    report = pipeline.audit(
        new=write_files(tmp_path / "new", {"up/__init__.py": upstream}),
        downstream=write_files(tmp_path / "down", {"down/__init__.py": use}),
        scheduler="sync",
    )
    assert [finding.line for finding in report.findings] == [4]

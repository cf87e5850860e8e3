"""The suite's own rule for skips, in `tests/conftest.py`."""

import re
import sys

import pytest

from tests.support.commands import ROOT, knockon
from tests.support.repos import write_files

TESTS = """
import pytest

@pytest.mark.skip_on(True, reason="another platform")
def test_elsewhere(): assert False

@pytest.mark.skip_on(False, reason="this platform")
def test_inside(): pytest.skip("no tool")

@pytest.mark.skipif(True, reason="no tool")
def test_marked(): ...

@pytest.mark.xfail(reason="a known fault")
def test_known(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "code", "counts"),
    [("", 0, "4 skipped, 1 xfailed"), ("true", 1, "1 failed, 1 skipped, 1 xfailed, 2 errors")],
)
def test_only_a_skip_for_another_platform_passes_in_ci(tmp_path, ci, code, counts):
    files = {"test_a.py": TESTS, "test_b.py": "import pytest\npytest.importorskip('nonesuch')\n"}
    write_files(tmp_path, files | {"conftest.py": (ROOT / "tests" / "conftest.py").read_bytes()})
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    done = knockon(command=command, cwd=tmp_path, CI=ci, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (done.returncode, re.findall(r"^(\d.*) in ", done.stdout, re.M)) == (code, [counts])

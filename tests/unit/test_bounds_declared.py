"""The ranges that `bounds` reads from each kind of metadata."""

import pytest

from pipeline.bounds.declared import declared_in
from pipeline.sources.folder import read_folder
from tests.support.repos import write_files

POETRY = """
[tool.poetry.dependencies]
python = "^3.9"
a = "^1.2.3"
b = "^0.2"
c = { version = "~1.2", extras = ["x"], python = ">=3.10" }
d = "*"
e = "1.0 || >= 2.1, < 3"
"""
PYPROJECT = """
[project]
name = "down"
dependencies = ["A_b>=1,<3", "c>=1; python_version < '3.12'", "c>=2; python_version >= '3.12'"]
optional-dependencies = { x = ["a-b>=2", "d~=1.4"], all = ["down[x]"] }
"""
METADATA = """Name: down
Requires-Dist: a (>=1.0)
Requires-Dist: b<2; extra == "x"
Requires-Dist: enum34; python_version < "3.4"

Requires-Dist: in-the-description
"""
DYNAMIC = "[project]\nname = 'down'\ndynamic = ['dependencies']\n"


@pytest.fixture
def read(tmp_path):
    def run(files):
        root = write_files(tmp_path / "down", {"down/__init__.py": ""} | files)
        declared, warnings = declared_in(read_folder(str(root)))
        return {name: each.text for name, each in declared.items()}, warnings

    return run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": PYPROJECT}, {"a-b": ">=1,<3", "c": ">=1 or >=2", "d": "~=1.4"}),
        ({"PKG-INFO": METADATA}, {"a": ">=1.0", "b": "<2"}),
        (
            {"pyproject.toml": POETRY},
            {
                "a": ">=1.2.3,<2",
                "b": ">=0.2,<0.3",
                "c": ">=1.2,<1.3",
                "d": "",
                "e": "==1.0 or >=2.1,<3",
            },
        ),
        (
            {"setup.cfg": "[options]\ninstall_requires =\n a>=1\n[options.extras_require]\nx=b"},
            {"a": ">=1", "b": ""},
        ),
        (
            {
                "pyproject.toml": DYNAMIC,
                "setup.py": "R = ['a>=1']\nsetup(install_requires=R + ['b<2'])",
            },
            {"a": ">=1", "b": "<2"},
        ),
        (
            {
                "pyproject.toml": DYNAMIC + "[tool.setuptools.dynamic]\ndependencies.file = 'r/a'",
                "r/a": "-r b.in\na>=1 \\\n --hash=sha256:00\n",
                "r/b.in": "-r a\nb\n",
            },
            {"a": ">=1", "b": ""},
        ),
    ],
)
def test_each_kind_of_file(read, files, expected):
    assert read(files) == (expected, [])


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"setup.py": "setup(install_requires=computed())"}, "`install_requires`"),
        ({"pyproject.toml": DYNAMIC}, "`dependencies`"),
        ({"pyproject.toml": "[project"}, "malformed"),
        ({"requirements.txt": "a @ file:///a.whl"}, "URL"),
        ({"requirements.txt": "a >>= 1"}, "not a requirement"),
    ],
)
def test_what_is_not_read_is_named(read, files, said):
    declared, (warning,) = read(files)
    assert declared == {} and said in warning

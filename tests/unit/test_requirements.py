"""What a project's metadata says that it needs."""

import pytest

from stages.model.manifest import Requirements
from stages.verify import Listing
from stages.verify.requirements import requirements_of

STATED = Requirements(("a_b",), ("c",), ("d",), ("a_b",))
FILES = {
    "METADATA": "Name: up\nRequires-Dist: A.b[x] (>=1)\nRequires-Dist: c; os_name == 'nt'\n"
    "Requires-Dist: d ; extra == 'e'\n\nRequires-Dist: prose",
    "pyproject.toml": "[project]\ndependencies = ['a-b[x]', \"c; os_name == 'nt'\"]\n"
    "optional-dependencies.e = ['d']",
    "setup.cfg": "[options]\ninstall_requires =\n  a-b[x]\n  c; os_name == 'nt'\n"
    "[options.extras_require]\ne = d",
    "setup.py": "setup(install_requires=['a-b[x]', 'c; os_name'], extras_require={'e': ['d']})",
}
POETRY = """[tool.poetry.dependencies]
python = "^3.11"
a-b = { extras = ["x"] }
c = { python = "<3.12" }
d = { optional = true }
"""


def read(name, text):
    listing = Listing(label="it", origin="it", files={name: "0"}, read=lambda _: text.encode())
    return requirements_of(listing)


@pytest.mark.parametrize(("name", "text"), [*FILES.items(), ("pyproject.toml", POETRY)])
def test_each_kind_of_file_says_the_same(name, text):
    assert read(name, text) == STATED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("PKG-INFO", "Name: up\n"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']"),
        ("pyproject.toml", "project = 1"),
        ("pyproject.toml", "["),
        ("setup.cfg", "[options]\ninstall_requires = file: needs.txt"),
        ("setup.cfg", "no section"),
        ("setup.py", "setup(install_requires=NEEDS)"),
        ("setup.py", "setup(install_requires=['a', other, {[]}])"),
        ("setup.py", "setup(install_requires=[{[]}])"),
        ("setup.py", "print 'install_requires'"),
    ],
)
def test_a_list_that_is_computed_or_malformed_is_not_known(name, text):
    assert read(name, text) is None

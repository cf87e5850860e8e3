"""No output overwrites a file that a run reads, even one that is not named like source."""

import pytest

from tests.support.repos import write_files

OUTPUTS = [
    ["check", "--report=json={}"],
    ["check", "--baseline={}", "--update-baseline"],
    ["stage", "verify", "--dump={}"],
    ["stage", "relate", "--dump={}"],
]


@pytest.fixture
def write_to(cli, tmp_path):
    files = {"old/up/__init__.py": "a = 1\n", "new/up/__init__.py": "a = 2\n"}
    write_files(tmp_path, files | {"down/down/__init__.py": "import up\n"})
    sides = [f"--{side}={tmp_path / side}" for side in ("old", "new")]

    def run(output, name, text="\n"):
        path = write_files(tmp_path / "down", {name: text}) / name
        words = [each.format(path) for each in output]
        done = cli(*words, *sides, f"--downstream={tmp_path / 'down'}")
        return "one of this run's inputs" in done.stderr, path.read_text() == text

    return run


@pytest.mark.parametrize("output", OUTPUTS, ids=" ".join)
@pytest.mark.parametrize("name", ["notes/tour.ipynb", ".gitmodules", "down/.gitignore"])
def test_a_file_that_is_read_but_not_checked_is_kept(write_to, output, name):
    assert write_to(output, name) == (True, True)


@pytest.mark.parametrize("output", OUTPUTS, ids=" ".join)
def test_the_file_behind_a_linked_module_is_kept(write_to, output, tmp_path):
    (tmp_path / "down/down/linked.py").symlink_to("../code.txt")
    assert write_to(output, "code.txt") == (True, True)


@pytest.mark.parametrize("output", OUTPUTS, ids=" ".join)
def test_another_file_of_the_project_is_replaced(write_to, output):
    assert write_to(output, "out.json") == write_to(output, "out") == (False, False)


def test_a_script_with_no_extension_is_kept(write_to):
    assert write_to(OUTPUTS[0], "bin/tool", "#!/usr/bin/env python\n") == (True, True)

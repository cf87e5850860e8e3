"""The CI recipes in configs/ must keep up with the command line."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pipeline.cli.check import check

RECIPES = sorted((Path(__file__).parents[2] / "configs").glob("*.yml"))


def strings(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from strings(child)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.name)
def test_the_command_line_takes_each_command(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(strings(yaml.safe_load(recipe.read_bytes()))).replace("\\\n", " ")
    commands = re.findall(r'knockon"? check ([^|\n]*)', script)
    assert commands
    written = set()
    for command in commands:
        given = check.make_context("check", shlex.split(command.replace("$$work/", ""))).params
        assert given["upstream"] and (given["base"] or given["old"])
        written |= set(given["report"])
    assert set(re.findall(r"^knockon\.\w+$", script, re.MULTILINE)) <= written


@pytest.mark.skipif(
    not shutil.which("actionlint"),
    reason="no actionlint on PATH; scripts/test gets it if micromamba is",
)
def test_the_workflows_pass_actionlint():
    workflows = [path for path in RECIPES if path.name.startswith("github-")]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout) == (3, 0, "")

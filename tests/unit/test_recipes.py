"""The CI recipes in configs/ must keep up with the command line."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pipeline.cli.check import check, deps
from pipeline.locks.read import find_locks

ROOT = Path(__file__).parents[2]
RECIPES = sorted((ROOT / "configs").glob("*.yml"))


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
    commands = re.findall(r'knockon"? (check|deps) ([^|\n]*)', script)
    assert commands
    written = set()
    for name, flags in commands:
        command = {"check": check, "deps": deps}[name]
        given = command.make_context(name, shlex.split(flags.replace("$$work/", ""))).params
        assert (name == "deps" or given["upstream"]) and (given["base"] or given["old"])
        written |= set(given["report"])
    assert set(re.findall(r"^knockon\.\w+$", script, re.MULTILINE)) <= written


@pytest.mark.skipif(
    not shutil.which("actionlint"),
    reason="no actionlint on PATH; scripts/test gets it if micromamba is",
)
def test_the_workflows_pass_actionlint():
    workflows = [path for path in RECIPES if path.name.startswith("github-")]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout) == (4, 0, "")


def test_the_hook_runs_for_the_locks_that_deps_finds():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    assert (hook["entry"], hook["pass_filenames"]) == (f"knockon {deps.name}", False)
    locks = {"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "pylock.dev.toml"}
    locks |= {"requirements.txt", "requirements-dev.txt", "requirements/base.txt"}
    paths = locks | {"Cargo.lock", "pyproject.toml", "docs/requirements.txt", "requirements.in"}
    assert {path for path in paths if re.search(hook["files"], path)} == locks
    assert set(find_locks(paths)) == locks

"""The wheel, installed, and the digest by which two installations know each other."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from pipeline.version import __version__, code_digest
from tests.support.commands import ROOT, START_METHODS, environment, knockon
from tests.support.repos import write_files


def test_the_version_is_the_distributions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == __version__


def test_the_digest_follows_the_code_but_not_its_place_or_line_ends(tmp_path):
    def digest():
        code = "from pipeline.version import code_digest; print(code_digest())"
        return knockon(command=[sys.executable, "-c", code], cwd=tmp_path).stdout.strip()

    for package in "pipeline", "stages":
        shutil.copytree(ROOT / package, tmp_path / package)
    source = tmp_path / "stages" / "rules" / "catalog.py"
    source.write_bytes(source.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert digest() == code_digest()
    source.write_bytes(source.read_bytes() + b"#")
    assert digest() not in ("", code_digest())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `knockon` of a new environment, which borrows only our dependencies."""
    folder = tmp_path_factory.mktemp("installed")

    def python(*args):
        env = environment(PYTHONPATH="")
        done = subprocess.run([sys.executable, *map(str, args)], env=env, capture_output=True)
        assert done.returncode == 0, done.stderr

    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    python("-m", "venv", "--without-pip", folder / "env")
    paths = sysconfig.get_paths("venv", {"base": folder / "env", "platbase": folder / "env"})
    wheel = next(folder.glob("*.whl"))
    python("-m", "pip", "--python", folder / "env", "install", "--no-deps", "--no-index", wheel)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return shutil.which("knockon", path=paths["scripts"])


@pytest.mark.parametrize("method", START_METHODS)
def test_it_works_from_a_folder_that_has_its_own_pipeline(installed, pair, tmp_path, method):
    trap = "raise SystemExit('the wrong one')\n"
    use = "from up.net import connect\nconnect('h', proxies=1)\n"
    write_files(tmp_path, {"pipeline/__init__.py": trap, "pipeline/use.py": use, "stages.py": trap})
    flags = ["--upstream", pair.up.path, "--old", pair.old, "--new", pair.new, "--jobs", "2"]
    flags += ["--downstream-package", "pipeline", "--format", "json", "--report", "html=out.html"]
    env = {"PYTHONPATH": "", "KNOCKON_START_METHOD": method}
    done = knockon("check", *flags, command=[installed], cwd=tmp_path, **env)
    assert (done.returncode, done.stderr) == (1, "")
    assert [finding["file"] for finding in json.loads(done.stdout)["findings"]] == [
        "pipeline/use.py"
    ]


def test_the_wheel_holds_the_preset_and_the_rule_examples(installed, pair):
    packages = ["--package", "up", "--downstream-package", "down", "--config", "vllm-ascend"]
    done = knockon("check", *pair.harmless, *packages, command=[installed], PYTHONPATH="")
    assert (done.returncode, done.stderr) == (0, "")
    rule = knockon("rules", "member-removed", command=[installed], PYTHONPATH="")
    assert (rule.returncode, rule.stdout) == (0, knockon("rules", "member-removed").stdout)

"""No silent pass: warnings, `--strict`, and outputs that would destroy an input."""

import json

import pytest

import pipeline
from tests.support.repos import Repo, write_files


@pytest.fixture
def up(tmp_path):
    repo = Repo(tmp_path / "up")
    for tag, code in ("v1", "def f(): ...\n"), ("v2", ""):
        repo.commit({"up/__init__.py": code})
        repo.git("tag", tag)
    return repo


@pytest.fixture
def down(tmp_path):
    return write_files(tmp_path / "down", {"down/__init__.py": "import up\n\nup.f()\n"})


@pytest.fixture
def check(cli, up, down):
    return lambda *flags: cli("check", "--upstream", up.path, "--downstream", down, *flags)


@pytest.fixture
def warned(check):
    return lambda *flags: " ".join(json.loads(check(*flags, "--format=json").stdout)["warnings"])


def test_a_sound_range_has_none(warned):
    assert warned("--old=v1", "--new=v2") == warned("--old=v1") == ""


def test_ends_that_are_swapped_or_the_same(warned):
    assert "swapped" in warned("--old=v2", "--new=v1")
    assert "the same commit" in warned("--old=v2", "--new=main")


def test_releases_that_are_swapped_or_the_same(tmp_path, down):
    one, two = (
        write_files(tmp_path / v, {"up/__init__.py": f"__version__ = '{v}'"})
        for v in ("1.0", "2.0")
    )
    for old, words in (two, "swapped"), (one, "are both"):
        (warning,) = pipeline.check(old=old, new=one, downstream=down, scheduler="sync").warnings
        assert words in warning


def test_a_name_that_is_a_tag_and_a_branch(warned, up):
    up.git("branch", "v1", "main")
    assert "v1 is both a tag and a branch" in warned("--old=v1", "--new=v2")
    assert warned("--old=tags/v1", "--new=v2") == ""


def test_uncommitted_edits_under_base(warned, up):
    up.write({"up/extra.py": "", "notes.txt": ""})
    assert "uncommitted edits of up/extra.py." in warned("--base=v1")


@pytest.mark.parametrize("edit", ["README", "up/extra.py"])
def test_a_downstream_that_never_uses_upstream(warned, up, down, edit):
    up.commit({edit: ""})
    write_files(down, {"down/__init__.py": "import json\n"})
    assert "nothing in down uses up" in warned("--old=v2", "--new=main")


def test_a_pass_in_which_most_sites_are_undecided(warned, up, down):
    up.commit({"up/__init__.py": "import torch\nclass Net(torch.Base): ...\n"})
    up.commit({"up/extra.py": ""})
    uses = "".join(f"    net.a{n}\n" for n in range(5))
    write_files(down, {"down/__init__.py": f"import up\ndef f(net: up.Net):\n{uses}"})
    assert "could not be decided" in warned("--old=main~1", "--new=main")


def test_strict_exits_2_after_the_report(check, up, down):
    done = check("--old=v2", "--new=v2", "--strict")
    assert done.returncode == 2 and "warning: old and new" in done.stdout
    assert check("--old=v1", "--new=v2", "--strict").returncode == 1
    with pytest.raises(pipeline.KnockonError, match="the same commit"):
        pipeline.check(upstream=up.path, old="v2", new="v2", downstream=down, strict=True)


@pytest.mark.parametrize("flags", [["--upstream=x"], ["--old=v1"], ["-j1", "--jobs=2"]])
def test_an_option_with_one_value_is_refused_twice(check, flags):
    done = check("--old=v1", *flags)
    assert done.returncode == 2 and "takes one value, and is given 2 times" in done.stderr


@pytest.mark.parametrize("name", ["down/down/m.py", "up/up/__init__.py", "known.json", "k.toml"])
def test_a_report_overwrites_no_input(check, tmp_path, name):
    baseline = '{"format": 1, "findings": []}'
    write_files(tmp_path, {"known.json": baseline, "k.toml": "", "down/down/m.py": ""})
    before = (tmp_path / name).read_bytes()
    given = [f"--baseline={tmp_path}/known.json", f"--config={tmp_path}/k.toml"]
    done = check("--old=v1", *given, f"--report=json={tmp_path / name}")
    assert (done.returncode, (tmp_path / name).read_bytes()) == (2, before)


def test_a_baseline_overwrites_no_empty_module(check, up):
    done = check("--old=v1", f"--baseline={up.path}/up/__init__.py", "--update-baseline")
    assert done.returncode == 2 and (up.path / "up/__init__.py").read_bytes() == b""


def test_a_baseline_update_keeps_what_it_cannot_judge_and_says_what_it_drops(check, down, tmp_path):
    write_files(down, {"tests/test_a.py": "import up\n"})
    entries = [
        {"file": "down/__init__.py", "symbol": "other.f", "reason": "another upstream"},
        {"file": "tests/test_a.py", "symbol": "up.f", "reason": "not read"},
        {"file": "down/__init__.py", "symbol": "up.g", "reason": "mended"},
        {"file": "down/deleted.py", "symbol": "up.f", "reason": "deleted"},
    ]
    known = [{"downstream": "down", "fingerprint": e["reason"], **e} for e in entries]
    path = tmp_path / "known.json"
    path.write_text(json.dumps({"format": 1, "findings": known}))
    update = [f"--baseline={path}", "--update-baseline", "--downstream-package=down"]

    def reasons():
        return {each.get("reason") for each in json.loads(path.read_text())["findings"]}

    check("--old=v2", "--new=v1", *update)
    assert reasons() == {each["reason"] for each in entries}
    said = check("--old=v1", "--new=v2", *update).stdout
    assert reasons() == {"another upstream", "not read", None}
    assert said.count("was dropped") == 2 and "its reason was: mended" in said


@pytest.fixture
def named(warned, down):
    """The warnings about a downstream with these files too, on disk and in the commit."""

    def run(files, submodule=""):
        repo = Repo(down)
        repo.commit(files)
        if submodule:
            (down / submodule).mkdir(parents=True)
            repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{submodule}")
            repo.git("commit", "--quiet", "--message=Add a submodule")
        return [warned("--old=v1", *where) for where in ([], ["--downstream-rev=HEAD"])]

    return run


def test_a_script_with_no_extension_is_named(named):
    files = {
        "bin/job": "#!/usr/bin/env python3\nimport up\n",
        "bin/tool-1.2": "#!/usr/bin/env -S uv run --script\nfrom up import f\n",
        "bin/plain": "#!/usr/bin/python\nprint('up')\n",
        "bin/shell": "#!/bin/sh\nimport up\n",
        "build/scripts-3.12/job": "#!python\nimport up\n",
    }
    for said in named(files):
        assert said.startswith("bin/job, bin/tool-1.2 in ")


def test_only_the_imports_in_a_notebooks_code_count(named):
    def notebook(kind, *lines):
        cell = {"cell_type": kind, "source": lines, "outputs": [{"text": ["import up\n"]}]}
        return json.dumps({"cells": [cell], "metadata": {"kernelspec": {"name": "up"}}})

    files = {
        "a.ipynb": notebook("code", "# import up\n", "print('up')"),
        "b.ipynb": notebook("markdown", "import up"),
        "c.ipynb": notebook("code", "%matplotlib inline\n", "from up import f"),
        "d.ipynb": json.dumps({"worksheets": [{"cells": [{"input": "import up"}]}]}),
        "e.ipynb": '<<<<<<< HEAD\n"import up"',
    }
    for said in named(files):
        assert said.startswith("c.ipynb, d.ipynb, e.ipynb in ")


@pytest.mark.parametrize(
    ("path", "url", "is_named"),
    [
        ("third_party/up", "", False),
        ("third_party/library", "../Up.git", False),
        ("third_party/library", "../python-up/", False),
        ("third_party/up", "../up-plugins.git", True),
    ],
)
def test_a_submodule_that_is_upstream_is_not_named(named, path, url, is_named):
    listed = f'[submodule "x"]\n\tpath = {path}\n' + f"\turl = {url}\n" * bool(url)
    assert [path in said for said in named({".gitmodules": listed}, path)] == [is_named] * 2

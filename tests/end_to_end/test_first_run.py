"""The README's first run, on real releases from the index that pip or uv is set to use."""

import json

import pytest

from tests.support.commands import knockon


def test_httpx_0_28_breaks_starlettes_test_client(tmp_path):
    flags = ["--upstream", "pypi:httpx", "--old", "0.27.2", "--new", "0.28.0"]
    flags += ["--downstream", "pypi:starlette==0.32.0.post1"]
    done = knockon("check", *flags, "--report", "json=report.json", cwd=tmp_path)
    if done.stderr.startswith("error: cannot get "):
        pytest.skip(f"no package index can be reached: {done.stderr}")
    assert (done.returncode, done.stderr) == (1, "")
    assert "starlette/testclient.py:402" in done.stdout
    findings = json.loads((tmp_path / "report.json").read_bytes())["findings"]
    assert [(f["rule"], f["file"], f["line"]) for f in findings if f["severity"] == "break"] == [
        ("call-unexpected-keyword", "starlette/testclient.py", 402)
    ]

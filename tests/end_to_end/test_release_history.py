"""`history` and `--blame` over releases, from an index in a folder."""

import pytest

import pipeline
from pipeline.reports import FORMATS
from tests.support.folder_index import FolderIndex
from tests.support.repos import write_files
from tests.support.sources import refusal

BOTH, ONLY_F, ONLY_G = "def f(): ...\ndef g(): ...\n", "def f(): ...\n", "def g(): ...\n"


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = FolderIndex(tmp_path / "index", monkeypatch)
    releases = {"1.0": BOTH, "1.1": ONLY_F, "1.2rc1": "", "1.2.10.post10": BOTH, "1.10": ONLY_G}
    index.publish("up", releases | {"2.0": ONLY_G + "x = 1\n", "3.0": ""})
    return index


@pytest.fixture
def options(tmp_path, index):
    down = write_files(tmp_path / "down", {"down/__init__.py": "import up\nup.f()\nup.g()\n"})
    return {"upstream": "pypi:up", "old": "1.0", "new": "2.0", "downstream": down, "jobs": 1}


def test_each_final_release_is_a_step(options):
    history = pipeline.history(**options)
    steps = [(c.sha, [(f.line, f.status) for f in c.findings]) for c in history.commits]
    assert steps == [
        ("1.1", [(3, "introduced")]),
        ("1.2.10.post10", [(3, "fixed")]),
        ("1.10", [(2, "introduced")]),
        ("2.0", []),
    ]
    assert (history.step, history.last_safe, history.warnings) == ("release", "1.2.10.post10", ())


def test_the_formats_that_name_a_commit_name_the_release(options):
    history = pipeline.history(**options)
    texts = {format: pipeline.render(history, format) for format in FORMATS}
    assert [format for format, text in texts.items() if "up 1.10" not in text] == ["gitlab"]
    assert "last safe release: up 1.2.10.post10, 2 releases before the end" in texts["text"]
    assert "fixed by 1.2.10.post10" in texts["markdown"]
    assert "commit" not in (texts["text"] + texts["markdown"]).lower()


def test_blame_names_the_release(options):
    (finding,) = pipeline.check(**options, blame=True).findings
    assert (finding.line, finding.commit.sha) == (2, "1.10")


def test_a_release_that_cannot_be_had_is_named(options, index):
    index.publish("up", {"1.10": None})
    history = pipeline.history(**options)
    assert [finding.commit.sha for finding in history.open] == ["2.0"]
    assert [warning[:20] for warning in history.warnings] == ["up 1.10 is left out,"]


def test_a_range_that_goes_back_is_refused(options):
    assert "Swap" in refusal(pipeline.history, **options | {"old": "2.0", "new": "1.0"})

"""`usage`: the upstream names that dependents use."""

import json

import jsonschema
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

import pipeline
from pipeline.reports.schema import json_schema
from tests.support.commands import knockon
from tests.support.repos import Repo, write_files
from tests.unit.test_reports import ROUGH

CORE = """\
LIMIT = 3
class Base:
    def __init__(self):
        self.timeout = 1
    def send(self): ...
    def _retry(self): ...
    def unused(self): ...
class Client(Base): ...
class Mixin: ...
class File:
    def close(self): ...
class Socket:
    def close(self): ...
def connect() -> Client: ...
def either() -> File | Socket: ...
def name() -> str: ...
def hidden(x): ...
def never(): ...
"""
UP = {
    "up/__init__.py": "from up._core import LIMIT, Base, Client, Mixin, connect, either, name\n",
    "up/_core.py": CORE,
    "up/tools.py": "def helper(): ...\ndef other(): ...\n",
}
ONE = """\
import up
from up import Client, Mixin
from up._core import connect, hidden

class Mine(Mixin, Client):
    def send(self):
        self._retry()
    def extra(self): ...

client = Client()
client.timeout = up.LIMIT
up.tools.helper = lambda: None
up.tools.added = 1
up.either().close()
len(up.name().upper())
hidden(connect())
"""
TWO = {
    "two/__init__.py": "from up.tools import *\nfrom up import connect, gone\n\nother()\n",
    "two/more.py": "from up._core import hidden\n\nhidden(1).what\n",
    "tests/test_it.py": "from unittest import mock\n\nmock.patch('up.tools.helper')\n",
}


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usage")
    up = Repo(folder / "up")
    up.commit(UP)
    one = write_files(folder / "one", {"one/__init__.py": ONE})
    return {"upstream": up.path, "downstream": [one, write_files(folder / "two", TWO)]}


@pytest.fixture(scope="module")
def usage(given):
    return pipeline.usage(**given, scheduler="sync")


@pytest.fixture(scope="module")
def names(usage):
    return {each.name: each for each in usage.names}


def test_each_use_is_listed_once_under_its_definition(usage):
    found = {
        each.name: [f"{use.how} {use.downstream}:{use.line}" for use in each.uses]
        for each in usage.names
    }
    assert found == {
        "up": ["import one:1"],
        "up._core.Base.__init__": ["call one:10"],
        "up._core.Base._retry": ["call one:7"],
        "up._core.Base.send": ["override one:6"],
        "up._core.Base.timeout": ["set one:11"],
        "up._core.Client": ["import one:2", "subclass one:5", "call one:10"],
        "up._core.File.close": ["call one:14"],
        "up._core.LIMIT": ["read one:11"],
        "up._core.Mixin": ["import one:2", "subclass one:5"],
        "up._core.Socket.close": ["call one:14"],
        "up._core.connect": ["import one:3", "call one:16", "import two:2"],
        "up._core.either": ["call one:14"],
        "up._core.hidden": ["import one:3", "call one:16", "import two:1", "call two:3"],
        "up._core.name": ["call one:15"],
        "up.gone": ["import two:2"],
        "up.tools": ["read one:12", "read one:13", "import two:1"],
        "up.tools.helper": ["patch one:12", "patch two:3"],
        "up.tools.other": ["call two:4"],
    }


def test_a_name_that_a_public_module_hands_on_is_public(usage):
    assert [each.name for each in usage.names if each.private] == [
        "up._core.Base._retry",
        "up._core.File.close",
        "up._core.Socket.close",
        "up._core.hidden",
    ]


def test_a_name_has_its_paths_its_dependents_and_its_place(names):
    connect = names["up._core.connect"]
    assert connect.paths == ("up._core.connect", "up.connect")
    assert (connect.downstreams, connect.counts) == (("one", "two"), {"import": 2, "call": 1})
    assert (connect.definition.file, connect.definition.line) == ("up/_core.py", 14)
    assert names["up.gone"].definition is None
    assert [use.shipped for use in names["up.tools.helper"].uses] == [True, False]


def test_sites_are_counted_as_in_an_audit(given, usage):
    audit = pipeline.audit(**given, scheduler="sync")
    counts = [(each.sites, each.unknown) for each in usage.sections]
    assert counts == [(each.sites, each.unknown) for each in audit.sections]
    assert any(unknown for _, unknown in counts)


def test_text(usage):
    text = pipeline.render(usage, "text")
    assert (
        "public: up._core.connect (up/_core.py:14)\n"
        "  imported as up._core.connect (a private path), up.connect\n"
        "  in one: 1 import, 1 call\n"
        "    --> one/__init__.py:3, 16\n"
        "  in two: 1 import\n"
    ) in text
    assert "private: up._core.hidden" in text and "may still be used" in text
    assert text.splitlines()[-1].startswith("used: 18 names, 4 private, by 2 dependents; 1 unknown")


def test_json_fits_its_schema_and_other_formats_are_refused(usage):
    document = json.loads(pipeline.render(usage, "json"))
    jsonschema.validate(document, json_schema("usage"))
    assert document["schema"] == 1
    with pytest.raises(pipeline.KnockonError, match="text, markdown, json"):
        pipeline.render(usage, "sarif")


@pytest.mark.parametrize("rough", ROUGH, ids=ascii)
def test_text_stays_text(usage, rough):
    def filled(text):
        name = usage.names[0]
        uses = (replace(name.uses[0], downstream=text, file=text),)
        name = replace(name, name=text, paths=(text,), uses=uses)
        upstream = replace(usage.upstream, name=text)
        return replace(usage, upstream=upstream, names=(name,), warnings=(text,))

    def shape(text):
        tokens = MarkdownIt().enable("table").parse(pipeline.render(filled(text), "markdown"))
        inline = [child for token in tokens for child in token.children or ()]
        return [each.type for each in tokens + inline if each.type not in ("text", "code_inline")]

    assert shape(rough) == shape("tame")
    for line in pipeline.render(filled(rough), "text").splitlines():
        assert line.isprintable() and not line.lstrip().startswith("::")


def test_it_runs_in_upstreams_folder_with_the_same_bytes_on_any_workers(given, usage, cluster):
    flags = [f"--downstream={each}" for each in given["downstream"]]
    for where in ("--jobs=3", f"--scheduler={cluster.address}"):
        done = knockon("usage", *flags, where, "--format=json", cwd=given["upstream"])
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout == pipeline.render(usage, "json")


def test_a_revision_of_the_current_folder(given, cli, monkeypatch):
    monkeypatch.chdir(given["upstream"])
    done = cli("usage", "--new=HEAD", "--downstream", given["downstream"][0], "--format=markdown")
    assert "| `up._core.hidden` | `up/_core.py:17` |" in done.stdout
    done = cli("usage")
    assert done.returncode == 2 and "Give --downstream" in done.stderr


def test_warnings(given, cli, tmp_path):
    idle = write_files(tmp_path / "idle", {"idle/__init__.py": "x = 1\n"})
    odd = write_files(tmp_path / "odd", {"odd/__init__.py": "import up\ndef (\n"})
    flags = ["--upstream", given["upstream"], "--downstream", idle, "--downstream", odd]
    done = cli("usage", *flags)
    assert done.returncode == 0 and "cannot read odd/__init__.py" in done.stdout
    assert "nothing in idle uses up" in done.stderr and "odd needs could not be" in done.stderr
    assert cli("usage", *flags, "--strict").returncode == 2
    with pytest.raises(pipeline.KnockonError, match="nothing in idle"):
        pipeline.usage(upstream=given["upstream"], downstream=idle, strict=True, scheduler="sync")


def test_a_keyword_about_findings_is_refused(given):
    with pytest.raises(TypeError, match="baseline"):
        pipeline.usage(**given, baseline="b.json", scheduler="sync")

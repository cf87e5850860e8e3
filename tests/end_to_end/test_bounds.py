"""`bounds`, against an index in a folder."""

import json
from datetime import UTC, datetime

import jsonschema
import pytest
from packaging.version import Version

import pipeline
from pipeline.bounds import reference
from pipeline.reports.schema import json_schema
from tests.support.folder_index import FolderIndex
from tests.support.repos import write_files
from tests.support.sources import refusal

HAS, LACKS = "def f(): ...\ndef g(): ...\n", "def f(): ...\n"
USES = "import up\nup.f()\nup.g()\n"


@pytest.fixture
def index(tmp_path, monkeypatch):
    return FolderIndex(tmp_path / "index", monkeypatch)


@pytest.fixture
def project(tmp_path, index):
    def write(*requirements, files=None):
        toml = f"[project]\nname = 'down'\ndependencies = {json.dumps(requirements)}\n"
        files = {"down/__init__.py": USES, "pyproject.toml": toml} | (files or {})
        return write_files(tmp_path / "down", files)

    return write


def only(downstream, **options):
    (dependency,) = pipeline.bounds(downstream=downstream, jobs=1, **options).dependencies
    return dependency


def test_a_range_that_is_false_on_both_sides(index, project, cli):
    index.publish("up", {"0.9": LACKS, "1.0": LACKS, "1.1": HAS, "1.2": HAS, "2.0": LACKS})
    flags = "bounds", "--downstream", project("up>=1.0"), "--jobs=1"
    done = cli(*flags, "--format=json")
    document = json.loads(done.stdout)
    jsonschema.validate(document, json_schema("bounds"))
    (up,) = document["dependencies"]
    assert (done.returncode, document["result"], document["warnings"]) == (1, "breaks", [])
    assert (up["declared"], up["oldest"], up["newest"]) == (">=1.0", "1.1", "1.2")
    assert (up["reference"], up["basis"]) == ("1.2", "fewest-failures")
    assert [(f["commit"]["sha"], f["line"], f["message"]) for f in up["findings"]] == [
        ("1.0", 3, "`up.g` is not in up 1.0"),
        ("2.0", 3, "`g` was removed from `up`"),
    ]
    for format in ("text", "markdown"):
        text = cli(*flags, f"--format={format}").stdout
        assert "works with 1.1 to 1.2" in text and "up>=1.1,<2.0" in text
        assert text.count("down/__init__.py:3") == 2


def test_a_true_range_passes_whatever_is_outside_it(index, project, cli):
    index.publish("up", {"1.0": LACKS, "1.1": HAS, "1.2rc1": LACKS, "1.2": HAS, "2.0": LACKS})
    done = cli("bounds", "--downstream", project("up>=1.1,<2"), "--jobs=1")
    assert (done.returncode, done.stderr) == (0, "")
    assert "works with 1.1 to 1.2" in done.stdout and "write" not in done.stdout


def test_a_break_that_comes_and_goes_is_a_hole(index, project):
    releases = {"1.0": HAS, "1.1.0": LACKS, "1.1.1": LACKS, "1.2": HAS, "1.3": LACKS, "1.4": HAS}
    index.publish("up", releases | {"1.5": HAS})
    answer = pipeline.bounds(downstream=project("up[fast]>=1.0; os_name == 'posix'"), jobs=1)
    (up,) = answer.dependencies
    assert "works with 1.4 to 1.5, and also with 1.0, 1.2\n" in pipeline.render(answer, "text")
    assert (up.oldest, up.newest) == ("1.4", "1.5")
    assert up.requirements == ('up[fast]>=1.0,!=1.1.*,!=1.3; os_name == "posix"',)


@pytest.mark.parametrize(
    ("files", "options", "basis"),
    [
        ({"requirements.txt": "up==1.0\n"}, {}, "locked"),
        (
            {
                ".venv/pyvenv.cfg": "",
                ".venv/Lib/site-packages/up-1.0.dist-info/METADATA": "Name: up\nVersion: 1.0\n",
            },
            {},
            "installed",
        ),
        ({"requirements.txt": "up==2.0\n"}, {"upstream": "pypi:up==1.0"}, "given"),
    ],
)
def test_the_release_in_use_is_taken_to_work(index, project, files, options, basis):
    index.publish("up", {"1.0": HAS, "1.1": HAS, "2.0": LACKS})
    up = only(project("up", files=files), **options)
    assert (up.reference, up.basis, up.requirements) == ("1.0", basis, ("up<2.0",))


def test_a_released_downstream_is_judged_from_the_release_of_its_day(index, monkeypatch):
    index.publish("up", {"1.0": HAS, "1.1": HAS, "1.2": HAS})
    wheel = index.publish("down", {"5.0": USES}, requires=["up>=1"])
    years = {"up": {"1.0": 2020, "1.1": 2021, "1.2": 2023}, "down": {"5.0": 2022}}

    def times(name, _cache):
        return {Version(v): datetime(year, 1, 1, tzinfo=UTC) for v, year in years[name].items()}

    monkeypatch.setattr(reference, "upload_times", times)
    up = only(wheel)
    assert (up.reference, up.basis, up.newest) == ("1.1", "contemporary", "1.2")


def test_a_yanked_release_counts_only_if_it_works(index, project, monkeypatch):
    index.publish("up", {"1.0": LACKS, "1.1": HAS, "1.2": HAS, "1.3": LACKS, "1.4": HAS})
    links = [
        f'<a href="{path.as_uri()}" {"data-yanked=bad" * (path.name[5] in "13")}>x</a>'
        for path in index.folder.iterdir()
    ]
    page = write_files(index.folder.parent / "page", {"links.html": "".join(links)})
    monkeypatch.setenv("PIP_FIND_LINKS", str(page / "links.html"))
    up = only(project("up>=1.0"))
    assert [each.version for each in up.releases if each.yanked] == ["1.1", "1.3"]
    assert (up.oldest, up.newest, up.requirements) == ("1.1", "1.4", ("up>=1.1",))


def test_what_fails_with_every_release_does_not_count(index, project):
    index.publish("up", {"1.0": LACKS, "1.1": LACKS + "x = 1\n"})
    assert only(project("up")).result == "pass"


def test_a_reference_that_fails_where_another_release_works_is_named(index, project):
    index.publish("up", {"1.0": HAS, "2.0": LACKS})
    answer = pipeline.bounds(downstream=project("up"), upstream="pypi:up==2.0", jobs=1)
    (warning,) = answer.warnings
    assert "down/__init__.py:3 fails with up 2.0" in warning and "pypi:up==1.0" in warning


def test_what_cannot_be_had_is_named_and_is_no_pass(index, project):
    index.publish("up", {"1.0": None, "1.1": HAS, "1.2": "def (", "1.3": HAS})
    index.publish("idle", {"1.0": ""})
    down = project("up", "lost", "idle")
    answer = pipeline.bounds(downstream=down, jobs=1)
    assert [(each.name, each.result, each.oldest, each.newest) for each in answer.dependencies] == [
        ("idle", "unused", None, None),
        ("lost", "unchecked", None, None),
        ("up", "review", "1.1", "1.3"),
    ]
    assert [each.partition(" is not")[0] for each in answer.warnings] == [
        "lost",
        "up 1.0",
        "up 1.2",
    ]
    assert "strict" in refusal(pipeline.bounds, downstream=down, jobs=1, strict=True)


@pytest.mark.parametrize(
    "files",
    [
        {"down/__init__.py": "import up\nup.g()  # knockon: ignore[name-removed] unused\n"},
        {"knockon.toml": "[[ignore]]\nsymbol = 'up.g'\nreason = 'unused'\n"},
    ],
)
def test_suppressions_apply(index, project, files):
    index.publish("up", {"1.0": LACKS, "1.1": HAS})
    up = only(project("up", files=files))
    assert (up.result, up.oldest) == ("pass", "1.0")


def test_a_break_in_a_test_is_only_a_review(index, project):
    index.publish("up", {"1.0": LACKS, "1.1": HAS})
    up = only(project("up", files={"down/__init__.py": "import up\n", "tests/test_it.py": USES}))
    assert (up.result, up.oldest, up.findings[0].file) == ("review", "1.0", "tests/test_it.py")


def test_the_configs_package_is_for_its_own_upstream(index, project):
    index.publish("up", {"1.0": LACKS, "1.1": HAS})
    assert only(project("up", files={"knockon.toml": "package = ['other']\n"})).oldest == "1.1"


@pytest.mark.parametrize(
    ("requirements", "upstream", "said"),
    [
        ((), None, "declares no dependency"),
        (("up",), "../up", "names no project"),
        (("up>=9",), None, "no final release"),
        (("up>=1",), "pypi:up==0.1", "outside the declared range"),
    ],
)
def test_refusals(index, project, requirements, upstream, said):
    index.publish("up", {"1.0": HAS})
    assert said in refusal(only, project(*requirements), upstream=upstream)

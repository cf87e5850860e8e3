"""`--context`: what each kind of source puts in view, and what hides it."""

import json
import shutil

import pytest

from pipeline import Session
from pipeline.cli import run
from pipeline.sources.blobs import DiskBlobs
from tests.support.repos import Repo, write_files
from tests.support.sources import loader, posix_only, refusal, sdist, texts, wheel

BASE = {"base/__init__.py": "class Module:\n    def stop(self, now=0): ...\n"}
OLD = "from base import Module\nclass Engine(Module):\n    def stop(self, now=0): ...\n"
NEW = "from base import Module\nclass Engine(Module): ...\n"
# Only with `base` in view is it known that `stop` still exists at new.
DOWN = {"down/__init__.py": "from up import Engine\nEngine().stop(now=1)\n"}
SITE = "lib/python3.12/site-packages"


@pytest.fixture
def sides(tmp_path):
    files = {"old": {"up/__init__.py": OLD}, "new": {"up/__init__.py": NEW}, "downstream": DOWN}
    return {side: write_files(tmp_path / side, each) for side, each in files.items()}


@pytest.fixture
def context_of(tmp_path, sides):
    def load(*sources, **options):
        return loader(tmp_path)(**sides | options, context=sources).context["down"]

    return load


def environment(folder, files):
    installed = {f"{SITE}/{path}": text for path, text in files.items()}
    return write_files(folder, {"pyvenv.cfg": "", "lib/python3.12/os.py": "", **installed})


def archive(path, data):
    path.write_bytes(data)
    return path


def rules(sides, **options):
    with Session(scheduler="sync") as session:
        return [finding.rule for finding in session.check(**sides, **options).findings]


KINDS = {
    "folder": lambda at: write_files(at / "lib", BASE),
    "project": lambda at: write_files(at / "lib", {f"src/{p}": t for p, t in BASE.items()}),
    "venv": lambda at: environment(at / "venv", BASE),
    "site-packages": lambda at: environment(at / "venv", BASE) / SITE,
    "target": lambda at: write_files(at / "lib", BASE | {"base-1.dist-info/METADATA": ""}),
    "wheel": lambda at: archive(at / "base-1-py3-none-any.whl", wheel("base", "1", BASE)),
    "sdist": lambda at: archive(at / "base-1.tar.gz", sdist(BASE)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_source_gives_its_modules(kind, context_of, tmp_path):
    (source,) = context_of(KINDS[kind](tmp_path))
    assert texts(source) == {"base": BASE["base/__init__.py"]}


def test_a_base_in_context_decides_the_finding_in_each_call(sides, tmp_path):
    venv = environment(tmp_path / "venv", BASE)
    with Session(scheduler="sync") as session:

        def found(**options):
            return [finding.rule for finding in session.check(**sides, **options).findings]

        assert found() == ["member-removed"]
        assert found(context=venv) == []
        write_files(venv / SITE, {"base/__init__.py": "class Module: ...\n"})
        assert found(context=venv) == ["member-removed"]


def test_the_config_names_context_from_its_own_folder_and_the_flag_wins(sides, tmp_path):
    write_files(tmp_path / "lib", BASE)
    write_files(sides["downstream"], {"knockon.toml": "context = '../lib'\n"})
    assert rules(sides) == []
    assert rules(sides, context=write_files(tmp_path / "other", {"a.py": ""})) == ["member-removed"]


def test_a_history_sees_context_at_every_commit(sides, tmp_path):
    repo = Repo(tmp_path / "repo")
    first = repo.commit({"up/__init__.py": OLD})
    repo.commit({"up/other.py": ""})
    repo.commit({"up/__init__.py": NEW})
    options = {"upstream": repo.path, "old": first, "downstream": sides["downstream"]}
    with Session(scheduler="sync") as session:
        blind = session.history(**options)
        seeing = session.history(**options, context=environment(tmp_path / "venv", BASE))
    assert [commit.result for commit in blind.commits] == ["pass", "breaks"]
    assert [commit.result for commit in seeing.commits] == ["pass", "pass"]


def test_upstream_downstream_the_standard_library_and_earlier_context_hide(context_of, tmp_path):
    hidden = "up/__init__.py up/stale/x.py down/__init__.py down/stale.py base/more.py enum.py"
    others = (
        "six.py fast.abi3.so typed.pyi ns/a/__init__.py ns/b.py not-a-name/x.py __pycache__/y.py"
    )
    venv = environment(tmp_path / "venv", dict.fromkeys(f"{hidden} {others}".split(), ""))
    first, second = context_of(write_files(tmp_path / "lib", BASE), venv)
    assert list(first.manifest.modules) == ["base"]
    assert second.manifest.packages == ("fast", "ns.a", "ns.b", "six", "typed")
    assert tuple(second.manifest.modules) == second.manifest.packages


def test_context_shares_a_namespace_with_upstream(context_of, tmp_path):
    up = write_files(tmp_path / "shared", {"ns/core/__init__.py": ""})
    installed = {"ns/core/__init__.py": "", "ns/core/stale.py": "", "ns/extra/__init__.py": ""}
    (source,) = context_of(environment(tmp_path / "venv", installed), old=up, new=up)
    assert list(source.manifest.modules) == ["ns.extra"]


def test_an_installed_copy_does_not_bring_back_what_upstream_removed(sides, tmp_path):
    write_files(sides["old"], {"up/gone/x.py": ""})
    write_files(sides["downstream"], {"down/__init__.py": "import up.gone\n"})
    venv = environment(tmp_path / "venv", BASE | {"up/__init__.py": OLD, "up/gone/x.py": ""})
    assert rules(sides, context=venv) == ["module-removed"]


def test_a_package_that_nothing_leads_to_is_never_read(sides, tmp_path, monkeypatch):
    venv = environment(tmp_path / "venv", BASE | {"idle/__init__.py": "def (:\n"})
    read, real = [], DiskBlobs.read
    monkeypatch.setattr(DiskBlobs, "read", lambda self, blob: read.append(blob) or real(self, blob))
    with Session(scheduler="sync") as session:
        assert session.check(**sides, context=venv).sections[0].unreadable == ()
    assert {blob.partition(":")[2] for blob in read} == {"base/__init__.py"}


def test_a_needed_file_that_does_not_parse_is_named_once(sides, tmp_path):
    venv = environment(tmp_path / "venv", {"base/__init__.py": "def (:\n"})
    write_files(sides["new"], {"up/__init__.py": OLD + "x = 1\n"})
    with Session(scheduler="sync") as session:
        report = session.check(**sides, context=venv)
    named = [(each.side, each.file) for each in report.sections[0].unreadable]
    assert (report.result, named) == ("review", [("new", "base/__init__.py")])


def test_a_file_that_changes_after_it_was_listed_is_an_error(context_of, tmp_path):
    venv = environment(tmp_path / "venv", BASE)
    (source,) = context_of(venv)
    write_files(venv / SITE, {"base/__init__.py": "other = 1\n"})
    assert "changed during the run" in refusal(texts, source)


@posix_only
def test_an_environments_links_are_followed_and_a_loop_ends(context_of, tmp_path):
    store = write_files(tmp_path / "store", BASE)
    venv = environment(tmp_path / "venv", {"own.py": ""})
    (venv / "lib64").symlink_to("lib")
    (venv / SITE / "base").symlink_to(store / "base")
    (venv / SITE / "dangling.py").symlink_to("nowhere")
    (store / "base" / "again").symlink_to(store / "base")
    (store / "base" / "back").symlink_to(venv / SITE)
    (source,) = context_of(venv)
    assert texts(source) == {"base": BASE["base/__init__.py"], "dangling": None, "own": ""}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "there is no file or folder"),
        ({"README.md": ""}, "found no Python package"),
        ({"__init__.py": ""}, "is itself a package"),
        ({"pyvenv.cfg": ""}, "has no site-packages"),
        ({"pyvenv.cfg": "", f"{SITE}/README": ""}, "found no Python package"),
        ({"os.py": "", "abc.py": "", "encodings/__init__.py": ""}, "is the standard library"),
    ],
)
def test_a_source_that_gives_nothing_is_refused(files, message, context_of, tmp_path):
    source = write_files(tmp_path / "given", files) if files else tmp_path / "given"
    assert message in refusal(context_of, source)


def test_an_empty_value_is_refused(context_of):
    assert "--context is empty" in refusal(context_of, "")


@pytest.mark.parametrize("stage", ["verify", "call-discover", "merge"])
def test_a_dump_replays_without_the_context(stage, sides, tmp_path, capsys):
    venv, saved = environment(tmp_path / "venv", BASE), tmp_path / "unit.json"
    flags = [f"--{name}={value}" for name, value in (sides | {"context": venv}).items()]
    assert run(["stage", stage, *flags, f"--dump={saved}", "--format=json"]) == 0
    first = json.loads(capsys.readouterr().out)
    shutil.rmtree(venv)
    assert run(["stage", stage, f"--replay={saved}", "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out) == first and "base/__init__.py" in saved.read_text()

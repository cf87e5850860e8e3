"""The pull request that upgrades: `--old-downstream-rev`."""

import pytest

import pipeline
from tests.support.repos import Repo, write_files

OLD = """
def connect(host, proxies=None): ...
def wait(seconds, retries): ...
class Base:
    def step(self): ...
    def run(self):
        self.step()
"""
NEW = """
def connect(host): ...
def wait(retries, seconds): ...
def fresh(size): ...
class Base:
    def run(self): ...
"""
BEFORE = "from up.old import Base, connect, wait\n"
MENDED = "from up.new import Base, connect, wait\n"


@pytest.fixture
def upgrade(tmp_path):
    old = write_files(tmp_path / "old", {"up/__init__.py": "", "up/old.py": OLD})
    new = write_files(tmp_path / "new", {"up/__init__.py": "", "up/new.py": NEW})
    down = Repo(tmp_path / "down")

    def run(before, after, **options):
        files = [{"down/m.py": each} if isinstance(each, str) else each for each in (before, after)]
        down.commit({"down/__init__.py": "", **files[0]})
        down.write(files[1])
        given = {"old_downstream_rev": "HEAD", "scheduler": "sync"} | options
        report = pipeline.check(old=old, new=new, downstream=down.path, **given)
        return [(f.severity, f.status, f.rule, f.line) for f in report.findings]

    return run


@pytest.mark.parametrize(
    ("use", "rule", "line"),
    [
        ("connect('h', proxies={})", "call-unexpected-keyword", 2),
        ("wait(1, 2)", "call-positional-drift", 2),
        ("class Mine(Base):\n    def step(self): ...", "override-target-removed", 3),
    ],
)
@pytest.mark.parametrize("exhaustive", [False, True])
def test_what_is_behind_a_mended_import_stays_a_break(upgrade, use, rule, line, exhaustive):
    found = upgrade(BEFORE + use, MENDED + use, exhaustive=exhaustive)
    assert found == [("break", "introduced", rule, line)]


def test_so_it_does_behind_an_import_in_another_module(upgrade):
    use = {"down/use.py": "from down.m import connect\nconnect('h', proxies={})\n"}
    found = upgrade({"down/m.py": BEFORE, **use}, MENDED)
    assert found == [("break", "introduced", "call-unexpected-keyword", 2)]


def test_a_whole_mend_passes(upgrade):
    before = BEFORE + "connect('h', proxies={})\nwait(1, 2)\n"
    assert (
        upgrade(before, MENDED + "connect('h')\nwait(seconds=1, retries=2)\n", show="fixed") == []
    )


def test_arguments_that_were_swapped_by_hand_are_a_review(upgrade):
    found = upgrade(BEFORE + "wait(1, 2)\n", MENDED + "wait(2, 1)\n")
    assert found == [("review", "introduced", "call-positional-drift", 2)]


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("up.new.fresh()", "call-missing-argument"),
        ("up.new.nonesuch", "name-removed"),
        ("up.new.connect('h', tls=1)", "call-unexpected-keyword"),
    ],
)
def test_new_code_that_fails_is_a_break(upgrade, line, rule):
    found = upgrade("", {"down/added.py": f"import up.new\n{line}\n"})
    assert found == [("break", "introduced", rule, 2)]


def test_what_failed_before_is_not_blamed_even_in_another_file(upgrade):
    wrong = "def go():\n    connect()\n"
    after = {"down/m.py": None, "down/moved.py": MENDED + wrong}
    found = upgrade(BEFORE + wrong, after, show="preexisting")
    assert found == [("break", "preexisting", "call-missing-argument", 3)]


def test_an_import_that_was_mended_wrongly_is_a_break(upgrade):
    found = upgrade(BEFORE, "from up.newer import connect\n")
    assert found == [("break", "introduced", "module-removed", 1)]


def test_it_does_not_go_with_blame(upgrade):
    with pytest.raises(pipeline.KnockonError, match="not with --blame"):
        upgrade(BEFORE, MENDED, blame=True)


@pytest.mark.parametrize(
    ("statement", "prefix"),
    [("import up.{}", "up.{}."), ("from up import {}", "{}."), ("from up.{} import *", "")],
)
@pytest.mark.parametrize(
    ("use", "rule"),
    [
        ("connect('h', proxies={})", "call-unexpected-keyword"),
        ("wait(1, 2)", "call-positional-drift"),
    ],
)
def test_a_mended_import_of_a_module_is_followed(upgrade, statement, prefix, use, rule):
    before, after = (f"{statement}\n{prefix}".replace("{}", each) + use for each in ("old", "new"))
    assert upgrade(before, after) == [("break", "introduced", rule, 2)]


def test_so_it_is_into_a_module_that_was_not_edited(upgrade):
    use = {"down/use.py": "from down.m import wait\nwait(1, 2)\n"}
    before, after = (f"import up.{each}\nwait = up.{each}.wait\n" for each in ("old", "new"))
    found = upgrade({"down/m.py": before, **use}, after)
    assert found == [("break", "introduced", "call-positional-drift", 2)]


def test_a_renamed_file_is_held_against_what_it_was(upgrade):
    use = "def go():\n    wait(1, 2)\n"
    found = upgrade(BEFORE + use, {"down/m.py": None, "down/moved.py": MENDED + use})
    assert found == [("break", "introduced", "call-positional-drift", 3)]


def test_what_failed_before_is_not_blamed_under_a_mended_path(upgrade):
    before, after = (f"import up.{each}\nup.{each}.connect()\n" for each in ("old", "new"))
    found = upgrade(before, after, show="preexisting")
    assert found == [("break", "preexisting", "call-missing-argument", 2)]


def test_a_named_package_may_be_new(upgrade):
    added = {"added/__init__.py": "import up.new\nup.new.fresh()\n"}
    found = upgrade("", added, downstream_package="added")
    assert found == [("break", "introduced", "call-missing-argument", 2)]


def test_the_files_of_a_submodule_are_not_new(tmp_path):
    old, new = (
        write_files(tmp_path / n, {"up/__init__.py": t}) for n, t in [("a", OLD), ("b", NEW)]
    )
    down = Repo(tmp_path / "down")
    Repo(down.path / "down" / "inner").commit({"__init__.py": "import up\nup.connect()\n"})
    down.commit({"down/__init__.py": ""})
    report = pipeline.check(
        old=old,
        new=new,
        downstream=down.path,
        old_downstream_rev="HEAD",
        show="preexisting",
        scheduler="sync",
    )
    assert [(f.status, f.file) for f in report.findings] == [
        ("preexisting", "down/inner/__init__.py")
    ]

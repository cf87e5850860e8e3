"""An update of a baseline drops only what its own kind of run would have found."""

import json

import pytest

from pipeline import Session
from pipeline.rulebook import examples
from stages.rules.catalog import RULES
from tests.support.repos import Repo, write_files

BASE = "import third\nclass Base(third.Thing):\n    def stay(self): ...\n"
GONE = BASE + "    def gone(self): ...\n"
DRIFT = "def f(a, b=0, c=0): ...\n", "def f(a, c=0, b=0): ...\n"


@pytest.fixture(scope="module")
def session():
    with Session(scheduler="sync") as running:
        yield running


class Project:
    def __init__(self, session, root, old, new, source):
        self.session, self.path = session, root / "known.json"
        self.old, self.new = (
            write_files(root / side, {f"up/{n}": t for n, t in ({"__init__.py": ""} | up).items()})
            for side, up in (("old", old), ("new", new))
        )
        self.down = Repo(root / "down")
        self.down.commit({"down/__init__.py": "import up\n", "down/m.py": source})

    def run(self, command, update=True, **more):
        """What it says of the baseline."""
        more |= {"old": self.old} if command == "check" else {}
        return getattr(self.session, command)(
            new=self.new,
            downstream=self.down.path,
            baseline=self.path,
            update_baseline=update,
            **more,
        ).unused_suppressions

    def entries(self):
        return json.loads(self.path.read_text())["findings"]

    def give_reasons(self, keys=None):
        found = ({k: v for k, v in e.items() if not keys or k in keys} for e in self.entries())
        entries = [each | {"reason": "known"} for each in found]
        self.path.write_text(json.dumps({"format": 1, "findings": entries}))
        assert entries
        return entries


NEEDS_OLD = {
    "drift": (*DRIFT, "import up\nup.f(1, 2)\n"),
    "a member that an unseen base may have": (GONE, BASE, "import up\nup.Base().gone()\n"),
}


@pytest.mark.parametrize("name", NEEDS_OLD)
def test_an_audit_keeps_what_only_a_check_finds(name, session, tmp_path):
    old, new, source = NEEDS_OLD[name]
    project = Project(session, tmp_path, {"__init__.py": old}, {"__init__.py": new}, source)
    project.run("check")
    entries = project.give_reasons()
    assert project.run("audit", update=False) == project.run("audit") == ()
    assert project.entries() == entries
    project.down.write({"down/m.py": "import up\nup.__name__\nfrom up import *\n"})
    (said,) = project.run("check")
    assert "its reason was: known" in said and project.entries() == []


def test_an_audit_goes_by_the_rule_of_an_entry_in_the_first_format(session, tmp_path):
    old, new, source = NEEDS_OLD["drift"]
    project = Project(session, tmp_path, {"__init__.py": old}, {"__init__.py": new}, source)
    project.run("check")
    entries = project.give_reasons({"downstream", "file", "rule", "symbol", "fingerprint"})
    assert (project.run("audit"), project.entries()) == ((), entries)
    (project.down.path / "down/m.py").unlink()
    assert (len(project.run("audit")), project.entries()) == (1, [])


def test_an_audit_drops_what_it_would_have_found(session, tmp_path):
    old = {"__init__.py": "a = b = 1\n"}
    project = Project(session, tmp_path, old, {"__init__.py": "a = 1\n"}, "from up import b\n")
    project.run("check")
    assert ["needs" in each for each in project.entries()] == [False]
    project.down.write({"down/m.py": "from up import a\n"})
    assert (len(project.run("audit")), project.entries()) == (1, [])


def test_a_check_keeps_what_only_an_audit_finds(session, tmp_path):
    up = "class Base:\n    def run(self, a, fast=False): ...\n"
    source = "import up\nclass Mine(up.Base):\n    def run(self, a): ...\n"
    up += "def drive(b: Base): b.run(1, fast=True)\n"
    project = Project(
        session, tmp_path, {"a.py": "", "__init__.py": up}, {"__init__.py": up}, source
    )
    project.run("audit")
    entries = project.give_reasons()
    assert (project.run("check"), project.entries()) == ((), entries)


@pytest.mark.parametrize("name", NEEDS_OLD)
def test_a_plain_check_keeps_what_needs_the_earlier_downstream(name, session, tmp_path):
    old, new, source = NEEDS_OLD[name]
    source = source.replace("import up", "import up.a as up")
    project = Project(session, tmp_path, {"a.py": old}, {"b.py": new}, source)
    project.down.write({"down/m.py": source.replace("up.a", "up.b")})
    project.run("check", old_downstream_rev="HEAD")
    entries = project.give_reasons()
    for command in "check", "audit":
        assert project.run(command, update=False) == project.run(command) == ()
        assert project.entries() == entries
    project.down.write({"down/m.py": "import up.b\n"})
    assert (len(project.run("check", old_downstream_rev="HEAD")), project.entries()) == (1, [])


@pytest.mark.parametrize(
    "case", [each for each in examples() if each.heading in RULES], ids=lambda case: case.heading
)
def test_an_audit_gives_no_rule_that_needs_old(case, session, tmp_path):
    new = write_files(tmp_path / "new", {"up/__init__.py": ""} | case.new)
    down = write_files(tmp_path / "down", case.down)
    found = session.audit(new=new, downstream=down, package="up", downstream_package="down")
    assert [each.rule for each in found.findings if RULES[each.rule].needs_old] == []

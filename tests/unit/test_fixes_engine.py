"""From the engine's own findings to repaired files, which CPython then runs against upstream."""

import subprocess
import sys

import pytest

from pipeline import Session, fixes
from tests.support.repos import write_files

NAME = "class Name:\n    size = 1\n    def go(self): return 'original'\n"
MAKE = "def make(size): return size\n"
MODULE = "value = 7\ndef get(): return value\nclass Box:\n    def open(self): return 'shut'\n"
CALLS = """
def connect(host, {0}=None): return host, {0}
def fetch(url, {1}timeout=None, verify=True): return url, timeout, verify
class Client:
    def __init__(self, {0}=None): self.route = {0}
    def send(self, body, {1}timeout=None): return body, timeout
"""
OLD = {
    "up/__init__.py": "",
    "up/a.py": NAME + MAKE + "stay = 1\n",
    "up/b.py": "",
    "up/old.py": MODULE,
    "up/pack/__init__.py": "",
    "up/pack/deep.py": "def dive(): return 'deep'\n",
    "up/net.py": CALLS.format("proxies", ""),
}
NEW = {
    "up/__init__.py": "",
    "up/a.py": "stay = 1\n",
    "up/b.py": NAME + MAKE,
    "up/new.py": MODULE,
    "up/crate/__init__.py": "",
    "up/crate/deep.py": OLD["up/pack/deep.py"],
    "up/net.py": CALLS.format("proxy", "retries=0, "),
}
MOCK = "from unittest import mock\n"

# name: (the source, a part of the repaired source)
BOTH_VERSIONS = {
    "a moved name": ("from up.a import Name\nassert Name().go()\n", "from up.b import Name\n"),
    "a moved name in a mixed import, with an alias": (
        "from up.a import stay, make as m\nassert m(stay) == 1\n",
        "from up.b import make as m\n",
    ),
    "a moved name imported in a function": (
        "def f():\n    from up.a import make\n    return make(2)\nassert f() == 2\n",
        "    from up.b import make\n",
    ),
    "a moved base class": (
        "from up.a import Name\nclass Mine(Name):\n    def go(self): return super().go()\n"
        "assert Mine().go()\n",
        "from up.b import Name\n",
    ),
    "a patch of a moved name that is imported": (
        "from up.a import Name\nName.go = lambda self: 'mine'\nassert Name().go() == 'mine'\n",
        "from up.b import Name\n",
    ),
    "names from a moved module": (
        "from up.old import get, value\nassert get() == value\n",
        "from up.new import get, value\n",
    ),
    "a star from a moved module": ("from up.old import *\nassert get()\n", "from up.new import *"),
    "a moved module from its package": (
        "from up import old\nassert old.get() == old.value\n",
        "from up import new as old\n",
    ),
    "a moved module under an alias": (
        "import up.old as o\nassert o.Box().open()\n",
        "import up.new as o\n",
    ),
    "a moved module and its dotted uses": (
        "import up.old\nassert up.old.get() == up.old.value\n",
        "import up.new",
    ),
    "a moved package": ("from up.pack.deep import dive\nassert dive()\n", "up.crate.deep"),
    "a module from a moved package": (
        "from up.pack import deep\nassert deep.dive()\n",
        "from up.crate import deep\n",
    ),
    "a moved package and its dotted uses": (
        "import up.pack.deep\nassert up.pack.deep.dive()\n",
        "import up.crate.deep",
    ),
    "a patch in a moved module": (
        "import up.old\nup.old.Box.open = lambda self: 'mine'\n"
        "assert up.old.Box().open() == 'mine'\n",
        "import up.new",
    ),
    "positional drift": (
        "from up.net import fetch\nassert fetch('u', 30, False) == ('u', 30, False)\n",
        "fetch('u', timeout=30, verify=False)",
    ),
    "positional drift in a method": (
        "from up.net import Client\nassert Client().send('b', 30) == ('b', 30)\n",
        "send('b', timeout=30)",
    ),
}
NEW_ONLY = {
    "a dotted read": ("import up.a\nassert up.a.Name.size == up.a.stay\n", "up.b.Name.size"),
    "a dotted call": ("import up.a\nassert up.a.make(3) == 3\n", "up.b.make(3)"),
    "a dotted call in a chain": ("import up.a\nassert up.a.Name().go()\n", "up.b.Name().go()"),
    "a dotted call through an alias": ("from up import a\nassert a.make(3) == 3\n", "b.make(3)"),
    "a dotted base class": (
        "import up.a\nclass Mine(up.a.Name): ...\nassert Mine().go()\n",
        "Mine(up.b.Name)",
    ),
    "a name that getattr reads": (
        "import up.a\nassert getattr(up.a, 'make')(3) == 3\n",
        "getattr(up.b, 'make')",
    ),
    "an assignment to a member": (
        "import up.a\nup.a.Name.go = lambda self: 'mine'\nassert up.a.Name().go() == 'mine'\n",
        "up.b.Name.go = ",
    ),
    "an assignment to the name": (
        "import up.a\nup.a.make = lambda size: 'mine'\nassert up.a.make(1) == 'mine'\n",
        "up.b.make = ",
    ),
    "setattr": (
        "import up.a\nsetattr(up.a, 'make', lambda size: 'mine')\nassert up.a.make(1) == 'mine'\n",
        "setattr(up.b, 'make'",
    ),
    "a string that names a moved name": (
        MOCK + "with mock.patch('up.a.make') as made: assert made\n",
        "'up.b.make'",
    ),
    "a string that names a member of a moved name": (
        MOCK + "with mock.patch('up.a.Name.go') as go: assert go\n",
        "'up.b.Name.go'",
    ),
    "a string that names a moved module": (
        MOCK + "with mock.patch('up.old.Box.open') as opened: assert opened\n",
        "'up.new.Box.open'",
    ),
    "patch.object": (
        MOCK + "import up.a\nwith mock.patch.object(up.a, 'make') as made: assert made\n",
        "object(up.b, 'make')",
    ),
    "wrapt": (
        "import wrapt\nwrapt.wrap_function_wrapper('up.a', 'make', lambda *_: 'mine')\n",
        "('up.b', 'make'",
    ),
    "wrapt on a member of a moved name": (
        "import wrapt\nwrapt.wrap_function_wrapper('up.a', 'Name.go', lambda *_: 'mine')\n",
        "('up.b', 'Name.go'",
    ),
    "a renamed keyword": (
        "from up.net import connect\nassert connect('h', proxies=1) == ('h', 1)\n",
        "connect('h', proxy=1)",
    ),
    "a renamed keyword of a constructor": (
        "import up.net\nassert up.net.Client(proxies=1).route == 1\n",
        "Client(proxy=1)",
    ),
}


@pytest.fixture(scope="module")
def session():
    with Session(scheduler="sync") as running:
        yield running


class Project:
    def __init__(self, session, root, files, old=OLD, new=NEW):
        self.session = session
        self.old, self.new = write_files(root / "old", old), write_files(root / "new", new)
        self.down = write_files(root / "down", {f"down/{n}": text for n, text in files.items()})

    def check(self):
        return self.session.check(old=self.old, new=self.new, downstream=self.down)

    def plan(self, keep_old=False):
        def read(file):
            return (self.down / file).read_bytes()

        return fixes.plan(self.check().findings, read, keep_old=keep_old)

    def fix(self, keep_old=False):
        """Repair all that there is. Then `check` passes, and a second run has nothing to do."""
        assert self.failure(self.old) == ""
        plan = self.plan(keep_old)
        assert plan.edits and not plan.left, [(e.finding.message, e.why) for e in plan.left]
        fixes.write(plan, self.down)
        assert self.failure(self.new) == ""
        assert self.check().findings == ()
        assert self.plan(keep_old).edits == ()
        return b"".join(edit.after for edit in plan.edits).decode()

    def failure(self, upstream):
        code = f"import sys; sys.path[:0] = {[str(upstream), str(self.down)]!r}; import down"
        done = subprocess.run([sys.executable, "-B", "-I", "-c", code], capture_output=True)
        return done.stderr.decode(errors="replace") if done.returncode else ""


@pytest.mark.parametrize("name", BOTH_VERSIONS | NEW_ONLY)
def test_the_repaired_source_runs_against_new(name, session, tmp_path):
    source, repaired = (BOTH_VERSIONS | NEW_ONLY)[name]
    project = Project(session, tmp_path, {"__init__.py": source})
    assert repaired in project.fix()


@pytest.mark.parametrize("name", BOTH_VERSIONS)
def test_with_keep_old_it_runs_against_both(name, session, tmp_path):
    project = Project(session, tmp_path, {"__init__.py": BOTH_VERSIONS[name][0]})
    project.fix(keep_old=True)
    assert project.failure(project.old) == ""


@pytest.mark.parametrize("name", NEW_ONLY)
def test_keep_old_leaves_what_cannot_work_against_both(name, session, tmp_path):
    plan = Project(session, tmp_path, {"__init__.py": NEW_ONLY[name][0]}).plan(keep_old=True)
    assert plan.left and (plan.edits, plan.repaired) == ((), ())
    assert all("version" in left.why for left in plan.left)


def test_one_import_mends_the_modules_that_take_the_name_from_it(session, tmp_path):
    files = {
        "compat.py": "from up.a import make\nfrom up.old import get\n",
        "__init__.py": "from down import compat\nfrom down.compat import get, make\n"
        "assert make(1) == compat.make(1) and get() == compat.get()\n",
    }
    repaired = Project(session, tmp_path, files).fix()
    assert repaired == "from up.b import make\nfrom up.new import get\n"


def test_a_class_that_outlives_its_module_is_mended_where_it_is_called(session, tmp_path):
    new = NEW | {"up/new.py": "", "up/boxes.py": MODULE[MODULE.index("class") :]}
    source = "from up.old import Box\nassert Box().open()\n"
    repaired = Project(session, tmp_path, {"__init__.py": source}, new=new).fix()
    assert repaired == source.replace("up.old", "up.boxes")


def test_a_call_of_a_removed_name_is_left_beside_a_repair(session, tmp_path):
    source = "from up.a import Name, make\nName()\nmake(1)\n"
    plan = Project(session, tmp_path, {"__init__.py": source}, new=NEW | {"up/b.py": NAME}).plan()
    assert sorted(finding.line for finding in plan.repaired) == [1, 2]
    assert sorted(left.finding.line for left in plan.left) == [1, 3]


@pytest.mark.parametrize(
    ("keep_old", "then"),
    [
        (False, [("call-missing-argument", "review")]),
        (True, [("call-missing-argument", "break"), ("call-positional-drift", "break")]),
    ],
)
def test_what_a_broken_import_hid_shows_in_the_next_check(keep_old, then, session, tmp_path):
    old = OLD | {"up/old.py": "def get(): ...\ndef put(a, c=0): ...\n"}
    new = NEW | {"up/new.py": "def get(key): ...\ndef put(a, b=0, c=0): ...\n"}
    source = "from up.old import get, put\nget()\nput(1, 2)\n"
    project = Project(session, tmp_path, {"__init__.py": source}, old, new)
    fixes.write(project.plan(keep_old), project.down)
    assert sorted((f.rule, f.severity) for f in project.check().findings) == then


def test_a_name_that_could_be_in_two_places_is_left(session, tmp_path):
    new = NEW | {"up/c.py": MAKE}
    plan = Project(session, tmp_path, {"__init__.py": "from up.a import make\n"}, new=new).plan()
    assert plan.edits == ()
    assert [left.why for left in plan.left] == ["no repair is certain"]


@pytest.mark.parametrize(
    ("source", "new"),
    [
        ("from up.a import make\n", {"up/b.py": NAME + "def make(size): return -1\n"}),
        ("from up.a import *\nmake(1)\nprint(Name)\n", {}),
        ("import functools, up.net\nfunctools.partial(up.net.fetch, 'u', 30)()\n", {}),
    ],
    ids=["a namesake with another body", "a name from a star import", "drift in a partial"],
)
def test_what_is_not_certain_is_left(source, new, session, tmp_path):
    plan = Project(session, tmp_path, {"__init__.py": source}, new=NEW | new).plan()
    assert plan.left and plan.edits == ()

"""`knockon explain`: what it says of a line."""

import pytest

from pipeline.cli import run
from pipeline.debug.explain import explained
from pipeline.debug.tree import drawn
from pipeline.engine.timing import Clock
from pipeline.request import request_from
from tests.support.repos import write_files

CORE = """\
import torch
class Base(torch.nn.Module):
    def run(self{extra}): ...
    def start(self): self.run({passed})
    def idle(self{extra}): ...
def connect(host{keyword}): ...
def untyped(x): return x.y
"""
OLD = {
    "up/__init__.py": "from up.core import connect\n__version__ = '1.0'\n",
    "up/core.py": CORE.format(extra="", passed="", keyword=", proxies=None") + "def gone(): ...\n",
}
NEW = {
    "up/__init__.py": "from up.core import connect\n__version__ = '2.0'\n",
    "up/core.py": CORE.format(extra=", fast=0", passed="fast=1", keyword=""),
}
CALL = "from up import connect\nconnect('h', proxies=1)"


@pytest.fixture
def explain(tmp_path, capsys, monkeypatch):
    flags = [
        "--old",
        write_files(tmp_path / "old", OLD),
        "--new",
        write_files(tmp_path / "new", NEW),
    ]

    def call(source, place, *more, files=None, code=0, audit=False):
        monkeypatch.chdir(
            write_files(tmp_path / "down", {"down/__init__.py": source} | (files or {}))
        )
        place = f"down/__init__.py:{place}" if isinstance(place, int) else place
        ended = run(["explain", place, *map(str, flags[2 * audit :]), *more])
        printed = capsys.readouterr()
        assert ended == code, printed.err
        return printed.err if code else printed.out

    return call


def test_a_break_from_its_name_to_its_finding(explain):
    steps = """\
call `connect('h', proxies=1)`
  resolution
    both  up/__init__.py gets `connect` by `from up.core import connect`
    both  `connect` is the function connect (up/core.py:6)
    old   connect takes (host, proxies=...)
    new   connect takes (host)
    both  the call passes 1 by position, and proxies by keyword
  guards: none
  verdict
    old   ok: up.core.connect
    new   fails: `connect` does not take `proxies` [call-unexpected-keyword]
  finding: break[call-unexpected-keyword]: `connect` does not take `proxies`
    because it worked at old and fails at new
"""
    text = explain(CALL, 2)
    assert steps in text
    assert text.endswith("1 site on this line: break[call-unexpected-keyword]\n")


# name: (source, line, what is said)
LINES = {
    "a version guard": (
        "import up\nif up.__version__ < '2':\n    up.connect('h', proxies=1)\n",
        3,
        "if `up.__version__ < '2'` (line 2)\n      old   true, so the site counts\n"
        "      new   false, which excludes the site",
        "new   dead: a guard excludes it",
        "no finding: a guard excludes it at new",
    ),
    "a condition that is no guard": (
        "import up\ndef f(flag):\n    if flag:\n        up.connect('h', proxies=1)\n",
        4,
        "decided at run time, so the site counts\n      if `flag` (line 3)",
    ),
    "a handler": (
        "try:\n    from up.core import gone\nexcept ImportError:\n    gone = None\n",
        2,
        "try, with a handler for ImportError\n      both  handles ImportError",
        "because it worked at old, and at new a handler hides its failure",
        "listed only with --show notes",
    ),
    "a failure that is older than the range": (
        "from up.core import never\n",
        1,
        "both  up/core.py has no `never`",
        "so the range is not to blame",
        "listed only with --show preexisting",
    ),
    "an override": (
        "from up.core import Base\nclass Mine(Base):\n    def run(self): ...\n",
        3,
        "the order of Mine is Mine, Base, torch.nn.Module (cannot be seen)",
        "new   Base.run takes (self, fast=...)",
        "upstream calls it here: up/core.py:4 (new)",
    ),
    "a method that overrides nothing": (
        "from up.core import Base\nclass Mine(Base):\n    def extra(self): ...\n",
        3,
        "downstream is adding it",
    ),
    "a base that cannot be seen": (
        "from up.core import Base\nBase().cuda\n",
        2,
        "none of them has `cuda`; it may come from torch.nn.Module",
        "the report counts it as unknown",
    ),
    "a patch": (
        "import up.core\ndef mine(): ...\nup.core.gone = mine\n",
        3,
        "it sets `gone` on the module up.core",
        "new   up/core.py has no `gone`",
        "break[patch-target-removed]",
    ),
    "a parameter with no type": (
        "def f(client):\n    client.gone()\n",
        2,
        "`client` is a parameter of f: a value of unknown type",
        "no finding: it is not seen to reach upstream",
    ),
    "another library": ("import os\nos.getcwd()\n", 2, "os is neither upstream's nor downstream's"),
    "a later line of a call": (
        "import up\nup.connect(\n    'h',\n    proxies=1,\n)\n",
        4,
        "call `up.connect(...`, from line 2",
        "break[call-unexpected-keyword]",
    ),
    "no site": ("import up\n\nx = 1\n", 3, "there is no site", "the nearest lines with a site: 1"),
    "a file that does not parse": ("def (:\n", 1, "the file cannot be parsed"),
    "an ignore comment": (
        CALL + "  # knockon: ignore[call-unexpected-keyword]\n",
        2,
        "not listed: a `# knockon: ignore` comment suppresses it",
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_what_is_said_of_a_line(name, explain):
    source, line, *phrases = LINES[name]
    text = explain(source, line)
    assert [phrase for phrase in phrases if phrase not in text] == [], text


BASE = "class Base:\n    def hook(self): ...\n    def start(self): self.hook()\n"
HOOK = "from up import Base\nclass Mine(Base):\n    def hook(self): ...\n"
# name: (old, new, downstream, what is said of its last line)
CHANGES = {
    "many failures": (
        "def connect(): ...\n",
        "def connect(hostname, port): ...\n",
        "import up\nup.connect()\n",
        "`hostname` [call-missing-argument]\n            `connect` requires `port`",
    ),
    "an override that is still called": (
        BASE,
        BASE.replace("    def hook(self): ...\n", ""),
        HOOK,
        "no finding: upstream still asks for `hook` in up",
    ),
    "an override with a successor": (
        BASE,
        BASE.replace("hook", "catch"),
        HOOK.replace("    def", "    def catch(self): self.hook()\n    def"),
        "no finding: the class also overrides what took the place of `hook`",
    ),
    "a value that was never read": (
        "class Base:\n    size = 1\n",
        "class Base: ...\n",
        "from up import Base\nclass Mine(Base):\n    size = 2\n",
        "no finding: upstream was not found to read `size` at old either",
    ),
    "a patch of both names": (
        "def load_file(path): return open(path)\n",
        "def load_files(path): return open(path)\n",
        "import up\ndef mine(path): ...\nup.load_files = mine\nup.load_file = mine\n",
        "no finding: downstream patches the name that took its place as well",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_what_is_said_of_a_change(name, tmp_path):
    old, new, down, phrase = CHANGES[name]
    options = {
        "old": write_files(tmp_path / "old", {"up/__init__.py": old}),
        "new": write_files(tmp_path / "new", {"up/__init__.py": new}),
        "downstream": write_files(tmp_path / "down", {"down/__init__.py": down}),
    }
    text = drawn(explained(request_from(options), "down/__init__.py", down.count("\n"), Clock()))
    assert phrase in text, text


def test_the_config_has_its_say(explain):
    config = "[severity]\ncall-unexpected-keyword = 'review'\n[[ignore]]\npath = 'down/*'\n"
    text = explain(CALL, 2, files={"knockon.toml": config})
    assert "finding: review[call-unexpected-keyword]" in text
    assert "not listed: an `ignore` in the configuration suppresses it" in text


def test_a_mixin_is_explained_with_the_class_that_uses_it(explain):
    mixin = {"down/mixin.py": "class Mixin:\n    def run(self): ...\n"}
    source = (
        "from up.core import Base\nfrom down.mixin import Mixin\nclass Mine(Mixin, Base): ...\n"
    )
    text = explain(source, "mixin.py:2:5", files=mixin)
    assert "override `Mixin.run`, as down inherits it" in text
    assert "break[override-missing-parameter]" in text


def test_an_audit_has_one_world(explain):
    text = explain(CALL, 2, audit=True)
    assert "because an audit reports all that fails" in text and " old " not in text
    assert "finding: break[call-unexpected-keyword]" in text


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("down/__init__.py", "is not FILE:LINE"),
        (3, "has no line 3"),
        (0, "has no line 0"),
        ("down/__int__.py:1", "Did you mean down/__init__.py?"),
        ("x.py:1", "could be down/a/x.py or down/b/x.py"),
        ("down/made.py:1", "is not checked"),
    ],
)
def test_a_wrong_place_is_named(place, message, explain):
    files = dict.fromkeys(("down/a/x.py", "down/b/x.py", "down/made.py"), "")
    files["knockon.toml"] = "exclude = ['down/made.py']\n"
    assert message in explain(CALL + "\n", place, files=files, code=2)

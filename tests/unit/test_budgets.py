"""Each limit on the analysis ends in a named unknown or a review, never in a silent pass."""

import re

import pytest

import pipeline
from stages.evidence.budget import MAX_MODULES
from stages.model.reasons import Doubt
from stages.semantics.infer.patching import MAX_TURNS
from stages.semantics.values import MAX_OPTIONS
from tests.support import harness

BASE = "class Base:\n    def __init__(self{}): ...\n"
MAKE = "from up import Base\ndef make(cls: type[Base]): return cls({})\n"
MINE = "import up\nclass Mine(up.Base):\n    def __init__(self): ...\n"


def check(tmp_path, old, new, down):
    folders = harness.write_folders(tmp_path, old, new, {"down/__init__.py": down})
    with pipeline.Session(scheduler="sync") as session:
        return harness.check(session, folders)


def with_crowd(tmp_path, count, text):
    """The one call that breaks `Mine` stands in the last of many modules that look alike."""
    crowd = {f"up/a{number}.py": text for number in range(count)}
    old = {"up/__init__.py": BASE.format(""), "up/z.py": MAKE.format("")}
    new = {"up/__init__.py": BASE.format(", size=0"), "up/z.py": MAKE.format("size=1")}
    report = check(tmp_path, old | crowd, new | crowd, MINE)
    return [(f.rule, f.severity, f.reason_code) for f in report.findings]


@pytest.mark.parametrize(
    ("count", "text"),
    [(2 * MAX_MODULES, "# Base(size=1)\n"), (MAX_MODULES - 5, "from up import Base\nsize = 1\n")],
    ids=["comments", "code"],
)
def test_a_search_within_its_limit_finds_the_proof(count, text, tmp_path):
    assert with_crowd(tmp_path, count, text) == [("override-missing-parameter", "break", "")]


def test_a_search_that_gives_up_is_a_review(tmp_path):
    found = with_crowd(tmp_path, MAX_MODULES, "from up import Base\nsize = 1\n")
    assert ("override-missing-parameter", "review", "gave-up") in found
    assert {severity for _, severity, _ in found} == {"review"}


def many(template, count, separator="\n"):
    return separator.join(template.format(number) for number in range(count))


WIDE = MAX_OPTIONS + 1
TOO_MUCH = {
    "a union": f"for each in [{many('up.C{}()', WIDE, ', ')}]: each.gone()",
    "an annotation": f"def f(x: {many('up.C{}', WIDE, ' | ')}): x.gone()",
    "a local's values": f"def f():\n{many(' x = up.C{}()', WIDE)}\n return x\nf().gone()",
    "returns": f"def f(n):\n{many(' if n == {}: return n', 20)}\n return up.C0()\nf(0).gone()",
    "stores": f"class K:\n{many(' def m{0}(self, n): self.x = n', 20)}\n"
    " def last(self): self.x = up.C0()\nK().x.gone()",
    "nested containers": f"v = [up.C0(), {many('{}', 300, ', ')}]\nw = (v, v)\nw[0][0].gone()",
    "patches": f"for n in {[f'a{n}' for n in range(MAX_TURNS)]} + ['gone']: setattr(up.C0, n, 1)",
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_what_is_too_large_to_follow_is_a_named_unknown(name, tmp_path):
    old = {"up/__init__.py": many("class C{}:\n    def gone(self): ...", WIDE)}
    new = {"up/__init__.py": many("class C{}: ...", WIDE)}
    unknown = check(tmp_path, old, new, f"import up\n{TOO_MUCH[name]}\n").sections[0].unknown
    assert unknown.keys() & {str(Doubt.TOO_LARGE), str(Doubt.TOO_DEEP)}


def test_the_manual_says_how_each_limit_ends():
    declared = {
        f"{path.stem}.{name}"
        for path in (harness.ROOT / "stages").rglob("*.py")
        for name in re.findall(r"(?m)^_?(MAX_\w+) =", path.read_text("utf-8"))
    }
    manual = (harness.ROOT / "docs" / "contributing.md").read_text("utf-8")
    assert declared == set(re.findall(r"`(\w+\.MAX_\w+)`", manual))


def test_locals_with_the_same_name_use_up_no_search(tmp_path):
    crowd = {f"up/a{n}.py": "def f():\n    size = 1\n" for n in range(MAX_MODULES + 1)}
    old = {"up/__init__.py": "class A:\n    def __init__(self): self.size = 1\n"}
    new = {"up/__init__.py": "class A: ...\n"}
    report = check(tmp_path, old | crowd, new | crowd, "import up\ndef f(a: up.A): a.size\n")
    assert [finding.severity for finding in report.findings] == ["break"]

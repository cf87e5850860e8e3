"""`fix --unsafe`, and the check that each round of repairs must pass. CPython is the witness."""

import subprocess
import sys

import pytest

from pipeline import Session, fixes
from tests.support.repos import write_files

BASE = "class Base:\n    def run(self{}): return {}\ndef drive(b: Base): return b.run({})\n"
ONE, TWO = BASE.format(", a", "a", "1"), BASE.format(", a, b", "a", "1, 2")
MINE = "from up import Base, drive\nclass Mine(Base):\n{}assert drive(Mine())\n"
WORK = "def work(a{}): return a\ndef drive(): return work(1{})\n"
HOOK = (
    "class Base:\n    def {0}(self, a): return 0\n    def drive(self): return self.{0}(1)\n"
    "def {1}(a, b): return a\n"
)
RENAMED = HOOK.format("get_handler", "make_thing"), HOOK.format("get_handlers", "make_things")

# name: (old, new, the source, in which «a|b» is `a` before the repair and `b` after it)
REPAIRS = {
    "an override passes a gained parameter on": (
        ONE,
        TWO,
        MINE.format("    def run(self, a«|, b»): return super().run(a«|, b»)\n"),
    ),
    "through its base's name": (
        ONE,
        TWO,
        MINE.format("    def run(self, x«|, b»): return Base.run(self, x«|, b»)\n"),
    ),
    "one in the middle, with comments": (
        BASE.format(", a, c", "c", "1, 3"),
        BASE.format(", a, b: int, c", "c", "1, 2, 3"),
        MINE.format(
            "    def run(\n        self,\n        a: int,  # first\n«|        b: int,\n»"
            "        # last\n        c: int,\n    ):\n        return super().run(a, «|b, »c)\n"
        ),
    ),
    "a keyword with its default": (
        ONE,
        BASE.format(", a, *, fast=False", "fast", "1, fast=True"),
        MINE.format(
            "    def run(self, a«|, *, fast=False»): return super().run(a«|, fast=fast»)\n"
        ),
    ),
    "a parameter that is lost": (
        TWO,
        ONE,
        MINE.format("    def run(self, a«, b|»): return super().run(a«, b=b|»)\n"),
    ),
    "two overrides in a line": (
        ONE,
        TWO,
        MINE.format("    def run(self, a«|, b»): return super().run(a«|, b»)\n")
        + "class Next(Mine):\n    def run(self, a«|, b»): return super().run(a«|, b»)\n"
        "assert drive(Next())\n",
    ),
    "a patch passes it to what it saved": (
        WORK.format("", ""),
        WORK.format(", b=0", ", b=2"),
        "import up\nsaved = up.work\ndef mine(a«|, b=0»): return saved(a«|, b=b»)\n"
        "up.work = mine\nassert up.drive()\n",
    ),
    "a dropped keyword": (
        WORK.format(", b=0, c=0", ""),
        WORK.format(", c=0", ""),
        "import up\nassert up.work(1, «b=lambda x, y: (x, y), |»c=3)\n",
    ),
    "dropped keywords, a line each": (
        WORK.format(", b=0, c=0", ""),
        WORK.format("", ""),
        "import up\nassert up.work(\n    1,\n«    b=2,\n    c=3,\n|»)\n",
    ),
    "a dropped positional argument": (
        WORK.format(", b=0", ""),
        WORK.format("", ""),
        "import up\nassert up.work(1«, 2|»)\n",
    ),
    "a likely new keyword": (
        WORK.format(", time_out=0", ""),
        WORK.format(", retries=0, timeout=0", ""),
        "import up\nassert up.work(1, «time_out|timeout»=2)\n",
    ),
    "an override is renamed with its base": (
        *RENAMED,
        "from up import Base\nclass Mine(Base):\n"
        "    def get_handler«|s»(self, a): return super().get_handler«|s»(a) + 1\n"
        "    def again(self): return self.get_handler«|s»(1)\n"
        "assert Mine().drive() == Mine().again() == 1\n",
    ),
    "a renamed import keeps its name": (
        *RENAMED,
        "from up import Base, «|make_things as »make_thing\nassert make_thing(1, 2)\n",
    ),
    "a renamed attribute": (
        *RENAMED,
        "import up\nassert up.make_thing«|s»(1, 2) and not up.Base().get_handler«|s»(1)\n",
    ),
    "a renamed target of a patch": (
        *RENAMED,
        "import up\nup.Base.get_handler«|s» = lambda self, a: 1\nassert up.Base().drive()\n",
    ),
}
# name: (old, new, the source, a part of why it is left)
REFUSALS = {
    "the new parameter would shadow a global": (
        ONE,
        TWO,
        "b = 5\n" + MINE.format("    def run(self, a): return b\n"),
        "would shadow a name",
    ),
    "the lost parameter is used": (
        TWO,
        ONE,
        MINE.format("    def run(self, a, b): return a + b\n"),
        "still uses `b`",
    ),
    "downstream calls the override itself": (
        ONE,
        TWO,
        MINE.format("    def run(self, a): return a\n") + "Mine().run(1)\n",
        "no repair is certain",
    ),
    "the old name of an override is used elsewhere": (
        *RENAMED,
        "from up import Base\nclass Mine(Base):\n    def get_handler(self, a): return 1\n"
        "assert Mine().get_handler(1)\n",
        "would break down/__init__.py:4",
    ),
}


@pytest.fixture(scope="module")
def session():
    with Session(scheduler="sync") as running:
        yield running


class Project:
    def __init__(self, session, root, old, new, down):
        def tree(side, package, files):
            files = {"__init__.py": files} if isinstance(files, str) else files
            files = {"__init__.py": ""} | files
            return write_files(root / side, {f"{package}/{n}": text for n, text in files.items()})

        self.session, self.down = session, tree("down", "down", down)
        self.old, self.new = tree("old", "up", old), tree("new", "up", new)

    def check(self):
        return self.session.check(old=self.old, new=self.new, downstream=self.down)

    def plan(self, unsafe=True, keep_old=False):
        report = self.check()
        name = report.sections[0].downstream.name
        downstream = fixes.Downstream(
            [path.relative_to(self.down).as_posix() for path in self.down.rglob("*.py")],
            lambda file: (self.down / file).read_bytes(),
            lambda files: self.session.recheck({name: files}).findings,
        )
        start = fixes.begin(report.findings)
        done = fixes.advance(start, downstream, keep_old=keep_old, unsafe=unsafe)
        return fixes.as_plan(done, done, downstream, is_written=False)

    def failure(self, upstream):
        code = f"import sys; sys.path[:0] = {[str(upstream), str(self.down)]!r}; import down"
        done = subprocess.run([sys.executable, "-B", "-I", "-c", code], capture_output=True)
        return done.stderr.decode(errors="replace") if done.returncode else ""


def versions(marked):
    pieces = marked.replace("»", "«").split("«")
    return [
        "".join(piece.split("|")[side] if at % 2 else piece for at, piece in enumerate(pieces))
        for side in (0, 1)
    ]


@pytest.mark.parametrize("name", REPAIRS)
def test_it_is_repaired_only_with_unsafe(name, session, tmp_path):
    old, new, marked = REPAIRS[name]
    source, repaired = versions(marked)
    project = Project(session, tmp_path, old, new, source)
    assert project.failure(project.old) == "" != project.failure(project.new)
    assert project.plan(unsafe=False).edits == ()
    plan = project.plan()
    assert [(each.finding.message, each.why) for each in plan.left] == []
    assert [edit.after.decode() for edit in plan.edits] == [repaired]
    fixes.write(plan, project.down)
    assert project.failure(project.new) == ""


@pytest.mark.parametrize("name", REFUSALS)
def test_a_repair_that_would_do_harm_is_left_with_the_reason(name, session, tmp_path):
    old, new, source, why = REFUSALS[name]
    plan = Project(session, tmp_path, old, new, source).plan()
    assert (plan.edits, plan.repaired) == ((), ())
    assert why in plan.left[0].why


def test_new_parameters_cannot_keep_old(session, tmp_path):
    source = MINE.format("    def run(self, a): return a\n")
    plan = Project(session, tmp_path, ONE, TWO, source).plan(keep_old=True)
    assert plan.edits == () and "both versions" in plan.left[0].why


def test_a_replacement_is_repaired_in_its_own_file(session, tmp_path):
    down = {
        "__init__.py": "import up\nfrom down.own import mine\nup.work = mine\n",
        "own.py": "def mine(a): return a\n",
    }
    old, new = WORK.format("", ""), WORK.format(", b", ", 2")
    (edit,) = Project(session, tmp_path, old, new, down).plan().edits
    assert (edit.file, edit.after) == ("down/own.py", b"def mine(a, b): return a\n")


def test_what_a_mended_import_uncovers_is_left_or_repaired_in_turn(session, tmp_path):
    source = MINE.format("    def run(self, a): return a\n").replace("up", "up.a")
    project = Project(session, tmp_path, {"a.py": ONE}, {"b.py": TWO}, source)
    (left,) = project.plan(unsafe=False).left
    assert (left.finding.rule, left.finding.severity) == ("override-missing-parameter", "break")
    plan = project.plan()
    assert plan.left == ()
    assert plan.edits[0].after.decode() == source.replace("up.a", "up.b").replace("a)", "a, b)")


def test_a_use_is_not_repaired_by_the_import_of_another_file(session, tmp_path):
    down = {
        "a.py": "from up.old import work\n",
        "b.py": "import importlib\nimportlib.import_module('up.old').work(1)\n",
    }
    work = WORK.format("", "")
    plan = Project(session, tmp_path, {"old.py": work}, {"new.py": work}, down).plan()
    assert [finding.file for finding in plan.repaired] == ["down/a.py"]
    assert {left.finding.file for left in plan.left} == {"down/b.py"}


def test_a_patch_is_not_moved_from_under_its_readers(session, tmp_path):
    down = {
        "__init__.py": "import up.a\nup.a.make = lambda: 2\n",
        "user.py": "import up.a\ndef use(): return up.a.make()\n",
    }
    make = "def make(): return 1\n"
    project = Project(session, tmp_path, {"a.py": make}, {"a.py": "", "b.py": make}, down)
    plan = project.plan(unsafe=False)
    fixes.write(plan, project.down)
    assert {f.file for f in project.check().findings} <= {"down/__init__.py"}


@pytest.mark.parametrize("stays", [{"settings.py": ""}, {}], ids=["a name", "a module"])
def test_an_import_does_not_move_to_a_copy_on_other_classes(stays, session, tmp_path):
    model = "class Model:\n    def check(self): ...\n"
    settings = "from .main import Model\nclass Settings(Model):\n    def load(self): ...\n"
    old = {"main.py": model, "settings.py": settings}
    new = {"main.py": model, "v1/__init__.py": ""} | {f"v1/{n}": t for n, t in old.items()} | stays
    plan = Project(session, tmp_path, old, new, "from up.settings import Settings\n").plan()
    assert plan.edits == ()
    assert "`up.v1.settings` has a copy" in plan.left[0].finding.help


def test_a_star_import_does_not_move_where_it_would_shadow_a_name(session, tmp_path):
    work = WORK.format("", "")
    source = "limit = 1\nfrom up.a import *\nassert limit == 1\n"
    plan = Project(session, tmp_path, {"a.py": work}, {"b.py": work + "limit = 2\n"}, source).plan()
    assert plan.edits == ()
    assert "would also bind `limit`" in plan.left[0].finding.help


def test_a_new_import_does_not_shadow_a_submodule(session, tmp_path):
    make = "def make(): return 1\n"
    down = {"__init__.py": "from up import a\na.make()\n", "b.py": ""}
    plan = Project(session, tmp_path, {"a.py": make}, {"a.py": "", "b.py": make}, down).plan()
    assert plan.edits[0].after == b"from up import a\nimport up.b as up_b\nup_b.make()\n"


BOX = "class Box:\n    def __init__(self): ...\n"
REST = "".join(f"def f{n}(): ...\n" for n in range(5))


@pytest.mark.parametrize(
    ("new", "message", "help"),
    [
        (
            {"b.py": REST},
            "module `up.a` moved to `up.b`, without `Box`",
            "`Box` is gone. Stop using it, or guard this use.",
        ),
        ({"c.py": BOX}, "module `up.a` was removed", "`Box` is in `up.c`."),
    ],
)
def test_an_import_and_its_call_have_one_hint(new, message, help, session, tmp_path):
    project = Project(session, tmp_path, {"a.py": BOX + REST}, new, "from up.a import Box\nBox()\n")
    assert [(f.message, f.help) for f in project.check().findings] == [(message, help)] * 2


def test_a_dotted_use_has_the_hint_of_its_name(session, tmp_path):
    source = "import up.a\nup.a.Box()\nup.a.f0()\n"
    findings = (
        Project(session, tmp_path, {"a.py": BOX + REST}, {"c.py": BOX}, source).check().findings
    )
    assert {finding.line: finding.help for finding in findings} == {
        1: "Some of its names are in `up.c`.",
        2: "`Box` is in `up.c`.",
        3: "`f0` is gone. Stop using it, or guard this use.",
    }


def test_a_keyword_stays_while_a_patch_requires_it(session, tmp_path):
    down = {
        "__init__.py": "import up\ndef mine(self, a, b): return b\nup.Base.run = mine\n",
        "user.py": "import up\ndef use(base: up.Base): return base.run(1, b=2)\n",
    }
    assert Project(session, tmp_path, TWO, ONE, down).plan().edits == ()


@pytest.mark.xfail(strict=True, reason="a call of another function is not taken as delegation")
def test_a_factory_passes_a_gained_parameter_to_the_subclass_that_it_makes(session, tmp_path):
    box = "class Box:\n    def __init__(self, a{0}): ...\ndef drive(): return Box(1{0})\n"
    source = (
        "import up\nclass Mine(up.Box):\n    def __init__(self, a, **more): ...\n"
        "def make(a): return Mine(a)\nup.Box = make\n"
    )
    (edit,) = Project(session, tmp_path, box.format(""), box.format(", b=2"), source).plan().edits
    assert b"def make(a, b=2): return Mine(a, b=b)" in edit.after


def test_an_override_that_did_not_fit_at_old_has_the_hint_too(session, tmp_path):
    source = "from up import Base\nclass Mine(Base):\n    def get_handler(self): return 1\n"
    findings = Project(session, tmp_path, *RENAMED, source).check().findings
    helps = [finding.help for finding in findings if finding.status == "introduced"]
    assert helps == ["It was likely renamed to `get_handlers`."]


def test_a_keyword_stays_while_the_call_owes_another(session, tmp_path):
    old, new = WORK.format(", length=0, size=0", ""), WORK.format(", size", ", 1")
    source = "import up\nup.work(1, length=2)\n"
    assert Project(session, tmp_path, old, new, source).plan().edits == ()


@pytest.mark.parametrize(("body", "is_certain"), [("v.clamp_{0}({0})", False), ("(v, {0})", True)])
def test_a_name_inside_another_name_is_no_sign_of_a_rename(body, is_certain, session, tmp_path):
    old, new = (f"def clip(v, *, {{0}}=0): return {body}\n".format(n) for n in ("min", "max"))
    report = Project(session, tmp_path, old, new, "import up\nup.clip(1, min=0)\n").check()
    assert [bool(finding.repair) for finding in report.findings] == [is_certain]


@pytest.mark.xfail(strict=True, reason="a function with no body counts as otherwise the same")
def test_a_function_with_no_body_shows_no_rename(session, tmp_path):
    old, new = (f"def connect({name}=None): ...\n" for name in ("proxies", "x"))
    report = Project(session, tmp_path, old, new, "import up\nup.connect(proxies=1)\n").check()
    assert [finding.repair for finding in report.findings] == [None]


@pytest.mark.xfail(strict=True, reason="old shows the constructor, and new the class statement")
def test_a_call_of_a_moved_class_shows_like_signatures(session, tmp_path):
    made = "class Name:\n    def run(self): ...\n"
    source = "from up.a import Name\nName()\n"
    report = Project(session, tmp_path, {"a.py": made}, {"b.py": made}, source).check()
    (call,) = (finding for finding in report.findings if finding.line == 2)
    assert call.old.signature == call.new.signature


LOSES_B = WORK.format(", b=0", ""), WORK.format("", "")


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("up.work(1, b=(y := 1))\nassert y", "binds `y`"),
        ("up.work(1, y := 1)\nassert y", "binds `y`"),
        ("up.work(1, b=[y := n for n in (1, 2)])\nassert y", "binds `y`"),
        ("up.work(1, b=lambda n=(y := 1): n)\nassert y", "binds `y`"),
        ("def f(): up.work(1, b=(yield))", "yields"),
        ("def f(): up.work(1, b=(yield from ()))", "yields"),
        ("async def f(x): up.work(1, b=await x)", "awaits"),
        ("async def f(x): up.work(1, b=[n async for n in x])", "awaits"),
    ],
)
def test_an_argument_that_acts_on_its_scope_is_not_dropped(code, why, session, tmp_path):
    plan = Project(session, tmp_path, *LOSES_B, f"import up\n{code}\n").plan()
    assert (plan.edits, plan.repaired) == ((), ())
    assert [each.why for each in plan.left] == [f"the argument that would be dropped {why}"]


@pytest.mark.parametrize(
    "method",
    [
        "def run(self, a, b): return super().run(a, b=(y := b)) and y",
        "def run(self, a, b: (y := int)): return a",
    ],
)
def test_a_fitted_signature_drops_nothing_that_binds_a_name(method, session, tmp_path):
    plan = Project(session, tmp_path, TWO, ONE, MINE.format(f"    {method}\n")).plan()
    assert (plan.edits, plan.repaired) == ((), ())
    assert any("binds `y`" in each.why for each in plan.left)


def test_a_name_that_a_lambda_binds_for_itself_is_dropped(session, tmp_path):
    source = "import up\nup.work(1, b=lambda: (y := 1))\n"
    (edit,) = Project(session, tmp_path, *LOSES_B, source).plan().edits
    assert edit.after == b"import up\nup.work(1)\n"


def test_a_repair_that_overlaps_another_waits_for_the_next_round(session, tmp_path):
    source, repaired = versions(
        "import up\nup.work(1«, b=up.work(2, b=up.work(3, b=4))|»)\nup.work(5«, b=6|»)\n"
    )
    project = Project(session, tmp_path, *LOSES_B, source)
    plan = project.plan()
    assert (plan.left, len(plan.repaired)) == ((), 4)
    assert [edit.after.decode() for edit in plan.edits] == [repaired]
    fixes.write(plan, project.down)
    assert project.failure(project.new) == ""


def test_one_round_leaves_out_only_the_wider_of_two_overlapping_repairs(session, tmp_path):
    source = b"import up\nup.work(1, b=up.work(2, b=3))\nup.work(5, b=6)\n"
    findings = Project(session, tmp_path, *LOSES_B, source.decode()).check().findings
    plan = fixes.plan(findings, lambda _: source, unsafe=True)
    assert [e.after for e in plan.edits] == [b"import up\nup.work(1, b=up.work(2))\nup.work(5)\n"]
    assert [(each.finding.column, each.why) for each in plan.left] == [
        (1, "its repair overlaps another")
    ]

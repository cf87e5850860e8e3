"""`knockon stage` and `knockon graph`: their output, and the dump that is a bug report."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from pipeline import Session, log
from pipeline.cli import run
from pipeline.debug.tree import Node, drawn, named
from pipeline.engine.stages import NAMES, STAGES
from tests.support.commands import KNOCKON, environment, knockon, patched
from tests.support.repos import write_files

BASE = "class Base:\n    def run(self{}): ...\n    def start(self): self.run({})\n"
SHARED = {"up/__init__.py": "", "up/idle.py": "unrelated = 'left out of dumps'\n"}
OLD = SHARED | {"up/core.py": BASE.format("", "") + "def gone(): ...\ndef call(a, b=0): ...\n"}
NEW = SHARED | {"up/core.py": BASE.format(", fast=0", "fast=1") + "def call(a): ...\n"}
DOWN = {
    "down/__init__.py": "",
    "down/other.py": b"# coding: latin-1\nimport up.core\nup.core.call('\xe9')\n",
    "down/use.py": "from up.core import Base, call, gone\n"
    "call(1, b=2)\n"
    "class Mine(Base):\n"
    "    def run(self): ...\n",
}
SHOWS = {
    "verify": "changed  up.core",
    "index": "down.use: names 4, classes 1, functions 1",
    "relate": "line 4: override `Mine.run`\n      old   ok: up.core.Base.run\n      new   fails",
    "import-check": "line 1: import `gone`\n    old   ok: up.core.gone\n    new   fails",
    "call-discover": "line 2: call `call(1, b=2)`\n    old   ok: up.core.call\n    new   fails",
    "compare": "introduced break[call-unexpected-keyword]",
    "merge": "cause removed:up.core.gone\n  down/use.py:1 break[name-removed]",
}


@pytest.fixture
def trees(tmp_path):
    sides = {"old": OLD, "new": NEW, "downstream": DOWN}
    return {side: write_files(tmp_path / "trees" / side, files) for side, files in sides.items()}


@pytest.fixture
def flags(trees):
    return [f"--{side}={folder}" for side, folder in trees.items()]


@pytest.fixture
def cli(capsys):
    def call(*arguments, code=0):
        ended = run([*map(str, arguments)])
        printed = capsys.readouterr()
        assert ended == code, printed.err
        return printed

    return call


def test_each_stage_comes_after_those_that_it_needs():
    order = list(STAGES)
    assert all(set(STAGES[name].needs) <= set(order[:at]) for at, name in enumerate(order))
    assert tuple(SHOWS) == NAMES


@pytest.mark.parametrize("stage", SHOWS)
@pytest.mark.parametrize("format", ["text", "json"])
def test_a_replay_needs_no_source_and_prints_the_same(stage, format, cli, flags, tmp_path):
    saved = tmp_path / "unit.json"
    first = cli("stage", stage, *flags, "--format", format, "--dump", saved)
    assert (
        SHOWS[stage] in first.out if format == "text" else json.loads(first.out)["stage"] == stage
    )
    shutil.rmtree(tmp_path / "trees")
    again = cli("stage", stage, "--replay", saved, "--format", format)
    assert (again.out, again.err) == (first.out, "the replay ends as the saved run did\n")


def test_verify_and_merge_give_what_check_does(cli, flags, trees):
    with Session(scheduler="sync") as running:
        report = running.check(**trees, new_version="2.0")
        sources = (running.inputs.old, running.inputs.new, *running.inputs.downstreams)
    flags = [*flags, "--new-version=2.0", "--format=json"]
    pinned = json.loads(cli("stage", "verify", *flags).out)["snapshots"]
    assert [each.pop("side") for each in pinned] == ["old", "new", "downstream"]
    assert pinned == [named(source.manifest) for source in sources]
    merged = json.loads(cli("stage", "merge", *flags).out)["output"]
    assert merged["findings"] == named(report.findings) and len(report.findings) == 3
    assert merged["sites"] == report.sections[0].sites


@pytest.mark.parametrize("module", ["down.use", "down/use.py", "use.py"])
def test_a_module_and_a_side_narrow_the_output(module, cli, flags):
    narrow = ["--module", module, "--side", "new", "--format", "json"]
    output = json.loads(cli("stage", "import-check", *flags, *narrow).out)["output"]
    assert {side: list(modules) for side, modules in output.items()} == {"new": ["down.use"]}
    gone = output["new"]["down.use"][-1]
    assert (gone["file"], gone["line"], gone["verdict"]["type"]) == ("down/use.py", 1, "fails")


def test_index_shows_an_upstream_module_on_either_side(cli, flags):
    both = cli("stage", "index", *flags, "--module", "up.core").out
    assert "Base.run(self), line 2" in both and "Base.run(self, fast=...), line 2" in both
    assert "fast" not in cli("stage", "index", *flags, "--module=up.core", "--side=old").out
    assert "up.idle: names 1" in cli("stage", "index", *flags, "--side=new").out


@pytest.mark.parametrize("command", [["check"], ["stage", "verify"]])
def test_verify_refuses_the_same_for_every_command(command, cli, flags):
    assert "'junk' is not a version" in cli(*command, *flags, "--old-version=junk", code=2).err


@pytest.mark.parametrize("more", [[], ["--exhaustive"]])
def test_a_stage_computes_the_units_that_check_does(more, cli, flags):
    def units(*command, code):
        rows = cli(*command, *flags, *more, "-j1", "--timings", code=code).err.splitlines()
        return {stage: counts for stage, _, *counts in map(str.split, rows[3:])}

    ours = units("stage", "merge", code=0)
    assert ours == units("check", code=1)
    assert ours["call-discover"] == (["6", "0"] if more else ["5", "1"])


def test_a_dump_holds_no_stub_of_the_standard_library(cli, flags, trees, tmp_path):
    source = "import threading, up\nclass Mine(threading.Thread): ...\nMine().join()\n"
    write_files(trees["downstream"], {"down/use.py": source})
    cli("stage", "call-discover", *flags, "--dump", tmp_path / "unit.json")
    saved = json.loads((tmp_path / "unit.json").read_text())
    assert all(re.fullmatch("[0-9a-f]{40}", blob) for blob in saved["sources"])
    again = cli("stage", "call-discover", "--replay", tmp_path / "unit.json")
    assert again.err == "the replay ends as the saved run did\n"


def test_with_no_old_it_is_an_audit(cli, flags):
    assert "down/use.py:1 preexisting[name-removed]" in cli("stage", "merge", *flags[1:]).out


def test_a_dump_holds_what_its_unit_read_and_no_other_file(cli, flags, tmp_path):
    cli("stage", "compare", *flags, "--module=down.use", "--dump", tmp_path / "unit.json")
    text = (tmp_path / "unit.json").read_text("ascii")
    saved = json.loads(text)
    assert (saved["knockon_dump"], saved["task"]["module"]) == (2, "down.use")
    assert "function up.core Base.run" in saved["reads"]["new"]
    sources = ["\n".join(each.get("lines", ())) for each in saved["sources"].values()]
    assert {DOWN["down/use.py"], NEW["up/core.py"]} <= set(sources)
    assert "left out of dumps" not in text and str(tmp_path) not in text


def test_an_edit_to_the_dump_is_replayed(cli, flags, tmp_path):
    saved = tmp_path / "unit.json"
    cli("stage", "call-discover", *flags, "--module=down.use", "--dump", saved)
    saved.write_text(saved.read_text().replace("def call(a):", "def call(a, b):"))
    again = cli("stage", "call-discover", "--replay", saved)
    assert "both  ok: up.core.call" in again.out and "differs from the saved run" in again.err


def crash(*arguments, **_):
    raise ZeroDivisionError("planted")


@pytest.mark.parametrize("stage", SHOWS)
def test_a_crash_is_saved_and_replayed(stage, cli, flags, tmp_path, monkeypatch):
    saved = tmp_path / "unit.json"
    with monkeypatch.context() as planting:
        planting.setattr(STAGES[stage].path.replace(":", "."), crash)
        # A stage on the way that crashes is saved in place of the one that was asked for.
        asked = "verify" if stage == "verify" else "merge"
        first = cli("stage", asked, *flags, "--dump", saved, code=2)
        assert f"knockon stage {stage} --replay" in first.err
        again = cli("stage", stage, "--replay", saved, code=2)
    problem = rf"internal error in stage {stage}( on down)?: ZeroDivisionError: planted"
    assert re.fullmatch(problem, json.loads(saved.read_text())["error"])
    assert re.search(problem, again.err) and "in crash" in again.err
    assert "ends as the saved run did" in again.err


def test_the_command_that_an_internal_error_gives_makes_the_dump(flags, tmp_path):
    faulty = patched(
        "import stages.call_discover as stage\n"
        "real = stage.call_discover\n"
        "def unit(world, module, *part):\n"
        "    found = real(world, module, *part)\n"
        "    return 1 / 0 if module == 'down.use' else found\n"
        "stage.call_discover = unit\n"
    )
    failed = knockon("check", *flags, "--scheduler=sync", command=faulty)
    advice = shlex.split(failed.stderr.splitlines()[-1])
    assert knockon(*advice[1:], command=faulty, cwd=tmp_path).returncode == 2
    saved = json.loads((tmp_path / "knockon-dump.json").read_text())
    assert saved["error"].startswith("internal error in stage call-discover on down.use")
    assert "name up.core call" in saved["reads"]["old"]
    replay = ["stage", "call-discover", "--replay", tmp_path / "knockon-dump.json", "--pdb"]
    debugged = subprocess.run(
        [*faulty, *replay],
        input="continue\np 'stopped in ' + module\nquit\n",
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert debugged.returncode == 2 and "stopped in down.use" in debugged.stderr
    left = subprocess.run([*KNOCKON, *replay], input=b"q\n", env=environment(), capture_output=True)
    assert (left.returncode, left.stdout) == (2, b"") and b"debugger ended" in left.stderr


def test_a_refusal_of_verify_is_saved_too(cli, flags, tmp_path):
    saved = tmp_path / "unit.json"
    first = cli("stage", "verify", *flags, "--package=nope", "--dump", saved, code=2)
    again = cli("stage", "verify", "--replay", saved, code=2)
    assert "nope" in first.err and first.err.partition("error:")[2] in again.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["relate", "--module=down.uses"], "Did you mean down.use?"),
        (["relate", "--module=up.core"], "not among the modules that are checked"),
        (["merge", "--module=down.use"], "merge works on the whole run"),
        (["compare", "--side=old"], "both worlds at once"),
        (["relate", "--pdb"], "--pdb needs --replay"),
        (["relate", "--replay=unit.json"], "takes its inputs from the file"),
        (["relate", "--dump=no/such/folder/unit.json"], "cannot write"),
    ],
)
def test_a_mistake_is_named(arguments, message, cli, flags):
    assert message in cli("stage", *arguments, *flags, code=2).err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: json.dumps(saved)[:99], "is not JSON"),
        (lambda saved: "[]", "is not a dump"),
        (lambda saved: json.dumps(saved | {"knockon_dump": 1}), "has format 1"),
        (lambda saved: json.dumps(saved | {"setup": 3}), "$.setup"),
        (lambda saved: json.dumps(saved | {"setup": None}), "lacks some of its unit's inputs"),
        (lambda saved: json.dumps(saved | {"task": {"stage": "compare"}}), "lacks some"),
        (lambda saved: json.dumps(saved | {"sources": {}}), "which the dump does not hold"),
        (lambda saved: json.dumps(saved | {"task": {"stage": "index"}}), "holds a unit of index"),
    ],
)
def test_a_damaged_dump_is_refused(damage, message, cli, flags, tmp_path):
    saved = tmp_path / "unit.json"
    cli("stage", "relate", *flags, "--dump", saved)
    saved.write_text(damage(json.loads(saved.read_text())))
    assert message in cli("stage", "relate", "--replay", saved, code=2).err


def test_source_text_stays_text(cli, flags, trees, tmp_path):
    hostile = "import up.core\nup.core.call('\x1b[2J##[error]\u202e', b='\\ud800')\n"
    write_files(trees["downstream"], {"down/use.py": hostile})
    commands = [("explain", "down/use.py:2"), ("stage", "merge", "--format=json")]
    commands += [("stage", name, "--module=down.use") for name in tuple(SHOWS)[1:-1]]
    commands += [("stage", "index", "--module=down.use", "--format=json", "--dump", tmp_path / "d")]
    printed = "".join(cli(*command, *flags).out for command in commands)
    assert "\\x1b[2J" in printed
    assert not re.search(r"\x1b|##\[|\u202e", printed + (tmp_path / "d").read_text())
    assert drawn([Node("a", [Node("::error::b\n::c")])]) == "a\n  :\\x3aerror::b\\n::c"


@pytest.mark.parametrize("command", [["stage", "merge"], ["explain", "use.py:2"], ["graph", "-j1"]])
def test_timings_count_the_units_that_ran(command, cli, flags):
    rows = [line.split() for line in cli(*command, *flags, "--timings").err.splitlines()[1:]]
    ran = [stage for stage, _, units, _ in rows if int(units)]
    assert ran == list(SHOWS)[: 2 if command[0] == "graph" else None]


def test_the_graph_has_the_shape_of_the_pipeline(cli, flags):
    mermaid = cli("graph", *flags, "--scheduler=sync").out
    stages = dict(re.findall(r'(t\w+)\["([a-z-]+)', mermaid))
    edges = re.findall(r"(t\w+) --> (t\w+)", mermaid)
    assert {(stages[start], stages[end]) for start, end in edges} == {
        ("index", "relate"),
        ("relate", "relate-join"),
        ("relate-join", "import-check"),
        ("relate-join", "call-discover"),
        ("import-check", "compare"),
        ("call-discover", "compare"),
        ("compare", "merge"),
    }
    dot = cli("graph", *flags, "--scheduler=sync", "--format=dot").out
    assert re.findall(r"(t\w+) -> (t\w+)", dot) == edges
    assert '[label="relate\\n3 modules"]' in dot


@pytest.mark.parametrize("unchanged", [False, True])
def test_the_graph_has_the_tasks_that_check_runs(unchanged, cli, flags, trees):
    trees |= {"new": trees["old"]} if unchanged else {}
    given = [f"--{name}={path}" for name, path in trees.items()]
    drawn = re.findall(r't\w+\["([a-z-]+)', cli("graph", *given, "-j2").out)
    events = []
    with Session(jobs=2) as session, log.listening(lambda *event: events.append(event)):
        session.check(**trees)
    ran = [fields["stage"] for name, fields in events if name == "task finished"]
    assert sorted(drawn) == sorted(ran) and bool(ran) != unchanged


def test_each_downstream_has_its_own_output(cli, flags, tmp_path):
    second = {"pyproject.toml": "[project]\nname = 'a\"]<b>'\n", "plug/__init__.py": "import up\n"}
    flags = [*flags, "--downstream", write_files(tmp_path / "second", second)]
    assert cli("stage", "merge", *flags).out.count("merge: ") == 2
    assert cli("stage", "relate", *flags, "--module=plug").out.count("relate: ") == 1
    names = re.findall(r"subgraph \w+(.*)", cli("graph", *flags, "-j1").out)
    assert len(names) == 2 and all(re.fullmatch(r'\["\w+"\]', name) for name in names)

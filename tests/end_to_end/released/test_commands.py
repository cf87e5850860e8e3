"""The flags, JSON fields and rule names of 0.1.0, and a config and a baseline made for it."""

import json
import shutil
import tomllib

import pytest

from tests.end_to_end.released.surface import HERE, RELEASED, Project, fields_in, flags_in
from tests.support.commands import knockon


def output(*args, **how):
    done = knockon(*args, **how)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_offered(command):
    offered = flags_in(output(*command.split()[1:], "--help"))
    assert set(RELEASED["flags"][command]) - set(offered) == set()


@pytest.mark.parametrize(
    "stage", ["verify", "index", "relate", "import-check", "call-discover", "compare", "merge"]
)
def test_every_stage_has_its_name(project, stage):
    assert json.loads(output("stage", stage, *project.flags, "--format=json"))


@pytest.mark.parametrize("kind", RELEASED["fields"])
def test_every_field_is_in_the_schema(kind):
    described = fields_in(json.loads(output("schema", kind)))
    assert set(RELEASED["fields"][kind]) - set(described) == set()


def test_every_rule_has_its_name_and_severity():
    listed = dict(line.split()[:2] for line in output("rules").splitlines())
    assert {rule: listed.get(rule) for rule in RELEASED["rules"]} == RELEASED["rules"]


@pytest.mark.parametrize("command", ["check", "history"])
def test_the_baseline_still_matches(project, command, tmp_path):
    accepted = json.loads((HERE / "baseline.json").read_bytes())["findings"]
    assert {entry["rule"] for entry in accepted} == set(RELEASED["rules"])
    config = tmp_path / "knockon.toml"  # a baseline holds no notes, unless they are raised
    raised = [rule for rule, severity in RELEASED["rules"].items() if severity == "note"]
    config.write_text("[severity]\n" + "".join(f'{rule} = "review"\n' for rule in raised))
    flags = [*project.flags, "--config", config, "--baseline", HERE / "baseline.json"]
    report = json.loads(output(command, *flags, "--format=json"))
    assert (report["unused_suppressions"], report["suppressed"]) == ([], len(accepted))


def test_every_key_of_the_config_has_its_effect(tmp_path):
    config = shutil.copy(HERE / "every_key.toml", tmp_path)
    keys = {
        line.partition(":")[0].split(".")[0].rstrip("[]{}") for line in RELEASED["fields"]["config"]
    }
    assert tomllib.loads((HERE / "every_key.toml").read_text("utf-8")).keys() == keys

    project = Project(tmp_path)
    entry = json.loads((HERE / "baseline.json").read_bytes())["findings"][0]
    accepted = {"format": 1, "findings": [entry | {"reason": "It is known."}]}
    (tmp_path / "accepted.json").write_text(json.dumps(accepted))
    moved = "from up.moves.before import Moved"
    guarded = "from down.compat import {0}\nif {0}({1!r}): " + moved
    engine = "class Base:\n    def run(self{}): ...\n    def start(self):\n        self.run({})\n"
    old = project.up.commit({"up/engine.py": engine.format("", "")})
    new = project.up.commit({"up/engine.py": engine.format(", fast=False", "fast=True")})
    project.down.write(
        {
            "down/engine.py": "import up.engine\nclass A(up.engine.Base):\n  def run(self): ...\n",
            "down/compat.py": "def is_at_least(v): ...\ndef is_exactly(v): ...\n",
            "down/future.py": guarded.format("is_at_least", "3.0"),
            "down/pinned.py": guarded.format("is_exactly", "1.0"),
            "down/commented.py": f"{moved}  # knockon: ignore[name-removed]\n",
        }
    )

    def severities(*flags):
        report = json.loads(
            output("check", *flags, "--downstream", project.down.path, "--format=json")
        )
        assert report["unused_suppressions"] == []
        return {finding["file"]: finding["severity"] for finding in report["findings"]}

    whole = ["--config", config, "--old", project.old, "--new", project.new]
    found = severities(*whole, "--old-version=1.0", "--new-version=2.0")
    hidden = ["renames", "moves", "future", "pinned", "commented"]
    assert not found.keys() & {entry["file"], *(f"down/{name}.py" for name in hidden)}
    assert found["down/call_positional_drift.py"] == "review"
    assert "down/pinned.py" not in severities(*whole)  # an upstream with no version is no release
    engine_only = ["--upstream", project.up.path, "--old", old, "--new", new, "--fail-on=never"]
    assert severities(*engine_only) == {"down/engine.py": "break"}
    assert severities(*engine_only, "--config", config) == {"down/engine.py": "review"}

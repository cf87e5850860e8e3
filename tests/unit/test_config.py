import msgspec
import pytest

from pipeline.config import Config, Ignore, named_config
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.load import SourceCache, listed, load
from stages.model.manifest import Predicate, Settings
from tests.support.repos import Repo, write_files

FULL = """\
format = 1
upstream = "../up"
package = ["up"]
downstream-package = "down"
exclude = "down/vendor"
fail_on = "review"
baseline = "ci/baseline.json"
unversioned-is-unreleased = true
predicates = ["down.is_version", { function = "down.at_least", comparison = ">=" }]

[[ignore]]
rule = "name-removed"
reason = "café"

[severity]
member-removed = "note"
"""


def read(tmp_path, content, name="knockon.toml"):
    return named_config(str(write_files(tmp_path, {name: content}) / name))


@pytest.mark.parametrize(
    "saved",
    [
        FULL,
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n"),
        FULL.replace("\n", "\r"),
        FULL.replace("format = 1", "format = '1'"),
        "[tool.knockon]\n"
        + FULL.replace("[[", "[[tool.knockon.").replace("[sev", "[tool.knockon.sev"),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "cr", "quoted", "tool-table"],
)
def test_every_key_as_people_save_it(tmp_path, saved):
    assert read(tmp_path / "down", saved) == Config(
        upstream=str(tmp_path / "up"),
        package=("up",),
        downstream_package=("down",),
        exclude=("down/vendor",),
        fail_on="review",
        baseline=str(tmp_path / "down" / "ci" / "baseline.json"),
        unversioned_is_unreleased=True,
        predicates=(Predicate("down.is_version"), Predicate("down.at_least", ">=")),
        ignore=(Ignore(rule="name-removed", reason="café"),),
        severity={"member-removed": "note"},
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("exlude = []", ["unknown key 'exlude'", "Did you mean 'exclude'?"]),
        ("package = 'my-lib'", ["package: 'my-lib' is not an import name"]),
        ("package\xa0= 'up'", ["line 1", "package\\xa0"]),
        ("packages = []", ["'package'"]),
        ("fail-on = 'brake'", ["fail-on", "'break'"]),
        ("fail-on = []", ["fail-on", "Choose from"]),
        ("fail-on = 'never'\nfail_on = 'break'", ["twice"]),
        ("exclude = [1]", ["exclude[0]", "expected str"]),
        ("unversioned-is-unreleased = 'yes'", ["unversioned-is-unreleased", "expected bool"]),
        ("format = 2\nnew-key = 1", ["format 2", "Upgrade"]),
        ("format = 'one'", ["format = 1"]),
        ("[severity]\nname-remove = 'note'", ["severity: unknown rule", "'name-removed'"]),
        ("[severity]\nname-removed = 'error'", ["severity.name-removed", "break, review, note"]),
        ("[severity]\nfail-on = 'never'", ["Move fail-on above"]),
        ("severity = 'note'", ["severity: expected a table"]),
        ("[[ignore]]\nrule = 'name-remved'", ["ignore[0].rule", "'name-removed'"]),
        ("[[ignore]]\nsymbl = 'x'", ["ignore[0]", "'symbol'"]),
        ("[[ignore]]\nreason = 'x'", ["every finding"]),
        ("[[ignore]]\npath = 3", ["ignore[0].path"]),
        ("[[predicates]]\nfunction = 'bare'", ["predicates[0].function", "dotted"]),
        ("[[predicates]]\nfunction = 'a.b'\ncomparison = '='", ["comparison", "from ==, !="]),
        ("package = up", ["not valid TOML", "line 1"]),
        ("x = " + "[" * 5000, ["not valid TOML"]),
        (b"\n# caf\xe9", ["line 2", "UTF-8"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_is_named(tmp_path, content, words):
    with pytest.raises(KnockonError) as caught:
        read(tmp_path, content)
    for word in ["knockon.toml", *words]:
        assert word in str(caught.value)


def test_the_preset():
    config = named_config("vllm-ascend")
    assert (config.package, config.downstream_package) == (("vllm",), ("vllm_ascend",))
    predicates = (Predicate("vllm_ascend.utils.vllm_version_is"),)
    assert config.settings() == Settings(predicates, True, config.never_runs)
    assert "*flashinfer*" in config.never_runs
    with pytest.raises(KnockonError, match="vllm-ascend"):
        named_config("no-such")


def test_a_named_pyproject_must_have_our_table(tmp_path):
    with pytest.raises(KnockonError, match=r"no \[tool.knockon\]"):
        read(tmp_path, "[project]\n", "pyproject.toml")


def test_the_downstream_is_searched_on_disk_or_at_its_commit(tmp_path):
    repo = Repo(tmp_path)
    broken = repo.commit({"pyproject.toml": "not [ ours"})
    first = repo.commit({"pyproject.toml": "[tool.knockon]\nfail-on = 'never'"})
    repo.write({"knockon.toml": "fail-on = 'review'"})

    def fail_on(*revision):
        request = Request(new=str(tmp_path), downstream=(str(tmp_path),), downstream_rev=revision)
        return listed(request, "audit", SourceCache()).config.fail_on

    assert (fail_on(broken), fail_on(first), fail_on()) == ("break", "never", "review")


def test_flags_win(tmp_path, monkeypatch):
    up = Repo(tmp_path / "up")
    up.commit({"a/__init__.py": "", "b/__init__.py": ""})
    settings = "upstream = '../up'\npackage = 'a'\nbaseline = 'mine.json'"
    monkeypatch.chdir(write_files(tmp_path / "down", {"knockon.toml": settings, "down.py": ""}))
    assert load(Request(old="HEAD"), "check", SourceCache()).new.manifest.packages == ("a",)

    request = Request(old="HEAD", package=("b",), baseline="other.json")
    inputs = load(request, "check", SourceCache())
    assert (inputs.new.manifest.packages, inputs.config.baseline) == (("b",), "other.json")

    folder = str(write_files(tmp_path / "copy", {"a/__init__.py": ""}))
    assert load(Request(old=folder, new=folder), "check", SourceCache()).old.root == folder


def test_the_preset_for_one_plug_in_has_all_of_the_general_one():
    general, special = (msgspec.to_builtins(named_config(n)) for n in ("vllm", "vllm-ascend"))
    defaults = msgspec.to_builtins(Config())
    changed = {key: value for key, value in general.items() if value != defaults[key]}
    assert changed["package"] == ("vllm",) and changed.items() <= special.items()

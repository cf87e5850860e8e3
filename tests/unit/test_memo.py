"""Change one input, and see exactly which units run again."""

from collections import Counter

import pytest

import pipeline
from pipeline.engine.memo import bounded
from pipeline.engine.stages import STAGES
from tests.support.repos import Repo, write_files

UPSTREAM = {
    "up/__init__.py": "",
    "up/net.py": "def connect(host):\n    print(host)\n\n\ndef close(): ...\n",
    "up/base.py": "class Base:\n    def run(self):\n        print(1)\n",
    "up/unused.py": "def spare(): ...\n",
}
DOWNSTREAM = {
    "down/__init__.py": "",
    "down/connects.py": "from up.net import connect\n\nconnect('h')\n",
    "down/closes.py": "import up.net\n\nup.net.close()\n",
    "down/extends.py": "from up.base import Base\n\n\nclass Mine(Base):\n    def run(self): ...\n",
    "down/probes.py": "import up.net\n\nif hasattr(up.net, 'ping'):\n    up.net.ping()\n",
}
NOTHING = {"relate": set(), "import-check": set(), "call-discover": set()}
EVERYTHING = {stage: {"down", "connects", "closes", "extends", "probes"} for stage in NOTHING}


class Checker:
    def __init__(self, root, session):
        self.calls = []  # each unit's stage and module
        self.repo = Repo(root / "up")
        self.first = self.repo.commit(UPSTREAM)
        self.down = write_files(root / "down", DOWNSTREAM)
        self.session = session

    def check(self, old, new, **options):
        self.calls.clear()
        return self.session.check(
            upstream=self.repo.path, old=old, new=new, downstream=self.down, **options
        )

    def edit(self, path, before, after):
        return self.repo.commit({path: (self.repo.path / path).read_text().replace(before, after)})

    def units(self, stage):
        return next(each.units for each in self.session.timings if each.stage == stage)

    def computed(self, times):
        """By stage, the modules that the last check ran it on so many times or more."""
        counts = Counter(self.calls)
        return {
            stage: {module for (own, module), n in counts.items() if own == stage and n >= times}
            for stage in NOTHING
        }

    def rerun(self):
        """The modules that any stage ran on in both worlds."""
        return set().union(*self.computed(2).values())


@pytest.fixture
def checker(tmp_path, monkeypatch):
    def spy(stage, function):
        def unit(world, module, *part):
            made.calls.append((stage, module.rpartition(".")[2]))
            return function(world, module, *part)

        return unit

    for name in NOTHING:
        monkeypatch.setattr(STAGES[name].path.replace(":", "."), spy(name, STAGES[name].function))
    with pipeline.Session(scheduler="sync") as session:
        made = Checker(tmp_path, session)
        yield made


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("up/net.py", "def connect", "# A comment moves every line.\ndef connect"),
        ("up/net.py", "print(host)", "print(host, 'connected')"),
        ("up/base.py", "print(1)", "print(2)"),
        ("up/net.py", "def close", "def other(): ...\ndef close"),
        ("up/unused.py", "spare()", "spare(required)"),
    ],
    ids=["comment", "function body", "overridden body", "unread name", "unread module"],
)
def test_an_edit_that_nothing_read_runs_nothing_again(checker, path, before, after):
    report = checker.check(checker.first, checker.edit(path, before, after))
    assert checker.computed(1) == EVERYTHING
    assert not checker.rerun()
    assert report.result == "pass"


def test_a_signature_runs_again_only_the_module_that_uses_that_name(checker):
    report = checker.check(
        checker.first, checker.edit("up/net.py", "connect(host)", "connect(host, to)")
    )
    assert checker.rerun() == {"connects"}
    assert [finding.file for finding in report.findings] == ["down/connects.py"]


def test_in_a_long_module_only_the_functions_that_use_a_name_are_judged_again(checker):
    closing = "    up.net.close()\n" * 100
    source = f"import up.net\ndef a():\n{closing}def b():\n{closing}def c(): up.net.connect('h')\n"
    write_files(checker.down, {"down/long.py": source})
    report = checker.check(checker.first, checker.edit("up/net.py", "(host):", "(host, to):"))
    assert checker.calls.count(("call-discover", "long")) == 3 + 1  # at old, and at new
    assert ("down/long.py", 204) in [(each.file, each.line) for each in report.findings]


def test_a_failed_look_up_is_a_read(checker):
    report = checker.check(
        checker.first, checker.edit("up/net.py", "def c", "def ping(to): ...\ndef c")
    )
    assert checker.rerun() == {"probes"}
    assert [finding.rule for finding in report.findings] == ["call-missing-argument"]


def test_a_module_that_is_not_reached_is_not_indexed(checker):
    checker.check(checker.first, checker.edit("up/unused.py", "spare()", "spare(required)"))
    assert (
        checker.units("index") == len(DOWNSTREAM) + 2
    )  # up.net and up.base; up is empty, as down is


def test_exhaustive_runs_everything_in_both_worlds(checker):
    checker.check(
        checker.first, checker.edit("up/base.py", "print(1)", "print(2)"), exhaustive=True
    )
    assert checker.computed(2) == EVERYTHING
    assert checker.units("index") >= len(DOWNSTREAM) + 4  # up.unused too, and both of up.base


def test_the_next_pull_request_indexes_only_its_own_file(checker):
    second = checker.edit("up/base.py", "print(1)", "print(2)")
    checker.check(checker.first, second)
    checker.check(second, checker.edit("up/net.py", "close()", "close(now=True)"))
    assert checker.units("index") == 1
    assert {module for _, module in checker.calls} == {"closes"} and not checker.rerun()


def test_one_downstream_edit_runs_only_that_file_again(checker):
    second = checker.edit("up/net.py", "close()", "close(now)")
    assert checker.check(checker.first, second).result == "breaks"
    write_files(checker.down, {"down/closes.py": "import up.net\n\nup.net.close(True)\n"})
    assert checker.check(checker.first, second).result == "pass"
    assert checker.units("index") == 1
    assert {module for _, module in checker.calls} == {"closes"}


def test_the_same_question_is_answered_from_the_memo(checker):
    second = checker.edit("up/net.py", "close()", "close(now)")
    first = checker.check(checker.first, second)
    assert checker.check(checker.first, second) == first
    assert sum(timing.units for timing in checker.session.timings[1:]) == 0


def test_a_range_with_no_python_change_starts_no_stage(checker):
    report = checker.check(checker.first, checker.repo.commit({"README.md": "Words."}))
    assert report.result == "pass"
    assert sum(timing.units for timing in checker.session.timings[1:]) == 0


def test_a_history_of_comments_checks_each_module_once(checker):
    for number in range(10):
        last = checker.edit("up/net.py", "def connect", f"# {number}\ndef connect")
    checker.session.history(
        upstream=checker.repo.path, old=checker.first, new=last, downstream=checker.down
    )
    units = {timing.stage: timing.units for timing in checker.session.timings}
    assert {units[stage] for stage in NOTHING} == {len(DOWNSTREAM)}


def test_a_value_heavier_than_the_memo_is_kept_alone():
    memo = bounded(10, len)
    memo.update(small="abc", large="x" * 11)
    assert list(memo) == ["large"]
    memo["small"] = "abc"
    assert list(memo) == ["small"]

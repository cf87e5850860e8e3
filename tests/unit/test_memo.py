"""Change one input, and see exactly which units run again."""

import pytest

import pipeline
from pipeline.engine.lru import Lru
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


class Bench:
    def __init__(self, root, session):
        self.repo = Repo(root / "up")
        self.first = self.repo.commit(UPSTREAM)
        self.down = write_files(root / "down", DOWNSTREAM)
        self.session = session

    def check(self, old, new, **options):
        return self.session.check(
            upstream=self.repo.path, old=old, new=new, downstream=self.down, **options
        )

    def edit(self, path, before, after):
        return self.repo.commit({path: (self.repo.path / path).read_text().replace(before, after)})

    def computed(self, stage):
        work = self.session._engine.work
        return {unit for each in work if each.stage == stage for unit in each.computed}

    def rerun(self, side="new"):
        """The modules that each branch had to compute in one world."""
        return {
            stage: {
                u.split()[1].split(".")[-1]
                for u in self.computed(stage)
                if u.startswith(f"{side} ")
            }
            for stage in NOTHING
        }


@pytest.fixture
def bench(tmp_path):
    with pipeline.Session(scheduler="sync") as session:
        yield Bench(tmp_path, session)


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
def test_an_edit_that_nothing_read_runs_nothing_again(bench, path, before, after):
    report = bench.check(bench.first, bench.edit(path, before, after))
    assert bench.rerun() == NOTHING
    assert bench.rerun("old")["call-discover"] == {
        "down",
        "connects",
        "closes",
        "extends",
        "probes",
    }
    assert report.result == "pass"


def test_a_signature_runs_again_only_the_module_that_uses_that_name(bench):
    report = bench.check(bench.first, bench.edit("up/net.py", "connect(host)", "connect(host, to)"))
    assert set().union(*bench.rerun().values()) == {"connects"}
    assert [finding.file for finding in report.findings] == ["down/connects.py"]


def test_a_failed_look_up_is_a_read(bench):
    report = bench.check(bench.first, bench.edit("up/net.py", "def c", "def ping(to): ...\ndef c"))
    assert set().union(*bench.rerun().values()) == {"probes"}
    assert [finding.rule for finding in report.findings] == ["call-missing-argument"]


def test_a_module_that_is_not_reached_is_not_indexed(bench):
    bench.check(bench.first, bench.edit("up/unused.py", "spare()", "spare(required)"))
    assert "up.net" in bench.computed("index")
    assert "up.unused" not in bench.computed("index")


def test_exhaustive_runs_everything_in_both_worlds(bench):
    bench.check(bench.first, bench.edit("up/base.py", "print(1)", "print(2)"), exhaustive=True)
    assert bench.rerun() == bench.rerun("old") != NOTHING
    assert "up.unused" in bench.computed("index")


def test_the_next_pull_request_indexes_only_its_own_file(bench):
    second = bench.edit("up/base.py", "print(1)", "print(2)")
    bench.check(bench.first, second)
    bench.check(second, bench.edit("up/net.py", "close()", "close(now=True)"))
    assert bench.computed("index") == {"up.net"}
    assert bench.rerun("old") == NOTHING
    assert set().union(*bench.rerun().values()) == {"closes"}


def test_one_downstream_edit_runs_only_that_file_again(bench):
    second = bench.edit("up/net.py", "close()", "close(now)")
    assert bench.check(bench.first, second).result == "breaks"
    write_files(bench.down, {"down/closes.py": "import up.net\n\nup.net.close(True)\n"})
    assert bench.check(bench.first, second).result == "pass"
    assert bench.computed("index") == {"down.closes"}
    assert set().union(*bench.rerun("old").values(), *bench.rerun().values()) == {"closes"}


def test_the_same_question_is_answered_from_the_memo(bench):
    second = bench.edit("up/net.py", "close()", "close(now)")
    first = bench.check(bench.first, second)
    assert bench.check(bench.first, second) == first
    assert sum(timing.units for timing in bench.session.timings[1:]) == 0


def test_a_range_with_no_python_change_starts_no_stage(bench):
    report = bench.check(bench.first, bench.repo.commit({"README.md": "Words."}))
    assert report.result == "pass"
    assert sum(timing.units for timing in bench.session.timings[1:]) == 0


def test_a_history_of_comments_checks_each_module_once(bench):
    for number in range(10):
        last = bench.edit("up/net.py", "def connect", f"# {number}\ndef connect")
    bench.session.history(
        upstream=bench.repo.path, old=bench.first, new=last, downstream=bench.down
    )
    units = {timing.stage: timing.units for timing in bench.session.timings}
    assert {units[stage] for stage in NOTHING} == {len(DOWNSTREAM)}


def test_the_memo_forgets_what_was_used_least_recently():
    memo = Lru(10)
    for key in "abc":
        memo.put(key, key, 4)
        memo.get("a")
    assert [key for key in "abc" if key in memo] == ["a", "c"]

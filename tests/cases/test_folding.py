"""A history compares only the modules that a commit exposes, and finds what `check` does."""

import gc

import pytest

import pipeline
from stages.evidence.reaching import Flow
from tests.support import harness
from tests.support.repos import Repo

# The files whose rules look at edits, and so at modules whose verdicts are as they were.
FILES = "by-use constructor-overrides decorators demands dynamic-modules flow literals patches"
CASES = [
    case
    for case in harness.all_cases()
    if case.expected and not case.versions and harness.case_id(case).split("/")[0] in FILES.split()
]


def history_of(case, folder, session):
    folders, up = harness.write_case(folder, case), Repo(folder / "upstream")
    first = {"up/__init__.py": "", **case.old}
    old = up.commit(first)
    up.commit(dict.fromkeys(first) | {"up/__init__.py": "", **case.new})
    options = harness.inputs_of(folders) | {"upstream": up.path, "old": old, "new": "HEAD"}
    return session.history(**options), options


@pytest.mark.parametrize("case", CASES, ids=harness.case_id)
def test_a_commit_has_the_findings_of_its_check(case, tmp_path):
    with pipeline.Session(scheduler="sync") as session:
        history, options = history_of(case, tmp_path, session)
        alone = session.check(**options, show="fixed", exhaustive=True)
    weighty = [each for each in alone.findings if each.severity != "note"]
    assert [each for each in history.commits[0].findings if each.severity != "note"] == weighty


def test_following_a_flow_leaves_no_world_to_the_collector(tmp_path):
    """A segment runs with the collector off, so a cycle would keep a world for each commit."""
    case = next(each for each in CASES if harness.case_id(each).startswith("flow/"))
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        with pipeline.Session(scheduler="sync") as session:
            assert history_of(case, tmp_path, session)[0].commits[0].findings
            gc.collect()
            assert not [each for each in gc.garbage if isinstance(each, Flow)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()

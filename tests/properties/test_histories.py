"""Shortcuts change no answer: the memo, early cutoff and narrowing against an exhaustive check."""

import ast
import tempfile
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from msgspec.structs import replace

import pipeline
from pipeline.engine import narrowing
from tests.properties import seeded
from tests.support.generators import history as project
from tests.support.harness import inputs_of, write_folders, write_tree
from tests.support.repos import Repo
from tests.support.worlds import randoms


@seeded(8)
@given(randoms)
def test_history_and_a_warm_session_agree_with_cold_exhaustive_checks(random):
    with tempfile.TemporaryDirectory() as root, pipeline.Session(scheduler="sync") as warm:
        repo = Repo(Path(root, "up"))
        commits = random_history(random, repo, length=14)
        shas = list(commits)
        options = {
            "upstream": repo.path,
            "downstream": write_tree(Path(root, "down"), project.DOWNSTREAM),
            "package": "up",
            "downstream_package": "down",
            "show": "fixed",
        }

        def cold(old, new):
            return pipeline.check(**options, old=old, new=new, exhaustive=True, scheduler="sync")

        history = pipeline.history(**options, old=shas[0], new=shas[-1], scheduler="sync")
        assert [commit.sha for commit in history.commits] == shas[1:]
        assert any(commit.findings for commit in history.commits)
        for (old, new), commit in zip(pairwise(shas), history.commits, strict=True):
            expected = answer(cold(old, new))
            apart = {each.fingerprint for each in commit.replaced}
            rest = [f for f in expected[1] if f.status != "fixed" or f.fingerprint not in apart]
            assert answer(commit) == (expected[0], rest), f"history at: {commits[new]}"
            assert answer(warm.check(**options, old=old, new=new)) == expected, commits[new]

        whole = cold(shas[0], shas[-1])
        if not whole.sections[0].unreadable:
            assert opened(history.open) == opened(whole.findings)
        if history.last_safe:
            assert cold(shas[0], history.last_safe).result != "breaks"

        # Out of order and backwards, the memo holds results of worlds that are not neighbours.
        for _ in range(3):
            old, new = random.sample(shas, 2)
            assert answer(warm.check(**options, old=old, new=new)) == answer(cold(old, new)), (
                f"from commit {shas.index(old)} to {shas.index(new)} of {list(commits.values())}"
            )


def _single_edits():
    return [{name: each} for name, options in project.CHOICES.items() for each in options[1:]]


@pytest.mark.parametrize("edit", _single_edits(), ids=str)
def test_starting_from_each_edit_changes_no_finding(edit):
    first = project.first_choices()
    assert_narrowing_agrees(first, first | edit)


@seeded(8)
@given(randoms)
def test_starting_from_the_change_agrees_with_exhaustive_checks(random):
    after = project.first_choices()
    for _ in range(10):
        before, (after, _) = after, project.edit(random, after)
        assert_narrowing_agrees(before, after)


def assert_narrowing_agrees(before, after):
    with tempfile.TemporaryDirectory() as root, mock.patch.object(narrowing, "LEAST_BYTES", 0):
        trees = project.upstream(before), project.upstream(after), project.DOWNSTREAM
        options = inputs_of(write_folders(Path(root), *trees)) | {"scheduler": "sync"}
        whole, narrowed = (pipeline.check(**options, exhaustive=each) for each in (True, False))
    edits = {name: (before[name], now) for name, now in after.items() if now != before[name]}
    assert answer(narrowed)[1] == answer(whole)[1], edits
    # A file that does not parse may go unnamed if it is unchanged, and out of the change's reach.
    if not before["unparsable"] or before["unparsable"] != after["unparsable"]:
        assert narrowed.result == whole.result, edits


def test_every_choice_changes_the_upstream_and_only_one_spoils_it():
    first = project.first_choices()
    for name, options in project.CHOICES.items():
        for option in options[1:]:
            files = project.upstream(first | {name: option})
            assert files != project.upstream(first), name
            for path, text in files.items():
                if path != option:
                    ast.parse(text)


def random_history(random, repo, length):
    """Each commit's id and subject, oldest first."""
    choices = project.first_choices()
    files = project.upstream(choices)
    commits = {repo.commit(files, "Start"): "Start"}
    for _ in range(length):
        choices, subject = project.edit(random, choices)
        before, files = files, project.upstream(choices)
        commits[repo.commit(dict.fromkeys(before) | files, subject)] = subject
    return commits


def answer(report):
    findings = [replace(f, commit=None) for f in report.findings if f.status != "preexisting"]
    return report.result, findings


def opened(findings):
    return {(f.fingerprint, f.severity) for f in findings if f.status == "introduced"}

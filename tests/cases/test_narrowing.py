"""Starting from the change finds what a whole check does, in every case."""

import pytest

import pipeline
from pipeline.engine import narrowing
from tests.support.harness import all_cases, case_id, inputs_of, write_case


@pytest.fixture(scope="module")
def session():
    with pipeline.Session(scheduler="sync") as running:
        yield running


@pytest.mark.parametrize("case", all_cases(), ids=case_id)
def test_narrowing_changes_no_finding(case, session, tmp_path, monkeypatch):
    options = inputs_of(write_case(tmp_path, case), case)
    whole = session.check(**options)
    monkeypatch.setattr(narrowing, "LEAST_BYTES", 0)
    narrowed = session.check(**options)
    assert (narrowed.findings, narrowed.stale) == (whole.findings, whole.stale)

"""Starting from the change finds what a whole check does, in every case, however it is spread."""

from functools import partial

import pytest
from msgspec.structs import replace

import pipeline
from pipeline.engine import narrowing
from tests.support import scatter
from tests.support.harness import all_cases, case_id, inputs_of, write_case

CASES = all_cases()
# What is done to upstream, and to downstream.
LAYOUTS = {
    "as_written": (dict, dict),
    "downstream_spread": (dict, scatter.statements),
    "both_spread": (scatter.definitions, partial(scatter.statements, by_star=True)),
    "odd": (
        lambda files: scatter.odd_layout(scatter.definitions(files)),
        lambda files: scatter.odd_layout(scatter.statements(files)),
    ),
}


@pytest.fixture(scope="module")
def session():
    with pipeline.Session(scheduler="sync") as running:
        yield running


@pytest.mark.parametrize(
    ("case", "layout"),
    [
        pytest.param(case, layout, id=f"{layout}-{case_id(case)}")
        for case in CASES
        for layout in LAYOUTS
        if case.expected or layout == "as_written"
    ],
)
def test_narrowing_changes_no_finding(case, layout, session, tmp_path, monkeypatch):
    monkeypatch.setattr(narrowing, "LEAST_BYTES", 0)
    up, down = LAYOUTS[layout]
    case = replace(case, old=up(case.old), new=up(case.new), down=down(case.down))
    options = inputs_of(write_case(tmp_path, case), case)
    whole, narrowed = (session.check(**options, exhaustive=each) for each in (True, False))
    assert (narrowed.findings, narrowed.stale) == (whole.findings, whole.stale)

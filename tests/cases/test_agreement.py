"""`stage merge` and `explain` give what `check` does, on every case."""

import msgspec
import pytest

import pipeline
from pipeline.debug import stage
from pipeline.debug.explain import explained
from pipeline.debug.inspection import Task
from pipeline.debug.tree import drawn, named
from pipeline.debug.views import label_of
from pipeline.engine.timing import Clock
from pipeline.request import request_from
from tests.support import harness


@pytest.mark.parametrize("case", harness.all_cases(), ids=harness.case_id)
def test_stage_and_explain_agree_with_check(case, tmp_path):
    options = harness.inputs_of(harness.write_case(tmp_path, case), case)
    options |= {"show": ("preexisting", "fixed", "notes")}
    findings, request = pipeline.check(scheduler="sync", **options).findings, request_from(options)

    (ending,) = stage.run(request, Task("merge"), None, Clock())
    merged = ending.view.document["output"]["findings"]
    assert msgspec.json.encode(merged) == msgspec.json.encode(named(findings))

    for file, source in case.down.items():
        for line in range(1, source.count("\n") + 1) if file.endswith(".py") else ():
            here = [f for f in findings if f.file == file and f.line <= line <= f.end_line]
            text = drawn(explained(request, file, line, Clock()))
            for finding in here:
                assert f"finding: {label_of(finding)}: {finding.message}" in text, text
                assert finding.reason in text, text
            assert bool(here) == ("\n  finding: " in text), text

"""Run one generated downstream through knockon, and through CPython against both upstreams."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

import pipeline
from tests.support import harness
from tests.support.witness import run_downstream

# One seed an example: drawing hundreds of sites choice by choice overflows Hypothesis's buffer.
randoms = st.randoms(use_true_random=True)


class Site(NamedTuple):
    old: str | None  # what CPython raised on the line, if anything
    new: str | None
    breaks: set[str]  # the rules that knockon reports there
    reviews: set[str]

    @property
    def newly_fails(self):
        return self.old is None and self.new is not None


def observe(old, new, lines):
    """What happens on each of `lines`, which are the statements of `down/__init__.py`."""
    down = {"down/__init__.py": "\n".join(lines) + "\n"}
    with tempfile.TemporaryDirectory() as root, pipeline.Session(scheduler="sync") as session:
        folders = harness.write_folders(Path(root), old, new, down)
        before, after = (_errors(folders.down, side) for side in (folders.old, folders.new))
        report = harness.check(session, folders)
    rules = defaultdict(set)
    for finding in report.findings:
        rules[finding.line, finding.severity].add(finding.rule)
    return [
        Site(before.get(n), after.get(n), rules[n, "break"], rules[n, "review"])
        for n in range(1, len(lines) + 1)
    ]


def _errors(downstream, upstream):
    failures = run_downstream(downstream, upstream)
    return {line: failure.error for failure in failures for _, line in failure.lines}

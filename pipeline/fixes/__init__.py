"""Repairs to downstream source: `advance` through those that a check confirms, then show the
`diff` or `write` them."""

from pipeline.fixes.confirming import Downstream, Progress, advance, as_plan, begin
from pipeline.fixes.planning import Edit, Left, Plan, plan
from pipeline.fixes.unified import diff
from pipeline.fixes.writing import write

__all__ = [
    "Downstream",
    "Edit",
    "Left",
    "Plan",
    "Progress",
    "advance",
    "as_plan",
    "begin",
    "diff",
    "plan",
    "write",
]

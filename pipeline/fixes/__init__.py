"""Repairs to downstream source: `plan` them, then show the `diff` or `write` them."""

from pipeline.fixes.planning import Edit, Left, Plan, plan
from pipeline.fixes.unified import diff
from pipeline.fixes.writing import write

__all__ = ["Edit", "Left", "Plan", "diff", "plan", "write"]

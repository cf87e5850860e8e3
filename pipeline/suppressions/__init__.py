"""Living with findings: severity overrides, ignores and the baseline."""

from pipeline.suppressions.apply import apply_suppressions
from pipeline.suppressions.comments import IgnoreComment, find_comments
from pipeline.suppressions.results import tally

__all__ = ["IgnoreComment", "apply_suppressions", "find_comments", "tally"]

"""Living with findings: severity overrides, ignores and the baseline."""

from pipeline.suppressions.apply import adopt
from pipeline.suppressions.comments import IgnoreComment, find_comments
from pipeline.suppressions.results import tally

__all__ = ["IgnoreComment", "adopt", "find_comments", "tally"]

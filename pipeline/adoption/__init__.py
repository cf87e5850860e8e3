"""Living with findings: severity overrides, ignores and the baseline."""

from pipeline.adoption.apply import adopt
from pipeline.adoption.comments import IgnoreComment, find_comments
from pipeline.adoption.results import tally

__all__ = ["IgnoreComment", "adopt", "find_comments", "tally"]

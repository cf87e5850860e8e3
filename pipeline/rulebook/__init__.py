"""The rule reference. Its examples are cases that the test suite runs."""

from pipeline.rulebook.cases import Case, Expectation, parse_cases
from pipeline.rulebook.reference import describe, examples, markdown

__all__ = ["Case", "Expectation", "describe", "examples", "markdown", "parse_cases"]

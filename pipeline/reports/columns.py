"""A table for a terminal."""

from collections.abc import Sequence

from pipeline.reports.escape import width


def padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Rows of `plain` cells, with all but the last of each as wide as their column."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return [
        [*(cell + " " * (widths[at] - width(cell)) for at, cell in enumerate(row[:-1])), row[-1]]
        for row in rows
    ]

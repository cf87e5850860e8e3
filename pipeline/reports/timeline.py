"""The geometry of a history's chart. Positions are percentages, so the page can be any width."""

from itertools import count
from typing import NamedTuple

from pipeline.reports import words
from stages.model.report import CommitReport, History


class Mark(NamedTuple):
    at: float
    kind: str  # "break", "review" or "fixed": its row and its colour
    commit: CommitReport


class Timeline(NamedTuple):
    path: str  # SVG, in a box of 100 by 100
    levels: list[tuple[float, int]]
    days: list[tuple[float, str]]
    marks: list[Mark]
    safe: float | None
    points: list[tuple[str, int]]  # each commit's line and open breaks, for the pointer


def timeline(history: History) -> Timeline:
    commits = history.commits
    slot = 100 / max(len(commits), 1)
    most = max((commit.open_breaks for commit in commits), default=0) or 1
    step = next(s for power in count() for n in (1, 2, 5) if 4 * (s := n * 10**power) >= most)
    top = -(-most // step) * step

    path, level = ["M0 100"], 0
    marks = []
    safe = None
    days: dict[str, float] = {}
    for index, commit in enumerate(commits):
        middle = round((index + 0.5) * slot, 3)
        if commit.open_breaks != level:
            level = commit.open_breaks
            path.append(f"H{index * slot:.3f}V{100 - 100 * level / top:.3f}")
        marks += [Mark(middle, kind, commit) for kind in _kinds(commit)]
        if commit.sha == history.last_safe:
            safe = middle
        if index in {(len(commits) - 1) * quarter // 4 for quarter in range(5)}:
            days.setdefault(words.day(commit), middle)
    return Timeline(
        path="".join(path) + "H100",
        levels=[(round(100 * value / top, 3), value) for value in range(0, top + 1, step)],
        days=[(at, day) for day, at in days.items()],
        marks=marks,
        safe=safe,
        points=[(words.commit_line(commit), commit.open_breaks) for commit in commits],
    )


def _kinds(commit: CommitReport) -> list[str]:
    kinds = {
        "fixed" if finding.status == "fixed" else finding.severity
        for finding in commit.findings + commit.since_old
        if finding.status != "preexisting" and finding.severity != "note"
    }
    return sorted(kinds | ({"review"} if commit.unreadable else set()))

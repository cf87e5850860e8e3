"""From a folded history to one that agrees with probes: checks from old to a commit.

A commit is compared with its parent, and such findings need not add up to the whole: a revert looks
like one more change, and a method that loses its caller and is then removed looks like none. So the
end and the last safe commit are probed. Where that disagrees, more probes search for the commit.

A probe costs as much as hundreds of commits do, so the search has a budget. A correction that it
does not place goes to the last commit that changed the findings of its line, if there is one.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.suppressions.results import Line, OpenFindings, key_of, line_of, tally
from stages.model.report import CommitReport, Finding, History

# What `check` from old to a commit introduces, or None if a file that it needs cannot be read.
Introduced = tuple[Finding, ...] | None


class Probes(NamedTuple):
    """Commits are given by their numbers."""

    run: Callable[[list[int]], list[Introduced]]  # side by side
    cost: Callable[[int], int]
    budget: int  # for the search; the end and the last safe commit are probed whatever they cost


def reconciled(
    history: History, changing: Sequence[int], end: Introduced, probes: Probes
) -> History:
    """The history with each commit's `since_old` set.

    `changing` numbers the commits that change Python or the version, and `end` probed the last.
    """
    known = dict.fromkeys(changing[-1:], end)
    known |= dict.fromkeys(changing[:1])  # its own findings are that check
    budget = probes.budget
    while True:
        searched = _corrected(history, known)
        wanted = []
        for suspect in _suspects(searched, changing, known):
            if (cost := probes.cost(suspect)) <= budget:
                budget -= cost
                wanted.append(suspect)
        settled = searched if wanted else _guessed(searched, changing, known)
        wanted += (each for each in _last_safe(settled, changing) if each not in (*known, *wanted))
        if not wanted:
            return settled
        known.update(zip(wanted, probes.run(wanted), strict=True))


def _guessed(history: History, changing: Sequence[int], known: Mapping[int, Introduced]) -> History:
    """With each correction that a search would still move put where it most likely belongs."""
    if not any(True for _ in _suspects(history, changing, known)):
        return history
    commits, last, earlier = [*history.commits], dict[Line, int](), -1
    unplaced: list[str] = []
    for number in changing:
        commit = commits[number]
        last |= dict.fromkeys(map(line_of, commit.findings), number)
        if number not in known:
            continue
        commits[number] = replace(commit, since_old=())
        for finding in commit.since_old:
            at = last.get(line_of(finding), number)
            commits[at] = _with(commits[at], finding)
            is_open = line_of(finding) not in last and finding.severity != "note"
            if is_open and number != changing[bisect_right(changing, earlier)]:
                unplaced.append(f"{finding.file}:{finding.line}")
        last, earlier = {}, number
    if unplaced:
        lines = sorted(set(unplaced))
        more = f" and {len(lines) - 3} more" if lines[3:] else ""
        warning = (
            f"the findings at {', '.join(lines[:3])}{more} may begin or end before the commit that "
            "is given for them. A shorter range would tell."
        )
        history = replace(history, warnings=(*history.warnings, warning))
    return tally(replace(history, commits=tuple(commits)))


def _with(commit: CommitReport, correction: Finding) -> CommitReport:
    return replace(commit, since_old=(*commit.since_old, correction))


def _corrected(history: History, known: Mapping[int, Introduced]) -> History:
    """The history in which each probed commit opens and closes what it must to agree."""
    running, commits = OpenFindings(), []
    for number, commit in enumerate(history.commits):
        commit = replace(commit, since_old=())
        running.enter(commit)
        if (broken := known.get(number)) is not None:
            keys = set(map(key_of, broken))
            gone = [f for key, f in running.open.items() if key not in keys]
            new = [f for f in broken if running.open.get(key_of(f), f).severity != f.severity]
            new += [f for f in broken if key_of(f) not in running.open]
            fixed = (replace(f, status="fixed", commit=None) for f in gone)
            commit = replace(commit, since_old=(*fixed, *new))
            running.correct(commit)
        commits.append(commit)
    return tally(replace(history, commits=tuple(commits)))


def _suspects(
    history: History, changing: Sequence[int], known: Mapping[int, Introduced]
) -> Iterable[int]:
    """The unchecked commits that a later commit's correction may belong to.

    If that commit touched the line itself, only a commit that built on an earlier one can be wrong.
    """
    unchecked: list[int] = []
    touched: dict[int, set[Line]] = {}
    again: dict[int, set[Line]] = {}
    seen: set[Line] = set()
    for number in changing:
        commit = history.commits[number]
        touched[number] = set(map(line_of, commit.findings))
        again[number] = touched[number] & seen
        seen |= touched[number]
        if number not in known:
            unchecked.append(number)
            continue
        lines = {line_of(f) for f in commit.since_old if f.severity != "note"}
        likeliest = [each for each in unchecked if lines & again[each]]
        if unexplained := lines - touched[number]:
            likeliest = [each for each in unchecked if unexplained & touched[each]] or unchecked
        if likeliest:
            yield likeliest[len(likeliest) // 2]
        unchecked = []


def _last_safe(history: History, changing: Sequence[int]) -> Sequence[int]:
    """The last commit at or before `last_safe` that changes Python or the version, if any."""
    shas = [commit.sha for commit in history.commits]
    count = bisect_right(changing, shas.index(history.last_safe)) if history.last_safe else 0
    return changing[:count][-1:]

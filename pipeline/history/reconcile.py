"""From a folded history to one that agrees with probes: checks from old to a commit.

A commit is compared with its parent, and such findings need not add up to the whole: a revert looks
like one more change, and a method that loses its caller and is then removed looks like none. So the
end and the last safe commit are probed. Where that disagrees, a search finds the commit.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from pipeline.suppressions.results import Line, OpenFindings, key_of, line_of, tally
from stages.model.report import Finding, History

# What `check` from old to a commit introduces, or None if a file that it needs cannot be read.
Introduced = tuple[Finding, ...] | None


def reconciled(
    history: History, changing: Sequence[int], check: Callable[[int], Introduced]
) -> History:
    """The history with each commit's `since_old` set.

    `changing` numbers the commits that change Python or the version, and `check` probes one.
    """
    known: dict[int, Introduced] = dict.fromkeys(changing[:1])  # its own findings are that check
    probe = changing[-1] if len(changing) > 1 else None
    while probe is not None:
        known[probe] = check(probe)
        history = _corrected(history, known)
        wanted = [*_suspects(history, changing, known), *_last_safe(history, changing)]
        probe = next((each for each in wanted if each not in known), None)
    return history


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

"""Choosing among repairs whose edits overlap. Those that are passed over wait for a round."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from pipeline.fixes.document import Splice

_Owner = TypeVar("_Owner")


def passed_over(
    repairs: Mapping[_Owner, Sequence[Splice]], settled: Iterable[Splice]
) -> set[_Owner]:
    """The repairs to leave out, each as a whole, so that no two edits overlap.

    `settled` edits are made in any case. Of two repairs the narrower goes first, since the one
    around it can still be found afterwards.
    """
    taken, left = sorted(set(settled)), set[_Owner]()
    for owner in sorted(repairs, key=lambda each: _width(repairs[each])):
        own = sorted(set(repairs[owner]))
        if any(_collides(each, taken) or _collides(each, own[:at]) for at, each in enumerate(own)):
            left.add(owner)
            continue
        for each in own:
            insort(taken, each)
    return left


def _width(splices: Sequence[Splice]) -> int:
    return max((each.end - each.start for each in splices), default=0)


def _collides(splice: Splice, ordered: Sequence[Splice]) -> bool:
    """`ordered` has no overlap of its own. An edit that two repairs share is made once."""
    at = bisect_left(ordered, splice)
    return any(
        each != splice and each.start < splice.end and splice.start < each.end
        for each in ordered[max(at - 1, 0) : at + 1]
    )

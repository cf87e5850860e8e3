"""Cutting a range of commits into segments, so that all workers end at about the same time.

Each worker has a run of consecutive segments, and goes on from its own last world: to start
anywhere else costs as much as a hundred commits. The short segments at the end of each run are for
whichever worker is free.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from pipeline.engine.graph import ANY_LANE
from pipeline.sources.log import CommitDiff

MAX_SEGMENT = 500  # commits; with this, memory does not grow with the range
# Where segments start, as fractions of a run: those for its own worker, and those for any.
_OWN, _SHARED = (0, 0.4), (0.8, 0.88, 0.93, 0.97)
_LEAST_RUN = 25  # commits
_LEAST_SHARED = 500  # edited modules; a lighter run is one segment


def segments(
    diffs: Sequence[CommitDiff], workers: int, other_work: Sequence[int]
) -> Iterator[tuple[int, Sequence[CommitDiff]]]:
    """Each segment with its lane. The first lanes have `other_work`, counted in edited modules."""
    done = [0, *accumulate(len(diff.changed) + 1 for diff in diffs)]
    shares = _shares(done[-1], max(min(workers, len(diffs) // _LEAST_RUN), 1), other_work)
    starts = [
        (start + at * share, lane if at in _OWN else ANY_LANE)
        for lane, (start, share) in enumerate(zip(accumulate([0, *shares]), shares, strict=False))
        for at in (_OWN + _SHARED if share >= _LEAST_SHARED and len(shares) > 1 else _OWN[:1])
    ]
    places = [place for place, _ in starts]
    for at, numbers in groupby(range(len(diffs)), lambda n: bisect_right(places, done[n]) - 1):
        own = [diffs[number] for number in numbers]
        count = -(-len(own) // MAX_SEGMENT)
        for part in range(count):
            yield starts[at][1], own[part * len(own) // count : (part + 1) * len(own) // count]


def _shares(total: int, lanes: int, other_work: Sequence[int]) -> list[float]:
    """How much of the total each lane takes. One that is busy enough already takes none."""
    busy = other_work[: lanes - 1]
    level = min((total + sum(busy)) / lanes, total / (lanes - len(busy)))
    return [max(level - each, 0) for each in busy] + [level] * (lanes - len(busy))

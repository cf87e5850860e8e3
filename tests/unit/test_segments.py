"""A history's commits are cut so that each worker has one run of them, of a fair weight."""

from types import SimpleNamespace

import pytest

from pipeline.engine.graph import ANY_LANE
from pipeline.history.segments import MAX_SEGMENT, segments


def commits(count):
    return [SimpleNamespace(number=at, changed=range(at % 7)) for at in range(count)]


@pytest.mark.parametrize("count", [0, 1, 24, 60, 1300, 9000])
@pytest.mark.parametrize("workers", [1, 2, 64])
@pytest.mark.parametrize("other_work", [[], [700], [10**6] * 16])
def test_every_commit_is_in_one_segment_in_order(count, workers, other_work):
    found = [*segments(commits(count), workers, other_work)]
    assert [each.number for _, own in found for each in own] == [*range(count)]
    assert all(0 < len(own) <= MAX_SEGMENT and lane < workers for lane, own in found)


def test_a_lane_with_other_work_takes_that_much_less():
    found = [*segments(commits(1400), 2, [1600])]  # they weigh 5,600
    second = next(own for lane, own in found if lane == 1)
    assert second[0].number == pytest.approx(500, abs=3)


def test_only_the_short_segments_at_the_end_of_a_run_are_for_any_worker():
    found = [*segments(commits(1400), 2, [])]
    assert [lane for lane, _ in found] == [0, 0, *[ANY_LANE] * 4, 1, 1, *[ANY_LANE] * 4]
    assert sum(len(own) for lane, own in found if lane == ANY_LANE) == pytest.approx(280, abs=5)

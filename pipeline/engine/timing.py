"""Each stage's time and units. They never reach a report."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pipeline.engine.stages import NAMES


class Timing(NamedTuple):
    """One stage's share of a run. Its seconds are summed over the workers."""

    stage: str
    seconds: float
    units: int  # computed
    memo_hits: int


class Clock:
    """Adds up a `Timing` for each stage."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._timings = {name: Timing(name, 0.0, 0, 0) for name in NAMES}
        self._seconds = 0.0

    def timings(self) -> tuple[Timing, ...]:
        return tuple(self._timings.values())

    def units(self, stage: str) -> int:
        return self._timings[stage].units

    def count(self, stage: str, *, seconds: float = 0.0, units: int = 0, hits: int = 0) -> None:
        so_far = self._timings[stage]
        self._timings[stage] = Timing(
            stage, so_far.seconds + seconds, so_far.units + units, so_far.memo_hits + hits
        )
        self._seconds += seconds

    def add(self, timings: Iterable[Timing]) -> None:
        for each in timings:
            self.count(each.stage, seconds=each.seconds, units=each.units, hits=each.memo_hits)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Count the time of a block, less what is counted for other stages inside it."""
        started = time.perf_counter() - self._seconds
        try:
            yield
        finally:
            self.count(stage, seconds=time.perf_counter() - self._seconds - started)

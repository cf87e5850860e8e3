"""The gate's timing lines, one as each phase ends."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

PREFIX = "[vllm-interface] "

_PHASES = {
    "verify": "input_verification",
    "index": "repository_indexing",
    "relate": "relation_comparison",
    "import-check": "direct_import_analysis",
    "call-discover": "direct_call_discovery",
    "compare": "direct_call_comparison",
}


class Phases:
    """Follows a check's events. Stages overlap, so a phase runs from the end of the one before."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._last_end = time.perf_counter()
        self._open = list(_PHASES)
        self._tasks_left: Counter[str] | None = None

    def hear(self, event: str, fields: Mapping[str, Any]) -> None:
        if event == "inputs verified":
            self._end_next()
        elif event == "graph started" and fields["phase"] == "checking":
            self._tasks_left = Counter(fields["stages"])
        elif event == "task finished" and self._tasks_left is not None:
            self._tasks_left[fields["stage"]] -= 1
        while self._open and self._tasks_left is not None and not self._tasks_left[self._open[0]]:
            self._end_next()

    def finish(self) -> None:
        """Scrapers expect every line, even for a range that left a phase nothing to do."""
        while self._open:
            self._end_next()

    def _end_next(self) -> None:
        started, self._last_end = self._last_end, time.perf_counter()
        self._say(f"{PREFIX}{_PHASES[self._open.pop(0)]}: {self._last_end - started:.3f}s")

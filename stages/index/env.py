"""Names in a scope, with branches that cost only what they change."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from stages.model.expr import Expr

K = TypeVar("K")

# Past this many arms a merged value lists its candidates without their tests, which keeps a long
# `elif` chain linear.
MAX_ARMS = 16


class Env(Generic[K]):
    def __init__(self) -> None:
        self.values: dict[K, Expr] = {}
        self.last: dict[K, Expr] = {}  # the latest value on any branch, even one that left early
        self._trail: list[tuple[K, bool, Expr]] = []

    def set(self, key: K, value: Expr) -> None:
        self._trail.append((key, key in self.values, self.values.get(key)))
        self.values[key] = self.last[key] = value

    def mark(self) -> int:
        return len(self._trail)

    def since(self, mark: int) -> dict[K, Expr]:
        return {key: self.values[key] for key, _, _ in self._trail[mark:]}

    def rewind(self, mark: int) -> dict[K, Expr]:
        """Undo everything since the mark, and return it."""
        if len(self._trail) == mark:
            return {}
        changes = self.since(mark)
        while len(self._trail) > mark:
            key, existed, value = self._trail.pop()
            if existed:
                self.values[key] = value
            else:
                del self.values[key]
        return changes

    def merge(
        self,
        arms: Sequence[tuple[Expr, dict[K, Expr]]],
        default: Callable[[K], Expr],
        choose: Callable[[Expr, Expr, Expr], Expr],
    ) -> None:
        """Join the arms that go on, each a test and its changes. The last one's test is unused."""
        if len(arms) > MAX_ARMS:
            self._merge_untested(arms, default, choose)
            return
        for key in {key: None for _, changes in arms for key in changes}:
            before = self.values[key] if key in self.values else default(key)
            value = arms[-1][1].get(key, before)
            for test, changes in reversed(arms[:-1]):
                other = changes.get(key, before)
                if other != value:
                    value = choose(test, other, value)
            self.set(key, value)

    def _merge_untested(
        self,
        arms: Sequence[tuple[Expr, dict[K, Expr]]],
        default: Callable[[K], Expr],
        choose: Callable[[Expr, Expr, Expr], Expr],
    ) -> None:
        candidates: dict[K, list[Expr]] = {}
        for _, changes in arms:
            for key, value in changes.items():
                candidates.setdefault(key, []).append(value)
        for key, values in candidates.items():
            if len(values) < len(arms):
                values.append(self.values[key] if key in self.values else default(key))
            merged, *others = dict.fromkeys(values)
            for other in others:
                merged = choose(None, other, merged)
            self.set(key, merged)

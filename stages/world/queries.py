"""Queries: functions of a world whose answers are cached together with what they read."""

from collections.abc import Callable, Hashable, Set
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W", bound="Answers")

Read = tuple[str, str, str, str]  # what kind of fact, its module, and up to two names
Reads = frozenset[Read]
Answer = tuple[Any, Reads, int]  # with the height of the queries under it

_MERGED_AT = 16  # the newer answers join the bulk once it is fewer than this many times theirs
MAX_HEIGHT = 250  # queries within queries: aliases of aliases, bases of bases


class OverBudget(Exception):
    """Following something took more steps than its limit. Whoever catches this must say so."""


class Answers:
    """The cached answers of one world, and the reads of the work that is running."""

    def __init__(self) -> None:
        self.answers: dict[Hashable, Answer] = {}
        # Answers of an earlier world, which hold here unless they read something that is stale.
        self._earlier_answers: dict[Hashable, Answer] = {}
        self._stale: frozenset[Read] = frozenset()
        self.sources: set[Reads] = set()  # what the running query has read so far
        self.height = 0
        self._running: dict[Hashable, int] = {}
        self._cycle = MAX_HEIGHT  # the shallowest running query that was asked for again
        self._provisional: dict[Hashable, tuple[Answer, int]] = {}
        self._closed: dict[Hashable, tuple[Answer, frozenset[Hashable]]] = {}

    def recorded(self, work: Callable[[], T]) -> tuple[T, Reads]:
        """The result of `work`, and every fact that it read."""
        self.sources = set()
        result = work()
        return result, frozenset().union(*self.sources)

    def take_over(self, other: "Answers", changed: Set[Read]) -> None:
        """Take another world's answers, less those that read something in `changed`.

        Most are never asked for again, so the bulk is held against the changes only when one is.
        """
        self._earlier_answers, self._stale = other._earlier_answers, other._stale.union(changed)
        if len(other.answers) * _MERGED_AT > len(self._earlier_answers):
            self._earlier_answers = _without(other._earlier_answers, other._stale) | other.answers
            self._stale = frozenset(changed)
        else:
            self.answers = _without(other.answers, changed) | self.answers

    def answer(self, key: Hashable, compute: Callable[..., T], args: Any, on_cycle: T) -> T:
        """Run a query that is not cached.

        The answers on a cycle depend on where it was entered. Once it closes, only the entry's is
        kept, for questions from outside it. So no answer depends on the order of the questions.
        """
        earlier = self._earlier_answers.get(key)
        if earlier and self._stale.isdisjoint(earlier[1]):
            self.answers[key] = earlier
            self.sources.add(earlier[1])
            self.height = max(self.height, earlier[2])
            return earlier[0]  # type: ignore[no-any-return]
        if key in self._running:
            self._cycle = min(self._cycle, self._running[key])
            return on_cycle
        if key in self._provisional:
            (result, reads, height), cycle = self._provisional[key]
            self._cycle = min(self._cycle, cycle)
            self.sources.add(reads)
            self.height = max(self.height, height)
            return result  # type: ignore[no-any-return]
        closed = self._closed.get(key)
        if closed and self._running.keys().isdisjoint(closed[1]):
            result, reads, height = closed[0]
            self.sources.add(reads)
            self.height = max(self.height, height)
            return result  # type: ignore[no-any-return]
        depth = len(self._running)
        if depth >= MAX_HEIGHT:
            raise OverBudget
        sources, height, cycle = self.sources, self.height, self._cycle
        self.sources, self.height, self._cycle = set(), 0, MAX_HEIGHT
        self._running[key] = depth
        try:
            result = compute(self, *args)
            if self.height >= MAX_HEIGHT:
                raise OverBudget
        except (OverBudget, RecursionError):
            self._provisional.clear()
            raise OverBudget from None
        finally:
            del self._running[key]
            read = self.sources
            reads = read.pop() if len(read) == 1 else frozenset().union(*read)
            sources.add(reads)
            own_height, own_cycle = self.height + 1, self._cycle
            self.sources, self.height = sources, max(height, own_height)
            self._cycle = min(cycle, own_cycle) if own_cycle < depth else cycle
        if own_cycle == MAX_HEIGHT:
            self.answers[key] = (result, reads, own_height)
        elif own_cycle < depth:
            self._provisional[key] = ((result, reads, own_height), own_cycle)
        else:
            ring = frozenset(k for k, v in self._provisional.items() if v[1] >= depth)
            self._closed[key] = ((result, reads, own_height), ring)
            self._provisional = {k: v for k, v in self._provisional.items() if v[1] < depth}
        return result


def _without(answers: dict[Hashable, Answer], stale: Set[Read]) -> dict[Hashable, Answer]:
    kept, is_clean = answers.copy(), stale.isdisjoint  # a copy hashes no key again
    for key in [key for key, answer in kept.items() if not is_clean(answer[1])] if stale else ():
        del kept[key]
    return kept


def query(
    on_cycle: Any = None,
) -> Callable[[Callable[Concatenate[W, P], T]], Callable[Concatenate[W, P], T]]:
    """Cache a function of a world by its positional arguments. A hit replays what it read."""

    def decorate(
        compute: Callable[Concatenate[W, P], T],
    ) -> Callable[Concatenate[W, P], T]:
        @wraps(compute)
        def cached(world: W, /, *args: Any) -> Any:
            key = (compute, args)
            hit = world.answers.get(key)
            if hit is None:
                return world.answer(key, compute, args, on_cycle)
            world.sources.add(hit[1])
            if hit[2] > world.height:
                world.height = hit[2]
            return hit[0]

        return cached  # type: ignore[return-value]

    return decorate

"""The limit on one search."""

from collections.abc import Iterable, Iterator

from stages.world import OverBudget

MAX_MODULES = 300  # looked into for one question


def within_budget(modules: Iterable[str]) -> Iterator[str]:
    """The modules one by one. It gives up if more than `MAX_MODULES` are asked for."""
    for number, module in enumerate(modules):
        if number == MAX_MODULES:
            raise OverBudget
        yield module

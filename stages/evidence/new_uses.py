"""Upstream's functions that now read more of a parameter or variable. Tokens alone choose them."""

from typing import NamedTuple

from stages.evidence.change import Change
from stages.index import diffs


class NewUse(NamedTuple):
    module: str
    function: str  # its last name, which several of the module's classes may share
    variable: str
    earlier: frozenset[str]  # the members that it read at old
    makers: frozenset[str]  # the methods whose result the variable holds


def candidates(change: Change) -> list[NewUse]:
    modules = sorted({each for modules in change.new_reads.values() for each in modules})
    return [
        NewUse(module, function, variable, frozenset(earlier), frozenset(makers))
        for module in modules
        for function, variable, earlier, makers in change.of_edit(diffs.grown_variables, module)
    ]


def by_maker(change: Change) -> dict[str, list[str]]:
    """For each method, the modules that read more of its result."""
    found: dict[str, list[str]] = {}
    for each in change.once(candidates):
        for maker in each.makers:
            found.setdefault(maker, []).append(each.module)
    return found

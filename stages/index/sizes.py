"""The measures of trees that share their parts."""

from typing import NamedTuple

from stages.model.expr import DELETED, UNBOUND, Choice, Expr, children


class Size(NamedTuple):
    nodes: int  # once it is written out, with each shared part repeated
    depth: int
    may_be_unbound: bool


_LEAF = Size(1, 1, False)


class Sizes:
    """Measures each part once, so a value that grows by a step costs only that step."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Size, Expr]] = {}  # holding the tree keeps its id its own

    def of(self, expr: Expr) -> Size:
        if known := self._known.get(id(expr)):
            return known[0]
        parts = [self.of(part) for part in children(expr)]
        if not parts:
            return Size(1, 1, True) if expr in (UNBOUND, DELETED) else _LEAF
        size = Size(
            1 + sum([part.nodes for part in parts]),
            1 + max([part.depth for part in parts]),
            type(expr) is Choice and (parts[1].may_be_unbound or parts[2].may_be_unbound),
        )
        self._known[id(expr)] = size, expr
        return size

"""What one function does with its parameters, attributes and globals, going by its rows alone."""

from collections.abc import Hashable, Iterator

from stages.evidence.handed import COPYING
from stages.index.excerpt import excerpt
from stages.model.expr import Attr, Call, Choice, Expr, Global, Op, Param, children
from stages.model.facts import Catch, Uses, When
from stages.model.verdict import Ref
from stages.world import World

Source = Param | Global | Attr  # the last is of `self`

_UNWRAPPING = (*COPYING, "get", "pop")


def handled_otherwise(old: World, new: World, function: Ref) -> set[Source]:
    """Those that an edit uses, passes on or stores in another way, or under another guard."""
    module, name = function.module, function.name
    tables = (excerpt(each.source(module), each.interface(module), name) for each in (old, new))
    was, now = ({*_Rows(each).handlings()} for each in tables)
    return {source for source, _ in was ^ now}


class _Rows:
    def __init__(self, uses: Uses) -> None:
        self._uses = uses
        self._keys: list[int] = []  # equal for like expressions of two tables
        self._sources: list[frozenset[Source]] = []  # what each may be, hold, or be an item of
        for node in uses.nodes:
            self._keys.append(self._key(node))
            self._sources.append(self._of(node))
        self._guards: list[Hashable] = []  # each with those around it
        for guard in uses.guards:
            own: Hashable = None
            if isinstance(guard, Catch):
                own = tuple(map(self._key, guard.types))
            elif isinstance(guard, When):
                own = self._key(guard.test), guard.expected
            around = self._guards[guard.parent] if guard.parent >= 0 else None
            self._guards.append(hash((own, around)))

    def handlings(self) -> Iterator[tuple[Source, Hashable]]:
        for site in self._uses.sites:
            node, guard = self._node(site.node), site.guard >= 0 and self._guards[site.guard]
            parts = children(node) if site.kind in ("attribute", "callee", "call", "store") else ()
            first = self._node(parts[0]) if parts and site.kind == "call" else None
            for part in (*parts, *(children(first) if isinstance(first, Attr) else ())):
                yield from ((each, (self._keys[site.node], guard)) for each in self._of(part))

    def _node(self, expr: Expr) -> Expr:
        return self._uses.nodes[expr] if type(expr) is int else expr

    def _key(self, expr: Expr) -> int:
        if type(expr) is int:
            return self._keys[expr]
        own = [getattr(expr, each, None) for each in ("name", "op")]
        own += (name for name, _ in getattr(expr, "keywords", ()))
        return hash((*own, *map(self._key, children(expr))) if children(expr) else expr)

    def _of(self, expr: Expr) -> frozenset[Source]:
        if type(expr) is int:
            return self._sources[expr]
        parts: tuple[Expr, ...] = ()
        if isinstance(expr, Param | Global):
            return frozenset([expr])
        if isinstance(expr, Attr) and getattr(self._node(expr.base), "name", "") == "self":
            return frozenset([Attr(None, expr.name)])
        if isinstance(expr, Op | Choice):
            parts = children(expr)[isinstance(expr, Choice) :]
        elif isinstance(expr, Call) and getattr(self._node(expr.func), "name", "") in _UNWRAPPING:
            parts = children(self._node(expr.func)) or expr.args[:1]
        return frozenset().union(*map(self._of, parts))

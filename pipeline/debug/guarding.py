"""The guards around a site, outermost first, with what each comes to in each world."""

from collections.abc import Mapping, Sequence

from pipeline.debug import words
from pipeline.debug.tree import Node, section
from stages.model.expr import Expr, Op, children
from stages.model.facts import UNGUARDED, Body, Catch, Site, Uses, When
from stages.model.reasons import Doubt
from stages.model.verdict import Ref
from stages.semantics.unit import Unit
from stages.semantics.values import MAYBE, NO, UNSURE, YES
from stages.world import OverBudget

_REACH = {
    "live": "an import of it can run",
    "doubt": "whether an import of it runs cannot be decided",
    "caught": "every import of it handles ImportError",
    "dead": "no import of it runs, which excludes the site",
}
_AT_RUN_TIME = "decided at run time, so the site counts"


def guards(units: Mapping[str, Unit], site: Site, lines: Sequence[str]) -> list[Node]:
    uses, nodes = units["new"].uses, []
    reach = {s: unit.joined.reach(unit.module) for s, unit in units.items()}
    if set(reach.values()) != {"live"}:
        texts = {side: _REACH[how] for side, how in reach.items()}
        nodes += section("downstream imports this module only under guards", words.by_side(texts))
    rows, row = [], site.guard
    while row != UNGUARDED:
        rows.append(row)
        row = uses.guards[row].parent
    ordinary = []
    for row in reversed(rows):
        try:
            texts = {side: _effect(unit, row) for side, unit in units.items()}
        except OverBudget:
            texts = dict.fromkeys(units, str(Doubt.TOO_DEEP))
        if set(texts.values()) == {_AT_RUN_TIME}:
            ordinary.append(_title(uses, row, site, lines))
        elif any(texts.values()):
            texts = {side: text or "it excludes nothing" for side, text in texts.items()}
            nodes += section(_title(uses, row, site, lines), words.by_side(texts))
    return nodes + section(_AT_RUN_TIME, ordinary)


def _effect(unit: Unit, row: int) -> str:
    guard = unit.uses.guards[row]
    outer, inner = unit.gates.at(guard.parent), unit.gates.at(row)
    if outer.dead:
        return "it is not reached" if isinstance(guard, When) else ""
    if isinstance(guard, Catch):
        caught = ", ".join(sorted(inner.caught))
        return f"handles {caught}" if caught else "handles no failure of a site, or raises it again"
    if isinstance(guard, Body):
        if inner.dead:
            return "every mention of it is excluded, which excludes the site"
        if inner.caught:
            return f"every call of it handles {', '.join(sorted(inner.caught))}"
        if inner.doubt and not outer.doubt:
            return "every mention of it is under a condition that cannot be decided"
        return "it runs later, outside the handlers around it" if outer.caught else ""
    answer = unit.scope.truth(guard.test)
    if answer in (YES, NO):
        return (
            f"{answer.value}, {'which excludes the site' if inner.dead else 'so the site counts'}"
        )
    if probed := sorted({name for _, name in inner.probed - outer.probed if name[:1] not in "'\""}):
        return f"it tests for `{'`, `'.join(probed)}`, whose absence is thus handled"
    assert answer in (MAYBE, UNSURE)
    return answer.value if answer is UNSURE else _AT_RUN_TIME


def _title(uses: Uses, row: int, site: Site, lines: Sequence[str]) -> str:
    guard = uses.guards[row]
    if isinstance(guard, Body):
        return f"in {Ref('', guard.function).plain or 'a lambda'}"
    if isinstance(guard, Catch):
        kinds = [_unwrapped(uses, each) for each in guard.types]
        return f"try, with a handler for {', '.join(words.spelt(k, uses.nodes) for k in kinds)}"
    # Guards hold no position. The nearest `if` above with the same test gives its text.
    tests = [s for s in uses.sites if s.kind == "test" and s.line <= site.line]
    own = [s for s in tests if (s.node, s.guard) == (guard.test, guard.parent)]
    word = "if" if guard.expected else "unless"
    if own:
        test = max(own, key=lambda each: each.line)
        return f"{word} `{words.quoted(test, lines)}` (line {test.line})"
    inside = _rows_in(uses, guard.test)
    exits = [
        s for s in tests if s.node in inside and (s.guard, s.scope) == (guard.parent, site.scope)
    ]
    if exits:
        test = max(exits, key=lambda each: each.line)
        return f"if it gets past `if {words.quoted(test, lines)}` (line {test.line})"
    return f"{word} `{words.shortened(words.spelt(guard.test, uses.nodes), 100)}`"


def _unwrapped(uses: Uses, expr: Expr) -> Expr:
    """A handler that raises again is recorded as `not` its type."""
    node = uses.nodes[expr] if isinstance(expr, int) else expr
    return node.args[0] if isinstance(node, Op) and node.op == "not" else expr


def _rows_in(uses: Uses, expr: Expr) -> list[Expr]:
    node = uses.nodes[expr] if isinstance(expr, int) else expr
    return [expr, *children(node)]

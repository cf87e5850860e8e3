"""Judging the untyped sites that the change may concern, once their values have been given types.

A value takes the types that flow to it. If none does, it takes the class that its uses point to.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stages.compare import pairing
from stages.evidence import by_use
from stages.evidence.change import Change
from stages.evidence.reaching import Flow, is_vague
from stages.index import tokens
from stages.model.difference import Difference
from stages.model.expr import Attr, Expr, Op, children
from stages.model.reasons import Because, Reason
from stages.model.verdict import Dead, Fails, Ok, Outcome, failures_of
from stages.rules.family import Pair
from stages.rules.sites import judged
from stages.semantics import shapes
from stages.semantics.unit import Unit
from stages.semantics.values import UNTYPED, present
from stages.world import OverBudget


class Why(Reason):
    TYPED_BY_USE = "the value's type is not declared; what is done with it suggests `{}`"


class Look(NamedTuple):
    pair: Pair
    doubt: Because | None  # why a finding of it can only be a review


def spelling(change: Change) -> set[str]:
    """The modules that read an attribute which may be redefined."""
    return change.new.world.holding(change.redefined, tokens.attributes)


def concerned(change: Change) -> set[str]:
    """Those for which it is. To tell takes a parse of upstream, which `looks` may do without."""
    holding = change.new.world.holding
    spelt = (name for name in change.redefined if holding([name], tokens.attributes))
    return holding(filter(change.is_redefined, spelt), tokens.attributes)


def looks(change: Change, unit: Unit, reported: Sequence[Difference]) -> Iterator[Look]:
    """The sites that are then decided in both worlds, and differ."""
    assert change.old
    sites = unit.uses.sites
    told = {sites[each.site].line for each in reported if each.status != "preexisting"}
    reads = _open_reads(change, unit)
    rows = [
        at for at, s in enumerate(sites if reads else ()) if s.node in reads and s.line not in told
    ]
    if not rows:
        return
    flows = Flow(change.old), Flow(change.new)
    before, after = (flow.unit(unit.module) for flow in flows)
    yield from (Look(pair, None) for pair in _pairs(change, before, after, rows))
    for read in dict.fromkeys(reads[sites[at].node] for at in rows):
        guess = _guess(change, before, after, read)
        if guess is None:
            continue
        old, new = (flow.assuming(unit.module, read.base, guess.value) for flow in flows)
        own = [at for at in rows if reads[sites[at].node] == read]
        pairs = [*_pairs(change, old, new, own)]
        if pairs and _is_borne_out(before, read, guess):
            is_sure = by_use.is_only_explanation(change, unit.module, read)
            doubt = Why.TYPED_BY_USE(shapes.spelled(before.world, guess.value))
            yield from (Look(pair, None if is_sure else doubt) for pair in pairs)


def _guess(change: Change, before: Unit, after: Unit, read: Attr) -> by_use.Guess | None:
    try:
        known = (each for unit in (before, after) for each in present(unit.scope.value(read.base)))
        is_unknown = all(each is UNTYPED for each in known)
        return by_use.candidates(change, before, read) if is_unknown else None
    except OverBudget:  # it stays unknown, as it was
        return None


def _is_borne_out(unit: Unit, read: Attr, guess: by_use.Guess) -> bool:
    try:
        return by_use.is_borne_out(unit, read, guess)
    except OverBudget:  # likewise
        return False


def _pairs(change: Change, before: Unit, after: Unit, rows: list[int]) -> Iterator[Pair]:
    earlier, later = (pairing.by_site(each, _outcomes(each, rows)) for each in (before, after))
    for key, now in later.items():
        was = earlier.get(key)
        if was is None or isinstance(now.verdict, Dead) or was == now:
            continue
        is_broken = isinstance(was.verdict, Ok) and failures_of(now.verdict)
        if is_broken or (isinstance(was.verdict, Fails | Ok) and isinstance(now.verdict, Ok)):
            yield Pair(change, before, after, was, now, earlier, later)


def _outcomes(unit: Unit, rows: list[int]) -> tuple[Outcome, ...]:
    return judged(unit, "relate", rows) + judged(unit, "call-discover", rows)


def _open_reads(change: Change, unit: Unit) -> dict[Expr, Attr]:
    """The rows that use a redefined name of an untyped value, or what comes from that."""
    alone, named = Unit(unit.world, unit.module), unit.indexed(_by_name)
    found: dict[Expr, Attr] = {}
    names = sorted(named.keys() & change.redefined.keys())
    for row, read in (each for name in names for each in named[name]):
        # Relate judged a store, and with less to go on.
        if _is_open(change, unit if unit.uses.nodes[row] == read else alone, read):
            found[row] = read
    pending, made = [*found], unit.indexed(_by_source) if found else {}
    for source in pending:  # it grows as it is walked
        for row in made.get(source, ()):
            if row not in found:
                found[row] = found[source]
                pending.append(row)
    return found


def _by_source(unit: Unit) -> dict[Expr, list[int]]:
    """For each row, those that come from it: its attributes, its calls and so on."""
    found: dict[Expr, list[int]] = {}
    for row, node in enumerate(unit.uses.nodes):
        if not (type(node) is Op and node.op == "store"):
            for source in children(node)[:1]:
                found.setdefault(source, []).append(row)
    return found


def _by_name(unit: Unit) -> dict[str, list[tuple[int, Attr]]]:
    """The rows that are an attribute or a store to one."""
    found: dict[str, list[tuple[int, Attr]]] = {}
    for row, node in enumerate(unit.uses.nodes):
        read = unit.scope.node(node.args[0]) if type(node) is Op and node.op == "store" else node
        if type(read) is Attr:
            found.setdefault(read.name, []).append((row, read))
    return found


def _is_open(change: Change, unit: Unit, node: Attr) -> bool:
    try:
        return is_vague(unit.world, unit.scope.value(node.base)) and change.is_redefined(node.name)
    except OverBudget:  # the site's own verdict says so
        return False

"""The call-discover stage: calls, attribute reads and uses of results, each with its verdict."""

from typing import Any

from stages.model.report import SiteKind
from stages.model.verdict import Outcome, Ref, Unknown
from stages.rules import calls, enums, presence, results, starred
from stages.semantics.unit import TOO_DEEP, Unit
from stages.world import Joined, OverBudget

_KINDS: dict[str, SiteKind] = {
    "name": "attribute",
    "attribute": "attribute",
    "callee": "call",
    "call": "call",
    **dict.fromkeys(("unpack", "index", "await", "iterate", "enter", "discard"), "result"),
}


def call_discover(joined: Joined, module: str) -> tuple[Outcome, ...]:
    world, unit = joined.world, Unit(joined, module)
    nodes = unit.uses.nodes
    outcomes = []
    for row, site in enumerate(unit.uses.sites):
        kind = _KINDS.get(site.kind)
        if kind is None:
            continue
        node: Any = nodes[site.node]
        try:
            if site.kind == "call":
                answer = calls.of_call(unit, row, node)
                for part, (symbol, verdict) in calls.of_callbacks(unit, node) if answer else ():
                    outcomes.append(Outcome(row, part, kind, symbol, unit.guarded(site, verdict)))
            elif site.kind == "name":
                answer = starred.of_name(
                    world, module, node.name, "NameError", early=not site.scope
                )
            elif kind == "result":
                answer = enums.of_index(unit, node) or results.of_use(unit, node)
            else:
                answer = presence.of_attribute(unit, row, node.base, node.name)
                answer = answer or starred.of_attribute(
                    world, unit.scope.value(node.base), node.name
                )
            if answer:
                outcomes.append(Outcome(row, "", kind, answer[0], unit.guarded(site, answer[1])))
        except OverBudget:
            outcomes.append(Outcome(row, "", kind, Ref(""), Unknown(TOO_DEEP)))
    return tuple(outcomes)

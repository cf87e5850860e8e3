"""The import-check stage: a verdict for each import of upstream."""

from stages.model.expr import Import
from stages.model.verdict import Outcome, Ref, Unknown
from stages.rules import presence, starred
from stages.semantics.unit import TOO_DEEP, Unit
from stages.world import Joined, OverBudget


def import_check(joined: Joined, module: str) -> tuple[Outcome, ...]:
    world, unit = joined.world, Unit(joined, module)
    outcomes = []
    for row, site in enumerate(unit.uses.sites):
        node = unit.uses.nodes[site.node] if site.kind == "import" else None
        if not isinstance(node, Import):
            continue
        try:
            if answer := presence.of_import(unit, row, node) or starred.of_import(
                world, module, node
            ):
                outcomes.append(
                    Outcome(row, "", "import", answer[0], unit.guarded(site, answer[1]))
                )
        except OverBudget:
            outcomes.append(Outcome(row, "", "import", Ref(""), Unknown(TOO_DEEP)))
    return tuple(outcomes)

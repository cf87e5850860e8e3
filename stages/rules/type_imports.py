"""Does an import that only type checkers see still lead anywhere?"""

from collections.abc import Iterator

from stages.model.difference import Difference
from stages.model.expr import Import
from stages.model.facts import UNGUARDED, Site, When
from stages.model.reasons import Reason
from stages.rules.family import Effect, Family
from stages.semantics.infer import names
from stages.semantics.unit import Unit
from stages.semantics.values import NO, YES, Missing

FAMILY = Family()
TYPE_IMPORT_DEAD = FAMILY.rule(
    "type-import-dead",
    "An import under `TYPE_CHECKING` names something that upstream does not have.",
    Effect("never runs, but leaves the annotations that use it unchecked"),
    severity="note",
    silent=True,
)


class Why(Reason):
    LEADS_NOWHERE = "only type checkers follow it, and at new they find nothing"


@FAMILY.notes_module
def _dead_imports(before: Unit, after: Unit) -> Iterator[Difference]:
    for row, site in enumerate(after.uses.sites):
        node = after.uses.nodes[site.node]
        if site.kind != "import" or not isinstance(node, Import) or not _is_for_types(after, site):
            continue
        if gone := _missing(after, node):
            message, remedy = f"`{gone.symbol}` does not exist", "Import it from where it is now."
            yield Difference(
                module=after.module,
                site=row,
                kind="import",
                failure=TYPE_IMPORT_DEAD.failure(gone.symbol, message, remedy),
                because=Why.LEADS_NOWHERE(),
                severity="note",
                status="preexisting" if _missing(before, node) else "introduced",
            )


def _is_for_types(unit: Unit, site: Site) -> bool:
    """Whether it never runs, and type checkers get past all the conditions around it."""
    row, typed = site.guard, unit.scope.as_types()
    while row != UNGUARDED:
        guard = unit.uses.guards[row]
        if isinstance(guard, When) and typed.truth(guard.test) is (NO if guard.expected else YES):
            return False
        row = guard.parent
    return unit.gates.at(site.guard).dead


def _missing(unit: Unit, node: Import) -> Missing | None:
    if not unit.world.is_upstream(names.absolute(unit.world, unit.module, node)):
        return None
    found = names.imported(unit.world, unit.module, node, True)
    return found if isinstance(found, Missing) and found.is_sure else None

"""What a change does to downstream's own guards: a handler that now runs, a test that now holds."""

from collections.abc import Iterator

from msgspec.structs import replace

from stages.model.difference import Difference
from stages.model.expr import UNBOUND, Attr, Choice, Expr, Import, Op
from stages.model.reasons import Reason
from stages.model.verdict import Dead, Ref
from stages.rules.family import Effect, Family, Pair
from stages.semantics.infer import patching
from stages.semantics.unit import Unit
from stages.semantics.values import NO, YES, Instance

FAMILY = Family()
PATCH_DISABLED = FAMILY.rule(
    "patch-disabled",
    "A handler now swallows a failure, so a patch or a registration is not applied.",
    Effect("is skipped without a sign"),
    severity="review",
    silent=True,
    keeps_effect=True,
    needs_old=True,
)
FAILURE_SWALLOWED = FAMILY.rule(
    "failure-swallowed",
    "A line now fails, and a handler swallows the failure.",
    Effect("takes the handler's path"),
    severity="note",
    silent=True,
    keeps_effect=True,
)
GUARD_OBSOLETE = FAMILY.rule(
    "guard-obsolete",
    "A guard's old branch can no longer run.",
    Effect("is no longer needed"),
    severity="note",
    silent=True,
)
_ADDERS = ("setdefault", "append", "extend", "insert", "update", "add", "register")


class Why(Reason):
    HANDLER_HIDES_IT = "a handler hides the failure"
    TEST_FLIPPED = "the test has one answer at old and the other at new"


@FAMILY.hints()
def _swallowed(pair: Pair, found: Difference) -> Difference:
    """A failure of any rule that a handler catches is reported under one of these two."""
    if not isinstance(pair.new.verdict, Dead):
        return found
    lost, scope = _scopes_that_lost_a_patch(pair), pair.site.scope
    disables_patch = scope in lost or (not scope and bool(lost)) or _is_a_registry(pair)
    rule = PATCH_DISABLED if disables_patch else FAILURE_SWALLOWED
    found = replace(found, failure=replace(found.failure, rule=rule.name), repair=None)
    return found.doubted(Why.HANDLER_HIDES_IT()) if disables_patch else found


@FAMILY.notes_module
def _obsolete_guards(before: Unit, after: Unit) -> Iterator[Difference]:
    symbol = Ref(after.world.roots.snapshots("upstream")[0].manifest.name)
    for row, site in enumerate(after.uses.sites):
        now = after.gates.truth(site.node) if site.kind == "test" else None
        if now and {before.gates.truth(site.node), now} == {YES, NO}:
            message = f"this condition is now always {now.value}"
            remedy = "Drop the other branch once old is no longer supported."
            yield Difference(
                module=after.module,
                site=row,
                kind="attribute",
                failure=GUARD_OBSOLETE.failure(symbol, message, remedy),
                because=Why.TEST_FLIPPED(),
                severity="note",
            )


def _scopes_that_lost_a_patch(pair: Pair) -> set[str]:
    """Where the module applies fewer patches than it did, if it has none in their place."""
    old, new = (
        {key for key, o in each.items() if o.kind == "patch" and not isinstance(o.verdict, Dead)}
        for each in (pair.earlier, pair.later)
    )
    unit = pair.before
    lost = [unit.uses.sites[row] for row, _ in old - new] if new <= old else []
    return {
        site.scope
        for site in lost
        if not all(isinstance(a.owner, Instance) for a in patching.assignments(unit.scope, site))
    }


def _is_a_registry(pair: Pair) -> bool:
    """Whether a name whose import now fails is a table that the module adds an entry to."""
    unit, node = pair.before, pair.node
    if not (isinstance(node, Import) and node.name):
        return False
    for site in unit.uses.sites:
        use = unit.uses.nodes[site.node]
        is_entry = isinstance(use, Op) and use.op == "with"
        table = use.args[0] if isinstance(use, Op) and is_entry else None
        if site.kind == "callee" and isinstance(use, Attr) and use.name.startswith(_ADDERS):
            table = use.base
        if table is not None and _is_only(unit, table, node):
            return True
    return False


def _is_only(unit: Unit, expr: Expr, imported: Import) -> bool:
    """Whether a value is one import, with no fall-back."""
    node = unit.scope.node(expr)
    if isinstance(node, Choice) and UNBOUND in (node.then, node.otherwise):
        node = unit.scope.node(node.otherwise if node.then == UNBOUND else node.then)
    return node == imported

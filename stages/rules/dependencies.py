"""Calls in a downstream that is somebody else's package, whose breaks users meet as tracebacks."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from stages.evidence.change import Change
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import Call
from stages.model.reasons import Reason
from stages.rules import calls
from stages.rules.family import Family, Pair
from stages.semantics.unit import Unit
from stages.semantics.values import Table, present

FAMILY = Family()


class Why(Reason):
    ONLY_SOMETIMES = "it passes `{}` only on some paths, which the project may not take"


@FAMILY.confirms(calls.UNEXPECTED_KEYWORD)
def _unless_passed_on_request(pair: Pair, found: Difference) -> Ruling:
    """A library keeps an old option alive with `if size: options["size"] = size`."""
    call, name = pair.node, found.failure.detail
    if not (pair.after.world.settings.is_dependency and isinstance(call, Call)):
        return found
    spread = (present(pair.after.scope.value(value)) for key, value in call.keywords if not key)
    held = [[isinstance(each, Table) and name in each.items for each in own] for own in spread]
    is_optional = name not in dict(call.keywords) and any(any(e) and not all(e) for e in held)
    return found.doubted(Why.ONLY_SOMETIMES(name)) if is_optional else found


@FAMILY.scans(lambda change: change.all_if(change.new.world.settings.is_dependency))
def _where_it_raises(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    """A call that reaches upstream through `**kwargs` fails on the line that passes them on too."""
    for found in reported:
        call = after.uses.nodes[after.uses.sites[found.site].node]
        is_binding = any(rule.gave(found.failure) for rule in calls.FAMILY.rules)
        if (found.severity, found.status) != ("break", "introduced") or not is_binding:
            continue
        signature = after.signature_of(call) if isinstance(call, Call) else None
        if signature is None or signature.relay is None:
            continue
        uses = after.world.uses(signature.relay.module)
        line = after.uses.sites[found.site].line
        origin = Proof("downstream", after.module, line, "its arguments come from")
        for row, site in enumerate(uses.sites):
            node = uses.nodes[site.node]
            is_inside = (site.kind, site.scope) == ("call", signature.relay.name)
            if is_inside and isinstance(node, Call) and "" in dict(node.keywords):
                yield replace(found, module=signature.relay.module, site=row, proofs=(origin,))
                break

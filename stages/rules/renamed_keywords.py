"""Was a keyword that a call can no longer pass renamed?"""

from msgspec.structs import replace

from stages.evidence import successors
from stages.model.difference import Difference
from stages.model.expr import Call
from stages.model.repairs import RenameKeyword
from stages.rules.calls import UNEXPECTED_KEYWORD
from stages.rules.family import Family, Pair

FAMILY = Family()


@FAMILY.hints(UNEXPECTED_KEYWORD)
def _renamed_keyword(pair: Pair, found: Difference) -> Difference:
    call, name = pair.node, found.failure.detail
    assert isinstance(call, Call)
    old, new = pair.before.signature_of(call), pair.after.signature_of(call)
    if not old or not new or len(old.slots) != len(new.slots):
        return found
    pairs = zip(old.slots, new.slots, strict=True)
    changed = [(a, b) for a, b in pairs if a.keywords != b.keywords]
    if len(changed) != 1 or name not in changed[0][0].keywords:
        return found
    was, now = changed[0]
    failure = replace(found.failure, help=f"It was likely renamed to `{now.keyword}`.")
    is_certain = (
        (was.kind, was.required) == (now.kind, now.required)
        and not (was.aliases or now.aliases)
        and name in dict(call.keywords)
        and now.name not in dict(call.keywords)
        and successors.is_same_but_for_name(
            pair.before.world, pair.after.world, was.symbol, name, now.name
        )
    )
    return replace(
        found, failure=failure, repair=RenameKeyword(name, now.name) if is_certain else None
    )

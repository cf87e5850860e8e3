"""Methods that upstream has begun to call by a string, as in `workers.send("stop")`."""

from collections.abc import Iterator
from typing import NamedTuple

from stages.evidence import namesakes
from stages.evidence.change import Change
from stages.index import diffs, tokens
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members
from stages.world import World


class NamedCall(NamedTuple):
    base: Ref  # it lacks the method, and has another that the same sender names
    method: Ref
    sender: str
    module: str  # of the call


def new_calls(change: Change) -> list[NamedCall]:
    """Those for which both the call and the method are new."""
    world, found = change.new.world, dict[tuple[Ref, str], NamedCall]()
    for module, (lost, gained) in change.statements.items():
        for sender, name in sorted(tokens.first_texts(gained) - tokens.first_texts(lost)):
            methods = list(_new_methods(change, name))
            if not methods or namesakes.is_common(world, sender):
                continue
            sent = tokens.first_texts(diffs.statements(world.code(module)))
            others = sorted({text for callee, text in sent if callee == sender} - {name})
            for method in methods:
                if base := _base_with(world, method, others):
                    found.setdefault((base, name), NamedCall(base, method, sender, module))
    return list(found.values())


def _new_methods(change: Change, name: str) -> Iterator[Ref]:
    for module in change.once(_new_functions).get(name, ()):
        own = change.new.world.interface(module).members
        yield from (Ref(module, owner).child(name) for owner in own if name in own[owner])


def _new_functions(change: Change) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for module, (lost, gained) in change.statements.items():
        for name in tokens.functions(gained) - tokens.functions(lost):
            found.setdefault(name, []).append(module)
    return found


def _base_with(world: World, method: Ref, others: list[str]) -> Ref | None:
    for base in classes.lineage(world, method.owner).refs[1:]:
        is_lacking = world.is_upstream(base.module) and not members.own(world, base, method.last)
        if is_lacking and any(members.own(world, base, other) for other in others):
            return base
    return None

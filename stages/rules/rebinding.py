"""Which arguments must leave or join a call, for each of the rest to keep its parameter?"""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from stages.model.difference import Difference
from stages.model.expr import Call, Op
from stages.model.repairs import EditArguments, RenameKeyword
from stages.model.verdict import Dead, Ref
from stages.rules import calls
from stages.rules.family import Family, Pair
from stages.semantics.binding import NAMED, Arguments, Signature, Slot, mismatches

FAMILY = Family()
_ALIKE = 0.65  # how much of two keywords must match for one to be the other's new name


def rebound(
    call: Call, old: Signature, new: Signature, variables: Collection[str] = ()
) -> EditArguments | None:
    """The edit that makes a call of `old` suit `new`, if there is one.

    It drops what `new` has no parameter for, and passes each of `variables` to its namesake.
    """
    keywords = [name for name, _ in call.keywords if name]
    has_mapping = len(keywords) < len(call.keywords)
    stars = [at for at, arg in enumerate(call.args) if isinstance(arg, Op) and arg.op == "star"]
    count = stars[0] if stars else len(call.args)
    if count > len(old.positional):
        return None
    landed = [slot.name for slot in old.positional[:count]]
    names = {slot.name for slot in new.slots}
    wanted = [s.name for s in new.slots if s.name in variables and s.name not in landed + keywords]
    kept = [(at, name) for at, name in enumerate(landed) if name in names]
    total, insert = len(kept), []
    for slot in new.positional:
        if kept and kept[0][1] == slot.name:
            kept.pop(0)
        elif slot.name in wanted and (kept or stars or slot.required > bool(call.keywords)):
            insert.append((kept[0][0] if kept else count, slot.name))
            wanted.remove(slot.name)
        else:
            break
    gone = [name for name in keywords if old.named(name) and not new.named(name)]
    arguments = Arguments(
        total + len(insert),
        (*(name for name in keywords if name not in gone), *wanted),
        more_positional=bool(stars),
        more_keywords=has_mapping,
    )
    if kept or mismatches(new, arguments):
        return None
    dropped = tuple(at for at, name in enumerate(landed) if name not in names)
    return EditArguments(dropped, tuple(gone), tuple(insert), tuple(wanted))


@FAMILY.hints(calls.UNEXPECTED_KEYWORD, calls.TOO_MANY_ARGUMENTS)
def _without_what_is_gone(pair: Pair, found: Difference) -> Difference:
    call = pair.node
    if not isinstance(call, Call) or found.repair or isinstance(pair.new.verdict, Dead):
        return found
    old, new = pair.before.signature_of(call), pair.after.signature_of(call)
    if not old or not new or old.overloads or new.overloads:
        return found
    keywords, name = [name for name, _ in call.keywords], found.failure.detail
    if name and name not in keywords:
        return found  # it comes from a mapping
    if _is_still_needed(pair, found.failure.symbol, old, new):
        return found
    if name and (heir := _new_name(old, new, name, keywords)):
        failure = replace(found.failure, help=f"It was likely renamed to `{heir}`.")
        return replace(found, failure=failure, unsafe_repair=RenameKeyword(name, heir))
    if name:
        # Only this keyword: another may have been renamed. If one is owed, dropping is no repair.
        had = {*keywords, *(slot.name for slot in old.slots if slot.required)}
        had.update(slot.name for slot in new.positional[: len(call.args)] if old.named(slot.name))
        is_owed = any(slot.required and slot.name not in had for slot in _named(new))
        return found if is_owed else replace(found, unsafe_repair=EditArguments((), (name,)))
    edit = rebound(call, old, new)
    is_replaced = any(not old.named(slot.name) for slot in new.positional if slot.kind in NAMED)
    if edit is None or not edit.drop_positions or is_replaced:
        return found
    return replace(found, unsafe_repair=EditArguments(edit.drop_positions))


def _is_still_needed(pair: Pair, callee: Ref, old: Signature, new: Signature) -> bool:
    """Whether the call may reach a patch or override that requires a parameter which is gone."""
    joined, gone = pair.after.joined, {s.name for s in old.slots} - {s.name for s in new.slots}
    stand_ins = [patch.value for patch in joined.patches(callee) if patch.value]
    if callee.last != "__init__" and Ref("", pair.site.scope).last != callee.last:
        stand_ins += (heir.child(callee.last) for heir in joined.subclasses(callee.owner))
    return any(
        each.required and each.name in gone
        for function in stand_ins
        if function != Ref(pair.after.module, pair.site.scope)
        and joined.world.is_function(function)
        for each in joined.world.function(function).parameters
    )


def _new_name(old: Signature, new: Signature, name: str, passed: Sequence[str]) -> str:
    """The parameter that alone took the place of `name`, or else a new one that is like it."""
    gained = [s.name for s in _named(new) if not old.named(s.name) and s.name not in passed]
    if len(old.slots) == len(new.slots):
        pairs = zip(old.slots, new.slots, strict=True)
        changed = [(a.name, b.name) for a, b in pairs if a.name != b.name]
        if len(changed) == 1 and changed[0][0] == name and changed[0][1] in gained:
            return changed[0][1]
    scored = ((SequenceMatcher(None, name, each).ratio(), each) for each in gained)
    score, best = max(scored, default=(0, ""))
    return best if score >= _ALIKE else ""


def _named(signature: Signature) -> list[Slot]:
    return [slot for slot in signature.slots if slot.kind in NAMED]

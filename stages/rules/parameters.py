"""Does a replacement take every call that the original takes?"""

from enum import Enum, auto

from msgspec import Struct

from stages.model.verdict import Latent
from stages.semantics.binding import POSITIONAL, Signature, Slot


class MisfitKind(Enum):
    MISSING_PARAMETER = auto()
    EXTRA_PARAMETER = auto()
    PARAMETER_ORDER = auto()
    ASYNC = auto()
    RESULT = auto()


class Misfit(Struct, frozen=True):
    kind: MisfitKind
    name: str
    problem: str  # said of the original, with `{}` for the replacement
    remedy: str
    latent: Latent = ""


def of_signatures(expected: Signature, own: Signature) -> list[Misfit]:
    theirs = [slot for slot in expected.slots if slot.kind not in ("*", "**")]
    their_names = {slot.name for slot in theirs}
    own_names = {slot.name for slot in own.slots if slot.kind not in ("*", "**")}
    at = dict(enumerate(own.positional))
    found, misplaced, matched = [], [], set(their_names)
    for position, slot in enumerate(theirs):
        other = at.get(position) if slot.kind in POSITIONAL else None
        if other and other.name != slot.name and slot.name in own_names:
            misplaced.append(slot)
            continue
        if other and other.name not in their_names and other.required >= slot.required:
            matched.add(other.name)  # the same parameter under another name
        elif other and other.name != slot.name:
            found.append(_missing(slot, "" if slot.required else "review"))
            continue
        is_named = slot.name in own_names
        if is_named and any(each.latent != "quiet" for each in found):
            continue  # a parameter that is missing has pushed this one along
        if (latent := _lack(slot, other, own, is_named)) is not None:
            found.append(_missing(slot, latent))
    found += _extra(expected, own, matched)
    if misplaced and all(each.latent == "quiet" for each in found):
        name = misplaced[0].name
        problem = f"takes `{name}` at another position than {{}}"
        remedy = "Put the parameters in upstream's order."
        found.append(Misfit(MisfitKind.PARAMETER_ORDER, name, problem, remedy, "review"))
    return found


def _lack(slot: Slot, counterpart: Slot | None, own: Signature, is_named: bool) -> Latent | None:
    """How sure a failure is if upstream passes `slot`. None if there is none."""
    by_keyword = slot.kind == "positional" or bool(own.named(slot.name)) or own.has("**")
    if counterpart:
        same = counterpart.name == slot.name or slot.kind == "positional"
        return None if by_keyword and (same or not counterpart.required) else "quiet"
    by_position = slot.kind != "keyword" and own.has("*")
    if by_keyword and (by_position or slot.kind == "keyword"):
        return None
    if by_position or (by_keyword and slot.kind != "positional"):  # one of the two ways works
        return "review" if slot.required and not (is_named or by_position) else "quiet"
    return "" if slot.required else "review"


def _missing(slot: Slot, latent: Latent) -> Misfit:
    problem = f"takes `{slot.name}`, which {{}} does not"
    return Misfit(MisfitKind.MISSING_PARAMETER, slot.name, problem, f"Add `{slot.name}`.", latent)


def _extra(expected: Signature, own: Signature, matched: set[str]) -> list[Misfit]:
    optional = {s.name for s in expected.slots if not s.required and s.kind not in ("*", "**")}
    is_open = expected.has("*") or expected.has("**")
    found = []
    for name in (slot.name for slot in own.slots if slot.required):
        if name in optional or name not in matched:
            verb = "may leave out" if name in optional else "does not take"
            problem = f"{verb} `{name}`, which {{}} requires"
            remedy = f"Drop `{name}`, or give it a default."
            latent: Latent = "quiet" if name in optional or is_open else ""
            found.append(Misfit(MisfitKind.EXTRA_PARAMETER, name, problem, remedy, latent))
    return found

"""What becomes of a keyword that no parameter names, and that `**kwargs` takes in."""

from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from stages.model.facts import Onward
from stages.model.library import KEYWORD_SINKS
from stages.model.verdict import Ref
from stages.semantics.binding import NAMED, Mismatch, Signature, Wrong
from stages.semantics.infer import decorators, definitions, evaluate, signatures
from stages.semantics.values import Class, External, Function, Value, sole
from stages.world import World, query


class End(Enum):
    USED = "used"  # something takes it by name
    REFUSED = "refused"
    REFUSED_IF_SET = "refused if set"  # unless its value is None or false
    MAY_BE_REFUSED = "may be refused"  # by a callee that it need not get to
    CHECKED = "checked"  # something raises for keys that it does not know
    LOST = "lost"  # it goes out of sight
    KEPT = "kept"  # it is passed to nothing


class Fate(NamedTuple):
    end: End
    by: str = ""  # who refuses it


_USED, _LOST = Fate(End.USED), Fate(End.LOST)


def fate(world: World, found: Signature, keyword: str, others: tuple[str, ...]) -> Fate | None:
    """None if a parameter names the keyword. `others` are all of the call's keywords."""
    slot = found.named(keyword) or next((s for s in found.slots if s.kind == "**"), None)
    if slot is None or not world.is_upstream(slot.symbol.module):
        return None
    parameters = world.function(slot.symbol).parameters
    if not parameters or parameters[-1].kind != "**":
        return None
    if any(each.name == keyword and each.kind in NAMED for each in parameters):
        return None
    return _inside(world, slot.symbol, parameters[-1].name, keyword, others)


def is_swallowed(world: World, found: Signature, mismatch: Mismatch) -> bool:
    """Whether a keyword that is not taken is taken out first, by a decorator's wrapper."""
    function = found.symbol
    if mismatch.wrong is not Wrong.UNEXPECTED or not found.opaque:
        return False
    for decorator in world.function(function).decorators:
        if isinstance(made := decorators.wrapper_of(world, function.module, decorator), tuple):
            rest = [each.name for each in world.function(made[0]).parameters if each.kind == "**"]
            if rest and _takes_out(world, made[0], rest[0], mismatch.name):
                return True
    return False


@query(frozenset[object]())
def keys_of(world: World, ref: Ref, parameter: str) -> frozenset[object]:
    """All that tells one keyword's fate from another's, or refuses them, in it and its helpers."""
    rest = world.rest(ref, parameter)
    found: set[object] = {each.callee for each in rest.onward if each.place == ""}
    if any((rest.read, rest.refused, rest.refused_if_set, rest.is_closed)):
        found.add(replace(rest, onward=()))
    helpers = (_given(world, _callee(world, ref, e), e) for e in rest.onward if e.place != "")
    return frozenset(found).union(*(keys_of(world, *each) for each in helpers if each))


@query(_LOST)
def _inside(world: World, ref: Ref, parameter: str, keyword: str, others: tuple[str, ...]) -> Fate:
    rest = world.rest(ref, parameter)
    if keyword in rest.refused:
        return Fate(End.REFUSED, ref.plain)
    if keyword in rest.refused_if_set:
        return Fate(End.REFUSED_IF_SET, ref.plain)
    if keyword in rest.taken or (keyword in rest.read and not rest.is_closed):
        return _USED
    fates = [_onward(world, ref, each, keyword, others) for each in rest.onward]
    if _USED in fates:
        return _USED
    if rest.is_closed:
        is_sure = not (rest.is_unsure or any(each.place != "" for each in rest.onward))
        return Fate(End.REFUSED if is_sure else End.CHECKED, ref.plain)
    worst = next((each for end in End for each in fates if each.end is end), Fate(End.KEPT))
    if worst.end is End.REFUSED and (rest.is_unsure or len(fates) > 1 or rest.onward[0].chooser):
        return worst._replace(end=End.MAY_BE_REFUSED)
    return Fate(End.CHECKED, ref.plain) if rest.is_checked and not worst.by else worst


def _onward(world: World, ref: Ref, step: Onward, keyword: str, others: tuple[str, ...]) -> Fate:
    callee = _callee(world, ref, step)
    if step.chooser in others:
        return _LOST
    if step.place != "":
        given = _given(world, callee, step)
        return _inside(world, *given, keyword, others) if given else _LOST
    name = callee.name if isinstance(callee, External) else ""
    if name in KEYWORD_SINKS:
        name, chooser = KEYWORD_SINKS[name]
        if chooser in others:
            return _LOST
    if name:
        callee = definitions.outside(world, name)
    found = signatures.signature(world, callee)
    if found is None or found.opaque or found.overloads:
        return _LOST
    if further := fate(world, found, keyword, others):
        return further
    if found.named(keyword):
        return _USED
    if found.has("**"):
        return _LOST
    # A subclass may take more, and so may another version of Python than the stub's.
    is_method = isinstance(callee, Function) and callee.receiver
    is_open = name or is_method or (isinstance(callee, Class) and not callee.exact)
    by = name or found.symbol.plain.removesuffix(".__init__")
    return Fate(End.MAY_BE_REFUSED if is_open else End.REFUSED, by)


@query(False)
def _takes_out(world: World, ref: Ref, parameter: str, keyword: str) -> bool:
    rest = world.rest(ref, parameter)
    helpers = (_given(world, _callee(world, ref, e), e) for e in rest.onward if e.place != "")
    return keyword in rest.taken or any(_takes_out(world, *e, keyword) for e in helpers if e)


def _callee(world: World, ref: Ref, step: Onward) -> Value:
    return sole(evaluate.Scope(world, ref.module).value(step.callee))


def _given(world: World, callee: Value, step: Onward) -> tuple[Ref, str] | None:
    """The function and parameter that get the mapping as one argument."""
    if not isinstance(callee, Function):
        return None
    own = [each.name for each in world.function(callee.ref).parameters][bool(callee.receiver) :]
    if isinstance(step.place, int):
        return (callee.ref, own[step.place]) if step.place < len(own) else None
    return (callee.ref, step.place) if step.place in own else None

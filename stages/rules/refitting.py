"""How must the parameters of an override or a patch change, to follow those of its original?"""

import ast
import builtins
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from stages.evidence.budget import within_budget
from stages.model.difference import Difference
from stages.model.expr import Attr, Call, Parameter
from stages.model.repairs import Delegation, EditArguments, FitSignature, NewParameter
from stages.model.verdict import Contract, Dead, Ref
from stages.rules import rebinding
from stages.rules.family import Pair
from stages.semantics.binding import POSITIONAL, Signature, Slot, mismatches
from stages.semantics.infer import names, patching, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Found, Function, options, sole
from stages.world import OverBudget, World

_STARS = ("*", "**")


def with_repair(pair: Pair, found: Difference) -> Difference:
    """A finding about a parameter, with the edit that makes the replacement fit, if one does."""
    was, now = pair.old and pair.old.contract, pair.new.contract
    is_live = found.status == "introduced" and not isinstance(pair.new.verdict, Dead)
    if is_live and found.failure.detail and now and now.takes is not None and not pair.is_audit:
        with suppress(OverBudget):  # it stands without the repair
            repair = _repair(pair, was.original if was else None, now, found.failure.detail)
            return replace(found, unsafe_repair=repair)
    return found


def _repair(pair: Pair, was: Ref | None, now: Contract, name: str) -> FitSignature | None:
    before, world = pair.before.world, pair.after.world
    own = _replacement(pair)
    entry = world.roots.entry(own.module) if own else None
    was = was or now.original
    if not (own and entry and world.is_function(now.original) and before.is_function(was)):
        return None
    old, new = _as_called(before, was), _as_called(world, now.original)
    takes, declared = now.takes or (), world.function(own).parameters
    if [p.name for p in declared[len(declared) - len(takes) :]] != [p.name for p in takes]:
        return None  # a decorator or `**kwargs` has a say in what it takes
    called = _own_names(old, takes)
    lost = [s.name for s in old.slots if s.kind not in _STARS and not _has(new, s.name)]
    drop = tuple(called[each] for each in lost if each in called)
    kept = [Slot(p.name, p.kind, p.required, own) for p in takes if p.name not in drop]
    lacking = [s for s in new.slots if s.kind not in _STARS and s.name not in called]
    lacking = [s for s in lacking if all(s.name != p.name for p in declared)]
    gained = [s for s in lacking if not _has(old, s.name) or s.name == name]
    fitted = _with_slots(kept, new, gained, called)
    if fitted is None or not (drop or len(fitted) > len(kept)):
        return None
    added = [slot for slot in fitted if slot not in kept]
    spelt = _spellings(world, now.original, own.module)
    if any(slot.name not in spelt for slot in added):
        return None
    if _breaks_own_callers(pair, own, Signature(tuple(fitted), own)):
        return None
    add = []
    for slot in added:
        later = (s for s in fitted[fitted.index(slot) :] if s in kept and s.kind in POSITIONAL)
        anchor = next(later, None) if slot.kind != "keyword" else None
        place = anchor.name if anchor else "", slot.kind == "keyword"
        add.append(NewParameter(slot.name, *place, *spelt[slot.name]))
    delegations = []
    for each in _delegations(pair, own, was, old, new, [slot.name for slot in added]):
        if each is None:
            return None
        delegations.append(each)
    line = world.interface(own.module).places[own.name][0]
    return FitSignature(entry.path, line, own.last, tuple(add), drop, tuple(delegations))


def _replacement(pair: Pair) -> Ref | None:
    """The function of downstream's that stands in for the original."""
    world, own = pair.after.world, pair.new.at
    if pair.new.kind == "patch":
        name = pair.new.part.partition(" ")[0]
        assigned = patching.assignments(pair.after.scope, pair.site)
        values = {sole(each.value) for each in assigned if each.name == name}
        value = values.pop() if len(values) == 1 else None
        own = value.ref if isinstance(value, Function | Class) else None
        own = own.child("__init__") if own and isinstance(value, Class) else own
    return own if own and world.is_downstream(own.module) and world.is_function(own) else None


def _as_called(world: World, function: Ref) -> Signature:
    """Its own parameters, without the receiver."""
    found = signatures.declared(world, function)
    has_receiver = world.function(function).owner and found.slots[:1]
    is_bound = has_receiver and found.slots[0].name in ("self", "cls", "mcs")
    return replace(found, slots=found.slots[1:]) if is_bound else found


def _has(signature: Signature, name: str) -> bool:
    return any(slot.name == name and slot.kind not in _STARS for slot in signature.slots)


def _own_names(old: Signature, takes: Sequence[Parameter]) -> dict[str, str]:
    """What the replacement calls each of the original's old parameters that it has."""
    own = [p.name for p in takes if p.kind in POSITIONAL]
    pairs = zip(old.positional, own, strict=False)
    by_position = {slot.name: name for slot, name in pairs if not _has(old, name)}
    return by_position | {p.name: p.name for p in takes if p.kind not in _STARS}


def _with_slots(
    own: list[Slot], new: Signature, gained: list[Slot], called: Mapping[str, str]
) -> list[Slot] | None:
    """`own` with each gained parameter where upstream passes it. None if Python would refuse."""
    fitted, kinds = list(own), {slot.kind for slot in own}
    for slot in gained:
        count = sum(each.kind in POSITIONAL for each in fitted)
        at = new.positional.index(slot) if slot.kind in POSITIONAL else None
        is_last = at is None or at >= count
        if is_last and "**" in kinds and (at is None or at > count or "*" in kinds):
            continue  # its `*args` or `**kwargs` takes it in
        ahead = [called.get(each.name, each.name) for each in new.positional[:at]]
        is_in_step = ahead == [each.name for each in fitted[: min(len(ahead), count)]]
        if at is not None and is_in_step and not (is_last and "*" in kinds):
            fitted.insert(at, replace(slot, kind="either"))
        elif slot.kind == "positional" or (slot.kind == "either" and slot.required):
            return None
        else:
            fitted.insert(len(fitted) - ("**" in kinds), replace(slot, kind="keyword"))
    required = [slot.required for slot in fitted if slot.kind in POSITIONAL]
    return fitted if required == sorted(required, reverse=True) else None


def _spellings(world: World, function: Ref, module: str) -> dict[str, tuple[str, str]]:
    """The annotation and default of each parameter whose default means the same in `module`."""
    try:
        node = ast.parse(f"{world.outline(function).header} ...").body[0]
    except SyntaxError:
        return {}
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return {}

    def is_shared(name: str) -> bool:
        theirs, ours = (names.attribute(world, m, name, False) for m in (function.module, module))
        if isinstance(theirs, Found) and isinstance(ours, Found):
            is_known = theirs.value is not None and theirs.value == ours.value
            return is_known or theirs.symbol == ours.symbol
        return hasattr(builtins, name) and not any(isinstance(e, Found) for e in (theirs, ours))

    def text(expr: ast.expr | None) -> str:
        words = (each.id for each in ast.walk(expr) if isinstance(each, ast.Name)) if expr else ()
        return ast.unparse(expr) if expr and all(map(is_shared, words)) else ""

    given = node.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
    pairs = zip(positional + given.kwonlyargs, defaults + given.kw_defaults, strict=True)
    return {
        arg.arg: ("" if _is_quoted(arg.annotation) else text(arg.annotation), text(default))
        for arg, default in pairs
        if default is None or text(default)
    }


def _is_quoted(annotation: ast.expr | None) -> bool:
    """Whether it has names in a string, which downstream may not have."""
    parts = ast.walk(annotation) if annotation else ()
    return any(isinstance(each, ast.Constant) and isinstance(each.value, str) for each in parts)


def _calls(unit: Unit) -> Iterator[tuple[int, Call]]:
    for row, site in enumerate(unit.uses.sites):
        if site.kind == "call" and isinstance(call := unit.uses.nodes[site.node], Call):
            yield row, call


def _delegations(
    pair: Pair, own: Ref, was: Ref, old: Signature, new: Signature, added: list[str]
) -> Iterator[Delegation | None]:
    """An edit for each call in `own` of what it replaces, or None for one that cannot follow."""
    before, after = (Unit(side.joined, own.module) for side in (pair.before, pair.after))
    for row, call in _calls(after):
        site = after.uses.sites[row]
        if site.scope != own.name and not site.scope.startswith(f"{own.name}."):
            continue
        earlier, later = before.signature_of(call), after.signature_of(call)
        callee = after.scope.node(call.func)
        if earlier and later and was in (earlier.symbol, earlier.upstream):
            edit = rebinding.rebound(call, earlier, later, added)
        elif (
            isinstance(callee, Attr)
            and callee.name == own.last
            and _is_super(after, site.line, own)
        ):
            edit = rebinding.rebound(
                call, old, new, added
            )  # an override between, which follows too
        else:
            continue
        if edit != EditArguments():
            yield Delegation(site.end_line, site.end_column, edit) if edit else None


def _is_super(unit: Unit, line: int, own: Ref) -> bool:
    spelt = unit.world.mentions(unit.module, own.last)
    return any(each.receiver == "super" and each.line == line for each in spelt)


def _breaks_own_callers(pair: Pair, own: Ref, fitted: Signature) -> bool:
    """Whether downstream calls `own` in a way that the edit would spoil, which no check sees."""
    world = pair.after.world
    word = own.owner.last if own.last == "__init__" else own.last
    for module in within_budget(world.spelling("downstream", word)):
        unit = Unit(pair.change.new, module)
        for row, call in _calls(unit):
            site = unit.uses.sites[row]
            for callee in options(unit.scope.value(call.func)):
                found = signatures.signature(world, callee) if callee else None
                if not found or found.symbol != own:
                    continue
                if Ref(module, site.scope).last == own.last and _is_super(unit, site.line, own):
                    continue  # it has a finding and a repair of its own
                receivers = [s for s in found.slots[:1] if s.name in ("self", "cls")]
                now = replace(fitted, slots=(*receivers, *fitted.slots))
                given = signatures.arguments_of(unit.scope, call)
                was, lands = ([s.name for s in e.positional[: given.count]] for e in (found, now))
                if was != lands or mismatches(now, given):
                    return True
    return False

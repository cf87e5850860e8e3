"""Has a default changed that a call leaves to upstream, or that a replacement repeats?"""

from collections.abc import Iterator

from msgspec.structs import replace

from stages.model.difference import Difference
from stages.model.expr import Call, Lit, leading
from stages.model.reasons import Reason
from stages.model.verdict import Ok, Ref
from stages.rules import copies
from stages.rules.family import Effect, Family, Pair, Priority
from stages.semantics.infer import members
from stages.semantics.values import Class, Function, sole
from stages.world import World

FAMILY = Family()
DEFAULT_CHANGED = FAMILY.rule(
    "default-changed",
    "A default changed that a call relies on, or that an override or patch repeats.",
    Effect("relies on the old default"),
    severity="note",
    silent=True,
)
_EMPTY = {"None", "()", "[]", "{}"}  # one in place of another is a matter of style


class Why(Reason):
    LEFT_OUT = "it leaves out an argument whose default has changed"
    REPEATED = "it repeats a default that has changed"


@FAMILY.ranks
def _default_changed(pair: Pair) -> Iterator[Difference]:
    assert pair.old
    if pair.new.contract:
        own = copies.replacement(pair)
        for name, was, now in _changed(pair) if own else ():
            assert own
            if (name, was) in pair.after.world.outline(own).defaults and copies.is_replacing(pair):
                remedy = f"This still has `{name}={was}`. See whether it needs the same change."
                yield _note(pair, name, was, now, remedy, Why.REPEATED)
    elif pair.new.kind == "call" and {type(pair.old.verdict), type(pair.new.verdict)} == {Ok}:
        for name, was, now in _changed(pair):
            if _leaves_out(pair, name) and pair.runs_in_both:
                remedy = f"Pass `{name}={was}` to keep the old behaviour."
                yield _note(pair, name, was, now, remedy, Why.LEFT_OUT)


def _changed(pair: Pair) -> Iterator[tuple[str, str, str]]:
    """Each parameter whose default is surely another value, with the old and the new one."""
    assert pair.old
    was, now = pair.old.symbol, pair.new.symbol
    old, new, edited = pair.before.world, pair.after.world, pair.change.edited_functions
    if new.is_function(now):
        if was == now and now.module not in edited.get(now.last, ()):
            return
        before, after = dict(old.outline(was).defaults), dict(new.outline(now).defaults)
    elif now.last == "__init__" and isinstance(pair.node, Call):  # generated from fields
        signature = pair.after.signature_of(pair.node)
        names = [slot.name for slot in signature.slots if slot.name in edited] if signature else []
        before, after = _of_fields(old, was.owner, names), _of_fields(new, now.owner, names)
    else:
        return
    for name, value in after.items():
        if name in before and _differ(before[name], value):
            yield name, before[name], value


def _of_fields(world: World, record: Ref, names: list[str]) -> dict[str, str]:
    found = {}
    for name in names:
        place = members.find(world, record, name, None, False)
        member = world.member(place.owner, name) if isinstance(place, members.Place) else None
        match member and member.value:
            case Lit("none"):
                found[name] = "None"
            case Lit("str", text):
                found[name] = repr(text)
            case Lit("int" | "bool" | "float", text) if text:
                found[name] = text
    return found


def _differ(was: str, now: str) -> bool:
    """Two literals, or two members of one owner. Any other name may stand for the same value."""
    (owner, _, _), (other, _, _) = was.rpartition("."), now.rpartition(".")
    if _is_name(was) or _is_name(now):
        return was != now and _is_name(was) and _is_name(now) and owner == other != ""
    return was.removesuffix(".0") != now.removesuffix(".0") and not {was, now} <= _EMPTY


def _is_name(text: str) -> bool:
    return all(map(str.isidentifier, text.split("."))) and text not in ("None", "True", "False")


def _leaves_out(pair: Pair, name: str) -> bool:
    """Whether the call surely does not pass it. A `*` or `**` might."""
    call = pair.node
    if not isinstance(call, Call) or len(leading(call)) < len(call.args):
        return False
    if any(keyword in (name, "") for keyword, _ in call.keywords):
        return False
    if not isinstance(sole(pair.after.scope.value(call.func)), Function | Class):
        return False
    signature = pair.after.signature_of(call)
    if signature is None or signature.upstream != pair.new.symbol or not signature.named(name):
        return False
    by_position = [slot.name for slot in signature.slots if slot.kind in ("positional", "either")]
    return name not in by_position[: len(call.args)]


def _note(pair: Pair, name: str, was: str, now: str, remedy: str, why: Why) -> Difference:
    symbol = pair.new.symbol
    message = f"the default of `{name}` in `{symbol.plain}` changed from `{was}` to `{now}`"
    failure = DEFAULT_CHANGED.failure(symbol, message, remedy, detail=name)
    return replace(pair.finding(failure, why(), "note"), priority=Priority.CHANGED_DEFAULT)

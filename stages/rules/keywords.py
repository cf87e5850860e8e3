"""Calls that bind, and fail all the same: on what `**kwargs` takes in, or `**mapping` lacks."""

from msgspec.structs import replace

from stages.evidence.mentions import mentions
from stages.model.difference import Difference
from stages.model.expr import FALSE, NONE, Call, Lit, Op, Param
from stages.model.reasons import Reason
from stages.model.verdict import Binding, Failure, Ref
from stages.rules.family import Family, Pair, raises
from stages.semantics import spills
from stages.semantics.binding import NAMED, Arguments, Signature
from stages.semantics.spills import End
from stages.semantics.unit import Unit

FAMILY = Family()
KEYWORD_REFUSED = FAMILY.rule(
    "call-keyword-refused",
    "`**kwargs` takes a keyword that the body, or what it calls, now refuses.",
    raises("an exception"),
    keeps_effect=True,
)
MAPPING_MAY_LACK = FAMILY.rule(
    "call-mapping-may-lack",
    "A parameter is newly required, and only a `**mapping` of unknown keys can fill it.",
    raises("TypeError"),
    severity="review",
    needs_old=True,
)


class Why(Reason):
    ENDS_ELSEWHERE = "the call binds in both worlds, and the keyword goes another way at new"
    NEWLY_REQUIRED = "the call binds in both worlds, and needs a key at new that it did not at old"
    UNLESS_NONE = "it is refused unless its value is None; look at what is passed"
    MAY_GO_ELSEWHERE = "it is passed on to `{}`, which does not take it, unless it is diverted"
    KEYS_ARE_CHECKED = "`{}` raises for keywords that it does not know; see if it knows this one"
    NOTHING_NAMES_IT = "nothing in upstream names it now, so it is ignored or refused further on"
    KEYS_UNKNOWN = "the mapping's keys are not known; see whether it has `{}`"


def of_binding(
    unit: Unit, call: Call, found: Signature, arguments: Arguments, trait: Binding
) -> tuple[tuple[Failure, ...], Binding]:
    """The keywords of a call that binds which are sure to be refused, and what is open."""
    failures, spilled = [], []
    for keyword in arguments.keywords:
        if fate := spills.fate(unit.world, found, keyword, arguments.keywords):
            end, value = fate.end, dict(call.keywords).get(keyword)
            if end is End.REFUSED_IF_SET and isinstance(value, Lit):
                is_set = value not in (NONE, FALSE) and value.text not in ("", "0")
                end = End.REFUSED if is_set else End.USED if value == NONE else end
            if end is End.REFUSED:
                failures.append(_refused(found.upstream or found.symbol, keyword, "refuses"))
            spilled.append((keyword, end.value, fate.by))
    owed = []
    if arguments.more_keywords and not arguments.more_positional:
        filled = {*(slot.name for slot in found.positional[: arguments.count]), *arguments.keywords}
        required = (slot for slot in found.slots if slot.required and slot.kind in NAMED)
        owed = [slot.name for slot in required if filled.isdisjoint((slot.name, *slot.aliases))]
    if spilled or owed:
        trait = replace(trait, spilled=tuple(spilled), owed=tuple(owed))
    return tuple(failures), trait


def _refused(symbol: Ref, keyword: str, verb: str) -> Failure:
    message = f"`{symbol.plain.removesuffix('.__init__')}` {verb} `{keyword}`"
    remedy = f"Stop passing `{keyword}`."
    return KEYWORD_REFUSED.failure(symbol, message, remedy, detail=keyword, exception="TypeError")


@FAMILY.compares
def _may_be_refused(pair: Pair) -> Difference | None:
    old, new = pair.traits
    if not (isinstance(old, Binding) and isinstance(new, Binding) and _is_exposed(pair)):
        return None
    earlier = {keyword: End(end) for keyword, end, _ in old.spilled}
    for keyword, now, by in new.spilled:
        was, end, doubt = earlier.get(keyword) or _unspilled(pair, keyword), End(now), None
        if end is End.REFUSED_IF_SET and was is not end:
            doubt = Why.UNLESS_NONE()
        elif end is End.MAY_BE_REFUSED and was is End.USED:
            doubt = Why.MAY_GO_ELSEWHERE(by)
        elif end is End.CHECKED and was is End.USED and not _is_quoted(pair, keyword):
            doubt = Why.KEYS_ARE_CHECKED(by)
        elif end is End.LOST and was is End.USED and not _is_named(pair, keyword):
            doubt = Why.NOTHING_NAMES_IT()
        if doubt:
            failure = _refused(pair.new.symbol, keyword, "may no longer take")
            return pair.finding(failure, Why.ENDS_ELSEWHERE()).doubted(doubt)
    return None


@FAMILY.compares
def _may_lack(pair: Pair) -> Difference | None:
    (old, new), call, symbol = pair.traits, pair.node, pair.new.symbol
    if not (isinstance(old, Binding) and isinstance(new, Binding) and isinstance(call, Call)):
        return None
    added = [name for name in new.owed if name not in old.owed]
    if not added or not _is_exposed(pair) or _is_supplied(pair.after, call):
        return None
    world = pair.after.world
    for name in added:
        spelt = world.mentions(pair.after.module, name)
        if not any(each.kind in ("text", "keyword", "argument") for each in spelt):
            message = f"`{symbol.plain.removesuffix('.__init__')}` requires `{name}`"
            failure = MAPPING_MAY_LACK.failure(
                symbol, message, f"Pass `{name}`.", detail=name, exception="TypeError"
            )
            return pair.finding(failure, Why.NEWLY_REQUIRED()).doubted(Why.KEYS_UNKNOWN(name))
    return None


def _unspilled(pair: Pair, keyword: str) -> End:
    """The end at old of a keyword that upstream's own `**kwargs` did not take in."""
    found = pair.before.signature_of(pair.node) if isinstance(pair.node, Call) else None
    return End.USED if found and found.named(keyword) else End.LOST


def _is_exposed(pair: Pair) -> bool:
    return pair.runs_in_both and "TypeError" not in pair.after.gates.at(pair.site.guard).caught


def _is_supplied(unit: Unit, call: Call) -> bool:
    """Whether a mapping comes from upstream, or is a caller's own keywords passed on."""
    for mapping in (value for name, value in call.keywords if not name):
        if any(unit.producer_of(part) for part in unit.scope.parts(mapping)[:4]):
            return True
        node = unit.scope.node(mapping)
        while isinstance(node, Op) and node.op in ("with", "without", "updated", "mutated"):
            node = unit.scope.node(node.args[0])
        if isinstance(node, Param):
            own = unit.world.function(Ref(unit.module, node.function)).parameters
            if any(each.name == node.name and each.kind == "**" for each in own):
                return True
    return False


def _is_quoted(pair: Pair, keyword: str) -> bool:
    """Whether an edit adds the keyword as a string, as to a table of those that are allowed."""
    return keyword in pair.change.gained_texts and any(
        mentions(pair.after.world, "upstream", keyword, "quoted")
    )


def _is_named(pair: Pair, keyword: str) -> bool:
    world = pair.after.world
    return world.spells(pair.new.symbol.module, keyword) or bool(
        world.spelling("upstream", keyword)
    )

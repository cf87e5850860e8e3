"""Has code changed that downstream replaces, and may have copied or calls through `super()`?"""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from stages.evidence import copied
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr, Call, Op
from stages.model.facts import Site
from stages.model.reasons import Reason
from stages.model.verdict import Fails, Ok, Ref
from stages.rules.family import Effect, Family, Pair, Priority
from stages.semantics.unit import Unit
from stages.semantics.values import Function, present

FAMILY = Family()
BODY_CHANGED = FAMILY.rule(
    "body-changed",
    "The body of an overridden or patched function changed upstream.",
    Effect("hides the new behaviour"),
    severity="note",
    silent=True,
)
RAISE_ADDED = FAMILY.rule(
    "raise-added",
    "A function that an override or patch calls through to has a new `raise`.",
    Effect("may now raise"),
    severity="note",
)
_CATCH_ALL = {"Exception", "BaseException"}


class Why(Reason):
    OTHER_BODY = "the code that it replaces has changed"
    NEW_RAISE = "it calls the code that it replaces, which has a `raise` that it had not at old"


def replacement(pair: Pair) -> Ref | None:
    """The downstream function that an override or patch puts in place, if that is known."""
    own = pair.new.patch.value if pair.new.patch else pair.new.at
    world = pair.after.world
    return own if own and world.is_downstream(own.module) and world.is_function(own) else None


def is_replacing(pair: Pair) -> bool:
    """Whether the site is a live override or patch of a function."""
    contract = pair.new.contract
    if not (isinstance(pair.new.verdict, Ok | Fails) and contract and contract.takes is not None):
        return False
    return pair.new.kind in ("override", "patch") and not pair.after.gates.at(pair.site.guard).dead


@FAMILY.ranks
def _edited(pair: Pair) -> Iterator[Difference]:
    assert pair.old
    if not pair.new.contract:
        return
    if pair.before.world.lines(pair.old.symbol) == pair.after.world.lines(pair.new.symbol):
        return  # as most are, and an outline costs a parse
    old = pair.before.world.outline(pair.old.symbol)
    new = pair.after.world.outline(pair.new.symbol)
    if old.body == new.body or not is_replacing(pair):
        return
    own = replacement(pair)
    ours = pair.after.world.outline(own or Ref(pair.after.module))
    like = copied.likeness(old, new, ours)
    is_elsewhere = own and own.module != pair.after.module
    unit = Unit(pair.change.new, own.module) if own and is_elsewhere else pair.after
    calls = list(_delegations(unit, own, pair.new.symbol)) if own else []
    # It has all of the edit already. One that only moves lines cannot be told from lines alone.
    is_moved = Counter(old.lines) == Counter(new.lines)
    is_current = like.is_copy and not (like.stale or like.missing or is_moved)
    is_delegate = bool(calls) and not like.stale
    if not (is_current or is_delegate or ours.body == new.body):
        yield replace(_body_changed(pair, own, like, bool(calls)), change=copied.diff(old, new))
    # An `assert` that became a `raise`, or another class of exception, is no new way to fail.
    if len(new.raises) > len(old.raises):
        gained = Counter(kind for kind, _ in new.raises) - Counter(kind for kind, _ in old.raises)
        for kind in filter(None, gained):
            lines = [line for each, line in new.raises if each == kind and line not in old.lines]
            for site in (site for site, is_direct in calls if is_direct):
                if unit.gates.at(site.guard).caught.isdisjoint({kind, *_CATCH_ALL}):
                    call = Proof("downstream", unit.module, site.line, "called here")
                    found = _raise_added(pair, kind, lines, call)
                    yield replace(found, change=copied.diff(old, new))
                    break


def _body_changed(
    pair: Pair, own: Ref | None, like: copied.Likeness, delegates: bool
) -> Difference:
    now = pair.new.symbol
    remedy = "See whether this needs the same change."
    if like.is_copy:
        remedy = f"This has {like.held} of the {like.size} statements of the old body. {remedy}"
    failure = BODY_CHANGED.failure(now, f"the body of `{now.plain}` changed", remedy)
    stale = (
        [
            Proof("downstream", own.module, number, "still as it was at old")
            for number in copied.numbers_of(pair.after.world, own, like.stale)
        ]
        if own
        else []
    )
    found = pair.finding(failure, Why.OTHER_BODY(), "note").proved(*stale)
    return replace(found, priority=_priority(like, delegates))


def _priority(like: copied.Likeness, delegates: bool) -> int:
    """A band for the kind of likeness, and within it the share of the old body that is held."""
    if like.is_copy and like.stale and not delegates:
        band = Priority.STALE_COPY
    elif like.is_copy or like.stale:
        band = Priority.LIKELY_COPY
    else:
        return 0
    return band + 99 * like.held // like.size


def _raise_added(pair: Pair, kind: str, lines: list[str], call: Proof) -> Difference:
    now = pair.new.symbol
    failure = RAISE_ADDED.failure(
        now,
        f"`{now.plain}` has a new `raise {kind}`",
        "See whether its condition can hold here.",
        detail=kind,
    )
    numbers = copied.numbers_of(pair.after.world, now, lines)
    raised = (Proof("new", now.module, number, "raised here") for number in numbers)
    found = pair.finding(failure, Why.NEW_RAISE(), "note").proved(call, *raised)
    return replace(found, priority=Priority.NEW_RAISE)


def _delegations(unit: Unit, own: Ref, original: Ref) -> Iterator[tuple[Site, bool]]:
    """Its live calls of what it replaces, and whether each is known to reach `original` itself.

    A `super()` may lead to another of downstream's overrides, which has its own notes.
    """
    for site in unit.uses.sites:
        if site.kind != "call" or not f"{site.scope}.<locals>.".startswith(f"{own.name}.<locals>."):
            continue
        call = unit.uses.nodes[site.node]
        if not isinstance(call, Call):
            continue
        callees = present(unit.scope.value(call.func))
        is_direct = any(isinstance(each, Function) and each.ref == original for each in callees)
        is_super = _super_method(unit, call) == original.last
        if (is_direct or is_super) and not unit.gates.at(site.guard).dead:
            yield site, is_direct


def _super_method(unit: Unit, call: Call) -> str:
    """The `name` of `super().name(...)`."""
    callee = unit.scope.node(call.func)
    if isinstance(callee, Attr) and isinstance(base := unit.scope.node(callee.base), Call):
        maker = unit.scope.node(base.func)
        return callee.name if isinstance(maker, Op) and maker.op == "super" else ""
    return ""

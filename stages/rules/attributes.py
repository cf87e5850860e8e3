"""Does a value still have the attribute that is read from it, and is that still a plain value?"""

from msgspec.structs import replace

from stages.evidence import conditions, getters, suppliers
from stages.model.difference import Difference, Ruling
from stages.model.expr import Attr, Call, Expr, children
from stages.model.reasons import Because, ComputedNames, Doubt, Getattr, Reason
from stages.model.verdict import Absent, Dead, Fails, MemberKind, Ok, Outcome, Ref, Unknown, Verdict
from stages.rules import awaiting, presence, unions
from stages.rules.family import Effect, Family, Judgement, Pair, raises
from stages.semantics import presence_tests, shapes
from stages.semantics.infer import classes, containers, definitions, members, names, proxies
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
    Builtin,
    Class,
    Either,
    Found,
    Function,
    Instance,
    Items,
    Missing,
    Module,
    Super,
    Table,
    Value,
    is_none,
    present,
    sole,
    widen,
)

FAMILY = Family()
MEMBER_REMOVED = FAMILY.rule(
    "member-removed",
    "A class or its instances no longer have an attribute.",
    raises("AttributeError"),
    is_removal=True,
)
BECAME_METHOD = FAMILY.rule(
    "member-became-method",
    "An attribute that is read as a value is now a method.",
    Effect("gives the method instead of its value"),
    silent=True,
    needs_old=True,
)
_FLAGS = ("bool", "int")
_TRUSTED = ("tuple", "str", "bytes")


class Why(Reason):
    NOW_A_METHOD = "it is read in both worlds, but at new it is a method"
    READY_FOR_A_METHOD = "downstream calls it, or tests whether it can be called"
    FROM_ELSEWHERE = (
        "the class is not seen to have had `{}`, and a subclass or an assignment gives it"
    )
    PASSED_TO_BASE = "upstream's version called `super()`, so a base that cannot be seen has it too"
    READ_BY_ITS_CLASS = "its class has a `__getattr__`, and it or a subclass still reads the name"
    FILLED_IN = "downstream sets it first, under a guard that holds only at new"
    COMPUTED_NAMES = "the constructor sets attributes by computed names"
    GETATTR_MAY_SERVE = "a `__getattr__` may serve the name"
    GETATTRIBUTE_MAY_SERVE = "its `__getattribute__` may serve the name"
    FUNCTION_MAY_SET = "`{}` may set it"
    ONLY_WIDENED = "it is now declared as a base of what it was, and may still be {}"
    UPSTREAM_SETS_IT = "upstream sets an attribute by that name from outside its class"
    ONLY_IN_SUBCLASS = "upstream's class had it at old, and only a subclass has it at new"
    MAY_BE_OWN_SUBCLASS = "the value may always be of a subclass of downstream's that has it"
    HEIR_HAS_IT = "the value may be a `{}`, which has it"


def of_attribute(unit: Unit, row: int, base: Expr, name: str) -> Judgement | None:
    value = unit.scope.value(base)
    if value is None:
        return None
    if type(value) is not Either:
        return _of_one(unit, row, base, value, name)
    known = [option for option in value.options if not is_none(option)]
    if not all(type(option) is Builtin for option in known):  # as `False` for no result
        known = [None if type(o) is Builtin and o.kind in _FLAGS else o for o in known]
    answers = [_of_one(unit, row, base, option, name) for option in known]
    return unions.combine(answers, value.undecided)


def with_default(answer: Judgement | None) -> Judgement | None:
    """The verdict on `getattr(x, "name", default)`, which swallows the failure."""
    if answer and isinstance(answer[1], Fails | Absent):
        return answer[0], Dead(answer[1].failures)
    return answer if answer and isinstance(answer[1], Ok) else None


def missing(found: Missing, exception: str) -> Verdict:
    """The verdict on a failed look-up of a member, a name or a module."""
    if found.what == "member":
        return presence.missing(found, exception, MEMBER_REMOVED)
    return presence.missing(found, exception)


def is_passed_to_base(pair: Pair, found: Difference) -> bool:
    """Whether the removed method called `super().name()`, on a base that cannot be seen."""
    if found.was is None or not isinstance(pair.new.verdict, Absent):
        return False
    is_passed = found.failure.detail in pair.before.world.touches(found.was).supers
    return is_passed and bool(classes.lineage(pair.after.world, found.was.owner).opaque)


def _of_one(unit: Unit, row: int, expr: Expr, base: Value, name: str) -> Judgement | None:
    world = unit.world
    if isinstance(base, Instance | Class | Super):
        base = proxies.holder(world, base, name) if isinstance(base, Instance) else base
        return _of_member(unit, row, expr, base, name)
    if isinstance(base, Module):
        if not presence.leads_upstream(world, base.name, name):
            return None
        named = names.attribute(world, base.name, name, False)
        if world.is_context(base.name) and not world.is_upstream(named.symbol.module):
            return None
        if isinstance(named, Found):
            return named.symbol, Unknown(named.doubt) if named.doubt else Ok(named.opaque)
        if _patched_before(unit, row, Ref(base.name, name)):
            return named.symbol, Ok()
        return named.symbol, missing(named, "AttributeError")
    if isinstance(base, Items | Builtin | Table):
        return _of_outside(unit, expr, base, name)
    return (Ref(""), Unknown(Doubt.NO_TYPE)) if base is UNTYPED else None


def _of_member(
    unit: Unit, row: int, expr: Expr, base: Instance | Class | Super, name: str
) -> Judgement | None:
    world, found = unit.world, members.lookup(unit.world, base, name)
    receiver = base.receiver if isinstance(base, Super) else base
    if isinstance(found, Missing):
        if _supplied_downstream(unit, row, base, receiver, name):
            return found.symbol, Ok(found.opaque)
        return found.symbol, missing(found, "AttributeError")
    assert not isinstance(found, Found)
    if found and world.is_upstream(found.owner.module):
        if found.doubt:
            return found.symbol, Unknown(found.doubt)
        return found.symbol, Ok(members.hidden(world, receiver.ref), _kind(found))
    if found and world.is_downstream(found.owner.module):
        return None
    # It works through an outside base, which upstream may yet take away.
    if nearest := classes.lineage(world, receiver.ref).upstream:
        return (nearest.child(name), Ok(members.hidden(world, receiver.ref))) if found else None
    is_outside = isinstance(base, Instance) and world.is_context(base.ref.module)
    return _of_outside(unit, expr, base, name) if is_outside else None


def _of_outside(unit: Unit, expr: Expr, base: Value, name: str) -> Judgement | None:
    """An attribute of a result whose class is a builtin, the standard library's or a context's."""
    kind = "dict" if isinstance(base, Table) else getattr(base, "kind", "")
    if kind == "coroutine":
        return awaiting.of_attribute(unit, expr, name)
    producer = unit.producer_of(expr) if definitions.may_be_in_view(unit.world, base) else None
    found = producer and definitions.member_of_value(unit.world, base, name)
    if producer is None or found is definitions.Lacks.PERHAPS:
        return None
    if isinstance(found, Place):
        return producer, Ok((), _kind(found))
    shape = shapes.describe(unit.world, containers.structure(unit.world, base))
    message = f"`{producer.plain}` gives {shape}, which has no `{name}`"
    failures = (MEMBER_REMOVED.failure(producer, message, detail=name, exception="AttributeError"),)
    # A value is often of a richer class than is declared, so for those only a change counts.
    is_sure = isinstance(base, Items | Table) or kind in _TRUSTED
    return producer, Fails(failures) if is_sure else Absent(failures, ())


def _kind(place: Place) -> MemberKind:
    is_method = isinstance(place.value, Function) and "property" not in place.value.mode
    return MemberKind(is_method, place.lazy)


def _supplied_downstream(
    unit: Unit, row: int, base: Value, receiver: Instance | Class, name: str
) -> bool:
    world = unit.world
    for ancestor in classes.lineage(world, receiver.ref).refs:
        if _patched_before(unit, row, ancestor.child(name)):
            return True
        for patch in unit.joined.patches(ancestor.child("__init__")):
            if patch.value and name in world.touches(patch.value).stores:
                return True
    if receiver.exact or isinstance(base, Super):
        return False
    subclasses = unit.joined.subclasses(receiver.ref)
    return any(
        isinstance(members.find(world, each, name, None, False), Place) for each in subclasses
    )


def _patched_before(unit: Unit, row: int, target: Ref) -> bool:
    """Whether a patch makes the name exist. It does not for the read that saves the original."""
    patches, site = unit.joined.patches(target), unit.uses.sites[row]
    saves_original = any(
        patch.module == unit.module
        and patch.site > row
        and site.scope in ("", unit.uses.sites[patch.site].scope)
        for patch in patches
    )
    return bool(patches) and not saves_original


@FAMILY.restates_new
def _as_missing(unit: Unit, was: Outcome) -> Outcome | None:
    """A read that upstream served fails if only downstream's declaration or store is left."""
    world, site = unit.world, unit.uses.sites[was.site]
    node = unit.uses.nodes[site.node]
    if not isinstance(was.verdict, Ok) or not isinstance(node, Attr):
        return None
    place = members.lookup(world, sole(unit.scope.value(node.base)), node.name)
    if not (isinstance(place, Place) and place.lazy and world.is_downstream(place.owner.module)):
        return None
    member = world.member(place.owner, node.name)
    setters = {method for method, _ in member.stores} if member else set()
    if not setters.isdisjoint(world.touches(place.owner.child("__init__")).loads):
        return None
    failure = MEMBER_REMOVED.failure(
        was.symbol,
        f"`{was.symbol.plain}` was removed",
        detail=node.name,
        exception="AttributeError",
    )
    doubt = Doubt.MAY_BE_SET if setters - {Ref("", site.scope).last} else None
    return replace(was, verdict=unit.gates.apply(site, Fails((failure,), doubt)))


@FAMILY.hints(MEMBER_REMOVED)
def _where_it_went(pair: Pair, found: Difference) -> Difference:
    # Otherwise the symbol is the function whose result lacks the member.
    is_member = found.was and found.was.last == found.failure.symbol.last == found.failure.detail
    return presence.where_it_went(pair, found) if is_member else found


@FAMILY.confirms(MEMBER_REMOVED, any_status=True)
def _unless_it_never_was_there(pair: Pair, found: Difference) -> Ruling:
    if found.status == "fixed" or (found.status == "introduced" and found.was and found.was.module):
        return found
    world, name = pair.after.world, found.failure.detail
    heirs = (suppliers.heir(world, each.ref, name) for each in _receivers(pair) if not each.exact)
    if any(heirs) or suppliers.is_assigned_somewhere(world, name):
        return found.dropped(Why.FROM_ELSEWHERE(name))
    return found


@FAMILY.confirms(MEMBER_REMOVED)
def _unless_it_survives(pair: Pair, found: Difference) -> Ruling:
    """A member that its class no longer has may be there all the same."""
    if is_passed_to_base(pair, found):
        return found.dropped(Why.PASSED_TO_BASE())
    if any(
        getters.is_served(pair.after.world, r.ref, found.failure.detail) for r in _receivers(pair)
    ):
        return found.dropped(Why.READ_BY_ITS_CLASS())
    if _is_filled_in(pair):
        return found.dropped(Why.FILLED_IN())
    if found.severity != "break" or found.was is None:
        return found
    old, world, name = pair.before.world, pair.after.world, found.failure.detail
    if doubt := _may_be_richer(pair, name):
        return found.doubted(doubt)
    held = present(pair.after.scope.value(unions.subject(pair)))
    fronts = (each.ref for each in held if isinstance(each, Instance) and each.behind)
    if not all(getters.is_unchanged(old, world, ref) for ref in fronts):
        return found.doubted(Why.GETATTR_MAY_SERVE())
    was_method = old.is_function(found.was)
    for receiver in _receivers(pair):
        ref, hidden = receiver.ref, members.hidden(world, receiver.ref)
        if not was_method and any(isinstance(each, ComputedNames) for each in hidden):
            return found.doubted(Why.COMPUTED_NAMES())
        is_proxy = getattr(receiver, "behind", None) and getters.is_unchanged(old, world, ref)
        if (
            Getattr() in hidden
            and not is_proxy
            and not (was_method and getters.serves_data(old, world, ref))
        ):
            return found.doubted(Why.GETATTR_MAY_SERVE())
        if getters.getattribute_names(world, ref, name):
            return found.doubted(Why.GETATTRIBUTE_MAY_SERVE())
        if not was_method and (helper := suppliers.setting_function(world, ref, name)):
            return found.doubted(Why.FUNCTION_MAY_SET(helper))
        if helper := suppliers.installer(world, ref, name) or suppliers.patched_setter(
            pair.change.new, ref, name
        ):
            return found.doubted(Why.FUNCTION_MAY_SET(helper))
        is_open = not receiver.exact and world.is_upstream(ref.module)
        if is_open and (heir := suppliers.heir(world, ref, name)):
            return found.doubted(Why.HEIR_HAS_IT(heir.plain))
    return found


@FAMILY.compares
def _became_method(pair: Pair) -> Ruling | None:
    kinds = [each.is_method for each in pair.traits if isinstance(each, MemberKind)]
    if kinds != [False, True] or pair.site.kind != "attribute":
        return None
    if not pair.runs_in_both:
        return None
    unit, row, symbol = pair.after, pair.site.node, pair.new.symbol
    calls = (node for node in unit.uses.nodes if isinstance(node, Call) and row in node.args)
    if (
        any(row in presence_tests.forms(unit.scope, each) for each in unit.callees)
        or any(conditions.asks_kind(unit.scope, call) for call in calls)
        or conditions.is_under_kind_test(unit, pair.new.site, symbol.last)
    ):
        return pair.dropped(Why.READY_FOR_A_METHOD())
    failure = BECAME_METHOD.failure(symbol, f"`{symbol.plain}` is now a method", "Call it.")
    return pair.finding(failure, Why.NOW_A_METHOD()).doubted(pair.guard_doubt)


@FAMILY.compares
def _left_to_a_subclass(pair: Pair) -> Ruling | None:
    """The method is gone, and the value may or may not be of a subclass that still has it."""
    node, world = pair.node, pair.after.world
    if pair.traits != (MemberKind(True), None) or not isinstance(node, Attr) or not pair.old:
        return None
    if not (isinstance(pair.new.verdict, Ok) and pair.runs_in_both):
        return None
    for receiver in _receivers(pair):
        is_gone = isinstance(members.lookup(world, receiver, node.name), Missing)
        line = classes.lineage(world, receiver.ref).refs
        is_patched = any(pair.change.new.patches(each.child(node.name)) for each in line)
        if is_gone and not is_patched and world.is_upstream(receiver.ref.module):
            was = pair.old.symbol
            failure = MEMBER_REMOVED.failure(
                was, f"`{was.plain}` was removed", detail=node.name, exception="AttributeError"
            )
            if isinstance(pair.after.gates.apply(pair.site, Fails((failure,))), Fails):
                found = replace(pair.finding(failure, Why.ONLY_IN_SUBCLASS()), now=None)
                return found.doubted(Why.MAY_BE_OWN_SUBCLASS())
    return None


def _receivers(pair: Pair) -> list[Instance | Class]:
    node, world = pair.node, pair.after.world
    if not isinstance(node, Attr):
        return []
    return [
        proxies.holder(world, value, node.name) if isinstance(value, Instance) else value
        for value in present(pair.after.scope.value(node.base))
        if isinstance(value, Instance | Class)
    ]


def _may_be_richer(pair: Pair, name: str) -> Because | None:
    """Why a value that is declared as an outside class may have more than that class."""
    world, base = pair.after.world, getattr(pair.node, "base", None)
    for value in present(pair.after.scope.value(base)):
        is_context = isinstance(value, Instance) and not classes.lineage(world, value.ref).upstream
        if is_context or (isinstance(value, Builtin) and "." in value.kind):
            for was in present(pair.before.scope.value(base)):
                if widen(was) != widen(value) and definitions.derives_from(world, was, value):
                    return Why.ONLY_WIDENED(shapes.describe(pair.before.world, was))
            if suppliers.is_set_from_outside(world, name):
                return Why.UPSTREAM_SETS_IT()
    return None


def _is_filled_in(pair: Pair) -> bool:
    """Whether its function sets the attribute earlier, under a guard that holds only at new."""
    site, uses = pair.site, pair.after.uses
    return any(
        (each.kind, each.scope) == ("store", site.scope)
        and children(uses.nodes[each.node])[0] == site.node
        and pair.before.gates.at(each.guard).dead
        and not pair.after.gates.at(each.guard).dead
        for each in uses.sites[: pair.new.site]
    )

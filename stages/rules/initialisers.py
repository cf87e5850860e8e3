"""Does a constructor that skips its base's leave unset something that upstream reads?"""

from collections.abc import Iterator, Sequence

from stages.evidence import conditions, upstream_calls, upstream_reads
from stages.evidence.change import Change
from stages.evidence.mentions import is_called_downstream
from stages.index import diffs, tokens
from stages.model.difference import Difference, Proof, Ruling
from stages.model.expr import UNBOUND, Attr, Param, children
from stages.model.facts import Site
from stages.model.reasons import Reason, Shared
from stages.model.verdict import Contract, Fails, Failure, Ok, Outcome, Ref, failures_of
from stages.rules.family import Effect, Family, Pair
from stages.semantics.infer import classes, evaluate, members, records
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import Function, Generated, Instance, present, sole
from stages.world import Joined, World

FAMILY = Family()
BASE_INIT_SKIPPED = FAMILY.rule(
    "base-init-skipped",
    "An `__init__` skips its base, which sets an attribute that inherited code now reads.",
    Effect("leaves an attribute unset, so inherited code raises AttributeError"),
    is_independent=True,
)


class Why(Reason):
    NOT_READ = "nothing was found to read `{}`"
    NEWLY_READ = "it was unset at old too, but upstream did not read it then"
    READER_REPLACED = "it is read only in methods that downstream replaces"
    BEHIND_A_FLAG = "it is read only if `{}` is on, which this constructor sets"
    HEIRS_INITIALISE = "the class is only subclassed, by classes with constructors of their own"


def of_class(world: World, row: int, ref: Ref) -> Iterator[Outcome]:
    line = classes.lineage(world, ref)
    if line.is_broken or line.upstream is None:
        return
    checked: list[tuple[str, list[Failure], Ref | None]] = []
    for name in ("__init__", "__post_init__"):
        place = members.own(world, ref, name)
        function = sole(place.value) if place else None
        if isinstance(function, Function) and world.is_downstream(function.ref.module):
            checked.append((name, skipped_init(world, ref, function.ref, name), function.ref))
    if (unwritten := _unwritten_init(world, ref)) is not None:
        checked.append(("__init__", unwritten, None))
    for name, failures, at in checked:
        verdict = Fails(tuple(failures)) if failures else Ok()
        contract = Contract("__init__", line.upstream.child(name), ref) if failures else None
        yield Outcome(row, f"<{name}>", "class", line.upstream, verdict, at, contract)


def skipped_init(world: World, ref: Ref, init: Ref, kind: str = "__init__") -> list[Failure]:
    """The attributes that only a constructor which `init` never calls would set."""
    ran = _constructors_run(world, ref, init)
    if ran is None or _has_any_attribute(world, ref, init):
        return []
    return _unset(world, ref, ran, kind)


def _unwritten_init(world: World, ref: Ref) -> list[Failure] | None:
    """The same for a class whose `__init__` is generated, or a mixin's. None for any other."""
    place = members.find(world, ref, "__init__", None, True)
    if not isinstance(place, Place) or not world.is_downstream(place.owner.module):
        return None
    if isinstance(place.value, Function):
        is_mixin = classes.lineage(world, place.owner).upstream is None
        return skipped_init(world, ref, place.value.ref) if is_mixin else None
    if place.value != Generated(ref) or not records.is_standard(world, ref):
        return None
    if members.has_own_hook(world, ref, "__getattr__"):
        return []
    after = _methods(world, ref, ["__post_init__"], None)
    found = skipped_init(world, ref, after[0]) if after else _unset(world, ref, set(), "__init__")
    fields = {field.name for field in records.fields(world, ref)}
    return [failure for failure in found if failure.detail not in fields]


def _unset(world: World, ref: Ref, ran: set[Ref], kind: str) -> list[Failure]:
    line = classes.lineage(world, ref)
    failures: dict[str, Failure] = {}
    for ancestor in line.refs:
        skipped = ancestor.child(kind)
        if skipped in ran or not world.is_upstream(ancestor.module):
            continue
        setters = [skipped, *_own_helpers(world, skipped)]
        for name in (name for each in setters for name in world.touches(each).stores):
            if name not in failures and not _set_elsewhere(world, line, name, ran, setters):
                failures[name] = _failure(ancestor.child(name), skipped, _reader(world, ref, name))
    return list(failures.values())


def _failure(attribute: Ref, skipped: Ref, reader: Ref | None) -> Failure:
    """With no reader in the class, it fails only if other code of upstream's reads it."""
    name, who = attribute.last, f"`{reader.plain}`" if reader else "upstream"
    message = f"{who} reads `{name}`, which only `{skipped.plain}` sets"
    remedy = f"Set `self.{name}`, or call the base's `{skipped.last}`."
    return BASE_INIT_SKIPPED.failure(
        attribute, message, remedy, detail=name, latent="" if reader else "quiet"
    )


def _has_any_attribute(world: World, ref: Ref, init: Ref) -> bool:
    """Whether instances copy their state or proxy it, the usual reasons to skip a constructor."""
    return (
        members.has_own_hook(world, ref, "__getattr__")
        or world.class_facts(init.owner).dynamic
        or "__dict__" in world.touches(init).stores
    )


def _constructors_run(world: World, ref: Ref, init: Ref) -> set[Ref] | None:
    """None if it hands `self` to something that cannot be followed."""
    ran, pending = set(), [init]
    while pending:
        current = pending.pop()
        if current in ran:
            continue
        ran.add(current)
        facts, touches = world.function(current), world.touches(current)
        if not facts.parameters or not (facts.owner or facts.parameters[0].name == "self"):
            return None
        receiver = (current.name, facts.parameters[0].name), Instance(ref)
        scope = evaluate.Scope(world, current.module, bindings=(receiver,))
        for expr in touches.delegates:
            callees = present(scope.value(expr))
            is_init = isinstance(expr, Attr) and expr.name == "__init__"
            if not callees and (isinstance(expr, Param) or (not is_init and current == init)):
                return None
            if is_init and not callees and "__init__" not in touches.supers:
                return None
            pending += [callee.ref for callee in callees if isinstance(callee, Function)]
            generated = [c.ref for c in callees if isinstance(c, Generated) and c.ref.module]
            pending += _methods(world, ref, ["__post_init__"] * bool(generated), None)
        if "__post_init__" in touches.supers:
            pending += _methods(world, ref, ["__post_init__"], current.owner)
        if current == init or current.last in ("__init__", "__post_init__"):
            pending += _methods(world, ref, list(touches.loads), None)
    return ran


def _methods(world: World, ref: Ref, names: list[str], after: Ref | None) -> list[Ref]:
    places = (members.find(world, ref, name, after, True) for name in names)
    return [p.value.ref for p in places if isinstance(p, Place) and isinstance(p.value, Function)]


def _own_helpers(world: World, constructor: Ref) -> list[Ref]:
    """The private methods that, in their class, only the constructor calls."""
    owner = constructor.owner
    private = [name for name in world.touches(constructor).loads if name.startswith("_")]
    helpers = [name for name in private if name in world.layout(owner).bound]
    return [owner.child(name) for name in helpers if _users(world, owner, name) == [constructor]]


def _users(world: World, ref: Ref, name: str) -> list[Ref]:
    methods = [ref.child(method) for method in world.layout(ref).bound]
    return [method for method in methods if name in world.touches(method).loads]


def _set_elsewhere(
    world: World, line: classes.Lineage, name: str, ran: set[Ref], skipped: list[Ref]
) -> bool:
    if any(name in world.touches(function).stores for function in ran):
        return True
    setters = {"__init__", *(each.last for each in skipped)}
    for ancestor in line.refs:
        member = world.member(ancestor, name)
        if member and (
            member.value != UNBOUND
            or any(
                by not in setters and not _reads_first(world, ancestor.child(by), name)
                for by, _ in member.stores
            )
        ):
            return True
        if member and member.declared and skipped[0].last == "__post_init__":  # a field
            return True
    return members.is_inherited_from_outside(world, line.refs[0], name)


def _reads_first(world: World, method: Ref, name: str) -> bool:
    """Whether a method of upstream's needs the attribute before it sets it."""
    if name not in world.touches(method).loads or not world.is_upstream(method.module):
        return False
    unit = Unit(world, method.module, name)
    for site in (each for each in unit.uses.sites if each.scope == method.name):
        node = unit.uses.nodes[site.node]
        target = unit.scope.node(children(node)[0]) if site.kind == "store" else node
        if isinstance(target, Attr) and target.name == name:
            gate = unit.gates.at(site.guard)
            return site.kind != "store" and not (gate.probed or gate.caught or gate.chosen)
    return False


def _reader(world: World, ref: Ref, name: str) -> Ref | None:
    """A method that instances of `ref` really have and use, and that reads the attribute."""
    hidden: set[str] = {"__init__", "__post_init__"}
    live: list[Ref] = []
    for ancestor in classes.lineage(world, ref).refs:
        for method in world.layout(ancestor).bound:
            if method not in hidden:
                live.append(ancestor.child(method))
                if method not in world.touches(live[-1]).supers:
                    hidden.add(method)
    for reader in live:
        if name in world.touches(reader).loads:
            is_private = reader.last.startswith("_") and not reader.last.endswith("__")
            users = _users(world, reader.owner, reader.last) if is_private else []
            if not users or any(reader.last in world.touches(each).loads for each in live):
                return reader
    return None


@FAMILY.confirms(BASE_INIT_SKIPPED, any_status=True)
def _if_it_is_read(pair: Pair, found: Difference) -> Ruling:
    failure, side = found.failure, pair.change.new
    if found.status != "introduced":
        return found.dropped(Shared.LATENT_AND_OLD()) if failure.latent else found
    name = failure.detail
    if failure.latent:  # no method of the class reads it
        host = pair.new.contract.host if pair.new.contract else found.at and found.at.owner
        return (host and _as_read(side, host, found)) or found.dropped(Why.NOT_READ(name))
    if found.kind == "class" and found.at is None and _is_initialised_by_heirs(pair):
        return found.dropped(Why.HEIRS_INITIALISE())
    flagged = None
    for ref in classes.lineage(side.world, (found.at or failure.symbol).owner).refs:
        for site in upstream_reads.reads_in_class(side.world, ref, name):
            if site.scope.endswith("__init__"):
                continue
            if not side.world.is_upstream(ref.module):
                return found
            proved = found.proved(Proof("new", ref.module, site.line, "read here"))
            if not (flag := _new_flag(pair, found, Unit(side.world, ref.module, name), site)):
                return proved
            flagged = flagged or proved.doubted(Why.BEHIND_A_FLAG(flag))
    return flagged or found.dropped(Why.NOT_READ(name))


def _as_read(
    side: Joined, host: Ref, found: Difference, within: Sequence[str] = ()
) -> Difference | None:
    """With the line of upstream's, outside the class, that reads the attribute."""
    for in_replaced in (False, True):
        if reader := upstream_reads.reader(
            side,
            host,
            found.failure.detail,
            certain=True,
            on_self=False,
            in_replaced=in_replaced,
            within=within,
        ):
            proved = found.proved(Proof("new", *reader, "read here"))
            return proved.doubted(Why.READER_REPLACED() if in_replaced else None)
    return None


def _new_flag(pair: Pair, found: Difference, unit: Unit, site: Site) -> str | None:
    """An attribute in a test around the read that is new in upstream, and that downstream sets."""
    own = pair.after.world.touches(found.at).stores if found.at else ()
    tests = conditions.open_tests(unit, unit.uses.sites.index(site))
    for node in map(unit.scope.node, unit.scope.parts(*tests)):
        if isinstance(node, Attr) and node.name in own:
            was = members.find(
                pair.before.world, found.failure.symbol.owner, node.name, None, False
            )
            if not isinstance(was, Place):
                return node.name
    return None


def _may_be_newly_read(change: Change, outcome: Outcome) -> bool:
    unset = (each for each in failures_of(outcome.verdict) if BASE_INIT_SKIPPED.gave(each))
    return any(each.latent and each.detail in change.new_reads for each in unset)


@FAMILY.watches(_may_be_newly_read)
def _newly_read(pair: Pair, reported: Sequence[Difference]) -> Iterator[Difference]:
    change, contract = pair.change, pair.new.contract
    assert pair.old and change.old and contract
    earlier = {each.detail for each in failures_of(pair.old.verdict) if each.latent}
    for failure in filter(BASE_INIT_SKIPPED.gave, failures_of(pair.new.verdict)):
        name = failure.detail
        if not (failure.latent and name in earlier and name in change.new_reads):
            continue
        found = pair.finding(failure, Why.NEWLY_READ()).doubted(pair.guard_doubt)
        # Only a module that names the class is likely to know that it has an instance.
        names = upstream_calls.call_words(pair.after.world, contract)
        old, new = pair.before.world, pair.after.world
        naming = [
            module
            for module in change.new_reads[name]
            if any(new.spells(module, each) for each in names)
            and name not in old.of_code(_read_on_others, module)
        ]
        read = naming and _as_read(change.new, contract.host, found, naming)
        if read and not upstream_reads.reader(
            change.old, contract.host, name, certain=True, on_self=False
        ):
            yield read


def _read_on_others(code: bytes) -> set[str]:
    return tokens.held_attributes(diffs.statements(code))


def _is_initialised_by_heirs(pair: Pair) -> bool:
    """Whether the class is only a base, for classes whose own constructors are checked."""
    world, heirs = pair.after.world, pair.change.new.subclasses(pair.defined)
    has_own = all(members.own(world, heir, "__init__") for heir in heirs)
    return bool(heirs) and has_own and not is_called_downstream(world, pair.defined)

"""Reasons why a line that fails by its declared types may work all the same."""

import re
from itertools import islice
from typing import cast

from stages.compare import evidence, hints
from stages.compare.delta import JOINED, Change, source
from stages.model.difference import Difference
from stages.model.expr import Attr, Call, Choice, Expr, Param, children, dotted
from stages.model.verdict import Contract, Ref
from stages.rules import results
from stages.semantics import shapes
from stages.semantics.binding import mismatches
from stages.semantics.infer import classes, functions, members, signatures
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import Class, Instance, Missing, present, sole
from stages.world import World

_AWAITS_IF_NEEDED = re.compile(rb"is_?awaitable|is_?coroutine|ensure_async|(?i:maybe_?(await|def))")


def is_harmless(delta: Change, before: Unit, after: Unit, found: Difference) -> bool:
    rule, old, new = found.failure.rule, before.world, after.world
    if rule in ("member-removed", "override-target-removed") and found.was:
        # Upstream's version called `super()`, so a base that cannot be seen has it too.
        passed_on = found.failure.detail in old.touches(found.was).supers
        if passed_on and classes.lineage(new, found.was.owner).opaque:
            return True
    if rule == "patch-target-removed" and not found.failure.exception:
        # Downstream may patch the new name as well.
        later = _successors(delta, old, found.was) if found.was and found.was.name else []
        later += [found.now] if found.now and not hints.exists(old, found.now) else []
        return any(map(JOINED[new].patches, later))
    return (
        found.failure.partial
        and _has_more_options(before, after, found)
        and _is_result(after, found)
    )


def one_of_several(before: Unit, after: Unit, found: Difference) -> str:
    """Why a failure of one member of a union may never happen."""
    known = present(after.scope.value(_subject(after, found))) if found.failure.partial else []
    if len(known) > 1 and (_is_result(after, found) or _has_more_options(before, after, found)):
        return "it fails for only some of the types that the value may have"
    return ""


def _subject(unit: Unit, found: Difference) -> Expr:
    """The receiver or result that a site uses."""
    node = unit.uses.nodes[unit.uses.sites[found.site].node]
    if isinstance(node, Call) and isinstance(callee := unit.scope.node(node.func), Attr):
        node = callee
    return next(iter(children(node)), None)


def _is_result(unit: Unit, found: Difference) -> bool:
    """Which of its types a call gives depends on the arguments."""
    call = unit.scope.node(unit.call_of(_subject(unit, found)))
    return isinstance(call, Call) and not isinstance(unit.scope.value(call.func), Class)


def _has_more_options(before: Unit, after: Unit, found: Difference) -> bool:
    if isinstance(after.scope.node(_subject(after, found)), Choice):
        return False  # downstream's own branches give the options
    earlier = present(before.scope.value(_subject(before, found)))
    lookups = (members.lookup(after.world, option, found.failure.detail) for option in earlier)
    if found.failure.rule == "member-removed" and any(isinstance(f, Missing) for f in lookups):
        return False
    old, new = (
        {shapes.describe(unit.world, o) for o in present(unit.scope.value(_subject(unit, found)))}
        for unit in (before, after)
    )
    return bool(old) and old < new


def may_survive(delta: Change, before: World, unit: Unit, found: Difference) -> str:
    """Why a member that its class no longer has may be there all the same."""
    assert found.was
    name, world = found.failure.detail, delta.new
    was_method = found.was.name in before.interface(found.was.module).functions
    for receiver in _receivers(unit, found):
        hidden = members.hidden(world, receiver.ref)
        if not was_method and any(each.startswith("computed") for each in hidden):
            return "the constructor sets attributes by computed names"
        if members.SERVED in hidden and not (
            was_method and _serves_data(before, world, receiver.ref)
        ):
            return "a `__getattr__` may serve the name"
        hook = members.find(world, receiver.ref, "__getattribute__", None, True)
        if isinstance(hook, Place) and f'"{name}"'.encode() in source(world, receiver.ref.module):
            return "its `__getattribute__` may serve the name"
        if not was_method and (helper := _setting_function(delta, receiver.ref, name)):
            return f"`{helper}` may set it"
        is_open = not receiver.exact and world.is_upstream(receiver.ref.module)
        if is_open and (heir := _heir(delta, receiver.ref, name)):
            return f"the value may be a `{heir.plain}`, which has it"
    return ""


def may_be_subclass(delta: Change, unit: Unit, found: Difference) -> str:
    """A result that is declared as a base may be of a subclass that can be used so."""
    value = sole(unit.scope.value(_subject(unit, found)))
    if isinstance(value, Instance) and not value.exact:
        for method in results.methods_for(found.failure.rule):
            if heir := _heir(delta, value.ref, method):
                return f"the result may be a `{heir.plain}`, which has `{method}`"
    return ""


def comes_from_elsewhere(delta: Change, unit: Unit, found: Difference) -> bool:
    """With no world in which the class had a member, a subclass or an assignment may explain it."""
    name, world = found.failure.detail, delta.new
    if any(_heir(delta, each.ref, name) for each in _receivers(unit, found) if not each.exact):
        return True
    word = re.escape(name.encode())
    stored = rb"\.%b\b\s*(?::[^=\n]+)?=[^=]|setattr\([^\n]*['\"]%b['\"]" % (word, word)
    outside = re.compile(rb"(?<!\bself)" + stored).search
    return in_downstream(world, stored) or any(
        outside(source(world, module)) for module in delta.mentioning(world, name)
    )


def overridden_to_fit(unit: Unit, found: Difference) -> str:
    """A receiver of upstream's type may be downstream's subclass, which kept the old parameters."""
    world, call = unit.world, unit.uses.nodes[unit.uses.sites[found.site].node]
    callee = unit.scope.node(call.func) if isinstance(call, Call) else None
    receiver = sole(unit.scope.value(callee.base)) if isinstance(callee, Attr) else None
    if not isinstance(receiver, Instance) or receiver.exact or not isinstance(callee, Attr):
        return ""
    assert isinstance(call, Call)
    arguments = signatures.arguments_of(unit.scope, call)
    for heir in (
        JOINED[world].subclasses(receiver.ref) if world.is_upstream(receiver.ref.module) else ()
    ):
        own = signatures.signature(
            world, members.value_of(world, Instance(heir), callee.name, False)
        )
        if own and own.upstream is None and not mismatches(own, arguments):
            return f"the receiver may be a `{heir.plain}`, whose override takes these arguments"
    return ""


def driven_by_downstream(world: World, contract: Contract, found: Difference) -> str:
    """A plug-in that copied upstream's caller as well may never meet the caller that changed."""
    needle, entries = f".{contract.name}(".encode(), world.roots.modules("downstream")
    for module in sorted(entries):
        if entries[module].kind != "source" or needle not in world.source(module):
            continue
        unit = Unit(JOINED[world], module)
        for call in unit.uses.nodes:
            passes = isinstance(call, Call) and found.failure.detail in dict(call.keywords)
            callee = unit.scope.node(call.func) if passes and isinstance(call, Call) else None
            if isinstance(callee, Attr) and callee.name == contract.name:
                receiver = sole(unit.scope.value(callee.base))
                if receiver == Instance(contract.original.owner):
                    return f"downstream passes it itself, in `{module}`, through upstream's class"
    return ""


def has_successor(delta: Change, before: World, host: Ref, was: Ref) -> bool:
    """Whether the class also overrides what took the place of a removed member."""
    world = delta.new
    successors = _successors(delta, before, was)
    old = members.find(world, host, was.last, None, True)
    if not isinstance(old, Place):
        return False
    for name in sorted(delta.siblings[was.owner][0]):
        new = members.find(world, host, name, None, True)
        if isinstance(new, Place) and world.is_downstream(new.owner.module):
            linked = name in world.touches(old.symbol).loads
            linked |= was.last in world.touches(new.symbol).loads
            if (
                linked
                or (new.value and new.value == old.value)
                or was.owner.child(name) in successors
            ):
                return True
    return False


def _successors(delta: Change, before: World, was: Ref) -> list[Ref]:
    """The new siblings of a removed name that are like it, or are called where it was."""
    renamed = hints.renamed(delta, before, was)
    added, removed = delta.siblings[was.owner]
    earlier, later = source(before, was.module), source(delta.new, was.module)
    call = rb"(?m)^(?![ \t]*(?:async )?def )(.*?)\b%b\(" % re.escape(was.last.encode())
    starts = re.findall(call, earlier) if added else []
    takes = _kinds(before, was) if len(added) == removed == 1 else []
    found = []
    for name in sorted(added):
        ref, lines = was.owner.child(name), [b"\n%b%b(" % (each, name.encode()) for each in starts]
        is_like = ref == renamed or (takes and takes == _kinds(delta.new, ref))
        if is_like or any(line in later and line not in earlier for line in lines):
            found.append(ref)
    return found


def _kinds(world: World, function: Ref) -> list[str]:
    facts = world.function(function)
    return [each.kind for each in facts.parameters[bool(facts.owner) :]]


def takes_either(delta: Change, contract: Contract) -> str:
    for caller in islice(evidence.callers(delta, delta.new, contract), 5):
        lines = source(delta.new, caller.module).splitlines()[caller.line - 1 : caller.line + 5]
        if _AWAITS_IF_NEEDED.search(b"".join(lines)):
            return "upstream awaits the result only if it can be awaited"
    return ""


def is_initialised_by_heirs(world: World, ref: Ref) -> bool:
    """A class that is only a base, for classes whose own constructors are checked."""
    heirs = JOINED[world].subclasses(ref)
    has_own = all(members.own(world, heir, "__init__") for heir in heirs)
    return bool(heirs) and has_own and not is_called(world, ref)


def is_called(world: World, ref: Ref) -> bool:
    return in_downstream(world, rb"(?<!class )\b%b\(" % re.escape(ref.last.encode()))


def in_downstream(world: World, pattern: bytes) -> bool:
    search, entries = re.compile(pattern).search, world.roots.modules("downstream")
    return any(search(world.source(m)) for m in entries if entries[m].blob)


def _serves_data(old: World, new: World, ref: Ref) -> bool:
    """A `__getattr__` that is as it was, and is no proxy, has not taken over a method."""
    getter = members.find(new, ref, "__getattr__", None, True)
    if not isinstance(getter, Place) or not new.is_upstream(getter.owner.module):
        return False
    steps = new.steps(getter.symbol)
    is_proxy = any(dotted(step.value) == "getattr" for step in steps)
    return bool(steps) and steps == old.steps(getter.symbol) and not is_proxy


def _setting_function(delta: Change, ref: Ref, name: str) -> Ref | None:
    """A plain function that sets the attribute on its first argument."""
    world = delta.new
    stores = re.compile(rb"(?<!\bself)\.%b = " % re.escape(name.encode())).search
    modules = [module for module in delta.mentioning(world, name) if stores(source(world, module))]
    for module in modules[: evidence.MAX_MODULES]:
        uses = world.uses(module, name)
        for site in (each for each in uses.sites if each.kind == "store"):
            target = uses.nodes[cast(int, children(uses.nodes[site.node])[0])]
            function = Ref(module, site.scope)
            if not isinstance(target, Attr) or target.name != name:
                continue
            facts, base = world.function(function), target.base
            first = facts.parameters and Param(site.scope, facts.parameters[0].name)
            if first and not facts.owner and isinstance(base, int) and uses.nodes[base] == first:
                kind = functions.parameter(world, function, first.name)
                if kind is None or classes.is_instance(world, Instance(ref), kind):
                    return function
    return None


def _receivers(unit: Unit, found: Difference) -> list[Instance | Class]:
    node = unit.uses.nodes[unit.uses.sites[found.site].node]
    values = present(unit.scope.value(node.base)) if isinstance(node, Attr) else []
    return [value for value in values if isinstance(value, Instance | Class)]


def _heir(delta: Change, ref: Ref, name: str) -> Ref | None:
    world = delta.new
    naming = set(delta.mentioning(world, ref.last))
    likeliest = sorted(delta.mentioning(world, name), key=lambda module: module not in naming)
    for module in likeliest[: evidence.MAX_MODULES]:
        for owner, own in world.interface(module).members.items():
            heir = Ref(module, owner)
            if (
                name in own
                and classes.is_subclass(world, heir, ref)
                and isinstance(members.own(world, heir, name), Place)
            ):
                return heir
    return None

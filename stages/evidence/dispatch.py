"""Can one call or read in upstream arrive at downstream's override or patch?"""

from typing import NamedTuple

from stages.model.expr import Attr, Call, Expr, Global, Import, Op, Param
from stages.model.facts import Site
from stages.model.library import CALL_METHODS
from stages.model.verdict import Contract, Ref
from stages.semantics.infer import call_results, classes, evaluate, functions, members, names
from stages.semantics.infer.members import Place
from stages.semantics.unit import Unit
from stages.semantics.values import (
    UNTYPED,
    Class,
    Function,
    Instance,
    Module,
    Super,
    present,
    sole,
)
from stages.world import Joined, World


class Target(NamedTuple):
    contract: Contract
    is_patched_in: bool  # downstream puts the host in the place of one of upstream's classes
    by_protocol: bool = True  # a receiver that is declared as any protocol may be the host


def target(side: Joined, contract: Contract) -> Target:
    owner, name = contract.original.owner, contract.original.last
    is_declared = not owner.name or side.world.member(owner, name) is not None
    return Target(contract, side.host(contract.host) is not None, is_declared)


def by_call(unit: Unit, site: Site, call: Call, target: Target) -> bool | None:
    """Whether a call can arrive at the replacement. None if its receiver is not known."""
    world, node, contract = unit.world, unit.scope.node(call.func), target.contract
    if contract.host.name and contract.name != "__init__":
        if isinstance(node, Attr) and node.name == contract.name:
            return by_attribute(unit, site, node, target)
        callee = (
            sole(unit.scope.value(call.func)) if contract.name in CALL_METHODS.values() else None
        )
        return isinstance(callee, Instance) and _may_be_host(world, callee, target)
    callees = [callee for callee in present(unit.scope.value(call.func)) if callee is not UNTYPED]
    if contract.name != "__init__":
        is_target = any(isinstance(c, Function) and c.ref == contract.original for c in callees)
        return is_target and _sees_patch(unit, node, contract)
    if isinstance(node, Attr) and node.name == "__init__":  # as in `super().__init__(...)`
        is_patch = bool(contract.host.name) and world.is_upstream(contract.host.module)
        return is_patch and any(
            isinstance(c, Function) and c.ref == contract.original and bool(c.receiver)
            for c in callees
        )
    if not callees:
        from_registry = isinstance(node, Op) and node.op == "index"
        by_name = isinstance(node, Call) and len(call.keywords) > 2  # as `load(path)(...)`
        return None if from_registry or by_name or is_factory_of(unit, site, target) else False
    if _is_parameter(node, "cls") and is_hidden(world, site, contract):
        return False
    if isinstance(node, Attr) and _is_chosen_by_downstream(world, node.name, contract.host):
        return True
    if not contract.host.name:
        return any(
            isinstance(c, Class)
            and classes.is_subclass(world, c.ref, contract.original.owner)
            and (not c.exact or unit.module == contract.host.module or isinstance(node, Attr))
            for c in callees
        )
    return any(isinstance(c, Class) and _may_be_host(world, c, target) for c in callees)


def by_attribute(unit: Unit, site: Site, attribute: Attr, target: Target) -> bool | None:
    """The same, for a read of an attribute."""
    world, contract = unit.world, target.contract
    receivers = [each for each in present(unit.scope.value(attribute.base)) if each is not UNTYPED]
    if not receivers:
        return None
    is_patch = world.is_upstream(contract.host.module)
    base = unit.scope.node(attribute.base)
    if _is_parameter(base, "self", "cls") and is_hidden(world, site, contract):
        return False
    for receiver in receivers:
        if isinstance(receiver, Super):
            found = members.lookup(world, receiver, attribute.name)
            if is_patch and isinstance(found, Place) and found.owner == contract.host:
                return True
        elif isinstance(receiver, Instance | Class) and _may_be_host(world, receiver, target):
            method = functions.defined(world, contract.original)
            if (
                isinstance(receiver, Instance)
                or not isinstance(method, Function)
                or method.mode != "function"
                or not world.function(contract.original).owner
            ):
                return True
        elif isinstance(receiver, Module):
            return False
    return False


def is_factory_of(unit: Unit, site: Site, target: Target) -> bool:
    """Whether the call's result is returned by a function that is declared to give the host."""
    if all(each.value != site.node for each in unit.uses.exits.get(site.scope, ())):
        return False
    made = call_results.returned(unit.world, Function(Ref(unit.module, site.scope)), ())
    return isinstance(made, Instance) and _may_be_host(unit.world, made, target)


def is_hidden(world: World, site: Site, contract: Contract) -> bool:
    """Whether the subclass, or a base on the way, replaces the very method that makes the call."""
    if world.is_upstream(contract.host.module):
        return False
    caller = Ref("", site.scope).last
    found = members.find(world, contract.host, caller, None, True)
    while isinstance(found, Place) and (
        world.is_downstream(found.owner.module) or _overrides(world, found, site.scope)
    ):
        touches = world.touches(found.symbol)
        if caller not in touches.supers:
            return not touches.delegates
        if found.owner not in classes.lineage(world, contract.host).refs:
            break  # it is its metaclass's
        found = members.find(world, contract.host, caller, found.owner, True)
    return False


def _overrides(world: World, found: Place, method: str) -> bool:
    """Whether a method is defined in a class below the one that has `method`, a qualified name."""
    if found.symbol.name == method or found.lazy or not world.is_function(found.symbol):
        return False
    owner = method.rpartition(".")[0]
    return any(base.name == owner for base in classes.lineage(world, found.owner).refs[1:])


def is_replaced(side: Joined, function: Ref, site: Site) -> bool:
    """Whether downstream patches a function of upstream's, or replaces it in all its subclasses."""
    heirs = side.subclasses(function.owner) if function.owner.name else ()
    hidden = (is_hidden(side.world, site, Contract("", function, heir)) for heir in heirs)
    return bool(side.patches(function)) or (bool(heirs) and all(hidden))


def _is_chosen_by_downstream(world: World, attribute: str, host: Ref) -> bool:
    """`worker_class = Mine`, where upstream calls `self.worker_class(...)`."""
    if not world.is_downstream(host.module):
        return False
    mentions = (
        world.mentions(host.module, attribute) if world.spells(host.module, attribute) else ()
    )
    return any(each.kind in ("binding", "store") and each.other == host.last for each in mentions)


def _sees_patch(unit: Unit, callee: Expr, contract: Contract) -> bool:
    """Whether a call goes through the patched name. That matters if its module only imports it."""
    host = contract.host.module
    if host in (contract.original.module, unit.module):
        return True
    if isinstance(callee, Global):
        callee = unit.world.binding(unit.module, callee.name)
    if isinstance(callee, Import):
        return names.absolute(unit.world, unit.module, callee) == host
    return isinstance(callee, Attr) and unit.scope.value(callee.base) == Module(host)


def _may_be_host(world: World, value: Instance | Class, target: Target) -> bool:
    contract, host = target.contract, target.contract.host
    if world.is_upstream(host.module):  # a patch reaches the subclasses that inherit the member
        found = members.find(world, value.ref, contract.name, None, True)
        if classes.is_subclass(world, value.ref, host):
            return isinstance(found, Place) and classes.is_subclass(world, host, found.owner)
    elif value.exact and not target.is_patched_in and not _is_swapped(world, value.ref):
        return False
    return classes.is_subclass(world, host, value.ref) or (
        target.by_protocol
        and classes.lineage(world, value.ref).is_protocol
        and contract.name != "__init__"
    )


def _is_swapped(world: World, ref: Ref) -> bool:
    """Whether its `__new__` may make an instance of another class, which it looks up."""
    found = members.find(world, ref, "__new__", None, True)
    if not isinstance(found, Place) or not isinstance(found.value, Function):
        return False
    method = found.value.ref
    own = tuple(((method.name, p.name), Class(ref)) for p in world.function(method).parameters[:1])
    scope = evaluate.Scope(world, method.module, bindings=own)
    return any(
        call.func.name == "__new__" and scope.value(call.args[0]) != Class(ref)
        for call in world.returns(method).values
        if isinstance(call, Call) and isinstance(call.func, Attr) and call.args
    )


def _is_parameter(node: Expr, *spellings: str) -> bool:
    return isinstance(node, Param) and node.name in spellings

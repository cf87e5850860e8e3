"""An object that passes attributes on, and is declared as what it stands for.

`request: Request = LocalProxy(...)` has the proxy's own members, and those of a `Request`.
"""

from __future__ import annotations

from msgspec.structs import replace

from stages.semantics.infer import classes, members
from stages.semantics.values import Instance, Value, sole
from stages.world import World


def is_proxy(world: World, value: Instance) -> bool:
    return value.exact and _defines(world, value, "__getattr__")


def declared_as(world: World, proxy: Instance, declared: Value) -> Instance:
    declared = sole(declared)
    if not isinstance(declared, Instance) or classes.is_subclass(world, proxy.ref, declared.ref):
        return proxy
    return replace(proxy, behind=Instance(declared.ref))


def holder(world: World, value: Instance, name: str) -> Instance:
    """Which of the two a member is looked up in. It is the proxy if neither can have it."""
    if not value.behind or _defines(world, value, name):
        return value
    behind = value.behind
    may_have = classes.lineage(world, behind.ref).upstream or members.hidden(world, behind.ref)
    return behind if may_have or _defines(world, behind, name) else value


def _defines(world: World, value: Instance, name: str) -> bool:
    return any(members.own(world, ref, name) for ref in classes.lineage(world, value.ref).refs)

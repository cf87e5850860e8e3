"""What a class's `__getattr__` or `__getattribute__` is seen to supply."""

from itertools import islice

from stages.model.expr import dotted
from stages.model.verdict import Ref
from stages.semantics.infer import classes, members
from stages.semantics.infer.members import Place
from stages.semantics.values import Instance, Missing
from stages.world import World

MAX_READERS = 8  # modules in which a read that proves a `__getattr__` is looked for


def is_served(world: World, ref: Ref, name: str) -> bool:
    """Whether a class has a `__getattr__`, which must serve a name that it or a subclass reads."""
    getter = members.find(world, ref, "__getattr__", None, True)
    if not (isinstance(getter, Place) and world.is_upstream(getter.owner.module)):
        return False
    naming = (
        m for m in world.spelling("upstream", name, "attribute") if _may_extend(world, m, ref)
    )
    methods = (
        Ref(module, function)
        for module in islice(naming, MAX_READERS)
        for function, touches in world.interface(module).touches.items()
        if name in touches.loads
    )
    heirs = (each.owner for each in methods if classes.is_subclass(world, each.owner, getter.owner))
    return any(isinstance(members.lookup(world, Instance(each), name), Missing) for each in heirs)


def _may_extend(world: World, module: str, ref: Ref) -> bool:
    return any(world.spells(module, each.last) for each in classes.lineage(world, ref).refs)


def is_unchanged(old: World, new: World, ref: Ref) -> bool:
    line = classes.lineage(new, ref).refs
    return all(
        old.member(each, "__getattr__") == new.member(each, "__getattr__")
        and old.outline(each.child("__getattr__")) == new.outline(each.child("__getattr__"))
        for each in line
    )


def serves_data(old: World, new: World, ref: Ref) -> bool:
    """Whether a `__getattr__` is as it was and is no proxy, so has not taken over a method."""
    getter = members.find(new, ref, "__getattr__", None, True)
    if not isinstance(getter, Place) or not new.is_upstream(getter.owner.module):
        return False
    steps = new.steps(getter.symbol)
    is_proxy = any(dotted(step.value) == "getattr" for step in steps)
    return bool(steps) and steps == old.steps(getter.symbol) and not is_proxy


def getattribute_names(world: World, ref: Ref, name: str) -> bool:
    """Whether the class has a `__getattribute__`, and its module has the name as a string."""
    hook = members.find(world, ref, "__getattribute__", None, True)
    mentions = world.mentions(hook.owner.module, name) if isinstance(hook, Place) else ()
    return any(each.kind in ("text", "argument") for each in mentions)

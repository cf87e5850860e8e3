"""Has upstream begun to warn about something that downstream uses?"""

from collections.abc import Iterator

from stages.model.difference import Difference
from stages.model.expr import Attr, Import, dotted
from stages.model.library import DEPRECATION_WARNINGS, DEPRECATORS
from stages.model.reasons import Reason
from stages.model.verdict import Ok, Ref
from stages.rules.family import Effect, Family, Pair
from stages.semantics.infer import names
from stages.semantics.values import Found, Module
from stages.world import World

FAMILY = Family()
TARGET_DEPRECATED = FAMILY.rule(
    "target-deprecated",
    "A target is newly deprecated.",
    Effect("warns"),
    severity="note",
    silent=True,
)


class Why(Reason):
    NOW_WARNS = "it works in both worlds, but upstream warns of it only at new"


@FAMILY.notes
def _deprecated(pair: Pair) -> Iterator[Difference]:
    assert pair.old
    if not isinstance(pair.new.verdict, Ok) or pair.new.kind in ("result", "class"):
        return
    was, now, asked = pair.old.symbol, pair.new.symbol, _asked_of_module(pair)
    if pair.change.changed_set.isdisjoint((was.module, now.module, asked.module)):
        return
    old, new = pair.before.world, pair.after.world
    is_use = pair.new.kind != "import" and pair.site.kind != "callee"
    if _is_shimmed(new, asked) and not _is_shimmed(old, asked):
        name = str(asked)
    elif is_use and _is_deprecated(new, now) and not _is_deprecated(old, was):
        name = now.plain
    else:
        return
    if not pair.after.gates.at(pair.site.guard).dead:
        message, remedy = f"`{name}` is now deprecated", "Move off it before it is removed."
        yield pair.finding(TARGET_DEPRECATED.failure(now, message, remedy), Why.NOW_WARNS(), "note")


def _asked_of_module(pair: Pair) -> Ref:
    """The module and name that an import or attribute spells, wherever that leads."""
    unit, node = pair.after, pair.node
    if isinstance(node, Import) and node.name:
        return Ref(names.absolute(unit.world, unit.module, node), node.name)
    if isinstance(node, Attr) and isinstance(base := unit.scope.value(node.base), Module):
        return Ref(base.name, node.name)
    return Ref("")


def _is_shimmed(world: World, asked: Ref) -> bool:
    """Whether only a `__getattr__` that warns serves the name."""
    if not asked.name or not world.is_upstream(asked.module) or world.module(str(asked)):
        return False
    if isinstance(names.bound(world, asked.module, asked.name, False), Found):
        return False
    shim = world.outline(Ref(asked.module, "__getattr__"))
    return any(name.endswith(DEPRECATION_WARNINGS) for name in shim.names)


def _is_deprecated(world: World, ref: Ref) -> bool:
    """By a decorator, or by a warning that no condition guards: that is about an argument."""
    decorators = map(dotted, (*world.function(ref).decorators, *world.class_facts(ref).decorators))
    is_marked = any(word in decorator for decorator in decorators for word in DEPRECATORS)
    return is_marked or world.outline(ref).warns

"""Does the module or module-level name that a site needs exist, and if not, where did it go?"""

from typing import NamedTuple

from msgspec.structs import replace

from stages.evidence import successors
from stages.model.difference import Difference
from stages.model.expr import Import
from stages.model.reasons import Doubt
from stages.model.repairs import Move, Repair
from stages.model.verdict import (
    Absent,
    Fails,
    Failure,
    Ok,
    Outcome,
    Ref,
    Unknown,
    Verdict,
    failures_of,
)
from stages.rules.family import Effect, Family, Judgement, Pair, Rule, raises
from stages.semantics.infer import handlers, names
from stages.semantics.unit import Unit
from stages.semantics.values import Found, Missing
from stages.world import World, query

FAMILY = Family()
_BY_IMPORT = Effect("calls a name whose import fails")
MODULE_REMOVED = FAMILY.rule(
    "module-removed",
    "A module is gone.",
    raises("ModuleNotFoundError"),
    is_removal=True,
    unraised=_BY_IMPORT,
    identity="missing",  # it is one problem, whether it is reported as a name or as a module
    cause=lambda *given: _outermost_missing(*given),
)
NAME_REMOVED = FAMILY.rule(
    "name-removed",
    "A module no longer has a name.",
    raises("AttributeError"),
    is_removal=True,
    unraised=_BY_IMPORT,
    identity="missing",
)


class _Hint(NamedTuple):
    message: str
    remedy: str = ""
    now: Ref | None = None
    repair: Repair | None = None


def of_import(unit: Unit, row: int, node: Import) -> Judgement | None:
    """An import of upstream, or of a name that a context package takes from it."""
    world = unit.world
    source = names.absolute(world, unit.module, node)
    if not leads_upstream(world, source, node.name):
        return None
    if not world.is_upstream(source) and world.is_upstream(
        f"{source}.{node.name}"
    ):  # a namespace package
        found = names.module_named(world, f"{source}.{node.name}")
    else:
        found = names.imported(world, unit.module, node, False)
    if world.is_context(source) and not world.is_upstream(found.symbol.module):
        return None
    if isinstance(found, Found):
        doubt = found.doubt or (Doubt.UNPARSED if _has_unparsed_package(world, source) else None)
        return found.symbol, Unknown(doubt) if doubt else Ok(found.opaque)
    if is_put_back(unit, row, found):
        return found.symbol, Ok()
    return found.symbol, missing(found, handlers.import_error(found))


def leads_upstream(world: World, module: str, name: str | None) -> bool:
    """Whether `module.name` may be upstream's."""
    if world.is_upstream(module):
        return True
    is_inside = world.is_upstream(f"{module}.{name}") or world.is_context(module)
    return bool(name) and is_inside and not world.is_downstream(module)


def is_put_back(unit: Unit, row: int, found: Missing) -> bool:
    """Whether downstream supplies a missing name before it is imported.

    Any other patch proves nothing, since it may well be applied later.
    """
    return any(
        patch.site < row if patch.module == unit.module else patch.backfill
        for patch in unit.joined.patches(found.symbol)
    )


def missing(found: Missing, exception: str, rule: Rule = NAME_REMOVED) -> Verdict:
    """The verdict on a failed look-up. `rule` is for what is not a module."""
    symbol = found.symbol
    message = f"`{symbol.owner.plain}` has no `{symbol.last}`"
    if found.what == "module":
        rule, message = MODULE_REMOVED, f"module `{symbol.module}` does not exist"
    detail = symbol.last if symbol.name else symbol.module
    failure = rule.failure(symbol, message, detail=detail, exception=exception)
    return Absent((failure,), found.opaque) if found.opaque else Fails((failure,))


@FAMILY.hints(MODULE_REMOVED, NAME_REMOVED)
def where_it_went(
    pair: Pair, found: Difference, remedy: str = "Stop using it, or guard this use."
) -> Difference:
    """A removal with the name's new place, and a repair if that is certain. Else with `remedy`."""
    failure, was = found.failure, found.was
    if was is None or found.kind == "result":
        return found
    sought = failure.symbol
    if sought.name and not sought.owner.name:
        # A call or a patch had a member as its symbol, but what is gone is a name on the way to it.
        earlier = names.attribute(pair.before.world, sought.module, sought.name, False)
        if isinstance(earlier, Found):
            was = earlier.symbol
        elif was.name == sought.name:  # of several star imports, another one had it
            sought = was
    if NAME_REMOVED.gave(failure) and sought.name and was == Ref(f"{sought.module}.{sought.name}"):
        sought, failure = was, replace(failure, rule=MODULE_REMOVED.name)
    if MODULE_REMOVED.gave(failure):
        hint = _of_module(pair, sought.module, was)
    elif sought.owner.name:
        hint = _of_member(pair, sought, was)
    else:
        hint = _of_name(pair, sought, was)
        if found.kind == "patch" and was.module != sought.module:
            hint = hint._replace(repair=None)  # it was aimed at this module's use of the name
    failure = replace(failure, message=hint.message, help=hint.remedy or remedy)
    return replace(found, failure=failure, was=was, now=hint.now, repair=hint.repair)


@FAMILY.restates_old
def _as_imported(before: Unit, now: Outcome) -> Outcome | None:
    """A call of a name whose import broke worked at old if the name was there, however it binds."""
    failure = next(iter(failures_of(now.verdict)), None)
    if now.kind != "call" or not failure or failure.exception or not NAME_REMOVED.gave(failure):
        return None
    found = names.attribute(before.world, now.symbol.module, now.symbol.name, False)
    if not isinstance(found, Found) or found.doubt:
        return None
    return replace(now, symbol=found.symbol, verdict=Ok(found.opaque))


def _of_module(pair: Pair, module: str, was: Ref) -> _Hint:
    old, node = pair.before.world, pair.node
    is_from = isinstance(node, Import) and names.absolute(old, pair.before.module, node) == module
    name = node.name if isinstance(node, Import) and is_from else None
    name = name or (was.name if pair.new.kind == "call" and not was.owner.name else None)
    name = None if name == "*" else name
    if target := successors.moved_module(pair.change, old, module):
        there = names.attribute(pair.after.world, target, name, False) if name else None
        if not isinstance(there, Missing):
            now = there.symbol if there else Ref(target)
            message = f"module `{module}` moved to `{target}`"
            return _Hint(message, f"Use `{target}`.", now, Move(module, target))
    hint = _of_name(pair, Ref(module, name), was) if name else _Hint("")
    return hint._replace(message=f"module `{module}` was removed")


def _of_name(pair: Pair, sought: Ref, was: Ref) -> _Hint:
    old, new, name = pair.before.world, pair.after.world, sought.name
    if successors.exists(new, sought):
        message = f"`{name}` no longer comes with `from {sought.module} import *`"
        return _Hint(message, "Import it by name.", sought)
    if was.name == name:
        stays = was != sought and successors.exists(new, was)
        if homes := [was.module] if stays else successors.new_homes(pair.change, old, name):
            now = Ref(homes[0], name)
            is_same = now == was or successors.is_same_definition(old, was, new, now)
            return _Hint(
                f"`{name}` is no longer in `{sought.module}`",
                f"It is in `{'` or `'.join(homes[:3])}`.",
                now,
                Move(sought.module, homes[0], name) if len(homes) == 1 and is_same else None,
            )
    heir = successors.renamed(old, new, was) if was.name else None
    return _renamed(f"`{name}` was removed from `{sought.module}`", heir)


def _of_member(pair: Pair, sought: Ref, was: Ref) -> _Hint:
    old, new = pair.before.world, pair.after.world
    if was.owner != sought.owner and successors.exists(new, was):
        return _Hint(f"`{sought.owner.plain}` does not have `{was.plain}`")
    return _renamed(f"`{was.plain}` was removed", successors.renamed(old, new, was))


def _renamed(message: str, now: Ref | None) -> _Hint:
    return _Hint(message, f"It was likely renamed to `{now.last}`." if now else "", now)


def _outermost_missing(world: World, failure: Failure, symbol: Ref) -> str:
    """The module that is gone or, if its package is gone too, that package."""
    module = symbol.module if failure.symbol.name else failure.symbol.module
    while world.is_upstream(parent := module.rpartition(".")[0]) and not world.module(parent):
        module = parent
    return module


@query(False)
def _has_unparsed_package(world: World, module: str) -> bool:
    """Whether a package above a module, which importing it runs, does not parse."""
    package = module.rpartition(".")[0]
    if not world.is_upstream(package):
        return False
    return bool(world.header(package).error) or _has_unparsed_package(world, package)

"""Does the module or module-level name that a site needs exist, and if not, where did it go?"""

from typing import NamedTuple

from msgspec.structs import replace

from stages.evidence import successors
from stages.model.difference import Difference
from stages.model.expr import Attr, Call, Import
from stages.model.reasons import Doubt
from stages.model.repairs import Move, Rename, Repair, UnsafeRepair
from stages.model.verdict import (
    Absent,
    Dead,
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
_STOP = "Stop using it, or guard this use."
_SIDE_COPY = (
    "`{}` has a copy, which stands on copies of other classes. "
    "Take all that is used with it from those copies, or port this code."
)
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
    unsafe_repair: UnsafeRepair | None = None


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
def where_it_went(pair: Pair, found: Difference, remedy: str = _STOP) -> Difference:
    """A removal with the name's new place, and a repair if that is certain. Else with `remedy`."""
    failure, was = found.failure, found.was
    if was is None and pair.old and pair.old.contract:
        # It did not fit at old, but its target was there, so it gets the hint that others do.
        hinted = where_it_went(pair, replace(found, was=pair.old.symbol), remedy)
        return replace(found, failure=hinted.failure, unsafe_repair=hinted.unsafe_repair)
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
            # It was aimed at this module's use of the name.
            hint = hint._replace(repair=None, unsafe_repair=None)
    failure = replace(failure, message=hint.message, help=hint.remedy or remedy)
    unsafe = None if isinstance(pair.new.verdict, Dead) else hint.unsafe_repair
    return replace(
        found, failure=failure, was=was, now=hint.now, repair=hint.repair, unsafe_repair=unsafe
    )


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
    if isinstance(node, Call) and pair.new.kind == "call":
        # A call has the story of its import, though its own symbol may be an `__init__`.
        callee = pair.before.symbol_of(node.func)
        was = callee if callee and callee.name and not callee.owner.name else was
        name = None if was.owner.name else was.name
    elif pair.new.kind == "attribute" and (taken := _taken_from(pair, module)):
        was, name = taken, taken.name
    is_star, name = name == "*", None if name == "*" else name
    message = f"module `{module}` was removed"
    if target := successors.moved_module(pair.change, old, module):
        message = f"module `{module}` moved to `{target}`"
        there = names.attribute(pair.after.world, target, name, False) if name else None
        if not isinstance(there, Missing):
            hint = _Hint(message, f"Use `{target}`.", there.symbol if there else Ref(target))
            return _with_module_move(pair, hint, Move(module, target), is_star)
        message += f", without `{name}`"
    if not name:
        own = successors.definitions(old, module)
        homes = {home for each in own for home in successors.new_homes(pair.change, old, each.name)}
        places = "` or `".join(sorted(homes)[:3])
        return _Hint(message, f"Some of its names are in `{places}`." if homes else "")
    hint = _of_name(pair, Ref(module, name), was)
    # Other names of the module may have gone other ways, so the remedy says which this is.
    remedy = hint.remedy.replace("It ", f"`{name}` ", 1)
    return hint._replace(message=message, remedy=remedy or f"`{name}` is gone. {_STOP}")


def _taken_from(pair: Pair, module: str) -> Ref | None:
    """The class or function that follows the module in a dotted name, as in `up.gone.Name`."""
    site, uses = pair.site, pair.after.uses
    for other in uses.sites:
        node = uses.nodes[other.node]
        is_here = (other.line, other.column) == (site.line, site.column)
        if is_here and isinstance(node, Attr) and node.base == site.node:
            taken = Ref(module, node.name)
            return taken if taken in successors.definitions(pair.before.world, module) else None
    return None


def _with_module_move(pair: Pair, hint: _Hint, move: Move, is_star: bool) -> _Hint:
    old, new = pair.before.world, pair.after.world
    for was in successors.definitions(old, move.old_module):
        now = Ref(move.new_module, was.name)
        if old.is_class(was) and successors.is_side_copy(old, was, new, now):
            return hint._replace(remedy=_SIDE_COPY.format(move.new_module))
    before, after = (
        set(world.interface(module).names) if is_star else set()
        for world, module in ((old, move.old_module), (new, move.new_module))
    )
    for name in sorted(after - before):
        if not name.startswith("_") and new.spells(pair.after.module, name):
            remedy = f"Import names from `{move.new_module}`: its `*` would also bind `{name}`."
            return hint._replace(remedy=remedy)
    return hint._replace(repair=move)


def _of_name(pair: Pair, sought: Ref, was: Ref) -> _Hint:
    old, new, name = pair.before.world, pair.after.world, sought.name
    if successors.exists(new, sought):
        message = f"`{name}` no longer comes with `from {sought.module} import *`"
        return _Hint(message, "Import it by name.", sought)
    if was.name == name:
        stays = was != sought and successors.exists(new, was)
        if homes := [was.module] if stays else successors.new_homes(pair.change, old, name):
            now, move = Ref(homes[0], name), Move(sought.module, homes[0], name)
            message = f"`{name}` is no longer in `{sought.module}`"
            hint = _Hint(message, f"It is in `{'` or `'.join(homes[:3])}`.", now)
            if len(homes) > 1:
                return hint
            if now != was and successors.is_side_copy(old, was, new, now):
                return hint._replace(remedy=_SIDE_COPY.format(now.module))
            if now == was or successors.is_same_definition(old, was, new, now):
                return hint._replace(repair=move)
            is_alike = successors.is_alike(old, was, new, now)
            return hint._replace(unsafe_repair=move if is_alike else None)
    heir = successors.renamed(old, new, was) if was.name else None
    hint = _renamed(f"`{name}` was removed from `{sought.module}`", heir)
    if heir is None or heir.owner.name:
        return hint
    is_beside = successors.exists(new, Ref(sought.module, heir.name))
    home = sought.module if is_beside else heir.module
    return hint._replace(unsafe_repair=Rename(name, heir.name, home))


def _of_member(pair: Pair, sought: Ref, was: Ref) -> _Hint:
    old, new = pair.before.world, pair.after.world
    if was.owner != sought.owner and successors.exists(new, was):
        message = f"`{sought.owner.plain}` does not have `{was.plain}`"
        return _Hint(
            message, f"`{was.owner.plain}` still has it; see what stands in for that here."
        )
    heir = successors.renamed(old, new, was)
    hint = _renamed(f"`{was.plain}` was removed", heir)
    return hint._replace(unsafe_repair=Rename(was.last, heir.last) if heir else None)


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

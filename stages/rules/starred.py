"""Does a name that downstream takes from upstream by a star import still come?"""

import builtins

from stages.model.expr import UNBOUND, Choice, Import
from stages.model.verdict import Ok, Ref, Unknown
from stages.rules import presence
from stages.rules.family import Judgement
from stages.semantics.infer import evaluate, names
from stages.semantics.values import Found, Missing, Module, Value
from stages.world import World, query


def of_import(world: World, module: str, node: Import) -> Judgement | None:
    """An import from a module of downstream's, which may have the name from upstream."""
    source = names.absolute(world, module, node)
    if not node.name or node.name == "*" or not world.is_downstream(source):
        return None
    if not world.header(source).stars or world.module(f"{source}.{node.name}"):
        return None
    return of_name(world, source, node.name, "ImportError")


def of_attribute(world: World, base: Value, name: str) -> Judgement | None:
    """The same, for an attribute of such a module."""
    if type(base) is not Module or not world.is_downstream(base.name):
        return None
    if not world.header(base.name).stars or world.module(f"{base.name}.{name}"):
        return None
    return of_name(world, base.name, name, "AttributeError")


def of_name(
    world: World, module: str, name: str, exception: str, *, early: bool = False
) -> Judgement | None:
    """With `early`, it is read before any statement of the module's own has bound it."""
    binding = world.binding(module, name)
    if name.startswith("__") or isinstance(binding, Choice) or not (early or binding == UNBOUND):
        return None
    sources = _sources(world, module)
    if not sources or not all(map(world.module, sources)):
        return None  # a module that is gone is reported at its import
    found = names.from_stars(evaluate.Scope(world, module), Ref(module, name), 0)
    if isinstance(found, Found):
        if not world.is_upstream(found.symbol.module):
            return None
        return found.symbol, Unknown(found.doubt) if found.doubt else Ok(found.opaque)
    is_dynamic = world.header(module).dynamic or world.binding(module, "__getattr__") != UNBOUND
    if is_dynamic or hasattr(builtins, name):
        return None
    symbol = Ref(sources[-1], name)
    missing = Missing("name", symbol, found.opaque if found else ())
    return symbol, presence.missing(missing, exception)


@query(())
def _sources(world: World, module: str) -> tuple[str, ...]:
    """The upstream modules that it imports with a star, itself or through downstream's."""
    scope, found = evaluate.Scope(world, module), list[str]()
    for star in world.header(module).stars:
        for leaf in names.reachable(scope, star)[0]:
            source = names.absolute(world, module, leaf) if isinstance(leaf, Import) else ""
            if world.is_downstream(source):
                found += _sources(world, source)
            elif world.is_upstream(source):
                found.append(source)
    return tuple(dict.fromkeys(found))

"""Does the module, name or member that a site needs exist?"""

from collections import ChainMap, Counter, OrderedDict, defaultdict, deque

from msgspec.structs import replace

from stages.model.expr import Expr, Import
from stages.model.facts import Site
from stages.model.verdict import Absent, Dead, Fails, Failure, Ok, Ref, Unknown, Verdict
from stages.semantics import shapes
from stages.semantics.infer import classes, containers, handlers, members, names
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
)
from stages.world import World, query

Answer = tuple[Ref, Verdict]
NO_TYPE = "the receiver comes from upstream with no known type"
UNDECIDED_VALUE = "which value it has depends on upstream and cannot be decided"
_UNTYPED: Answer = (Ref(""), Unknown(NO_TYPE))
# For each kind of builtin, its class and the others that an annotation of that kind may name.
_CLASSES: dict[str, tuple[type, ...]] = {
    **{each.__name__: (each,) for each in (tuple, str, bytes, int, bool, set)},
    "float": (float, int),
    "list": (list, deque),
    "dict": (dict, OrderedDict, defaultdict, Counter, ChainMap),
}
_FLAGS = ("bool", "int")
_TRUSTED = ("tuple", "str", "bytes", "coroutine")


def of_import(unit: Unit, row: int, node: Import) -> Answer | None:
    world = unit.world
    source = names.absolute(world, unit.module, node)
    named = f"{source}.{node.name}"
    if not world.is_upstream(source) and not (
        node.name and world.is_upstream(named) and not world.is_downstream(source)
    ):
        return None
    found = names.imported(world, unit.module, node, False)
    if not world.is_upstream(source):  # a namespace package, which others share
        found = names.module_named(world, named)
    if isinstance(found, Found):
        doubt = found.doubt or names.UNPARSED * _has_unparsed_package(world, source)
        return found.symbol, Unknown(doubt) if doubt else Ok(found.opaque)
    if is_put_back(unit, row, found):
        return found.symbol, Ok()
    return found.symbol, missing(found, handlers.import_error(found))


def of_attribute(unit: Unit, row: int, base: Expr, name: str) -> Answer | None:
    value = unit.scope.value(base)
    if value is None:
        return None
    if type(value) is not Either:
        return _of_one(unit, row, base, value, name)
    known = [option for option in value.options if not is_none(option)]
    if not all(type(option) is Builtin for option in known):  # as `False` for no result
        known = [None if type(o) is Builtin and o.kind in _FLAGS else o for o in known]
    answers = [_of_one(unit, row, base, option, name) for option in known]
    return combine(answers, value.undecided)


def is_put_back(unit: Unit, row: int, found: Missing) -> bool:
    """Whether downstream supplies a missing name before it is imported.

    Any other patch proves nothing, since it may well be applied later.
    """
    return any(
        patch.site < row if patch.module == unit.module else patch.backfill
        for patch in unit.joined.patches(found.symbol)
    )


def missing(found: Missing, exception: str) -> Verdict:
    symbol = found.symbol
    if found.rule == "module-removed":
        message = f"module `{symbol.module}` does not exist"
    else:
        owner = symbol.owner
        message = f"`{owner.plain}` has no `{symbol.last}`"
    failure = Failure(
        found.rule,
        symbol.last if symbol.name else symbol.module,
        symbol,
        message,
        exception=exception,
    )
    return Absent((failure,), found.opaque) if found.opaque else Fails((failure,))


def combine(answers: list[Answer | None], undecided: bool) -> Answer | None:
    """One verdict for a site whose value may be any of several things."""
    given = [answer for answer in answers if answer]
    failing = [(symbol, v) for symbol, v in given if isinstance(v, Fails | Absent)]
    if not failing:
        return next((a for a in given if isinstance(a[1], Ok)), given[0] if given else None)
    symbol, verdict = failing[0]
    if len(failing) == len(answers):
        return symbol, verdict
    failures = tuple(replace(f, partial=True) for _, each in failing for f in each.failures)
    doubt = UNDECIDED_VALUE if undecided else verdict.doubt
    return symbol, replace(verdict, failures=failures, doubt=doubt)


def with_default(answer: Answer | None) -> Answer | None:
    """`getattr` with a default swallows the failure."""
    if answer and isinstance(answer[1], Fails | Absent):
        return answer[0], Dead(answer[1].failures)
    return answer if answer and isinstance(answer[1], Ok) else None


def builtin_class(value: Items | Builtin | Table, name: str) -> type | None:
    """The class that may give a builtin value an attribute."""
    known = _CLASSES.get("dict" if isinstance(value, Table) else value.kind, ())
    possible = known if isinstance(value, Builtin) else known[:1]
    return next((each for each in possible if hasattr(each, name)), None)


@query(False)
def _has_unparsed_package(world: World, module: str) -> bool:
    """Importing a module runs the packages above it."""
    package = module.rpartition(".")[0]
    if not world.is_upstream(package):
        return False
    return bool(world.header(package).error) or _has_unparsed_package(world, package)


def _of_one(unit: Unit, row: int, expr: Expr, base: Value, name: str) -> Answer | None:
    world = unit.world
    if isinstance(base, Instance | Class | Super):
        found = members.lookup(world, base, name)
        receiver = base.receiver if isinstance(base, Super) else base
        if isinstance(found, Place):
            if not world.is_upstream(found.owner.module):
                return None
            if found.doubt:
                return found.symbol, Unknown(found.doubt)
            return found.symbol, Ok(members.hidden(world, receiver.ref), _kind(found, base))
        if not isinstance(found, Missing):
            return None
        if _supplied_downstream(unit, row, base, receiver, name):
            return found.symbol, Ok(found.opaque)
        return found.symbol, missing(found, "AttributeError")
    if isinstance(base, Module):
        if not world.is_upstream(base.name) and not (
            world.is_upstream(f"{base.name}.{name}") and not world.is_downstream(base.name)
        ):
            return None
        named = names.attribute(world, base.name, name, False)
        if isinstance(named, Found):
            return named.symbol, Unknown(named.doubt) if named.doubt else Ok(named.opaque)
        if _patched_before(unit, row, Ref(base.name, name)):
            return named.symbol, Ok()
        return named.symbol, missing(named, "AttributeError")
    if isinstance(base, Items | Builtin | Table):
        return _of_builtin(unit, expr, base, name)
    return _UNTYPED if base is UNTYPED else None


def _kind(place: Place, base: Value) -> tuple[str, ...]:
    is_method = isinstance(place.value, Function) and "property" not in place.value.mode
    return ("method",) if is_method else ()


def _of_builtin(unit: Unit, expr: Expr, base: Items | Builtin | Table, name: str) -> Answer | None:
    """An attribute of a result that is a plain container, or a coroutine that was not awaited."""
    kind = "dict" if isinstance(base, Table) else base.kind
    if kind == "coroutine":
        if name in ("close", "send", "throw") or name.startswith(("__", "cr_")):
            return None
    elif kind not in _CLASSES:
        return None
    producer, is_written = unit.producer_of(expr), not isinstance(base, Builtin)
    if producer is None:
        return None
    if owner := builtin_class(base, name):
        return producer, Ok((), ("method",) * callable(getattr(owner, name)))
    shape = shapes.describe(unit.world, containers.structure(unit.world, base))
    message = f"`{producer.plain}` gives {shape}, which has no `{name}`"
    rule = "result-not-awaited" if kind == "coroutine" else "member-removed"
    failures = (Failure(rule, name, producer, message, exception="AttributeError"),)
    # A number or container is often of a richer class than is declared, so only a change counts.
    return producer, Fails(failures) if is_written or kind in _TRUSTED else Absent(failures, ())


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
    """A patch makes the name exist, but not for the read that saves the original."""
    patches = unit.joined.patches(target)
    site: Site = unit.uses.sites[row]
    saves_original = any(
        patch.module == unit.module
        and patch.site > row
        and site.scope in ("", unit.uses.sites[patch.site].scope)
        for patch in patches
    )
    return bool(patches) and not saves_original

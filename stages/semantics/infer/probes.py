"""The ways in which code asks what upstream is: its version, names and signatures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from packaging.version import InvalidVersion, Version

from stages.model.expr import UNBOUND, Attr, Call, Choice, Expr
from stages.model.library import VERSION_MODULES, VERSION_TEXTS, VERSION_TUPLES
from stages.model.verdict import Ref
from stages.semantics import constants
from stages.semantics.infer import classes, evaluate, members, names, records, signatures
from stages.semantics.values import (
    MAYBE,
    NO,
    UNDECIDED,
    UNSURE,
    UNTYPED,
    YES,
    Broken,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Found,
    Function,
    Instance,
    Items,
    Method,
    Missing,
    Module,
    Super,
    Table,
    Truth,
    Value,
    decided,
    either,
    from_truth,
    options,
    present,
    sole,
    text,
    truth,
    widen,
)
from stages.world import World, query

LOADED_MODULES = External("sys.modules")
_LISTERS = (External("builtins.dir"), External("builtins.vars"))
_GLOBALS = External("builtins.globals")
FIELD_LISTS = frozenset({"_fields", "__dataclass_fields__", "model_fields", "__struct_fields__"})


def version_attribute(world: World, here: Ref, value: Value) -> Value:
    """An upstream name with "version" in it."""
    if isinstance(value, Module | Function | Class):
        return value
    literal, version = constants.constant(value), world.version(here.module)
    if isinstance(literal, str) and not _states_snapshot_version(world, here.module):
        return Const(literal, True)
    if here.name == "__version__" and version:
        return Const(version, True)
    if literal is not constants.VARIES and literal is not None:
        return Const(literal, True)
    if here.name not in VERSION_TEXTS | VERSION_TUPLES:
        return value
    if here.name in VERSION_TEXTS or not version:
        return UNDECIDED
    return constants.fold(lambda given: Version(given).release, Const(version, True))


def version_field(version: Const, name: str) -> Value:
    if isinstance(version.value, Version):
        if name in ("version", "parsed_version"):  # of a distribution
            return Const(str(version.value), True) if name == "version" else version
        if name in constants.VERSION_FIELDS:
            return Const(getattr(version.value, name), True)
    return UNDECIDED if constants.is_probe(version) else None


def parsed(scope: evaluate.Scope, call: Call) -> Value:
    given = scope.value(call.args[0]) if len(call.args) == 1 else None
    return constants.fold(Version, given)


def predicate(scope: evaluate.Scope, function: str, call: Call) -> Value:
    world, comparison = scope.world, scope.world.predicates[function]
    given = [*call.args, *(value for _, value in call.keywords)]
    package = world.roots.upstream_packages[0]
    wanted, version = text(scope.value(given[0])) if given else None, world.version(package)
    if version is None and world.settings.unversioned_is_unreleased and comparison in ("==", "!="):
        return Const(comparison == "!=", True)
    if version is None or wanted is None:
        return UNDECIDED
    try:
        # A local part, as in `1.0+cpu`, names a build and not another release.
        actual = Version(Version(version).public)
        return Const(constants.COMPARISONS[comparison](actual, Version(wanted)), True)
    except InvalidVersion:
        return UNDECIDED


def loaded_module(scope: evaluate.Scope, key: Expr) -> Value:
    """`sys.modules[key]`."""
    name = text(scope.value(key))
    return Module(name) if name and scope.world.module(name) else None


def has_attribute(world: World, value: Value, name: str) -> Truth:
    answers = {_has(world, option, name) for option in present(value)}
    if len(answers) == 1:
        return answers.pop()
    return UNSURE if UNSURE in answers else MAYBE


def is_listed(scope: evaluate.Scope, name: str, listing: Expr) -> Truth | None:
    """`name in dir(x)`, `vars(x)`, `x.__dict__` or their kin; None for any other listing."""
    node = scope.node(listing)
    if isinstance(node, Attr) and node.name in ("__dict__", "__annotations__", "__members__"):
        owner, inherited = sole(scope.value(node.base)), False
    elif isinstance(node, Call) and scope.value(node.func) == _GLOBALS:
        return _was_imported(scope.world, scope.module, name)
    elif isinstance(node, Call) and node.args and scope.value(node.func) in _LISTERS:
        owner, inherited = sole(scope.value(node.args[0])), scope.value(node.func) == _LISTERS[0]
    else:
        return None
    if isinstance(owner, Class) and not inherited and scope.world.is_upstream(owner.ref.module):
        return YES if members.own(scope.world, owner.ref, name) else NO
    answer = has_attribute(scope.world, owner, name)
    return MAYBE if answer is YES and not (inherited or isinstance(owner, Module)) else answer


def is_default(scope: evaluate.Scope, given: Expr, default: Expr) -> Truth | None:
    """`getattr(x, name, default) is default`; None for any other test, or with no answer."""
    call = scope.node(given)
    if not isinstance(call, Call) or call.args[2:] != (default,) or default is None:
        return None
    name = text(scope.value(call.args[1]))
    if name is None or scope.value(call.func) != External("builtins.getattr"):
        return None
    answer = has_attribute(scope.world, scope.value(call.args[0]), name)
    if answer is not YES:
        return YES if answer is NO else None
    return NO if scope.value(default) is None else None  # only a sentinel is never its value


def field_names(world: World, ref: Ref) -> Value:
    if not records.own_record(world, ref) or not classes.lineage(world, ref).upstream:
        return None
    return Table(dict.fromkeys(field.name for field in records.fields(world, ref)), probe=True)


def function_attribute(world: World, function: Function, name: str) -> Value:
    if name in ("__func__", "__wrapped__", "fn"):
        return Function(function.ref)
    if name == "__get__":
        return Method(function, name)
    if name == "__code__":
        return _described(world, Function(function.ref), "code")
    return None


def signature_attribute(described: Builtin, name: str) -> Value:
    every, positional = described.args
    if name in ("parameters", "co_varnames"):
        return every
    if name == "co_argcount":
        return constants.fold(len, positional)
    return positional if name == "args" else UNDECIDED


@query()
def _was_imported(world: World, module: str, name: str) -> Truth | None:
    """Of a name that the module binds only if a guard lets it, which may be this very test."""
    binding = world.binding(module, name)
    if not isinstance(binding, Choice) or UNBOUND not in (binding.then, binding.otherwise):
        return None
    leaves, _, unsure = names.reachable(evaluate.Scope(world, module), binding)
    if len(leaves) > 1:
        return UNSURE if unsure else None
    return NO if leaves == [UNBOUND] else YES


def _states_snapshot_version(world: World, module: str) -> bool:
    """A second package of a snapshot, or one that it vendors, has a version of its own."""
    root = world.roots.of(module)
    return bool(root and root.is_main and module.removeprefix(root.package) in VERSION_MODULES)


def _has(world: World, value: Value, name: str) -> Truth:
    found = members.lookup(world, value, name)
    if isinstance(found, Missing):
        if not world.is_upstream(found.symbol.module) or _may_be_heir(world, value, name):
            return MAYBE
        return NO if found.is_sure else UNSURE
    if found is None or (isinstance(found, members.Place) and world.is_context(found.owner.module)):
        ref = value.ref if isinstance(value, Instance | Class) else None
        if ref is None or not classes.lineage(world, ref).upstream:
            return MAYBE
        is_sure = members.is_inherited_from_outside(world, ref, name)
        return YES if is_sure and not (found and (found.doubt or found.lazy)) else MAYBE
    owner = value.name if isinstance(value, Module) else found.symbol.module
    if not world.is_upstream(owner) or (isinstance(found, members.Place) and found.lazy):
        return MAYBE
    return UNSURE if found.doubt else YES


def _may_be_heir(world: World, value: Value, name: str) -> bool:
    """Whether a subclass in the class's own module has it, so that the test tells them apart."""
    if not isinstance(value, Instance) or value.exact:
        return False
    others = (Ref(value.ref.module, each) for each in world.holders(value.ref.module, name))
    return any(classes.is_subclass(world, each, value.ref) for each in others)


def _asked(scope: evaluate.Scope, value: Value, name: str) -> Truth:
    """Upstream knows its own classes, so when it asks, it allows for a subclass that has more."""
    answer = has_attribute(scope.world, value, name)
    is_open = any(isinstance(each, Instance) and not each.exact for each in present(value))
    return MAYBE if answer is NO and is_open and scope.world.is_upstream(scope.module) else answer


def _hasattr(scope: evaluate.Scope, call: Call) -> Value:
    if len(call.args) != 2:
        return None
    value, given = scope.value(call.args[0]), list(map(text, options(scope.value(call.args[1]))))
    if None in given:
        return _inspects(scope, call) if isinstance(value, Module | Class) else None
    # In a loop over names there is an answer for each.
    answers = [from_truth(_asked(scope, value, name or "")) for name in given]
    return either(answers, any(answers))


def _getattr(scope: evaluate.Scope, call: Call) -> Value:
    if len(call.args) not in (2, 3):
        return None
    base, name = scope.value(call.args[0]), text(scope.value(call.args[1]))
    if name is None or base is None or base is UNTYPED:
        return UNDECIDED if scope.running else None
    value = members.value_of(scope.world, base, name, False)
    if len(call.args) == 2:
        is_seen = isinstance(base, Module | Class | Instance | Super)
        return UNDECIDED if scope.running and not is_seen else value
    answer, default = _asked(scope, base, name), scope.value(call.args[2])
    if answer is YES:
        return value
    if answer is NO:
        return decided(default)
    return either([widen(value), default], answer is UNSURE)


def _module_argument(scope: evaluate.Scope, call: Call) -> Found | Missing | None:
    name = text(scope.value(call.args[0])) if call.args else None
    if name and name.startswith("."):
        packages = [*call.args[1:], *(value for _, value in call.keywords)]
        package = text(scope.value(packages[0])) if packages else None
        name = package + name if package and not name.startswith("..") else None
    return names.module_named(scope.world, scope.world.meant(scope.module, name)) if name else None


def _import_module(scope: evaluate.Scope, call: Call) -> Value:
    found = _module_argument(scope, call)
    if found is None:
        return UNDECIDED if scope.running else None
    return Broken(found) if isinstance(found, Missing) else found.value


def _find_spec(scope: evaluate.Scope, call: Call) -> Value:
    found = _module_argument(scope, call)
    if isinstance(found, Missing):
        return UNDECIDED if found.opaque else Const(None, True)
    if found and isinstance(found.value, Module) and scope.world.is_upstream(found.value.name):
        return Const(True, True)
    return None


def _installed(convert: Callable[[str], Any]) -> Callable[[evaluate.Scope, Call], Value]:
    def handler(scope: evaluate.Scope, call: Call) -> Value:
        name = text(scope.value(call.args[0])) if call.args else None
        root = scope.world.roots.upstream_named(name) if name else None
        if root is None or name is None:
            return None
        version = scope.world.version(root.package)
        if not root.is_named(name) and not root.is_main:  # it may be another distribution
            own = names.attribute(scope.world, root.package, "__version__", False)
            version = text(own.value) if isinstance(own, Found) else None
        if version:
            return constants.fold(convert, Const(version, True))
        # Upstream asks this of itself to learn how it was built, which guards no interface.
        return None if scope.world.is_upstream(scope.module) else UNDECIDED

    return handler


def _described(world: World, function: Value, kind: str) -> Value:
    if isinstance(function, Function):
        found = signatures.declared(world, function.ref)
        found = signatures.given(found, int(function.receiver is not None), ())
    elif (other := signatures.signature(world, function)) is not None:
        found = other
    else:
        return UNDECIDED if function is UNTYPED or isinstance(function, Broken) else None
    if found.upstream is None:
        return None
    every = Table(dict.fromkeys(slot.name for slot in found.slots), probe=True)
    return Builtin(kind, (every, Const(tuple(slot.name for slot in found.positional), True)))


def _signature(scope: evaluate.Scope, call: Call) -> Value:
    given = present(scope.value(call.args[0])) if call.args else []
    return _agreed([_described(scope.world, each, "signature") for each in given])


def _argspec(scope: evaluate.Scope, call: Call) -> Value:
    given = present(scope.value(call.args[0])) if call.args else []
    unbound = [Function(each.ref) if isinstance(each, Function) else each for each in given]
    return _agreed([_described(scope.world, each, "signature") for each in unbound])


def _agreed(described: list[Value]) -> Value:
    """The one answer of all that a function may be. If they differ, the test picks among them."""
    return UNDECIDED if len(set(described)) > 1 else next(iter(described), None)


def _is_async(scope: evaluate.Scope, call: Call) -> Value:
    function = sole(scope.value(call.args[0])) if call.args else None
    if isinstance(function, Function) and scope.world.is_upstream(function.ref.module):
        return Const(scope.world.function(function.ref).is_async, True)
    return None


def _is_awaitable(scope: evaluate.Scope, call: Call) -> Value:
    value = scope.value(call.args[0]) if call.args else None
    if isinstance(value, Builtin) and value.kind == "coroutine":
        return Const(True, True)
    return None if value is None else UNDECIDED


def _is_callable(scope: evaluate.Scope, call: Call) -> Value:
    value = scope.value(call.args[0]) if call.args else None
    answer = truth(value)
    return None if answer is YES and isinstance(value, Const | Module) else from_truth(answer)


def _quantified(decisive: Truth) -> Callable[[evaluate.Scope, Call], Value]:
    """`any` and `all` over probes."""

    def handler(scope: evaluate.Scope, call: Call) -> Value:
        given = scope.value(call.args[0]) if call.args else None
        parts = given.items if isinstance(given, Items) else ()
        if isinstance(given, Builtin) and given.args:
            is_looped = isinstance(given.args[0], Either) and given.args[0].undecided
            parts = options(given.args[0]) if is_looped else given.args[:1]
        answers = set(map(truth, parts))
        if given is UNDECIDED or (UNSURE in answers and decisive not in answers):
            return UNDECIDED
        if decisive in answers or len(answers) == 1:
            return from_truth(decisive if decisive in answers else answers.pop())
        return None

    return handler


def _inspects(scope: evaluate.Scope, call: Call) -> Value:
    """Any other look inside something of upstream's."""
    value = sole(scope.value(call.args[0])) if call.args else None
    if isinstance(value, Class | Instance):
        return UNDECIDED if classes.lineage(scope.world, value.ref).upstream else None
    if isinstance(value, Function):
        value = Module(value.ref.module)
    return UNDECIDED if isinstance(value, Module) and scope.world.is_upstream(value.name) else None


CALLS: dict[str, Callable[[evaluate.Scope, Call], Value]] = {
    "builtins.hasattr": _hasattr,
    "builtins.getattr": _getattr,
    "builtins.callable": _is_callable,
    "builtins.any": _quantified(YES),
    "builtins.all": _quantified(NO),
    "importlib.import_module": _import_module,
    "sys.modules.get": lambda scope, call: either(
        [loaded_module(scope, key) for key in call.args[:1]] + [None]
    ),
    "importlib.util.find_spec": _find_spec,
    "importlib.metadata.version": _installed(str),
    "importlib.metadata.distribution": _installed(Version),
    "pkg_resources.get_distribution": _installed(Version),
    "inspect.signature": _signature,
    "inspect.getfullargspec": _argspec,
    **dict.fromkeys(("inspect.iscoroutinefunction", "asyncio.iscoroutinefunction"), _is_async),
    **dict.fromkeys(
        ("inspect.isawaitable", "inspect.iscoroutine", "asyncio.iscoroutine"), _is_awaitable
    ),
    **dict.fromkeys(
        ("builtins.dir", "builtins.vars", "dataclasses.fields", "inspect.getsource"), _inspects
    ),
}

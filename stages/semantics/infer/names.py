"""Modules and their final namespaces."""

from __future__ import annotations

import builtins

from msgspec.structs import replace

from stages.model.expr import DELETED, UNBOUND, Choice, Expr, Import, Lit, Op
from stages.model.library import ALIASES, BACKPORTS
from stages.model.reasons import Doubt, Opaque, RegisteredModules, RuntimeNames, StarImport
from stages.model.verdict import Ref
from stages.semantics.infer import evaluate, interpret, probes, runtime_names
from stages.semantics.values import (
    MAYBE,
    NO,
    UNDECIDED,
    UNSURE,
    YES,
    Broken,
    Class,
    Const,
    External,
    Found,
    Function,
    Items,
    Missing,
    Module,
    Truth,
    Value,
    decided,
    either,
    options,
    text,
    truth,
)
from stages.world import World, query
from stages.world.roots import STANDARD

_NEVER = 2**30
_LAZY = (RuntimeNames(),)
_IMPLICIT = frozenset(
    {"__name__", "__file__", "__doc__", "__path__", "__package__", "__spec__", "__loader__"}
    | {"__dict__", "__class__", "__builtins__", "__cached__", "__annotations__"}
)


def external(name: str) -> External:
    for old, new in ALIASES.items():
        if name == old or name.startswith(f"{old}."):
            return External(new + name[len(old) :])
    return External(name)


def absolute(world: World, module: str, node: Import) -> str:
    if not node.level:
        return world.meant(module, node.module)
    found = world.module(module)
    parts = module.split(".")
    keep = len(parts) - node.level + bool(found and found[1])
    return ".".join([*parts[: max(keep, 0)], *filter(None, [node.module])])


@query()
def module_named(world: World, name: str) -> Found | Missing:
    if world.module(name) and not (name.partition(".")[0] in BACKPORTS and world.is_context(name)):
        return Found(Module(name), Ref(name))
    if not world.is_upstream(name):
        return Found(external(name), Ref(name))
    parent = name.rpartition(".")[0]
    while parent:
        if (found := world.module(parent)) and world.is_upstream(parent):
            header = world.header(parent)
            if header.aliases_modules or header.error or found[0] == "compiled":
                return Missing("module", Ref(name), (RegisteredModules(parent),))
        parent = parent.rpartition(".")[0]
    return Missing("module", Ref(name))


def imported(world: World, module: str, node: Import, typed: bool) -> Found | Missing:
    """What an import statement in `module` gives."""
    found = _imported(world, module, node, typed)
    is_mended = isinstance(found, Missing) and not node.level and world.is_downstream(module)
    replaced = world.replaced_import(node.module, node.name) if is_mended else None
    return _imported(world, module, replaced, typed) if replaced else found


def _imported(world: World, module: str, node: Import, typed: bool) -> Found | Missing:
    source = absolute(world, module, node)
    found = module_named(world, source)
    if isinstance(found, Missing):
        return found
    if isinstance(found.value, External):
        name = f"{source}.{node.name}" if node.name else source
        return Found(external(name), Ref(source, node.name or ""))
    if world.is_upstream(source) and world.header(source).raises:
        return Missing("module", Ref(source))
    if node.name is None or node.name == "*":
        unparsed = world.is_upstream(source) and world.header(source).error
        return Found(found.value, found.symbol, Doubt.UNPARSED) if unparsed else found
    if source == module and world.module(f"{source}.{node.name}"):
        return module_named(world, f"{source}.{node.name}")
    return attribute(world, source, node.name, typed)


@query(Found(None, Ref(""), Doubt.CYCLE))
def attribute(world: World, module: str, name: str, typed: bool) -> Found | Missing:
    """`module.name`. With `typed`, as a type checker sees it."""
    found = _attribute(world, module, name, typed)
    if isinstance(found, Missing) and (old := world.replaced_import(f"{module}.{name}", None)):
        return _imported(world, module, old, typed)  # `up.new`, after a mended `import up.new`
    if isinstance(found, Missing) and found.opaque and world.stub_has(module, name):
        return Found(None, Ref(module, name))  # the source cannot tell, so the stub is believed
    if isinstance(found, Found) and found.doubt is Doubt.CONDITIONAL:
        return replace(found, doubt=None) if world.stub_has(module, name) else found
    if isinstance(found, Missing) and world.is_context(found.symbol.module):
        return Found(external(f"{module}.{name}"), Ref(module, name))  # context is never blamed
    return found


def _attribute(world: World, module: str, name: str, typed: bool) -> Found | Missing:
    here = Ref(module, name)
    own = bound(world, module, name, typed)
    if isinstance(own, Found) and (not own.doubt or name == "__version__"):
        return _versioned(world, here, own)
    kind, is_package = world.module(module) or ("folder", True)
    if is_package and world.module(f"{module}.{name}"):
        return module_named(world, f"{module}.{name}")
    if isinstance(own, Found):
        return _versioned(world, here, own)
    header = world.header(module)
    if header.error or kind == "compiled":
        return Found(None, here, Doubt.UNPARSED if header.error else Doubt.COMPILED)
    if name in _IMPLICIT:
        return Found(Const(module) if name == "__name__" else None, here)
    if kind == "folder" and not world.is_upstream(module):  # others share a namespace package
        return module_named(world, f"{module}.{name}")
    if (made := runtime_names.makes(world, module, name)) is YES:
        described = None if typed else bound(world, module, name, True)
        return Found(described.value if isinstance(described, Found) else None, here)
    getter = bound(world, module, "__getattr__", False)
    served: Value = Broken(Missing("name", here))
    if isinstance(getter, Found):
        if world.member(Ref(module, "__getattr__"), name):  # a class that a decorator converts
            return _versioned(world, here, Found(None, here))
        served = interpret.serve(world, getter.value, name)
    if served is interpret.REFUSED:
        return Missing("name", here)
    if made is MAYBE or (own and header.dynamic) or not isinstance(served, Broken):
        described = None if typed else bound(world, module, name, True)
        certain = served is not UNDECIDED and not isinstance(served, Broken)
        if isinstance(described, Found):
            value = served if certain and served is not None else described.value
            return _versioned(
                world, here, Found(value, described.symbol, None, () if certain else _LAZY)
            )
        if certain:
            return _versioned(world, here, Found(served, _symbol(served, here)))
        return Missing("name", here, _LAZY)
    return own or Missing("name", here)


def global_value(world: World, module: str, name: str, typed: bool) -> Value:
    """What a name means inside `module`."""
    found = bound(world, module, name, typed)
    if isinstance(found, Found):
        return found.value
    if name in ("__name__", "__package__"):
        return Const(module if name == "__name__" else absolute(world, module, Import("", 1)))
    return External(f"builtins.{name}") if hasattr(builtins, name) else None


@query()
def bound(world: World, module: str, name: str, typed: bool) -> Found | Missing | None:
    """What the module's own statements leave under a name."""
    expr = world.binding(module, name)
    here = Ref(module, name)
    if type(expr) is Op and expr.op == "declared":
        kind = world.module(module)
        expr = Op("typed", (*expr.args, None)) if typed or (kind and kind[0] == "stub") else UNBOUND
    scope = evaluate.Scope(world, module, typed)
    leaves, chosen, unsure = reachable(scope, expr)
    # After `del`, only the star imports that follow it can supply the name.
    skipped = min(map(_stars_before, leaves))
    leaves = [UNBOUND if 0 < _stars_before(leaf) < _NEVER else leaf for leaf in leaves]
    found = [_leaf(scope, here, leaf) for leaf in leaves if leaf not in (UNBOUND, DELETED)]
    doubt = Doubt.CONDITIONAL if len(found) < len(leaves) else None
    starred = from_stars(scope, here, skipped) if UNBOUND in leaves else None
    if starred and (isinstance(starred, Found) or not found):
        # A star import on another path is a fall-back, such as a module of stand-ins.
        is_fallback = isinstance(starred, Found) and starred.doubt == Doubt.CONDITIONAL
        if not (found and is_fallback):
            found.append(starred)
        covers = not is_fallback or any(_covers(expr, star) for star in world.header(module).stars)
        doubt = None if covers and DELETED not in leaves else doubt
    existing = [each for each in found if isinstance(each, Found)]
    if not existing:
        return found[0] if found else None
    first = existing[0]
    if len(found) == 1 and not doubt:
        return Found(decided(first.value), first.symbol, first.doubt) if chosen else first
    if len(existing) < len(found):
        doubt = Doubt.CONDITIONAL
    value = either([each.value for each in existing] + [None] * bool(doubt), unsure)
    # A compiled speed-up is as good as its twin in Python.
    has_twin = any(isinstance(each.value, Function | Class) for each in existing)
    doubts = (e.doubt for e in existing if e.doubt and not (has_twin and e.doubt is Doubt.COMPILED))
    return Found(value, first.symbol, doubt or next(doubts, None))


def reachable(scope: evaluate.Scope, expr: Expr) -> tuple[list[Expr], bool, bool]:
    """The branches that can be taken; whether a probe chose; and whether one was unsure."""
    if type(expr) is not Choice:
        return [expr], False, False
    leaves: list[Expr] = []
    chosen = unsure = False
    pending: list[Expr] = [expr]
    while pending:
        node = pending.pop()
        if not isinstance(node, Choice):
            leaves.append(node)
            continue
        answer = truth(scope.value(node.test))
        chosen |= answer in (YES, NO)
        unsure |= answer is UNSURE
        if answer is not YES:
            pending.append(node.otherwise)
        if answer is not NO:
            pending.append(node.then)
    return leaves, chosen, unsure


def resolve_dotted(world: World, path: str) -> tuple[Value, list[str]]:
    """The longest module that `path` starts with, and the rest of it."""
    parts = path.replace(":", ".").split(".")
    for length in range(len(parts), 0, -1):
        if world.module(name := ".".join(parts[:length])):
            return Module(name), parts[length:]
    found = module_named(world, parts[0])
    return (Broken(found) if isinstance(found, Missing) else None), parts[1:]


def _leaf(scope: evaluate.Scope, here: Ref, expr: Expr) -> Found | Missing:
    world = scope.world
    if not isinstance(expr, Import):
        value = scope.value(expr)
        return Found(value, _symbol(value, here))
    found = imported(world, here.module, expr, scope.typed)
    if isinstance(found, Found):
        return Found(found.value, here) if isinstance(found.value, External) else found
    if world.is_downstream(here.module):
        return Found(Broken(found, True), here)
    is_generated = found.what == "module" and world.is_upstream(here.module)
    return Found(None, here, Doubt.GENERATED) if is_generated else found


def _stars_before(leaf: Expr) -> int:
    """How many of the module's star imports come too early to supply a name."""
    match leaf:
        case Op(op="starred", args=[Lit(text=count)]):
            return int(count)
    return 0 if leaf == UNBOUND else _NEVER


def _covers(binding: Expr, star: Expr) -> bool:
    """Whether a star import runs on just the paths on which a name is not bound."""
    if isinstance(binding, Choice) and isinstance(star, Choice):
        same = binding.test is not None and binding.test == star.test
        return (
            same and _covers(binding.then, star.then) and _covers(binding.otherwise, star.otherwise)
        )
    leaves = Choice not in (type(binding), type(star))
    return leaves and (binding == UNBOUND) != (star == UNBOUND)


def _symbol(value: Value, here: Ref) -> Ref:
    if isinstance(value, Class | Function) and "<locals>" not in value.ref.name:
        return value.ref
    return Ref(value.name) if isinstance(value, Module) else here


def from_stars(scope: evaluate.Scope, here: Ref, skipped: int) -> Found | Missing | None:
    """What a module's star imports, past the first `skipped`, give for a name."""
    world, opaque = scope.world, list[Opaque]()
    maybe: Found | None = None
    for star in reversed(world.header(here.module).stars[skipped:]):
        leaves, _, _ = reachable(scope, star)
        for leaf in leaves:
            if not isinstance(leaf, Import):
                continue
            source = absolute(world, here.module, leaf)
            if here.module.startswith(STANDARD) and not leaf.level:
                source = f"{STANDARD}.{source}"
            if world.is_downstream(here.module) and not world.module(source):
                source = (world.replaced_import(source, "*") or Import(source)).module
            found = _exported(world, source, here.name, scope.typed)
            if isinstance(found, Missing):
                opaque += found.opaque
            elif found and len(leaves) == 1 and not found.doubt:
                return found
            elif found:
                maybe = maybe or Found(found.value, found.symbol, found.doubt or Doubt.CONDITIONAL)
    return maybe or (Missing("name", here, tuple(opaque)) if opaque else None)


def _exported(world: World, module: str, name: str, typed: bool) -> Found | Missing | None:
    """What `from module import *` gives for a name."""
    here, kind = Ref(module, name), world.module(module)
    hidden = Missing("name", here, (StarImport(module),))
    if kind is None or kind[0] == "compiled":
        return None if name.startswith("__") else hidden
    header = world.header(module)
    if header.error:
        return Found(None, here, Doubt.UNPARSED)
    listed = YES if not name.startswith("_") else NO
    exports = bound(world, module, "__all__", False) if name != "__all__" else None
    if isinstance(exports, Found):
        answers = {_lists(option, name) for option in options(exports.value)}
        listed = answers.pop() if len(answers) == 1 else MAYBE
        if listed is YES:
            return attribute(world, module, name, typed)
    if listed is NO or name.startswith("__"):
        return None
    found = bound(world, module, name, typed)
    if listed is MAYBE and isinstance(found, Found):
        return Found(found.value, found.symbol, None, hidden.opaque)
    made = NO if found else runtime_names.makes(world, module, name)
    return Found(None, here) if made is YES else hidden if made is MAYBE else found


def _lists(exports: Value, name: str) -> Truth:
    if not isinstance(exports, Items):
        return MAYBE
    names = [text(item) for item in exports.items]
    return YES if name in names else MAYBE if None in names else NO


def _versioned(world: World, here: Ref, found: Found) -> Found:
    if "version" not in here.name.lower() or not world.is_upstream(here.module):
        return found
    value = probes.version_attribute(world, here, found.value)
    is_stated = here.name == "__version__" and isinstance(value, Const)
    return Found(value, found.symbol, None if is_stated else found.doubt, found.opaque)

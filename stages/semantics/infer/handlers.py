"""What `except` clauses catch, and whether a `try` body gets to its end."""

from __future__ import annotations

import builtins
import sys

from stages.model.expr import TOO_LARGE, Attr, Call, Expr, Import, Op
from stages.model.library import EXCEPTION_BASES, EXCEPTION_NAMES
from stages.semantics import constants
from stages.semantics.binding import mismatches, raised_by
from stages.semantics.infer import evaluate, members, names, probes, signatures
from stages.semantics.values import (
    MAYBE,
    NO,
    UNSURE,
    YES,
    Broken,
    Class,
    Const,
    External,
    Items,
    Missing,
    Module,
    Truth,
    Value,
    present,
    sole,
)

# Code catches these to find out what upstream has, rather than to handle bad data.
_PROBING = frozenset({"ImportError", "AttributeError", "TypeError"})


def catches(scope: evaluate.Scope, types: tuple[Expr, ...], exception: str, depth: int = 4) -> bool:
    """`Op("not")` marks a clause that raises again."""
    raised = _ancestry(exception)
    for expr in types if raised else ():
        node = scope.node(expr)
        reraises = isinstance(node, Op) and node.op == "not"
        if isinstance(node, Op) and node.op == "tuple" and depth:
            if catches(scope, node.args, exception, depth - 1):
                return True
            continue
        is_wrapped = isinstance(node, Op) and node.op in ("not", "star")
        caught = scope.value(node.args[0] if isinstance(node, Op) and is_wrapped else expr)
        if not raised.isdisjoint(_classes(caught)):
            return not reraises
    return False


def import_error(missing: Missing) -> str:
    return "ModuleNotFoundError" if missing.what == "module" else "ImportError"


def succeeds(scope: evaluate.Scope, test: Op) -> Truth:
    """Whether a body runs without reaching one of the given handlers."""
    types, *steps = test.args
    values = [scope.value(step) for step in steps if isinstance(scope.node(step), Call)]
    if values and all(type(value) is Const and constants.is_probe(value) for value in values):
        return YES  # it only asks for upstream's version, and upstream is there
    answers: list[Truth] = []
    for step in steps:
        answer, exception = _attempt(scope, step)
        if answer is None or (exception and not catches(scope, (types,), exception)):
            continue
        if answer is NO:
            return NO
        answers.append(answer)
    if MAYBE in answers or not answers:
        return MAYBE
    if UNSURE in answers:
        return UNSURE
    caught = _classes(scope.value(types))
    narrow = bool(caught) and all(_PROBING & _ancestry(kind) for kind in caught)
    return YES if narrow or None not in steps else MAYBE


def _attempt(scope: evaluate.Scope, step: Expr) -> tuple[Truth | None, str]:
    """Whether one step works, and what it raises if not. None: it says nothing of upstream."""
    world, node = scope.world, scope.node(step)
    if node == TOO_LARGE:
        return UNSURE, ""
    if isinstance(node, Import):
        found = names.imported(world, scope.module, node, scope.typed)
        if isinstance(found, Missing):
            return (UNSURE if found.opaque else NO), import_error(found)
        source = names.absolute(world, scope.module, node)
        if source.partition(".")[0] in sys.stdlib_module_names:
            return None, ""
        if not world.is_upstream(source) and not world.is_upstream(found.symbol.module):
            return MAYBE, "ModuleNotFoundError"
        return (UNSURE if found.doubt else YES), "ModuleNotFoundError"
    if isinstance(node, Attr):
        base = scope.value(node.base)
        answer = probes.has_attribute(world, base, node.name)
        lacking = members.lookup(world, sole(base), node.name)
        if isinstance(lacking, Missing):
            certain = isinstance(base, Module) and not lacking.opaque
            return (NO if certain else answer), "AttributeError"
        return (None if answer is MAYBE else answer), "AttributeError"
    if isinstance(node, Call):
        callee = sole(scope.value(node.func))
        if callee == External("importlib.import_module"):
            answers: dict[type, Truth] = {Broken: NO, Module: YES}
            return answers.get(type(scope.value(step)), MAYBE), "ModuleNotFoundError"
        signature = signatures.signature(world, callee)
        if signature and signature.upstream:
            fails = mismatches(signature, signatures.arguments_of(scope, node))
            return (NO if fails else YES), raised_by(signature, fails)
    return None, ""


def _ancestry(exception: str) -> set[str]:
    """The names of an exception's class and of its bases."""
    if exception in EXCEPTION_BASES:
        return {exception, *_ancestry(EXCEPTION_BASES[exception])}
    return {kind.__name__ for kind in getattr(getattr(builtins, exception, None), "__mro__", ())}


def _classes(value: Value) -> tuple[str, ...]:
    """The names of the known exceptions among those of a clause."""
    if isinstance(value, Items):
        return tuple(kind for item in value.items for kind in _classes(item))
    found = []
    for option in present(value):  # one may be imported from either of two places
        path = option.name if isinstance(option, External) else ""
        path = f"{option.ref.module}.{option.ref.name}" if isinstance(option, Class) else path
        package, last = path.partition(".")[0], path.rpartition(".")[2]
        kind = getattr(builtins, last, None) if path == f"builtins.{last}" else None
        name = kind.__name__ if isinstance(kind, type) else EXCEPTION_NAMES.get((package, last))
        found.append(name or "")
    return (found[0],) if len(set(found)) == 1 and found[0] else ()

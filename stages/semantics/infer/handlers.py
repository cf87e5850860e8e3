"""What `except` clauses catch, and whether a `try` body gets to its end."""

from __future__ import annotations

import builtins
import sys
from dataclasses import FrozenInstanceError

from stages.model.expr import TOO_LARGE, Attr, Call, Expr, Import, Op
from stages.semantics import constants
from stages.semantics.binding import mismatches
from stages.semantics.infer import evaluate, members, names, probes, signatures
from stages.semantics.values import (
    MAYBE,
    NO,
    UNSURE,
    YES,
    Broken,
    Const,
    External,
    Items,
    Missing,
    Module,
    Truth,
    Value,
    sole,
)

# Code catches these to find out what upstream has, rather than to handle bad data.
_PROBING = (ImportError, AttributeError, TypeError)
_FROZEN = FrozenInstanceError.__name__  # attrs has one by that name too


def catches(scope: evaluate.Scope, types: tuple[Expr, ...], exception: str, depth: int = 4) -> bool:
    """`Op("not")` marks a clause that raises again."""
    raised = FrozenInstanceError if exception == _FROZEN else getattr(builtins, exception, None)
    for expr in types if raised else ():
        node = scope.node(expr)
        reraises = isinstance(node, Op) and node.op == "not"
        if isinstance(node, Op) and node.op == "tuple" and depth:
            if catches(scope, node.args, exception, depth - 1):
                return True
            continue
        is_wrapped = isinstance(node, Op) and node.op in ("not", "star")
        caught = scope.value(node.args[0] if isinstance(node, Op) and is_wrapped else expr)
        if raised and issubclass(raised, _classes(caught)):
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
    narrow = bool(caught) and all(issubclass(kind, _PROBING) for kind in caught)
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
            return (NO if fails else YES), "TypeError"
    return None, ""


def _classes(value: Value) -> tuple[type, ...]:
    if isinstance(value, Items):
        return tuple(kind for item in value.items for kind in _classes(item))
    if isinstance(value, External) and value.name.endswith(f".{_FROZEN}"):
        return (FrozenInstanceError,)
    if isinstance(value, External) and value.name.startswith("builtins."):
        kind = getattr(builtins, value.name.removeprefix("builtins."), None)
        return (kind,) if isinstance(kind, type) else ()
    return ()

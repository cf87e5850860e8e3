"""Bases and C3 order, over upstream, downstream and opaque classes alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from stages.model.expr import Expr, Op, dotted
from stages.model.library import EMPTY_BASES
from stages.model.verdict import Ref
from stages.semantics.infer import evaluate
from stages.semantics.values import (
    Broken,
    Built,
    Builtin,
    Class,
    External,
    Form,
    Instance,
    Items,
    Table,
    Value,
    present,
)
from stages.world import World, query

Ancestor = Ref | str  # text names a base that cannot be seen
BROKEN_BASE = "a base whose import fails"


class Lineage(Struct, frozen=True):
    order: tuple[Ancestor, ...]
    refs: tuple[Ref, ...] = ()
    opaque: tuple[str, ...] = ()
    marks: frozenset[str] = frozenset()  # empty bases and metaclasses, such as `abc.ABC`
    metaclass: Ref | None = None
    upstream: Ref | None = None  # its nearest upstream class, which may be itself
    consistent: bool = True
    is_protocol: bool = False
    patterns: tuple[str, ...] = ()  # of the names that it computes


@query(Lineage(("a cycle of bases",), opaque=("a cycle of bases",)))
def lineage(world: World, ref: Ref) -> Lineage:
    facts, scope = world.class_facts(ref), evaluate.Scope(world, ref.module)
    bases = [base for expr in facts.bases for base in _bases(_value(scope, expr), expr)]
    marks = {base for base in bases if isinstance(base, str) and base in EMPTY_BASES}
    is_protocol = "typing.Protocol" in marks
    bases = [base for base in bases if base not in marks]
    parents = [
        lineage(world, base) if isinstance(base, Ref) else Lineage((base,)) for base in bases
    ]
    metaclass = next((parent.metaclass for parent in parents if parent.metaclass), None)
    for keyword, expr in facts.keywords:
        value = scope.value(expr) if keyword == "metaclass" else None
        if isinstance(value, Class):
            metaclass = value.ref
            marks.update(lineage(world, metaclass).opaque)
        elif isinstance(value, External):
            marks.add(value.name)
    merged = _c3([parent.order for parent in parents] + [tuple(bases)])
    # What cannot be seen may be one class under two names, so it proves no conflict.
    order = merged or tuple(dict.fromkeys(a for parent in parents for a in parent.order))
    order = (ref, *[ancestor for ancestor in order if ancestor != ref])
    refs = tuple([ancestor for ancestor in order if isinstance(ancestor, Ref)])
    return Lineage(
        order,
        refs,
        tuple([ancestor for ancestor in order if isinstance(ancestor, str)]),
        frozenset(marks.union(*(parent.marks for parent in parents))),
        metaclass,
        next((ancestor for ancestor in refs if world.is_upstream(ancestor.module)), None),
        merged is not None or any(isinstance(base, str) for base in bases),
        is_protocol,
        tuple(dict.fromkeys(facts.patterns + tuple(p for each in parents for p in each.patterns))),
    )


def is_subclass(world: World, ref: Ref, ancestor: Ancestor) -> bool:
    return ancestor in lineage(world, ref).order


def narrowest(world: World, values: Iterable[Value]) -> list[Value]:
    """Without the bases of others, which mostly come from the bound of a type variable."""
    known = list(values)
    bases = {a for v in known if isinstance(v, Instance) for a in lineage(world, v.ref).refs[1:]}
    return [v for v in known if not (isinstance(v, Instance) and not v.exact and v.ref in bases)]


def is_instance(world: World, value: Value, kind: Value) -> bool:
    if isinstance(value, Instance):
        if isinstance(kind, Instance):
            return is_subclass(world, value.ref, kind.ref)
        return isinstance(kind, Builtin) and is_subclass(world, value.ref, kind.kind)
    if not isinstance(kind, Builtin):
        return False
    if isinstance(value, Builtin | Items):
        return value.kind == kind.kind
    return isinstance(value, Table) and kind.kind == "dict"


def _value(scope: evaluate.Scope, expr: Expr) -> Value:
    while isinstance(expr, Op) and expr.op == "index":
        expr = expr.args[0]
    return scope.value(expr)


def _bases(value: Value, expr: Expr) -> list[Ancestor]:
    known = present(value)
    seen = [option.ref for option in known if isinstance(option, Class)]
    if len(seen) == 1:  # what may stand in for it can have other members
        others = [option.name for option in known if isinstance(option, External)]
        return [*seen, *(name for name in others if not name.startswith("builtins."))]
    match known[0] if len(known) == 1 else None:
        case Form(instance=Instance(ref=ref)):
            return [ref]
        case External(name=name):
            return [name]
        case Broken():
            return [BROKEN_BASE]
        case Built(bases=bases, namespace=namespace):
            found = [base for each in bases for base in _bases(each, None)]
            empty = isinstance(namespace, Table) and not namespace.items and not namespace.open
            return found if empty else [*found, f"the namespace given to {dotted(expr)}"]
    while isinstance(expr, Op) and expr.args:
        expr = expr.args[0]
    return [dotted(expr)]


def _c3(sequences: list[tuple[Ancestor, ...]]) -> tuple[Ancestor, ...] | None:
    if len(sequences) <= 2:
        return sequences[0]
    waiting = Counter(ancestor for sequence in sequences for ancestor in sequence[1:])
    stacks = [list(reversed(sequence)) for sequence in sequences]
    merged: list[Ancestor] = []
    while stacks := [stack for stack in stacks if stack]:
        head = next((stack[-1] for stack in stacks if not waiting[stack[-1]]), None)
        if head is None:
            return None
        merged.append(head)
        for stack in stacks:
            if stack[-1] == head:
                stack.pop()
                if stack:
                    waiting[stack[-1]] -= 1
    return tuple(merged)

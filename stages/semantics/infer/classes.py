"""Bases and C3 order, over upstream, downstream and opaque classes alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from stages.model.expr import Expr, Global, Op, dotted
from stages.model.library import EMPTY_BASES
from stages.model.reasons import BaseCycle, BrokenBase, GivenNamespace, OpaqueBase, OutsideBase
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

Ancestor = Ref | OpaqueBase


class Lineage(Struct, frozen=True):
    order: tuple[Ancestor, ...]
    refs: tuple[Ref, ...] = ()
    opaque: tuple[OpaqueBase, ...] = ()
    marks: frozenset[str] = frozenset()  # empty bases and metaclasses, such as `abc.ABC`
    metaclass: Ref | None = None
    upstream: Ref | None = None  # its nearest upstream class, which may be itself
    consistent: bool = True
    is_protocol: bool = False
    patterns: tuple[str, ...] = ()  # of the names that it computes
    outside: tuple[str, ...] = ()  # the qualified names among `opaque`, such as `enum.Enum`

    @property
    def is_broken(self) -> bool:
        return BrokenBase() in self.opaque


@query(Lineage((BaseCycle(),), opaque=(BaseCycle(),)))
def lineage(world: World, ref: Ref) -> Lineage:
    facts, scope = world.class_facts(ref), evaluate.Scope(world, ref.module)
    bases = [base for expr in facts.bases for base in _bases(world, _value(scope, expr), expr)]
    marks = {b.name for b in bases if isinstance(b, OutsideBase) and b.name in EMPTY_BASES}
    is_protocol = "typing.Protocol" in marks
    bases = [base for base in bases if not (isinstance(base, OutsideBase) and base.name in marks)]
    parents = [
        lineage(world, base) if isinstance(base, Ref) else Lineage((base,)) for base in bases
    ]
    metaclass = next((parent.metaclass for parent in parents if parent.metaclass), None)
    for keyword, expr in facts.keywords:
        value = scope.value(expr) if keyword == "metaclass" else None
        if isinstance(value, Class):
            metaclass = value.ref
            marks.update(lineage(world, metaclass).outside)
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
        tuple([ancestor for ancestor in order if not isinstance(ancestor, Ref)]),
        frozenset(marks.union(*(parent.marks for parent in parents))),
        metaclass,
        next((ancestor for ancestor in refs if world.is_upstream(ancestor.module)), None),
        merged is not None or not all(isinstance(base, Ref) for base in bases),
        is_protocol,
        tuple(dict.fromkeys(facts.patterns + tuple(p for each in parents for p in each.patterns))),
        tuple([ancestor.name for ancestor in order if isinstance(ancestor, OutsideBase)]),
    )


def is_subclass(world: World, ref: Ref, ancestor: Ancestor) -> bool:
    return ancestor in lineage(world, ref).order


def path(world: World, ref: Ref, owner: Ref) -> tuple[str, ...]:
    """The classes from `ref` up to `owner`, where others lie between."""
    order = lineage(world, ref).refs
    between = order[: order.index(owner) + 1] if owner in order else ()
    chain = [each for each in between if each == ref or is_subclass(world, each, owner)]
    return tuple(map(str, chain)) if len(chain) > 2 else ()


def narrowest(world: World, values: Iterable[Value]) -> list[Value]:
    """Without the bases of others, which mostly come from the bound of a type variable."""
    known = list(values)
    bases = {a for v in known if isinstance(v, Instance) for a in lineage(world, v.ref).refs[1:]}
    return [v for v in known if not (isinstance(v, Instance) and not v.exact and v.ref in bases)]


def is_instance(world: World, value: Value, kind: Value) -> bool:
    if isinstance(value, Instance):
        if isinstance(kind, Instance):
            return is_subclass(world, value.ref, kind.ref)
        return isinstance(kind, Builtin) and is_subclass(world, value.ref, OutsideBase(kind.kind))
    if not isinstance(kind, Builtin):
        return False
    if isinstance(value, Builtin | Items):
        return value.kind == kind.kind
    return isinstance(value, Table) and kind.kind == "dict"


def _value(scope: evaluate.Scope, expr: Expr) -> Value:
    while isinstance(expr, Op) and expr.op == "index":
        expr = expr.args[0]
    value = scope.value(expr)
    if value is None and isinstance(expr, Global):  # the class may be for type checkers alone
        return scope.as_types().value(expr)
    return value


def _bases(world: World, value: Value, expr: Expr) -> list[Ancestor]:
    known = present(value)
    seen = [option.ref for option in known if isinstance(option, Class)]
    for shim in seen if len(seen) == len(known) > 1 else ():  # a class, or a shim that extends it
        if all(is_subclass(world, shim, each) for each in seen):
            return [shim]
    if len(seen) == 1:  # what may stand in for it can have other members
        others = [option.name for option in known if isinstance(option, External)]
        return [*seen, *(OutsideBase(name) for name in others if not name.startswith("builtins."))]
    match known[0] if len(known) == 1 else None:
        case Form(instance=Instance(ref=ref)):
            return [ref]
        case External(name=name):
            return [OutsideBase(name)]
        case Broken():
            return [BrokenBase()]
        case Built(bases=bases, namespace=namespace):
            found = [base for each in bases for base in _bases(world, each, None)]
            empty = isinstance(namespace, Table) and not namespace.items and not namespace.open
            return found if empty else [*found, GivenNamespace(dotted(expr))]
    while isinstance(expr, Op) and expr.args:
        expr = expr.args[0]
    return [OutsideBase(dotted(expr))]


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

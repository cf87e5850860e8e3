"""Monkey patches: which sites are patches, and what the join says has been replaced."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from stages.model.expr import FALSE, TRUE, Attr, Call, Expr, Op, children
from stages.model.facts import Site
from stages.model.library import PATCH_OPTIONS, PATCHERS, Patcher
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, functions, members, names
from stages.semantics.values import (
    Broken,
    Class,
    Const,
    External,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Super,
    Table,
    Value,
    options,
    present,
    text,
)
from stages.world import OverBudget

MAX_TURNS = 500  # of a loop over literals


class Assignment(Struct, frozen=True):
    owner: Value  # `Broken` if the way to it is
    name: str
    scope: evaluate.Scope
    expr: Expr
    must_exist: bool = False  # the patcher raises where an assignment would not

    @property
    def value(self) -> Value:
        return self.scope.value(self.expr)


def assignments(scope: evaluate.Scope, site: Site) -> list[Assignment]:
    """The attributes that a `store` or `patcher` site sets."""
    node = scope.rows[site.node]
    if isinstance(node, Op):
        target = scope.node(node.args[0])
        assert isinstance(target, Attr)
        owners = [o for o in present(scope.value(target.base)) if _may_be_upstream(scope, o)]
        if node.op == "update":  # it reads the attribute first, so it adds or replaces nothing
            owners = [owner for owner in owners if isinstance(owner, Instance)]
        return [Assignment(owner, target.name, scope, node.args[1]) for owner in owners]
    assert isinstance(node, Call)
    patcher = _patcher(scope, node)
    if patcher is None:
        return []
    turns = list(islice(_turns(scope, node), MAX_TURNS + 1))
    if len(turns) > MAX_TURNS:
        raise OverBudget
    return [found for turn in turns for found in _by_patcher(turn, node, *patcher)]


def _may_be_upstream(scope: evaluate.Scope, owner: Value) -> bool:
    if isinstance(owner, Instance | Class):
        return classes.lineage(scope.world, owner.ref).upstream is not None
    return isinstance(owner, Module)


def _patcher(scope: evaluate.Scope, call: Call) -> tuple[Patcher, bool] | None:
    """Its parameters, and whether it raises when the target is missing."""
    callee, node, given = scope.value(call.func), scope.node(call.func), dict(call.keywords)
    if isinstance(callee, External) and callee.name in PATCHERS:
        creates = callee.name == "builtins.setattr" or given.get("create") == TRUE
        return PATCHERS[callee.name], not creates
    if isinstance(node, Attr) and node.name == "setattr":  # pytest's fixture
        if getattr(scope.node(node.base), "name", "") != "monkeypatch":
            return None
        named = ("target", "name" if len(call.args) > 2 else None, "value")
        return named, given.get("raising") != FALSE
    if isinstance(callee, Function) and scope.world.is_downstream(callee.ref.module):
        taken = [each.name for each in scope.world.function(callee.ref).parameters]
        own = tuple(taken[callee.receiver is not None :][:3])
        if len(own) == 3 and scope.world.setter(callee.ref) == own:
            return (own[0], own[1], own[2]), False
    return None


def _by_patcher(
    scope: evaluate.Scope, call: Call, parameters: Patcher, must_exist: bool
) -> Iterator[Assignment]:
    given = dict(zip(filter(None, parameters), call.args, strict=False)) | dict(call.keywords)
    target, name, value = (given.get(parameter or "") for parameter in parameters)
    if parameters[1] == "**":
        targets = [(key, new) for key, new in call.keywords if key not in PATCH_OPTIONS]
    elif parameters[1]:
        paths = filter(None, map(text, options(scope.value(name))))
        targets = [(each, value) for each in paths]
    else:
        targets = [("", value)]
    for owner in present(scope.value(target if target is not None else given.get("target"))):
        for path, new in targets:
            if walked := _walk(scope, owner, path):
                yield Assignment(*walked, scope, new, must_exist)


def _turns(scope: evaluate.Scope, call: Call) -> Iterator[evaluate.Scope]:
    """A scope for each turn of the loops over literals that the arguments come from."""
    loops = {
        expr
        for expr in scope.parts(*children(call))
        if isinstance(expr, int)
        and isinstance(node := scope.rows[expr], Op)
        and node.op == "iterate"
    }
    for row in sorted(loops - scope.assumed.keys()):
        if items := _literal_items(scope, children(scope.rows[row])[0]):
            for item in items:
                yield from _turns(scope.assuming(row, item), call)
            return
    yield scope


def _literal_items(scope: evaluate.Scope, source: Expr) -> list[Value]:
    node = scope.node(source)
    view = scope.value(node.func) if isinstance(node, Call) else None
    if isinstance(view, Method) and isinstance(view.receiver, Table) and view.name == "items":
        return [Items("tuple", (Const(key), item)) for key, item in view.receiver.items.items()]
    value = scope.value(source)
    return list(value.items) if isinstance(value, Items) else []


def replacements(scope: evaluate.Scope, attribute: Attr) -> list[Value]:
    """What downstream has put in the place of an attribute of a module, class or instance."""
    world, joined, found = scope.world, scope.joined, list[Value]()
    assert joined
    for base in present(scope.value(attribute.base)):
        if isinstance(base, Module):
            if world.is_upstream(base.name):
                found += [
                    _value(scope, p.value) for p in joined.patches(Ref(base.name, attribute.name))
                ]
        elif isinstance(base, Instance | Class | Super):
            receiver = base.receiver if isinstance(base, Super) else base
            line = classes.lineage(world, receiver.ref)
            order = line.refs if line.upstream else ()
            if isinstance(base, Super) and base.after in order:
                order = order[order.index(base.after) + 1 :]
            for ancestor in order:
                if patches := joined.patches(ancestor.child(attribute.name)):
                    found += [
                        members.bind(world, _value(scope, p.value), receiver) for p in patches
                    ]
                if patches or members.own(world, ancestor, attribute.name):
                    break
    return found


def of_definition(scope: evaluate.Scope, ref: Ref) -> list[Value]:
    """What other modules put in the place of a module's function or class.

    Whether an import sees the patch depends on the order in which modules load.
    """
    assert scope.joined
    return [_value(scope, p.value) for p in scope.joined.patches(ref) if p.module != scope.module]


def _value(scope: evaluate.Scope, ref: Ref | None) -> Value:
    if ref is None:
        return None
    return Class(ref) if scope.world.is_class(ref) else functions.defined(scope.world, ref)


def _walk(scope: evaluate.Scope, owner: Value, path: str) -> tuple[Value, str] | None:
    parts = path.split(".") if path else []
    if (start := text(owner)) is not None:
        if not path:
            start, _, last = start.replace(":", ".").rpartition(".")
            parts = [last]
        owner, rest = names.resolve_dotted(scope.world, scope.world.meant(scope.module, start))
        parts = rest + parts
    elif isinstance(owner, Broken):  # reported where it broke
        return None
    for part in parts[:-1]:
        if not isinstance(owner, Broken):
            owner = members.value_of(scope.world, owner, part, False)
    return (owner, parts[-1]) if parts and owner is not None else None

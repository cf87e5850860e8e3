"""Monkey patches: which sites are patches, and what the join says has been replaced."""

from __future__ import annotations

from msgspec import Struct

from stages.model.expr import TRUE, Attr, Call, Expr, Op
from stages.model.facts import Site
from stages.model.library import PATCHERS
from stages.model.verdict import Ref
from stages.semantics import classes, evaluate, functions, members, names
from stages.semantics.values import (
    Broken,
    Class,
    External,
    Instance,
    Module,
    Super,
    Value,
    options,
    present,
    text,
)


class Assignment(Struct, frozen=True):
    owner: Value  # `Broken` if the way to it is
    name: str
    value: Expr
    must_exist: bool = False  # the patcher raises where an assignment would not


def assignments(scope: evaluate.Scope, site: Site) -> list[Assignment]:
    """The attributes that a `store` or `patcher` site sets."""
    node = scope.rows[site.node]
    if isinstance(node, Op):
        target = scope.node(node.args[0])
        assert isinstance(target, Attr)
        owners = [o for o in present(scope.value(target.base)) if not isinstance(o, Broken)]
        return [Assignment(owner, target.name, node.args[1]) for owner in owners]
    assert isinstance(node, Call)
    patcher = scope.value(node.func)
    if not isinstance(patcher, External) or patcher.name not in PATCHERS:
        return []
    parameters = PATCHERS[patcher.name]
    given = dict(zip(filter(None, parameters), node.args, strict=False)) | dict(node.keywords)
    target, name, value = (given.get(parameter) if parameter else None for parameter in parameters)
    must_exist = patcher.name != "builtins.setattr" and given.get("create") != TRUE
    paths = [text(option) for option in options(scope.value(name))] if parameters[1] else [""]
    found = []
    for owner in present(scope.value(target if target is not None else given.get("target"))):
        for path in paths:
            if path is not None and (walked := _walk(scope, owner, path)):
                found.append(Assignment(*walked, value, must_exist))
    return found


def replacements(scope: evaluate.Scope, attribute: Attr) -> list[Value]:
    """What downstream has put in the place of an attribute of a module, class or instance."""
    world, found = scope.world, []
    for base in present(scope.value(attribute.base)):
        if isinstance(base, Module):
            if world.is_upstream(base.name):
                found += [
                    _value(scope, p.value) for p in world.patches(Ref(base.name, attribute.name))
                ]
        elif isinstance(base, Instance | Class | Super):
            receiver = base.receiver if isinstance(base, Super) else base
            line = classes.lineage(world, receiver.ref)
            order = line.refs if line.upstream else ()
            if isinstance(base, Super) and base.after in order:
                order = order[order.index(base.after) + 1 :]
            for ancestor in order:
                if patches := world.patches(ancestor.child(attribute.name)):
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
    return [_value(scope, p.value) for p in scope.world.patches(ref) if p.module != scope.module]


def _value(scope: evaluate.Scope, ref: Ref | None) -> Value:
    if ref is None:
        return None
    is_class = scope.world.read(("class", ref.module, ref.name, "")) is not None
    return Class(ref) if is_class else functions.defined(scope.world, ref)


def _walk(scope: evaluate.Scope, owner: Value, path: str) -> tuple[Value, str] | None:
    parts = path.split(".") if path else []
    if (start := text(owner)) is not None:
        if not path:
            start, _, last = start.replace(":", ".").rpartition(".")
            parts = [last]
        owner, rest = names.resolve_dotted(scope.world, start)
        parts = rest + parts
    elif isinstance(owner, Broken):  # reported where it broke
        return None
    for part in parts[:-1]:
        if not isinstance(owner, Broken):
            owner = members.value_of(scope.world, owner, part, False)
    return (owner, parts[-1]) if parts and owner is not None else None

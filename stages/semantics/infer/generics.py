"""The type arguments of generic classes: what `T` is in a method of a `Box[Note]`."""

from __future__ import annotations

from stages.model.expr import Call, Expr, Global, Op, dotted
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, types
from stages.semantics.values import Bindings, Form, Instance, Value, sole
from stages.world import World, query

OWNER = "<class>"  # in `Bindings`, in place of a function


def arguments(values: list[Value]) -> tuple[Value, ...]:
    """Those that are kept: classes, without arguments of their own, so that none can grow."""
    kept = tuple(Instance(v.ref) if type(v) is Instance else None for v in map(sole, values))
    return kept if any(kept) else ()


def bindings(world: World, receiver: Value, owner: Ref) -> Bindings:
    """The type variables of `owner`, which is the receiver's class or one of its bases."""
    if type(receiver) is not Instance or not owner.name or not _variables(world, owner):
        return ()
    return _bindings(world, Instance(receiver.ref, args=receiver.args), owner)


@query(())
def _bindings(world: World, instance: Instance, owner: Ref) -> Bindings:
    given = zip(_variables(world, instance.ref), instance.args, strict=False)
    own = tuple(((OWNER, name), Form(value)) for name, value in given if value)
    if instance.ref == owner:
        return own
    scope = evaluate.Scope(world, instance.ref.module, bindings=own)
    for expr in world.class_facts(instance.ref).bases:
        base = types.declared(scope, expr)
        if type(base) is Instance and classes.is_subclass(world, base.ref, owner):
            return _bindings(world, base, owner)
    return ()


@query(())
def _variables(world: World, ref: Ref) -> tuple[str, ...]:
    """In the order of `Generic[...]`, or else that in which the bases have them."""
    found: list[str] = []
    for base in world.class_facts(ref).bases:
        if isinstance(base, Op) and base.op == "index":
            generic, index = base.args
            parts = index.args if isinstance(index, Op) and index.op == "tuple" else (index,)
            names = [dotted(part) for part in parts]
            if dotted(generic).rpartition(".")[2] in ("Generic", "Protocol"):
                return tuple(names)
            found += [dotted(part) for part in parts if _is_variable(world, ref.module, part)]
    return tuple(dict.fromkeys(found))


def _is_variable(world: World, module: str, expr: Expr) -> bool:
    bound = world.binding(module, expr.name) if isinstance(expr, Global) else None
    return isinstance(bound, Call) and dotted(bound).endswith("TypeVar")

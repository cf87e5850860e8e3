"""What a test of a value's type leaves of it: `isinstance`, `TypeGuard` and `TypeIs`."""

from __future__ import annotations

from stages.model.expr import Expr, Op, dotted
from stages.model.verdict import Ref
from stages.semantics.infer import classes, evaluate, types
from stages.semantics.values import (
    UNTYPED,
    Builtin,
    Class,
    Function,
    Items,
    Value,
    either,
    options,
    present,
    sole,
)
from stages.world import World, query


def narrowed(scope: evaluate.Scope, node: Op) -> Value:
    world, value, test = scope.world, scope.value(node.args[0]), scope.node(node.args[1])
    if isinstance(test, Op) and test.op == "predicate":
        function = sole(scope.value(test.args[0]))
        return _by_predicate(world, node, value, function) if type(function) is Function else value
    given = scope.value(node.args[1])
    wanted = [
        option
        for kind in (given.items if isinstance(given, Items) else (given,))
        for option in options(types.instance_of(scope, kind))
    ]
    if node.op == "narrow":
        return either(_matching(world, value, wanted) or wanted)
    return _without(world, value, wanted)


def is_by_predicate(scope: evaluate.Scope, expr: Expr) -> bool:
    """Whether a value has its type from a `TypeGuard`, and so may have other members besides."""
    while isinstance(node := scope.node(expr), Op) and node.op in ("narrow", "exclude"):
        test, before = scope.node(node.args[1]), scope.value(node.args[0])
        if isinstance(test, Op) and test.op == "predicate" and scope.value(expr) != before:
            return True
        expr = node.args[0]
    return False


def _by_predicate(world: World, node: Op, value: Value, function: Function) -> Value:
    promised = _promised(world, function.ref)
    if not promised:
        return value
    is_class = any(isinstance(option, Class) for option in options(value))
    wanted = [each for each in promised if isinstance(each, Class) == is_class] or list(promised)
    if node.op == "exclude":
        return _without(world, value, wanted) if all(wanted) else value
    if matching := _matching(world, value, wanted):
        return either(matching)
    # It is both what it was and what is promised. The class that is in view says more.
    known = [o for o in present(value) if o is not UNTYPED and not isinstance(o, Builtin)]
    is_base = any(classes.is_instance(world, kind, each) for kind in wanted for each in known)
    return value if (known and not is_base) or not all(wanted) else either(wanted)


@query(())
def _promised(world: World, ref: Ref) -> tuple[Value, ...]:
    """What a function's annotation says that its argument is, if it returns true."""
    facts, found = world.function(ref), list[Value]()
    overloads = (world.function(Ref(ref.module, name)) for name in facts.overloads)
    for annotation in (each.annotation for each in (facts, *overloads)):
        if isinstance(annotation, Op) and annotation.op == "index":
            form, kind = annotation.args
            if dotted(form).rpartition(".")[2] in ("TypeGuard", "TypeIs"):
                found += options(types.declared(evaluate.Scope(world, ref.module), kind))
    return tuple(dict.fromkeys(found))


def _matching(world: World, value: Value, wanted: list[Value]) -> list[Value]:
    known = [option for option in options(value) if option and option is not UNTYPED]
    return [o for o in known if any(classes.is_instance(world, o, kind) for kind in wanted)]


def _without(world: World, value: Value, wanted: list[Value]) -> Value:
    if not all(wanted):  # it might have been any of them
        return value if len(present(value)) == 1 else None
    matching = _matching(world, value, wanted)
    return either([option for option in options(value) if option not in matching])

"""What is known of the names that a module makes at run time, from its loops and its stub."""

from __future__ import annotations

from stages.model.expr import Expr, Op
from stages.semantics.infer import evaluate, members
from stages.semantics.values import MAYBE, NO, YES, Class, Items, Table, Truth, Value, options, text
from stages.world import World


def makes(world: World, module: str, name: str) -> Truth:
    """Whether the module writes a name into its own globals."""
    header = world.header(module)
    if not header.dynamic:
        return NO
    scope = evaluate.Scope(world, module)
    answers = {
        _holds(world, option, name, table)
        for table in header.loops
        for option in options(scope.value(table))
    }
    return YES if YES in answers else NO if header.only_loops and answers == {NO} else MAYBE


def _holds(world: World, table: Value, name: str, spelt: Expr) -> Truth:
    """Only what nothing can add to is sure to lack a name: a tuple, an enum, a literal list."""
    match table:
        case Class() if members.is_enum(world, table.ref):
            bound = world.layout(table.ref).bound
            return YES if name in bound else NO if bound else MAYBE
        case Table() if name in table.items:
            return YES
        case Items():
            firsts = (e.items[0] if isinstance(e, Items) and e.items else e for e in table.items)
            keys = set(map(text, firsts))
            is_fixed = table.kind == "tuple" or (isinstance(spelt, Op) and spelt.op == "list")
            return YES if name in keys else NO if is_fixed and None not in keys else MAYBE
    return MAYBE

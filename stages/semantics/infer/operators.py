"""The meaning of each `Op`."""

from __future__ import annotations

from collections.abc import Callable

from stages.model.expr import NONE, Call, Expr, Global, Lit, Op, Operator
from stages.model.library import PYTHONS
from stages.semantics import constants
from stages.semantics.infer import (
    containers,
    evaluate,
    evident,
    handlers,
    narrowing,
    probes,
    proxies,
    stdlib_calls,
    types,
)
from stages.semantics.values import (
    CUT,
    MAYBE,
    NO,
    UNDECIDED,
    UNSURE,
    YES,
    Broken,
    Builtin,
    Class,
    Const,
    Either,
    External,
    Form,
    Instance,
    Items,
    Table,
    Value,
    as_item,
    either,
    from_truth,
    is_none,
    options,
    present,
    text,
    truth,
    widen,
)
from stages.world import World
from stages.world.roots import STANDARD

MAX_ITEMS = 5000
_PYTHON = External("sys.version_info")
_MAIN_TEST = (Global("__name__"), Lit("str", "__main__"))


def operate(scope: evaluate.Scope, node: Op) -> Value:
    return OPERATORS[node.op](scope, node)


def _sequence(scope: evaluate.Scope, node: Op) -> Value:
    items: list[Value] = []
    for arg in node.args:
        if isinstance(arg, Op) and arg.op == "star":
            spread = scope.value(arg.args[0])
            if not isinstance(spread, Items) or len(items) > MAX_ITEMS:
                return Builtin(node.op, (CUT if isinstance(spread, Items) else None,))
            items += spread.items
        else:
            items.append(as_item(scope.value(arg)))
    return Items(node.op, tuple(items))


def _dict(scope: evaluate.Scope, node: Op) -> Value:
    table = Table({})
    for key, item in zip(node.args[::2], node.args[1::2], strict=True):
        if isinstance(key, Op) and key.op == "star":
            table = containers.updated(table, scope.value(item))
        elif isinstance(name := scope.value(key), Const):
            table.items[name.value] = as_item(scope.value(item))
        else:
            table = Table(table.items, True)
    return table


def _edited(scope: evaluate.Scope, node: Op) -> Value:
    value, *given = map(scope.value, node.args)
    rest = given if node.op == "updated" else list(map(as_item, given))
    undecided = isinstance(value, Either) and value.undecided
    return either([containers.edited(node.op, each, rest) for each in options(value)], undecided)


def _index(scope: evaluate.Scope, node: Op) -> Value:
    base, edit = scope.value(node.args[0]), scope.node(node.args[0])
    if type(edit) is Op and edit.op == "with" and edit.args[1] == node.args[1] is not None:
        return scope.value(edit.args[2])  # it was stored there just before
    if base is None:
        return None
    if base == probes.LOADED_MODULES:
        return probes.loaded_module(scope, node.args[1])
    if isinstance(base, External | Class | Form) and types.is_generic(scope.world, base):
        return types.subscripted(scope, base, node.args[1])
    index = scope.node(node.args[1])
    if base == _PYTHON:
        is_prefix = isinstance(index, Op) and index.args[:1] == (NONE,)
        return base if is_prefix else Const(3, True) if index == Lit("int", "0") else None
    if isinstance(index, Op) and index.op == "slice":
        return containers.sliced(scope.world, base, [scope.value(bound) for bound in index.args])
    return containers.item(scope.world, base, scope.value(node.args[1]), scope.running)


def _unpacked(scope: evaluate.Scope, node: Op) -> Value:
    return containers.unpacked(scope.world, scope.value(node.args[0]), scope.value(node.args[1]))


def _union(scope: evaluate.Scope, node: Op) -> Value:
    left, right = map(scope.value, node.args)
    if isinstance(left, Table):
        return containers.updated(left, right)
    if scope.typed or isinstance(left, Class | Form) or isinstance(right, Class | Form):
        return Form(either([types.instance_of(scope, left), types.instance_of(scope, right)]))
    return None


def _add(scope: evaluate.Scope, node: Op) -> Value:
    left, right = map(scope.value, node.args)
    if isinstance(left, Items):
        if isinstance(right, Items) and len(left.items) < MAX_ITEMS:
            return Items(left.kind, left.items + right.items)
        return Builtin(left.kind, (CUT if isinstance(right, Items) else None,))
    if isinstance(left, Builtin) and left.kind == "list":
        return left
    folded = constants.fold(constants.add, left, right)
    texts = {widen(left), widen(right)} if folded is None and not scope.running else set()
    return texts.pop() if texts in ({Builtin("str")}, {Builtin("bytes")}) else folded


def _divide(scope: evaluate.Scope, node: Op) -> Value:
    left = scope.value(node.args[0])
    return left if evident.is_path(left) else None


def _boolean(scope: evaluate.Scope, node: Op) -> Value:
    stops, passes = (NO, YES) if node.op == "and" else (YES, NO)
    possible: list[Value] = []
    for position, arg in enumerate(node.args, 1):
        value = scope.value(arg)
        answer = truth(value, scope.running)
        if answer is stops and (isinstance(value, Const) or not possible):
            return value
        if answer is passes and position < len(node.args):
            continue
        if node.op == "and" and position < len(node.args):
            value = UNDECIDED if answer is UNSURE else None
        possible.append(value)
    return either(possible)


def _not(scope: evaluate.Scope, node: Op) -> Value:
    answer = scope.truth(node.args[0])
    return from_truth({YES: NO, NO: YES}.get(answer, answer))


def _compare(scope: evaluate.Scope, node: Op) -> Value:
    if node.op in ("is", "is not") and (answer := probes.is_default(scope, *node.args)):
        return Const((answer is YES) == (node.op == "is"), True)
    left, right = map(scope.value, node.args)
    if left is None and right is None:
        return None
    if left == _PYTHON:
        answers = {
            constants.compare(node.op, Const(each, True), right, True) for each in _pythons(scope)
        }
        return from_truth(answers.pop()) if answers in ({YES}, {NO}) else None
    if node.args == _MAIN_TEST and scope.world.is_upstream(scope.module):  # it is imported
        return Const(node.op != "==", True)
    if node.op in ("in", "not in") and (name := text(left)):
        answer = probes.is_listed(scope, name, node.args[1])
        if answer is not None:
            return from_truth(answer if node.op == "in" else {YES: NO, NO: YES}.get(answer, answer))
    if left in (None, Builtin("int")) and isinstance(right, Const):
        left = _length(scope, scope.node(node.args[0]))
    answers = {
        constants.compare(node.op, a, b, scope.running)
        for a in options(left)
        for b in options(right)
    }
    if len(answers) == 1 and answers != {MAYBE}:
        return from_truth(answers.pop())
    undecided = any(isinstance(side, Either) and side.undecided for side in (left, right))
    return UNDECIDED if undecided or UNSURE in answers else None


def _pythons(scope: evaluate.Scope) -> tuple[tuple[int, ...], ...]:
    """The standard library's stubs are read for one version; other code may run on any."""
    if not scope.module.startswith(STANDARD):
        return PYTHONS
    return ((*constants.integers(str(scope.world.version(scope.module)).split(".")), 0),)


def _length(scope: evaluate.Scope, node: Expr) -> Value:
    """Code compares `len(result)` to find out which shape upstream gives."""
    if not isinstance(node, Call) or len(node.args) != 1:
        return None
    if scope.value(node.func) != External("builtins.len"):
        return None
    shape = containers.structure(scope.world, scope.value(node.args[0]))
    is_tuple = isinstance(shape, Items) and shape.kind == "tuple"
    return Const(len(shape.items), True) if isinstance(shape, Items) and is_tuple else None


def _typed(scope: evaluate.Scope, node: Op) -> Value:
    """A declared variable. Its value wins where it says more than the declaration can."""
    value = scope.value(node.args[1])
    if type(value) is Instance and proxies.is_proxy(scope.world, value):
        return proxies.declared_as(scope.world, value, types.declared(scope, node.args[0]))
    if _says_more(value):
        return value
    declared = types.declared(scope, node.args[0])
    if isinstance(value, Table) and isinstance(declared, Builtin) and declared.args[1:] == (None,):
        return value
    return declared if present(declared) or (declared is CUT and not value) else value


def _says_more(value: Value) -> bool:
    match value:
        case Table() | Items():
            return bool(value.items)
        case Instance():
            return value.exact
        case Const():
            return value.probe or isinstance(value.value, str)
    return isinstance(value, Broken | Class | Form) or value is UNDECIDED


def _assigned(scope: evaluate.Scope, node: Op) -> Value:
    value = scope.value(node.args[0])
    if text(value) is not None:  # it may name a module or attribute
        return value
    if present(value) and not (isinstance(value, Items | Table) and not value.items):
        return widen(value)
    declared = scope.value(node.args[1])
    return widen(declared) if isinstance(declared, Instance | Builtin | Either) else None


def _comprehension(scope: evaluate.Scope, node: Op) -> Value:
    if node.op == "dict of":
        return Builtin("dict", tuple(widen(scope.value(arg)) for arg in node.args))
    source = scope.value(node.args[-1])
    if constants.is_probe(source):
        element = scope.node(node.args[0])
        if isinstance(element, Call) and stdlib_calls.is_int(scope, element.func):
            return constants.fold(constants.integers, source)
        return UNDECIDED
    return Builtin(
        "list" if node.op == "list of" else "iterator", (widen(scope.value(node.args[0])),)
    )


def _no_value(scope: evaluate.Scope, node: Op) -> None:
    return None


def _protocol(
    action: Callable[[World, Value], Value],
) -> Callable[[evaluate.Scope, Op], Value]:
    def operator(scope: evaluate.Scope, node: Op) -> Value:
        value = scope.value(node.args[0])
        return either([action(scope.world, o) for o in options(value) if not is_none(o)])

    return operator


OPERATORS: dict[Operator, Callable[[evaluate.Scope, Op], Value]] = {
    **dict.fromkeys(("tuple", "list", "set"), _sequence),
    **dict.fromkeys(("with", "without", "updated", "mutated"), _edited),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"), _compare),
    **dict.fromkeys(("and", "or"), _boolean),
    **dict.fromkeys(("narrow", "exclude"), lambda scope, node: narrowing.narrowed(scope, node)),
    **dict.fromkeys(("list of", "iterator of", "dict of"), _comprehension),
    # These have no value. Whoever makes use of one looks at its parts.
    **dict.fromkeys(("star", "slice", "super", "store", "update", "unpack"), _no_value),
    **dict.fromkeys(
        ("discard", "declared", "unbound", "deleted", "starred", "predicate"), _no_value
    ),
    "too large": lambda scope, node: CUT,
    "dict": _dict,
    "index": _index,
    "item": _unpacked,
    "|": _union,
    "+": _add,
    "/": _divide,
    **dict.fromkeys(("operand", "class test", "field"), _no_value),
    "not": _not,
    "typed": _typed,
    "assigned": _assigned,
    "always": lambda scope, node: Const(True, True),
    "never": lambda scope, node: Const(False, True),
    "either": lambda scope, node: either(map(scope.value, node.args)),
    "format": lambda scope, node: constants.formatted([scope.value(arg) for arg in node.args]),
    "succeeds": lambda scope, node: from_truth(handlers.succeeds(scope, node)),
    # `containers` imports this module, so its functions are looked up at the call.
    "iterate": _protocol(lambda world, value: containers.element(world, value)),
    "await": _protocol(lambda world, value: containers.awaited(world, value)),
    "enter": _protocol(lambda world, value: containers.entered(world, value)),
}

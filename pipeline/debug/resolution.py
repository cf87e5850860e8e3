"""How a site's name resolves in one world, step by step.

The answers are the engine's own. This walks the same facts only to say how it came by them.
"""

from collections.abc import Iterator

from pipeline.debug import words
from stages.model.expr import (
    DELETED,
    UNBOUND,
    Attr,
    Call,
    Choice,
    Def,
    Expr,
    Global,
    Import,
    Op,
    Param,
)
from stages.model.facts import Site
from stages.model.reasons import Doubt, Opaque, OutsideBase, any_of
from stages.model.verdict import Outcome, Ref
from stages.semantics.binding import spelled
from stages.semantics.infer import (
    classes,
    definitions,
    evaluate,
    members,
    names,
    patching,
    signatures,
)
from stages.semantics.unit import Unit
from stages.semantics.values import (
    Broken,
    Class,
    External,
    Found,
    Function,
    Instance,
    Missing,
    Module,
    Super,
    Value,
    present,
    sole,
    text,
)
from stages.world import OverBudget, World

_MAX_HOPS = 12
# The argument that gives an operation its value, where that is not the first.
_SOURCE = {"typed": 1}
_TAKEN = {
    "await": "awaiting it gives",
    "iterate": "each of its items is",
    "enter": "`with` gives",
    "index": "the item is",
    "item": "the item is",
    "narrow": "a test of its type makes it",
    "exclude": "a test of its type leaves",
    "typed": "its annotation makes it",
}


def steps(unit: Unit, site: Site, outcome: Outcome | None) -> list[str]:
    found: list[str] = []
    try:
        found += _of_site(unit, site, outcome)
    except OverBudget:
        found.append(str(Doubt.TOO_DEEP))
    return list(dict.fromkeys(found))


def chain(rows: tuple[Expr, ...], row: int) -> Iterator[int]:
    """The rows that a row's value is taken from, nearest first."""
    expr: Expr = row
    while isinstance(expr, int):
        yield expr
        expr = _source(rows[expr])


def _source(node: Expr) -> Expr:
    match node:
        case Attr():
            return node.base
        case Call():
            return node.func
        case Op() if (
            node.op
            in (*_TAKEN, "assigned", "store", "unpack", "discard", "operand", "class test", "field")
            and node.args
        ):
            return node.args[_SOURCE.get(node.op, 0)]
    return None


def _of_site(unit: Unit, site: Site, outcome: Outcome | None) -> Iterator[str]:
    world, node = unit.world, unit.uses.nodes[site.node]
    if site.kind == "class" and isinstance(node, Def):
        yield from _of_class(world, Ref(unit.module, node.name), outcome)
    elif site.kind in ("store", "patcher"):
        yield from _of_patch(unit, site)
    else:
        yield from _of_row(unit, site.node)
        if site.kind == "call" and isinstance(node, Call):
            yield from _of_arguments(unit, node)


def _of_row(unit: Unit, row: Expr, hops: int = _MAX_HOPS) -> Iterator[str]:
    if not isinstance(row, int):
        return
    rows = list(chain(unit.uses.nodes, row))[:_MAX_HOPS]
    for each in reversed(rows):
        yield from _step(unit, each, each == row, hops)


def _step(unit: Unit, row: int, is_last: bool, hops: int) -> Iterator[str]:
    world, rows = unit.world, unit.uses.nodes
    node, value = rows[row], unit.scope.value(row)
    said = words.value(world, value)
    match node:
        case Global():
            yield from _of_name(world, unit.module, node.name, _MAX_HOPS, outermost=True)
        case Import():
            yield from _of_import(world, unit.module, node, _MAX_HOPS)
        case Param():
            yield f"`{node.name}` is a parameter of {Ref('', node.function).plain}: {said}"
        case Attr():
            for base in present(unit.scope.value(node.base)):
                yield from _of_attribute(unit, base, node.name)
        case Call():
            if not is_last:
                yield f"calling {_callee(rows, node)} gives {said}"
        case Choice():
            for branch in (node.then, node.otherwise) if hops > _MAX_HOPS - 2 else ():
                yield from _of_row(unit, branch, hops - 1)
            yield f"its value depends on `{_short(node.test, rows)}`: {said}"
        case Op(op="assigned"):
            yield f"`{_short(row, rows)}` was assigned earlier in this scope: {said}"
        case Op() if node.op in _TAKEN:
            yield f"{_TAKEN[node.op]} {said}"
        case Op() if node.op in ("unpack", "discard"):
            return
        case _:
            yield f"`{_short(row, rows)}` is {said}"


def _callee(rows: tuple[Expr, ...], call: Call) -> str:
    func = rows[call.func] if isinstance(call.func, int) else call.func
    return f"`{func.name if isinstance(func, Attr) else _short(func, rows)}`"


def _short(expr: Expr, rows: tuple[Expr, ...] = ()) -> str:
    return words.shortened(words.spelt(expr, rows), 70)


def _of_import(world: World, module: str, node: Import, hops: int) -> Iterator[str]:
    source = names.absolute(world, module, node)
    found = names.module_named(world, source)
    if isinstance(found, Missing):
        yield f"there is no module {source}{_unseen(found.opaque)}"
    elif isinstance(found.value, External):
        yield f"{source} is neither upstream's nor downstream's"
    elif node.name in (None, "*"):
        yield f"{source} is {words.value(world, found.value)}"
    elif node.name:
        yield from _of_name(world, source, node.name, hops)


def _of_name(
    world: World, module: str, name: str, hops: int, *, outermost: bool = False
) -> Iterator[str]:
    """Follow a module's name through the imports that pass it on."""
    bound, file = world.binding(module, name), words.file_of(world, module)
    leaves, _, _ = names.reachable(evaluate.Scope(world, module), bound)
    leaves = [leaf for leaf in leaves if leaf not in (UNBOUND, DELETED)]
    imports = [leaf for leaf in leaves if isinstance(leaf, Import)]
    if isinstance(bound, Choice):
        paths = f"{len(leaves)} of its bindings" if leaves else "no binding"
        yield f"{file} binds `{name}` under a condition, which leaves {paths}"
    for leaf in imports if hops else ():
        yield f"{file} gets `{name}` by `{words.import_statement(leaf)}`"
        if (names.absolute(world, module, leaf), leaf.name) != (module, name):
            yield from _of_import(world, module, leaf, (hops - 1) // len(imports))
        else:
            yield from _of_import(world, module, Import(f"{module}.{name}"), 0)
    if len(leaves) == len(imports) == 1:
        return
    if outermost and not leaves and not isinstance(names.bound(world, module, name, False), Found):
        value = names.global_value(world, module, name, False)
        yield f"`{name}` is {words.value(world, value)}" if value else f"nothing binds `{name}`"
        return
    found = names.attribute(world, module, name, False)
    if isinstance(found, Missing):
        yield f"{file} has no `{name}`{_unseen(found.opaque)}"
        return
    how = (
        ""
        if leaves or isinstance(found.value, Module) or found.doubt
        else _indirectly(world, module, name)
    )
    doubt = f"; in doubt, as {found.doubt}" if found.doubt else ""
    is_own = getattr(found.value, "ref", None) == Ref(module, name)
    where = "" if is_own or isinstance(found.value, Module) else f" in {file}"
    yield f"`{name}`{where} is{how} {words.value(world, found.value)}{doubt}"


def _indirectly(world: World, module: str, name: str) -> str:
    if isinstance(names.bound(world, module, name, False), Found):
        return ", through a star import,"
    return "" if name.startswith("__") else ", made at run time,"


def _of_attribute(unit: Unit, base: Value, name: str) -> Iterator[str]:
    if isinstance(base, Module):
        yield from _of_name(unit.world, base.name, name, _MAX_HOPS)
    elif isinstance(base, Instance | Class | Super):
        yield from _of_member(unit, base, name)


def _of_member(unit: Unit, base: Instance | Class | Super, name: str) -> Iterator[str]:
    world = unit.world
    ref = base.receiver.ref if isinstance(base, Super) else base.ref
    order = classes.lineage(world, ref).order
    if isinstance(base, Super) and base.after in order:
        order = order[order.index(base.after) + 1 :]
    if len(order) > 1:
        yield f"`{name}` is looked for in {_order(world, order)}"
    found = members.lookup(world, base, name)
    if isinstance(found, members.Place):
        value = found.value or members.value_of(world, base, name, False)
        if isinstance(value, Function) and value.ref == found.symbol:
            what = words.value(world, Function(value.ref, value.mode, Instance(ref)))
        else:
            what = f"{found.symbol.plain}{words.place(world, found.symbol)}"
            what += f": {words.value(world, value)}"
        yield f"`{name}` is {what}" + (f"; in doubt, as {found.doubt}" if found.doubt else "")
    elif isinstance(found, Missing):
        none = "none of them has" if len(order) > 1 else f"{ref.plain} has no"
        yield f"{none} `{name}`{_unseen(found.opaque)}"
    else:
        yield f"`{name}` is not found in a class of upstream's or downstream's"
    for ancestor in order:
        for patch in unit.joined.patches(ancestor.child(name)) if isinstance(ancestor, Ref) else ():
            yield f"{patch.module} assigns to {patch.target.plain}"


def _of_arguments(unit: Unit, call: Call) -> Iterator[str]:
    world, signed = unit.world, False
    if unit.scope.value(call.func) == External("builtins.getattr") and len(call.args) > 1:
        yield from _of_row(unit, call.args[0])
        if name := text(unit.scope.value(call.args[1])):
            for base in present(unit.scope.value(call.args[0])):
                yield from _of_attribute(unit, base, name)
    for callee in present(unit.scope.value(call.func)):
        if found := signatures.signature(world, callee):
            signed = True
            yield f"{found.symbol.plain} takes {spelled(found)}{_unseen(found.opaque, 'more')}"
    if signed:
        given = signatures.arguments_of(unit.scope, call)
        parts = [f"{given.count}{' or more' * given.more_positional} by position"]
        parts += [f"{', '.join(given.keywords)} by keyword"] * bool(given.keywords)
        parts += ["keywords that are not known"] * given.more_keywords
        yield f"the call passes {', and '.join(parts)}"


def _of_class(world: World, ref: Ref, outcome: Outcome | None) -> Iterator[str]:
    for base in world.class_facts(ref).bases:
        while isinstance(base, Op | Attr) and (inner := _source(base)) is not None:
            base = inner
        if isinstance(base, Global):
            yield from _of_name(world, ref.module, base.name, _MAX_HOPS, outermost=True)
        elif isinstance(base, Import):
            yield from _of_import(world, ref.module, base, _MAX_HOPS)
    yield f"the order of {ref.plain} is {_order(world, classes.lineage(world, ref).order)}"
    if outcome is None or outcome.kind != "override":
        return
    if outcome.contract is None:
        yield f"no upstream class among them has `{outcome.part}`"
        return
    yield f"`{outcome.part}` overrides {outcome.symbol.plain}{words.place(world, outcome.symbol)}"
    for each in filter(None, (outcome.symbol, outcome.at)):
        yield from _takes(world, each)


def _of_patch(unit: Unit, site: Site) -> Iterator[str]:
    world, node = unit.world, unit.uses.nodes[site.node]
    target = unit.scope.node(node.args[0]) if isinstance(node, Op) else None
    if isinstance(target, Attr):
        yield from _of_row(unit, target.base)
    for assignment in patching.assignments(unit.scope, site):
        owner = assignment.owner
        yield f"it sets `{assignment.name}` on {words.value(world, owner, placed=False)}"
        if isinstance(owner, Broken):
            continue
        yield from _of_attribute(unit, owner, assignment.name)
        found, replacement = members.lookup(world, owner, assignment.name), assignment.value
        yield f"its new value is {words.value(world, replacement)}"
        for each in (sole(getattr(found, "value", None)), sole(replacement)):
            if isinstance(each, Function):
                yield from _takes(world, each.ref)


def _takes(world: World, ref: Ref) -> Iterator[str]:
    if world.is_function(ref):
        yield f"{ref.plain} takes {spelled(signatures.declared(world, ref))}"


def _order(world: World, order: tuple[classes.Ancestor, ...]) -> str:
    def said(ancestor: classes.Ancestor) -> str:
        if isinstance(ancestor, Ref):
            return ancestor.plain
        is_seen = isinstance(ancestor, OutsideBase) and definitions.class_named(
            world, ancestor.name
        )
        return str(ancestor) if is_seen else f"{ancestor} (cannot be seen)"

    return ", ".join(map(said, order))


def _unseen(opaque: tuple[Opaque, ...], what: str = "it") -> str:
    return f"; {what} may come from {any_of(opaque)}" if opaque else ""

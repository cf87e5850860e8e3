"""Does upstream still know a string that downstream hands to it, or looks up in what it gives?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stages.evidence import lost_texts, namesakes
from stages.evidence.change import Change
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr, Call, Choice, Expr, Global, Lit, Op, Param
from stages.model.facts import Site
from stages.model.reasons import Because, Reason
from stages.model.verdict import Ref
from stages.rules.family import Effect, Family
from stages.semantics.infer import classes, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import MAYBE, Class, Function, Instance, Table, present, sole

FAMILY = Family()
LITERAL_DROPPED = FAMILY.rule(
    "literal-dropped",
    "Upstream no longer holds a string that it is given as a key, an option or a name.",
    Effect("may fail, or be ignored"),
    severity="review",
    keeps_effect=True,
    needs_old=True,
)
_HOLDING = ("tuple", "list", "set", "dict", "star", "or", "with", "updated", "mutated", "+")
_OF_BUILTINS = frozenset(name for kind in (str, dict, list, set) for name in dir(kind))
_ADDERS = frozenset({"update", "append", "extend", "insert", "add"})


class Why(Reason):
    STRING_LEFT = "the line has a string that upstream held at old, and does not at new"
    NOTHING_HOLDS_IT = "nothing in upstream has this string now; see what took its place"
    LEFT_ITS_TABLE = "it left a table that `{}` uses; see whether it is still accepted"
    LEFT_THE_KEYS = "`{}` is filled from `{}`, which lost it; see whether the key is still there"
    NAMES_WHAT_IS_GONE = "`{}` is gone; see whether upstream loads it by this string"


class _Loss(NamedTuple):
    symbol: Ref
    doubt: Because
    proofs: tuple[Proof, ...] = ()


@FAMILY.scans(lost_texts.spelt_in)
def _dropped(
    change: Change, before: Unit, after: Unit, reported: Sequence[Difference]
) -> Iterator[Difference]:
    taken = {each.site for each in reported if each.status == "introduced"}
    for row, given in before.indexed(_texts_by_site):
        site = before.uses.sites[row]
        texts = [e for e in given if row not in taken and lost_texts.is_candidate(change, e)]
        for text in filter(_texts(after, site, is_run=True).__contains__, texts) if texts else ():
            if loss := _is_open(before, after, site, text) and _loss(change, before, site, text):
                message = f"`{loss.symbol.plain}` may no longer know {text!r}"
                remedy = "Use the string that took its place, if any."
                yield Difference(
                    module=after.module,
                    site=row,
                    part=text,
                    kind="call" if site.kind == "call" else "result",
                    failure=LITERAL_DROPPED.failure(loss.symbol, message, remedy, detail=text),
                    because=Why.STRING_LEFT(),
                    severity="review",
                    doubt=loss.doubt,
                    proofs=loss.proofs,
                )


def _texts_by_site(unit: Unit) -> list[tuple[int, list[str]]]:
    sites = ((r, s) for r, s in enumerate(unit.uses.sites) if s.kind in ("call", "index", "key"))
    return [(row, texts) for row, site in sites if (texts := _texts(unit, site))]


def _texts(
    unit: Unit, site: Site, *, holding: Sequence[str] = _HOLDING, is_run: bool = False
) -> list[str]:
    """The strings among a call's arguments or in a subscript, and in the containers there.

    With `is_run`, not those that depend on what upstream is. That costs far more to find.
    """
    node = unit.uses.nodes[site.node]
    pending: list[Expr] = [*node.args[1:]] if isinstance(node, Op) else []
    if isinstance(node, Call):
        pending = [*node.args, *(value for name, value in node.keywords if name)]
    found, seen = [], set[Expr]()
    for expr in pending:  # it grows as it is walked
        if type(expr) is int or type(expr) is Global:
            if expr in seen:
                continue
            seen.add(expr)
        match part := unit.scope.node(expr):
            case Lit(kind="str"):
                found.append(part.text)
            case Op() if part.op in holding:
                pending += part.args
            case Op(op="typed"):
                pending += part.args[1:]
            case Choice() if not is_run or unit.gates.truth(part.test) is MAYBE:
                pending += (part.then, part.otherwise)
            case Global():
                pending.append(unit.world.binding(unit.module, part.name))
    return list(dict.fromkeys(found))


def _is_open(before: Unit, after: Unit, site: Site, text: str) -> bool:
    """Whether the site runs in both worlds, with no test or handler for a missing key."""
    gate = after.gates.at(site.guard)
    if gate.dead or before.gates.at(site.guard).dead or "KeyError" in gate.caught:
        return False
    node = after.uses.nodes[site.node]
    table = after.scope.value(node.args[0]) if isinstance(node, Op) else None
    if isinstance(table, Table) and text in table.items:
        return False
    return all(name != text for _, name in gate.probed)


def _loss(change: Change, unit: Unit, site: Site, text: str) -> _Loss | None:
    old, node = unit.world, unit.uses.nodes[site.node]
    called = _callee(unit, node.func) if isinstance(node, Call) else None
    method = unit.scope.node(node.func) if isinstance(node, Call) else None
    holder = node.args[0] if isinstance(node, Op) else getattr(method, "base", None)
    is_pop = isinstance(node, Call) and getattr(method, "name", "") == "pop" and not node.args[1:]
    if called and members.is_enum(old, called):
        return None  # a look-up in an enum has a verdict
    name = method.name if isinstance(method, Attr) else ""
    if name and not (called or is_pop or name in _ADDERS) and namesakes.is_common(old, name):
        return None  # as `get`, which does without the key, or a logger's `info`
    if _is_keywords(unit, holder) and change.new.world.spelling("upstream", text, "assigned"):
        return None  # it is passed as a keyword, which needs no string
    target = called or (None if holder is None else _source(unit, holder))
    if target or _may_be_upstreams(unit, method):
        if proof := lost_texts.left_upstream(change, old, text, target):
            return _Loss(target or Ref(proof.module), Why.NOTHING_HOLDS_IT(), (proof,))
        if gone := lost_texts.removed_target(change, old, text):
            return _Loss(target or gone, Why.NAMES_WHAT_IS_GONE(gone))
    is_option = text in _texts(unit, site, holding=("or",))  # a container's strings are often data
    if target and is_option and (proof := lost_texts.left_tables_of(change, old, target, text)):
        return _Loss(target, Why.LEFT_ITS_TABLE(target.plain), (proof,))
    is_needed = is_pop or (isinstance(node, Op) and node.op == "index")
    return _lost_key(change, unit, holder, text) if is_needed else None


def _is_keywords(unit: Unit, holder: Expr) -> bool:
    node = unit.scope.node(holder)
    if not isinstance(node, Param):
        return False
    taken = unit.world.function(Ref(unit.module, node.function)).parameters
    return any((each.name, each.kind) == (node.name, "**") for each in taken)


def _lost_key(change: Change, unit: Unit, holder: Expr, key: str) -> _Loss | None:
    """`x.fields[key]`, also on a copy, where `x` is upstream's or of no known type."""
    node = unit.scope.node(holder)
    while isinstance(node, Op | Call):
        copier = unit.scope.node(node.func) if isinstance(node, Call) else None
        if isinstance(copier, Attr) and copier.name == "copy":
            node = unit.scope.node(copier.base)
        elif node.args and (copier == Global("dict") or getattr(node, "op", "") == "without"):
            node = unit.scope.node(node.args[0])
        else:
            return None
    if not isinstance(node, Attr):
        return None
    value = unit.scope.value(node.base)
    owner = sole(value)
    if present(value) and not isinstance(owner, Instance):
        return None
    ref = owner.ref if isinstance(owner, Instance) else None
    if not (table := lost_texts.left_dict(change, unit.world, ref, node.name, key)):
        return None
    return _Loss(table.owner.child(node.name), Why.LEFT_THE_KEYS(node.name, table.plain))


def _callee(unit: Unit, func: Expr) -> Ref | None:
    """The upstream function or class that is called."""
    world = unit.world
    for callee in present(unit.scope.value(func)):
        if isinstance(callee, Function) and world.is_upstream(callee.ref.module):
            return callee.ref
        if isinstance(callee, Class) and world.is_upstream(callee.ref.module):
            return callee.ref
        if isinstance(callee, Class) and (own := signatures.signature(world, callee)):
            return own.upstream and classes.lineage(world, callee.ref).upstream
    return unit.symbol_of(func)


def _source(unit: Unit, expr: Expr) -> Ref | None:
    return unit.symbol_of(expr) or unit.producer_of(expr)


def _may_be_upstreams(unit: Unit, method: Expr) -> bool:
    """Whether a method of an untyped value has a name that upstream defines, and no builtin."""
    if not isinstance(method, Attr) or method.name in _OF_BUILTINS:
        return False
    if present(unit.scope.value(method.base)):
        return False
    return unit.world.is_spelt("upstream", method.name, "definition")

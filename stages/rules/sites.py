"""The table of site kinds: which stage looks at each, what a report calls it, and its checks."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from stages.model.expr import Attr, Call, Def, Expr, Global, Import, Op
from stages.model.facts import SyntaxKind
from stages.model.reasons import Doubt
from stages.model.report import SiteKind
from stages.model.verdict import Outcome, Ref, Unknown
from stages.rules import (
    attributes,
    callbacks,
    calls,
    class_tests,
    enums,
    hooks,
    initialisers,
    operands,
    overrides,
    patches,
    presence,
    requirements,
    results,
    starred,
    subclasses,
)
from stages.rules.family import Judgement
from stages.semantics.unit import Unit
from stages.semantics.values import CUT, Either
from stages.world import OverBudget

Stage = Literal["relate", "import-check", "call-discover"]


class Kind(NamedTuple):
    stage: Stage | None  # None for a site that has no verdict of its own
    public: SiteKind
    # Given the unit, the site's row and its node: the site's one verdict, if it reaches upstream.
    check: Callable[[Unit, int, Any], Judgement | None] | None = None
    # The same, for a site that asks several questions, such as one for each override.
    checks: Callable[[Unit, int, Any], Iterable[Outcome]] | None = None
    subject: Callable[[Any], Expr] | None = None  # the value that its node makes use of
    is_counted: bool = True  # else it counts in a report's `sites` only if it is not ok


def _import(unit: Unit, row: int, node: Import) -> Judgement | None:
    return presence.of_import(unit, row, node) or starred.of_import(unit.world, unit.module, node)


def _name(unit: Unit, row: int, node: Global) -> Judgement | None:
    early = not unit.uses.sites[row].scope
    return starred.of_name(unit.world, unit.module, node.name, "NameError", early=early)


def _attribute(unit: Unit, row: int, node: Attr) -> Judgement | None:
    if (base := unit.scope.value(node.base)) is None:
        return None
    found = attributes.of_attribute(unit, row, node.base, node.name)
    return found or starred.of_attribute(unit.world, base, node.name)


def _call(unit: Unit, row: int, node: Call) -> Iterator[Outcome]:
    if found := calls.of_call(unit, row, node):
        yield from callbacks.of_call(unit, row, node)
        yield Outcome(row, "", "call", *found)


def _use(unit: Unit, row: int, node: Op) -> Judgement | None:
    return enums.of_index(unit, node) or results.of_use(unit, node)


def _class(unit: Unit, row: int, node: Def) -> Iterator[Outcome]:
    for family in (subclasses, initialisers, overrides, hooks):
        yield from family.of_class(unit.world, row, Ref(unit.module, node.name))


_USE = Kind("call-discover", "result", _use, subject=lambda node: node.args[0])
KINDS: dict[SyntaxKind, Kind] = {
    "import": Kind("import-check", "import", _import, requirements.of_import),
    "name": Kind("call-discover", "attribute", _name),
    "attribute": Kind("call-discover", "attribute", _attribute, subject=attrgetter("base")),
    "callee": Kind(
        "call-discover", "call", _attribute, subject=attrgetter("base"), is_counted=False
    ),
    "call": Kind("call-discover", "call", checks=_call, subject=attrgetter("func")),
    "store": Kind("relate", "patch", checks=patches.of_site),
    "patcher": Kind("relate", "patch", checks=patches.of_site),
    "class": Kind("relate", "class", checks=_class),
    "unpack": _USE,
    "index": _USE,
    "await": _USE,
    "iterate": _USE,
    "enter": _USE,
    "discard": _USE._replace(subject=None, is_counted=False),
    "test": Kind(None, "attribute"),
    "operand": Kind("call-discover", "result", operands.of_operand, is_counted=False),
    "class test": Kind("call-discover", "call", class_tests.of_class, is_counted=False),
    "field": Kind("call-discover", "attribute", class_tests.of_field, is_counted=False),
    "key": Kind(None, "result"),
}


def judged(unit: Unit, stage: Stage, rows: Iterable[int] | None = None) -> tuple[Outcome, ...]:
    """The outcomes of the module's sites, or of some of them, that belong to one stage."""
    kinds = {name: kind for name, kind in KINDS.items() if kind.stage == stage}
    outcomes: list[Outcome] = []
    sites = unit.uses.sites
    for row, site in enumerate(sites) if rows is None else ((row, sites[row]) for row in rows):
        if site.kind not in kinds:
            continue
        _, public, check, checks, subject, _ = kinds[site.kind]
        node, count = unit.uses.nodes[site.node], len(outcomes)
        try:
            value = unit.scope.value(subject(node)) if subject else None
            if value is None and check is _attribute:  # most are, and nothing can be said of them
                continue
            if check and (found := check(unit, row, node)):
                outcomes.append(Outcome(row, "", public, found[0], unit.guarded(site, found[1])))
            for outcome in checks(unit, row, node) if checks else ():
                verdict = unit.guarded(site, outcome.verdict)
                is_same = verdict is outcome.verdict
                outcomes.append(outcome if is_same else replace(outcome, verdict=verdict))
            if value is CUT or (type(value) is Either and CUT in value.options):
                part = "<rest>" if len(outcomes) > count else ""
                outcomes.append(Outcome(row, part, public, Ref(""), Unknown(Doubt.TOO_LARGE)))
        except OverBudget:
            outcomes[count:] = [Outcome(row, "", public, Ref(""), Unknown(Doubt.TOO_DEEP))]
    return tuple(outcomes)

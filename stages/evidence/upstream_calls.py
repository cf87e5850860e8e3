"""Upstream's calls that can reach an override or a patch, and what is wrong with each."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import NamedTuple

from stages.evidence import dispatch, namesakes
from stages.evidence.budget import within_budget
from stages.evidence.change import Change, is_class_variable
from stages.evidence.dispatch import Target
from stages.index import call_shapes
from stages.index.call_shapes import Block, Shape
from stages.index.diffs import passed_to_unnamed
from stages.model.expr import Attr, Call, Expr, Global, Import, Lit, Op, children
from stages.model.facts import Focus, Site
from stages.model.library import CALL_METHODS
from stages.model.verdict import Contract, Ref
from stages.semantics.binding import Arguments, Signature, Slot, Wrong, mismatches
from stages.semantics.infer import classes, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import Instance, Value, sole
from stages.world import Joined, OverBudget, World, query

_TEST_MODULE = re.compile(r"(?:^|\.)(?:tests|test_\w+|conftest)(?:\.|$)")


class Problem(NamedTuple):
    """Why a call fails on the replacement. With no `wrong`, unpacking its result fails."""

    wrong: Wrong | None
    name: str = ""


class Caller(NamedTuple):
    module: str
    line: int
    function: str  # the one that makes the call
    callee: tuple[str, ...]  # the names in it: `self.model.run` gives all three
    arguments: Arguments
    unpacked: tuple[int, bool] | None  # how many items it takes from the result, and if starred
    problems: tuple[Problem, ...]
    is_certain: bool  # else its receiver is not known


def callers(side: Joined, contract: Contract, keyword: str = "") -> Iterator[Caller]:
    """All such calls. Modules that spell `keyword` come first."""
    return callers_in(side, contract, _calling(side.world, contract, keyword))


def passing(side: Joined, contract: Contract, name: str, position: int | None) -> Iterator[Caller]:
    """Those that pass a parameter, by its name or at its position, and perhaps some others."""
    world = side.world

    def may_pass(module: str) -> bool:
        blocks = call_shapes.blocks(world.code(module))
        test = partial(Shape.may_pass, name=name, position=position)
        return any(_blocks_calling(world, module, blocks, contract, test))

    return callers_in(side, contract, filter(may_pass, _calling(world, contract, name)))


def _calling(world: World, contract: Contract, keyword: str) -> Iterator[str]:
    found = {m for word in call_words(world, contract) for m in world.spelling("upstream", word)}
    giving = set(world.spelling("upstream", keyword, "assigned") if keyword else ())
    # A constructor may be called where its class is not named, as in `layer_cls(size=1)`.
    others = giving - found if contract.name == "__init__" else set()
    return (
        module
        for module in likeliest(world, contract, found | others, giving)
        if module in found or _passes_to_some_class(world, module, keyword)
    )


def callers_in(side: Joined, contract: Contract, modules: Iterable[str]) -> Iterator[Caller]:
    """Those in the given modules."""
    return _callers_at(side, contract, modules, lambda _: _focus(contract))


def edited_callers(
    change: Change, side: Joined, contract: Contract, modules: Iterable[str]
) -> Iterator[Caller]:
    """Those in the functions that the change edits, where by its text a call may not suit."""
    world, foci, test = side.world, dict[str, Focus](), partial(_may_misfit, contract)
    for module in modules:
        blocks = change.of_edit(call_shapes.edited_blocks, module)[side is change.new]
        if suspect := [*_blocks_calling(world, module, blocks, contract, test)]:
            foci[module] = call_shapes.lines_of(suspect)
    return _callers_at(side, contract, foci, foci.__getitem__)


def _callers_at(
    side: Joined, contract: Contract, modules: Iterable[str], focus_of: Callable[[str], Focus]
) -> Iterator[Caller]:
    world, target, is_whole = side.world, dispatch.target(side, contract), True
    for module in within_budget(modules):
        found, is_decided = _callers_in(world, target, module, focus_of(module))
        is_whole &= is_decided
        for caller in found:
            is_doubtful = caller.problems and not caller.is_certain
            if is_doubtful and _is_for_tests(world, contract.host):
                continue
            if not is_doubtful or not namesakes.suits_a_namesake(
                world, contract.host, contract.name, caller.arguments
            ):
                yield caller
    if not is_whole:
        raise OverBudget


def _is_for_tests(world: World, host: Ref) -> bool:
    """A class in a test or script reaches only the few calls that it is handed to."""
    return world.is_downstream(host.module) and not world.is_shipped(host.module)


def has_same_call(world: World, contract: Contract, caller: Caller) -> bool:
    """Whether another world has that call too: in the same function, with the same arguments."""
    unit = Unit(world, caller.module, _focus(contract))
    return any(
        Ref("", site.scope).last == Ref("", caller.function).last
        and _spelling(unit, call) == caller.callee
        and signatures.arguments_of(unit.scope, call) == caller.arguments
        and _unpacked(unit, site.node) == caller.unpacked
        for site, call in _calls(unit)
    )


def is_awaited(side: Joined, contract: Contract) -> bool:
    """Whether one of the calls is `await x.method()`."""
    for caller in callers(side, contract):
        unit = Unit(side.world, caller.module, _focus(contract))
        here = ((site, call) for site, call in _calls(unit) if site.line == caller.line)
        own = (site.node for site, call in here if _spelling(unit, call) == caller.callee)
        if any(Op("await", (row,)) in unit.uses.nodes for row in own):
            return True
    return False


def call_words(world: World, contract: Contract) -> list[str]:
    """Words of which a file must hold one to make such a call."""
    if _focus(contract):
        return [contract.name]
    owner = contract.host if contract.host.name else contract.original.owner
    return [ref.last for ref in classes.lineage(world, owner).refs if world.is_upstream(ref.module)]


def likeliest(
    world: World, contract: Contract, modules: Iterable[str], first: Iterable[str] = ()
) -> list[str]:
    """The modules in the order in which to search: the original's own, then those that name it."""
    home, ahead = contract.original, set(first)
    naming = set(world.spelling("upstream", home.owner.last))
    return sorted(modules, key=lambda m: (m not in ahead, m != home.module, m not in naming, m))


def never_runs(unit: Unit, site: Site) -> bool:
    place = str(Ref(unit.module, site.scope))
    return any(fnmatchcase(place, pattern) for pattern in unit.world.settings.never_runs)


def _focus(contract: Contract) -> str:
    """The name that a call spells. A constructor and a `forward` are called without theirs."""
    by_name = contract.name != "__init__" and contract.name not in CALL_METHODS.values()
    return contract.name if by_name else ""


def _passes_to_some_class(world: World, module: str, keyword: str) -> bool:
    if f"{keyword}=".encode() not in world.of_code(passed_to_unnamed, module):
        return False
    callees = (each.other for each in world.mentions(module, keyword) if each.kind == "keyword")
    return any(not callee or is_class_variable(callee) for callee in callees)


@query(((), False))
def _callers_in(
    world: World, target: Target, module: str, focus: Focus
) -> tuple[tuple[Caller, ...], bool]:
    """A module's calls, and whether every one that is spelt right could be followed."""
    if _TEST_MODULE.search(module):
        return (), True
    contract, found, is_decided = target.contract, list[Caller](), True
    unit, words = Unit(world, module, focus), call_words(world, contract)
    for site, call in _calls(unit):
        if _is_spelled_right(unit.scope.node(call.func), contract.name, words):
            try:
                found += filter(None, [_caller(unit, site, call, target)])
            except OverBudget:
                is_decided = False
    return tuple(found), is_decided


def _calls(unit: Unit) -> Iterator[tuple[Site, Call]]:
    for site in unit.uses.sites:
        if site.kind == "call" and isinstance(call := unit.uses.nodes[site.node], Call):
            yield site, call


def _spelling(unit: Unit, call: Call) -> tuple[str, ...]:
    names, node = [], unit.scope.node(call.func)
    while isinstance(node, Attr):
        names.append(node.name)
        node = unit.scope.node(node.base)
    return getattr(node, "name", None) or "", *reversed(names)


def _is_spelled_right(callee: Expr, method: str, words: list[str]) -> bool:
    """Most calls are ruled out by name, which saves indexing the modules that they lead to."""
    if not isinstance(callee, Attr | Global | Import):
        return True
    name = callee.name or ""
    if name == method or name in words:
        return True
    if method == "__init__":
        return is_class_variable(name)
    return method in CALL_METHODS.values() and isinstance(callee, Attr)


def _blocks_calling(
    world: World,
    module: str,
    blocks: Iterable[Block],
    contract: Contract,
    test: Callable[[Shape], bool],
) -> Iterator[Block]:
    """The blocks with a call that passes a test and, by the code alone, may be of the contract."""
    focus, words = _focus(contract).encode(), call_words(world, contract)

    def may_be_it(call: Shape) -> bool:
        if call.callee == "__init__":  # as in `super().__init__(...)`, which only a patch can meet
            return contract.name == call.callee and world.is_upstream(contract.host.module)
        callee = Attr(None, call.callee) if call.kind == "attribute" else Global(call.callee)
        return _is_spelled_right(callee, contract.name, words) or (
            call.kind != "attribute" and call_shapes.may_be_variable(call, named())
        )

    named = cache(lambda: world.of_code(call_shapes.named_in, module))
    for block in (each for each in blocks if focus in each.code):
        if any(test(each) and may_be_it(each) for each in call_shapes.shapes(block.code)):
            yield block


def _may_misfit(contract: Contract, call: Shape) -> bool:
    if contract.takes is None or contract.arity is not None or call_shapes.SPREAD in call.keywords:
        return True
    return bool(mismatches(_signature(contract), Arguments(call.positional, call.keywords)))


def _signature(contract: Contract) -> Signature:
    slots = (Slot(p.name, p.kind, p.required, contract.host) for p in contract.takes or ())
    return Signature(tuple(slots), contract.host)


def _caller(unit: Unit, site: Site, call: Call, target: Target) -> Caller | None:
    world, contract = unit.world, target.contract
    reaches = dispatch.by_call(unit, site, call, target)
    if reaches is False or never_runs(unit, site):
        return None
    if unit.gates.at(site.guard).dead and unit.sure_gate(site).dead:
        return None
    arguments = signatures.arguments_of(unit.scope, call)
    if reaches is None and not _suits_original(world, contract, arguments):
        return None
    problems: list[Problem] = []
    if contract.takes is not None:
        wrong = mismatches(_signature(contract), arguments)
        problems = [Problem(w.wrong, w.name) for w in wrong if not _asks_for(unit, site, w.name)]
    if problems and reaches is None and not _is_trusted(unit, site, target):
        problems = [problem for problem in problems if problem.wrong is Wrong.UNEXPECTED]
    if problems and "TypeError" in unit.sure_gate(site).caught:
        problems = []
    unpacked = _unpacked(unit, site.node)
    if contract.arity is not None and unpacked:
        count, is_starred = unpacked
        if count > contract.arity or (count < contract.arity and not is_starred):
            problems.append(Problem(None))
    if problems and unit.sure_gate(site).dead:
        return None
    spelt = site.scope, _spelling(unit, call)
    return Caller(
        unit.module, site.line, *spelt, arguments, unpacked, tuple(problems), bool(reaches)
    )


def _is_trusted(unit: Unit, site: Site, target: Target) -> bool:
    """Whether the positional arguments of a call on an unknown receiver count."""
    if target.contract.name == "__init__":
        return dispatch.is_factory_of(unit, site, target)
    return not namesakes.is_common(unit.world, target.contract.name)


def _asks_for(unit: Unit, site: Site, parameter: str) -> bool:
    """Whether the caller tests for the parameter, as in `if "size" in signature(f).parameters`."""
    tests = [s.node for s in unit.uses.sites if s.kind == "test" and s.scope == site.scope]
    for node in map(unit.scope.node, unit.scope.parts(*tests)):
        if Lit("str", parameter) not in children(node):
            continue
        if isinstance(node, Call):
            return "get" not in _spelling(unit, node)[-1]
        if not isinstance(node, Op) or node.op in ("in", "not in"):
            return True
    return False


def _suits_original(world: World, contract: Contract, arguments: Arguments) -> bool:
    owner = contract.original.owner
    original: Value = members.value_of(world, Instance(owner), contract.original.last, False)
    expected = signatures.signature(world, sole(original))
    if expected is None or mismatches(expected, arguments):
        return False
    # A constructor that takes `**kwargs` would suit a call of anything at all.
    return contract.name != "__init__" or all(map(expected.named, arguments.keywords))


def _unpacked(unit: Unit, call: int) -> tuple[int, bool] | None:
    for site in unit.uses.sites:
        node = unit.uses.nodes[site.node] if site.kind == "unpack" else None
        if isinstance(node, Op) and node.args[0] == call:
            count, starred = (each.text if isinstance(each, Lit) else "" for each in node.args[1:])
            return int(count), starred == "True"
    return None

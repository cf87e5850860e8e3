"""Upstream's own calls and reads, which prove that an override or a patch will fail."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from stages.compare import reach
from stages.compare.delta import Change, source
from stages.model.expr import Attr, Call, Expr, Global, Import, Lit, Op, children
from stages.model.facts import Site
from stages.model.library import CALL_METHODS
from stages.model.verdict import Contract, Ref
from stages.semantics.binding import Arguments, Signature, Slot, mismatches
from stages.semantics.infer import classes, members, signatures
from stages.semantics.unit import Unit
from stages.semantics.values import (
    Instance,
    Value,
    sole,
)
from stages.world import OverBudget, World

MAX_MODULES = 40  # looked into for one question, the likeliest first
_TESTS = re.compile(r"(?:^|\.)(?:tests|test_\w+|conftest)(?:\.|$)")


class Caller(NamedTuple):
    module: str
    line: int
    arguments: Arguments
    problems: tuple[tuple[str, str], ...]  # the binding rule, or "unpack", and the name concerned
    text: bytes
    is_certain: bool  # else its receiver is not known


def callers(delta: Change, world: World, contract: Contract, hint: str = "") -> Iterator[Caller]:
    """Upstream's calls that can reach the replacement. `hint` is a word that they may hold."""
    words = call_words(world, contract)
    found = {module for word in words for module in delta.mentioning(world, word)}
    if hint and contract.name == "__init__":
        found.update(delta.mentioning(world, f"{hint}=")[:MAX_MODULES])
    yield from callers_in(delta, world, contract, _likeliest(world, contract, found, hint))


def callers_in(
    delta: Change, world: World, contract: Contract, modules: Iterable[str]
) -> Iterator[Caller]:
    for module in modules:
        key = (world is delta.new, contract, module)
        if key not in delta.callers:
            delta.callers[key] = [
                caller
                for caller in _callers_in(world, contract, module)
                if caller.is_certain
                or not (caller.problems and _has_rival(delta, world, contract, caller))
            ]
        yield from delta.callers[key]


def _callers_in(world: World, contract: Contract, module: str) -> Iterator[Caller]:
    if not source(world, module) or _TESTS.search(module) or world.header(module).error:
        return
    by_name = contract.name != "__init__" and contract.name not in CALL_METHODS.values()
    uses = world.uses(module, contract.name if by_name else "")
    unit, words = Unit(world, module, contract.name if by_name else ""), call_words(world, contract)
    for site in uses.sites:
        call = uses.nodes[site.node] if site.kind == "call" else None
        if not isinstance(call, Call):
            continue
        if _is_spelled_right(unit.scope.node(call.func), contract.name, words):
            with suppress(OverBudget):
                yield from filter(None, [_caller(unit, site, call, contract)])


def _has_rival(delta: Change, world: World, contract: Contract, caller: Caller) -> bool:
    """Whether an unrelated class has a method that the call would suit as well."""
    name, family = contract.name, set(classes.lineage(world, contract.host).refs)
    family = {ref for ref in family if world.member(ref, name)}
    for module in delta.mentioning(world, f"def {name}(")[:MAX_MODULES] * (name != "__init__"):
        for owner, own in world.interface(module).members.items():
            rival = Ref(module, owner)
            if name in own and family.isdisjoint(classes.lineage(world, rival).refs):
                method = sole(members.value_of(world, Instance(rival), name, False))
                found = signatures.signature(world, method)
                named = found and all(map(found.named, caller.arguments.keywords))
                if found and named and not mismatches(found, caller.arguments):
                    return True
    return False


def _is_spelled_right(callee: Expr, method: str, words: list[str]) -> bool:
    """Most calls are ruled out by name, which saves indexing the modules that they lead to."""
    if not isinstance(callee, Attr | Global | Import):
        return True
    name = callee.name or ""
    if name == method or name in words:
        return True
    if method == "__init__":  # a class in a variable
        return name.lower().endswith(("cls", "class"))
    return method in CALL_METHODS.values() and isinstance(callee, Attr)


def call_words(world: World, contract: Contract) -> list[str]:
    """Words of which a file must hold one to make such a call."""
    if contract.name != "__init__" and contract.name not in CALL_METHODS.values():
        return [contract.name]
    owner = contract.host if contract.host.name else contract.original.owner
    return [ref.last for ref in classes.lineage(world, owner).refs if world.is_upstream(ref.module)]


def readers(
    delta: Change,
    world: World,
    host: Ref,
    name: str,
    *,
    certain: bool = False,
    on_self: bool = True,
) -> Iterator[tuple[str, int]]:
    """Upstream's reads of an attribute on something that may be an instance of `host`.

    With `certain`, only those on a known receiver that no probe guards.
    """
    contract = Contract(name, host.child(name), host)
    for unit, site, node in _reads(world, contract, delta.mentioning(world, f".{name}")):
        if _never_runs(unit, site):
            continue
        with suppress(OverBudget):
            reaches = reach.by_attribute(unit, site, node, contract)
            if not on_self and getattr(unit.scope.node(node.base), "name", "") == "self":
                continue
            if certain:
                reaches = bool(reaches) and not unit.gates.at(site.guard).chosen
            if reaches or (reaches is None and _is_distinctive(name)):
                yield unit.module, site.line


def is_used_only_on_instances(delta: Change, world: World, contract: Contract) -> bool:
    """Whether upstream reads a member, and never from what may be the class itself."""
    found, modules = False, delta.mentioning(world, f".{contract.name}")
    for unit, site, node in _reads(world, contract, modules):
        if reach.by_attribute(unit, site, node, contract) is not False:
            if not isinstance(sole(unit.scope.value(node.base)), Instance):
                return False
            found = True
    return found and len(modules) <= MAX_MODULES


def _reads(
    world: World, contract: Contract, modules: list[str]
) -> Iterator[tuple[Unit, Site, Attr]]:
    """The reads of an attribute with the member's name, on any receiver."""
    for module in _likeliest(world, contract, modules, ""):
        unit = Unit(world, module, contract.name)
        for site in unit.uses.sites:
            node = unit.uses.nodes[site.node] if site.kind in ("attribute", "callee") else None
            if isinstance(node, Attr) and node.name == contract.name:
                yield unit, site, node


def is_called_only_from_replaced(world: World, contract: Contract) -> bool:
    """Whether upstream's classes call it on `self`, in methods that the subclass replaces."""
    line = classes.lineage(world, contract.host).refs if contract.host.name else ()
    for ref in (each for each in line if world.is_upstream(each.module)):
        uses = world.uses(ref.module, contract.name)
        for site in uses.sites:
            node = uses.nodes[site.node] if site.kind == "callee" else None
            calls_it = isinstance(node, Attr) and node.name == contract.name
            is_own = calls_it and site.scope.startswith(f"{ref.name}.")
            if is_own and reach.is_hidden(world, site, contract):
                return True
    return False


def quoting(delta: Change, world: World, name: str) -> tuple[str, int] | None:
    """A call that is given the name as a string, as dispatchers of hooks are."""
    quoted = re.compile(rb"""[(,]\s*(['"])%b\1\s*[,)]""" % re.escape(name.encode()))
    for module in delta.mentioning(world, name) if _is_distinctive(name) else ():
        if found := quoted.search(text := source(world, module)):
            return module, text.count(b"\n", 0, found.end()) + 1
    return None


def _likeliest(world: World, contract: Contract, modules: Iterable[str], hint: str) -> list[str]:
    owner = contract.original.owner.last.encode()

    def rank(module: str) -> tuple[bool, bool, bool, str]:
        text = source(world, module)
        return (
            hint.encode() not in text,
            module != contract.original.module,
            owner not in text,
            module,
        )

    return sorted(modules, key=rank)[:MAX_MODULES]


def _caller(unit: Unit, site: Site, call: Call, contract: Contract) -> Caller | None:
    reaches = reach.by_call(unit, site, call, contract)
    if reaches is False or unit.gates.at(site.guard).dead or _never_runs(unit, site):
        return None
    arguments = signatures.arguments_of(unit.scope, call)
    if reaches is None and not _suits_original(unit.world, contract, arguments):
        return None
    slots = tuple(Slot(p.name, p.kind, p.required, contract.host) for p in contract.takes or ())
    wrong = (
        mismatches(Signature(slots, contract.host), arguments) if contract.takes is not None else []
    )
    problems = [(rule, name) for rule, name, _ in wrong]
    if "TypeError" in unit.gates.at(site.guard).caught:
        problems = []
    problems = [problem for problem in problems if not _asks_for(unit, site, problem[1])]
    if reaches is None and not (
        _is_distinctive(contract.name) and reach.is_trusted(unit, site, contract)
    ):
        problems = [problem for problem in problems if problem[0] == "call-unexpected-keyword"]
    if contract.arity is not None and _unpacks_otherwise(unit, site.node, contract.arity):
        problems.append(("unpack", ""))
    lines = source(unit.world, unit.module).splitlines() if problems else []
    text = b"\n".join(lines[site.line - 1 : site.end_line])
    return Caller(unit.module, site.line, arguments, tuple(problems), text, bool(reaches))


def _asks_for(unit: Unit, site: Site, parameter: str) -> bool:
    """Whether the caller tests for the parameter by name, as it does to suit older overrides."""
    pending: list[Expr] = [
        each.node for each in unit.uses.sites if each.kind == "test" and each.scope == site.scope
    ]
    for expr in islice(pending, 500):  # it grows as it is walked
        node = unit.scope.node(expr)
        if Lit("str", parameter) in children(node) and getattr(node, "op", "in").endswith("in"):
            return "get" not in getattr(unit.scope.node(getattr(node, "func", None)), "name", "")
        pending += children(node)
    return False


def _never_runs(unit: Unit, site: Site) -> bool:
    place = str(Ref(unit.module, site.scope))
    return any(fnmatchcase(place, pattern) for pattern in unit.world.settings.never_runs)


def _suits_original(world: World, contract: Contract, arguments: Arguments) -> bool:
    owner = contract.original.owner
    original: Value = members.value_of(world, Instance(owner), contract.original.last, False)
    expected = signatures.signature(world, sole(original))
    if expected is None or mismatches(expected, arguments):
        return False
    # A constructor that takes `**kwargs` would suit a call of anything at all.
    return contract.name != "__init__" or all(map(expected.named, arguments.keywords))


def _unpacks_otherwise(unit: Unit, call: int, arity: int) -> bool:
    for site in unit.uses.sites:
        node = unit.uses.nodes[site.node] if site.kind == "unpack" else None
        if isinstance(node, Op) and node.args[0] == call:
            count, starred = (each.text if isinstance(each, Lit) else "" for each in node.args[1:])
            return int(count) > arity if starred == "True" else int(count) != arity
    return False


def _is_distinctive(name: str) -> bool:
    """On an unknown receiver, a short name is likely to be someone else's."""
    return "_" in name.strip("_") or len(name) > 9 or name == "__init__"

"""The rules that compare two worlds directly: the line runs in both, and means something else."""

from msgspec.structs import replace

from stages.compare import conditions, hints, questions
from stages.model.difference import Difference, Proof
from stages.model.expr import Attr, Call, Expr, Global, Op, Param, children
from stages.model.facts import Site
from stages.model.verdict import Failure, Ok, Outcome, Ref
from stages.rules import calls, results
from stages.semantics import presence_tests
from stages.semantics.infer import classes, functions, members
from stages.semantics.unit import Unit
from stages.semantics.values import Instance, sole


def between(before: Unit, after: Unit, old: Outcome, new: Outcome) -> Difference | None:
    was, now = old.verdict, new.verdict
    assert isinstance(was, Ok) and isinstance(now, Ok)
    site, symbol = after.uses.sites[new.site], new.symbol
    gate = after.gates.at(site.guard)
    if gate.dead or before.gates.at(site.guard).dead:
        return None
    node = after.uses.nodes[site.node]
    found = Difference(
        module=after.module,
        site=new.site,
        kind=new.kind,
        failure=Failure("", "", symbol, "", exception=""),
        severity="review" if gate.doubt else "break",
        reason=gate.doubt,
        was=old.symbol,
        now=symbol,
    )

    def saying(rule: str, detail: str, message: str, remedy: str) -> Difference:
        return replace(
            found, failure=Failure(rule, detail, symbol, f"`{symbol.plain}` {message}", remedy, "")
        )

    if site.kind == "attribute" and not was.traits and now.traits == ("method",):
        is_called = any(
            site.node in presence_tests.forms(after.scope, each) for each in after.callees
        )
        if is_called or _is_probed(after, site.node):
            return None
        changed = saying("member-became-method", "", "is now a method", "Call it.")
        return None if questions.is_provided_for(before, after, changed) else changed
    if site.kind == "call" and isinstance(node, Call):
        if moved := calls.drift(was, now) or _retyped(before, after, node, was, now):
            position, name, other = moved
            if position < len(node.args) and _spelled(after, node.args[position]) == other:
                return None  # it is written for new
            message = f"now takes `{other}` where this call passes `{name}`"
            repair = hints.named_arguments(after, node, position, calls.landed(was))
            remedy = "Pass the arguments by keyword." if repair else f"Pass `{other}` there."
            drifted = saying("call-positional-drift", name, message, remedy)
            if _is_kept_as_alias(before, after, node, name):
                return None
            if reason := _may_be_meant(before, after, node, name, other):
                return replace(drifted, severity="review", reason=reason)
            return replace(drifted, repair=repair)
        if (
            calls.is_async(was) is False
            and calls.is_async(now)
            and _is_plain_value(before, after, site.node)
            and not _is_handed_back(after, site, symbol)
        ):
            return saying("result-not-awaited", "", "is now `async`", "Await it.")
    kinds = results.reshaped(was, now) if new.kind == "result" else ""
    if kinds and not _suits_new(after, site.node):
        remedy = "Take the result apart as upstream now builds it."
        changed = saying(
            "result-shape-changed", "", f"gives items of another kind: {kinds}", remedy
        )
        call = after.call_behind(new.site)
        if call is None or after.uses.sites[call].line == site.line:
            return changed
        # Nothing fails at any one use, and the call is where all of them are mended.
        proof = Proof("downstream", after.module, site.line, "its items are read here")
        return replace(changed, site=call, proofs=(proof,))
    return None


def _spelled(unit: Unit, argument: Expr) -> str:
    node = unit.scope.node(argument)
    return node.name.lstrip("_") if isinstance(node, Param | Attr | Global) else ""


def _suits_new(unit: Unit, item: int) -> bool:
    """Whether downstream reads, on an item of a result, a member that the new kind of item has."""
    value = sole(unit.scope.value(item))
    reads = (node for node in unit.uses.nodes if isinstance(node, Attr) and node.base == item)
    return any(isinstance(members.lookup(unit.world, value, r.name), members.Place) for r in reads)


def _retyped(
    before: Unit, after: Unit, call: Call, was: Ok, now: Ok
) -> tuple[int, str, str] | None:
    """A new name is no mere rename if it comes with another class than the argument has."""
    old, new = hints.signature_of(before, call), hints.signature_of(after, call)
    names = zip(calls.landed(was), calls.landed(now), call.args, strict=False)
    for position, (name, other, arg) in enumerate(names) if old and new else ():
        slots = old and old.named(name), new and new.named(other)
        if name == other or not (slots[0] and slots[1]):
            continue
        earlier = sole(functions.parameter(before.world, slots[0].symbol, name))
        wanted = sole(functions.parameter(after.world, slots[1].symbol, other))
        given = sole(after.scope.value(arg))
        if isinstance(wanted, Instance) and isinstance(given, Instance):
            world, line = after.world, classes.lineage(after.world, wanted.ref)
            fits = classes.is_instance(world, given, wanted) or given.ref in line.refs
            if classes.is_instance(before.world, given, earlier) and not (fits or line.is_protocol):
                return position, name, other
    return None


def _is_kept_as_alias(before: Unit, after: Unit, call: Call, name: str) -> bool:
    """A parameter was renamed, and the function calls its old name deprecated."""
    old, new = hints.signature_of(before, call), hints.signature_of(after, call)
    now = new and new.named(name)
    if not (old and new and now and now.kind == "keyword" and not now.required):
        return False
    ref, upstream = now.symbol, after.world
    first, last = upstream.interface(ref.module).places.get(ref.name, (1, 0))
    lines = upstream.source(ref.module).splitlines()[first - 1 : last]
    is_rename = len(old.positional) == len(new.positional)
    return is_rename and any(
        b"deprecat" in each.lower() and name.encode() in each for each in lines
    )


def _may_be_meant(before: Unit, after: Unit, call: Call, name: str, other: str) -> str:
    old, new = hints.signature_of(before, call), hints.signature_of(after, call)
    was, now = old and old.named(name), new and new.named(name)
    if was and now and was.required and not now.required and now.kind == "keyword":
        return f"`{name}` may be kept only as a deprecated spelling"
    earlier, later = old and old.named(other), new and new.named(other)
    if (
        was
        and earlier
        and later
        and later.required
        and not (now or was.required or earlier.required)
    ):
        return f"`{name}` may have been an older spelling of `{other}`"
    if new and after.world.module(new.symbol.module) in (("stub", False), ("stub", True)):
        return "the signature comes from a stub, and compiled code may go by types instead"
    return ""


def _is_probed(unit: Unit, row: int) -> bool:
    """`callable(x.y)` shows that downstream is ready for both."""
    return any(
        isinstance(node, Call) and row in node.args and questions.asks_kind(unit.scope, node)
        for node in unit.uses.nodes
    )


def _is_handed_back(unit: Unit, site: Site, callee: Ref) -> bool:
    """An override or patch that returns the original's coroutine leaves awaiting to upstream."""
    world, ref = unit.world, Ref(unit.module, site.scope)
    if all(each.value != site.node for each in unit.uses.exits.get(site.scope, ())):
        return False
    return not world.function(ref).is_async and conditions.replaces(world, ref, callee.last)


def _is_plain_value(before: Unit, after: Unit, row: int) -> bool:
    """Whether a call's result is used as a value, in a way that has no site of its own."""
    earlier = before.scope.value(row)
    if getattr(earlier, "kind", "") in ("coroutine", "awaitable"):
        return False
    for node in after.uses.nodes:
        if row in children(node):
            if isinstance(node, Op) and node.op in (
                "await",
                "discard",
                "unpack",
                "index",
                "iterate",
                "enter",
            ):
                return False
            callee = (
                getattr(after.scope.value(node.func), "name", "") if isinstance(node, Call) else ""
            )
            if (
                callee.startswith(("asyncio.", "inspect.", "anyio.", "trio."))
                or getattr(node, "base", None) == row
            ):
                return False
            if isinstance(node, Call) and "await" in str(after.scope.node(node.func)).lower():
                return False
    return True

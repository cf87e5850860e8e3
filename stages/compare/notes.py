"""Notes: changes that break no interface, but that a maintainer may want to read."""

import ast
from collections.abc import Iterator

from stages.compare.delta import Change, source
from stages.index.parse import ParseFailure, parse
from stages.model.difference import Difference
from stages.model.expr import Attr, Import
from stages.model.facts import Site
from stages.model.library import DEPRECATION_WARNINGS, DEPRECATORS
from stages.model.verdict import Failure, Ok, Outcome, Ref
from stages.semantics.infer import names
from stages.semantics.unit import Unit
from stages.semantics.values import NO, YES, Found, Module
from stages.world import World

_MOVE_OFF = "Move off it before it is removed."


def of_outcome(delta: Change, after: Unit, old: Outcome, new: Outcome) -> Iterator[Difference]:
    assert delta.old
    site = after.uses.sites[new.site]
    if not isinstance(new.verdict, Ok) or new.kind in ("result", "class"):
        return
    asked = _asked_of_module(after, site)
    touched = {old.symbol.module, new.symbol.module, asked.module} & delta.changed_set
    if not touched or after.gates.at(site.guard).dead:
        return

    def note(rule: str, message: str, remedy: str) -> Difference:
        failure = Failure(rule, "", new.symbol, message, remedy, "")
        return Difference(
            module=after.module,
            site=new.site,
            kind=new.kind,
            failure=failure,
            severity="note",
            at=new.at,
            was=old.symbol,
            now=new.symbol,
        )

    if _is_shimmed(delta.new, asked) and not _is_shimmed(delta.old, asked):
        yield note("target-deprecated", f"`{asked}` is now deprecated", _MOVE_OFF)
        return
    before, now = _text(delta.old, old.symbol), _text(delta.new, new.symbol)
    if before == now or site.kind == "callee":
        return
    if new.contract and new.contract.takes is not None and _body(before) != _body(now):
        yield note(
            "body-changed",
            f"the body of `{new.symbol.plain}` changed",
            "See whether this needs the same change.",
        )
    if new.kind != "import" and _is_deprecated(now) and not _is_deprecated(before):
        yield note("target-deprecated", f"`{new.symbol.plain}` is now deprecated", _MOVE_OFF)


def of_guards(before: Unit, after: Unit) -> Iterator[Difference]:
    symbol = Ref(after.world.roots.snapshots("upstream")[0].manifest.name)
    for row, site in enumerate(after.uses.sites):
        if site.kind == "test" and {
            before.gates.truth(site.node),
            (now := after.gates.truth(site.node)),
        } == {YES, NO}:
            failure = Failure(
                "guard-obsolete",
                "",
                symbol,
                f"this condition is now always {now.value}",
                "Drop the other branch once old is no longer supported.",
                "",
            )
            yield Difference(
                module=after.module, site=row, kind="attribute", failure=failure, severity="note"
            )


def _asked_of_module(unit: Unit, site: Site) -> Ref:
    """The module and name that an import or attribute spells, wherever that leads."""
    node = unit.uses.nodes[site.node]
    if isinstance(node, Import) and node.name:
        return Ref(names.absolute(unit.world, unit.module, node), node.name)
    if isinstance(node, Attr) and isinstance(base := unit.scope.value(node.base), Module):
        return Ref(base.name, node.name)
    return Ref("")


def _is_shimmed(world: World, asked: Ref) -> bool:
    """Whether only a `__getattr__` that warns serves the name."""
    if not asked.name or not world.is_upstream(asked.module) or world.module(str(asked)):
        return False
    if isinstance(names.bound(world, asked.module, asked.name, False), Found):
        return False
    shim = _text(world, Ref(asked.module, "__getattr__"))
    return any(word.encode() in shim for word in DEPRECATION_WARNINGS)


def _text(world: World, ref: Ref) -> bytes:
    """A function's text with its decorators; of a class, only those."""
    text = source(world, ref.module)
    facts = world.interface(ref.module) if text else None
    if not facts or (ref.name not in facts.functions and ref.name not in facts.classes):
        return b""
    (first, last), lines = facts.places[ref.name], text.splitlines(keepends=True)
    start = first - 1
    decorators = len((facts.functions.get(ref.name) or facts.classes[ref.name]).decorators)
    while decorators and start:
        start -= 1
        decorators -= lines[start].lstrip().startswith(b"@")
    return b"".join(lines[start : last if ref.name in facts.functions else first])


def _body(text: bytes) -> list[str]:
    """Without its signature, docstring, comments and layout."""
    try:
        node: ast.AST = parse(b"if 1:\n" + text if text[:1].isspace() else text).body[0]
    except (ParseFailure, IndexError):
        return []
    node = node.body[0] if isinstance(node, ast.If) else node
    body = getattr(node, "body", [])
    return [
        ast.dump(s)
        for s in body
        if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
    ]


def _is_deprecated(text: bytes) -> bool:
    marks = [line.strip() for line in text.splitlines() if line.lstrip().startswith(b"@")]
    decorated = any(
        word.encode() in mark.partition(b"(")[0] for mark in marks for word in DEPRECATORS
    )
    # A warning under a condition is about an argument, not about the function.
    indents = [len(line) - len(line.lstrip()) for line in text.splitlines() if b"warn(" in line]
    margin = len(text) - len(text.lstrip())
    warns = any(word.encode() in text for word in DEPRECATION_WARNINGS) and any(
        i <= margin + 4 for i in indents
    )
    return decorated or warns

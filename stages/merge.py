"""The merge stage: one sorted list of findings, grouped by cause, with text and upstream lines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import NamedTuple

from msgspec import Struct

from stages.index.parse import decode_lines
from stages.model.difference import Compared, Difference
from stages.model.facts import Site
from stages.model.manifest import Entry
from stages.model.report import Consequence, Definition, Evidence, Finding, Unreadable
from stages.model.verdict import Ref
from stages.rules.catalog import RULES
from stages.rules.family import raises
from stages.semantics.binding import spelled
from stages.semantics.infer import signatures
from stages.semantics.values import Class
from stages.world import World

_RANKS = {
    name: rank
    for order in (
        ("introduced", "preexisting", "fixed"),
        ("break", "review", "note"),
        ("import", "reached", "silent"),
    )
    for rank, name in enumerate(order)
}


class Merged(Struct, frozen=True):
    findings: tuple[Finding, ...] = ()
    sites: int = 0
    unknown: dict[str, int] = {}
    unreadable: tuple[Unreadable, ...] = ()
    is_partial: bool = False  # only the modules that the change may concern were examined


class _Span(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


def merge(
    old: World | None,
    new: World,
    compared: Mapping[str, Compared],
    unreadable: Iterable[Unreadable],
) -> Merged:
    texts = _Texts()
    findings: dict[str, Finding] = {}
    unknown: Counter[str] = Counter()
    for module in sorted(compared):
        unknown.update(compared[module].unknown)
        for difference in compared[module].differences:
            finding = _finding(old, new, difference, texts)
            findings.setdefault(f"{finding.status} {finding.fingerprint}", finding)
    return Merged(
        ordered(findings.values()),
        sum(each.sites for each in compared.values()),
        dict(sorted(unknown.items(), key=lambda item: (-item[1], item[0]))),
        tuple(sorted(set(unreadable))),
    )


def ordered(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The shipped packages' first, and then worst first, with the findings of a cause together."""

    def rank(finding: Finding) -> tuple[int, int]:
        return _RANKS[finding.severity], _RANKS[finding.consequence]

    listed = list(findings)
    worst: dict[tuple[str, str], tuple[int, int]] = {}
    for finding in sorted(listed, key=rank):
        worst.setdefault((finding.status, finding.cause), rank(finding))
    return tuple(
        sorted(
            listed,
            key=lambda f: (
                not f.shipped,
                _RANKS[f.status],
                worst[f.status, f.cause],
                f.cause,
                rank(f),
                f.file,
                f.line,
                f.column,
                f.rule,
            ),
        )
    )


def definitions_of(world: World, refs: Iterable[Ref]) -> dict[Ref, Definition | None]:
    """Where upstream defines each name, as a finding gives it."""
    texts = _Texts()
    return {ref: _definition(world, ref, texts) for ref in refs}


class _Texts:
    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}
        self._identities: dict[tuple[str, str], dict[int, str]] = {}

    def lines(self, world: World, module: str) -> list[str]:
        blob = _entry(world, module).blob
        if blob not in self._lines:
            self._lines[blob] = decode_lines(world.source(module))
        return self._lines[blob]

    def identity(self, world: World, module: str, row: int) -> str:
        """What tells a site from all others in its file, without a line number."""
        sites, lines = world.uses(module).sites, self.lines(world, module)
        kind = sites[row].kind
        if (module, kind) not in self._identities:
            found = self._identities[module, kind] = {}
            seen: Counter[str] = Counter()
            for at, site in enumerate(sites):
                if site.kind == kind:
                    text = f"{kind} {site.scope} {_text(site, lines)}"
                    found[at] = f"{text} {seen[text]}"
                    seen[text] += 1
        return self._identities[module, kind][row]

    def line(self, world: World, module: str, number: int) -> str:
        lines = self.lines(world, module)
        return lines[number - 1] if 0 < number <= len(lines) else ""


def _finding(old: World | None, new: World, found: Difference, texts: _Texts) -> Finding:
    failure, sites = found.failure, new.uses(found.module).sites
    site, rule = sites[found.site], RULES[failure.rule]
    module = found.at.module if found.at else found.module
    lines = texts.lines(new, module)
    path = _entry(new, module).path
    if found.at:
        span, identity = _definition_span(new, found.at, lines), found.at.name
    else:
        span, identity = _span(site, lines), texts.identity(new, module, found.site)
    is_missing = rule.is_removal and found.kind != "result"
    symbol = (found.was if is_missing else None) or failure.symbol
    problem = rule.identity or f"{failure.rule} {failure.detail}"
    silent = rule.silent and not failure.exception
    on_import = not site.scope and (
        rule.on_creation
        or (found.kind not in ("override", "class") and (failure.exception or found.kind == "call"))
    )
    consequence: Consequence = "silent" if silent else "import" if on_import else "reached"
    sides = {"old": old, "new": new, "downstream": new}
    return Finding(
        rule=failure.rule,
        severity=found.severity,
        status=found.status,
        file=path,
        line=span.line,
        column=span.column,
        end_line=span.end_line,
        end_column=span.end_column,
        symbol=str(symbol),
        message=failure.message,
        cause=_cause(new, found, symbol, is_missing),
        fingerprint=blake2b(
            f"{path}\0{identity}\0{problem}".encode("utf-8", "replace"), digest_size=10
        ).hexdigest(),
        downstream=new.roots.downstream.manifest.name,
        site=found.kind,
        consequence=consequence,
        effect=_effect(found),
        source=texts.line(new, module, span.line),
        help=failure.help,
        reason=found.doubt.text if found.doubt else "",
        reason_code=found.doubt.tag if found.doubt else "",
        old=_definition(old, found.was, texts),
        new=_definition(new, found.now, texts),
        path=found.path,
        evidence=tuple(
            Evidence(
                p.side,
                _entry(world, p.module).path,
                p.line,
                texts.line(world, p.module, p.line),
                p.label,
            )
            for p in found.proofs
            if (world := sides[p.side])
        ),
        repair=found.repair,
        unsafe_repair=found.unsafe_repair,
        change=found.change,
        priority=found.priority,
        shipped=_entry(new, module).is_shipped,
        upstream=_blamed(new, found),
    )


def _blamed(world: World, found: Difference) -> str:
    """The upstream that holds the symbol or a proof. Else the one that the module names first."""
    upstreams = world.roots.snapshots("upstream")
    refs = filter(None, (found.was, found.failure.symbol, found.now))
    for module in (*(each.module for each in refs), *(each.module for each in found.proofs)):
        if (root := world.roots.of(module)) and root.role == "upstream":
            return root.snapshot.manifest.name
    named = (
        each
        for each in (upstreams if upstreams[1:] else ())
        if any(world.spells(found.module, package) for package in each.manifest.packages)
    )
    return next(named, upstreams[0]).manifest.name


def _entry(world: World, module: str) -> Entry:
    entry = world.roots.entry(module)
    assert entry
    return entry


def _effect(found: Difference) -> str:
    failure, rule = found.failure, RULES[found.failure.rule]
    effect = rule.effect
    if not failure.exception:
        effect = rule.unraised or effect
    elif not rule.keeps_effect:
        effect = raises(failure.exception)
    return effect.worded(certain=found.severity != "review")


def _cause(new: World, found: Difference, symbol: Ref, is_missing: bool) -> str:
    if is_missing:
        gone = RULES[found.failure.rule].cause
        return f"removed:{gone(new, found.failure, symbol) if gone else symbol}"
    return f"{'note' if found.severity == 'note' else 'changed'}:{symbol}"


def _span(site: Site, lines: list[str]) -> _Span:
    def column(line: int, offset: int) -> int:
        text = lines[line - 1] if line <= len(lines) else ""
        if text.isascii():
            return min(offset, len(text)) + 1
        return len(text.encode("utf-8", "replace")[:offset].decode("utf-8", "replace")) + 1

    return _Span(
        site.line,
        column(site.line, site.column),
        site.end_line,
        column(site.end_line, site.end_column),
    )


def _text(site: Site, lines: list[str]) -> str:
    """Its first line, without layout, so that a fingerprint survives reformatting around it."""
    span = _span(site, lines)
    line = lines[span.line - 1] if span.line <= len(lines) else ""
    text = line[span.column - 1 : span.end_column - 1 if span.end_line == span.line else None]
    return "".join(text.partition("(")[0].split())


def _definition_span(world: World, ref: Ref, lines: list[str]) -> _Span:
    line = world.interface(ref.module).places.get(ref.name, (1, 1))[0]
    text = lines[line - 1] if line <= len(lines) else ""
    start = len(text) - len(text.lstrip())
    name = re.search(rf"\b{re.escape(ref.last)}\b", text)
    return _Span(line, start + 1, line, (name.end() if name else len(text)) + 1)


def _definition(world: World | None, ref: Ref | None, texts: _Texts) -> Definition | None:
    entry = (
        world.roots.entry(ref.module) if world and ref and world.is_upstream(ref.module) else None
    )
    if not (world and ref and entry and entry.blob):
        return None
    if not ref.name:
        return Definition(entry.path, 1)
    facts = world.interface(ref.module)
    owner = ref.owner
    if ref.name in facts.functions:
        prefix = "async def" if facts.functions[ref.name].is_async else "def"
        parameters = spelled(signatures.declared(world, ref))
        signature = f"{prefix} {ref.last}{parameters}{_annotation(world, ref, texts)}"
        return Definition(entry.path, facts.places[ref.name][0], signature)
    if ref.last == "__init__" and owner.name in facts.classes:
        found = signatures.signature(world, Class(owner))
        return Definition(
            entry.path,
            facts.places[owner.name][0],
            f"{owner.last}{spelled(found)}" if found else "",
        )
    if ref.name not in facts.places:
        return None
    first, last = facts.places[ref.name]
    if ref.name not in facts.classes:  # an attribute's place is the method that sets it
        name = re.escape(ref.last).encode()
        stores = re.compile(rb"\.%b\s*[:=,]|['\"]%b['\"]" % (name, name)).search
        lines = enumerate(world.code(ref.module).splitlines()[first - 1 : last], first)
        first = next((number for number, line in lines if stores(line)), first)
    return Definition(
        entry.path, first, texts.line(world, ref.module, first).strip().removesuffix(":")[:200]
    )


def _annotation(world: World, ref: Ref, texts: _Texts) -> str:
    if world.function(ref).annotation is None:
        return ""
    first, last = world.interface(ref.module).places[ref.name]
    lines = texts.lines(world, ref.module)[first - 1 : min(last, first + 150)]
    code = " ".join(line.partition("#")[0].strip() for line in lines)
    found = re.search(r"\)\s*->\s*([^:]{1,200}):", code)
    return (
        f" -> {found[1].replace('[ ', '[').replace(', ]', ']').replace(' ]', ']')}" if found else ""
    )

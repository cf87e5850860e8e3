"""A check whose old side is downstream as it was before its own edits: `--old-downstream-rev`.

Both worlds keep today's downstream, so that their sites are the same. Three things stand for the
earlier one:

1. In the old world, an import that leads nowhere is read as the import that it replaced.
2. In an edited module, what fails at new counts as introduced, whatever it does at old.
3. Those findings are then held against an audit of the earlier downstream on the old upstream.
   They pair by what they say, and not by line.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from stages.index import index
from stages.model.expr import Attr, Choice, Expr, Global, Import, children
from stages.model.manifest import Earlier
from stages.model.reasons import Because, Reason, Shared
from stages.model.report import Finding
from stages.rules.catalog import RULES

Versions = tuple[bytes, bytes]  # of one file, earlier and now; empty if there was none


class Why(Reason):
    REWRITTEN = "the line was edited, perhaps to suit the change"


class _Imports(NamedTuple):
    """A module's absolute imports."""

    listed: list[Import]
    bound: dict[str, Import]  # by the top-level name that one binds
    members: dict[str, set[str]]  # the attributes that it reads of each dotted name


def earlier_of(edited: Mapping[str, Versions]) -> Earlier:
    """From the modules whose source differs."""
    moves: dict[Import, Import] = {}
    before, gained, used_alike = list[Import](), list[Import](), list[tuple[Import, Import]]()
    for module in sorted(edited):
        was, now = map(_imports, edited[module])
        before += sorted(was.listed, key=now.listed.__contains__)  # those that it dropped first
        gained += [each for each in now.listed if each not in was.listed]
        for name, new in now.bound.items():
            if new not in was.listed and name in was.bound:
                moves.setdefault(new, was.bound[name])
        used_alike += _used_alike(was, now)
    for new in gained:
        if old := next(
            (each for each in before if _last(each) == _last(new) and each != new), None
        ):
            moves.setdefault(new, old)
    return Earlier(tuple(sorted(edited)), tuple((dict(reversed(used_alike)) | moves).items()))


def renamed_from(source: bytes, removed: Iterable[bytes]) -> bytes:
    """The removed file that has most of the lines of a new one, and half of them at least."""
    lines = set(source.splitlines())
    best = max(removed, key=lambda each: len(lines.intersection(each.splitlines())), default=b"")
    return best if 2 * len(lines.intersection(best.splitlines())) >= len(lines) else b""


def against_earlier(
    findings: Iterable[Finding], failed: Iterable[Finding], sources: Mapping[str, Versions]
) -> Iterator[Finding]:
    """`failed` is the audit of the earlier downstream, and `sources` has edited files by path."""
    failures = {key for each in failed for key in _keys(each)}
    lines = {(each.file, each.source.strip()) for each in failed}
    for finding in findings:
        did_fail = not failures.isdisjoint(_keys(finding))
        if finding.file not in sources or finding.severity == "note":
            yield finding
        elif did_fail:
            yield replace(finding, status="preexisting") if _is_new(finding) else finding
        elif finding.status == "fixed":
            continue  # it is only the mended line that does not suit old
        elif _is_new(finding) and (finding.file, finding.source.strip()) in lines:
            yield _doubted(finding, Shared.ALREADY_FAILING())
        elif RULES[finding.rule].assumes_old and _is_rewritten(finding, sources[finding.file]):
            yield _doubted(finding, Why.REWRITTEN())
        else:
            yield finding


def _imports(source: bytes) -> _Imports:
    parsed, bound = index(source), dict[str, Import]()
    for name, expr in parsed.interface.names.items():
        parts: list[Expr] = [expr]
        for part in parts:  # it grows as it is walked
            if type(part) is Import and not part.level:
                bound.setdefault(name, part)
            parts += children(part)[1:] if type(part) is Choice else ()
    nodes, paths, members = parsed.uses().nodes, dict[Expr, str](), dict[str, set[str]]()
    for row, node in enumerate(nodes):
        if type(named := bound.get(node.name) if type(node) is Global else node) is Import:
            paths[row] = _dotted(named)
        elif type(node) is Attr and node.base in paths:
            paths[row] = f"{paths[node.base]}.{node.name}"
            members.setdefault(paths[node.base], set()).add(node.name)
    return _Imports([n for n in nodes if type(n) is Import and not n.level], bound, members)


def _used_alike(was: _Imports, now: _Imports) -> Iterator[tuple[Import, Import]]:
    """Each new import with the dropped one of which the module read most of the same attributes."""
    dropped = [each for each in was.listed if each not in now.listed]
    for new in (each for each in now.listed if each not in was.listed):
        mine = now.members.get(_dotted(new), set())
        shared = {old: len(mine & was.members.get(_dotted(old), set())) for old in dropped}
        if any(shared.values()):
            yield new, max(shared, key=shared.__getitem__)


def _dotted(node: Import) -> str:
    return f"{node.module}.{node.name}" if node.name else node.module


def _last(node: Import) -> str:
    return node.name or node.module.rpartition(".")[2]


def _keys(finding: Finding) -> tuple[str, tuple[str, str, bytes]]:
    """The second holds wherever the line, or its target, has moved to."""
    what = finding.symbol.rpartition(".")[2] if RULES[finding.rule].is_removal else finding.message
    said = finding.rule, what, _bare(finding.source.encode())
    return finding.fingerprint, said


def _is_new(finding: Finding) -> bool:
    return finding.status == "introduced"


def _is_rewritten(finding: Finding, versions: Versions) -> bool:
    earlier, now = versions
    text = b" ".join(now.splitlines()[finding.line - 1 : finding.end_line])
    return _bare(text) not in _bare(earlier)


def _bare(code: bytes) -> bytes:
    """Without spaces, and without the paths before names, which a mended import changes."""
    return re.sub(rb"\b\w+\.|\s", b"", code)


def _doubted(finding: Finding, because: Because) -> Finding:
    if finding.severity != "break":
        return finding
    return replace(
        finding, severity="review", reason=because.text, reason_code=because.tag, repair=None
    )

"""A check whose old side is downstream as it was before its own edits: `--old-downstream-rev`.

Both worlds keep today's downstream, so that their sites are the same. Three things stand for the
earlier one:

1. In the old world, an import that leads nowhere is read as the import that it replaced.
2. In an edited module, what fails at new counts as introduced, whatever it does at old.
3. Those findings are then held against an audit of the earlier downstream on the old upstream.
   They pair by what they say, and not by line.
"""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from stages.index import index
from stages.model.expr import Choice, Expr, Import, children
from stages.model.manifest import Earlier
from stages.model.reasons import Because, Reason, Shared
from stages.model.report import Finding
from stages.rules.catalog import RULES

Versions = tuple[bytes, bytes]  # of one file, earlier and now; empty if there was none


class Why(Reason):
    REWRITTEN = "the line was edited, perhaps to suit the change"


def earlier_of(edited: Mapping[str, Versions]) -> Earlier:
    """From the modules whose source differs."""
    moves: dict[Import, Import] = {}
    before, gained = list[Import](), list[Import]()
    for module in sorted(edited):
        (was, was_bound), (now, now_bound) = map(_imports, edited[module])
        before += sorted(was, key=lambda each: each in now)  # those that it dropped come first
        gained += [each for each in now if each not in was]
        for name, new in now_bound.items():
            if new not in was and name in was_bound:
                moves.setdefault(new, was_bound[name])
    for new in gained:
        if old := next(
            (each for each in before if _last(each) == _last(new) and each != new), None
        ):
            moves.setdefault(new, old)
    return Earlier(tuple(sorted(edited)), tuple(moves.items()))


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


def _imports(source: bytes) -> tuple[list[Import], dict[str, Import]]:
    """A module's absolute imports, and the top-level names that one of them binds."""
    parsed, bound = index(source), dict[str, Import]()
    for name, expr in parsed.interface.names.items():
        parts: list[Expr] = [expr]
        for part in parts:  # it grows as it is walked
            if type(part) is Import and not part.level:
                bound.setdefault(name, part)
            parts += children(part)[1:] if type(part) is Choice else ()
    return [n for n in parsed.uses().nodes if type(n) is Import and not n.level], bound


def _last(node: Import) -> str:
    return node.name or node.module.rpartition(".")[2]


def _keys(finding: Finding) -> tuple[str, tuple[str, str, str]]:
    """The second holds wherever the line, or its target, has moved to."""
    what = finding.symbol.rpartition(".")[2] if RULES[finding.rule].is_removal else finding.message
    said = finding.rule, what, "".join(finding.source.split())
    return finding.fingerprint, said


def _is_new(finding: Finding) -> bool:
    return finding.status == "introduced"


def _is_rewritten(finding: Finding, versions: Versions) -> bool:
    earlier, now = versions
    text = b"".join(b" ".join(now.splitlines()[finding.line - 1 : finding.end_line]).split())
    return text not in b"".join(earlier.split())


def _doubted(finding: Finding, because: Because) -> Finding:
    if finding.severity != "break":
        return finding
    return replace(
        finding, severity="review", reason=because.text, reason_code=because.tag, repair=None
    )

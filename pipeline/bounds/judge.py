"""Each release of one dependency, by `check` from the reference."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.cache import SourceCache
from pipeline.sources.load import Inputs, load
from pipeline.sources.series import downloads
from stages.model.report import Finding, Report, Result

MAX_ROUNDS = 4  # of the search for the release with the fewest failures


class Tools(NamedTuple):
    """What a Session lends."""

    check: Callable[[Request], tuple[Report, Inputs]]
    cache: SourceCache
    progress: Callable[[str, int, int], None]


class Judged(NamedTuple):
    result: Result | Literal["unchecked"]
    findings: tuple[Finding, ...] = ()  # what fails with this release, and not with the reference
    mended: tuple[Finding, ...] = ()  # the reverse
    problem: str = ""  # why it is unchecked
    warnings: tuple[str, ...] = ()


def judge_all(
    name: str, versions: Sequence[Version], reference: Version, request: Request, tools: Tools
) -> dict[Version, Judged]:
    """A result for each of `versions`, oldest first."""
    # Outwards from the reference, so that each world differs little from the one before it.
    older = [each for each in reversed(versions) if each < reference]
    order = [*older, *(each for each in versions if each > reference)]
    judged, label = {reference: Judged("pass")}, f"releases of {name}"
    tools.progress(label, 0, len(order))
    for done, (version, tree) in enumerate(downloads(name, order, tools.cache), 1):
        if isinstance(tree, KnockonError):
            judged[version] = Judged("unchecked", problem=tree.problem)
        else:
            judged[version] = _judge(replace(request, old=str(reference), new=str(version)), tools)
        tools.progress(label, done, len(order))
    return {each: judged[each] for each in versions}


def judge_from_best(
    name: str,
    versions: Sequence[Version],
    yanked: Collection[Version],
    start: Version,
    request: Request,
    tools: Tools,
) -> tuple[Version, dict[Version, Judged]]:
    """The release with the fewest failures, the newest of equals, and the results from it."""
    tried: list[Version] = []
    while True:
        judged = judge_all(name, versions, start, request, tools)
        tried.append(start)
        gains = {v: len(j.mended) - len(_breaks(j.findings)) for v, j in judged.items()}
        best = max(set(versions).difference(yanked), key=lambda each: (gains[each], each))
        if gains[best] <= 0 or best in tried or len(tried) == MAX_ROUNDS:
            return start, judged
        start = best


def _judge(request: Request, tools: Tools) -> Judged:
    try:
        report, inputs = tools.check(replace(request, show=("fixed",)))
    except KnockonError:
        try:
            load(request, "check", tools.cache)
        except KnockonError as refusal:
            return Judged("unchecked", problem=refusal.problem)
        raise  # the release is not at fault
    # A test or a script is not installed, so its break does not make the declared range false.
    has_package = any(each.is_shipped for each in inputs.downstreams[0].manifest.modules.values())
    findings = [f if f.shipped or not has_package else _lowered(f) for f in report.findings]
    findings.sort(key=lambda each: each.severity != "break")
    introduced = tuple(each for each in findings if each.status == "introduced")
    mended = _breaks([each for each in findings if each.status == "fixed"])
    # The first one says that new comes before old, which is meant here.
    warnings = report.warnings if inputs.is_range_sound else report.warnings[1:]
    unreadable = report.sections[0].unreadable
    if _breaks(introduced):
        return Judged("breaks", introduced, mended, warnings=warnings)
    if own := [each for each in unreadable if each.side == "new"]:
        return Judged("unchecked", problem=f"cannot read {own[0].file}: {own[0].reason}")
    warnings += tuple(f"cannot read {each.file}: {each.reason}" for each in unreadable)
    result: Result = "review" if introduced or unreadable else "pass"
    return Judged(result, introduced, mended, warnings=warnings)


def _breaks(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(each for each in findings if each.severity == "break")


def _lowered(finding: Finding) -> Finding:
    if finding.severity != "break":
        return finding
    reason = "this file is not installed with the package"
    return replace(finding, severity="review", reason=reason, reason_code="not-shipped")

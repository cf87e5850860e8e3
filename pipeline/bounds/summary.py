"""From each release's result to a dependency's ends, findings and requirement."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby, takewhile

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pipeline.bounds.declared import Declared, specifiers_of
from pipeline.bounds.judge import Judged
from pipeline.bounds.reference import Reference
from stages.model.bounds import Dependency, Release
from stages.model.report import Commit, Finding

Results = Mapping[Version, Judged]  # oldest first


def summary(
    declared: Declared,
    reference: Reference,
    judged: Results,
    yanked: Collection[Version],
    named: Callable[[Version], Commit],
) -> Dependency:
    """A release that is unchecked is no end of a run, and does not cut one."""
    releases = {v: Release(str(v), each.result, v in yanked) for v, each in judged.items()}
    judged = {version: each for version, each in judged.items() if releases[version].counts}
    known = {v: each for v, each in judged.items() if each.result != "unchecked"}
    older = [each for each in reversed(known) if each <= reference.version]
    newer = [each for each in known if each >= reference.version]
    oldest, newest = (
        list(takewhile(lambda each: known[each].result != "breaks", side))[-1]
        for side in (older, newer)
    )
    # Of each stretch, the release that is nearest to the reference.
    firsts = [
        next(stretch)
        for side in (older, newer)
        for _, stretch in groupby(side, lambda each: known[each].result)
    ]
    findings = (
        _told(finding, declared.name, version, reference.version, named(version))
        for version in sorted(firsts)
        for finding in known[version].findings
    )
    results = {each.result for each in judged.values()}
    lines = declared.lines or (Requirement(declared.name),)
    narrowed = (_narrowed(line, known, oldest, newest) for line in lines)
    return Dependency(
        name=declared.name,
        declared=declared.text,
        result="breaks" if "breaks" in results else "pass" if results == {"pass"} else "review",
        oldest=str(oldest),
        newest=str(newest),
        reference=str(reference.version),
        basis=reference.basis,
        requirements=tuple(dict.fromkeys(filter(None, narrowed))) if "breaks" in results else (),
        releases=tuple(releases.values()),
        findings=tuple(findings),
    )


def _told(
    finding: Finding, name: str, version: Version, reference: Version, commit: Commit
) -> Finding:
    """A rule tells of a change forwards in time. An older release has removed nothing."""
    is_absent = finding.rule.endswith("-removed")
    # Its `new` would be a guess at a successor, and not the same thing in another release.
    finding = replace(finding, commit=commit, new=None if is_absent else finding.new)
    if version > reference:
        return finding
    if is_absent:
        message = f"`{finding.symbol}` is not in {name} {version}"
    else:
        message = f"going back from {reference} to {version}, {finding.message}"
    help = f"Require a later {name}, or make this line work with {version} too."
    return replace(finding, message=message, help=help, repair=None, unsafe_repair=None)


def _narrowed(line: Requirement, known: Results, oldest: Version, newest: Version) -> str:
    """The line without the releases that break; empty if it allows no other."""
    allowed = [each for each in known if line.specifier.contains(each, True)]
    # Beyond a break, a release is worth allowing only if nothing about it is in doubt.
    good = [v for v in allowed if oldest <= v <= newest or known[v].result == "pass"]
    if allowed and not good:
        return ""
    broken = [each for each in allowed if known[each].result == "breaks"]
    kept, added = list(map(str, line.specifier)), []
    if broken and broken[0] < good[0]:
        kept = [each for each in kept if each[0] != ">"]
        added.append(f">={good[0]}")
    if broken and broken[-1] > good[-1]:
        kept = [each for each in kept if each[0] != "<"]
        added.append(f"<{next(each for each in allowed if each > good[-1])}")
    added += _exclusions([each for each in broken if good[0] < each < good[-1]], known)
    written = Requirement(line.name)
    written.specifier = SpecifierSet(",".join(kept + added))
    extras = f"[{','.join(sorted(line.extras))}]" if line.extras else ""
    return line.name + extras + specifiers_of(written) + (f"; {line.marker}" if line.marker else "")


def _exclusions(holes: list[Version], known: Results) -> Iterator[str]:
    """`!=1.2.*` where a whole series breaks, else each release."""
    for series, group in groupby(holes, lambda each: (each.major, each.minor)):
        versions = list(group)
        whole = [each for each in known if (each.major, each.minor) == series]
        if len(versions) > 1 and versions == whole and not versions[0].epoch:
            yield "!={}.{}.*".format(*series)
        else:
            yield from (f"!={each}" for each in versions)

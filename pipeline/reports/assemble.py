"""From each downstream's merged findings to the reports that callers get."""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from pipeline.request import Request
from pipeline.sources.load import Inputs, Source
from pipeline.suppressions import tally
from stages.model.report import (
    Commit,
    CommitReport,
    Finding,
    History,
    Report,
    Revision,
    Section,
    Upstream,
    result_of,
)

if TYPE_CHECKING:
    from stages.merge import Merged

R = TypeVar("R", Report, History)
_NAMED_NOTES = 5


def is_unchanged(inputs: Inputs) -> bool:
    """Whether old and new have the same modules, version and requirements: nothing broke."""
    old, new = inputs.old and inputs.old.manifest, inputs.new.manifest
    if old is None or inputs.moved is not None or old.requirements != new.requirements:
        return False
    return (old.modules, old.version) == (new.modules, new.version)


def needs_stages(request: Request, inputs: Inputs) -> bool:
    """Whether a check or an audit has anything to run after verify."""
    return not is_unchanged(inputs) or request.exhaustive or "preexisting" in request.show


def unrelated(inputs: Inputs, results: Sequence["Merged | None"]) -> tuple[str, ...]:
    """The names of the downstreams in which nothing uses upstream."""
    pairs = zip(inputs.downstreams, results, strict=True)
    return tuple(
        each.manifest.name
        for each, merged in pairs
        if merged and not merged.sites and not merged.unreadable
    )


def report(inputs: Inputs, results: Sequence["Merged | None"]) -> Report:
    """From a result for each downstream, which is None if no stage had to run."""
    audit, sections = inputs.old is None, []
    for downstream, merged in zip(inputs.downstreams, results, strict=True):
        section = Section(downstream=_revision(downstream), result="pass")
        if merged:
            unreadable = () if is_unchanged(inputs) else merged.unreadable
            result = result_of(merged.findings, unreadable=bool(unreadable), audit=audit)
            section = replace(
                section,
                result=result,
                sites=merged.sites,
                unknown=merged.unknown,
                unreadable=unreadable,
                is_partial=merged.is_partial,
            )
        sections.append(section)
    findings = tuple(finding for merged in results if merged for finding in merged.findings)
    return Report(
        result=result_of(findings, unreadable=any(s.unreadable for s in sections), audit=audit),
        old=_revision(inputs.old) if inputs.old else None,
        new=_revision(inputs.new),
        sections=tuple(sections),
        findings=findings,
        upstreams=(
            Upstream(
                inputs.new.manifest.name, inputs.old and _named(inputs.old), _named(inputs.new)
            ),
        ),
    )


def history(
    inputs: Inputs, commits: Sequence[Commit], results: Sequence[tuple[list["Merged"], "Merged"]]
) -> History:
    """From each downstream's result for each commit, and its counts at the end."""
    assert inputs.old
    entries = [
        CommitReport(
            sha=commit.sha,
            subject=commit.subject,
            date=commit.date,
            pull_request=commit.pull_request,
            result="pass",
            open_breaks=0,
            findings=tuple(f for merged, _ in results for f in merged[number].findings),
            unreadable=tuple(
                sorted({each for merged, _ in results for each in merged[number].unreadable})
            ),
        )
        for number, commit in enumerate(commits)
    ]
    sections = tuple(
        Section(
            downstream=_revision(downstream),
            result="pass",
            sites=counts.sites,
            unknown=counts.unknown,
            unreadable=tuple(sorted({each for one in merged for each in one.unreadable})),
        )
        for downstream, (merged, counts) in zip(inputs.downstreams, results, strict=True)
    )
    old, new = _revision(inputs.old), _revision(inputs.new)
    return tally(
        History(
            result="pass",
            old=old,
            new=new,
            sections=sections,
            commits=tuple(entries),
            open=(),
            last_safe=None,
            step="commit" if inputs.releases is None else "release",
        )
    )


def blamed(found: Report, walked: History) -> Report:
    """Each finding with the last commit that introduced it or, failing that, one on its line."""
    by_fingerprint: dict[tuple[str, str], Commit] = {}
    by_line: dict[tuple[str, str, int], Commit] = {}
    for entry in walked.commits:
        commit = Commit(entry.sha, entry.subject, entry.date, entry.pull_request)
        for finding in entry.findings + entry.since_old:
            if finding.status == "introduced":
                by_fingerprint[finding.downstream, finding.fingerprint] = commit
                by_line[finding.downstream, finding.file, finding.line] = commit
    findings = [
        replace(
            f,
            commit=by_fingerprint.get((f.downstream, f.fingerprint))
            or (None if f.priority else by_line.get((f.downstream, f.file, f.line))),
        )
        if f.status == "introduced"
        else f
        for f in found.findings
    ]
    return replace(found, findings=tuple(findings))


def shown(found: R, show: Sequence[str]) -> R:
    """The report without the notes and statuses that `show` does not name.

    A history keeps what was fixed, and an audit what is pre-existing. A check names its
    highest-ranked notes in `stale`, whatever is shown.
    """

    def keep(findings: tuple[Finding, ...], *statuses: str) -> tuple[Finding, ...]:
        return tuple(
            finding
            for finding in findings
            if finding.status in ("introduced", *statuses, *show)
            and (finding.severity != "note" or "notes" in show)
        )

    if isinstance(found, History):
        commits = tuple(
            replace(c, findings=keep(c.findings, "fixed"), since_old=keep(c.since_old, "fixed"))
            for c in found.commits
        )
        return replace(found, commits=commits, open=keep(found.open))
    findings = keep(found.findings, *(() if found.old else ("preexisting",)))
    ranked = sorted((f for f in found.findings if _is_note(f) and f.priority), key=_by_priority)
    firsts: dict[object, Finding] = {}
    for note in ranked:  # each file's copy is named, but only one call of a changed default
        firsts.setdefault((note.downstream, note.message, note.change and note.file), note)
    stale = tuple(firsts.values())[:_NAMED_NOTES]
    return replace(found, findings=_with_notes_ranked(findings), stale=stale)


def _with_notes_ranked(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Each run of notes in order of priority, with a cause's notes still together."""
    ordered: list[Finding] = []
    for key, run in groupby(findings, lambda f: _is_note(f) and (f.downstream, f.shipped)):
        causes: dict[str, list[Finding]] = {}
        for finding in sorted(run, key=_by_priority) if key else run:
            causes.setdefault(finding.cause if key else "", []).append(finding)
        ordered += chain.from_iterable(causes.values())
    return tuple(ordered)


def _is_note(finding: Finding) -> bool:
    return (finding.severity, finding.status) == ("note", "introduced")


def _by_priority(note: Finding) -> tuple[bool, int]:
    return not note.shipped, -note.priority


def _named(source: Source) -> str:
    return source.manifest.version or source.manifest.label


def _revision(source: Source) -> Revision:
    manifest = source.manifest
    return Revision(manifest.name, manifest.label, manifest.commit, manifest.version)

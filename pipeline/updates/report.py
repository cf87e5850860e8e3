"""From the checks of the project and its dependencies to the report of `deps`."""

from functools import partial

from msgspec.structs import replace

from pipeline.locks.model import Pin
from pipeline.suppressions.results import recount, worst_first
from pipeline.updates.load import Update
from stages.model.report import Finding, Report, Upstream
from stages.updates.placing import Placer


def placed(report: Report, update: Update) -> Report:
    """With the table of packages, and each finding weighed by how the project reaches it."""
    shelf = update.shelf
    placer = Placer(update.reach, update.packages, shelf.unlisted(), partial(_source, update))
    project = update.inputs.downstreams[0].manifest.name
    findings = (
        placer.in_project(each) if each.downstream == project else placer.in_dependency(each)
        for each in report.findings
    )
    old, new = (lock.pins for lock in shelf.locks)
    return recount(
        replace(
            report,
            findings=worst_first(filter(None, findings), report.sections),
            upstreams=tuple(
                Upstream(n, _named(old.get(n)), _named(new.get(n))) for n in shelf.moved
            ),
            is_of_locks=True,
            unchecked=tuple(name for name in shelf.moved if name in shelf.obstacles),
        )
    )


def trimmed(report: Report) -> Report:
    """Without the sections of packages about which there is nothing to say."""
    loud = {each.downstream for each in report.findings}
    first, *others = report.sections
    kept = [each for each in others if each.downstream.name in loud or each.unreadable]
    passed = tuple(each.downstream.name for each in others if each not in kept)
    return replace(report, sections=(first, *kept), passed=passed)


def _source(update: Update, finding: Finding) -> bytes:
    owners = (e for e in update.inputs.downstreams if e.manifest.name == finding.downstream)
    files = ((owner, entry) for owner in owners for entry in owner.manifest.modules.values())
    return next((owner.blobs.read(e.blob) for owner, e in files if e.path == finding.file), b"")


def _named(pin: Pin | None) -> str | None:
    return pin and (pin.version or pin.origin or "any")

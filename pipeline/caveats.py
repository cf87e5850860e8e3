"""A report's warnings: why its result may say less than it seems to."""

from collections.abc import Iterator

from pipeline.sources import unchecked
from pipeline.sources.load import Inputs
from stages.model.report import History, Report

_FEW = 200  # sites; a share of fewer, out of a downstream that has many more, says nothing


def warnings_of(inputs: Inputs, report: Report | History, *, was_run: bool) -> tuple[str, ...]:
    """Those about the inputs, and those about what was found. No stage runs if nothing changed."""
    found = (*_of_sections(inputs, report, was_run), *report.warnings)
    return tuple(dict.fromkeys((*inputs.warnings, *found)))


def _of_sections(inputs: Inputs, report: Report | History, was_run: bool) -> Iterator[str]:
    up = inputs.new.manifest
    findings = report.findings if isinstance(report, Report) else report.open
    for source, section in zip(inputs.downstreams, report.sections, strict=True):
        name, unknown = section.downstream.name, sum(section.unknown.values())
        if inputs.moved is not None:  # few of a project's sites concern a package that moved
            continue
        if was_run and not section.is_partial:
            is_found = any(each.downstream == name for each in findings)
            is_unrelated = not (section.sites or section.unreadable or is_found)
        else:
            is_unrelated = unchecked.never_uses(source.blobs.read, source.manifest, up)
        if is_unrelated:
            packages = ", ".join(up.packages)
            yield f"nothing in {name} uses {packages}. Are --upstream and --package right?"
        elif section.result == "pass" and unknown * 2 > max(
            section.sites, _FEW * section.is_partial
        ):
            yield (
                f"{unknown:,} of the {section.sites:,} sites in {name} could not be decided, so "
                "its pass says little. Give the packages that it builds on with --context."
            )

"""The answer of `bounds`, as text or Markdown."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from packaging.version import Version

from pipeline.reports import words
from pipeline.reports.escape import plain
from pipeline.reports.markdown import bullets, code, fence, prose, row
from pipeline.reports.text import Paint, painter, remark_lines, site_lines
from stages.model.bounds import Bounds, Dependency
from stages.model.report import Finding

_BASES = {
    "given": "which was given",
    "locked": "which the project locks",
    "installed": "which the project has installed",
    "contemporary": "the newest when {} was released",
    "fewest-failures": "with which {} has the fewest failures",
}
_VERBS = {"breaks": "breaks with", "review": "review with"}
_NO_RANGE = {"unused": "not imported", "unchecked": "not checked"}


class _Stretch(NamedTuple):
    """Consecutive releases that do not pass, and the findings of one of them."""

    result: str
    span: str
    findings: list[Finding]
    is_older: bool


def as_text(bounds: Bounds, color: bool = False) -> str:
    paint = painter(color)
    lines = []
    for each in bounds.dependencies:
        style = each.result if each.reference else "faint"
        lines.append(f"{paint('strong', _declared(each))}: {paint(style, _range(each))}")
        if each.reference:
            lines.append(f"  {paint('faint', _basis(each, bounds))}")
        for stretch in _stretches(each):
            heading = paint(stretch.result, f"{_VERBS[stretch.result]} {stretch.span}")
            lines.append(f"  {heading}: {_headline(stretch)}")
            lines += [f"  {line}" for line in _first_line(stretch, each, paint)]
        lines += [f"  {paint('strong', 'write')}: {plain(line)}" for line in each.requirements]
        lines.append("")
    lines += [f"{paint('review', 'warning')}: {plain(text)}" for text in bounds.warnings]
    lines.append(f"{paint(bounds.result, bounds.result)}: {_outcome(bounds)}")
    return "\n".join(lines) + "\n"


def as_markdown(bounds: Bounds) -> str:
    rows = ["| Dependency | Declared | Result | Range | Write |", "| --- " * 5 + "|"]
    details = []
    for each in bounds.dependencies:
        cells = (
            code(plain(each.name)),
            code(plain(each.declared)) if each.declared else "any",
            each.result,
            prose(_range(each)),
            ", ".join(code(plain(line)) for line in each.requirements),
        )
        rows.append(row(cells))
        if each.reference:
            basis = prose(_basis(each, bounds))
            details += [f"### {code(_declared(each))}", f"{basis[0].upper()}{basis[1:]}."]
        for stretch in _stretches(each):
            heading = prose(f"{_VERBS[stretch.result].capitalize()} {stretch.span}")
            details.append(f"**{heading}:** {prose(_headline(stretch))}")
            if lines := list(_first_line(stretch, each, painter(False))):
                details.append(fence("text", lines))
    warnings = bullets([f"warning: {plain(text)}" for text in bounds.warnings])
    opening = [f"## knockon bounds: {bounds.result}", f"{prose(_outcome(bounds))}.", warnings]
    return "\n\n".join(filter(None, [*opening, "\n".join(rows), *details])) + "\n"


def _declared(dependency: Dependency) -> str:
    return plain(dependency.name + dependency.declared)


def _range(dependency: Dependency) -> str:
    if dependency.oldest is None or dependency.newest is None:
        return _NO_RANGE[dependency.result]
    ends = Version(dependency.oldest), Version(dependency.newest)
    others = [
        _span(versions[0], versions[-1])
        for result, versions in _runs(dependency)
        if result == "pass" and not ends[0] <= Version(versions[0]) <= ends[1]
    ]
    besides = f", and also with {', '.join(others)}" if others else ""
    return f"works with {_span(dependency.oldest, dependency.newest)}{besides}"


def _span(oldest: str, newest: str) -> str:
    return plain(oldest if oldest == newest else f"{oldest} to {newest}")


def _basis(dependency: Dependency, bounds: Bounds) -> str:
    why = _BASES[dependency.basis or "given"].format(plain(bounds.downstream.name))
    count = words.count(len(dependency.releases), "release")
    return f"judged {count} against {plain(dependency.reference or '')}, {why}"


def _runs(dependency: Dependency) -> Iterator[tuple[str, list[str]]]:
    known = (each for each in dependency.releases if each.counts and each.result != "unchecked")
    for result, group in groupby(known, lambda each: each.result):
        yield result, [each.version for each in group]


def _stretches(dependency: Dependency) -> Iterator[_Stretch]:
    for result, versions in _runs(dependency):
        if result != "pass":
            own = [f for f in dependency.findings if f.commit and f.commit.sha in versions]
            is_older = Version(versions[0]) < Version(dependency.reference or "0")
            yield _Stretch(result, _span(versions[0], versions[-1]), own, is_older)


def _headline(stretch: _Stretch) -> str:
    return plain(stretch.findings[0].message) if stretch.findings else "a file cannot be read"


def _first_line(stretch: _Stretch, dependency: Dependency, paint: Paint) -> Iterator[str]:
    if not stretch.findings:
        return
    first, *others = stretch.findings
    version = plain(first.commit.sha if first.commit else "")
    gutter = len(str(first.line))
    yield from site_lines(first, first.severity, gutter, paint)
    sides = (plain(dependency.reference or ""), first.old), (version, first.new)
    said = [f"in {at}: {plain(it.signature, 200)}" for at, it in sides if it and it.signature]
    said += [f"review: {plain(first.reason)}"] * bool(first.reason)
    way = "back " if stretch.is_older else ""
    said.append(f"rule {plain(first.rule)}, going {way}from {sides[0][0]} to {version}")
    if others:
        said.append(f"{words.count(len(others), 'more finding')} there; the JSON has them all")
    yield from remark_lines([words.Remark(text) for text in said], " " * (gutter + 1), paint)


def _outcome(bounds: Bounds) -> str:
    tally = Counter(each.result for each in bounds.dependencies)
    ranges = words.count(len(bounds.dependencies), "declared range")
    parts = [
        (tally["review"], f"{tally['review']:,} to review"),
        (tally["unused"], f"{tally['unused']:,} not imported"),
        (tally["unchecked"], f"{tally['unchecked']:,} not checked"),
        (len(bounds.warnings), words.count(len(bounds.warnings), "warning")),
    ]
    said = [f"{tally['breaks']:,} of {ranges} too wide", *(text for n, text in parts if n)]
    return f"{', '.join(said)} ({words.revision(bounds.downstream)})"

"""One page that needs no network. It reads well without its script, which only filters."""

import base64
import hashlib
import re
from collections import Counter
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from pipeline.reports import code, locks, view, words
from pipeline.reports.escape import plain
from pipeline.reports.timeline import timeline
from stages.model.repairs import Move
from stages.model.report import CommitReport, Finding, History, Report
from stages.rules.presence import MODULE_REMOVED


def render(report: Report | History) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(plain=plain, prose=_prose, place=words.place)
    environment.globals.update(words=words, view=view, code=code, locks=locks, report=report)
    script = _asset("page.js")
    story = view.changes(report) if isinstance(report, History) else []
    page = environment.get_template("page.html").render(
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        chart=timeline(report) if isinstance(report, History) else None,
        story=story,
        labels=_labels(report, story),
        sections=[
            (each, [_card(c, report) for c in view.causes(view.listed_in(each, report), report)])
            for each in report.sections
        ],
    )
    return page.encode("ascii", "xmlcharrefreplace").decode("ascii")


def _asset(name: str) -> str:
    return (files("pipeline.reports") / "page" / name).read_text("utf-8")


def _prose(text: str) -> Markup:
    """A message as HTML, with what it quotes in backticks as code."""
    parts = re.split("`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )


def _labels(
    report: Report | History, story: list[tuple[CommitReport, list[view.CauseEvent]]]
) -> list[tuple[str, int]]:
    """The filters: each label that occurs. A history counts under `fixed` what it has fixed."""
    counts = Counter(view.label_of(finding, report) for finding in view.listed(report))
    for _, made in story:
        for change in made:
            if change.cause.label == "fixed":
                counts["fixed"] += len(change.cause.findings)
    return [(label, counts[label]) for label in view.LABELS if counts[label]]


def _definitions(finding: Finding) -> tuple[list[code.Piece], list[code.Piece]]:
    """What a card shows as old and new: two signatures, or the two names of a module that moved."""
    move = finding.repair
    if isinstance(move, Move) and finding.rule == MODULE_REMOVED.name:
        old, new = move.old_module.split("."), move.new_module.split(".")
        return _dotted(old, new), _dotted(new, old)
    return code.signatures(finding)


def _dotted(parts: list[str], others: list[str]) -> list[code.Piece]:
    return [
        code.Piece(plain("." * bool(index) + part), part not in others)
        for index, part in enumerate(parts)
    ]


def _card(cause: view.Cause, report: Report | History) -> dict[str, Any]:
    """What the template needs for one cause.

    Its old and new are those of the first finding. A finding with others names them in its remarks.
    """
    first = cause.first
    shared, own = words.split(
        [
            words.explanations(f, view.beside_edit(f))
            if (f.old, f.new) == (first.old, first.new)
            else words.besides_edit(f)
            for f in cause.findings
        ]
    )
    return {
        "cause": cause,
        "sides": zip(("old", "new"), (first.old, first.new), _definitions(first), strict=True),
        "shared": shared,
        "sites": words.by_site(cause, own, report),
        "lines": len({(finding.file, finding.line) for finding in cause.findings}),
    }

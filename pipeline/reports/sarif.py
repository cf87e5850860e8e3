"""SARIF 2.1.0. Code scanning opens an alert for every result, so what was fixed is left out."""

from typing import Any
from urllib.parse import quote

from pipeline.digests import digest
from pipeline.reports import locks, words
from pipeline.reports.escape import plain
from pipeline.reports.json import dumps
from pipeline.reports.view import LABELS, foremost, label_of, listed, unreadable_in
from pipeline.version import __version__
from stages.model.report import Finding, History, Report
from stages.rules.catalog import RULES, Rule

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"break": "error", "review": "warning"}
MAX_RESULTS = 25_000  # code scanning refuses a run with more


def render(report: Report | History) -> str:
    driver = {"name": "knockon", "version": __version__, "rules": list(map(_rule, RULES.values()))}
    findings = [finding for finding in listed(report) if finding.status != "fixed"]
    kept = foremost(findings, report, MAX_RESULTS)
    kept.sort(key=lambda finding: (not finding.shipped, LABELS.index(label_of(finding, report))))
    warnings = words.warnings(report)
    if len(kept) < len(findings):
        warnings.append(
            f"this report is cut to GitHub's limit: it has the worst {len(kept):,} of "
            f"{len(findings):,} results, and `--format json` has them all"
        )
    notifications = [{"level": "warning", "message": _message(text)} for text in warnings]
    notifications += [
        {"level": "warning", "message": _message(words.unreadable_of(section, file, report))}
        for section in report.sections
        for file in unreadable_in(section, report)
    ]
    notifications += [
        {"level": "note", "message": _message(f"unused suppression: {plain(unused)}")}
        for unused in report.unused_suppressions
    ]
    # One run for all downstreams: code scanning takes only one for a tool and category.
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, report) for finding in kept],
        "properties": {
            "result": report.result,
            "suppressed": report.suppressed,
            "omitted": len(findings) - len(kept),
        },
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, Any]:
    full = f"{rule.summary} The downstream line {rule.effect.worded()}."
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": full},
        "help": {"text": f"{full} Run `knockon rules {rule.name}` for an example."},
        "defaultConfiguration": {"level": _LEVELS.get(rule.severity, "note")},
        "properties": {"tags": ["compatibility"]},
    }


def _result(finding: Finding, report: Report | History) -> dict[str, Any]:
    lines = [words.headline(finding, report), *(remark.text for remark in words.remarks(finding))]
    region = {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": finding.end_line,
        "endColumn": finding.end_column,
    }
    # Upstream's lines are in another repository, so only the message names them.
    related = [line for line in finding.evidence if line.side == "downstream"]
    location = _location(finding.file, region)
    if anchor := locks.anchor(finding, report):  # nor are a dependency's lines in this one
        number, end = anchor.line or 1, len(anchor.source) + 1
        region = {"startLine": number, "startColumn": 1, "endLine": number, "endColumn": end}
        location, related = _location(anchor.file, region), []
        lines += locks.chain_in_message(finding)
    return {
        "ruleId": finding.rule,
        "level": _LEVELS.get(label_of(finding, report), "note"),
        "message": _message("\n".join(lines)),
        "locations": [location],
        "relatedLocations": [
            {"id": number, "message": _message(plain(line.label))}
            | _location(line.file, {"startLine": line.line})
            for number, line in enumerate(related, 1)
        ],
        # `primaryLocationLineHash` is GitHub's own hash of the file's text. Its upload action adds
        # that where it is missing, and logs a warning for each result that has another value.
        "partialFingerprints": {"knockon/v1": digest(finding.downstream, finding.fingerprint)},
        "properties": {
            name: plain(getattr(finding, name))
            for name in ("downstream", "symbol", "cause", "status", "fingerprint")
        },
    }


def _location(file: str, region: dict[str, int]) -> dict[str, Any]:
    try:
        uri = quote(file, errors="surrogateescape")  # back to the name's own bytes
    except UnicodeEncodeError:
        uri = quote(file, errors="surrogatepass")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """A SARIF message, escaped so that `{0}` is no placeholder and `[a](b)` no link (3.11.5-6)."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}

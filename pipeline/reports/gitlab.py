"""GitLab Code Quality. GitLab finds what was fixed by its absence, so that is left out."""

from pipeline.digests import digest
from pipeline.reports import locks, words
from pipeline.reports.json import dumps
from pipeline.reports.view import label_of, listed, unreadable_in
from stages.model.report import Finding, History, Report

_SEVERITIES = {"break": "critical", "review": "minor"}


def render(report: Report | History) -> str:
    issues = [
        {
            "description": words.headline(finding, report),
            "check_name": finding.rule,
            "fingerprint": digest(finding.downstream, finding.fingerprint),
            "severity": _SEVERITIES.get(label_of(finding, report), "info"),
            "location": _location(finding, report),
        }
        for finding in listed(report)
        if finding.status != "fixed"
    ]
    issues += [
        {
            "description": words.unreadable_of(section, file, report),
            "check_name": "unreadable",
            "fingerprint": digest(section.downstream.name, file.side, file.file, file.reason),
            "severity": "minor",
            "location": {
                "path": report.new.name if locks.is_dependency(section, report) else file.file,
                "lines": {"begin": 1},
            },
        }
        for section in report.sections
        for file in unreadable_in(section, report)
    ]
    issues += [
        {
            "description": f"warning: {text}",
            "check_name": "warning",
            "fingerprint": digest("warning", text),
            "severity": "minor",
            "location": {"path": ".", "lines": {"begin": 1}},  # GitLab requires one
        }
        for text in dict.fromkeys(words.warnings(report))
    ]
    return dumps(issues)


def _location(finding: Finding, report: Report | History) -> dict[str, object]:
    at = locks.anchor(finding, report) or finding
    return {"path": at.file, "lines": {"begin": at.line or 1}}

"""GitHub Actions workflow commands: an annotation a finding."""

from collections.abc import Mapping

from pipeline.reports import locks, words
from pipeline.reports.escape import plain
from pipeline.reports.text import result_line
from pipeline.reports.view import label_of, listed, unreadable_in
from stages.model.report import Finding, History, Report

_COMMANDS = {"break": "error", "review": "warning"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(report: Report | History) -> str:
    # Warnings come first, as a step shows only its first ten annotations of a level.
    lines = [_command("warning", "warning", text, {}) for text in words.warnings(report)]
    lines += [_annotation(finding, report) for finding in listed(report)]
    for section in report.sections:
        for file in unreadable_in(section, report):
            path = report.new.name if locks.is_dependency(section, report) else file.file
            where = {"file": plain(path)} if file.side == "downstream" else {}
            text = words.unreadable_of(section, file, report)
            lines.append(_command("warning", "unreadable", text, where))
    for unused in report.unused_suppressions:
        lines.append(_command("notice", "unused suppression", plain(unused), {}))
    return "\n".join([*lines, result_line(report)]) + "\n"


def _annotation(finding: Finding, report: Report | History) -> str:
    label = label_of(finding, report)
    where = {"file": plain(finding.file), "line": finding.line, "endLine": finding.end_line}
    if anchor := locks.anchor(finding, report):
        where = {"file": plain(anchor.file), "line": anchor.line or 1}
    elif finding.line == finding.end_line:  # the runner takes columns only within one line
        where |= {"col": finding.column, "endColumn": finding.end_column}
    # The log shows the message alone, so it repeats the place.
    lines = [f"{anchor or words.place(finding)}: {words.headline(finding, report)}"]
    lines += [f"= {remark.text}" for remark in words.remarks(finding)]
    lines += [f"= {link}" for link in locks.chain_in_message(finding)]
    title = f"{label}[{plain(finding.rule)}]"
    return _command(_COMMANDS.get(label, "notice"), title, "\n".join(lines), where)


def _command(name: str, title: str, message: str, where: Mapping[str, object]) -> str:
    properties = ",".join(
        f"{key}={str(value).translate(_IN_PROPERTY)}"
        for key, value in {**where, "title": f"knockon {title}"}.items()
    )
    return f"::{name} {properties}::{message.translate(_IN_MESSAGE)}"

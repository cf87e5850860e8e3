"""JUnit XML: a suite a downstream and a case a finding. Breaks fail; reviews are skipped."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pipeline.reports import locks, words
from pipeline.reports.escape import plain
from pipeline.reports.text import diagnostic
from pipeline.reports.view import Cause, label_of, listed_in, unreadable_in
from stages.model.report import History, Report, Section


def render(report: Report | History) -> str:
    root = Element("testsuites", name="knockon")
    root.extend([_suite(section, report) for section in report.sections])
    _count(root)
    indent(root)
    # Character references keep the declaration true on a console of any encoding.
    body = tostring(root, encoding="us-ascii").decode("ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _suite(section: Section, report: Report | History) -> Element:
    name = plain(section.downstream.name)
    suite = Element("testsuite", name=name)
    seen: Counter[str] = Counter()

    def case(title: str) -> Element:
        seen[title] += 1  # GitLab shows only one of the cases that share a name
        unique = title if seen[title] == 1 else f"{title} ({seen[title]})"
        return SubElement(suite, "testcase", classname=name, name=unique)

    for finding in listed_in(section, report):
        label = label_of(finding, report)
        place = locks.anchor(finding, report) or words.place(finding)
        parent = case(f"{label}[{plain(finding.rule)}] {place}")
        if label in ("break", "review"):
            tag = "failure" if label == "break" else "skipped"
            message = words.headline(finding, report)
            body = SubElement(parent, tag, type=plain(finding.rule), message=message)
        else:
            body = SubElement(parent, "system-out")
        body.text = "\n".join(diagnostic(Cause(label, (finding,)), report))
    for file in unreadable_in(section, report):
        parent = case(f"unreadable {plain(file.file)}")
        SubElement(parent, "skipped", type="unreadable", message=words.unreadable_file(file))
    if section is report.sections[0]:
        for text in words.warnings(report):
            SubElement(case("warning"), "skipped", type="warning", message=text)
    if len(suite) == 0:  # Jenkins fails a report that has no case
        case("no findings")
    unused = [f"unused suppression: {plain(text)}" for text in report.unused_suppressions]
    if section is report.sections[0]:
        unused += [f"advice: {text}" for text in locks.advice(report)]
    SubElement(suite, "system-out").text = "\n".join([words.coverage(section, report), *unused])
    _count(suite)
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    return suite


def _count(element: Element) -> None:
    element.set("tests", str(len(element.findall(".//testcase"))))
    element.set("failures", str(len(element.findall(".//failure"))))
    element.set("errors", "0")

"""The findings that the gate counts, in the layout that its log scrapers parse."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.reports.escape import plain
from stages.model.report import Finding, Report, Unreadable

TITLE = "# vLLM PR Compatibility with vllm-ascend"

# The gate's rules are fixed, like its wording: a later rule counts only under `--all-rules`.
_PRESENCE = {"module-removed", "name-removed", "member-removed", "target-undecided"}
_CALLS = {
    "call-unexpected-keyword",
    "call-missing-argument",
    "call-too-many-arguments",
    "call-duplicate-argument",
    "call-not-callable",
    "call-positional-drift",
}
_RESULTS = {
    "result-unpack-mismatch",
    "result-not-subscriptable",
    "result-item-removed",
    "result-not-iterable",
    "result-not-sized",
    "result-not-awaitable",
    "result-not-awaited",
    "result-not-context-manager",
    "result-shape-changed",
}
_OVERRIDES = {
    "override-missing-parameter",
    "override-extra-parameter",
    "override-parameter-order",
    "override-async-mismatch",
    "override-kind-mismatch",
    "override-return-mismatch",
    "override-target-removed",
}
# By kind of site: the relation's name in a heading, and the rules that the gate counts.
_RELATIONS: dict[str, tuple[str, set[str]]] = {
    "import": ("direct_import", _PRESENCE),
    "call": ("direct_call", _PRESENCE | _CALLS | _RESULTS),
    "result": ("direct_call", _PRESENCE | _RESULTS),
    "override": ("override", _OVERRIDES | {"target-undecided"}),
    "attribute": ("attribute_access", set()),
    "class": ("inheritance", set()),
    "patch": ("monkey_patch", set()),
}


class Summary(NamedTuple):
    breaks: list[Finding]
    reviews: list[Finding]
    unreadable: list[Unreadable]

    @property
    def result(self) -> str:
        if self.breaks:
            return "BREAKS FOUND"
        return "REVIEW" if self.reviews or self.unreadable else "PASS"


def summarize(report: Report, *, all_rules: bool) -> Summary:
    counted = [
        finding
        for finding in report.findings
        if finding.status == "introduced"
        and (all_rules or finding.rule in _RELATIONS[finding.site][1])
    ]
    return Summary(
        [finding for finding in counted if finding.severity == "break"],
        [finding for finding in counted if finding.severity == "review"],
        sorted({file for section in report.sections for file in section.unreadable}),
    )


def render(summary: Summary, old: str, new: str, ascend: str) -> str:
    breaks, reviews, unreadable = summary
    counts = [
        f"- This PR: `{old}` -> `{new}`",
        f"- vllm-ascend revision: `{ascend}`",
        f"- Breaks introduced by this PR: {len(breaks)}",
        f"- Distinct vLLM API changes causing breaks: {len({f.cause for f in breaks})}",
        f"- Items for review: {len(reviews)}",
        f"- Distinct vLLM API changes for review: {len({f.cause for f in reviews})}",
    ]
    unread = [
        f"Could not read {_code(file.file)} ({file.side}), so what depends on it is unchecked: "
        + _sentence(file.reason)
        for file in unreadable
    ]
    blocks = [
        TITLE,
        f"**Result: {summary.result}**",
        "\n".join(counts),
        "## Breaks introduced by this PR",
        *(_items(breaks, "P1") or ["No breaks were introduced by this PR."]),
        "## Items for review",
        *(_items(reviews, "P2") + unread or ["No items need review."]),
    ]
    return "\n\n".join(blocks) + "\n"


def _items(findings: Sequence[Finding], priority: str) -> list[str]:
    blocks: list[str] = []
    for number, finding in enumerate(findings, 1):
        lines = [
            f"- vLLM API changed by this PR: {_code(_api(finding))}",
            f"- Affected vllm-ascend code: {_code(f'{finding.file}:{finding.line}')}",
        ]
        if len(finding.path) > 2:
            lines.append(f"- vllm-ascend override path: {_code(' -> '.join(finding.path))}")
        if finding.severity == "review":
            reason = finding.reason or "The source does not prove that this line fails"
            lines.append(f"- Review reason: {_sentence(reason)}")
        impact = f"{finding.message.rstrip('.')}; this line {finding.effect}"
        lines.append(f"- Compatibility impact: {_sentence(impact)}")
        heading = f"{priority} {_RELATIONS[finding.site][0]} / {_contract(finding)}"
        blocks += f"### {number}. {heading}", "\n".join(lines)
    return blocks


def _contract(finding: Finding) -> str:
    """The second word of a finding's heading, as in `direct_call / call_arguments`."""
    rule, site = finding.rule, finding.site
    if rule in ("override-return-mismatch", "patch-return-mismatch"):
        return "replacement_return"
    if site == "result" or rule in _RESULTS:
        return "return_usage"
    if site == "call":
        missing = rule in _PRESENCE or rule == "call-not-callable"
        return "call_target_presence" if missing else "call_arguments"
    if site == "class" or rule == "base-init-skipped":
        return "class_contract"
    if site == "override" or rule == "patch-signature-mismatch":
        return "call_arguments"
    if rule in ("member-became-method", "member-became-read-only"):
        return "member_kind"
    return "symbol_presence"


def _api(finding: Finding) -> str:
    """`<upstream file>:<Owner.name>`."""
    for definition in filter(None, (finding.old, finding.new)):
        module = definition.file.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
        if f"{finding.symbol}.".startswith(f"{module}."):
            return f"{definition.file}:{finding.symbol.removeprefix(f'{module}.')}"
    known = finding.old or finding.new
    file = known.file if known else finding.symbol.rpartition(".")[0].replace(".", "/") + ".py"
    return f"{file}:{finding.symbol}"


def _code(text: str) -> str:
    return "`" + plain(text).replace("`", "\\x60") + "`"


def _sentence(text: str) -> str:
    return plain(text).rstrip(".").replace("<", "\\<").replace("](", "]\\(") + "."

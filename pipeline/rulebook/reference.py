"""The catalog and the examples together, as plain text and as Markdown."""

from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from importlib.resources import files
from textwrap import fill, indent

from pipeline.errors import KnockonError
from pipeline.rulebook.cases import Case, parse_cases
from stages.rules.catalog import RULES, Rule

HARMLESS = ", harmless"  # ends the heading of a rule's look-alike


def describe(name: str | None = None) -> str:
    """The list of rules, or one rule with what to do and its examples."""
    if name is None:
        width = max(map(len, RULES))
        return "".join(f"{r.name:{width}}  {r.severity:6}  {r.summary}\n" for r in RULES.values())
    if name not in RULES:
        nearest = get_close_matches(name.lower(), RULES, n=1, cutoff=0)[0]
        raise KnockonError(
            f"there is no rule {name!r}", f"The nearest is {nearest}. `knockon rules` lists all."
        )
    rule = RULES[name]
    parts = [f"{rule.severity}[{name}]", _wrap(_meaning(rule))]
    for label, case in _labelled(rule):
        parts.append(_wrap(f"{label}: {_advice(case)}"))
        parts += [f"  {title}\n{indent(text, '    ')}" for title, _, text in _listings(case)]
    return "\n\n".join(parts) + "\n"


def markdown() -> str:
    """The text of `docs/rules.md`."""
    rows = (f"| [{r.name}](#{r.name}) | {r.severity} | {r.summary} |" for r in RULES.values())
    parts = [_INTRODUCTION + "\n".join(rows)]
    for rule in RULES.values():
        parts += [f"## {rule.name}", _wrap(_meaning(rule))]
        for label, case in _labelled(rule):
            parts.append(_wrap(f"**{label}:** {_advice(case)}"))
            parts += [f"```{kind}\n# {title}\n{text}\n```" for title, kind, text in _listings(case)]
    return "\n\n".join(parts) + "\n"


@cache
def examples() -> tuple[Case, ...]:
    """For each rule, a case headed by its name and one headed `NAME, harmless`."""
    found: list[Case] = []
    for file in sorted((files(__package__) / "examples").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".md"):
            found += parse_cases(file.read_text("utf-8"), f"pipeline/rulebook/examples/{file.name}")
    return tuple(found)


_INTRODUCTION = """\
<!-- Generated from stages/rules/ and pipeline/rulebook/examples/. Edit those, then run
     .venv/bin/python -m pipeline.rulebook > docs/rules.md -->

# Rules

`knockon rules` prints this list, and `knockon rules NAME` one entry. In the examples `up` is the
upstream and `down` the downstream, and a comment marks the line that is reported, with a review's
`reason_code` in brackets. The tests run each example through knockon, and under CPython
against both versions.

The severity is the usual one: a break that the source does not prove is reported as a review.
Notes are listed with `--show notes`.

| rule | severity | meaning |
| --- | --- | --- |
"""


def _meaning(rule: Rule) -> str:
    return f"{rule.summary} The downstream code {rule.effect.worded()}."


def _labelled(rule: Rule) -> tuple[tuple[str, Case], ...]:
    by_heading = {case.heading: case for case in examples()}
    headings = (("What to do", rule.name), ("Not reported", rule.name + HARMLESS))
    return tuple((label, by_heading[key]) for label, key in headings if key in by_heading)


def _advice(case: Case) -> str:
    versions = (
        "Upstream goes from version {} to {}.".format(*case.versions) if case.versions else ""
    )
    return " ".join((*case.prose, versions)).strip()


def _listings(case: Case) -> Iterator[tuple[str, str, str]]:
    """Title, language and text of each file; an upstream file is one diff."""
    for path in case.old | case.new:
        state = " (added)" if path not in case.old else "" if path in case.new else " (deleted)"
        yield path + state, "diff", "\n".join(_diff(case.old.get(path, ""), case.new.get(path, "")))
    for path, text in case.down.items():
        yield path, path.rpartition(".")[2], text.rstrip("\n")


def _diff(old: str, new: str) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    for tag, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            yield from (f" {line}".rstrip() for line in before[i:j])
        else:
            yield from (f"-{line}" for line in before[i:j])
            yield from (f"+{line}" for line in after[k:m])


def _wrap(text: str) -> str:
    return fill(text, 100, break_long_words=False, break_on_hyphens=False)

"""The Markdown case format, which the rule reference and the test suite share.

`tests/cases/README.md` describes the format.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct


class Expectation(NamedTuple):
    file: str
    line: int
    kind: str  # the severity of an introduced finding, or `preexisting` or `fixed`
    rule: str
    reason: str = ""  # of a review: its `reason_code`


class Case(Struct, frozen=True, kw_only=True):
    """Two upstream trees and a downstream one, each from path to text."""

    origin: str  # `file:line` of the heading
    heading: str
    prose: tuple[str, ...]
    old: dict[str, str]
    new: dict[str, str]
    down: dict[str, str]
    lib: dict[str, str]  # third-party stand-ins, which only CPython sees
    context: dict[str, str]  # packages that knockon is given too, with `--context`
    config: str | None
    versions: tuple[str, str] | None
    unreadable: tuple[str, ...]
    not_run: str | None  # why CPython cannot be the witness
    known_fault: str | None  # why knockon does not yet give what the comments expect
    expected: frozenset[Expectation]


def parse_cases(text: str, name: str) -> tuple[Case, ...]:
    """Every `##` section of a document. A slip in the format is a ValueError, never skipped."""
    tokens = MarkdownIt().parse(text)
    starts = [i for i, t in enumerate(tokens) if t.type == "heading_open" and t.tag == "h2"]
    bounds = [*starts, len(tokens)]
    if any(token.type == "fence" for token in tokens[: bounds[0]]):
        raise ValueError(f"{name}: a block comes before the first `##` heading")
    return tuple(_case(tokens[start:end], name) for start, end in pairwise(bounds))


_BLOCK = re.compile(r"(?:py|toml) (old|new|up|down|lib|context):(\S+)")
_MARK = re.compile(r"(Versions|Unreadable|Not run|Known fault): (.+)", re.DOTALL)
_VERSIONS = re.compile(r"(\S+) to (\S+)")
_COMMENT = re.compile(
    r"# (break|review|note|preexisting|fixed): ((?:[\w-]+(?: \([\w-]+\))?(?:, )?)+)"
)


def _case(tokens: Sequence[Token], name: str) -> Case:
    origin = f"{name}:{(tokens[0].map or [0])[0] + 1}"
    trees: dict[str, dict[str, str]] = {
        name: {} for name in ("old", "new", "down", "lib", "context")
    }
    marks: dict[str, str] = {}
    prose = []
    config = None
    for token in tokens[2:]:
        if token.type == "inline":
            paragraph = token.content.replace("\n", " ")
            if mark := _MARK.fullmatch(paragraph):
                marks[mark[1]] = mark[2]
            else:
                prose.append(paragraph)
        elif token.type == "fence" and token.info == "toml config":
            config = token.content
        elif token.type == "fence":
            if not (block := _BLOCK.fullmatch(token.info)):
                raise ValueError(f"{origin}: unknown block {token.info!r}")
            for side in ("old", "new") if block[1] == "up" else (block[1],):
                if block[2] in trees[side]:
                    raise ValueError(f"{origin}: {side}:{block[2]} is given twice")
                trees[side][block[2]] = token.content
    if not trees["down"]:
        raise ValueError(f"{origin}: the case has no `down:` block")
    versions = _VERSIONS.fullmatch(marks.get("Versions", ""))
    if "Versions" in marks and not versions:
        raise ValueError(f"{origin}: write `Versions: OLD to NEW`")
    return Case(
        origin=origin,
        heading=tokens[1].content,
        prose=tuple(prose),
        old=trees["old"],
        new=trees["new"],
        down=trees["down"],
        lib=trees["lib"],
        context=trees["context"],
        config=config,
        versions=(versions[1], versions[2]) if versions else None,
        unreadable=tuple(marks.get("Unreadable", "").split()),
        not_run=marks.get("Not run"),
        known_fault=marks.get("Known fault"),
        expected=frozenset(_expectations(trees["down"])),
    )


def _expectations(files: dict[str, str]) -> Iterator[Expectation]:
    for path, text in files.items():
        for number, line in enumerate(text.split("\n"), 1):
            for kind, rules in _COMMENT.findall(line):
                for rule, reason in re.findall(r"([\w-]+)(?: \(([\w-]+)\))?", rules):
                    yield Expectation(path, number, kind, rule, reason)

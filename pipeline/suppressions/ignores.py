"""Which findings the config's ignores and the source's comments hide."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from pipeline.config import Ignore
from pipeline.suppressions.comments import IgnoreComment
from stages.model.report import Finding
from stages.rules.catalog import RULES

# The indices of the findings that are hidden, and a line on each suppression that hid none.
Hidden = tuple[set[int], list[str]]


def hide_by_config(
    findings: Sequence[Finding], ignores: Sequence[Ignore], *, complete: bool
) -> Hidden:
    """The indexes of the findings that `ignores` hide, and a line for each unused ignore.

    Only a run that is `complete`, having checked every site, calls one unused.
    """
    hidden: set[int] = set()
    unused = []
    for ignore in ignores:
        hits = [index for index, finding in enumerate(findings) if _matches(ignore, finding)]
        hidden.update(hits)
        if complete and not hits:
            fields = {"rule": ignore.rule, "path": ignore.path, "symbol": ignore.symbol}
            terms = ", ".join(f'{name} = "{value}"' for name, value in fields.items() if value)
            unused.append(f"config: ignore ({terms}) matches nothing")
    return hidden, unused


def hide_by_comments(
    findings: Sequence[Finding],
    comments: Sequence[IgnoreComment],
    *,
    complete: Collection[str],
    several: bool,
) -> Hidden:
    """The indexes of the findings that `comments` hide, and a line for each unused comment.

    `complete` names the downstreams whose sites were all checked.
    """
    candidates: dict[tuple[str, str, str], list[int]] = {}
    for index, finding in enumerate(findings):
        candidates.setdefault((finding.downstream, finding.file, finding.rule), []).append(index)
    hidden: set[int] = set()
    unused = []
    for comment in sorted(comments):
        where = f"{comment.file}:{comment.line}"
        if several:
            where = f"{comment.downstream}: {where}"
        if not comment.rules:
            unused.append(f"{where}: ignore names no rule; write ignore[rule]")
        for rule in comment.rules:
            hits = [
                index
                for index in candidates.get((comment.downstream, comment.file, rule), ())
                if findings[index].line <= comment.line <= findings[index].end_line
            ]
            hidden.update(hits)
            if rule not in RULES:
                (nearest,) = get_close_matches(rule[:100].lower(), RULES, n=1, cutoff=0)
                unused.append(f"{where}: ignore[{rule}] is no rule; the nearest is {nearest}")
            elif not hits and comment.downstream in complete:
                unused.append(f"{where}: ignore[{rule}] matches nothing")
    return hidden, unused


def _matches(ignore: Ignore, finding: Finding) -> bool:
    return (
        bool(ignore.rule or ignore.path or ignore.symbol)
        and (not ignore.rule or fnmatchcase(finding.rule, ignore.rule))
        and (not ignore.symbol or fnmatchcase(finding.symbol, ignore.symbol))
        and (not ignore.path or _path_matches(finding.file, ignore.path))
    )


def _path_matches(file: str, glob: str) -> bool:
    """Whether `glob` matches `file` or a folder above it. `*` crosses `/`; `**/` may be empty."""
    glob = glob.replace("\\", "/").removeprefix("./").strip("/")
    return any(
        fnmatchcase(file, form) or fnmatchcase(file, f"{form}/*")
        for form in (glob, glob.removeprefix("**/"), f"/{glob}".replace("/**/", "/")[1:])
    )

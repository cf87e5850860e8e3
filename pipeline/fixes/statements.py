"""Rewriting one import statement: names leave it, and new statements follow it."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import libcst as cst

from pipeline.fixes.document import CannotRepair, Document, Splice
from stages.index.grammar.concrete import Concrete, read
from stages.index.parse import ParseFailure

LINE_LENGTH = 88

_LAZY = re.compile(r"lazy[\s\\]+")
_TRAILER = re.compile(r"\s*;?\s*(#.*)?")
_PRAGMA = re.compile(r"#\s*(noqa|type:|pyright:|pylint:|ty:|isort:)", re.IGNORECASE)

_Gap = cst.BaseParenthesizableWhitespace


class Imported(NamedTuple):
    """`from origin import name as alias`; without an origin, `import name as alias`."""

    origin: str
    name: str
    alias: str | None = None

    @property
    def clause(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name


@dataclass
class Rewrite:
    """What is to happen to one statement."""

    node: ast.Import | ast.ImportFrom
    parsed: cst.Import | cst.ImportFrom  # without `lazy`
    lazy: str
    is_alone: bool  # on its lines, so that a block can take its place
    moved: dict[int, Imported] = field(default_factory=dict)  # by the index of the name
    fallbacks: dict[int, Imported] = field(default_factory=dict)
    added: list[Imported] = field(default_factory=list)


def read_fragment(text: str) -> Concrete:
    try:
        return read(text)
    except (SyntaxError, ParseFailure) as failure:
        raise CannotRepair(str(failure)) from None


def begin(document: Document, node: ast.Import | ast.ImportFrom) -> Rewrite:
    text = document.source_of(node)
    lazy = _LAZY.match(text)
    line = read_fragment(text[lazy.end() if lazy else 0 :]).module.body[0]
    parsed = cst.ensure_type(line, cst.SimpleStatementLine).body[0]
    assert isinstance(parsed, cst.Import | cst.ImportFrom)
    before, after = document.around(node)
    continued = document.text.endswith("\\\n", 0, document.span(node)[0] - len(before))
    is_alone = not (before.strip() or continued) and _TRAILER.fullmatch(after) is not None
    return Rewrite(node, parsed, "lazy " if lazy else "", is_alone)


def splice(document: Document, rewrite: Rewrite) -> Splice:
    start, end = document.span(rewrite.node)
    before, after = document.around(rewrite.node)
    indent = before.rpartition("\f")[2] if rewrite.is_alone else ""
    trailer = after if rewrite.is_alone else ""
    style = _Style(rewrite.lazy, indent, _indent_step(document), _pragma(rewrite, trailer))

    if in_place := _renamed_in_place(document, rewrite):
        return in_place
    kept, leaving = _take_out(rewrite)
    if not rewrite.is_alone:
        statements = [rewrite.lazy + _code(kept)] if kept else []
        statements += (style.joined(item, notes) for item, _, notes in leaving)
        return Splice(start, end, "; ".join((*statements, *map(style.joined, rewrite.added))))

    lines = [rewrite.lazy + _code(kept) + trailer] if kept else []
    if not kept and "#" in trailer and (comment := trailer[trailer.index("#") :]) != style.pragma:
        leaving[-1].comments.append(comment)
    groups: dict[tuple[str, str | None, int], list[_Leaving]] = {}
    for at, entry in enumerate(leaving):
        old_origin = entry.fallback.origin if entry.fallback else None
        shared = entry.new.origin and old_origin != ""  # `import a, b` is poor style
        groups.setdefault((entry.new.origin, old_origin, -1 if shared else at), []).append(entry)
    for group in groups.values():
        new = [(entry.new, entry.comments) for entry in group]
        if old := [(entry.fallback, ()) for entry in group if entry.fallback]:
            lines += ("try:", *style.lines(new, 1), "except ImportError:", *style.lines(old, 1))
        else:
            lines += style.lines(new)
    for item in rewrite.added:
        lines += style.lines([(item, ())])
    return Splice(start, end + len(trailer), f"\n{indent}".join(lines))


def _renamed_in_place(document: Document, rewrite: Rewrite) -> Splice | None:
    """If every name still comes from the same module, each is respelled where it stands."""
    node = rewrite.node
    origins = {item.origin for item in rewrite.moved.values()}
    if not isinstance(node, ast.ImportFrom) or rewrite.fallbacks or rewrite.added:
        return None
    if node.level or origins != {node.module}:
        return None
    start, end = document.span(node)
    text = document.text[start:end]
    for at, item in sorted(rewrite.moved.items(), reverse=True):
        first, last = (offset - start for offset in document.span(node.names[at]))
        text = text[:first] + item.clause + text[last:]
    return Splice(start, end, text)


class _Leaving(NamedTuple):
    new: Imported
    fallback: Imported | None
    comments: list[str]


@dataclass(frozen=True)
class _Style:
    lazy: str
    indent: str
    step: str
    pragma: str  # a linter's comment, which applies to each statement that comes of the original

    def lines(self, items: Sequence[tuple[Imported, Sequence[str]]], depth: int = 0) -> list[str]:
        first, comments = items[0]
        pad = self.step * depth
        line = pad + self._head(first) + ", ".join(item.clause for item, _ in items)
        fits = len(self.indent + line) <= LINE_LENGTH or not first.origin or first.name == "*"
        if fits and (len(items) == 1 or not any(notes for _, notes in items)):
            notes = [note for note in comments if note != self.pragma]
            return _commented(pad, line, [*notes, self.pragma] if self.pragma else notes)
        lines = _commented(pad, f"{pad}{self._head(first)}(", [self.pragma] if self.pragma else [])
        for item, comments in items:
            lines += _commented(pad + self.step, f"{pad}{self.step}{item.clause},", comments)
        return [*lines, f"{pad})"]

    def joined(self, item: Imported, comments: Sequence[str] = ()) -> str:
        """A statement that can stand between semicolons."""
        if comments and item.origin:
            return "".join(
                (self._head(item), "(", item.clause, *(f"  {c}\n" for c in comments), ")")
            )
        return self._head(item) + item.clause

    def _head(self, item: Imported) -> str:
        return self.lazy + (f"from {item.origin} import " if item.origin else "import ")


def _commented(pad: str, line: str, comments: Sequence[str]) -> list[str]:
    if not comments:
        return [line]
    return [*(pad + comment for comment in comments[:-1]), f"{line}  {comments[-1]}"]


def _take_out(rewrite: Rewrite) -> tuple[cst.Import | cst.ImportFrom | None, list[_Leaving]]:
    """What stays of the statement, and the names that leave it, each with its comments."""
    if whole := _moved_whole(rewrite):
        return whole, []
    kept: cst.Import | cst.ImportFrom | None = rewrite.parsed
    leaving: list[_Leaving] = []
    for at in sorted(rewrite.moved, reverse=True):
        assert kept is not None
        had = _comments(kept)
        kept = _without(kept, at)
        lost = list((Counter(had) - Counter(_comments(kept) if kept else ())).elements())
        leaving.insert(0, _Leaving(rewrite.moved[at], rewrite.fallbacks.get(at), lost))
    if leaving and isinstance(kept, cst.ImportFrom) and not re.search(r"[,\n]", _code(kept)):
        kept = kept.with_changes(  # one name on one line needs no parentheses
            lpar=None, rpar=None, whitespace_after_import=cst.SimpleWhitespace(" ")
        )
    return kept, leaving


def _moved_whole(rewrite: Rewrite) -> cst.ImportFrom | None:
    """If only the module's name changes, the rest of the statement stays as it was written."""
    origins = {item.origin for item in rewrite.moved.values()}
    names = [(item.name, item.alias) for _, item in sorted(rewrite.moved.items())]
    if not isinstance(rewrite.parsed, cst.ImportFrom) or rewrite.fallbacks or len(origins) != 1:
        return None
    if "" in origins or names != [(alias.name, alias.asname) for alias in rewrite.node.names]:
        return None
    return rewrite.parsed.with_changes(module=cst.parse_expression(origins.pop()))


def _without(node: cst.Import | cst.ImportFrom, at: int) -> cst.Import | cst.ImportFrom | None:
    if isinstance(node.names, cst.ImportStar) or len(node.names) == 1:
        return None
    names = list(node.names)
    gone = names.pop(at)
    is_last = at == len(names)
    lpar, rpar = (node.lpar, node.rpar) if isinstance(node, cst.ImportFrom) else (None, None)
    changes: dict[str, object] = {}

    behind: _Gap = cst.SimpleWhitespace("")
    if isinstance(gone.comma, cst.Comma):
        behind = gone.comma.whitespace_after
    if is_last and rpar:
        behind = rpar.whitespace_before if behind.empty else behind
        changes["rpar"] = cst.RightParen()

    if at > 0:
        comma = cst.ensure_type(names[at - 1].comma, cst.Comma)
        gap = _merged(comma.whitespace_after, behind, is_last)
        if is_last and not isinstance(gone.comma, cst.Comma) and not _comments(comma):
            names[-1] = names[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
            changes |= {"rpar": cst.RightParen(gap)} if rpar else {}
        else:
            comma = comma.with_changes(whitespace_after=gap)
            names[at - 1] = names[at - 1].with_changes(comma=comma)
    elif lpar:
        changes["lpar"] = cst.LeftParen(_merged(lpar.whitespace_after, behind, is_last))
    return node.with_changes(names=names, **changes)


def _merged(ahead: _Gap, behind: _Gap, is_last: bool) -> _Gap:
    """The one gap that is left when the name between two gaps goes."""
    if isinstance(ahead, cst.ParenthesizedWhitespace):
        if isinstance(behind, cst.ParenthesizedWhitespace):  # the name had a line to itself
            return behind.with_changes(first_line=ahead.first_line)
        return behind if is_last and not _comments(ahead) else ahead
    return behind if is_last or _comments(behind) else ahead


def _comments(node: cst.CSTNode) -> list[str]:
    return re.findall("#.*", _code(node))  # an import holds no strings


def _pragma(rewrite: Rewrite, trailer: str) -> str:
    lpar = rewrite.parsed.lpar if isinstance(rewrite.parsed, cst.ImportFrom) else None
    gap = lpar.whitespace_after if lpar else None
    comments = _comments(gap.first_line) if isinstance(gap, cst.ParenthesizedWhitespace) else []
    comments += [trailer[trailer.index("#") :]] if "#" in trailer else []
    return next((comment for comment in comments if _PRAGMA.search(comment)), "")


def _indent_step(document: Document) -> str:
    for statement in document.tree.body:
        for inner in getattr(statement, "body", [])[:1]:
            if (before := document.around(inner)[0]).isspace():
                return before
    return "    "


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)

"""The repairs to one file, gathered before any is applied, since several may touch one import."""

import ast
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.fixes.document import MISMATCH, CannotRepair, Document, Splice
from pipeline.fixes.scopes import Scopes
from pipeline.fixes.statements import Rewrite, begin, splice
from stages.model.repairs import Move

Path = tuple[str, ...]


class FollowsImport(Exception):
    """The site needs no edit of its own: it works again when an import is repaired."""


class Chain(NamedTuple):
    """`root.a.b`: `nodes[n]` is the expression with the first `n` attributes."""

    root: ast.Name
    attributes: Path
    nodes: tuple[ast.expr, ...]


@dataclass
class Draft:
    document: Document
    scopes: Scopes
    keep_old: bool
    splices: list[Splice] = field(default_factory=list)
    rewrites: dict[ast.AST, Rewrite] = field(default_factory=dict)
    # For the root of a chain: how many attributes are replaced with it, and by what.
    prefixes: dict[ast.Name, tuple[int, Splice]] = field(default_factory=dict)
    gone: set[Path] = field(default_factory=set)  # what the repaired imports no longer name
    # The names given to modules that a repair imports: by the statements that bind them.
    module_names: dict[tuple[tuple[ast.AST, ...], str], str] = field(default_factory=dict)

    def statement_of(self, alias: ast.alias) -> ast.Import | ast.ImportFrom:
        statement = self.scopes.parent[alias]
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        return statement

    def rewrite_of(self, alias: ast.alias) -> Rewrite:
        statement = self.statement_of(alias)
        if statement not in self.rewrites:
            self.rewrites[statement] = begin(self.document, statement)
        return self.rewrites[statement]

    def imported_path(self, alias: ast.alias) -> Path:
        """What an import loads. A relative one starts with an empty part for each dot."""
        statement = self.statement_of(alias)
        if isinstance(statement, ast.Import):
            return path_of(alias.name)
        return ("",) * statement.level + path_of(statement.module or "") + (alias.name,)

    def bound_path(self, alias: ast.alias) -> Path:
        """What its name means: `import a.b` binds `a`."""
        binds_top = isinstance(self.statement_of(alias), ast.Import) and not alias.asname
        return self.imported_path(alias)[: 1 if binds_top else None]

    def longest_chain(self, root: ast.Name) -> Chain:
        node: ast.expr = root
        while isinstance(parent := self.scopes.parent[node], ast.Attribute):
            node = parent
        chain = chain_of(node)
        assert chain is not None
        return chain

    def check_prefix(self, chain: Chain, length: int) -> None:
        """Raises unless the text of the chain's root and first `length` attributes can be replaced.

        Python 3.11 misplaces some expressions in f-strings, and a comment must not be lost.
        """
        text = self.document.source_of(chain.nodes[length])
        if "#" in text:
            raise CannotRepair("a comment is in the middle of the dotted name")
        if re.sub(r"[\s\\()]", "", text) != ".".join((chain.root.id, *chain.attributes[:length])):
            raise CannotRepair(MISMATCH)

    def replace_prefix(self, chain: Chain, length: int, new: str) -> None:
        if length >= self.prefixes.get(chain.root, (0,))[0]:
            span = self.document.span(chain.nodes[length])
            self.prefixes[chain.root] = length, Splice(*span, new)

    def import_splices(self) -> list[Splice]:
        """The edits of imports and of the dotted names that go through them. None overlap."""
        changed = [rewrite for rewrite in self.rewrites.values() if rewrite.moved or rewrite.added]
        statements = (splice(self.document, rewrite) for rewrite in changed)
        prefixes = (prefix for _, prefix in self.prefixes.values())
        return [*statements, *prefixes]


def chain_of(node: ast.AST) -> Chain | None:
    outer: list[ast.Attribute] = []
    while isinstance(node, ast.Attribute):
        outer.append(node)
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    outer.reverse()
    return Chain(node, tuple(link.attr for link in outer), (node, *outer))


def is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load)


def path_of(dotted: str) -> Path:
    return tuple(dotted.split(".")) if dotted else ()


def old_path(move: Move) -> Path:
    return path_of(move.old_module) + path_of(move.name or "")


def new_path(move: Move) -> Path:
    return path_of(move.new_module) + path_of(move.name or "")


def starts_with(path: Path, prefix: Path) -> bool:
    return path[: len(prefix)] == prefix


def moved_part(path: Path, move: Move) -> int | None:
    """How many leading parts of `path` name the thing that moved, if any do."""
    old, new = old_path(move), new_path(move)
    if starts_with(path, new) and (len(new) >= len(old) or not starts_with(path, old)):
        return None  # already repaired
    if starts_with(path, old):
        return len(old)
    if move.name and move.name in path[1:] and path[0] == old[0]:  # reached through a re-export
        return path.index(move.name, 1) + 1
    return None

"""Repairing a dotted use of a name or module that moved, and importing its new module."""

import ast

from pipeline.fixes.document import MISMATCH, CannotRepair
from pipeline.fixes.draft import (
    Chain,
    Draft,
    FollowsImport,
    Path,
    is_read,
    moved_part,
    old_path,
    path_of,
    starts_with,
)
from pipeline.fixes.scopes import bound_name
from pipeline.fixes.statements import Imported
from stages.model.repairs import Move

ONE_VERSION = "it can name only one place, so it cannot work against both versions"


def move_use(draft: Draft, chain: Chain, move: Move, beyond: Path = ()) -> None:
    """Respell a dotted use of what moved, in `draft`.

    `beyond` continues the chain in a string, as in `setattr(up.a, "Name", …)`.
    """
    imports = _imports_of(draft, chain.root)
    base = draft.bound_path(imports[0])
    length = moved_part(base + chain.attributes + beyond, move)
    if length is None:
        if base[0] == path_of(move.old_module)[0]:
            raise CannotRepair(MISMATCH)
        raise _through_downstream(chain, move, beyond)
    if length <= len(base):
        raise FollowsImport
    # Only the module is respelled; a name that moved keeps its spelling.
    replaced = length - len(base) - bool(move.name)
    if replaced > len(chain.attributes) or not is_read(chain.nodes[replaced]):
        raise CannotRepair("it replaces a whole module, or reaches it through a string")
    if move.name is None and draft.prefixes.get(chain.root, (-1,))[0] >= replaced:
        return  # respelled along with its import
    if draft.keep_old:
        raise CannotRepair(ONE_VERSION)
    draft.check_prefix(chain, replaced)
    draft.replace_prefix(chain, replaced, _spelling(draft, chain.root, imports, move.new_module))


def uses_of(draft: Draft, move: Move) -> list[Chain]:
    """Every dotted name in the file that goes through the old place of what moved."""
    aliases = [node for node in ast.walk(draft.document.tree) if isinstance(node, ast.alias)]
    return [
        chain
        for alias in aliases
        for chain in map(draft.longest_chain, draft.scopes.uses(alias))
        if starts_with(draft.bound_path(alias) + chain.attributes, old_path(move))
    ]


def is_downstream_name(draft: Draft, chain: Chain, move: Move) -> bool:
    """Whether the chain starts at an import from outside upstream, such as `compat.Name`."""
    return draft.bound_path(_imports_of(draft, chain.root)[0])[0] != old_path(move)[0]


def _through_downstream(chain: Chain, move: Move, beyond: Path) -> Exception:
    if move.name in chain.attributes + beyond:
        return CannotRepair(f"`{chain.root.id}` comes through another downstream module")
    return FollowsImport()


def _imports_of(draft: Draft, root: ast.Name) -> list[ast.alias]:
    """The imports that bind `root`, in order, provided that they agree and nothing else does."""
    binders = [b for b in draft.scopes.binders(root.id, root) if not _is_set_to_none(draft, b)]
    imports = [binder for binder in binders if isinstance(binder, ast.alias)]
    if len(imports) < len(binders) or len({draft.bound_path(alias) for alias in imports}) != 1:
        raise CannotRepair(f"`{root.id}` is not bound by one import alone")
    return sorted(imports, key=lambda alias: (alias.lineno, alias.col_offset))


def _is_set_to_none(draft: Draft, binder: ast.AST) -> bool:
    """Whether `binder` is the name in `name = None`, the usual fallback of an optional import."""
    match draft.scopes.parent[binder]:
        case ast.Assign(value=ast.Constant(value=None)):
            return True
    return False


def _spelling(draft: Draft, root: ast.Name, imports: list[ast.alias], module: str) -> str:
    """An expression for `module` that works wherever `root` does.

    A new import goes next to the import of `root`, so it runs under the same conditions.
    """
    path = path_of(module)
    earlier = [a for a in imports if draft.scopes.runs_before(draft.statement_of(a), root)]
    neighbours = earlier[:1] or imports
    if earlier and (present := _already_imported(draft, root, earlier[0], path)):
        return present
    rewrites = [draft.rewrite_of(anchor) for anchor in neighbours]
    if root.id == path[0] and draft.bound_path(neighbours[0]) == path[:1]:
        spelling, wanted = module, Imported("", module)
    else:
        if any(map(draft.scopes.is_declared, neighbours)):
            raise CannotRepair(f"`{root.id}` is declared global or nonlocal where it is imported")
        key = (tuple[ast.AST, ...](rewrite.node for rewrite in rewrites), module)
        if key not in draft.module_names:
            draft.module_names[key] = draft.scopes.take(module)
        spelling = draft.module_names[key]
        wanted = Imported("", module, None if spelling == module else spelling)
    for rewrite in rewrites:
        if wanted not in (*rewrite.added, *rewrite.moved.values()):
            rewrite.added.append(wanted)
    return spelling


def _already_imported(draft: Draft, root: ast.Name, anchor: ast.alias, path: Path) -> str | None:
    for statement in draft.scopes.block_of(draft.statement_of(anchor)):
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if draft.imported_path(alias) != path or not draft.scopes.runs_before(statement, root):
                continue
            bound = draft.bound_path(alias)
            binders = draft.scopes.binders(bound_name(alias), root)
            if alias in binders and all(
                isinstance(other, ast.alias) and draft.bound_path(other) == bound
                for other in binders
            ):
                return ".".join((bound_name(alias), *path[len(bound) :]))
    return None

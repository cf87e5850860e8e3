"""Repairing an import of a name or module that moved."""

import ast
from collections.abc import Iterator
from itertools import takewhile

from pipeline.fixes.document import MISMATCH, CannotRepair
from pipeline.fixes.draft import (
    Draft,
    FollowsImport,
    Path,
    is_read,
    moved_part,
    new_path,
    old_path,
    path_of,
    starts_with,
)
from pipeline.fixes.scopes import bound_name
from pipeline.fixes.statements import Imported
from stages.model.repairs import Move


def move_import(draft: Draft, alias: ast.alias, move: Move) -> None:
    path = draft.imported_path(alias)
    length = moved_part(path, move)
    if length is None:
        if path[0] not in (old_path(move)[0], new_path(move)[0]):
            raise FollowsImport  # from a downstream module, which has the import that broke
        raise CannotRepair(MISMATCH)
    retarget(draft, alias, new_path(move) + path[length:], move)
    draft.gone.add(old_path(move))


def retarget(draft: Draft, alias: ast.alias, target: Path, move: Move | None = None) -> None:
    """Have an import load `target`, and bind the name that it did. `import a.b` needs `move`."""
    statement, path = draft.statement_of(alias), draft.imported_path(alias)
    if _is_fallback(draft, statement, target):
        raise CannotRepair("this is the fallback of an import from the new place")
    rewrite = draft.rewrite_of(alias)
    if draft.keep_old and rewrite.lazy:
        raise CannotRepair("a lazy import cannot go in a try block, to keep the old place")
    if draft.keep_old and not rewrite.is_alone:
        raise CannotRepair("the import shares its line, so it cannot go in a try block")

    at = statement.names.index(alias)
    if at in rewrite.moved:
        return
    old = Imported("", alias.name, alias.asname)
    if isinstance(statement, ast.ImportFrom):
        old = old._replace(origin=".".join(path[:-1]))
        new = Imported(".".join(target[:-1]), target[-1], _alias(alias, target[-1]))
    elif alias.asname or len(path) == 1:
        new = Imported("", ".".join(target), _alias(alias, ".".join(target)))
    else:
        assert move
        name = _move_uses(draft, alias, move, target)
        old, new = old._replace(alias=name), Imported("", ".".join(target), name)
    rewrite.moved[at] = new
    if draft.keep_old:
        rewrite.fallbacks[at] = old


def keep_packages(draft: Draft) -> None:
    """`import a.b.c` also loads `a.b` and binds `a`. Where that is still used, import it."""
    for rewrite in draft.rewrites.values():
        for at, new in rewrite.moved.items():
            alias = rewrite.node.names[at]
            path = path_of(alias.name)
            if isinstance(rewrite.node, ast.ImportFrom) or alias.asname or len(path) == 1:
                continue
            uses = [use for use in draft.scopes.uses(alias) if use not in draft.prefixes]
            chains = [(path[0], *draft.longest_chain(use).attributes) for use in uses]
            parents = takewhile(
                lambda p: p not in draft.gone, (path[:n] for n in range(1, len(path)))
            )
            used = [parent for parent in parents if any(starts_with(c, parent) for c in chains)]
            if not used:
                continue
            package = used[-1]
            loaded = not new.alias and starts_with(path_of(new.name), package)
            loaded |= any(starts_with(each, package) for each in _kept_beside(draft, rewrite.node))
            wanted = Imported("", ".".join(package))
            if not loaded and wanted not in rewrite.added:
                rewrite.added.append(wanted)


def _kept_beside(draft: Draft, statement: ast.stmt) -> Iterator[Path]:
    """What the plain imports in the same run of imports load, if they stay as they are."""
    blocks = (value for _, value in ast.iter_fields(draft.scopes.parent[statement]))
    block = next(each for each in blocks if isinstance(each, list) and statement in each)
    at = block.index(statement)
    for side in (reversed(block[:at]), block[at + 1 :]):
        for node in takewhile(lambda each: isinstance(each, ast.Import | ast.ImportFrom), side):
            if isinstance(node, ast.Import) and node not in draft.rewrites:
                yield from (path_of(alias.name) for alias in node.names if not alias.asname)


def _alias(alias: ast.alias, new_name: str) -> str | None:
    """The `as` name that lets an import of `new_name` bind what `alias` did, if it needs one."""
    return alias.asname or (None if new_name == bound_name(alias) else bound_name(alias))


def _move_uses(draft: Draft, alias: ast.alias, move: Move, target: Path) -> str | None:
    """Respell the uses of `import a.b`. Returns the name to import it as, if it needs one."""
    path, old = path_of(alias.name), old_path(move)
    chains = [draft.longest_chain(use) for use in draft.scopes.uses(alias)]
    chains = [chain for chain in chains if starts_with(chain.attributes, old[1:])]
    same_top = target[0] == path[0]
    if same_top and not (draft.keep_old and chains):
        name, length = None, len(old) - 1
    else:
        name, length = "", len(path) - 1
        if draft.scopes.is_declared(alias):
            raise CannotRepair(f"`{path[0]}` is declared global or nonlocal here")
        chains = [chain for chain in chains if not _has_own_import(draft, alias, chain.root, old)]
        if not all(starts_with(chain.attributes, path[1:]) for chain in chains):
            raise CannotRepair(f"the file uses `{move.old_module}` through this import too")
    for chain in chains:
        draft.check_prefix(chain, length)
        if length == len(chain.attributes) and not is_read(chain.nodes[length]):
            raise CannotRepair(f"the file assigns to `{move.old_module}`")
    if name is not None:
        key = ((), ".".join(target))
        if key not in draft.module_names:
            draft.module_names[key] = draft.scopes.take(key[1])
        name = draft.module_names[key]
    for chain in chains:
        draft.replace_prefix(chain, length, name or move.new_module)
    return name


def _has_own_import(draft: Draft, alias: ast.alias, root: ast.Name, old: Path) -> bool:
    """Whether this use goes through another import from the module `old`."""
    used = (root.id, *draft.longest_chain(root).attributes)
    paths = [
        path_of(binder.name)
        for binder in draft.scopes.binders(root.id, root)
        if isinstance(binder, ast.alias) and not binder.asname
    ]
    best = max((path for path in paths if starts_with(used, path)), key=len, default=())
    return starts_with(best, old) and best != path_of(alias.name)


def _is_fallback(draft: Draft, statement: ast.stmt, target: Path) -> bool:
    handler = draft.scopes.parent[statement]
    if not isinstance(handler, ast.ExceptHandler):
        return False
    tried: list[ast.stmt] = getattr(draft.scopes.parent[handler], "body", [])
    imports = [node for node in tried if isinstance(node, ast.Import | ast.ImportFrom)]
    return any(draft.imported_path(alias) == target for node in imports for alias in node.names)

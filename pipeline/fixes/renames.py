"""Following a name or member that was likely renamed."""

import ast
from collections.abc import Iterator

from pipeline.fixes.document import MISMATCH, CannotRepair, Document, Splice
from pipeline.fixes.draft import Draft, FollowsImport, chain_of, path_of
from pipeline.fixes.imports import retarget
from pipeline.fixes.uses import ONE_VERSION
from stages.model.repairs import Rename
from stages.model.report import Finding

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def rename(draft: Draft, finding: Finding, repair: Rename) -> None:
    document = draft.document
    if finding.site == "import":
        alias = document.site(finding, ast.alias)
        target, path = (*path_of(repair.module), repair.new), draft.imported_path(alias)
        if path[0] != target[0]:
            raise FollowsImport
        if path[-1] != repair.old or isinstance(draft.statement_of(alias), ast.Import):
            raise CannotRepair(MISMATCH)
        return retarget(draft, alias, target)  # as its old name, which shadows nothing
    if finding.site == "override":
        splices = list(_of_override(draft, finding, repair))
    elif finding.site in ("call", "attribute", "patch"):
        splices = _of_use(draft, document.site(finding, ast.expr, ast.stmt), repair)
    else:
        raise FollowsImport
    if draft.keep_old:
        raise CannotRepair(ONE_VERSION)
    draft.splices += splices


def _of_use(draft: Draft, node: ast.AST, repair: Rename) -> list[Splice]:
    """An attribute, the target of an assignment, or a string among a call's first arguments."""
    spellings: list[ast.AST] = [node]
    match node:
        case ast.Assign(targets=targets):
            spellings = [*targets]
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            spellings = [target]
        case ast.Call(func=ast.Attribute(attr=repair.old) | ast.Name(id=repair.old) as callee):
            spellings = [callee]
        case ast.Call(args=args):
            spellings = [arg for arg in args[:2] if isinstance(arg, ast.Constant)]
    for each in spellings:
        match each:
            case ast.Attribute(attr=repair.old):
                if repair.module and not _is_from_upstream(draft, each, repair):
                    raise FollowsImport
                return [_last_word(draft.document, each, repair)]
            case ast.Constant(value=str(text)) if text.rpartition(".")[2] == repair.old:
                return [_last_word(draft.document, each, repair)]
    raise FollowsImport


def _is_from_upstream(draft: Draft, node: ast.Attribute, repair: Rename) -> bool:
    """Not so `compat.Name`, where a module of downstream's imports the name and keeps it."""
    chain = chain_of(node)
    binders = draft.scopes.binders(chain.root.id, node) if chain else []
    imports = [each for each in binders if isinstance(each, ast.alias)]
    return all(draft.bound_path(each)[0] == path_of(repair.module)[0] for each in imports)


def _last_word(document: Document, node: ast.expr, repair: Rename) -> Splice:
    start, end = document.span(node)
    at = document.text.rfind(repair.old, start, end)
    if at < 0 or document.text[at + len(repair.old) : end].strip("'\""):
        raise CannotRepair(MISMATCH)
    return Splice(at, at + len(repair.old), repair.new)


def _of_override(draft: Draft, finding: Finding, repair: Rename) -> Iterator[Splice]:
    """Its definitions, and its class's own uses of it. Others show in the check that follows."""
    document = draft.document
    owner = next(
        (
            node
            for node in ast.walk(document.tree)
            if isinstance(node, ast.ClassDef) and any(s.lineno == finding.line for s in node.body)
        ),
        None,
    )
    if owner is None or not draft.scopes.binders(repair.old, owner.body[0]):
        raise CannotRepair(MISMATCH)
    inside = list(ast.walk(owner))
    own = [node for node in inside if isinstance(node, ast.Attribute) and _is_own(node, owner)]
    is_bound = any(each in inside for each in draft.scopes.binders(repair.new, owner.body[0]))
    if is_bound or any(e.attr == repair.new and isinstance(e.ctx, ast.Store) for e in own):
        raise CannotRepair(f"`{owner.name}` already has a `{repair.new}`")
    binders = [each for each in draft.scopes.binders(repair.old, owner.body[0]) if each in inside]
    if not binders:
        raise CannotRepair(MISMATCH)
    yield from (_last_word(document, each, repair) for each in own if each.attr == repair.old)
    for node in inside:
        if isinstance(node, _Function) and node in binders:
            start = document.span(node)[0]
            at = document.text.index(repair.old, document.text.index("def", start) + len("def"))
            yield Splice(at, at + len(repair.old), repair.new)
        elif isinstance(node, ast.Name) and binders[0] in draft.scopes.binders(node.id, node):
            yield _last_word(document, node, repair)


def _is_own(node: ast.Attribute, owner: ast.ClassDef) -> bool:
    match node.value:
        case ast.Name(id=name):
            return name in ("self", "cls", owner.name)
        case ast.Call(func=ast.Name(id="super" | "type")):
            return True
    return False

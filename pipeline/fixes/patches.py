"""Repairing the target of a patch: an assignment, or a call that names it in strings."""

import ast
import re
from contextlib import suppress

from pipeline.fixes.document import MISMATCH, CannotRepair, Splice
from pipeline.fixes.draft import Chain, Draft, FollowsImport, Path, chain_of, moved_part, path_of
from pipeline.fixes.uses import ONE_VERSION, move_use, uses_of
from stages.model.repairs import Move

# What mock, wrapt and pytest's monkeypatch call their first two parameters.
_OWNER_KEYWORDS = ("target", "module", "obj")
_NAME_KEYWORDS = ("attribute", "name")
_OPENING_QUOTE = re.compile(r"""[rRuU]?('''|\"\"\"|'|")""")
_COMPUTED = "the target is not a dotted name or a plain string"


def move_patch(draft: Draft, patch: ast.AST, move: Move) -> None:
    if isinstance(patch, ast.Call):
        return move_call(draft, patch, move)
    # Of several targets, the finding may be about any.
    refusals: list[Exception] = []
    chains = [chain for target in _targets(patch) if (chain := chain_of(target))]
    chains = [chain for chain in chains if chain.attributes]
    for chain in chains:
        try:
            move_use(draft, chain, move)
            _move_readers(draft, chain, move)
        except (CannotRepair, FollowsImport) as refusal:
            refusals.append(refusal)
    if len(refusals) == len(chains):
        raise refusals[0] if refusals else CannotRepair(_COMPUTED)


def _targets(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.Assign(targets=inner) | ast.Tuple(elts=inner) | ast.List(elts=inner):
            return [target for item in inner for target in _targets(item)]
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return [target]
    return [node]


def move_call(draft: Draft, call: ast.Call, move: Move) -> None:
    """A call whose first arguments name an owner and its attribute."""
    owner = _argument(call, 0, _OWNER_KEYWORDS)
    beyond = path_of(_text(_argument(call, 1, _NAME_KEYWORDS)))
    if owner is not None and (chain := chain_of(owner)):
        move_use(draft, chain, move, beyond)
        return _move_readers(draft, chain, move, beyond)
    if owner is None or not (text := _text(owner)):
        raise CannotRepair(_COMPUTED)

    path = path_of(text.replace(":", "."))  # `package.module:Name` is a form that mock takes
    length = moved_part(path, move) or moved_part(path + beyond, move)
    if length is None:
        raise CannotRepair(MISMATCH)
    if (replaced := length - bool(move.name)) > len(path):
        raise CannotRepair("it replaces a whole module, or reaches it through a string")
    if draft.keep_old:
        raise CannotRepair(ONE_VERSION)
    old = text[: len(".".join(path[:replaced]))]
    draft.splices.append(_respelled(draft, owner, old, move.new_module))


def _move_readers(draft: Draft, target: Chain, move: Move, beyond: Path = ()) -> None:
    """If `target` patches the moved name itself, respell the file's other uses of that name.

    After `up.a.Name = Mine`, a read of `up.a.Name` still works, so it has no finding of its own.
    """
    if (target.attributes + beyond)[-1:] != (move.name,):
        return
    for chain in uses_of(draft, move):
        # One that cannot be respelled is reported by the next check.
        with suppress(CannotRepair, FollowsImport):
            move_use(draft, chain, move)


def _respelled(draft: Draft, literal: ast.expr, old: str, new: str) -> Splice:
    """Change the start of a string's value."""
    start, end = draft.document.span(literal)
    source = draft.document.source_of(literal)
    opening = _OPENING_QUOTE.match(source)
    if opening is None:
        raise CannotRepair(MISMATCH)
    if source.startswith(old, opening.end()):
        return Splice(start + opening.end(), start + opening.end() + len(old), new)
    if "#" in source:
        raise CannotRepair("a comment is in the middle of the string")
    # The module's name is split between adjacent literals, which become one.
    return Splice(start, end, opening[1] + new + _text(literal)[len(old) :] + opening[1])


def _argument(call: ast.Call, index: int, keywords: tuple[str, ...]) -> ast.expr | None:
    if index < len(call.args):
        return call.args[index]
    return next((keyword.value for keyword in call.keywords if keyword.arg in keywords), None)


def _text(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

"""Repairing one file: each finding goes to the repair for its kind of site."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from pipeline.fixes.arguments import check_both_versions, repair_call
from pipeline.fixes.document import OVERLAPS, UNCERTAIN, CannotRepair, Document, Splice
from pipeline.fixes.draft import Draft, FollowsImport, chain_of
from pipeline.fixes.imports import keep_packages, move_import
from pipeline.fixes.overlaps import passed_over
from pipeline.fixes.patches import move_call, move_patch
from pipeline.fixes.renames import rename
from pipeline.fixes.scopes import Scopes
from pipeline.fixes.signatures import edit_arguments, fit_signature
from pipeline.fixes.uses import is_downstream_name, move_use
from stages.index.parse import ParseFailure
from stages.model.repairs import (
    EditArguments,
    FitSignature,
    Move,
    NameArguments,
    Rename,
    RenameKeyword,
    UnsafeRepair,
)
from stages.model.report import Finding

_OfCall = RenameKeyword | NameArguments | EditArguments
_ONE_SIGNATURE = "the new parameters would not work against both versions"


class Outcome(NamedTuple):
    after: bytes
    left: dict[Finding, str]
    followers: list[Finding]  # those that are repaired if their import is


def repair_file(
    source: bytes,
    repairs: Mapping[Finding, UnsafeRepair | None],
    *,
    keep_old: bool,
    reserved: Iterable[str] = (),
) -> Outcome:
    """A finding may be in another file, if its repair is of a function in this one."""
    document = Document(source)
    draft = Draft(document, Scopes(document.tree, reserved), keep_old)
    left: dict[Finding, str] = {}
    followers: list[Finding] = []
    owned: dict[tuple[Finding, ...], list[Splice]] = {}

    @contextmanager
    def attempt(*group: Finding) -> Iterator[None]:
        before = len(draft.splices)
        try:
            yield
            owned[group] = draft.splices[before:]
        except FollowsImport:
            followers.extend(group)
        except (CannotRepair, ParseFailure) as refusal:
            left.update(dict.fromkeys(group, str(refusal)))

    functions: dict[int, dict[Finding, FitSignature]] = defaultdict(dict)
    for finding, repair in repairs.items():
        if isinstance(repair, FitSignature):
            functions[repair.line][finding] = repair
    # The calls that are edited with their function, each with a finding of that function's.
    passed_on: dict[tuple[int, int], Finding] = {}
    riders: dict[Finding, Finding] = {}
    for fits in functions.values():
        with attempt(*fits):
            if keep_old:
                raise CannotRepair(_ONE_SIGNATURE)
            fullest = max(fits.values(), key=lambda each: len(each.add) + len(each.drop))
            spans = map(document.span, fit_signature(draft, fullest))
            passed_on |= dict.fromkeys(spans, next(iter(fits)))

    calls: dict[ast.Call, dict[Finding, _OfCall]] = defaultdict(dict)
    # Imports first: repairing one may respell its uses.
    for finding in sorted(repairs, key=lambda f: (f.site != "import", f.line, f.column)):
        repair = repairs[finding]
        if isinstance(repair, FitSignature):
            continue
        with attempt(finding):
            if isinstance(repair, Move):
                _move(draft, finding, repair)
            elif isinstance(repair, Rename):
                rename(draft, finding, repair)
            elif carrier := passed_on.get(document.span(document.site(finding, ast.expr))):
                riders[finding] = carrier
            elif repair is None:
                _check_mended(draft, finding)
            else:
                if keep_old:
                    check_both_versions(finding, repair)
                calls[document.site(finding, ast.Call)][finding] = repair
    for call, group in calls.items():
        with attempt(*group):
            _repair_arguments(draft, call, list(group.values()))
    keep_packages(draft)
    splices = draft.import_splices()
    waiting = passed_over(owned, splices)
    splices += (each for owner, own in owned.items() if owner not in waiting for each in own)
    left |= {finding: OVERLAPS for owner in waiting for finding in owner}
    left |= {rider: left[carrier] for rider, carrier in riders.items() if carrier in left}
    return Outcome(document.edited(splices), left, followers)


def _repair_arguments(draft: Draft, call: ast.Call, repairs: list[_OfCall]) -> None:
    drops = [each for each in repairs if isinstance(each, EditArguments)]
    edit = EditArguments(
        tuple({at for each in drops for at in each.drop_positions}),
        tuple({name for each in drops for name in each.drop_keywords}),
    )
    splices = edit_arguments(draft.document, call, edit) if drops else []
    if others := [each for each in repairs if not isinstance(each, EditArguments)]:
        repair_call(draft, call, others)
    draft.splices += splices


def _check_mended(draft: Draft, finding: Finding) -> None:
    """Raises unless the finding is a call of a name whose every import has been repaired."""
    match draft.document.site(finding, ast.expr):
        case ast.Call(func=ast.Name() as callee):
            binders = draft.scopes.binders(callee.id, callee)
            moved = [each.node.names[at] for each in draft.rewrites.values() for at in each.moved]
            if binders and all(binder in moved for binder in binders):
                return
    raise CannotRepair(UNCERTAIN)


def _move(draft: Draft, finding: Finding, move: Move) -> None:
    site = draft.document.site
    if finding.site == "import":
        return move_import(draft, site(finding, ast.alias), move)
    if finding.site == "patch":
        patch: ast.AST = site(finding, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Call)
        return move_patch(draft, patch, move)
    if finding.site not in ("call", "attribute"):
        raise FollowsImport
    # An attribute that is missing spans itself, called or not. A name whose import fails, or
    # one that `getattr` asks for, spans the call.
    node = site(finding, ast.expr)
    match node:
        case ast.Call(func=ast.Name(id="getattr")):
            return move_call(draft, node, move)
    chain = chain_of(node.func if isinstance(node, ast.Call) else node)
    if chain is None:
        raise CannotRepair("it is not reached by a dotted name")
    if not chain.attributes:
        raise FollowsImport
    if isinstance(node, ast.Call) and is_downstream_name(draft, chain, move):
        raise FollowsImport
    move_use(draft, draft.longest_chain(chain.root), move)

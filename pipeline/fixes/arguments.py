"""Repairing a call's arguments: renaming a keyword, and naming positional arguments."""

import ast
import re
from collections import Counter

import libcst as cst

from pipeline.fixes.document import MISMATCH, CannotRepair, Splice
from pipeline.fixes.draft import Draft
from pipeline.fixes.statements import read_fragment
from stages.index.grammar.concrete import Concrete
from stages.model.repairs import EditArguments, NameArguments, RenameKeyword, UnsafeRepair
from stages.model.report import Finding

_POSITIONAL_ONLY_MARK = re.compile(r",\s*/\s*[,)]")


def check_both_versions(finding: Finding, repair: UnsafeRepair) -> None:
    """Raises unless the old signature also takes the repaired call."""
    match repair:
        case EditArguments():
            raise CannotRepair("the old version may need the argument")
        case RenameKeyword(new=new):
            raise CannotRepair(f"the old version does not take `{new}`")
        case NameArguments(names=names):
            signature = finding.old.signature if finding.old else ""
            by_name = _POSITIONAL_ONLY_MARK.split(signature)[-1]
            for name in names:
                if not re.search(rf"(?:^|[(,])\s*{re.escape(name)}\b", by_name):
                    raise CannotRepair(f"the old version is not known to take `{name}` by name")


def repair_call(draft: Draft, call: ast.Call, repairs: list[RenameKeyword | NameArguments]) -> None:
    """Add all of a call's repairs to `draft`, or none: one may free a keyword for another."""
    start, _ = draft.document.span(call)
    tree = read_fragment(f"({draft.document.source_of(call)})")
    parsed = next((node for node in tree.walk() if isinstance(node, cst.Expr)), None)
    if parsed is None or not isinstance(parsed.value, cst.Call):
        raise CannotRepair(MISMATCH)
    arguments = parsed.value.args
    if len(arguments) != len(call.args) + len(call.keywords):
        raise CannotRepair(MISMATCH)

    keywords = {argument: argument.keyword.value for argument in arguments if argument.keyword}
    wanted: dict[cst.Arg, str] = {}
    for repair in repairs:
        for argument, name in _names(list(arguments), keywords, repair).items():
            if wanted.setdefault(argument, name) != name:
                raise CannotRepair("two repairs of this call disagree")
    for name, times in Counter((keywords | wanted).values()).items():
        if times > 1:
            raise CannotRepair(f"the call already passes `{name}`")

    shift = start - len("(")
    splices = [s for argument, name in wanted.items() for s in _named(tree, argument, name)]
    draft.splices += (Splice(s.start + shift, s.end + shift, s.new) for s in splices)


def _names(
    arguments: list[cst.Arg], keywords: dict[cst.Arg, str], repair: RenameKeyword | NameArguments
) -> dict[cst.Arg, str]:
    if isinstance(repair, RenameKeyword):
        found = {argument: repair.new for argument, name in keywords.items() if name == repair.old}
        if not found:
            raise CannotRepair(f"`{repair.old}` is not written as a keyword in this call")
        return found
    if any(argument.star == "*" for argument in arguments):
        raise CannotRepair("the call unpacks positional arguments")
    positional = [arg for arg in arguments if not arg.keyword and not arg.star][repair.first :]
    if not positional or len(positional) != len(repair.names):
        raise CannotRepair(MISMATCH)
    return dict(zip(positional, repair.names, strict=True))


def _named(tree: Concrete, argument: cst.Arg, name: str) -> list[Splice]:
    if argument.keyword:
        return [Splice(*tree.span(argument.keyword), name)]
    value = argument.value
    start, end = tree.span(value.lpar[0] if value.lpar else value)
    if isinstance(value, cst.GeneratorExp | cst.NamedExpr) and not value.lpar:
        return [Splice(start, start, f"{name}=("), Splice(end, end, ")")]
    return [Splice(start, start, f"{name}=")]

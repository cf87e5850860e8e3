"""Changing a function's parameters, and adding to or dropping from a call's arguments."""

import ast
import builtins
import re
from collections import defaultdict
from itertools import zip_longest

from pipeline.fixes import lists
from pipeline.fixes.document import MISMATCH, CannotRepair, Document, Splice
from pipeline.fixes.draft import Draft
from pipeline.fixes.dropping import check_droppable
from stages.model.repairs import EditArguments, FitSignature, NewParameter

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_HEAD = re.compile(r"(?:async\s+)?def\s+\w+\s*(?:\[[^(]*\]\s*)?\(")
_OPENING = re.compile(r"[\s)\\]*\(")
_NAME = re.compile(r"\*{0,2}\s*(\w*)")


def fit_signature(draft: Draft, repair: FitSignature) -> list[ast.Call]:
    """Add the whole repair to `draft`, or none of it. Returns the calls that it edits."""
    document = draft.document
    functions = (node for node in ast.walk(document.tree) if isinstance(node, _Function))
    place = repair.line, repair.function
    function = next((each for each in functions if (each.lineno, each.name) == place), None)
    if function is None:
        raise CannotRepair(MISMATCH)
    body = [node for statement in function.body for node in ast.walk(statement)]
    calls = {(n.end_lineno, n.end_col_offset): n for n in body if isinstance(n, ast.Call)}
    splices, edited, leaving = list[Splice](), [], set[ast.AST]()
    for each in repair.delegations:
        if (call := calls.get((each.end_line, each.end_column))) is None:
            raise CannotRepair(MISMATCH)
        splices += edit_arguments(document, call, each.edit)
        leaving.update(node for gone in _dropped(call, each.edit) for node in ast.walk(gone))
        edited.append(call)
    spelt = {_spelt(node) for node in body if node not in leaving}
    for name in repair.drop:
        if name in spelt:
            raise CannotRepair(f"`{function.name}` still uses `{name}`, which is no longer passed")
        check_droppable(_written_with(function.args, name), f"the parameter `{name}`")
    for new in repair.add:
        if new.name in spelt:
            raise CannotRepair(f"a parameter `{new.name}` would shadow a name in `{function.name}`")
    draft.splices += (*splices, *_parameters(draft, function, repair))
    return edited


def edit_arguments(document: Document, call: ast.Call, edit: EditArguments) -> list[Splice]:
    opening = _OPENING.match(document.text, document.span(call.func)[1])
    items = lists.items_at(document, opening.end() - 1) if opening else []
    written: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    written.sort(key=lambda node: (node.lineno, node.col_offset))
    if opening is None or len(items) != len(written):
        raise CannotRepair(MISMATCH)
    if edit.add_keywords and any(isinstance(arg, ast.GeneratorExp) for arg in call.args):
        raise CannotRepair("an argument is a generator expression")
    add = defaultdict(list)
    for at, name in edit.insert:
        add[at].append(name)
    mappings = (at for at, node in enumerate(written) if getattr(node, "arg", "") is None)
    add[next(mappings, len(items))] += (f"{name}={name}" for name in edit.add_keywords)
    drop = [written.index(node) for node in _dropped(call, edit)]
    return lists.edited(document, opening.end() - 1, items, drop, add)


def _dropped(call: ast.Call, edit: EditArguments) -> list[ast.expr | ast.keyword]:
    keywords = [each for each in call.keywords if each.arg in edit.drop_keywords]
    last = max(edit.drop_positions, default=-1)
    if last >= len(call.args) or len(keywords) != len(edit.drop_keywords):
        raise CannotRepair(MISMATCH)
    if any(isinstance(arg, ast.Starred) for arg in call.args[: last + 1]):
        raise CannotRepair("the call unpacks positional arguments")
    dropped: list[ast.expr | ast.keyword] = [call.args[at] for at in edit.drop_positions]
    dropped += keywords
    check_droppable(dropped, "the argument")
    return dropped


def _written_with(parameters: ast.arguments, name: str) -> list[ast.expr]:
    """A parameter's annotation and default."""
    positional = [*parameters.posonlyargs, *parameters.args]
    pairs = (
        *zip_longest(reversed(positional), reversed(parameters.defaults)),
        *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True),
    )
    return [e for arg, default in pairs if arg.arg == name for e in (arg.annotation, default) if e]


def _spelt(node: ast.AST) -> str | None:
    """The variable that a node reads or binds."""
    match node:
        case ast.Name(id=name) | ast.arg(arg=name):
            return name
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
    return getattr(node, "name", None)


def _parameters(draft: Draft, function: _Function, repair: FitSignature) -> list[Splice]:
    document = draft.document
    head = _HEAD.match(document.text, document.span(function)[0])
    if head is None:
        raise CannotRepair(MISMATCH)
    items = lists.items_at(document, head.end() - 1)
    texts = [document.text[slice(*item)] for item in items]
    names = [match[1] if (match := _NAME.match(text)) else "" for text in texts]
    wanted = {*repair.drop, *(new.before for new in repair.add if new.before)}
    if not wanted.issubset(names) or any(new.name in names for new in repair.add):
        raise CannotRepair(MISMATCH)
    end = len(items) - bool(function.args.kwarg)
    star = next((at for at, text in enumerate(texts[:end]) if text.startswith("*")), end)
    add, drop = defaultdict(list), {names.index(name) for name in repair.drop}
    for new in (each for each in repair.add if not each.is_keyword_only):
        add[names.index(new.before) if new.before else star].append(_text(draft, function, new))
    keywords = [_text(draft, function, new) for new in repair.add if new.is_keyword_only]
    if keywords:
        add[end] += ["*"] * (star == end) + keywords
    elif texts[star:end][:1] == ["*"] and drop.issuperset(range(star + 1, end)):
        drop.add(star)
    if "/" in texts and drop.issuperset(range(texts.index("/"))):
        drop.add(texts.index("/"))
    return lists.edited(document, head.end() - 1, items, drop, add)


def _text(draft: Draft, function: _Function, new: NewParameter) -> str:
    """It is annotated if its neighbours are, and the annotation can be evaluated there."""
    if new.default and not _is_in_reach(draft, function, new.default):
        raise CannotRepair(f"the default of `{new.name}` needs a name that is not bound here")
    is_typed = any(getattr(node, "annotation", None) for node in ast.walk(function.args))
    if is_typed and new.annotation and _is_in_reach(draft, function, new.annotation):
        return f"{new.name}: {new.annotation}" + (f" = {new.default}" if new.default else "")
    return f"{new.name}={new.default}" if new.default else new.name


def _is_in_reach(draft: Draft, function: _Function, expression: str) -> bool:
    """Whether each name in it is a builtin, or is sure to be imported before the `def` runs."""

    def is_bound(name: str) -> bool:
        binders = draft.scopes.binders(name, function)
        if not binders:
            return hasattr(builtins, name)
        return all(
            isinstance(each, ast.alias)
            and draft.scopes.runs_before(draft.statement_of(each), function)
            for each in binders
        )

    nodes = ast.walk(ast.parse(expression))
    return all(is_bound(node.id) for node in nodes if isinstance(node, ast.Name))

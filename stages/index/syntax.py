"""Questions about statements that every part of the indexer asks."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from stages.model.expr import Import
from stages.model.library import EXITS

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:[.:][^\W\d]\w*)*\Z")

_BLOCKS = {
    ast.If: ("body", "orelse"),
    ast.For: ("body", "orelse"),
    ast.AsyncFor: ("body", "orelse"),
    ast.While: ("body", "orelse"),
    ast.With: ("body",),
    ast.AsyncWith: ("body",),
    ast.Try: ("body", "handlers", "orelse", "finalbody"),
    ast.TryStar: ("body", "handlers", "orelse", "finalbody"),
    ast.ExceptHandler: ("body",),
    ast.Match: ("cases",),
    ast.match_case: ("body",),
}


def statements(body: Sequence[ast.stmt]) -> list[ast.AST]:
    """Every statement of one scope, in order, without recursion."""
    found: list[ast.AST] = []
    pending: list[ast.AST] = list(reversed(body))
    while pending:
        node = pending.pop()
        found.append(node)
        blocks = _BLOCKS.get(type(node))
        if blocks:
            for block in reversed(blocks):
                pending += reversed(getattr(node, block))
    return found


def lines_with(text: bytes, words: Iterable[bytes], first: int = 1) -> list[int]:
    """The numbers of the lines that hold any of the words, in order."""
    present = [word for word in words if word in text]
    if present and b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines: set[int] = set()
    for word in present:
        line = first
        for before in text.split(word)[:-1]:
            line += before.count(b"\n")
            lines.add(line)
    return sorted(lines)


def spans_any(node: ast.stmt, lines: list[int]) -> bool:
    decorators = getattr(node, "decorator_list", None)
    at = bisect_left(lines, decorators[0].lineno if decorators else node.lineno)
    return at < len(lines) and lines[at] <= (node.end_lineno or node.lineno)


def walk_lines(
    roots: Sequence[ast.AST], lines: list[int], closed: tuple[type, ...] = ()
) -> Iterator[ast.AST]:
    """The nodes of statements that span any of the lines, last first, but none inside `closed`."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.stmt) or spans_any(node, lines):
            yield node
            if not isinstance(node, closed):
                pending += ast.iter_child_nodes(node)


def bound_by(node: ast.AST) -> list[str]:
    """The names that one statement binds or deletes, leaving out its nested statements."""
    match node:
        case ast.Assign() | ast.Delete():
            return [name for target in node.targets for name in target_names(target)]
        case ast.Expr() | ast.Return() | ast.If():
            return []
        case ast.AnnAssign() | ast.AugAssign() | ast.For() | ast.AsyncFor():
            return target_names(node.target)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import() | ast.ImportFrom():
            return [name for name, _, _ in imports(node)]
        case ast.With() | ast.AsyncWith():
            return [name for item in node.items for name in target_names(item.optional_vars)]
        case ast.ExceptHandler():
            return [node.name] if node.name else []
        case ast.match_case():
            return captures(node.pattern)
    return target_names(getattr(node, "name", None))  # `type X = ...`, from Python 3.12


def target_names(target: ast.AST | None) -> list[str]:
    match target:
        case ast.Name():
            return [target.id]
        case ast.Tuple() | ast.List():
            return [name for item in target.elts for name in target_names(item)]
        case ast.Starred():
            return target_names(target.value)
    return []


def captures(pattern: ast.pattern) -> list[str]:
    names = (getattr(n, "name", None) or getattr(n, "rest", None) for n in ast.walk(pattern))
    return [name for name in names if name]


def imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Import, Import]]:
    """For each alias: the name that it binds, the value of that name, and what it imports."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            whole = Import(node.module or "", node.level, alias.name)
            yield alias.asname or alias.name, whole, whole
        elif alias.asname:
            yield alias.asname, Import(alias.name), Import(alias.name)
        else:
            top = alias.name.partition(".")[0]
            yield top, Import(top), Import(alias.name)


def arms_of(node: ast.If) -> tuple[list[ast.If], list[ast.stmt]]:
    """An `if` with its `elif`s, and the final `else` block."""
    arms = [node]
    while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
        node = node.orelse[0]
        arms.append(node)
    return arms, node.orelse


def last_name(node: ast.AST) -> str:
    """`c` for `c`, `a.b.c` and `a.b.c(...)`."""
    while isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def text_of(node: ast.AST | None) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value if node.value.isprintable() else None
    return None


def is_name(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def mangled(name: str, owner: str) -> str:
    if owner and name.startswith("__") and not name.endswith("__") and owner.strip("_"):
        return f"_{owner.lstrip('_')}{name}"
    return name


def is_exit(call: ast.Call) -> bool:
    func = call.func
    if type(func) is not ast.Attribute or type(func.value) is not ast.Name:
        return False
    return f"{func.value.id}.{func.attr}" in EXITS


def reraises(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return last_name(last.value) in ("exit", "_exit")
    return isinstance(last, ast.Raise)


def is_plain(node: ast.stmt) -> bool:
    """Whether a statement can fail only by a missing module, name or attribute."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        value = node.value
        while isinstance(value, ast.Attribute):
            value = value.value
        return value is None or isinstance(value, ast.Name | ast.Constant)
    return isinstance(node, ast.Import | ast.ImportFrom | ast.Pass | ast.FunctionDef)


def release(walker: object) -> None:
    """Break a finished walker's cycles, which keep the tree alive while the collector is off."""
    vars(walker).clear()

"""Where a module's code mentions one name, and how. Comments and docstrings mention nothing."""

import ast
from typing import Literal

from stages.index.syntax import FunctionNode, is_name, last_name, walk_lines
from stages.model.facts import Mention, MentionKind, Receiver

_KEYED = ("get", "pop", "setdefault", "register", "add", "define", "hasattr", "emit")


def mentions_of(tree: ast.Module, lines: list[int], name: str) -> tuple[Mention, ...]:
    """The mentions of `name`, in order. Only the statements on `lines` are looked at."""
    found: list[Mention] = []
    parents: dict[ast.AST, ast.AST] = {}
    for node in walk_lines(tree.body, lines):
        parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        parent = parents.get(node)
        if kind := _kind(node, parent, name):
            callee = parent if isinstance(parent, ast.Subscript) else node  # as `kernel[grid](x)`
            is_called = getattr(parents.get(callee), "func", None) is callee
            line = getattr(node, "end_lineno" if isinstance(node, ast.Attribute) else "lineno")
            is_string = isinstance(node, ast.Constant) and node.value == name
            holder = _holder(node, parents) if is_string else ""
            other = _other(kind, parent)
            found.append(Mention(line, kind, is_called, _receiver(node), other, is_string, holder))
    return tuple(sorted(found))


def _kind(node: ast.AST, parent: ast.AST | None, name: str) -> MentionKind | None:
    match node:
        case ast.Name() if node.id == name:
            return "binding" if isinstance(node.ctx, ast.Store) else "name"
        case ast.Attribute() if node.attr == name:
            is_set = isinstance(node.ctx, ast.Store) and not isinstance(parent, ast.AugAssign)
            return "store" if is_set else "attribute"
        case ast.keyword() if node.arg == name:
            return "keyword"
        case ast.alias() if name in (node.name, node.asname):
            return "import"
        case ast.Constant(value=str(text)) if not isinstance(parent, ast.Expr):
            if text == name and isinstance(parent, ast.Call):
                return "store" if last_name(parent) in ("setattr", "__setattr__") else "argument"
            return "text" if name in (text, text.replace(":", ".").rpartition(".")[2]) else None
    is_defined = isinstance(node, FunctionNode | ast.ClassDef) and node.name == name
    return "definition" if is_defined else None


def _holder(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Literal["", "table", "key"]:
    """How code holds a string to recognise it by, as against one that it only passes on."""
    match parent := parents.get(node):
        case ast.Dict():
            return "table" if node in parent.keys else ""
        case ast.Tuple() | ast.List() | ast.Set():
            return "table"
        case ast.Subscript():
            return "table" if last_name(parent.value) == "Literal" else "key"
        case ast.Compare() | ast.MatchValue():
            return "key"
        case ast.Assign() | ast.AnnAssign():  # a constant, or the name that a class goes by
            return "key" if isinstance(parents.get(parent), ast.ClassDef | None) else ""
        case ast.Call():
            is_decorator = parent in getattr(parents.get(parent), "decorator_list", ())
            is_keyed = node in parent.args[:2] and last_name(parent).lstrip("_").startswith(_KEYED)
            is_later = node in parent.args[1:] and isinstance(parent.args[0], ast.Constant)
            return "key" if is_decorator or (is_keyed and not is_later) else ""
        case ast.keyword(arg="name" | "key" | "alias" | "dest"):
            return "key"
    return ""


def _other(kind: MentionKind, parent: ast.AST | None) -> str:
    if kind == "keyword" and isinstance(parent, ast.Call):
        return "" if isinstance(parent.func, ast.Call) else last_name(parent.func)
    value = getattr(parent, "value", None) if kind in ("store", "binding") else None
    return value.id if isinstance(value, ast.Name) else ""


def _receiver(node: ast.AST) -> Receiver:
    if not isinstance(node, ast.Attribute):
        return "other"
    if isinstance(node.value, ast.Call) and is_name(node.value.func, "super"):
        return "super"
    return "self" if is_name(node.value, "self") else "other"

"""Look-up tables that a comprehension builds from literal strings."""

import ast

from stages.index.trees import dictionary, literal
from stages.model.expr import Expr, Op


def unrolled(node: ast.expr) -> Expr:
    """`{f"a.{n}": ... for n in ("x", "y")}` as the literal that it gives, or None."""
    if not isinstance(node, ast.DictComp | ast.SetComp | ast.ListComp):
        return None
    match node.generators:
        case [ast.comprehension(ast.Name(id=name), ast.Tuple() | ast.List() as source, [])]:
            texts = [_text(item, {}) for item in source.elts]
        case _:
            return None
    scopes = [{name: text} for text in texts if text is not None]
    keys = [_text(node.key if isinstance(node, ast.DictComp) else node.elt, s) for s in scopes]
    if None in texts or None in keys:
        return None
    if not isinstance(node, ast.DictComp):
        return Op("list" if isinstance(node, ast.ListComp) else "set", tuple(map(literal, keys)))
    values = [_text(node.value, scope) for scope in scopes]
    pairs = zip(keys, values, strict=True)
    return dictionary([(literal(k), None if v is None else literal(v)) for k, v in pairs])


def _text(node: ast.expr, scope: dict[str, str]) -> str | None:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name():
            return scope.get(node.id)
        case ast.FormattedValue(value=ast.Name(), conversion=-1, format_spec=None):
            return _text(node.value, scope)
        case ast.JoinedStr():
            parts = [_text(part, scope) for part in node.values]
            return None if None in parts else "".join(filter(None, parts))
    return None

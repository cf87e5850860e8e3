"""A tree as a flat list that is equal across Python versions if lowering lost nothing.

As a script it prints the outlines of the JSON list of programs on stdin, as read by the running
Python's own parser, so that a newer interpreter can be the witness.
"""

import ast
import json
import sys
import warnings

_SAME_AS = {"TemplateStr": "JoinedStr", "Interpolation": "FormattedValue"}
_DROPPED = {"type_params", "is_lazy", "kind", "type_comment", "str"}


def outline(tree):
    found = []
    pending = [(tree, True)]
    while pending:
        node, placed = pending.pop()
        if isinstance(node, list):
            pending += [(item, placed) for item in node]
            continue
        if not isinstance(node, ast.AST):
            found.append(ascii(node))
            continue
        kind = _SAME_AS.get(type(node).__name__, type(node).__name__)
        fields = {name: value for name, value in ast.iter_fields(node) if name not in _DROPPED}
        match node:
            case ast.AnnAssign(annotation=ast.Constant("TypeAlias")):
                kind, fields = "TypeAlias", {"name": node.target}
            case _ if kind == "TypeAlias":
                fields = {"name": node.name}
            case ast.DictComp(value=None):
                fields = {"key": node.key, "generators": node.generators}
            case ast.DictComp(value=ast.Starred(value=value)):
                fields = {"key": value, "generators": node.generators}
            case ast.MatchValue(value=ast.Constant() | ast.UnaryOp() | ast.BinOp()):  # `+1` is 1
                fields = {}
        # The pieces of an f-string have no position of their own in Python 3.11.
        if placed and hasattr(node, "lineno") and not isinstance(node, ast.pattern):
            kind += f" {node.lineno}:{node.col_offset}-{node.end_lineno}:{node.end_col_offset}"
        found.append(kind)
        for name, value in fields.items():
            pending.append((value, not kind.startswith("JoinedStr") and name != "format_spec"))
    return found


def _native(source):
    try:
        return outline(ast.parse(source))
    except (SyntaxError, ValueError):
        return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    json.dump([_native(source) for source in json.load(sys.stdin)], sys.stdout)

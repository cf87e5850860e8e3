"""`namedtuple("Key", "host port")`, read as the class statement that it stands for."""

import ast

from stages.index.syntax import last_name


def as_class(name: str, node: ast.expr) -> ast.ClassDef | None:
    """None unless `node` makes a named tuple from literal fields."""
    if not isinstance(node, ast.Call) or last_name(node.func) not in ("namedtuple", "NamedTuple"):
        return None
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    fields = _fields(node.args[1] if len(node.args) == 2 else given.get("field_names"))
    defaults = given.get("defaults", ast.Tuple([]))
    if not fields or "rename" in given or not isinstance(defaults, ast.Tuple | ast.List):
        return None
    required = len(fields) - len(defaults.elts)
    body: list[ast.stmt] = [
        ast.AnnAssign(ast.Name(field), kind, None if at < required else ast.Constant(None), 1)
        for at, (field, kind) in enumerate(fields)
    ]
    made = ast.parse("class _: pass").body[0]  # its fields differ between interpreters
    assert isinstance(made, ast.ClassDef)
    made.name, made.bases, made.body = name, [node.func], body
    return ast.fix_missing_locations(ast.copy_location(made, node))


def _fields(node: ast.expr | None) -> list[tuple[str, ast.expr]]:
    anything = ast.Name("object")
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [(name, anything) for name in node.value.replace(",", " ").split()]
    found: list[tuple[str, ast.expr]] = []
    for item in node.elts if isinstance(node, ast.List | ast.Tuple) else ():
        match item:
            case ast.Constant(value=str(name)):
                found.append((name, anything))
            case ast.Tuple(elts=[ast.Constant(value=str(name)), kind]):
                found.append((name, kind))
            case _:
                return []
    return found

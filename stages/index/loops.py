"""The tables from which a module's top level makes names: `for key in KEYS: globals()[key] = …`."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from stages.index.syntax import FunctionNode, last_name
from stages.index.trees import Trees
from stages.model.expr import Expr, Global, Op


def loops_of(body: Sequence[ast.stmt], writes: Sequence[ast.AST]) -> dict[ast.AST, Expr]:
    """For those of the writes that take their names from a table, that table."""
    return dict(_found(body, set(writes), {}))


def _found(
    body: Sequence[ast.AST], writes: set[ast.AST], tables: Mapping[str, Expr]
) -> Iterator[tuple[ast.AST, Expr]]:
    """`tables` has what each loop around `body` goes through, by its variable."""
    for node in body:
        if isinstance(node, ast.Assign | ast.Expr):
            write = node.targets[0] if isinstance(node, ast.Assign) else node.value
            if write in writes and (table := _table_of(write, tables)):
                yield write, table
        elif isinstance(node, ast.For):
            key = node.target
            key = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
            inner = {**tables, key.id: _tree(node.iter, tables)} if type(key) is ast.Name else {}
            yield from _found(node.body, writes, inner)
        elif not isinstance(node, FunctionNode | ast.ClassDef | ast.expr):
            yield from _found(list(ast.iter_child_nodes(node)), writes, tables)


def _table_of(write: ast.AST, tables: Mapping[str, Expr]) -> Expr:
    match write:
        case ast.Call(func=ast.Attribute(attr="update"), args=[table], keywords=[]):
            return _tree(table, tables)
        case ast.Call(func=ast.Name(id="setattr"), args=[_, key, _]) | ast.Subscript(slice=key):
            if isinstance(key, ast.Attribute) and key.attr == "name":  # of an enum's member
                key = key.value
            return tables.get(key.id) if isinstance(key, ast.Name) else None
    return None


def _tree(node: ast.expr, tables: Mapping[str, Expr]) -> Expr:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value if node.func.attr in ("items", "keys") else node
    if isinstance(node, ast.Attribute) and last_name(node) == "__members__":
        node = node.value

    def name(spelt: str) -> Expr:
        return Op("iterate", (tables[spelt],)) if spelt in tables else Global(spelt)

    return Trees(name, "").tree(node)

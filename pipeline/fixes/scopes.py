"""Which statements bind a name where it is used, and which names are free to take."""

import ast
import builtins
import keyword
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Scopes:
    def __init__(self, tree: ast.Module, reserved: Iterable[str] = ()) -> None:
        """`reserved` are names that the module has though its text does not bind them."""
        self.parent: dict[ast.AST, ast.AST] = {}
        self._tree = tree
        self._scope: dict[ast.AST, ast.AST] = {}
        self._declared: dict[tuple[ast.AST, str], ast.Global | ast.Nonlocal] = {}
        self._uses: dict[str, list[ast.Name]] = defaultdict(list)
        self._binders: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._walk()
        for scope, name in self._declared:
            if moved := self._binders.pop((scope, name), None):
                self._binders[self._owner(scope, name), name] += moved
        self._taken = {*self._uses, *(name for _, name in self._binders), *dir(builtins)}
        self._taken.update(reserved)

    def binders(self, name: str, at: ast.AST) -> list[ast.AST]:
        """Every node that binds the variable which `name` means at the node `at`."""
        return self._binders.get((self._owner(self._scope[at], name), name), [])

    def uses(self, alias: ast.alias) -> list[ast.Name]:
        """The reads of the variable that an import binds."""
        name = bound_name(alias)
        return [use for use in self._uses.get(name, ()) if alias in self.binders(name, use)]

    def is_declared(self, alias: ast.alias) -> bool:
        """Whether `global` or `nonlocal` sends an import's name to an outer scope."""
        return (self._scope[alias], bound_name(alias)) in self._declared

    def is_free(self, name: str) -> bool:
        return name not in self._taken and not keyword.iskeyword(name)

    def take(self, module: str) -> str:
        """A name for a module that the file does not use in any scope."""
        joined = module.replace(".", "_").lstrip("_")
        last = module.rpartition(".")[2]
        # A class body would mangle a name that starts with two underscores.
        # A star import may supply so plain a name, to this file's importers if not to itself.
        plain = () if "*" in self._taken else (last,)
        names = chain((*plain, joined), (f"{joined}_{number}" for number in count(2)))
        name = next(name for name in names if self.is_free(name) and not name.startswith("__"))
        self._taken.add(name)
        return name

    def block_of(self, statement: ast.AST) -> list[ast.stmt]:
        parent = self.parent[statement]
        blocks = (getattr(parent, field, ()) for field in ("body", "orelse", "finalbody"))
        return next(block for block in blocks if isinstance(block, list) and statement in block)

    def runs_before(self, statement: ast.AST, node: ast.AST) -> bool:
        """Whether `node` is in a later statement of the same block."""
        block = self.block_of(statement)
        while self.parent[node] is not self.parent[statement]:
            node = self.parent[node]
            if node is self._tree:
                return False
        places: list[ast.AST] = [*block]
        return node in places and places.index(statement) < places.index(node)

    def _owner(self, scope: ast.AST, name: str) -> ast.AST:
        start = scope
        while scope is not self._tree:
            if scope is start or not isinstance(scope, ast.ClassDef):
                declared = self._declared.get((scope, name))
                if isinstance(declared, ast.Global):
                    break
                if declared is None and (scope, name) in self._binders:
                    return scope
            scope = self._scope[scope]
        return self._tree

    def _walk(self) -> None:
        pending: list[tuple[ast.AST, ast.AST]] = [(self._tree, self._tree)]
        while pending:
            node, scope = pending.pop()
            scope = self._scope.setdefault(node, scope)
            self._record(node, scope)
            for inner, inner_scope in _placed_apart(node, scope):
                self._scope[inner] = inner_scope
            for child in ast.iter_child_nodes(node):
                self.parent[child] = node
                pending.append((child, node if isinstance(node, _COMPREHENSIONS) else scope))

    def _record(self, node: ast.AST, scope: ast.AST) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                self._uses[name].append(node)
            case ast.Global(names=names) | ast.Nonlocal(names=names) if scope is not self._tree:
                self._declared |= {(scope, name): node for name in names}
            case ast.alias():
                self._binders[scope, bound_name(node)].append(node)
            case ast.arg(arg=name):
                self._binders[self.parent[self.parent[node]], name].append(node)
            case ast.Name(id=name):
                if isinstance(self.parent[node], ast.NamedExpr):
                    while isinstance(scope, _COMPREHENSIONS):
                        scope = self._scope[scope]
                self._binders[scope, name].append(node)
            case _:  # `def`, `class`, `except … as`, and captures in patterns
                bound = getattr(node, "name", None) or getattr(node, "rest", None)
                if isinstance(bound, str):
                    self._binders[scope, bound].append(node)


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _placed_apart(node: ast.AST, scope: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """The nodes that are not in the scope of their siblings."""
    if isinstance(node, _COMPREHENSIONS):
        yield node.generators[0].iter, scope
    elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        body = node.body if isinstance(node.body, list) else [node.body]
        yield from ((statement, node) for statement in body)

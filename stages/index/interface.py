"""A module's interface: its names, classes and functions."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from stages.index.bodies import BodyFacts, FunctionBody, slots_of
from stages.index.dynamics import dynamics, hinting_lines
from stages.index.namespace import Namespace
from stages.index.needs import needs_of
from stages.index.syntax import (
    FunctionNode,
    bound_by,
    last_name,
    lines_with,
    mangled,
    release,
    spans_any,
    statements,
)
from stages.index.trees import Trees
from stages.index.tuples import as_class
from stages.model.expr import DELETED, TOO_LARGE, UNBOUND, Choice, Def, Expr, Global, Op, Parameter
from stages.model.facts import (
    ClassFacts,
    FunctionFacts,
    Interface,
    Layout,
    Member,
    Returns,
    Touches,
)

Lookup = Callable[[str], Expr]
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")
MAX_STORES = 16  # values of one attribute or global
MAX_OVERLOADS = 32  # with more, only the signature of the implementation counts
_NO_TOUCHES, _NO_RETURNS = Touches(), Returns()
_GENERIC = re.compile(rb"class\s+[^\s(:\[]+\s*[\[\\]")


class Known(NamedTuple):
    """The facts in the lines of one function, which start after its decorators."""

    name: str
    first: int
    last: int
    is_static: bool
    meanings: dict[str, Expr]  # of the names in its annotations, where it stands
    parameters: tuple[Parameter, ...]
    annotation: Expr
    body: BodyFacts | None


class InterfaceBuilder:
    """After `build`, `qualified` names every definition in the tree, for the index of uses.

    `known` then has the functions that a later version can take over. `stubs` gives such functions
    by their first line, where the tree has only a stub; each that fits is in `known` itself.
    """

    def __init__(
        self, tree: ast.Module, code: bytes, stubs: Mapping[int, Known] | None = None
    ) -> None:
        self.qualified: dict[ast.AST, str] = {}
        self.known: dict[str, Known] = {}
        self._stubs = stubs or {}
        self._hints = hinting_lines(code)
        self.lines = code.splitlines(keepends=True)
        self._tree = tree
        self._code = code
        self._out = Interface()
        self._counts: dict[str, int] = {}
        self._set_by_functions: dict[str, list[tuple[str, Expr]]] = {}
        self._computed: dict[str, set[str]] = {}
        self._supplied: list[Expr] = []  # on which some function sets computed names
        self._adds_exports = False  # some function adds to `__all__`
        self._abstract: set[str] = set()
        self._overloads: dict[str, list[str]] = {}

    def build(self) -> Interface:
        scope = Namespace("", "", Global, self._define)
        bindings = Counter(n for node in statements(self._tree.body) for n in bound_by(node))
        scope.final = {name for name, count in bindings.items() if count == 1}
        scope.walrus_lines = set(lines_with(self._code, [b":="]))
        for node in self._tree.body:  # a module that always raises still shows what it would bind
            scope.run([node])
        names = {name: value for name, value in scope.env.values.items() if value != UNBOUND}
        starred = {int(name[1:]): names.pop(name) for name in list(names) if name.startswith("*")}
        stars = tuple(starred.get(number + 1) for number in range(max(starred, default=0)))
        called = {last_name(node.value) for node in self._tree.body if type(node) is ast.Expr}
        for name, stores in self._set_by_functions.items():
            values = (*[value for _, value in stores[:MAX_STORES]], None)
            values += (TOO_LARGE,) * (len(stores) > MAX_STORES)
            later = Op("typed", (scope.annotations.get(name), Op("either", values)))
            on_import = any(function in called for function, _ in stores)
            names[name] = Choice(None, later, names.get(name, None if on_import else UNBOUND))
        if self._adds_exports and "__all__" in names:
            names["__all__"] = Op("+", (names["__all__"], Op("list", (None,))))
        for name, annotation in scope.annotations.items():  # a stub's variables have no value
            names.setdefault(name, Op("declared", (annotation,)))
        for owner, name, value in scope.attached:
            self._update(owner, name, value=value)
        supplied = [names.get(e.name) if isinstance(e, Global) else e for e in self._supplied]
        for owner in (*scope.handed, *(e.name for e in supplied if type(e) is Def and e.is_class)):
            self._out.classes[owner] = replace(self._out.classes[owner], dynamic=True)
        for name, line in scope.lines.items():
            self._out.places.setdefault(name, (line, line))
        raises = any(type(node) is ast.Raise for node in self._tree.body)
        header = replace(dynamics(self._tree, self._hints), stars=stars, raises=raises)
        release(scope)
        return replace(self._out, header=header, names=names, needs=needs_of(self._tree.body))

    def _define(self, scope: Namespace, node: FunctionNode | ast.ClassDef) -> Expr:
        name = self._name(scope.prefix, node)
        if isinstance(node, ast.ClassDef):
            self._class(node, name, scope.trees, scope.outer)
            return Def(name, True)
        owner = scope.prefix[:-1]
        self._function(node, name, scope.trees, scope.outer, owner)
        for decorator in node.decorator_list:
            if isinstance(decorator, ast.Attribute) and decorator.attr in ("setter", "deleter"):
                member = mangled(node.name, scope.trees.owner)
                if owner and decorator.attr == "setter":
                    self._update(owner, member, settable=True)
                return scope.env.values.get(member)
            if owner and isinstance(decorator, ast.Attribute) and decorator.attr == "default":
                self._update(owner, last_name(decorator.value), settable=True)
        return Def(name)

    def _name(self, prefix: str, node: FunctionNode | ast.ClassDef) -> str:
        name = prefix + node.name
        count = self._counts[name] = self._counts.get(name, 0) + 1
        if count > 1:
            name = f"{name}#{count}"
        self.qualified[node] = name
        self._out.places[name] = (node.lineno, node.end_lineno or node.lineno)
        return name

    def _class(self, node: ast.ClassDef, name: str, trees: Trees, outer: Lookup) -> None:
        bases = tuple([self._base(base, name, trees, outer) for base in node.bases])
        keywords = tuple([(k.arg or "", trees.tree(k.value)) for k in node.keywords])
        decorators = tuple([trees.tree(decorator) for decorator in node.decorator_list])
        self._out.members[name] = {}
        scope = Namespace(f"{name}.", node.name, outer, self._define)
        scope.run(node.body)
        bound = {k: v for k, v in scope.env.values.items() if v not in (UNBOUND, DELETED)}
        members = self._out.members[name]
        for member, value in bound.items():
            members[member] = (
                replace(members[member], value=value) if member in members else Member(value)
            )
        for member, annotation in scope.annotations.items():
            self._update(name, member, annotation=annotation, declared=True)
        slots = slots_of(bound["__slots__"]) if "__slots__" in bound else []
        for member in filter(None, slots):
            self._update(name, mangled(member, node.name), declared=True, shared=True)
        for member, line in scope.lines.items():
            self._out.places.setdefault(f"{name}.{member}", (line, line))
        methods = {m: v.name for m, v in bound.items() if isinstance(v, Def) and not v.is_class}
        abstract = tuple([m for m, function in methods.items() if function in self._abstract])
        raising = [m for m, function in methods.items() if self._only_raises(function)]
        hooks = tuple([member for member in raising if member not in abstract])
        self._out.layouts[name] = Layout(tuple(bound), tuple(scope.annotations), abstract, hooks)
        release(scope)
        computed = self._computed.get(name, set())
        dynamic, patterns = "*" in computed or None in slots, tuple(sorted(computed - {"*"}))
        # Its text is asked, since an older interpreter gets a tree without type parameters.
        is_generic = bool(_GENERIC.search(b"".join(self.lines[node.lineno - 1 : node.lineno])))
        self._out.classes[name] = ClassFacts(
            bases, keywords, decorators, dynamic, patterns, is_generic
        )

    def _only_raises(self, function: str) -> bool:
        return function in self._out.functions and self._out.functions[function].only_raises

    def _base(self, node: ast.expr, heir: str, trees: Trees, outer: Lookup) -> Expr:
        made = as_class(heir, node)
        if made is None:
            return trees.tree(node)
        name = self._name("", made)
        self._class(made, name, trees, outer)
        return Def(name, True)

    def _function(
        self, node: FunctionNode, name: str, trees: Trees, outer: Lookup, owner: str
    ) -> None:
        decorators = [last_name(decorator) for decorator in node.decorator_list]
        is_static, known = "staticmethod" in decorators, self._stubs.get(node.lineno)
        if (
            known
            and (known.name, known.last, known.is_static) == (name, node.end_lineno, is_static)
            and all(trees.name(key) == value for key, value in known.meanings.items())
        ):
            self.known[name] = known
        else:
            known = self._read(node, name, trees, outer, owner, is_static)
        body = known.body
        plain = name.rpartition("#")[0] if name.rpartition("#")[2].isdigit() else name
        if decorators and any(decorator.startswith("abstract") for decorator in decorators):
            self._abstract.add(name)
        if "overload" in decorators:
            self._overloads.setdefault(plain, []).append(name)
        overloads = self._overloads.get(plain, ())
        self._out.functions[name] = FunctionFacts(
            known.parameters,
            known.annotation,
            tuple([trees.tree(decorator) for decorator in node.decorator_list]),
            owner,
            isinstance(node, ast.AsyncFunctionDef),
            bool(body and body.is_generator),
            tuple(overloads if len(overloads) <= MAX_OVERLOADS else ()),
            bool(body and body.only_raises),
        )
        if body:
            self._body(node.name, name, body, owner)

    def _read(
        self,
        node: FunctionNode,
        name: str,
        trees: Trees,
        outer: Lookup,
        owner: str,
        is_static: bool,
    ) -> Known:
        first = next(iter(node.args.posonlyargs or node.args.args), None)
        receiver = first.arg if first and not is_static else ""
        if not owner and receiver != "self":
            receiver = ""
        facts, stands_alone = None, "<locals>" not in name and not spans_any(node, self._hints)
        if not _is_ellipsis(node.body[0]) or len(node.body) > 1:  # as all of a stub's are
            text = b"".join(self.lines[node.lineno - 1 : node.end_lineno])
            body = FunctionBody(node, name, text, outer, trees.owner, receiver)
            if body.definitions:
                self._nested(body, name)
                stands_alone = False
            facts = body.facts(is_method=bool(owner))
            release(body)
        meanings: dict[str, Expr] = {}
        header = Trees(lambda key: meanings.setdefault(key, trees.name(key)), trees.owner)
        signature = header.parameters(node.args), header.annotation(node.returns)
        known = Known(name, *self._out.places[name], is_static, meanings, *signature, facts)
        if stands_alone:
            self.known[name] = known
        return known

    def _nested(self, body: FunctionBody, name: str) -> None:
        nested = [(inner, self._name(f"{name}.<locals>.", inner)) for inner in body.definitions]
        always = body.node.body if len(nested) > 1 else ()
        last = {e.name: e.lineno for e in always if isinstance(e, FunctionNode | ast.ClassDef)}
        for inner, inner_name in nested:
            if inner.lineno >= last.get(inner.name, 0):  # else a later one replaces it
                body.define(inner.name, Def(inner_name, isinstance(inner, ast.ClassDef)))
        for inner, inner_name in nested:
            signature = Trees(body.name, body.trees.owner)
            if isinstance(inner, ast.ClassDef):
                self._class(inner, inner_name, signature, body.name)
            else:
                self._function(inner, inner_name, signature, body.name, "")

    def _body(self, method: str, name: str, body: BodyFacts, owner: str) -> None:
        if body.returns != _NO_RETURNS:
            self._out.returns[name] = body.returns
        if body.forward:
            self._out.forwards[name] = body.forward
        self._adds_exports |= body.adds_exports
        self._supplied += body.supplied
        for shared, value in body.globals:
            self._set_by_functions.setdefault(shared, []).append((name, value))
        if body.touches != _NO_TOUCHES:
            self._out.touches[name] = body.touches
        if not owner:
            return
        if body.computed and (method in _CONSTRUCTORS or body.receiver == "cls"):
            self._computed.setdefault(owner, set()).update(body.computed)
        members = self._out.members[owner]
        for attribute, value, on_class in body.stores:
            old = members.get(attribute) or Member()
            store = (method, value if len(old.stores) < MAX_STORES else TOO_LARGE)
            is_known = store in old.stores[:MAX_STORES] or store in old.stores[-1:]
            is_full = len(old.stores) > MAX_STORES and method not in _CONSTRUCTORS
            stores = old.stores if is_known or is_full else (*old.stores, store)
            members[attribute] = replace(old, stores=stores, shared=old.shared or on_class)
            self._out.places.setdefault(f"{owner}.{attribute}", self._out.places[name])

    def _update(self, owner: str, name: str, **changes: object) -> None:
        members = self._out.members[owner]
        members[name] = replace(members.get(name) or Member(), **changes)


def _is_ellipsis(node: ast.stmt) -> bool:
    return type(node) is ast.Expr and type(node.value) is ast.Constant and node.value.value is ...

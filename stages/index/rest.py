"""What a function does with a mapping of keywords: which it takes, refuses and passes on."""

import ast
from collections.abc import Iterable, Iterator

from stages.index.syntax import FunctionNode, is_name, last_name, text_of
from stages.index.trees import Trees
from stages.model.expr import Expr, Global, Op, Param
from stages.model.facts import Onward, Rest

_LOOKS = frozenset({"len", "bool", "list", "set", "sorted", "tuple", "iter", "repr", "str", "join"})


def rest_of(node: FunctionNode, function: str, parameter: str) -> Rest:
    """A copy of the mapping counts as the mapping, and the order of statements is ignored."""
    return _Reader(node, function, parameter).rest()


class _Reader:
    def __init__(self, node: FunctionNode, function: str, parameter: str) -> None:
        self._node, self._function = node, function
        self._nodes = list(ast.walk(node))
        self._names = {parameter}
        self._locals: dict[str, list[ast.expr]] = {}
        for each in self._nodes:
            if isinstance(each, ast.Assign | ast.AnnAssign | ast.NamedExpr) and each.value:
                target = each.targets[0] if isinstance(each, ast.Assign) else each.target
                if isinstance(target, ast.Name):
                    self._locals.setdefault(target.id, []).append(each.value)
                    self._names |= {target.id} if self._is_copy(each.value) else set()

    def rest(self) -> Rest:
        keys = [key for key in map(self._key, self._nodes) if key is not False]
        calls = [each for each in self._nodes if isinstance(each, ast.Call)]
        tests = list(self._refusing_tests())
        return Rest(
            read=_sorted(keys),
            taken=_sorted([self._key(each) for each in self._nodes if _removes(each)]),
            refused=_sorted([key for test in tests for key in self._present(test)]),
            refused_if_set=_sorted([self._set(test) for test in tests]),
            is_closed=any(map(self._is_any_left, tests)),
            is_checked=any(map(self._is_check, self._nodes)),
            is_unsure=any(map(self._is_unsure, self._nodes)),
            onward=tuple([each for call in calls for each in self._onward(call)]),
        )

    def _is_it(self, node: ast.AST | None) -> bool:
        return isinstance(node, ast.Name) and node.id in self._names

    def _is_copy(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(attr="copy", value=source), args=[]):
                return self._is_it(source)
            case ast.Call() if last_name(node) in ("dict", "copy", "deepcopy"):
                return any(map(self._is_it, (*node.args, *(k.value for k in node.keywords))))
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return any(key is None and self._is_it(value) for key, value in pairs)
        return self._is_it(node)

    def _key(self, node: ast.AST) -> str | bool | None:
        """The key that a node looks up. None if that is computed, and False if there is none."""
        match node:
            case ast.Call(func=ast.Attribute(attr="pop" | "get", value=table), args=[key, *_]):
                return self._is_it(table) and text_of(key)
            case ast.Subscript(value=table, slice=key, ctx=ast.Load() | ast.Del()):
                return self._is_it(table) and text_of(key)
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[table]):
                return self._is_it(table) and text_of(key)
        return False

    def _refusing_tests(self) -> Iterator[ast.expr | ast.For]:
        """The tests that every call meets, and that lead straight to a `raise`."""
        for node in self._node.body:
            match node:
                case ast.If(test=ast.BoolOp(op=ast.Or(), values=values)) if _raises(node.body):
                    yield from values
                case ast.If() if _raises(node.body):
                    yield node.test
                case ast.For():
                    yield node
                case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=operand)):
                    yield operand
            is_code = not isinstance(node, FunctionNode | ast.ClassDef)
            if is_code and any(isinstance(each, ast.Return) for each in ast.walk(node)):
                return

    def _present(self, test: ast.AST) -> list[str | bool | None]:
        """The keys that a test holds to be there, one by one if it is a loop over them."""
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):
            return [self._key(test)]
        if isinstance(test, ast.For) and isinstance(inner := test.body[0], ast.If):
            is_each = is_name(getattr(inner.test, "left", None), last_name(test.target))
            if is_each and _raises(inner.body) and self._present(inner.test) == [None]:
                return list(map(text_of, getattr(test.iter, "elts", ())))
        return []

    def _set(self, test: ast.AST) -> str | bool | None:
        """The key whose value a test holds to be there: `kwargs.get("key") is not None`."""
        match test:
            case ast.Compare(left, [ast.IsNot()], [ast.Constant(value=None)]):
                test = left
        if isinstance(test, ast.NamedExpr):
            test = test.value
        if isinstance(test, ast.Name) and len(self._locals.get(test.id, ())) == 1:
            test = self._locals[test.id][0]
        return isinstance(test, ast.Call) and self._key(test)

    def _is_any_left(self, test: ast.AST) -> bool:
        match test:
            case ast.For():
                return self._is_it(test.iter) and _raises(test.body)
            case ast.Compare(ops=[ast.Gt() | ast.NotEq()], comparators=[ast.Constant(value=0)]):
                return self._is_any_left(test.left)
            case ast.Call(func=ast.Name(id="len"), args=[table]):
                return self._is_it(table)
        return self._is_it(test)

    def _is_check(self, node: ast.AST) -> bool:
        """Whether something is raised for the keys as a whole, such as those not in a table."""
        if not isinstance(node, ast.If | ast.For):
            return False
        head = node.test if isinstance(node, ast.If) else node.iter
        direct = list(ast.walk(head))
        sources = (self._locals.get(each.id, ()) for each in direct if isinstance(each, ast.Name))
        parts = direct + [part for values in sources for each in values for part in ast.walk(each)]
        by_key = sum(bool(self._key(each)) for each in parts)
        is_whole = sum(map(self._is_it, parts)) > by_key
        return is_whole and any(isinstance(each, ast.Raise) for each in ast.walk(node))

    def _is_unsure(self, node: ast.AST) -> bool:
        """Whether any key may be taken out, or a failure handled."""
        match node:
            case ast.ExceptHandler():
                return node.type is None or last_name(node.type) in ("TypeError", "Exception", "")
            case ast.Attribute(attr="clear" | "popitem"):
                return self._is_it(node.value)
            case ast.Assign(targets=[target], value=value) if self._is_it(target):
                return not self._is_copy(value)
        return _removes(node) and self._key(node) is None

    def _onward(self, call: ast.Call) -> Iterator[Onward]:
        if self._is_copy(call) or last_name(call) in _LOOKS:
            return
        given: list[tuple[int | str, ast.expr]] = [*enumerate(call.args)]
        given += [(each.arg or "", each.value) for each in call.keywords]
        for place in (place for place, value in given if self._is_copy(value)):
            callee, chooser = self._callee(call.func)
            yield Onward(Trees(self._name, "").tree(callee), place, chooser)

    def _callee(self, node: ast.expr) -> tuple[ast.expr | None, str]:
        """A variable's default, and the keyword that chooses another: `pop("cls", None) or C`."""
        if not isinstance(node, ast.Name) or node.id not in self._locals:
            return node, ""
        default = self._locals[node.id][-1]
        keys = (self._key(part) for value in self._locals[node.id] for part in ast.walk(value))
        chooser = next((key for key in keys if isinstance(key, str)), node.id)
        match default:
            case ast.BoolOp(op=ast.Or(), values=[*_, last]):
                return last, chooser
            case ast.Call(args=[_, last]) if self._key(default):
                return last, chooser
        return default, chooser

    def _name(self, name: str) -> Expr:
        args = self._node.args
        own = [each.arg for each in (*args.posonlyargs, *args.args, *args.kwonlyargs)]
        if name == "super" and own:
            return Op("super", (Param(self._function, own[0]),))
        if name in self._locals:
            return None
        return Param(self._function, name) if name in own else Global(name)


def _removes(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Del)
    return isinstance(node, ast.Call) and last_name(node) == "pop"


def _raises(body: list[ast.stmt]) -> bool:
    plain = all(isinstance(each, ast.Assign | ast.Expr) for each in body[:-1])
    return plain and isinstance(body[-1], ast.Raise)


def _sorted(keys: Iterable[str | bool | None]) -> tuple[str, ...]:
    return tuple(sorted({key for key in keys if isinstance(key, str)}))

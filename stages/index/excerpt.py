"""Facts about some functions, from their own lines: to parse the whole file again costs more."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache

from stages.index.mentions import mentions_of
from stages.index.parse import ParseFailure, decode_lines, parse
from stages.index.rest import rest_of
from stages.index.syntax import FunctionNode, last_name, lines_with, statements
from stages.index.uses import Wanted, uses_of
from stages.model.expr import Global, Param, children
from stages.model.facts import Body, Focus, Interface, Mention, Outline, Rest, Uses
from stages.model.library import DEPRECATION_WARNINGS, DEPRECATORS

_LITERAL = (ast.Constant, ast.UnaryOp, ast.USub, ast.Tuple, ast.List, ast.Dict, ast.Load)
_HEAD = re.compile(rb"[ \t]*+(?:class|(?:async +)?def) +[\w\x80-\xff]+")
_lines_of = lru_cache(8)(decode_lines)  # the functions of one file are asked about together


def lines_of(source: bytes, facts: Interface, function: str) -> tuple[str, ...]:
    first, last = facts.places[function]
    return tuple(_lines_of(source)[first - 1 : last])


def excerpt(source: bytes, facts: Interface, function: str) -> Uses:
    """It covers the functions around `function` too, whose locals that one can see."""
    outermost = function.partition(".<locals>.")[0]
    first, tree = facts.places[outermost][0], _parsed(source, facts, outermost)
    inside = f"{outermost}.<locals>."
    at = {
        facts.places[name][0] - first + 3: name
        for table in (facts.functions, facts.classes)
        for name in table
        if name == outermost or name.startswith(inside)
    }
    definitions = (n for n in ast.walk(tree) if isinstance(n, FunctionNode | ast.ClassDef))
    qualified: dict[ast.AST, str] = {n: at[n.lineno] for n in definitions if n.lineno in at}
    return uses_of(tree, qualified, lambda *_: True)


def outline_of(source: bytes, facts: Interface, function: str) -> Outline:
    nodes = ast.walk(_parsed(source, facts, function))
    node = next((each for each in nodes if isinstance(each, FunctionNode)), None)
    if node is None:
        return Outline()
    inside = list(ast.walk(node))
    for block in (each for each in inside if isinstance(each, FunctionNode | ast.ClassDef)):
        block.body = [each for each in block.body if not _is_prose(each)]
    header, *lines = ast.unparse(node).splitlines()
    warnings = [each for each in inside if _is_deprecation(each)]
    return Outline(
        header,
        tuple(filter(None, map(str.strip, lines))),
        frozenset(last_name(each) for each in inside if type(each) in (ast.Name, ast.Attribute)),
        any(isinstance(each, ast.Expr) and each.value in warnings for each in node.body),
        frozenset(_deprecated_names(inside, warnings)),
        tuple(line.removeprefix("    ") for line in lines if line.strip()),
        tuple(_defaults(node.args)),
        tuple(_raises(node)),
    )


def statements_in(source: bytes, facts: Interface, function: str) -> list[tuple[int, str]]:
    """The line on which each statement starts, and its first line as an outline spells it."""
    nodes = ast.walk(_parsed(source, facts, function))
    node = next((each for each in nodes if isinstance(each, FunctionNode)), None)
    shift = facts.places[function][0] - 3
    return [
        (each.lineno + shift, ast.unparse(each).strip().partition("\n")[0])
        for each in (ast.walk(node) if node else ())
        if isinstance(each, ast.stmt | ast.ExceptHandler) and each is not node
    ]


def rest_in(source: bytes, facts: Interface, function: str, parameter: str) -> Rest:
    nodes = ast.walk(_parsed(source, facts, function))
    node = next((each for each in nodes if isinstance(each, FunctionNode)), None)
    return rest_of(node, function, parameter) if node else Rest()


def setter_in(uses: Uses) -> tuple[str, ...]:
    """The parameters that the one function in `uses` hands to `setattr` on every path."""
    for site in uses.sites:
        call = uses.nodes[site.node]
        if site.kind == "patcher" and site.scope and isinstance(uses.guards[site.guard], Body):
            func, *args = (uses.nodes[e] if isinstance(e, int) else e for e in children(call))
            if func == Global("setattr"):
                return tuple(arg.name for arg in args if isinstance(arg, Param))
    return ()


def _parsed(source: bytes, facts: Interface, function: str) -> ast.Module:
    """A module whose third line starts the function. It is empty if those lines do not parse."""
    lines = lines_of(source, facts, function)
    owner = facts.functions[function].owner.rpartition(".")[2].partition("#")[0]
    is_indented = lines[0].lstrip("\f")[:1].isspace()
    head = f"class {owner}:" if owner else "if 1:" if is_indented else "pass"
    try:
        return parse("\n".join([head, "", *lines, ""]).encode("utf-8", "replace"))
    except ParseFailure:
        return ast.Module([], [])


def _defaults(args: ast.arguments) -> Iterator[tuple[str, str]]:
    positional = zip(reversed(args.posonlyargs + args.args), reversed(args.defaults), strict=False)
    named = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    for parameter, value in (*reversed(list(positional)), *named):
        if value and (_is_literal(value) or isinstance(value, ast.Name | ast.Attribute)):
            yield parameter.arg, ast.unparse(value)


def _is_literal(node: ast.expr) -> bool:
    return all(isinstance(each, _LITERAL) for each in ast.walk(node))


def _raises(function: FunctionNode) -> Iterator[tuple[str, str]]:
    pending: list[ast.AST] = [*reversed(function.body)]
    while pending:
        match node := pending.pop():
            case ast.Raise(exc=ast.expr() as raised):
                yield last_name(raised), ast.unparse(node)
            case ast.Assert():
                yield "", ast.unparse(node)
            case ast.Try(handlers=[_, *_]):
                pending += reversed([*node.handlers, *node.orelse, *node.finalbody])
            case _ if not isinstance(node, FunctionNode | ast.ClassDef | ast.expr):
                pending += reversed(list(ast.iter_child_nodes(node)))


def _is_prose(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_deprecation(node: ast.AST) -> bool:
    """`warn("...", DeprecationWarning)`, or a call of a helper such as `warn_deprecated`."""
    if not isinstance(node, ast.Call):
        return False
    names = map(last_name, (node, *node.args, *(keyword.value for keyword in node.keywords)))
    is_helper = any(word in last_name(node).lower() for word in DEPRECATORS)
    return is_helper or any(name.endswith(DEPRECATION_WARNINGS) for name in names)


def _deprecated_names(nodes: list[ast.AST], warnings: list[ast.AST]) -> list[str]:
    """The words of each warning, and of each test that leads straight to one."""
    tests = [
        node.test
        for node in nodes
        if isinstance(node, ast.If)
        and any(getattr(s, "value", None) in warnings for s in node.body)
    ]
    return re.findall(r"\w+", " ".join(map(ast.unparse, (*warnings, *tests))))


def uses_with(source: bytes, code: bytes, facts: Interface, focus: Focus) -> Uses | None:
    """`Parsed.uses(focus)`, from the definitions in focus. None if they do not parse."""
    wanted = in_focus(code, focus)
    if (tree := _without_others(source, facts, wanted)) is None:
        return None
    at = {facts.places[name][0]: name for name in (*facts.classes, *facts.functions)}
    qualified: dict[ast.AST, str] = {}
    pending = statements(tree.body)
    for node in pending:  # it grows as it is walked
        if isinstance(node, FunctionNode | ast.ClassDef) and node.lineno in at:
            qualified[node] = at[node.lineno]
            pending += statements(node.body)
    return uses_of(tree, qualified, wanted)


def in_focus(code: bytes, focus: Focus) -> Wanted:
    if not focus:
        return lambda first, last: True
    lines = lines_with(code, [focus.encode()]) if isinstance(focus, str) else focus
    return lambda first, last: bisect_left(lines, first) < bisect_right(lines, last)


def mentions_with(
    source: bytes, code: bytes, facts: Interface, name: str
) -> tuple[Mention, ...] | None:
    """The same for `Parsed.mentions(name)`."""
    lines = lines_with(code, [name.encode()])
    tree = _without_others(source, facts, in_focus(code, name))
    return mentions_of(tree, lines, name) if tree else None


def _without_others(source: bytes, facts: Interface, wanted: Wanted) -> ast.Module | None:
    """The tree with a stub for each definition that is not wanted. Lines stay put."""
    if facts.header.error:
        return None
    lines, passed = source.splitlines(), 0
    for first, last in sorted(facts.places[name] for name in (*facts.classes, *facts.functions)):
        if first > passed and not wanted(first, last) and (head := _HEAD.match(lines[first - 1])):
            lines[first - 1 : last] = [head[0] + b"():pass", *[b""] * (last - first)]
            passed = last
    try:
        return parse(b"\n".join([*lines, b""]))
    except ParseFailure:
        return None

"""The one call to which a function passes on its `*args` or `**kwargs`."""

import ast

from stages.index.syntax import FunctionNode, is_name, last_name, lines_with, text_of, walk_lines
from stages.index.trees import Trees
from stages.model.expr import Call
from stages.model.facts import Forward


def forward_of(
    function: FunctionNode, text: bytes, trees: Trees, star: str, double: str
) -> Forward | None:
    """`star` and `double` name the two parameters, or are empty. `text` is the function's code."""
    calls: list[ast.Call] = []
    taken: list[str | None] = []
    given: list[str | None] = []
    lines = lines_with(text, [n.encode() for n in (star, double) if n], function.lineno)
    for node in walk_lines([function], lines):
        if isinstance(node, ast.Call):
            if _passes(node, star, double) != (False, False):
                calls.append(node)
            elif isinstance(node.func, ast.Attribute) and is_name(node.func.value, double):
                _key_edits(node, node.func.attr, taken, given)
            elif last_name(node) not in ("len", "bool") and any(
                is_name(arg, double) for arg in (*node.args, *(k.value for k in node.keywords))
            ):
                taken.append(None)  # the callee may take any key out
        elif isinstance(node, ast.Subscript) and is_name(node.value, double):
            if isinstance(node.ctx, ast.Del):
                taken.append(text_of(node.slice))
            elif isinstance(node.ctx, ast.Store):
                given.append(text_of(node.slice))
    is_one_call = len({ast.dump(call) for call in calls}) == 1 if calls[1:] else bool(calls)
    if not is_one_call or None in taken or None in given:
        return None
    call = calls[0]
    passes_args, passes_kwargs = _passes(call, star, double)
    fixed = call.args[:-1] if passes_args else call.args
    keywords = [k.arg or "" for k in call.keywords if k.arg or not is_name(k.value, double)]
    if "" in keywords or any(isinstance(arg, ast.Starred) for arg in fixed):
        return None
    bare = Call(trees.tree(call.func), (None,) * len(fixed), tuple((k, None) for k in keywords))
    return Forward(bare, passes_args, passes_kwargs, _keys(taken), _keys(given))


def _passes(call: ast.Call, star: str, double: str) -> tuple[bool, bool]:
    last = call.args[-1] if call.args else None
    return (
        isinstance(last, ast.Starred) and is_name(last.value, star),
        any(k.arg is None and is_name(k.value, double) for k in call.keywords),
    )


def _key_edits(
    call: ast.Call, method: str, taken: list[str | None], given: list[str | None]
) -> None:
    """Note what a method of `kwargs` does to its keys. None is a key that is not known."""
    first = call.args[0] if call.args else None
    if method in ("pop", "popitem", "clear"):
        taken.append(text_of(first))
    elif method == "setdefault":
        given.append(text_of(first))
    elif method == "update":
        given += [keyword.arg for keyword in call.keywords]
        if first:
            given += map(text_of, first.keys) if isinstance(first, ast.Dict) else [None]


def _keys(keys: list[str | None]) -> tuple[str, ...]:
    return tuple(sorted({key for key in keys if key}))

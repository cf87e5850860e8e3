"""Signs that a module has names, or submodules, which its statements do not show."""

import ast

from stages.index.loops import loops_of
from stages.index.syntax import is_name, last_name, lines_with, spans_any
from stages.model.facts import Header

_HINTS = (
    *(b"globals", b"locals", b"vars(", b"vars (", b"exec(", b"exec (", b".modules", b". modules"),
    *(b"meta_path", b"__path__", b"global_enum", b"_convert_(", b"_convert_ ("),
)


def hinting_lines(code: bytes) -> list[int]:
    """Those on which such a sign may stand."""
    return lines_with(code, _HINTS)


def dynamics(tree: ast.Module, lines: list[int]) -> Header:
    """Whether it makes names of its own, and from what, and whether it makes modules."""
    names, modules = any(map(_replaces_module, tree.body)), False
    writes: list[ast.AST] = []
    pending: list[tuple[ast.AST, bool]] = [(node, True) for node in tree.body] if lines else []
    while pending:
        node, top = pending.pop()
        if isinstance(node, ast.stmt) and not spans_any(node, lines):
            continue
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names |= any(last_name(d) == "global_enum" for d in node.decorator_list)
            if node.name in ("__getattr__", "__dir__"):  # they cache or list what is served anyway
                continue
            top = False
        if _writes_globals(node, top):
            writes.append(node)
        modules |= _writes_modules(node)
        pending += [(child, top) for child in ast.iter_child_nodes(node)]
    loops = loops_of(tree.body, [*writes, *_through_aliases(tree, writes)]) if writes else {}
    return Header(
        dynamic=names or bool(writes),
        aliases_modules=modules,
        loops=tuple(loops.values()),
        only_loops=bool(loops) and not names and all(each in loops for each in writes),
    )


def _through_aliases(tree: ast.Module, writes: list[ast.AST]) -> list[ast.AST]:
    """`setattr(this, ...)` and `this[...]`, after `this = sys.modules[__name__]` or `globals()`."""
    aliases = {last_name(each.targets[0]) for each in writes if isinstance(each, ast.Assign)}
    loops = (each for each in tree.body if aliases and isinstance(each, ast.For))
    found: list[ast.AST] = []
    for node in (node for loop in loops for node in ast.walk(loop)):
        match node:
            case ast.Call(args=[ast.Name(id=name), *_]) | ast.Subscript(value=ast.Name(id=name)):
                found += [node] * (name in aliases)
    return found


def _replaces_module(node: ast.stmt) -> bool:
    """`del sys.modules["a.b"]` or `recreate_module(__name__, ...)` leaves that to other code."""
    if type(node) is ast.Delete:
        return any(
            isinstance(target, ast.Subscript) and last_name(target.value) == "modules"
            for target in node.targets
        )
    call = node.value if isinstance(node, ast.Assign | ast.Expr) else None
    if not (isinstance(call, ast.Call) and call.args and is_name(call.args[0], "__name__")):
        return False
    name = last_name(call).lower()
    return name == "initpkg" or ("module" in name and name != "import_module")


def _writes_globals(node: ast.AST, top: bool) -> bool:
    match node:
        case ast.Subscript(ctx=ast.Store()):
            return _is_namespace(node.value, top) or _is_own_module(node)
        case ast.Attribute(ctx=ast.Store()):
            return _is_own_module(node.value)
        case ast.Assign():  # under another name, it can be written to anywhere
            return _is_namespace(node.value, top) or _is_own_module(node.value)
        case ast.Call(func=ast.Attribute(attr="update" | "setdefault") as func):
            return _is_namespace(func.value, top)
        case ast.Call():
            name = last_name(node.func)
            given = any(_is_namespace(a, top) or _is_own_module(a) for a in node.args)
            harmless = name in ("getattr", "hasattr", "list", "sorted", "set", "dir", "eval", "len")
            harmless |= name.endswith(("LazyLoader", "format", "format_map", "get_type_hints"))
            return (top and name in ("exec", "_convert_")) or (given and not harmless)
    return False


def _writes_modules(node: ast.AST) -> bool:
    match node:
        case ast.Subscript(ctx=ast.Store()):
            return last_name(node.value) == "modules" and not _is_own_module(node)
        case ast.Call(func=ast.Attribute(attr="append" | "insert" | "update" | "setdefault") as f):
            return last_name(f.value) in ("modules", "meta_path", "__path__")
        case ast.Name(id="__path__", ctx=ast.Store()):
            return True
    return False


def _is_namespace(node: ast.AST, top: bool) -> bool:
    if isinstance(node, ast.Attribute) and node.attr == "__dict__":
        return _is_own_module(node.value)
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.args:
        return False
    return node.func.id == "globals" or (top and node.func.id in ("locals", "vars"))


def _is_own_module(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Subscript)
        and last_name(node.value) == "modules"
        and is_name(node.slice, "__name__")
    )

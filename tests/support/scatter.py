"""Spread a program over many modules, so that a broken line is far from the names that changed."""

import ast
import re
from pathlib import PurePosixPath

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def definitions(files):
    """Each top-level function and class moves to a module of its own, and is imported back."""
    found = dict(files)
    for path, tree in _trees(files):
        module, folder, stem = _place(path)
        bound = set().union(*map(_bound, tree.body))
        names = [node.name for node in tree.body if isinstance(node, _DEFINITIONS)]
        futures = [ast.unparse(node) for node in tree.body if _is_future(node)]
        kept = []
        for node in tree.body:
            name = getattr(node, "name", "__")
            if name.startswith("__") or names.count(name) > 1:
                kept.append(ast.unparse(node))
                continue
            part = f"{folder}/{stem}_of_{name}"
            needs = [f"from {module} import {e}" for e in sorted(_words(node) & bound - {name})]
            found[f"{part}.py"] = _text(*futures, *needs, ast.unparse(node))
            kept.append(f"from {part.replace('/', '.')} import {name}")
        found[path] = _text(*kept)
    return found


def statements(files, *, by_star=False):
    """Each top-level statement moves to a module of its own, and what it imports is renamed."""
    found = dict(files)
    for path, tree in _trees(files):
        _, folder, stem = _place(path)
        renamed = _rename_imports(tree)
        futures = [ast.unparse(node) for node in tree.body if _is_future(node)]
        body = [node for node in tree.body if not _is_future(node)]
        parts = [f"{folder}/{stem}_{at}" for at in range(len(body))]
        modules, bound = [part.replace("/", ".") for part in parts], [*map(_bound, body)]
        for at, node in enumerate(body):
            needs = []
            for name in sorted(_words(node) | {"*"}):
                binders = [other for other, names in enumerate(bound) if name in names]
                earlier = [other for other in binders if other < at]
                for other in earlier[-1:] or ([] if at in binders else binders[-1:]):
                    taken = "*" if by_star and name[0] != "_" else name
                    needs.append(f"from {modules[other]} import {taken}")
            found[f"{parts[at]}.py"] = _text(*futures, *needs, ast.unparse(node))
        found[path] = _text(
            *(f"import {module}" for module in modules),
            *(
                f"from {module} import {name} as {renamed.get(name, name)}"
                for module, names in zip(modules, bound, strict=True)
                for name in sorted(names - {"*"})
                if len(files) > 1
            ),
        )
    return found


def odd_layout(files):
    """Tabs, CRLF and backslashes, for text that `ast.unparse` wrote."""

    def laid_out(text):
        text = re.sub(r"(?m)^(?:    )+", lambda indent: "\t" * (len(indent[0]) // 4), text)
        text = re.sub(r"(?m)^(from \S+) import (\w+) as (\w+)$", r"\1 import (\2\n\tas\t\3,)", text)
        text = re.sub(r"(?m)^(from \S+) import (\w+|\*)$", r"\1 \\\n\timport \\\n\t\2", text)
        text = re.sub(r"(?m)^(\t*class \w+)\((.*)\):$", r"\1 (  # :) why\n\2\n):", text)
        text = re.sub(r"(?m)^(\t*[\w.]+) = ", r"\1 = \\\n\t", text)
        return text.replace("\n", "\r\n")

    return {path: laid_out(text) if path.endswith(".py") else text for path, text in files.items()}


def _rename_imports(tree):
    """From each new name to the one that it replaces."""
    new = {}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and not _is_future(node):
            for alias in (each for each in node.names if each.name != "*"):
                alias.asname = new.setdefault(alias.asname or alias.name, f"via{len(new)}")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)
    return {now: was for was, now in new.items()}


def _trees(files):
    for path, text in files.items():
        if path.endswith(".py") and "/" in path:
            try:
                yield path, ast.parse(text)
            except SyntaxError:
                continue


def _place(path):
    file = PurePosixPath(path)
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return module, file.parent, file.stem.strip("_")


def _bound(node):
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(_bound, ast.iter_child_nodes(node)))


def _words(node):
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return names.union(*(re.findall(r"\w+", text) for text in texts if isinstance(text, str)))


def _is_future(node):
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _text(*lines):
    return "\n".join([*lines, ""])

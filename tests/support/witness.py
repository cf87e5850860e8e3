"""CPython as the witness: run a downstream against one upstream, in this process."""

import ast
import importlib
import importlib.util
import sys
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Failure(NamedTuple):
    error: str
    lines: frozenset[tuple[str, int]]  # the downstream lines that its traceback passes through


def run_downstream(downstream, *folders):
    """Run `down/__init__.py` a statement at a time, so one failure does not hide the next."""
    with importable(downstream, *folders):
        spec = importlib.util.find_spec("down")
        module = sys.modules["down"] = importlib.util.module_from_spec(spec)
        tree = ast.parse(Path(spec.origin).read_bytes(), spec.origin)
        futures = [node for node in tree.body if getattr(node, "module", "") == "__future__"]
        failures = []
        for statement in tree.body:
            code = compile(ast.Module([*futures, statement], []), spec.origin, "exec")
            try:
                exec(code, vars(module))
            except Exception as error:
                lines = set(_downstream_lines(error, downstream))
                if isinstance(statement, ast.ImportFrom):  # CPython blames its first line
                    lines |= {("down/__init__.py", alias.lineno) for alias in statement.names}
                failures.append(Failure(f"{type(error).__name__}: {error}", frozenset(lines)))
        return failures


@contextmanager
def importable(*folders):
    """Put folders on the path, then forget every module that came from them."""
    entries = [str(folder) for folder in folders]
    roots = {child.name.partition(".")[0] for folder in folders for child in folder.glob("*")}
    hidden = _take_modules(roots)  # a stand-in wins over the real library
    path, dont_write = sys.path[:], sys.dont_write_bytecode
    sys.path[:0], sys.dont_write_bytecode = entries, True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        sys.path[:], sys.dont_write_bytecode = path, dont_write
        _take_modules(roots)
        sys.modules.update(hidden)
        for key in [key for key in sys.path_importer_cache if key.startswith(tuple(entries))]:
            del sys.path_importer_cache[key]


def _take_modules(roots):
    names = [name for name in sys.modules if name.partition(".")[0] in roots]
    return {name: sys.modules.pop(name) for name in names}


def _downstream_lines(error, downstream):
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if file.is_relative_to(downstream):
            yield file.relative_to(downstream).as_posix(), line
    if error.__context__:
        yield from _downstream_lines(error.__context__, downstream)

"""From what the user typed to the module that was meant."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from pipeline.errors import KnockonError
from pipeline.sources.load import Inputs, Source


def modules_meant(given: str, sources: Iterable[Source]) -> list[tuple[Source, str]]:
    """A module by its name, its path in the snapshot or on disk, or the end of its path."""
    modules = [(s, name, e.path) for s in sources for name, e in s.manifest.modules.items()]
    path = os.path.normpath(given).replace(os.sep, "/")
    real = os.path.realpath(given)
    found = [
        (source, name, own)
        for source, name, own in modules
        if given == name
        or path == own
        or (source.root and real == os.path.join(os.path.realpath(source.root), *own.split("/")))
    ] or [each for each in modules if each[2].endswith(f"/{path}")]
    if len(paths := sorted({own for _, _, own in found})) > 1 and len({m for _, m, _ in found}) > 1:
        raise KnockonError(f"{given} could be {' or '.join(paths[:5])}", "Give more of the path.")
    if not found:
        known = [own if given.endswith(".py") else name for _, name, own in modules]
        near = get_close_matches(given, known, n=1)
        raise KnockonError(
            f"{given} is not among the modules that are checked",
            f"Did you mean {near[0]}?" if near else "`knockon stage verify` lists the packages.",
        )
    return [(source, name) for source, name, _ in found]


def require_source(source: Source, module: str) -> None:
    entry = source.manifest.modules[module]
    if entry.kind != "source":
        raise KnockonError(
            f"{entry.path} is not checked: it is excluded, compiled or only a stub",
            "See `exclude` in the configuration.",
        )
    if module not in source.manifest.checked_modules:
        raise KnockonError(
            f"{entry.path} is not checked: none of its imports leads to a package that moved",
            "`knockon deps` lists those packages.",
        )


def require_upstream(inputs: Inputs, source: Source) -> None:
    if not inputs.has_upstream(source):
        raise KnockonError(
            f"{source.manifest.name} is not checked: it reaches no package that moved",
            "`knockon deps` lists those packages.",
        )

"""No output may overwrite an input."""

import os
from collections.abc import Iterator

from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.tree import matters


def refuse_input(path: str, request: Request, roots: list[str], named: list[str | None]) -> None:
    """Raise if writing `path` would replace a file that the run reads.

    `roots` are the folders of its sources, and `named` other files, such as the baseline.
    """
    if not os.path.isfile(path):
        return
    real = os.path.realpath(path)
    given = (each for each in (*_named(request), *named) if each and os.path.isfile(each))
    folders = (os.path.join(os.path.realpath(root), "") for root in roots)
    inside = (real.removeprefix(folder) for folder in folders if real.startswith(folder))
    is_source = any(matters(p.replace(os.sep, "/")) or p.endswith(".ipynb") for p in inside)
    if is_source or ".git" in real.split(os.sep) or any(os.path.samefile(path, e) for e in given):
        raise KnockonError(f"{path} is one of this run's inputs", "Write to another file.")


def _named(request: Request) -> Iterator[str | None]:
    yield from (request.upstream, request.old, request.new, request.config)
    yield from (*request.downstream, *request.context)

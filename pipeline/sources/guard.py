"""No output may overwrite an input."""

import os
from collections.abc import Iterable

from pipeline.config import Config
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.load import Source
from pipeline.sources.tree import Tree, matters


def refuse_input(
    path: str, request: Request, config: Config, sources: Iterable[Source | Tree]
) -> None:
    """Raise if writing `path` would replace a file that the run reads."""
    if not os.path.isfile(path):
        return
    named = (request.old, request.new, request.config, config.upstream, config.baseline)
    files = filter(os.path.isfile, filter(None, (*named, *request.downstream, *config.context)))
    real = os.path.realpath(path)
    places = (each.root or (each.repository and each.repository.path) for each in sources)
    folders = (os.path.join(os.path.realpath(place), "") for place in places if place)
    inside = [real.removeprefix(f).replace(os.sep, "/") for f in folders if real.startswith(f)]
    is_source = any(matters(each) or each.startswith(".git/") for each in inside)
    if is_source or any(os.path.samefile(path, each) for each in files):
        raise KnockonError(f"{path} is one of this run's inputs", "Write to another file.")

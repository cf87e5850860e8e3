"""No output may overwrite an input."""

import os
import re
from collections.abc import Iterable

from pipeline.config import Config
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.load import Source
from pipeline.sources.tree import Tree, is_other, matters

_OF_GIT = re.compile(r"(^|/)\.git(/|$|ignore$)")


def refuse_input(
    path: str,
    request: Request,
    config: Config,
    sources: Iterable[Source | Tree],
    others: Iterable[str] = (),
) -> None:
    """Raise if writing `path` would replace a file that the run reads."""
    if not os.path.isfile(path):
        return
    named = (request.old, request.new, request.config, config.upstream, config.baseline, *others)
    files = filter(os.path.isfile, filter(None, (*named, *request.downstream, *config.context)))
    real = os.path.realpath(path)
    is_source = any(_reads(each, real) for each in sources)
    if is_source or any(os.path.samefile(path, each) for each in files):
        raise KnockonError(f"{path} is one of this run's inputs", "Write to another file.")


def _reads(source: Source | Tree, real: str) -> bool:
    place = source.root or (source.repository and source.repository.path)
    if not place or not real.startswith(folder := os.path.join(os.path.realpath(place), "")):
        return False
    inside = real.removeprefix(folder).replace(os.sep, "/")
    if matters(inside) or _OF_GIT.search(inside):
        return True
    # A file with no extension is an input if it is a script. Else it may be the last report.
    if is_other(inside) and (re.search(r"\.[a-z]+$", inside) or _is_script(real)):
        return True
    # A module may be a link to a file of any name.
    return any(os.path.realpath(folder + each) == real for each in _paths(source))


def _is_script(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!"
    except OSError:  # then the run did not read it either
        return False


def _paths(source: Source | Tree) -> Iterable[str]:
    if isinstance(source, Tree):
        return source.listing.files
    return (entry.path for entry in source.manifest.modules.values())

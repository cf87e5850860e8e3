"""Which knockon this is."""

import os
import sys
from functools import cache

from pipeline.digests import digest

__version__ = "0.1.0"

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PACKAGES = ("pipeline", "stages")
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))  # the folder that holds both


@cache
def code_digest() -> str:
    """A digest of the analyzer's source, the standard library's stubs and Python's minor version.

    It is the same on every platform.
    """
    from pipeline.sources import standard  # which `--version` should not have to load

    sources = {}
    for package in PACKAGES:
        for folder, subfolders, names in os.walk(os.path.join(ROOT, package)):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            for name in names:
                if name.endswith(".py") and not name.startswith("."):
                    path = os.path.join(folder, name)
                    with open(path, "rb") as file:
                        sources[path[len(ROOT) :].replace(os.sep, "/").lstrip("/")] = file.read()
    parts: list[str | bytes] = [PYTHON, standard.release()]
    for name, source in sorted(sources.items()):
        parts += name, source.replace(b"\r\n", b"\n")
    return digest(*parts)


def identity() -> tuple[str, str, str]:
    """What a cluster's worker is asked. Other versions call it, so its name and shape are fixed."""
    return __version__, PYTHON, code_digest()

"""The standard library, as the stubs of typeshed that the package `typeshed-client` ships."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pipeline.errors import KnockonError
from stages.model.manifest import Entry, Manifest
from stages.verify.modules import module_at
from stages.world.roots import STANDARD

PYTHON = "3.13"  # the stubs are read as this version sees them, whichever one runs knockon


@cache
def manifest() -> Manifest:
    """The stubs as a manifest. Each blob id is a path, as they do not change during a run."""
    root, modules = _package() / "typeshed", {}
    for folder, _, names in os.walk(root):
        inside = Path(folder).relative_to(root).parts
        for path in ("/".join((*inside, name)) for name in names if name.endswith(".pyi")):
            modules[f"{STANDARD}.{module_at(path)}"] = Entry(path, f"{STANDARD}/{path}", "stub")
    return Manifest("python", PYTHON, None, PYTHON, (STANDARD,), dict(sorted(modules.items())))


def top_level_modules() -> tuple[str, ...]:
    names = (name.removesuffix(".pyi") for name in os.listdir(_package() / "typeshed"))
    return tuple(sorted(name for name in names if name.isidentifier()))


def read(blob: str) -> bytes:
    return (_package() / "typeshed" / blob.removeprefix(f"{STANDARD}/")).read_bytes()


def release() -> bytes:
    """Bytes that differ from one release of the stubs to the next."""
    return (_package() / "__init__.py").read_bytes()


@cache
def _package() -> Path:
    spec = find_spec("typeshed_client")  # to import it would load a parser that is not needed
    if spec is None or spec.origin is None:
        raise KnockonError("the package typeshed-client is missing", "Install knockon again.")
    return Path(spec.origin).parent

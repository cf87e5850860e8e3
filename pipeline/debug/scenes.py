"""From the options of `check` to a lab for each downstream, and to the module that was meant."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from pipeline.debug.lab import Clock, Lab, Scene, Side
from pipeline.errors import KnockonError
from pipeline.reports import assemble
from pipeline.request import Request
from pipeline.sources.load import Inputs, Source, SourceCache, load
from pipeline.suppressions import IgnoreComment, find_comments
from stages.model.difference import Wanted


def is_audit(request: Request) -> bool:
    return request.old is None and request.base is None


def pinned(request: Request, clock: Clock) -> Inputs:
    with clock.unit("verify"):
        return load(request, "audit" if is_audit(request) else "check", SourceCache())


def upstream_of(inputs: Inputs) -> dict[Side, Source]:
    return {"old": inputs.old, "new": inputs.new} if inputs.old else {"new": inputs.new}


def lab_of(inputs: Inputs, downstream: Source, wanted: Wanted, clock: Clock) -> Lab:
    upstream = upstream_of(inputs)
    stores = {
        entry.blob: source.blobs
        for source in (*upstream.values(), downstream)
        for entry in source.manifest.modules.values()
    }
    manifests = {side: source.manifest for side, source in upstream.items()}
    scene = Scene(manifests, downstream.manifest, inputs.config.settings(), wanted)
    return Lab(scene, lambda blob: stores[blob].read(blob), clock)


def wanted_by(request: Request, inputs: Inputs, downstream: Source) -> Wanted:
    """What `check` asks of compare with the same options."""
    config = inputs.config
    suppresses = config.ignore or config.baseline or comments_in(downstream)
    notes = "notes" in request.show or assemble.raises_notes(config)
    return Wanted("preexisting" in request.show or bool(suppresses), notes)


def comments_in(downstream: Source) -> tuple[IgnoreComment, ...]:
    manifest = downstream.manifest
    return tuple(
        comment
        for entry in manifest.modules.values()
        if entry.kind == "source" and b"knockon:" in (source := downstream.blobs.read(entry.blob))
        for comment in find_comments(manifest.name, entry.path, source)
    )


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

"""The dump: one unit's inputs, the source that it read and how it ended, as plain JSON."""

import base64
import json
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from pipeline.debug.inspection import Setup, Task
from pipeline.debug.listings import SavedListings
from pipeline.engine.stages import NAMES, STAGES, needs_of
from pipeline.errors import KnockonError
from pipeline.files import write_atomically
from pipeline.version import PYTHON, __version__, code_digest

FORMAT = 2
_AGAIN = "Make it again with `knockon stage NAME --dump FILE`."


class SavedBlob(Struct, frozen=True, omit_defaults=True):
    """A blob's lines if it is UTF-8, else its bytes in base64."""

    lines: tuple[str, ...] = ()
    base64: str = ""


class Dump(Struct, frozen=True, kw_only=True):
    knockon_dump: int = FORMAT
    version: str = __version__
    python: str = PYTHON
    code: str = msgspec.field(default_factory=code_digest)
    error: str = ""  # how the unit ended, if it gave no output
    traceback: tuple[str, ...] = ()
    task: Task
    setup: Setup | None = None
    listings: SavedListings | None = None  # in place of a setup, for verify
    reads: dict[str, list[str]] = {}  # the names that it looked up in each world
    output: Any = None
    searched: tuple[str, ...] = ()  # blobs that a search for a word passed over, replayed as empty
    sources: dict[str, SavedBlob] = {}


def sources_of(blobs: Mapping[str, bytes]) -> dict[str, SavedBlob]:
    return {blob: _source(blobs[blob]) for blob in sorted(blobs)}


def reader(dump: Dump) -> Callable[[str], bytes]:
    searched = set(dump.searched)

    def read(blob: str) -> bytes:
        if blob in searched:
            return b""
        if blob not in dump.sources:
            raise KnockonError(
                f"the unit now reads {_path_of(dump, blob)}, which the dump does not hold", _AGAIN
            )
        source = dump.sources[blob]
        try:
            return base64.b64decode(source.base64) or "\n".join(source.lines).encode()
        except ValueError:
            raise KnockonError(f"{_path_of(dump, blob)} is damaged in the dump", _AGAIN) from None

    return read


def save(dump: Dump, path: str) -> None:
    """The standard library encodes it, since a path or a literal may hold a lone surrogate."""
    text = json.dumps(msgspec.to_builtins(dump), indent=1) + "\n"
    write_atomically(path, text.replace("##", "#\\u0023").encode("ascii"))


def load(path: str) -> Dump:
    try:
        with open(path, "rb") as file:
            document = json.load(file)
    except OSError as error:
        raise KnockonError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, RecursionError) as error:
        raise KnockonError(f"{path} is not JSON: {error}", _AGAIN) from None
    if not isinstance(document, dict) or "knockon_dump" not in document:
        raise KnockonError(f"{path} is not a dump", "`knockon stage NAME --dump FILE` makes one.")
    if document["knockon_dump"] != FORMAT:
        raise KnockonError(
            f"{path} has format {document['knockon_dump']!r}, and this knockon reads {FORMAT}",
            f"Replay it with knockon {document.get('version', 'of the version that wrote it')}.",
        )
    try:
        dump = msgspec.convert(document, Dump)
    except msgspec.ValidationError as error:
        raise KnockonError(
            f"{path} is not a dump that this knockon can read: {error}", _AGAIN
        ) from None
    if not _is_whole(dump):
        raise KnockonError(f"{path} lacks some of its unit's inputs", _AGAIN)
    return dump


def _is_whole(dump: Dump) -> bool:
    task, setup = dump.task, dump.setup
    if task.stage == "verify":
        return bool(dump.listings and len(dump.listings.upstream) in (1, 2))
    if task.stage not in NAMES or setup is None:
        return False
    if not {"new", task.side or "new"} <= setup.upstream.keys():
        return False
    modules = setup.downstream.checked_modules
    if task.stage != "index" and task.module not in (None, *modules):
        return False
    sides = {"old"} if task.side == "old" else set(setup.upstream)
    covered = {task.module} if task.module else set(modules)
    for need in needs_of(STAGES[task.stage]):
        given = task.of(need)
        if need.is_per_world and not sides <= given.keys():
            return False
        if need.unit == "module in a world" and any(covered - given[s].keys() for s in sides):
            return False
    return True


def _source(data: bytes) -> SavedBlob:
    try:
        return SavedBlob(tuple(data.decode().split("\n")))
    except UnicodeDecodeError:
        return SavedBlob(base64=base64.b64encode(data).decode())


def _path_of(dump: Dump, blob: str) -> str:
    manifests = dump.setup.manifests if dump.setup else ()
    paths = (e.path for each in manifests for e in each.modules.values() if e.blob == blob)
    return next(paths, f"blob {blob}")

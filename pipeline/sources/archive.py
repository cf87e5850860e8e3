"""Wheels and sdists, read in memory. Nothing is extracted, built or installed."""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Literal, NamedTuple, cast

from pipeline.errors import KnockonError
from pipeline.sources.blobs import MAX_FILE_BYTES, MemoryBlobs, blob_id
from pipeline.sources.cache import SourceCache
from pipeline.sources.commit import decode
from pipeline.sources.tree import MAX_FILES, MAX_SOURCE_BYTES, Tree, follow_links, matters
from stages.verify import Listing

MAX_ARCHIVE_BYTES = 4 * 2**30  # of a download, or of a tar stream once unpacked
_ENTRY_POINTS = "-info/entry_points.txt"


def read_archive(path: str, cache: SourceCache) -> Tree:
    try:
        with open(path, "rb") as file:
            state = os.fstat(file.fileno())
            stamp = state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns
            name = decode(os.fsencode(os.path.basename(path)))
            key = "archive", os.path.abspath(path), stamp
            return cache.get(key, lambda: unpack(file, name), size_of)
    except OSError as error:
        raise KnockonError(
            f"cannot read {path}: {error.strerror}", "Check the path and its permissions."
        ) from error


def unpack(file: IO[bytes], name: str, label: str | None = None) -> Tree:
    """The tree of the archive in `file`, whose file name is `name`."""
    return unpack_package(file, name, label)[0]


def unpack_package(file: IO[bytes], name: str, label: str | None = None) -> tuple[Tree, bytes]:
    """As `unpack`, and the archive's own `entry_points.txt`, which is empty if there is none."""
    is_wheel = name.lower().endswith(".whl")
    try:
        contents, links = _collect(_members(file))
    except _Limit as error:
        raise KnockonError(
            f"{name} is over a limit: {error}", "Unpack what you need, and give the folder."
        ) from None
    except _DAMAGED as error:
        raise KnockonError(
            f"{name} is not a readable wheel or sdist: {error}", "Download or build it again."
        ) from error
    place = _installed_path if is_wheel else _without_top_folder([*contents, *links])
    contents = {place(path): data for path, data in contents.items()}
    links = {place(path): target for path, target in links.items()}
    followed = follow_links(contents, links, links.__getitem__)
    contents |= {path: contents[real] for path, real in followed.aliases.items()}
    files = {path: blob_id(data) for path, data in contents.items() if matters(path)}
    blobs = MemoryBlobs({blob: contents[path] for path, blob in files.items()})
    listing = Listing(
        label=label or name,
        origin=name,
        files=files,
        read=blobs.read,
        gaps=followed.gaps,
        is_wheel=is_wheel,
    )
    own = r"[^/]+\.dist-info/" if is_wheel else r"([^/]+/)?[^/]+\.egg-info/"
    found = [path for path in contents if path.endswith(_ENTRY_POINTS) and re.match(own, path)]
    return Tree(listing, blobs), contents[min(found, key=len)] if found else b""


def size_of(tree: Tree) -> int:
    data = cast(MemoryBlobs, tree.blobs).data
    return sum(map(len, data.values())) + 250 * len(tree.listing.files)


class _Limit(Exception):
    pass


class _Member(NamedTuple):
    path: str
    kind: Literal["file", "link", "other"]
    size: int
    read: Callable[[], bytes]  # a link's content is its target


_DAMAGED = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, ValueError, RuntimeError, OverflowError),
)


def _too_many() -> _Limit:
    return _Limit(f"it has more than {MAX_FILES:,} members")


def _collect(members: Iterator[_Member]) -> tuple[dict[str, bytes], dict[str, str]]:
    """The bytes of the files that need reading, no bytes for the others, and the links."""
    contents: dict[str, bytes] = {}
    links: dict[str, str] = {}
    total = 0
    for count, member in enumerate(members, 1):
        if count > MAX_FILES:
            raise _too_many()
        path = _clean(member.path)
        base = path.rpartition("/")[2]
        kept = member.kind == "file" and (matters(base) or path.endswith(_ENTRY_POINTS))
        needed = member.kind == "link" or (kept and not base.endswith((".so", ".pyd", ".pyx")))
        total += len(path) + (member.size if needed else 0)
        if needed and member.size > MAX_FILE_BYTES:
            raise _Limit(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB")
        if total > MAX_SOURCE_BYTES:
            raise _Limit(f"it holds more than {MAX_SOURCE_BYTES // 2**20} MiB of source")
        if member.kind == "link":
            links[path] = decode(member.read())
        elif kept:
            contents[path] = member.read() if needed else b""
    return contents, links


def _clean(path: str) -> str:
    text = decode(path.encode("utf-8", "surrogateescape").replace(b"\\", b"/"))
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if ".." in parts or re.match("/|[A-Za-z]:", text):
        raise ValueError(f"the member {text!r} lies outside it")
    return "/".join(parts)


def _members(file: IO[bytes]) -> Iterator[_Member]:
    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"PK"):
        return _zip_members(file)
    if magic.startswith(b"\x1f\x8b"):
        return _tar_members(gzip.GzipFile(fileobj=file, mode="rb"))
    if magic.startswith(b"BZh"):
        return _tar_members(bz2.BZ2File(file))
    if magic.startswith(b"\xfd7zXZ"):
        return _tar_members(lzma.LZMAFile(file))
    return _tar_members(cast(io.BufferedIOBase, file))


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    def read(info: zipfile.ZipInfo) -> bytes:
        # Only these two are unpacked in bounded steps, whatever size the header claims.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{info.filename} is compressed in a way that wheels do not use")
        with archive.open(info) as member:
            return member.read(info.file_size + 1)

    with zipfile.ZipFile(file) as archive:
        if len(archive.infolist()) > MAX_FILES:
            raise _too_many()
        # zipfile checks neither the count nor the names of its directory, and damage there
        # would read as removed modules.
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**17))
        count = int.from_bytes(file.read().rpartition(b"PK\5\6")[2][6:8], "little")
        if count not in (0xFFFF, len(archive.infolist()) & 0xFFFF):
            raise ValueError("its directory is damaged")
        for info in archive.infolist():
            archive.open(info).close()
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            kind: Literal["file", "link", "other"] = "link" if is_link else "file"
            if info.filename.endswith("/"):
                kind = "other"
            yield _Member(info.filename, kind, info.file_size, partial(read, info))


def _tar_members(unpacked: io.BufferedIOBase) -> Iterator[_Member]:
    def read(info: tarfile.TarInfo) -> bytes:
        if info.issym():
            return info.linkname.encode("utf-8", "surrogateescape")
        if info.islnk():  # a hard link names its target from the archive's root
            folder = posixpath.dirname(f"/{_clean(info.name)}")
            return posixpath.relpath(f"/{_clean(info.linkname)}", folder).encode()
        return cast(IO[bytes], archive.extractfile(info)).read()

    stream = _Bounded(unpacked)
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", encoding="utf-8") as archive:
        for info in archive:
            if info.issym() or info.islnk():
                yield _Member(info.name, "link", len(info.linkname), partial(read, info))
            else:
                kind: Literal["file", "other"] = "file" if info.isreg() else "other"
                yield _Member(info.name, kind, info.size, partial(read, info))
    # tarfile takes a damaged or missing header for the end, which would read as removed modules.
    if stream.last != bytes(tarfile.BLOCKSIZE):
        raise EOFError("it is cut short")
    while stream.read(2**20):  # the checksum is at the very end
        pass


class _Bounded:
    """A stream that no header can make tarfile read too much of."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._taken = 0
        self.last = b""

    def read(self, size: int) -> bytes:
        self._taken += max(size, 0)
        if not 0 <= size <= MAX_FILE_BYTES or self._taken > 2 * MAX_SOURCE_BYTES:
            raise _Limit("its headers are too large")
        self.last = self._stream.read(size)
        return self.last

    def seek(self, position: int) -> int:
        if position > MAX_ARCHIVE_BYTES:
            raise _Limit(f"it unpacks to more than {MAX_ARCHIVE_BYTES // 2**30} GiB")
        return self._stream.seek(position)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True


def _installed_path(path: str) -> str:
    return re.sub(r"^[^/]+\.data/(purelib|platlib)/|^[^/]+\.dist-info/(?=METADATA$)", "", path)


def _without_top_folder(paths: list[str]) -> Callable[[str], str]:
    """A function that strips from a path the one folder around an sdist, unless it is a package."""
    tops = {path.partition("/")[0] for path in paths} - {"__MACOSX"}
    prefix = f"{tops.pop()}/" if len(tops) == 1 else ""
    if f"{prefix}__init__.py" in paths and prefix[:-1].isidentifier():
        prefix = ""
    return lambda path: path.removeprefix(prefix)

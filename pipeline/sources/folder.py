"""A folder or working tree, as it is on disk."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from functools import partial

from pipeline.errors import KnockonError
from pipeline.sources import git
from pipeline.sources.blobs import MAX_FILE_BYTES, MemoryBlobs, blob_id, too_large
from pipeline.sources.commit import decode
from pipeline.sources.tree import MAX_FILES, MAX_SOURCE_BYTES, Tree, follow_links, is_other, matters
from stages.verify import Gap, Listing


def read_folder(path: str, label: str | None = None, id_length: int = 40) -> Tree:
    """List a folder. A file is read, once, when its blob id is first asked for."""
    root = os.path.abspath(path)
    ignored, skipped = _hidden_by_git(root)
    files, links, gaps = _walk(root, ignored)
    gaps |= {path: "sparse" for path in skipped if path not in files and path not in links}
    real_root = os.path.realpath(root)
    followed = follow_links(files, links, lambda link: _target(real_root, link, links[link]))
    on_disk = {name: where for name, where in files.items() if matters(name)}
    on_disk |= {name: files[real] for name, real in followed.aliases.items()}
    gaps |= followed.gaps
    blobs = MemoryBlobs({})
    listing = Listing(
        label=label or decode(os.fsencode(os.path.basename(root) or root)),
        origin=root,
        files=_Files(on_disk, blobs, id_length),
        read=blobs.read,
        gaps=gaps | _empty_submodules(root, files),
        is_project=True,
    )
    others = {p: partial(read_file, at) for p, at in files.items() if is_other(p)}
    return Tree(listing, blobs, root=root, others=others)


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise too_large(path)
            return file.read() if size else file.read(MAX_FILE_BYTES)  # a pipe has no size
    except OSError as error:
        raise KnockonError(
            f"cannot read {path}: {error.strerror}", "Check the path and its permissions."
        ) from error


def is_bare_repository(path: str) -> bool:
    return os.path.isfile(os.path.join(path, "HEAD")) and os.path.isdir(
        os.path.join(path, "objects")
    )


class _Files(Mapping[str, str]):
    def __init__(self, on_disk: dict[str, str], blobs: MemoryBlobs, id_length: int) -> None:
        self._on_disk = on_disk
        self._blobs = blobs
        self._id_length = id_length
        self._ids: dict[str, str] = {}
        self._bytes = 0

    def __getitem__(self, path: str) -> str:
        if path not in self._ids:
            data = read_file(self._on_disk[path])
            self._bytes += len(data)
            if self._bytes > MAX_SOURCE_BYTES:
                raise KnockonError(
                    f"{self._on_disk[path]} takes its folder past "
                    f"{MAX_SOURCE_BYTES // 2**20} MiB of source",
                    "Name fewer packages, or add generated code to `exclude`.",
                )
            self._ids[path] = blob_id(data, self._id_length)
            self._blobs.data[self._ids[path]] = data
        return self._ids[path]

    def __contains__(self, path: object) -> bool:
        return path in self._on_disk

    def __iter__(self) -> Iterator[str]:
        return iter(self._on_disk)

    def __len__(self) -> int:
        return len(self._on_disk)


_NEVER_SOURCE = re.compile(
    r"__pycache__|node_modules|\.(git|hg|svn|tox|nox|eggs|venv|\w*cache|ipynb_checkpoints)"
)
MARKS_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def _walk(
    root: str, ignored: frozenset[str]
) -> tuple[dict[str, str], dict[str, str], dict[str, Gap]]:
    """Regular files and links, each with its place on disk. No link is entered."""
    files: dict[str, str] = {}
    links: dict[str, str] = {}
    gaps: dict[str, Gap] = {}
    count = 0
    pending = [("", root)]
    while pending:
        prefix, folder = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise KnockonError(
                    f"cannot read {root}: {error.strerror}", "Check the path and its permissions."
                ) from error
            gaps[f"{prefix}__init__.py"] = "unreadable"
            continue
        names = {entry.name for entry in entries}
        if prefix and "__init__.py" not in names and not names.isdisjoint(MARKS_ENVIRONMENT):
            continue
        for entry in entries:
            path = prefix + (
                entry.name if entry.name.isascii() else decode(os.fsencode(entry.name))
            )
            if path in ignored or f"{path}/" in ignored:
                continue
            if _is_link(entry):
                links[path] = entry.path
            elif entry.is_dir():
                if not _NEVER_SOURCE.fullmatch(entry.name):
                    pending.append((f"{path}/", entry.path))
            elif entry.is_file():
                files[path] = entry.path
                count += matters(path)
        if count > MAX_FILES:
            raise KnockonError(
                f"{root} holds more than {MAX_FILES:,} Python files",
                "Give the folder of one project.",
            )
    return files, links, gaps


def _empty_submodules(root: str, files: Mapping[str, str]) -> dict[str, Gap]:
    listed = decode(read_file(files[".gitmodules"])) if ".gitmodules" in files else ""
    folders = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", listed)
    present = (each for each in folders if os.path.isdir(os.path.join(root, each)))
    empty = (each for each in present if not os.listdir(os.path.join(root, each)))
    return {f"{each}/__init__.py": "submodule" for each in empty}


def _is_link(entry: os.DirEntry[str]) -> bool:
    if os.name == "nt":  # a junction is a link that `is_symlink` does not report
        tag = getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0)
        if tag == getattr(stat, "IO_REPARSE_TAG_MOUNT_POINT", None):
            return True
    return entry.is_symlink()


def _target(real_root: str, link: str, on_disk: str) -> str:
    """Where a link ends, relative to its own folder, or an absolute path if outside the tree."""
    real = os.path.realpath(on_disk)
    if not (real + os.sep).startswith(os.path.join(real_root, "")):
        return "/"
    inside = os.path.relpath(real, real_root).replace(os.sep, "/")
    return "../" * link.count("/") + decode(os.fsencode(inside))


def _hidden_by_git(root: str) -> tuple[frozenset[str], list[str]]:
    """What git ignores, and the source that it may leave off the disk.

    Build output would make a working tree differ from its own commit.
    """
    listing = ["--others", "--ignored", "--exclude-standard", "--directory"]
    # A release unpacked inside some repository is not subject to that repository's rules.
    git_dir = _nearest_git(root)
    tracked = _listed(root, git_dir, "-t") if git_dir else []
    skipped = [path[2:] for path in tracked if path.startswith("S ") and path.endswith(".py")]
    return frozenset(_listed(root, git_dir, *listing) if tracked else ()), skipped


def _listed(root: str, git_dir: str, *options: str) -> list[str]:
    try:
        done = git.call(["-C", root, "ls-files", "-z", *options])
    except KnockonError:
        return []  # a folder can be checked without git
    if b"safe.directory" in done.stderr:
        # Another user's files can be read as they are, unless git may have left some off the disk.
        if not os.path.isdir(git_dir) or os.path.exists(f"{git_dir}/info/sparse-checkout"):
            git.refuse_untrusted(root, done)
    elif done.returncode and b"not a git repository" not in done.stderr:
        raise KnockonError(f"git ls-files failed in {root}: {git.complaint(done)}", git.REPAIR)
    return [] if done.returncode else decode(done.stdout).split("\0")[:-1]


def _nearest_git(root: str) -> str:
    """The `.git` of `root` or of a folder above it, if any. This spares loading GitPython."""
    folder = os.path.realpath(root)
    while not os.path.lexists(os.path.join(folder, ".git")):
        folder, name = os.path.split(folder)
        if not name:
            return ""
    return os.path.join(folder, ".git")

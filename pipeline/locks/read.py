"""Which files are locks, and which format each has. A format's reader is loaded when needed."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable

from pipeline.errors import KnockonError
from pipeline.locks.model import Lock

_BEST_FIRST = (
    r"uv\.lock",
    r"poetry\.lock",
    r"pdm\.lock",
    r"pylock\.toml",
    r"requirements\.txt",
    r"pylock\.[^./]+\.toml",
    r"requirements[^/]*\.txt",
    r"requirements/[^/]+\.txt",
)
_ARCHIVES = (".whl", ".zip", ".egg", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz")
_SUFFIXES = (".lock", ".toml", ".txt", ".in", ".pip")


def is_lock(path: str) -> bool:
    """Whether `path` is a lock file or an installed environment, and no other kind of source."""
    if os.path.isdir(path):
        from pipeline.sources.environment import site_folders

        return bool(site_folders(path))
    if path.lower().endswith(_ARCHIVES):
        return False
    if path.lower().endswith(_SUFFIXES):
        return True
    return os.path.isfile(path) and bool(re.search("lock|req", os.path.basename(path).lower()))


def find_locks(names: Iterable[str]) -> list[str]:
    """Those of a project's relative paths that are its locks, best first."""
    ordered = sorted(name for name in names if name.endswith(_SUFFIXES))
    found = (name for form in _BEST_FIRST for name in ordered if re.fullmatch(form, name))
    return list(dict.fromkeys(found))


def read_lock(path: str, read: Callable[[str], bytes | None]) -> Lock:
    """The lock at `path`. `read` gives a file's bytes, or None if there is no such file."""
    from pipeline.locks import pdm, poetry, pylock, requirements, uv
    from pipeline.locks.document import open_document

    document = open_document(path, read)
    if document is None:
        raise KnockonError(f"there is no lock file {path}", "Check the path.")
    formats = (
        (r"uv\.lock", r"^source = \{|\A(#.*\n|\s)*version = \d+\s", uv.parse),
        (r"poetry\.lock", r"^content-hash = |^python-versions = ", poetry.parse),
        (r"pdm\.lock", r"^content_hash = |^lock_version = ", pdm.parse),
        (r"pylock\.([^.]+\.)?toml", r"^created-by = |^\[\[packages\]\]", pylock.parse),
    )
    name = posixpath.basename(path.replace(os.sep, "/"))
    by_name = [parse for form, _, parse in formats if re.fullmatch(form, name)]
    for parse in by_name or (p for _, mark, p in formats if re.search(mark, document.text, re.M)):
        return parse(document)
    if re.match(r"(#.*\n|\s)*[\[{]", document.text):
        raise KnockonError(
            f"{path} is not a lock in a format that knockon reads",
            "Give a uv.lock, poetry.lock, pdm.lock, pylock.toml or requirements file. "
            "`pipenv requirements` writes one from a Pipfile.lock.",
        )
    return requirements.parse(document)


def read_installed(path: str) -> Lock:
    """The packages of a virtual environment, or of a folder that they are installed in."""
    from pipeline.locks.installed import lock_of

    return lock_of(path)

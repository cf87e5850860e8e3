"""What a lock file, or an installed environment, says. Every format comes down to these records."""

from typing import NamedTuple


class Artifact(NamedTuple):
    """A wheel or an sdist that a lock names."""

    filename: str
    url: str = ""  # where the lock says that it is, if it does: a URL or a path
    hashes: tuple[str, ...] = ()  # each `algorithm:digest`


class Pin(NamedTuple):
    """One package of a lock."""

    name: str  # normalised, as in `python-dateutil`
    version: str | None  # None if the lock leaves it open
    obstacle: str = ""  # why its files cannot be had, such as "it comes from git"
    origin: str = ""  # what stands for it if the version does not: a commit, a path or a range
    index: str = ""  # type: ignore[assignment]  # the one that the lock names for it
    artifacts: tuple[Artifact, ...] = ()
    hashes: tuple[str, ...] = ()  # of any of its files, where the lock does not say which
    requires: tuple[str, ...] | None = None  # the packages that it depends on, if the lock says
    applies: bool = True  # else its marker leaves it out on Linux, with the lock's Python
    site: str = ""  # the folder that it is installed in, if the lock is an environment
    direct: bool = False  # its one artifact is named by URL or path, and is on no index


class Lock(NamedTuple):
    label: str  # the file's name, or the environment's
    pins: dict[str, Pin]  # by name, sorted, and without the project's own packages
    members: tuple[str, ...] = ()  # the names of those
    indexes: tuple[str, ...] = ()  # named for all packages: the default, or "", and then extra ones
    find_links: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # the paths that were read
    warnings: tuple[str, ...] = ()  # what was left out, such as a second version of a package
    python: str = ""  # the version that its markers were judged for
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    is_open: bool = False  # an installer adds what its packages require, if it does not list that

"""What verify is given, and how it declines."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

Gap = Literal["submodule", "link", "unreadable", "sparse"]


class Listing(Struct, frozen=True, kw_only=True):
    """The files of one snapshot. Verify asks `files` only for the ids that it needs."""

    label: str
    origin: str  # what the user gave, for messages: a bare commit does not say whose it is
    files: Mapping[str, str]  # path, with forward slashes -> blob id
    read: Callable[[str], bytes]  # by blob id
    gaps: Mapping[str, Gap] = {}  # paths that stand for code which is there but cannot be read
    commit: str | None = None
    tags: tuple[str, ...] = ()  # those that point at exactly this commit
    is_project: bool = False  # a folder or a commit, which has more than is shipped
    is_wheel: bool = False  # or an environment: each path is as it is when installed

    def content(self, path: str) -> bytes:
        """The bytes of a file; none if there is no such file."""
        return self.read(self.files[path]) if path in self.files else b""


class Refusal(Struct, frozen=True):
    problem: str
    remedy: str

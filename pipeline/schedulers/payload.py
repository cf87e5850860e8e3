"""Bytes that travel between tasks."""

from hashlib import blake2b
from typing import NamedTuple


class Parcel(NamedTuple):
    """Bytes under a content key, so that a worker which has them is not sent them again."""

    key: str
    data: bytes


def digest(*parts: bytes | str) -> str:
    state = blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()

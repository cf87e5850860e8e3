"""Bytes that travel between tasks."""

from typing import NamedTuple


class Payload(NamedTuple):
    """Bytes under a content key, so that a worker which has them is not sent them again."""

    key: str
    data: bytes

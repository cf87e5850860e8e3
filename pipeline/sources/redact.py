"""Keeps credentials out of messages."""

import re


def redact(text: str) -> str:
    """Hide the user, password and query of every URL in `text`."""
    # To the last "@": people paste passwords with a raw "@", "/" or "#" in them.
    text = re.sub(r"(?<=://)\S+@", "***@", text)
    return re.sub(r"(://[^\s?]+)\?[^\s'\"]+", r"\1?***", text)

"""Keeping other people's text inert, wherever it is shown."""

import re
import unicodedata

# CI runners obey these anywhere in a line. GitHub's search may pass over invisible characters.
# Commands that must begin a line (`::`, `---`) need no escape: no format begins one with such text.
_COMMAND = re.compile(
    r"#[^\x00-\x7f]*#(?:vso|teamcity)?[^\x00-\x7f]*\[|\[\[ATTACHMENT\|", re.IGNORECASE
)


def plain(text: str, limit: int = 1000) -> str:
    """One line, with what a terminal, a log or a browser would act on spelt as in Python."""
    if len(text) > limit:
        text = text[: limit - 3] + "..."
    if text.isprintable() and not _COMMAND.search(text):
        return text
    return "".join(cells(text))


def cells(text: str) -> list[str]:
    """What `plain` shows for each character, so that columns can still be found."""
    shown = [character if character.isprintable() else _spell(character) for character in text]
    for match in _COMMAND.finditer(text):
        shown[match.end() - 1] = f"\\x{ord(match[0][-1]):02x}"
    return shown


def width(text: str) -> int:
    """The terminal cells that `plain` text takes."""
    if text.isascii():  # most is, and then rich need not be loaded
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _spell(character: str) -> str:
    if character == "\t":
        return "    "
    if unicodedata.category(character) == "Zs":
        return character
    return character.encode("unicode_escape").decode("ascii")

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
    return len(text) if text.isascii() else sum(map(_width, text))


def _spell(character: str) -> str:
    if character == "\t":
        return "    "
    if unicodedata.category(character) == "Zs":
        return character
    return character.encode("unicode_escape").decode("ascii")


def _width(character: str) -> int:
    joins = "\u1160" <= character <= "\u11ff"  # the vowel or end of a decomposed Hangul syllable
    if joins or unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1

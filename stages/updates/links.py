"""The modules that a file imports or names, without parsing it: a project reaches thousands.

The scan runs on `code_of`, so no comment or docstring adds a link.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stages.index.parse import decode_lines
from stages.index.tokens import code_of

Manner = Literal[
    "import",  # when the module is imported
    "later",  # in a function
    "optional",  # in a `try` or an `except`
    "typing",  # under `if TYPE_CHECKING`
    "main",  # under `if __name__ == "__main__"`
    "loaded",  # a string that is handed to `import_module`
    "dotted",  # any other string with a dot or a colon
    "listed",  # a plain name in a list of strings, such as INSTALLED_APPS
]


class Mention(NamedTuple):
    module: str  # with the dots of a relative import; a string may go on past the module's name
    line: int
    manner: Manner
    names: tuple[str, ...] = ()  # what it takes from the module, or a string's key in a dict


class Links(NamedTuple):
    mentions: tuple[Mention, ...]
    is_lazy: bool  # it may serve, on demand, the names that it imports for type checkers
    loads_entry_points: bool


def links_of(source: bytes) -> Links:
    code = code_of(source.removeprefix(b"\xef\xbb\xbf"))
    lines = code.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    is_lazy = b"\ndef __getattr__" in code or b"sys.modules[__name__]" in code
    found = (*_imports(lines), *_texts(lines))
    return Links(found, is_lazy, bool(re.search(rb"[eE]ntry_?[pP]oint", code)))


def is_for_some_systems(source: bytes, line: int) -> bool:
    """Whether a line is in a branch on the platform or on Python's version, or is a fallback."""
    lines = [each.partition("#")[0] for each in decode_lines(source)]
    return 0 < line <= len(lines) and any(map(_ON_SYSTEM.match, _headers(lines, line - 1, True)))


_ON_SYSTEM = re.compile(
    r"(?:el)?if\b.*\b(?:version_info|hexversion|platform|os\.name)\b"
    r"|except\b.*\b(?:Import|ModuleNotFound)Error\b"
)
_STATEMENT = re.compile(
    r"(?:^|[;:])\s*+(?:from\b\s*+([.\s]*+(?:(?!import\b)[\w.]++)?)\s*+)?import\b([^;]*+)"
)
_FIRST_WORDS = re.compile(r"(?:^|[,(])\s*+(\w[\w.]*|\*)")
_TEXT = re.compile(r"""["'](\.?[^\W\d][\w.]*+(?::[\w.]++)?)["']""")
_KEY = re.compile(r"""["']([\w-]+)["']\s*:[\s(]*$""")
_LOADER = re.compile(r"(?:import_module|__import__|importorskip)\(\s*$")
_HEADERS: tuple[tuple[re.Pattern[str], Manner], ...] = (
    (re.compile(r"(?:el)?if\s+(?:\w+\.)?(?:TYPE_CHECKING|MYPY|False)\s*(?::|and\b)"), "typing"),
    (re.compile(r"if\s+__name__\s*=="), "main"),
    (re.compile(r"try\s*:|except\b|with\s+(?:contextlib\.)?suppress\("), "optional"),
    (re.compile(r"(?:async\s+)?def\b"), "later"),
)


def _imports(lines: list[str]) -> Iterator[Mention]:
    for number in [n for n, line in enumerate(lines) if "import" in line]:
        text, start, end = lines[number], number, number + 1
        while start and lines[start - 1].endswith("\\"):
            start -= 1
            text = f"{lines[start][:-1]} {text}"
        if not _STATEMENT.search(text):
            continue
        while end < len(lines) and (text.endswith("\\") or text.count("(") > text.count(")")):
            text, end = f"{text.removesuffix(chr(92))} {lines[end]}", end + 1
        manner = _manner(lines, start)
        for module, listed in _STATEMENT.findall(text):
            names = tuple(_FIRST_WORDS.findall(listed))
            if module:
                yield Mention("".join(module.split()), start + 1, manner, names)
            else:
                yield from (Mention(name, start + 1, manner) for name in names)


def _manner(lines: list[str], number: int) -> Manner:
    headers = _headers(lines, number)
    found = (manner for pattern, manner in _HEADERS if any(map(pattern.match, headers)))
    return next(found, "import")


def _headers(lines: list[str], number: int, with_earlier: bool = False) -> list[str]:
    """The blocks around a line, by its indentation. `with_earlier` adds the tests before `else`."""
    headers, depth = [], len(lines[number]) + 1
    for at in range(number, -1, -1):
        text = lines[at].lstrip()
        indent = len(lines[at]) - len(text)
        if text and indent < depth and text[0] not in ")]},.":
            headers.append(text)
            depth = indent + (with_earlier and text.startswith(("else:", "elif ")))
            if not depth:
                break
    return headers


def _texts(lines: list[str]) -> Iterator[Mention]:
    for number, line in enumerate(lines):
        for match in _TEXT.finditer(line) if '"' in line or "'" in line else ():
            before = line[: match.start()].strip() or lines[number - 1].strip()
            text = match[1].replace(":", ".")
            if _LOADER.search(before):
                yield Mention(text, number + 1, "loaded")
            elif "." in text:
                yield Mention(text, number + 1, "dotted", tuple(_KEY.findall(before)))
            elif before.endswith(("[", "(", ",")):
                yield Mention(text, number + 1, "listed")

"""A blob's code without its comments and prose, and quick searches in it.

These searches only choose the files and functions that are worth parsing. They run on `code_of`
and allow any white space, so no comment, docstring or layout changes what they choose.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

Position = Literal[
    "anywhere",
    "attribute",  # x.word
    "not on self",  # x.word, where x is not self
    "definition",  # def word
    "assigned",  # word = 1, or f(word=1)
    "called",  # word(), but not its definition
    "decorator",  # @word, or @x.word
    "stored",  # x.word = 1, where x is not self
    "quoted",  # "word"
    "base",  # class C(word), or import word as other
]

_LONG = rb'"""(?>[^"\\]++|\\.|"(?!""))*+"""' + rb"|'''(?>[^'\\]++|\\.|'(?!''))*+'''"
_SHORT = rb'"(?>[^"\\\r\n]++|\\\r\n|\\.)*+"' + rb"|'(?>[^'\\\r\n]++|\\\r\n|\\.)*+'"
_FORMATTED = rb"(?:(?<=\W[fFtT])|(?<=\W[fFtT][rR])|(?<=\W[rR][fFtT]))(?:%b|%b)" % (_LONG, _SHORT)
_NAMED = rb'"(?!"")[\w.:+!\-\x80-\xff]*+"' + rb"|'(?!'')[\w.:+!\-\x80-\xff]*+'"
# Code that stays, and then a comment, an f-string, another text, or a quote that nothing closes.
_PIECE = re.compile(
    rb"""((?>[^#"']++|%b)*+)(?:#[^\r\n]*+|(%b)|(%b|%b|["'])|\Z)"""
    % (_NAMED, _FORMATTED, _LONG, _SHORT),
    re.DOTALL,
)
# Code and strings that stay, and then a comment or a long string that starts a line.
_PROSE = re.compile(
    rb"""((?>[^#"'\n]++|\n(?! *+(?:\"{3}|'{3}))|%b|%b|["'])*+)(?:#[^\n]*+|(\n)\s*+(%b)?|\Z)"""
    % (_LONG, _SHORT, _LONG),
    re.DOTALL,
)
_SENTENCE = re.compile(rb"\w \w")
_FIELD = re.compile(rb"\{\{|\{((?>[^{}]++|\{[^{}]*+\})*+)\}|[\r\n]")
_ALL_BUT_LINE_ENDS = bytes(set(range(256)) - set(b"\r\n"))
LETTER = rb"[\w\x80-\xff]"
# What must follow the word, and what must and must not end the code before it.
_CONTEXTS: dict[Position, tuple[bytes, bytes, bytes]] = {
    "anywhere": (b"", b"", b""),
    "attribute": (b"", rb"\.", b""),
    "not on self": (b"", rb"\.", rb"\bself\s*\."),
    "definition": (b"", rb"\bdef", b""),
    "assigned": (rb"\s*=(?!=)", b"", b""),
    "called": (rb"\s*\(", b"", rb"\b(?:def|class)"),
    "decorator": (b"", rb"@[\w.\s]*", b""),
    "stored": (rb"\s*(?::[^=\n]+)?=(?!=)", rb"\.", rb"\bself\s*\."),
    "quoted": (rb"[\"']", rb"[\"']", b""),
    "base": (b"", rb"\bclass\s+\w+[^:]*", b""),
}
_COMPILED = {
    position: (
        re.compile(after) if after else None,
        *(re.compile(rb"%b[\s\\]*\Z" % each) if each else None for each in before),
    )
    for position, (after, *before) in _CONTEXTS.items()
}
_RENAMES = re.compile(rb"\s+as\b")
DEFINITION = re.compile(rb"\n[ \t]*(?:async\s+)?(?:def|class)\s+%b+" % LETTER)
_DEFINING = re.compile(
    rb"^(?>class [^:\n]*:)?+(?:(?:async )?def (%b+)|(?:self\.|cls\.)?(?:(%b+):(?=.)|(%b+)=(?!=)))"
    % ((LETTER,) * 3),
    re.MULTILINE,
)
# A function's lines. It ends early at a class, and at a line of odd indentation.
_FUNCTION = re.compile(
    rb"(?m)\n([ \t]*+)(?:async +)?def .*+(?>\n(?:\1[ \t)](?![ \t]*class\b).*+|[ \t\r]*+$))*+"
)
_SPACE = ord(" ")
_ONLY_LETTERS = bytes(b if re.match(LETTER, bytes([b])) else _SPACE for b in range(256))
_CALLEE = re.compile(rb"(?<!%b)(%b++)\)*+(?:\[[^\]]*+\])?\(" % (LETTER, LETTER))


def code_of(source: bytes) -> bytes:
    """The same lines, less their comments and every string but a name or a version.

    `f("a.b", "two words", f"{x} left")  # why` becomes `f("a.b", "", f"" (x))  `.
    """
    return b"".join(
        [
            b'%b""%b' % (code, text.translate(None, _ALL_BUT_LINE_ENDS) if text else _fields(form))
            if text or form
            else code
            for code, form, text in _PIECE.findall(source)
        ]
    )


def without_prose(source: bytes) -> bytes:
    """Less its comments and docstrings. Unlike `code_of`, it keeps an annotation in quotes."""
    return b"".join(
        code + end + (b"" if _SENTENCE.search(text) else text)
        for code, end, text in _PROSE.findall(source)
    )


def spells(code: bytes, word: str, position: Position = "anywhere") -> bool:
    """Whether `word` stands in `code` as a whole word, in that position."""
    after, before, not_before = _COMPILED[position]
    for start, end in places(code, word, 0, len(code)):
        if position == "base" and _RENAMES.match(code, end):
            return True
        if (
            (not after or after.match(code, end))
            and (not before or _ends_with(code, start, before))
            and not (not_before and _ends_with(code, start, not_before))
        ):
            return True
    return False


def places(code: bytes, word: str, first: int, stop: int) -> Iterator[tuple[int, int]]:
    """Where `word` starts and ends, each time that it stands whole in a span of `code`."""
    needle = word.encode()
    start = code.find(needle, first, stop)
    while start >= 0:
        end = start + len(needle)
        if not (_is_letter(code, start - 1) or _is_letter(code, end)):
            yield start, end
        start = code.find(needle, start + 1, stop)


def callees(statements: bytes) -> set[str]:
    return decoded(_CALLEE.findall(DEFINITION.sub(b"\n", b"\n" + statements)))


def defined(statements: bytes) -> tuple[set[str], set[str]]:
    """The members that they may define: with `def` or an annotation, and by plain assignment."""
    found = _DEFINING.findall(statements)
    declared = (name for each in found for name in each[:2] if name)
    return decoded(declared), decoded(each[2] for each in found if each[2])


def stored(statements: bytes) -> set[str]:
    """The attributes that they set on `self`."""
    return decoded(re.findall(rb"(?m)^self\.(%b+)=(?!=)" % LETTER, statements))


def functions(code: bytes) -> set[str]:
    return decoded(re.findall(rb"def(?<!%bdef)[\s\\]+(%b+)" % (LETTER, LETTER), code))


def outer_words(code: bytes) -> set[str]:
    """The words outside its functions, and perhaps some others."""
    return words(_FUNCTION.sub(b"", b"\n" + code))


def attributes(code: bytes) -> set[str]:
    """The words that follow a dot."""
    return decoded(re.findall(rb"\.[\s\\]*+(%b++)" % LETTER, code))


def quoted_words(code: bytes) -> set[str]:
    """The words in its strings."""
    return words(" ".join(texts(code)).encode())


def decorators(code: bytes) -> set[str]:
    """The last name of each: `route` in `@app.route("/")`."""
    return {name for _, name in decorators_by_package(code)}


def decorators_by_package(code: bytes) -> set[tuple[str, str]]:
    """Each with the package that it starts from, if that has a plain `import` of its own."""
    paths = re.findall(rb"@\s*+((?>%b++\s*+\.\s*+)*+%b++)" % (LETTER, LETTER), code)
    plain = decoded(re.findall(rb"\nimport (\w+)[ \r]*(?=\n)", b"\n" + code)) if paths else set()
    parts = (re.findall(r"\w+", each) for each in decoded(paths))
    return {(each[0] if each[0] in plain else "", each[-1]) for each in parts if each}


def first_texts(statements: bytes) -> set[tuple[str, str]]:
    """The method calls whose first argument is a name in quotes: `x.send("stop")`."""
    found = re.findall(rb'\.(\w+)\("(\w+)"[,)]', statements)
    return {(callee.decode(), text.decode()) for callee, text in found}


def held_attributes(statements: bytes) -> set[str]:
    """The attributes of a name other than `self`: `size` in `box.size`."""
    return decoded(re.findall(rb"\b(?!self\.)\w+\.(?=(\w+))", statements))


def split(code: bytes) -> list[bytes]:
    """The words, as they come."""
    return code.translate(_ONLY_LETTERS).split()


def words(code: bytes) -> set[str]:
    """Its names, keywords and numbers, and the words in its strings."""
    found = b" ".join({*split(code)})
    return {*found.decode("utf-8", "replace").split(" ")} if found else set()


def texts(code: bytes) -> set[str]:
    """The strings that `code_of` keeps."""
    return decoded(each[1:-1] for each in re.findall(rb'"[^"]*"|\'[^\']*\'', code)) - {""}


def decoded(found: Iterable[bytes]) -> set[str]:
    return {each.decode("utf-8", "replace") for each in set(found)}


def _fields(formatted: bytes) -> bytes:
    """The code in an f-string, and its line ends."""
    pieces = (
        b" (%b)" % code_of(each[1].replace(b"#", b"")) if each[1] else each[0].strip(b"{}")
        for each in _FIELD.finditer(formatted)
    )
    return b"".join(pieces)


def _is_letter(code: bytes, at: int) -> bool:
    return 0 <= at < len(code) and _ONLY_LETTERS[code[at]] != _SPACE


def _ends_with(code: bytes, end: int, pattern: re.Pattern[bytes]) -> bool:
    start = code.rfind(b":", 0, end) + 1  # no pattern reaches over a colon
    return bool(pattern.search(code, start, end))

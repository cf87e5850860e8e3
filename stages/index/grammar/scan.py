"""Tokens and logical lines of Python 3.15 source.

`tokenize` knows only the running Python's strings, and libcst may be given nothing that has not
been measured first, so neither can do this.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stages.index.grammar.native import ParseFailure

MAX_NESTING = 200  # brackets and f-strings inside each other; CPython's own limit on brackets

_TOKEN = re.compile(
    r"""(?>[ \t\f]+|\\\n|\#[^\n]*)*+
    (?: (?P<string>(?i:[uftbr]|[ftb]r|r[ftb])?(?:'''|\"\"\"|'|"))
      | (?P<word>[\w\x80-\U0010ffff]+)
      | (?P<mark>[=!<>]=|.|\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_STRING_REST = {
    "'": re.compile(r"(?>[^'\\\n]|\\.)*+'", re.DOTALL),
    '"': re.compile(r'(?>[^"\\\n]|\\.)*+"', re.DOTALL),
    "'''": re.compile(r"(?>[^'\\]|\\.|'(?!''))*+'''", re.DOTALL),
    '"""': re.compile(r'(?>[^"\\]|\\.|"(?!""))*+"""', re.DOTALL),
}
_IN_TEMPLATE = re.compile(r"""\\[^{}]|[{}'"\n]""")
_NAMED_ESCAPE = re.compile(r"\{[\w -]*\}")

OPENING = ("(", "[", "{")
CLOSING = (")", "]", "}")


class Token(NamedTuple):
    text: str  # of a string, only its prefix and opening quote
    start: int
    end: int
    parts: "tuple[str | Field, ...] | None" = None  # of an f-string or t-string; escapes not read

    @property
    def is_string(self) -> bool:
        return self.text.endswith(("'", '"'))


class Field(NamedTuple):
    """`{expression=!conversion:spec}`"""

    tokens: list[Token]
    echo: str  # the text that a trailing `=` repeats
    conversion: str
    spec: "tuple[str | Field, ...] | None"


def logical_lines(text: str) -> Iterator[list[Token]]:
    """The tokens of each statement or block header. Line ends in `text` are line feeds."""
    at = 0
    while at < len(text):
        tokens, stop = _code(text, at, ("\n", ""), 0)
        if tokens:
            yield tokens
        at = stop.end


def tokens_between(text: str, start: int, end: int) -> list[Token]:
    tokens: list[Token] = []
    while (token := _token(text, start, 0)).start < end:
        start = token.end
        if token.text != "\n":
            tokens.append(token)
    return tokens


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _code(text: str, at: int, stops: tuple[str, ...], nesting: int) -> tuple[list[Token], Token]:
    """The tokens before the first of `stops` outside brackets, and that stop."""
    tokens: list[Token] = []
    depth = 0
    while True:
        token = _token(text, at, nesting + depth)
        at = token.end
        if depth == 0 and token.text in stops:
            return tokens, token
        depth += (token.text in OPENING) - (token.text in CLOSING)
        if depth < 0 or not token.text:
            raise _malformed("brackets do not match", text, tokens[0].start if tokens else at)
        if token.text != "\n":
            tokens.append(token)


def _token(text: str, at: int, nesting: int) -> Token:
    if nesting > MAX_NESTING:
        raise ParseFailure(f"nested more than {MAX_NESTING} deep", line_at(text, at))
    match = _TOKEN.match(text, at)
    assert match is not None and match.lastgroup is not None
    word, start = match[match.lastgroup], match.start(match.lastgroup)
    if match.lastgroup != "string":
        return Token(word, start, match.end())
    prefix = word.rstrip("'\"").lower()
    quote = word[len(prefix) :]
    if "f" in prefix or "t" in prefix:
        parts, end = _template(text, match.end(), quote, "r" in prefix, nesting, in_spec=False)
        return Token(word, start, end, parts)
    rest = _STRING_REST[quote].match(text, match.end())
    if rest is None:
        raise _malformed("unterminated string", text, start)
    return Token(word, start, rest.end())


def _template(
    text: str, at: int, quote: str, raw: bool, nesting: int, *, in_spec: bool
) -> tuple[tuple[str | Field, ...], int]:
    """The parts up to the closing quote, or of a format spec up to its brace; and their end."""
    parts: list[str | Field] = []
    start = at
    while match := _IN_TEMPLATE.search(text, at):
        mark, here, at = match[0], match.start(), match.end()
        if text.startswith(quote, here):
            if in_spec:
                break
            return (*parts, text[start:here]), here + len(quote)
        if mark == "\n" and len(quote) == 1:
            break
        if mark == "\\N" and not raw and (name := _NAMED_ESCAPE.match(text, at)):
            at = name.end()
        elif mark in "{}" and not in_spec and text.startswith(mark, at):
            parts.append(text[start:at])
            start = at = at + 1
        elif mark == "{":
            field, at = _field(text, at, quote, raw, nesting + 1)
            parts += (text[start:here], field)
            start = at
        elif mark == "}":
            if not in_spec:
                raise _malformed("f-string: single '}' is not allowed", text, here)
            return (*parts, text[start:here]), at
    raise _malformed("unterminated f-string", text, start)


def _field(text: str, start: int, quote: str, raw: bool, nesting: int) -> tuple[Field, int]:
    tokens, stop = _code(text, start, ("=", "!", ":", "}"), nesting)
    echo = conversion = ""
    stray: list[Token] = []
    if stop.text == "=":
        stray, stop = _code(text, stop.end, ("!", ":", "}"), nesting)
        echo = text[start : stop.start]
    if stop.text == "!":
        letters, stop = _code(text, stop.end, (":", "}"), nesting)
        conversion = " ".join(letter.text for letter in letters) or "?"
    if not tokens or stray or conversion not in ("", "r", "s", "a"):
        raise _malformed("f-string: invalid replacement field", text, start)
    if stop.text == "}":
        return Field(tokens, echo, conversion, None), stop.end
    spec, end = _template(text, stop.end, quote, raw, nesting, in_spec=True)
    return Field(tokens, echo, conversion, spec), end


def _malformed(message: str, text: str, at: int) -> SyntaxError:
    return SyntaxError(message, (None, line_at(text, at), None, None))

"""Whether a name, where it stands in the bytes, can hand its taint on."""

import re
from collections.abc import Iterator

from stages.index import tokens
from stages.narrowing.taints import Level, Taint
from stages.narrowing.text import Text, decoded, pattern

_NEAR = 4000  # bytes in which the other end of a bracket is looked for
_QUOTES = b'"', b"'"
_BRACKET_OR_STAR = re.compile(rb"[()]|(?<=[(,])\s*\*")
# What an annotation follows: `name:`, `->`, `|` or `list[`. Or else it is in a test of a type.
_ANNOTATED = pattern(rb"(?:(?:\w:|->|\||\w\[) *[\"']?|isinstance\(.*)\Z")
_GIVES_A_CLASS = re.compile(rb"[tT]ype\[|\b(?:lambda|return|yield)\b")
FUNCTION = pattern(rb"def +(\w+)")
_HEADER = re.compile(rb"(?>[^#)]++|#.*+|\)(?! *(?::|->)))*+")
_OWN_CLASS = re.compile(rb"(return +cls *(?:[\n#]|\Z))|(?:cls|type\(self\)|__class__)(?=\()")
_METHOD_CALL = pattern(rb" *\.\w+ *(?=\()")


def may_carry(text: Text, start: int, end: int, taint: Taint, *, is_class: bool) -> bool:
    data, before = text.data, text.line_before(start).strip()
    after = data[end : end + 40].lstrip(b" ")
    if before.startswith(b"#") or re.match(rb"=(?!=)", after):
        return False
    if taint.level is Level.SPELT:  # only a test for it, such as `hasattr`, gives something else
        return before.endswith(_QUOTES) and after.startswith(_QUOTES)
    if taint.level is Level.CALLED and b"hasattr(" in before:
        return False
    if taint.owner and not text.code_before(start).endswith((b".", b"=", *_QUOTES)):
        return False
    if before.rpartition(b" ")[2] in (b"def", b"class"):
        return False
    if taint.level is Level.VALUE or before.startswith(b"@"):
        return True
    if after.startswith(b"("):
        return _spreads(data, end) or _has_keywords(text, start)
    if _is_imported(data, start, before):
        return False  # the names that it is imported as are its heirs
    if taint.owner or not is_class:
        return True
    if after.startswith(b"."):
        call = _METHOD_CALL.match(data, end)
        return bool(call and _spreads(data, call.end()))
    is_annotation = _ANNOTATED.search(before) and not _GIVES_A_CLASS.search(before)
    return not is_annotation or text.is_in_braces(start)


def makers(source: bytes, owner: str) -> Iterator[tuple[str, Level]]:
    """The methods of a class in which it stands unnamed, and what they are tainted with."""
    for body in re.findall(rb"class +%b(?!\w).*+(?>\n(?!class ).*+)*+" % owner.encode(), source):
        for match in _OWN_CLASS.finditer(body):
            named = FUNCTION.match(body, max(body.rfind(b"def ", 0, match.start()), 0))
            if named and (match[1] or _spreads(body, match.end())):
                yield decoded(named[1]), Level.VALUE if match[1] else Level.SHAPE


def _spreads(data: bytes, opening: int) -> bool:
    """Whether a call may have a `*` or `**` argument."""
    depth = 0
    for mark in _BRACKET_OR_STAR.findall(tokens.code_of(data[opening : opening + _NEAR])):
        depth += (mark == b"(") - (mark == b")")
        if depth == 0 or (depth == 1 and mark.endswith(b"*")):
            return bool(depth)
    return True


def _has_keywords(text: Text, at: int) -> bool:
    """Whether a function around a place takes `**kwargs`, which it may pass on as one value."""
    around = (e for e in text.definitions_around(at) if not text.data.startswith(b"class ", e))
    starts = (text.data.rfind(b"def ", 0, at), *around)
    headers = (_HEADER.match(text.data, each) for each in starts if each >= 0)
    return any(each and b"**" in each[0] for each in headers)


def _is_imported(data: bytes, start: int, before: bytes) -> bool:
    opening = data.rfind(b"(", max(start - _NEAR, 0), start)
    if (
        data[opening - 8 : opening].rstrip().endswith(b" import")
        and b")" not in data[opening:start]
    ):
        return True
    return before.startswith((b"from ", b"import ")) and b";" not in before

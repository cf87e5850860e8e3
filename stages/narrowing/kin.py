"""Which class extends which, and which name stands for which, by names alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from stages.index import tokens
from stages.narrowing.text import Text, decoded, pattern

# A class's name, and all from there to the bracket that a colon follows.
_CLASS = pattern(rb"class ++(\w++) *+(?=(:|[(\[](?>[^#)\]]++|#[^\n]*+|[)\]](?! *:))*+))")
_RENAMED = pattern(rb"as(?<=[ \n]as)\s++(?>#[^\n]*+\s*+)*+(\w++)")
# What stands before the `as` of an import, and not of prose, `with` or `except`.
_IMPORTED = pattern(rb"(?:.*?\bimport\b[ (]*)?(?:[\w.]+(?: +as +\w+)? *, *)*(?>\w++\.)*+(\w++)")
# An assignment at the top level, or to a name that is spelt like a class.
_ALIAS = pattern(
    rb"\n(?> ++(?=_*+[A-Z][A-Z0-9]*+[a-z]))?+(\w++) *+(?::[^=\n]*+)?= *+((?!\d)[\w(][^\n#]*+)"
)
_DOTTED = pattern(rb"[\w.]+")
_WORD = pattern(rb"(?!\d)\w+")


class Kin:
    def __init__(self, text: Text) -> None:
        self.heirs: dict[str, set[str]] = defaultdict(set)  # subclasses and aliases
        self.bases: dict[str, set[str]] = defaultdict(set)
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.homes: dict[str, set[str]] = defaultdict(set)
        for match in _CLASS.finditer(text.data):
            if not text.line_before(match.start()).strip():
                self.homes[decoded(match[1])].add(text.module_at(match.start()))
                bases = tokens.code_of(match[2]) if b"#" in match[2] else match[2]
                self._join(match[1], _WORD.findall(bases))
        for match in _RENAMED.finditer(text.data):
            line = text.code_before(match.start())
            is_statement = b"import" in line or b" " not in line.rpartition(b",")[2].strip()
            if is_statement and (named := _IMPORTED.fullmatch(line)):
                self._join(match[1], [named[1]], is_alias=True)
        for name, value in _ALIAS.findall(text.data):
            if _DOTTED.fullmatch(value.strip()):
                self._join(name, [value.strip().rpartition(b".")[2]], is_alias=True)
            elif name.lstrip(b"_")[:1].isupper() and not name.isupper():  # a class that is chosen
                self._join(name, [e for e in _WORD.findall(value) if decoded(e) in self.homes])

    def _join(self, heir: bytes, bases: Iterable[bytes], *, is_alias: bool = False) -> None:
        name = decoded(heir)
        for base in map(decoded, bases):
            self.heirs[base].add(name)
            self.bases[name].add(base)
            if is_alias:
                self.aliases[base].add(name)


def closure(names: Iterable[str], edges: Mapping[str, Set[str]]) -> set[str]:
    found = set(names)
    pending = [*found]
    while pending:
        fresh = edges.get(pending.pop(), frozenset()) - found
        found |= fresh
        pending += fresh
    return found

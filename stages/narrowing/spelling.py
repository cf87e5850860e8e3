"""Where a downstream module has each word: in a definition, a base, a patch or a table."""

import re
from functools import cached_property

from stages.index import tokens
from stages.model.library import PATCHER_NAMES
from stages.narrowing.taints import Level, Taint
from stages.narrowing.text import decoded, pattern, plain
from stages.world import World

# `.name = value`, and the `, "name", value` of a setter.
_STORE = pattern(rb"\.\s*+(\w++)[ \t]*+(?::[^=\n]++)?[+|]?=(?!=)(?=([\s(\\]*+[^\n]*+))")
_SETTER = pattern(rb",\s*+[\"']([\w.]++)[\"']\s*+,(?=(\s*+[^\n]*+))")
# A call of `setattr` or its kin, unless its second argument is a name in quotes.
_PATCHER = pattern(
    rb"(?:%b)\s*\((?!\s*[\w.]+\s*,\s*[\"']\w+[\"']\s*,)"
    % b"|".join(rb"%b(?<!\w%b)" % ((each.encode(),) * 2) for each in sorted(PATCHER_NAMES))
)
# A string with more arguments after it, as a patcher under another name takes its target.
_TARGET = pattern(rb"[(=]\s*+[\"']([\w.:]++)[\"']\s*+,")
_TUPLE = pattern(rb"\n[ (]*+([\w.]++ *+,[\w., ]*+)\)? *+=(?!=)")  # of targets
_FUNCTION = re.compile(rb"\n( *+)(?:async +)?def .*+(?>\n(?:\1[ )].*+| *+(?=\n)))*+")
_GIVES_A_TABLE = re.compile(rb"return[\s(]*+(?:\{|dict\b)")
_FORMATTED = rb"\}[\w.:]*%b[\"']"  # the end of an f-string, whose text the code lacks
_DICT = re.compile(rb"dict\s*+(\((?>[^()]++|\([^()]*+\))*+)")
_KEYWORD = pattern(rb"[(,]\s*+(\w++)\s*+=")
_LAST = pattern(rb"(?<!\w)(\w++)\s*+\Z")
_CALLING: tuple[tokens.Position, ...] = ("called", "decorator")
# The indentation of a class and of its body, and the body.
_CLASS_BODY = pattern(rb"\n([ \t]*+)class\s[^:]*+:\s*\n([ \t]++)((?>.*+\n(?:\2|\s*?(?=\n)))*+.*+)")
_BASES = pattern(rb"\bclass\s++\w++\s*+([(\[](?s:.)*?[)\]])\s*:")
# A top-level assignment, with the lines that go on with it.
_GLOBAL = pattern(rb"\n(\w++) *+(?::[^=\n]++)?=(.*+(?>\n(?![\w@]).*+)*+)")


class Spelling:
    """The words of one module's code, by where they stand."""

    def __init__(self, code: bytes) -> None:
        self._code = plain(code)

    @cached_property
    def everywhere(self) -> set[str]:
        return tokens.words(self._code)

    @cached_property
    def patches(self) -> list[tuple[str, str, set[str]]]:
        """The owner, the name and the words of the value, of each store to something else."""
        code, found = self._code, []
        for match in (*_STORE.finditer(code), *_SETTER.finditer(code)):
            owner = _LAST.search(code[max(match.start() - 80, 0) : match.start()])
            if not owner or owner[1] != b"self":
                named = decoded(owner[1]) if owner else ""
                found.append((named, decoded(match[1]), tokens.words(match[2])))
        return found

    @cached_property
    def patched(self) -> set[str]:
        """The names that it stores to, or has in a string."""
        return tokens.quoted_words(self._code).union(name for _, name, _ in self.patches)

    @cached_property
    def replaced(self) -> set[str]:
        """Those that it puts something in the place of, by a name that stands in the statement."""
        targets = tokens.words(b" ".join(_TARGET.findall(self._code) + _TUPLE.findall(self._code)))
        return targets.union(*(tokens.words(name.encode()) for _, name, _ in self.patches))

    @cached_property
    def calls_a_patcher(self) -> bool:
        """With a name that is no literal, so that `patches` lacks it."""
        return bool(_PATCHER.search(self._code))

    @cached_property
    def _given_to_a_patcher(self) -> set[str]:
        """The strings and keys that may get to one. A function keeps its own, or gives a table."""

        def kept(function: re.Match[bytes]) -> bytes:
            is_used = _PATCHER.search(function[0]) or _GIVES_A_TABLE.search(function[0])
            return function[0] if is_used else b""

        code = _FUNCTION.sub(kept, b"\n" + self._code)
        if tokens.spells(code, "multiple", "called"):  # `patch.multiple` takes names as keywords
            return self.everywhere
        return tokens.quoted_words(code) | _keys(code)

    @cached_property
    def tables(self) -> list[tuple[str, set[str], set[str]]]:
        """Each global, with the strings and keywords in its value, and all the words."""
        return [
            (decoded(name), tokens.quoted_words(value) | _keys(value), tokens.words(value))
            for name, value in _GLOBAL.findall(b"\n" + self._code)
        ]

    @cached_property
    def defined(self) -> set[str]:
        return tokens.functions(self._code) | _assigned_in_classes(self._code)

    @cached_property
    def extended(self) -> set[str]:
        bases = tokens.words(b" ".join(_BASES.findall(self._code)))
        return bases.union(owner for owner, _, _ in self.patches)

    def has(self, taint: Taint, source: bytes) -> bool:
        if taint.level >= Level.SPELT:
            return taint.word in self.everywhere
        word, level = taint.word, taint.level
        if level is Level.LISTED:
            return word in self.everywhere and self.calls_a_patcher
        if level is Level.CALLED and any(tokens.spells(self._code, word, at) for at in _CALLING):
            return True
        if self.calls_a_patcher and word in self._given_to_a_patcher:
            return True
        if self.calls_a_patcher and re.search(_FORMATTED % re.escape(word.encode()), source):
            return True
        if level <= Level.DEFINED:
            return word in self.replaced or (level is Level.DEFINED and word in self.defined)
        return word in self.patched or word in self.extended


def may_have(source: bytes, taint: Taint) -> bool:
    """False if it matters where it is defined or patched, and the module only calls it."""
    if taint.level not in (Level.PATCHED, Level.DEFINED):
        return True
    return any(
        not source.startswith(b"(", end)
        or b"def" in source[max(start - 100, 0) : start].split()[-2:]
        for start, end in tokens.places(source, taint.word, 0, len(source))
    )


def spelling_of(world: World, module: str) -> Spelling:
    return world.of_code(Spelling, module)


def stored_values(world: World, module: str) -> set[str]:
    """The names in what a module puts on others. With a patcher's call, any of its names."""
    own = spelling_of(world, module)
    if own.calls_a_patcher:
        return own.everywhere
    return set().union(*(value for _, _, value in own.patches))


def _keys(value: bytes) -> set[str]:
    """`run` in `dict(run=mine)`."""
    return set(map(decoded, _KEYWORD.findall(b" ".join(_DICT.findall(value)))))


def _assigned_in_classes(code: bytes) -> set[str]:
    """`run = helper` in the body of a class overrides `run`."""
    found = set()
    for _, indent, body in _CLASS_BODY.findall(b"\n" + code):
        assigned = pattern(rb"\n%b(\w+) *(?::[^=\n]+)?=" % indent)
        found.update(assigned.findall(b"\n" + indent + body))
    return set(map(decoded, found))

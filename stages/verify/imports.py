"""What a file may import, from its bytes, so that it need not parse. It only chooses files."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from stages.verify.modules import is_within


class Wanted(NamedTuple):
    module: str  # with the dots of a relative import
    names: tuple[str, ...] = ()

    @property
    def dotted(self) -> list[str]:
        """The modules that it may load, the longest first."""
        dot = "" if self.module.endswith(".") else "."
        return [*(f"{self.module}{dot}{name}" for name in self.names), self.module]

    def reaches(self, packages: Sequence[str]) -> bool:
        return any(is_within(name, package) for name in self.dotted for package in packages)


def imports_in(code: bytes) -> list[Wanted]:
    """Its import statements, and the names that it hands to `import_module`, `patch` and such."""
    text = re.sub(r"\\\r?\n", " ", code.decode("utf-8-sig", "replace")).replace("\r", "\n")
    found = [Wanted(name) for name in _BY_TEXT.findall(text)]
    for module, listed in _STATEMENT.findall(text):
        names = _FIRST_WORDS.findall(re.sub(r"#.*|[()]", "", listed))
        found += [Wanted("".join(module.split()), tuple(names))] if module else map(Wanted, names)
    return found


def mentions_any(source: bytes, packages: Sequence[str]) -> bool:
    """Whether it so much as names one of the packages, near an import or in a string."""
    names = "|".join(sorted({re.escape(each.partition(".")[0]) for each in packages})).encode()
    return bool(re.search(rb"(?:import\b[^\n]*|from[ \t]+|[\"'])\b(?:%b)\b" % names, source))


_STATEMENT = re.compile(
    r"(?m)(?:^|[;:])[ \t]*+(?:from\b[ \t]*+([. \t]*+(?:(?!import\b)[\w.]++)?)[ \t]*+)?"
    r"c?import\b[ \t]*+(\((?>[^()#]++|#.*+)*+\)|[^\n;#]*+)"
)
_FIRST_WORDS = re.compile(r"(?:^|,)\s*+(\w[\w.]*)")
_BY_TEXT = re.compile(
    r"(?:import_module|__import__|importorskip|resolve_name|patch(?:\.\w+)?|setattr|delattr)"
    r"\(\s*+[a-z]?[\"'](\w+(?:\.\w+)*)"
)

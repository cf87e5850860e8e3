"""The index stage: facts from the bytes of one blob."""

import ast
from functools import cached_property

from stages.index.excerpt import in_focus
from stages.index.interface import InterfaceBuilder, Known
from stages.index.mentions import mentions_of
from stages.index.parse import ParseFailure, parse
from stages.index.syntax import lines_with
from stages.index.tokens import code_of
from stages.index.unchanged import Version
from stages.index.uses import uses_of
from stages.model.facts import Focus, Header, Interface, Mention, Uses


def index(source: bytes, code: bytes | None = None) -> "Parsed":
    """Parse a blob. Each kind of fact is then worked out when it is first asked for.

    `code` is `tokens.code_of` the source, if the caller has it.
    """
    return Parsed(source, code)


class Parsed:
    """A blob's syntax tree, and the facts that come from it."""

    def __init__(self, source: bytes, code: bytes | None = None) -> None:
        self._source = source
        self._tree, self._code, self._error = ast.Module([], []), b"", ""
        try:
            self._tree, self._code = parse(source), code or code_of(source)
        except ParseFailure as failure:
            self._error = str(failure)

    @property
    def interface(self) -> Interface:
        """Its names, classes and signatures, which is all that most upstream files need."""
        return self._built[0]

    @property
    def version(self) -> Version:
        """What `unchanged.reindexed` needs for a later version of the module."""
        return Version(self._source, self._built[2])

    def uses(self, focus: Focus = "") -> Uses:
        """Its sites and guards. With a focus, only those of the definitions that it picks."""
        interface, qualified, _ = self._built
        wanted = in_focus(self._code, focus)
        return Uses() if interface.header.error else uses_of(self._tree, qualified, wanted)

    def mentions(self, name: str) -> tuple[Mention, ...]:
        return mentions_of(self._tree, lines_with(self._code, [name.encode()]), name)

    @cached_property
    def _built(self) -> tuple[Interface, dict[ast.AST, str], dict[str, Known]]:
        if self._error:
            return Interface(Header(self._error)), {}, {}
        builder = InterfaceBuilder(self._tree, self._code)
        try:
            return builder.build(), builder.qualified, builder.known
        except RecursionError:
            return Interface(Header("the code is nested too deeply")), {}, {}

"""The index stage: facts from the bytes of one blob."""

import ast

from stages.index.interface import InterfaceBuilder
from stages.index.parse import ParseFailure, parse
from stages.index.syntax import FunctionNode
from stages.index.uses import uses_of
from stages.model.facts import Header, Interface, Uses


def index(source: bytes) -> "Parsed":
    """The interface at once, which is all that most upstream files need, and uses on demand."""
    return Parsed(source)


class Parsed:
    """A blob's interface, and the syntax tree that its uses come from."""

    def __init__(self, source: bytes) -> None:
        self._tree = ast.Module([], [])
        self._qualified: dict[ast.AST, str] = {}
        self._lines: list[bytes] = []
        try:
            self.interface = self._build(source)
        except ParseFailure as failure:
            self.interface = Interface(Header(str(failure)))
        except RecursionError:
            self.interface = Interface(Header("the code is nested too deeply"))

    def uses(self, focus: str = "") -> Uses:
        """With a focus, functions whose text lacks it are passed over."""
        word = focus.encode()

        def wanted(node: FunctionNode) -> bool:
            return not word or word in b"".join(self._lines[node.lineno - 1 : node.end_lineno])

        return uses_of(self._tree, self._qualified, wanted)

    def _build(self, source: bytes) -> Interface:
        tree = parse(source)
        builder = InterfaceBuilder(tree, source)
        interface = builder.build()
        self._tree, self._qualified, self._lines = tree, builder.qualified, builder.lines
        return interface

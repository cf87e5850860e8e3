"""The index stage: facts from the bytes of one blob."""

import ast

from stages.index.interface import InterfaceBuilder
from stages.index.parse import ParseFailure, parse
from stages.index.syntax import FunctionNode
from stages.index.uses import uses_of
from stages.model.facts import Header, Interface, Uses


def index_interface(source: bytes) -> Interface:
    """What other modules can see. It is all that most upstream files need."""
    return _index(source, None)[0]


def index(source: bytes, focus: str = "") -> tuple[Interface, Uses]:
    """The interface and the uses. With a focus, functions whose text lacks it are passed over."""
    return _index(source, focus.encode())


def _index(source: bytes, focus: bytes | None) -> tuple[Interface, Uses]:
    try:
        tree: ast.Module = parse(source)
        builder = InterfaceBuilder(tree, source)
        interface = builder.build()
        if focus is None:
            return interface, Uses()

        def wanted(node: FunctionNode) -> bool:
            return not focus or focus in b"".join(builder.lines[node.lineno - 1 : node.end_lineno])

        return interface, uses_of(tree, builder.qualified, wanted)
    except ParseFailure as failure:
        return Interface(Header(str(failure))), Uses()
    except RecursionError:
        return Interface(Header("an expression is nested too deeply")), Uses()

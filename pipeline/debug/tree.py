"""The two forms that debugging output takes: an indented tree, and JSON with named fields."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from pipeline.reports.escape import plain
from stages.model.reasons import Reason
from stages.model.verdict import Ref


class Node(NamedTuple):
    text: str
    children: Sequence["Node"] = ()


def section(title: str, children: Iterable[Node | str]) -> list[Node]:
    """A heading over its children, or nothing if there are none."""
    nodes = [Node(child) if isinstance(child, str) else child for child in children]
    return [Node(title, nodes)] if nodes else []


def drawn(roots: Iterable[Node]) -> str:
    return "\n\n".join("\n".join(_lines(root, "")) for root in roots)


def named(value: object) -> Any:
    """Records as objects. On the wire they are arrays, which nobody can read."""
    if isinstance(value, Ref):
        return f"{value.module}:{value.name}" if value.name else value.module
    if isinstance(value, Struct):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | {field: named(getattr(value, field)) for field in value.__struct_fields__}
    if isinstance(value, Reason):
        return value.tag
    if isinstance(value, dict):
        return {key: named(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [named(item) for item in value]
    return value


def _lines(node: Node, indent: str) -> Iterator[str]:
    text = plain(node.text)
    # A runner obeys `::` at the start of a line, however it is indented.
    yield indent + (text.replace("::", ":\\x3a", 1) if text.lstrip()[:2] == "::" else text)
    for child in node.children:
        yield from _lines(child, indent + "  ")

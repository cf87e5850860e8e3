"""A name whose meaning may differ between two worlds, and how far that shows."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from stages.model.facts import Interface
from stages.model.library import CALL_METHODS
from stages.model.verdict import Ref

CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


class TooWide(Exception):
    """The change may reach anything, or so much that it is cheaper to check all."""


class Level(IntEnum):
    """Where a taint matters."""

    LISTED = -1  # a table of names: where downstream spells it, and calls a patcher
    PATCHED = 0  # where downstream stores to the name, or gives it to a patcher
    DEFINED = 1  # there, and where it defines the name, which may be an override
    EXTENDED = 2  # where it patches or extends a class, or has its name in a string
    CALLED = 3  # there, and where it calls the name, or holds it to call later
    SPELT = 4  # wherever downstream spells it
    SHAPE = 5  # it takes other arguments, so also wherever it is held, or called with `*`
    VALUE = 6  # it is, or gives, something else, so also wherever it is used


class Taint(NamedTuple):
    word: str
    level: Level
    home: str = ""  # the module of a top-level name, if only uses through that module count
    owner: str = ""  # the name of the class of a member


def of_definition(facts: Interface, name: str, level: Level) -> Iterator[Taint]:
    """The taints of a function, class or member, by its qualified name in a module."""
    outermost, local, _ = name.partition(".<locals>.")
    if local:  # it gets out as a part of what the function around it gives
        yield from of_definition(facts, outermost, Level.VALUE if level >= Level.CALLED else level)
        return
    ref = Ref("", name)
    word, owner = ref.last, ref.owner.name
    if not owner:
        yield Taint(word, level)
        return
    is_special = word.endswith("__") and word.startswith("__")
    is_implicit = is_special or word in (*CALL_METHODS.values(), "Config", "model_config")
    if word in CONSTRUCTORS:
        shown = min(level, Level.SHAPE)
    elif is_implicit:  # any use of an instance may meet it
        shown = Level.VALUE if level >= Level.CALLED else Level.EXTENDED
    else:
        shown = Level.EXTENDED
    yield from of_definition(facts, owner, max(shown, Level.EXTENDED))
    if name in facts.classes:
        yield Taint(word, level)
    elif is_implicit:
        yield Taint(word, Level.PATCHED)
    else:
        yield Taint(word, level, owner=ref.owner.last)

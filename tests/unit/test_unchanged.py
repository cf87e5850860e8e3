"""A module that is indexed from its earlier version has the facts that it has alone."""

import itertools

import pytest

from pipeline.engine.memo import Memo
from stages.index import index, unchanged
from stages.index.excerpt import uses_with
from stages.index.tokens import code_of

OLD = '''\
import sys
from typing import overload

Kind = int


def keep(size: Kind = 1, *rest, **options) -> "Kind":
    """Größe."""
    global COUNT
    COUNT = size
    return other(*rest, **options)


class Box:
    kind = str

    def __init__(self, lid: kind):
        self.lid = lid

    @property
    def size(self):
        return self.lid

    @size.setter
    def size(self, value):
        self.lid = value

    def items(
        self,
    ):
        yield self.lid

    def outer(self):
        def inner():
            return 1

        return inner


def register(name):
    globals()[name] = 1


def last():
    raise NotImplementedError
'''
EDITS = {
    "lines move": ("import sys\n", "import sys\n\n\nimport os\n"),
    "a body changes": ("self.lid = lid", "self.top = lid"),
    "a body grows": (
        "        self.lid = lid\n",
        "        self.lid = lid\n\n        self.top = 1\n",
    ),
    "a body grows after a comment": ("lid = lid\n", "lid = lid\n# c\n        self.top = 1\n"),
    "a class is renamed": ("class Box", "class Bag"),
    "a method becomes static": ("    def items(", "    @staticmethod\n    def items("),
    "a decorator is added": ("def keep", "@overload\ndef keep"),
    "an annotation means another thing": ("kind = str", "kind = bytes"),
    "a global is bound twice": ("def last", "Kind = str\n\n\ndef last"),
    "a namesake comes first": ("Kind = int\n", "Kind = int\ndef keep():\n    return 1\n"),
    "a class ends early": ("    def items(", "if 1:\n    def items("),
    "a class is nested": ("class Box:\n", "class Box:\n    pass\ndef make():\n"),
    "a function is quoted": ("def last():\n    raise NotImplementedError\n", "'''\n\\g<0>'''\n"),
    "a function is unreachable": ("    @property\n", "    raise TypeError\n    @property\n"),
    "a syntax error": ("Kind = int", "Kind = = int"),
    "an open bracket": ("Kind = int", "Kind = (int"),
    "another encoding": ("import sys\n", "# coding: latin-1\nimport sys\n"),
    "no last line end": ("NotImplementedError\n", "NotImplementedError"),
}


def edited(*names):
    text = OLD
    for before, after in map(EDITS.get, names):
        text = text.replace(before, after.replace("\\g<0>", before))
    return text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_facts_are_those_of_a_whole_parse(end):
    for one, other in itertools.product(EDITS, repeat=2):
        texts = OLD, edited(one), edited(one, other), OLD + "\n"
        blobs = {str(at): text.replace("\n", end).encode() for at, text in enumerate(texts)}
        memo = Memo()
        for blob, source in blobs.items():
            assert memo.interface(blob, blobs.get, "up") == index(source).interface, (one, other)


def test_only_the_edited_function_and_the_entangled_ones_are_parsed(monkeypatch):
    parsed, parse = [], unchanged.parse
    monkeypatch.setattr(unchanged, "parse", lambda text: parsed.append(text) or parse(text))
    source = edited("a body changes", "lines move").encode()
    assert unchanged.reindexed(source, code_of(source), index(OLD.encode()).version)
    (text,) = parsed
    assert all(each in text for each in (b"self.top", b"return inner", b"globals()"))
    assert not any(each in text for each in (b"COUNT", b"yield", b"value", b"NotImplemented"))


@pytest.mark.parametrize("focus", ["lid", "inner", "Kind", "other", "absent", (22,), (7, 34, 35)])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_uses_in_a_focus_are_the_same_from_a_part_of_the_file(focus, end):
    more = "@wrap(1)\nclass Other(Box, size=f(2)):\n    top = g()\n    def m(self, a=h()): ...\n"
    source = (OLD + more).replace("\n", end).encode()
    whole = index(source)
    assert uses_with(source, code_of(source), whole.interface, focus) == whole.uses(focus)

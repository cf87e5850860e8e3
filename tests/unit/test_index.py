"""Idioms of real packages that give a module or class names which its statements do not show."""

import pytest

from stages.index import index


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import sys\ndel sys.modules['twisted.internet.reactor']", True),
        ("old, new = local.recreate_module(__name__, by_module={})", True),
        ("apipkg.initpkg(__name__, {})", True),
        ("def f(): return globals()\n" * 300 + "globals()['x'] = 1", True),
        ("pass\r" * 3 + "globals()['x'] = 1", True),
        ("logger = getLogger(__name__)", False),
        ("me = importlib.import_module(__name__)", False),
        ("del table['x']", False),
    ],
    ids=range(8),
)
def test_a_module_with_unseen_names(source, expected):
    assert index(source.encode()).interface.header.dynamic is expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("class C: ...\ndefproperty(C, 'x')", True),
        ("class C: ...\nfor name in names: setattr(C, name, 1)", True),
        ("class C:\n @classmethod\n def register(cls, name): setattr(cls, name, 1)", True),
        ("class C:\n def __init_subclass__(cls): setattr(cls, f'{x}', 1)", True),
        ("class C:\n __slots__ = date.__slots__ + time.__slots__", True),
        ("class C:\n __slots__ = dict(a='An a.')", False),
        ("class C: ...\nSequence.register(C)", False),
        ("class C: ...\nregistry.add('c', C)", False),
        ("class C:\n def set(self, name): setattr(self, name, 1)", False),
    ],
)
def test_a_class_with_unseen_members(source, expected):
    assert index(source.encode()).interface.classes["C"].dynamic is expected


@pytest.mark.parametrize(
    "slots",
    ["('a', 'b')", "Base.__slots__ + ('a',) + ('b',)", "dict(a='An a.', b='A b.')", "{'a', 'b'}"],
)
def test_slots_are_members(slots):
    members = index(f"class C:\n __slots__ = {slots}".encode()).interface.members["C"]
    assert members.keys() == {"__slots__", "a", "b"}


def test_a_walrus_in_an_elif_binds_its_name():
    assert "x" in index(b"if a: pass\nelif x := f(): pass").interface.names


def test_a_cast_of_self_is_self():
    source = b"class C:\n def __init__(self): fill(cast(T, self))"
    assert len(index(source).interface.touches["C.__init__"].delegates) == 1


def test_a_computed_name_with_a_fixed_part_hides_only_names_like_it():
    source = b"class C:\n def __init_subclass__(cls): setattr(cls, f'set_{x}_request', 1)"
    facts = index(source).interface.classes["C"]
    assert (facts.dynamic, facts.patterns) == (False, ("set_*_request",))

"""The scan for the modules that a file imports or names."""

import pytest

from stages.updates.links import links_of


def mentions(text):
    return [tuple(each) for each in links_of(text.encode()).mentions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import a.b as c, d", [("a.b", ()), ("d", ())]),
        ("from a import b as c, d", [("a", ("b", "d"))]),
        ("from ..a import *", [("..a", ("*",))]),
        ("from . import b", [(".", ("b",))]),
        ("from .import b", [(".", ("b",))]),
        ("from .importer import b", [(".importer", ("b",))]),
        ("from a import (\n    b,  # )\n    c,\n)", [("a", ("b", "c"))]),
        ("from a \\\n    import b, \\\n    c", [("a", ("b", "c"))]),
        ("x = 1; import a; import b", [("a", ()), ("b", ())]),
        ("\ufeffimport a\r\n", [("a", ())]),
    ],
)
def test_each_way_to_write_an_import(text, expected):
    assert mentions(text) == [(module, 1, "import", names) for module, names in expected]


@pytest.mark.parametrize(
    ("text", "manner"),
    [
        ("class A:\n    import a", "import"),
        ("def f(\n    x,\n):\n    if x:\n        import a", "later"),
        ("async def f(): import a", "later"),
        ("def f(): ...\nimport a", "import"),
        ("try:\n    import a\nexcept ImportError: ...", "optional"),
        ("with suppress(ImportError):\n    import a", "optional"),
        ("if t.TYPE_CHECKING:\n    import a", "typing"),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    import a", "import"),
        ("if not TYPE_CHECKING:\n    import a", "import"),
        ("if __name__ == '__main__':\n    import a", "main"),
        ("import_module(\n    'a'\n)", "loaded"),
        ("X = 'a.b:c'", "dotted"),
        ("APPS = [\n    'a',\n]", "listed"),
    ],
)
def test_the_blocks_around_a_mention_give_its_manner(text, manner):
    assert [each[2] for each in mentions(text) if each[0].startswith("a")] == [manner]


@pytest.mark.parametrize(
    "text", ["# import a", '"""\nimport a\n"a.b"\n"""', "important = 1", "x = 'two words.'"]
)
def test_comments_and_prose_mention_nothing(text):
    assert mentions(text) == []


def test_a_string_in_a_table_keeps_its_key():
    assert ("a.b.C", 2, "dotted", ("c",)) in mentions("T = {\n    'c': 'a.b:C',\n}")

"""Cycles end, and extreme code gets an answer, a refusal or a named unknown at linear cost."""

import sys
from itertools import count

import pytest

import pipeline
from stages.index import index
from stages.index.parse import MAX_SOURCE_BYTES
from stages.model.reasons import Doubt
from stages.world.queries import MAX_HEIGHT
from tests.support import harness
from tests.support.generators.shapes import CLASS, GONE, GRAPHS, SCOPES, SHAPES, nested, pair

SMALL = 25

# Their cost is the product of two sizes that grow together here. `docs/source-files.md` has them.
PRODUCTS = {"star_fan_used", "removed_modules", "inheritance_chain_down", "overrides"}

CYCLES = {
    "imports": (
        {"a": "from up.b import x", "b": "from up.a import x"},
        "from up.a import x\nx.y()",
    ),
    "own import": ({"a": "from up.a import x"}, "from up.a import x\nx()"),
    "stars": ({"a": "from up.b import *", "b": "from up.a import *"}, "from up.a import *\nx()"),
    "exports": (
        {
            "a": "from up import b\nfrom up.b import *\n__all__ = b.__all__ + ['x']",
            "b": "from up import a\nfrom up.a import *\n__all__ = a.__all__",
        },
        "import up.a\nup.a.__all__",
    ),
    "aliases": ({"a": "x = y\ny = x"}, "from up.a import x\nx().y"),
    "type aliases": ({"a": "T = list[U]\nU = T | 'U'\nx: T"}, "import up.a\nup.a.T"),
    "own base": ({"a": "class A(A): ..."}, "from up.a import A\nclass D(A): ...\nD().m()"),
    "bases": (
        {"a": "class A(B): ...\nclass B(A): ..."},
        "from up.a import A, B\nclass D(A, B):\n def m(self): super().m()\nD().m()",
    ),
    "bases across the sides": (
        {"a": "from down import D\nclass A(D): ..."},
        "from up.a import A\nclass D(A): ...\nD().m()",
    ),
    "metaclasses": (
        {"a": "class A(metaclass=B): ...\nclass B(metaclass=A): ..."},
        "from up.a import A\nA.m()",
    ),
    "impossible order": (
        {"a": "class A: ...\nclass B(A): ...\nclass X(A, B): ..."},
        "from up.a import A, B, X\nclass D(A, B): ...\nclass E(X, X): ...\nD().m()\nE().m()",
    ),
    "results": ({"a": "def f(): return g()\ndef g(): return f()"}, "from up.a import f\nf().y"),
    "forwarding": (
        {"a": "def f(**k): g(**k)\ndef g(**k): f(**k)"},
        "from up.a import f\nf(x=1)",
    ),
    "decorators": ({"a": "@g\ndef f(a): ...\n@f\ndef g(a): ..."}, "from up.a import f\nf(1)"),
    "callable instances": (
        {"a": "class A:\n __call__ = A()"},
        "from up.a import A\nA()()()",
    ),
    "__getattr__": (
        {"a": "class A:\n def __getattr__(self, name): return getattr(self, '_' + name)"},
        "from up.a import A\nA().m",
    ),
    "attributes": (
        {"a": "class A:\n def __init__(self):\n  self.x = self.y\n  self.y = [self.x]"},
        "from up.a import A\nA().x[0].m",
    ),
}


def check(shape, root, **options):
    folders = shape.write(root)
    with pipeline.Session(scheduler="sync") as session:
        return harness.check(session, folders, **options)


def is_honest(report):
    """A break is found, or what kept it from being found is named."""
    return report.result != "pass" or bool(report.sections[0].unknown)


@pytest.mark.parametrize("name", CYCLES)
def test_a_cycle_ends_and_hides_nothing_else(name, tmp_path):
    modules, use = CYCLES[name]
    shape = pair(GONE, f"up.gone()\n{use}", modules)
    report = check(shape, tmp_path, exhaustive=True)
    assert [(f.line, f.rule) for f in report.findings] == [(2, "name-removed")]


def counted(shape, root):
    """The report, and how many functions were called for it. Unlike time, that never varies."""
    folders, calls, before = shape.write(root), count(), sys.getprofile()
    with pipeline.Session(scheduler="sync") as session:
        # The standard library's stubs are read once, and only at the sizes that lose a type.
        untyped = pair("class A:\n gone = 1", "def f(x): x.gone")
        harness.check(session, untyped.write(root / "stubs"))
        sys.setprofile(lambda *_: next(calls))
        try:
            return harness.check(session, folders), next(calls)
        finally:
            sys.setprofile(before)


@pytest.fixture(scope="module")
def fixed_cost(tmp_path_factory):
    """Most of what a check costs at any size, once its modules are imported."""
    root = tmp_path_factory.mktemp("fixed")
    check(SHAPES["findings"](1), root / "imports")
    return counted(pair("", ""), root / "counted")[1]


@pytest.mark.parametrize("name", [name for name in SHAPES if name not in PRODUCTS])
def test_cost_is_linear(name, fixed_cost, tmp_path):
    small, cost = counted(SHAPES[name](SMALL), tmp_path / "small")
    large, large_cost = counted(SHAPES[name](10 * SMALL), tmp_path / "large")
    assert is_honest(small) and is_honest(large)
    assert large_cost - fixed_cost < 15 * (cost - fixed_cost)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_break_is_found_at_a_usual_size(name, tmp_path):
    assert check(GRAPHS[name](SMALL), tmp_path).result == "breaks"


def test_a_guard_too_deep_to_follow_hides_no_break_silently(tmp_path):
    assert is_honest(check(SHAPES["probe_tree"](4 * MAX_HEIGHT), tmp_path))


@pytest.mark.parametrize("name", ["alias_chain", "inheritance_chain", "star_chain", "deep_aliases"])
def test_a_chain_too_long_to_follow_is_a_named_unknown(name, tmp_path):
    report = check(SHAPES[name](2 * MAX_HEIGHT), tmp_path)
    assert report.findings == ()
    assert str(Doubt.TOO_DEEP) in report.sections[0].unknown


@pytest.mark.parametrize("block", ["elifs", "call_chain", "attribute_chain", "terms", "nots"])
def test_chains_of_a_thousand_are_checked(block, tmp_path):
    report = check(SHAPES[f"{block}-down_function"](1000), tmp_path)
    assert [finding.rule for finding in report.findings] == ["member-removed"]


@pytest.mark.parametrize("where", ["down_function", "up_module"])
@pytest.mark.parametrize("block", ["elifs", "call_chain", "terms", "powers", "conditionals"])
def test_what_is_too_deep_to_parse_is_refused_by_name(block, where, tmp_path):
    report = check(SHAPES[f"{block}-{where}"](30_000), tmp_path)
    assert (report.result, report.findings) == ("review", ())
    assert {"Python's parser" in each.reason for each in report.sections[0].unreadable} == {True}


@pytest.mark.parametrize("where", ["down_module", "down_function", "up_module"])
@pytest.mark.parametrize("header", ["if up.f({i}):", "def g{i}():", "class K{i}(up.C):"])
def test_the_deepest_blocks_are_checked(header, where, tmp_path):
    report = check(SCOPES[where](nested(1, header, "up.f()", height=98)), tmp_path)
    assert [finding.rule for finding in report.findings] == ["member-removed"]


def test_whatever_parses_has_all_its_sites():
    """This is past the recursion limit. An empty list of sites would read as a pass."""
    links = sys.getrecursionlimit() * 2 // 3
    source = b"import up\nup" + b".a" * links + b"\nup.last\n"
    parsed = index(source)
    assert parsed.interface.header.error == ""
    assert len(parsed.uses().sites) == links + 2


def test_a_file_that_is_too_large_is_refused_by_name(tmp_path):
    report = check(pair(CLASS + "#" * MAX_SOURCE_BYTES, "up.C().gone()"), tmp_path)
    assert (report.result, report.findings) == ("review", ())
    assert {each.reason for each in report.sections[0].unreadable} == {
        "the file is larger than 32 MiB"
    }

"""Each repair gives exactly the expected text, and CPython runs it against the new upstream."""

import ast
import re
from random import Random

import pytest

from pipeline.fixes import plan
from stages.model.repairs import Move, NameArguments, RenameKeyword
from tests.support.fixes_kit import MODULE, NAME, NEW, OLD, marked, repaired, run, why_left

IMPORT, READ, CALL, PATCH = ((site, NAME) for site in ("import", "attribute", "call", "patch"))
IMPORT_MODULE = ("import", MODULE)
DEEP = Move("up.pack.deep", "up.sub.new")

# name: (marked source, repaired source, sites)
IMPORTS = {
    "a name": ("from up.a import «Name»  # why\n", "from up.b import Name  # why\n", IMPORT),
    "mixed, with an alias and a call": (
        "from up.a import stay, «Name as N», other  # noqa: F401\n«N()»\n",
        "from up.a import stay, other  # noqa: F401\n"
        "from up.b import Name as N  # noqa: F401\nN()\n",
        IMPORT,
        CALL,
    ),
    "comments go with their name": (
        "from up.a import (  # head\n  stay,  # s\n  # above\n  «Name»,  # n\n  other,\n)\n",
        "from up.a import (  # head\n  stay,  # s\n  other,\n)\n"
        "# above\nfrom up.b import Name  # n\n",
        IMPORT,
    ),
    "a hanging last name": (
        "from up.a import (stay,\n                  «Name»)\n",
        "from up.a import stay\nfrom up.b import Name\n",
        IMPORT,
    ),
    "indented by a tab": (
        "def f():\n\tfrom up.a import «Name», stay\nf()\n",
        "def f():\n\tfrom up.a import stay\n\tfrom up.b import Name\nf()\n",
        IMPORT,
    ),
    "the module of a from": (
        "from up.old import (\n    «value»,\n    «get»,  # g\n)\n",
        "from up.sub.new import (\n    value,\n    get,  # g\n)\n",
        IMPORT_MODULE,
    ),
    "a star": (
        "from up.old import «*»\nget()\n",
        "from up.sub.new import *\nget()\n",
        IMPORT_MODULE,
    ),
    "a module from its package": (
        "from up import «old», version\nold.get()\n",
        "from up import version\nfrom up.sub import new as old\nold.get()\n",
        IMPORT_MODULE,
    ),
    "a module to the top level": (
        "from up import «old»\nold.get()\n",
        "import fresh as old\nold.get()\n",
        ("import", Move("up.old", "fresh")),
    ),
    "a module with an alias": (
        "import os, «up.old as m»\nm.get()\n",
        "import os\nimport up.sub.new as m\nm.get()\n",
        IMPORT_MODULE,
    ),
    "dotted uses follow their import": (
        "import «up.old»\n«up.old».value = 8\nassert up.old.get() == 8\ndef f(up): up.old\n",
        "import up.sub.new\nup.sub.new.value = 8\nassert up.sub.new.get() == 8\n"
        "def f(up): up.old\n",
        IMPORT_MODULE,
        ("attribute", MODULE),
    ),
    "the old parent is still loaded": (
        "import «up.pack.deep»\nup.pack.deep.get(), up.pack.flag\n",
        "import up.sub.new\nimport up.pack\nup.sub.new.get(), up.pack.flag\n",
        ("import", DEEP),
    ),
    "another top level, whose name is taken": (
        "import «up.old»\nfresh = 1\nup.old.get(), up.version\n",
        "import fresh as fresh_2\nimport up\nfresh = 1\nfresh_2.get(), up.version\n",
        ("import", Move("up.old", "fresh")),
    ),
}
ONE_VERSION = {
    "a shared line": (
        "if True: from up.a import «Name», stay; Name\n",
        "if True: from up.a import stay; from up.b import Name; Name\n",
        IMPORT,
    ),
    "a dotted read and a dotted call": (
        "import up.a\n«up.a.Name».go\nx = 'é', «up.a.Name()», f'{«up.a.Name»}'\n",
        "import up.a\nimport up.b\nup.b.Name.go\nx = 'é', up.b.Name(), f'{up.b.Name}'\n",
        READ,
        CALL,
        READ,
    ),
    "no name is captured": (
        "from up import a\ndef f(b=0):\n    return «a.Name»\nf()\n",
        "from up import a\nimport up.b as up_b\ndef f(b=0):\n    return up_b.Name\nf()\n",
        READ,
    ),
    "an import that is there is used": (
        "from up import a, b as there\n«a.Name»\n",
        "from up import a, b as there\nthere.Name\n",
        READ,
    ),
    "but not where it is shadowed": (
        "from up import a, b\n[«a.Name» for b in 'x']\n",
        "from up import a, b\nimport up.b as up_b\n[up_b.Name for b in 'x']\n",
        READ,
    ),
    "nor if it may not run": (
        "if False:\n    import up.b\nimport up.a\n«up.a.Name»\n",
        "if False:\n    import up.b\nimport up.a\nimport up.b\nup.b.Name\n",
        READ,
    ),
    "an optional import stays optional": (
        "try:\n    import up.a as m\nexcept ImportError:\n    m = None\n«m.Name»\n",
        "try:\n    import up.a as m\n    import up.b as b\nexcept ImportError:\n    m = None\n"
        "b.Name\n",
        READ,
    ),
}
PATCHES = {
    "up.a.Name.go = f": "up.b.Name.go = f",
    "x = up.a.Name = C": "x = up.b.Name = C",
    "setattr(up.a, 'Name', C)": "setattr(up.b, 'Name', C)",
    "setattr(up.a.Name, 'go', f)": "setattr(up.b.Name, 'go', f)",
    'patch("up.a.Name.go", f)': 'patch("up.b.Name.go", f)',
    "patch(target='up.a:Name.go', new=f)": "patch(target='up.b:Name.go', new=f)",
    "patch('up.'\n 'a.Name', C)": "patch('up.b.Name', C)",
    "patch.object(up.a, attribute='Name', new=C)": "patch.object(up.b, attribute='Name', new=C)",
    "wrap_function_wrapper('up.a', 'Name.go', f)": "wrap_function_wrapper('up.b', 'Name.go', f)",
}


@pytest.mark.parametrize("name", IMPORTS | ONE_VERSION)
def test_a_move(name, tmp_path):
    source, expected, *sites = (IMPORTS | ONE_VERSION)[name]
    assert repaired(source, *sites) == expected
    assert run(tmp_path, NEW, marked(source, *sites)[0]) != ""
    assert run(tmp_path, NEW, expected) == ""


@pytest.mark.parametrize("name", IMPORTS)
def test_keep_old_runs_on_both(name, tmp_path):
    source, _, *sites = IMPORTS[name]
    after = repaired(source, *sites, keep_old=True)
    assert run(tmp_path / "old", OLD, after) == run(tmp_path / "new", NEW, after) == ""


def test_keep_old_tries_the_new_place_and_leaves_the_fallback():
    after = repaired("from up.a import «Name», stay\n", IMPORT, keep_old=True)
    assert after == (
        "from up.a import stay\n"
        "try:\n    from up.b import Name\nexcept ImportError:\n    from up.a import Name\n"
    )
    assert "fallback" in why_left(after.replace("a import Name", "a import «Name»"), IMPORT)


@pytest.mark.parametrize("name", ONE_VERSION)
def test_keep_old_leaves_what_cannot_work_on_both(name):
    source, _, *sites = ONE_VERSION[name]
    assert re.search("both versions|try block", why_left(source, *sites, keep_old=True))


@pytest.mark.parametrize("patch", PATCHES)
def test_a_patch_takes_effect_in_the_new_place(patch, tmp_path):
    module = "wrapt" if "wrap" in patch else "unittest.mock"
    head = f"from {module} import *\n" if "(" in patch and "setattr" not in patch else ""
    head += "import up.a\nf = lambda *_: 'patched'\nclass C: go = f\n"
    tail = ".start()\n" if patch.startswith("patch") else "\n"
    after = repaired(f"{head}«{patch}»{tail}", PATCH)
    assert after.endswith(PATCHES[patch] + tail)
    assert (
        run(tmp_path, NEW, after + "from up.b import make\nassert make().go() == 'patched'") == ""
    )
    assert "both versions" in why_left(f"{head}«{patch}»{tail}", PATCH, keep_old=True)


@pytest.mark.parametrize(
    ("source", "expected", "repairs"),
    [
        ("«f(1,  old = 2  # c\n)»", "f(1,  b = 2  # c\n)", [RenameKeyword("old", "b")]),
        ("««f(x=1, a=2)»»", "f(a=1, b=2)", [RenameKeyword("x", "a"), RenameKeyword("a", "b")]),
        ("«f(1, (\n2), **{})»", "f(1, b=(\n2), **{})", [NameArguments(1, ("b",))]),
        ("«f(x := 1, 2)»", "f(a=(x := 1), b=2)", [NameArguments(0, ("a", "b"))]),
        ("«f(x for x in '')»", "f(c=(x for x in ''))", [NameArguments(0, ("c",))]),
        (
            "«f(1, «f(old=2)»[1])»",
            "f(1, b=f(b=2)[1])",
            [NameArguments(1, ("b",)), RenameKeyword("old", "b")],
        ),
    ],
)
def test_arguments(source, expected, repairs):
    after = repaired(source, *(("call", repair) for repair in repairs))
    assert after == expected
    assert eval(after, {"f": lambda a=1, inserted=0, b=2, c=None: (a, b, inserted)}) == (1, 2, 0)


def test_keep_old_names_arguments_only_if_old_takes_the_names():
    site = ("call", NameArguments(1, ("b",)))
    assert repaired("«f(1, 2)»", site, keep_old=True, signature="f(a, /, b)") == "f(1, b=2)"
    assert "by name" in why_left("«f(1, 2)»", site, keep_old=True, signature="f(a, b, /)")
    assert "old version" in why_left("«f(a=1)»", ("call", RenameKeyword("a", "b")), keep_old=True)


@pytest.mark.parametrize(
    ("source", "site", "why"),
    [
        ("«f(a=1)»", ("call", None), "no repair is certain"),
        ("«f(a=1, b=2)»", ("call", RenameKeyword("a", "b")), "already passes `b`"),
        ("«f(**{'a': 1})»", ("call", RenameKeyword("a", "b")), "not written as a keyword"),
        ("«f(*x, 1)»", ("call", NameArguments(1, ("b",))), "unpacks"),
        ("«f(1, 2, 3)»", ("call", NameArguments(1, ("b",))), "not what the finding describes"),
        ("«f" + "()" * 3000 + "(a=1)»", ("call", RenameKeyword("a", "b")), "too deep"),
        ("import up.a as m\nm = other()\n«m.Name»", READ, "one import alone"),
        ("def f():\n global m\n import up.a as m\n«m.Name»", READ, "global"),
        ("import up.a\n(«up  # c\n.a.Name»)", READ, "comment"),
        ("«load().Name»", READ, "dotted name"),
        ("«patch(f'{x}.Name')»", PATCH, "plain string"),
        ("import up\n«up.old = 1»", ("patch", MODULE), "whole module"),
        ("from up.a import Name\n«Name()»", CALL, "import that it depends on"),
        ("from up.a import «stay»", IMPORT, "not what the finding describes"),
        ("from up.a import «Name» (", IMPORT, "cannot be parsed: line 1"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_left_says_why(source, site, why):
    assert why in why_left(source, site)


def test_a_use_in_another_file_follows_the_import():
    compat, first = marked("from up.a import «Name»\n", IMPORT, file="compat.py")
    user, rest = marked("from .compat import «Name»\n«Name()»\n", IMPORT, CALL)
    files = {"compat.py": compat.encode(), "down.py": user.encode()}
    made = plan(first + rest, files.__getitem__)
    assert ([edit.file for edit in made.edits], len(made.repaired)) == (["compat.py"], 3)


def test_new_grammar_and_a_deep_neighbour_do_not_matter():
    rest = "type X[T] = t'{T}'\nx = 1" + " + 1" * 2000 + "\n"
    after = repaired("lazy from up.a import stay, «Name»\n" + rest, IMPORT)
    assert after == "lazy from up.a import stay\nlazy from up.b import Name\n" + rest


@pytest.mark.parametrize("keep_old", [False, True])
def test_any_layout_keeps_every_name_and_comment(keep_old):
    for seed in range(150):
        source, origins = _layout(Random(seed), shared=not keep_old)
        moves = [("import", Move("up.a", to, name)) for name, to in origins.items() if to != "up.a"]
        after = repaired(source, *moves, keep_old=keep_old)
        found = [
            (alias.name, node.module)
            for node in ast.walk(ast.parse(after))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        ]
        fallbacks = [(move.name, "up.a") for _, move in moves if keep_old]
        assert sorted(found) == sorted([*origins.items(), *fallbacks]), (source, after)
        assert sorted(re.findall("# .*", after)) == sorted(re.findall("# .*", source)), source


def _layout(random, shared):
    bracketed = random.random() < 0.8

    def gap():
        note = f"# c{random.randrange(10**6)}\n"
        inside = ["\n    ", f"  {note}  ", f"\n\n  {note}", f" {note}{note}"] if bracketed else []
        return random.choice(["", " ", " ", " \\\n ", *inside])

    origins = {
        f"n{n}": random.choice(["up.a", "up.b", "up.c"]) for n in range(random.randint(1, 4))
    }
    origins[random.choice(list(origins))] = "up.b"
    clauses = [name + random.choice(["", " as x"]) for name in origins]
    clauses = [
        c if to == "up.a" else f"«{c}»" for c, to in zip(clauses, origins.values(), strict=True)
    ]
    names = ",".join(gap() + clause + random.choice(["", "", gap()]) for clause in clauses)
    names = f"({names}{random.choice(['', ',' + gap()])})" if bracketed else names.rstrip(" \\\n")
    before = random.choice(["", "if x:\n  ", *(["x; ", "if x: "] if shared else [])])
    after = random.choice(["", "\n", " # end\n", *([" ;\n", "; y\n"] if shared else [])])
    return f"{before}from up.a import {names}{after}", origins


def test_a_package_that_a_neighbour_still_loads_is_not_imported_again():
    move = ("import", Move("up.pack.deep", "fresh"))
    text = "import «up.pack.deep»\nimport up.pack.other\nup.pack.other.f()\n"
    assert "import up.pack\n" not in repaired(text, move)
    late = "import «up.pack.deep»\nup.pack.flag\nimport up.pack.other\n"
    assert "import up.pack\n" in repaired(late, move)

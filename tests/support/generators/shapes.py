"""Code of extreme shapes, at any size. In each, upstream renames `gone` and downstream breaks."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support import harness

GONE = "def gone(): ...\n"
CLASS = "class C:\n    def gone(self): ...\n"
LIBRARY = (
    GONE
    + CLASS
    + "    def me(self, *args) -> 'C': ...\n"
    + "    @property\n    def it(self) -> 'C': ...\n"
    + "def f(*args, **kwargs): ...\n"
    + "def make() -> C: ...\n"
    + "def factory(a):\n    def made(): ...\n    return made\n"
    + "flag = f()\n"
)


class Shape(NamedTuple):
    up: dict[str, str]
    down: dict[str, str]

    def write(self, root):
        new = {path: text.replace("gone", "went") for path, text in self.up.items()}
        return harness.write_folders(root, self.up, new, self.down)


def each(n, template):
    """`template` n times, with `{i}` counting from 0 and `{j}` from 1."""
    return "".join(template.format(i=i, j=i + 1) for i in range(n))


def indented(text):
    return "".join(f" {line}" for line in text.splitlines(keepends=True))


def nested(n, header, last, height=25):
    """n blocks, in towers of `height`. Python takes 100 levels of indentation."""
    tower = "".join(" " * i + header.format(i=i) + "\n" for i in range(height))
    return (tower + " " * height + last + "\n") * max(1, n // height)


def pair(up, use, modules=None):
    files = {f"up/{name}.py": text for name, text in (modules or {}).items()}
    return Shape({"up/__init__.py": up, **files}, {"down/__init__.py": f"import up\n{use}\n"})


def package(n, template, last):
    return {f"m{i}": template.format(i=i, j=i + 1) for i in range(n)} | {f"m{n}": last}


# Statements that leave `x` an instance of `up.C`. Each is tried in every kind of scope.
BLOCKS: dict[str, Callable[[int], str]] = {
    "elifs": lambda n: "if up.flag: pass\n" + each(n, "elif up.f({i}): x = up.C()\n"),
    "elifs_binding": lambda n: "if up.flag: pass\n" + each(n, "elif up.f({i}): v{i} = x\n"),
    "elifs_narrowing": lambda n: "if up.flag: pass\n" + each(n, "elif isinstance(y, T{i}): y.a\n"),
    "elifs_raising": lambda n: "if up.flag: pass\n" + each(n, "elif up.f({i}): raise E\n"),
    "ifs": lambda n: each(n, "if up.f({i}): x = x.me({i})\n"),
    "ifs_else": lambda n: each(n, "if x.me({i}): x = x.me(x)\nelse: x = x.it\n"),
    "ifs_raising": lambda n: each(n, "if up.f({i}): raise E\n"),
    "probes": lambda n: each(n, "if not hasattr(y, 'a{i}'): raise E\nup.f()\n"),
    "asserts": lambda n: each(n, "assert not isinstance(x, T{i})\n"),
    "tries": lambda n: each(n, "try: x = x.me({i})\nexcept E: x = up.C()\n"),
    "tried_imports": lambda n: each(n, "try: import m{i} as m\nexcept ImportError: pass\n"),
    "long_try": lambda n: "try:\n" + each(n, " v{i} = up.f\n") + "except E: pass\n",
    "handlers": lambda n: "try: up.f()\n" + each(n, "except E{i}: v{i} = up.f()\n"),
    "long_try_handlers": lambda n: (
        "try:\n" + each(n, " v{i} = up.f\n") + each(n, "except E{i}: pass\n")
    ),
    "loops": lambda n: each(n, "for v{i} in up.f(): x = x.me()\n"),
    "withs": lambda n: "with up.f()" + each(n, ", up.f({i}) as v{i}") + ": pass\n",
    "cases": lambda n: "match up.f():\n" + each(n, " case {i}: x = x.me({i})\n"),
    "reassignments": lambda n: each(n, "x = x.me({i})\n"),
    "aliases": lambda n: "v0 = x\n" + each(n, "v{j} = v{i}\n") + f"x = v{n}\n",
    "doublings": lambda n: "v = x\n" + each(n, "v = (v, v)\n") + "up.f(*v)\nx.me(v)\n",
    "named_doublings": lambda n: (
        "v0 = x\n" + each(n, "v{j} = (v{i}, v{i})\n") + f"x = x.me(v{n} if y else v{n - 1})\n"
    ),
    "nestings": lambda n: "v = x\n" + each(n, "v = (v,)\n") + "up.factory(v)\n",
    "doublings_passed": lambda n: "v = x\n" + each(n, "v = (v, v)\n") + "up.factory(v)\n",
    "doublings_tested": lambda n: (
        "v = E\n"
        + each(n, "v = (v, v)\n")
        + "try: up.f(isinstance(x, v), up.none)\nexcept v: pass\n"
    ),
    "twin_doublings": lambda n: (
        "v = x\nw = up.make().me()\nv = x.me()\n"
        + each(n, "v = (v, v)\nw = (w, w)\n")
        + "(v if y else w).a\n"
    ),
    "partials": lambda n: (
        "from functools import partial\nv = up.f\n" + each(n, "v = partial(v, {i})\n") + "v()\n"
    ),
    "sums": lambda n: "v = [x]\n" + each(n, "v = v + v\n") + "up.f(*v)\n",
    "text_sums": lambda n: "v = 'a'\n" + each(n, "v = v + v\n") + "getattr(up, v, 0)\n",
    "appends": lambda n: "v = []\n" + each(n, "v.append({i})\n") + "up.f(*v)\n",
    "keys": lambda n: "v = {}\n" + each(n, "v['k{i}'] = x\n") + "up.f(**v)\n",
    "keys_if": lambda n: "v = {}\n" + each(n, "if y.a{i}: v['k{i}'] = x\n") + "up.f(**v)\n",
    "call_chain": lambda n: "x = x" + ".me()" * n + "\n",
    "attribute_chain": lambda n: "x = x" + ".it" * n + "\n",
    "index_chain": lambda n: "v = up.f()" + "[0]" * n + "\n",
    "terms": lambda n: "v = up.f()" + " + up.f()" * n + "\n",
    "powers": lambda n: "v = up.f()" + " ** up.f()" * n + "\n",
    "nots": lambda n: "if " + "not " * n + "up.f(): pass\n",
    "ands": lambda n: "if up.flag" + each(n, " and up.f({i})") + ": pass\n",
    "comparisons": lambda n: "v = up.flag" + each(n, " < up.f({i})") + "\n",
    "conditionals": lambda n: "x = " + each(n, "up.C() if up.f({i}) else ") + "x\n",
    "lambdas": lambda n: "v = " + "lambda: " * n + "up.f()\n",
    "arguments": lambda n: "up.f(" + each(n, "k{i}=x, ") + ")\n",
    "unpacking": lambda n: each(n, "v{i}, ") + "= up.f()\n",
    "targets": lambda n: each(n, "v{i} = ") + "up.f(" + each(n, "{i}, ") + ")\n",
    "walruses": lambda n: each(n, "if v{i} := up.f(): pass\n"),
    "comprehension": lambda n: "v = [x" + each(n, " for v{i} in up.f()") + "]\n",
    "brackets": lambda n: ("v = " + "[up.f(" * 90 + ")]" * 90 + "\n") * max(1, n // 90),
    "nested_ifs": lambda n: nested(n, "if up.f({i}):", "x = x.me()"),
    "nested_functions": lambda n: nested(n, "def g{i}(*args):", "return up.f(*args)"),
    "nested_classes": lambda n: nested(n, "class K{i}(up.C):", "pass"),
    "functions": lambda n: each(n, "def g{i}(): return globals(), up.f()\n"),
    "redefinitions": lambda n: each(n, "@overload\ndef g(a{i}): ...\n"),
    "decorators": lambda n: "@up.f\n" * n + "def g(): ...\ng()\n",
}

SCOPES: dict[str, Callable[[str], Shape]] = {
    "down_module": lambda block: pair(LIBRARY, f"x = up.C()\n{block}x.gone()"),
    "down_function": lambda block: pair(
        LIBRARY, "def run(y):\n" + indented(f"x = up.C()\n{block}x.gone()")
    ),
    "up_module": lambda block: pair(f"import up\n{LIBRARY}x = up.C()\n{block}", "up.x.gone()"),
    "up_function": lambda block: pair(
        f"import up\n{LIBRARY}def run(y):\n" + indented(f"x = up.C()\n{block}return x\n"),
        "up.run(1).gone()",
    ),
}

# Shapes that span definitions or files.
GRAPHS: dict[str, Callable[[int], Shape]] = {
    "alias_chain": lambda n: pair(
        CLASS + "A0 = C\n" + each(n, "A{j} = A{i}\n"), f"up.A{n}().gone()"
    ),
    "deep_aliases": lambda n: pair(
        LIBRARY + "v0 = C()\n" + each(n, "v{j} = v{i}" + ".it" * 30 + "\n"), f"up.v{n}.gone()"
    ),
    "value_tree": lambda n: pair(
        CLASS + "v0 = C()\n" + each(n, "v{j} = (v{i}, v{i})\n") + f"def f(): return C(), v{n}\n",
        "up.f()[0].gone()",
    ),
    "type_tree": lambda n: pair(
        CLASS
        + "T0 = C\n"
        + each(n, "T{j} = tuple[T{i}, T{i}]\n")
        + f"def f() -> tuple[C, T{n}]: ...\n",
        "a, b = up.f()\na.gone()\nb.count",
    ),
    "class_doublings": lambda n: pair(
        CLASS + " " * 4 + "v = 1\n" + each(n, "    v = (v, v)\n"), "up.C.v\nup.C().gone()"
    ),
    "closure_doublings": lambda n: pair(
        CLASS + "def f():\n v0 = 1\n" + each(n, " v{j} = (v{i}, v{i})\n") + f" return C(), v{n}\n",
        "up.f()[0].gone()",
    ),
    "reexport_chain": lambda n: pair(
        "", "from up.m0 import gone", package(n, "from up.m{j} import gone\n", GONE)
    ),
    "star_chain": lambda n: pair(
        "", "from up.m0 import gone", package(n, "from up.m{j} import *\n", GONE)
    ),
    "star_fan": lambda n: pair(
        each(n + 1, "from up.m{i} import *\n"), "up.gone()", package(n, "v{i} = 1\n", GONE)
    ),
    "star_fan_used": lambda n: pair(
        each(n + 1, "from up.m{i} import *\n"),
        each(n, "up.v{i}\n") + "up.gone()",
        package(n, "v{i} = 1\n", GONE),
    ),
    "star_ring": lambda n: pair(
        "",
        "from up.m0 import gone",
        package(n, "from up.m{j} import *\nfrom up.m0 import *\n", "from up.m0 import *\n" + GONE),
    ),
    "chain_of_rings": lambda n: pair(
        "",
        "from up.m0 import gone",
        package(n, "from up.m{i} import *\n" + "from up.m{j} import *\n" * 2, GONE),
    ),
    "star_mesh": lambda n: pair(
        "",
        "from up.m0 import gone",
        {
            f"m{i}": "".join(f"from up.m{(i + k) % n} import *\n" for k in (-2, -1, 1, 2))
            + GONE * (i == n // 2)
            for i in range(n)
        },
    ),
    "stars_and_names": lambda n: pair(
        each(n, "v{i} = 1\nfrom up.m import *\n"), "up.gone()", {"m": GONE}
    ),
    "all_extended": lambda n: pair(
        "from up.m import *\n",
        "up.gone()",
        {"m": GONE + "__all__ = ['gone']\n" + each(n, "__all__ += ['v{i}']\nv{i} = 1\n")},
    ),
    "inheritance_chain": lambda n: pair(
        CLASS + "A0 = C\n" + each(n, "class A{j}(A{i}): ...\n"), f"up.A{n}().gone()"
    ),
    "inheritance_chain_down": lambda n: pair(
        CLASS, "A0 = up.C\n" + each(n, "class A{j}(A{i}): ...\n") + f"A{n}().gone()"
    ),
    "diamonds": lambda n: pair(
        CLASS
        + "A0 = C\n"
        + each(n, "class L{i}(A{i}): ...\nclass R{i}(A{i}): ...\nclass A{j}(L{i}, R{i}): ...\n"),
        f"up.A{n}().gone()",
    ),
    "bases": lambda n: pair(
        CLASS + each(n, "class B{i}: ...\n") + "class A(" + each(n, "B{i}, ") + "C): ...\n",
        "up.A().gone()",
    ),
    "subclasses": lambda n: pair(CLASS, each(n, "class A{i}(up.C):\n def m(self): self.gone()\n")),
    "overrides": lambda n: pair(
        "class C:\n" + each(n, " def m{i}(self, gone): self.m{i}(gone=1)\n"),
        "class A(up.C):\n" + each(n, " def m{i}(self, gone): super().m{i}(gone=gone)\n"),
    ),
    "attributes": lambda n: pair(
        CLASS + "    def __init__(self):\n" + each(n, "        self.a{i} = C()\n"),
        "x = up.C()\n" + each(n, "x.a{i}.gone()\n"),
    ),
    "fields": lambda n: pair(
        "import dataclasses\n@dataclasses.dataclass\nclass C:\n gone: int\n"
        + each(n, " a{i}: int\n"),
        "up.C(" + each(n, "a{i}=1, ") + "gone=1)",
    ),
    "parameters": lambda n: pair(
        "def f(" + each(n, "a{i}, ") + "gone): ...\n", "up.f(" + each(n, "a{i}=1, ") + "gone=1)"
    ),
    "return_chain": lambda n: pair(
        CLASS + "def f0(): return C()\n" + each(n, "def f{j}(): return f{i}()\n"),
        f"up.f{n}().gone()",
    ),
    "return_tree": lambda n: pair(
        CLASS
        + "def f0(a): return C()\n"
        + each(n, "def f{j}(a): return f{i}((a, 0)) if a else f{i}((a, 1))\n"),
        f"up.f{n}(0).gone()",
    ),
    "probe_tree": lambda n: pair(
        GONE,
        "def p0(a): return hasattr(up, 'other')\n"
        + each(n, "def p{j}(a): return hasattr(up, 'x') or p{i}((a, 0)) or p{i}((a, 1))\n")
        + f"if not p{n}(0): up.gone()",
    ),
    "forward_chain": lambda n: pair(
        "def f0(gone): ...\n" + each(n, "def f{j}(**kw): f{i}(**kw)\n"), f"up.f{n}(gone=1)"
    ),
    "private_chain": lambda n: pair(
        GONE, "def _f0(): up.gone()\n" + each(n, "def _f{j}(): _f{i}(); _f{i}()\n") + f"_f{n}()"
    ),
    "private_ring": lambda n: pair(
        GONE,
        each(n, "def _f{i}(): _f{j}(); _f{j}(); _f0()\n") + f"def _f{n}(): up.gone(); _f0()\n_f0()",
    ),
    "patches": lambda n: pair(
        "class C:\n" + each(n, " def gone{i}(self): ...\n"),
        each(n, "def p{i}(self): ...\nup.C.gone{i} = p{i}\n"),
    ),
    "findings": lambda n: pair(GONE, "up.gone()\n" * n),
    "findings_on_a_line": lambda n: pair(GONE, "up.gone();" * n),
    "causes": lambda n: pair(each(n, "def gone{i}(): ...\n"), each(n, "from up import gone{i}\n")),
    "removed_modules": lambda n: pair(
        each(n, "from up.m{i} import *\n"),
        each(n, "from up.m{i} import gone{i}\n"),
        package(n, "def gone{i}(): ...\n", ""),
    ),
    "files": lambda n: Shape(
        {"up/__init__.py": GONE},
        {"down/__init__.py": "", **{f"down/m{i}.py": "from up import gone\n" for i in range(n)}},
    ),
}


def _placed(block, scope):
    return lambda n: scope(block(n))


SHAPES: dict[str, Callable[[int], Shape]] = GRAPHS | {
    f"{name}-{where}": _placed(block, scope)
    for name, block in BLOCKS.items()
    for where, scope in SCOPES.items()
}

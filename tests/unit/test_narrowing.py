"""Each way by which a change reaches a module that spells no changed name.

A program is one text. `# up/a.py` begins a file, and `«old|new»` is the change. `down/z.py` has the
broken line.
"""

# One program a line reads better than a wrapped one.
# ruff: noqa: E501

import re

import pytest

import pipeline
from pipeline.engine import narrowing
from stages.narrowing import concerned
from tests.support import harness

F = "# up/a.py\ndef run(«size|»): ...\n"
C = "# up/a.py\nclass Box:\n def «gone|here»(self): ...\n"
K = "# up/a.py\nclass Box:\n def __init__(self«|, size»): ...\n"
M = "# up/a.py\nclass Box:\n def step(self«|, size»): ...\n"
T = "# up/a.py\nclass Box:\n def go(self): ...\nclass Bag: ...\ndef make() -> «Box|Bag»: ...\n"
D = "# up/a.py\nfrom dataclasses import dataclass\n@dataclass\nclass Box:\n a: int\n «pass|b: int»\n"
V = "# up/__init__.py\n__version__ = '«1.0|2.0»'\ndef f(): ...\n"
N = K + " @classmethod\n def new(cls, **kw): return cls(**kw)\n"
E = "# up/a.py\ndef f(«|n»): ...\nX = f\n"
B = "# up/a.py\ndef run(then):\n then(«|1»)\n"
A = "# up/a.py\nclass Box:\n def add(self, then):\n  then(«|1»)\n"
P = "# up/a.py\nimport pydantic\nclass Box(pydantic.BaseModel):\n"
AB = "# up/a.py\nimport abc\nclass Base(abc.ABC):\n @abc.abstractmethod\n def f(self): ...\n"
G = "# up/a.py\ndef «X|Y»(): ...\n"
MID = "# down/mid.py\nfrom up.a import *\n"
PROBED = "if it:\n from up import missing"

# What changes, a module that hands it on as `it`, and a use of `it`. It is on either side.
CARRIED = {
    "renamed": (F, "from up.a import run as it", "it(1)"),
    "renamed on one line": (F, "if 1: import os; from up.a import run as it", "it(1)"),
    "renamed by a comment": (F, "from up.a import (  # (a)\n run  # b\n as it)", "it(1)"),
    "assigned": (F, "it = run", "it(1)"),
    "assigned twice": (F, "other = it = run", "it(1)"),
    "unpacked": (F, "it, other = run, 1", "it(1)"),
    "in brackets": (F, "it = (\n run\n)", "it(1)"),
    "chosen": (F, "try:\n it = run\nexcept ImportError:\n it = None", "it(1)"),
    "by getattr": (F, "import up.a\nit = getattr(up.a, 'run')", "it(1)"),
    "a module alias": (F, "import up.a as m\nit = m.run", "it(1)"),
    "a partial": (F, "from functools import partial\nit = partial(run, 1)", "it()"),
    "a list": (F, "it = [run]", "it[0](1)"),
    "a dict": (F, "it = {'k': run}", "it['k'](1)"),
    "a dict by key": (F, "k = 'k'\nit = {k: run}", "it['k'](1)"),
    "returned": (F, "def it():\n return run", "it()(1)"),
    "returned from a local": (F, "def it():\n from up.a import run as r\n return r", "it()(1)"),
    "a static method": (F, "class it:\n go = staticmethod(run)", "it.go(1)"),
    "stored": (F, "class it:\n def __init__(self): self.go = run", "it().go(1)"),
    "forwarded": (F, "def it(**kw): return run(**kw)", "it(size=1)"),
    "forwarded after a comment": (F, "def it(**kw): run(  # :)\n **kw)", "it(size=1)"),
    "forwarded after a text": (F, "def it(*a): run(size=f(g(h(')'))), *a)", "it()"),
    "forwarded by __call__": (F, "class W:\n def __call__(self, *a): run(*a)\nit = W()", "it(1)"),
    "lazy": (F, "def __getattr__(name):\n if name == 'it': return run\n raise AttributeError", "it(1)"),
    "a subclass": (K, "class it(Box): ...", "it()"),
    "a subclass with a space": (K, "class it (Box): ...", "it()"),
    "a generic subclass": (K, "class it[\n T: int](Box): ...", "it()"),
    "a subclass with deep bases": (K, "class it(Box, k=str(str(str(1)))): ...", "it()"),
    "a name outside ASCII": (K, "class Größe(Box): ...\nclass it(Größe): ...", "it()"),
    "an alias outside ASCII": (F, "from up.a import run as é\nit = é", "it(1)"),
    "a class alias": (K, "if 1:\n it = Box", "it()"),
    "a computed base": (K, "def base(): return Box\nclass it(base()): ...", "it()"),
    "a class factory": (K, "def it() -> type[Box]: ...", "it()()"),
    "a class factory in quotes": (K, "def it() -> 'type[Box]': ...", "it()()"),
    "a union of classes": (K, "def it() -> type[None | Box]: ...", "it()()"),
    "a bound": (K, "import typing\nT = typing.TypeVar('T', bound=Box)\ndef it() -> type[T]: ...", "it()()"),
    "the class of an instance": (K, "def it() -> Box: ...", "type(it())()"),
    "a class held from an instance": (K, "def f() -> Box: ...\nit = type(f())", "it()"),
    "an override": (M, "class it(Box): ...", "class Mine(it):\n def step(self): ..."),
    "an override by an alias": (M, "if 1:\n it = Box", "class Mine(it):\n def step(self): ..."),
    "a bound method": (M, "it = Box().step", "it()"),
    "a bound method on a new line": (M, "it = (Box().\n step)", "it()"),
    "a method that forwards": (M, "class it(Box):\n def go(self, *a): self.step(*a)", "it().go()"),
    "a method alias": (M, "class it(Box):\n go = Box.step", "it().go()"),
    "a removed method": (C, "it = Box()", "it.gone()"),
    "a result": (T, "it = make()", "it.go()"),
    "a returned result": (T, "def it(): return make()", "it().go()"),
    "a yielded result": (T, "def it(): yield make()", "for x in it(): x.go()"),
    "a property": (T, "class it:\n @property\n def p(self): return make()", "it().p.go()"),
    "an attribute": (T, "class it:\n def __init__(self): self.p = make()", "it().p.go()"),
    "an item": (T, "class it:\n def __getitem__(self, k): return make()", "it()[0].go()"),
    "a context": (T, "class it:\n def __enter__(self): return make()\n def __exit__(self, *a): ...", "with it() as x: x.go()"),
    "a generic class": (T + "Kind = «Box|Bag»\n", "import typing as t\nX = t.TypeVar('X')\nclass H(t.Generic[X]):\n def get(self) -> X: ...\ndef it() -> H[Kind]: ...", "it().get().go()"),
    "a comprehension": (T, "it = [make() for _ in 'ab']", "it[0].go()"),
    "a coroutine": (T, "async def it(): return make()", "async def f(): (await it()).go()"),
    "a global": (T, "it = None\ndef f():\n global it\n it = make()", "it.go()"),
    "a nested class": (K, "class it:\n class In(Box): ...", "it.In()"),
    "a class attribute": (K, "class it:\n kind = Box", "it.kind()"),
    "a local class": (K, "def it():\n class In(Box): ...\n return In", "it()()"),
    "a table of classes": (K, "k = 'k'\nit = {\n k: Box,\n}", "it['k']()"),
    "a class method": (N, "def it(**kw): Box.new(**kw)", "it()"),
    "a held class method": (N, "it = Box.new", "it()"),
    "a class method of an instance": (N, "def it() -> Box: ...", "it().new()"),
    "a class that is returned": (K, "class B(Box):\n def kind(self): return type(self)\ndef it() -> B: ...", "it().kind()()"),
    "a class method that gives its class": (K, "class B(Box):\n @classmethod\n def kind(cls): return cls\ndef it() -> B: ...", "it().kind()()"),
    "a held module": (E, "import up.a\nit = [up.a]", "it[0].X()"),
    "a returned module": (E, "def it():\n from up import a\n return a", "it().X()"),
    "a module by name": (E, "import importlib\nit = importlib.import_module('up.a')", "it.X()"),
    "a module in an attribute": (E, "from up import a\nclass it:\n m = a", "it.m.X()"),
    "a lazy table": (F, "import importlib\nT = {'it': 'run'}\ndef __getattr__(n):\n return getattr(importlib.import_module('up.a'), T[n])", "it(1)"),
    "a held taker of callbacks": (B, "it = [run][0]", "it(lambda: 0)"),
    "a held method that takes callbacks": (A, "it = Box().add", "it(lambda: 0)"),
    "a callback for a forwarded method": (A, "def it(*a): Box().add(*a)", "it(lambda: 0)"),
    "a callback for a local": (A, "it = Box()", "def f():\n g = it.add\n g(lambda: 0)"),
    "a callback by two steps": (B, "T = [run]\nit = T[0]", "it(lambda: 0)"),
    "a callback by an unnamed receiver": (A + "def make() -> Box: ...\n", "it = make().add", "it(lambda: 0)"),
    "a callback by a returned function": (B, "def get(): return run\nit = get()", "it(lambda: 0)"),
    "a callback by a method's result": (B, "class W:\n def get(self): return run\nit = W().get()", "it(lambda: 0)"),
    "a callback by two results": (B, "class W:\n def get(self): return run\n def again(self): return self.get()\nit = W().again()", "it(lambda: 0)"),
    "a callback by a result of a result": (B, "def get(): return run\ndef again(): return get\nit = again()()", "it(lambda: 0)"),
    "a callback by a result in a local": (B, "class it:\n def get(self): return run\n", "def f():\n g = it().get()\n g(lambda: 0)"),
    "a callback by a member of a result": (B, "class H:\n go = staticmethod(run)\ndef it(): return H()", "it().go(lambda: 0)"),
    "a callback by a returned module": (B, "def it():\n from up import a\n return a", "it().run(lambda: 0)"),
    "a callback by a declared class": (A.replace("add", "__init__"), "class W:\n def get(self) -> type[Box]: ...\nit = W().get()", "it(lambda: 0)"),
    "a forwarded callback": (B, "def it(*a): run(*a)", "it(lambda: 0)"),
    "keywords for a helper": ("# up/a.py\ndef run(kw):\n if «False|'size' in kw»: raise TypeError\n", "def it(**kw): run(kw)", "it(size=1)"),
    "a protocol": ("# up/a.py\nimport typing\nclass Box(typing.Protocol):\n def f(self«|, n»): ...\n", "def it(x: Box): ...", "class Mine:\n def f(self): ...\nit(Mine())"),
    "a callable type": ("# up/a.py\nimport typing\nKind = typing.Callable[[«|int»], None]\n", "def it(x: Kind): ...", "it(lambda: None)"),
    "a base that is swapped": ("# up/a.py\nclass A:\n def go(self): ...\nclass B: ...\nclass Box(«A|B»): ...\n", "def it() -> list[Box]: ...", "it()[0].go()"),
    "a frozen class": ("# up/a.py\nimport dataclasses as d\n@d.dataclass(«|frozen=True»)\nclass Box:\n a: int\n", "def it() -> Box: ...", "it().a = 1"),
    "a tuple": ("# up/a.py\ndef run():\n return 1, 2«|, 3»\n", "def it(): return run()", "a, b = it()"),
    "a function becomes async": ("# up/a.py\n«|async »def run(): ...\n", "def it(): return run()", "it()"),
    "a metaclass": ("# up/a.py\nclass Meta(type):\n def __call__(cls«|, n»): ...\n", "class it(metaclass=Meta): ...", "it()"),
    "a probe of a member": ("# up/a.py\nclass Box:\n «pass|def more(self): ...»\n", "it = hasattr(Box, 'more')", PROBED),
    "a probe in a function": ("# up/a.py\nclass Box:\n «pass|def more(self): ...»\n", "def has() -> bool: return hasattr(Box, 'more')\nit = has()", PROBED),
    "a probe of an import": ("# up/a.py\n«|X = 1»\n", "try:\n from up.a import X\n it = True\nexcept ImportError:\n it = False", PROBED),
    "a probe of a signature": ("# up/a.py\ndef run(«|n=0»): ...\n", "import inspect\nit = 'n' in inspect.signature(run).parameters", PROBED),
    "a probe of a held signature": ("# up/a.py\ndef run(«|n=0»): ...\n", "import inspect\nit = inspect.signature(run).parameters", PROBED.replace("if it", "if 'n' in it")),
    "a probe of a module": ("# up/a.py\n# up/«b|c».py\n", "import importlib.util\nit = importlib.util.find_spec('up.c') is not None", PROBED),
    "a field": (D, "@dataclass\nclass it(Box):\n c: int = 0", "it(1)"),
    "a replaced field": (D.replace("«pass|b: int»", "«b: int|pass»"), "def it() -> Box: ...", "import dataclasses\ndataclasses.replace(it(), b=1)"),
    "a replaced field by an alias": (D.replace("«pass|b: int»", "«b: int|pass»"), "def it() -> Box: ...", "from dataclasses import replace as but\nbut(it(), b=1)"),
    "the class of an instance by name": (K, "def it() -> Box: ...", "it().__class__()"),
    "the class of an instance in a local": (K, "def it() -> Box: ...", "def f():\n kind = type(it())\n kind()"),
    "abstract again": (AB + "class Box(Base):\n def g(self): ...\n «def f(self): ...|pass»\n", "it = Box", "it()"),
    "abstract again by a mixin": (AB + "class Mix:\n def g(self): ...\n «def f(self): ...|pass»\nclass Box(Mix, Base): ...\n", "it = Box", "it()"),
    "a config that forbids": (P + " a: int = 0\n class Config:\n  extra = '«allow|forbid»'\n", "it = Box", "it(b=1)"),
    "a config that freezes": (P + " a: int = 0\n class Config:\n  frozen = «False|True»\n", "def it() -> Box: ...", "it().a = 1"),
    "a default becomes an ellipsis": (P + " a: int = «0|...»\n @classmethod\n def new(cls, **kw): return cls(**kw)\n", "def it() -> Box: ...", "it().new()"),
    "the class of an instance in a try": (K, "def it() -> Box: ...", "try:\n kind = type(it())\nexcept ImportError:\n kind = None\ndef f(): kind()"),
    "the class of an instance in a class": (K, "def it() -> Box: ...", "class H:\n kind = type(it())\n def f(self): self.kind()"),
    "the class of an instance in another's class": (K, "def f() -> Box: ...\nclass it:\n kind = type(f())", "it.kind()"),
    "the class of an instance before a comment": (K, "def it() -> Box: ...", "def f():\n kind = type(it())  # why\n kind()"),
    "the class of an instance in deep brackets": (K, "def it(x) -> Box: ...", "type(it(str(1)))()"),
    "the class of an instance in a partial": (K, "def it() -> Box: ...", "import functools\nfunctools.partial(type(it()))()"),
    "a constructor called again": (K, "def it() -> Box: ...", "it().__init__()"),
    "a callback by two named results": (B, "def get(): return run\ndef again(): return get\nx = again()\nit = x()", "it(lambda: 0)"),
    "a callback by an item": (B, "class W:\n def __getitem__(self, k): return run\nit = W()", "it['k'](lambda: 0)"),
    "a callback by a context": (B, "class it:\n def __enter__(self): return run\n def __exit__(self, *a): ...", "with it() as g: g(lambda: 0)"),
    "a callback for an instance": (B, "class H:\n def __call__(self, *a): run(*a)\nit = H()", "it(lambda: 0)"),
    "a callback for an instance with a helper": (B + "class H:\n def __call__(self, then): run(then)\n", "it = H()", "it(lambda: 0)"),
    "a callback by a registry": (B, "T = {'k': run}\ndef it(k): return T.get(k)", "it('k')(lambda: 0)"),
    "a callback by a closure": (B, "def mk():\n def inner(*a): run(*a)\n return inner\nit = mk()", "it(lambda: 0)"),
    "a removed name of a returned module": (G, "def it():\n from up import a\n return a", "it().X()"),
    "a removed name of a stored module": (G, "from up import a\nclass it:\n def __init__(self): self.m = a", "it().m.X()"),
    "a removed name of a module by name": (G, "import importlib\nit = importlib.import_module('up.a')", "it.X()"),
    "an annotation in long quotes": (K, "def it() -> (\n \'\'\'type[Box]\'\'\'\n): ...", "it()()"),
    "a copy": (D, "import functools\nit = functools.partial(Box, a=1)", "it()"),
    "a model": ("# up/a.py\nimport pydantic\nclass Box(pydantic.BaseModel):\n a: int« = 0|»\n", "class it(Box): ...", "it()"),
    "an abstract method": ("# up/a.py\nimport abc\nclass Box(abc.ABC):\n «|@abc.abstractmethod»\n def f(self): ...\n", "class it(Box): ...", "class Mine(it): ...\nMine()"),
    "a dunder method": ("# up/a.py\nclass Box:\n def «__getitem__|get»(self, k): ...\n", "def it() -> Box: ...", "it()[0]"),
    "a type alias": ("# up/a.py\nclass Box:\n def __call__(self«|, k»): ...\n", "Kind = list[Box]\ndef it() -> 'Kind': ...", "it()[0]()"),
    "a decorator": ("# up/a.py\ndef deco(f):\n def inner(«a|a, b»): ...\n return inner\n", "@deco\ndef it(a): ...", "it(1)"),
    "a version": (V, "import up\nit = up.__version__ == '2.0'", "import up\nif it: up.f(1)"),
    "a predicate": (V, "import up\ndef it(): return up.__version__ == '2.0'", "import up\nif it(): up.f(1)"),
    "a probe": ("# up/a.py\ndef f(): ...\n«|def extra(): ...»\n", "import up.a\nit = hasattr(up.a, 'extra')", "import up.a\nif it: up.a.f(1)"),
}  # fmt: skip

# A whole check finds nothing in these with the carrier on the other side.
ONLY = dict.fromkeys(["a partial", "forwarded after a text", "a probe in a function"], "down")
ONLY |= dict.fromkeys(
    ["keywords for a helper", "a protocol", "a callable type", "a dunder method"], "up"
)

PROGRAMS = {
    f"{name}, {side}stream": f"{change}# {side}/mid.py\nfrom up.a import *\n{carrier}\n"
    f"# down/z.py\nfrom {side}.mid import it\n{use}\n"
    for name, (change, carrier, use) in CARRIED.items()
    for side in ("up", "down")
    if ONLY.get(name, side) == side
} | {
    "a context package": f"{K}# context/__init__.py\nfrom up.a import Box\nclass it(Box): ...\n"
    "# down/z.py\nfrom context import it\nit()\n",
    "a module comes alive": f"{V}# down/__init__.py\nimport up\nif up.__version__ == '2.0':\n"
    " import down.z\n# down/z.py\nfrom up import missing\n",
    "a patch from another module": f"{F}# down/mid.py\nimport up.a, down.z\nup.a.run = down.z.mine\n"
    "# down/z.py\ndef mine(size): ...\n",
    "a patch by setattr": f"{M}{MID}from down.z import mine\nsetattr(Box, 'step', mine)\n"
    "# down/z.py\ndef mine(self): ...\n",
    "a mixin": f"{M}{MID}from down.z import Mix\nclass Mine(Mix, Box): ...\n"
    "# down/z.py\nclass Mix:\n def step(self): ...\n",
    "a mixin that reads": f"{C}{MID}from down.z import Mix\nclass Mine(Mix, Box): ...\n"
    "# down/z.py\nclass Mix:\n def go(self): self.gone()\n",
    "a skipped constructor": "# up/a.py\nclass Box:\n def __init__(self): «pass|self.n = 1»\n"
    f" def f(self): return «0|self.n»\n{MID}it = Box\n# down/z.py\nfrom down.mid import it\nclass Mine(it):\n def __init__(self): ...\n",
    "a module that is gone": "# up/«a|b».py\nX = 1\n# up/mid.py\nimport up.a\nY = 1\n"
    "# down/z.py\nimport up.mid, up.a\n",
    "a patch comes alive": f"{V}# down/mid.py\nimport up\nif up.__version__ == '2.0':\n"
    " up.f = lambda n: 0\n# down/z.py\nimport up\nup.f()\n",
    "a patch from a table": f"{M}# down/mid.py\ndef mine(self): ...\nT = {{'step': mine}}\n"
    "# down/z.py\nfrom down.mid import T\nfrom up.a import Box\n"
    "for k, v in T.items(): setattr(Box, k, v)\n",
    "a name that a subclass hides": "# up/a.py\nclass A:\n def f(self): ...\nclass Box(A):\n"
    " «pass|def f(self, n): ...»\n# up/mid.py\nfrom up.a import Box\nit = Box().f\n"
    "# down/z.py\nfrom up.mid import it\nit()\n",
    "a name in a constant": f"{M}# down/mid.py\nNAME = 'step'\n# down/z.py\n"
    "from down.mid import NAME\nfrom up.a import Box\ngetattr(Box(), NAME)()\n",
    "a probe by a constant": "# up/a.py\ndef f(): ...\nclass Box:\n «pass|def more(self): ...»\n"
    "# down/mid.py\nNAME = 'more'\n# down/z.py\nfrom down.mid import NAME\nimport up.a\n"
    "if hasattr(up.a.Box, NAME): up.a.f(1)\n",
    "a removed name in a table": f"{G}# down/mid.py\nNAMES = ('X',)\n# down/z.py\n"
    "from down.mid import NAMES\nimport up.a\nfor n in NAMES: setattr(up.a, n, lambda: 0)\n",
    "a function by a listed name": f"{F}# down/mid.py\nNAME = 'run'\n# down/z.py\n"
    "from down.mid import NAME\nimport up.a\ngetattr(up.a, NAME)(1)\n",
    "a table in a table": f"{M}# down/t.py\ndef mine(self): ...\nT = {{'step': mine}}\n"
    "# down/mid.py\nfrom down.t import T\nU = {**T}\n# down/z.py\nfrom down.mid import U\n"
    "from up.a import Box\nfor k, v in U.items(): setattr(Box, k, v)\n",
    "a relative star": f"{F}# up/p/__init__.py\nfrom ..a import *\n# up/p/q.py\nfrom . import *\n"
    "it = run\n# down/z.py\nfrom up.p.q import it\nit(1)\n",
}

HARMLESS = """\
# down/calls.py\nfrom up.a import run\nrun(1)
# down/heir.py\nfrom up.a import Box\nclass Mine(Box): ...
# down/other.py\nfrom up.a import other\nother()  # not Box
"""
UPSTREAM = "# up/a.py\n{}\ndef run(a{}): ...\ndef other(): ...\nclass Box:\n def f(self): {}\n"


@pytest.fixture(autouse=True)
def always_narrow(monkeypatch):
    monkeypatch.setattr(narrowing, "LEAST_BYTES", 0)


def check(folder, program, **options):
    old, new = (files_of(re.sub(r"«(.*?)\|(.*?)»", side, program)) for side in (r"\1", r"\2"))
    trees = (
        {path: text for path, text in files.items() if path.startswith(package)}
        for files, package in ((old, "up"), (new, "up"), (new, "down"), (new, "context"))
    )
    folders = harness.write_folders(folder, next(trees), next(trees), next(trees))
    if context := next(trees):
        folders = folders._replace(context=harness.write_tree(folder / "context", context))
    return pipeline.check(**harness.inputs_of(folders), scheduler="sync", **options)


def files_of(program):
    _, *parts = re.split(r"(?m)^# (\S+\.py)\n", program)
    return {"down/__init__.py": ""} | dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_change_is_followed(name, tmp_path):
    whole = check(tmp_path, PROGRAMS[name], exhaustive=True)
    assert whole.findings, "the program proves nothing"
    assert check(tmp_path, PROGRAMS[name]).findings == whole.findings


@pytest.mark.parametrize(
    ("edit", "examined"),
    [
        (("«|# run and Box»", "", "pass"), set()),
        (("«|def fresh(): ...»", "", "pass"), set()),
        (("", "«|, b=0»", "pass"), {"down.calls"}),
        (("", "", "n = «1|2»"), {"down.heir"}),
        (
            (
                "# up/b.py\nclass Bag:\n def __init__(self«|, n»): ...\n# up/c.py\ndef other():\n return x.dtype()\n# up/a.py",
                "",
                "pass",
            ),
            set(),
        ),
        (("# up/b.py\nclass Bag:\n def other(self«|, n»): ...\n# up/a.py", "", "pass"), set()),
        (("def helper(n):\n return «1|2»", "", "pass"), set()),
    ],
    ids=[
        "a comment",
        "a new function",
        "a new parameter",
        "the body of a method",
        "a constructor, beside a look-alike of type()",
        "a namesake in a class that is out of sight",
        "a body that does nothing new with its argument",
    ],
)
def test_a_harmless_edit_concerns_few_modules(edit, examined, tmp_path, monkeypatch):
    chosen = []

    def recorded(*arguments):
        chosen.append(concerned(*arguments))
        return chosen[-1]

    monkeypatch.setattr(narrowing, "concerned", recorded)
    assert not check(tmp_path, UPSTREAM.format(*edit) + HARMLESS).findings
    assert [set(each) for each in chosen] == [examined]

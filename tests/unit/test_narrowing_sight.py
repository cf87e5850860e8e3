"""Ways to a changed definition that downstream does not name, and to an edited statement.

The programs are written as in `test_narrowing.py`.
"""

# One program a line reads better than a wrapped one.
# ruff: noqa: E501

import pytest

from pipeline.engine import narrowing
from tests.unit.test_narrowing import check

PROGRAMS = {
    "patch.multiple": "# up/a.py\ndef run(x, size=0): ...\ndef go():\n run(1«|, size=2»)\n# down/z.py\nimport up.a\nfrom unittest import mock\ndef mine(x): ...\nmock.patch.multiple(up.a, run=mine).start()\n",
    "protocol of ctor": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\nclass Engine:\n def __init__(self, s: Sink): ...\n# down/z.py\nfrom up.a import Engine\nclass Mine:\n def put(self): ...\nEngine(Mine())\n",
    "protocol of ctor listed": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\n# up/b.py\nfrom up.a import Sink\nclass Engine:\n def __init__(self, s: Sink): print(s)\n# down/z.py\nfrom up.b import Engine\nclass Mine:\n def put(self): ...\nEngine(Mine())\n",
    "protocol of call": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\nclass Engine:\n def __call__(self, s: Sink): ...\n# down/z.py\nfrom up.a import Engine\nclass Mine:\n def put(self): ...\nEngine()(Mine())\n",
    "protocol of forward": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\nimport torch\nclass Engine(torch.nn.Module):\n def forward(self, s: Sink): ...\n# down/z.py\nfrom up.a import Engine\nclass Mine:\n def put(self): ...\nEngine()(Mine())\n",
    "protocol of alias": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\ndef _run(s: Sink): ...\nstart = _run\n# down/z.py\nfrom up.a import start\nclass Mine:\n def put(self): ...\nstart(Mine())\n",
    "protocol of forwarded": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\ndef _run(s: Sink): ...\ndef start(*a, **k): return _run(*a, **k)\n# down/z.py\nfrom up.a import start\nclass Mine:\n def put(self): ...\nstart(Mine())\n",
    "protocol of closure": "# up/a.py\nimport typing\nclass Sink(typing.Protocol):\n def put(self«|, n»): ...\ndef mk():\n def inner(s: Sink): ...\n return inner\n# down/z.py\nfrom up.a import mk\nclass Mine:\n def put(self): ...\nmk()(Mine())\n",
    "flow to patch": "# up/a.py\nclass Req:\n def get(self«|, n»): ...\ndef run(r): ...\ndef go(): run(Req())\n# down/z.py\ndef mine(r): r.get()\n# down/p.py\nimport up.a\nfrom down.z import mine\nup.a.run = mine\n",
    "factory of heir": "# up/a.py\nclass Base:\n def __init__(self, f): f(«|1»)\nclass Box(Base): ...\ndef make(f): return Box(f)\n# down/z.py\nfrom up.a import make\nmake(lambda: 0)\n",
    "helper params swap": "# up/a.py\ndef _h(«f, g|g, f»):\n f()\n g(1)\ndef start(a, b): _h(a, b)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0, lambda x: 0)\n",
    "getattr body": "# up/a.py\nclass Box:\n def __getattr__(self, n):\n  if n == '«size|other»': return 1\n  raise AttributeError(n)\ndef make() -> Box: ...\n# down/z.py\nfrom up.a import make\nmake().size\n",
    "getattr body2": "# up/a.py\nclass Box:\n def __getattr__(self, n):\n  «pass|if n != 'q': raise AttributeError(n)»\n  return 1\ndef make() -> Box: ...\n# down/z.py\nfrom up.a import make\nmake().size\n",
    "cast": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\ndef make(): return typing.cast('Req', 1)\n# down/z.py\nfrom up.a import make\nmake()()\n",
    "string alias": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nK = typing.Optional['Req']\ndef make() -> K: ...\n# down/z.py\nfrom up.a import make\nmake()()\n",
    "string base": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nT = typing.TypeVar('T')\nclass H(typing.Generic[T]):\n def get(self) -> T: ...\nclass Box(H['Req']): ...\n# down/z.py\nfrom up.a import Box\nBox().get()()\n",
    "string bound": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nT = typing.TypeVar('T', bound='Req')\ndef make() -> T: ...\n# down/z.py\nfrom up.a import make\nmake()()\n",
    "shadowed outside param": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n# up/b.py\nimport platform\nfrom up.a import Box\ndef go(platform: Box):\n platform.step(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "shadowed outside loop": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n# up/b.py\nimport queue\nfrom up.a import Box\ndef go(qs: list[Box]):\n for queue in qs: queue.step(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "flow to patch fetch": "# up/a.py\nclass Req:\n def fetch(self«|, n»): ...\ndef run(r): ...\ndef go(): run(Req())\n# down/z.py\ndef mine(r): r.fetch()\n# down/p.py\nimport up.a\nfrom down.z import mine\nup.a.run = mine\n",
    "flow to method patch": "# up/a.py\nclass Req:\n def fetch(self«|, n»): ...\nclass Box:\n def step(self, r): ...\n def go(self): self.step(Req())\n# down/z.py\ndef mine(self, r): r.fetch()\n# down/p.py\nfrom up.a import Box\nfrom down.z import mine\nBox.step = mine\n",
    "string alias member": "# up/a.py\nclass Req:\n def fetch(self«|, n»): ...\nimport typing\nK = typing.Optional['Req']\ndef make() -> K: ...\n# down/z.py\nfrom up.a import make\nmake().fetch()\n",
    "string cast member": "# up/a.py\nimport typing\nclass Req:\n def «gone|here»(self): ...\ndef make(): return typing.cast('Req', 1)\n# down/z.py\nfrom up.a import make\nmake().gone()\n",
    "string alias tuple": "# up/a.py\nimport typing\nclass Req:\n def split(self): return 1, 2«|, 3»\nK = typing.Optional['Req']\ndef make() -> K: ...\n# down/z.py\nfrom up.a import make\na, b = make().split()\n",
    "string self cast": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nclass Box:\n def __init__(self, x):\n  self.r = typing.cast('Req', x)\n# down/z.py\nfrom up.a import Box\nBox(1).r()\n",
    "inherited parameter stored": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nclass Base:\n def __init__(self, r: Req): ...\nclass Box(Base):\n def __init__(self, r): self.r = r\n# down/z.py\nfrom up.a import Box\nBox(None).r()\n",
    "patch by other name": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\ndef _run(r: Req): ...\nstart = _run\n# down/z.py\nimport up.a\ndef mine(r): r()\nup.a.start = mine\n",
    "lazy proxy": "# up/a.py\nimport typing\nclass Req:\n def __init__(self«|, n»): ...\n# up/b.py\nfrom up import a\ndef __getattr__(n): return getattr(a, n)\n# down/z.py\nfrom up.b import Req\nReq()\n",
    "probe no arguments": "# up/a.py\nclass Box:\n «pass|def more(self): ...»\n# up/b.py\nfrom up.a import Box\ndef _has(): return hasattr(Box, 'more')\nON = _has()\n# down/z.py\nfrom up.b import ON\nif ON:\n from up import missing\n",
    "probe static": "# up/a.py\nclass Box:\n «pass|def more(self): ...»\n# up/b.py\nfrom up.a import Box\nclass P:\n @staticmethod\n def has(): return hasattr(Box, 'more')\n# down/z.py\nfrom up.b import P\nif P.has():\n from up import missing\n",
    "getattr proxy edited": "# up/a.py\nclass Real:\n def go(self): ...\nclass Box:\n def __getattr__(self, n):\n  «pass|if n == 'size': raise AttributeError»\n  return self.d[n]\ndef make() -> Box: ...\n# down/z.py\nfrom up.a import make\nmake().size\n",
    "getattr table": "# up/a.py\nclass Box:\n def __getattr__(self, n):\n  if n in ('a', «'size'|»): return 1\n  raise AttributeError(n)\n# down/z.py\nfrom up.a import Box\ndef f(b: Box): return b.size\n",
    "method added to base": "# up/a.py\nclass Base:\n def _h(self, f): f()\nclass Box(Base):\n «pass|def _h(self, f): f(1)»\n def go(self, f): self._h(f)\n# down/z.py\nfrom up.a import Box\nBox().go(lambda: 0)\n",
    "override removed": "# up/a.py\nclass Base:\n def _h(self, f): f(1)\nclass Box(Base):\n «def _h(self, f): f()|pass»\n def go(self, f): self._h(f)\n# down/z.py\nfrom up.a import Box\nBox().go(lambda: 0)\n",
    "outside shadow with": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n# up/b.py\nimport socket\nfrom up.a import Box\ndef go(b: Box):\n socket: Box = b\n socket.step(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "heir's method calls helper": "# up/a.py\nclass Base:\n def _fire(self, f): f(«|1»)\n# up/b.py\nfrom up.a import Base\nclass Box(Base):\n def go(self, f): self._fire(f)\n# down/z.py\nfrom up.b import Box\nBox().go(lambda: 0)\n",
    "heir's classmethod": "# up/a.py\nclass Base:\n def __init__(self, f): f(«|1»)\n# up/b.py\nfrom up.a import Base\nclass Box(Base):\n @staticmethod\n def make(f): return Box(f)\n# down/z.py\nfrom up.b import Box\nBox.make(lambda: 0)\n",
    "cls call": "# up/a.py\nclass Box:\n def __init__(self, f): f(«|1»)\n @classmethod\n def make(cls, f): return cls(f)\n# down/z.py\nfrom up.a import Box\nBox.make(lambda: 0)\n",
    "cls call stored": "# up/a.py\nclass Box:\n def __init__(self, f): self.f = f\n def fire(self): self.f(«|1»)\n @classmethod\n def make(cls, f): return cls(f)\n# down/z.py\nfrom up.a import Box\nBox.make(lambda: 0)\n",
    "helper alias": "# up/a.py\ndef _h(f): f(«|1»)\n_do = _h\ndef start(f): _do(f)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0)\n",
    "helper imported as": "# up/h.py\ndef _h(f): f(«|1»)\n# up/a.py\nfrom up.h import _h as do\nN = «1|2»\ndef start(f): do(f)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0)\n",
    "helper swapped by import": "# up/h.py\ndef do(f): f()\n# up/g.py\ndef do(f): f(1)\n# up/a.py\nfrom up.«h|g» import do\ndef start(f): do(f)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0)\n",
    "unchanged middle": "# up/h.py\ndef _h(f): f(«|1»)\n# up/g.py\nfrom up.h import _h\ndef do(f): _h(f)\n# up/a.py\nfrom up.g import do\nN = «1|2»\ndef start(f): do(f)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0)\n",
    "held helper call": "# up/a.py\nclass H:\n def __call__(self, f): f(«|1»)\n_h = H()\ndef start(f): _h(f)\n# down/z.py\nfrom up.a import start\nstart(lambda: 0)\n",
    "handler removed stored": "# up/a.py\nclass Box:\n def __init__(self, s): self.s = s\n def fire(self):\n  «try:|if 1:»\n   self.s.flush()\n  «except AttributeError: pass|»\n# down/z.py\nfrom up.a import Box\nclass Mine:\n def put(self): ...\nBox(Mine())\n",
    "walrus": "# up/a.py\nclass Box:\n def __init__(self, f): self.f = f\n def fire(self):\n  if g := self.f:\n   g(«|1»)\n# down/z.py\nfrom up.a import Box\nBox(lambda: 0)\n",
    "annotated local": "# up/a.py\nclass Box:\n def __init__(self, f): self.f = f\n def fire(self):\n  g: object = self.f\n  g(«|1»)\n# down/z.py\nfrom up.a import Box\nBox(lambda: 0)\n",
    "stored then helper": "# up/a.py\ndef _h(f): f(«|1»)\nclass Box:\n def __init__(self, f): self.f = f\n def fire(self): _h(self.f)\n# down/z.py\nfrom up.a import Box\nBox(lambda: 0)\n",
    "stored then method": "# up/a.py\nclass Box:\n def add(self, f): self.fs.append(f)\n def _one(self, g): g(«|1»)\n def fire(self):\n  for g in self.fs: self._one(g)\n# down/z.py\nfrom up.a import Box\nBox().add(lambda: 0)\n",
    "stored twice": "# up/a.py\nclass Box:\n def add(self, f): self.f = f\n def prep(self): self.g = self.f\n def fire(self): self.g(«|1»)\n# down/z.py\nfrom up.a import Box\nBox().add(lambda: 0)\n",
    "stored kwargs": "# up/a.py\nclass Box:\n def add(self, f): self.f = f\n def fire(self):\n  kw = {«|'n': 1»}\n  self.f(**kw)\n# down/z.py\nfrom up.a import Box\nBox().add(lambda: 0)\n",
    "global list helper": "# up/a.py\n_fs = []\ndef add(f): _fs.append(f)\ndef _one(g): g(«|1»)\ndef fire():\n for g in _fs: _one(g)\n# down/z.py\nfrom up.a import add\nadd(lambda: 0)\n",
    "kwargs two helpers": "# up/h.py\ndef _b(kw):\n if «False|'size' in kw»: raise TypeError\n# up/g.py\nfrom up.h import _b\ndef _a(kw): _b(kw)\n# up/a.py\nfrom up.g import _a\ndef start(**kw): _a(kw)\n# down/z.py\nfrom up.a import start\nstart(size=1)\n",
    "kwargs helper spreads": "# up/a.py\ndef _impl(«size|»): ...\ndef _a(kw): _impl(**kw)\ndef start(**kw): _a(kw)\n# down/z.py\nfrom up.a import start\nstart(size=1)\n",
    "kwargs after nested def": "# up/a.py\ndef _b(kw):\n if «False|'size' in kw»: raise TypeError\ndef start(**kw):\n def k(x): ...\n _b(kw)\n# down/z.py\nfrom up.a import start\nstart(size=1)\n",
    "patch tuple": "# up/a.py\ndef run(x, size=0): ...\ndef go():\n run(1«|, size=2»)\n# down/z.py\nimport up.a\nfrom unittest import mock\ndef mine(x): ...\nup.a.run, n = mine, 1\n",
    "patch fstring": "# up/a.py\ndef run(x, size=0): ...\ndef go():\n run(1«|, size=2»)\n# down/z.py\nimport up.a\nfrom unittest import mock\ndef mine(x): ...\nM = 'up.a'\nmock.patch(f'{M}.run', mine).start()\n",
    "string alias ctor": "# up/a.py\nimport typing\nclass Req:\n def __init__(self«|, n»): ...\nK = typing.Type['Req']\ndef make() -> K: ...\n# down/z.py\nfrom up.a import make\nmake()()\n",
    "inherited parameter returned": "# up/a.py\nimport typing\nclass Req:\n def __call__(self«|, n»): ...\nclass Base:\n def pick(self, r: Req): ...\nclass Box(Base):\n def pick(self, r): return r\n  \ndef make(): return Box().pick(None)\n# down/z.py\nfrom up.a import make\nmake()()\n",
    "validator body": "# up/a.py\nimport pydantic\nclass Box(pydantic.BaseModel):\n model_config = {'extra': 'forbid'}\n a: int = 0\n @pydantic.model_validator(mode='before')\n @classmethod\n def _v(cls, d):\n  «d.pop('size', 0)|pass»\n  return d\n# down/z.py\nfrom up.a import Box\nBox(size=1)\n",
    "stored by heir's helper": "# up/a.py\nclass Base:\n def fire(self): self.f(«|1»)\n# up/b.py\nfrom up.a import Base\nclass Box(Base):\n def _set(self, f): self.f = f\n def __init__(self, f): self._set(f)\n# down/z.py\nfrom up.b import Box\nBox(lambda: 0)\n",
    "table by dict()": "# up/a.py\ndef run(x, size=0): ...\ndef go():\n run(1«|, size=2»)\n# down/t.py\ndef mine(x): ...\nT = dict(run=mine)\n# down/z.py\nimport up.a\nfrom down.t import T\nfor k, v in T.items(): setattr(up.a, k, v)\n",
    "own table by dict()": "# up/a.py\ndef run(x, size=0): ...\ndef go():\n run(1«|, size=2»)\n# down/z.py\nimport up.a\nfrom unittest import mock\ndef mine(x): ...\nfor k, v in dict(run=mine).items(): setattr(up.a, k, v)\n",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_change_is_followed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(narrowing, "LEAST_BYTES", 0)
    whole = check(tmp_path, PROGRAMS[name], exhaustive=True)
    assert whole.findings, "the program proves nothing"
    assert check(tmp_path, PROGRAMS[name]).findings == whole.findings

"""A search passes over a module by the shapes of its calls, and must not lose a failing call.

The programs are written as in `test_narrowing.py`.
"""

# One program a line reads better than a wrapped one.
# ruff: noqa: E501

import pytest

from tests.unit.test_narrowing import check

PROGRAMS = {
    "local alias edited": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def go(self):\n  f = self.step\n  self.step(«1|2»)\n  f(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "mapping edited apart": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def go(self):\n  kw = {«|'size': 1»}\n  self.step(1, **kw)\n  self.step(«1|2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "lambda commas": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def go(self): self.step(lambda a, b: 0, 2)\n def g2(self): «pass|self.step(lambda a, b: 0)»\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x, size, more=0): ...\n",
    "generator commas": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def g2(self, d): «pass|self.step(a for a, b in d)»\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x, size): ...\n",
    "imported as, passing": "# up/a.py\ndef run(x«|, size=0»): ...\n# up/b.py\ndef go():\n from up.a import run as r\n r(1«|, size=2»)\n# down/z.py\nimport up.a\ndef mine(x): ...\nup.a.run = mine\n",
    "imported as, unedited": "# up/a.py\ndef run(x«|, size=0»): ...\n# up/b.py\ndef go():\n from up.a import run as r\n r(1, size=2)\n# down/z.py\nimport up.a\ndef mine(x): ...\nup.a.run = mine\n",
    "capital local": "# up/a.py\nclass Box:\n def __init__(self, x«|, size=0»): ...\ndef make(k: type[Box]):\n Kind = k\n return Kind(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def __init__(self, x): super().__init__(x)\n",
    "capital parameter": "# up/a.py\nclass Box:\n def __init__(self, x«|, size=0»): ...\ndef make(Kind: type[Box]):\n return Kind(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def __init__(self, x): super().__init__(x)\n",
    "local named as function": "# up/a.py\nclass Box:\n def step(self, x«|, size=0»): ...\n def go(self):\n  fn = self.step\n  fn(1«|, size=2»)\ndef fn(): ...\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "local named as builtin": "# up/a.py\nclass Box:\n def step(self, x«|, size=0»): ...\n def go(self):\n  callable = self.step\n  callable(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "local named as method": "# up/a.py\nclass Box:\n def step(self, x«|, size=0»): ...\n def go(self):\n  go = self.step\n  go(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "lambda default": "# up/a.py\nclass Box:\n def step(self, x«|, size=0»): ...\n def go(self): self.step(lambda a=1: 0«|, 2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "forward edited": "# up/a.py\nimport torch\nclass Box(torch.nn.Module):\n def forward(self, x, size=0): ...\ndef go(m: Box):\n «pass|Box(1)»\n m(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def forward(self, x): ...\n",
    "moved between functions": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def old(self):\n  «self.step(1, size=2)|pass»\n  self.step(«1|2»)\n def go(self):\n  «pass|self.step(1, size=2)»\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def old(self): ...\n def step(self, x): ...\n",
    "ctor by local": "# up/a.py\nclass Box:\n def __init__(self, x, size=0): ...\ndef make(factory: type[Box]):\n «pass|Box(1)»\n factory(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def __init__(self, x): super().__init__(x)\n",
    "capital kind by registry": "# up/a.py\nclass Box:\n def __init__(self, x«|, size=0»): ...\ndef pick() -> type[Box]: ...\ndef make():\n Runner = pick()\n return Runner(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def __init__(self, x): super().__init__(x)\n",
    "capital kind with old call": "# up/a.py\nclass Box:\n def __init__(self, x«|, size=0»): ...\ndef pick() -> type[Box]: ...\ndef d(): return Box(1)\ndef make():\n Runner = pick()\n return Runner(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def __init__(self, x): super().__init__(x)\n",
    "super call edited": "# up/a.py\nclass Box:\n def __init__(self, x, size=0): ...\nclass Sub(Box):\n def __init__(self): super().__init__(1«|, size=2»)\n«|def mk(): return Box(1)»\n# down/z.py\nfrom up.a import Box\ndef mine(self, x): ...\nBox.__init__ = mine\n",
    "two calls one dict": "# up/a.py\nclass Box:\n def step(self, x, size=0): ...\n def go(self, a):\n  kw = dict(«|size=1»)\n  self.step(1, **kw)\n def other(self): self.step(«1|2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def step(self, x): ...\n",
    "forward by attribute": "# up/a.py\nimport torch\nclass Box(torch.nn.Module):\n def forward(self, x, size=0): ...\nclass Net:\n def __init__(self): self.m: Box = Box(«1|2»)\n def go(self): self.m(1«|, size=2»)\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def forward(self, x): ...\n",
    "forward by name": "# up/a.py\nimport torch\nclass Box(torch.nn.Module):\n def forward(self, x, size=0): ...\ndef go(m: Box):\n m.forward(1«|, size=2»)\n «pass|n = Box(1)»\n# down/z.py\nfrom up.a import Box\nclass Mine(Box):\n def forward(self, x): ...\n",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_odd_call_still_proves_a_break(name, tmp_path):
    assert [each.severity for each in check(tmp_path, PROGRAMS[name]).findings] == ["break"]

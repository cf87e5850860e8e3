"""An upstream made of independent choices, and a downstream that depends on every one of them."""

# The first option of each choice is the one that the downstream was written for.
CHOICES = {
    # Signatures and results
    "connect": ("host, port=80", "host", "host, tls, port=80", "host, *, port=80", "name, port=80"),
    "step": ("batch", "batch, state", "batch, extra=None", "inputs", ""),
    "init": ("config: Config", "config: Config, device", "config: Config, device=None"),
    "find": ("[], 0", "[], 0, 0", "None"),
    "async": ("", "async "),
    "hook": ("def hook(value): ...", "def hook(value, exact=False): ...", ""),
    # Moves and re-exports
    "home": ("net", "io/sockets"),
    "export": ("from up.{home} import connect", "from up.{home} import *", ""),
    "all": ("", "__all__ = ['connect']", "__all__ = []"),
    # Bases and attributes
    "base": ("Root", "Other", "Other, Root", "object", "Unseen"),
    "abstract": ("", "@abstractmethod"),
    "attribute": ("self.cache = {}", "pass", "self.cache = self.unit = {}"),
    "late": ("pass", "self.cache = {}"),
    "field": ("swap: int = 0", "", "swap: int", "depth: int = 0\n    swap: int = 0"),
    # Annotations
    "cache": ("Cache", "Disk", "'Cache | None'", "object"),
    "opened": ("Runner", "Other", "Root"),
    # Callers and bodies, which only a query over the snapshot sees
    "step_call": ("runner.step([])", "runner.step([], extra=1)", "runner.step(inputs=[])", "pass"),
    "hook_call": ("hook(1)", "hook(1, exact=True)", "pass"),
    "build": ("pass", "kind(None)", "kind(None, device=0)"),
    "reads": ("None", "self.unit", "self.cache"),
    "body": ("1", "2", "3"),
    # Dynamic modules and guards
    "variables": ("'PORT': 1, 'DEBUG': 0", "'PORT': 1", "'DEBUG': 0, 'HOST': 2"),
    "version": ("1.0", "2.0"),
    "legacy": ("def legacy(): ...", "", "if input():\n    def legacy(): ..."),
    # What reaches `down/far/` only through other modules, under other names
    "pack": ("size", "", "size, order", "*, size"),
    "crate": ("label", "label, weight", "tag"),
    "content": ("Crate", "Lid", "list[Crate]"),
    "seal": ("def seal(self): ...", "def seal(self, wax): ...", "seal = None", ""),
    "alarm": ("alarm()", "alarm(1)", "alarm(late=True)"),
    "enter": ("__enter__", "enter"),
    "wrapper": ("item", "item, context"),
    "feature": ("", "def feature(): ..."),
    # Changes that mean nothing
    "comment": ("", "# A comment.\n\n", '"""A docstring."""\n'),
    # Whole files
    "deleted": (None, "up/envs.py", "up/loop.py", "up/config.py", "up/compat.py"),
    "unparsable": (None, "up/envs.py", "up/loop.py", "up/base.py", "up/unused.py"),
}

_FILES = {
    "up/__init__.py": "__version__ = '{version}'\n{export}\nfrom up import compat\n",
    "up/{path}.py": """\
{all}
def connect({connect}): ...
{async}def close(): ...
def find():
    return {find}
""",
    "up/compat.py": "{legacy}\n",
    "up/unused.py": "VALUE = {body}\n",
    "up/envs.py": """\
variables = {{{variables}}}
def __getattr__(name):
    if name in variables:
        return variables[name]
    raise AttributeError(name)
""",
    "up/config.py": """\
from dataclasses import dataclass
@dataclass
class Cache:
    size: int
    {field}
class Disk:
    size = 0
@dataclass
class Config:
    cache: {cache}
""",
    "up/base.py": """\
from abc import ABC, abstractmethod
from up.config import Config
class Root(ABC):
    def __init__(self, {init}):
        self.config = config
        {attribute}
    def step(self, {step}):
        return {body}
    {abstract}
    def stop(self): ...
    def report(self):
        return {reads}
class Other:
    def step(self, batch, other): ...
    def load(self):
        {late}
""",
    "up/runner.py": """\
from elsewhere import Unseen
from up.base import Other, Root
class Runner({base}): ...
def open_runner() -> {opened}: ...
""",
    "up/store.py": """\
def pack({pack}): ...
def traced(function):
    def wrapper({wrapper}): ...
    return wrapper
class Lid: ...
class Crate:
    def __init__(self, {crate}):
        self.alarms = []
    def {enter}(self): ...
    def __exit__(self, *error): ...
    def watch(self, alarm):
        self.alarms.append(alarm)
    def ring(self):
        for alarm in self.alarms:
            {alarm}
    {seal}
def fetch() -> {content}: ...
{feature}
""",
    "up/depot.py": """\
from up.store import Crate, fetch, pack as stow, traced
class Pallet(Crate):
    @classmethod
    def of(cls, **options):
        return cls(**options)
class Depot:
    def __init__(self):
        self.first = fetch()
    def send(self, *arguments):
        stow(*arguments)
@traced
def ship(item): ...
""",
    "up/loop.py": """\
from up.runner import Runner
{hook}
def run(runner: Runner, kind: type[Runner]):
    {step_call}
    {hook_call}
    {build}
""",
}

DOWNSTREAM = {
    "down/__init__.py": "",
    "down/calls.py": """\
import up
from up import connect
from up.net import close, find
connect("h", 443)
up.connect(host="h")
close()
blocks, count = find()
""",
    "down/settings.py": """\
from up import envs
from up.config import Cache, Config
print(envs.PORT, envs.DEBUG, envs.HOST)
Cache(1)
Cache(1, 2)
def swap(config: Config):
    return config.cache.swap
""",
    "down/base.py": """\
from up.runner import Runner
class Middle(Runner):
    def __init__(self, config):
        super().__init__(config)
""",
    "down/runner.py": """\
from up.runner import Runner, open_runner
from down.base import Middle
class Mine(Middle):
    def step(self, batch):
        super().step(batch)
        return self.cache, self.config.cache.size
class Bare(Runner):
    def __init__(self):
        self.config = None
Mine(None), Bare()
open_runner().report()
""",
    "down/patch.py": """\
import up.loop
def hook(value): ...
up.loop.hook = hook
""",
    "down/guards.py": """\
import up
if up.__version__ == "1.0":
    up.compat.legacy()
    from down import for_old
if hasattr(up.compat, "legacy"):
    up.connect("h", port=1)
try:
    from up.compat import legacy
    up.compat.legacy = lambda: None
except ImportError:
    from up.envs import DEBUG
""",
    "down/names.py": """\
import up.store
from up.depot import Depot as Site, Pallet as Unit, ship as go, stow
TOOLS = {"put": stow}
IS_RECENT = hasattr(up.store, "feature")
def unit() -> Unit: ...
""",
    "down/far/__init__.py": "",
    "down/far/table.py": "from down.names import TOOLS\nTOOLS['put'](1)\n",
    "down/far/forwarded.py": "from down.names import Site\nSite().send(1)\n",
    "down/far/stored.py": "from down.names import Site\nSite().first.ring()\n",
    "down/far/made.py": "from down.names import unit\nunit().of(label='a')\n",
    "down/far/entered.py": "from down.names import unit\nwith unit():\n    unit().seal()\n",
    "down/far/watched.py": "from down.names import unit\nunit().watch(lambda: None)\n",
    "down/far/wrapped.py": "from down.names import go\ngo(1)\n",
    "down/far/probed.py": "from down.names import IS_RECENT\nif IS_RECENT:\n    import up.gone\n",
    "down/for_old.py": "from up.net import connect\n",
}


def first_choices():
    return {name: options[0] for name, options in CHOICES.items()}


def edit(random, choices):
    """The choices after one commit, and its subject."""
    names = random.sample(list(CHOICES), random.choice((1, 1, 2, 3)))
    after = dict(choices)
    for name in names:
        after[name] = random.choice([each for each in CHOICES[name] if each != choices[name]])
    # Lean back to the start, or a few early removals would hide every later edit.
    for name in CHOICES:
        if name not in names and choices[name] != CHOICES[name][0] and random.random() < 0.25:
            after[name] = CHOICES[name][0]
    return after, "Set " + ", ".join(f"{n}={after[n]!r}" for n in after if after[n] != choices[n])


def upstream(choices):
    export = choices["export"].format(home=choices["home"].replace("/", "."))
    values = choices | {"export": export, "path": choices["home"]}
    files = {
        path.format(**values): choices["comment"] + text.format(**values)
        for path, text in _FILES.items()
    }
    if choices["unparsable"]:
        files[choices["unparsable"]] += "def broken(:\n"
    files.pop(choices["deleted"], None)
    return files

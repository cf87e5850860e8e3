"""An import breaks only if the module's final namespace lacks the name under CPython."""

import sys
from textwrap import indent
from types import ModuleType
from unittest import mock

from hypothesis import given

from tests.properties import seeded
from tests.support.worlds import observe, randoms

NAMES = ("a", "b", "c", "_d")
PRELUDE = "import contextlib, os\n"
LIBRARY = {
    "plain": "a = 1\n_d = 1\n",
    "listed": "__all__ = ['b', '_d']\na = b = c = _d = 1\n",
    "grown": "__all__ = ['a']\n__all__ += ['c']\na = b = c = 1\n",
    "chained": "from up.listed import *\nc = 1\n",
    "trimmed": "from up.grown import *\ndel a\n",
}
STRAIGHT = (
    "{x} = 1",
    "{x} = {y} = 1",
    "{x}, *{y} = 1, 2",
    "{x}: int",
    "{x}: int = 1",
    "del {x}",
    "del {x}",
    "del ({x}, {y})",
    "import json as {x}",
    "from json import loads as {x}",
    "from .listed import c as {x}",
    "def {x}():\n    {y} = 1",
    "class {x}:\n    {y} = 1",
    "[{x} for {x} in (1, 2)]",
    "({x} := 1)",
    "__all__ = []",
    *(f"from up.{module} import *" for module in LIBRARY),
)
BRANCHING = (
    "if {test}:\n{0}",
    "if {test}:\n{0}\nelse:\n{1}",
    "try:\n{0}\nexcept Exception:\n{1}",
    "try:\n{0}\nexcept Exception:\n    pass\nelse:\n{1}",
    "try:\n{0}\nfinally:\n{1}",
    "try:\n{0}\n    import not_installed\n{1}\nexcept ImportError:\n    pass",
    "try:\n    import not_installed\nexcept ImportError as {x}:\n{0}",
    "for {x} in {items}:\n{0}",
    "for {x} in {items}:\n{0}\n    break\nelse:\n{1}",
    "while {test}:\n{0}\n    break",
    "with contextlib.nullcontext() as {x}:\n{0}",
    "with contextlib.suppress(Exception):\n    os.not_there\n{0}",
)
TESTS = ("True", "False", "os.getpid() > 0", "os.getpid() < 0")
ITEMS = ("()", "(1, 2)", "os.sep", "os.sep[:0]")


@seeded(15)
@given(randoms)
def test_straight_line_code_breaks_exactly_the_names_that_it_loses(random):
    sites = imports(random, depth=0)
    assert any(site.newly_fails for site, _ in sites)
    for site, story in sites:
        assert site.breaks == ({"name-removed"} if site.newly_fails else set()), story
        assert not site.reviews, story


@seeded(15)
@given(randoms)
def test_branching_code_never_breaks_a_name_that_exists(random):
    sites = imports(random, depth=2)
    assert any(site.breaks for site, _ in sites)
    for site, story in sites:
        assert site.newly_fails or not site.breaks, story


def imports(random, depth):
    old = {f"up/{name}.py": text for name, text in LIBRARY.items()}
    new, lines, stories = dict(old), [], []
    for number in range(30):
        path = f"up/m{number}.py"
        # Half the time every name is certain at old, so that each loss is a proof.
        old[path] = module(random, depth) if number % 2 else " = ".join(NAMES) + " = 1\n"
        new[path] = module(random, depth)
        for name in NAMES:
            lines.append(f"from up.m{number} import {name}")
            stories.append(f"old:\n{old[path]}new:\n{new[path]}{lines[-1]}")
    sites = observe(old, new, lines)
    return [(site, f"{story}\n{site}") for site, story in zip(sites, stories, strict=True)]


def module(random, depth):
    """Statements are added one by one, and kept if the module still runs."""
    text = PRELUDE
    for _ in range(random.randint(1, 7)):
        longer = text + statement(random, depth) + "\n"
        if runs(longer):
            text = longer
    return text


def statement(random, depth):
    x, y = random.sample(NAMES, 2)
    if not depth or random.random() < 0.5:
        return random.choice(STRAIGHT).format(x=x, y=y)
    bodies = [
        indent("\n".join(statement(random, depth - 1) for _ in range(random.randint(1, 2))), "    ")
        for _ in range(2)
    ]
    test, items = random.choice(TESTS), random.choice(ITEMS)
    return random.choice(BRANCHING).format(*bodies, x=x, test=test, items=items)


def runs(text):
    with mock.patch.dict(sys.modules, up=ModuleType("up")):
        for name, code in LIBRARY.items():
            sys.modules[f"up.{name}"] = ModuleType(f"up.{name}")
            exec(code, vars(sys.modules[f"up.{name}"]))
        try:
            exec(text, {"__name__": "up.m", "__package__": "up"})
        except NameError:  # `del` of an unbound name
            return False
    return True

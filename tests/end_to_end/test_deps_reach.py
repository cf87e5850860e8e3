"""`knockon deps`: breaks that pass through other packages, and whether the project reaches them."""

import pytest

from tests.support.locked import MENDED, USE, WITH_KEYWORD, WITHOUT_KEYWORD, found

BAD = {"mid/__init__.py": "", "mid/bad.py": USE}
TYPING = "from typing import TYPE_CHECKING\n\nif TYPE_CHECKING:\n    import mid.bad\n"
PLUG_IN = "[host.plugins]\nmid = mid.bad\n"


def in_mid(severity):
    return [(severity, "mid", "mid/bad.py:3", "up")]


def test_a_re_export_in_a_third_package(shop):
    shop.index.publish("mid", {"1": "from up import connect\n"})
    shop.bump({"app.py": USE.replace("up", "mid")}, both="mid==1")
    assert found(shop.deps()) == [("break", "shop", "app.py:3", "up")]


def test_a_base_class_in_a_third_package(shop):
    shop.index.publish("up", {"1": "class A:\n    def go(self): ...\n", "2": "class A: ...\n"})
    shop.index.publish("mid", {"1": "import up\n\nclass B(up.A): ...\n"})
    shop.bump({"app.py": "import mid\n\nmid.B().go()\n"}, both="mid==1")
    assert found(shop.deps()) == [("break", "shop", "app.py:3", "up")]


@pytest.mark.parametrize(("text", "result"), [(MENDED, "pass"), (USE + "X = 1\n", "breaks")])
def test_packages_that_move_together_are_judged_together(shop, text, result):
    shop.index.publish("mid", {"1": USE, "2": text})
    shop.bump({"app.py": "import mid\n"}, "up==1 mid==1", "up==2 mid==2")
    assert shop.deps().result == result


def test_a_package_that_left_breaks_those_that_import_it(shop):
    shop.publish("mid", "1", BAD)
    shop.bump({"app.py": "import up\nimport mid.bad\n"}, new="", both="mid==1")
    report = shop.deps()
    assert found(report) == [
        ("break", "shop", "app.py:1", "up"),
        ("break", "mid", "mid/bad.py:1", "up"),
    ]
    assert {each.message for each in report.findings} == {"`up` left the lock"}


def test_a_package_that_left_unused_passes(shop):
    shop.bump({"app.py": "import json\n"}, new="")
    assert shop.deps().result == "pass"


@pytest.mark.parametrize(
    ("text", "expected"),
    [(WITH_KEYWORD, []), (WITHOUT_KEYWORD, [("break", "shop", "app.py:3", "fork")])],
)
def test_a_package_that_replaces_another_is_held_against_it(shop, text, expected):
    shop.publish("fork", "5", {"up/__init__.py": text})
    shop.bump({"app.py": USE}, new="fork==5")
    assert found(shop.deps()) == expected


def test_packages_that_share_a_namespace(shop):
    use = "from ns.core import connect\n\nconnect('h', proxies=1)\n"
    shop.publish("core", "1", {"ns/core/__init__.py": WITH_KEYWORD})
    shop.publish("core", "2", {"ns/core/__init__.py": WITHOUT_KEYWORD})
    shop.publish("mid", "1", {"ns/mid/__init__.py": use})
    shop.bump({"app.py": use + "from ns import mid\n"}, "core==1", "core==2", "mid==1")
    assert found(shop.deps()) == [
        ("break", "shop", "app.py:3", "core"),
        ("break", "mid", "ns/mid/__init__.py:3", "core"),
    ]


@pytest.mark.parametrize(
    ("own", "init", "severity"),
    [
        ("import mid.bad\n", "", "break"),
        ("def run():\n    from mid import bad\n", "", "break"),
        ("import mid\n", "from . import bad\n", "break"),
        ("import mid\n\nmid.run()\n", "def run():\n    from . import bad\n", "break"),
        ("MIDDLEWARE = ['mid.bad.Middleware']\n", "", "break"),
        ("import mid\n", "DEFAULT = 'mid.bad.Backend'\n", "review"),
        ("import mid\n", "", "note"),
        ("import mid\n# import mid.bad\n", "", "note"),
        (TYPING, "", "note"),
    ],
)
def test_a_break_in_a_dependency_counts_as_far_as_it_is_reached(shop, own, init, severity):
    shop.publish("mid", "1", BAD | {"mid/__init__.py": init})
    shop.bump({"app.py": own}, both="mid==1")
    assert found(shop.deps(show="notes")) == in_mid(severity)
    assert found(shop.deps()) == ([] if severity == "note" else in_mid(severity))


def test_a_module_that_its_package_imports_only_for_type_checkers_does_not_count(shop):
    shop.publish("mid", "1", BAD | {"mid/__init__.py": TYPING})
    shop.bump({"app.py": "import mid\n"}, both="mid==1")
    assert found(shop.deps()) == []


def test_django_loads_the_models_of_an_installed_app(shop):
    shop.index.publish("django", {"5": ""})
    shop.publish("mid", "1", BAD | {"mid/models.py": "from . import bad\n"})
    shop.bump({"settings.py": "INSTALLED_APPS = [\n    'mid',\n]\n"}, both="mid==1 django==5")
    assert found(shop.deps()) == in_mid("break")


@pytest.mark.parametrize(("own", "severity"), [("import host\n", "break"), ("import os\n", "note")])
def test_a_plug_in_is_reached_through_its_host(shop, own, severity):
    host = "from importlib.metadata import entry_points\n\nentry_points(group='host.plugins')\n"
    shop.index.publish("host", {"1": host})
    shop.publish("mid", "1", BAD, entry_points=PLUG_IN)
    shop.bump({"app.py": own}, both="mid==1 host==1")
    assert found(shop.deps(show="notes")) == in_mid(severity)


@pytest.mark.parametrize(
    "table",
    ['[project.scripts]\nrun = "mid.bad:main"', '[project.entry-points.x]\nrun = "mid.bad"'],
)
def test_an_entry_point_of_the_project(shop, table):
    shop.publish("mid", "1", BAD)
    settings = f'[project]\nname = "shop"\n\n{table}\n'
    shop.bump({"app.py": "", "pyproject.toml": settings}, both="mid==1")
    report = shop.deps()
    assert found(report) == in_mid("break")
    (link,) = report.findings[0].chain
    assert (link.file, link.line) == ("pyproject.toml", 5)


def test_a_tools_setting_that_names_a_module_is_no_entry_point(shop):
    shop.publish("mid", "1", BAD)
    settings = '[project]\nname = "shop"\n\n[[tool.mypy.overrides]]\nmodule = "mid.bad"\n'
    shop.bump({"app.py": "", "pyproject.toml": settings}, both="mid==1")
    assert found(shop.deps()) == []


def test_a_command_of_a_dependency_gives_a_review(shop):
    shop.publish("mid", "1", BAD, entry_points="[console_scripts]\nmid = mid.bad:main\n")
    shop.bump({"app.py": ""}, both="mid==1")
    assert found(shop.deps()) == in_mid("review")


def test_the_chain_starts_at_the_projects_own_line(shop):
    shop.publish("mid", "1", BAD)
    shop.index.publish("top", {"1": "\nfrom mid import bad\n"})
    shop.bump({"app.py": "import os\n\nimport top\n"}, both="mid==1 top==1")
    (finding,) = shop.deps().findings
    assert [(each.downstream, each.file, each.line, each.source) for each in finding.chain] == [
        ("shop", "app.py", 3, "import top"),
        ("top", "top/__init__.py", 2, "from mid import bad"),
    ]

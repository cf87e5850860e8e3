"""The tables that must be complete: kinds of site, operators, families and their reasons."""

import ast
import importlib
import pkgutil
from collections import Counter
from typing import get_args

import stages.compare
import stages.rules
from stages.model.expr import Operator
from stages.model.facts import SyntaxKind
from stages.model.reasons import Reason
from stages.rules.catalog import FAMILIES, RULES
from stages.rules.sites import KINDS
from stages.semantics.infer.operators import OPERATORS
from tests.support.harness import ROOT


def test_each_kind_of_site_has_a_row():
    assert KINDS.keys() == set(get_args(SyntaxKind))
    assert all(bool(kind.stage) == bool(kind.check or kind.checks) for kind in KINDS.values())


def test_each_operator_has_a_meaning():
    assert OPERATORS.keys() == {name for each in get_args(Operator) for name in get_args(each)}


def test_each_family_is_in_the_catalog():
    names = (each.name for each in pkgutil.iter_modules(stages.rules.__path__))
    modules = (importlib.import_module(f"stages.rules.{name}") for name in names)
    assert {module.FAMILY for module in modules if hasattr(module, "FAMILY")} == set(FAMILIES)
    assert len(RULES) == sum(len(family.rules) for family in FAMILIES)


def test_a_rule_is_named_once_in_the_stages():
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "stages").rglob("*.py"))
    texts = (n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant))
    assert Counter(text for text in texts if text in RULES) == Counter(RULES.keys())


def test_each_reason_has_a_tag_of_its_own():
    assert stages.compare.Why in Reason.__subclasses__()
    tags = Counter(reason.tag for each in Reason.__subclasses__() for reason in each)
    assert [tag for tag, count in tags.items() if count > 1] == []

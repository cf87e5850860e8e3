"""Expressions, reduced to what can reach upstream. They hold no position.

In an interface they are trees. In a module's uses they are rows of one table, and an `int` stands
for a row. `None` is an expression that nothing is known about.
"""

from __future__ import annotations

from itertools import takewhile
from typing import Literal, TypeAlias

from msgspec import Struct

Kind = Literal["positional", "either", "*", "keyword", "**"]

ComparisonOperator = Literal["==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"]
UseOperator = Literal["unpack", "index", "await", "iterate", "enter", "discard"]
EditOperator = Literal["with", "without", "updated", "mutated"]  # a local container, once changed
Operator = (
    ComparisonOperator
    | UseOperator
    | EditOperator
    | Literal["+", "/", "|", "and", "or", "not", "star", "slice", "format", "item", "super"]
    | Literal["tuple", "list", "set", "dict", "list of", "iterator of", "dict of"]
    | Literal["store", "update"]  # `a.x = value`, and `a.x += value` with its kin
    | Literal["typed", "declared", "assigned", "narrow", "exclude", "either"]  # what a name holds
    | Literal["operand", "class test", "field"]  # sites that give no value
    | Literal["predicate"]  # in place of a class: a function that may be a type guard
    | Literal["succeeds", "always", "never"]  # tests that no source spells
    | Literal["unbound", "deleted", "starred", "too large"]
)
COMPREHENSIONS = ("list of", "iterator of", "dict of")


class _Node(Struct, frozen=True, array_like=True, gc=False):
    pass


class Lit(_Node, frozen=True, tag="lit"):
    """A literal, as text: `1 == True`, and huge integers do not encode."""

    kind: Literal["str", "int", "bool", "none", "ellipsis", "bytes", "float", "text"]
    text: str = ""


class Global(_Node, frozen=True, tag="global"):
    """A name in the module's final namespace, or a builtin."""

    name: str


class Import(_Node, frozen=True, tag="import"):
    """`from <level dots><module> import <name>`, or the module itself when there is no name."""

    module: str
    level: int = 0
    name: str | None = None


class Def(_Node, frozen=True, tag="def"):
    """A function or class of this module. A second definition of `f` is `f#2`."""

    name: str
    is_class: bool = False


class Param(_Node, frozen=True, tag="param"):
    function: str
    name: str


class Attr(_Node, frozen=True, tag="attr"):
    base: Expr
    name: str


class Call(_Node, frozen=True, tag="call"):
    """`*x` is an argument `Op("star", (x,))`; `**x` is a keyword with an empty name."""

    func: Expr
    args: tuple[Expr, ...] = ()
    keywords: tuple[tuple[str, Expr], ...] = ()


class Op(_Node, frozen=True, tag="op"):
    """Any other operation; `infer.operators` gives each its meaning."""

    op: Operator
    args: tuple[Expr, ...] = ()


class Choice(_Node, frozen=True, tag="choice"):
    """A value that depends on the branch taken."""

    test: Expr
    then: Expr
    otherwise: Expr


class Parameter(_Node, frozen=True):
    name: str
    kind: Kind
    required: bool
    annotation: Expr = None


class Lambda(_Node, frozen=True, tag="lambda"):
    parameters: tuple[Parameter, ...]
    body: Expr = None


Expr: TypeAlias = (
    Lit | Global | Import | Def | Param | Attr | Call | Op | Choice | Lambda | int | None
)

NONE = Lit("none")
TRUE = Lit("bool", "True")
FALSE = Lit("bool", "False")
ALWAYS = Op("always")  # unlike a literal, which a loop may replace, these decide a guard
NEVER = Op("never")
UNBOUND = Op("unbound")
DELETED = Op("deleted")  # unlike an unbound name, a star import does not supply it
TOO_LARGE = Op("too large")  # in place of what a limit cut off
ANY_ARGUMENTS: tuple[Expr, ...] = (Op("star", (None,)),)


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Attr():
            return (expr.base,)
        case Call():
            return (expr.func, *expr.args, *(value for _, value in expr.keywords))
        case Op():
            return expr.args
        case Choice():
            return (expr.test, expr.then, expr.otherwise)
    return ()


def leading(call: Call) -> list[Expr]:
    """The positional arguments before any `*`, which are those whose position is known."""
    return list(takewhile(lambda arg: not (type(arg) is Op and arg.op == "star"), call.args))


def dotted(expr: Expr) -> str:
    """How a name or attribute chain is spelled; of a call, how its callee is."""
    match expr:
        case Global() | Def() | Param():
            return expr.name
        case Import():
            return expr.name or expr.module
        case Attr():
            return f"{dotted(expr.base)}.{expr.name}"
        case Call():
            return dotted(expr.func)
    return "?"

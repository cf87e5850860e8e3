"""What index finds in one blob. Facts depend on its bytes alone, not on its name or side."""

from typing import Literal

from msgspec import Struct

from stages.model.expr import UNBOUND, Call, Expr, Parameter


class _Fact(Struct, frozen=True, array_like=True, gc=False):
    pass


class Header(_Fact, frozen=True):
    """What holds for all of a module's names."""

    error: str = ""  # why it could not be parsed
    stars: tuple[Expr, ...] = ()
    dynamic: bool = False  # it writes to its own globals, or replaces itself
    aliases_modules: bool = False  # it adds to `sys.modules` or the import hooks
    raises: bool = False  # it is only there to say that it is gone
    loops: tuple[Expr, ...] = ()  # tables whose keys it writes to its globals
    only_loops: bool = False  # it writes no others


class Member(_Fact, frozen=True):
    value: Expr = UNBOUND  # in the class body
    annotation: Expr = None
    declared: bool = False  # annotated, or a slot
    stores: tuple[tuple[str, Expr], ...] = ()  # `self.x = value`, by method name
    shared: bool = False  # it is a slot, or some method stores it on the class
    settable: bool = False  # a property with a setter, or an attrs field with a default method


class ClassFacts(_Fact, frozen=True):
    bases: tuple[Expr, ...]
    keywords: tuple[tuple[str, Expr], ...]
    decorators: tuple[Expr, ...]
    dynamic: bool  # its constructor sets attributes by computed names
    patterns: tuple[str, ...] = ()  # of the computed names that have a fixed part: `set_*`
    is_generic: bool = False  # it has a list of type parameters: `class Box[T]`


class Layout(_Fact, frozen=True):
    """The names in a class body, in order."""

    bound: tuple[str, ...]
    annotated: tuple[str, ...]
    abstract: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()  # methods that are not marked abstract, and only raise


class FunctionFacts(_Fact, frozen=True):
    parameters: tuple[Parameter, ...]
    annotation: Expr
    decorators: tuple[Expr, ...]
    owner: str  # its class, if it is a method
    is_async: bool
    is_generator: bool
    overloads: tuple[str, ...] = ()
    only_raises: bool = False


class Returns(_Fact, frozen=True):
    """What a body gives. A stub, which only raises or passes, has no values."""

    values: tuple[Expr, ...] = ()
    yields: tuple[Expr, ...] = ()
    probes: bool = False  # it may be a helper that tests a version or a feature


class Forward(_Fact, frozen=True):
    """The one call to which a function passes on its `*args` or `**kwargs`."""

    call: Call  # without them
    args: bool
    kwargs: bool
    taken: tuple[str, ...]  # keys popped first
    given: tuple[str, ...]  # keys set first


class Onward(_Fact, frozen=True):
    """A call that is given a mapping of keywords."""

    callee: Expr
    place: int | str  # the argument's position or keyword; empty for `**mapping`
    chooser: str = ""  # a keyword with which the caller may put another callee in its place


class Rest(_Fact, frozen=True):
    """What a function does with the mapping of keywords in one of its parameters."""

    read: tuple[str, ...] = ()  # the keys that it looks up
    taken: tuple[str, ...] = ()  # and takes out
    refused: tuple[str, ...] = ()  # it raises if one is there
    refused_if_set: tuple[str, ...] = ()  # it raises if one is there and is not None
    is_closed: bool = False  # it raises if any key is left
    is_checked: bool = False  # it raises for some keys, which it does not name
    is_unsure: bool = False  # it may take out any key, or handle a failure
    onward: tuple[Onward, ...] = ()


class Touches(_Fact, frozen=True):
    """What a method does with `self`."""

    stores: tuple[str, ...] = ()
    loads: tuple[str, ...] = ()
    supers: tuple[str, ...] = ()
    delegates: tuple[Expr, ...] = ()  # callees that may initialise it: `super().__init__`


class Interface(_Fact, frozen=True):
    """A module as others see it. Only `places` holds positions, and no verdict reads it."""

    header: Header = Header()
    names: dict[str, Expr] = {}
    classes: dict[str, ClassFacts] = {}
    layouts: dict[str, Layout] = {}
    members: dict[str, dict[str, Member]] = {}
    functions: dict[str, FunctionFacts] = {}
    returns: dict[str, Returns] = {}
    forwards: dict[str, Forward] = {}
    touches: dict[str, Touches] = {}
    places: dict[str, tuple[int, int]] = {}  # the first and last line, by qualified name
    needs: tuple[tuple[str, bool], ...] = ()  # see `index.needs`


# What a site looks like in the source. `stages.rules.sites` says what is asked of each.
SyntaxKind = Literal[
    "import",
    "name",  # a global that a star import may supply
    "attribute",
    "callee",  # an attribute that is called
    "call",
    "store",  # Op("store", (attribute, value)), or Op("update", ...) for `+=` and its kin
    "patcher",  # a call that may be `setattr` or its kin
    "class",
    "unpack",  # Op("unpack", (value, ...)); likewise the next five
    "index",
    "await",
    "iterate",
    "enter",
    "discard",
    "test",
    "operand",  # Op("operand", (value, other, use)): an operator, or the above on what is no result
    "class test",  # Op("class test", (class,)), for `isinstance` and class patterns
    "field",  # Op("field", (instance, name or count)), in a class pattern
    "key",  # a subscript with a string that is no `index`; Op("with", ...) if it is stored to
]


class Site(_Fact, frozen=True):
    """A place where downstream may depend on upstream. Columns count bytes from 0, as in `ast`."""

    kind: SyntaxKind
    node: int
    guard: int
    scope: str  # the function around it; empty if it runs on import
    line: int
    column: int
    end_line: int
    end_column: int


class When(_Fact, frozen=True, tag="when"):
    parent: int
    test: Expr
    expected: bool


class Catch(_Fact, frozen=True, tag="catch"):
    parent: int
    types: tuple[Expr, ...]


class Body(_Fact, frozen=True, tag="body"):
    """A function's body, which runs later: conditions around it hold, handlers do not."""

    parent: int
    function: str
    # Where the module mentions it, as (guard, is a call), if nothing else is likely to.
    mentions: tuple[tuple[int, bool], ...] = ()


Guard = When | Catch | Body
UNGUARDED = -1


class Exit(_Fact, frozen=True):
    guard: int
    value: Expr
    raises: bool


# The functions and classes to look into: those whose code holds a text, or one of some lines.
Focus = str | tuple[int, ...]


class Uses(_Fact, frozen=True):
    """What a module does. A row of `nodes` or `guards` refers to earlier rows only."""

    nodes: tuple[Expr, ...] = ()
    guards: tuple[Guard, ...] = ()
    sites: tuple[Site, ...] = ()
    exits: dict[str, tuple[Exit, ...]] = {}


class Step(_Fact, frozen=True):
    """One way out of a function, as trees: it is taken if all of `tests` are true."""

    tests: tuple[Expr, ...]
    value: Expr
    raises: bool


class Outline(_Fact, frozen=True):
    """A function's code in one standard spelling, with no docstring, comment or layout."""

    header: str = ""  # `def f(a, b=1) -> int:`
    lines: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()  # the variables and attributes that it mentions
    warns: bool = False  # every call of it gives a deprecation warning
    deprecates: frozenset[str] = frozenset()  # the names that go into a deprecation warning
    body: tuple[str, ...] = ()  # `lines`, with their indentation
    defaults: tuple[tuple[str, str], ...] = ()  # by parameter, those that are literals or names
    # Each `raise` that no `try` of its own may handle: the class, and the line. An `assert` has
    # no class.
    raises: tuple[tuple[str, str], ...] = ()


MentionKind = Literal[
    "definition",  # def name(): ...
    "import",  # from m import name
    "binding",  # name = 1
    "name",  # print(name)
    "store",  # x.name = 1, or setattr(x, "name", 1)
    "attribute",  # print(x.name)
    "keyword",  # f(name=1)
    "argument",  # run_hook("name")
    "text",  # ["name"], or "package.module.name"
]
Receiver = Literal["self", "super", "other"]


class Mention(_Fact, frozen=True, order=True):
    """One place where code spells a name, whatever the name means there."""

    line: int
    kind: MentionKind
    is_called: bool = False
    receiver: Receiver = "other"
    other: str = ""  # the bare name that a store or binding assigns; the callee of a keyword
    is_string: bool = False  # the name is the whole of a string
    holder: Literal["", "table", "key"] = ""  # that string is in a table, or is used as a key

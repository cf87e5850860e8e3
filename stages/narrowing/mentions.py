"""Every name in a module's facts, with the definition that mentions it, and how."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from stages.index import tokens
from stages.model.expr import Attr, Call, Choice, Def, Expr, Global, Import, Lambda, Lit, Op, Param
from stages.model.expr import children as parts_of
from stages.model.facts import Interface
from stages.model.verdict import Ref
from stages.narrowing.text import pattern
from stages.semantics.infer import names
from stages.world import World

How = Literal[
    "alias",  # the holder is that very thing
    "held",  # the thing goes into something else
    "used",  # it is called, or an attribute of it is read
    "tested",  # the holder may depend on whether it is there, or on what it takes
    "typed",  # it stands for its instances
]
Part = Literal["name", "base", "definition", "member", "parameter", "forward", "body"]

_SPREAD = pattern(rb"\*\*\s*+(\w++)")
ANY_NAME = "*"  # the holder of what decides which names a module has


class Mention(NamedTuple):
    how: How
    part: Part
    holder: str  # a top-level name, or the qualified name of a definition or member
    through: str  # its module, `self`, `.` for another value, `?` if unknown, or empty
    parameter: str = ""
    is_text: bool = False  # the name is a part of a string


def mentions_in(world: World, module: str) -> Mapping[str, list[Mention]]:
    """By name. A parameter `p` of a function `f` is the name `f(p)`."""
    return _Index(world, module).mentions


def is_lazy(facts: Interface) -> bool:
    """Whether the module may make a name of any string."""
    return facts.header.dynamic or "__getattr__" in facts.names


def texts(expr: Expr) -> set[str]:
    own = {expr.text} if isinstance(expr, Lit) else set()
    return own.union(*map(texts, parts_of(expr)))


def entries(expr: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The keys and values of each dict in it."""
    if isinstance(expr, Op) and expr.op in ("dict", "with"):
        args = expr.args[expr.op == "with" :]
        yield from zip(args[::2], args[1::2], strict=False)
    for part in parts_of(expr):
        yield from entries(part)


class _Index:
    def __init__(self, world: World, module: str) -> None:
        self.mentions: dict[str, list[Mention]] = defaultdict(list)
        self._world, self._module, facts = world, module, world.interface(module)
        self._lines = world.code(module).splitlines()
        self._names = facts.names.keys()
        self._add_classes(facts)
        self._add_functions(facts)
        for part in (
            *facts.header.loops,
            *(t for each in facts.header.stars for t in _tests(each)),
        ):
            self._add(part, Mention("tested", "name", ANY_NAME, ""))
        if is_lazy(facts):
            self._add_lazy(facts)
        for name, value in facts.names.items():
            if value != Def(name) and value != Def(name, True):
                self._add(value, Mention("alias", "name", name, ""))

    def _add_classes(self, facts: Interface) -> None:
        for name, made in facts.classes.items():
            for base in made.bases:
                self._add(base, Mention("held", "base", name, ""))
            for part in (*made.decorators, *(value for _, value in made.keywords)):
                self._add(_callee(part), Mention("held", "definition", name, ""))
                self._add(part, Mention("used", "definition", name, ""))
        for owner, own in facts.members.items():
            for name, member in own.items():
                at = Mention("alias", "member", f"{owner}.{name}", "")
                self._add(member.annotation, at._replace(how="typed"))
                for value in (member.value, *(value for _, value in member.stores)):
                    if not (type(value) is Def and value.name == at.holder):
                        self._add(value, at)

    def _add_functions(self, facts: Interface) -> None:
        for name, function in facts.functions.items():
            for each in function.parameters:
                self._add(each.annotation, Mention("typed", "parameter", name, "", each.name))
            self._add(function.annotation, Mention("typed", "definition", name, ""))
            for part in function.decorators:
                self._add(_callee(part), Mention("held", "definition", name, ""))
            code = self._code(facts, name)
            spread = tokens.words(b" ".join(_SPREAD.findall(code))) if b"**" in code else ()
            if any(each.kind == "**" or each.name in spread for each in function.parameters):
                # Its keywords may go to any call.
                self._add_words(code, Mention("held", "forward", name, ""))
        for name, returns in facts.returns.items():
            if returns.probes and self._may_be_run(facts, name):  # all of its body is interpreted
                self._add_words(self._code(facts, name), Mention("tested", "definition", name, ""))
            for value in (*returns.values, *returns.yields):
                self._add(value, Mention("held", "body", name, ""))
        for name, forward in facts.forwards.items():
            callee = forward.call.func
            self._add(callee, Mention("held", "forward", name, ""))
            if isinstance(callee, Attr) and not isinstance(callee.base, Param):  # `Box.make(**kw)`
                self._add(callee.base, Mention("held", "forward", name, ""))

    def _may_be_run(self, facts: Interface, name: str) -> bool:
        """Upstream's is run only on an argument, or to check what downstream puts in its place."""
        world, takes_any = self._world, bool(facts.functions[name].parameters)
        return takes_any or world.is_downstream(self._module) or bool(world.holding([name]))

    def _add_lazy(self, facts: Interface) -> None:
        """A key of a table, or a string in `__getattr__`, may be a name for what stands by it."""
        for key, value in (pair for each in facts.names.values() for pair in entries(each)):
            for name in filter(str.isidentifier, texts(key)):
                self._add(value, Mention("alias", "name", name, ""))
                self._add_words(" ".join(texts(value)).encode(), Mention("alias", "name", name, ""))
        code = self._code(facts, "__getattr__")
        for name in filter(str.isidentifier, tokens.texts(code)):
            self._add_words(code, Mention("alias", "name", name, ""))

    def _code(self, facts: Interface, name: str) -> bytes:
        first, last = facts.places.get(name, (1, 0))
        return b"\n".join(self._lines[first - 1 : last])

    def _add_words(self, code: bytes, at: Mention) -> None:
        for word in tokens.words(code) - {Ref("", at.holder).last}:
            self.mentions[word].append(at._replace(through="?"))

    def _add(self, expr: Expr, at: Mention) -> None:
        match expr:
            case Global() | Def():
                self.mentions[Ref("", expr.name).last].append(at)
            case Param():
                self.mentions[f"{expr.function}({expr.name})"].append(at)
            case Lit(kind="str"):
                for word in expr.text.replace(":", ".").split("."):
                    self.mentions[word].append(_as(at, "used")._replace(through=".", is_text=True))
                if at.how != "alias" and at.holder != "__all__":  # it may be a type: `Type["Box"]`
                    for word in tokens.words(expr.text.encode()) & self._names:
                        self.mentions[word].append(_as(at, "held"))
            case Lambda():
                self._add(expr.body, _as(at, "held"))
            case Import():
                path = names.absolute(self._world, self._module, expr).split(".")
                path += [expr.name] if expr.name else []
                for before, word in zip(["", *path], path, strict=False):
                    how: How = at.how if word == path[-1] else _as(at, "used").how
                    self.mentions[word].append(at._replace(how=how, through=before or "."))
            case Attr():
                self.mentions[expr.name].append(at._replace(through=_through(expr.base)))
                self._add(expr.base, _as(at, "used"))
            case Choice():
                self._add(expr.test, _as(at, "tested"))
                self._add(expr.then, at)
                self._add(expr.otherwise, at)
            case Op(op="typed" | "declared" | "narrow" | "exclude"):
                kind = 1 if expr.op in ("narrow", "exclude") else 0
                for place, part in enumerate(expr.args):
                    self._add(part, at._replace(how="typed") if place == kind else at)
            case Call(func=Global("getattr"), args=(base, Lit(text=name), *defaults)):
                self._add(Attr(base, name), _as(at, "tested") if defaults else at)
                for part in defaults:
                    self._add(part, at)
            case Call():
                self._add(expr.func, _as(at, "used"))
                how = "tested" if expr.func == Global("hasattr") else "held"
                for part in parts_of(expr)[1:]:
                    self._add(part, _as(at, how))
            case Op(op="in" | "not in" | "is" | "is not" | "==" | "!=" | "succeeds"):
                for part in expr.args:
                    self._add(part, _as(at, "tested"))
            case Op():
                first = getattr(expr.args[0], "name", "") if expr.args else ""
                is_typed = at.how == "typed" and first not in ("type", "Type")
                for part in expr.args:
                    self._add(part, at if is_typed else _as(at, "held"))


def _tests(expr: Expr) -> list[Expr]:
    if not isinstance(expr, Choice):
        return []
    return [expr.test, *_tests(expr.then), *_tests(expr.otherwise)]


def _as(at: Mention, how: How) -> Mention:
    """All the parts of a test are tested."""
    return at if at.how == "tested" else at._replace(how=how)


def _callee(decorator: Expr) -> Expr:
    return decorator.func if isinstance(decorator, Call) else decorator


def _through(base: Expr) -> str:
    if isinstance(base, Param) and base.name in ("self", "cls"):
        return "self"
    return "self" if isinstance(base, Call) and getattr(base.func, "op", "") == "super" else "."

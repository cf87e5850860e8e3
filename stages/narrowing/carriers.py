"""The definitions of one module that hand a taint on, by what their facts mention."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from stages.model.expr import Attr, Call, Choice, Def, Expr, Global, Import, Lit, Op, Param
from stages.model.expr import children as parts_of
from stages.model.facts import Interface
from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.taints import Level, Taint, of_definition
from stages.semantics.infer import call_results, members, names
from stages.semantics.values import UNTYPED, Builtin, Const, External, Instance, Value, present

How = Literal[
    "alias",  # the holder is that very thing
    "held",  # the thing goes into something else
    "used",  # it is called, or an attribute of it is read
    "typed",  # it stands for its instances
]
Part = Literal["name", "base", "definition", "member", "parameter", "forward", "body"]


class _Mention(NamedTuple):
    how: How
    part: Part
    holder: str  # a top-level name, or the qualified name of a definition or member
    through: str  # the module that it is taken from, `self`, `.` for another value, or empty
    parameter: str = ""


class Carriers:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._world = corpus.world
        self._known: dict[str, dict[str, list[_Mention]]] = {}

    def of(self, module: str, taint: Taint) -> Iterator[Taint]:
        facts = self._world.interface(module)
        if module not in self._known:
            self._known[module] = _Index(self._corpus, module, facts).mentions
        if taint.home and module != taint.home and facts.header.stars:
            yield taint._replace(home=module)
        is_lazy = facts.header.dynamic or "__getattr__" in facts.names
        if is_lazy and not taint.owner and self._world.spells(module, taint.word):
            yield taint._replace(home=module)
        for mention in self._known[module].get(taint.word, ()):
            if self._is_meant(module, mention, taint):
                yield from self._carried(module, facts, mention, taint.level)

    def _is_meant(self, module: str, mention: _Mention, taint: Taint) -> bool:
        if taint.home and not mention.through:
            return module == taint.home
        if taint.home:
            return mention.through == "." or mention.through in self._corpus.spellings(taint.home)
        if not taint.owner or mention.through != "self":
            return bool(mention.through) or not taint.owner or "." in mention.holder
        related = self._corpus.ancestors(self._corpus.descendants([taint.owner]))
        return any(each.partition("#")[0] in related for each in mention.holder.split("."))

    def _carried(
        self, module: str, facts: Interface, mention: _Mention, level: Level
    ) -> Iterator[Taint]:
        how, part, holder, _, parameter = mention
        is_same = how == "alias" or (part == "base" and how != "typed")
        is_reached = level is Level.VALUE or (level is Level.SHAPE and how == "held")
        if not (is_same or is_reached):
            return
        if not is_same and level is Level.SHAPE and not self._may_hold(module, mention):
            return
        level = level if is_same else Level.VALUE
        if part == "name":
            yield from [Taint(holder, level, home=module)] * (holder != "__getattr__")
            return
        if part == "body" and not call_results.follows_body(self._world, Ref(module, holder)):
            level = Level.SPELT
        elif part in ("parameter", "forward"):
            level = Level.SHAPE
            for each in self._known[module].get(f"{holder}({parameter})", ()):
                yield from self._carried(module, facts, each, Level.VALUE)
        elif part == "member":
            ref = Ref("", holder)
            if facts.members[ref.owner.name][ref.last].declared:  # it may be a field
                yield from of_definition(facts, ref.owner.name, Level.SPELT)
        if holder != "__getattr__":
            yield from of_definition(facts, holder, level)

    def _may_hold(self, module: str, mention: _Mention) -> bool:
        """False if it is only an argument on the way to a plain value: `field(factory=Box)`."""
        world, ref = self._world, Ref(module, mention.holder)
        if mention.part == "member":
            return _is_callable(members.value_of(world, Instance(ref.owner), ref.last, False))
        if mention.part == "name":
            return _is_callable(names.global_value(world, module, ref.name, False))
        return True


def _is_callable(value: Value) -> bool:
    """Whether it is, or has inside it, something that takes arguments."""
    return any(
        any(map(_is_callable, each.args))
        if isinstance(each, Instance | Builtin)
        else each is not UNTYPED and not isinstance(each, Const | External)
        for each in present(value)
    )


class _Index:
    """Every name in a module's facts. A parameter `p` of a function `f` is the name `f(p)`."""

    def __init__(self, corpus: Corpus, module: str, facts: Interface) -> None:
        self.mentions: dict[str, list[_Mention]] = defaultdict(list)
        self._world, self._module = corpus.world, module
        for name, value in facts.names.items():
            if value != Def(name) and value != Def(name, True):
                self._add(value, _Mention("alias", "name", name, ""))
        for name, made in facts.classes.items():
            for base in made.bases:
                self._add(base, _Mention("held", "base", name, ""))
            for part in (*made.decorators, *(value for _, value in made.keywords)):
                self._add(_callee(part), _Mention("held", "definition", name, ""))
                self._add(part, _Mention("used", "definition", name, ""))
        for owner, own in facts.members.items():
            for name, member in own.items():
                at = _Mention("alias", "member", f"{owner}.{name}", "")
                self._add(member.annotation, at._replace(how="typed"))
                for value in (member.value, *(value for _, value in member.stores)):
                    if not (type(value) is Def and value.name == at.holder):
                        self._add(value, at)
        for name, function in facts.functions.items():
            for each in function.parameters:
                self._add(each.annotation, _Mention("typed", "parameter", name, "", each.name))
            self._add(function.annotation, _Mention("typed", "definition", name, ""))
            for part in function.decorators:
                self._add(_callee(part), _Mention("held", "definition", name, ""))
        for name, returns in facts.returns.items():
            for value in (*returns.values, *returns.yields):
                self._add(value, _Mention("held", "body", name, ""))
        for name, forward in facts.forwards.items():
            self._add(forward.call.func, _Mention("held", "forward", name, ""))

    def _add(self, expr: Expr, at: _Mention) -> None:
        match expr:
            case Global() | Def():
                self.mentions[Ref("", expr.name).last].append(at)
            case Param():
                self.mentions[f"{expr.function}({expr.name})"].append(at)
            case Lit(kind="str"):
                self.mentions[expr.text].append(at._replace(how="used", through="."))
            case Import():
                path = [*names.absolute(self._world, self._module, expr).split("."), expr.name]
                path = path if expr.name else path[:-1]
                for before, word in zip(["", *path], path, strict=False):
                    how = at.how if word == path[-1] else "used"
                    self.mentions[word or ""].append(at._replace(how=how, through=before or "."))
            case Attr():
                self.mentions[expr.name].append(at._replace(through=_through(expr.base)))
                self._add(expr.base, at._replace(how="used"))
            case Choice():
                self._add(expr.test, at._replace(how="held"))
                self._add(expr.then, at)
                self._add(expr.otherwise, at)
            case Op(op="typed" | "declared" | "narrow" | "exclude"):
                kind = 1 if expr.op in ("narrow", "exclude") else 0
                for place, part in enumerate(expr.args):
                    self._add(part, at._replace(how="typed") if place == kind else at)
            case Call():
                self._add(expr.func, at._replace(how="used"))
                for part in parts_of(expr)[1:]:
                    self._add(part, at._replace(how="held"))
            case Op():
                first = getattr(expr.args[0], "name", "") if expr.args else ""
                is_typed = at.how == "typed" and first not in ("type", "Type")
                for part in expr.args:
                    self._add(part, at if is_typed else at._replace(how="held"))


def _callee(decorator: Expr) -> Expr:
    return decorator.func if isinstance(decorator, Call) else decorator


def _through(base: Expr) -> str:
    if isinstance(base, Param) and base.name in ("self", "cls"):
        return "self"
    return "self" if isinstance(base, Call) and getattr(base.func, "op", "") == "super" else "."

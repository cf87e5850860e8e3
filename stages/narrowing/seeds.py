"""The first taints: the names whose facts differ between the worlds."""

import builtins
import re
from collections.abc import Iterator

from stages.evidence.change import Change
from stages.index import tokens
from stages.model.expr import Def, Expr, Param, children
from stages.model.facts import FunctionFacts, Interface, Returns
from stages.model.library import VERSION_MODULES, VERSION_TEXTS, VERSION_TUPLES
from stages.model.verdict import Ref
from stages.narrowing.mentions import entries, is_lazy, texts
from stages.narrowing.sight import Sight
from stages.narrowing.taints import Level, Taint, TooWide, of_definition
from stages.semantics import spills
from stages.semantics.infer import call_results, classes, decorators, functions, members
from stages.semantics.values import Broken, Function, Instance, Value, present
from stages.world import World

_TABLES = ("classes", "layouts", "functions", "returns", "forwards")


def of_change(change: Change, sight: Sight) -> Iterator[Taint]:
    assert change.old
    old, new = change.old.world, change.new.world
    for was, now in zip(*(each.roots.snapshots("upstream") for each in (old, new)), strict=True):
        if was.manifest.requirements != now.manifest.requirements and now.manifest.modules:
            raise TooWide
        if not now.manifest.modules:
            yield from (_of_module(each, Level.VALUE) for each in now.manifest.packages)
        if was.manifest.version != now.manifest.version:
            yield from _of_version(new, now.manifest.packages)
    for module in change.changed:
        before, after = (each.roots.entry(module) for each in (old, new))
        if before and after:
            if (before.kind, before.stub, before.path) != (after.kind, after.stub, after.path):
                raise TooWide
            yield from _Edit(change, module).taints(sight)
        while module and old.module(module) != new.module(module):
            if old.header(module).error or new.header(module).error:
                raise TooWide
            yield _of_module(module, Level.VALUE)
            module = module.rpartition(".")[0]


def _of_module(module: str, level: Level) -> Taint:
    parent, _, name = module.rpartition(".")
    return Taint(name, level, home=parent)


def _of_version(world: World, packages: tuple[str, ...]) -> Iterator[Taint]:
    """Upstream's own names for it, and each of downstream's that may test it."""
    for module in (package + suffix for package in packages for suffix in VERSION_MODULES):
        if world.module(module):
            yield from (Taint(e, Level.VALUE, module) for e in VERSION_TEXTS | VERSION_TUPLES)
    yield from (Taint(each.rpartition(".")[2], Level.VALUE) for each in world.predicates)
    for module, entry in world.roots.modules("downstream").items():
        if entry.blob and re.search(rb"[vV]ersion|VERSION|_distribution", world.code(module)):
            spelt = (each for each in tokens.words(world.code(module)) if _is_of_versions(each))
            for word in spelt:
                yield from (Taint(word, Level.SPELT), Taint(word, Level.VALUE, module))
            facts = world.interface(module)
            probes = (name for name, each in facts.returns.items() if each.probes)
            yield from (t for name in probes for t in of_definition(facts, name, Level.VALUE))


def _is_of_versions(word: str) -> bool:
    return "version" in word.lower() or word.endswith("distribution")


class _Edit:
    """One module that both worlds have."""

    def __init__(self, change: Change, module: str) -> None:
        assert change.old
        self._change = change
        self._module = module
        self._worlds = change.old.world, change.new.world
        self._old, self._new = (each.interface(module) for each in self._worlds)
        self._lines = [each.source(module).splitlines() for each in self._worlds]

    def taints(self, sight: Sight) -> Iterator[Taint]:
        old, new = self._old, self._new
        if old.header != new.header or new.header.error:
            raise TooWide
        if old.needs != new.needs:
            yield _of_module(self._module, Level.SPELT)
        yield from self._names()
        names = (
            old.classes.keys() & new.classes.keys() | old.functions.keys() & new.functions.keys()
        )
        hidden = (e for e in old.functions.keys() ^ new.functions.keys() if "#" in e or "<" in e)
        for name in sorted(filter(self._differs, names.union(hidden))):
            if name in old.functions and self._sorts_keywords_otherwise(Ref(self._module, name)):
                raise TooWide
            if not any(sight.has(self._module, each) for each in self._with_bases(name)):
                continue
            if name in old.classes and name in new.classes:
                yield from self._class(name)
            elif name in old.functions and name in new.functions:
                yield from of_definition(new, name, self._function(name))
                if (owner := new.functions[name].owner) and self._is_validator(name):
                    yield from of_definition(new, owner, Level.SHAPE)
            else:  # one of several definitions, or a local one, which no binding shows
                yield from of_definition(new, name, Level.VALUE)

    def _with_bases(self, name: str) -> list[str]:
        """`hasattr` on an instance allows for the subclasses in its class's own module."""
        was, now = (each.members.get(name, {}).keys() for each in (self._old, self._new))
        bases = classes.lineage(self._worlds[0], Ref(self._module, name)).refs if was != now else ()
        return [name, *(each.name for each in bases if each.module == self._module)]

    def _differs(self, name: str) -> bool:
        both = self._old, self._new
        if any(len({getattr(each, table).get(name) for each in both}) > 1 for table in _TABLES):
            return True
        if name in self._old.functions:
            return self._text(self._old, name) != self._text(self._new, name)
        return self._old.members.get(name) != self._new.members.get(name)

    def _names(self) -> Iterator[Taint]:
        old, new, module = self._old.names, self._new.names, self._module
        for name in old.keys() | new.keys():
            if name == "__all__":
                listed = [texts(each.get(name)) for each in (old, new)]
                if (name in old) != (name in new):
                    listed[0] = listed[1] ^ {*old, *new}
                yield from (Taint(each, Level.VALUE, module) for each in listed[0] ^ listed[1])
            if name not in old and not (hasattr(builtins, name) or self._new.header.stars):
                yield Taint(name, Level.SPELT, module)
            elif name not in old or name not in new or old[name] != new[name]:
                yield Taint(name, Level.VALUE, module)
        if self._text(self._old, "__getattr__") != self._text(self._new, "__getattr__"):
            raise TooWide
        if is_lazy(self._old) or is_lazy(self._new):
            lost, gained = map(tokens.texts, self._change.statements[module])
            was, now = ({pair for v in each.values() for pair in entries(v)} for each in (old, new))
            keys = (lost ^ gained).union(*(texts(key) for key, _ in was ^ now))
            yield from (Taint(each, Level.VALUE, module) for each in keys if each.isidentifier())

    def _class(self, name: str) -> Iterator[Taint]:
        old, new = self._old, self._new
        made, was, now = new.classes[name], old.layouts[name], new.layouts[name]
        is_tuple = any("tuple" in getattr(each, "name", "").lower() for each in made.bases)
        if old.classes[name] != made or (is_tuple and was.annotated != now.annotated):
            yield from of_definition(new, name, Level.VALUE)
        elif (was.annotated, was.abstract) != (now.annotated, now.abstract):
            yield from of_definition(new, name, Level.SHAPE)
        elif was != now:
            # An enum's call takes its values, and a method that went may leave a class abstract.
            is_called = _values(old, name) != _values(new, name) or {*was.bound} - {*now.bound}
            yield from of_definition(new, name, Level.CALLED if is_called else Level.EXTENDED)
        for member in old.members[name].keys() | new.members[name].keys():
            before, after = old.members[name].get(member), new.members[name].get(member)
            if before == after:
                continue
            yield from of_definition(new, f"{name}.{member}", self._member(name, member))
            bodies = [each and (each.value, each.annotation) for each in (before, after)]
            is_field = any(each and (each.declared or not each.stores) for each in (before, after))
            is_method = all(not each or type(each.value) is Def for each in (before, after))
            if bodies[0] != bodies[1] and is_field and not is_method:
                yield from of_definition(new, name, Level.SHAPE)

    def _member(self, owner: str, name: str) -> Level:
        """By what it is on an instance, since another definition may supply the same."""
        instance = Instance(Ref(self._module, owner))
        was, now = (members.value_of(each, instance, name, False) for each in self._worlds)
        if name not in self._old.members[owner] and (was is None or isinstance(was, Broken)):
            return Level.SPELT  # no line of upstream's that is as it was can have used it
        if isinstance(was, Function) and isinstance(now, Function):
            gives = map(call_results.returned, self._worlds, (was, now), ((), ()))
            return Level.SHAPE if len({*gives}) == 1 else Level.VALUE
        return Level.SPELT if was == now else Level.VALUE

    def _function(self, name: str) -> Level:
        old, new, ref = self._old, self._new, Ref(self._module, name)
        was, now = old.functions[name], new.functions[name]
        kinds = [(f.annotation, f.decorators, f.is_async, f.is_generator) for f in (was, now)]
        returns = old.returns.get(name), new.returns.get(name)
        is_probe = any(each and each.probes for each in returns) and _is_of_versions(name)
        if kinds[0] != kinds[1] or now.overloads or was.overloads or is_probe:
            return Level.VALUE
        types = [{p.name: p.annotation for p in each.parameters} for each in (was, now)]
        for parameter in (p for p in types[0] if types[1].get(p, types[0][p]) != types[0][p]):
            if len({functions.parameter(each, ref, parameter) for each in self._worlds}) > 1:
                if now.owner:  # what it stores differs, and what its overrides do
                    raise TooWide
                return Level.VALUE
        if returns[0] != returns[1] and self._gives_another(ref):
            return Level.VALUE
        if was != now or old.forwards.get(name) != new.forwards.get(name):
            return Level.SHAPE
        if self._treats_otherwise(ref):
            return Level.SHAPE
        if returns[0] != returns[1]:  # it may be a decorator, whatever it is declared to give
            wraps = any(each.startswith(f"{name}.<locals>.") for each in new.functions)
            if wraps or any(_returned_parameters(each, now) for each in returns):
                return Level.SHAPE
        is_run = ref.last in ("__getattr__", "__getattribute__")
        if returns[0] == returns[1] and not (is_run or ref.last in self._change.edited_functions):
            return Level.PATCHED  # `entries.py` sees to what it does with its arguments
        return Level.CALLED if ref.last.endswith("__") else Level.SPELT

    def _sorts_keywords_otherwise(self, ref: Ref) -> bool:
        """Of a mapping in a plain parameter. No fact tells which `**kwargs` may come that way."""
        was, now = (
            {p.name for p in w.function(ref).parameters if p.kind != "**"} for w in self._worlds
        )
        edited = (p for p in was & now if len({w.rest(ref, p) for w in self._worlds}) > 1)
        return any(len({spills.keys_of(w, ref, p) for w in self._worlds}) > 1 for p in edited)

    def _treats_otherwise(self, ref: Ref) -> bool:
        """Its `**kwargs`, or a class that it decorates."""
        facts = self._new.functions[ref.name]
        rest = [each.name for each in facts.parameters if each.kind == "**"]
        if rest and len({each.rest(ref, rest[0]) for each in self._worlds}) > 1:
            return True
        given = _returned_parameters(self._new.returns.get(ref.name), facts)
        return any(
            len({decorators.set_on(w, ref, each) for w in self._worlds}) > 1 for each in given
        )

    def _gives_another(self, ref: Ref) -> bool:
        if not any(call_results.follows_body(each, ref) for each in self._worlds):
            return False
        parts = (
            part for each in (self._old, self._new) for part in _parts(each.returns.get(ref.name))
        )
        if any(isinstance(each, Param | Def) for each in parts):
            return True  # it depends on its receiver or its arguments
        gives: list[Value] = [call_results.returned(w, Function(ref), ()) for w in self._worlds]
        return present(gives[0]) != present(gives[1])

    def _is_validator(self, name: str) -> bool:
        decorators = functions.decorator_names(self._worlds[1], Ref(self._module, name))
        return any("validator" in each for each in decorators)

    def _text(self, facts: Interface, name: str) -> list[bytes]:
        first, last = facts.places.get(name, (1, 0))
        return self._lines[facts is not self._old][first - 1 : last]


def _parts(returns: Returns | None) -> list[Expr]:
    found: list[Expr] = [*returns.values, *returns.yields] if returns else []
    for expr in found:  # it grows as it is walked
        found += children(expr)
    return found


def _returned_parameters(returns: Returns | None, facts: FunctionFacts) -> set[Param]:
    """Those in which a decorator may take what it decorates, if it may give them back."""
    first = {each.name for each in facts.parameters[: 1 + bool(facts.owner)]} - {"self"}
    return {each for each in _parts(returns) if isinstance(each, Param) and each.name in first}


def _values(facts: Interface, owner: str) -> list[str]:
    """The names in a class body, less its methods."""
    return [name for name in facts.layouts[owner].bound if f"{owner}.{name}" not in facts.functions]

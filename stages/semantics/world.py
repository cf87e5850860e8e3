"""One upstream snapshot with one downstream snapshot, and a record of all that is read from it.

Every answer is cached with the names that it read. `inherit` takes over another world's answers
wherever those names mean the same, which is the early cutoff.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from stages.index.excerpt import excerpt, setter_in
from stages.index.steps import steps_of
from stages.model.expr import UNBOUND, Expr
from stages.model.facts import (
    ClassFacts,
    Forward,
    FunctionFacts,
    Header,
    Interface,
    Layout,
    Member,
    Returns,
    Step,
    Touches,
    Uses,
)
from stages.model.manifest import Entry, Settings
from stages.model.snapshot import Snapshot
from stages.model.verdict import Patch, Ref, Relations

P = ParamSpec("P")
T = TypeVar("T")

Read = tuple[str, str, str, str]  # what kind of fact, its module, and up to two names
Reads = frozenset[Read]
Answer = tuple[Any, Reads, int]  # with the height of the queries under it
ModuleKind = Literal["source", "stub", "compiled", "folder"]

MAX_HEIGHT = 250  # queries within queries: aliases of aliases, bases of bases
VERSION: Read = ("version", "", "", "")
_DOWNSTREAM = "*"  # stands for the module of a fact about all of downstream
_WHOLE = Entry("", "")
JOINED = ("patches", "hosts", "subclasses")  # reads of the relations, which only units make


class TooDeep(Exception):
    """A chain of look-ups is longer than `MAX_HEIGHT`."""


class World:
    def __init__(self, upstream: Snapshot, downstream: Snapshot, settings: Settings) -> None:
        self.upstream = upstream
        self.downstream = downstream
        self.settings = settings
        self.predicates = {p.function: p.comparison for p in settings.predicates}
        self.relations = Relations()
        self.answers: dict[Hashable, Answer] = {}
        self.sources: set[Reads] = set()  # what the running query has read so far
        self.height = 0
        self._facts: dict[str, dict[Read, tuple[Any, Reads]]] = {}
        self._interfaces: dict[str, Interface] = {}
        self._unparsed: set[str] = set()
        self._own = downstream.manifest.modules
        self._roots = tuple(f"{root}." for root in upstream.manifest.packages)
        self._sides: dict[str, bool] = {}
        self._joins: dict[tuple[str, Ref], tuple[str, Reads]] = {}
        self._running: dict[Hashable, int] = {}
        self._cycle = MAX_HEIGHT  # the shallowest running query that was asked for again
        self._provisional: dict[Hashable, tuple[Answer, int]] = {}
        self._closed: dict[Hashable, tuple[Answer, frozenset[Hashable]]] = {}

    def is_upstream(self, module: str) -> bool:
        found = self._sides.get(module)
        if found is None:
            is_inside = f"{module}.".startswith(self._roots)
            found = self._sides[module] = is_inside and module not in self._own
        return found

    def is_downstream(self, module: str) -> bool:
        return module in self._own

    def snapshot(self, module: str) -> Snapshot:
        return self.downstream if module in self._own else self.upstream

    def module(self, name: str) -> tuple[ModuleKind, bool] | None:
        """Its kind, and whether it is a package."""
        return self.read(("module", name, "", ""))  # type: ignore[no-any-return]

    def header(self, module: str) -> Header:
        return self.read(("header", module, "", ""))  # type: ignore[no-any-return]

    def binding(self, module: str, name: str) -> Expr:
        return self.read(("name", module, name, ""))  # type: ignore[no-any-return]

    def class_facts(self, ref: Ref) -> ClassFacts:
        return self.read(("class", ref.module, ref.name, "")) or ClassFacts((), (), (), False)

    def layout(self, ref: Ref) -> Layout:
        return self.read(("layout", ref.module, ref.name, "")) or Layout((), ())

    def member(self, ref: Ref, name: str) -> Member | None:
        return self.read(("member", ref.module, ref.name, name))  # type: ignore[no-any-return]

    def function(self, ref: Ref) -> FunctionFacts:
        found: FunctionFacts | None = self.read(("function", ref.module, ref.name, ""))
        return found or FunctionFacts((), None, (), "", False, False)

    def returns(self, ref: Ref) -> Returns:
        return self.read(("returns", ref.module, ref.name, "")) or Returns()

    def forward(self, ref: Ref) -> Forward | None:
        return self.read(("forward", ref.module, ref.name, ""))  # type: ignore[no-any-return]

    def touches(self, ref: Ref) -> Touches:
        return self.read(("touches", ref.module, ref.name, "")) or Touches()

    def steps(self, ref: Ref) -> tuple[Step, ...]:
        return self.read(("steps", ref.module, ref.name, ""))  # type: ignore[no-any-return]

    def setter(self, ref: Ref) -> tuple[str, ...]:
        """The parameters that a function always hands to `setattr`, if it does."""
        return self.read(("setter", ref.module, ref.name, ""))  # type: ignore[no-any-return]

    def uses(self, module: str) -> Uses:
        self.read(("blob", module, "", ""))
        self.header(module)
        return self.downstream.uses(module)

    def is_shared(self, ref: Ref) -> bool:
        """Whether another module of downstream's may use this definition, going by its text."""
        return self.read(("shared", _DOWNSTREAM, ref.module, ref.last))  # type: ignore[no-any-return]

    def version(self) -> str | None:
        return self.read(VERSION)  # type: ignore[no-any-return]

    def patches(self, target: Ref) -> tuple[Patch, ...]:
        return self._joined("patches", target) or ()

    def host(self, function: Ref) -> Ref | None:
        return self._joined("hosts", function)  # type: ignore[no-any-return]

    def subclasses(self, ref: Ref) -> tuple[Ref, ...]:
        return self._joined("subclasses", ref) or ()

    def read(self, key: Read) -> Any:
        facts = self._facts.get(key[1])
        value, reads = (facts and facts.get(key)) or self._fact(key)
        self.sources.add(reads)
        return value

    def recording(self, unit: Callable[["World", str], T], module: str) -> tuple[T, Reads]:
        """Run a stage on one module, and give what it read."""
        return self.recorded(lambda: unit(self, module))

    def recorded(self, work: Callable[[], T]) -> tuple[T, Reads]:
        self.sources = set()
        result = work()
        return result, frozenset().union(*self.sources)

    def unparsed(self) -> list[Read]:
        """The reads of headers that gave an error."""
        return [("header", m, "", "") for m in sorted(self._unparsed) if m in self._facts]

    @contextmanager
    def detour(self) -> Iterator[None]:
        """Forget afterwards what is learnt inside, so that later worlds need not keep it true."""
        answers, modules = len(self.answers), len(self._facts)
        try:
            yield
        finally:
            while len(self.answers) > answers:
                self.answers.popitem()
            self._closed.clear()
            while len(self._facts) > modules:
                self._facts.popitem()

    def inherit(self, other: "World") -> set[Read]:
        """Take over the answers that hold here too. Gives the reads that differ."""
        changed: set[Read] = set()
        mine, theirs = self.upstream.manifest.modules, other.upstream.manifest.modules
        renamed = mine.keys() != theirs.keys() or self._own.keys() != other._own.keys()
        for module, facts in other._facts.items():
            entry = self._own.get(module) or mine.get(module)
            same = entry == (other._own.get(module) or theirs.get(module)) and module != ""
            if module == _DOWNSTREAM:
                same, entry = self._own is other._own or self._own == other._own, _WHOLE
            if same and (entry or not renamed):
                if module in other._unparsed:
                    self._unparsed.add(module)
                known = self._facts.setdefault(module, facts)
                if known is not facts:
                    known.update(facts)
            else:
                changed.update(k for k, (v, _) in facts.items() if self._fact(k)[0] != v)
        kept = other.answers.copy()  # which hashes no key again, as a new dict would
        if changed:
            clean = changed.isdisjoint
            for key in [key for key, answer in kept.items() if not clean(answer[1])]:
                del kept[key]
        kept.update(self.answers)
        self.answers = kept
        return changed

    def answer(self, key: Hashable, compute: Callable[..., T], args: Any, on_cycle: T) -> T:
        """Run a query that is not cached.

        The answers on a cycle depend on where it was entered. Once it closes, only the entry's is
        kept, for questions from outside it. So no answer depends on the order of the questions.
        """
        if key in self._running:
            self._cycle = min(self._cycle, self._running[key])
            return on_cycle
        if key in self._provisional:
            (result, reads, height), cycle = self._provisional[key]
            self._cycle = min(self._cycle, cycle)
            self.sources.add(reads)
            self.height = max(self.height, height)
            return result  # type: ignore[no-any-return]
        closed = self._closed.get(key)
        if closed and self._running.keys().isdisjoint(closed[1]):
            result, reads, height = closed[0]
            self.sources.add(reads)
            self.height = max(self.height, height)
            return result  # type: ignore[no-any-return]
        depth = len(self._running)
        if depth >= MAX_HEIGHT:
            raise TooDeep
        sources, height, cycle = self.sources, self.height, self._cycle
        self.sources, self.height, self._cycle = set(), 0, MAX_HEIGHT
        self._running[key] = depth
        try:
            result = compute(self, *args)
            if self.height >= MAX_HEIGHT:
                raise TooDeep
        except (TooDeep, RecursionError):
            self._provisional.clear()
            raise TooDeep from None
        finally:
            del self._running[key]
            read = self.sources
            reads = read.pop() if len(read) == 1 else frozenset().union(*read)
            sources.add(reads)
            own_height, own_cycle = self.height + 1, self._cycle
            self.sources, self.height = sources, max(height, own_height)
            self._cycle = min(cycle, own_cycle) if own_cycle < depth else cycle
        if own_cycle == MAX_HEIGHT:
            self.answers[key] = (result, reads, own_height)
        elif own_cycle < depth:
            self._provisional[key] = ((result, reads, own_height), own_cycle)
        else:
            ring = frozenset(k for k, v in self._provisional.items() if v[1] >= depth)
            self._closed[key] = ((result, reads, own_height), ring)
            self._provisional = {k: v for k, v in self._provisional.items() if v[1] < depth}
        return result

    def _joined(self, table: str, ref: Ref) -> Any:
        known = self._joins.get((table, ref))
        if known is None:
            key = relation_key(ref)
            known = self._joins[table, ref] = key, frozenset({(table, "", key, "")})
        self.sources.add(known[1])
        return getattr(self.relations, table).get(known[0])

    def _fact(self, key: Read) -> tuple[Any, Reads]:
        facts = self._facts.get(key[1])
        if facts is None:
            facts = self._facts[key[1]] = {}
        found = facts.get(key)
        if found is None:
            found = facts[key] = (self._load(*key), frozenset((key,)))
        return found

    def _load(self, kind: str, module: str, name: str, member: str) -> Any:
        if kind == "version":
            return self.upstream.manifest.version
        if kind == "shared":
            return _is_shared(self.downstream, name, member)
        if kind in ("blob", "module"):
            entry = self.snapshot(module).manifest.modules.get(module)
            if entry:
                return entry.blob if kind == "blob" else (entry.kind, entry.is_package)
            return ("folder", True) if kind == "module" and module in self._folders else None
        facts = self._interfaces.get(module) or self._interface(module)
        match kind:
            case "name":
                return facts.names.get(name, UNBOUND)
            case "member":
                return facts.members.get(name, {}).get(member)
            case "header":
                return facts.header
            case "steps" | "setter":
                if name not in facts.functions:
                    return ()
                uses = excerpt(self.snapshot(module).source(module), facts, name)
                return steps_of(uses, name) if kind == "steps" else setter_in(uses)
        return getattr(facts, _TABLES[kind]).get(name)

    def _interface(self, module: str) -> Interface:
        snapshot = self.snapshot(module)
        entry = snapshot.manifest.modules.get(module)
        readable = entry is not None and entry.kind != "compiled"
        facts = self._interfaces[module] = snapshot.interface(module) if readable else Interface()
        if facts.header.error:
            self._unparsed.add(module)
        return facts

    @cached_property
    def _folders(self) -> set[str]:
        folders: set[str] = set()
        for module in (*self._own, *self.upstream.manifest.modules):
            parent = module.rpartition(".")[0]
            while parent and parent not in folders:
                folders.add(parent)
                parent = parent.rpartition(".")[0]
        return folders


_TABLES = {
    "class": "classes",
    "layout": "layouts",
    "function": "functions",
    "returns": "returns",
    "forward": "forwards",
    "touches": "touches",
}


def _is_shared(downstream: Snapshot, home: str, name: str) -> bool:
    word, entries = name.encode(), downstream.manifest.modules
    texts = (downstream.source(m) for m in entries if m != home and entries[m].kind == "source")
    own = re.compile(rb"(?:def|class) %b\b" % re.escape(word))
    used = re.compile(rb"\b%b\b" % re.escape(word))
    return any(word in text and used.search(text) and not own.search(text) for text in texts)


def relation_key(ref: Ref) -> str:
    return f"{ref.module}:{ref.name}"


def changed_relations(old: Relations, new: Relations) -> set[Read]:
    changed: set[Read] = set()
    for table in JOINED:
        before, after = getattr(old, table), getattr(new, table)
        if before != after:
            keys = before.keys() | after.keys()
            changed.update(
                (table, "", key, "") for key in keys if before.get(key) != after.get(key)
            )
    return changed


def query(
    on_cycle: Any = None,
) -> Callable[[Callable[Concatenate[World, P], T]], Callable[Concatenate[World, P], T]]:
    """Cache a function of a world by its positional arguments. A hit replays what it read."""

    def decorate(
        compute: Callable[Concatenate[World, P], T],
    ) -> Callable[Concatenate[World, P], T]:
        @wraps(compute)
        def cached(world: World, /, *args: Any) -> Any:
            key = (compute, args)
            hit = world.answers.get(key)
            if hit is None:
                return world.answer(key, compute, args, on_cycle)
            world.sources.add(hit[1])
            if hit[2] > world.height:
                world.height = hit[2]
            return hit[0]

        return cached  # type: ignore[return-value]

    return decorate

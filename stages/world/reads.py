"""The facts that a world gives, the record of their reads, and inheriting from another world."""

from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from stages.index.excerpt import lines_of
from stages.index.on_demand import of_function
from stages.index.tokens import Position, spells, words
from stages.model.expr import UNBOUND, Expr, Import
from stages.model.facts import (
    ClassFacts,
    Focus,
    Forward,
    FunctionFacts,
    Header,
    Interface,
    Layout,
    Member,
    Mention,
    Outline,
    Rest,
    Returns,
    Step,
    Touches,
    Uses,
)
from stages.model.manifest import Earlier, Requirements, Settings
from stages.model.snapshot import Snapshot, Vocabulary
from stages.model.verdict import Ref
from stages.world.queries import Answers, Read, Reads
from stages.world.roots import STANDARD, Role, Roots

T = TypeVar("T")
ModuleKind = Literal["source", "stub", "compiled", "folder"]

# These stand for the module of a read that is about no one module.
_VERSIONS = "<versions>"
_SEARCHED: dict[str, Role] = {"<downstream>": "downstream", "<upstream>": "upstream"}
_TABLES = {
    "class": "classes",
    "layout": "layouts",
    "function": "functions",
    "returns": "returns",
    "forward": "forwards",
    "touches": "touches",
}


class World(Answers):
    def __init__(self, roots: Roots, settings: Settings, earlier: Earlier | None = None) -> None:
        super().__init__()
        self.roots = roots
        self.settings = settings
        self._earlier = earlier or Earlier((), ())
        self.predicates = {p.function: p.comparison for p in settings.predicates}
        self._facts: dict[str, dict[Read, tuple[Any, Reads]]] = {}
        self._interfaces: dict[str, Interface] = {}
        self._unparsed: set[str] = set()
        self._own = roots.modules("downstream")
        self.has_context = bool(roots.snapshots("context"))  # besides the standard library
        self._is_upstream: dict[str, bool] = {}

    def is_upstream(self, module: str) -> bool:
        found = self._is_upstream.get(module)
        if found is None:
            root = self.roots.of(module)
            found = self._is_upstream[module] = root is not None and root.role == "upstream"
        return found

    def is_downstream(self, module: str) -> bool:
        return module in self._own

    def is_context(self, module: str) -> bool:
        root = self.roots.of(module)
        return root is not None and root.role == "context"

    def module(self, name: str) -> tuple[ModuleKind, bool] | None:
        """Its kind, and whether it is a package."""
        return self.read(("module", name, "", ""))  # type: ignore[no-any-return]

    def header(self, module: str) -> Header:
        return self.read(("header", module, "", ""))  # type: ignore[no-any-return]

    def binding(self, module: str, name: str) -> Expr:
        return self.read(("name", module, name, ""))  # type: ignore[no-any-return]

    def stub_has(self, module: str, name: str) -> bool | None:
        """Whether the `.pyi` beside the source has a name. None if there is none that can tell."""
        return self.read(("stub", module, name, ""))  # type: ignore[no-any-return]

    def class_facts(self, ref: Ref) -> ClassFacts:
        return self.read(("class", ref.module, ref.name, "")) or ClassFacts((), (), (), False)

    def is_class(self, ref: Ref) -> bool:
        return self.read(("class", ref.module, ref.name, "")) is not None

    def layout(self, ref: Ref) -> Layout:
        return self.read(("layout", ref.module, ref.name, "")) or Layout((), ())

    def member(self, ref: Ref, name: str) -> Member | None:
        return self.read(("member", ref.module, ref.name, name))  # type: ignore[no-any-return]

    def holders(self, module: str, name: str) -> tuple[str, ...]:
        """The module's classes that have a member by that name themselves."""
        return self.read(("holders", module, name, ""))  # type: ignore[no-any-return]

    def function(self, ref: Ref) -> FunctionFacts:
        found: FunctionFacts | None = self.read(("function", ref.module, ref.name, ""))
        return found or FunctionFacts((), None, (), "", False, False)

    def is_function(self, ref: Ref) -> bool:
        return self.read(("function", ref.module, ref.name, "")) is not None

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

    def rest(self, ref: Ref, parameter: str) -> Rest:
        return self.read(("rest", ref.module, ref.name, parameter)) or Rest()

    def outline(self, ref: Ref) -> Outline:
        return self.read(("outline", ref.module, ref.name, "")) or Outline()

    def version(self, module: str) -> str | None:
        """The version of the snapshot that holds a module."""
        return self.read(("version", _VERSIONS, module, ""))  # type: ignore[no-any-return]

    def requirements(self, module: str) -> Requirements | None:
        """What the snapshot that holds a module says that it needs."""
        return self.read(("requirements", _VERSIONS, module, ""))  # type: ignore[no-any-return]

    def replaced_import(self, module: str, name: str | None) -> Import | None:
        """What the earlier downstream imported in place of `module.name`."""
        return self.read(("moved", _VERSIONS, module, name or ""))  # type: ignore[no-any-return]

    def is_edited(self, module: str) -> bool:
        """Whether a module differs from the earlier downstream's."""
        return self.read(("edited", _VERSIONS, module, ""))  # type: ignore[no-any-return]

    def is_shipped(self, module: str) -> bool:
        return self.read(("shipped", module, "", ""))  # type: ignore[no-any-return]

    def meant(self, importer: str, name: str) -> str:
        """The module that an absolute name is for its importer, such as a script's sibling."""
        if importer not in self._own:
            return name
        return dict(self.read(("meant", importer, "", ""))).get(name, name)  # type: ignore[no-any-return]

    def is_entered(self, module: str) -> bool:
        return self.read(("entered", module, "", ""))  # type: ignore[no-any-return]

    def needs(self, module: str) -> tuple[tuple[str, bool], ...]:
        """The packages that it always imports, and whether it says so when one is missing."""
        return self.read(("needs", module, "", ""))  # type: ignore[no-any-return]

    def spelling(self, role: Role, word: str, position: Position = "anywhere") -> tuple[str, ...]:
        """The modules of a role whose code holds a word, sorted. Tests and scripts are left out."""
        return self.read(("spelling", f"<{role}>", word, position))  # type: ignore[no-any-return]

    def is_spelt(self, role: Role, word: str, position: Position = "anywhere") -> bool:
        """Whether `spelling` has any. It stops at the first."""
        return self.read(("spelt", f"<{role}>", word, position))  # type: ignore[no-any-return]

    def naming(self, word: str) -> tuple[str, ...]:
        """As `spelling` in downstream, from an index, for a search with many words."""
        return self.read(("naming", "<downstream>", word, ""))  # type: ignore[no-any-return]

    def modules(self, role: Role) -> tuple[str, ...]:
        """All of a role's modules, sorted, for a search that may well stop early."""
        return self.read(("modules", f"<{role}>", "", ""))  # type: ignore[no-any-return]

    # What follows holds line numbers or a whole module, so any edit of the blob changes it.

    def blob(self, module: str) -> str | None:
        return self.read(("blob", module, "", ""))  # type: ignore[no-any-return]

    def interface(self, module: str) -> Interface:
        return self._interface(module) if self._open(module) else Interface()

    def uses(self, module: str, focus: Focus = "") -> Uses:
        """With a focus, only the definitions that it picks are looked into."""
        snapshot = self._open(module)
        uses = snapshot.uses(module, focus) if snapshot else Uses()
        self.header(module)
        return uses

    def mentions(self, module: str, name: str) -> tuple[Mention, ...]:
        snapshot = self._open(module)
        found = snapshot.mentions(module, name) if snapshot else ()
        if not found:  # perhaps as it does not parse, which the report must then say
            self.header(module)
        return found

    def spells(self, module: str, word: str, position: Position = "anywhere") -> bool:
        return word.encode() in self.source(module) and spells(self.code(module), word, position)

    def code(self, module: str) -> bytes:
        """For `stages.index.tokens`, to choose candidates with."""
        snapshot = self._open(module)
        return snapshot.code(module) if snapshot else b""

    def of_code(self, function: Callable[[bytes], T], module: str) -> T:
        """A function of a module's code, which other worlds with that blob share."""
        key = function, self.blob(module)
        return self.roots.downstream.kept(key, lambda: function(self.code(module)))

    def words(self, module: str) -> Set[str]:
        """Of a downstream module, comments and all. It only rules a module out."""
        return self.roots.downstream.words(module)

    def holding(self, words: Iterable[str], among: Vocabulary | None = None) -> set[str]:
        """Downstream's modules that have one of the words, or have it `among` some of their code's.

        It only chooses candidates.
        """
        return set().union(*(self.roots.downstream.holding(word, among) for word in words))

    def lines(self, function: Ref) -> tuple[str, ...]:
        """Its source. Equal lines have equal facts, and nothing else is to be made of them."""
        facts = self.interface(function.module)
        is_known = function.name in facts.functions
        return lines_of(self.source(function.module), facts, function.name) if is_known else ()

    def source(self, module: str) -> bytes:
        """For merge, to quote a line. It decides nothing."""
        snapshot = self._open(module)
        return snapshot.source(module) if snapshot else b""

    def read(self, key: Read) -> Any:
        facts = self._facts.get(key[1])
        value, reads = (facts and facts.get(key)) or self._fact(key)
        self.sources.add(reads)
        return value

    def unparsed(self) -> list[Read]:
        """The reads of headers that gave an error."""
        return [("header", m, "", "") for m in sorted(self._unparsed) if m in self._facts]

    @contextmanager
    def detour(self) -> Iterator[None]:
        """Forget afterwards what is learnt inside, so that later worlds need not keep it true."""
        answers, facts = self.answers, self._facts
        self.answers, self._facts = answers.copy(), facts.copy()
        try:
            yield
        finally:
            self.answers, self._facts = answers, facts
            self._closed.clear()

    def inherit(self, other: "World", needed: Set[Read]) -> set[Read]:
        """Take over the answers that hold here too. Gives the reads that differ, or may.

        Of an edited module only the `needed` reads are made again, since each may cost a parse.
        """
        changed: set[Read] = set()
        shared, differing = other._facts.copy(), self._differing(other)
        for module in differing:
            facts = shared.pop(module)
            # To search again would cost more than the answers that it might save.
            asked = [key for key in facts if key in needed and module not in _SEARCHED]
            changed |= facts.keys() - (k for k in asked if self._fact(k)[0] == facts[k][0])
        for module in self._facts.keys() & shared.keys():
            self._facts[module].update(shared[module])
        self._facts = shared | self._facts
        self._unparsed |= other._unparsed.difference(differing)
        self.take_over(other, changed)
        return changed

    def _differing(self, other: "World") -> list[str]:
        """The modules of which another world has facts that may not hold here."""
        ours, theirs = self.roots, other.roots
        edited = ours.edited_since(theirs)
        if edited is None:  # a name that has no entry may have become a folder
            entries = ((each, ours.entry(each)) for each in other._facts.keys() - _SEARCHED.keys())
            edited = {each for each, entry in entries if not entry or entry != theirs.entry(each)}
        for name, role in _SEARCHED.items():
            was, now = theirs.modules(role), ours.modules(role)
            edited.update([name] * (was is not now and was != now))
        return sorted(other._facts.keys() & {*edited, _VERSIONS})

    def _open(self, module: str) -> Snapshot | None:
        """The snapshot that has the module's bytes, once a read of all of them is recorded."""
        root = self.roots.of(module)
        return root.snapshot if self.blob(module) and root else None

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
            root = self.roots.of(name)
            return root and root.version
        if kind == "requirements":
            root = self.roots.of(name)
            return root and root.snapshot.manifest.requirements
        if kind == "moved":
            return dict(self._earlier.moves).get(Import(name, 0, member or None))
        if kind == "edited":
            return name in self._earlier.edited
        if kind == "shipped":
            return module in self._own and self._own[module].is_shipped
        if kind == "meant":
            return self._own[module].meant if module in self._own else ()
        if kind == "entered":
            return module in self._own and self._own[module].is_entered
        if kind == "modules":
            return tuple(sorted(self.roots.modules(_SEARCHED[module])))
        if kind in ("spelling", "spelt"):
            snapshots = self.roots.snapshots(_SEARCHED[module])
            hits = (hit for each in snapshots for hit in each.spelling(name, member))
            return any(hits) if kind == "spelt" else tuple(sorted({*hits}))
        if kind == "naming":
            own, holding = self.roots.downstream, self.holding(words(name.encode()))
            shipped = (each for each in holding if self._own[each].is_shipped)
            return tuple(sorted(each for each in shipped if spells(own.code(each), name)))
        if kind == "stub":
            return self._stub_has(module, name)
        if kind in ("blob", "module"):
            if entry := self.roots.entry(module):
                return entry.blob if kind == "blob" else (entry.kind, entry.is_package)
            is_folder = not module.startswith(STANDARD) and module in self.roots.folders
            return ("folder", True) if kind == "module" and is_folder else None
        facts = self._interfaces.get(module) or self._interface(module)
        match kind:
            case "name":
                return facts.names.get(name, UNBOUND)
            case "member":
                return facts.members.get(name, {}).get(member)
            case "holders":
                return tuple(owner for owner, own in facts.members.items() if name in own)
            case "header" | "needs":
                return getattr(facts, kind)
            case "steps" | "setter" | "rest" | "outline":
                root = self.roots.of(module)
                if root is None or name not in facts.functions:
                    return ()
                return of_function(root.snapshot, module, facts, (kind, name, member))
        return getattr(facts, _TABLES[kind]).get(name)

    def _interface(self, module: str) -> Interface:
        root, entry = self.roots.of(module), self.roots.entry(module)
        readable = entry is not None and entry.kind != "compiled"
        facts = root.snapshot.interface(module) if root and readable else Interface()
        self._interfaces[module] = facts
        if facts.header.error:
            self._unparsed.add(module)
        return facts

    def _stub_has(self, module: str, name: str) -> bool | None:
        root, entry = self.roots.of(module), self.roots.entry(module)
        if not (root and entry and entry.stub):
            return None
        stub = root.snapshot.stub(module)
        is_partial = stub.header.error or stub.header.stars or "__getattr__" in stub.names
        return name in stub.names or (None if is_partial else False)

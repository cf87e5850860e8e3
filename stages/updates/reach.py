"""From a project's files to every module of its dependencies that it can reach, and the way there.

The search takes the surest ways first, and among those the shortest.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from stages.index.parse import decode_lines
from stages.index.tokens import code_of, words
from stages.model.library import COMMAND_GROUPS, LOADED_WITH_PACKAGE
from stages.model.manifest import Entry, Manifest
from stages.model.report import Link
from stages.updates.links import Links, Mention


class Way(IntEnum):
    """How sure it is that a module is loaded. A chain is as sure as its weakest link."""

    ON_IMPORT = 0  # by the project's own lines, top-level imports and plug-ins' entry points
    LATER = 1  # by an import in a dependency's function
    OPTIONAL = 2  # by an import whose failure a dependency may handle
    NAMED = 3  # by a string in a dependency, or by one of its commands


class EntryPoint(NamedTuple):
    group: str
    name: str
    module: str
    text: str


class Installed(NamedTuple):
    """A package as it is in the new world, or as it was if it left."""

    manifest: Manifest
    read: Callable[[str], bytes]  # by blob id
    entry_points: tuple[EntryPoint, ...] = ()


class Step(NamedTuple):
    """The last link on the way to a module."""

    way: Way
    depth: int
    owner: str  # the project's name, or a package's
    origin: str  # a module of that package; else a path in the project, or an entry point's text
    line: int


class Reach:
    """`files` has the source of each of the project's files by path, the shipped ones first.

    `scan` is `links_of`, which the caller may cache between searches.
    """

    def __init__(
        self,
        project: str,
        files: Mapping[str, bytes],
        packages: Mapping[str, Installed],
        scan: Callable[[bytes], Links],
    ) -> None:
        self.steps: dict[str, Step] = {}  # by module
        # By reached module, or "" for the project: each that it imports, and if at the top level.
        self.imports: dict[str, dict[str, bool]] = defaultdict(dict)
        self.unresolved: set[tuple[str, str]] = set()  # an owner, and a module that no package has
        self.owners = {m: n for n, each in [*packages.items()][::-1] for m in each.manifest.modules}
        self._project = project
        self._files = files
        self._packages = packages
        self._homes = {p: n for n, each in packages.items() for p in each.manifest.packages}
        self._queue: list[tuple[Way, int, int, str, Step]] = []
        self._count = 0
        self._scan = scan
        self._named: set[str] = set()
        self._asked = words(b"\n".join(map(code_of, files.values())))
        self._unasked: dict[str, list[tuple[str, Step]]] = defaultdict(list)
        self._plug_ins: dict[str, list[str]] = defaultdict(list)
        for name, package in packages.items():
            for each in package.entry_points:
                if each.group in COMMAND_GROUPS:
                    self._add(each.module, Step(Way.NAMED, 1, name, each.text, 0))
                else:
                    self._plug_ins[each.group].append(each.module)
        for path, source in files.items():
            self._follow(Step(Way.ON_IMPORT, 0, project, path, 0), scan(source), "")
        while self._queue:
            *_, module, step = heapq.heappop(self._queue)
            if module not in self.steps:
                self.steps[module] = step
                self._visit(module, step)

    def owner(self, module: str) -> str | None:
        """The package that has a module, or would have it."""
        if module in self.owners:
            return self.owners[module]
        while module and module not in self._homes:
            module = module.rpartition(".")[0]
        return self._homes.get(module)

    def scan(self, module: str) -> None:
        """Fill in `imports` for a module that is not reached."""
        home = _home(module, self._entry(module))
        for mention in filter(_is_import, self._scan(self._source(module)).mentions):
            self._note(module, mention, self._targets(mention, home))

    def chain(self, module: str) -> tuple[Link, ...]:
        """From the project's own line, or from a command, to the module."""
        links: list[Link] = []
        while step := self.steps.get(module):
            is_module = bool(step.line) and step.owner != self._project
            if not step.line:
                path, text = "entry_points.txt", step.origin
            else:
                path = self._entry(step.origin).path if is_module else step.origin
                source = self._source(step.origin) if is_module else self._files[path]
                text = "".join(decode_lines(source)[step.line - 1 : step.line])
            links.append(Link(step.owner, path, step.line, text.strip(), module))
            module = step.origin if is_module else ""
        return tuple(reversed(links))

    def _visit(self, module: str, step: Step) -> None:
        here = Step(step.way, step.depth, self.owners[module], module, 0)
        self._follow(here, self._scan(self._source(module)), _home(module, self._entry(module)))

    def _follow(self, here: Step, links: Links, home: str) -> None:
        is_own = here.owner == self._project
        for mention in links.mentions:
            step = here._replace(depth=here.depth + 1, line=mention.line)
            if "." in mention.module or links.loads_entry_points or is_own:
                for module in self._plug_ins.get(mention.module, ()):
                    self._add(module, step)
            if mention.manner == "listed" and not is_own:
                continue
            targets = self._targets(mention, home)
            if is_own or mention.manner not in ("dotted", "main"):
                self._note("" if is_own else here.origin, mention, targets)
            if not targets and not mention.module.startswith("."):
                self.unresolved.add((here.owner if _is_import(mention) else "", mention.module))
            if is_own and not _is_import(mention):
                targets += self._loaded_with(targets)
            for target in targets:
                self._take(target, mention, step, is_lazy=links.is_lazy)

    def _note(self, module: str, mention: Mention, targets: Sequence[str]) -> None:
        own, is_top = self.imports[module], mention.manner in ("import", "optional", "typing")
        own.update({each: is_top or own.get(each, False) for each in targets})

    def _take(self, target: str, mention: Mention, step: Step, *, is_lazy: bool) -> None:
        manner, is_own = mention.manner, step.owner == self._project
        if manner == "typing" and not is_lazy:
            return
        if is_own:
            self._add(target, step)
        elif manner in ("typing", "dotted"):  # a table from names to modules, of which few are used
            self._add(target, step._replace(way=Way.NAMED))
            later = target, step._replace(way=max(step.way, Way.LATER))
            for name in mention.names:
                if name in self._asked:
                    self._add(*later)
                else:
                    self._unasked[name].append(later)
        elif manner != "main":
            self._add(target, step._replace(way=max(step.way, _WAYS[manner])))
            is_outside = self.owner(target) != step.owner
            for name in mention.names if is_outside and step.way < Way.NAMED else ():
                self._asked.add(name)
                for each in self._unasked.pop(name, ()):
                    self._add(*each)

    def _add(self, module: str, step: Step) -> None:
        while module:  # importing a module imports its packages too
            if module in self.owners and module not in self.steps:
                self._count += 1
                heapq.heappush(self._queue, (step.way, step.depth, self._count, module, step))
            module = module.rpartition(".")[0]

    def _targets(self, mention: Mention, home: str) -> list[str]:
        """The modules that it leads to. One that an import asks for need not exist."""
        name = mention.module.lstrip(".")
        if level := len(mention.module) - len(name):
            above = home.split(".")[: home.count(".") + 2 - level] if home else []
            name = ".".join([*above, *filter(None, [name])]) if above else ""
        if not _is_import(mention):
            while name and name not in self.owners and name not in self._homes:
                name = name.rpartition(".")[0]
            # `"redis.conf"` is more likely a file than a name in the package `redis`.
            is_file = (
                "." not in name and mention.module.count(".") == 1 and mention.module.islower()
            )
            return [name] if name and not (is_file and mention.manner == "dotted") else []
        inner = (f"{name}.{each}" for each in mention.names)
        found = [each for each in inner if each in self.owners or each in self._homes]
        return [name, *found] if self.owner(name) else found

    def _loaded_with(self, targets: Sequence[str]) -> Iterator[str]:
        """The modules that a framework loads by convention from a package that settings name."""
        names = [n for key, own in LOADED_WITH_PACKAGE.items() if key in self.owners for n in own]
        for package in {each.removesuffix(".apps") for each in targets} - self._named:
            self._named.add(package)
            starts = tuple(f"{package}.{name}." for name in names)
            if package in self.owners and starts:
                modules = self._packages[self.owners[package]].manifest.modules
                yield from (module for module in modules if f"{module}.".startswith(starts))

    def _entry(self, module: str) -> Entry:
        return self._packages[self.owners[module]].manifest.modules[module]

    def _source(self, module: str) -> bytes:
        blob = self._entry(module).blob
        return self._packages[self.owners[module]].read(blob) if blob else b""


_WAYS = {
    "import": Way.ON_IMPORT,
    "later": Way.LATER,
    "loaded": Way.LATER,
    "optional": Way.OPTIONAL,
}


def _is_import(mention: Mention) -> bool:
    return mention.manner not in ("loaded", "dotted", "listed")


def _home(module: str, entry: Entry) -> str:
    """The package from which its relative imports start."""
    return module if entry.is_package else module.rpartition(".")[0]

"""Which file of a project an import means. That depends on where the importing file lies."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from stages.model.manifest import Entry
from stages.verify.imports import Wanted
from stages.verify.listing import Listing


class SearchPath:
    """Stands for `sys.path` as pytest, `python script.py` and an installed member have it.

    `projects` gives the folders that hold packages, for the folder of each project below the root.
    `installed` has the top-level names that the project ships.
    """

    def __init__(
        self,
        listing: Listing,
        modules: Mapping[str, Entry],
        projects: Mapping[str, tuple[str, ...]],
        installed: set[str],
        upstream: Sequence[str],
    ) -> None:
        self._files = listing.files
        self._modules = modules
        self._projects = projects
        self._installed = installed
        self._upstream = upstream
        self._by_stem = {
            entry.path.rpartition(".")[0].removesuffix("/__init__"): name
            for name, entry in modules.items()
        }

    def meant(self, module: str, imports: Sequence[Wanted]) -> dict[str, str]:
        """The names that it imports which are other modules for it than for the root."""
        entry, found = self._modules[module], dict[str, str]()
        above = _folders_above(entry.path)
        own = next((self._projects[each] for each in above if each in self._projects), ())
        beside = [] if entry.is_shipped else [*self._beside(above)]
        for wanted in imports if own or beside else ():
            top = wanted.module.partition(".")[0]
            if not top or top in sys.stdlib_module_names or wanted.reaches(self._upstream):
                continue
            # A folder of tests that is called after a package is not meant to hide it.
            folders = own if top in self._installed else (*beside, *own)
            if start := next(self._starts(module, folders, wanted), ""):
                found |= {name: start + name for name in _packages_of(wanted.module)}
        return found

    def loaded(self, module: str, imports: Sequence[Wanted], meant: dict[str, str]) -> set[str]:
        """The project's modules that its imports load."""
        found = set()
        for wanted in imports:
            name = wanted.module.lstrip(".")
            if level := len(wanted.module) - len(name):
                parts = module.split(".")
                keep = max(len(parts) - level + self._modules[module].is_package, 0)
                name = ".".join([*parts[:keep], *filter(None, [name])])
            else:
                name = meant.get(name, name)
            found |= {*_packages_of(name), *(f"{name}.{n}".lstrip(".") for n in wanted.names)}
        return {name for name in found if name in self._modules}

    def _beside(self, above: list[str]) -> Iterator[str]:
        """What pytest adds for the file, a script's own folder, and what each conftest.py adds."""
        plain = [each for each in above if f"{each}__init__.py" not in self._files]
        yield from plain[:1]
        yield above[0]
        for folder in above:
            if f"{folder}conftest.py" in self._files:
                yield from [each for each in plain if folder.startswith(each)][:1]

    def _starts(self, module: str, folders: Sequence[str], wanted: Wanted) -> Iterator[str]:
        """For each folder that has the import, what its module's name has before the spelt one."""
        for folder in folders:
            for name in (each for dotted in wanted.dotted for each in _packages_of(dotted)):
                real = self._by_stem.get(folder + name.replace(".", "/"), "")
                if real.endswith(name) and real != module:
                    yield real.removesuffix(name)


def _folders_above(path: str) -> list[str]:
    """The nearest first, and the root last."""
    return [*accumulate((f"{part}/" for part in path.split("/")[:-1]), initial="")][::-1]


def _packages_of(name: str) -> list[str]:
    return [*accumulate(name.split("."), "{}.{}".format)]

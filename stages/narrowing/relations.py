"""The modules that may add to the entries of the relations that some units have read."""

import heapq
import re
from collections.abc import Iterable

from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.selection import has_computed_base
from stages.narrowing.spelling import spelling_of, stored_values
from stages.narrowing.text import plain
from stages.verify.imports import imports_in
from stages.verify.modules import is_within
from stages.world import Read, World

_TOP_LEVEL = re.compile(rb"\n((?:from|import)\b(?>[^\n(]++|\([^)]*+\))*+)")


def contributors(corpus: Corpus, reads: Iterable[Read]) -> set[str]:
    """For the patches and subclasses among `reads`."""
    world = corpus.world
    owners: dict[str, set[str]] = {}  # by the name that may be patched
    used, extended = dict[str, set[str]](), set[str]()
    for table, _, key, _ in reads:
        ref = Ref(*key.partition(":")[::2])
        if table == "patches":
            owners.setdefault(ref.last, set()).add(ref.owner.last)
        elif table == "hosts":
            used.setdefault(Ref("", ref.name.partition(".")[0]).last, set()).add(ref.module)
        elif table == "subclasses":
            extended.add(ref.last)
    heirs = corpus.descendants(heir for each in extended for heir in corpus.heirs(each))
    found = {home for each in heirs for home in corpus.homes(each)}
    for module in corpus.own:
        words = world.words(module)
        is_patcher = any(_may_patch(corpus, module, n, owners[n]) for n in words & owners.keys())
        hosted = words & used.keys() and stored_values(world, module) & used.keys()
        found.update(
            *(used[name] for name in hosted)
        )  # the join takes a host only from a module that it has
        if is_patcher or hosted or (extended and has_computed_base(corpus.own[module])):
            found.add(module)
    return found.intersection(world.roots.downstream.manifest.checked_modules)


def _may_patch(corpus: Corpus, module: str, name: str, owners: set[str]) -> bool:
    """Whether it stores the name on a module, or on what may be one of these classes."""
    own = spelling_of(corpus.world, module)
    if name in own.patched and own.calls_a_patcher:
        return True
    stored_on = {owner for owner, target, _ in own.patches if target == name}
    classes = {owner for owner in stored_on if corpus.homes(owner)}
    return bool(stored_on - classes or classes & owners or ("" in owners and stored_on))


def way_in(world: World, module: str) -> set[str] | None:
    """The modules whose guards decide one way to a module, from one that nothing imports.

    If they let it run, it runs. A way of top-level imports has none, and comes first.
    """
    queue, seen = [(0, module, frozenset[str]())], set[str]()
    while queue:
        cost, here, guarding = heapq.heappop(queue)
        if here in seen:
            continue
        seen.add(here)
        found = importers(world, here)
        if not found:
            return set(guarding)
        for each, is_plain in found.items():
            if is_plain:
                heapq.heappush(queue, (cost + 1, each, guarding))
            else:
                heapq.heappush(queue, (cost + len(world.source(each)), each, guarding | {each}))
    return None


def importers(world: World, module: str) -> dict[str, bool]:
    """Each shipped module that may import it, and whether it surely does at its top level."""
    modules, name = world.roots.downstream.manifest.modules, module.rpartition(".")[2]
    found: dict[str, bool] = {}
    for other in world.roots.downstream.manifest.checked_modules:
        if (
            is_within(other, module)
            or not modules[other].is_shipped
            or name not in world.words(other)
        ):
            continue
        home = other if modules[other].is_package else other.rpartition(".")[0]
        for level, path, is_plain in world.of_code(_imported, other):
            above = home.split(".")[: home.count(".") + 2 - level] if level else []
            if is_within(".".join([*above, path]), module):
                found[other] = is_plain or found.get(other, False)
    return found


def _imported(code: bytes) -> list[tuple[int, str, bool]]:
    """The level and the path of each import, and whether no block is around it."""
    code = plain(code)
    top = b"\n".join(_TOP_LEVEL.findall(b"\n" + code))
    return [
        (len(name) - len(name.lstrip(".")), name.lstrip("."), text is top)
        for text in (code, top)
        for each in imports_in(text)
        for name in each.dotted
    ]

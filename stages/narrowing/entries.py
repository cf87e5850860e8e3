"""The functions that do something new with a function or object that downstream may hand them.

The rules look at a call only if its callee's module, or a base's, is edited. So those are the
candidates, and each is followed in both worlds. Where they are many, what the edits themselves
handle is followed first: if none of that meets a new use, nothing else can.
"""

import re
from collections.abc import Iterable, Iterator

from stages.evidence import handed
from stages.evidence.change import Change
from stages.index import diffs
from stages.model.expr import Global, Param
from stages.model.verdict import Ref
from stages.narrowing.corpus import Corpus
from stages.narrowing.handling import handled_otherwise
from stages.narrowing.sight import Sight
from stages.narrowing.taints import Level, Taint, TooWide, of_definition
from stages.semantics.infer import members, signatures
from stages.semantics.values import Function, Instance
from stages.world import World

MAX_FOLLOWED = 2_000_000  # for each parameter or attribute that is followed, its module's bytes

_ADDS = rb"(?:\[.*\])?\.(?:%b)\(" % "|".join(handed.ADDING).encode()
# A value that cannot be the very thing that a function was given: a result, a member, a constant.
_MADE = re.compile(
    rb"(?!(?:[\w.]*\.)?(?:%b|get|pop)\()[\w.]+\(.*\)|(?!self\.)\w+(?:\.\w+)+|[\d.]+|None|True|False"
    rb"|\[\]|\{\}" % "|".join(handed.COPYING).encode()
)


def of_change(change: Change, corpus: Corpus, sight: Sight) -> Iterator[Taint]:
    assert change.old
    old, demands = change.old.world, _Demands(change, corpus)
    seen = (each for each in _candidates(change, corpus) if sight.has(each.module, each.name))
    holders = [holder for module in change.changed for holder in demands.edited_holders(module)]
    reroutes = any(map(demands.reroutes, change.changed))
    if not (holders or reroutes):
        return
    functions, is_all = demands.within(seen, 0 if reroutes else demands.cost(holders))
    if not is_all:
        if not (reroutes or any(demands.grew(*each, 3) for each in holders)):
            return
        others, is_all = demands.within(seen, demands.budget)
        functions += others
    if not is_all:
        raise TooWide
    for ref in filter(demands.of_function_grew, functions):
        if ref.owner.name.endswith("<locals>"):  # the facts tell what holds or returns it
            yield Taint(ref.last, Level.CALLED, home=ref.module)
        else:
            yield from of_definition(old.interface(ref.module), ref.name, Level.CALLED)


def _candidates(change: Change, corpus: Corpus) -> Iterator[Ref]:
    world = corpus.world
    for module in change.changed:
        yield from (Ref(module, name) for name in world.interface(module).functions)
    own = (Ref(m, name).last for m in change.changed for name in world.interface(m).classes)
    heirs = corpus.descendants(own)
    homes = {home for each in heirs for home in corpus.homes(each)}
    for module in sorted(filter(world.is_upstream, homes.difference(change.changed))):
        functions = world.interface(module).functions.items()
        yield from (Ref(module, n) for n, f in functions if Ref(module, f.owner).last in heirs)


class _Demands:
    def __init__(self, change: Change, corpus: Corpus) -> None:
        assert change.old
        self._corpus = corpus
        self._worlds = change.old.world, change.new.world
        self._grown: dict[tuple[Ref, str], bool] = {}
        self.budget = MAX_FOLLOWED

    def edited_holders(self, module: str) -> Iterator[tuple[Ref, str]]:
        """The parameters, attributes and globals that an edit handles in another way."""
        old, new = self._worlds
        was, now = (each.interface(module).functions for each in self._worlds)
        shared = (Ref(module, name) for name in was if name in now and "<locals>" not in name)
        for ref in (each for each in shared if old.lines(each) != new.lines(each)):
            owner = Ref(module, now[ref.name].owner)
            for source in sorted(handled_otherwise(old, new, ref), key=repr):
                if isinstance(source, Param):
                    function = Ref(module, source.function)
                    if source.name in self._parameters(function):
                        yield function, source.name
                elif isinstance(source, Global):
                    if _is_fed(new, module, source.name):
                        yield Ref(module), source.name
                elif owner.name and self._is_stored(owner, source.name):
                    yield owner, source.name

    def cost(self, holders: Iterable[tuple[Ref, str]]) -> int:
        fresh = (each for each in holders if each not in self._grown)
        return sum(len(self._worlds[1].source(ref.module)) for ref, _ in fresh)

    def within(self, functions: Iterator[Ref], cost: int) -> tuple[list[Ref], bool]:
        """The next functions, until they cost more than so much, and whether that is all."""
        found = []
        for ref in functions:
            found.append(ref)
            cost -= self.cost((ref, each) for each in self._parameters(ref))
            if cost < 0:
                return found, False
        return found, True

    def of_function_grew(self, ref: Ref) -> bool:
        return any(self.grew(ref, each, 2) for each in self._parameters(ref))

    def reroutes(self, module: str) -> bool:
        """Whether a call that is as it was may get to another function or parameter."""
        was, now = (each.interface(module) for each in self._worlds)
        for name in was.functions.keys() & now.functions.keys():
            earlier, later = ([p.name for p in f.functions[name].parameters] for f in (was, now))
            if later[: len(earlier)] != earlier:
                return True
        for name in was.classes.keys() & now.classes.keys():
            owner = Instance(Ref(module, name))
            for member in was.members[name].keys() ^ now.members[name].keys():
                found = (members.value_of(each, owner, member, False) for each in self._worlds)
                if all(isinstance(each, Function) for each in found):
                    return True
            if was.classes[name].bases != now.classes[name].bases:
                return True
        rebound = (name for name, each in was.names.items() if now.names.get(name, each) != each)
        return any(self._worlds[1].spells(module, name, "called") for name in rebound)

    def _parameters(self, ref: Ref) -> list[str]:
        """With its receiver only where downstream may pass that: `Box.step(stand_in)`."""
        was, now = (each.function(ref) for each in self._worlds)
        names = [each.name for each in now.parameters]
        is_bound = was.owner and names[:1] in (["self"], ["cls"])
        return names[1:] if is_bound and not self._corpus.is_called_unbound(ref) else names

    def _is_stored(self, owner: Ref, name: str) -> bool:
        corpus = self._corpus
        kin = corpus.ancestors(corpus.descendants([owner.last]))
        homes = sorted({owner.module}.union(*map(corpus.homes, kin)))
        return any(_is_fed(self._worlds[1], home, f"self.{name}") for home in homes)

    def grew(self, holder: Ref, name: str, depths: int) -> bool:
        """Whether what is in it, or in so many containers there, meets a use that it did not."""
        old, new = self._worlds
        if (holder, name) not in self._grown:
            self.budget -= self.cost([(holder, name)])
            if self.budget < 0:
                raise TooWide
            later = ((depth, _uses(new, holder, name, depth)) for depth in range(depths))
            gained = (now - _uses(old, holder, name, depth) for depth, now in later if now)
            self._grown[holder, name] = any(gained)
        return self._grown[holder, name]


def _uses(world: World, holder: Ref, name: str, depth: int) -> set[object]:
    return {
        (use.member, use.call and signatures.arguments_of(use.unit.scope, use.call))
        for use in handed.of_parameter(world, holder, name, depth)
    }


def _is_fed(world: World, module: str, target: str) -> bool:
    """Whether a statement may put an argument in a global, or in `self.name`."""
    if target.rpartition(".")[2].encode() not in world.source(module):
        return False
    lines, name = world.of_code(diffs.statements, module), re.escape(target.encode())
    stores = re.findall(
        rb"%b(?:%b|(?:\[.*\]|:[^=\n]+|(?:,[\w.]+)*)=(?!=)(.*))" % (name, _ADDS), lines
    )
    return any(not _MADE.fullmatch(each) for each in stores)

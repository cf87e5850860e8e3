"""Whether downstream can get to a top-level name of upstream's at all.

A verdict gets to a definition only by a name that downstream takes from its module, or through the
facts of another definition that it has got to. Much of a large upstream is out of sight in that
way: a backend that a registry loads, a command, a model. No change there alters a verdict, however
common the names of its members are.
"""

from collections.abc import Iterator
from typing import NamedTuple

from stages.model.library import IMPORTERS
from stages.model.verdict import Ref
from stages.narrowing.carriers import Carriers
from stages.narrowing.corpus import Corpus
from stages.narrowing.mentions import Mention, is_lazy
from stages.narrowing.selection import is_listed
from stages.narrowing.taints import Level, Taint
from stages.semantics.infer import call_results

# For one change. Past either, whatever is not known yet counts as in sight.
MAX_LOOKS = 150  # names that are followed
MAX_OPENED = 20  # modules that are parsed

_BY_STRING = (*IMPORTERS, "getattr", "modules")


class _Holder(NamedTuple):
    """A top-level name."""

    module: str
    name: str
    has_only_text: bool = False  # it holds a string that names the thing, as a registry does

    @property
    def taint(self) -> Taint:
        return Taint(self.name, Level.VALUE, self.module)


class Sight:
    def __init__(self, corpus: Corpus, carriers: Carriers) -> None:
        self._corpus = corpus
        self._carriers = carriers
        self._known: dict[_Holder, bool] = {}
        self._followed: dict[_Holder, list[_Holder]] = {}
        self._opened: set[str] = set()

    def has(self, module: str, name: str) -> bool:
        """`name` may be that of a member or a local, which goes with the definition around it."""
        start = _Holder(module, _top_level(name))
        if start not in self._known:
            self._known[start] = self._is_taken(start) or self._search(start)
        return self._known[start]

    def _search(self, start: _Holder) -> bool:
        way = [start]
        for held in way:  # it grows as it is walked
            if held not in self._followed:
                modules = self._corpus.may_carry(held.taint) if self._has_budget() else []
                self._opened.update(modules)
                if not self._has_budget():
                    return True
                self._followed[held] = [*dict.fromkeys(self._holders(held, modules))]
            fresh = [e for e in self._followed[held] if e not in way and self._known.get(e, True)]
            if any(map(self._is_taken, fresh)):
                return True
            way += fresh
        self._known |= dict.fromkeys(way, False)
        return False

    def _has_budget(self) -> bool:
        return len(self._followed) < MAX_LOOKS and len(self._opened) <= MAX_OPENED

    def _is_taken(self, held: _Holder) -> bool:
        """Whether it is downstream's, or downstream may name it."""
        corpus = self._corpus
        if held.module in corpus.own or self._known.get(held) or not held.name.isidentifier():
            return True
        is_named = any(
            corpus.imports.takes(module, held.taint) for module in corpus.holding(held.name)
        )
        return is_named or is_listed(corpus, held.name)

    def _holders(self, held: _Holder, modules: list[str]) -> Iterator[_Holder]:
        for module in modules:
            if self._carriers.passes_on(module, held.taint):
                yield held._replace(module=module)
            for mention in self._carriers.mentions(module, held.taint):
                holder = _Holder(module, _top_level(mention.holder))
                if (held.has_only_text or mention.is_text) and not self._looks_up(module, mention):
                    if mention.part == "name" and holder.name != "__all__":  # else it is a `str`
                        yield holder._replace(has_only_text=True)
                elif self._hands_on(module, mention):
                    yield holder

    def _looks_up(self, module: str, mention: Mention) -> bool:
        """Whether the definition that has a string may make a module or its member of it."""
        if mention.through == "?" or is_lazy(self._corpus.world.interface(module)):
            return True
        words = (word for each in _BY_STRING for word in self._corpus.imports.spellings(each))
        own = (each for word in words for each in self._carriers.index(module).get(word, ()))
        return any(each.holder == mention.holder for each in own)

    def _hands_on(self, module: str, mention: Mention) -> bool:
        """A function that declares its result gives nothing else, except to an override's check."""
        holder = Ref(module, mention.holder)
        if mention.part != "body" or self._corpus.holding(holder.last):
            return True
        return call_results.follows_body(self._corpus.world, holder)


def _top_level(name: str) -> str:
    return name.partition(".")[0].partition("#")[0]

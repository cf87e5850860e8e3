"""Starting from the change: which of downstream's modules it can concern.

Terms:

- A *taint* is a name whose meaning may differ between the worlds, with a level (`taints.py`).
- A *carrier* is a definition whose facts mention a tainted name, and that is tainted in turn: an
  alias, a subclass, a function that returns it, an attribute that holds it.

Steps:

1. `seeds.py` diffs the facts of the changed modules, and `edits.py` their statements.
2. The closure here finds carriers on both sides of the boundary, until there are no more.
   `corpus.py` chooses the files by their bytes, and `carriers.py` decides by their facts.
3. `selection.py` gives the modules of downstream that spell a taint where it matters.

Every step errs towards more modules, and gives up if the change reaches far. So this decides only
how much is checked, and never what is found.
"""

from collections.abc import Iterable, Iterator

from stages.compare import is_exposed
from stages.evidence.change import Change
from stages.narrowing import edits, seeds, selection
from stages.narrowing.carriers import Carriers
from stages.narrowing.corpus import Corpus
from stages.narrowing.selection import Concern
from stages.narrowing.taints import Level, Taint, TooWide
from stages.world import OverBudget

MAX_CHANGED = 60  # modules
MAX_SEARCHES = 250  # taints whose carriers are looked for
MAX_BY_MEMBER = 12  # modules that may carry one member
MAX_CARRYING = 50  # modules that are parsed for carriers


def concerned(change: Change, corpus: Corpus) -> dict[str, Concern] | None:
    """The modules in which a check can find anything; None if that may be any of them."""
    world = change.new.world
    modules = world.roots.downstream.manifest.checked_modules
    try:
        if len(change.changed) > MAX_CHANGED:
            return None
        closure = _Closure(corpus)
        # What is likeliest to reach too far goes first.
        closure.add(seeds.of_change(change))
        closure.add(edits.of_change(change, corpus))
        closure.add_patches()
    except (TooWide, OverBudget):
        return None
    found = selection.concerns(corpus, closure.taints)
    exposed = {m: Concern() for m in modules if m not in found and is_exposed(change, m, ())}
    return {module: found[module] for module in modules if module in found} | exposed


class _Closure:
    def __init__(self, corpus: Corpus) -> None:
        self._found: set[Taint] = set()
        self._corpus = corpus
        self._carriers = Carriers(corpus)
        self._replaced: dict[Taint, Taint] = {}
        self._searches = 0
        self._parsed: set[str] = set()

    @property
    def taints(self) -> set[Taint]:
        return self._found - self._replaced.keys()

    def add(self, taints: Iterable[Taint]) -> None:
        pending = set(taints) - self._found
        while pending:
            self._found |= pending
            searched = {each: self._search(each) for each in sorted(pending)}
            found = {heir for each in pending for heir in self._heirs(each)}
            found.update(self._replaced.values())
            for taint, modules in searched.items():
                found.update(*(self._carriers.of(module, taint) for module in modules))
            pending = found - self._found

    def add_patches(self) -> None:
        done: set[Taint] = set()
        while fresh := self.taints - done:
            done |= fresh
            self.add(new for each in fresh for new in selection.by_patches(self._corpus, each))

    def _heirs(self, taint: Taint) -> Iterator[Taint]:
        if not taint.owner and taint.level >= Level.EXTENDED:
            yield from (Taint(each, taint.level) for each in self._corpus.heirs(taint.word))

    def _search(self, taint: Taint) -> list[str]:
        if taint.level < Level.SPELT or (taint.level is Level.SPELT and not taint.home):
            return []
        modules = self._corpus.may_carry(taint)
        if taint.owner and len(modules) > MAX_BY_MEMBER:
            # Whatever has the member is an instance of its class, which may be the rarer name.
            self._replaced[taint] = Taint(taint.owner, Level.VALUE)
            return []
        self._searches += 1
        self._parsed.update(modules)
        if self._searches > MAX_SEARCHES or len(self._parsed) > MAX_CARRYING:
            raise TooWide
        return modules

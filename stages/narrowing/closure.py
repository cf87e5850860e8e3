"""The taints of a change, with those of all their carriers."""

from collections.abc import Iterable, Iterator

from stages.evidence.change import Change
from stages.narrowing import edits, seeds, selection
from stages.narrowing.carriers import Carriers
from stages.narrowing.corpus import Corpus
from stages.narrowing.sight import Sight
from stages.narrowing.taints import Level, Taint, TooWide

# Beyond these, few closures end at all, and those leave most of a whole check to do.
MAX_CHANGED = 20  # modules
MAX_SEEDS = 12  # definitions that take or give something else
MAX_SEARCHES = 45  # words that are looked for in all the source
MAX_BY_MEMBER = 12  # modules that may carry one member
MAX_CARRYING = 25  # modules that are parsed for carriers


class Closure:
    def __init__(self, corpus: Corpus) -> None:
        self._found: set[Taint] = set()
        self._corpus = corpus
        self._carriers = Carriers(corpus)
        self._sight = Sight(corpus, self._carriers)
        self._replaced: dict[Taint, Taint] = {}
        self._changed: frozenset[str] = frozenset()
        self._searched: set[str] = set()
        self._parsed: set[str] = set()
        self.holding: set[str] = set()  # modules that may call a taint by the name of a variable

    @property
    def taints(self) -> set[Taint]:
        return self._found - self._replaced.keys()

    def add_change(self, change: Change) -> None:
        if len(change.changed) > MAX_CHANGED:
            raise TooWide
        self._changed = change.changed_set
        # What is likeliest to reach too far goes first.
        first = set(seeds.of_change(change, self._sight))
        if sum(each.level >= Level.SHAPE and not each.home for each in first) > MAX_SEEDS:
            raise TooWide
        self._add(first)
        self._add(edits.of_change(change, self._corpus, self._sight))
        self._add_patches()

    def _add(self, taints: Iterable[Taint]) -> None:
        pending = set(taints) - self._found
        while pending:
            self._found |= pending
            earlier = set(self._parsed)
            self._searched.update(each.word for each in pending if each.level >= Level.CALLED)
            if len(self._searched) > MAX_SEARCHES:
                raise TooWide
            for each in sorted(pending):
                self._search(each)
            found = {heir for each in pending for heir in self._heirs(each)}
            found.update(self._replaced.values())
            # Facts may name what the bytes do not, as with a local alias, so ask of every taint.
            for module in sorted(self._parsed):
                asked = (pending if module in earlier else self._found) - self._replaced.keys()
                for each in sorted(asked):
                    found.update(self._carried(module, each))
            pending = found - self._found

    def _carried(self, module: str, taint: Taint) -> Iterator[Taint]:
        """Whether a carrier is in sight is worth asking in a module that has others out of it."""
        for holder, each in self._carriers.of(module, taint):
            is_sure = each in self._found or module not in self._changed
            if is_sure or self._sight.has(module, holder):
                yield each

    def _add_patches(self) -> None:
        done: set[Taint] = set()
        while fresh := self.taints - done:
            done |= fresh
            self._add(new for each in fresh for new in selection.by_patches(self._corpus, each))

    def _heirs(self, taint: Taint) -> Iterator[Taint]:
        if taint.home:  # its carriers are found by their facts, which tell whose name it is
            return
        if not taint.owner and (taint.level >= Level.EXTENDED or taint.level is Level.LISTED):
            yield from (Taint(each, taint.level) for each in self._corpus.heirs(taint.word))
        if not taint.owner and taint.level is Level.SHAPE and self._corpus.homes(taint.word):
            yield from (Taint(each, Level.VALUE) for each in self._corpus.class_holders)
            yield from self._corpus.makers(taint.word)

    def _search(self, taint: Taint) -> None:
        if taint.level < Level.CALLED:
            return
        modules = self._corpus.may_carry(taint)
        if taint.owner and taint.level > Level.SPELT and len(modules) > MAX_BY_MEMBER:
            # Whatever has the member is an instance of its class, which may be the rarer name.
            self._replaced[taint] = Taint(taint.owner, Level.VALUE)
            return
        self._parsed.update(modules)
        if taint.level is Level.CALLED:
            self.holding.update(modules)
        if len(self._parsed) > MAX_CARRYING:
            raise TooWide

"""Answering a question from its change, in this process if little of downstream is concerned.

`stages.narrowing` gives the modules in which anything can be found. Their verdicts also read the
relations, which come from all of downstream, so there are two ways on:

- If they are few, relate runs on them and on the modules that may add to the entries which they
  read, until no more are asked for. That needs no workers, and is the whole check.
- Else the question goes to the graph, where relate runs on all and the later stages on these.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pipeline.engine.cutoff import WorldState, blamed_on
from pipeline.engine.inline import Runner, tuned
from pipeline.engine.memo import Memo
from pipeline.engine.question import Question
from pipeline.engine.results import Results
from pipeline.engine.snapshots import StandardSnapshot, StoredSnapshot
from pipeline.engine.stages import ON_WORLDS
from pipeline.engine.timing import Clock
from pipeline.sources.blobs import GitBlobs
from pipeline.sources.load import Source
from stages.call_discover import of_callees
from stages.compare import Change
from stages.merge import Merged
from stages.model.verdict import Related, Relations
from stages.narrowing import concerned, relations
from stages.narrowing.corpus import Corpus
from stages.narrowing.selection import Concern
from stages.world import Joined, Read, Roots, World

LEAST_BYTES = 400_000  # of downstream; with fewer, a whole check costs less than the search does
MOST_BYTES = 2_000_000  # that are checked here; a module that is checked whole counts four times


class Narrowed(NamedTuple):
    modules: frozenset[str] | None = None  # None for all
    answer: Merged | None = None


def narrowed(question: Question, memo: Memo, clock: Clock) -> Narrowed:
    """A question that wants more than what is introduced needs every site."""
    is_whole = question.exhaustive or question.earlier or question.wanted.is_thorough
    if is_whole or question.wanted.fixed or "old" not in question.upstream:
        return Narrowed()
    with memo.lock, tuned(), clock.timed("index"), memo.counting(clock):
        trial = _Trial(question, memo, clock)
        if trial.size(question.downstream.manifest.checked_modules) < LEAST_BYTES:
            return Narrowed()
        with blamed_on("index", ""):
            change = trial.change()
            assert change.old
            corpus = Corpus(change.old.world)
            concerns = concerned(change, corpus)
    if concerns is None:
        return Narrowed()
    with memo.lock, tuned():
        return Narrowed(frozenset(concerns), trial.answer(concerns, corpus))


class _Trial:
    def __init__(self, question: Question, memo: Memo, clock: Clock) -> None:
        self._question = question
        self._memo = memo
        self._clock = clock
        self._downstream = self._snapshot(question.downstream)
        self._sizes = {name: len(each) for name, each in self._downstream.sources().items()}
        context, standard = [*map(self._snapshot, question.context)], StandardSnapshot(memo)
        self._worlds = {
            side: World(
                Roots(self._downstream, map(self._snapshot, sources), context, standard),
                question.settings,
            )
            for side, sources in question.upstream.items()
        }

    def size(self, modules: Iterable[str]) -> int:
        return sum(self._sizes[each] for each in modules)

    def change(self) -> Change:
        """In worlds of its own, since a check would have to hold all that it reads against new."""
        old, new = (World(each.roots, each.settings) for each in self._worlds.values())
        return Change(Joined(old, Relations()), Joined(new, Relations()))

    def answer(self, concerns: Mapping[str, Concern], corpus: Corpus) -> Merged | None:
        """None if it takes too many modules, or the change alters the relations."""
        if not concerns:
            return Merged(is_partial=True)
        related = {module for module, each in concerns.items() if not each.is_only_scanned}
        whole = self.size(module for module, each in concerns.items() if each.is_whole)
        while self.size(related.union(concerns)) + 3 * whole <= MOST_BYTES:
            results, reads, changed = self._run(concerns, sorted(related))
            joined = results.relations["new"]
            # Among few modules, a guarded import may not show in the join.
            was, now = ({m: e.imports for m, e in results.related[s].items()} for s in self._worlds)
            if results.relations["old"] != joined or was != now:
                return None
            # Whether a module runs at all matters if it has a finding, or a patch that hides one.
            keys = {key for table, _, key, _ in changed if table == "patches"}
            vital = {patch.module for key in keys for patch in joined.patches.get(key, ())}
            vital |= {module for module, each in results.compared.items() if each.differences}
            ways = [relations.way_in(corpus.world, each) for each in vital]
            if None in ways or not vital.isdisjoint(joined.reach):
                return None
            asked = relations.contributors(corpus, reads).union(vital, *filter(None, ways))
            if asked <= related:
                return results.merged and replace(results.merged, is_partial=True)
            related |= asked
        return None

    def _run(
        self, concerns: Mapping[str, Concern], related: list[str]
    ) -> tuple[Results, set[Read], set[Read]]:
        """The results, all that was read for them, and what the units that differ have read."""
        states = {side: WorldState(world) for side, world in self._worlds.items()}
        runner = Runner(states, self._question.wanted, self._memo, self._clock, exhaustive=False)
        with self._memo.counting(self._clock):
            for module in sorted(
                {*related, *concerns}
            ):  # whole and first, or some are parsed twice
                with blamed_on("index", module):
                    self._downstream.uses(module)
        relate, join, imports, calls, *last = ON_WORLDS
        results = runner.run_each([relate, join], related, Results())
        whole = sorted(module for module, each in concerns.items() if each.is_whole)
        results = runner.run_each([imports, calls], whole, results)
        with self._clock.timed(calls.name), self._memo.counting(self._clock):
            for side, world in self._worlds.items():
                joined = Joined(world, results.relations[side])
                for module in sorted(concerns.keys() - whole):
                    some = partial(of_callees, joined, module, concerns[module].callees)
                    with blamed_on(calls.name, module):
                        results.calls[side][module], read = world.recorded(some)
                    results.imports[side][module] = ()
                    results.related[side].setdefault(module, Related())
                    runner.reads[side].append(read)
        results = runner.run_each(last, sorted(concerns), results)
        reads = set[Read]().union(*runner.reads["old"], *runner.reads["new"])
        return results, reads, set[Read]().union(*states["new"].computed_reads)

    def _snapshot(self, source: Source) -> StoredSnapshot:
        return snapshot_of(source, self._memo)


def snapshot_of(source: Source, memo: Memo) -> StoredSnapshot:
    read_all = source.blobs.read_all if isinstance(source.blobs, GitBlobs) else None
    return StoredSnapshot(source.manifest, memo, source.blobs.read, read_all)

"""From a question to its answer, in two graphs: one indexes downstream, and one checks it.

The second is planned from the first, since downstream's imports tell which upstream modules are
sure to be needed. Those are indexed in parallel, and any other when a name leads there.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import msgpack
from msgspec.structs import replace

from pipeline import log
from pipeline.engine.graph import GraphBuilder, InputKeys, Lanes, lanes_of
from pipeline.engine.memo import MIB, bounded, forget, memo_of
from pipeline.engine.narrowing import narrowed, snapshot_of
from pipeline.engine.question import Question, comments_in
from pipeline.engine.results import Results
from pipeline.engine.shipping import Shipper, blobs_of
from pipeline.engine.tasks import BlobSummary, Job, TaskResult
from pipeline.engine.timing import Clock
from pipeline.schedulers import Key, Scheduler
from pipeline.sources.load import Source
from pipeline.suppressions import IgnoreComment
from stages.merge import Merged

# Each lane works through all of the change, so one is enough where that is most of the work:
# so many changed modules, and so many times as many as downstream has.
WIDE_CHANGE, WIDE_RATIO = 100, 3

Progress = Callable[[str, int, int], None]


class Plan(NamedTuple):
    """A graph that has the snapshots and the facts of a job, ready for the tasks that use them."""

    builder: GraphBuilder
    job: Job
    inputs: InputKeys
    lanes: Lanes


class Engine:
    """Runs one Session's graphs, and keeps their facts and answers. It owns the scheduler."""

    def __init__(
        self, session: str, scheduler: Scheduler, clock: Clock, progress: Progress | None = None
    ) -> None:
        self.shipper = Shipper(scheduler.shares_disk)
        self.progress = progress or (lambda label, done, total: None)
        self._session = session
        self._scheduler = scheduler
        self._clock = clock
        # By blob, the result of the task that indexed it, of which the blob weighs its share.
        self._facts: LRUCache[str, TaskResult] = bounded(
            128 * MIB, lambda each: len(each.payload.data) // len(each.summaries) + 100
        )
        self._answers: LRUCache[Key, bytes] = bounded(32 * MIB, lambda data: len(data) + 1000)

    @property
    def workers(self) -> int:
        return self._scheduler.workers

    def close(self) -> None:
        """Drop the memo, here and on the workers, and close the scheduler."""
        forget(self._session)
        self._scheduler.close(partial(forget, self._session))

    def comments(self, downstream: Source) -> tuple[IgnoreComment, ...]:
        """Downstream's `# knockon:` comments."""
        sources = snapshot_of(downstream, memo_of(self._session)).sources()
        modules = downstream.manifest.checked_modules
        return comments_in(downstream, [each for each in modules if b"knockon:" in sources[each]])

    def check(self, question: Question) -> Merged:
        modules, answer = narrowed(question, memo_of(self._session), self._clock)
        if answer is not None:
            return answer
        merged = self._on_workers(question._replace(concerned=modules))
        return replace(merged, is_partial=modules is not None)

    def _on_workers(self, question: Question) -> Merged:
        builder, last = self.check_graph(question)
        data = self._answers.get(last)
        if data is None:
            data = self._answers[last] = self.run("checking", builder)[last].payload.data
        else:
            self._clock.count("merge", hits=1)
        return merged_of(data)

    def check_all(self, phase: str, questions: Sequence[Question]) -> list[Merged]:
        """Whole checks in one graph. With enough of them, each has a worker to itself."""
        builder, keys = GraphBuilder(self._session, self.workers), []
        for at, question in enumerate(questions):
            _, job, inputs, lanes = self.plan(question, builder)
            if len(questions) >= self.workers:
                lanes = {at: question.downstream.manifest.checked_modules}
            keys.append(builder.check(job, lanes, inputs))
        results = self.run(phase, builder)
        return [merged_of(results[key].payload.data) for key in keys]

    def check_each(self, questions: Sequence[Question]) -> list[Merged]:
        """Many small questions in one graph. Each has one lane, whose worker also indexes it."""
        builder, keys = GraphBuilder(self._session, self.workers), {}
        # Those with the same upstreams are neighbours, so that few workers have to index each.
        names = [" ".join(each.manifest.name for each in q.upstream["new"]) for q in questions]
        sizes = {f"{names[at]}:{at}": _size(each) for at, each in enumerate(questions)}
        for lane, own in lanes_of(sizes, self.workers).items():
            for at in (int(each.rpartition(":")[2]) for each in own):
                job, inputs = self.shipper.job(builder, questions[at])
                modules = questions[at].downstream.manifest.checked_modules
                keys[at] = builder.check(job, {lane: modules}, inputs)
        results = self.run("checking", builder) if questions else {}
        return [merged_of(results[keys[at]].payload.data) for at in range(len(questions))]

    def index_graph(self, downstream: Source) -> GraphBuilder:
        """The first graph: tasks for the blobs of downstream that have not been indexed yet."""
        builder, entries = GraphBuilder(self._session, self.workers), downstream.manifest.modules
        blobs = {entries[module].blob: module for module in downstream.manifest.checked_modules}
        if missing := {blob: module for blob, module in blobs.items() if not self._summary(blob)}:
            ref, inputs = self.shipper.snapshot(builder, downstream, blobs_of(downstream))
            builder.index("downstream", ref, missing, inputs)
        return builder

    def check_graph(self, question: Question) -> tuple[GraphBuilder, Key]:
        """The second graph, and the key of its last task. The first one is run if it must be."""
        workers = 1 if _is_mostly_change(question) else 0
        builder, job, inputs, lanes = self.plan(question, workers=workers)
        return builder, builder.check(job, lanes, inputs)

    def plan(
        self, question: Question, builder: GraphBuilder | None = None, workers: int = 0
    ) -> Plan:
        """With a lane for each of the workers, or for so many."""
        summaries = self._summaries(question.downstream)
        builder = builder or GraphBuilder(self._session, self.workers)
        job, inputs = self.shipper.job(builder, question)
        checked = summaries if question.concerned is None else question.concerned
        imported = {name for module in checked for name in summaries[module].imports}
        imported |= {name.rpartition(".")[0] for name in imported}
        blobs, indexing = blobs_of(question.downstream), tuple[Key, ...]()
        sides = (side for side, own in question.upstream.items() for _ in own)
        sources, refs = chain(*question.upstream.values()), chain(*job.upstream.values())
        for side, source, ref in zip(sides, sources, refs, strict=True):
            entries = source.manifest.modules
            modules = sorted(entries if question.exhaustive else imported & entries.keys())
            needed = {b: m for m in modules if (b := entries[m].blob) and b not in blobs}
            blobs.update(needed)
            missing = {blob: module for blob, module in needed.items() if blob not in self._facts}
            indexing += builder.index(side, ref, missing, inputs)
        known = [each for blob in sorted(blobs) if (each := self._facts.get(blob))]
        self._clock.count("index", hits=max(len(known) - self._clock.units("index"), 0))
        inputs = inputs.plus(InputKeys(facts=indexing + builder.facts(known)))
        weights = {m: each.sites * (4 if m in checked else 1) + 1 for m, each in summaries.items()}
        return Plan(builder, job, inputs, lanes_of(weights, workers or self.workers))

    def run(
        self, phase: str, builder: GraphBuilder, on_finished: Callable[[Key], None] | None = None
    ) -> dict[Key, TaskResult]:
        """Each task's result. Progress is told in tasks, unless `on_finished` tells it."""
        tasks, waiting = builder.tasks, set(builder.tasks)

        def finished(key: Key) -> None:
            if key in waiting:
                waiting.discard(key)
                log.event("task finished", stage=tasks[key].stage, key=tasks[key].digest)
                if on_finished:
                    on_finished(key)
                else:
                    self.progress(phase, len(tasks) - len(waiting), len(tasks))

        stages = dict(Counter(label.stage for label in tasks.values()))
        log.event(
            "graph started", phase=phase, tasks=len(tasks), workers=self.workers, stages=stages
        )
        results: list[TaskResult] = self._scheduler.run(builder.graph, list(tasks), finished)
        for result in results:
            self._clock.add(result.timings)
            self._facts.update(dict.fromkeys(result.summaries, result))
        return dict(zip(tasks, results, strict=True))

    def _summaries(self, downstream: Source) -> dict[str, BlobSummary]:
        """By module. The first graph is run if any is missing."""
        entries = downstream.manifest.modules
        blobs = {module: entries[module].blob for module in downstream.manifest.checked_modules}
        known = {blob: found for blob in blobs.values() if (found := self._summary(blob))}
        if not known.keys() >= set(blobs.values()):
            for result in self.run("indexing", self.index_graph(downstream)).values():
                known |= {blob: each for blob, each in result.summaries.items() if each}
        return {module: known[blob] for module, blob in blobs.items()}

    def _summary(self, blob: str) -> BlobSummary | None:
        result = self._facts.get(blob)
        return result.summaries[blob] if result else None


def merged_of(data: bytes) -> Merged:
    merged = msgpack.decode(data, type=Results).merged
    assert merged is not None
    return merged


def _is_mostly_change(question: Question) -> bool:
    pairs = zip(question.upstream.get("old", ()), question.upstream["new"], strict=False)
    changed = sum(len(n.manifest.modules.items() - o.manifest.modules.items()) for o, n in pairs)
    own = len(question.downstream.manifest.checked_modules)
    return changed > max(WIDE_CHANGE, WIDE_RATIO * own)


def _size(question: Question) -> int:
    manifest, read = question.downstream.manifest, question.downstream.blobs.read
    return sum(len(read(manifest.modules[each].blob)) for each in manifest.checked_modules)

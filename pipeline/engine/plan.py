"""Running one Session's graphs: what to ship, what to index first, what is known already."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import msgpack
from msgspec.structs import replace

from pipeline import log
from pipeline.digests import digest
from pipeline.engine.graph import ANY_LANE, GraphBuilder, refs
from pipeline.engine.lru import Lru
from pipeline.engine.memo import MIB, forget
from pipeline.engine.snapshots import packed
from pipeline.engine.tasks import Done, Job, Located, Summary, Work
from pipeline.history.fold import Change, applied, segment_task
from pipeline.schedulers import Key, Scheduler
from pipeline.schedulers.payload import Payload
from pipeline.sources.blobs import GitBlobs
from pipeline.sources.load import Source
from pipeline.suppressions import IgnoreComment, find_comments
from stages.merge import Merged
from stages.model.difference import Wanted
from stages.model.manifest import Manifest, Settings

Progress = Callable[[str, int, int], None]

SEGMENTS_PER_WORKER = 2
MIN_SEGMENT = 25  # commits: a worker's first world costs as much as a few hundred of them
MAX_SEGMENT = 500  # with this, memory does not grow with the range


class Question(NamedTuple):
    upstream: tuple[Source, ...]  # old and new, or one world
    downstream: Source
    settings: Settings
    wanted: Wanted
    exhaustive: bool


class Engine:
    def __init__(self, session: str, scheduler: Scheduler, progress: Progress | None) -> None:
        self.work: list[Work] = []
        self._session = session
        self._scheduler = scheduler
        self._progress = progress or (lambda label, done, total: None)
        # Facts are weighed by their share of the payload that holds them.
        self._facts: Lru[str, tuple[Payload, Summary | None]] = Lru(128 * MIB)
        self._packs: Lru[str, list[Payload]] = Lru(128 * MIB)
        self._answers: Lru[str, Payload] = Lru(32 * MIB)

    def close(self) -> None:
        """Drop the memo, here and on the workers, and close the scheduler."""
        forget(self._session)
        self._scheduler.close(partial(forget, self._session))

    def comments(self, question: Question) -> tuple[IgnoreComment, ...]:
        """Index downstream, and give its `# knockon:` comments."""
        manifest, read = question.downstream.manifest, question.downstream.blobs.read
        return tuple(
            comment
            for module, summary in self._index_downstream(question).items()
            if summary.has_comments and (entry := manifest.modules[module])
            for comment in find_comments(manifest.name, entry.path, read(entry.blob))
        )

    def check(self, question: Question) -> Merged:
        builder, last = self.plan(question)
        known = self._answers.get(last[0])
        if known is None:
            known = self._run("checking", builder)[last].payload
            self._answers.put(last[0], known, len(known.data) + 1000)
        else:
            self.work.append(Work("merge", 0, hits=1))
        return msgpack.decode(known.data, type=Merged)

    def plan(self, question: Question) -> tuple[GraphBuilder, Key]:
        summaries = self._index_downstream(question)
        builder, cargo = self._builder(question)
        cargo += self._facts_for(builder, cargo, question, summaries)
        return builder, builder.check(cargo, {m: each.sites + 1 for m, each in summaries.items()})

    def history(self, question: Question, changes: Sequence[Change]) -> tuple[list[Merged], Merged]:
        """One result for each change to the question's one upstream, and the counts at the end."""
        summaries = self._index_downstream(question)
        workers, source = self._scheduler.workers, question.upstream[0]
        manifest, results, finished = source.manifest, list[Merged](), 0
        window = SEGMENTS_PER_WORKER * workers * MAX_SEGMENT
        for start in range(0, max(len(changes), 1), window):
            stretch = changes[start : start + window]
            here = question._replace(upstream=(source._replace(manifest=manifest),))
            builder, cargo = self._builder(here)
            cargo += self._facts_for(builder, cargo, here, summaries)
            sizes: dict[Key, int] = {}
            shipped = {entry.blob for entry in manifest.modules.values()}
            for segment in _cut(stretch, SEGMENTS_PER_WORKER * workers if workers > 1 else 1):
                is_last = start + sum(sizes.values()) + len(segment) == len(changes)
                sizes[
                    self._segment(
                        builder,
                        cargo,
                        source._replace(manifest=manifest),
                        segment,
                        shipped,
                        is_last,
                    )
                ] = len(segment)
                manifest = applied(manifest, *segment) if segment else manifest

            def advance(key: Key, sizes: dict[Key, int] = sizes) -> None:
                nonlocal finished
                finished += sizes.get(key, 0)
                self._progress("commits", finished, len(changes))

            done = self._run("commits", builder, advance)
            for key in sizes:
                results += msgpack.decode(done[key].payload.data, type=list[Merged])
        return results[:-1], results[-1]

    def _segment(
        self,
        builder: GraphBuilder,
        cargo: list[Key],
        source: Source,
        changes: Sequence[Change],
        shipped: set[str],
        is_last: bool,
    ) -> Key:
        located, payload = self._locate(source)
        entries = [
            *source.manifest.modules.values(),
            *(e for c in changes for e in c.modules.values() if e),
        ]
        own = [] if located.git else self._pack(source, {entry.blob for entry in entries} - shipped)
        encoded, job = msgpack.encode(changes), builder.job
        builder.job = job._replace(upstream=(located,))
        inputs = [
            str((job.settings, job.wanted, job.exhaustive, is_last)),
            payload.key,
            job.downstream.manifest,
            digest(encoded),
        ]
        key = builder.task(
            "segment",
            ANY_LANE,
            inputs,
            segment_task,
            refs(cargo + builder.data([payload, *own])),
            encoded,
            is_last,
        )
        builder.job = job
        return key

    def _index_downstream(self, question: Question) -> dict[str, Summary]:
        entries = question.downstream.manifest.modules
        blobs = {m: entries[m].blob for m in sorted(entries) if entries[m].kind == "source"}
        known = {
            blob: found[1]
            for blob in blobs.values()
            if (found := self._facts.get(blob)) and found[1]
        }
        missing = {blob: module for module, blob in blobs.items() if blob not in known}
        if missing:
            builder, cargo = self._builder(question._replace(upstream=()))
            builder.index(cargo, builder.job.downstream, missing, True)
            for done in self._run("indexing", builder).values():
                known |= {blob: each for blob, each in (done.summaries or {}).items() if each}
        return {module: known[blob] for module, blob in blobs.items()}

    def _facts_for(
        self,
        builder: GraphBuilder,
        cargo: list[Key],
        question: Question,
        summaries: dict[str, Summary],
    ) -> list[Key]:
        """Facts in hand, and tasks for the upstream modules that are sure to be needed."""
        imported = {name for summary in summaries.values() for name in summary.imports}
        imported |= {name.rpartition(".")[0] for name in imported}
        blobs = {entry.blob for entry in question.downstream.manifest.modules.values()}
        keys = []
        for source, located in zip(question.upstream, builder.job.upstream, strict=True):
            entries = source.manifest.modules
            modules = sorted(entries if question.exhaustive else imported & entries.keys())
            needed = {
                entries[m].blob: m
                for m in modules
                if entries[m].blob and entries[m].blob not in blobs
            }
            blobs.update(needed)
            missing = {blob: module for blob, module in needed.items() if blob not in self._facts}
            keys += builder.index(cargo, located, missing, False)
        found = [facts[0] for blob in sorted(blobs) if (facts := self._facts.get(blob))]
        indexed = sum(len(work.computed) for work in self.work if work.stage == "index")
        self.work.append(Work("index", 0, hits=max(len(found) - indexed, 0)))
        return keys + builder.data({payload.key: payload for payload in found}.values())

    def _builder(self, question: Question) -> tuple[GraphBuilder, list[Key]]:
        sources = (*question.upstream, question.downstream)
        located, payloads = zip(*map(self._locate, sources), strict=True)
        job = Job(
            self._session,
            located[:-1],
            located[-1],
            question.settings,
            question.wanted,
            question.exhaustive,
        )
        builder, cargo, shipped = (
            GraphBuilder(job, self._scheduler.workers),
            list(payloads),
            set[str](),
        )
        for source, place in zip(sources, located, strict=True):
            if place.git is None:
                blobs = {entry.blob for entry in source.manifest.modules.values()}
                cargo += self._pack(source, blobs - shipped)
                shipped |= blobs
        return builder, builder.data(cargo)

    def _locate(self, source: Source) -> tuple[Located, Payload]:
        data = msgpack.encode(_content(source.manifest), order="deterministic")
        payload = Payload(f"manifest-{digest(data)}", data)
        git = (
            source.blobs
            if isinstance(source.blobs, GitBlobs) and self._scheduler.shares_disk
            else None
        )
        return Located(payload.key, git), payload

    def _pack(self, source: Source, blobs: set[str]) -> list[Payload]:
        listed = sorted(blobs - {""})
        key = digest(*listed)
        packs = self._packs.get(key)
        if packs is None:
            packs = list(
                packed(listed, source.blobs.read, compress=not self._scheduler.shares_disk)
            )
            self._packs.put(key, packs, 1000 + sum(len(pack.data) for pack in packs))
        return packs

    def _run(
        self, label: str, builder: GraphBuilder, advance: Callable[[Key], None] | None = None
    ) -> dict[Key, Done]:
        waiting = set(builder.tasks)

        def finished(key: Key) -> None:
            if key in waiting:
                waiting.discard(key)
                log.event(
                    "task finished", stage=key[0].rpartition("-")[0], key=key[0].rpartition("-")[2]
                )
                if advance:
                    advance(key)
                else:
                    self._progress(label, len(builder.tasks) - len(waiting), len(builder.tasks))

        stages = dict(Counter(key[0].rpartition("-")[0] for key in builder.tasks))
        log.event(
            "graph started", phase=label, tasks=len(waiting), workers=builder.workers, stages=stages
        )
        results: list[Any] = self._scheduler.run(builder.graph, builder.tasks, finished)
        for key, done in zip(builder.tasks, results, strict=True):
            self.work += done.work
            if key[0].startswith("index-"):
                self._remember(done)
        return dict(zip(builder.tasks, results, strict=True))

    def _remember(self, done: Done) -> None:
        for blob, summary in (done.summaries or {}).items():
            self._facts.put(
                blob,
                (done.payload, summary),
                len(done.payload.data) // len(done.summaries or [0]) + 100,
            )


def _content(manifest: Manifest) -> Manifest:
    """Without what only names it, so that equal trees have equal keys."""
    return replace(manifest, label="", commit=None)


def _cut(changes: Sequence[Change], count: int) -> Iterable[Sequence[Change]]:
    """Contiguous segments with about as many changed modules each."""
    count = max(1, min(count, len(changes) // MIN_SEGMENT))
    totals = list(accumulate(len(change.modules) + 1 for change in changes))
    start = 0
    for number in range(1, count):
        end = next(i for i, total in enumerate(totals, 1) if total * count >= totals[-1] * number)
        if start < end < len(changes):
            yield changes[start:end]
            start = end
    yield changes[start:]

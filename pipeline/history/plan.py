"""From a range's diffs to its history: the graph of segments, and the probes after it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from msgspec import msgpack
from msgspec.structs import replace

from pipeline.digests import digest
from pipeline.engine.plan import Engine
from pipeline.engine.question import Question
from pipeline.engine.results import Side
from pipeline.engine.shipping import blobs_of
from pipeline.history.fold import applied, segment_task
from pipeline.history.reconcile import Introduced, reconciled
from pipeline.reports import assemble
from pipeline.schedulers import Key
from pipeline.sources.load import Inputs, Source
from pipeline.sources.log import CommitDiff
from stages.merge import Merged
from stages.model.manifest import Manifest
from stages.model.report import History

SEGMENTS_PER_WORKER = 2
MIN_SEGMENT = 25  # commits: a worker's first world costs as much as a few hundred of them
MAX_SEGMENT = 500  # with this, memory does not grow with the range


def history_of(
    engine: Engine, inputs: Inputs, questions: Sequence[Question], diffs: Sequence[CommitDiff]
) -> tuple[History, list[Merged]]:
    """The history of the range that `questions` ask about, and each one's counts at its end."""
    assert inputs.old
    old = inputs.old
    # What failed before a commit is an earlier commit's finding, or none of the range's.
    questions = [
        each._replace(wanted=replace(each.wanted, preexisting=False, ranked=False))
        for each in questions
    ]
    results = [_folded(engine, question, old, diffs) for question in questions]

    def probe(number: int) -> Introduced:
        new = _after(old, diffs[: number + 1])
        sides: dict[Side, tuple[Source, ...]] = {"old": (old,), "new": (new,)}
        answers = [engine.check(q._replace(upstream=sides)) for q in questions]
        found = (f for each in answers for f in each.findings if f.status == "introduced")
        return None if any(each.unreadable for each in answers) else tuple(found)

    history = assemble.history(inputs, [diff.commit for diff in diffs], results)
    counts = [last for _, last in results]
    return reconciled(history, _changing(old.manifest, diffs), probe), counts


def _folded(
    engine: Engine, question: Question, start: Source, diffs: Sequence[CommitDiff]
) -> tuple[list[Merged], Merged]:
    """A result for each diff, and the counts at the end. A long range takes several graphs."""
    results: list[Merged] = []
    finished = 0

    def count(commits: int) -> None:
        nonlocal finished
        finished += commits
        engine.progress("commits", finished, len(diffs))

    window = SEGMENTS_PER_WORKER * engine.workers * MAX_SEGMENT
    for first in range(0, max(len(diffs), 1), window):
        part, is_last = diffs[first : first + window], first + window >= len(diffs)
        results += _run_segments(engine, question, start, part, is_last, count)
        start = _after(start, part)
    return results[:-1], results[-1]


def _run_segments(
    engine: Engine,
    question: Question,
    start: Source,
    diffs: Sequence[CommitDiff],
    count_sites: bool,
    on_commits: Callable[[int], None],
) -> list[Merged]:
    """One graph's results, as `segment_task` gives them for one segment."""
    builder, job, shared, _ = engine.plan(question._replace(upstream={"new": (start,)}))
    shipped = blobs_of(start)
    segments = list(_cut(diffs, SEGMENTS_PER_WORKER * engine.workers if engine.workers > 1 else 1))
    sizes: dict[Key, int] = {}
    for segment in segments:
        entries = (entry for diff in segment for entry in diff.changed.values() if entry)
        edited = {blob for entry in entries for blob in entry.blobs}
        ref, own = engine.shipper.snapshot(builder, start, (blobs_of(start) | edited) - shipped)
        here, encoded = job._replace(upstream={"new": (ref,)}), msgpack.encode(segment)
        counts = count_sites and segment is segments[-1]
        content = [here.digest, digest(encoded), str(counts)]
        key = builder.task(
            "segment", content, shared.plus(own), segment_task, here, encoded, counts
        )
        sizes[key] = len(segment)
        start = _after(start, segment)
    results = engine.run("commits", builder, lambda key: on_commits(sizes.get(key, 0)))
    decoded = (msgpack.decode(results[key].payload.data, type=list[Merged]) for key in sizes)
    return [merged for each in decoded for merged in each]


def _cut(diffs: Sequence[CommitDiff], count: int) -> Iterator[Sequence[CommitDiff]]:
    """Up to `count` segments with about as many changed modules each."""
    count = max(1, min(count, len(diffs) // MIN_SEGMENT))
    totals = list(accumulate(len(diff.changed) + 1 for diff in diffs))
    start = 0
    for number in range(1, count):
        end = next(i for i, total in enumerate(totals, 1) if total * count >= totals[-1] * number)
        if start < end < len(diffs):
            yield diffs[start:end]
            start = end
    yield diffs[start:]


def _after(source: Source, diffs: Sequence[CommitDiff]) -> Source:
    return source._replace(manifest=applied(source.manifest, diffs))


def _changing(manifest: Manifest, diffs: Sequence[CommitDiff]) -> list[int]:
    """The numbers of the commits that change Python, the version or the requirements."""
    stated = [(manifest.version, manifest.requirements)]
    stated += [(diff.version, diff.requirements) for diff in diffs]
    return [n for n, diff in enumerate(diffs) if diff.changed or stated[n + 1] != stated[n]]

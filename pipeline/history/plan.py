"""From a range's diffs to its history: the graph of segments, and the probes after it."""

from collections.abc import Callable, Sequence
from itertools import accumulate, islice

from msgspec import msgpack
from msgspec.structs import replace

from pipeline.digests import digest
from pipeline.engine.graph import InputKeys
from pipeline.engine.plan import Engine, merged_of
from pipeline.engine.question import Question
from pipeline.engine.shipping import blobs_of
from pipeline.history.fold import applied, segment_task
from pipeline.history.reconcile import Introduced, Probes, reconciled
from pipeline.history.segments import MAX_SEGMENT, segments
from pipeline.reports import assemble
from pipeline.schedulers import Key
from pipeline.sources.load import Inputs, Source
from pipeline.sources.log import CommitDiff
from stages.merge import Merged
from stages.model.manifest import Manifest
from stages.model.report import History

SEGMENTS_PER_WORKER, SEGMENTS_PER_GRAPH = 6, 16  # of the longest kind; the larger count holds
# A probe costs the modules that differ from old's, and this for the downstream.
PROBE_COST = 10
# The search for corrections may cost this share of the commits' own edits, and at least this much.
SEARCH_SHARE, LEAST_SEARCH = 1 / 25, 1000


def history_of(
    engine: Engine, inputs: Inputs, questions: Sequence[Question], diffs: Sequence[CommitDiff]
) -> History:
    """The history of the range that `questions` ask about."""
    assert inputs.old
    old, changing = inputs.old, _changing(inputs.old.manifest, diffs)
    # What failed before a commit is an earlier commit's finding, or none of the range's.
    questions = [
        each._replace(wanted=replace(each.wanted, preexisting=False, ranked=False))
        for each in questions
    ]

    def until(question: Question, number: int) -> Question:
        return question._replace(
            upstream={"old": (old,), "new": (_after(old, diffs[: number + 1]),)}
        )

    def probed(numbers: list[int]) -> list[Introduced]:
        asked = [until(question, number) for number in numbers for question in questions]
        answers = iter(engine.check_all("probing", asked))
        return [_introduced([*islice(answers, len(questions))]) for _ in numbers]

    results = [_folded(engine, until(each, len(diffs)), diffs) for each in questions]
    history = assemble.history(inputs, [diff.commit for diff in diffs], results)
    edited = [*accumulate(len(diff.changed) for diff in diffs)]
    size = len(old.manifest.modules)
    budget = max(LEAST_SEARCH, int(sum(edited[-1:]) * SEARCH_SHARE))
    probes = Probes(probed, lambda number: PROBE_COST + min(edited[number], size), budget)
    return reconciled(history, changing, _introduced([whole for _, whole in results]), probes)


def _introduced(answers: Sequence[Merged]) -> Introduced:
    found = (f for each in answers for f in each.findings if f.status == "introduced")
    return None if any(each.unreadable for each in answers) else tuple(found)


def _folded(
    engine: Engine, whole: Question, diffs: Sequence[CommitDiff]
) -> tuple[list[Merged], Merged]:
    """A result for each diff, and that of the whole range. A long one takes several graphs."""
    (start,), results, finished = whole.upstream["old"], list[Merged](), 0

    def count(commits: int) -> None:
        nonlocal finished
        finished += commits
        engine.progress("commits", finished, len(diffs))

    window = max(SEGMENTS_PER_GRAPH, SEGMENTS_PER_WORKER * engine.workers) * MAX_SEGMENT
    for first in range(0, max(len(diffs), 1), window):
        part, is_last = diffs[first : first + window], first + window >= len(diffs)
        results += _run_segments(engine, whole, start, part, is_last, count)
        start = _after(start, part)
    return results[:-1], results[-1]


def _run_segments(
    engine: Engine,
    whole: Question,
    start: Source,
    diffs: Sequence[CommitDiff],
    is_last: bool,
    on_commits: Callable[[int], None],
) -> list[Merged]:
    """One graph's result for each diff. The last also checks the whole range, beside them."""
    builder, job, shared, _ = engine.plan(whole._replace(upstream={"new": (start,)}))
    last, probing = None, list[int]()
    if is_last:
        # Each of its lanes repeats much of the work, and the segments keep the other workers busy.
        probe = engine.plan(whole, builder, max(engine.workers // 4, 1))
        last = builder.check(probe.job, probe.lanes, probe.inputs)
        shared = shared.plus(InputKeys(facts=probe.inputs.facts))  # or they would hold the probe up
        before, after = (whole.upstream[side][0].manifest.modules for side in ("old", "new"))
        probing = [len(after.items() - before.items())] * len(probe.lanes)
    shipped, sizes = blobs_of(start), dict[Key, int]()
    for lane, segment in segments(diffs, engine.workers, probing):
        entries = (entry for diff in segment for entry in diff.changed.values() if entry)
        edited = {blob for entry in entries for blob in entry.blobs}
        ref, own = engine.shipper.snapshot(builder, start, (blobs_of(start) | edited) - shipped)
        here, encoded = job._replace(upstream={"new": (ref,)}), msgpack.encode(segment)
        content = [here.digest, digest(encoded)]
        inputs = shared.plus(own)
        key = builder.task("segment", content, inputs, segment_task, here, encoded, lane=lane)
        sizes[key] = len(segment)
        start = _after(start, segment)
    results = engine.run("commits", builder, lambda key: on_commits(sizes.get(key, 0)))
    decoded = (msgpack.decode(results[key].payload.data, type=list[Merged]) for key in sizes)
    folded = [merged for each in decoded for merged in each]
    return [*folded, merged_of(results[last].payload.data)] if last else folded


def _after(source: Source, diffs: Sequence[CommitDiff]) -> Source:
    return source._replace(manifest=applied(source.manifest, diffs))


def _changing(manifest: Manifest, diffs: Sequence[CommitDiff]) -> list[int]:
    """The numbers of the commits that change Python, the version or the requirements."""
    stated = [(manifest.version, manifest.requirements)]
    stated += [(diff.version, diff.requirements) for diff in diffs]
    return [n for n, diff in enumerate(diffs) if diff.changed or stated[n + 1] != stated[n]]

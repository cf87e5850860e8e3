"""Getting snapshots to the workers: a manifest always, and packs of what they cannot read."""

from collections.abc import Iterable

from cachetools import LRUCache
from msgspec import msgpack
from msgspec.structs import replace

from pipeline.digests import digest
from pipeline.engine.graph import GraphBuilder, InputKeys
from pipeline.engine.memo import MIB, bounded
from pipeline.engine.question import Question
from pipeline.engine.snapshots import packed
from pipeline.engine.tasks import Job, SnapshotRef
from pipeline.schedulers.payload import Payload
from pipeline.sources.blobs import MemoryBlobs
from pipeline.sources.load import Source


class Shipper:
    """Puts snapshots into graphs, and keeps their packs for the next graph."""

    def __init__(self, shares_disk: bool) -> None:
        self._shares_disk = shares_disk
        self._packs: LRUCache[str, list[Payload]] = bounded(
            256 * MIB, lambda packs: 1000 + sum(len(pack.data) for pack in packs)
        )

    def job(self, builder: GraphBuilder, question: Question) -> tuple[Job, InputKeys]:
        """The question as the workers get it, and the nodes that its snapshots need."""
        inputs, shipped = InputKeys(), dict[str, set[str]]()

        def ref_of(source: Source) -> SnapshotRef:
            nonlocal inputs
            blobs, name = blobs_of(source), source.manifest.name
            # New is sent less what old has. Else a package's packs are the same in every job.
            ref, own = self.snapshot(builder, source, blobs - shipped.get(name, set()))
            inputs = inputs.plus(own)
            shipped.setdefault(name, set() if ref.store else blobs)
            return ref

        job = Job(
            {side: tuple(map(ref_of, sources)) for side, sources in question.upstream.items()},
            ref_of(question.downstream),
            tuple(map(ref_of, question.context)),
            question.settings,
            question.wanted,
            question.exhaustive,
            question.earlier,
            None if question.concerned is None else tuple(sorted(question.concerned)),
        )
        return job, inputs

    def snapshot(
        self, builder: GraphBuilder, source: Source, blobs: Iterable[str]
    ) -> tuple[SnapshotRef, InputKeys]:
        """Add a manifest, and `blobs` too unless the workers can read them from disk."""
        # Without what only names it, so that equal trees have equal keys.
        content = replace(source.manifest, label="", commit=None)
        data = msgpack.encode(content, order="deterministic")
        manifest = Payload(f"manifest-{digest(data)}", data)
        inputs = InputKeys(manifests=builder.payloads([manifest]))
        if self._shares_disk and not isinstance(source.blobs, MemoryBlobs):
            return SnapshotRef(manifest.key, source.blobs), inputs
        packs = builder.payloads(self._packed(source, sorted(filter(None, blobs))))
        return SnapshotRef(manifest.key, None), inputs._replace(packs=packs)

    def _packed(self, source: Source, blobs: list[str]) -> list[Payload]:
        key = digest(*blobs)
        packs = self._packs.get(key)
        if packs is None:
            packs = list(packed(blobs, source.blobs.read, compress=not self._shares_disk))
            self._packs[key] = packs
        return packs


def blobs_of(source: Source) -> set[str]:
    return {blob for entry in source.manifest.modules.values() for blob in entry.blobs}

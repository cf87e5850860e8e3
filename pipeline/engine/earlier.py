"""Answering a question whose downstream has an earlier version. `stages.earlier` has the method."""

from msgspec.structs import replace

from pipeline.engine.plan import Engine
from pipeline.engine.question import Question, edited_sources
from pipeline.sources.load import Source
from stages.earlier import against_earlier
from stages.merge import Merged, ordered
from stages.model.difference import Wanted


def answer(engine: Engine, question: Question, earlier: Source | None) -> Merged:
    merged = engine.check(question)
    if earlier is None:
        return merged
    entries = question.downstream.manifest.modules
    sources = {entries[m].path: v for m, v in edited_sources(earlier, question.downstream).items()}
    if not any(each.file in sources for each in merged.findings):
        return merged
    audit = question._replace(
        upstream={"new": question.upstream["old"]},
        downstream=earlier,
        wanted=Wanted(),
        earlier=None,
    )
    failed = engine.check(audit).findings if earlier.manifest.checked_modules else ()
    return replace(merged, findings=ordered(against_earlier(merged.findings, failed, sources)))

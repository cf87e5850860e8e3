"""From an audit's inputs to a `Usage`: a graph for each downstream, and the sum of them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dask.task_spec import List, TaskRef
from msgspec import msgpack

from pipeline.engine.plan import Engine
from pipeline.engine.question import Question, question_of
from pipeline.engine.stages import STAGES, needs_of
from pipeline.request import Request
from pipeline.sources.load import Inputs, Source
from pipeline.usage.task import Surveyed, usage_task
from stages.model.report import Revision
from stages.model.usage import Dependent, Usage
from stages.usage import listed


def usage_of(engine: Engine, request: Request, inputs: Inputs) -> Usage:
    sections, surveys = [], []
    for downstream in inputs.downstreams:
        lanes = _surveyed(engine, question_of(request, inputs, downstream, ()))
        sections.append(_section(downstream, lanes))
        surveys += [lane.survey for lane in lanes]
    return Usage(
        upstream=_revision(inputs.new),
        sections=tuple(sections),
        names=listed(surveys),
        warnings=tuple(dict.fromkeys((*inputs.warnings, *_warnings(inputs, sections)))),
    )


def _surveyed(engine: Engine, question: Question) -> list[Surveyed]:
    """An audit's graph, with a survey in each lane in place of compare and merge."""
    builder, job, inputs, lanes = engine.plan(question)
    before = needs_of(STAGES["compare"])
    keys, last = builder.stages(before, job, lanes, inputs), []
    for lane, batch in lanes.items():
        needed = List(
            *(TaskRef(keys[s.name][lane if s.is_per_module else min(lanes)]) for s in before)
        )
        content, arguments = [job.digest, *batch], (job, batch, needed)
        last.append(
            builder.task(
                "usage", content, inputs, usage_task, *arguments, lane=lane, modules=len(batch)
            )
        )
    results = engine.run(f"reading {question.downstream.manifest.name}", builder)
    return [msgpack.decode(results[key].payload.data, type=Surveyed) for key in last]


def _section(downstream: Source, lanes: Sequence[Surveyed]) -> Dependent:
    unknown = sum((Counter(lane.survey.unknown) for lane in lanes), Counter[str]())
    return Dependent(
        downstream=_revision(downstream),
        sites=sum(lane.survey.sites for lane in lanes),
        unknown=dict(sorted(unknown.items(), key=lambda item: (-item[1], item[0]))),
        unreadable=tuple(sorted({file for lane in lanes for file in lane.unreadable})),
    )


def _warnings(inputs: Inputs, sections: Sequence[Dependent]) -> Iterator[str]:
    for section in sections:
        name, unknown = section.downstream.name, sum(section.unknown.values())
        if section.unreadable:
            yield f"a file that {name} needs could not be read, so it may use more than is listed"
        elif not section.sites:
            packages = ", ".join(inputs.new.manifest.packages)
            yield f"nothing in {name} uses {packages}. Are --upstream and --package right?"
        if unknown * 2 > section.sites:
            yield (
                f"{unknown:,} of the {section.sites:,} sites in {name} could not be decided, so "
                "its list says little. Give the packages that it builds on with --context."
            )


def _revision(source: Source) -> Revision:
    manifest = source.manifest
    return Revision(manifest.name, manifest.label, manifest.commit, manifest.version)

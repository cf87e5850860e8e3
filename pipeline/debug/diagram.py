"""`knockon graph`: the tasks that `check` would run, as Mermaid or DOT."""

import re
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.debug import scenes
from pipeline.debug.lab import Clock
from pipeline.engine.graph import GraphBuilder
from pipeline.engine.plan import Engine, Question
from pipeline.reports.words import count
from pipeline.request import Request
from pipeline.schedulers import Key, Scheduler

_VERIFY, _DOWNSTREAM = ("verify", 0), ("index", 0)


class Diagram(NamedTuple):
    name: str
    labels: list[tuple[str, ...]]
    edges: list[tuple[int, int]]


def planned(request: Request, scheduler: Scheduler, clock: Clock) -> list[Diagram]:
    """A diagram for each downstream. Planning indexes it, to learn what it imports."""
    inputs = scenes.pinned(request, clock)
    upstream = tuple(scenes.upstream_of(inputs).values())
    name = uuid.uuid4().hex
    engine, diagrams = Engine(name, scheduler, None), []
    try:
        for downstream in inputs.downstreams:
            wanted = scenes.wanted_by(request, inputs, downstream)
            settings = inputs.config.settings()
            builder, _ = engine.plan(
                Question(upstream, downstream, settings, wanted, request.exhaustive)
            )
            modules = sum(e.kind == "source" for e in downstream.manifest.modules.values())
            diagrams.append(_diagram(downstream.manifest.name, builder, modules))
    finally:
        engine.close()
    for work in engine.work:
        clock.seconds[work.stage] += work.seconds
        clock.units[work.stage] += len(work.computed)
    return diagrams


def mermaid(diagrams: Sequence[Diagram]) -> str:
    return "\n".join(
        ["flowchart LR", *_body(diagrams, 'subgraph d{}["{}"]', '{}["{}"]', "<br>", "-->", "end")]
    )


def dot(diagrams: Sequence[Diagram]) -> str:
    body = _body(diagrams, 'subgraph cluster_{} {{ label="{}"', '{} [label="{}"]', "\\n", "->", "}")
    return "\n".join(["digraph knockon {", "  rankdir=LR", "  node [shape=box]", *body, "}"])


def _body(
    diagrams: Sequence[Diagram], opening: str, node: str, newline: str, arrow: str, closing: str
) -> Iterator[str]:
    for number, diagram in enumerate(diagrams):
        # The name is the only text here that is not knockon's, and both languages have markup.
        yield "  " + opening.format(number, re.sub(r"[^A-Za-z0-9_.@ -]", "_", diagram.name))
        for at, label in enumerate(diagram.labels):
            yield "    " + node.format(f"t{number}_{at}", newline.join(label))
        for start, end in diagram.edges:
            yield f"    t{number}_{start} {arrow} t{number}_{end}"
        yield f"  {closing}"


def _diagram(name: str, builder: GraphBuilder, modules: int) -> Diagram:
    """Data stands for the stage that made it. An edge that a longer path implies is left out."""
    numbers = {key: at for at, key in enumerate((_VERIFY, _DOWNSTREAM, *builder.tasks))}
    labels: list[tuple[str, ...]] = [
        ("verify",),
        ("index", f"downstream, {count(modules, 'module')}"),
    ]
    before: list[set[int]] = [set(), {0}]
    edges = [(0, 1)]
    for key in builder.tasks:
        # No task is planned until downstream has been indexed.
        needs = {numbers.get(each, 1) for each in builder.graph[key].dependencies} | {1}
        implied = set().union(*(before[each] for each in needs))
        edges += [(each, numbers[key]) for each in sorted(needs - implied)]
        before.append(needs | implied)
        labels.append(_label(builder, key))
    return Diagram(name, labels, edges)


def _label(builder: GraphBuilder, key: Key) -> tuple[str, ...]:
    stage, args = key[0].rpartition("-")[0], getattr(builder.graph[key], "args", ())
    batch = next((each for each in args if type(each) is tuple), None)
    parts = [count(len(batch), "module")] if batch else []
    if stage == "index":
        sides = zip(("new", "old"), reversed(builder.job.upstream), strict=False)
        parts[:0] = [side for side, located in sides if any(each is located for each in args)]
    elif builder.workers > 1 and stage not in ("relate-join", "merge"):
        parts.insert(0, f"worker {key[1] + 1}")
    return (stage, ", ".join(parts)) if parts else (stage,)

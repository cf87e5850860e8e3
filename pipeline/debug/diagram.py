"""`knockon graph`: the tasks that `check` would run, as Mermaid or DOT."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline.debug.inspection import loaded
from pipeline.engine.graph import GraphBuilder, TaskLabel
from pipeline.engine.plan import Engine
from pipeline.engine.question import question_of
from pipeline.engine.stages import STAGES
from pipeline.engine.timing import Clock
from pipeline.reports import assemble
from pipeline.reports.words import count
from pipeline.request import Request
from pipeline.schedulers import Key


class Diagram(NamedTuple):
    name: str
    labels: list[tuple[str, ...]]
    edges: list[tuple[int, int]]


def planned(request: Request, engine: Engine, clock: Clock) -> list[Diagram]:
    """A diagram of each downstream's two graphs. The first is run, since it plans the second."""
    (inputs, _), diagrams = loaded(request, clock), []
    for downstream in filter(inputs.has_upstream, inputs.downstreams):
        graphs = []
        if assemble.needs_stages(request, inputs):
            graphs.append(engine.index_graph(downstream))
            question = question_of(request, inputs, downstream, engine.comments(downstream))
            graphs.append(engine.check_graph(question)[0])
        diagrams.append(_diagram(downstream.manifest.name, graphs))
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


def _diagram(name: str, graphs: Sequence[GraphBuilder]) -> Diagram:
    """A node for each task. An edge that a longer path implies is left out."""
    diagram = Diagram(name, [], [])
    numbers: dict[Key, int] = {}
    before: list[set[int]] = []
    for builder in graphs:
        for key, label in builder.tasks.items():
            needs = {numbers[each] for each in builder.graph[key].dependencies if each in numbers}
            implied = set().union(*(before[each] for each in needs))
            numbers[key] = len(before)
            before.append(needs | implied)
            diagram.edges.extend((each, numbers[key]) for each in sorted(needs - implied))
            diagram.labels.append(_label(label, key[1], builder.workers))
    return diagram


def _label(label: TaskLabel, lane: int, workers: int) -> tuple[str, ...]:
    parts = [label.snapshot] if label.snapshot else []
    if workers > 1 and STAGES[label.stage].is_per_module:
        parts.append(f"worker {lane + 1}")
    if label.modules:
        parts.append(count(label.modules, "module"))
    return (label.stage, ", ".join(parts)) if parts else (label.stage,)

"""What the stages after index give each other."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from pipeline.engine.stages import ON_WORLDS, Stage, needs_of
from stages.merge import Merged
from stages.model.difference import Compared
from stages.model.report import Unreadable
from stages.model.verdict import Outcome, Related, Relations

Side = Literal["old", "new"]
Outcomes = tuple[Outcome, ...]


class Results(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field for each stage: by side and then by module, as far as the stage has either."""

    related: dict[Side, dict[str, Related]] = {}
    relations: dict[Side, Relations] = {}
    imports: dict[Side, dict[str, Outcomes]] = {}
    calls: dict[Side, dict[str, Outcomes]] = {}
    compared: dict[str, Compared] = {}
    merged: Merged | None = None
    unreadable: tuple[Unreadable, ...] = ()  # the files that these stages and those before needed

    def of(self, stage: Stage) -> Any:
        return getattr(self, stage.gives)

    def outcomes(self, side: Side, module: str) -> Outcomes:
        """The verdicts of all three branches."""
        related = self.related[side][module].outcomes
        return related + self.imports[side][module] + self.calls[side][module]


def results_of(stage: Stage, output: Any, unreadable: Iterable[Unreadable]) -> Results:
    return Results(**{stage.gives: output}, unreadable=tuple(sorted(set(unreadable))))


def united(*parts: Results) -> Results:
    """The results of several stages, or of one stage for several batches of modules."""
    fields: dict[str, Any] = {}
    for stage in ON_WORLDS:
        for output in filter(None, (part.of(stage) for part in parts)):
            known = fields.setdefault(stage.gives, output)
            if known is output:
                continue
            if stage.unit == "module in a world":
                output = {side: known.get(side, {}) | each for side, each in output.items()}
            fields[stage.gives] = output if stage.unit == "run" else known | output
    unreadable = {each for part in parts for each in part.unreadable}
    return Results(**fields, unreadable=tuple(sorted(unreadable)))


def inputs_of(stage: Stage, module: str | None, results: Results) -> dict[str, Any]:
    """The fields that `stage` reads of `results`, to run on one module or on all."""
    fields = {"unreadable": results.unreadable}
    for need in needs_of(stage):
        output = results.of(need)
        if module and need.unit == "module in a world":
            output = {side: {module: each[module]} for side, each in output.items()}
        fields[need.gives] = output
    return fields

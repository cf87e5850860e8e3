"""The task that follows an audit's three branches in one lane."""

from collections.abc import Sequence

from msgspec import Struct, msgpack

from pipeline.engine.results import Results, united
from pipeline.engine.tasks import Job, TaskInputs, TaskResult, workspace
from pipeline.schedulers.payload import Payload
from stages.model.report import Unreadable
from stages.usage import Survey, survey
from stages.world import Joined


class Surveyed(Struct, frozen=True):
    survey: Survey
    unreadable: tuple[Unreadable, ...]


def usage_task(
    key: str, inputs: TaskInputs, job: Job, modules: Sequence[str], needed: Sequence[TaskResult]
) -> TaskResult:
    """The `Surveyed` of some modules, from the `Results` of the stages before compare."""
    with workspace(inputs) as at:
        with at.clock.timed("merge"), at.memo.counting(at.clock):  # which it stands in for
            given = united(*(at.memo.decoded(each.payload, Results) for each in needed))
            joined = Joined(at.runner(job).states["new"].world, given.relations["new"])
            found = survey(joined, {module: given.outcomes("new", module) for module in modules})
        at.clock.count("merge", units=len(modules))
        payload = Payload(key, msgpack.encode(Surveyed(found, given.unreadable)))
        return TaskResult(payload, at.clock.timings())

"""`knockon stage`: run up to one stage, save its unit, or run a saved unit again."""

import os
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from pipeline.debug import dump, listings, views
from pipeline.debug.dump import Dump
from pipeline.debug.inspection import (
    Inspection,
    Task,
    command_of,
    inspection_of,
    is_of_locks,
    loaded,
)
from pipeline.debug.modules import modules_meant, require_source, require_upstream
from pipeline.debug.views import View
from pipeline.engine.question import comments_in, question_of, upstream_of
from pipeline.engine.results import inputs_of
from pipeline.engine.stages import ON_WORLDS, STAGES
from pipeline.engine.timing import Clock
from pipeline.errors import KnockonError, StageError
from pipeline.request import Request
from pipeline.sources.guard import refuse_input
from pipeline.sources.load import Inputs, Source, SourceCache, accepted, listed
from pipeline.version import PYTHON, ROOT, __version__, code_digest
from stages.verify import Listings, VerifyOptions

Caller = Callable[
    [Callable[[], Any]], Any
]  # is given the unit to run, so a debugger can start there


class Ending(NamedTuple):
    """What a unit gave, or what it raised: a refusal, or a fault in knockon."""

    task: Task
    view: View | None
    error: BaseException | None = None

    @property
    def problem(self) -> str:
        if self.error is None or isinstance(self.error, KnockonError):
            return self.error.problem if self.error else ""
        place = f" on {self.task.module}" if self.task.module else ""
        what = f"{type(self.error).__name__}: {self.error}"
        return f"internal error in stage {self.task.stage}{place}: {what}"

    @property
    def traceback(self) -> tuple[str, ...]:
        """Without the folder that knockon is installed in, since it goes into bug reports."""
        if self.error is None or isinstance(self.error, KnockonError):
            return ()
        text = "".join(traceback.format_exception(self.error))
        return tuple(text.replace(f'"{ROOT}{os.sep}', '"').splitlines())


def run(request: Request, task: Task, path: str | None, clock: Clock) -> list[Ending]:
    """An ending for each downstream, up to the first that has no output. Saves a dump at `path`."""
    stage = STAGES[task.stage]
    if task.side and stage in ON_WORLDS and not stage.is_per_world:
        raise KnockonError(f"{task.stage} works on both worlds at once", "Leave out --side.")
    if task.side == "old" and command_of(request) == "audit":
        raise KnockonError("there is no old side", "Give --old or --base.")
    if task.stage == "verify" and is_of_locks(request):
        raise KnockonError("verify does not run alone on locks", "Use index, or a later stage.")
    if task.stage == "verify":
        return [_verify(request, task, path, clock)]
    if task.module and stage.unit == "run":
        raise KnockonError(
            f"{task.stage} works on the whole run", "Leave out --module, or use compare."
        )
    inputs, _ = loaded(request, clock)
    if path:
        refuse_input(path, request, inputs.config, inputs.sources, inputs.locks)
    endings: list[Ending] = []
    for downstream, module in _units(inputs, task):
        require_upstream(inputs, downstream)
        question = question_of(request, inputs, downstream, comments_in(downstream))
        inspection = inspection_of(question, clock, task.side)
        try:
            ending = _attempt(inspection, inspection.prepared(task.stage, module, task.side))
        except StageError as fault:  # on the way, so that unit takes the place of this one
            crashed = inspection.prepared(fault.stage, fault.module or None, task.side)
            ending = Ending(crashed, None, fault.__cause__)
        if path and (ending.error or not endings):
            dump.save(_recorded(inspection, ending), path)
        endings.append(ending)
        if ending.error:
            break
    return endings


def replay(saved: Dump, clock: Clock, call: Caller) -> Ending:
    read, task = dump.reader(saved), saved.task
    if task.stage == "verify":
        assert saved.listings is not None
        given = listings.restored(saved.listings, read)
        return _attempt_verify(given, saved.listings.options, task, clock, call)
    assert saved.setup is not None
    return _attempt(Inspection(saved.setup, read, clock, task.side), task, call)


def comparison(saved: Dump, ending: Ending) -> str:
    """Whether a replay ended as the run that was saved did."""
    if _ends_alike(saved, ending):
        text = "the replay ends as the saved run did"
    else:
        gave = saved.error or "the `output` in the dump"
        text = f"the replay differs from the saved run, which gave {gave}"
    if (saved.version, saved.python) != (__version__, PYTHON):
        return f"{text}; that was knockon {saved.version} on Python {saved.python}"
    return text if saved.code == code_digest() else f"{text}; knockon's code has changed since"


def _units(inputs: Inputs, task: Task) -> list[tuple[Source, str | None]]:
    of_upstream = task.stage == "index" and task.side is not None
    if task.module is None:
        checked = [*filter(inputs.has_upstream, inputs.downstreams)] or inputs.downstreams
        return [(source, None) for source in checked[: 1 if of_upstream else None]]
    sides = upstream_of(inputs, inputs.downstreams[0]).items()
    upstream = [each for side, own in sides if task.side in (None, side) for each in own]
    sources = [*inputs.downstreams, *(upstream if task.stage == "index" else ())]
    found = modules_meant(task.module, sources)
    own = [each for each in found if any(each[0] is source for source in inputs.downstreams)]
    for source, module in own:
        require_source(source, module)
    return [*own] or [(inputs.downstreams[0], found[0][1])]


def _directly(unit: Callable[[], Any]) -> Any:
    return unit()


def _attempt(inspection: Inspection, task: Task, call: Caller = _directly) -> Ending:
    try:
        if task.stage == "index":
            facts = call(lambda: inspection.facts(task.module, task.side))
            return Ending(task, views.of_index(inspection, task, facts))
        results = call(lambda: inspection.results(task))
    except StageError as fault:
        return Ending(_narrowed(task, fault.module or task.module), None, fault.__cause__)
    return Ending(task, views.of_stage(inspection, task, results))


def _narrowed(task: Task, module: str | None) -> Task:
    return Task(task.stage, module, task.side, **inputs_of(STAGES[task.stage], module, task))


def _recorded(used: Inspection, first: Ending) -> Dump:
    """The dump of an ending. Its unit runs again alone, to find all that it reads and no more."""
    alone = Inspection(used.setup, used.read, Clock(), first.task.side)
    ending = _attempt(alone, first.task)
    if first.error and not ending.error:  # it crashes only after other units, so keep theirs too
        alone, ending = used, first
    reads = {
        str(side): sorted(" ".join(filter(None, read)) for read in alone.reads(side))
        for side in alone.worlds
    }
    whole = replace(_dump_of(ending, alone.blobs), setup=alone.setup, reads=reads)
    # A search for a word reads all of upstream. Files that it only passed over are left out, once
    # a replay has shown that the unit ends the same without them.
    sides = alone.setup.upstream.values()
    ids = [{e.blob for each in own for e in each.modules.values()} for own in sides]
    for spare in (set.union(*ids), set.intersection(*ids)):
        if searched := (spare & alone.blobs.keys()) - alone.parsed:
            sources = {blob: each for blob, each in whole.sources.items() if blob not in searched}
            lean = replace(whole, searched=tuple(sorted(searched)), sources=sources)
            try:
                if _ends_alike(lean, replay(lean, Clock(), _directly)):
                    return lean
            except KnockonError:  # without them, it went on to a file that was never read
                continue
    return whole


def _verify(request: Request, task: Task, path: str | None, clock: Clock) -> Ending:
    with clock.timed("verify"):
        trees = listed(request, command_of(request), SourceCache())
    if path:
        refuse_input(path, request, trees.config, [*trees.upstream, *trees.downstreams])
    recording = listings.Recording(trees.listings, trees.options)
    ending = _attempt_verify(recording.listings, trees.options, task, clock, _directly)
    if path:
        dump.save(replace(_dump_of(ending, recording.blobs), listings=recording.saved), path)
    return ending


def _attempt_verify(
    given: Listings, options: VerifyOptions, task: Task, clock: Clock, call: Caller
) -> Ending:
    clock.count("verify", units=1)
    try:
        with clock.timed("verify"):
            found = accepted(call(lambda: STAGES["verify"].function(given, options)))
        return Ending(task, views.of_verify(task, found))
    except MemoryError:
        raise
    except Exception as error:
        return Ending(task, None, error)


def _dump_of(ending: Ending, blobs: dict[str, bytes]) -> Dump:
    return Dump(
        error=ending.problem,
        traceback=ending.traceback,
        task=ending.task,
        output=ending.view and ending.view.document,
        sources=dump.sources_of(blobs),
    )


def _ends_alike(saved: Dump, ending: Ending) -> bool:
    return (saved.error, saved.output) == (ending.problem, ending.view and ending.view.document)

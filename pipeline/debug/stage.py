"""`knockon stage`: run up to one stage, save its unit, or run a saved unit again."""

import os
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from pipeline.debug import dump, pinning, scenes, views
from pipeline.debug.dump import Dump
from pipeline.debug.lab import Clock, Crash, Lab, Task
from pipeline.debug.views import View
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.load import Inputs, Source
from pipeline.version import PYTHON, ROOT, __version__, code_digest

_BOTH_WORLDS = ("compare", "merge")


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
    if task.side and task.stage in _BOTH_WORLDS:
        raise KnockonError(f"{task.stage} works on both worlds at once", "Leave out --side.")
    if task.side == "old" and scenes.is_audit(request):
        raise KnockonError("there is no old side", "Give --old or --base.")
    if task.stage == "verify":
        return [_verify(request, task, path, clock)]
    if task.module and task.stage == "merge":
        raise KnockonError("merge works on the whole run", "Leave out --module, or use compare.")
    inputs = scenes.pinned(request, clock)
    endings: list[Ending] = []
    for downstream, module in _units(inputs, task):
        lab = scenes.lab_of(
            inputs, downstream, scenes.wanted_by(request, inputs, downstream), clock
        )
        try:
            ending = _attempt(lab, lab.prepare(replace(task, module=module)))
        except Crash as crash:
            ending = Ending(crash.task, None, crash.__cause__)
        if path and (ending.error or not endings):
            dump.save(_recorded(lab, ending), path)
        endings.append(ending)
        if ending.error:
            break
    return endings


def replay(saved: Dump, clock: Clock, call: Callable[[Callable[[], Any]], Any]) -> Ending:
    """`call` is given the unit to run, so that a debugger can start there."""
    read, task = dump.reader(saved), saved.task
    if saved.pinning is not None:
        return _attempt_verify(pinning.from_saved(saved.pinning, read), task, clock, call)
    assert saved.scene is not None
    return _attempt(Lab(saved.scene, read, clock), task, call)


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
        return [(source, None) for source in inputs.downstreams[: 1 if of_upstream else None]]
    upstream = [s for side, s in scenes.upstream_of(inputs).items() if task.side in (None, side)]
    sources = [*inputs.downstreams, *(upstream if task.stage == "index" else ())]
    found = scenes.modules_meant(task.module, sources)
    own = [each for each in found if any(each[0] is source for source in inputs.downstreams)]
    for source, module in own:
        scenes.require_source(source, module)
    return [*own] or [(inputs.downstreams[0], found[0][1])]


def _directly(unit: Callable[[], Any]) -> Any:
    return unit()


def _attempt(lab: Lab, task: Task, call: Callable[[Callable[[], Any]], Any] = _directly) -> Ending:
    try:
        output = call(lambda: lab.run(task))
    except Crash as crash:
        return Ending(crash.task, None, crash.__cause__)
    return Ending(task, views.of_stage(lab, task, output))


def _recorded(used: Lab, first: Ending) -> Dump:
    """The unit runs again alone, so that the dump has all that it reads and nothing more."""
    lab = Lab(used.scene, used.read, Clock())
    ending = _attempt(lab, first.task)
    if first.error and not ending.error:  # it crashes only after other units, so keep theirs too
        lab, ending = used, first
    reads = {
        str(side): sorted(" ".join(filter(None, read)) for read in found)
        for side, found in lab.reads.items()
    }
    whole = replace(_dump_of(ending, lab.blobs), scene=lab.scene, reads=reads)
    # A search for a word reads all of upstream. Files that it only passed over are left out, once
    # a replay has shown that the unit ends the same without them.
    ids = [{entry.blob for entry in each.modules.values()} for each in lab.scene.upstream.values()]
    for spare in (set.union(*ids), set.intersection(*ids)):
        if searched := (spare & lab.blobs.keys()) - lab.indexed:
            sources = {blob: each for blob, each in whole.sources.items() if blob not in searched}
            lean = replace(whole, searched=tuple(sorted(searched)), sources=sources)
            try:
                if _ends_alike(lean, replay(lean, Clock(), _directly)):
                    return lean
            except KnockonError:  # without them, it went on to a file that was never read
                continue
    return whole


def _verify(request: Request, task: Task, path: str | None, clock: Clock) -> Ending:
    verifier = pinning.from_request(request)
    ending = _attempt_verify(verifier, task, clock, _directly)
    if path:
        dump.save(replace(_dump_of(ending, verifier.blobs), pinning=verifier.inputs), path)
    return ending


def _attempt_verify(
    verifier: pinning.Verifier, task: Task, clock: Clock, call: Callable[[Callable[[], Any]], Any]
) -> Ending:
    try:
        with clock.unit("verify"):
            return Ending(task, views.of_verify(task, call(verifier.run)))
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

"""A Session: the workers and the memo, and from a request to a report."""

import shlex
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, Unpack

from msgspec.structs import replace

from pipeline import log
from pipeline.errors import KnockonError, StageError
from pipeline.reports import assemble
from pipeline.request import Options, Request, flags_of, request_from
from pipeline.schedulers import open_scheduler
from pipeline.sources import blobs
from pipeline.sources.load import Inputs, Source, SourceCache, commit_diffs, load
from pipeline.suppressions import IgnoreComment, apply_suppressions
from stages.model.report import History, Report

if TYPE_CHECKING:
    from distributed import Client

    from pipeline.engine.plan import Engine, Question
    from stages.merge import Merged

STAGES = ("verify", "index", "relate", "import-check", "call-discover", "compare", "merge")
Mode = Literal["check", "audit", "history"]


class Timing(NamedTuple):
    """One stage's share of a run. Its seconds are summed over the workers."""

    stage: str
    seconds: float
    units: int  # computed
    memo_hits: int


class Session:
    """Keeps the workers and the memo between calls. Use it in `with`, or call `close`.

    `scheduler` is "processes" (the default), "sync", a dask scheduler's address or a `Client`.
    `progress` is called with a label, the work done and the work in all.
    """

    # Of the last run, and not public:
    inputs: Inputs
    unrelated: tuple[str, ...] = ()  # downstreams in which nothing uses upstream

    def __init__(
        self,
        *,
        jobs: int | None = None,
        scheduler: "str | Client | None" = None,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> None:
        self.timings: tuple[Timing, ...] = ()
        self._name = uuid.uuid4().hex
        self._scheduler = open_scheduler(scheduler, jobs)
        self._progress = progress
        self._sources = SourceCache()
        self._engine: Engine | None = None
        self._closed = False

    def check(self, **options: Unpack[Options]) -> Report:
        """What the change from `old` to `new` breaks."""
        return self._report(request_from(options), "check")

    def audit(self, **options: Unpack[Options]) -> Report:
        """Everything that is broken against `new`."""
        return self._report(request_from(options), "audit")

    def history(self, **options: Unpack[Options]) -> History:
        """What each first-parent commit from `old` to `new` introduced and fixed."""
        request = request_from(options)
        with self._running(request, "history") as inputs:
            history, comments = self._history(request, inputs, from_fork_point=False)
            return assemble.shown(self._adopted(history, request, comments), request.show)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        engine, self._engine = self._engine, None
        try:
            (engine or self._scheduler).close()
        finally:
            blobs.close_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def _report(self, request: Request, mode: Mode) -> Report:
        with self._running(request, mode) as inputs:
            results: list[Merged | None] = []
            comments: tuple[IgnoreComment, ...] = ()
            unchanged = assemble.is_unchanged(inputs)
            for downstream in inputs.downstreams:
                if unchanged and not (request.exhaustive or "preexisting" in request.show):
                    results.append(None)
                    continue
                question, own = self._question(request, inputs, downstream)
                results.append(self._started().check(question))
                comments += own
            self.unrelated = assemble.unrelated(inputs, results)
            report = assemble.report(inputs, results)
            if (
                request.blame
                and inputs.old
                and any(f.status == "introduced" for f in report.findings)
            ):
                report = assemble.blamed(
                    report, self._history(request, inputs, from_fork_point=True)[0]
                )
            return assemble.shown(self._adopted(report, request, comments), request.show)

    def _history(
        self, request: Request, inputs: Inputs, *, from_fork_point: bool
    ) -> tuple[History, tuple[IgnoreComment, ...]]:
        from pipeline.history.fold import Change, applied, changing
        from pipeline.history.reconcile import Broken, anchored
        from stages.model.difference import Wanted

        assert inputs.old
        old, engine = inputs.old, self._started()
        walked = commit_diffs(inputs, from_fork_point, self._sources)
        changes = [Change(step.changed, step.version, step.commit.sha) for step in walked]
        questions, comments = [], tuple[IgnoreComment, ...]()
        for downstream in inputs.downstreams:
            question, own = self._question(request, inputs, downstream)
            wanted = Wanted(notes=question.wanted.notes)
            questions.append(question._replace(upstream=(old,), wanted=wanted))
            comments += own
        results = [engine.history(question, changes) for question in questions]
        self.unrelated = assemble.unrelated(inputs, [counts for _, counts in results])

        def since_old(number: int) -> Broken:
            new = old._replace(manifest=applied(old.manifest, *changes[: number + 1]))
            answers = [engine.check(each._replace(upstream=(old, new))) for each in questions]
            found = (f for each in answers for f in each.findings if f.status == "introduced")
            return None if any(each.unreadable for each in answers) else tuple(found)

        history = assemble.history(inputs, [step.commit for step in walked], results)
        return anchored(history, changing(old.manifest, changes), since_old), comments

    def _question(
        self, request: Request, inputs: Inputs, downstream: Source
    ) -> tuple["Question", tuple[IgnoreComment, ...]]:
        from pipeline.engine.plan import Question
        from stages.model.difference import Wanted

        config = inputs.config
        upstream = (inputs.old, inputs.new) if inputs.old else (inputs.new,)
        question = Question(upstream, downstream, config.settings(), Wanted(), request.exhaustive)
        comments = self._started().comments(question)
        # A suppression of an older finding is in use, even though that finding is not shown.
        suppresses = bool(comments or config.ignore or config.baseline)
        notes = "notes" in request.show or assemble.raises_notes(config)
        return question._replace(
            wanted=Wanted("preexisting" in request.show or suppresses, notes)
        ), comments

    def _adopted(
        self, report: assemble.R, request: Request, comments: tuple[IgnoreComment, ...]
    ) -> assemble.R:
        config = self.inputs.config
        return apply_suppressions(
            report,
            config=config,
            comments=comments,
            baseline=config.baseline,
            update_baseline=request.update_baseline,
        )

    def _started(self) -> "Engine":
        """The engine loads on first use, since a range with no Python change needs none of it."""
        if self._engine is None:
            from pipeline.engine.memo import forget
            from pipeline.engine.plan import Engine

            self._engine = Engine(self._name, self._scheduler, self._progress)
            weakref.finalize(self, forget, self._name)
        return self._engine

    @contextmanager
    def _running(self, request: Request, mode: Mode) -> Iterator[Inputs]:
        if self._closed:
            raise KnockonError("this Session is closed", "Make a new one.")
        if self._engine:
            self._engine.work.clear()
        started = time.perf_counter()
        self.inputs = load(request, mode, self._sources)
        verified = Timing("verify", time.perf_counter() - started, 1, 0)
        log.event(
            "inputs verified",
            upstream=self.inputs.new.manifest.name,
            downstreams=[each.manifest.name for each in self.inputs.downstreams],
        )
        try:
            yield self.inputs
        except StageError as error:
            if error.commit:
                request = replace(request, old=f"{error.commit}^", new=error.commit, base=None)
            module = ["--module", error.module] if error.module else []
            flags = [*module, *flags_of(request), "--dump", "knockon-dump.json"]
            command = shlex.join(["knockon", "stage", error.stage, *flags])
            place = f" on {error.module}" if error.module else ""
            raise KnockonError(
                f"internal error in stage {error.stage}{place}: {error.error}",
                f"This is a fault in knockon. Report it with the file that this writes:\n{command}",
            ) from error
        self.timings = (verified, *map(self._timing, STAGES[1:]))
        for timing in self.timings:
            log.event("stage finished", **timing._asdict())

    def _timing(self, stage: str) -> Timing:
        work = [each for each in (self._engine.work if self._engine else ()) if each.stage == stage]
        seconds = sum(each.seconds for each in work)
        return Timing(
            stage,
            seconds,
            sum(len(each.computed) for each in work),
            sum(each.hits for each in work),
        )

"""A Session: the workers and the memo, and from a request to a report."""

import shlex
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import TracebackType
from typing import TYPE_CHECKING, Self, Unpack

from msgspec.structs import replace

from pipeline import log
from pipeline.caveats import warnings_of
from pipeline.engine.timing import Clock, Timing
from pipeline.errors import KnockonError, StageError
from pipeline.history.replaced import set_apart
from pipeline.reports import assemble
from pipeline.request import BoundsOptions, DepsOptions, Options, Request, flags_of, request_from
from pipeline.schedulers import open_scheduler
from pipeline.sources import blobs, guard
from pipeline.sources.load import Command, Inputs, SourceCache, commit_diffs, load, with_edits
from pipeline.suppressions import IgnoreComment, apply_suppressions
from pipeline.suppressions.baseline import Needs
from pipeline.suppressions.scope import given, is_judged, plainer_runs
from pipeline.usage.options import UsageOptions, usage_request
from stages.model.bounds import Bounds
from stages.model.report import Finding, History, Report
from stages.model.usage import Usage

if TYPE_CHECKING:
    from distributed import Client

    from pipeline.engine.plan import Engine
    from pipeline.engine.question import Question
    from stages.merge import Merged


class Session:
    """Keeps the workers and the memo between calls. Use it in `with`, or call `close`.

    `scheduler` is "processes" (the default), "sync", a dask scheduler's address or a `Client`.
    `progress` is called with a label, the work done and the work in all.
    """

    # Of the last run, and not public:
    inputs: Inputs
    request: Request
    warnings: tuple[str, ...] = ()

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
        self._clock = Clock()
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
            questions, comments = self._questions(request, inputs)
            history = self._history(inputs, questions, from_fork_point=False)
            return set_apart(self._finished(history, request, comments, was_run=True))

    def deps(self, **options: Unpack[DepsOptions]) -> Report:
        """What a change of a lock file breaks, in the project and in its dependencies."""
        from pipeline.updates.advice import advised
        from pipeline.updates.load import load_update
        from pipeline.updates.report import placed, trimmed

        request = request_from(options)
        update = cache(partial(load_update, request, self._sources, self._progress))
        with self._running(request, lambda: update().inputs) as inputs:
            questions, comments = self._questions(request, inputs)
            found = placed(assemble.report(inputs, self._answers(inputs, questions)), update())
            report = trimmed(self._finished(found, request, comments, was_run=True))
            return advised(report, found, update(), questions, self._started, self._sources)

    def usage(self, **options: Unpack[UsageOptions]) -> Usage:
        """The names of upstream, at `new`, that the downstreams use."""
        from pipeline.usage.run import usage_of

        request = usage_request(options)
        with self._running(request, "audit") as inputs:
            usage = usage_of(self._started(), request, inputs)
            self._warn(request, usage.warnings)
            return usage

    def bounds(self, **options: Unpack[BoundsOptions]) -> Bounds:
        """Which releases of each declared dependency, or of `upstream`, work."""
        from pipeline.bounds.survey import Tools, survey

        def check(request: Request) -> tuple[Report, Inputs]:
            return self._report(request, "check"), self.inputs

        if self._closed:
            raise KnockonError("this Session is closed", "Make a new one.")
        request, engine = request_from(options), self._started()
        # The bar counts releases, and not the tasks of each one's check.
        progress, engine.progress = engine.progress, lambda label, done, total: None
        try:
            answer = survey(request, Tools(check, self._sources, progress))
        finally:
            engine.progress = progress
        self._warn(request, answer.warnings)
        return answer

    def recheck(self, edits: Mapping[str, Mapping[str, bytes]]) -> Report:
        """The last `check` again, with other bytes in some files of each downstream. For `fix`."""
        inputs, request = self.inputs, replace(self.request, update_baseline=False, blame=False)
        earlier = {each.manifest.name: each for each in inputs.downstreams} | inputs.earlier
        edited = (
            with_edits(each, edits.get(each.manifest.name, {})) for each in inputs.downstreams
        )
        return self._checked(request, inputs._replace(downstreams=tuple(edited), earlier=earlier))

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

    def _report(self, request: Request, command: Command) -> Report:
        with self._running(request, command) as inputs:
            return self._checked(request, inputs)

    def _checked(self, request: Request, inputs: Inputs) -> Report:
        was_run = assemble.needs_stages(request, inputs) or bool(inputs.earlier)
        questions, comments = self._questions(request, inputs) if was_run else ([], ())
        report = assemble.report(inputs, self._answers(inputs, questions))
        listed = (f for f in report.findings if f.severity != "note" or "notes" in request.show)
        introduces = any(finding.status == "introduced" for finding in listed)
        if request.blame and inputs.old and introduces:
            report = assemble.blamed(report, self._history(inputs, questions, from_fork_point=True))
        return self._finished(report, request, comments, was_run=was_run)

    def _answers(self, inputs: Inputs, questions: Sequence["Question"]) -> list["Merged | None"]:
        """One for each downstream: None if it has no question."""
        found = {}
        if others := [each for each in questions if each.settings.is_dependency]:
            names = (each.downstream.manifest.name for each in others)
            found = dict(zip(names, self._started().check_each(others), strict=True))
        for question in (each for each in questions if not each.settings.is_dependency):
            from pipeline.engine.earlier import answer

            name = question.downstream.manifest.name
            found[name] = answer(self._started(), question, inputs.earlier.get(name))
        return [found.get(each.manifest.name) for each in inputs.downstreams]

    def _history(
        self, inputs: Inputs, questions: Sequence["Question"], *, from_fork_point: bool
    ) -> History:
        from pipeline.history.plan import history_of

        self._started().progress("reading commits", 0, 1)
        with self._clock.timed("verify"):
            diffs = commit_diffs(inputs, from_fork_point, self._sources)
        log.event("commits read", commits=len(diffs))
        return history_of(self._started(), inputs, questions, diffs)

    def _questions(
        self, request: Request, inputs: Inputs
    ) -> tuple[list["Question"], tuple[IgnoreComment, ...]]:
        """A question for each downstream, and the ignore comments of all."""
        questions, comments = [], tuple[IgnoreComment, ...]()
        for downstream in filter(inputs.has_upstream, inputs.downstreams):
            from pipeline.engine.question import question_of

            own = () if inputs.is_dependency(downstream) else self._started().comments(downstream)
            questions.append(question_of(request, inputs, downstream, own))
            comments += own
        return questions, comments

    def _finished(
        self,
        report: assemble.R,
        request: Request,
        comments: tuple[IgnoreComment, ...],
        *,
        was_run: bool,
    ) -> assemble.R:
        """The report with its warnings, less what is suppressed or not asked for."""
        inputs: Inputs = self.inputs
        self._warn(request, warnings_of(inputs, report, was_run=was_run))
        report = apply_suppressions(
            replace(report, warnings=self.warnings),
            config=inputs.config,
            comments=comments,
            baseline=inputs.config.baseline,
            update_baseline=request.update_baseline,
            is_judged=partial(is_judged, inputs),
            given=partial(given, inputs),
            plainer=list(self._plainer(request)) if request.update_baseline and was_run else (),
        )
        return assemble.shown(report, request.show)

    def _warn(self, request: Request, warnings: tuple[str, ...]) -> None:
        self.warnings = warnings
        if request.strict and warnings:
            raise KnockonError(
                "strict refuses a run with warnings:\n" + "\n".join(warnings),
                "Mend what they name, or leave out strict.",
            )

    def _plainer(self, request: Request) -> Iterator[tuple[Needs, Finding]]:
        """What the runs that take fewer of the inputs find. Their worlds are in the memo."""
        from pipeline.engine.question import question_of

        for needs, inputs in plainer_runs(self.inputs) if self.inputs.config.baseline else ():
            for downstream in inputs.downstreams:
                merged = self._started().check(question_of(request, inputs, downstream, ()))
                yield from ((needs, finding) for finding in merged.findings)

    def _started(self) -> "Engine":
        """The engine loads on first use, since a range with no Python change needs none of it."""
        if self._engine is None:
            from pipeline.engine.memo import forget
            from pipeline.engine.plan import Engine

            self._engine = Engine(self._name, self._scheduler, self._clock, self._progress)
            weakref.finalize(self, forget, self._name)
        return self._engine

    @contextmanager
    def _running(
        self, request: Request, command: Command | Callable[[], Inputs]
    ) -> Iterator[Inputs]:
        if self._closed:
            raise KnockonError("this Session is closed", "Make a new one.")
        self._clock.reset()
        self._clock.count("verify", units=1)
        with self._clock.timed("verify"):
            self.request = request
            self.inputs = command() if callable(command) else load(request, command, self._sources)
        if request.update_baseline and (baseline := self.inputs.config.baseline):
            others = replace(self.inputs.config, baseline=None)
            guard.refuse_input(baseline, request, others, self.inputs.sources, self.inputs.locks)
        log.event(
            "inputs verified",
            upstream=self.inputs.new.manifest.name,
            downstreams=[each.manifest.name for each in self.inputs.downstreams],
        )
        try:
            yield self.inputs
        except StageError as error:
            if error.commit and self.inputs.releases:
                versions = [request.old, *(each.commit.sha for each in self.inputs.releases)]
                before = versions[versions.index(error.commit, 1) - 1]
                request = replace(request, old=before, new=error.commit)
            elif error.commit:
                request = replace(request, old=f"{error.commit}^", new=error.commit, base=None)
            module = ["--module", error.module] if error.module else []
            flags = [*module, *flags_of(request), "--dump", "knockon-dump.json"]
            advice = shlex.join(["knockon", "stage", error.stage, *flags])
            place = f" on {error.module}" if error.module else ""
            raise KnockonError(
                f"internal error in stage {error.stage}{place}: {error.error}",
                f"This is a fault in knockon. Report it with the file that this writes:\n{advice}",
            ) from error
        self.timings = self._clock.timings()
        for timing in self.timings:
            log.event("stage finished", **timing._asdict())

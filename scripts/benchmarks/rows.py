"""The rows of the speed table. Each is a measure, its figure and its target."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks import measure
from benchmarks.generate import generate
from benchmarks.locked import Locked
from benchmarks.measure import TypeChecker, knockon
from benchmarks.subject import Range, Subject
from pipeline import Session

Row = tuple[str, str, str]

_WARM_DISTANCES = {1: "the one before it", 20: "one 20 Python commits before it"}


class Measurements:
    def __init__(
        self, subject: Subject, folder: Path, ty: str | None, runs: int, size: tuple[int, int]
    ) -> None:
        self._subject = subject
        self._folder = folder
        self._ty = ty
        self._runs = runs
        self._size = size  # the modules and commits that `scale` starts from
        self._cold: dict[Range, float] = {}

    def check(self) -> Iterator[Row]:
        ratios = []
        for span in self._subject.checks:
            name = f"cold `check` of {_name(span)}"
            if not (peer := self._peer(span)):
                yield name, f"{self._cold_seconds(span):.2f} s", ""
                continue
            # In turns, so that both meet the same load. The first pair fills the disk cache.
            command = self._command("check", span)
            pairs = [(measure.seconds(command), peer.seconds()) for _ in range(self._runs + 1)][1:]
            ours, theirs = map(median, zip(*pairs, strict=True))
            self._cold[span] = ours
            ratios.append(median(one / other for one, other in pairs))
            yield name, f"{ours:.2f} s beside {theirs:.2f} s for `ty`: {ratios[-1]:.2f}", ""
        if ratios:
            target = "≤ 0.5 for commits, 1.0 for pull requests, 1.5 for upgrades"
            yield "cold `check` over `ty`, geometric mean", f"{geometric_mean(ratios):.2f}", target

    def history(self) -> Iterator[Row]:
        if span := self._subject.history:
            ours = self._median(self._command("history", span))
            figure = f"{ours:.1f} s"
            if peer := self._peer(span):
                theirs = median(peer.seconds() for _ in range(self._runs))
                figure += f": {ours / theirs:.1f} `ty` comparisons of {theirs:.2f} s"
            commits = self._subject.commits(span)
            yield f"`history` of {commits:,} commits", figure, "≤ 15 for 1,325, 70 for 6,000"

    def warm(self) -> Iterator[Row]:
        for span in self._subject.checks:
            for distance, words in _WARM_DISTANCES.items():
                if first := self._subject.earlier(span, distance):
                    warm = median(self._second(first, span) for _ in range(self._runs))
                    name = f"{_name(span)} in a warm `Session`, after {words}"
                    yield name, self._share_of_cold(warm, span), "≤ 0.1"

    def unchanged(self) -> Iterator[Row]:
        for span in self._subject.checks[-1:]:
            if quiet := self._subject.unchanged(span):
                seconds = self._median(self._command("check", quiet), warm_up=True)
                name = f"`check` of {_name(quiet)}, which changes no Python"
                yield name, self._share_of_cold(seconds, span), "< 0.2"

    def memory(self) -> Iterator[Row]:
        history = [self._subject.history] if self._subject.history else []
        for command, spans, limit in ("check", self._subject.checks, 1), ("history", history, 2):
            if spans:
                peak = max(measure.peak_bytes(self._command(command, span)) for span in spans)
                name = f"peak memory of `{command}`, all processes ({measure.MEMORY_KIND})"
                yield name, f"{peak / 1e6:,.0f} MB", f"≤ {limit} GB"

    def workers(self) -> Iterator[Row]:
        if span := self._subject.history:
            command = self._command("history", span)
            one, two = (self._median([*command, f"--jobs={jobs}"]) for jobs in (1, 2))
            figure = f"{two:.1f} s against {one:.1f} s: {one / two:.2f} times as fast"
            yield "`history` on two workers against one", figure, "≥ 1.7"

    def scale(self) -> Iterator[Row]:
        modules, commits = self._size
        usual = generate(self._scratch(), modules, commits)
        wide = generate(self._scratch(), 10 * modules, commits)
        long = generate(self._scratch(), modules, 10 * commits)
        for name, command, larger in (
            (f"{10 * modules:,} generated modules against {modules:,}", "check", wide),
            (f"{10 * commits:,} generated commits against {commits:,}", "history", long),
        ):
            small, large = (
                self._median(knockon(command, *each.flags(span)))
                for each in (usual, larger)
                for span in [each.checks[0] if command == "check" else each.history]
            )
            figure = f"{large:.2f} s against {small:.2f} s: {large / small:.1f} times"
            yield f"`{command}` of {name}", figure, "≤ 12"

    def _command(self, command: str, span: Range) -> list[str]:
        return knockon(command, *self._subject.flags(span))

    def _median(self, command: list[str], *, warm_up: bool = False) -> float:
        return median([measure.seconds(command) for _ in range(self._runs + warm_up)][warm_up:])

    def _cold_seconds(self, span: Range) -> float:
        if span not in self._cold:
            self._cold[span] = self._median(self._command("check", span), warm_up=True)
        return self._cold[span]

    def _share_of_cold(self, seconds: float, span: Range) -> str:
        return f"{seconds:.2f} s: {seconds / self._cold_seconds(span):.2f} of the cold time"

    def _second(self, first: Range, second: Range) -> float:
        with Session() as session:
            session.check(**self._subject.options(first))
            started = time.perf_counter()
            session.check(**self._subject.options(second))
            return time.perf_counter() - started

    def _peer(self, span: Range) -> TypeChecker | None:
        return TypeChecker(self._ty, self._subject, span, self._scratch()) if self._ty else None

    def _scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))


def deps_rows(subject: Locked, runs: int) -> Iterator[Row]:
    command, env = subject.command, subject.environment
    peak = measure.peak_bytes(command, env)  # first, as it fills the disk cache
    seconds = median(measure.seconds(command, env=env) for _ in range(runs))
    name = f"`deps` of {subject.packages} locked packages, {subject.bumps} of them bumped"
    yield name, f"{seconds:.1f} s", "< 15 s"
    name = f"peak memory of `deps`, all processes ({measure.MEMORY_KIND})"
    yield name, f"{peak / 1e6:,.0f} MB", "< 1 GB"


def wheel_rows(old: str, new: str, downstream: str, runs: int) -> Iterator[Row]:
    command = knockon("check", f"--old={old}", f"--new={new}", f"--downstream={downstream}")
    peak = measure.peak_bytes(command)
    name = f"`check` of `{Path(downstream).name}` against `{Path(new).name}`"
    seconds = median(measure.cpu_seconds(command) for _ in range(runs))
    yield name, f"{seconds:.1f} CPU seconds, {peak / 1e6:,.0f} MB", "≤ 15 s, 1 GB"


def _name(span: Range) -> str:
    return f"`{span.new[:10]}`"

"""What to do about a break: hold the moved package back, or update the dependency that it breaks.

Both searches halve a list of releases. So each answer is checked, and so is its neighbour, but a
break that comes and goes may hide a better one. `bounds` judges every release.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace
from packaging.version import Version

from pipeline.engine.plan import Engine
from pipeline.engine.question import Question
from pipeline.errors import KnockonError
from pipeline.locks.fetch import releases
from pipeline.sources.cache import SourceCache
from pipeline.sources.load import Source
from pipeline.suppressions.results import Key, key_of
from pipeline.updates.load import Update
from stages.model.difference import Wanted
from stages.model.report import Advice, Finding, Report
from stages.verify.modules import outermost


def advised(
    report: Report,
    found: Report,
    update: Update,
    questions: Sequence[Question],
    engine: Callable[[], Engine],
    cache: SourceCache,
) -> Report:
    """`found` is the report before its suppressions, and `questions` are those of its checks."""
    breaks = {key_of(each) for each in report.findings if _is_break(each)}
    if not breaks:
        return report
    harmless = set(map(key_of, found.findings)) - breaks
    adviser = _Adviser(engine(), update, questions, harmless, cache)
    return replace(report, advice=tuple(adviser.advice(report)))


class _Adviser:
    def __init__(
        self,
        engine: Engine,
        update: Update,
        questions: Sequence[Question],
        harmless: Collection[Key],
        cache: SourceCache,
    ) -> None:
        self._engine = engine
        self._update = update
        self._questions = {each.downstream.manifest.name: each for each in questions}
        self._harmless = harmless
        self._cache = cache

    def advice(self, report: Report) -> Iterator[Advice]:
        broken: dict[str, dict[str, list[Finding]]] = {}
        for each in filter(_is_break, report.findings):
            broken.setdefault(each.upstream, {}).setdefault(each.downstream, []).append(each)
        project, pins = report.sections[0].downstream.name, self._update.shelf.locks[1].pins
        for upstream, downstreams in sorted(broken.items()):
            safe, hold = None, f"Add {upstream} to the project's dependencies"
            if upstream in pins:
                safe, hold = self._hold(upstream, downstreams)
            for name, findings in downstreams.items():
                if name == project:
                    mended, other = None, ", or mend the project's lines"
                else:
                    mended, other = self._move_on(name, findings)
                yield Advice(upstream, name, f"{hold}{other}.", safe, mended)

    def _hold(self, name: str, downstreams: Collection[str]) -> tuple[str | None, str]:
        old, new = (each.version or "0" for each in self._update.packages.moved[name])
        if name not in self._update.shelf.locks[0].pins:
            return None, f"Go back to the package that {name} replaced"

        def breaks(version: str) -> bool:
            source = self._update.shelf.release(name, version)
            return source is None or any(self._breaks(each, source) for each in downstreams)

        with suppress(KnockonError):
            between = [str(v) for v in self._releases(name) if Version(old) < v < Version(new)]
            safe = [old, *between][bisect_left(between, True, key=breaks)]
            return safe, f"Hold {name} at {safe}"
        return old, f"Hold {name} at {old} (its other releases could not be fetched)"

    def _move_on(self, name: str, findings: Sequence[Finding]) -> tuple[str | None, str]:
        locked = Version(self._update.packages.at_new[name].version or "0")

        def is_mended(version: str) -> bool:
            source = self._update.shelf.release(name, version)
            return source is not None and not self._fails_alike(source, findings)

        with suppress(KnockonError):
            later = [str(each) for each in self._releases(name) if each > locked]
            if mended := _first(later, is_mended):
                return mended, f", or update {name} to {mended}, its first release that is mended"
            return None, f". No release of {name} is mended yet"
        return None, f". The releases of {name} could not be fetched, to find one that is mended"

    def _releases(self, name: str) -> list[Version]:
        lock = self._update.shelf.locks[1]
        return releases(lock.pins[name], lock, self._cache)

    def _breaks(self, downstream: str, source: Source) -> bool:
        """Whether a downstream breaks if one package moves only to this release."""
        question, name = self._questions[downstream], source.manifest.name
        sides = {side: [*sources] for side, sources in question.upstream.items()}
        at = [each.manifest.name for each in sides["old"]].index(name)
        packages = outermost([*sides["old"][at].manifest.packages, *source.manifest.packages])
        for own, each in ((sides["old"], sides["old"][at]), (sides["new"], source)):
            own[at] = each._replace(manifest=replace(each.manifest, packages=packages))
        upstream = {side: tuple(sources) for side, sources in sides.items()}
        # With the project's mends, which suit the new release, an earlier one would fail.
        earlier = self._update.inputs.earlier.get(downstream)
        asked = question._replace(
            upstream=upstream, downstream=earlier or question.downstream, earlier=None
        )
        return any(
            _is_break(each) and each.upstream == name and key_of(each) not in self._harmless
            for each in self._engine.check(asked._replace(wanted=Wanted())).findings
        )

    def _fails_alike(self, source: Source, findings: Sequence[Finding]) -> bool:
        """Whether another release of a dependency still has one of these breaks."""
        question, modules = self._questions[source.manifest.name], source.manifest.modules
        locked, files = question.downstream.manifest.modules, {each.file for each in findings}
        # The code may have moved to a new module.
        checked = (m for m, e in modules.items() if e.path in files or m not in locked)
        words = {each.symbol.removesuffix(".__init__").rpartition(".")[2] for each in findings}
        checked = (
            m
            for m in checked
            if modules[m].kind == "source"
            and (
                m in locked or any(w.encode() in source.blobs.read(modules[m].blob) for w in words)
            )
        )
        manifest = replace(source.manifest, checked=tuple(checked))
        asked = question._replace(
            downstream=source._replace(manifest=manifest), wanted=Wanted(preexisting=True)
        )
        left = self._engine.check(asked).findings if manifest.checked else ()
        causes = {(each.rule, each.cause, each.message) for each in findings}
        return any(
            each.severity == "break"
            and each.status != "fixed"
            and (each.rule, each.cause, each.message) in causes
            for each in left
        )


def _is_break(finding: Finding) -> bool:
    return (finding.severity, finding.status) == ("break", "introduced")


def _first(versions: Sequence[str], holds: Callable[[str], bool]) -> str | None:
    """Steps double before they halve, since a mend mostly comes soon."""
    start = end = 0
    while end < len(versions):
        start, end = end, min(2 * end + 1, len(versions))
        if holds(versions[end - 1]):
            return versions[bisect_left(versions, True, start, end - 1, key=holds)]
    return None

"""What the engine is asked: one downstream, against upstream on one side or two."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from pipeline.engine.results import Side
from pipeline.request import Request
from pipeline.sources.load import Inputs, Source
from pipeline.suppressions import IgnoreComment, find_comments
from stages.earlier import Versions, earlier_of, renamed_from
from stages.model.difference import Wanted
from stages.model.manifest import Earlier, Settings
from stages.rules.catalog import RULES


class Question(NamedTuple):
    upstream: dict[Side, tuple[Source, ...]]  # the same packages on each side; an audit has no old
    downstream: Source
    context: tuple[Source, ...]
    settings: Settings
    wanted: Wanted
    exhaustive: bool
    earlier: Earlier | None = None
    concerned: frozenset[str] | None = None  # the modules that the change may concern, if not all

    @property
    def sources(self) -> tuple[Source, ...]:
        return *chain(*self.upstream.values()), self.downstream, *self.context


def question_of(
    request: Request, inputs: Inputs, downstream: Source, comments: Sequence[IgnoreComment]
) -> Question:
    """What `check` or `audit` asks about a downstream that has these ignore comments."""
    config, settings = inputs.config, inputs.config.settings()
    # A suppression of an older finding is in use, even though that finding is not shown.
    suppresses = bool(comments or config.ignore or config.baseline)
    before = inputs.earlier.get(downstream.manifest.name)
    raises_notes = any(RULES[rule].severity == "note" != to for rule, to in config.severity.items())
    wanted = Wanted(
        preexisting="preexisting" in request.show or suppresses or before is not None,
        notes="notes" in request.show or raises_notes,
        fixed="fixed" in request.show,
        ranked=True,
    )
    if inputs.is_dependency(downstream):
        wanted = Wanted(preexisting="preexisting" in request.show)  # a dependency's notes are noise
        settings = Settings(is_dependency=True)
    context = inputs.context[downstream.manifest.name]
    earlier = earlier_of(edited_sources(before, downstream)) if before else None
    return Question(
        upstream_of(inputs, downstream),
        downstream,
        context,
        settings,
        wanted,
        request.exhaustive,
        earlier,
    )


def edited_sources(before: Source, downstream: Source) -> dict[str, Versions]:
    """The modules that differ from an earlier version's, or are new, with both sources."""
    entries, found = downstream.manifest.modules, {}
    earlier = before.manifest.modules
    removed = [before.blobs.read(e.blob) for m, e in earlier.items() if m not in entries and e.blob]
    for module in downstream.manifest.checked_modules:
        was = earlier.get(module)
        if was is None or was.blob != entries[module].blob:
            now = downstream.blobs.read(entries[module].blob)
            source = before.blobs.read(was.blob) if was and was.blob else renamed_from(now, removed)
            found[module] = source, now
    return found


def upstream_of(inputs: Inputs, downstream: Source) -> dict[Side, tuple[Source, ...]]:
    if inputs.moved is not None:
        pairs = inputs.moved[downstream.manifest.name]
        return {"old": tuple(old for old, _ in pairs), "new": tuple(new for _, new in pairs)}
    return {"old": (inputs.old,), "new": (inputs.new,)} if inputs.old else {"new": (inputs.new,)}


def comments_in(
    downstream: Source, modules: Iterable[str] | None = None
) -> tuple[IgnoreComment, ...]:
    """The `# knockon:` comments of some modules, or of all."""
    manifest = downstream.manifest
    names = manifest.checked_modules if modules is None else modules
    return tuple(
        comment
        for entry in map(manifest.modules.__getitem__, names)
        for comment in find_comments(manifest.name, entry.path, downstream.blobs.read(entry.blob))
    )

"""From a request to the answer of `bounds`, one dependency after another."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pipeline.bounds.declared import Declared, declared_in
from pipeline.bounds.judge import Judged, Tools, judge_all, judge_from_best
from pipeline.bounds.reference import Evidence, Reference, evidence_in, reference_of
from pipeline.bounds.summary import summary
from pipeline.errors import KnockonError
from pipeline.request import BoundsOptions, Request
from pipeline.sources.load import Inputs, listed, load
from pipeline.sources.redact import redact
from pipeline.sources.release import releases_of, yanked_releases_of
from pipeline.sources.select import RELEASE, downstream_sources, open_source
from pipeline.sources.series import as_commit
from pipeline.sources.unchecked import never_uses
from stages.model.bounds import Bounds, Dependency
from stages.model.report import Revision
from stages.verify import Refusal
from stages.verify.manifests import holds
from stages.verify.metadata import project_of
from stages.verify.packages import detect

__all__ = ["Tools", "survey"]


class _Unavailable(KnockonError):
    """One dependency cannot be judged. The others still can."""


def survey(request: Request, tools: Tools) -> Bounds:
    _refuse_misuse(request)
    ((source, revision),) = downstream_sources(request)
    tree = open_source(source, revision, tools.cache)
    project = project_of(tree.listing)
    downstream = Revision(
        project.name or tree.listing.label, tree.listing.label, tree.listing.commit, project.version
    )
    declared, warnings = declared_in(tree)
    given = None
    if request.upstream is not None:
        name, given = _named(request.upstream)
        if name in declared:
            warnings = []  # they are about the other dependencies
        else:
            warnings.append(f"{downstream.name} does not declare {name}, so any release will do.")
        declared = {name: declared.get(name, Declared(name))}
    elif not declared:
        raise KnockonError(
            " ".join([f"{tree.listing.origin} declares no dependency.", *warnings]),
            "Give --downstream a project's root or its wheel, or name one: --upstream pypi:NAME.",
        )
    evidence = Evidence() if given else evidence_in(tree, tools.cache)
    warnings += evidence.warnings
    dependencies, errors = [], []
    for each in declared.values():
        try:
            dependency, own = _dependency(each, given, evidence, request, tools)
        except _Unavailable as error:
            errors.append(error)
            dependency = Dependency(name=each.name, declared=each.text, result="unchecked")
            own = [f"{each.name} is not checked: {error.problem}"]
        dependencies.append(dependency)
        warnings += own
    if len(errors) == len(dependencies):
        raise KnockonError(errors[0].problem, errors[0].remedy)
    results = {each.result for each in dependencies}
    in_doubt = not results.isdisjoint(("review", "unchecked"))
    return Bounds(
        result="breaks" if "breaks" in results else "review" if in_doubt else "pass",
        downstream=downstream,
        dependencies=tuple(dependencies),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _refuse_misuse(request: Request) -> None:
    for name in Request.__struct_fields__:
        if getattr(request, name) and name not in BoundsOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
    if len(downstream_sources(request)) > 1:
        raise KnockonError("bounds takes one downstream", "Run it once for each.")
    if request.package and not request.upstream:
        raise KnockonError("--package is about one dependency", "Add --upstream pypi:NAME.")


def _named(upstream: str) -> tuple[str, Version | None]:
    """The dependency that `--upstream` names, and the release that it says works."""
    spec, pinned, version = upstream.removeprefix(RELEASE).partition("==")
    try:
        requirement = Requirement(spec)
        if upstream.startswith(RELEASE) and not (requirement.specifier or requirement.url):
            return canonicalize_name(requirement.name), Version(version) if pinned else None
    except (InvalidRequirement, InvalidVersion):
        pass
    raise KnockonError(
        f"bounds reads releases from an index, and {redact(upstream)!r} names no project there",
        "Write --upstream pypi:NAME, or pypi:NAME==VERSION with a release that works.",
    )


def _dependency(
    declared: Declared, given: Version | None, evidence: Evidence, asked: Request, tools: Tools
) -> tuple[Dependency, list[str]]:
    """One dependency's answer, and the warnings about it."""
    name, cache = declared.name, tools.cache
    tools.progress(f"releases of {name}", 0, 1)
    try:
        versions = list(filter(declared.allows, releases_of(name, cache)))
        if given and not declared.allows(given):
            raise KnockonError(
                f"{name} {given} is outside the declared range, {declared.text}",
                "Name a release inside it, or none.",
            )
        yanked = set(filter(declared.allows, yanked_releases_of(name, cache)))
        if given or not versions:  # a pin gets a yanked release too
            versions = sorted({*versions, given} if given else yanked)
        yanked = yanked.difference(versions)
        if not versions:
            raise KnockonError(
                f"the index has no final release of {name}{declared.text}", "Mend the requirement."
            )
        reference = reference_of(name, versions, yanked, evidence, cache)
        if given:
            reference = Reference(versions[versions.index(given)], "given")
        request = replace(asked, upstream=RELEASE + name, strict=False)
        start, request, inputs = _start(request, versions, reference, tools)
    except KnockonError as error:
        raise _Unavailable(error.problem, error.remedy) from error
    down, up = inputs.downstreams[0], inputs.new.manifest
    if never_uses(down.blobs.read, down.manifest, up):
        unused = f"nothing in {down.manifest.name} uses {', '.join(up.packages)}."
        dependency = Dependency(name=name, declared=declared.text, result="unused")
        return dependency, [*inputs.warnings, unused] if asked.upstream else []
    versions = sorted({*versions, *yanked})
    if reference and reference.version == start:
        judged = judge_all(name, versions, start, request, tools)
    else:
        start, judged = judge_from_best(name, versions, yanked, start, request, tools)
        reference = Reference(start, "fewest-failures")
    dependency = summary(declared, reference, judged, yanked, partial(as_commit, name, cache=cache))
    offered = {version: each for version, each in judged.items() if version not in yanked}
    return dependency, list(_warnings(name, start, offered))


def _start(
    request: Request, versions: Sequence[Version], reference: Reference | None, tools: Tools
) -> tuple[Version, Request, Inputs]:
    """The reference or, if there is none that can be read, one of the newest releases."""
    candidates = [reference.version] if reference else []
    if not reference or reference.basis != "given":
        candidates += versions[:-4:-1]
    errors = []
    for version in candidates:
        try:
            own = _with_own_packages(replace(request, new=str(version)), tools)
            return version, own, load(own, "audit", tools.cache)
        except KnockonError as error:
            errors.append(error)
    raise errors[0]


def _with_own_packages(request: Request, tools: Tools) -> Request:
    """The config's `package` is about one upstream, which may be another dependency."""
    trees = listed(request, "audit", tools.cache)
    listing, named = trees.upstream[0].listing, trees.config.package
    if request.package or all(holds(listing, each) for each in named):
        return request
    found = detect(listing, "--package")
    return request if isinstance(found, Refusal) else replace(request, package=tuple(found))


def _warnings(name: str, reference: Version, judged: Mapping[Version, Judged]) -> Iterator[str]:
    for version, each in judged.items():
        if each.result == "unchecked":
            yield f"{name} {version} is not checked: {each.problem}"
        elif each.result != "breaks":  # a break is proved, whatever else was left out
            yield from each.warnings
    better = [v for v, each in judged.items() if each.mended and each.result != "breaks"]
    if better:
        first = judged[better[-1]].mended[0]
        yield (
            f"{first.file}:{first.line} fails with {name} {reference}, which is taken to work, and "
            f"not with {better[-1]}. To judge from that one, give "
            f"--upstream pypi:{name}=={better[-1]}."
        )

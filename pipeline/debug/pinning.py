"""Running verify alone, from listings that can be saved."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pipeline.debug.scenes import is_audit
from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.load import SourceCache, load_config
from pipeline.sources.select import downstream_sources, open_source, upstream_trees
from stages import verify
from stages.model.manifest import Manifest
from stages.verify.metadata import tagged_version

T = TypeVar("T")


class Listed(Struct, frozen=True):
    """A listing as data. A file whose id verify never asked for has an empty one."""

    label: str
    origin: str
    files: dict[str, str]
    opaque: tuple[str, ...]
    commit: str | None
    tags: tuple[str, ...]
    is_wheel: bool


class Pinning(Struct, frozen=True):
    """The inputs of verify."""

    upstream: tuple[Listed, ...]  # old and new, or new alone
    downstreams: tuple[Listed, ...]
    package: tuple[str, ...]
    downstream_package: tuple[str, ...]
    exclude: tuple[str, ...]
    versions: tuple[str | None, ...]  # from the flags, for each upstream


class Pinned(Struct, frozen=True):
    upstream: dict[str, Manifest]
    downstreams: list[Manifest]


class Verifier:
    """Runs verify, and notes in `inputs` the ids, and in `blobs` the bytes, that it asks for."""

    def __init__(self, inputs: Pinning, live: list[verify.Listing]) -> None:
        self.inputs = inputs
        self.blobs: dict[str, bytes] = {}
        self._listings = [
            replace(
                listing,
                label=saved.origin,
                files=_Noting(listing.files, saved.files),
                read=self._keeping(listing.read),
            )
            for saved, listing in zip((*inputs.upstream, *inputs.downstreams), live, strict=True)
        ]

    def run(self) -> Pinned:
        inputs, count = self.inputs, len(self.inputs.upstream)
        found = _accept(verify.verify_upstream(self._listings[:count], inputs.package))
        ups = [
            replace(manifest, label=saved.label, version=manifest.version or version)
            for manifest, saved, version in zip(
                found, inputs.upstream, inputs.versions, strict=True
            )
        ]
        downs = []
        for saved, listing in zip(inputs.downstreams, self._listings[count:], strict=True):
            names = inputs.downstream_package
            if len(inputs.downstreams) > 1:
                names = tuple(name for name in names if verify.holds(listing, name))
            manifest = _accept(verify.verify_downstream(listing, names, inputs.exclude, ups))
            downs.append(replace(manifest, label=saved.label))
        return Pinned(
            dict(zip(("old", "new")[-count:], verify.share_namespaces(ups, downs), strict=True)),
            [verify.share_namespaces([down], ups)[0] for down in downs],
        )

    def _keeping(self, read: Callable[[str], bytes]) -> Callable[[str], bytes]:
        return lambda blob: self.blobs.setdefault(blob, read(blob))


def from_request(request: Request) -> Verifier:
    cache, config = SourceCache(), load_config(request)
    downs = [open_source(source, rev, cache) for source, rev in downstream_sources(request)]
    ups = upstream_trees(request, config.upstream, "audit" if is_audit(request) else "check", cache)
    listings = [tree.listing for tree in (*ups, *downs)]
    listed = tuple(
        Listed(
            each.label,
            tree.origin,
            dict.fromkeys(each.files, ""),
            each.opaque,
            each.commit,
            each.tags,
            each.is_wheel,
        )
        for tree, each in zip((*ups, *downs), listings, strict=True)
    )
    flags = (request.old_version, request.new_version)[-len(ups) :]
    inputs = Pinning(
        listed[: len(ups)],
        listed[len(ups) :],
        config.package,
        config.downstream_package,
        config.exclude,
        tuple(flag and tagged_version([flag.strip()]) for flag in flags),
    )
    return Verifier(inputs, listings)


def from_saved(inputs: Pinning, read: Callable[[str], bytes]) -> Verifier:
    listings = [
        verify.Listing(
            label=each.label,
            files=dict(each.files),
            read=read,
            opaque=each.opaque,
            commit=each.commit,
            tags=each.tags,
            is_wheel=each.is_wheel,
        )
        for each in (*inputs.upstream, *inputs.downstreams)
    ]
    return Verifier(inputs, listings)


class _Noting(Mapping[str, str]):
    """A folder's file is read to get its id, so only the ids that are asked for are taken."""

    def __init__(self, files: Mapping[str, str], noted: dict[str, str]) -> None:
        self._files = files
        self._noted = noted

    def __getitem__(self, path: str) -> str:
        self._noted[path] = self._files[path]
        return self._noted[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _accept(answer: T | verify.Refusal) -> T:
    if isinstance(answer, verify.Refusal):
        raise KnockonError(answer.problem, answer.remedy)
    return answer

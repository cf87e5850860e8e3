"""Verify's inputs as data for a dump, and back."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import asdict, replace

from stages.verify import Gap, Listing, Listings, VerifyOptions


class SavedListing(Struct, frozen=True):
    """A `Listing` without its bytes. A file whose id verify never asked for has an empty one."""

    label: str
    origin: str
    files: dict[str, str]
    gaps: dict[str, Gap]
    commit: str | None
    tags: tuple[str, ...]
    is_wheel: bool
    is_project: bool = False


class SavedListings(Struct, frozen=True):
    upstream: tuple[SavedListing, ...]
    downstreams: tuple[SavedListing, ...]
    context: tuple[SavedListing, ...]
    options: VerifyOptions


class Recording:
    """`listings` are the live ones. What verify asks of them is noted in `saved` and `blobs`."""

    def __init__(self, live: Listings, options: VerifyOptions) -> None:
        self.blobs: dict[str, bytes] = {}
        roles = live.upstream, live.downstreams, live.context
        ups, downs, context = saved = [tuple(map(_saved, role)) for role in roles]
        self.saved = SavedListings(ups, downs, context, options)
        pairs = zip(roles, saved, strict=True)
        self.listings = Listings(*(tuple(map(self._watched, *pair)) for pair in pairs))

    def _watched(self, listing: Listing, saved: SavedListing) -> Listing:
        return replace(
            listing,
            files=_Noting(listing.files, saved.files),
            read=lambda blob: self.blobs.setdefault(blob, listing.read(blob)),
        )


def restored(saved: SavedListings, read: Callable[[str], bytes]) -> Listings:
    roles = saved.upstream, saved.downstreams, saved.context
    return Listings(*(tuple(Listing(read=read, **asdict(each)) for each in role) for role in roles))


def _saved(of: Listing) -> SavedListing:
    files = dict.fromkeys(of.files, "")
    return SavedListing(
        of.label, of.origin, files, dict(of.gaps), of.commit, of.tags, of.is_wheel, of.is_project
    )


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

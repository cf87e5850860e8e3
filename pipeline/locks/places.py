"""Where the files of a pin are looked for, and in which order."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from unearth import Package

from pipeline.locks.entries import release_of
from pipeline.locks.model import Lock, Pin
from pipeline.sources.choice import ranked
from pipeline.sources.client import Client, Denied, Missing, is_local, link_to
from pipeline.sources.indexes import Indexes, same_index


def with_locks(settings: Indexes, locks: list[Lock]) -> Indexes:
    """The settings for a client, with the hosts and the credentials that locks name."""
    hosts = [host for lock in locks for host in lock.trusted_hosts]
    urls = dict.fromkeys(url for lock in locks for url in (*lock.indexes, *lock.find_links))
    return settings._replace(
        trusted_hosts=tuple(dict.fromkeys([*settings.trusted_hosts, *hosts])),
        signed=(*settings.signed, *urls),
    )


def indexes_for(pin: Pin, lock: Lock, settings: Indexes, usual: str) -> Indexes:
    """The user's settings under the lock's. A lock that names the `usual` index names none."""

    def signed(url: str) -> str:
        known = (settings.default or "", *settings.first, *settings.extra, *settings.signed)
        return next((each for each in known if "@" in each and same_index(each, url)), url)

    default, *extra = lock.indexes or ("",)
    indexes = settings._replace(
        extra=tuple(dict.fromkeys([*settings.extra, *map(signed, extra)])),
        find_links=tuple(dict.fromkeys([*settings.find_links, *lock.find_links])),
        no_index=settings.no_index or lock.no_index,
    )
    if pin.index and not same_index(pin.index, usual):
        # uv records a place of links as it does an index.
        links = (*indexes.find_links, *([pin.index] if is_local(pin.index) else ()))
        return indexes._replace(default=signed(pin.index), first=(), extra=(), find_links=links)
    if default and not same_index(default, usual):
        return indexes._replace(default=signed(default))
    return indexes


def candidates(pin: Pin, indexes: Indexes, client: Client) -> Iterator[Package]:
    """The pin's files, best first within each place. A place is asked only when it is reached."""
    wanted = SpecifierSet(f"=={pin.version}")
    named = {each.filename.lower() for each in pin.artifacts}

    def search(places: Indexes) -> list[Package]:
        with suppress(Missing):
            files = client.find(places, pin.name)
            files = [each for each in files if wanted.contains(each.version or "0", True)]
            return ranked([f for f in files if not named or f.link.filename.lower() in named])
        return []

    def only(urls: list[str], links: list[str]) -> Indexes:
        return indexes._replace(
            default=urls[0] if urls else None,
            first=(),
            extra=tuple(urls[1:]),
            find_links=tuple(links),
            no_index=indexes.no_index or not urls,
        )

    given = ranked(
        [
            Package(pin.name, pin.version, link_to(_signed_like(each.url, indexes)))
            for each in pin.artifacts
            if each.url and (release_of(each.filename) or not each.filename.endswith(".whl"))
        ]
    )
    urls = [] if indexes.first else [*filter(None, [indexes.default]), *indexes.extra]
    links = list(indexes.find_links)
    local = only([*filter(is_local, urls)], [*filter(is_local, links)])
    yield from (each for each in given if each.link.is_file and each.link.file_path.is_file())
    if pin.direct:
        # Only a hash can show that a namesake is the same file.
        yield from search(local) if pin.artifacts[0].hashes else ()
        yield from given
        return
    may_have_wheel = not named or any(name.endswith(".whl") for name in named)
    yield from (each for each in search(local) if each.link.is_wheel or not may_have_wheel)
    is_usual = not pin.index or same_index(pin.index, client.default_index)
    if given and not indexes.no_index:
        if is_usual:
            # The user's own places come before a host that they may be there to replace.
            rest = only([*filter(None, [indexes.default]), *indexes.extra], links)
            for places in (*(only([url], []) for url in indexes.first), rest):
                with suppress(Denied):  # the last search raises it, if it comes to that
                    yield from search(places)
        if not (is_usual and pin.index and indexes.default):
            yield from given
    yield from search(indexes)


def _signed_like(url: str, indexes: Indexes) -> str:
    """`url` with the credentials of an index on the same host, as pip and uv send them."""
    for index in (indexes.default or "", *indexes.first, *indexes.extra, *indexes.signed):
        with suppress(ValueError):
            parts = urlsplit(index)
            _, is_signed, host = parts.netloc.rpartition("@")
            if is_signed and url.startswith(f"{parts.scheme}://{host}/"):
                return url.replace(f"://{host}", f"://{parts.netloc}", 1)
    return url

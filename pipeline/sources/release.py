"""A release from a package index: found, downloaded and checked, never built or installed."""

import hashlib
import logging
import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from unearth import Link, Package, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import IndexHTMLParser, is_secure_origin
from unearth.fetchers import Fetcher, PyPIClient

from pipeline.errors import KnockonError
from pipeline.sources import archive
from pipeline.sources.cache import SourceCache
from pipeline.sources.choice import choose, is_pinned, usable_versions
from pipeline.sources.indexes import Indexes, configured_indexes
from pipeline.sources.redact import redact
from pipeline.sources.retry import Busy, refuse_busy, retried
from pipeline.sources.tree import Tree


def read_release(spec: str, version: str | None, cache: SourceCache) -> Tree:
    """`spec` is `NAME` or `NAME==VERSION`; `version` replaces its own. Neither: the newest."""
    name, wanted = _parse(spec, version)
    indexes = configured_indexes()

    def fetch() -> Tree:
        with _client(indexes, name) as client:
            package = choose(_find(client, indexes, name), name, wanted)
            key = "download", package.link.url, str(package.link.hash_option)
            download = partial(retried, partial(_download, client, package), indexes.retries)
            return cache.get(key, download, archive.size_of)

    if not is_pinned(wanted):
        return fetch()
    return cache.get(("release", name, str(wanted), indexes), fetch, archive.size_of)


def releases_of(name: str, cache: SourceCache) -> list[Version]:
    """A project's final releases for Python 3 that are not yanked, oldest first."""
    indexes = configured_indexes()

    def listed() -> list[Version]:
        with _client(indexes, name) as client:
            versions = usable_versions(_find(client, indexes, canonicalize_name(name)))
        return [each for each in versions if not (each.is_prerelease or each.local)]

    return cache.get(("releases", name, indexes), listed, lambda found: 200 * len(found))


_SETTINGS = "Check the network, and the index settings of pip or uv."


def _parse(spec: str, version: str | None) -> tuple[str, SpecifierSet]:
    try:
        requirement = Requirement(spec)
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url:
        raise KnockonError(
            f"pypi:{redact(spec)} does not name a release", "Write pypi:NAME or pypi:NAME==VERSION."
        )
    try:
        wanted = requirement.specifier if version is None else SpecifierSet(f"=={Version(version)}")
    except InvalidVersion:
        raise KnockonError(
            f"{redact(str(version))!r} is not a version of {requirement.name}",
            "With a pypi: upstream, give --old and --new versions such as 1.2.0, or paths.",
        ) from None
    return canonicalize_name(requirement.name), wanted


@contextmanager
def _client(indexes: Indexes, name: str) -> Iterator[PyPIClient]:
    """A client whose every failure is ours to word, since the libraries' own words hold URLs."""
    logger = logging.getLogger("unearth")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        options: dict[str, Any] = {"proxy": indexes.proxy} if indexes.proxy else {}
        with PyPIClient(
            trusted_hosts=indexes.trusted_hosts,
            verify=_tls(indexes),
            timeout=indexes.timeout,
            follow_redirects=True,
            event_hooks={"response": [refuse_busy]},
            **options,
        ) as client:
            urls = [indexes.default or "", *indexes.first, *indexes.extra, *indexes.find_links]
            client.auth = MultiDomainBasicAuth(False, [url for url in urls if "://" in url])
            yield client
    except Busy as error:
        raise KnockonError(error.problem, error.remedy) from None
    except (KnockonError, MemoryError):
        raise
    except Exception as error:
        # The HTTP library under unearth, and so its exception types, differ between releases.
        kind = type(error).__name__
        if "Timeout" in kind:
            reason = f"no answer within {indexes.timeout:g} s"
        elif isinstance(error, OSError) or kind.endswith(("ConnectError", "ProtocolError")):
            reason = redact(str(error))
        else:
            reason = kind  # a malformed URL's message quotes pieces of it, such as a password
        request = getattr(error, "_request", None)
        place = f" from {redact(str(request.url))}" if request else ""
        raise KnockonError(f"cannot get {name}{place}: {reason}", _SETTINGS) from None
    finally:
        logger.setLevel(level)


def _tls(indexes: Indexes) -> ssl.SSLContext | bool:
    if not (indexes.cert or indexes.client_cert):
        return True
    cert = os.path.expanduser(indexes.cert) if indexes.cert else None
    try:
        if cert and os.path.isdir(cert):
            context = ssl.create_default_context(capath=cert)
        else:
            context = ssl.create_default_context(cafile=cert)
        if indexes.client_cert:
            context.load_cert_chain(os.path.expanduser(indexes.client_cert))
    except OSError as error:
        names = " or ".join(filter(None, (indexes.cert, indexes.client_cert)))
        raise KnockonError(
            f"cannot load the certificate {names}: {error}", "Mend pip's `cert` or `client-cert`."
        ) from None
    return context


def _find(client: PyPIClient, indexes: Indexes, name: str) -> list[Package]:
    """The project's files. uv stops at an index that refuses, and pip passes over it."""
    default = indexes.default or PackageFinder(cast(Fetcher, client)).sources[0]["url"]
    groups = [[url] for url in indexes.first] + [[default, *indexes.extra]]
    searched: list[str] = []
    refusals: list[tuple[str, int]] = []

    def search(place: str, is_index: bool) -> list[Package]:
        searched.append(place)
        try:
            packages, status = retried(
                partial(_search, client, name, place, is_index), indexes.retries
            )
        except Busy as error:
            if (place, error.status) not in indexes.ignored:
                raise
            return []
        if status >= 400 and status != 404 and (place, status) not in indexes.ignored:
            refusals.append((place, status))
        return packages

    found: list[Package] = []
    for group in [] if indexes.no_index else groups:
        found = [package for url in group for package in search(url, True)]
        if found or refusals:
            break
    for link in indexes.find_links:
        found += search(os.path.expanduser(link), False)
    if found:
        return found
    if refusals:
        place, status = refusals[0]
        remedy = _SETTINGS
        if status in (401, 403):
            remedy = "Check the credentials in the index URL, in .netrc or in your keyring."
        if place in indexes.first:
            remedy += f" To search on past it, set `ignore-error-codes = [{status}]` on uv's index."
        raise KnockonError(f"{redact(place)} denied access to {name} (HTTP {status})", remedy)
    raise KnockonError(
        f"found no project {name} (searched {', '.join(map(redact, searched)) or 'no index'})",
        "Check its name, and the index settings of pip or uv.",
    )


def _search(client: PyPIClient, name: str, place: str, is_index: bool) -> tuple[list[Package], int]:
    """The project's files in one index or place of links, and the last status that it gave."""
    session = cast(Fetcher, client)
    if "://" not in place:
        if not os.path.exists(os.path.join(place, name) if is_index else place):
            return [], 404  # as in pip, a local place that is not there is skipped
    elif not is_secure_origin(session, Link(place)):
        raise KnockonError(
            f"the index {redact(place)} is not reached over HTTPS",
            "Use https, or name its host in pip's `trusted-host`.",
        )
    urls, links = ([place], []) if is_index else ([], [place])
    finder = PackageFinder(session, index_urls=urls, find_links=links, ignore_compatibility=True)
    responses: list[Any] = []
    client.event_hooks["response"].append(responses.append)
    try:
        packages = list(finder.find_all_packages(name, allow_yanked=True))
    finally:
        client.event_hooks["response"].pop()
    pages = [response.content for response in responses if response.status_code == 200]
    yanked = {file for page in pages for file in _yanked_without_reason(page)}
    for package in packages:
        if package.link.filename in yanked:
            package.link.yank_reason = ""
    return packages, responses[-1].status_code if responses else 200


def _yanked_without_reason(page: bytes) -> list[str]:
    """The files with a bare `data-yanked`, which PEP 592 allows and unearth overlooks."""
    if not re.search(rb"(?i)data-yanked(?!=)", page):
        return []
    parser = IndexHTMLParser()
    parser.feed(page.decode("utf-8", "replace"))
    bare = (anchor for anchor in parser.anchors if anchor.get("data-yanked", "") is None)
    return [Link(anchor.get("href") or "").filename for anchor in bare]


def _download(client: PyPIClient, package: Package) -> Tree:
    link = package.link
    with tempfile.SpooledTemporaryFile(64 * 2**20) as file:
        as_it_is = {"Accept-Encoding": "identity"}
        with client.get_stream(link.url_without_fragment, headers=as_it_is) as response:
            if response.status_code != 200:
                raise KnockonError(
                    f"{redact(link.url_without_fragment)} answered with HTTP "
                    f"{response.status_code}",
                    _SETTINGS,
                )
            # Some servers label a .tar.gz as gzip-encoded; the hash is that of the raw bytes.
            for chunk in response.iter_raw():
                file.write(chunk)
                if file.tell() > archive.MAX_ARCHIVE_BYTES:
                    raise KnockonError(
                        f"{link.filename} is larger than {archive.MAX_ARCHIVE_BYTES // 2**30} GiB",
                        "Download it yourself and give its path.",
                    )
        _check_hashes(file, link)
        file.seek(0)
        return archive.unpack(file, link.filename, package.version)


def _check_hashes(file: "tempfile.SpooledTemporaryFile[bytes]", link: Link) -> None:
    for algorithm, expected in (link.hash_option or {}).items():
        if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
            continue
        file.seek(0)
        if hashlib.file_digest(file, algorithm).hexdigest() not in map(str.lower, expected):
            raise KnockonError(
                f"{link.filename} does not have the {algorithm} hash that the index gives",
                "It is damaged or was tampered with. Try again, or tell the index's owner.",
            )

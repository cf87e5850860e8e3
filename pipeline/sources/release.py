"""A release from a package index: found, downloaded and checked, never built or installed."""

import hashlib
import logging
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from unearth import Link, Package, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import is_secure_origin
from unearth.fetchers import Fetcher, PyPIClient

from pipeline.errors import KnockonError
from pipeline.sources import archive
from pipeline.sources.cache import SourceCache
from pipeline.sources.indexes import Indexes, configured_indexes
from pipeline.sources.redact import redact
from pipeline.sources.tree import Tree


def read_release(spec: str, version: str | None, cache: SourceCache) -> Tree:
    """`spec` is `NAME` or `NAME==VERSION`; `version` replaces its own. Neither: the newest."""
    name, wanted = _parse(spec, version)
    indexes = configured_indexes()

    def fetch() -> Tree:
        with _client(indexes, name) as client:
            package = _choose(_find(client, indexes, name), name, wanted)
            key = "download", package.link.url, str(package.link.hash_option)
            return cache.get(key, lambda: _download(client, package), archive.size_of)

    if not _is_pinned(wanted):
        return fetch()
    return cache.get(("release", name, str(wanted), indexes), fetch, archive.size_of)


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


def _is_pinned(wanted: SpecifierSet) -> bool:
    return any(part.operator in ("==", "===") and "*" not in part.version for part in wanted)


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
            event_hooks={"response": [_refuse_failure]},
            **options,
        ) as client:
            urls = [indexes.default or "", *indexes.first, *indexes.extra, *indexes.find_links]
            client.auth = MultiDomainBasicAuth(False, [url for url in urls if "://" in url])
            yield client
    except KnockonError:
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


def _refuse_failure(response: Any) -> None:
    """Raises on a response that says the index is failing or busy.

    unearth would skip that index, and take another's release for the newest.
    """
    status = response.status_code
    if status >= 500 or status in (408, 429):
        raise KnockonError(
            f"{redact(str(response.request.url))} answered with HTTP {status}", "Try again later."
        )


def _find(client: PyPIClient, indexes: Indexes, name: str) -> list[Package]:
    session = cast(Fetcher, client)
    default = indexes.default or PackageFinder(session).sources[0]["url"]
    groups = [[url] for url in indexes.first] + [[default, *indexes.extra]]
    links = [os.path.expanduser(link) for link in indexes.find_links]
    statuses: list[int] = []
    client.event_hooks["response"].append(lambda response: statuses.append(response.status_code))

    def search(urls: list[str], links: list[str]) -> list[Package]:
        for url in urls + links:
            if "://" in url and not is_secure_origin(session, Link(url)):
                raise KnockonError(
                    f"the index {redact(url)} is not reached over HTTPS",
                    "Use https, or name its host in pip's `trusted-host`.",
                )
        # As in pip, a local place that is not there is skipped.
        urls = [url for url in urls if "://" in url or os.path.exists(os.path.join(url, name))]
        links = [link for link in links if "://" in link or os.path.exists(link)]
        if not urls and not links:
            return []
        finder = PackageFinder(
            session, index_urls=urls, find_links=links, ignore_compatibility=True
        )
        return list(finder.find_all_packages(name, allow_yanked=True))

    found: list[Package] = []
    for group in [] if indexes.no_index else groups:
        found = search(group, [])
        if found or statuses[-1:] == [401]:
            break
    found += search([], links)
    if found:
        return found
    places = [] if indexes.no_index else [url for group in groups for url in group]
    searched = ", ".join(map(redact, places + links)) or "no index"
    if {401, 403} & set(statuses):
        raise KnockonError(
            f"an index denied access to {name} (searched {searched})",
            "Check the credentials in the index URL, in .netrc or in your keyring.",
        )
    raise KnockonError(
        f"found no project {name} (searched {searched})",
        "Check its name, and the index settings of pip or uv.",
    )


def _choose(packages: list[Package], name: str, wanted: SpecifierSet) -> Package:
    """The file of the newest wanted release: a pure wheel, else any wheel, else the sdist.

    The choice is the same on every machine.
    """
    usable = [p for p in packages if _is_pinned(wanted) or not p.link.is_yanked]
    versions = sorted({Version(package.version or "0") for package in usable})
    matching = list(wanted.filter(versions))
    if not matching:
        newest = ", ".join(map(str, versions[-5:])) or "all yanked"
        raise KnockonError(f"found no release {name}{wanted}", f"The newest are: {newest}.")
    # `==1.0` also matches `1.0+cpu`.
    best = max(matching, key=lambda version: (Version(version.public), not version.local, version))

    def preference(package: Package) -> tuple[bool | str, ...]:
        file = package.link.filename
        tags = parse_wheel_filename(file)[3] if package.link.is_wheel else frozenset()
        return (
            not package.link.is_yanked,
            package.link.is_wheel,
            Tag("py3", "none", "any") in tags,
            any("linux" in tag.platform and "x86_64" in tag.platform for tag in tags),
            any(tag.interpreter.startswith("cp3") for tag in tags),
            file,
        )

    return max((p for p in usable if Version(p.version or "0") == best), key=preference)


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

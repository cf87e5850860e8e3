"""The client of package indexes. Threads may share one, and it reads each page once."""

import logging
import os
import re
import ssl
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from packaging.utils import canonicalize_name
from unearth import Link, Package, PackageFinder
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import IndexHTMLParser, collect_links_from_location, is_secure_origin
from unearth.evaluator import Evaluator
from unearth.fetchers import Fetcher, PyPIClient

from pipeline.errors import KnockonError
from pipeline.sources import archive
from pipeline.sources.indexes import Indexes
from pipeline.sources.redact import redact
from pipeline.sources.retry import Busy, refuse_busy, retried

_SETTINGS = "Check the network, and the index settings of pip or uv."
_CREDENTIALS = "Check the credentials in the index URL, in .netrc or in your keyring."
_SPOOL_BYTES = 16 * 2**20


class Missing(KnockonError):
    """No index has the project, or a file is not where it was said to be."""


class Denied(KnockonError):
    """An index refused, and no other has the project."""


class _Page(NamedTuple):
    links: dict[str, list[Link]]  # by the first word of the project's name
    status: int  # the last that was given


@contextmanager
def connect(indexes: Indexes, name: str) -> Iterator["Client"]:
    """A client with the network settings and the credentials of `indexes`, to get `name`."""
    logger = logging.getLogger("unearth")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        options: dict[str, Any] = {"proxy": indexes.proxy} if indexes.proxy else {}
        with (
            _worded(indexes, name),
            PyPIClient(
                trusted_hosts=indexes.trusted_hosts,
                verify=_tls(indexes),
                timeout=indexes.timeout,
                follow_redirects=True,
                **options,
            ) as http,
        ):
            urls = [indexes.default or "", *indexes.first, *indexes.extra, *indexes.find_links]
            urls += indexes.signed
            http.auth = MultiDomainBasicAuth(False, [url for url in urls if "://" in url])
            yield Client(http, indexes)
    finally:
        logger.setLevel(level)


def is_local(place: str) -> bool:
    return "://" not in place or place.startswith("file:")


def link_to(place: str) -> Link:
    """The link for a URL or a path."""
    return Link(
        place if "://" in place else Path(os.path.abspath(os.path.expanduser(place))).as_uri()
    )


class Client:
    def __init__(self, http: PyPIClient, settings: Indexes) -> None:
        self._http = http
        self._session = cast(Fetcher, http)
        self._settings = settings
        self._thread = threading.local()
        self._pages: dict[Hashable, _Page] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        finder = PackageFinder(self._session)
        self._python = finder.target_python
        self.default_index: str = finder.sources[0]["url"]
        http.event_hooks["response"] += [refuse_busy, self._note]

    def find(self, indexes: Indexes, name: str) -> list[Package]:
        """The project's files. uv stops at an index that refuses, and pip passes over it."""
        groups = [[url] for url in indexes.first]
        groups.append([indexes.default or self.default_index, *indexes.extra])
        searched: list[str] = []
        refusals: list[tuple[str, int]] = []

        def search(place: str, is_index: bool) -> list[Package]:
            searched.append(place)
            try:
                packages, status = self._search(name, place, is_index)
            except Busy as error:
                if (place, error.status) not in indexes.ignored:
                    raise
                return []
            if status >= 400 and status != 404 and (place, status) not in indexes.ignored:
                refusals.append((place, status))
            return packages

        found: list[Package] = []
        with _worded(self._settings, name):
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
                remedy = _CREDENTIALS
            if place in indexes.first:
                remedy += (
                    f" To search on past it, set `ignore-error-codes = [{status}]` on uv's index."
                )
            raise Denied(f"{redact(place)} denied access to {name} (HTTP {status})", remedy)
        raise Missing(
            f"found no project {name} (searched {', '.join(map(redact, searched)) or 'no index'})",
            "Check its name, and the index settings of pip or uv.",
        )

    @contextmanager
    def open(self, link: Link, name: str) -> Iterator[IO[bytes]]:
        """A file of the project `name`: where it lies if it is local, else downloaded."""
        with _worded(self._settings, name):
            if not link.is_file:
                with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as file:
                    retried(partial(self._download, link, file), self._settings.retries)
                    yield file
            elif link.file_path.is_file():
                with link.file_path.open("rb") as local:
                    yield local
            else:
                raise Missing(f"there is no file {link.file_path}", _SETTINGS)

    def _search(self, name: str, place: str, is_index: bool) -> tuple[list[Package], int]:
        """The project's files in one index or place of links, and the last status that it gave."""
        if "://" in place and not is_secure_origin(self._session, Link(place)):
            raise KnockonError(
                f"the index {redact(place)} is not reached over HTTPS",
                "Use https, or name its host in pip's `trusted-host`.",
            )
        link = link_to(f"{place.rstrip('/')}/{canonicalize_name(name)}/" if is_index else place)
        if link.is_file and not link.file_path.exists():
            return [], 404  # as in pip, a local place that is not there is skipped
        read = partial(retried, partial(self._read, link, is_index), self._settings.retries)
        page = self._once((link.url, is_index), read)
        evaluator = Evaluator(name, self._python, ignore_compatibility=True, allow_yanked=True)
        links = page.links.get(_first_word(name), ())
        return list(filter(None, map(evaluator.evaluate_link, links))), page.status

    def _once(self, key: Hashable, read: Callable[[], _Page]) -> _Page:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._pages:
                self._pages[key] = read()
            return self._pages[key]

    def _read(self, place: Link, is_index: bool) -> _Page:
        responses: list[Any] = []
        self._thread.responses = responses
        try:
            links = list(collect_links_from_location(self._session, place, expand=not is_index))
        finally:
            del self._thread.responses
        pages = [response.content for response in responses if response.status_code == 200]
        yanked = {file for page in pages for file in _yanked_without_reason(page)}
        grouped = defaultdict(list)
        for link in links:
            if link.filename in yanked:
                link.yank_reason = ""
            grouped[_first_word(link.filename)].append(link)
        return _Page(grouped, responses[-1].status_code if responses else 200)

    def _note(self, response: Any) -> None:
        """Keeps a page's responses, since unearth hides their statuses."""
        getattr(self._thread, "responses", []).append(response)

    def _download(self, link: Link, file: IO[bytes]) -> None:
        file.seek(0)
        file.truncate()
        url = link.url_without_fragment
        with self._http.get_stream(url, headers={"Accept-Encoding": "identity"}) as response:
            if (status := response.status_code) != 200:
                raise (Missing if status in (404, 410) else KnockonError)(
                    f"{redact(url)} answered with HTTP {status}",
                    _CREDENTIALS if status in (401, 403) else _SETTINGS,
                )
            # Some servers label a .tar.gz as gzip-encoded; the hash is that of the raw bytes.
            for chunk in response.iter_raw():
                file.write(chunk)
                if file.tell() > archive.MAX_ARCHIVE_BYTES:
                    raise KnockonError(
                        f"{link.filename} is larger than {archive.MAX_ARCHIVE_BYTES // 2**30} GiB",
                        "Download it yourself and give its path.",
                    )
        file.seek(0)


@contextmanager
def _worded(indexes: Indexes, name: str) -> Iterator[None]:
    """Puts every failure in our own words, since the libraries' hold URLs."""
    try:
        yield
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


def _first_word(name: str) -> str:
    return re.split(r"[-_.]", name.lower(), maxsplit=1)[0]


def _yanked_without_reason(page: bytes) -> list[str]:
    """The files with a bare `data-yanked`, which PEP 592 allows and unearth overlooks."""
    if not re.search(rb"(?i)data-yanked(?!=)", page):
        return []
    parser = IndexHTMLParser()
    parser.feed(page.decode("utf-8", "replace"))
    bare = (anchor for anchor in parser.anchors if anchor.get("data-yanked", "") is None)
    return [Link(anchor.get("href") or "").filename for anchor in bare]

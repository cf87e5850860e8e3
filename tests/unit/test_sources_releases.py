"""`pypi:` sources, against an index that these tests serve on loopback."""

import base64
import hashlib
import logging
import os
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pipeline.errors import KnockonError
from pipeline.sources import archive, indexes, retry
from pipeline.sources.indexes import configured_indexes
from pipeline.sources.load import SourceCache
from pipeline.sources.redact import redact
from tests.support.repos import write_files
from tests.support.sources import loader, refusal, sdist, texts, wheel


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.requests.append(self.path)
        body = index.pages.get(self.path)
        status = 404 if body is None else 200
        if index.login and self.headers["Authorization"] != f"Basic {index.login}":
            status = 401
        fault = index.faults.get(self.path)
        if isinstance(fault, list):  # one for each request, and then none
            fault = fault.pop(0) if fault else None
        if fault == "drop":
            return
        if fault == "hang":
            index.closing.wait(30)
            return
        body = body or b""
        self.send_response(fault if isinstance(fault, int) else status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        if index.retry_after:
            self.send_header("Retry-After", index.retry_after)
        self.end_headers()
        self.wfile.write(body[:-9] if fault == "cut" else body)

    def log_message(self, *args):
        pass


class Index(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.faults, self.requests, self.login = {}, {}, [], None
        self.retry_after = ""
        self.closing = threading.Event()

    def publish(self, version, tag="py3-none-any", at="simple", attributes="", text=None):
        files = {"up/__init__.py": text or f"# {version} {tag}"}
        name = f"up-{version}-{tag}.whl" if tag else f"up-{version}.tar.gz"
        data = wheel("up", version, files) if tag else sdist(files | {"setup.py": "raise Built"})
        self.pages[path := f"/files/{at}/{name}"] = data
        link = f'<a href="{path}#sha256={hashlib.sha256(data).hexdigest()}" {attributes}>x</a>'
        self.pages[f"/{at}/up/"] = self.pages.get(f"/{at}/up/", b"") + link.encode()
        return path


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("NETRC", str(tmp_path / "no-netrc"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(retry, "_sleep", asked.append)
    return asked


@pytest.fixture
def index(no_settings, monkeypatch):
    with Index() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        yield server
        server.closing.set()
        server.shutdown()
        thread.join()


@pytest.fixture
def load(tmp_path, index):
    return loader(tmp_path)


@pytest.fixture
def text_of(load):
    return lambda spec: texts(load("audit", new=f"pypi:{spec}").new)["up"]


def test_versions_of_a_release_are_downloaded_once_a_session(index, load):
    index.publish("1.0")
    index.publish("2.0")
    cache = SourceCache()
    for _ in range(2):
        inputs = load(cache=cache, upstream="pypi:Up", old="v1", new="2.0")
        assert (inputs.old.manifest.version, inputs.new.manifest.label) == ("1.0", "2.0")
    assert len(index.requests) == 4
    assert load(cache=cache, upstream="pypi:up", old="1").new.manifest.version == "2.0"
    assert index.requests[4:] == ["/simple/up/"]


def test_the_newest_is_neither_yanked_nor_a_prerelease(index, text_of):
    index.publish("1.0", attributes='data-requires-python="&gt;=4"')
    index.publish("1.0+cpu")
    index.publish("2.0", attributes='data-yanked="bad"')
    index.publish("2.1", attributes="data-yanked")
    index.publish("2.2", attributes='data-yanked=""')
    index.publish("2.3", "py2-none-any")
    index.publish("3.0rc1")
    found = [text_of(spec).split()[1] for spec in ("up", "up==1.0", "up==2.0", "up==3.0rc1")]
    assert found == ["1.0", "1.0", "2.0", "3.0rc1"]


def test_files_from_the_least_preferred_to_the_most(index, text_of):
    linux = "manylinux_2_99_x86_64"
    for tag in (
        *("py2-none-any", "", "cp311-cp311-win32", f"pp311-pypy311_pp73-{linux}"),
        *(f"cp39-cp39-{linux}", f"cp399-cp399-{linux}", f"cp38-abi3-{linux}"),
        *(f"cp311-cp311-{linux}", "py399-none-any", "py39-none-any", "9-py310-none-any"),
        *("py3-none-any", "2-py3-none-any", "10-py2.py3-none-any", "10a-py3-none-any"),
        "py311-none-any",
    ):
        index.publish("1.0", tag)
        assert text_of("up==1.0") == f"# 1.0 {tag}"


@pytest.mark.parametrize("status", [400, 401, 403, 410])
def test_uv_stops_at_an_index_that_refuses_and_pip_goes_on(
    tmp_path, index, text_of, monkeypatch, status
):
    index.publish("1.0")
    index.faults["/private/up/"] = status
    private = f"{index.url}/private"
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private)
    assert "1.0" in text_of("up")
    monkeypatch.setenv("UV_INDEX", private)
    index.requests.clear()
    assert f"{private} denied access to up (HTTP {status})" in refusal(text_of, "up")
    assert index.requests == ["/private/up/"]
    settings = f"[[index]]\nurl = '{private}/'\nignore-error-codes = [{status}]"
    monkeypatch.setenv("UV_CONFIG_FILE", str(write_files(tmp_path, {"u": settings}) / "u"))
    assert "1.0" in text_of("up")


def test_passing_faults_of_pages_and_files_are_tried_again(index, text_of, waits):
    file = index.publish("1.0")
    index.faults = {"/simple/up/": [500, 429, "drop", 408, "cut"], file: [502, "cut"]}
    assert "1.0" in text_of("up")
    assert waits == [0.25, 0.5, 1, 2, 4, 0.25, 0.5]


@pytest.mark.parametrize(
    ("header", "expected"),
    [("7", [7]), ("soon", [0.25]), ("Wed, 21 Oct 2015 07:28:00 GMT", [0.25])],
)
def test_retry_after_is_honoured(index, text_of, waits, header, expected):
    index.publish("1.0")
    index.faults["/simple/up/"], index.retry_after = [503], header
    assert ("1.0" in text_of("up"), waits) == (True, expected)


@pytest.mark.parametrize("header", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_wait_is_named_and_not_made(index, text_of, waits, header):
    index.faults["/simple/up/"], index.retry_after = 429, header
    assert ("asks for a wait of" in refusal(text_of, "up"), waits) == (True, [])


def test_the_number_of_retries_is_uvs_or_pips(index, text_of, monkeypatch):
    index.faults["/simple/up/"] = 503
    for name, value, tries in ("X", "", 6), ("PIP_RETRIES", "2", 3), ("UV_HTTP_RETRIES", "0", 1):
        monkeypatch.setenv(name, value)
        index.requests.clear()
        assert "HTTP 503" in refusal(text_of, "up")
        assert len(index.requests) == tries
    monkeypatch.setenv("UV_HTTP_RETRIES", "many")
    assert "not a whole number" in refusal(text_of, "up")


def test_extra_indexes_and_find_links(tmp_path, index, text_of, monkeypatch):
    index.publish("1.0")
    index.publish("2.0", at="extra")
    write_files(tmp_path, {"wheels/up-3-py3-none-any.whl": wheel("up", "3", {"up.py": "# local"})})
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index.url}/empty {index.url}/extra")
    assert "2.0" in text_of("up")
    monkeypatch.setenv("PIP_FIND_LINKS", "missing wheels")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    index.requests.clear()
    assert (text_of("up"), index.requests) == ("# local", [])
    monkeypatch.setenv("PIP_FIND_LINKS", "missing")
    assert "no project" in refusal(text_of, "up")


def test_a_uv_index_that_has_the_project_is_its_only_source(index, text_of, monkeypatch):
    index.publish("9.0")
    index.publish("1.0", at="private")
    monkeypatch.setenv("UV_INDEX", f"{index.url}/empty mine={index.url}/private")
    assert "1.0" in text_of("up")
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    assert "9.0" in text_of("up")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("other", "no project other"),
        ("up==5", "The newest are: 1.0"),
        ("up=1", "does not name a release"),
        ("", "does not name a release"),
        ("up @ file:///x", "does not name a release"),
    ],
)
def test_what_is_not_there(index, text_of, spec, words):
    index.publish("1.0")
    assert words in refusal(text_of, spec)


def test_a_revision_is_not_a_version(load):
    assert "not a version" in refusal(load, upstream="pypi:up", old="main")
    assert "needs a git repository" in refusal(load, upstream="pypi:up", base="main")


@pytest.mark.parametrize(
    ("where", "fault", "words"),
    [
        ("page", "hang", "no answer within 0.3 s"),
        ("page", 503, "HTTP 503"),
        ("page", 403, "denied access"),
        ("page", "cut", "cannot get up"),
        ("file", "hang", "no answer within 0.3 s"),
        ("file", 404, "HTTP 404"),
        ("file", "cut", "cannot get up"),
        ("file", "swapped", "sha256 hash"),
        ("file", "huge", "larger than"),
    ],
)
def test_faults_are_errors_that_hold_no_password(
    index, text_of, monkeypatch, caplog, where, fault, words
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("://", "://me:s3cret@") + "/simple")
    file = index.publish("1.0")
    index.faults[file if where == "file" else "/simple/up/"] = fault
    if fault == "hang":
        monkeypatch.setenv("PIP_TIMEOUT", "0.3")
        monkeypatch.setenv("PIP_RETRIES", "0")
    if fault == "swapped":
        index.pages[file] = wheel("up", "1.0", {"up.py": "other"})
    if fault == "huge":
        monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 10)
    with pytest.raises(KnockonError, match=words) as caught:
        text_of("up")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_credentials_reach_the_index_and_its_files(index, text_of, monkeypatch):
    index.publish("1.0")
    index.login = base64.b64encode(b"me:p@ss/word").decode()
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"my-index={index.url}/simple")
    monkeypatch.setenv("UV_INDEX_MY_INDEX_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_INDEX_PASSWORD", "wrong")
    message = refusal(text_of, "up")
    assert "denied access" in message and "wrong" not in message
    monkeypatch.setenv("UV_INDEX_MY_INDEX_PASSWORD", "p@ss/word")
    assert "1.0" in text_of("up")


def test_a_missing_certificate_is_named(text_of, monkeypatch):
    monkeypatch.setenv("PIP_CERT", "missing.pem")
    assert "missing.pem" in refusal(text_of, "up")


@pytest.mark.parametrize("url", ["me:s3/c@r#et@host/x", "s3cret@host", "host/x?token=s3cret"])
def test_redaction(url):
    hidden = redact(f"at https://{url} now")
    assert "s3" not in hidden and "host" in hidden and hidden.endswith(" now")


def test_settings_files(tmp_path, monkeypatch):
    pip = "[global]\nindex_url = https://pip.invalid\ntimeout = 3\nextra-index-url =\n  a\n  b\n"
    uv = "[[tool.uv.index]]\nurl = 'https://{}.invalid'\n{}\n"
    project = uv.format("first", "") + uv.format("pinned", "explicit = true")
    write_files(
        tmp_path,
        {
            "pip.conf": f"\ufeff{pip}[download]\ncert = ca.pem\n",
            "pyproject.toml": f"[tool.uv]\nfind-links = ['wheels']\n{project}",
            "user/uv/uv.toml": "[pip]\nextra-index-url = ['https://user.invalid']",
            "sub/pyproject.toml": "[project]",
        },
    )
    monkeypatch.chdir(tmp_path / "sub")
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_APPDATA", str(tmp_path / "user"))
    monkeypatch.setattr(indexes, "_system_folders", list)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    found = configured_indexes()
    assert (found.default, found.extra, found.timeout) == ("https://pip.invalid", ("a", "b"), 3)
    assert found.first[:2] == ("https://first.invalid", "https://user.invalid")
    assert (found.find_links[0], found.cert) == (str(tmp_path / "wheels"), "ca.pem")

    write_files(tmp_path, {"pyproject.toml": uv.format("default", "default = true")})
    assert configured_indexes().default == "https://default.invalid"
    monkeypatch.setenv("PIP_INDEX_URL", "https://environment.invalid")
    assert configured_indexes().default == "https://environment.invalid"

    write_files(tmp_path, {"pip.conf": "index-url = https://me:s3cret@pip.invalid"})
    assert "s3cret" not in refusal(configured_indexes)

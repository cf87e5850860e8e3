"""The user's package indexes, from pip's and uv's files and environment variables."""

import configparser
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from platformdirs.unix import Unix
from platformdirs.windows import Windows

from pipeline.errors import KnockonError
from pipeline.sources.redact import redact

# uv and pip read the XDG folders on macOS too.
_FOLDERS = (Windows if os.name == "nt" else Unix)(roaming=True, multipath=True)


class Indexes(NamedTuple):
    default: str | None = None  # None: the client library's own
    first: tuple[str, ...] = ()  # uv's: the first of these that has a project is its only source
    extra: tuple[str, ...] = ()  # pip's: searched together with the default
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    timeout: float = 15.0
    retries: int = 5
    ignored: tuple[tuple[str, int], ...] = ()  # an index, and a status that it may answer with
    signed: tuple[str, ...] = ()  # every index of uv's, with its credentials: a lock may name one

    def __repr__(self) -> str:
        return "Indexes(…)"  # the URLs may hold credentials


def configured_indexes() -> Indexes:
    """The settings of pip and uv, merged.

    Lists add up. For a single value the environment wins over files, and uv over pip.
    """
    pip_files, pip_env = _pip_files(), _environment("PIP_")
    pip = pip_files | pip_env
    env = _environment("UV_")
    tables = _uv_tables()
    listed = [entry for table in tables for entry in _list(table.get("index"))]
    entries = [e for e in listed if isinstance(e, dict) and "url" in e and not e.get("explicit")]

    def uv(key: str) -> list[str]:
        return [str(value) for table in tables for value in _list(table.get(key))]

    def urls(*, default: bool) -> list[str]:
        chosen = (entry for entry in entries if bool(entry.get("default")) == default)
        return [_signed(entry.get("name"), str(entry["url"])) for entry in chosen]

    defaults = [
        *_named_urls(env.get("default-index", "")),
        env.get("index-url"),
        pip_env.get("index-url"),
        *urls(default=True),
        *uv("index-url"),
        pip_files.get("index-url"),
    ]
    first = _named_urls(f"{env.get('index', '')} {env.get('extra-index-url', '')}")
    first += [*urls(default=False), *uv("extra-index-url")]
    extra = pip.get("extra-index-url", "").split()
    if (env.get("index-strategy") or [*uv("index-strategy"), ""][0]).startswith("unsafe"):
        first, extra = [], first + extra
    links = [*env.get("find-links", "").split(","), *uv("find-links")]
    hosts = [*env.get("insecure-host", "").split(), *uv("allow-insecure-host")]
    return Indexes(
        default=next(filter(None, defaults), None),
        first=_unique(first),
        extra=_unique(extra),
        find_links=_unique([*links, *pip.get("find-links", "").split()]),
        no_index=any(map(_is_true, [pip.get("no-index", ""), *uv("no-index")[:1]])),
        trusted_hosts=_unique(
            [*(host.split("://")[-1] for host in hosts), *pip.get("trusted-host", "").split()]
        ),
        cert=pip.get("cert")
        or os.environ.get("REQUESTS_CA_BUNDLE")
        or os.environ.get("SSL_CERT_FILE"),
        client_cert=pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT"),
        proxy=pip.get("proxy") or None,
        timeout=_seconds(env.get("http-timeout") or pip.get("timeout") or "15"),
        retries=_count(env.get("http-retries") or pip.get("retries") or "5"),
        ignored=tuple(
            (url, status)
            for url in filter(None, (*defaults, *first, *extra))
            for entry in entries
            if same_index(url, str(entry["url"]))
            for status in _list(entry.get("ignore-error-codes"))
            if isinstance(status, int)
        ),
        signed=tuple(
            _signed(entry.get("name"), str(entry["url"]))
            for entry in listed
            if isinstance(entry, dict) and "url" in entry
        ),
    )


def same_index(one: str, other: str) -> bool:
    """Whether two URLs differ only in credentials, or in a last slash."""
    return _bare(one) == _bare(other)


def _environment(prefix: str) -> dict[str, str]:
    names = (name for name in sorted(os.environ) if name.startswith(prefix) and os.environ[name])
    return {_key(name.removeprefix(prefix)): os.environ[name] for name in names}


def _key(name: str) -> str:
    key = name.lower().replace("_", "-").removeprefix("--")
    return "timeout" if key == "default-timeout" else key


def _pip_files() -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}, "download": {}}
    for path in _pip_paths():
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(_text(path))
        except configparser.Error:
            # Its message quotes the line, which may hold a password.
            raise KnockonError(
                f"{path} is not a valid pip configuration", "`pip config list` shows the fault."
            ) from None
        for name in sections.keys() & parser.sections():
            sections[name] |= {_key(key): value for key, value in parser.items(name) if value}
    return sections["global"] | sections["install"] | sections["download"]


def _pip_paths() -> list[Path]:
    """The places of pip's configuration files, lowest precedence first."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = Path(os.path.expanduser("~"))
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    system = [folder / "pip" / name for folder in _system_folders()]
    user = [
        home / ("pip" if os.name == "nt" else ".pip") / name,
        _FOLDERS.user_config_path / "pip" / name,
    ]
    if os.name != "nt":
        system.append(Path("/etc", name))
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip", name))
        user.append(home / "Library/Application Support/pip" / name)
    if named and os.path.exists(named):
        user = []
    return [*system, *user, Path(sys.prefix, name), *([Path(named)] if named else [])]


def _uv_tables() -> list[dict[str, Any]]:
    """uv's tables of settings, highest precedence first: project, user, system."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        found = [_uv_table(Path(named))]
    elif _is_true(os.environ.get("UV_NO_CONFIG", "")):
        found = []
    else:
        folders = (Path.cwd(), *Path.cwd().parents)
        project = (folder / name for folder in folders for name in ("uv.toml", "pyproject.toml"))
        system = (folder / "uv/uv.toml" for folder in (*_system_folders(), Path("/etc")))
        user = [_FOLDERS.user_config_path / "uv/uv.toml"]
        found = [next(filter(None, map(_uv_table, paths)), {}) for paths in (project, user, system)]
    return [part for table in found for part in (table.get("pip"), table) if isinstance(part, dict)]


def _uv_table(path: Path) -> dict[str, Any]:
    text = _text(path)
    is_shared = path.name == "pyproject.toml"
    if is_shared and not re.search(r"tool\.uv\b|^uv\b", text, re.MULTILINE):
        return {}
    try:
        table: Any = tomllib.loads(text)
    except ValueError as error:
        raise KnockonError(
            f"{path} is not valid TOML: {error}", "Mend it: it may name your package index."
        ) from None
    for key in ("tool", "uv") if is_shared else ():
        table = table.get(key) if isinstance(table, dict) else None
    if not table or not isinstance(table, dict):
        return {}

    def anchored(place: object) -> str:
        return str(place) if "://" in str(place) else str(path.parent / str(place))

    table["find-links"] = [anchored(place) for place in _list(table.get("find-links"))]
    for entry in _list(table.get("index")):
        if isinstance(entry, dict) and "url" in entry:
            entry["url"] = anchored(entry["url"])
            if entry.get("format") == "flat" and not entry.get("explicit"):
                table["find-links"].append(entry.pop("url"))
    return table


def _named_urls(text: str) -> list[str]:
    """The URLs in one of uv's variables, where each is `URL` or `name=URL`."""
    matches = (re.fullmatch(r"(?:([\w.-]+)=)?(.+)", word) for word in text.split())
    return [_signed(match[1], match[2]) for match in matches if match]


def _signed(name: object, url: str) -> str:
    """`url` with the credentials in `UV_INDEX_<NAME>_USERNAME` and `_PASSWORD`, if any."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", str(name)).upper()
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if name is None or not (user or password) or "@" in url:
        return url
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def _bare(url: str) -> str:
    return redact(url).replace("***@", "").rstrip("/")


def _system_folders() -> list[Path]:
    return [Path(folder) for folder in _FOLDERS.site_config_dir.split(os.pathsep)]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _unique(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, values))))


def _is_true(text: str) -> bool:
    return text.lower() in ("1", "true", "yes", "on")


def _count(text: str) -> int:
    if not re.fullmatch(r"\d{1,6}", text.strip()):
        raise KnockonError(
            f"the number of retries {text!r} is not a whole number",
            "Mend pip's `retries` setting, or UV_HTTP_RETRIES.",
        )
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text.strip()) or not float(text):
        raise KnockonError(
            f"the index timeout {text!r} is not a number of seconds",
            "Mend pip's `timeout` setting, or UV_HTTP_TIMEOUT.",
        )
    return float(text)

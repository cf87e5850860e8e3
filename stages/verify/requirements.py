"""The distributions that a project says it needs. A list that it computes is not known."""

import ast
import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from stages.index.grammar.native import parse_quietly
from stages.model.manifest import Requirements
from stages.verify.listing import Listing
from stages.verify.metadata import METADATA_FILES, canonical

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(\[\s*\w)?")


def requirements_of(listing: Listing) -> Requirements | None:
    """From the first metadata file that states them."""
    files = (name for name in METADATA_FILES if name in listing.files)
    return next(filter(None, (_parse(name, listing.content(name)) for name in files)), None)


@lru_cache(maxsize=32)
def _parse(name: str, data: bytes) -> Requirements | None:
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if name in ("METADATA", "PKG-INFO"):
        lines = re.findall(r"(?im)^Requires-Dist:(.*)", text.partition("\n\n")[0])
        return _sorted(lines, ()) if lines or name == "METADATA" else None  # old sdists omit them
    parsers = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py}
    try:
        return parsers[name](text)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return None


def _pyproject(text: str) -> Requirements | None:
    document = tomllib.loads(text)
    project = _table(document, "project")
    if project and "dependencies" not in _texts(project.get("dynamic")):
        extras = _table(project, "optional-dependencies").values()
        return _sorted(_texts(project.get("dependencies")), _texts(list(extras)))
    poetry = _table(_table(_table(document, "tool"), "poetry"), "dependencies")
    lines = [_poetry_line(name, _table(poetry, name)) for name in poetry if name != "python"]
    return _sorted(lines, ()) if poetry else None


def _poetry_line(name: str, details: dict[str, Any]) -> str:
    marker = "; python" if "python" in details or "markers" in details else ""
    extras = "[some]" if details.get("extras") else ""
    return name + extras + ("; extra == 'some'" if details.get("optional") else marker)


def _setup_cfg(text: str) -> Requirements | None:
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    needed = parser.get("options", "install_requires", fallback="file:")
    if needed.strip().startswith("file:"):
        return None
    section = "options.extras_require"
    extras = parser[section].values() if section in parser else ()
    return _sorted(needed.split("\n"), "\n".join(extras).split("\n"))


def _setup_py(text: str) -> Requirements | None:
    if not re.search(r"install_requires\s*=\s*[\[(#\\]", text):  # only a literal list is read
        return None
    nodes = ast.walk(parse_quietly(text.encode("utf-8", "replace")))
    given = {each.arg: each.value for each in nodes if isinstance(each, ast.keyword)}
    needed = given.get("install_requires")
    if not isinstance(needed, ast.List | ast.Tuple):
        return None
    parts = ast.walk(given.get("extras_require", ast.Pass()))
    extras = [part.elts for part in parts if isinstance(part, ast.List | ast.Tuple)]
    optional = [each.value for some in extras for each in some if isinstance(each, ast.Constant)]
    return _sorted(_texts([ast.literal_eval(each) for each in needed.elts]), _texts(optional))


def _sorted(lines: Iterable[str], of_extras: Iterable[str]) -> Requirements:
    needed, marked, optional, with_extras = (set[str]() for _ in range(4))
    for line in (*lines, *(f"{each}; extra == ''" for each in of_extras)):
        if match := _NAME.match(line):
            marker = line.partition(";")[2]
            kind = optional if re.search(r"\bextra\b", marker) else marked if marker else needed
            kind.add(canonical(match[1]))
            with_extras.update([canonical(match[1])] if match[2] else [])
    return Requirements(*(tuple(sorted(each)) for each in (needed, marked, optional, with_extras)))


def _table(table: dict[str, Any], key: str) -> dict[str, Any]:
    value = table.get(key)
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []

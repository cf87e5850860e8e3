"""A lock's text, the files beside it, and errors that name its lines."""

import json
import os
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import msgspec

from pipeline.errors import KnockonError
from pipeline.sources.redact import redact

T = TypeVar("T")


class Document(NamedTuple):
    path: str
    text: str
    read: Callable[[str], bytes | None]

    def beside(self, path: str) -> str:
        """A path that is relative to this file. A URL stays as it is."""
        if "://" in path:
            return path
        folder = posixpath.dirname(self.path.replace(os.sep, "/"))
        return posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))

    def error(self, line: int, problem: str, remedy: str) -> KnockonError:
        return KnockonError(f"{self.path}:{line}: {redact(problem)}", remedy)

    def toml(self, remedy: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            place = re.search(r"at line (\d+)", str(error))
            line = int(place[1]) if place else len(self.text.splitlines())
            problem = str(error).partition(" (at ")[0]
            raise self.error(line, f"this is not valid TOML: {problem}", remedy) from None

    def typed(self, shape: type[T], remedy: str) -> T:
        """The TOML of the file, checked against `shape`."""
        try:
            return msgspec.convert(self.toml(remedy), shape)
        except msgspec.ValidationError as error:
            raise self.malformed(str(error), remedy) from None

    def malformed(self, problem: str, remedy: str) -> KnockonError:
        """The error for a problem that names its place as in `package[3]`."""
        place = re.search(r"packages?\[(\d+)\]", problem)
        heads = re.finditer(r"^[ \t]*\[\[ *packages? *\]\]", self.text, re.M)
        starts = [head.start() for head in heads][int(place[1]) :] if place else []
        line = self.text.count("\n", 0, starts[0]) + 1 if starts else 1
        return self.error(line, f"the lock is malformed: {problem}", remedy)

    def project(self, folder: str = ".") -> dict[str, Any]:
        """The `pyproject.toml` in a folder beside this file; empty if there is none."""
        document = open_document(self.beside(f"{folder}/pyproject.toml"), self.read)
        return document.toml("Mend it: the lock is read with its help.") if document else {}


def open_document(path: str, read: Callable[[str], bytes | None]) -> Document | None:
    data = read(path)
    if data is None:
        return None
    text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))
    document = Document(path, text, read)
    if conflict := re.search(r"^(<{7}|>{7}|={7}$)", text, re.M):
        raise document.error(
            text.count("\n", 0, conflict.start()) + 1,
            "a merge conflict is not resolved",
            "Resolve it. For a generated lock, take one side and lock again.",
        )
    return document


def dig(table: Any, *keys: str) -> Any:
    """The value under nested keys; an empty table if there is none."""
    for key in keys:
        table = table.get(key, {}) if isinstance(table, dict) else {}
    return table


def project_name(project: dict[str, Any]) -> str:
    return str(dig(project, "project", "name") or dig(project, "tool", "poetry", "name") or "")

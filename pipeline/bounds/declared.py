"""The requirements that a downstream declares, with their specifiers. Nothing of it is run."""

import ast
import configparser
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from email.parser import HeaderParser
from functools import partial
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pipeline.bounds import poetry
from pipeline.sources.folder import read_file
from pipeline.sources.redact import redact
from pipeline.sources.tree import Tree
from stages.index.grammar.native import parse_quietly
from stages.verify.metadata import project_of

Read = Callable[[str], str | None]  # from a path in the project to its text


class Line(NamedTuple):
    requirement: Requirement
    is_conditional: bool  # it has a marker, or belongs to an extra


class Declared(NamedTuple):
    """The lines that name one dependency."""

    name: str
    lines: tuple[Requirement, ...] = ()

    @property
    def text(self) -> str:
        each = [specifiers_of(line) for line in self.lines]
        return " or ".join(dict.fromkeys(each)) if all(each) else ""

    def allows(self, version: Version) -> bool:
        """Whether some installation may get this release."""
        return not self.lines or any(line.specifier.contains(version, True) for line in self.lines)


class _Stated(NamedTuple):
    needed: list[str]
    optional: list[str]
    gaps: tuple[str, ...] = ()  # the lists that only running the build would give


def declared_in(tree: Tree) -> tuple[dict[str, Declared], list[str]]:
    """The dependencies by name, from the first file that states any, and warnings."""
    read, warnings = partial(_text_in, tree), list[str]()
    stated = _Stated([], [])
    for file, parse in _PARSERS.items():
        try:
            stated = parse(text, read) if (text := read(file)) is not None else _Stated([], [])
        except (ValueError, TypeError, AttributeError, SyntaxError, configparser.Error):
            warnings.append(f"{file} is malformed, so the requirements in it are not read.")
            continue
        warnings += [f"{file} does not spell out {gap}, so it is not read." for gap in stated.gaps]
        if stated.needed or stated.optional:
            break
    own = canonicalize_name(project_of(tree.listing).name or "")
    lines: dict[str, list[Line]] = {}
    for text in dict.fromkeys(stated.needed + stated.optional):
        try:
            line = Requirement(text)
        except InvalidRequirement:
            warnings.append(f"{redact(text)!r} is not a requirement, and is not checked.")
            continue
        if (name := canonicalize_name(line.name)) == own or _is_for_no_python(line):
            continue
        if line.url:
            warnings.append(f"{name} comes from a URL or a path, so it has no range to check.")
        else:
            is_conditional = bool(line.marker) or text not in stated.needed
            lines.setdefault(name, []).append(Line(line, is_conditional))
    return {name: Declared(name, _widest(lines[name])) for name in sorted(lines)}, warnings


def specifiers_of(requirement: Requirement) -> str:
    """As people write them: the lower bound, the exclusions, and then the upper bound."""
    order = {"!": 1, "<": 2}
    parts = sorted(map(str, requirement.specifier), key=lambda each: (order.get(each[0], 0), each))
    return ",".join(parts)


def file_inside(root: str, name: str) -> bytes | None:
    """The bytes of a project's file; None if there is none, or a link leads out of the project."""
    path = os.path.realpath(os.path.join(root, name))
    is_inside = path.startswith(os.path.join(os.path.realpath(root), ""))
    return read_file(path) if is_inside and os.path.isfile(path) else None


def _widest(lines: list[Line]) -> tuple[Requirement, ...]:
    """A line that always holds is the range, since the conditional ones can only narrow it."""
    always = [line.requirement for line in lines if not line.is_conditional]
    return tuple(always or (line.requirement for line in lines))


def _is_for_no_python(requirement: Requirement) -> bool:
    """Whether its marker asks only for a Python that is long gone."""
    marker = requirement.marker
    words = set(re.findall(r"\w+", re.sub(r'"[^"]*"', "", str(marker))))
    if marker is None or not words <= {"python_version", "python_full_version", "and", "or"}:
        return False
    pythons = (
        {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.0"}
        for minor in range(7, 30)
    )
    try:
        return not any(map(marker.evaluate, pythons))
    except ValueError:
        return False


def _text_in(tree: Tree, name: str) -> str | None:
    if name in tree.listing.files:
        data: bytes | None = tree.listing.content(name)
    else:
        data = file_inside(tree.root, name) if tree.root else None
    # PowerShell writes a BOM, or UTF-16.
    return None if data is None else data.decode(json.detect_encoding(data), "replace")


def _core_metadata(text: str, _read: Read) -> _Stated:
    lines = HeaderParser().parsestr(text).get_all("Requires-Dist", [])
    return _Stated([" ".join(line.split()) for line in lines], [])


def _pyproject(text: str, read: Read) -> _Stated:
    document = tomllib.loads(text)
    project, tool = document.get("project", {}), document.get("tool", {})
    needed = list(project.get("dependencies", ()))
    optional = [line for each in project.get("optional-dependencies", {}).values() for line in each]
    dynamic = tool.get("setuptools", {}).get("dynamic", {})
    gaps: list[str] = []
    needed += _from_files(dynamic.get("dependencies", {}).get("file", ()), read, gaps)
    for extra in dynamic.get("optional-dependencies", {}).values():
        optional += _from_files(extra.get("file", ()), read, gaps)
    if not needed:
        needed += poetry.requirement_lines(tool.get("poetry", {}).get("dependencies", {}))
    if not needed and "dependencies" in project.get("dynamic", ()):  # a later file may have them
        later = (parse(read(file) or "", read) for file, parse in _LATER.items() if read(file))
        found = next((each for each in later if each.needed), _Stated([], [], ("`dependencies`",)))
        needed, gaps = found.needed, [*gaps, *found.gaps]
    return _Stated(list(map(str, needed)), list(map(str, optional)), tuple(gaps))


def _setup_cfg(text: str, read: Read) -> _Stated:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    gaps: list[str] = []

    def lines(value: str) -> list[str]:
        if value.strip().startswith("file:"):
            return _from_files(value.partition(":")[2].replace(",", " ").split(), read, gaps)
        return _lines(value)

    section = "options.extras_require"
    extras = parser[section].values() if section in parser else ()
    needed = lines(parser.get("options", "install_requires", fallback=""))
    return _Stated(needed, [line for each in extras for line in lines(each)], tuple(gaps))


def _setup_py(text: str, _read: Read) -> _Stated:
    module = parse_quietly(text.encode("utf-8", "replace"))
    nodes = list(ast.walk(module))
    names = [each.id for each in nodes if isinstance(each, ast.Name)]
    assigned = {
        target.id: statement.value
        for statement in nodes
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }
    given = {each.arg: each.value for each in nodes if isinstance(each, ast.keyword)}
    gaps: list[str] = []

    def lines(node: ast.expr, keyword: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
        match node:
            case ast.Constant(str(value)):
                yield from _lines(value)
            case ast.List(parts) | ast.Tuple(parts) | ast.Dict(values=parts):
                yield from (line for part in parts for line in lines(part, keyword, seen))
            case ast.BinOp(left, ast.Add(), right):
                yield from lines(ast.Tuple([left, right]), keyword, seen)
            case ast.Name(name) if name in assigned and name not in seen:
                if not seen and names.count(name) > 2:  # it may be added to
                    gaps.append(f"all of `{keyword}`")
                yield from lines(assigned[name], keyword, (*seen, name))
            case _:
                gaps.append(f"all of `{keyword}`")

    needed, optional = (
        list(lines(given[keyword], keyword)) if keyword in given else []
        for keyword in ("install_requires", "extras_require")
    )
    return _Stated(needed, optional, tuple(dict.fromkeys(gaps)))


def _requirements_txt(_text: str, read: Read) -> _Stated:
    gaps: list[str] = []
    return _Stated(_from_files("requirements.txt", read, gaps), [], tuple(gaps))


def _from_files(names: Any, read: Read, gaps: list[str], above: tuple[str, ...] = ()) -> list[str]:
    found = []
    for name in [names] if isinstance(names, str) else names:
        if (text := read(name)) is None:
            gaps.append(f"what is in {name}")
        for line in _lines(text or "") if name not in above else ():
            if included := re.match(r"(?:-r|--requirement)[ =]*(\S+)", line):
                path = os.path.normpath(os.path.join(os.path.dirname(name), included[1]))
                found += _from_files(path, read, gaps, (*above, name))
            elif not line.startswith("-"):
                found.append(line.partition(" --")[0].strip())
    return found


def _lines(text: str) -> list[str]:
    joined = re.sub(r"\\\r?\n", " ", text)
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in joined.splitlines())
    return [line for line in lines if line]


_Parser = Callable[[str, Read], _Stated]
_LATER: dict[str, _Parser] = {
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "requirements.txt": _requirements_txt,
}
_PARSERS: dict[str, _Parser] = {
    "METADATA": _core_metadata,
    "PKG-INFO": _core_metadata,
    "pyproject.toml": _pyproject,
    **_LATER,
}

"""pip's requirements files. pip's own parser is private, so lines are split here as it does."""

import getopt
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pipeline.locks.document import Document, open_document, project_name
from pipeline.locks.entries import (
    Entry,
    assemble,
    file_name,
    from_place,
    from_repository,
    release_of,
)
from pipeline.locks.model import Lock, Pin
from pipeline.locks.target import PYTHONS, holds
from pipeline.sources.redact import redact

_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
_LONG = (
    "requirement= constraint= editable= index-url= pypi-url= extra-index-url= find-links= hash= "
    "trusted-host= no-index no-binary= only-binary= prefer-binary require-hashes pre "
    "all-releases= only-final= use-feature= config-settings= global-option= install-option="
)
_UNPINNED = "it is not pinned"
_REMEDY = "Write a requirement such as `name==1.0`, or one of pip's options, or start with `#`."


@dataclass
class _Found:
    """What a file and those that it includes have said so far."""

    python: str
    required: list[Pin] = field(default_factory=list)
    constraints: list[Pin] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    options: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    files: list[tuple[str, bool]] = field(default_factory=list)  # and whether as constraints
    warnings: list[str] = field(default_factory=list)


def parse(document: Document) -> Lock:
    found = _read_for_its_python(document)
    entries = [Entry(pin) for pin in _merged(found)]
    lock = assemble(document, found.python, entries, members=found.members)
    default = ["", *found.options["--pypi-url"], *found.options["--index-url"]][-1]
    extra = dict.fromkeys(found.options["--extra-index-url"])
    return lock._replace(
        indexes=(default, *extra) if default or extra else (),
        find_links=tuple(dict.fromkeys(found.options["--find-links"])),
        is_open=True,
        no_index=bool(found.options["--no-index"]),
        trusted_hosts=tuple(found.options["--trusted-host"]),
        files=tuple(dict.fromkeys(path for path, _ in found.files)),
        warnings=(*found.warnings, *lock.warnings),
    )


def _read_for_its_python(document: Document) -> _Found:
    """For the Python that a comment states, else the first for which most packages apply.

    pip-compile writes such a comment. `poetry export` puts the project's range on every line.
    """
    stated = re.search(r"^#.*(?:with [Pp]ython |--python-version[ =])(3\.\d+)", document.text, re.M)
    tried = []
    for python in [stated[1]] if stated else PYTHONS:
        tried.append(found := _Found(python))
        _read(document, False, found)
        applying = {pin.name for pin in found.required if pin.applies}
        if 2 * len(applying) >= len({pin.name for pin in found.required}):
            return found
    return tried[0]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each logical line with the number of its first, less comments, with variables expanded."""
    start, joined = 0, ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        start = start or number
        line = " " if line.lstrip().startswith("#") else line.rstrip()
        joined += line.removesuffix("\\")
        if not line.endswith("\\"):
            if whole := re.sub(r"\s#.*", "", joined).strip():
                yield start, re.sub(r"\$\{(\w+)\}", lambda m: os.environ.get(m[1]) or m[0], whole)
            start, joined = 0, ""


def _read(document: Document, constrains: bool, found: _Found) -> None:
    found.files.append((document.path, constrains))
    for number, line in _lines(document.text):
        split = re.search(r"(^|\s)--?[A-Za-z]", line)
        wanted, rest = (line[: split.start()], line[split.start() :]) if split else (line, "")
        if editable := re.match(r"(?:-e\s*|--editable[\s=]+)(.+?)(\s--.*)?$", line):
            wanted, rest = re.sub(r"""^(["'])(.*)\1$""", r"\2", editable[1]), editable[2] or ""
            wanted = f"./{wanted}" if re.fullmatch(r"\w[\w.-]*(\[.*\])?", wanted) else wanted
        hashes = []
        for option, value in _options(document, number, rest):
            if option in ("--requirement", "--constraint"):
                _include(document, number, value, constrains or option == "--constraint", found)
            elif option == "--hash":
                if not wanted or not re.fullmatch(r"\w+:[0-9a-fA-F]+", value):
                    raise document.error(
                        number,
                        "this hash is malformed" if wanted else "this hash follows no requirement",
                        "Write `name==1.0 --hash=sha256:DIGEST`, with `\\` before a line break.",
                    )
                hashes.append(value)
            elif option == "--find-links":
                beside = document.beside(value)
                found.options[option].append(beside if os.path.exists(beside) else value)
            else:
                found.options[option].append(value)
        if wanted and (pin := _pin(document, number, wanted.strip(), tuple(hashes), found)):
            (found.constraints if constrains else found.required).append(pin)


def _options(document: Document, number: int, text: str) -> list[tuple[str, str]]:
    try:
        words = shlex.split(text.replace("\\", "/"))
        options, rest = getopt.gnu_getopt(words, "r:c:e:i:f:C:", _LONG.split())
    except (getopt.GetoptError, ValueError) as error:
        raise document.error(number, f"the options cannot be read: {error}", _REMEDY) from None
    if rest:
        raise document.error(number, "there is stray text after an option", _REMEDY)
    return [(_SHORT.get(option, option), value) for option, value in options]


def _include(document: Document, number: int, name: str, constrains: bool, found: _Found) -> None:
    path = document.beside(name)
    if "://" in path:
        found.warnings.append(
            f"{document.path}:{number} includes {redact(path)}, which is not read"
        )
    elif (path, constrains) not in found.files:
        included = open_document(path, document.read)
        if included is None:
            raise document.error(
                number, f"there is no file {path} to include", "Mend the path, or add the file."
            )
        _read(included, constrains, found)


def _pin(
    document: Document, number: int, text: str, hashes: tuple[str, ...], found: _Found
) -> Pin | None:
    """The pin of one requirement; None if it is the project itself."""
    is_place = re.match(r"[\w+]+://|file:|git[+@]|[.~/$]|[A-Za-z]:[\\/]|[\w.-]+[\\/]", text)
    if is_place or re.fullmatch(r"[\w.+-]+\.(whl|zip|tar\.gz)\s*(;.*)?", text):
        place, marker = [*re.split(r";\s+|\s+;" if "://" in text else ";", text, maxsplit=1), ""][
            :2
        ]
        place = re.sub(r"\[[\w\s,.-]*\]$", "", place.strip())
        name = _name_at(document, place)
        if re.fullmatch(r"(file:)?\./?(#.*)?", place):
            found.members.append(name)
            return None
        pin = Pin(canonicalize_name(name or "unnamed"), None, applies=holds(marker, found.python))
        return _at(pin, place, hashes)
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        # What follows a name may be a URL with credentials, however it is misspelt.
        shown = "this line" if "@" in text or "/" in text else repr(text[:80])
        problem = f"{shown} is not a requirement: {str(error).splitlines()[0]}"
        raise document.error(number, problem, _REMEDY) from None
    applies = holds(str(requirement.marker or ""), found.python)
    pin = Pin(canonicalize_name(requirement.name), None, applies=applies)
    if requirement.url:
        return _at(pin, requirement.url, hashes)
    for part in sorted(requirement.specifier, key=str):
        if part.operator in ("==", "===") and "*" not in part.version:
            return pin._replace(version=part.version, hashes=hashes)
    return pin._replace(obstacle=_UNPINNED, origin=str(requirement.specifier))


def _at(pin: Pin, place: str, hashes: tuple[str, ...]) -> Pin:
    if system := re.match(r"(git|hg|svn|bzr)[+:@]", place):
        return from_repository(pin, system[1], place)
    given = re.findall(r"[#&](sha\d+|md5)=(\w+)", place)
    return from_place(pin, place, hashes or tuple(map(":".join, given)))


def _name_at(document: Document, place: str) -> str:
    """The name of the package at a path or URL, or else that of its folder or repository."""
    if egg := re.search(r"[#&]egg=([\w.-]+)", place):
        return egg[1]
    if release := release_of(file_name(place)):
        return release[0]
    if "://" not in place:
        # pip takes a path from where it runs, which for `requirements/dev.txt` is a folder up.
        project = document.project(place)
        if not project and file_name(document.beside(".")).startswith("req"):
            project = document.project(f"../{place}")
        return project_name(project) or file_name(place).strip(".")
    path = re.sub(r"(\.git)?(@[^@]*)?$|/archive/.*", "", re.sub(r".*?://[^/]*|[?#].*", "", place))
    return file_name(path)


def _merged(found: _Found) -> Iterator[Pin]:
    """Each required package: as its lines and constraints pin it, or else with all its ranges."""
    named, limits = defaultdict(list), defaultdict(list)
    for pin in found.required:
        named[pin.name].append(pin)
    for pin in found.constraints:
        if pin.applies:
            limits[pin.name].append(pin)
    for name, lines in named.items():
        applying = [pin for pin in lines if pin.applies]
        yield from (pin for pin in lines if not pin.applies and pin.obstacle != _UNPINNED)
        said = [*(applying or lines), *limits[name]]
        if exact := [pin for pin in said if pin.obstacle != _UNPINNED]:
            for pin in [pin for pin in exact if pin.obstacle or pin.direct] or exact:
                hashes = (h for each in exact if each.version == pin.version for h in each.hashes)
                yield pin._replace(applies=bool(applying), hashes=tuple(dict.fromkeys(hashes)))
        else:
            ranges = {part for pin in said for part in pin.origin.split(",") if part}
            yield said[0]._replace(origin=",".join(sorted(ranges)))

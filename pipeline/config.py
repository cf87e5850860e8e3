"""The configuration file: where it is found, what it may say, and what is wrong with it."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pipeline.errors import KnockonError
from pipeline.request import Request
from pipeline.sources.folder import read_file
from pipeline.sources.redact import redact
from stages.model.manifest import Comparison, Predicate, Settings
from stages.model.report import Severity
from stages.rules.catalog import RULES

FORMAT = 1
FailOn = Literal["break", "review", "never"]


class Ignore(Struct, frozen=True):
    """Suppresses the findings that match every field that is set."""

    rule: str | None = None
    path: str | None = None
    symbol: str | None = None
    reason: str | None = None


class Config(Struct, frozen=True, kw_only=True, rename="kebab"):
    format: int = FORMAT
    upstream: str | None = None
    package: tuple[str, ...] = ()
    downstream_package: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    fail_on: FailOn = "break"
    baseline: str | None = None
    unversioned_is_unreleased: bool = False
    predicates: tuple[Predicate, ...] = ()
    never_runs: tuple[str, ...] = ()
    ignore: tuple[Ignore, ...] = ()
    severity: dict[str, Severity] = {}

    def settings(self) -> Settings:
        return Settings(self.predicates, self.unversioned_is_unreleased, self.never_runs)


def named_config(name: str) -> Config:
    """What `--config` names: a file, else a preset."""
    path = name
    if not os.path.exists(name) or os.path.isdir(name):
        presets = _presets()
        if name not in presets:
            raise KnockonError(
                f"there is no configuration file or preset {name!r}",
                f"Give the path of a TOML file, or a preset: {', '.join(sorted(presets))}.",
            )
        path = presets[name]
    document = _toml(read_file(path), path)
    table = _tool_table(document)
    if table is None and os.path.basename(path) == "pyproject.toml":
        raise KnockonError(f"{path} has no [tool.knockon] table", "Add one, or drop --config.")
    folder = os.path.dirname(os.path.abspath(path))
    return _config(document if table is None else table, path, folder)


def found_config(read: Callable[[str], bytes | None], origin: str, folder: str | None) -> Config:
    """The downstream's own configuration. Paths in it start at `folder`, if it has one."""
    if (data := read("knockon.toml")) is not None:
        name = f"knockon.toml in {origin}"
        document = _toml(data, name)
        table = _tool_table(document)
        return _config(document if table is None else table, name, folder)
    data = read("pyproject.toml")
    # Others' mistakes in a pyproject.toml that does not mention us are not ours to refuse.
    if data is not None and b"knockon" in data.replace(b"\0", b""):
        name = f"pyproject.toml in {origin}"
        if (table := _tool_table(_toml(data, name))) is not None:
            return _config(table, name, folder)
    return Config()


def with_flags(config: Config, request: Request) -> Config:
    return replace(
        config,
        upstream=request.upstream or config.upstream,
        package=request.package or config.package,
        downstream_package=request.downstream_package or config.downstream_package,
        context=request.context or config.context,
        baseline=request.baseline or config.baseline,
    )


def _presets() -> dict[str, str]:
    here = os.path.dirname(os.path.abspath(__file__))
    folder = os.path.join(here, "presets")
    if not os.path.isdir(folder):  # a checkout
        folder = os.path.join(os.path.dirname(here), "configs")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {name[:-5]: os.path.join(folder, name) for name in names if name.endswith(".toml")}


def _toml(data: bytes, name: str) -> dict[str, Any]:
    try:
        text = data.decode(json.detect_encoding(data))  # PowerShell writes a BOM, or UTF-16
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KnockonError(f"{name}: line {line} is not UTF-8", "Save the file as UTF-8.") from None
    text = re.sub(r"\r+\n?", "\n", text)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Escaped, so that a no-break space or a curly quote can be seen.
        at = re.search(r"at line (\d+)", str(error))
        shown = ": " + ascii(redact(text.split("\n")[int(at[1]) - 1])[:100]) if at else ""
        raise KnockonError(
            f"{name} is not valid TOML: {error}{shown}",
            "Put text in straight quotes, and a Windows path in single ones: 'C:\\work'.",
        ) from None


def _tool_table(document: dict[str, Any]) -> Any:
    tool = document.get("tool")
    return tool.get("knockon") if isinstance(tool, dict) else None


def _config(table: Any, name: str, folder: str | None) -> Config:
    try:
        config = msgspec.convert(_checked(table), Config)
    except KnockonError as error:
        raise KnockonError(f"{name}: {error.problem}", error.remedy) from None
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        expected = problem.replace("`", "").replace(" | null", "").lower()
        raise KnockonError(
            f"{name}: {key.rstrip('`')}: {expected}", "docs/configuration.md has each key's type."
        ) from None

    def anchored(path: str | None) -> str | None:
        if not path or folder is None:
            return None
        return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))

    is_remote = (config.upstream or "").startswith("pypi:") or "://" in (config.upstream or "")
    upstream = config.upstream if is_remote else anchored(config.upstream)
    found = (each if each.startswith("pypi:") else anchored(each) for each in config.context)
    context = tuple(filter(None, found))
    return replace(config, upstream=upstream, context=context, baseline=anchored(config.baseline))


def _checked(document: Any) -> dict[str, Any]:
    """Spell ordinary variants the usual way, and name what msgspec could only call invalid."""
    version = document.get("format", FORMAT) if isinstance(document, dict) else FORMAT
    if isinstance(version, str) and re.fullmatch("[0-9]{1,9}", version):
        version = int(version)
    if isinstance(version, int) and version > FORMAT:
        raise KnockonError(
            f"format {version} is newer than this knockon, which reads format {FORMAT}",
            "Upgrade knockon.",
        )
    if version != FORMAT:
        raise KnockonError(f"format: {version!r} is not a format", f"Write `format = {FORMAT}`.")
    table = _table(document, Config.__struct_encode_fields__, "")
    table["format"] = FORMAT
    lists = ("package", "downstream-package", "context", "exclude", "predicates", "never-runs")
    for key in (*lists, "ignore"):
        if isinstance(table.get(key), str | dict):
            table[key] = [table[key]]
    for key in ("package", "downstream-package"):
        for name in table[key] if isinstance(table.get(key), list) else ():
            if isinstance(name, str) and not all(map(str.isidentifier, name.split("."))):
                raise KnockonError(
                    f"{key}: {name!r} is not an import name",
                    'Write it as after `import`, and several as a list: ["a", "b.c"].',
                )
    _choose(table.get("fail-on", "break"), get_args(FailOn), "fail-on: unknown value")
    for key, check in (("predicates", _predicate), ("ignore", _ignore)):
        if isinstance(table.get(key), list):
            table[key] = [check(item, f"{key}[{i}]") for i, item in enumerate(table[key])]
    table["severity"] = _table(table.get("severity", {}), RULES, "severity", "rule")
    for rule, severity in table["severity"].items():
        _choose(severity, get_args(Severity), f"severity.{rule}: unknown value")
    return table


def _predicate(item: Any, where: str) -> dict[str, Any]:
    given = {"function": item} if isinstance(item, str) else item
    table = _table(given, Predicate.__struct_fields__, where)
    function = table.get("function")
    if not isinstance(function, str) or not re.fullmatch(r"\w+(\.\w+)+", function):
        raise KnockonError(
            f"{where}.function: expected the full dotted name of a function",
            'For example, function = "plugin.utils.version_is".',
        )
    comparison = table.get("comparison", "==")
    _choose(comparison, get_args(Comparison), f"{where}.comparison: unknown value")
    return table


def _ignore(item: Any, where: str) -> dict[str, Any]:
    table = _table(
        {"rule": item} if isinstance(item, str) else item, Ignore.__struct_fields__, where
    )
    if not any(table.get(key) for key in ("rule", "path", "symbol")):
        raise KnockonError(f"{where} would ignore every finding", "Give it a rule, path or symbol.")
    if "rule" in table:
        _choose(table["rule"], RULES, f"{where}.rule: unknown rule")
    return table


def _table(value: Any, keys: Iterable[str], where: str, noun: str = "key") -> dict[str, Any]:
    prefix = f"{where}: " if where else ""
    if not isinstance(value, dict):
        raise KnockonError(f"{prefix}expected a table", "Write it as `key = value` pairs.")
    table = {}
    for written, item in value.items():
        key = written.replace("_", "-")
        _choose(key if key in keys else written, keys, f"{prefix}unknown {noun}")
        if key in table:
            raise KnockonError(f"{prefix}{key} is given twice", "Keep one of the two spellings.")
        table[key] = item
    return table


def _choose(value: object, choices: Iterable[str], problem: str) -> None:
    valid = list(choices)
    if value in valid:
        return
    from difflib import get_close_matches

    in_a_table = problem.endswith((": unknown key", "severity: unknown rule"))
    if in_a_table and value in Config.__struct_encode_fields__:
        remedy = f"Move {value} above the first [table]: TOML puts later keys inside that table."
    elif nearest := get_close_matches(str(value).lower(), valid, 1, 0.7):
        remedy = f"Did you mean {nearest[0]!r}?"
    else:
        remedy = f"Choose from {', '.join(valid)}."
    raise KnockonError(f"{problem} {value!r}", remedy)

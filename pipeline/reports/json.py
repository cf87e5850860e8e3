"""The records of the report, field for field."""

import json
import re
from typing import Any

import msgspec

from stages.model.bounds import Bounds
from stages.model.report import History, Report


def render(report: Report | History | Bounds) -> str:
    return dumps(msgspec.to_builtins(report))


def dumps(document: object) -> str:
    """ASCII JSON that any console can print and no CI log obeys, yet reads back unchanged."""
    text = json.dumps(document, indent=2)
    if "\\ud" in text:
        text = json.dumps(_valid(document), indent=2)
    return re.sub("(?<=#)#", r"\\u0023", text) + "\n"


def _valid(value: Any) -> Any:
    """Spell out lone surrogates, from paths that are not UTF-8: strict readers refuse them."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {_valid(key): _valid(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_valid(item) for item in value]
    return value

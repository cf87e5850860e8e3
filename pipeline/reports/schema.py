"""JSON Schemas, made from the records themselves."""

from typing import Any, Literal

import msgspec

from pipeline.config import Config
from pipeline.errors import KnockonError
from stages.model.bounds import Bounds
from stages.model.report import History, Report
from stages.model.usage import Usage

_KINDS = {"report": Report, "history": History, "bounds": Bounds, "usage": Usage, "config": Config}


def json_schema(kind: Literal["report", "history", "bounds", "usage", "config"]) -> dict[str, Any]:
    if kind not in _KINDS:
        raise KnockonError(f"there is no schema {kind!r}", f"Choose from {', '.join(_KINDS)}.")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"knockon {kind}",
        **msgspec.json.schema(_KINDS[kind]),
    }

"""The types that the commonest calls of the standard library give, with no stub opened."""

from __future__ import annotations

from stages.model.library import EVIDENT_RESULTS, PATH_METHODS, TEXT_METHODS
from stages.semantics.values import Builtin, Value

_CONVERTED = {("str", "encode"): "bytes", ("bytes", "decode"): "str", ("bytes", "hex"): "str"}


def of_call(name: str) -> Value:
    return Builtin(EVIDENT_RESULTS[name]) if name in EVIDENT_RESULTS else None


def of_method(receiver: Builtin, name: str) -> Value:
    if (receiver.kind, name) in _CONVERTED:
        return Builtin(_CONVERTED[receiver.kind, name])
    if receiver.kind in ("str", "bytes"):
        if name in ("split", "rsplit", "splitlines"):
            return Builtin("list", (receiver,))
        return receiver if name in TEXT_METHODS else None
    return receiver if is_path(receiver) and name in PATH_METHODS else None


def is_path(value: Value) -> bool:
    return isinstance(value, Builtin) and value.kind.startswith("pathlib.")

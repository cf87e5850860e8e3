"""What the caller asked for: the keywords of the API, which are also the flags of the CLI."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, get_args

from msgspec import Struct

from pipeline.errors import KnockonError

Extra = Literal["preexisting", "fixed", "notes"]
Where = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `check`, `audit` and `history`. Each is described under its flag."""

    upstream: Where | None
    old: Where | None
    new: Where | None
    base: str | None
    downstream: Where | Sequence[Where] | None
    downstream_rev: str | Sequence[str] | None
    old_downstream_rev: str | Sequence[str] | None
    package: str | Sequence[str] | None
    downstream_package: str | Sequence[str] | None
    context: Where | Sequence[Where] | None
    old_version: str | None
    new_version: str | None
    config: Where | None
    baseline: Where | None
    update_baseline: bool
    show: Extra | Sequence[Extra]
    exhaustive: bool
    blame: bool
    strict: bool


class DepsOptions(TypedDict, total=False):
    """The keywords of `deps`."""

    lock: Where | None
    base: str | None
    old: Where | None
    new: Where | None
    downstream: Where | None
    downstream_rev: str | None
    old_downstream_rev: str | None
    downstream_package: str | Sequence[str] | None
    config: Where | None
    baseline: Where | None
    update_baseline: bool
    show: Extra | Sequence[Extra]
    exhaustive: bool
    strict: bool


class BoundsOptions(TypedDict, total=False):
    """The keywords of `bounds`."""

    upstream: str | None
    downstream: Where | None
    downstream_rev: str | None
    package: str | Sequence[str] | None
    downstream_package: str | Sequence[str] | None
    context: Where | Sequence[Where] | None
    config: Where | None
    baseline: Where | None
    exhaustive: bool
    strict: bool


class Request(Struct, frozen=True, kw_only=True):
    """`Options` with defaults filled in, paths as text and repeatable values as tuples."""

    upstream: str | None = None
    old: str | None = None
    new: str | None = None
    base: str | None = None
    lock: str | None = None
    downstream: tuple[str, ...] = ()
    downstream_rev: tuple[str, ...] = ()
    old_downstream_rev: tuple[str, ...] = ()
    package: tuple[str, ...] = ()
    downstream_package: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    old_version: str | None = None
    new_version: str | None = None
    config: str | None = None
    baseline: str | None = None
    update_baseline: bool = False
    show: tuple[str, ...] = ()
    exhaustive: bool = False
    blame: bool = False
    strict: bool = False


def request_from(options: Options | DepsOptions | BoundsOptions) -> Request:
    defaults = Request()
    given: dict[str, Any] = {}
    value: Any
    for name, value in options.items():
        if name not in Request.__struct_fields__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        default = getattr(defaults, name)
        if isinstance(default, tuple):
            several = [value] if isinstance(value, str | os.PathLike) else value
            given[name] = tuple(map(os.fspath, several))
        else:
            given[name] = bool(value) if isinstance(default, bool) else os.fspath(value)
    request = Request(**given)
    for extra in request.show:
        if extra not in get_args(Extra):
            raise KnockonError(
                f"cannot show {extra!r}", f"Choose from {', '.join(get_args(Extra))}."
            )
    return request


def flags_of(request: Request) -> list[str]:
    """The flags that name the same inputs."""
    flags = []
    for name in Request.__struct_fields__:
        value = getattr(request, name)
        if name not in ("baseline", "update_baseline", "blame") and not isinstance(value, bool):
            values = value if isinstance(value, tuple) else [value] * (value is not None)
            flags += [f"--{name.replace('_', '-')}={each}" for each in values]
    return flags

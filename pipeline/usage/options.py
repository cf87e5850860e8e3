"""The keywords of `usage`, and the request that they make."""

import os
from collections.abc import Sequence
from typing import TypedDict, cast

from msgspec.structs import replace

from pipeline.config import named_config
from pipeline.errors import KnockonError
from pipeline.request import Options, Request, Where, request_from
from pipeline.sources.select import RELEASE


class UsageOptions(TypedDict, total=False):
    """Those of `audit` that name inputs. Each is described under its flag."""

    upstream: Where | None
    new: Where | None
    downstream: Where | Sequence[Where] | None
    downstream_rev: str | Sequence[str] | None
    package: str | Sequence[str] | None
    downstream_package: str | Sequence[str] | None
    context: Where | Sequence[Where] | None
    new_version: str | None
    config: Where | None
    strict: bool


def usage_request(options: UsageOptions) -> Request:
    """Where nothing names upstream, it is the current folder."""
    for name in options:
        if name not in UsageOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
    request = request_from(cast(Options, options))
    new = request.new or ""
    if request.upstream is not None or new.startswith(RELEASE) or os.path.exists(new):
        return request
    if request.config and named_config(request.config).upstream:
        return request
    if not request.downstream:
        raise KnockonError(
            "nothing says which dependents to read",
            "Give --downstream for each: a folder, a wheel, an sdist or pypi:NAME.",
        )
    return replace(request, upstream=os.curdir)

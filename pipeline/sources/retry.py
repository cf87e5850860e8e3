"""Which failures of a package index are worth another try, and after how long.

They are those that pip or uv tries again. unearth's client has no retries of its own.
"""

import ssl
import time
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import tenacity

from pipeline.errors import KnockonError
from pipeline.sources.redact import redact

T = TypeVar("T")

_LONGEST_WAIT_SECONDS = 300
# By name: the HTTP library under unearth, and so its exception types, differ between releases.
_PASSING = {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"}
_backoff = tenacity.wait_exponential(multiplier=0.25, max=120)  # pip's factor and limit


class Busy(KnockonError):
    """An index answered that it is failing or busy."""

    status = 0
    wait = 0.0  # the seconds that it asked for


def retried(work: Callable[[], T], retries: int) -> T:
    """The result of `work`, or the failure of its last try."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=_wait,
        sleep=_sleep,
        reraise=True,
    )(work)


def refuse_busy(response: Any) -> None:
    """Raises `Busy`. unearth would skip that index, and take another's release for the newest."""
    status = response.status_code
    wait = _seconds(response.headers.get("Retry-After", "").strip())
    if status >= 500 or status in (408, 429) or (status == 413 and wait):
        error = Busy(
            f"{redact(str(response.request.url))} answered with HTTP {status}",
            f"It asks for a wait of {wait:.0f} s. Try again then." if wait else "Try again later.",
        )
        error.status, error.wait = status, wait
        raise error


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, Busy):
        return error.wait <= _LONGEST_WAIT_SECONDS
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    return not cause and any(kind.__name__ in _PASSING for kind in type(error).__mro__)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.wait if isinstance(error, Busy) and error.wait else _backoff(state)


def _sleep(seconds: float) -> None:
    time.sleep(seconds)


def _seconds(retry_after: str) -> float:
    """The wait in a `Retry-After` header, which holds seconds or a date; else 0."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        date = parsedate_tz(retry_after)
        return max(mktime_tz(date) - time.time(), 0) if date else 0
    except (ValueError, OverflowError):
        return 0
